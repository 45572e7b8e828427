"""The feed controller: a filter for the assays, forecasts over the posterior, and a quadratic program."""

import math
from collections.abc import Mapping
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd

from fermpilot._numbers import Z_95, finite, non_negative
from fermpilot.control import reasons
from fermpilot.control.batch_log import BatchLog, pooled
from fermpilot.control.faults.causes import Hypothesis
from fermpilot.control.faults.holds import Hold, Holds
from fermpilot.control.faults.levels import DAY_H
from fermpilot.control.inputs import InputCourse
from fermpilot.control.move import ActiveConstraint, Alarm, Estimate, Move, Receipt
from fermpilot.control.mpc.constraints import InputConstraints, Rule
from fermpilot.control.mpc.planner import FeedPlan, Planner, Situation
from fermpilot.control.mpc.reach import NEAR_ENOUGH, out_of_reach
from fermpilot.control.mpc.usual import UsualBatch
from fermpilot.control.settings import ControlSettings
from fermpilot.dynamics.filtering.update import mixture
from fermpilot.dynamics.model import LONGEST_BATCH, Model
from fermpilot.errors import InputError
from fermpilot.notes import Note
from fermpilot.tables.schedule import Schedule

TRIM = 0.2  # of the reference feed, while the feed's effect is unproven
NEGATIVE_NOISE = 0.015  # of the highest value known
WRONG_UNIT = 1e6  # a value this many times the highest known is no measurement


