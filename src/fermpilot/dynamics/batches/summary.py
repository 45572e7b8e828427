"""What a model remembers of its training batches."""

from collections.abc import Sequence
from functools import cached_property
from typing import Annotated, Any, Self

import numpy as np
from pydantic import Field, model_validator

from fermpilot.dynamics.batches.batch import MAX_HOURS, Batch, Series
from fermpilot.dynamics.batches.columns import Columns
from fermpilot.tables.settings import Settings

_STEPS_PER_BATCH = 64
_ROUND_INTERVALS_H = (0.1, 0.25, 0.5, 1.0, 2.0, 4.0, 8.0, 12.0, 24.0)
Hours = Annotated[float, Field(gt=0, le=2 * MAX_HOURS)]


class PastBatch(Settings):
    name: str
    end_h: Hours
    inputs: tuple[tuple[float, ...], ...] = Field(min_length=1)  # their means in each step of the summary, to its end
    last: dict[str, float]  # the last reading of each state


class TrainingSummary(Settings):
    batches: int = Field(ge=1)
    assays: int = Field(ge=1)
    start_h: float = Field(ge=0, le=MAX_HOURS)
    duration_h: Hours  # when a typical batch ends
    step_h: Hours
    assay_interval_h: Hours
    horizon_h: Hours  # how far ahead the model was tested
    input_ranges: dict[str, tuple[float, float]]
    reading_ranges: dict[str, tuple[float, float]] = Field(min_length=1)  # the biomass first
    schedule: tuple[tuple[float, ...], ...] = Field(min_length=1)  # for each step: mean biomass, then mean inputs
    past: tuple[PastBatch, ...] = ()  # a model of format 1 has none

    @model_validator(mode="after")
    def _is_consistent(self) -> Self:
        widths = {len(row) - 1 for row in self.schedule} | {len(row) for batch in self.past for row in batch.inputs}
        if widths != {len(self.input_ranges)}:
            raise ValueError("the schedule and the ranges must have one entry for each input")
        return self

    @cached_property
    def _table(self) -> np.ndarray:
        return np.array(self.schedule)

    @property
    def output_range(self) -> tuple[float, float]:
        return next(iter(self.reading_ranges.values()))

    @property
    def feed_range(self) -> tuple[float, float]:
        return next(iter(self.input_ranges.values()))

    @property
    def times_h(self) -> np.ndarray:
        return self.start_h + self.step_h * np.arange(len(self.schedule))

    def typical_inputs(self, time_h: Any) -> np.ndarray:
        """The batches' mean inputs: a row for a time, or a row for each of several times."""
        steps = np.floor((np.asarray(time_h) - self.start_h) / self.step_h + 1e-9).astype(int)
        return self._table[:, 1:].take(steps, axis=0, mode="clip")

    def typical_output(self, time_h: Any) -> Any:
        return np.interp(time_h, self.times_h, self._table[:, 0])

    @property
    def typical_feed(self) -> Series:
        return Series(self.times_h, self._table[:, 1].copy())

    @property
    def feed_start_h(self) -> float:
        times, feeds = self.typical_feed
        return float(times[np.argmax(feeds > 0.05 * feeds.max())])

    @property
    def largest_bolus(self) -> float:
        """Of the first input, if that is one."""
        return self.feed_range[1] * self.step_h

    @property
    def bolus_interval_h(self) -> float:
        """Likewise, the round time nearest to the usual one between two boluses."""
        gaps = [gap for batch in self.past for gap in np.diff(np.flatnonzero(np.array(batch.inputs)[:, 0]))]
        return round_interval_h(self.step_h * float(np.median(gaps)) if gaps else self.assay_interval_h)


def round_interval_h(hours: float) -> float:
    """The nearest that keeps to the same times every day."""
    return min(_ROUND_INTERVALS_H, key=lambda each: abs(each - hours))


def summarise(batches: Sequence[Batch], columns: Columns) -> TrainingSummary:
    ends = np.array([last_assay_h(batch, columns) for batch in batches])
    first_h, duration_h = min(batch.first_h for batch in batches), float(np.median(ends))
    # Logs that begin a little after inoculation still start from it; records of a late phase alone do not.
    start_h = first_h if first_h > duration_h / 4 else 0.0
    span_h = max(duration_h - start_h, (ends.max() - start_h) / 8)
    step_h = 2.0 ** round(np.log2(span_h / _STEPS_PER_BATCH))
    gaps = np.concatenate([np.diff(np.unique(batch.assays.times)) for batch in batches])
    longest_gap_h = np.median([np.diff(batch.assays.times).max() for batch in batches])
    edges = start_h + step_h * np.arange(np.ceil((ends.max() - start_h) / step_h) + 1)
    inputs = np.array([batch.mean_inputs(edges) for batch in batches])
    biomass = np.array([np.interp(edges[:-1], *batch.assays) for batch in batches])
    running = edges[:-1] < ends[:, None]
    schedule = _middle_mean(np.dstack([biomass, inputs]), running)
    for place, name in enumerate(columns.inputs):
        if name in columns.categories:
            schedule[:, 1 + place] = np.bincount(inputs[:, 0, place].round().astype(int)).argmax()
    readings = {name: np.concatenate([batch.readings[name].values for batch in batches]) for name in columns.states}
    return TrainingSummary(
        batches=len(batches),
        assays=sum(len(batch.assays.times) for batch in batches),
        start_h=start_h,
        duration_h=duration_h,
        step_h=step_h,
        assay_interval_h=float(np.median(gaps)),
        horizon_h=float(min(max(span_h / 8, 1.4 * longest_gap_h), span_h)),
        input_ranges={name: _range(inputs[running][:, i]) for i, name in enumerate(columns.inputs)},
        reading_ranges={name: _range(values) for name, values in readings.items()},
        schedule=schedule.tolist(),
        past=tuple(
            _remembered(batch, columns, own[steps]) for batch, own, steps in zip(batches, inputs, running, strict=True)
        ),
    )


def _remembered(batch: Batch, columns: Columns, inputs: np.ndarray) -> PastBatch:
    last = {name: float(values[-1]) for name in columns.states if len(values := batch.readings[name].values)}
    rounded = tuple(tuple(float(f"{value:.6g}") for value in row) for row in inputs.tolist())
    return PastBatch(name=batch.name, end_h=last_assay_h(batch, columns), inputs=rounded, last=last)


def last_assay_h(batch: Batch, columns: Columns) -> float:
    return float(max(batch.readings[name].times.max(initial=0) for name in columns.assayed))


def _middle_mean(values: np.ndarray, running: np.ndarray) -> np.ndarray:
    """Over the batches that run in each step, without the lowest and highest sixth: one odd run is not typical."""
    ranked, counts = np.sort(np.where(running[..., None], values, np.inf), axis=0), running.sum(axis=0)
    ranks = np.arange(len(values))[:, None]
    kept = (ranks >= counts // 6) & (ranks < counts - counts // 6)
    return np.mean(ranked, axis=0, where=kept[..., None])


def _range(values: np.ndarray) -> tuple[float, float]:
    return float(values.min()), float(values.max())
