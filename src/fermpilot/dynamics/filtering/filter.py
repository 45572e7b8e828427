"""The one filter: what is known of a running batch. It is an extended Kalman filter for each member of the model."""

from collections.abc import Iterator, Mapping
from math import isfinite, sqrt
from typing import NamedTuple

import numpy as np

from fermpilot._wording import listed
from fermpilot.dynamics.batches.batch import MAX_HOURS
from fermpilot.dynamics.batches.timeline import Timeline
from fermpilot.dynamics.filtering.outliers import densities
from fermpilot.dynamics.filtering.update import mixture, update
from fermpilot.dynamics.structure import Horizon, Structure
from fermpilot.errors import InputError


class Innovation(NamedTuple):
    time_h: float = -np.inf
    error: float = 0.0  # the reading less what was expected
    sd: float = 0.0
    slip: float = 0.0  # the probability that the reading is wrong
    density: float = 1.0  # of the reading, by its forecast


class Prediction(NamedTuple):
    biomass: np.ndarray  # at the end of each step


class Filter:
    """Mutable, and cheap to copy. `inflation` scales each signal's SD, to match left-out batches."""

    __slots__ = ("covariances", "floors", "inflation", "innovations", "inputs", "means", "structure", "time_h")

    def __init__(self, structure: Structure, inputs: np.ndarray, inflation: Mapping[str, float] | None = None) -> None:
        self.structure, self.inflation = structure, inflation or {}
        self.time_h, self.inputs = structure.start_h, np.array(inputs, float)
        self.means, self.covariances, self.floors = structure.start()
        self.innovations = [Innovation()] * len(structure.measured)  # the last of each signal

    def copy(self) -> "Filter":
        twin = object.__new__(Filter)
        twin.structure, twin.inflation, twin.floors = self.structure, self.inflation, self.floors
        twin.time_h, twin.inputs, twin.innovations = self.time_h, self.inputs, self.innovations.copy()
        twin.means, twin.covariances = self.means.copy(), self.covariances.copy()
        return twin

    def advance(self, to_h: float, inputs: np.ndarray) -> None:
        """Hold `inputs` from now until `to_h`."""
        if to_h > self.time_h:
            held = np.array(inputs, float)
            if held.shape != self.inputs.shape or to_h > 2 * MAX_HOURS or not isfinite(sum(held.tolist())):
                raise InputError(f"Can't advance to {to_h!r} h with the inputs {inputs!r}.")
            self.advance_through(np.array([self.time_h, to_h]), held[None])

    def advance_through(self, times: np.ndarray, inputs: np.ndarray) -> None:
        """`times` start now, and `inputs` has a row for each span between them."""
        if len(inputs):
            self.structure.propagate(self.means, self.covariances, times, inputs)
            self.time_h, self.inputs = float(times[-1]), inputs[-1]

    def expected(self, name: str) -> tuple[float, float]:
        """What a new reading should be, and its SD."""
        return self._estimate(name, 1.0)

    def estimate(self, name: str) -> tuple[float, float]:
        """A signal's true value, and its SD."""
        if name == self.structure.measured[0]:  # a state itself, and asked for at every step of control
            values, variances = self.means[:, 0].tolist(), self.covariances[:, 0, 0].tolist()
            mean = sum(values) / len(values)
            variance = (max(sum(variances), 0.0) + sum([(value - mean) ** 2 for value in values])) / len(values)
            return mean, self.inflation.get(name, 1.0) * sqrt(variance)
        return self._estimate(name, 0.0)

    def _estimate(self, name: str, noisy: float) -> tuple[float, float]:
        values, noise, gradients, _ = self.structure.expect(self.means, self._channel(name))
        mean, variance = mixture(values, self.covariances, gradients, noisy * noise)
        return mean, self.inflation.get(name, 1.0) * sqrt(variance)

    def update(self, name: str, value: float, trusted: bool = False, extra_sd: float = 0.0) -> Innovation:
        """Take in a reading made now. A likely slip waits for the next reading, unless it is `trusted`."""
        if not isfinite(value):
            raise InputError(f"The reading of {name} is {value!r}, not a number.")
        channel = self._channel(name)
        values, noise, gradients, lead = self.structure.expect(self.means, channel)
        last, step_h = self.innovations[channel], self.structure.step_h
        noise = noise + extra_sd**2
        expected, variance = mixture(values, self.covariances, gradients, noise)
        if self.structure.logged[channel]:
            # A logger's readings within one step share their error, and count as one.
            noise = noise * max(step_h / max(self.time_h - last.time_h, 1e-3 * step_h), 1.0)
        slip, _ = update(
            self.means, self.covariances, self.floors, gradients, lead, values, noise, float(value), last.error,
            last.slip, bool(trusted),
        )  # fmt: skip
        sd = self.inflation.get(name, 1.0) * sqrt(variance)
        sound, missed, wrong = densities(
            value - expected, sd * sd, expected, last.error, last.slip, noise.sum() / len(noise)
        )
        density = max(sound + missed + (0.0 if trusted else wrong), 1e-300)
        self.innovations[channel] = Innovation(self.time_h, value - expected, sd, slip, density)
        return self.innovations[channel]

    def take(self, readings: np.ndarray) -> None:
        """Take in one row of a timeline, the biomass last."""
        for name, value in zip(self.structure.measured[::-1], readings.tolist()[::-1], strict=True):
            if isfinite(value):
                self.update(name, value)

    def follow(self, timeline: Timeline, stops: np.ndarray | None = None, row: int = 0) -> Iterator[int]:
        """Go through a batch from step `row` on, yielding at each step that has readings, before they are taken in.

        It also yields at the steps numbered in `stops`.
        """
        wanted = ~np.isnan(timeline.readings).all(axis=1)
        wanted[[] if stops is None else stops] = True
        for stop in (row + np.flatnonzero(wanted[row:])).tolist():
            self.advance_through(timeline.times[row : stop + 1], timeline.inputs[row + 1 : stop + 1])
            yield stop
            row = stop

    @property
    def biomass(self) -> float:
        return float(self.means[:, 0].sum()) / len(self.means)

    @property
    def biomass_sd(self) -> float:
        return self.estimate(self.structure.measured[0])[1]

    def predict(self, inputs: np.ndarray, step_h: float) -> Prediction:
        """The trajectory if each row of `inputs` holds for `step_h`."""
        plan, structure = np.array(inputs, float, order="C"), self.structure
        if plan.shape[1:] != self.inputs.shape:
            raise InputError(f"A plan has a column for each of {len(self.inputs)} inputs, not the shape {plan.shape}.")
        times = self.time_h + step_h * np.arange(len(plan) + 1.0)
        return Prediction(self.run(times, plan, structure.weights_of("biomass")[:, None])[:, 0, 1:].mean(axis=0))

    def run(self, times: np.ndarray, inputs: np.ndarray, outputs: np.ndarray) -> np.ndarray:
        """What `advance_through` would make of these `outputs` of `Structure.rollout`, as (members, outputs, times)."""
        steps, held = self.structure.steps(times, inputs)
        horizon = Horizon(steps, held, np.ones(len(held)), steps.searchsorted(times))
        later, _ = self.structure.rollout(self.means, horizon, inputs[:, 0].copy(), outputs)
        return np.concatenate([outputs @ self.means[..., None], later], axis=2)

    def outlook(self, inputs: np.ndarray, step_h: float) -> tuple[np.ndarray, np.ndarray]:
        """The true biomass at the end of each step, and its SD."""
        ahead, rows = self.copy(), []
        for held in inputs:
            ahead.advance(ahead.time_h + step_h, held)
            rows.append(ahead.estimate(self.structure.measured[0]))
        biomass, sd = np.reshape(rows, (-1, 2)).T
        return biomass, sd

    def _channel(self, name: str) -> int:
        try:
            return self.structure.measured.index(name)
        except ValueError:
            raise InputError(f"The model reads {listed(self.structure.measured)}, not {name!r}.") from None
