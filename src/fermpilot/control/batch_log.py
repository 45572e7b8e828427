"""A batch's readings and inputs in order of time, and the filter after each.

News about the past sends the filter back to that moment, so the order of arrival makes no difference.
"""

import math
from bisect import bisect_left, bisect_right
from dataclasses import dataclass, field
from itertools import pairwise
from typing import Any

import numpy as np

from fermpilot.control.faults.assays import AssayScreen
from fermpilot.control.faults.residuals import Bias, ExtraNoise
from fermpilot.control.move import Receipt
from fermpilot.dynamics.filtering.filter import Filter
from fermpilot.dynamics.model import Model
from fermpilot.tables.schedule import Schedule

PILED_UP_H = 1.0  # unused substrate, as hours of the cells' full uptake
SETTLING_ASSAYS = 2
USUAL_INPUT_STEPS = 200  # to a batch, where an input is unknown and its usual course stands in

Inputs = tuple[float | None, ...]  # None where the controller has never been told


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

    filter: Filter
    inputs: Inputs
    screen: AssayScreen
    receipt: Receipt | None = None  # for the newest assay
    forecast: float = math.nan  # of the biomass at that assay
    set_aside: tuple[float, ...] = ()
    extra_noise: ExtraNoise = field(default_factory=ExtraNoise)
    bias: Bias = field(default_factory=Bias)
    first_charge: bool = True  # the medium's own substrate has not run out yet
    limited_assays: int = 0  # since it did
    on_course_h: float = -math.inf  # when the lag was last zero

    def changed_by(self, entry: Entry) -> "Snapshot":
        """A copy, with the inputs that `entry` sets."""
        snapshot = Snapshot(**vars(self))
        if changes := entry.applied if entry.move is None else entry.applied | {0: entry.move}:
            snapshot.inputs = tuple(changes.get(column, value) for column, value in enumerate(self.inputs))
        return snapshot


class BatchLog:
    def __init__(self, model: Model, reference: Schedule | None) -> None:
        self._model, self._reference = model, reference
        self._start = Snapshot(model.start(), (None,) * len(model.columns.inputs), AssayScreen())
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
        for snapshot in known:
            self._snapshots.append(snapshot.changed_by(entry))

    def entries(self, from_h: float, to_h: float) -> list[Entry]:
        return self._entries[bisect_left(self._times, from_h) : bisect_right(self._times, to_h)]

    def snapshot(self, time_h: float) -> Snapshot:
        """The snapshot after the last entry up to `time_h`."""
        count = bisect_right(self._times, time_h)
        while (done := len(self._snapshots)) < count:
            self._snapshots.append(self._after(self._snapshots[-1] if done else self._start, self._entries[done]))
        return self._snapshots[count - 1] if count else self._start

    def filter(self, time_h: float) -> Filter:
        """The filter at `time_h`, for reading only."""
        snapshot = self.snapshot(time_h)
        if snapshot.filter.time_h >= time_h:
            return snapshot.filter
        return self.advanced(snapshot.filter.copy(), time_h, snapshot.inputs)

    def feed_before_move(self, time_h: float) -> float:
        """The feed in force at `time_h`, leaving aside a move made at that very moment."""
        for entry in self.entries(time_h, time_h):
            if 0 in entry.applied:
                return entry.applied[0]
        return self._feed_from(math.nextafter(time_h, -math.inf))

    def _feed_from(self, time_h: float) -> float:
        feed = self.snapshot(time_h).inputs[0]
        return self.reference_feed(time_h) if feed is None else feed

    def reference_feed(self, time_h: Any) -> Any:
        """The reference schedule, or else the training batches' mean feed."""
        if self._reference is not None:
            return self._reference(time_h)
        return self._model.summary.typical_inputs(time_h)[..., 0][()]

    def mean_feed(self, from_h: float, to_h: float) -> float:
        """The mean feed from an entry at `from_h` until a later `to_h`."""
        edges = [*(entry.time_h for entry in self.entries(from_h, to_h)), to_h]
        fed = sum(self._feed_from(start) * (end - start) for start, end in pairwise(edges))
        return fed / (to_h - from_h)

    def inputs_at(self, times_h: np.ndarray, inputs: Inputs) -> np.ndarray:
        """A row for each time: the inputs that are known hold, and the others follow their usual course."""
        if None not in inputs:
            return np.array([inputs]).repeat(len(times_h), axis=0)
        table = self._model.summary.typical_inputs(times_h).copy()
        table[:, 0] = self.reference_feed(times_h)
        for column, value in enumerate(inputs):
            if value is not None:
                table[:, column] = value
        return table

    def advanced(self, filter: Filter, to_h: float, inputs: Inputs) -> Filter:
        """`filter`, moved on in place."""
        if None not in inputs:
            filter.advance(to_h, np.array(inputs))
        elif to_h > filter.time_h:
            steps = math.ceil(USUAL_INPUT_STEPS * (to_h - filter.time_h) / self._model.summary.duration_h)
            edges = np.linspace(filter.time_h, to_h, steps + 1)
            for end, row in zip(edges[1:], self.inputs_at((edges[1:] + edges[:-1]) / 2, inputs), strict=True):
                filter.advance(end, row)
        return filter

    def _after(self, before: Snapshot, entry: Entry) -> Snapshot:
        snapshot = before.changed_by(entry)
        snapshot.filter = self.advanced(before.filter.copy(), entry.time_h, before.inputs)
        output, *others = self._model.measured
        if output in entry.readings:
            self._take_assay(snapshot, entry, entry.readings[output])
        for name in others:
            if name in entry.readings:
                snapshot.filter.update(name, entry.readings[name])
        snapshot.first_charge = before.first_charge and snapshot.filter.excess_h > PILED_UP_H
        return snapshot

    def _take_assay(self, snapshot: Snapshot, entry: Entry, value: float) -> None:
        output, filter, pending = self._model.columns.output, snapshot.filter, bool(snapshot.screen.outlier_ratios)
        (innovation, sd), forecast = filter.innovation(output, value), filter.biomass
        snapshot.forecast, extra = forecast, snapshot.extra_noise.extra_sd(forecast)
        whole_sd = math.hypot(sd, extra)
        snapshot.screen, snapshot.receipt, shifted = snapshot.screen.judge(
            value, innovation, whole_sd, entry.confirmed, not snapshot.limited_assays
        )
        # One wild assay is a slip, but several are scatter.
        if not shifted and (snapshot.receipt.accepted or snapshot.set_aside):
            snapshot.extra_noise = snapshot.extra_noise.after(innovation, sd, forecast)
        if not snapshot.receipt.accepted:
            snapshot.set_aside += (entry.time_h,)
            return
        if shifted and pending and not entry.confirmed:
            snapshot.set_aside = snapshot.set_aside[:-1]
        filter.update(output, value, trusted=shifted, extra_sd=extra)
        assay_sd = math.hypot(self._model.assay_sd(forecast), extra)
        snapshot.bias = snapshot.bias.after(innovation / whole_sd, value - filter.biomass, assay_sd)
        # When the medium's own substrate runs out, forecasts miss for reasons that have nothing to do with the feed.
        snapshot.limited_assays += not snapshot.first_charge
        if snapshot.limited_assays <= SETTLING_ASSAYS:
            snapshot.bias = snapshot.bias._replace(lag=0.0)
        if snapshot.bias.lag == 0:
            snapshot.on_course_h = entry.time_h
