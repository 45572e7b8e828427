"""The best recipe that the models know of, and the recipes that trade one response against another."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from fermpilot.models.quadratic.regressor import Quadratic
from fermpilot.recipe.fitting.goals import Goals, log_mean
from fermpilot.recipe.fitting.surface import Surface
from fermpilot.recipe.optimise.local_search import Score, climb, scatter
from fermpilot.recipe.space.feasible import Space
from fermpilot.search.genetic import genetic_search

SURE_ENOUGH = 0.9  # of the greatest chance, anywhere, that the responses' bounds hold
PENALTY = 100
SAMPLED = 400
FRONT_SIZE = 25


def log_chance_within(goals: Goals, surfaces: Sequence[Surface], points: np.ndarray) -> np.ndarray:
    return log_mean(goals.merit_moments([surface.surrogate.moments(points) for surface in surfaces])[2])


def ranking(goals: Goals, surfaces: Sequence[Surface], pool: np.ndarray) -> Score:
    """Expected merit, less a steep penalty where the bounds are less sure to hold than they could be within `pool`."""
    if not goals.need_sd:
        return lambda points: goals.merit([surface.mean(points) for surface in surfaces])
    # Where the bounds are unlikely everywhere in the pool, the search first looks for an even chance.
    required = np.log(SURE_ENOUGH) + max(log_chance_within(goals, surfaces, pool).max(), np.log(0.5))
    steepness = PENALTY * sum(response.weight for response in goals.responses)

    def score(points: np.ndarray) -> np.ndarray:
        merit, _, log_chance = goals.merit_moments([surface.surrogate.moments(points) for surface in surfaces])
        return merit.mean(axis=0) - steepness * np.maximum(required - log_mean(log_chance), 0)

    return score


def best_point(
    space: Space, goals: Goals, surfaces: Sequence[Surface], model: str, tried: np.ndarray, seed: int
) -> np.ndarray:
    """The published models are searched by the genetic algorithm, as in Peng et al., and its answer is polished."""
    rng = np.random.default_rng([seed, 1])
    starts = np.vstack([space.repair(tried), space.sample(SAMPLED, rng)])
    score = ranking(goals, surfaces, starts)
    if model == "quadratic":
        starts = np.vstack([_exact_optima(space, goals, surfaces, starts[score(starts).argmax()]), starts])
    elif model != "auto":
        evolution = genetic_search(
            score, space.low, space.high, sample=space.sample, repair=space.repair, start=starts[:10], seed=seed
        )
        starts = np.vstack([evolution.restart_points, starts])
    return climb(score, space, starts, np.geomspace(0.25, 0.001, 16 + len(space.factors)), rng)[0]


def trade_offs(space: Space, goals: Goals, surfaces: Sequence[Surface], starts: np.ndarray, seed: int) -> np.ndarray:
    """Recipes on which no response can be improved without another getting worse, bounds aside.

    A response with only bounds counts as better the deeper it lies within them.
    """
    rng = np.random.default_rng([seed, 2])

    def merits(points: np.ndarray) -> np.ndarray:
        columns = []
        for response, surface in zip(goals.responses, surfaces, strict=True):
            y, (low, high) = surface.mean(points), response.bounds
            alone = replace(goals, responses=[response])
            columns.append(np.minimum(y - low, high - y) if response.goal == "within" else alone.merit([y]))
        return np.column_stack(columns)

    points = np.vstack([starts, space.sample(SAMPLED, rng)])
    for step_size in np.geomspace(0.2, 0.02, 8):
        front = points[_spread_front(merits(points), 2 * FRONT_SIZE)]
        parents = space.to_unit(front[rng.integers(len(front), size=SAMPLED // 2)])
        points = np.vstack([front, space.from_unit(scatter(space, parents, step_size, rng))])
    return points[_spread_front(merits(points), FRONT_SIZE)]


def _spread_front(merits: np.ndarray, most: int) -> np.ndarray:
    """Up to `most` rows that no other beats on every column: the extremes, then always the farthest from the rest."""
    lead = merits - merits[:, None]
    front = np.flatnonzero(~np.any((lead.min(axis=2) >= 0) & (lead.max(axis=2) > 0), axis=1))
    scaled = merits[front] / np.maximum(np.ptp(merits[front], axis=0), 1e-300)
    distances = np.linalg.norm(scaled[:, None] - scaled, axis=2)
    chosen = list(dict.fromkeys(scaled.argmax(axis=0)))
    while len(chosen) < most and (nearest := distances[:, chosen].min(axis=1)).max() > 0:
        chosen.append(nearest.argmax())
    return front[chosen]


def _exact_optima(space: Space, goals: Goals, surfaces: Sequence[Surface], like: np.ndarray) -> np.ndarray:
    """Each quadratic's own optimum within the ranges, with the categories of the point `like`."""
    low, high = (space.features(np.where(space.categorical, like, end)[None])[0] for end in (space.low, space.high))
    optima = np.tile(space.to_unit(like), (len(surfaces), 1))
    for row, response, surface in zip(optima, goals.responses, surfaces, strict=True):
        if not isinstance(surface.regressor, Quadratic):
            continue
        x = surface.regressor.optimum(low, high, maximise=response.sign >= 0)
        row[~space.categorical] = np.delete((x - low) / np.where(high > low, high - low, 1), space.indicators)
    return space.from_unit(optima)
