"""What the past batches were given, on the rows of a plan."""

import numpy as np

from fermpilot.dynamics.batches.batch import Batch, Series
from fermpilot.dynamics.batches.columns import Columns
from fermpilot.dynamics.batches.summary import PastBatch
from fermpilot.dynamics.model import Model


def as_batch(past: PastBatch, model: Model) -> Batch:
    """Its inputs alone."""
    columns, summary, table = model.columns, model.summary, np.array(past.inputs)
    times = summary.start_h + summary.step_h * np.arange(len(table))
    inputs = tuple(
        Series.of_amounts(times, values * summary.step_h) if name in columns.amounts else Series(times, values)
        for name, values in zip(columns.inputs, table.T, strict=True)
    )
    return Batch(past.name, inputs, {}, summary.start_h, past.end_h)


def row_hours(columns: Columns, times: np.ndarray) -> np.ndarray:
    """What turns the mean inputs between `times` into a schedule's rows, where a bolus is an amount."""
    return np.where(np.isin(columns.inputs, columns.amounts), np.diff(times)[:, None], 1.0)


class Experience:
    """`rows` has each batch's schedule. Where it has ended and others run on, it follows the longest."""

    def __init__(self, model: Model, times: np.ndarray) -> None:
        columns, past = model.columns, model.summary.past
        ends = np.array([batch.end_h for batch in past])
        self.end_h = float(ends.max())
        self.rows = np.array([as_batch(batch, model).mean_inputs(times) for batch in past]) * row_hours(columns, times)
        running = times[:-1] < np.where(ends == self.end_h, np.inf, ends)[:, None]
        self.rows = np.where(running[..., None], self.rows, self.rows[ends.argmax()])
        self.lowest, self.highest = self.rows.min(axis=0), self.rows.max(axis=0)
        self.usual = np.column_stack([self._usual(model, times, place) for place in range(len(columns.inputs))])

    def _usual(self, model: Model, times: np.ndarray, place: int) -> np.ndarray:
        """A mean would smear out a switch, or boluses that were given at different hours."""
        columns, summary, rows = model.columns, model.summary, self.rows[..., place]
        name = columns.inputs[place]
        if name in columns.amounts:
            return rows[np.argsort(rows.sum(axis=1))[len(rows) // 2]]
        if name in columns.conditions and name not in columns.categories:
            return np.quantile(rows, 0.5, axis=0, method="lower")
        return Series(summary.times_h, summary.typical_inputs(summary.times_h)[:, place]).means(times)

    def size(self, place: int) -> float:
        """A feed's usual value while it is given."""
        rows = self.rows[..., place]
        return float(rows[rows > 0].mean()) if rows.any() else 1.0
