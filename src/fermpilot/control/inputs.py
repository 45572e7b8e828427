"""The inputs of a running batch, as the model takes them: rates over spans, with a short pulse for each amount."""

from typing import Any

import numpy as np

from fermpilot.dynamics.batches.batch import PULSE_H, Series
from fermpilot.dynamics.model import Model
from fermpilot.dynamics.structure import Horizon
from fermpilot.tables.schedule import Schedule

Inputs = tuple[float | None, ...]  # None where the controller has never been told


class InputCourse:
    """An input of which nothing was told follows its usual course, and the first one its reference."""

    def __init__(self, model: Model, reference: Schedule | None, interval_h: float) -> None:
        self._model, self._reference, self._interval_h = model, reference, interval_h
        self.amounts = [i for i, name in enumerate(model.columns.inputs) if name in model.columns.amounts]
        self.dosed = 0 in self.amounts
        self._lowest, self._highest = np.transpose(list(model.summary.input_ranges.values()))

    def reference(self, time_h: Any) -> Any:
        """The reference schedule, or else the training batches' mean feed."""
        return self.usual(time_h) if self._reference is None else self._reference(time_h)

    def usual(self, time_h: Any, column: int = 0) -> Any:
        """The training batches' mean rate or level, or the amount that they got within half an interval."""
        summary = self._model.summary
        if column not in self.amounts:
            return summary.typical_inputs(time_h)[..., column][()]
        rates = Series(summary.times_h, summary.typical_inputs(summary.times_h)[:, column])
        hours, half = np.atleast_1d(time_h), self._interval_h / 2
        windows = [np.array([max(hour - half, summary.start_h), max(hour + half, summary.start_h)]) for hour in hours]
        return np.reshape([rates.means(edges) * np.diff(edges) for edges in windows], np.shape(time_h))[()]

    def past(self, from_h: float, to_h: float, inputs: Inputs) -> tuple[np.ndarray, np.ndarray]:
        """Times, and the rates between them. The amounts among `inputs` are given at `from_h`."""
        if None not in inputs and not self.amounts:
            return np.array([from_h, to_h]), np.array([inputs])
        grid = self._model.summary.times_h
        pulse = [from_h + PULSE_H] if self.amounts and from_h + PULSE_H < to_h else []
        times = np.unique(np.concatenate([[from_h, to_h], pulse, grid[(grid > from_h) & (grid < to_h)]]))
        middles = (times[1:] + times[:-1]) / 2
        rates = self._model.summary.typical_inputs(middles).copy()
        if not self.dosed:
            rates[:, 0] = self.reference(middles)
        for column, value in enumerate(inputs):
            if value is not None:
                rates[:, column] = 0.0 if column in self.amounts else value
                rates[0, column] = value / (times[1] - times[0]) if column in self.amounts else value
        return times, rates

    def planned(self, times_h: np.ndarray, inputs: Inputs) -> np.ndarray:
        """A row for each time from now on. Each input changes from its present value as its usual course does."""
        usual = self._model.summary.typical_inputs(times_h)
        held = [None if column in self.amounts else value for column, value in enumerate(inputs)]
        present = np.array([usual[0, column] if value is None else value for column, value in enumerate(held)])
        lowest, highest = np.minimum(self._lowest, present), np.maximum(self._highest, present)
        return np.clip(present + usual - usual[0], lowest, highest)

    def horizon(self, edges: np.ndarray, inputs: Inputs) -> Horizon:
        """With a move between each two `edges`."""
        if len(inputs) == 1 and not self.dosed and edges[-1] - edges[-2] <= self._model.structure.step_h:
            count = len(edges) - 1
            return Horizon(edges, np.zeros((count, 1)), np.ones(count), np.arange(count + 1))
        cuts = np.sort(np.append(edges, edges[:-1] + PULSE_H)) if self.dosed else edges
        times, rates = self._model.structure.steps(cuts, np.zeros((len(cuts) - 1, len(inputs))))
        if len(inputs) > 1:
            rates = self.planned(times[:-1], inputs)
        ends, shares = times.searchsorted(edges), np.ones(len(rates))
        if self.dosed:
            shares[:] = 0.0
            shares[ends[:-1]] = 1 / PULSE_H
        return Horizon(times, rates, shares, ends)
