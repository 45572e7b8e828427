"""What a study's results say: predictions, the best recipe, the next runs, and how far to trust them."""

from dataclasses import replace
from functools import cached_property
from pathlib import Path

import numpy as np
import pandas as pd

from fermpilot.models.base import IntervalKind
from fermpilot.notes import Note
from fermpilot.recipe.fitting.evidence import Evidence
from fermpilot.recipe.notes.results import fit_notes
from fermpilot.recipe.optimise.advice import advise, focused_factors
from fermpilot.recipe.optimise.optimiser import Optimiser
from fermpilot.recipe.runs.table import read_recipes
from fermpilot.recipe.spec import StudySpec
from fermpilot.tables.files import refuse_overwrite


class Fit:
    """A model of each response. Predictions are at the level of the first block.

    `optimiser` has the same answers as arrays, and `evidence` says how far the runs can be trusted.
    """

    def __init__(self, evidence: Evidence, model: str = "auto") -> None:
        self.study, self.runs, self.evidence, self.model = evidence.study, evidence.runs, evidence, model
        self.optimiser = Optimiser(evidence, model)

    def __repr__(self) -> str:
        names = ", ".join(response.name for response in self.study.responses)
        return f"<Fit of {names} to {len(self.runs.used)} runs, model={self.model!r}>"

    def predict(self, recipes: pd.DataFrame | str | Path, interval: IntervalKind = "mean") -> pd.DataFrame:
        """The recipes, in or out of range, then each response with its 95% interval.

        The interval is for the true mean, or with interval="run" for one new flask.
        """
        frame = self._frame(self.study.space.to_points(read_recipes(self.study, recipes)), interval)
        return frame.set_axis(recipes.index) if isinstance(recipes, pd.DataFrame) else frame

    def best(self) -> pd.DataFrame:
        """One row: the recipe with the best expected result. If nothing was learned, the best one that was run."""
        return self._frame(self.optimiser.best[None])

    def suggest(self, runs: int = 4) -> pd.DataFrame:
        """The next round. A `note` column appears if any row repeats a recipe."""
        points, notes = self.optimiser.next_round(runs)
        frame = self._frame(points)
        return frame.assign(note=notes) if any(notes) else frame

    def effects(self, response: str | None = None) -> pd.DataFrame:
        """A row for each term, the clearest first: its effect from low to high, a 95% interval, and if it is active.

        `chance` is the chance that it is active, `se` its standard error, and `aliases` the terms that the runs can't
        tell from it. The table is the same whichever model predicts.
        """
        return self.evidence.effects(response)

    def advice(self) -> pd.DataFrame:
        """A row for each factor: whether to raise, lower, keep, fix or drop it, and its value for now."""
        rows = [(each.factor.name, each.action, each.setting) for each in advise(self.optimiser)]
        return pd.DataFrame(rows, columns=["factor", "action", "value"])

    def next_study(self) -> StudySpec:
        """The study that follows the advice: ranges moved, and the other factors held. Fit it to the same table."""
        return replace(self.study, factors=focused_factors(self.optimiser))

    @cached_property
    def notes(self) -> list[Note]:
        """What the user should know about this fit, in plain sentences."""
        return fit_notes(self.optimiser)

    def report(self, path: str | Path) -> Path:
        """Write one offline HTML page."""
        from fermpilot.report.recipe.page import recipe_report

        refuse_overwrite(path, self.runs.path)
        return recipe_report(self).write(path)

    def front(self) -> pd.DataFrame:
        """Recipes on which no response can improve without another getting worse. Empty for a single response."""
        return self._frame(self.optimiser.front()).sort_values(self.study.response().name, ignore_index=True)

    def _frame(self, points: np.ndarray, interval: IntervalKind = "mean") -> pd.DataFrame:
        columns: dict[str, np.ndarray] = {}
        for response in self.study.responses:
            surface = self.optimiser.surface(response.name)
            values = (surface.mean(points), *surface.interval(points, interval)) if len(points) else np.empty((3, 0))
            columns |= {response.name + end: each for end, each in zip(("", "_low", "_high"), values, strict=True)}
        frame = self.study.space.to_frame(points).join(pd.DataFrame(columns))
        frame.attrs["units"] = self.study.units
        return frame
