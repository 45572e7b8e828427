"""The inputs of a running batch, as the model takes them: rates over spans, with a short pulse for each amount."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from fermpilot.control.settings import OtherInputs
from fermpilot.dynamics.batches.batch import PULSE_H, Series
from fermpilot.dynamics.batches.columns import Columns
from fermpilot.dynamics.model import Model
from fermpilot.dynamics.structure import Horizon
from fermpilot.tables.columns import category_name
from fermpilot.tables.schedule import Schedule

Inputs = tuple[float | None, ...]  # None where the controller has never been told


class InputCourse:
    """An input of which nothing was told follows its schedule, or else the training batches' mean."""

    def __init__(
        self, model: Model, reference: Schedule | None, interval_h: float, others: OtherInputs | None = None
    ) -> None:
        self._model, self._reference, self._interval_h = model, reference, interval_h
        columns, summary = model.columns, model.summary
        self.dosed, self.amounts = columns.dosed, [columns.inputs.index(name) for name in columns.amounts]
        scheduled = dict(others or {}) | ({columns.inputs[0]: reference.points} if reference and self.dosed else {})
        self._courses = [
            _as_rates(columns, name, scheduled[name]) if name in scheduled else Series(summary.times_h, usual)
            for name, usual in zip(columns.inputs, summary.typical_inputs(summary.times_h).T, strict=True)
        ]
        self._corners = np.unique(np.concatenate([course.times for course in self._courses]))
        # A schedule can't change a batch's strain.
        fixed = [*columns.amounts, *(name for name in scheduled if name not in columns.categories)]
        self._adaptable = [column for column, name in enumerate(columns.inputs) if name not in fixed]

    def reference(self, time_h: Any) -> Any:
        """The first input's rate, or its amount within half an interval."""
        if self.dosed:
            return self._amount(0, time_h)
        return self._courses[0].held(time_h) if self._reference is None else self._reference(time_h)

    def reference_between(self, edges: np.ndarray) -> np.ndarray:
        """In each span. A move holds for an interval, so it lags the reference by half of one."""
        return self.reference((edges[:-1] + edges[1:] - self._interval_h) / 2)

    def others(self, times_h: np.ndarray, inputs: Inputs) -> dict[str, np.ndarray]:
        """The other inputs from now on, at times that are an interval apart."""
        rates = self._adapted(self._held(times_h), inputs)
        return {
            name: self._amount(column, times_h) if column in self.amounts else rates[:, column]
            for column, name in enumerate(self._model.columns.inputs)
            if column
        }

    def past(self, from_h: float, to_h: float, inputs: Inputs) -> tuple[np.ndarray, np.ndarray]:
        """Times, and the rates between them. The amounts among `inputs` are given at `from_h`."""
        if None not in inputs and not self.amounts:
            return np.array([from_h, to_h]), np.array([inputs])
        corners = np.append(self._corners, from_h + PULSE_H) if self.amounts else self._corners
        times = np.union1d([from_h, to_h], corners[(corners > from_h) & (corners < to_h)])
        middles = (times[1:] + times[:-1]) / 2
        rates = self._held(middles)
        if not self.dosed:
            rates[:, 0] = self.reference(middles)
        for column, value in enumerate(inputs):
            if value is not None and column in self.amounts:
                rates[:, column] = 0.0
                rates[0, column] = value / (times[1] - times[0])
            elif value is not None:
                rates[:, column] = value
        return times, rates

    def horizon(self, edges: np.ndarray, inputs: Inputs) -> Horizon:
        """With a move between each two `edges`."""
        if len(inputs) == 1 and not self.dosed and edges[-1] - edges[-2] <= self._model.structure.step_h:
            count = len(edges) - 1
            return Horizon(edges, np.zeros((count, 1)), np.ones(count), np.arange(count + 1))
        cuts = np.sort(np.append(edges, edges[:-1] + PULSE_H)) if self.dosed else edges
        times, rates = self._model.structure.steps(cuts, np.zeros((len(cuts) - 1, len(inputs))))
        if len(inputs) > 1:
            rates = self._adapted(np.column_stack([course.means(times) for course in self._courses]), inputs)
        ends, shares = times.searchsorted(edges), np.ones(len(rates))
        if self.dosed:
            shares[:] = 0.0
            shares[ends[:-1]] = 1 / PULSE_H
        return Horizon(times, rates, shares, ends)

    def _held(self, times_h: np.ndarray) -> np.ndarray:
        return np.column_stack([course.held(times_h) for course in self._courses])

    def _amount(self, column: int, time_h: Any) -> Any:
        course, half, start_h = self._courses[column], self._interval_h / 2, self._model.summary.start_h
        early, late = (course.integral(np.maximum(time_h + shift, start_h)) for shift in (-half, half))
        return (late - early).round(9)

    def _adapted(self, rates: np.ndarray, inputs: Inputs) -> np.ndarray:
        """An input with no schedule changes from its present value as its usual course does."""
        ranges = list(self._model.summary.input_ranges.values())
        for column in self._adaptable:
            if (value := inputs[column]) is not None:
                (lowest, highest), changes = ranges[column], rates[:, column] - rates[0, column]
                rates[:, column] = np.clip(value + changes, min(lowest, value), max(highest, value))
        return rates


def _as_rates(columns: Columns, name: str, points: Mapping[float, Any]) -> Series:
    hours = sorted(points)
    values = [columns.code(name, category_name(points[h])) if name in columns.categories else points[h] for h in hours]
    given = Series(np.array(hours, float), np.array(values, float))
    return Series.of_amounts(*given) if name in columns.amounts else given
