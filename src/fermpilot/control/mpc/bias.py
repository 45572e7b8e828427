"""The model's own error, where a set point shows it."""

import numpy as np

from fermpilot.control.inputs import InputCourse
from fermpilot.dynamics.model import Model
from fermpilot.tables.schedule import Schedule

# Within the first of each pair the reference is surely meant to give the set point, and beyond the second it is not.
LEVEL = 0.07, 0.12  # the share by which the forecast is higher or lower throughout
SHAPE = 2.5, 4.5  # what is left of the difference, in times that between the members


class ModelBias:
    """Where the reference feed nearly gives the set point by the model, their author is likelier to be right than it.

    So the filter also runs on a shadow batch, which gets the reference feed and whose assays lie on the set point.
    By as much as its forecasts miss, so will those of the real batch.
    """

    def __init__(self, model: Model, course: InputCourse, setpoint: Schedule) -> None:
        self._model, self._course, self._setpoint = model, course, setpoint
        self._assayed: list[float] = []
        self._shadow = model.start()
        self._hours, self._biomass = self._forecast()
        within = self._covers(self._hours)
        self.belief = _belief(self._biomass[:, within], setpoint(self._hours[within])) if within.sum() > 1 else 0.0

    def __call__(self, times_h: np.ndarray, assayed_h: list[float]) -> np.ndarray:
        """In the biomass at these times, after assays at those."""
        if assayed_h != self._assayed:
            if assayed_h[: len(self._assayed)] != self._assayed:
                self._shadow, self._assayed = self._model.start(), []
            for hour in assayed_h[len(self._assayed) :]:
                self._assay(hour)
            self._assayed, (self._hours, self._biomass) = assayed_h, self._forecast()
        errors = (self._biomass.mean(axis=0) - self._setpoint(self._hours)) * self._covers(self._hours)
        return self.belief * np.interp(times_h, self._hours, errors)

    def _covers(self, hours: np.ndarray | float) -> np.ndarray:
        return (hours >= self._setpoint.hours[0]) & (hours <= self._setpoint.hours[-1])

    def _inputs_until(self, end_h: float) -> tuple[np.ndarray, np.ndarray]:
        times, inputs = self._course.past(self._shadow.time_h, end_h, (None,) * len(self._shadow.inputs))
        inputs[:, 0] = self._course.reference_between(times)
        return times, inputs

    def _assay(self, hour: float) -> None:
        shadow = self._shadow
        if hour > shadow.time_h:
            shadow.advance_through(*self._inputs_until(hour))
        shadow.update(self._model.columns.output, float(self._setpoint(hour)) if self._covers(hour) else shadow.biomass)

    def _forecast(self) -> tuple[np.ndarray, np.ndarray]:
        """The hours to the end of a batch, and each member's biomass then."""
        shadow, summary = self._shadow, self._model.summary
        end_h = max(summary.times_h[-1], shadow.time_h) + summary.step_h
        times, inputs = self._inputs_until(end_h)
        return times, shadow.run(times, inputs, shadow.structure.weights_of("biomass")[:, None])[:, 0]


def _belief(forecasts: np.ndarray, wanted: np.ndarray) -> float:
    """A few batches leave the level of a forecast in doubt, since each has its own yield, but they fix its shape."""
    mean = forecasts.mean(axis=0)
    differences = np.vstack([wanted, forecasts]) - mean
    levels = differences @ mean / (mean @ mean + 1e-300)
    shapes = np.sum((differences - np.outer(levels, mean)) ** 2, axis=1)
    shape = np.sqrt(shapes[0] / (shapes[1:].mean() + 1e-12 * shapes[0] + 1e-300))
    return float(np.interp(abs(levels[0]), LEVEL, (1, 0)) * np.interp(shape, SHAPE, (1, 0)))
