"""What is known of a batch when its plan begins."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from fermpilot.dynamics.batches.batch import Batch, Series
from fermpilot.dynamics.filtering.filter import Filter
from fermpilot.planning.choices import Choices
from fermpilot.planning.experience import row_hours
from fermpilot.planning.task import Task


class SoFar(NamedTuple):
    known: Filter
    expected: dict[str, np.ndarray]  # for each state's column: a reading's mean and SD at each row that is over


def planning_from(task: Task, batch: Batch | None) -> tuple[Batch | None, float]:
    """The batch so far, and the present hour, which is that of its last row.

    A table that runs on to the harvest holds an earlier plan. Then the present is its last reading.
    """
    if batch is None:
        return None, task.model.summary.start_h
    read_h = max(series.times.max(initial=0) for series in batch.readings.values())
    now_h = max(batch.last_h if batch.last_h < task.hours[1] else read_h, task.model.summary.start_h)
    kept = [series.times <= max(now_h + 1e-3, series.times[0]) for series in batch.inputs]
    inputs = tuple(Series(times[some], values[some]) for (times, values), some in zip(batch.inputs, kept, strict=True))
    return replace(batch, inputs=inputs), float(now_h)


def so_far(choices: Choices, batch: Batch | None) -> SoFar:
    model, times = choices.task.model, choices.times
    if batch is None:
        rates = choices.given / row_hours(model.columns, times)
        batch = Batch("", tuple(Series(times[:-1], values) for values in rates.T), {}, 0.0, 0.0)
    timeline, known, names = model.timeline(batch, choices.start_h), model.start(), model.columns.states
    stops = np.maximum(np.searchsorted(timeline.times, times[: choices.first + 1] + 1e-9, side="right") - 1, 0)
    expected = {}
    for row in known.follow(timeline, stops):
        known.take(timeline.readings[row])
        expected[row] = [known.expected(name) for name in names]
    by_name = np.array([expected[row] for row in stops]).transpose(1, 2, 0)[..., :-1]
    return SoFar(known, dict(zip(names, by_name, strict=True)))
