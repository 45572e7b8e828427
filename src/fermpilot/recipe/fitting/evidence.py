"""What the default model makes of the data: suspects, shifts between blocks, gains, and whether it learned."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
from scipy.special import betainc

from fermpilot._numbers import Z_95
from fermpilot.models.gp.posterior import MixturePosterior
from fermpilot.recipe.factors import Response
from fermpilot.recipe.fitting.goals import Goals
from fermpilot.recipe.fitting.surface import Surface, fit_surface
from fermpilot.recipe.runs.table import Runs
from fermpilot.recipe.space.feasible import Space
from fermpilot.recipe.spec import StudySpec

CONVINCING_ODDS = 1.5  # a Bayes factor against "all noise" that pure noise very seldom reaches
PLAIN_SLOPE_LEVEL = 0.01


@dataclass(frozen=True)
class Suspect:
    row: int
    value: float
    expected: float


@dataclass(frozen=True)
class Gain:
    """Over the run in `row`."""

    row: int
    value: float
    low: float
    high: float


class Evidence:
    """From a Gaussian process for each response: `surfaces`, or else its own. Names default to the main one."""

    def __init__(self, study: StudySpec, runs: Runs, surfaces: Sequence[Surface] | None) -> None:
        self.study, self.runs = study, runs
        surfaces = surfaces or [fit_surface(study, runs, response, "auto") for response in study.responses]
        self._surfaces = dict(zip(study.responses, surfaces, strict=True))
        self.goals = Goals(study.responses, {each.name: self.posterior(each).data.width for each in study.responses})

    def learned(self, name: str | None = None) -> bool:
        """Whether the results depend on the factors more than noise would explain."""
        response = self.study.response(name)
        return bool(self.posterior(response).log_odds > np.log(CONVINCING_ODDS) or self._has_plain_slope(response))

    def _has_plain_slope(self, response: Response) -> bool:
        """The Bayes factor pays for all the shapes that the model allows, and can miss one plain slope among them.

        Each factor gets a t test within the blocks, with Bonferroni's correction.
        """
        measured = self.runs.measured[response.name]
        sound = np.delete(np.arange(len(measured.rows)), self._surfaces[response].regressor.suspects_)
        rows = measured.rows[sound]
        table = pd.DataFrame(np.c_[measured.values[sound], self.study.space.features(self.runs.points[rows])])
        blocks = table.groupby(self.runs.blocks[rows])
        varies = (blocks.nunique() > 1).any().to_numpy()
        df = len(table) - blocks.ngroups - 1
        if df < 1 or not varies[0] or not varies[1:].any():
            return False
        r = np.abs(np.corrcoef((table - blocks.transform("mean")).to_numpy()[:, varies].T)[0, 1:])
        p = betainc(df / 2, 0.5, np.clip(1 - r.max() ** 2, 0, 1))
        return bool(p * len(r) < PLAIN_SLOPE_LEVEL)

    def suspects(self, name: str | None = None) -> list[Suspect]:
        """Results that look mistyped. The default model leaves them out; the others don't."""
        response = self.study.response(name)
        surface, measured = self._surfaces[response], self.runs.measured[response.name]
        return [
            Suspect(int(row), float(measured.values[index]), float(surface.mean(self.runs.points[[row]])[0]))
            for index, row in zip(surface.regressor.suspects_, measured.rows[surface.regressor.suspects_], strict=True)
        ]

    def worth_repeating(self) -> list[int]:
        """The suspects that would be good news if they were real, and whose recipe stands only once in the table."""
        points = self.runs.points
        rows = [
            suspect.row
            for response in self.study.responses
            for suspect in self.suspects(response.name)
            if response.sign * (suspect.value - suspect.expected) > 0
            and np.sum(self.runs.measured[response.name].rows == suspect.row) == 1
        ]
        return [row for row in dict.fromkeys(rows) if (points == points[row]).all(axis=1).sum() == 1]

    def shifts(self, name: str | None = None) -> pd.DataFrame:
        """How far each later block lies above the first."""
        rows = [
            (self.runs.block_names[code], draws.mean(), *np.quantile(draws, [0.025, 0.975]))
            for code, draws in self._shift_draws(self.study.response(name)).items()
        ]
        return pd.DataFrame(rows, columns=["block", "shift", "low", "high"])

    def levelled(self, response: Response) -> np.ndarray:
        """The results, each less its block's shift."""
        measured = self.runs.measured[response.name]
        shifts = np.zeros(self.runs.blocks.max() + 1)
        for code, draws in self._shift_draws(response).items():
            shifts[code] = draws.mean()
        return measured.values - shifts[self.runs.blocks[measured.rows]]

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
            for each, surface in zip(results, self._surfaces.values(), strict=True)
        ]
        means = [(np.bincount(recipe, each) / np.bincount(recipe))[recipe] for each in values]
        return rows[np.lexsort((-self.goals.merit(values), -self.goals.merit(means), self.goals.overshoot(means)))]

    def gain(self, predictor: Surface, best: np.ndarray) -> Gain:
        """The gain that `predictor` expects. The interval is the default model's, widened to hold that."""
        response, row = self.study.response(), int(self.ranked_rows[0])
        points = np.array([best, self.runs.points[row]])
        mean, covariance = self.posterior(response).joint(self.study.space.scaled(points))
        contrast = np.array([1, -1])
        centre, margin = contrast @ mean, Z_95 * np.sqrt(max(contrast @ covariance @ contrast, 0))
        at_best, at_run = predictor.mean(points)
        low, high = np.clip([centre - margin, centre + margin], predictor.floor - at_run, predictor.ceiling - at_run)
        value = float(at_best - at_run)
        return Gain(row, value, float(min(low, value)), float(max(high, value)))

    def posterior(self, response: Response) -> MixturePosterior:
        return self._surfaces[response].regressor.posterior_

    def _shift_draws(self, response: Response) -> dict[int, np.ndarray]:
        codes = np.unique(self.runs.blocks[self.runs.measured[response.name].rows])
        return {int(code): self.posterior(response).shift(block) for block, code in enumerate(codes) if block}

    def _sound_results(self, response: Response) -> np.ndarray:
        """The mean levelled value of each row of the table, suspects aside; NaN where there is none."""
        results = pd.Series(self.levelled(response)).drop(self._surfaces[response].regressor.suspects_)
        rows = self.runs.measured[response.name].rows[results.index]
        return results.groupby(rows).mean().reindex(range(len(self.runs.table))).to_numpy()


def total_effects(surface: Surface, space: Space, seed: int) -> pd.Series:
    """Jansen's estimate of the total Sobol index, E (f(x) − f(x with factor k redrawn))² / 2 Var f."""
    rng = np.random.default_rng([seed, 4])
    points, donors = space.sample(256, rng), space.sample(256, rng)
    base = surface.mean(points)
    changed = [
        surface.mean(space.repair(np.where(one, donors, points))) for one in np.eye(len(space.names), dtype=bool)
    ]
    variance = base.var() if np.ptp(base) > 1e-9 * np.abs(base).max() else np.inf
    return pd.Series(np.minimum(np.mean((changed - base) ** 2, axis=1) / (2 * variance), 1), space.names)
