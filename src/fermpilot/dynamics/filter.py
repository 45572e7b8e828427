"""The one extended Kalman filter: what is known of a running batch, for forecasts and for control."""

from collections.abc import Iterator
from math import isfinite, sqrt

import numpy as np

from fermpilot._wording import listed
from fermpilot.dynamics.batches import MAX_HOURS
from fermpilot.dynamics.kalman import correct, crowding, variance_along
from fermpilot.dynamics.structure import Prediction, Reading, Structure
from fermpilot.dynamics.timeline import Timeline
from fermpilot.errors import InputError

_INSTANT_H = 1e-12  # a shorter span is rounding, and dividing it into steps would give zero


class Filter:
    """Mutable, and cheap to copy. `widening` scales every SD that it reports, to match left-out batches."""

    __slots__ = ("_doubt", "_floors", "_read_h", "covariance", "inputs", "mean", "structure", "time_h", "widening")

    def __init__(self, structure: Structure, inputs: np.ndarray, widening: float = 1.0) -> None:
        self.structure, self.widening = structure, widening
        self.time_h, self.inputs = structure.start_h, np.array(inputs, float)
        self.mean, self.covariance, self._floors = structure.start()
        self._doubt = [0.0] * len(structure.measured)
        self._read_h = [-np.inf] * len(structure.measured)

    def copy(self) -> "Filter":
        twin = object.__new__(Filter)
        twin.structure, twin.widening, twin._floors = self.structure, self.widening, self._floors
        twin.time_h, twin.inputs = self.time_h, self.inputs
        twin.mean, twin.covariance = self.mean.copy(), self.covariance.copy()
        twin._doubt, twin._read_h = self._doubt.copy(), self._read_h.copy()
        return twin

    def advance(self, to_h: float, inputs: np.ndarray) -> None:
        """Hold `inputs` from now until `to_h`."""
        if to_h > self.time_h:
            held = np.array(inputs, float)
            if held.shape != self.inputs.shape or to_h > 2 * MAX_HOURS or not isfinite(sum(held.tolist())):
                raise InputError(f"Can't advance to {to_h!r} h with the inputs {inputs!r}.")
            if to_h - self.time_h > _INSTANT_H:
                self.structure.propagate(self.mean, self.covariance, self.time_h, to_h - self.time_h, held)
            self.time_h, self.inputs = float(to_h), held

    def expected(self, name: str) -> tuple[float, float]:
        """What a new reading should be, and its SD."""
        reading = self.structure.reading(self.mean, self.inputs, self._channel(name))
        return reading.value, self._sd(reading)

    def innovation(self, name: str, value: float) -> tuple[float, float]:
        """How far a reading lies from what was expected, and the SD of that."""
        expected, sd = self.expected(name)
        return value - expected, sd

    def update(self, name: str, value: float, trusted: bool = False, extra_sd: float = 0.0) -> tuple[float, float]:
        """Take in a reading made now, and return its innovation. A wild one waits for the next, unless `trusted`.

        `extra_sd` is any error of this reading beyond that of the training batches' readings.
        """
        if not isfinite(value):
            raise InputError(f"The reading of {name} is {value!r}, not a number.")
        channel = self._channel(name)
        reading = self.structure.reading(self.mean, self.inputs, channel)
        error, sd, noise = float(value) - reading.value, self._sd(reading), reading.noise + extra_sd**2
        if channel > 0:
            noise *= crowding(self.time_h - self._read_h[channel], self.structure.step_h)
        self._read_h[channel] = self.time_h
        self._doubt[channel] = correct(
            self.mean, self.covariance, self._floors, reading.gradient, reading.lead, error, noise,
            self._doubt[channel], bool(trusted),
        )  # fmt: skip
        return error, sd

    def follow(self, timeline: Timeline) -> Iterator[int]:
        """Go through a batch, yielding each step's number once its readings are in."""
        for row in range(len(timeline.times)):
            self.advance(timeline.times[row], timeline.inputs[row])
            self.take(timeline.readings[row])
            yield row

    def take(self, readings: np.ndarray) -> None:
        """Take in one row of a timeline, the assay last."""
        for name, value in zip(self.structure.measured[::-1], readings.tolist()[::-1], strict=True):
            if isfinite(value):
                self.update(name, value)

    @property
    def biomass(self) -> float:
        return float(self.mean[0])

    @property
    def biomass_sd(self) -> float:
        return self.widening * sqrt(max(self.covariance[0, 0], 0.0))

    @property
    def excess_h(self) -> float:
        """The hours for which the unused substrate would last the cells at their full rate."""
        return self.structure.appetite(self.mean, self.inputs)[0]

    @property
    def usable_feed(self) -> float:
        """The feed rate that the cells could just consume."""
        return self.structure.appetite(self.mean, self.inputs)[1]

    def predict(self, inputs: np.ndarray, step_h: float) -> Prediction:
        """The trajectory if each row of `inputs` holds for `step_h`, and its sensitivity to the feed."""
        plan = np.array(inputs, float, order="C")
        if plan.shape[1:] != self.inputs.shape:
            raise InputError(f"A plan has a column for each of {len(self.inputs)} inputs, not the shape {plan.shape}.")
        return self.structure.predict(self.mean, self.time_h, plan, float(step_h))

    def outlook(self, inputs: np.ndarray, step_h: float) -> tuple[np.ndarray, np.ndarray]:
        """The true biomass at the end of each step, and its SD."""
        ahead, rows = self.copy(), []
        for held in inputs:
            ahead.advance(ahead.time_h + step_h, held)
            rows.append((ahead.biomass, ahead.biomass_sd))
        biomass, sd = np.reshape(rows, (-1, 2)).T
        return biomass, sd

    def _sd(self, reading: Reading) -> float:
        return self.widening * sqrt(variance_along(self.covariance, reading.gradient) + reading.noise)

    def _channel(self, name: str) -> int:
        try:
            return self.structure.measured.index(name)
        except ValueError:
            raise InputError(f"The model reads {listed(self.structure.measured)}, not {name!r}.") from None
