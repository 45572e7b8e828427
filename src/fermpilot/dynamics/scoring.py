"""The most probable parameters by Fisher scoring, which fits a model's means and its noise together."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from fermpilot.dynamics.likelihood import Forecasts

_BEND = 2.5  # in SDs: beyond it an error costs only logarithmically, so a bad assay can't steer the fit
_NUDGE = 1e-5
_LONGEST_MOVE = 1.0  # in prior SDs


class Prior(NamedTuple):
    """centre * exp(sd z), or centre + sd z if `signed`, with z a standard normal."""

    position: int
    centre: float
    sd: float
    signed: bool = False
    is_noise: bool = False
    per: int | None = None  # the position of an earlier parameter by which this one is multiplied


def place(fixed: np.ndarray, priors: Sequence[Prior], z: np.ndarray) -> np.ndarray:
    """All parameters: `fixed`, with each of those that have a prior set from its z."""
    vector = fixed.copy()
    for (position, centre, sd, signed, _, per), value in zip(priors, z.tolist(), strict=True):
        vector[position] = centre + sd * value if signed else centre * np.e ** (sd * value)
        if per is not None:
            vector[position] *= vector[per]
    return vector


def misfit(errors: np.ndarray, variances: np.ndarray) -> np.ndarray:
    """Minus the log density of each error: normal in the middle, with heavy tails."""
    squares = errors**2 / variances
    return (
        np.minimum(squares, _BEND**2) + _BEND**2 * np.log(np.maximum(squares / _BEND**2, 1)) + np.log(variances)
    ) / 2


@dataclass(frozen=True)
class Posterior:
    """A function of z, the free parameters in prior SDs. `fixed` holds the values of all the others."""

    forecasts: Forecasts
    fixed: np.ndarray
    priors: Sequence[Prior]

    def _forecast(self, z: np.ndarray) -> np.ndarray:
        return self.forecasts(place(self.fixed, self.priors, z))

    def cost(self, z: np.ndarray) -> float:
        means, variances = self._forecast(z)
        with np.errstate(all="ignore"):
            cost = self.forecasts.weights @ misfit(self.forecasts.measured - means, variances) + z @ z / 2
        return float(cost) if np.isfinite(cost) else np.inf

    def slope(self, z: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The cost's gradient and its expected curvature, sum(m' m'^T / S + ln(S)' ln(S)'^T / 2) + I."""
        means, variances = self._forecast(z)
        nudged = np.array([self._forecast(z + nudge) for nudge in _NUDGE * np.eye(len(z))])
        sds, weights = np.sqrt(variances), self.forecasts.weights
        by_mean = np.nan_to_num((nudged[:, 0] - means) / (sds * _NUDGE))
        by_spread = np.nan_to_num(np.log(nudged[:, 1] / variances) / _NUDGE)
        scores = (self.forecasts.measured - means) / sds
        trust = _BEND**2 / np.maximum(scores**2, _BEND**2)
        gradient = by_spread @ (weights * (1 - trust * scores**2)) / 2 - by_mean @ (weights * trust * scores) + z
        curvature = (by_mean * (weights * trust)) @ by_mean.T + (by_spread * weights) @ by_spread.T / 2
        return gradient, curvature + np.eye(len(z))

    def descend(self, z: np.ndarray, steps: int, tolerance: float = 0.05) -> tuple[np.ndarray, float]:
        """Damped steps from z, until one gains less than `tolerance` in log probability."""
        cost, damping = self.cost(z), 1.0
        for _ in range(steps if np.isfinite(cost) else 0):
            gradient, curvature = self.slope(z)
            for _ in range(8):
                move = -np.linalg.solve(curvature + damping * np.eye(len(z)), gradient)
                move /= max(1.0, np.abs(move).max() / _LONGEST_MOVE)
                if (new_cost := self.cost(z + move)) < cost:
                    break
                damping = damping * 5 + 1
            else:
                break
            if (further := self.cost(z + 2 * move)) < new_cost:
                move, new_cost = 2 * move, further
            gain, z, cost, damping = cost - new_cost, z + move, new_cost, damping / 4
            if gain < tolerance:
                break
        return z, cost

    def plausible(self, z: np.ndarray, count: int, rng: np.random.Generator) -> np.ndarray:
        """Draws from the normal approximation at the best z, pulled in where a curved ridge makes them too poor."""
        root = np.linalg.cholesky(np.linalg.inv(self.slope(z)[1]))
        normals = rng.normal(size=(count // 2, len(z)))
        best, draws = self.cost(z), []
        for normal in (*normals, *-normals):
            move = root @ normal
            for _ in range(12):
                if self.cost(z + move) - best <= normal @ normal:
                    break
                move *= 0.7
            draws.append(z + move)
        return np.array(draws)
