"""Choose the LS-SVM's C and σ by particle swarm, scored on data that the fit did not see."""

from functools import cache

import numpy as np

from fermpilot.models.lssvm.solver import Basis, RidgePath, StandardisedRows, moments
from fermpilot.search.swarm import minimise

# The paper's ranges, in logarithms. Positions are rounded to these values, so that one factorisation for each σ
# serves every particle that comes by.
C_VALUES = np.geomspace(1e-3, 2000, 64)
SIGMA_VALUES = np.geomspace(0.01, 100, 33)
FINE_STEPS = (SIGMA_VALUES[1] / SIGMA_VALUES[0]) ** np.linspace(-0.75, 0.75, 7)
MAX_FOLDS = 10
SEARCH_TOLERANCE = 1e-6  # far below the smallest 1/C, so what the factor leaves out would be shrunk away anyway
SEARCH_CENTRES = 100
MOST_UNSPANNED = 0.1


class LeftOut:
    """Each row as predicted without its group; without groups, without itself and its replicates."""

    def __init__(self, rows: StandardisedRows, groups: np.ndarray | None, relative_to: np.ndarray | None) -> None:
        self.rows, self.relative_to = rows, relative_to
        self.folds: list[np.ndarray] = []
        if groups is not None and groups.max() > 0:
            self.folds = [np.flatnonzero(groups % MAX_FOLDS == k) for k in range(min(groups.max() + 1, MAX_FOLDS))]
            return
        recipe = np.unique(np.hstack([rows.nonlinear, rows.linear]), axis=0, return_inverse=True)[1]
        self.shared_weight = np.bincount(recipe, rows.weight)[recipe, None]
        self.shared_sum = np.bincount(recipe, rows.weight * rows.y)[recipe, None]

    def predictions(self, basis: Basis, C: np.ndarray) -> np.ndarray:
        """A column for each C. Without groups, ŷ₋ᵢ = (ŷᵢ − hᵢ Σ Wy) / (1 − hᵢ Σ W), summed over i's replicates."""
        rows = self.rows
        features = basis.features(rows.nonlinear, rows.linear)
        if not self.folds:
            path = RidgePath(moments(features, rows.y, rows.weight))
            leverage = path.leverage(features, C)
            kept = np.maximum(1 - leverage * self.shared_weight, 1e-12)
            return (path.predict(features, C) - leverage * self.shared_sum) / kept
        parts = [moments(features[fold], rows.y[fold], rows.weight[fold]) for fold in self.folds]
        whole, predicted = np.sum(parts, axis=0), np.empty((len(rows.y), len(C)))
        for fold, part in zip(self.folds, parts, strict=True):
            predicted[fold] = RidgePath(whole - part).predict(features[fold], C)
        return predicted

    def error(self, predicted: np.ndarray) -> np.ndarray:
        """RMSE for each column, or Eq. 9's mean of |y − ŷ| / |relative_to|."""
        errors, share = predicted - self.rows.y[:, None], self.rows.weight / self.rows.weight.sum()
        if self.relative_to is None:
            return np.sqrt(share @ errors**2)
        return (share / np.abs(self.relative_to)) @ np.abs(errors)


def tune(left_out: LeftOut, C: float | None, sigma: float | None, centres: int, seed: int) -> tuple[float, float]:
    """The swarm's C and σ. One that is given stays as it is.

    A first flight covers all of σ with few centres. A second, near the first's σ with all the centres, decides both.
    """
    penalties = C_VALUES if C is None else np.array([float(C)])
    widths = SIGMA_VALUES if sigma is None else np.array([float(sigma)])
    nonlinear = left_out.rows.nonlinear
    search_centres = min(centres, SEARCH_CENTRES) if len(nonlinear) > centres else centres

    @cache
    def errors(width: float, most: int) -> np.ndarray:
        basis = Basis(nonlinear, width, SEARCH_TOLERANCE, most)
        if basis.unspanned > MOST_UNSPANNED and width < widths[-1]:
            return np.full(len(penalties), np.inf)  # too narrow for the centres to cover the data
        return left_out.error(left_out.predictions(basis, penalties))

    def fly(sigmas: np.ndarray, most: int) -> tuple[float, float]:
        def cost(positions: np.ndarray) -> np.ndarray:
            return np.array([errors(sigmas[j], most)[i] for i, j in np.rint(positions).astype(int).tolist()])

        i, j = minimise(cost, [0, 0], [len(penalties) - 1, len(sigmas) - 1], seed=seed).position
        return float(penalties[round(i)]), float(sigmas[round(j)])

    _, rough_sigma = fly(widths, search_centres)
    return fly(np.unique(np.clip(rough_sigma * FINE_STEPS, widths[0], widths[-1])), centres)
