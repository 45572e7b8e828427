"""One finished schedule, and what many fresh scenarios make of it."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import stdtrit

from fermpilot._numbers import Z_95
from fermpilot.dynamics.model import Model
from fermpilot.planning.choices import Choices, rounded
from fermpilot.planning.curves import Law
from fermpilot.planning.harvest import harvest
from fermpilot.planning.novelty import LOSS, chance_of_failure, novelty
from fermpilot.planning.scenarios import Scenarios

# A search picks what its few members happen to favour, so a real batch more often falls short than exceeds.
_WIDER_BELOW = 1.15


def error_scale(model: Model, name: str) -> float:
    """The RMS error, in their own SDs, of left-out forecasts from a batch's start into its second half.

    A batch's errors go together, so each counts once, and so does the prior belief that the scale is 1.
    """
    forecasts = model.left_out[(model.left_out["signal"] == name) & (model.left_out["span"] == "whole")]
    late = forecasts[forecasts["time_h"] > (model.summary.start_h + model.summary.duration_h) / 2]
    squares = (((late["measured"] - late["forecast"]) / late["sd"]).clip(-4, 4) ** 2).groupby(late["batch"]).mean()
    return float(np.sqrt((squares.sum() + 1) / (len(squares) + 1)))


class Interval(NamedTuple):
    """An expected value, and the ends of its 95% interval."""

    value: float
    low: float
    high: float


@dataclass(frozen=True, eq=False)
class Proposal:
    choices: Choices
    vector: np.ndarray
    scenarios: Scenarios
    repeated: np.ndarray  # each scenario's harvest under the best past batch's schedule

    @property
    def end_h(self) -> float:
        return float(self.vector[0])

    @cached_property
    def rows(self) -> np.ndarray:
        return self.choices.programmed(self.vector)

    @cached_property
    def totals(self) -> np.ndarray:
        return self.choices.totals(self.rows[None], self.vector[:1])[0]

    @cached_property
    def signals(self) -> dict[str | None, np.ndarray]:
        """Each as (scenarios, the choices' edges)."""
        task, columns = self.choices.task, self.choices.task.model.columns
        names = list(dict.fromkeys([*task.model.assayed, columns.volume, *task.ceilings]))
        signals = self.scenarios.run(names, *self.choices.steps(self.rows[None], self.vector[:1]))[0]
        return dict(zip(names, np.moveaxis(signals, 2, 0), strict=True))

    @cached_property
    def harvests(self) -> np.ndarray:
        task = self.choices.task
        titer, volume = (self.signals[name][None, :, -1] for name in (task.product, task.model.columns.volume))
        return harvest(task, self.scenarios, titer, volume, self.vector[:1], self.totals[None])[0]

    def peaks(self, name: str, from_h: float = 0.0) -> np.ndarray:
        """A signal's highest value in each scenario, with their spread widened as its intervals are."""
        peaks = self.signals[name][:, self.choices.edges >= from_h].max(axis=1)
        return peaks.mean() + self.choices.task.model.inflation.get(name, 1.0) * (peaks - peaks.mean())

    @cached_property
    def harvest(self) -> Interval:
        """The aim in one batch."""
        return Interval(*self._interval(self.harvests, self.choices.task.product).tolist())

    @cached_property
    def gain(self) -> Interval:
        """The share by which the mean harvest exceeds the repeated one. Its interval is Student's, over the members."""
        task, by_member = self.choices.task, self.scenarios.by_member
        logs = np.log(by_member(self.harvests + 1e-300) / by_member(self.repeated + 1e-300))
        sd = task.model.inflation.get(task.product, 1.0) * logs.std(ddof=1) * np.sqrt(1 + 1 / len(logs))
        factors = np.exp(stdtrit(len(logs) - 1, 0.975) * sd * np.array([0, -_WIDER_BELOW, 1]))
        return Interval(*(self._hedged(*self._ratio * factors) - 1).tolist())

    @cached_property
    def _ratio(self) -> float:
        return float((self.harvests.mean() + 1e-300) / (self.repeated.mean() + 1e-300))

    def _interval(self, values: np.ndarray, name: str) -> np.ndarray:
        """The mean over the scenarios and the ends of a 95% interval, scaled as the signal `name` needs."""
        mean, scale = values.mean(axis=0), error_scale(self.choices.task.model, name)
        low, high = np.quantile(values, [0.025, 0.975], axis=0)
        low = mean * np.clip(low / (mean + 1e-300), 0, 1) ** (_WIDER_BELOW * scale)
        interval = mean, low, mean + scale * np.maximum(high - mean, 0)
        return self._hedged(*interval) if name == self.choices.task.product else np.array(interval)

    def _hedged(self, mean: np.ndarray, low: np.ndarray, high: np.ndarray) -> np.ndarray:
        """With the chance that the model fails. From 5% on, half of those batches make the interval's lower 2.5%."""
        chance = chance_of_failure(novelty(self.choices, self.rows[None], self.vector[:1]))[0]
        failed = mean * (1 - LOSS) / max(self._ratio, 1)
        low = low - min(chance / 0.05, 1) * np.maximum(low - failed, 0)
        return np.array([mean - chance * (mean - failed), low, high])

    def forecast(self, name: str, times_h: np.ndarray) -> np.ndarray:
        """A new reading's mean and the ends of its 95% interval, at each time."""
        model = self.choices.task.model
        mean, low, high = (
            np.interp(times_h, self.choices.edges, each) for each in self._interval(self.signals[name], name)
        )
        error = Z_95 * model.structure.assay_sd(mean, model.measured.index(name))
        return np.array([mean, np.maximum(mean - np.hypot(mean - low, error), 0), mean + np.hypot(high - mean, error)])

    def schedule(self) -> pd.DataFrame:
        """`time_h` and each input. The last row is the harvest, at which nothing more is added."""
        choices, columns = self.choices, self.choices.task.model.columns
        count = choices.row_at(self.end_h)
        last = self.rows[count - 1] * ~np.isin(columns.inputs, columns.amounts)
        table = pd.DataFrame(np.vstack([self.rows[:count], last]), columns=list(columns.inputs))
        for name, known in columns.categories.items():
            table[name] = [(*known, "other")[round(code)] for code in table[name]]
        table.insert(0, "time_h", choices.times[: count + 1])
        return table

    def breakpoints(self) -> pd.DataFrame:
        """A shift or a feed's start takes the row before it and its own."""
        choices, table = self.choices, self.schedule()
        rows = {choices.first, len(table) - 1}
        for name, curve in choices.curves.items():
            fed = choices.fed_rows(self.vector, name)
            rows |= {
                max(fed.start - 1, choices.first),
                *(fed.start + round(at * (len(fed) - 1)) for at in curve.shares),
            }
        for before, after, at_h in choices.shifts(self.vector).values():
            if before != after and choices.start_h < at_h < self.end_h:
                rows |= {choices.row_at(at_h) - 1, choices.row_at(at_h)}
        chosen = ["time_h", *choices.task.feed_limits, *choices.task.conditions, *choices.task.categories]
        return table.iloc[sorted(rows)][chosen].reset_index(drop=True)

    def law(self, feed: str) -> dict[str, float]:
        """The parameters of a feed that follows a `Law`."""
        choices, curve = self.choices, self.choices.curves[feed]
        start_h = choices.feed_start_h(self.vector, feed)
        first, last = rounded(choices.levels(self.vector, feed)[[0, -1]], 3)
        hours, is_exponential = choices.feed_span_h(self.vector, feed), curve == Law("exponential")
        slope, exponent = (np.nan, np.log(last / first) / hours) if is_exponential else ((last - first) / hours, np.nan)
        return {"start_h": start_h, "first": first, "last": last, "slope": slope, "exponent": exponent}
