"""How far a typical batch can get from one knot of a set point to the next, and the feed that it takes."""

import math
from dataclasses import dataclass

import numpy as np

from fermpilot.dynamics.filtering.filter import Filter
from fermpilot.dynamics.model import Model

LEVELS = 5  # of feed, from the lowest to the highest
STEPS_PER_BATCH = 64  # at most


@dataclass(frozen=True)
class Waypoint:
    """A typical batch at some hour: the model's state, the feed in force, and the total fed so far."""

    state: Filter
    feed: float
    total: float


@dataclass(frozen=True)
class TypicalBatch:
    """Feeds the model's typical batch within the controller's limits. Other inputs follow their usual course."""

    model: Model
    limits: tuple[float, float]
    change_per_h: float

    def usual(self, hour: float) -> Waypoint:
        """Fed as the training batches were, until control starts at `hour`."""
        summary, state, total = self.model.summary, self.model.start(), 0.0
        for end_h in [*summary.times_h[summary.times_h < hour], hour]:
            inputs = summary.typical_inputs(state.time_h)
            total += inputs[0] * max(end_h - state.time_h, 0)
            state.advance(end_h, inputs)
        return Waypoint(state, float(np.clip(state.inputs[0], *self.limits)), total)

    def ends(self, waypoint: Waypoint, hour: float) -> np.ndarray:
        """The biomass at `hour` for each of the feed levels."""
        return np.array([self._course(waypoint, hour, level)[2] for level in self._levels])

    def reaching(self, waypoint: Waypoint, hour: float, ends: np.ndarray, biomass: float) -> Waypoint:
        """The batch at `hour`, fed at the level that brings it nearest to `biomass`."""
        helpful = ends.argmax() + 1  # more feed than this harms
        level = float(np.interp(biomass, np.maximum.accumulate(ends[:helpful]), self._levels[:helpful]))
        state = waypoint.state.copy()
        times, inputs, _ = self._course(waypoint, hour, level)
        state.advance_through(times, inputs)
        return Waypoint(state, inputs[-1, 0], waypoint.total + inputs[:, 0] @ np.diff(times))

    def _course(self, waypoint: Waypoint, hour: float, level: float) -> tuple[np.ndarray, np.ndarray, float]:
        """Times and inputs that head for `level`, and the last biomass."""
        summary, state = self.model.summary, waypoint.state
        steps = math.ceil(STEPS_PER_BATCH * min((hour - state.time_h) / summary.duration_h, 1))
        times = np.linspace(state.time_h, hour, steps + 1)
        inputs, step_h = summary.typical_inputs(times[:-1]).copy(), times[1] - times[0]
        change = self.change_per_h * (times[1:] - times[0])
        inputs[:, 0] = np.clip(level, waypoint.feed - change, waypoint.feed + change)
        return times, inputs, float(state.predict(inputs, step_h).biomass[-1])

    @property
    def _levels(self) -> np.ndarray:
        return np.linspace(*self.limits, LEVELS)
