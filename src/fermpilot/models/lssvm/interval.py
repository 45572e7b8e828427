"""How far an LS-SVM's prediction may be from the truth.

An LS-SVM is the mean of a Gaussian process with kernel s²CK, noise s² and a free intercept. A few runs can't settle
C and σ, so the interval averages over them, each pair weighted by its restricted likelihood

    log p = −½ Σ log(1 + C λₖ) − ½ (n − 1) log Q,      s² = Q / (n − 1),

where λₖ are the eigenvalues of ΦᵀWΦ and Q is the penalised sum of squares.
"""

from functools import cached_property

import numpy as np
from scipy.special import softmax, stdtrit

from fermpilot.models.lssvm.solver import Basis, RidgePath, StandardisedRows

C_VALUES = np.geomspace(0.1, 1e4, 16)
WIDTHS = np.geomspace(0.5, 8, 7)  # times the root of the number of columns


class HyperparameterAverage:
    """The LS-SVM read as a Gaussian process, and averaged over C and σ."""

    def __init__(self, rows: StandardisedRows) -> None:
        self.rows, self.df = rows, max(len(rows.y) - 1, 1)

    @cached_property
    def _mixture(self) -> list[tuple[Basis, RidgePath, np.ndarray]]:
        rows = self.rows
        bases = [Basis(rows.nonlinear, width) for width in WIDTHS * np.sqrt(max(rows.nonlinear.shape[1], 1))]
        paths = [basis.ridge_path(rows) for basis in bases]
        deviance = [
            np.log1p(C_VALUES * path.spectrum).sum(axis=0)
            + self.df * np.log(path.penalised_squares(C_VALUES) + np.finfo(float).tiny)
            for path in paths
        ]
        return list(zip(bases, paths, softmax(-np.array(deviance) / 2), strict=True))

    def half_width(self, nonlinear: np.ndarray, linear: np.ndarray, predicted: np.ndarray, new_run: bool) -> np.ndarray:
        """Half the 95% interval about `predicted`, from its expected squared distance to the truth."""
        squares = np.zeros(len(predicted))
        for basis, path, chance in self._mixture:
            features = basis.features(nonlinear, linear)
            unspanned = np.maximum(1 - (features[:, : len(basis.rows)] ** 2).sum(axis=1), 0)
            variance = path.leverage(features, C_VALUES) + np.outer(unspanned, C_VALUES) + new_run
            variance *= path.penalised_squares(C_VALUES) / self.df
            squares += (variance + (path.predict(features, C_VALUES) - predicted[:, None]) ** 2) @ chance
        return stdtrit(self.df, 0.975) * np.sqrt(squares)
