"""An ensemble of the small networks of Peng et al. (2014), chosen on the training runs alone."""

from collections.abc import Sequence
from typing import Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from fermpilot._numbers import whole
from fermpilot.errors import InputError
from fermpilot.models.base import IntervalKind, Regressor
from fermpilot.models.network.batch import Networks
from fermpilot.models.network.training import ALGORITHMS, GOAL, train
from fermpilot.models.quadratic.regressor import Quadratic
from fermpilot.models.samples import ASSUMED_NOISE_SHARE, Coding, Samples, student_interval

HIDDEN_SIZES = range(3, 13)
FOLDS = 5
CHOSEN = 10  # on a few runs, the single best of a hundred settings is mostly luck
SEARCH_ROWS = 250  # the search leaves out folds until it has trained on about this many rows in all


class Network(Regressor):
    """The mean of `members` networks, each with one log-sigmoid hidden layer, on min-max scaled data.

    With "auto", each training algorithm and each size from 3 to 12 is scored on left-out recipes (`search_`), and the
    ten best settings share the members. `algorithm_` and `hidden_` are the very best.
    """

    def __init__(
        self, algorithm: str = "auto", hidden: int | str = "auto", members: int = 50, epochs: int = 100, seed: int = 0
    ) -> None:
        self.algorithm = algorithm
        self.hidden = hidden
        self.members = members
        self.epochs = epochs
        self.seed = seed

    def fit(
        self,
        X: ArrayLike,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        blocks: ArrayLike | None = None,
        replicate_sd: ArrayLike | None = None,
    ) -> Self:
        """Fit to runs. A row may be the mean of `sample_weight` replicates whose SD is `replicate_sd`.

        Shifts between `blocks` are estimated by the quadratic, and predictions are for the first block.
        """
        X, y = self._training_data(X, y)
        algorithms, sizes = self._settings()
        if blocks is not None and len(np.unique(blocks)) > 1:
            shifts = Quadratic().fit(X, y, sample_weight, blocks, replicate_sd).block_effects_
            y = y - [shifts.get(block, 0.0) for block in np.asarray(blocks).tolist()]
        samples = Samples.of(X, y, sample_weight, None, replicate_sd)
        recipes, means = np.unique(samples.X, axis=0), samples.recipe_means
        self.coding_, self.lowest_, self.span_ = Coding.of(recipes), means.min(), np.ptp(means)
        self.recipes_ = self._scaled(recipes)
        target, weights = (means - self.lowest_) / (self.span_ or 1), samples.recipe_weights

        # Fitting closer than the replicates agree would be fitting their noise.
        pure = samples.pure_error
        noise_of_means = pure.ss / max(pure.df, 1) / weights.mean()
        goal = max(GOAL, noise_of_means / (self.span_ or 1) ** 2 / 4)
        rng = np.random.default_rng(self.seed)
        errors = self._search(algorithms, sizes, target, weights, goal, rng)
        settings = pd.MultiIndex.from_product([algorithms, sizes], names=["algorithm", "hidden"]).to_frame(index=False)
        self.search_ = settings.assign(rmse=self.span_ * np.sqrt(np.mean(errors**2, axis=1)))
        self.search_ = self.search_.sort_values("rmse", kind="stable")
        chosen = self.search_[:CHOSEN]
        self.algorithm_, self.hidden_ = chosen["algorithm"].iloc[0], int(chosen["hidden"].iloc[0])

        self.networks_ = []
        for algorithm, group in chosen.iloc[np.arange(int(self.members)) % len(chosen)].groupby("algorithm"):
            start = Networks.random(X.shape[1], group["hidden"].to_numpy(), rng)
            self.networks_.append(
                train(start, self.recipes_, target, str(algorithm), weights=weights, epochs=int(self.epochs), goal=goal)
            )

        # Noise is the part of the left-out error that no model can remove. Without replicates it is taken as half.
        miss = self._left_out_variance(errors, np.var(target)) * self.span_**2
        self.df_ = max(errors.shape[1] - 1, 2)
        self.run_variance_ = (pure.ss + miss / 2 * weights.mean()) / (pure.df + 1)
        self.mean_variance_ = max(miss - self.run_variance_ / weights.mean(), miss / 2, noise_of_means / 2)
        return self

    def predict(self, X: ArrayLike) -> np.ndarray:
        return self._members(self._inputs(X)).mean(axis=0)

    def standard_error(self, X: ArrayLike) -> np.ndarray:
        """The SD of the predicted mean: the error on left-out recipes, plus the members' disagreement.

        Sigmoids level off beyond the runs, where the members agree for no good reason. So the distance outside the
        runs' ranges adds the response's whole span for each range's width.
        """
        X = self._inputs(X)
        outside = np.maximum(np.abs(self.coding_.encode(X)) - 1, 0) / 2
        return np.sqrt(self.mean_variance_ + self._members(X).var(axis=0) + self.span_**2 * np.sum(outside**2, axis=1))

    def interval(self, X: ArrayLike, kind: IntervalKind = "mean") -> tuple[np.ndarray, np.ndarray]:
        """The 95% interval for the true mean, or with kind="run" for one new run."""
        return student_interval(self.predict(X), self.standard_error(X), self.run_variance_, self.df_, kind)

    def _scaled(self, X: np.ndarray) -> np.ndarray:
        """The paper's Eq. 3."""
        return (self.coding_.encode(X) + 1) / 2

    def _members(self, X: np.ndarray) -> np.ndarray:
        parts = np.array_split(self._scaled(X), len(X) // 1000 + 1)  # to bound the memory
        scaled = np.block([[networks.predict(part) for part in parts] for networks in self.networks_])
        return self.lowest_ + self.span_ * scaled

    def _settings(self) -> tuple[list[str], Sequence[int]]:
        if self.algorithm not in ("auto", *ALGORITHMS):
            raise InputError(f"There is no algorithm {self.algorithm!r}. Choose from auto, {', '.join(ALGORITHMS)}.")
        sizes = HIDDEN_SIZES if self.hidden == "auto" else [whole(self.hidden, "hidden", 1, 100)]
        whole(self.members, "members", 1, 1000)
        whole(self.epochs, "epochs", 1, 100_000)
        return list(ALGORITHMS) if self.algorithm == "auto" else [self.algorithm], sizes

    def _search(
        self,
        algorithms: list[str],
        sizes: Sequence[int],
        target: np.ndarray,
        weights: np.ndarray,
        goal: float,
        rng: np.random.Generator,
    ) -> np.ndarray:
        """The errors of each setting on left-out recipes: settings × recipes. All algorithms start alike."""
        count = len(target)
        if count == 1:
            return np.zeros((len(algorithms) * len(sizes), 1))
        fold, folds = rng.permutation(count) % FOLDS, min(FOLDS, count, max(SEARCH_ROWS // count, 1))
        left_out = np.flatnonzero(fold < folds)
        start = Networks.random(self.recipes_.shape[1], np.repeat(sizes, folds), rng)
        shares = np.tile(weights * (fold != np.arange(folds)[:, None]), (len(sizes), 1))
        errors = []
        for algorithm in algorithms:
            trained = train(start, self.recipes_, target, algorithm, weights=shares, epochs=int(self.epochs), goal=goal)
            misses = (trained.predict(self.recipes_) - target).reshape(len(sizes), folds, count)
            errors.append(misses[:, fold[left_out], left_out])
        return np.vstack(errors)

    @staticmethod
    def _left_out_variance(errors: np.ndarray, spread: float) -> float:
        """The ensemble's squared error on each left-out recipe, with its settings chosen without that recipe."""
        squares = errors**2
        chosen = np.argsort(squares.sum(axis=1, keepdims=True) - squares, axis=0, kind="stable")[:CHOSEN]
        misses = np.take_along_axis(errors, chosen, axis=0).mean(axis=0)
        return float((np.sum(misses**2) + ASSUMED_NOISE_SHARE**2 * spread) / (len(misses) + 1))
