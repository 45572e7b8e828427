"""What a study's results say: predictions, the best recipe, the next runs, and how far to trust them."""

from dataclasses import replace
from functools import cached_property
from pathlib import Path

import numpy as np
import pandas as pd

from fermpilot._numbers import whole
from fermpilot._threads import one_blas_thread
from fermpilot.errors import InputError
from fermpilot.models.base import IntervalKind
from fermpilot.recipe.evidence import Evidence, Gain, Suspect, total_effects
from fermpilot.recipe.optimise.best import best_point, log_chance_within, trade_offs
from fermpilot.recipe.optimise.goals import Goals
from fermpilot.recipe.optimise.next_runs import Round
from fermpilot.recipe.optimise.support import supported_space
from fermpilot.recipe.runs.table import Runs, read_recipes
from fermpilot.recipe.space.feasible import Space
from fermpilot.recipe.study import Study
from fermpilot.recipe.surface import MODELS, Surface, fit_surface, natural_range
from fermpilot.tables.files import refuse_overwrite

MAX_SUGGESTIONS = 100


class Fit:
    """A model of each response. Predictions are at the level of the first round.

    Whichever model predicts, the default one judges the data: suspects, shifts, gains, and whether anything was
    learned. Methods that take a response's name default to the study's main response.
    """

    def __init__(self, study: Study, runs: Runs, model: str = "auto") -> None:
        if model not in MODELS:
            raise InputError(f"The model must be one of {', '.join(MODELS)}, not {model!r}.")
        self.study, self.runs, self.model = study, runs, model
        self._surfaces = [fit_surface(study, runs, response, model) for response in study.responses]
        self._rounds: dict[int, tuple[np.ndarray, list[str]]] = {}
        self._relevance: dict[str, pd.Series] = {}

    def __repr__(self) -> str:
        names = ", ".join(response.name for response in self.study.responses)
        return f"<Fit of {names} to {len(self.runs.used)} runs, model={self.model!r}>"

    def predict(self, recipes: pd.DataFrame | str | Path, interval: IntervalKind = "mean") -> pd.DataFrame:
        """The recipes, in or out of range, then each response with its 95% interval.

        The interval is for the true mean, or with interval="run" for one new flask.
        """
        if interval not in ("mean", "run"):
            raise InputError(f'The interval must be "mean" or "run", not {interval!r}.')
        frame = self._frame(self.study.space.to_points(read_recipes(self.study, recipes)), interval)
        return frame.set_axis(recipes.index) if isinstance(recipes, pd.DataFrame) else frame

    def best(self) -> pd.DataFrame:
        """One row: the recipe with the best expected result. If nothing was learned, the best one that was run."""
        return self._frame(self._best[None])

    def suggest(self, runs: int = 4) -> pd.DataFrame:
        """The next round. A `note` column appears if any row repeats a recipe."""
        points, notes = self._next_round(runs)
        frame = self._frame(points)
        return frame.assign(note=notes) if any(notes) else frame

    @cached_property
    def notes(self) -> list[str]:
        """What the user should know about this fit, in plain sentences."""
        from fermpilot.recipe.notes.results import notes

        return notes(self)

    def report(self, path: str | Path) -> Path:
        """Write one offline HTML page."""
        from fermpilot.report.recipe.page import recipe_report

        refuse_overwrite(path, self.runs.path)
        return recipe_report(self).write(path)

    def surface(self, response: str | None = None) -> Surface:
        """The response's model on arrays of points, for contours and sliders."""
        return self._shown[self.study.responses.index(self.study.response(response))]

    def suspects(self, response: str | None = None) -> list[Suspect]:
        """Results that look mistyped. The default model leaves them out; the others don't."""
        return self._evidence.suspects(self.study.response(response))

    def shifts(self, response: str | None = None) -> pd.DataFrame:
        """How far each later round lies above the first: block, shift, low, high."""
        return self._evidence.shifts(self.study.response(response))

    def levelled(self, response: str | None = None) -> np.ndarray:
        """The values of `runs.measured[response]`, each less its round's shift."""
        return self._evidence.levelled(self.study.response(response))

    def learned(self, response: str | None = None) -> bool:
        """Whether the results depend on the factors more than noise would explain."""
        return self._evidence.learned(self.study.response(response))

    def relevance(self, response: str | None = None) -> pd.Series:
        """Each factor's share, from 0 to 1, in how the prediction varies. Interactions count for all their factors."""
        name = self.study.response(response).name
        if name not in self._relevance:
            self._relevance[name] = total_effects(self.surface(name), self._supported, self.study.seed)
        return self._relevance[name].copy()

    def best_run(self) -> int:
        """The row of the best recipe that was run, once suspects are set aside and shifts removed."""
        return int(self._evidence.ranked_rows[0])

    def gain(self, response: str | None = None) -> Gain:
        """The true mean at the best recipe, less that at the best run, with its 95% interval."""
        chosen = self.study.response(response)
        return self._evidence.gain(chosen, self.surface(response), self._best, self.best_run())

    def expected_gain(self, runs: int = 4) -> float:
        """By how much one more round is expected to improve on the best recipe, in the main response's unit."""
        return self._evidence.expected_gain(self._best, self._next_round(runs)[0])

    def run_sd(self, response: str | None = None) -> float:
        """The SD between flasks of the best recipe."""
        return self._evidence.run_sd(self.study.response(response), self._best)

    def chance_within(self, points: np.ndarray) -> np.ndarray:
        """The chance that every response's true mean is within its bounds."""
        return np.exp(log_chance_within(self._goals, self._surfaces, np.atleast_2d(points)))

    def front(self) -> pd.DataFrame:
        """Recipes on which no response can improve without another getting worse. Empty for a single response."""
        points = self._best[None]
        if len(self._surfaces) == 1:
            return self._frame(points[:0])
        points = trade_offs(self._supported, self._goals, self._surfaces, points, self.study.seed)
        return self._frame(points).sort_values(self.study.response().name, ignore_index=True)

    @cached_property
    def _shown(self) -> list[Surface]:
        """Within each response's floor and ceiling. Searches use the surfaces as fitted, which keep their slope."""
        shown = []
        for response, surface in zip(self.study.responses, self._surfaces, strict=True):
            floor, ceiling = natural_range(response, self.runs.measured[response.name].values, self.model)
            shown.append(replace(surface, floor=floor, ceiling=ceiling))
        return shown

    @cached_property
    def _supported(self) -> Space:
        return supported_space(self.study.space, self.runs.points[self.runs.used])

    @cached_property
    def _evidence(self) -> Evidence:
        surfaces = self._surfaces
        if self.model != "auto":
            surfaces = [fit_surface(self.study, self.runs, response, "auto") for response in self.study.responses]
        return Evidence(self.study, self.runs, surfaces)

    @property
    def _goals(self) -> Goals:
        return self._evidence.goals

    @cached_property
    @one_blas_thread()
    def _best(self) -> np.ndarray:
        space, tried = self.study.space, self.runs.points[self._evidence.ranked_rows]
        if any(self.learned(response.name) for response in self.study.responses if response.goal != "within"):
            return best_point(self._supported, self._goals, self._surfaces, self.model, tried, self.study.seed)
        return space.repair(tried[space.contains(tried).argmax()])[0]

    def _next_round(self, count: int) -> tuple[np.ndarray, list[str]]:
        count = whole(count, "The number of runs to suggest", 1, MAX_SUGGESTIONS)
        if count not in self._rounds:
            self._rounds[count] = self._plan(count)
        return self._rounds[count]

    @one_blas_thread()
    def _plan(self, count: int) -> tuple[np.ndarray, list[str]]:
        runs, space = self.runs, self.study.space
        beliefs = [surface.belief for surface in self._surfaces]
        waiting = runs.complete(np.r_[runs.planned, runs.lost])
        plan = Round(space, self._goals, beliefs, runs.points[runs.used], runs.points[waiting], self.study.seed)
        for point in np.unique(runs.points[runs.complete(runs.planned)], axis=0)[:MAX_SUGGESTIONS]:
            plan.expect(point)
        points, notes = [], []
        for row in self._evidence.worth_repeating()[: (count + 1) // 2]:
            if plan.space.contains(runs.points[[row]])[0]:
                points.append(plan.space.repair(runs.points[row])[0])
                notes.append(f"repeat of suspect {runs.labels[row]}")
                plan.add(points[-1])
        while len(points) < count:
            points.append(plan.propose())
            notes.append("replicate" if plan.is_repeat(points[-1]) else "")
            plan.add(points[-1])
        return np.array(points), notes

    def _frame(self, points: np.ndarray, interval: IntervalKind = "mean") -> pd.DataFrame:
        columns: dict[str, np.ndarray] = {}
        for response, surface in zip(self.study.responses, self._shown, strict=True):
            values = (surface.mean(points), *surface.interval(points, interval)) if len(points) else np.empty((3, 0))
            columns |= {response.name + end: each for end, each in zip(("", "_low", "_high"), values, strict=True)}
        frame = self.study.space.to_frame(points).join(pd.DataFrame(columns))
        frame.attrs["units"] = self.study.units
        return frame
