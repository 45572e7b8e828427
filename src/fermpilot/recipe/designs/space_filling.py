"""Recipes spread evenly over a feasible space, in a pattern that still shows a quadratic."""

from dataclasses import dataclass

import numpy as np

from fermpilot.recipe.designs.basis import TermBasis
from fermpilot.recipe.designs.request import Recipes, Request
from fermpilot.recipe.space.feasible import Space
from fermpilot.recipe.uniform import annealed_design, discrepancy, kernel

POOL = 800
FACTORS_FOR_A_CENTRE_RUN = 2
# The least eigenvalue of FᵀF, with the quadratic's terms F orthonormal over the space. At 0.25, the worst-known
# combination of terms adds four times one run's variance to an average prediction.
LEAST_INFORMATION = 0.25
UNIFORMITY_PER_E_FOLD = 0.1  # the share of discrepancy worth giving up for e times the information, below that


def uniform(request: Request) -> Recipes:
    count = request.count or usual_count(request.space)
    points = _spread_recipes(request.space, count, request.levels, request.rng)
    return Recipes(points[np.arange(count) % len(points)])


def usual_count(space: Space) -> int:
    """Enough for every category, slope and curvature, with one to spare; and at least ten."""
    return max(10, int(np.sum(level_counts(space, 3) - 1)) + 2)


def _spread_recipes(space: Space, count: int, levels: int | None, rng: np.random.Generator) -> np.ndarray:
    """`count` different recipes, or all there are if the space has fewer."""
    pool = rng.permutation(np.unique(space.sample(max(POOL, 12 * count), rng), axis=0))
    if len(pool) <= count:
        return pool
    if count == 1:
        return space.centre()[None]
    # In many factors the most uniform runs all lie far from the middle, which is the user's best guess.
    centred = count > 3 and np.sum(~space.categorical & (space.low < space.high)) >= FACTORS_FOR_A_CENTRE_RUN
    in_box = space.is_box and (levels is not None or 2 * count <= space.size)
    counts = level_counts(space, levels or count)
    layout = _Box(space, count, counts, int(centred)) if in_box else _Pool(space, count, pool, int(centred))
    basis = TermBasis(space, pool, ("slopes", "squares", "pairs"), most=count)

    def cost(design: np.ndarray) -> tuple[float, bool]:
        """The discrepancy with its penalties, and whether there were none."""
        points = layout.points(design)
        repeats = 0 if levels else count - len(np.unique(points, axis=0))
        penalty = repeats + UNIFORMITY_PER_E_FOLD * _shortfall(basis.columns(points))
        return layout.discrepancy(design) * (1 + penalty), not penalty

    best = min(layout.starts(rng), key=cost)
    lowest, sound = cost(best)
    for _ in range(min(600, 10**9 // count**3)):
        if sound:
            break
        neighbour = layout.neighbour(best, rng)
        if (found := cost(neighbour))[0] <= lowest:
            best, (lowest, sound) = neighbour, found
    return layout.points(best)


def level_counts(space: Space, wanted: int) -> np.ndarray:
    """The levels of each factor: all its categories, or as many as wanted if its steps allow."""
    return np.where(space.categorical, space.levels, np.minimum(space.levels, wanted)).astype(int)


def level_positions(space: Space, table: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """Levels from 1 as points of the unit cube. A numeric factor's first and last are the ends of its range."""
    return np.where(space.categorical, (table - 0.5) / counts, (table - 1) / np.maximum(counts - 1, 1))


@dataclass(frozen=True)
class _Box:
    """A design is a table of levels, each used equally often. Its first `centres` runs, 0 or 1, stay in the middle."""

    space: Space
    count: int
    levels: np.ndarray
    centres: int

    def starts(self, rng: np.random.Generator) -> list[np.ndarray]:
        """Quick coolings too, since slow ones keep ending in the same design, whose symmetry may alias terms."""
        slowest = min(20 * (self.count * len(self.levels)) ** 2, 300_000)
        lengths = np.geomspace(max(slowest // 40, 400), max(slowest, 400), max(2, min(40, 600 // self.count)))
        return [
            annealed_design(self.count, self.levels.tolist(), int(steps), rng, bool(self.centres)) for steps in lengths
        ]

    def points(self, design: np.ndarray) -> np.ndarray:
        return self.space.from_unit(level_positions(self.space, design, self.levels))

    def discrepancy(self, design: np.ndarray) -> float:
        return discrepancy((design - 0.5) / self.levels)

    def neighbour(self, design: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        rows = rng.choice(np.arange(self.centres, self.count), 2, replace=False)
        column = rng.integers(len(self.levels))
        design = design.copy()
        design[rows, column] = design[rows[::-1], column]
        return design


class _Pool:
    """A design is a choice among feasible recipes, and its discrepancy is from their distribution.

    D² = mean K(design, design) − 2 mean K(design, pool) + mean K(pool, pool), with the centred discrepancy's kernel.
    """

    def __init__(self, space: Space, count: int, pool: np.ndarray, centres: int) -> None:
        if centres:
            pool = np.vstack([space.centre(), pool[(pool != space.centre()).any(axis=1)]])
        self.count, self.centres, self.pool, self.unit = count, centres, pool, space.to_unit(pool)
        self.nearness = kernel(self.unit, self.unit[:POOL]).mean(axis=1)
        self.own = np.prod(1 + np.abs(self.unit - 0.5), axis=1)

    def starts(self, rng: np.random.Generator) -> list[np.ndarray]:
        return [self._exchange(rng) for _ in range(max(1, min(12, 200 // self.count)))]

    def points(self, design: np.ndarray) -> np.ndarray:
        return self.pool[design]

    def discrepancy(self, design: np.ndarray) -> float:
        within = kernel(self.unit[design], self.unit[design]).mean()
        return abs(within - 2 * self.nearness[design].mean() + self.nearness[:POOL].mean())

    def neighbour(self, design: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        row, design = rng.integers(self.centres, self.count), design.copy()
        distance = np.abs(self.unit - self.unit[design[row]]).sum(axis=1)
        distance[design] = np.inf
        design[row] = rng.choice(np.argsort(distance)[: max(1, (len(self.pool) - self.count) // 4)])
        return design

    def _exchange(self, rng: np.random.Generator) -> np.ndarray:
        """From a random choice, replace each recipe in turn by the one that serves best."""
        design = np.r_[: self.centres, rng.permutation(np.arange(self.centres, len(self.pool)))][: self.count]
        crowding = kernel(self.unit[design], self.unit)
        for row in np.tile(np.arange(self.centres, self.count), 5):
            scores = self.own + 2 * (crowding.sum(axis=0) - crowding[row]) - 2 * self.count * self.nearness
            scores[np.delete(design, row)] = np.inf
            if (best := scores.argmin()) != design[row]:
                design[row], crowding[row] = best, kernel(self.unit[[best]], self.unit)[0]
        return design


def _shortfall(columns: np.ndarray) -> float:
    """By how many e-folds the eigenvalues of the information fall short, in all."""
    eigenvalues = np.linalg.eigvalsh(columns.T @ columns)
    return float(np.log(LEAST_INFORMATION / eigenvalues.clip(1e-9, LEAST_INFORMATION)).sum())
