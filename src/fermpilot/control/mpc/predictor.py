"""The predictor and the quadratic program that every control law here shares (Zhu & Zhu 2018, Eq. 12 and 16)."""

import math
from dataclasses import dataclass
from functools import cache

import daqp
import numpy as np


@cache
def running_sum(steps: int, moves: int) -> np.ndarray:
    """The matrix that turns changes of feed into feeds. The last one holds to the end of the horizon."""
    return np.tri(steps, moves)


@dataclass(frozen=True)
class Predictor:
    """Ŷ = G ΔU + F: F is the free response (the biomass if the feed stays), and G the step response."""

    G: np.ndarray
    F: np.ndarray

    @classmethod
    def along(cls, biomass: np.ndarray, gain: np.ndarray, offsets: np.ndarray, moves: int) -> "Predictor":
        """Linearised along a trajectory of `biomass`, whose feeds lie `offsets` above the present one.

        `gain[i, j]` is the effect on biomass i of the feed in step j alone.
        """
        return cls(gain @ running_sum(len(biomass), moves), biomass - gain @ offsets)

    def __call__(self, changes: np.ndarray) -> np.ndarray:
        return self.G @ changes + self.F


@dataclass(frozen=True)
class Bounds:
    """Limits on each change of feed, and on their running sum."""

    largest_changes: list[float]
    lowest_sums: list[float]
    highest_sums: list[float]


def best_changes(predictor: Predictor, W: np.ndarray, weight: float, bounds: Bounds | None = None) -> np.ndarray | None:
    """The ΔU that minimises ‖W − Ŷ‖² + λ‖ΔU‖² within `bounds`, or None if the solver finds none.

    Without bounds this is (GᵀG + λI)⁻¹Gᵀ(W − F), whose first row is the published law (Eq. 17).
    """
    G, moves = predictor.G, predictor.G.shape[1]
    if bounds is None:
        unit, upper, lower = 1.0, np.full(2 * moves, np.inf), np.full(2 * moves, -np.inf)
    else:
        # The solver's tolerances are absolute, so it gets a problem without units.
        unit = bounds.largest_changes[0]
        upper = np.array(bounds.largest_changes + bounds.highest_sums) / unit
        lower = np.array([-change for change in bounds.largest_changes] + bounds.lowest_sums) / unit
    hessian, slope = G.T @ G, (predictor.F - W) @ G
    hessian.flat[:: moves + 1] += weight
    size = float(hessian.trace())
    # daqp reports success on NaN.
    if not (0 < size < np.inf and math.isfinite(slope @ slope)):
        return None
    changes, _, status, _ = daqp.solve(
        hessian / size, slope / (size * unit), running_sum(moves, moves), upper, lower, primal_tol=1e-9
    )
    return changes * unit if status == 1 and math.isfinite(changes @ changes) else None
