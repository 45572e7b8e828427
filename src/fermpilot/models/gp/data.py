"""The Gaussian process's view of its data: factors coded from −1 to 1, and replicates pooled."""

from collections.abc import Sequence

import numpy as np

from fermpilot.models.gp.profiles import COMPONENTS, Exposure, ProfileKnots
from fermpilot.models.samples import Samples

MAX_DF = 50  # so that one recipe's replicates can't dictate the noise of all
FARTHEST = 50  # in half-ranges; beyond this the trend's squares would swamp the arithmetic


class FactorCoding:
    """A numeric factor is one column from −1 to 1. A category is one centred column for each of its levels.

    A profile adds its exposure columns at the end. Their `knots_summed` is its number of free knots.
    """

    def __init__(self, bounds: np.ndarray, categorical: Sequence[int], profiles: Sequence[ProfileKnots]) -> None:
        low, high = bounds.T
        self.factors = len(low)
        is_category = np.isin(np.arange(self.factors), categorical)
        widths = np.where(is_category, high - low + 1, 1).astype(int)
        self.owner = np.repeat(np.arange(self.factors), widths)
        self.numeric = ~is_category[self.owner]
        self._level = np.concatenate([start + np.arange(width) for start, width in zip(low, widths, strict=True)])
        self._share = 1 / widths[self.owner]
        self._middle, self._half = (low + high) / 2, np.where(high > low, (high - low) / 2, 1)
        self._own, self._is_number = self.owner, self.numeric
        self._exposures = [Exposure(profile, bounds) for profile in profiles]
        knots = [list(profile.columns.values()) for profile in profiles]
        self.owner = np.r_[self._own, np.repeat([each[0] for each in knots], COMPONENTS)].astype(int)
        self.knots_summed = np.r_[np.zeros(len(self._own)), np.repeat([len(each) for each in knots], COMPONENTS)]
        self.numeric = np.pad(self._is_number, (0, COMPONENTS * len(profiles)))
        self.is_knot = np.isin(self.owner, [column for each in knots for column in each]) & self.numeric

    def __call__(self, X: np.ndarray) -> np.ndarray:
        coded = np.clip((X - self._middle) / self._half, -FARTHEST, FARTHEST)
        own = np.where(self._is_number, coded[:, self._own], (X[:, self._own] == self._level) - self._share)
        return np.hstack([own, *(exposure(X) for exposure in self._exposures)])


class PooledRuns:
    """One entry per recipe, block and kind of well, so that five rows and one row of mean, SD and n are the same data.

    The means are scaled to t = (y − origin) / width, from 0 to 1. `squares` is the sum of squares within each entry,
    on `df` degrees of freedom.
    """

    def __init__(self, samples: Samples, coding: FactorCoding) -> None:
        first, means = np.unique(samples.recipe, return_index=True)[1], samples.recipe_means
        self.coding, self.entry = coding, samples.recipe
        self.coded, self.blocks, self.counts = coding(samples.X[first]), samples.block[first], samples.recipe_weights
        squares = np.bincount(self.entry, samples.within_rows + samples.weights * (samples.y - means[self.entry]) ** 2)
        df = np.bincount(self.entry, samples.flasks) - 1
        # Replicates that agree exactly were rounded or all failed, so they say nothing about the noise.
        self.df = np.minimum(df, MAX_DF) * (squares > (1e-12 * means) ** 2)
        squares *= self.df / np.maximum(df, 1)
        scatter = np.sqrt(squares.sum() / max(self.df.sum(), 1))
        self.origin, self.is_flat = means.min(), bool(np.ptp(means) <= 1e-12 * np.abs(means).max())
        self.width = max(0 if self.is_flat else np.ptp(means), scatter) or 1e-9 * (abs(self.origin) or 1)
        self.t = np.zeros(len(means)) if self.is_flat else (means - self.origin) / self.width
        self.squares = squares / self.width**2
        self.spread = max(self.t.std(), 0.5 * scatter / self.width) or 1.0
        self.typical = np.sqrt(np.mean(self.raw(self.t) ** 2)) or 1.0
        self.edge = samples.edge[first]
        self.curvature_shown = _curvature_shown(self.coded)
        later = self.blocks > 0
        self.shift_pattern = np.outer(later, later) * (1.0 + (self.blocks[:, None] == self.blocks))

    def raw(self, t: np.ndarray) -> np.ndarray:
        return self.origin + self.width * t


def _curvature_shown(coded: np.ndarray) -> np.ndarray:
    """For each column, how far its square departs from a line: 0 at two levels, and 1 with a run well between them."""
    x, square = coded - coded.mean(axis=0), coded**2 - np.mean(coded**2, axis=0)
    slope = np.sum(x * square, axis=0) / (np.sum(x * x, axis=0) + 1e-12)
    return np.minimum(2 * np.linalg.norm(square - slope * x, axis=0), 1)
