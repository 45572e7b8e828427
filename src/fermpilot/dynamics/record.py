"""What a model remembers of its training batches."""

from collections.abc import Sequence
from functools import cached_property
from typing import Annotated, Any, Self

import numpy as np
from pydantic import Field, model_validator

from fermpilot.dynamics.batches import MAX_HOURS, Batch, Columns, Series
from fermpilot.tables.settings import Settings

_STEPS_PER_BATCH = 128
Hours = Annotated[float, Field(gt=0, le=2 * MAX_HOURS)]


class Record(Settings):
    batches: int = Field(ge=1)
    assays: int = Field(ge=1)
    start_h: float = Field(ge=0, le=MAX_HOURS)
    duration_h: Hours  # when a typical batch ends
    step_h: Hours
    assay_interval_h: Hours
    horizon_h: Hours  # how far ahead the model was fitted and tested
    feeds: tuple[bool, ...]  # for each input, whether it is a feed rather than a condition
    input_ranges: dict[str, tuple[float, float]]
    output_range: tuple[float, float]
    substrate_range: tuple[float, float] | None
    schedule: tuple[tuple[float, ...], ...] = Field(min_length=1)  # for each step: mean biomass, then mean inputs

    @model_validator(mode="after")
    def _is_consistent(self) -> Self:
        if {len(row) - 1 for row in self.schedule} | {len(self.input_ranges)} != {len(self.feeds)}:
            raise ValueError("the schedule, the ranges and the feeds must have one entry for each input")
        return self

    @cached_property
    def _table(self) -> np.ndarray:
        return np.array(self.schedule)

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


def describe(batches: Sequence[Batch], columns: Columns, feeds: Sequence[bool]) -> Record:
    ends = np.array([batch.assays.times[-1] for batch in batches])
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
    return Record(
        batches=len(batches),
        assays=sum(len(batch.assays.times) for batch in batches),
        start_h=start_h,
        duration_h=duration_h,
        step_h=step_h,
        assay_interval_h=float(np.median(gaps)),
        horizon_h=float(min(max(span_h / 8, 1.4 * longest_gap_h), span_h)),
        feeds=tuple(feeds),
        input_ranges={name: _range([inputs[running][:, i]]) for i, name in enumerate(columns.inputs)},
        output_range=_range([batch.assays.values for batch in batches]),
        substrate_range=_range([b.readings[columns.substrate].values for b in batches]) if columns.substrate else None,
        schedule=schedule.tolist(),
    )


def _middle_mean(values: np.ndarray, running: np.ndarray) -> np.ndarray:
    """Over the batches that run in each step, without the lowest and highest sixth: one odd run is not typical."""
    ranked, counts = np.sort(np.where(running[..., None], values, np.inf), axis=0), running.sum(axis=0)
    ranks = np.arange(len(values))[:, None]
    kept = (ranks >= counts // 6) & (ranks < counts - counts // 6)
    return np.mean(ranked, axis=0, where=kept[..., None])


def _range(parts: Sequence[np.ndarray]) -> tuple[float, float]:
    values = np.concatenate(parts)
    return float(values.min()), float(values.max())
