"""The feed controller: a filter for the assays, a linearised forecast, and a quadratic program for the moves."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from fermpilot._numbers import Z_95, finite, non_negative
from fermpilot.control import reasons
from fermpilot.control.batch_log import BatchLog
from fermpilot.control.faults.monitor import Ceilings, FaultMonitor, uptake_ceiling
from fermpilot.control.faults.plateau import plateau_ceiling
from fermpilot.control.move import Alarm, Estimate, Move, Receipt
from fermpilot.control.mpc.constraints import InputConstraints, Rule
from fermpilot.control.mpc.planner import Planner
from fermpilot.control.settings import ControlSettings
from fermpilot.dynamics.batches.limits import refuse_other_unit
from fermpilot.dynamics.filtering.filter import Filter
from fermpilot.dynamics.model import LONGEST_BATCH, Model
from fermpilot.errors import InputError
from fermpilot.tables.schedule import Schedule

TRIM = 0.2  # of the reference feed, while the feed's effect is unproven
NEGATIVE_NOISE = 0.015  # of the highest value known
WRONG_UNIT = 1e6  # a value this many times the highest known is no measurement


class Controller:
    """Sets the feed so that the biomass follows `setpoint`, given as hour: value and linear in between.

    It has no clock, I/O or randomness: the same calls in the same order give the same moves.

    `options` are the other fields of `ControlSettings`. A model whose feed effect is unproven only trims the
    `reference` feed (or else the training batches' mean feed) by a fifth, and with `setpoint=None` it is followed.
    """

    def __init__(
        self,
        model: Model,
        setpoint: Mapping[float, float] | Schedule | None,
        feed_limits: tuple[float, float],
        max_move: float,
        interval_h: float,
        **options: Any,
    ) -> None:
        if not isinstance(model, Model):
            raise InputError(f"The controller needs a model from identify or load_model, not {model!r}.")
        targets = None if setpoint is None else Schedule(setpoint, "The set point")
        settings = ControlSettings(targets, feed_limits, max_move, interval_h, **options)
        if not (settings.setpoint or settings.reference):
            raise InputError("The controller needs a set point, or a reference feed schedule to follow.")
        refuse_other_unit("The lowest feed", settings.feed_limits[0], (0, model.summary.feed_range[1]))
        if interval_h > model.summary.duration_h:
            raise InputError(f"interval_h is {interval_h}, longer than a batch of {model.summary.duration_h:g} h.")
        self.model, self.settings, self.trims_only = model, settings, not model.feed_effect_proven
        self._planner = Planner(model, settings)
        self._log = BatchLog(model, settings.reference)
        self._monitor = FaultMonitor(model, self._log, settings)
        aliases = {"biomass": model.columns.output, "substrate": model.columns.substrate or "substrate"}
        self._readings = aliases | {name: name for name in model.columns.measured}
        self._cap, self._cap_reason = math.inf, ""
        self._lowest_cap = math.inf  # since the last step
        self._last: Move | None = None

    @classmethod
    def from_settings(cls, model: Model, settings: ControlSettings) -> "Controller":
        return cls(model, **vars(settings))

    def observe(self, time_h: float, biomass: float | None = None, **others: float | None) -> Receipt:
        """Take readings of a sample drawn at `time_h`, however late. A second reading replaces the first."""
        time_h, output, substrate = self._time(time_h), self.model.columns.output, self._readings["substrate"]
        readings = _named({"biomass": biomass} | others, self._readings)
        if output in readings:
            readings[output] = _plausible(readings[output], output, self.model.summary.output_range[1])
        if substrate in readings:
            assays = self._monitor.substrate
            assays.values[time_h] = readings[substrate] = _rounded_up(readings[substrate], substrate, assays.highest)
        if readings:
            entry = self._log.edit(time_h)
            entry.readings.update(readings)
            entry.confirmed &= output not in readings
        if output not in readings:
            return Receipt(True)
        return self._log.snapshot(time_h).receipt or Receipt(True)

    def retract(self, time_h: float) -> None:
        """Forget every reading of the sample drawn at `time_h`."""
        time_h = self._sample_time(time_h)
        self._log.edit(time_h).readings.clear()
        self._monitor.substrate.values.pop(time_h, None)

    def confirm(self, time_h: float) -> None:
        """Act on the assay drawn at `time_h`, though it was queried."""
        self._log.edit(self._sample_time(time_h)).confirmed = True

    def applied(self, time_h: float, feed: float | None = None, **others: float | None) -> None:
        """Record what the inputs really were from `time_h` on. Otherwise each move is assumed to be applied."""
        inputs, time_h = self.model.columns.inputs, self._time(time_h)
        values = _named({"feed": feed} | others, {"feed": inputs[0]} | {name: name for name in inputs})
        if inputs[0] in values:
            values[inputs[0]] = _plausible(values[inputs[0]], inputs[0], self.settings.feed_limits[1])
        if values:
            self._log.set_inputs(time_h, {inputs.index(name): value for name, value in values.items()})

    def cap(self, feed: float | None, reason: str = "") -> None:
        """Keep the feed at or under `feed`, whatever the other limits say, until None lifts the cap."""
        self._cap, self._cap_reason = math.inf if feed is None else non_negative(feed, "The cap"), reason
        self._lowest_cap = min(self._lowest_cap, self._cap)

    def estimate(self, time_h: float) -> Estimate:
        """The true biomass at `time_h`, with its 95% interval."""
        filter = self._log.filter(self._time(time_h))
        return Estimate.of(filter.biomass, filter.biomass_sd)

    def queries(self, time_h: float) -> dict[float, str]:
        """Why each assay that is not acted on as of `time_h` is set aside, by the hour it was drawn."""
        receipts = {h: self._log.snapshot(h).receipt for h in self._log.snapshot(self._time(time_h)).set_aside}
        return {hour: receipt.reason for hour, receipt in receipts.items() if receipt}

    def outlook(self, move: Move) -> tuple[np.ndarray, np.ndarray]:
        """The 95% band of the true biomass at `move.times_h`, if its plan is followed."""
        inputs = self._inputs(np.array(move.times_h))
        inputs[:, 0] = move.plan[:-1]
        biomass, sd = self._log.filter(move.time_h).outlook(inputs, self._planner.step_h)
        low, high = np.maximum(biomass - Z_95 * sd, 0), biomass + Z_95 * sd
        return np.append(move.estimate.low, low), np.append(move.estimate.high, high)

    def step(self, time_h: float) -> Move:
        """Decide the feed from `time_h` on."""
        now = self._time(time_h)
        if self._last and now < self._last.time_h:
            raise InputError(f"A step at {now:g} h can't follow the one at {self._last.time_h:g} h.")
        filter, before = self._log.filter(now), float(self._log.feed_before_move(now))
        estimate, times = Estimate.of(filter.biomass, filter.biomass_sd), now + self._planner.offsets_h
        schedule = self.settings.setpoint
        targets = None if schedule is None else schedule(times)
        setpoint = None if targets is None else float(targets[0])
        behind = setpoint is not None and estimate.value < setpoint
        alarms, ceilings = self._monitor.check(now, filter, before, estimate, setpoint)
        if self._last:
            alarms += self._monitor.pump(self._last, now, before, self._lowest_cap)
        if schedule and behind:
            ceiling = plateau_ceiling(self.model, self._log, schedule, now, before, not self.trims_only)
            if ceiling is not None:
                ceilings["no growth"] = ceiling

        plan, forecast, constraints, solved = self._plan(filter, times, targets, before, ceilings)
        if not solved:
            alarms.append(Alarm("solver", "No plan could be computed, so the feed is held."))
        feed, limit = plan[0], constraints.binding(plan[0], wants_more=behind or targets is None)
        if feed >= self._cap:
            limit = "cap"
        elif behind and "substrate" in ceilings and limit in (None, "minimum feed"):
            limit = "substrate"
        sentences = [reasons.situation(estimate, setpoint), reasons.action(before, feed, limit, self._cap_reason)]
        if not solved:
            sentences.append(alarms[-1])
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
            set_aside=self._log.snapshot(now).set_aside,
        )
        self._log.set_inputs(now, {}, move=feed)
        self._lowest_cap = self._cap
        return self._last

    def _plan(
        self, filter: Filter, times: np.ndarray, targets: np.ndarray | None, before: float, ceilings: Ceilings
    ) -> tuple[list[float], list[float], InputConstraints, bool]:
        """The feeds, their forecast, the constraints that they keep to, and whether the solver found them."""
        planner, (lowest, highest) = self._planner, (min(limit, self._cap) for limit in self.settings.feed_limits)
        origin, never, inputs = min(max(before, lowest), highest), [0.0] * planner.steps, self._inputs(times)
        rules: list[Rule] = [(name, never, [ceiling] * planner.steps) for name, ceiling in ceilings.items()]
        if targets is None:
            constraints = InputConstraints(origin, (lowest, highest), planner.largest_changes, rules)
            inputs[:, 0] = plan = constraints.nearest(self._log.reference_feed(times[:-1]).tolist())
            return plan, filter.predict(inputs, planner.step_h).biomass.tolist(), constraints, True
        if self.trims_only:
            usual = self._log.reference_feed(times[:-1])
            rules.append(("reference", ((1 - TRIM) * usual).tolist(), ((1 + TRIM) * usual).tolist()))

        # The model is linearised along what is left of the last plan.
        inputs[:, 0] = np.interp(times[:-1], self._last.times_h, self._last.plan) if self._last else origin
        nominal = filter.predict(inputs, planner.step_h)
        rules.append(("substrate", never, uptake_ceiling(nominal).tolist()))
        constraints = InputConstraints(origin, (lowest, highest), planner.largest_changes, rules)
        nominal = planner.responsive(filter, inputs, nominal)
        offset = self._log.snapshot(float(times[0])).bias.offset
        if solution := planner.plan(nominal, inputs[:, 0], targets[1:] - offset, constraints):
            return solution[0], solution[1].tolist(), constraints, True
        return constraints.nearest([origin] * planner.steps), [filter.biomass] * planner.steps, constraints, False

    def _inputs(self, times: np.ndarray) -> np.ndarray:
        """A row for each step between `times`, whose feed is still to be filled in."""
        return self._log.inputs_at(times[:-1], (0.0, *self._log.snapshot(float(times[0])).inputs[1:]))

    def _time(self, time_h: float) -> float:
        time_h, longest = finite(time_h, "time_h"), LONGEST_BATCH * self.model.summary.duration_h
        if abs(time_h) > longest:
            raise InputError(f"time_h counts hours since inoculation, up to {longest:g} with this model: {time_h:g}.")
        return time_h

    def _sample_time(self, time_h: float) -> float:
        time_h = self._time(time_h)
        if not any(entry.readings for entry in self._log.entries(time_h, time_h)):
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
    return 0.0 if -NEGATIVE_NOISE * highest <= value < 0 else non_negative(value, name)


def _plausible(value: float, name: str, highest: float) -> float:
    if value > WRONG_UNIT * highest:
        raise InputError(f"{name} is {value:g}, but the model knows nothing above {highest:g}. Check its unit.")
    return _rounded_up(value, name, highest)
