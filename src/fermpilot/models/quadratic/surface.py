"""The shape and the optimum of y = gᵀz + zᵀHz/2."""

from dataclasses import dataclass
from itertools import combinations, product

import numpy as np

FLAT = 1e-8  # a curvature below this share of the surface's size counts as none
MOST_FACTORS_ENUMERATED = 12  # a box has 3^d faces


@dataclass(frozen=True)
class StationaryPoint:
    """Where the slope is zero.

    `kind` is "maximum", "minimum" or "saddle"; "ridge" if some direction has no curvature, and "plane" if none has.
    A ridge or plane has no single such point: `x` is then level in the curved directions and central in the others.
    The eigenvalues are in coded units, and `inside` says whether `x` is within the ranges of the runs.
    """

    x: np.ndarray
    value: float
    kind: str
    eigenvalues: np.ndarray
    inside: bool


def canonical_analysis(gradient: np.ndarray, hessian: np.ndarray, size: float) -> tuple[np.ndarray, str, np.ndarray]:
    """z = −H⁻¹g, its kind, and the eigenvalues of H/2. `size` is that of the response."""
    curvatures, axes = np.linalg.eigh(hessian)
    curved = np.abs(curvatures) > FLAT * size
    point = -axes[:, curved] @ (axes[:, curved].T @ gradient / curvatures[curved])
    if not curved.any():
        kind = "plane"
    elif curvatures[curved].min() < 0 < curvatures[curved].max():
        kind = "saddle"
    elif not curved.all():
        kind = "ridge"
    else:
        kind = "maximum" if curvatures[0] < 0 else "minimum"
    return point, kind, curvatures[::-1] / 2


def box_maximum(gradient: np.ndarray, hessian: np.ndarray) -> np.ndarray:
    """The highest point with every z in [−1, 1]. Factors without any effect stay at the centre."""
    point = np.zeros(len(gradient))
    undecided = np.ones(len(gradient), bool)
    while True:
        # A factor whose slope keeps its sign all over the box belongs on a bound.
        slope, swing = gradient + hessian @ point, np.abs(hessian) @ undecided
        settled = undecided & (np.abs(slope) >= swing)
        if not settled.any():
            break
        point[settled], undecided[settled] = np.sign(slope[settled]), False
    if undecided.any():
        search = _best_of_faces if undecided.sum() <= MOST_FACTORS_ENUMERATED else _best_of_climbs
        point[undecided] = search(slope[undecided], hessian[np.ix_(undecided, undecided)])
    return point


def _highest(points: np.ndarray, gradient: np.ndarray, hessian: np.ndarray) -> np.ndarray:
    return points[np.argmax(points @ gradient + (points @ hessian * points).sum(axis=1) / 2)]


def _best_of_faces(gradient: np.ndarray, hessian: np.ndarray) -> np.ndarray:
    """Exact: the maximum is a corner, or the level point of a face on which the surface is a dome."""
    count = len(gradient)
    winners = []
    for free_count in range(count + 1):
        corners = np.array(list(product([-1.0, 1.0], repeat=count - free_count)))[:, ::-1]
        for face in combinations(range(count), free_count):
            free = np.isin(np.arange(count), face)
            curvature = hessian[np.ix_(free, free)]
            if face and np.linalg.eigvalsh(curvature)[-1] > -FLAT * np.abs(hessian).max():
                continue
            points = np.zeros((len(corners), count))
            points[:, ~free] = corners
            points[:, free] = np.linalg.solve(curvature, -(gradient + points @ hessian)[:, free].T).T
            winners.append(_highest(points.clip(-1, 1), gradient, hessian))
    return _highest(np.array(winners), gradient, hessian)


def _best_of_climbs(gradient: np.ndarray, hessian: np.ndarray) -> np.ndarray:
    """Optimise one factor at a time from many starts, for boxes with too many faces to visit."""
    points = np.random.default_rng(0).uniform(-1, 1, (1000, len(gradient)))
    for _ in range(500):
        before = points.copy()
        for factor, curvature in enumerate(np.diag(hessian)):
            slope = gradient[factor] + points @ hessian[factor] - curvature * points[:, factor]
            points[:, factor] = (-slope / curvature).clip(-1, 1) if curvature < 0 else np.copysign(1, slope)
        if np.abs(points - before).max() < 1e-10:
            break
    return _highest(points, gradient, hessian)
