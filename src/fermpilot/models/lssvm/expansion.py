"""A fitted LS-SVM as plain arrays: its value, its gradient and its saved form."""

from collections.abc import Mapping
from dataclasses import dataclass, fields
from typing import Any

import numpy as np

from fermpilot.errors import InputError


def kernel(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """exp(−‖a − b‖²) for every pair of rows, which are already divided by σ."""
    exponent = 2 * a @ b.T
    exponent -= np.einsum("ij,ij->i", a, a)[:, None]
    exponent -= np.einsum("ij,ij->i", b, b)
    # The lower bound keeps out subnormal numbers, which are slow.
    return np.exp(np.clip(exponent, -100, 0, out=exponent), out=exponent)


@dataclass(frozen=True, eq=False)
class Expansion:
    """f(x) = δ + sᵀz + Σᵢ αᵢ exp(−‖z − zᵢ‖²/σ²),   z = (x − offset) / scale        (Zhu & Zhu 2018, Eq. 7)

    A column that enters linearly has a slope s and an inverse width of 0; the others have no slope, and 1/σ.
    """

    offset: np.ndarray
    scale: np.ndarray
    inverse_width: np.ndarray
    centres: np.ndarray
    weights: np.ndarray
    slopes: np.ndarray
    bias: float

    def predict(self, X: np.ndarray) -> np.ndarray:
        z, kernels = self._kernel(X)
        return self.bias + z @ self.slopes + kernels @ self.weights

    def gradient(self, X: np.ndarray) -> np.ndarray:
        """∂f/∂x = (s − 2/σ² Σᵢ αᵢ kᵢ (z − zᵢ)) / scale, with a row for each row of X."""
        z, kernels = self._kernel(X)
        terms = kernels * self.weights
        pull = terms.sum(axis=1)[:, None] * z - terms @ self.centres
        return (self.slopes - 2 * self.inverse_width**2 * pull) / self.scale

    def to_dict(self) -> dict[str, Any]:
        return {field.name: np.asarray(getattr(self, field.name)).tolist() for field in fields(self)}

    @classmethod
    def from_dict(cls, saved: Mapping[str, Any]) -> "Expansion":
        try:
            arrays = {field.name: np.array(saved[field.name], float) for field in fields(cls)}
            count, columns = arrays["centres"].shape
        except (KeyError, TypeError, ValueError) as error:
            raise InputError(f"The saved LS-SVM is damaged: {error!r}.") from error
        shapes = {"centres": (count, columns), "weights": (count,), "bias": ()}
        for name, array in arrays.items():
            usable = np.isfinite(array) & ((array > 0) | (name != "scale"))
            if array.shape != shapes.get(name, (columns,)) or not usable.all():
                raise InputError(f"The saved LS-SVM is damaged: its '{name}' has the wrong size or an unusable number.")
        return cls(bias=float(arrays.pop("bias")), **arrays)

    def _kernel(self, X: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        z = (np.asarray(X, float) - self.offset) / self.scale
        return z, kernel(z * self.inverse_width, self.centres * self.inverse_width)
