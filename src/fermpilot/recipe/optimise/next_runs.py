"""Choosing the next round: each run in turn has the greatest expected improvement, given those before it."""

from collections.abc import Sequence
from functools import partial

import numpy as np

from fermpilot.recipe.fitting.evidence import Evidence
from fermpilot.recipe.fitting.goals import Goals, expected_excess, log_mean
from fermpilot.recipe.fitting.surface import Surrogate
from fermpilot.recipe.optimise.local_search import climb, scatter
from fermpilot.recipe.space.feasible import NEAR, Space

SPACING = 0.02  # the k-th run of a round keeps √k times this from the others, as a root mean square of the shares
SAMPLED, CARRIED = 200, 80
STEP_SIZES = np.array([0.2, 0.1, 0.05])
CONTENDERS = 4
NEGLIGIBLE = 1e-4
RIVALS, OUTCOMES = 80, 1000


class RoundPlanner:
    """A round being planned. `tried` has the measured recipes, and `avoided` any others not to be suggested again.

    `shares` add up to 1, and say how much each factor counts in the distance between two recipes.
    """

    def __init__(
        self,
        space: Space,
        goals: Goals,
        surrogates: Sequence[Surrogate],
        tried: np.ndarray,
        avoided: np.ndarray,
        shares: np.ndarray,
        seed: int,
    ) -> None:
        self.space, self.goals, self.surrogates = space, goals, list(surrogates)
        self._whole_space, self._avoided, self._shares = space, avoided, shares
        self._known = np.unique(tried, axis=0)
        self._rng = np.random.default_rng([seed, len(tried), len(avoided)])
        self._carried = self._round = np.empty((0, tried.shape[1]))
        # A run must beat the true values of the best runs so far, which noise hides.
        merit, _, log_chance = self._merit_moments(self._known)
        for point in self._known[np.argsort(-(merit + log_chance).mean(axis=0), kind="stable")[:CONTENDERS]]:
            self._fantasise(point)

    def expect(self, point: np.ndarray) -> None:
        """Count on a result at this recipe, which is already planned."""
        self._fantasise(point)
        self._known = np.vstack([self._known, point])

    def add(self, point: np.ndarray) -> None:
        """Put a run in this round. The first one sets the factors that the round shares."""
        self.expect(point)
        self._round = np.vstack([self._round, point])
        if self.space is self._whole_space and self.space.shared.any():
            self.space = self.space.sharing(point)
            self._carried = self._carried[:0]

    def is_repeat(self, point: np.ndarray) -> bool:
        return bool((self._whole_space.gaps(point[None], self._known).max(axis=2) < 1e-9).any())

    def propose(self) -> np.ndarray:
        space, rng = self.space, self._rng
        known = self._whole_space.repair(self._known)
        merit, _, log_chance = self._merit_moments(known)
        # Until some run meets the responses' bounds, meeting them is an improvement.
        incumbent = np.where(log_chance > np.log(0.5), merit, merit.min() - 1).max(axis=1, keepdims=True)
        count = SAMPLED // 4 if len(self._carried) else SAMPLED
        leaders = np.argsort(-(merit + log_chance).mean(axis=0), kind="stable")[:CONTENDERS]
        nearby = space.from_unit(scatter(space, space.to_unit(known[rng.choice(leaders, count // 2)]), 0.2, rng))
        starts = np.vstack([self._carried, nearby, space.sample(count, rng)])
        ranked = climb(partial(self._acquisition, incumbent), space, starts, STEP_SIZES, rng)
        self._carried = ranked[: 3 * CARRIED : 3]
        return ranked[0]

    def _fantasise(self, point: np.ndarray) -> None:
        self.surrogates = [surrogate.fantasise(point, self._rng) for surrogate in self.surrogates]

    def _merit_moments(self, points: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        return self.goals.merit_moments([surrogate.moments(points) for surrogate in self.surrogates])

    def _acquisition(self, incumbent: np.ndarray, points: np.ndarray) -> np.ndarray:
        """ln of expected improvement × the chance that the bounds hold, averaged over the particles.

        The rows after it outrank it: a recipe with room comes before a crowded one, that before one near an old one,
        that before a repeat, and that before an avoided recipe. Where the models see no difference, the emptiest place
        wins.
        """
        merit, sd, log_chance = self._merit_moments(points)
        improvement = expected_excess(merit - incumbent, sd + 1e-30)
        # Once no improvement is left to expect, good and safe recipes are the ones to run.
        improvement += NEGLIGIBLE * np.exp(10 * np.minimum(merit - incumbent, 0))
        log_value = log_mean(np.log(improvement + 1e-30) + log_chance)
        gaps = self._whole_space.gaps(points, np.vstack([self._known, self._avoided])).max(axis=2)
        nearest, avoided = gaps.min(axis=1), (gaps[:, len(self._known) :] < 1e-9).any(axis=1)
        repeats = (gaps < 1e-9).sum(axis=1)
        return np.array([log_value + 0.01 * nearest, self._room(points), nearest >= NEAR, -repeats, ~avoided])

    def _room(self, points: np.ndarray) -> np.ndarray:
        """The share of the spacing that each point keeps, up to 1. Crowded runs can't show where the optimum lies."""
        squares = self._whole_space.gaps(points, self._round) ** 2 @ self._shares
        return np.sqrt(np.min(squares / (SPACING**2 * (len(self._round) + 1)), axis=1, initial=1))


def knowledge_gradient(evidence: Evidence, best: np.ndarray, planned: np.ndarray) -> float:
    """E max merit(μ after the round) − max merit(μ now), among `best` and its rivals.

    With the true means taken as jointly normal, the round moves μ by C[:, p] (C[p, p] + noise)^(−½) × N(0, I).
    """
    space, rng = evidence.study.space, np.random.default_rng([evidence.study.seed, 3])
    parents = space.to_unit(np.vstack([best, planned]))
    blends = parents[0] + rng.random((RIVALS, 1)) * (parents[rng.integers(len(parents), size=RIVALS)] - parents[0])
    points = np.vstack([planned, best, space.from_unit(scatter(space, blends, 0.1, rng))])
    X, count = space.scaled(points), len(planned)
    now, later = [], []
    for response in evidence.study.responses:
        if evidence.study.is_computed(response):
            now.append(evidence.surfaces[response].mean(points))
            later.append(np.tile(now[-1], (OUTCOMES, 1)))
            continue
        mean, covariance = evidence.posterior(response).joint(X)
        noise = np.diag(evidence.posterior(response).run_sd(X[:count]) ** 2)
        factor = np.linalg.cholesky(covariance[:count, :count] + noise)
        now.append(mean)
        later.append(mean + rng.standard_normal((OUTCOMES, count)) @ np.linalg.solve(factor, covariance[:count]))

    def standing(means: list[np.ndarray]) -> np.ndarray:
        return evidence.goals.merit(means) - 10 * evidence.goals.overshoot(means)

    after = standing(later)
    main = evidence.study.response()
    gain = np.mean(after.max(axis=1) - after[:, standing(now).argmax()])
    return float(gain * evidence.goals.scales[main.name] / main.weight)
