"""The LS-SVM's linear algebra, in time linear in the rows.

With a low-rank factor K ≈ ΦΦᵀ, Eq. 6 of Zhu & Zhu (2018) is ridge regression on Φ with a free intercept.
One eigendecomposition then solves it for every C at once.
"""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import solve_triangular

from fermpilot.models.lssvm.expansion import kernel

MAX_CENTRES = 200
CANDIDATE_ROWS = 1500  # centres are chosen among at most this many rows


@dataclass(frozen=True)
class StandardisedRows:
    """Standardised training data."""

    nonlinear: np.ndarray  # the columns inside the kernel
    linear: np.ndarray  # the columns that enter linearly
    y: np.ndarray
    weight: np.ndarray


class Basis:
    """Kernel centres chosen by pivoted Cholesky factorisation, until they span the kernel to within `tolerance`."""

    def __init__(self, nonlinear: np.ndarray, sigma: float, tolerance: float = 1e-10, most: int = MAX_CENTRES) -> None:
        rows = np.arange(len(nonlinear))
        if len(rows) > CANDIDATE_ROWS:
            rows = np.random.default_rng(0).choice(rows, CANDIDATE_ROWS, replace=False)
        points = nonlinear[rows] / sigma
        squares = np.einsum("ij,ij->i", points, points)
        factor, left = np.empty((min(most, len(rows)), len(rows))), np.ones(len(rows))
        pivots: list[int] = []
        for k in range(len(factor)):
            pivot = int(left.argmax())
            if left[pivot] <= tolerance:
                break
            column = np.exp(np.clip(points @ (2 * points[pivot]) - squares - squares[pivot], -100, 0))
            factor[k] = (column - factor[:k, pivot] @ factor[:k]) / np.sqrt(left[pivot])
            left -= factor[k] ** 2
            pivots.append(pivot)
        self.sigma, self.rows, self.centres = sigma, rows[pivots], points[pivots]
        self.unspanned = float(left.mean())  # the share of the kernel's variance that the centres miss
        self.triangle = np.triu(factor[: len(pivots), pivots])

    def features(self, nonlinear: np.ndarray, linear: np.ndarray) -> np.ndarray:
        """Φ = K(x, centres) R⁻¹ where RᵀR = K(centres, centres), and then the linear columns."""
        kernels = kernel(nonlinear / self.sigma, self.centres)
        spanned = solve_triangular(self.triangle, kernels.T, trans="T", overwrite_b=True, check_finite=False).T
        return np.hstack([spanned, linear]) if linear.size else spanned

    def ridge_path(self, rows: StandardisedRows) -> "RidgePath":
        return RidgePath(moments(self.features(rows.nonlinear, rows.linear), rows.y, rows.weight))

    def kernel_weights(self, coefficients: np.ndarray) -> np.ndarray:
        """The α of Eq. 7 for the coefficients of the kernel's features."""
        return solve_triangular(self.triangle, coefficients)


def moments(features: np.ndarray, y: np.ndarray, weight: np.ndarray) -> np.ndarray:
    """Weighted cross products of [1, Φ, y]. Those of two sets of rows add up."""
    table = np.column_stack([np.ones(len(y)), features, y])
    table *= np.sqrt(weight)[:, None]
    return table.T @ table


class RidgePath:
    """The solutions of (ΦᵀWΦ + I/C) w = ΦᵀWy for all C, with Φ and y centred. Results have a column per C."""

    def __init__(self, products: np.ndarray) -> None:
        self.total = products[0, 0]
        means = products[0, 1:] / self.total
        centred = products[1:, 1:] - self.total * np.outer(means, means)
        spectrum, self.axes = np.linalg.eigh(centred[:-1, :-1])
        self.spectrum = np.maximum(spectrum, 0)[:, None]
        self.projection = (centred[-1, :-1] @ self.axes)[:, None]
        self.feature_mean, self.y_mean, self.y_squares = means[:-1], means[-1], centred[-1, -1]

    def coefficients(self, C: np.ndarray) -> np.ndarray:
        return self.axes @ (self.projection / (self.spectrum + 1 / C))

    def predict(self, features: np.ndarray, C: np.ndarray) -> np.ndarray:
        return self.y_mean + (features - self.feature_mean) @ self.coefficients(C)

    def leverage(self, features: np.ndarray, C: np.ndarray) -> np.ndarray:
        """h = 1/ΣW + φᵀ(ΦᵀWΦ + I/C)⁻¹φ: the variance of the fit, in units of a run's variance."""
        return 1 / self.total + ((features - self.feature_mean) @ self.axes) ** 2 @ (1 / (self.spectrum + 1 / C))

    def penalised_squares(self, C: np.ndarray) -> np.ndarray:
        """Σ W e² + ‖w‖²/C at the solution."""
        return np.maximum(self.y_squares - (self.projection**2 / (self.spectrum + 1 / C)).sum(axis=0), 0)
