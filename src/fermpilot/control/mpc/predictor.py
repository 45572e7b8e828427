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


def best_changes(
    predictor: Predictor, W: np.ndarray | float, weight: float, bounds: Bounds | None = None
) -> np.ndarray | None:
    """The ΔU that minimises ‖W − Ŷ‖² + λ‖ΔU‖² within `bounds`, or None if the solver finds none.

    Without bounds this is (GᵀG + λI)⁻¹Gᵀ(W − F), whose first row is the published law (Eq. 17).
    """
    moves, unit = predictor.G.shape[1], 1.0
    if bounds is None:
        upper, lower = np.full(2 * moves, np.inf), np.full(2 * moves, -np.inf)
    else:
        # The solver's tolerances are absolute, so it gets a problem without units.
        unit, largest = bounds.largest_changes[0], bounds.largest_changes
        upper, lower = (
            np.array([largest + bounds.highest_sums, [-each for each in largest] + bounds.lowest_sums]) / unit
        )
    hessian, slope = predictor.G.T @ predictor.G, (predictor.F - W) @ predictor.G
    if weight:
        hessian += weight * np.eye(moves)
    size = sum(hessian.diagonal().tolist())
    # daqp reports success on NaN.
    if not (0 < size < math.inf and math.isfinite(sum(slope.tolist()))):
        return None
    hessian, slope = hessian / size, slope / (size * unit)
    changes, _, status, _ = daqp.solve(hessian, slope, running_sum(moves, moves), upper, lower, primal_tol=1e-9)
    return changes * unit if status == 1 and math.isfinite(sum(changes.tolist())) else None
