"""`optimize_feed`, and the plan that it returns."""

from collections.abc import Mapping, Sequence
from functools import cached_property
from itertools import product as combinations
from pathlib import Path

import numpy as np
import pandas as pd

from fermpilot._numbers import Z_95, whole
from fermpilot._threads import one_blas_thread
from fermpilot.dynamics.batches.batch import Batch
from fermpilot.dynamics.model import Model
from fermpilot.notes import Note
from fermpilot.planning.choices import Choices, rounded
from fermpilot.planning.curves import LAWS
from fermpilot.planning.finder import ScheduleFinder
from fermpilot.planning.notes import beyond_data, ceiling_notes, doubts, setting_notes
from fermpilot.planning.proposal import Interval, Proposal
from fermpilot.planning.search import Search
from fermpilot.planning.so_far import SoFar, planning_from, so_far
from fermpilot.planning.task import Range, Task, checked_task
from fermpilot.tables.files import PathLike

MAX_SUGGESTIONS = 24
_UNSURE = 1.5  # the ratio of the ends of the gain's interval
WORTHWHILE = 0.03  # of the harvest: less is lost in the spread between batches


class Plan:
    """The best schedule that the model supports, and the batches that would improve on it."""

    def __init__(self, task: Task, finder: ScheduleFinder, best: Proposal, before: SoFar) -> None:
        self.task, self.proposal, self._finder, self._before = task, best, finder, before
        self._trials: list[Proposal] = []

    def __repr__(self) -> str:
        return f"<Plan: {self.task.aim} {self.harvest.value:.3g} at {self.harvest_h:g} h>"

    def best(self) -> pd.DataFrame:
        """What to run for production: `time_h` from 0 to the harvest, and each input, which holds until the next row.

        Then come NAME, NAME_low and NAME_high for each assay and the volume: a forecast with its 95% interval.
        """
        return self._table(self.proposal)

    def suggest(self, count: int = 2) -> list[pd.DataFrame]:
        """What to run to learn: schedules like that of `best` which differ, and are likely to improve on it."""
        return [self._table(trial) for trial in self.trials(whole(count, "The number of batches", 0, MAX_SUGGESTIONS))]

    @one_blas_thread()
    def trials(self, count: int) -> list[Proposal]:
        while len(self._trials) < count:
            self._trials.append(self._finder.trial(self.proposal, self._trials))
        return self._trials[:count]

    @property
    def harvest_h(self) -> float:
        return self.proposal.end_h

    @property
    def harvest(self) -> Interval:
        """The aim in one batch under the best schedule."""
        return self.proposal.harvest

    @property
    def best_batch(self) -> tuple[str, float]:
        """The name of the best batch so far, and the aim that was measured in it."""
        return self._finder.record.name, self._finder.measured[self._finder.record.name]

    @property
    def gain(self) -> Interval:
        """The share by which the mean harvest exceeds that of the best batch's schedule, run again without its luck."""
        return self.proposal.gain

    @cached_property
    def still_to_gain(self) -> float:
        """The share by which the better of two suggested batches is expected to beat the best schedule."""
        gains = [self._finder.gains_of(each) for each in (self.proposal, *self.trials(2))]
        return float(np.expm1(np.mean(np.max(gains, axis=0) - gains[0])))

    @cached_property
    def doubts(self) -> list[Note]:
        """Why the batches can't support a plan. If they can, it is empty."""
        return list(doubts(self.proposal))

    @property
    def supported(self) -> bool:
        return not self.doubts

    @cached_property
    def advice(self) -> Note:
        """Whether another round is worth its batches."""
        if not self.supported:
            return Note("another_round", "Run the suggested batches, identify again with them, and plan again.")
        if self.still_to_gain >= WORTHWHILE:
            text = f"Another round is worth its batches: two suggested ones should add about {self.still_to_gain:.0%}."
            return Note("another_round", text)
        if 1 + self.gain.high > _UNSURE * (1 + self.gain.low):
            return Note(
                "another_round", "Another round is worth its batches, since the plan's gain is still so unsure."
            )
        if any(beyond_data(self.proposal)) or self.gain.low > 0:
            text = (
                f"Two suggested batches would add only about {self.still_to_gain:.0%}. Run the plan once to confirm it."
            )
            return Note("confirm", text)
        text = f"Another round is not worth its batches: two would add only about {self.still_to_gain:.0%}."
        return Note("enough", text)

    @cached_property
    def notes(self) -> list[Note]:
        best, choices = self.proposal, self._finder.choices
        notes = [
            *self.doubts,
            *ceiling_notes(best, Search(choices, self._finder.few).keepable_from),
            *beyond_data(best),
        ]
        if self.gain.low <= 0 and not choices.is_running:
            text = f"The plan may be no better than repeating batch {self.best_batch[0]}."
            if self.gain.value < -WORTHWHILE:
                text = f"Within the limits that were asked, the plan makes less than batch {self.best_batch[0]} did."
            notes.append(Note("gain_unsure", text, "caution"))
        return [*notes, *setting_notes(best), *([] if choices.is_running else [self.advice])]

    def breakpoints(self) -> pd.DataFrame:
        """The rows of the best schedule between which each chosen input runs in a straight line."""
        return self.proposal.breakpoints()

    def simple_feeds(self) -> pd.DataFrame:
        """The best constant, linear and exponential feeds, and the share of the best harvest that each gives up.

        From `start_h`, a feed is `first` + `slope` × t or `first` × exp(`exponent` × t), with t in hours since then.
        """
        rows = [
            {"shape": law, "input": feed, **simple.law(feed), "harvest_h": simple.end_h}
            | {"harvest": simple.harvest.value, "gives_up": 1 - simple.harvest.value / self.harvest.value}
            for law, simple in self.simple.items()
            for feed in self.task.feed_limits
        ]
        return pd.DataFrame(rows)

    @cached_property
    @one_blas_thread()
    def simple(self) -> dict[str, Proposal]:
        return {law: self._finder.simple(law, self.proposal) for law in LAWS}

    def report(self, path: PathLike) -> Path:
        """Write a page with the schedule, its harvest, how far to trust it, and what to run next."""
        from fermpilot.report.plan import plan_report

        return plan_report(self).write(path)

    def _table(self, proposal: Proposal) -> pd.DataFrame:
        table, first = proposal.schedule(), proposal.choices.first
        for name, (mean, sd) in self._before.expected.items():
            past = [mean, np.maximum(mean - Z_95 * sd, 0), mean + Z_95 * sd]
            forecast = np.hstack([past, proposal.forecast(name, table["time_h"].to_numpy()[first:])])
            table[[name, f"{name}_low", f"{name}_high"]] = rounded(forecast.T, 4)
        table.attrs["units"] = dict(self.task.model.columns.units)
        return table


