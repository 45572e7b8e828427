"""Choosing the next round: each run in turn has the greatest expected improvement, given those before it."""

from collections.abc import Sequence
from functools import partial

import numpy as np

from fermpilot.recipe.optimise.goals import Goals, expected_excess, log_mean
from fermpilot.recipe.optimise.local_search import climb, scatter
from fermpilot.recipe.space.feasible import Space
from fermpilot.recipe.surface import Belief

NEAR = 0.02  # recipes that differ by less than this share of every range are one recipe to a bench
SAMPLED, CARRIED = 200, 80
REACHES = np.array([0.2, 0.1, 0.05])
CONTENDERS = 4
NEGLIGIBLE = 1e-4


class Round:
    """A round being planned. `tried` has the measured recipes, and `avoided` any others not to be suggested again."""

    def __init__(
        self, space: Space, goals: Goals, beliefs: Sequence[Belief], tried: np.ndarray, avoided: np.ndarray, seed: int
    ) -> None:
        self.space, self.goals, self.beliefs = space, goals, list(beliefs)
        self._whole_space, self._avoided = space, avoided
        self._known = np.unique(tried, axis=0)
        self._rng = np.random.default_rng([seed, len(tried), len(avoided)])
        self._carried = np.empty((0, tried.shape[1]))
        # A run must beat the true values of the best runs so far, which noise hides.
        merit, _, log_chance = self._outlook(self._known)
        for point in self._known[np.argsort(-(merit + log_chance).mean(axis=0), kind="stable")[:CONTENDERS]]:
            self._imagine(point)

    def expect(self, point: np.ndarray) -> None:
        """Count on a result at this recipe, which is already planned."""
        self._imagine(point)
        self._known = np.vstack([self._known, point])

    def add(self, point: np.ndarray) -> None:
        """Put a run in this round. The first one sets the factors that the round shares."""
        self.expect(point)
        if self.space is self._whole_space and self.space.shared.any():
            self.space = self.space.holding(
                {int(column): point[column] for column in np.flatnonzero(self.space.shared)}
            )
            self._carried = self._carried[:0]

    def is_repeat(self, point: np.ndarray) -> bool:
        return bool((self._whole_space.gaps(point[None], self._known).max(axis=2) < 1e-9).any())

    def propose(self) -> np.ndarray:
        space, rng = self.space, self._rng
        known = self._whole_space.repair(self._known)
        merit, _, log_chance = self._outlook(known)
        # Until some run meets the responses' bounds, meeting them is an improvement.
        incumbent = np.where(log_chance > np.log(0.5), merit, merit.min() - 1).max(axis=1, keepdims=True)
        count = SAMPLED // 4 if len(self._carried) else SAMPLED
        leaders = np.argsort(-(merit + log_chance).mean(axis=0), kind="stable")[:CONTENDERS]
        nearby = space.from_unit(scatter(space, space.to_unit(known[rng.choice(leaders, count // 2)]), 0.2, rng))
        starts = np.vstack([self._carried, nearby, space.sample(count, rng)])
        ranked = climb(partial(self._promise, incumbent), space, starts, REACHES, rng)
        self._carried = ranked[: 3 * CARRIED : 3]
        return ranked[0]

    def _imagine(self, point: np.ndarray) -> None:
        self.beliefs = [belief.imagine(point, self._rng) for belief in self.beliefs]

    def _outlook(self, points: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        return self.goals.outlook([belief.moments(points) for belief in self.beliefs])

    def _promise(self, incumbent: np.ndarray, points: np.ndarray) -> np.ndarray:
        """ln of expected improvement × the chance that the bounds hold, averaged over the explanations.

        A new recipe comes before one near an old one, that before a repeat, and that before an avoided recipe.
        Where the models see no difference, the emptiest place wins.
        """
        merit, sd, log_chance = self._outlook(points)
        improvement = expected_excess(merit - incumbent, sd + 1e-30)
        # Once no improvement is left to expect, good and safe recipes are the ones to run.
        improvement += NEGLIGIBLE * np.exp(10 * np.minimum(merit - incumbent, 0))
        promise = log_mean(np.log(improvement + 1e-30) + log_chance)
        gaps = self._whole_space.gaps(points, np.vstack([self._known, self._avoided])).max(axis=2)
        nearest, avoided = gaps.min(axis=1), (gaps[:, len(self._known) :] < 1e-9).any(axis=1)
        repeats = (gaps < 1e-9).sum(axis=1)
        return promise + 0.01 * nearest - 1e3 * (nearest < NEAR) - 1e4 * repeats - 1e8 * avoided
