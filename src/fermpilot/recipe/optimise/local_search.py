"""A quick search of the feasible space, for scores that are smooth and cost a lot."""

from collections.abc import Callable

import numpy as np

from fermpilot.recipe.space.feasible import Space

Score = Callable[[np.ndarray], np.ndarray]


def climb(score: Score, space: Space, starts: np.ndarray, reaches: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Every point that was tried, the best first.

    For each of `reaches`, a share of the range, it tries steps of about that size from the best few points so far, and
    the mean of those points. Their number falls as the steps shrink.
    """
    points, values = starts, score(starts)
    brood = 30 + 5 * len(space.factors)
    for reach in reaches:
        leaders = space.to_unit(points[np.argsort(-values, kind="stable")[: 4 + int(30 * reach)]])
        parents = leaders[(len(leaders) * rng.random(brood) ** 2).astype(int)]
        parents[: brood // 4] = np.where(space.categorical, leaders[0], leaders.mean(axis=0))
        children = space.from_unit(scatter(space, parents, reach, rng))
        points, values = np.vstack([points, children]), np.r_[values, score(children)]
    return points[np.argsort(-values, kind="stable")]


def scatter(space: Space, unit: np.ndarray, reach: float, rng: np.random.Generator) -> np.ndarray:
    """Move about half of each point's factors, by at least a step where they have steps."""
    size = np.maximum(reach * np.exp(0.5 * rng.standard_normal((len(unit), 1))), 0.6 * space.unit_steps)
    moved = np.where(space.categorical, rng.random(unit.shape), unit + size * rng.standard_normal(unit.shape))
    return np.where(rng.random(unit.shape) < np.where(space.categorical, 0.2, 0.6), moved, unit)