@one_blas_thread()
def optimize_feed(
    model: Model,
    hours: float | Range | None = None,
    *,
    feed_limits: Mapping[str, Range] | Range | None = None,
    interval_h: float | None = None,
    max_volume: float | None = None,
    maximize: str = "amount",
    conditions: Mapping[str, float | Range | str | Sequence[str]] | None = None,
    limits: Mapping[str, float] | None = None,
    batch: pd.DataFrame | PathLike | None = None,
    max_move: Mapping[str, float] | float | None = None,
    max_total: Mapping[str, float] | float | None = None,
    probability: float = 0.95,
    product: str | None = None,
    seed: int = 0,
) -> Plan:
    """Plan the feeds, the conditions and the harvest time that make the most product.

    `hours` is the harvest time, or a range to choose it in. `feed_limits` names the feeds or boluses to choose, and the
    other inputs follow their usual schedule. Without it, the first feed and the volume stay within the batches'.
    `maximize` is "amount", "titer", "productivity" or "yield". Each of the
    `conditions` is a value, or a range or some categories to choose from. `max_volume` and the ceilings in `limits`
    each hold throughout a batch with this `probability`. `max_total` is a feed's bottle. With a running `batch`, only
    its rest is planned. `product` names another assay to make, such as the biomass.
    """
    task = checked_task(
        model, hours=hours, feed_limits=feed_limits, interval_h=interval_h, max_volume=max_volume, maximize=maximize,
        product=product, conditions=conditions, limits=limits, max_move=max_move, max_total=max_total,
        probability=probability,
    )  # fmt: skip
    seed, running = whole(seed, "The seed", 0, 2**32 - 1), None if batch is None else model.read(batch)
    codes = [()] if running else combinations(*task.categories.values())
    plans = [_planned(task, dict(zip(task.categories, each, strict=False)), running, seed) for each in codes]
    return max(plans, key=lambda each: each[0])[1]


def _planned(task: Task, codes: Mapping[str, int], batch: Batch | None, seed: int) -> tuple[float, Plan]:
    """For one choice of the categories: the merit of the best plan, and the plan."""
    batch, now_h = planning_from(task, batch)
    choices = Choices(task, codes, batch, now_h)
    before = so_far(choices, batch)
    finder = ScheduleFinder(choices, before.known, seed)
    best = finder.best()
    merit = Search(best.choices, finder.few).score(best.vector, finder.cautious)
    return merit, Plan(task, finder, best, before)
