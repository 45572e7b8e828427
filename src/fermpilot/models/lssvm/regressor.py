"""Least-squares support vector regression, tuned by particle swarm (Zhu & Zhu 2018)."""

from collections.abc import Sequence
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from fermpilot._numbers import finite, whole
from fermpilot._threads import one_blas_thread
from fermpilot.errors import InputError
from fermpilot.models.base import IntervalKind, Regressor, is_for_run
from fermpilot.models.lssvm.expansion import Expansion
from fermpilot.models.lssvm.interval import HyperparameterAverage
from fermpilot.models.lssvm.solver import MAX_CENTRES, Basis, StandardisedRows
from fermpilot.models.lssvm.tuning import LeftOut, tune
from fermpilot.models.samples import checked_weights, per_row

LINEAR_SCALE = 10.0  # linear columns are scaled up, so that the penalty hardly shrinks their slopes


class LSSVM(Regressor):
    """f(x) = δ + Σᵢ αᵢ exp(−‖x − xᵢ‖²/σ²),  where  [[0, 1ᵀ], [1, K + I/C]] [δ; α] = [0; y]      (Eq. 6, 7)

    The columns of X are standardised first, and σ is on that scale. A `C` or `sigma` of None is tuned by the swarm.
    The columns listed in `linear` enter linearly and stay out of the kernel. Up to `max_centres` rows the solution
    is exact; beyond that, the sum runs over that many of them.
    """

    def __init__(
        self,
        C: float | None = None,
        sigma: float | None = None,
        linear: Sequence[int] = (),
        max_centres: int = MAX_CENTRES,
        seed: int = 0,
    ) -> None:
        self.C, self.sigma, self.linear, self.max_centres, self.seed = C, sigma, linear, max_centres, seed

    @one_blas_thread()
    def fit(
        self,
        X: ArrayLike,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        *,
        groups: ArrayLike | None = None,
        blocks: ArrayLike | None = None,
        relative_to: ArrayLike | None = None,
    ) -> Self:
        """Tune on left-out `groups` (or left-out recipes), then fit all rows.

        The fitness is the RMSE, or with `relative_to=y` the mean relative error of Eq. 9.
        Each of the `blocks` gets its own level, and predictions are at the first one's.
        """
        X, y = self._training_data(X, y)
        self._check_settings()
        centres = whole(self.max_centres, "max_centres", 1, 1_000_000)
        weight = checked_weights(sample_weight, len(y))
        used = weight > 0
        levels = None if relative_to is None else per_row("relative_to", relative_to, 1, len(y)).astype(float)[used]
        if levels is not None and not (np.isfinite(levels) & (levels != 0)).all():
            raise InputError("Errors can't be taken relative to 0, NaN or inf.")
        group = None if groups is None else _codes(per_row("groups", groups, 0, len(y))[used])
        block = _codes(per_row("blocks", blocks, 0, len(y))[used])
        X, y, weight = X[used], y[used], weight[used]

        self._offset = np.average(X, axis=0, weights=weight)
        spread = np.sqrt(np.average((X - self._offset) ** 2, axis=0, weights=weight))
        self._scale = np.where(np.ptp(X, axis=0) > 0, spread, 1.0)
        self._is_linear, self._blocks = np.isin(np.arange(X.shape[1]), self.linear), block.max() + 1
        self._y_mean = float(np.average(y, weights=weight))
        rows = StandardisedRows(*self._columns(X, block), y - self._y_mean, weight)

        left_out = LeftOut(rows, group, levels)
        if self.C is None or self.sigma is None:
            self.C_, self.sigma_ = tune(left_out, self.C, self.sigma, centres, self.seed)
        else:
            self.C_, self.sigma_ = float(self.C), float(self.sigma)
        basis, C = Basis(rows.nonlinear, self.sigma_, most=centres), np.array([self.C_])
        predicted = left_out.predictions(basis, C)
        self.left_out_, self.left_out_error_ = self._y_mean + predicted[:, 0], float(left_out.error(predicted)[0])
        self.expansion_ = self._solve(rows, basis, X)
        self._posterior = HyperparameterAverage(rows)
        return self

    def predict(self, X: ArrayLike) -> np.ndarray:
        X = self._inputs(X)
        return self.expansion_.predict(X)

    def gradient(self, X: ArrayLike) -> np.ndarray:
        """The slope of the prediction along each column, at each row."""
        X = self._inputs(X)
        return self.expansion_.gradient(X)

    def interval(self, X: ArrayLike, kind: IntervalKind = "mean") -> tuple[np.ndarray, np.ndarray]:
        X = self._inputs(X)
        predicted = self.expansion_.predict(X)
        nonlinear, linear = self._columns(X, np.zeros(len(X), int))
        half = self._posterior.half_width(nonlinear, linear, predicted - self._y_mean, is_for_run(kind))
        return predicted - half, predicted + half

    def _columns(self, X: np.ndarray, block: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The kernel's columns, and the linear ones followed by an indicator for each later block."""
        z = (X - self._offset) / self._scale
        later_blocks = block[:, None] == np.arange(1, self._blocks)
        return z[:, ~self._is_linear], LINEAR_SCALE * np.hstack([z[:, self._is_linear], later_blocks])

    def _solve(self, rows: StandardisedRows, basis: Basis, X: np.ndarray) -> Expansion:
        path = basis.ridge_path(rows)
        coefficients, count = path.coefficients(np.array([self.C_]))[:, 0], len(basis.rows)
        slopes = np.zeros(X.shape[1])
        slopes[self._is_linear] = LINEAR_SCALE * coefficients[count : count + self._is_linear.sum()]
        return Expansion(
            offset=self._offset,
            scale=self._scale,
            inverse_width=np.where(self._is_linear, 0.0, 1 / self.sigma_),
            centres=(X[basis.rows] - self._offset) / self._scale,
            weights=basis.kernel_weights(coefficients[:count]),
            slopes=slopes,
            bias=float(self._y_mean + path.y_mean - path.feature_mean @ coefficients),
        )

    def _check_settings(self) -> None:
        for name, value in (("C", self.C), ("sigma", self.sigma)):
            if value is not None and not 1e-12 <= finite(value, name) <= 1e12:
                raise InputError(f"{name} must be between 1e-12 and 1e12, or None to tune it, not {value!r}.")
        if not set(self.linear) <= set(range(self.n_features_in_)):
            raise InputError(f"linear must list columns from 0 to {self.n_features_in_ - 1}, not {self.linear!r}.")


def _codes(labels: np.ndarray) -> np.ndarray:
    return np.unique(labels.astype(str) if labels.dtype == object else labels, return_inverse=True)[1]
