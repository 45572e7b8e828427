"""Particle swarm search in a box (Zhu & Zhu 2018, Eq. 8), with the paper's settings as defaults."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from fermpilot._numbers import whole
from fermpilot.search.box import MAX_COUNT, checked_box

# The paper gives neither an inertia nor a speed limit.
INERTIA = (0.9, 0.4)
SPEED_LIMIT = 0.2  # of each range, per iteration


@dataclass(frozen=True)
class SwarmResult:
    position: np.ndarray
    cost: float
    history: np.ndarray  # the best cost after each iteration


def minimise(
    cost: Callable[[np.ndarray], np.ndarray],
    low: ArrayLike,
    high: ArrayLike,
    *,
    seed: int = 0,
    particles: int = 20,
    iterations: int = 150,
    c1: float = 1.5,
    c2: float = 1.7,
) -> SwarmResult:
    """Search for the lowest `cost`, which takes a row per particle and returns a value per particle.

        V ← w V + c₁ r₁ (P − X) + c₂ r₂ (G − X),    X ← X + V

    P is each particle's best position so far, and G the swarm's. A cost of NaN counts as the worst.
    """
    lower, upper = checked_box(low, high)
    particles, iterations = whole(particles, "particles", 1, MAX_COUNT), whole(iterations, "iterations", 1, MAX_COUNT)
    rng, shape, fastest = np.random.default_rng(seed), (particles, len(lower)), SPEED_LIMIT * (upper - lower)
    position, velocity = rng.uniform(lower, upper, shape), rng.uniform(-fastest, fastest, shape)
    own_best, own_cost, history = position.copy(), np.full(particles, np.inf), []
    for inertia in np.linspace(*INERTIA, iterations):
        costs = np.asarray(cost(position))
        better = costs < own_cost
        own_best[better], own_cost[better] = position[better], costs[better]
        best = own_best[own_cost.argmin()]
        history.append(own_cost.min())
        r1, r2 = rng.random((2, *shape))
        velocity = inertia * velocity + c1 * r1 * (own_best - position) + c2 * r2 * (best - position)
        velocity = np.clip(velocity, -fastest, fastest)
        position = np.clip(position + velocity, lower, upper)
    return SwarmResult(best, float(history[-1]), np.array(history))
