"""How far a typical batch can get from one knot of a set point to the next, and the feed that it takes."""

import math
from dataclasses import dataclass

import numpy as np

from fermpilot.control.faults.monitor import uptake_ceiling
from fermpilot.dynamics.filtering.filter import Filter
from fermpilot.dynamics.model import Model

LEVELS = 5  # of feed, from the lowest to the highest
STEPS_PER_BATCH = 100  # at most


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
        return np.array([self.towards(waypoint, hour, level).state.biomass for level in self._levels])

    def reaching(self, waypoint: Waypoint, hour: float, ends: np.ndarray, biomass: float) -> Waypoint:
        """The batch at `hour`, fed at the level that brings it nearest to `biomass`."""
        return self.towards(waypoint, hour, float(np.interp(biomass, np.maximum.accumulate(ends), self._levels)))

    def towards(self, waypoint: Waypoint, hour: float, level: float) -> Waypoint:
        """Feed at `level` until `hour`. Like the controller, it gives no more than the cells can use."""
        summary, state, feed, total = self.model.summary, waypoint.state.copy(), waypoint.feed, waypoint.total
        steps = math.ceil(STEPS_PER_BATCH * min((hour - state.time_h) / summary.duration_h, 1))
        times = np.linspace(state.time_h, hour, steps + 1)
        step_h, (lowest, highest) = times[1] - times[0], self.limits
        for end_h, inputs in zip(times[1:].tolist(), summary.typical_inputs(times[:-1]), strict=True):
            usable = float(uptake_ceiling(state))
            change = self.change_per_h * step_h
            inputs[0] = feed = min(max(min(level, usable, feed + change), feed - change, lowest), highest)
            state.advance(end_h, inputs)
            total += feed * step_h
        return Waypoint(state, feed, total)

    @property
    def _levels(self) -> np.ndarray:
        return np.linspace(*self.limits, LEVELS)
