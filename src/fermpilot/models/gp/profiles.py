"""Columns that tell the Gaussian process what a profile's knots add up to."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

MOMENTS, LEVELS, PERIODS = 24, 10, 5
LEVEL_LENGTH, TIME_LENGTH = 1 / 4, 1 / 2  # as shares of the profile's range and of its duration
COMPONENTS = 10
SAMPLED = 256


@dataclass(frozen=True)
class ProfileKnots:
    """A profile among the columns of X: `columns` maps hours to columns, and `fixed` maps its other hours to values."""

    columns: Mapping[float, int]
    fixed: Mapping[float, float]


class Exposure:
    """A product builds up at a rate that depends on the profile's level, and more slowly on the time:

        y = ∫ g(x(t), t) dt

    With a Gaussian kernel for the unknown g, y is linear in the time that x spends near each level in each period.
    Those times are reduced to their COMPONENTS principal components over the bounds, with a total variance of 1.
    """

    def __init__(self, profile: ProfileKnots, bounds: np.ndarray) -> None:
        hours = np.array([*profile.columns, *profile.fixed], float)
        order, moments = np.argsort(hours), (np.arange(MOMENTS) + 0.5) / MOMENTS
        shares = (hours[order] - hours.min()) / np.ptp(hours)
        shapes = np.array([np.interp(moments, shares, knot[order]) for knot in np.eye(len(hours))])
        self._columns, fixed = list(profile.columns.values()), list(profile.fixed.values())
        self._shapes, self._base = shapes[: len(self._columns)], fixed @ shapes[len(self._columns) :]
        ends = [*bounds[self._columns].ravel(), *fixed]
        self._low, self._range = min(ends), np.ptp(ends)
        self._periods = _smooth_basis(moments, PERIODS, TIME_LENGTH)

        sample = np.random.default_rng(0).uniform(bounds[:, 0], bounds[:, 1], (SAMPLED, len(bounds)))
        times = self._times(sample)
        self._centre = times.mean(axis=0)
        variances, axes = np.linalg.eigh(np.cov(times.T))
        self._axes = axes[:, -COMPONENTS:] / np.sqrt(variances[-COMPONENTS:].sum())

    def __call__(self, X: np.ndarray) -> np.ndarray:
        return (self._times(X) - self._centre) @ self._axes

    def _times(self, X: np.ndarray) -> np.ndarray:
        levels = (X[:, self._columns] @ self._shapes + self._base - self._low) / self._range
        return (self._periods.T @ _smooth_basis(levels, LEVELS, LEVEL_LENGTH)).reshape(len(X), PERIODS * LEVELS)


def _smooth_basis(x: np.ndarray, count: int, length: float) -> np.ndarray:
    """Bumps whose inner product is about exp(−(x − x′)² / 2ℓ²) for x from 0 to 1."""
    return np.exp(-(((x[..., None] - np.linspace(-length, 1 + length, count)) / length) ** 2))
