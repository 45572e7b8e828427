"""A batch's readings and inputs in order of time, and what is known after each.

News about the past sends the filter back to that moment, so the order of arrival makes no difference.
"""

import math
from bisect import bisect_left, bisect_right
from collections.abc import Mapping
from dataclasses import dataclass, field
from itertools import pairwise

from fermpilot.control import reasons
from fermpilot.control.faults.causes import Hypothesis, bad_news, branches, evidence, pruned, weighed
from fermpilot.control.inputs import InputCourse, Inputs
from fermpilot.control.move import Estimate, Receipt
from fermpilot.dynamics.filtering.filter import Filter, Innovation
from fermpilot.dynamics.model import Model

LIKELY = 0.5


@dataclass
class Entry:
    """What happened at one moment."""

    time_h: float
    readings: dict[str, float] = field(default_factory=dict)
    applied: dict[int, float] = field(default_factory=dict)
    move: float | None = None  # assumed to be the feed, until `applied` says otherwise
    confirmed: bool = False


@dataclass
class Snapshot:
    """What is known just after an entry. It is never changed once stored."""

    hypotheses: list[Hypothesis]  # the likeliest first
    inputs: Inputs
    assays: tuple[tuple[float, float], ...] = ()  # of the biomass: time and value
    longest_gap_h: float = 0.0  # between those
    sampled: int | None = None  # the number of the last entry with an assay of anything
    receipt: Receipt | None = None  # for the newest biomass assay
    set_aside: tuple[float, ...] = ()
    doubted: Mapping[str, float] = field(default_factory=dict)  # when each newest assay that is bad news was drawn

    @property
    def filter(self) -> Filter:
        return self.hypotheses[0].filter