class Controller:
    """Sets the feed so that what is `controlled` follows `setpoint`, given as hour: value and linear in between.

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
        settings = ControlSettings(targets, feed_limits, max_move, interval_h, **options).suited_to(model)
        self.model, self.settings, self.trims_only = model, settings, not model.feed_effect_proven
        self.course = InputCourse(model, settings.reference, settings.interval_h, settings.others)
        self._usual = usual = UsualBatch(model, self.course)
        self._planner = Planner(model, settings, self.course, usual)
        self._log = BatchLog(model, self.course)
        self._holds = Holds(model, self._log, settings, usual)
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
        time_h, output = self._time(time_h), self.model.columns.output
        readings = _named({"biomass": biomass} | others, self._readings)
        if output in readings:
            readings[output] = _plausible(readings[output], output, self.model.summary.output_range[1])
        levels = {
            name: _rounded_up(readings[name], name, self._holds.levels.highest(name))
            for name in self._holds.levels.assays
            if name in readings
        }
        readings |= levels
        for name, level in levels.items():
            self._holds.levels.assays[name][time_h] = level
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
        for assays in self._holds.levels.assays.values():
            assays.pop(time_h, None)

    def confirm(self, time_h: float) -> None:
        """Act on the assay drawn at `time_h`, though it was queried."""
        self._log.edit(self._sample_time(time_h)).confirmed = True

    def applied(self, time_h: float, feed: float | None = None, **others: float | str | None) -> None:
        """Record what the inputs really were from `time_h` on. Otherwise each move is assumed to be applied.

        A bolus or a withdrawal is the amount at `time_h`, and a category is given by its name.
        """
        columns, time_h = self.model.columns, self._time(time_h)
        inputs, named = columns.inputs, [name for name in columns.categories if isinstance(others.get(name), str)]
        others |= {name: columns.code(name, str(others[name]).strip()) for name in named}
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
        return Estimate.of(*pooled(self._log.hypotheses(self._time(time_h)), self.model.columns.output))

    def queries(self, time_h: float) -> dict[float, str]:
        """Why each assay that is not acted on as of `time_h` is set aside, by the hour it was drawn."""
        receipts = {h: self._log.snapshot(h).receipt for h in self._log.snapshot(self._time(time_h)).set_aside}
        return {hour: receipt.reason for hour, receipt in receipts.items() if receipt}

    def outlook(self, move: Move) -> tuple[np.ndarray, np.ndarray]:
        """The 95% band of the true biomass at `move.times_h`, if its plan is followed."""
        filter = self._log.hypotheses(move.time_h)[0].filter.copy()
        times, inputs, shares, ends = self.course.horizon(
            np.array(move.times_h), self._log.snapshot(move.time_h).inputs
        )
        sds = []
        for feed, (first, last) in zip(move.plan, pairwise(ends), strict=False):
            inputs[first:last, 0] = feed * shares[first:last]
            filter.advance_through(times[first : last + 1], inputs[first:last])
            sds.append(filter.biomass_sd)
        biomass, half = np.array(move.forecast[1:]), Z_95 * np.array(sds)
        return np.append(move.estimate.low, np.maximum(biomass - half, 0)), np.append(
            move.estimate.high, biomass + half
        )

    def other_inputs(self, times_h: np.ndarray) -> dict[str, np.ndarray]:
        """What the plans assume of the other inputs, at times from now on that are an interval apart."""
        return self.course.others(times_h, self._log.snapshot(float(times_h[0])).inputs)

    def reach(self, time_h: float = 0.0, harvest_h: float | None = None) -> Note | None:
        """What is possible, if the set point is out of reach in the rest of the batch, or before the run."""
        settings, summary = self.settings, self.model.summary
        if settings.setpoint is None:
            return None
        now = max(self._time(time_h), settings.control_start_h, settings.setpoint.hours[0], summary.start_h)
        ahead_h = (harvest_h or self._planner.end_h) - now
        situation = self._situation(now, self._usual.gap_h, min(ahead_h, 2 * summary.duration_h))
        situation = situation._replace(doubt=0.0)  # the assays to come will remove it
        plan, _ = self._plan(situation, self._log.feed_before_move(now), [], situation.reference)
        return self._out_of_reach(situation, plan)

    def step(self, time_h: float, next_assay_h: float | None = None) -> Move:
        """Decide the feed from `time_h` on. The later the next assay, the more careful it is.

        By default that may be as far off as the longest gap in this batch or, early on, in the training batches.
        """
        now, settings, last = self._time(time_h), self.settings, self._last
        if last and now < last.time_h:
            raise InputError(f"A step at {now:g} h can't follow the one at {last.time_h:g} h.")
        situation = self._situation(now, None if next_assay_h is None else max(self._time(next_assay_h) - now, 0.0))
        times, before, snapshot = situation.edges, self._log.feed_before_move(now), self._log.snapshot(now)
        hours = tuple(times.tolist())
        estimate = present = Estimate.of(situation.biomass, situation.doubt * situation.biomass)
        if self._planner.biomass and settings.setpoint:
            present = self._controlled(situation.hypotheses)
        setpoint = float(settings.setpoint(now)) if settings.setpoint else None
        behind = (setpoint or 0.0) / max(present.high, 1e-300) - 1
        if settings.controlled == self.model.columns.substrate:
            behind = min(behind, NEAR_ENOUGH)  # cells that don't grow may still need more to hold a level
        holds = list(self._holds.at(now, situation.hypotheses, before, behind))
        wants_more = setpoint is None or present.value < setpoint
        plan, constraints = self._plan(situation, before, holds, self._guess(situation, wants_more))
        feed, means = plan.feeds[0], (plan.outputs.sum(axis=0) / len(plan.outputs)).tolist()

        limit = self._limit(plan, constraints, holds, wants_more)
        alarms = [hold.alarm for hold in holds]
        if snapshot.receipt and not snapshot.receipt.accepted:
            query = f"The assay at {snapshot.set_aside[-1]:.4g} h is not acted on: {snapshot.receipt.reason}"
            alarms.append(Alarm("assay", query))
        if last:
            alarms += self._holds.pump(last, now, before, self._lowest_cap)
        if self.trims_only and limit == "cap" and feed < (1 - TRIM) * situation.reference[0]:
            alarms.append(Alarm("reference", "The cap takes the feed more than a fifth under its reference."))
        name = settings.controlled if self._planner.biomass and settings.setpoint else "biomass"
        action = reasons.action(None if self.course.dosed else before, feed, limit, self._cap_reason)
        sentences, short = [reasons.situation(name, present, setpoint), action], None
        if not plan.solved:
            alarms.append(Alarm("solver", "No plan could be computed, so the feed is held."))
            sentences.append(alarms[-1])
        elif settings.setpoint:
            short = self._out_of_reach(situation, plan)
            sentences.append(short or reasons.outlook(hours[-1], means[0][-1], settings.setpoint(hours[-1])))
        self._last = Move(
            time_h=now,
            feed=feed,
            estimate=estimate,
            setpoint=setpoint,
            times_h=hours,
            plan=(*plan.feeds, plan.feeds[-1]),
            forecast=(estimate.value, *means[self._planner.biomass]),
            reason=" ".join(sentences),
            limit=limit,
            alarms=tuple(alarms),
            set_aside=snapshot.set_aside,
            controlled=(present.value, *means[0]),
            out_of_reach=short,
        )
        self._log.set_inputs(now, {}, move=feed)
        self._lowest_cap = self._cap
        return self._last

    def _situation(self, now: float, blind_h: float | None, ahead_h: float | None = None) -> Situation:
        if not self._log.entries(now, now) and ahead_h is None:
            self._log.edit(now)  # the move will be entered here, so the filter need come this way only once
        hypotheses, snapshot, summary = self._log.hypotheses(now), self._log.snapshot(now), self.model.summary
        assayed_h = [hour for hour, _ in snapshot.assays]
        if blind_h is None:
            blind_h = max(snapshot.longest_gap_h, now - (assayed_h[-1] if assayed_h else summary.start_h))
            # Until a night has passed, this batch can't show how long one lasts.
            blind_h = max(blind_h, self._usual.gap_h) if now < DAY_H else blind_h
        edges = self._planner.edges(now, blind_h, ahead_h)
        biomass, sd = pooled(hypotheses, self.model.columns.output)
        reference = self.course.reference_between(edges)
        doubt, care = sd / max(biomass, 1e-300), self._planner.care(blind_h)
        return Situation(edges, hypotheses, snapshot.inputs, biomass, doubt, care, reference, assayed_h)

    def _out_of_reach(self, situation: Situation, plan: FeedPlan) -> Note | None:
        planner = self._planner
        return out_of_reach(self.settings, situation.edges, plan.outputs[:, 0], planner.end_h, not planner.biomass)

    def _guess(self, situation: Situation, wants_more: bool) -> np.ndarray:
        """What is left of the last plan. Starving cells don't respond to a little more, so it is never near zero."""
        last, reference = self._last, situation.reference
        guess = np.interp(situation.edges[:-1], last.times_h, last.plan) if last else reference
        if self.course.dosed:
            return np.maximum(guess, reference.mean() / 2)
        return np.maximum(guess, reference / 2) if wants_more else guess

    def _plan(
        self, situation: Situation, before: float, holds: list[Hold], guess: np.ndarray
    ) -> tuple[FeedPlan, InputConstraints]:
        settings, reference, steps = self.settings, situation.reference, len(situation.reference)
        lowest, highest = (min(limit, self._cap) for limit in settings.feed_limits)
        rules: list[Rule] = [(hold.limit, [0.0] * steps, [hold.ceiling] * steps) for hold in holds]
        if self.trims_only and settings.setpoint:
            # An assay that calls for less feed outranks the lower edge.
            least = 0.0 if any(hold.limit in ("substrate", "overflow", "no response") for hold in holds) else 1 - TRIM
            rules.append(("reference", (least * reference).tolist(), ((1 + TRIM) * reference).tolist()))
        spans = [late - early for early, late in pairwise(situation.edges.tolist())]
        changes = [settings.max_move, *(settings.max_move * span / settings.interval_h for span in spans[1:])]
        constraints = InputConstraints(min(max(before, lowest), highest), (lowest, highest), changes, rules)
        if settings.setpoint is None:
            return self._planner.forecast(situation, constraints.nearest(reference.tolist())), constraints
        return self._planner.plan(situation, guess, constraints), constraints

    def _limit(
        self, plan: FeedPlan, constraints: InputConstraints, holds: list[Hold], wants_more: bool
    ) -> ActiveConstraint | None:
        """What stops the feed from going further."""
        if plan.feeds[0] >= self._cap:
            return "cap"
        limit = constraints.binding(plan.feeds[0], wants_more)
        if limit not in (None, "minimum feed", "largest move") or plan.feeds[0] == constraints.highs[0]:
            return limit
        if holds and wants_more:
            return holds[0].limit
        if not wants_more and limit:
            return limit
        if plan.binding == "unused":
            return "overflow" if self.model.columns.byproducts else "substrate"
        if plan.binding == "untried":
            return "untried"
        return "ceiling" if plan.binding else limit

    def _controlled(self, hypotheses: list[Hypothesis]) -> Estimate:
        if self.settings.controlled in self.model.measured:
            return Estimate.of(*pooled(hypotheses, self.settings.controlled))
        filter = hypotheses[0].filter
        weights = filter.structure.weights_of("growth_rate")
        rate, variance = mixture(
            (weights * filter.means).sum(axis=1), filter.covariances, weights, np.zeros(len(weights))
        )
        return Estimate(rate, rate - Z_95 * variance**0.5, rate + Z_95 * variance**0.5)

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
