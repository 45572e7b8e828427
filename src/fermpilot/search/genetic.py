"""A real-coded genetic algorithm. The defaults are those of Peng et al. (2014)."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from fermpilot._numbers import finite, whole
from fermpilot.errors import InputError
from fermpilot.search.box import MAX_COUNT, checked_box

BLEND_ALPHA = 0.5  # children may lie this share of their parents' distance beyond either parent


@dataclass(frozen=True)
class Evolution:
    """The best point of all, the best of each restart, and each restart's best value by generation."""

    x: np.ndarray
    value: float
    restart_points: np.ndarray
    history: np.ndarray


def genetic_search(
    objective: Callable[[np.ndarray], np.ndarray],
    low: ArrayLike,
    high: ArrayLike,
    *,
    maximise: bool = True,
    sample: Callable[[int, np.random.Generator], np.ndarray] | None = None,
    repair: Callable[[np.ndarray], np.ndarray] | None = None,
    start: np.ndarray | None = None,
    population: int = 20,
    crossover: float = 0.4,
    mutation: float = 0.2,
    generations: int = 100,
    restarts: int = 5,
    seed: int = 0,
) -> Evolution:
    """Optimise `objective`, which maps rows of points to their values, between `low` and `high`.

    The restarts evolve side by side, so the objective is called once a generation. `sample(count, rng)` draws the
    first populations and `repair(points)` makes children feasible. The rows of `start` join the first restart.
    A point whose value is NaN loses to every other.
    """
    low, high = checked_box(low, high)
    population, restarts = whole(population, "population", 2, MAX_COUNT), whole(restarts, "restarts", 1, MAX_COUNT)
    generations = whole(generations, "generations", 0, MAX_COUNT)
    for name, probability in {"crossover": crossover, "mutation": mutation}.items():
        if not 0 <= finite(probability, name) <= 1:
            raise InputError(f"The {name} probability must be from 0 to 1, not {probability!r}.")
    rng = np.random.default_rng(seed)
    sign = 1.0 if maximise else -1.0
    count, each = restarts * population, np.arange(restarts)

    def evaluate(points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        points = np.clip(points.reshape(count, -1), low, high)
        points = points if repair is None else np.array(repair(points), float)
        fitness = sign * np.asarray(objective(points), float).reshape(restarts, population)
        return points.reshape(restarts, population, -1), np.where(np.isnan(fitness), -np.inf, fitness)

    first = rng.uniform(low, high, (count, len(low))) if sample is None else np.array(sample(count, rng), float)
    if start is not None:
        given = np.atleast_2d(start)[:count]
        first[: len(given)] = given
    points, fitness = evaluate(first)
    history = [fitness.max(axis=1)]
    for generation in range(generations):
        elite = points[each, fitness.argmax(axis=1)]
        children = _blend(_select(points, fitness, rng), crossover, rng)
        points, fitness = evaluate(_mutate(children, high - low, mutation, generation / generations, rng))
        worst = fitness.argmin(axis=1)
        points[each, worst], fitness[each, worst] = elite, history[-1]
        history.append(fitness.max(axis=1))

    if np.isneginf(history[-1]).all():
        raise InputError("The genetic search found no point at which the objective is a number.")
    winners, best = points[each, fitness.argmax(axis=1)], history[-1].argmax()
    return Evolution(winners[best], float(sign * history[-1][best]), winners, sign * np.array(history))


def _select(points: np.ndarray, fitness: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Tournaments of two. Unlike a roulette wheel, they don't depend on the response's unit or sign."""
    restart = np.arange(len(points))[:, None]
    one, other = rng.integers(points.shape[1], size=(2, *fitness.shape))
    return points[restart, np.where(fitness[restart, one] >= fitness[restart, other], one, other)]


def _blend(parents: np.ndarray, probability: float, rng: np.random.Generator) -> np.ndarray:
    """child = a + u (b − a), with u uniform on [−α, 1 + α] for each gene (BLX-α)."""
    mates = np.roll(parents, 1, axis=1)
    crossed = rng.random((*parents.shape[:2], 1)) < probability
    return parents + crossed * rng.uniform(-BLEND_ALPHA, 1 + BLEND_ALPHA, parents.shape) * (mates - parents)


def _mutate(
    points: np.ndarray, span: np.ndarray, probability: float, elapsed: float, rng: np.random.Generator
) -> np.ndarray:
    """Non-uniform mutation: a gene moves by ± span (1 − u^((1 − elapsed)²)), so late steps are fine ones."""
    size = 1 - rng.random(points.shape) ** ((1 - elapsed) ** 2)
    direction = rng.choice([-1.0, 0.0, 1.0], points.shape, p=[probability / 2, 1 - probability, probability / 2])
    return points + direction * size * span
