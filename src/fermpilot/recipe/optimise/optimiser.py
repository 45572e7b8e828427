"""The fitted surfaces, and the recipes that they point to."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd

from fermpilot._numbers import whole
from fermpilot._threads import one_blas_thread
from fermpilot.models.quadratic.regressor import Quadratic
from fermpilot.recipe.factors import Response
from fermpilot.recipe.fitting.evidence import Evidence
from fermpilot.recipe.fitting.support import supported_space
from fermpilot.recipe.fitting.surface import Surface, fit_surface, natural_range
from fermpilot.recipe.optimise.best import best_point, log_chance_within, trade_offs
from fermpilot.recipe.optimise.next_runs import RoundPlanner, knowledge_gradient

MAX_SUGGESTIONS = 100


@dataclass(frozen=True)
class Gain:
    """Over the run in `row`."""

    row: int
    value: float
    low: float
    high: float


class Optimiser:
    """Whichever model predicts, the default one judges the data. A response's name defaults to the main one."""

    def __init__(self, evidence: Evidence, model: str) -> None:
        self.study, self.runs, self.evidence, self.model = evidence.study, evidence.runs, evidence, model
        self._surfaces = [
            default if model == "auto" else fit_surface(self.study, self.runs, response, model)
            for response, default in evidence.surfaces.items()
        ]
        self.supported = supported_space(self.study.space, self.runs.tried)
        self._rounds: dict[int, tuple[np.ndarray, list[str]]] = {}
        self._relevance: dict[str, np.ndarray] = {}
        self._quadratics: dict[Response, Quadratic] = {}

    def quadratic(self, response: Response) -> Quadratic:
        """The classical response surface of the same runs, whichever model gives the answer."""
        if response not in self._quadratics:
            self._quadratics[response] = fit_surface(self.study, self.runs, response, "quadratic").regressor
        return self._quadratics[response]

    def surface(self, response: str | None = None) -> Surface:
        """Within the response's floor and ceiling. Searches use the surfaces as fitted, which keep their slope."""
        chosen = self.study.response(response)
        floor, ceiling = natural_range(chosen, self.runs.measured[chosen.name].values, self.model)
        return replace(self._surfaces[self.study.responses.index(chosen)], floor=floor, ceiling=ceiling)

    @property
    def has_optimum(self) -> bool:
        """Whether anything was learned about the goals. A computed cost counts only if it is the only one."""
        goals = [each for each in self.study.measured if each.goal != "within"] or [self.study.response()]
        return any(self.evidence.learned(each.name) for each in goals)

    @cached_property
    @one_blas_thread()
    def best(self) -> np.ndarray:
        space, tried = self.study.space, self.runs.points[self.evidence.ranked_rows]
        if self.has_optimum:
            return best_point(self.supported, self.evidence.goals, self._surfaces, self.model, tried, self.study.seed)
        return space.repair(tried[space.contains(tried).argmax()])[0]

    def front(self) -> np.ndarray:
        if len(self._surfaces) == 1:
            return np.empty((0, len(self.best)))
        return trade_offs(self.supported, self.evidence.goals, self._surfaces, self.best[None], self.study.seed)

    def relevance(self, response: str | None = None) -> pd.Series:
        """Each factor's share in how the prediction varies. They add up to 1."""
        name = self.study.response(response).name
        if name not in self._relevance:
            self._relevance[name] = self.surface(name).variation_shares(self.supported, self.study.seed)
        return pd.Series(self._relevance[name], self.study.space.names)

    def gain(self) -> Gain:
        """The true mean at the best recipe, less that at the best run, with its 95% interval."""
        row = int(self.evidence.ranked_rows[0])
        return Gain(row, *self.surface().difference(self.best, self.runs.points[row]))

    def expected_gain(self, runs: int = 4) -> float:
        """By how much one more round is expected to improve on the best recipe, in the main response's unit."""
        return knowledge_gradient(self.evidence, self.best, self.next_round(runs)[0])

    def chance_within(self, points: np.ndarray) -> np.ndarray:
        """The chance that every response's true mean is within its bounds."""
        return np.exp(log_chance_within(self.evidence.goals, self._surfaces, np.atleast_2d(points)))

    def next_round(self, count: int) -> tuple[np.ndarray, list[str]]:
        """The recipes to run, and a note for each."""
        count = whole(count, "The number of runs to suggest", 1, MAX_SUGGESTIONS)
        if count not in self._rounds:
            self._rounds[count] = self._plan(count)
        return self._rounds[count]

    @one_blas_thread()
    def _plan(self, count: int) -> tuple[np.ndarray, list[str]]:
        runs, surrogates = self.runs, [surface.surrogate for surface in self._surfaces]
        tried, waiting = runs.tried, runs.points[runs.complete(np.r_[runs.planned, runs.lost])]
        space = self.study.space
        shares = (self.relevance().to_numpy() + 0.1 / len(space.names)) * ((space.levels > 1) & ~space.shared)
        plan = RoundPlanner(
            space, self.evidence.goals, surrogates, tried, waiting, shares / (shares.sum() or 1), self.study.seed
        )
        for point in np.unique(runs.points[runs.complete(runs.planned)], axis=0)[:MAX_SUGGESTIONS]:
            plan.expect(point)
        points, notes = [], []
        for row in self.evidence.worth_repeating()[: (count + 1) // 2]:
            if plan.space.contains(runs.points[[row]])[0]:
                points.append(plan.space.repair(runs.points[row])[0])
                notes.append(f"repeat of suspect {runs.labels[row]}")
                plan.add(points[-1])
        while len(points) < count:
            points.append(plan.propose())
            notes.append("replicate" if plan.is_repeat(points[-1]) else "")
            plan.add(points[-1])
        return np.array(points), notes
