"""Weighted least squares and its analysis of variance."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import stdtr

from fermpilot.models.samples import Samples, SumOfSquares, divide_or_nan

EXACT = 1e-9  # a share that is only rounding error


@dataclass(frozen=True)
class Statistics:
    """The fit in a few figures. Those that the runs can't give are NaN."""

    r2: float
    adjusted_r2: float
    predicted_r2: float
    s: float
    f: float
    p: float
    residual_df: int
    lack_of_fit_f: float
    lack_of_fit_p: float
    mean: float
    cv_percent: float
    press: float
    adequate_precision: float


class LeastSquares:
    """Minimise Σ w (y − Xβ)², for an X of full rank whose first column is the constant.

    A row may be the mean of w replicates. If their SD is known, every figure equals that of the w separate rows.
    """

    def __init__(self, matrix: np.ndarray, samples: Samples) -> None:
        # Without its level, a constant response gives exact zeros and a large one loses no digits.
        level, root = np.median(samples.y), np.sqrt(samples.weights)
        y = samples.y - level
        q, r = np.linalg.qr(root[:, None] * matrix)
        self._effects = q.T @ (root * y)
        self.root_covariance = np.linalg.inv(r)  # times its transpose, (XᵀWX)⁻¹
        self.coefficients = self.root_covariance @ self._effects
        self.coefficients[np.abs(self.coefficients) < 1e-13 * np.abs(self.coefficients).max()] = 0  # only rounding
        errors = samples.weights * (y - matrix @ self.coefficients) ** 2 + samples.within_rows
        self.coefficients[0] += level
        self.samples, self.matrix, self.basis = samples, matrix, q
        self.fitted, self.leverage = matrix @ self.coefficients, (q**2).sum(axis=1)

        count, terms = round(samples.flasks.sum()), matrix.shape[1]
        self.residual = SumOfSquares(errors.sum(), count - terms)
        self.pure_error = pure = samples.pure_error
        self.lack_of_fit = SumOfSquares(max(self.residual.ss - pure.ss, 0.0), self.residual.df - pure.df)
        self.model = SumOfSquares(np.sum(self._effects[1:] ** 2), terms - 1)
        self.total = SumOfSquares(self.model.ss + self.residual.ss, count - 1)
        unexplained = 1 - self.leverage / samples.flasks
        self.press = float(np.sum(errors / unexplained**2)) if unexplained.min() > EXACT else np.nan
        self.has_error = self.residual.df > 0 and self.residual.ss > EXACT**2 * self.total.ss

    def statistics(self) -> Statistics:
        f, p = self.model.test_against(self.residual)
        lack_of_fit_f, lack_of_fit_p = self.lack_of_fit.test_against(self.pure_error)
        s, weights = float(np.sqrt(self.residual.mean_square)), self.samples.weights
        mean = float(np.average(self.samples.y, weights=weights))
        return Statistics(
            r2=divide_or_nan(self.model.ss, self.total.ss),
            adjusted_r2=1 - divide_or_nan(self.residual.mean_square, self.total.mean_square),
            predicted_r2=1 - divide_or_nan(self.press, self.total.ss),
            s=s,
            f=f,
            p=p,
            residual_df=self.residual.df,
            lack_of_fit_f=lack_of_fit_f,
            lack_of_fit_p=lack_of_fit_p,
            mean=mean,
            cv_percent=100 * divide_or_nan(s, mean),
            press=self.press,
            # The range of the fitted values over their typical standard error.
            adequate_precision=divide_or_nan(np.ptp(self.fitted), s * np.sqrt(len(self.coefficients) / weights.sum())),
        )

    def estimates(self, combinations: np.ndarray) -> pd.DataFrame:
        """Each row of `combinations` times β, with its standard error and t test."""
        values = combinations @ self.coefficients
        errors = np.sqrt(self.residual.mean_square) * np.linalg.norm(combinations @ self.root_covariance, axis=1)
        t = np.array([divide_or_nan(value, error) for value, error in zip(values, errors, strict=True)])
        return pd.DataFrame({"coefficient": values, "se": errors, "t": t, "p": 2 * stdtr(self.residual.df, -np.abs(t))})

    def variance_inflation(self) -> np.ndarray:
        """How many times larger each coefficient's variance is than it would be in an orthogonal design."""
        weights = self.samples.weights
        centred = self.matrix - np.average(self.matrix, axis=0, weights=weights)
        return np.r_[np.nan, (weights @ centred**2 * np.sum(self.root_covariance**2, axis=1))[1:]]

    def anova(self, sources: list[tuple[str, list[int]]]) -> pd.DataFrame:
        """A row for each named group of columns.

        The sequential sum of squares is what a group adds to the columns before it. The adjusted one is what it adds
        to all the others, βᵀV⁻¹β with V the group's part of (XᵀWX)⁻¹; F and p test that one.
        """
        rows = [_row("Model", self.model, self.model.ss, self.residual)]
        for name, columns in sources:
            root, values = self.root_covariance[columns], self.coefficients[columns]
            adjusted = SumOfSquares(values @ np.linalg.solve(root @ root.T, values), len(columns))
            rows.append(_row(name, adjusted, np.sum(self._effects[columns] ** 2), self.residual))
        rows.append(_row("Residual", self.residual, self.residual.ss))
        if self.pure_error.df > 0 and self.lack_of_fit.df > 0:
            rows.append(_row("Lack of fit", self.lack_of_fit, self.lack_of_fit.ss, self.pure_error))
            rows.append(_row("Pure error", self.pure_error, self.pure_error.ss))
        rows.append(_row("Total", self.total, self.total.ss))
        return pd.DataFrame(rows)


def _row(source: str, squares: SumOfSquares, sequential_ss: float, error: SumOfSquares | None = None) -> dict[str, Any]:
    f, p = (np.nan, np.nan) if error is None else squares.test_against(error)
    sums = {"sequential_ss": sequential_ss, "adjusted_ss": squares.ss, "mean_square": squares.mean_square}
    return {"source": source, "df": squares.df, **sums, "F": f, "p": p}
