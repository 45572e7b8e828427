"""The feed controller: a filter for the assays, a linearised forecast, and a quadratic program for the moves."""

import math
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from fermpilot._numbers import Z_95, finite
from fermpilot.control import reasons
from fermpilot.control.faults.plateau import plateau_ceiling
from fermpilot.control.faults.watch import USABLE_MARGIN, Ceilings, Watch
from fermpilot.control.history import PILED_UP_H, History
from fermpilot.control.move import Alarm, Estimate, Move, Receipt
from fermpilot.control.mpc.constraints import Corridor, Rule
from fermpilot.control.mpc.planner import Planner
from fermpilot.control.schedule import Schedule, amount
from fermpilot.dynamics.limits import checked_limits, refuse_other_unit
from fermpilot.dynamics.model import LONGEST_BATCH, Model
from fermpilot.errors import InputError

if TYPE_CHECKING:
    from fermpilot.dynamics.filter import Filter

TRIM = 0.2  # of the reference feed, while the feed's effect is unproven
NEGATIVE_NOISE = 0.015  # of the highest value known
WRONG_UNIT = 1e6  # a value this many times the highest known is no measurement


class Controller:
    """Sets the feed so that the biomass follows `setpoint`, given as hour: value and linear in between.

    It has no clock, I/O or randomness: the same calls in the same order give the same moves.

    `reference` is a feed schedule. A model whose feed effect is unproven only trims it (or else the training batches'
    usual feed) by a fifth, and with `setpoint=None` it is simply followed. While the last substrate assay is above
    `substrate_limit`, the feed is not raised. `horizon` (intervals) and `move_weight` (no unit) need not be given.
    """

    def __init__(
        self,
        model: Model,
        setpoint: Mapping[float, float] | Schedule | None,
        feed_limits: tuple[float, float],
        max_move: float,
        interval_h: float,
        *,
        reference: Mapping[float, float] | Schedule | None = None,
        substrate_limit: float | None = None,
        horizon: int | None = None,
        move_weight: float | None = None,
    ) -> None:
        if not isinstance(model, Model):
            raise InputError(f"The controller needs a model from identify or load_model, not {model!r}.")
        if setpoint is None and reference is None:
            raise InputError("The controller needs a set point, or a reference feed schedule to follow.")
        self.model, self.feed_limits = model, checked_limits(feed_limits)
        highest_seen = model.record.input_ranges[model.columns.inputs[0]][1]
        refuse_other_unit("The lowest feed", self.feed_limits[0], (0, highest_seen))
        self.setpoint = None if setpoint is None else Schedule(setpoint, "The set point")
        self.reference = None if reference is None else Schedule(reference, "The reference feed")
        self.max_move = amount(max_move, "max_move", positive=True)
        self.interval_h = amount(interval_h, "interval_h", positive=True)
        if self.interval_h > model.record.duration_h:
            raise InputError(f"interval_h is {interval_h}, longer than a batch of {model.record.duration_h:g} h.")
        self.trims_only = not model.feed_effect_proven
        self._planner = Planner(model, self.feed_limits, self.max_move, self.interval_h, horizon, move_weight)
        self._history = History(model, self.reference)
        limit = None if substrate_limit is None else amount(substrate_limit, "substrate_limit")
        self._watch = Watch(model, self._history, self.feed_limits, limit)
        aliases = {"biomass": model.columns.output, "substrate": model.columns.substrate or "substrate"}
        self._readings = aliases | {name: name for name in model.columns.measured}
        self._cap, self._cap_reason = math.inf, ""
        self._lowest_cap = math.inf  # since the last step
        self._last: Move | None = None

    def observe(self, time_h: float, biomass: float | None = None, **others: float | None) -> Receipt:
        """Take readings of a sample drawn at `time_h`, however late. A second reading replaces the first."""
        time_h, output, substrate = self._time(time_h), self.model.columns.output, self._readings["substrate"]
        readings = _named({"biomass": biomass} | others, self._readings)
        if output in readings:
            readings[output] = _plausible(readings[output], output, self.model.record.output_range[1])
        if substrate in readings:
            assays = self._watch.substrate
            assays.values[time_h] = readings[substrate] = _rounded_up(readings[substrate], substrate, assays.highest)
        if readings:
            entry = self._history.edit(time_h)
            entry.readings.update(readings)
            entry.vouched &= output not in readings
        if output not in readings:
            return Receipt(True)
        return self._history.belief(time_h).receipt or Receipt(True)

    def retract(self, time_h: float) -> None:
        """Forget every reading of the sample drawn at `time_h`."""
        time_h = self._sample_time(time_h)
        self._history.edit(time_h).readings.clear()
        self._watch.substrate.values.pop(time_h, None)

    def confirm(self, time_h: float) -> None:
        """Act on the assay drawn at `time_h`, though it was queried."""
        self._history.edit(self._sample_time(time_h)).vouched = True

    def applied(self, time_h: float, feed: float | None = None, **others: float | None) -> None:
        """Record what the inputs really were from `time_h` on. Otherwise each move is assumed to be applied."""
        inputs, time_h = self.model.columns.inputs, self._time(time_h)
        values = _named({"feed": feed} | others, {"feed": inputs[0]} | {name: name for name in inputs})
        if inputs[0] in values:
            values[inputs[0]] = _plausible(values[inputs[0]], inputs[0], self.feed_limits[1])
        if values:
            self._history.set_inputs(time_h, {inputs.index(name): value for name, value in values.items()})

    def cap(self, feed: float | None, reason: str = "") -> None:
        """Keep the feed at or under `feed`, whatever the other limits say, until None lifts the cap."""
        self._cap, self._cap_reason = math.inf if feed is None else amount(feed, "The cap"), reason
        self._lowest_cap = min(self._lowest_cap, self._cap)

    def estimate(self, time_h: float) -> Estimate:
        filter = self._history.filter(self._time(time_h))
        return Estimate.of(filter.biomass, filter.biomass_sd)

    def set_aside(self, time_h: float) -> tuple[float, ...]:
        """When the assays were drawn that, as of `time_h`, are not acted on."""
        return self._history.belief(self._time(time_h)).set_aside

    def outlook(self, move: Move) -> tuple[np.ndarray, np.ndarray]:
        """The 95% band of the true biomass at `move.times_h`, if its plan is followed."""
        inputs = self._inputs(np.array(move.times_h))
        inputs[:, 0] = move.plan[:-1]
        biomass, sd = self._history.filter(move.time_h).outlook(inputs, self._planner.step_h)
        low, high = np.maximum(biomass - Z_95 * sd, 0), biomass + Z_95 * sd
        return np.append(move.estimate.low, low), np.append(move.estimate.high, high)

    def step(self, time_h: float) -> Move:
        """Decide the feed from `time_h` on."""
        now = self._time(time_h)
        if self._last and now < self._last.time_h:
            raise InputError(f"A step at {now:g} h can't follow the one at {self._last.time_h:g} h.")
        filter, before = self._history.filter(now), float(self._history.feed_before_move(now))
        estimate, times = Estimate.of(filter.biomass, filter.biomass_sd), now + self._planner.offsets_h
        targets = None if self.setpoint is None else self.setpoint(times)
        setpoint = None if targets is None else float(targets[0])
        behind = setpoint is not None and estimate.value < setpoint
        alarms, ceilings = self._watch.check(now, filter, before, estimate, setpoint)
        if self._last:
            alarms += self._watch.pump(self._last, now, before, self._lowest_cap)
        if self.setpoint and behind:
            ceiling = plateau_ceiling(self.model, self._history, self.setpoint, now, before, not self.trims_only)
            if ceiling is not None:
                ceilings["no growth"] = ceiling

        plan, forecast, corridor, solved = self._plan(filter, times, targets, before, ceilings)
        if not solved:
            alarms.append(Alarm("solver", "No plan could be computed, so the feed is held."))
        feed, limit = plan[0], corridor.binding(plan[0], wants_more=behind or targets is None)
        if feed >= self._cap:
            limit = "cap"
        elif behind and "substrate" in ceilings and limit in (None, "minimum feed"):
            limit = "substrate"
        sentences = [reasons.situation(estimate, setpoint), reasons.action(before, feed, limit, self._cap_reason)]
        if not solved:
            sentences.append(alarms[-1].message)
        elif targets is not None:
            sentences.append(reasons.outlook(float(times[-1]), forecast[-1], float(targets[-1])))
        self._last = Move(
            time_h=now,
            feed=feed,
            estimate=estimate,
            setpoint=setpoint,
            times_h=tuple(times.tolist()),
            plan=(*plan, plan[-1]),
            forecast=(estimate.value, *forecast),
            reason=" ".join(sentences),
            limit=limit,
            alarms=tuple(alarms),
            set_aside=self._history.belief(now).set_aside,
        )
        self._history.set_inputs(now, {}, move=feed)
        self._lowest_cap = self._cap
        return self._last

    def _plan(
        self, filter: "Filter", times: np.ndarray, targets: np.ndarray | None, before: float, ceilings: Ceilings
    ) -> tuple[list[float], list[float], Corridor, bool]:
        """The feeds, their forecast, the corridor that they keep to, and whether the solver found them."""
        planner, (lowest, highest) = self._planner, (min(limit, self._cap) for limit in self.feed_limits)
        origin, never, inputs = min(max(before, lowest), highest), [0.0] * planner.steps, self._inputs(times)
        rules: list[Rule] = [(name, never, [ceiling] * planner.steps) for name, ceiling in ceilings.items()]
        if targets is None:
            corridor = Corridor(origin, (lowest, highest), planner.largest_changes, rules)
            inputs[:, 0] = plan = corridor.nearest(self._history.usual_feed(times[:-1]).tolist())
            return plan, filter.predict(inputs, planner.step_h).biomass.tolist(), corridor, True
        if self.trims_only:
            usual = self._history.usual_feed(times[:-1])
            rules.append(("reference", ((1 - TRIM) * usual).tolist(), ((1 + TRIM) * usual).tolist()))

        # The model is linearised along what is left of the last plan.
        inputs[:, 0] = np.interp(times[:-1], self._last.times_h, self._last.plan) if self._last else origin
        course = filter.predict(inputs, planner.step_h)
        margins = np.where(course.excess_h > PILED_UP_H, 1.0, USABLE_MARGIN)
        rules.append(("substrate", never, (margins * course.usable_feed).tolist()))
        corridor = Corridor(origin, (lowest, highest), planner.largest_changes, rules)
        course = planner.responsive(filter, inputs, course)
        offset = self._history.belief(float(times[0])).bias.offset
        if solution := planner.plan(course, inputs[:, 0], targets[1:] - offset, corridor):
            return solution[0], solution[1].tolist(), corridor, True
        return corridor.nearest([origin] * planner.steps), [filter.biomass] * planner.steps, corridor, False

    def _inputs(self, times: np.ndarray) -> np.ndarray:
        """A row for each step between `times`, whose feed is still to be filled in."""
        return self._history.inputs_at(times[:-1], (0.0, *self._history.belief(float(times[0])).inputs[1:]))

    def _time(self, time_h: float) -> float:
        time_h, longest = finite(time_h, "time_h"), LONGEST_BATCH * self.model.record.duration_h
        if abs(time_h) > longest:
            raise InputError(f"time_h counts hours since inoculation, up to {longest:g} with this model: {time_h:g}.")
        return time_h

    def _sample_time(self, time_h: float) -> float:
        time_h = self._time(time_h)
        if not any(entry.readings for entry in self._history.entries(time_h, time_h)):
            raise InputError(f"No assay was drawn at {time_h:g} h.")
        return time_h


def _named(values: Mapping[str, Any], names: Mapping[str, str]) -> dict[str, float]:
    """The values that are present, under the model's own `names`."""
    present = {}
    for name, value in values.items():
        if name not in names:
            raise InputError(f"The model has no {name!r}. It takes {', '.join(map(repr, names))}.")
        if pd.isna(value) is not True:
            present[names[name]] = finite(value, name)
    return present


def _rounded_up(value: float, name: str, highest: float) -> float:
    """A blank-corrected assay or a balance's rate may dip just under zero."""
    return 0.0 if -NEGATIVE_NOISE * highest <= value < 0 else amount(value, name)


def _plausible(value: float, name: str, highest: float) -> float:
    if value > WRONG_UNIT * highest:
        raise InputError(f"{name} is {value:g}, but the model knows nothing above {highest:g}. Check its unit.")
    return _rounded_up(value, name, highest)
