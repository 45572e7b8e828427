"""The default model: an average over Gaussian processes, from a plain line to a warped, rough dome."""

from collections.abc import Sequence
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from fermpilot.errors import InputError
from fermpilot.models.base import IntervalKind, Regressor, is_for_run
from fermpilot.models.gp.data import FactorCoding, PooledRuns
from fermpilot.models.gp.outliers import fit_without_suspects
from fermpilot.models.gp.posterior import MixturePosterior, infer
from fermpilot.models.gp.profiles import ProfileKnots
from fermpilot.models.samples import Samples

MAX_RECIPES = 500


class GaussianProcess(Regressor):
    """Averages over many Gaussian processes instead of picking one, so there is nothing to tune.

    `bounds` has the (low, high) of each column; by default those of the data. `categorical` lists the columns that
    hold whole-numbered categories. Each of `profiles` says which columns are a profile's knots, and at
    which hours. `dome` is +1 if a peak is expected within the bounds, −1 for a trough, and 0 for neither.

    After `fit`, `suspects_` has the rows that were left out as mistyped, and `posterior_` has the rest.
    """

    def __init__(
        self,
        bounds: ArrayLike | None = None,
        categorical: Sequence[int] = (),
        profiles: Sequence[ProfileKnots] = (),
        dome: float = 1,
        seed: int = 0,
    ) -> None:
        self.bounds = bounds
        self.categorical = categorical
        self.profiles = profiles
        self.dome = dome
        self.seed = seed

    def fit(
        self,
        X: ArrayLike,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        blocks: ArrayLike | None = None,
        replicate_sd: ArrayLike | None = None,
        trusted: ArrayLike = (),
        edge: ArrayLike | None = None,
    ) -> Self:
        """A row is the mean of `sample_weight` flasks, whose SD is `replicate_sd` (NaN if unknown).

        Predictions are at the level of the first of the sorted `blocks`, and of the wells that `edge` doesn't mark.
        Rows listed in `trusted` are never suspects.
        """
        X, y = self._training_data(X, y)
        rows = Samples.of(X, y, sample_weight, blocks, replicate_sd, edge)
        if len(rows.recipe_weights) > MAX_RECIPES:
            raise InputError(f"There are {len(rows.recipe_weights)} different runs, and the limit is {MAX_RECIPES}.")
        coding = FactorCoding(self._bounds(rows.X), self.categorical, self.profiles)

        def posterior_of(rows: Samples) -> MixturePosterior:
            return infer(PooledRuns(rows, coding), self.dome, np.random.default_rng(self.seed))

        kept = np.arange(len(y)) if sample_weight is None else np.flatnonzero(np.asarray(sample_weight))
        is_trusted = np.isin(kept, trusted)
        self.posterior_, suspects = fit_without_suspects(rows, is_trusted, self.dome, posterior_of)
        self.suspects_ = kept[suspects]
        return self

    def predict(self, X: ArrayLike) -> np.ndarray:
        X = self._inputs(X)
        return self.posterior_.mean(X)

    def interval(self, X: ArrayLike, kind: IntervalKind = "mean") -> tuple[np.ndarray, np.ndarray]:
        X = self._inputs(X)
        low, high = self.posterior_.interval(X, with_noise=is_for_run(kind))
        mean = self.posterior_.mean(X)
        return np.minimum(low, mean), np.maximum(high, mean)

    def _bounds(self, X: np.ndarray) -> np.ndarray:
        if self.bounds is None:
            return np.c_[X.min(axis=0), X.max(axis=0)]
        bounds = np.asarray(self.bounds, float)
        if bounds.shape != (X.shape[1], 2) or not np.isfinite(bounds).all() or (np.diff(bounds) < 0).any():
            raise InputError(f"bounds needs a (low, high) for each of {X.shape[1]} columns, not {self.bounds!r:.80}.")
        return bounds
