"""A quick search of the feasible space, for scores that are smooth and cost a lot."""

from collections.abc import Callable

import numpy as np

from fermpilot.recipe.space.feasible import Space

Score = Callable[[np.ndarray], np.ndarray]


def climb(
    score: Score, space: Space, starts: np.ndarray, step_sizes: np.ndarray, rng: np.random.Generator
) -> np.ndarray:
    """Every point that was tried, the best first. Of a score with several rows, the last counts most.

    It tries steps of about each of `step_sizes`, a share of the range, from the best few points so far and from
    the mean of those points. Their number falls as the steps shrink.
    """
    points, values = starts, np.atleast_2d(score(starts))
    offspring = 30 + 5 * len(space.factors)
    for step_size in step_sizes:
        leaders = space.to_unit(points[np.lexsort(-values)[: 4 + int(30 * step_size)]])
        parents = leaders[(len(leaders) * rng.random(offspring) ** 2).astype(int)]
        parents[: offspring // 4] = np.where(space.categorical, leaders[0], leaders.mean(axis=0))
        children = space.from_unit(scatter(space, parents, step_size, rng))
        points, values = np.vstack([points, children]), np.hstack([values, np.atleast_2d(score(children))])
    return points[np.lexsort(-values)]


def scatter(space: Space, unit: np.ndarray, step_size: float, rng: np.random.Generator) -> np.ndarray:
    """Move about half of each point's factors, by at least a step where they have steps."""
    size = np.maximum(step_size * np.exp(0.5 * rng.standard_normal((len(unit), 1))), 0.6 * space.unit_steps)
    moved = np.where(space.categorical, rng.random(unit.shape), unit + size * rng.standard_normal(unit.shape))
    return np.where(rng.random(unit.shape) < np.where(space.categorical, 0.2, 0.6), moved, unit)
