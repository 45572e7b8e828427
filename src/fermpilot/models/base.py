"""What every regressor shares: scikit-learn's estimator contract, without importing scikit-learn."""

import inspect
from abc import ABC, abstractmethod
from typing import Any, Literal, Self

import numpy as np
from numpy.typing import ArrayLike

from fermpilot.errors import InputError

IntervalKind = Literal["mean", "run"]


class NotFittedError(InputError, AttributeError):
    """A model was asked to predict before it was fitted."""


class Regressor(ABC):
    """A subclass stores its constructor's arguments unchanged, and ends what `fit` learns with an underscore."""

    n_features_in_: int

    @abstractmethod
    def predict(self, X: ArrayLike) -> np.ndarray:
        """The expected response at each row of X."""

    @abstractmethod
    def interval(self, X: ArrayLike, kind: IntervalKind = "mean") -> tuple[np.ndarray, np.ndarray]:
        """The 95% interval for the true mean, or for one new run."""

    def score(self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> float:
        """R², as scikit-learn defines it."""
        y, weights = np.asarray(y, float).ravel(), None if sample_weight is None else np.asarray(sample_weight, float)
        residual = np.average((y - self.predict(X)) ** 2, weights=weights)
        total = np.average((y - np.average(y, weights=weights)) ** 2, weights=weights)
        return float(1 - residual / total) if total else float(residual == 0)

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        return {name: getattr(self, name) for name in inspect.signature(type(self)).parameters}

    def set_params(self, **params: Any) -> Self:
        for name, value in params.items():
            if name not in self.get_params():
                raise InputError(f"{type(self).__name__} has no parameter {name!r}.")
            setattr(self, name, value)
        return self

    def __repr__(self) -> str:
        return f"{type(self).__name__}({', '.join(f'{name}={value!r}' for name, value in self.get_params().items())})"

    def __sklearn_tags__(self) -> Any:
        from sklearn.utils import RegressorTags, Tags, TargetTags

        return Tags(estimator_type="regressor", target_tags=TargetTags(required=True), regressor_tags=RegressorTags())

    def _training_data(self, X: ArrayLike, y: ArrayLike) -> tuple[np.ndarray, np.ndarray]:
        if y is None:
            raise InputError("fit requires y to be passed, but the target y is None.")
        X, y = _finite(X, "X"), _finite(y, "y")
        y = y[:, 0] if y.ndim == 2 and y.shape[1] == 1 else y
        if X.ndim != 2 or y.shape != X.shape[:1] or not X.size:
            raise InputError(
                f"X needs a row for each y and at least one column, but X is {X.shape} and y is {y.shape}."
            )
        self.n_features_in_ = X.shape[1]
        return X, y

    def _inputs(self, X: ArrayLike) -> np.ndarray:
        name = type(self).__name__
        if not hasattr(self, "n_features_in_"):
            raise NotFittedError(f"This {name} is not fitted yet. Call fit first.")
        X = _finite(X, "X")
        if X.ndim != 2:
            raise InputError(f"X needs a row for each point, but its shape is {X.shape}. Reshape your data.")
        if X.shape[1] != self.n_features_in_:
            raise InputError(
                f"X has {X.shape[1]} features, but {name} is expecting {self.n_features_in_} features as input."
            )
        return X


def is_for_run(kind: str) -> bool:
    if kind not in ("mean", "run"):
        raise InputError(f"The interval must be 'mean' or 'run'; got {kind!r}.")
    return kind == "run"


def _finite(values: ArrayLike, name: str) -> np.ndarray:
    if hasattr(values, "tocsr"):
        raise InputError(f"{name} is sparse, and must be dense.")
    array = np.asarray(values)
    if array.dtype.kind == "c":
        raise InputError(f"Complex data not supported in {name}.")
    try:
        array = array.astype(float)
    except ValueError as error:
        raise InputError(f"{name} must hold numbers: {error}.") from None
    if not np.isfinite(array).all():
        position = np.argwhere(~np.isfinite(np.atleast_1d(array)))[0]
        raise InputError(f"{name} holds NaN or inf at index {position.tolist()}.")
    return array