class BatchLog:
    def __init__(self, model: Model, course: InputCourse) -> None:
        self._model, self.course = model, course
        self._start = Snapshot([Hypothesis(model.start())], (None,) * len(model.columns.inputs))
        self._times: list[float] = []
        self._entries: list[Entry] = []
        self._snapshots: list[Snapshot] = []  # for as many of the first entries as are up to date

    def edit(self, time_h: float) -> Entry:
        """The entry at `time_h`, to be changed at once."""
        index = bisect_left(self._times, time_h)
        if self._times[index : index + 1] != [time_h]:
            self._times.insert(index, time_h)
            self._entries.insert(index, Entry(time_h))
        del self._snapshots[index:]
        return self._entries[index]

    def set_inputs(self, time_h: float, applied: dict[int, float], move: float | None = None) -> None:
        """Inputs act only after `time_h`, so the filter up to that moment stands."""
        index = bisect_left(self._times, time_h)
        known = self._snapshots[index : index + 1] if self._times[index : index + 1] == [time_h] else []
        entry = self.edit(time_h)
        entry.applied.update(applied)
        if move is not None or 0 in applied:
            entry.move = move
        self._snapshots += [self._with_inputs(snapshot, entry) for snapshot in known]

    def entries(self, from_h: float, to_h: float) -> list[Entry]:
        return self._entries[bisect_left(self._times, from_h) : bisect_right(self._times, to_h)]

    def snapshot(self, time_h: float) -> Snapshot:
        """The snapshot after the last entry up to `time_h`."""
        count = bisect_right(self._times, time_h)
        while (done := len(self._snapshots)) < count:
            self._snapshots.append(self._after(self._snapshots[-1] if done else self._start, done))
        return self._snapshots[count - 1] if count else self._start

    def hypotheses(self, time_h: float) -> list[Hypothesis]:
        """As of `time_h`, for reading only."""
        snapshot = self.snapshot(time_h)
        if snapshot.filter.time_h >= time_h:
            return snapshot.hypotheses
        return self._advanced([each.copy() for each in snapshot.hypotheses], time_h, snapshot.inputs)

    def feed_before_move(self, time_h: float) -> float:
        """The feed in force at `time_h`, leaving aside a move made at that very moment."""
        for entry in self.entries(time_h, time_h):
            if 0 in entry.applied:
                return entry.applied[0]
        return self.feed_from(math.nextafter(time_h, -math.inf))

    def feed_from(self, time_h: float) -> float:
        """The rate from then on, or the last bolus until then."""
        if self.course.dosed:
            doses = (each.applied.get(0) if each.move is None else each.move for each in self.entries(0, time_h)[::-1])
            feed = next(filter(None, doses), None)
        else:
            feed = self.snapshot(time_h).inputs[0]
        return float(self.course.reference(time_h)) if feed is None else feed

    def mean_feed(self, from_h: float, to_h: float) -> float:
        """The mean feed from an entry at `from_h` until a later `to_h`."""
        edges = [*(entry.time_h for entry in self.entries(from_h, to_h)), to_h]
        fed = sum(self.feed_from(start) * (end - start) for start, end in pairwise(edges))
        return fed / (to_h - from_h)

    def _with_inputs(self, snapshot: Snapshot, entry: Entry) -> Snapshot:
        changes = entry.applied if entry.move is None else entry.applied | {0: entry.move}
        given = {column: 0.0 for column in self.course.amounts if snapshot.inputs[column] is not None} | changes
        inputs = tuple(given.get(column, value) for column, value in enumerate(snapshot.inputs))
        changed = Snapshot(**vars(snapshot))
        changed.inputs = inputs
        return changed

    def _advanced(self, hypotheses: list[Hypothesis], to_h: float, inputs: Inputs) -> list[Hypothesis]:
        """Moved on in place."""
        if to_h > (from_h := hypotheses[0].filter.time_h):
            times, rates = self.course.past(from_h, to_h, inputs)
            for each in hypotheses:
                each.filter.advance_through(times, rates)
        return hypotheses

    def _after(self, before: Snapshot, number: int) -> Snapshot:
        entry, assayed = self._entries[number], self._model.assayed
        snapshot = self._with_inputs(before, entry)
        hypotheses = self._advanced([each.copy() for each in before.hypotheses], entry.time_h, before.inputs)
        copied = self._is_copy(before, entry, hypotheses[0].filter)
        readings = {name: value for name, value in entry.readings.items() if not (copied and name == assayed[0])}
        found = [each.take(readings, entry.confirmed) for each in hypotheses]
        snapshot.hypotheses = hypotheses
        if copied:
            self._receive(snapshot, entry, Receipt(False, copied))
        if not any(name in readings for name in assayed):
            return snapshot
        if rivals := self._rivals(before.sampled, number, found[0]):
            hypotheses, found = hypotheses + rivals, found + [each.take(readings, entry.confirmed) for each in rivals]
        if len(hypotheses) > 1:
            densities = [evidence(self._model, own) for own in found]
            hypotheses = weighed(hypotheses, densities)
            snapshot.hypotheses = pruned(hypotheses)
        slips = {
            name: sum(each.probability * own[name].slip for each, own in zip(hypotheses, found, strict=True))
            for name in found[0]
        }
        news, snapshot.sampled = bad_news(self._model, found[0]), number
        snapshot.doubted = {name: hour for name, hour in before.doubted.items() if name not in news}
        snapshot.doubted |= {name: entry.time_h for name, sds in news.items() if sds > 0 and slips[name] > LIKELY}
        if (output := assayed[0]) in readings:
            self._judge(snapshot, entry, found[0][output], slips[output], before.filter.innovations[0])
        return snapshot

    def _rivals(self, sampled: int | None, number: int, found: Mapping[str, Innovation]) -> list[Hypothesis]:
        """New hypotheses that begin at the entry `sampled`, brought up to entry `number`."""
        if sampled is None:
            return []
        gap_h = self._times[number] - self._times[sampled]
        rivals = list(branches(self._model, self._snapshots[sampled].hypotheses[0], gap_h, found))
        for k in range(sampled, number) if rivals else ():
            for each in rivals if k > sampled else ():
                each.take(self._entries[k].readings, trusted=False)
            self._advanced(rivals, self._times[k + 1], self._snapshots[k].inputs)
        return rivals

    def _is_copy(self, before: Snapshot, entry: Entry, filter: Filter) -> str:
        """The query, if so. Two assays seldom agree to four digits by chance."""
        value, earlier = entry.readings.get(self._model.columns.output), [value for _, value in before.assays[-2:]]
        if entry.confirmed or not value or earlier[-1:] != [value] or earlier == [value, value]:
            return ""
        expected, sd = filter.expected(self._model.columns.output)
        is_odd = float(f"{value:.3g}") != value or abs(value - expected) > 2 * sd
        return reasons.copied(value, Estimate.of(expected, sd)) if is_odd else ""

    def _judge(self, snapshot: Snapshot, entry: Entry, new: Innovation, slip: float, last: Innovation) -> None:
        value = entry.readings[self._model.columns.output]
        expected = Estimate.of(value - new.error, new.sd)
        if slip > LIKELY:
            return self._receive(snapshot, entry, Receipt(False, reasons.queried(value, expected), expected))
        agrees = last.time_h in snapshot.set_aside and abs(new.error - last.error) < abs(new.error)
        if agrees := agrees and abs(new.error) > 3 * new.sd:
            snapshot.set_aside = tuple(hour for hour in snapshot.set_aside if hour != last.time_h)
        reason = "It is confirmed, and followed." if agrees or entry.confirmed else ""
        return self._receive(snapshot, entry, Receipt(True, reason, expected))

    def _receive(self, snapshot: Snapshot, entry: Entry, receipt: Receipt) -> None:
        snapshot.receipt = receipt
        if snapshot.assays:
            snapshot.longest_gap_h = max(snapshot.longest_gap_h, entry.time_h - snapshot.assays[-1][0])
        snapshot.assays += ((entry.time_h, entry.readings[self._model.columns.output]),)
        snapshot.set_aside += () if receipt.accepted else (entry.time_h,)


def pooled(hypotheses: list[Hypothesis], name: str) -> tuple[float, float]:
    """The mean and the SD over all hypotheses of an assayed quantity's true value."""
    rows = [(each.probability, *each.filter.estimate(name)) for each in hypotheses]
    mean = sum(probability * value for probability, value, _ in rows)
    return mean, math.sqrt(sum(probability * (sd**2 + (value - mean) ** 2) for probability, value, sd in rows))
