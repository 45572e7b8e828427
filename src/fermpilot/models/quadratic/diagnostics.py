"""Checks on a least-squares fit: each row's residual and influence, and the best power of the response."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.special import boxcox, stdtrit

from fermpilot.models.quadratic.least_squares import EXACT, LeastSquares

POWERS = np.arange(-300, 301) / 100


def influence(fit: LeastSquares) -> pd.DataFrame:
    """A row that the model must pass through, or a fit with no error, has no studentised residual or Cook's distance.

    The residual is studentised externally: by the error of the fit without that row.
    """
    error, free = fit.residual, np.where(fit.leverage < 1 - EXACT, 1 - fit.leverage, np.nan)
    residuals = fit.samples.y - fit.fitted
    removed = fit.samples.weights * residuals**2 / free
    noise = error.mean_square if fit.has_error else np.nan
    rest = (error.ss - removed) / (error.df - 1) if fit.has_error and error.df > 1 else np.nan
    return pd.DataFrame(
        {
            "measured": fit.samples.y,
            "fitted": fit.fitted,
            "residual": np.where(np.isnan(free), 0, residuals),
            "studentised residual": np.sign(residuals) * np.sqrt(removed / np.maximum(rest, EXACT * noise)),
            "leverage": fit.leverage,
            "Cook's distance": removed * fit.leverage / (free * len(fit.coefficients) * noise),
        }
    )


def outlier_limit(fit: LeastSquares) -> float:
    """The size that the largest studentised residual passes by chance at most 5% of the time (Bonferroni)."""
    return float(stdtrit(fit.residual.df - 1, 1 - 0.025 / len(fit.fitted)))


@dataclass(frozen=True)
class BoxCox:
    """The residual sum of squares at each of `POWERS`. Those under `limit` make up the 95% interval."""

    sums: np.ndarray
    limit: float

    @property
    def best(self) -> float:
        return float(POWERS[self.sums.argmin()])

    @property
    def interval(self) -> tuple[float, float]:
        within = POWERS[self.sums <= self.limit]
        return float(within[0]), float(within[-1])


def box_cox(fit: LeastSquares) -> BoxCox | None:
    """Refit to g((y/g)^λ − 1)/λ, where g is the geometric mean. None unless y > 0 and there are rows to spare."""
    y, root = fit.samples.y, np.sqrt(fit.samples.weights)[:, None]
    df = len(y) - len(fit.coefficients)
    if y.min() <= 0 or df < 1 or not fit.has_error:
        return None
    # A row that is fitted exactly at every power has no say in which is best.
    mean = np.exp(np.log(y[fit.leverage < 1 - EXACT]).mean())
    powers = root * mean * boxcox(y[:, None] / mean, POWERS)
    sums = np.sum((powers - fit.basis @ (fit.basis.T @ powers)) ** 2, axis=0)
    return BoxCox(sums, float(sums.min() * (1 + stdtrit(df, 0.975) ** 2 / df)))
