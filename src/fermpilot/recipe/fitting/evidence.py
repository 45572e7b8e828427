"""What the default model makes of the data: suspects, shifts, effects, and whether it learned."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from fermpilot.models.gp.posterior import MixturePosterior
from fermpilot.recipe.factors import Response
from fermpilot.recipe.fitting.effects import run_effects
from fermpilot.recipe.fitting.goals import Goals
from fermpilot.recipe.fitting.surface import fit_surface
from fermpilot.recipe.runs.table import Runs
from fermpilot.recipe.spec import StudySpec

CONVINCING_ODDS = 1.1  # a Bayes factor against "all noise", which pure noise passes about once in twelve times
EDGE_WELLS = "edge wells"


@dataclass(frozen=True)
class Suspect:
    row: int
    value: float
    expected: float


class Evidence:
    """From a Gaussian process for each measured response, in `surfaces`. Names default to the main one."""

    def __init__(self, study: StudySpec, runs: Runs) -> None:
        self.study, self.runs = study, runs
        self.surfaces = {each: fit_surface(study, runs, each, "auto") for each in study.responses}
        ranges = {name: float(np.ptp(each.values)) or 1.0 for name, each in runs.measured.items()}
        ranges |= {each.name: self.posterior(each).data.width for each in study.measured}
        self.goals = Goals(study.responses, ranges)
        self._effects: dict[Response, pd.DataFrame] = {}

    def learned(self, name: str | None = None) -> bool:
        """Whether the results depend on the factors more than noise would explain."""
        response = self.study.response(name)
        return self.study.is_computed(response) or bool(self.posterior(response).log_odds > np.log(CONVINCING_ODDS))

    def effects(self, name: str | None = None) -> pd.DataFrame:
        """Each term's effect from the low end of what was run to the high end, suspects aside."""
        return self._effects_of(self.study.measured_response(name)).drop(columns="columns")

    def active_factors(self, name: str | None = None) -> np.ndarray:
        """Whether each factor takes part in an active term."""
        effects, space = self._effects_of(self.study.response(name)), self.study.space
        columns = [column for each in effects["columns"][effects["active"]] for column in each]
        return np.isin(np.arange(len(space.names)), space.feature_owners[columns])

    def is_suspect(self, response: Response) -> np.ndarray:
        """For each of its results, whether it looks mistyped. The default model leaves those out; the others don't."""
        suspects = [] if self.study.is_computed(response) else self.surfaces[response].regressor.suspects_
        return np.isin(np.arange(len(self.runs.measured[response.name].rows)), suspects)

    def suspects(self, name: str | None = None) -> list[Suspect]:
        response = self.study.response(name)
        measured, wrong = self.runs.measured[response.name], self.is_suspect(response)
        return [
            Suspect(int(row), float(value), float(self.surfaces[response].mean(self.runs.points[[row]])[0]))
            for row, value in zip(measured.rows[wrong], measured.values[wrong], strict=True)
        ]

    def worth_repeating(self) -> list[int]:
        """The suspects that would be good news if they were real, and whose recipe stands only once in the table."""
        points = self.runs.points
        rows = [
            suspect.row
            for response in self.study.measured
            for suspect in self.suspects(response.name)
            if response.sign * (suspect.value - suspect.expected) > 0
            and np.sum(self.runs.measured[response.name].rows == suspect.row) == 1
        ]
        return [row for row in dict.fromkeys(rows) if (points == points[row]).all(axis=1).sum() == 1]

    def shifts(self, name: str | None = None) -> pd.DataFrame:
        """How far each later block lies above the first, and the wells on a plate's edge above the inner ones."""
        shifts = self._shifts(self.study.measured_response(name))
        rows = [(label, draws.mean(), *np.quantile(draws, [0.025, 0.975])) for label, _, draws in shifts]
        return pd.DataFrame(rows, columns=["block", "shift", "low", "high"])

    def levelled(self, response: Response) -> np.ndarray:
        """The results, each less its block's shift and its well's."""
        measured = self.runs.measured[response.name]
        return measured.values - sum(draws.mean() * rows[measured.rows] for _, rows, draws in self._shifts(response))

    def run_sd(self, point: np.ndarray) -> float:
        return float(self.posterior(self.study.response()).run_sd(self.study.space.scaled(point[None]))[0])

    @cached_property
    def ranked_rows(self) -> np.ndarray:
        """The runs with a sound result for the main response, the best recipe first. Replicates are averaged."""
        results = [self._sound_results(response) for response in self.study.responses]
        main = self.study.response()
        rows = np.flatnonzero(~np.isnan(results[self.study.responses.index(main)]))
        points = self.runs.points[rows]
        recipe = np.unique(points, axis=0, return_inverse=True)[1]
        values = [
            np.where(np.isnan(each[rows]), surface.mean(points), each[rows])
            for each, surface in zip(results, self.surfaces.values(), strict=True)
        ]
        means = [(np.bincount(recipe, each) / np.bincount(recipe))[recipe] for each in values]
        return rows[np.lexsort((-self.goals.merit(values), -self.goals.merit(means), self.goals.overshoot(means)))]

    def posterior(self, response: Response) -> MixturePosterior:
        return self.surfaces[response].regressor.posterior_

    def _effects_of(self, response: Response) -> pd.DataFrame:
        if response not in self._effects:
            self._effects[response] = run_effects(self.study, self.runs, response.name, self.is_suspect(response))
        return self._effects[response]

    def _shifts(self, response: Response) -> list[tuple[str, np.ndarray, np.ndarray]]:
        """Each shift's name, the rows of the table that it moves, and draws of its size."""
        if self.study.is_computed(response):
            return []
        runs, posterior = self.runs, self.posterior(response)
        codes = np.unique(runs.blocks[runs.measured[response.name].rows])
        shifts = [
            (runs.block_names[code], runs.blocks == code, posterior.shift(block))
            for block, code in enumerate(codes)
            if block
        ]
        return [*shifts, (EDGE_WELLS, runs.edge, posterior.edge_effect())] if posterior.data.edge.any() else shifts

    def _sound_results(self, response: Response) -> np.ndarray:
        """The mean levelled value of each row of the table, suspects aside; NaN where there is none."""
        results = pd.Series(self.levelled(response))[~self.is_suspect(response)]
        rows = self.runs.measured[response.name].rows[results.index]
        return results.groupby(rows).mean().reindex(range(len(self.runs.table))).to_numpy()
