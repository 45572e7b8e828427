"""What is wrong with a live batch at present, and how far each fault caps the feed."""

import math
from collections.abc import Iterator
from typing import NamedTuple

from fermpilot.reactor.safety.adapter import ControllerAdapter
from fermpilot.reactor.safety.alarms import OVERRIDE
from fermpilot.reactor.safety.ownership import Owner
from fermpilot.reactor.safety.state import BatchState

# A single lost poll is no reason to wake anyone.
PATIENCE_POLLS = 3


class Condition(NamedTuple):
    name: str
    message: str
    polls: int = 1  # for which it must last to be an alarm


class Ceiling(NamedTuple):
    feed: float
    reason: str


def is_blind(state: BatchState, adapter: ControllerAdapter, time_h: float) -> bool:
    control = state.settings.control
    steering = control.setpoint is not None and time_h >= state.settings.batch.control_start_h
    return steering and time_h - adapter.last_good_assay_h > control.blind_h


def ceiling(state: BatchState, time_h: float, present: float) -> Ceiling:
    """The most that may be fed now. Some faults force the feed down, and others keep it from rising above `present`."""
    return min(_ceilings(state, time_h, max(present, state.settings.feed.limits[0])), key=lambda each: each.feed)


def _ceilings(state: BatchState, time_h: float, present: float) -> Iterator[Ceiling]:
    settings, pump = state.settings, state.pump
    yield Ceiling(math.inf, "")
    if time_h < settings.batch.feed_start_h:
        yield Ceiling(0.0, "feeding has not started")
    if pump.cap_reached:
        yield Ceiling(0.0, "the cap on total feed is reached")
    for guard in state.tripped:
        cap = present if guard.cap == "hold" else settings.feed.limits[0] if guard.cap is None else guard.cap
        yield Ceiling(cap, f"the guard '{guard}' has tripped")
    if pump.deviating:
        yield Ceiling(present, "the pump does not follow its set point")
    if settings.write and pump.remote is None:
        yield Ceiling(present, "the pump's mode can't be read")
    trusted = max(present, float(state.run.fallback(time_h))) if state.run.fallback else present
    for key in ("pump.actual", *(f"signals.{guard.signal}" for guard in settings.guards)):
        if key in state.problems:
            yield Ceiling(trusted, f"{key} has no usable reading")


def conditions(state: BatchState, adapter: ControllerAdapter, time_h: float) -> Iterator[Condition]:
    if state.link_problem:
        message = f"No readings from {state.settings.server.url}: {state.link_problem}. The feed can't be changed."
        if 0 < (left_h := state.pump.hours_to_cap(time_h)) < state.settings.batch.end_h - time_h:
            message += f" At its last rate, the pump passes the cap on total feed in {left_h:.1f} h."
        yield Condition("link", message, PATIENCE_POLLS)
    if (twin_h := state.values.get("twin.clock", math.inf)) < time_h:
        yield Condition(
            "twin",
            f"The twin's clock has gone back to {twin_h:.1f} h, so it was restarted with another batch. "
            "Stop this run, and start the new twin's run file.",
        )
    if time_h < 0:
        return
    for key, problem in state.problems.items():
        yield Condition(key, f"{key} is not used: {problem}.", PATIENCE_POLLS)
    for guard, value in state.tripped.items():
        yield Condition(f"guard {guard}", f"The guard '{guard}' has tripped at {value:.4g}, and caps the feed.")
    yield from _pump_conditions(state, time_h)
    yield from _control_conditions(state, adapter, time_h)


def _pump_conditions(state: BatchState, time_h: float) -> Iterator[Condition]:
    pump, text = state.pump, state.run.feed_text
    if state.settings.write and pump.manual:
        yield Condition("operator", "The pump is not in remote mode, so the feed is left to the operator.")
    if state.ownership.owner is Owner.OVERRIDE:
        yield Condition(
            OVERRIDE,
            f"The pump was found set to {text(pump.setpoint or 0)}. A person may have done that, so the feed is left "
            f"as it is. To hand it back, switch the pump to manual and back, or acknowledge '{OVERRIDE}' by name.",
        )
    if state.ownership.watchdog_tripped:
        yield Condition(
            "reset",
            f"The pump was found set to {text(pump.setpoint or 0)}, when the vessel's watchdog was due. "
            "Feeding goes on. If someone set that on purpose, switch the pump to manual.",
        )
    if pump.deviating:
        fault = f"runs at {text(pump.feed)}" if pump.running else "is off"
        yield Condition("pump", f"The pump {fault}, but is set to {text(pump.setpoint or 0)}. The feed is not raised.")
    cap = f"The cap on total feed, {state.run.total_text(state.settings.feed.max_total or 0)},"
    if pump.cap_reached:
        ours = state.settings.write and not state.ownership.with_operator
        yield Condition("total", f"{cap} is reached. {'Feeding stops.' if ours else 'Stop the pump by hand.'}")
    if pump.hours_to_cap(time_h) < 0:
        runs = "may still be running" if state.link_problem else "still runs"
        yield Condition("overfeed", f"{cap} is passed, and the pump {runs}. Stop it by hand.", PATIENCE_POLLS)


def _control_conditions(state: BatchState, adapter: ControllerAdapter, time_h: float) -> Iterator[Condition]:
    if is_blind(state, adapter, time_h):
        course = "The feed follows the fallback schedule." if state.run.fallback else "The advice is not to be trusted."
        yield Condition("blind", f"There has been no good assay for {state.settings.control.blind_h:g} h. {course}")
    if adapter.failure:
        yield Condition("controller", f"The controller failed ({adapter.failure}).")
    if (hour := max(adapter.set_aside, default=-1.0)) >= adapter.last_good_assay_h:
        yield Condition("assay", f"The assay drawn at {hour:.2f} h is not acted on. {adapter.set_aside[hour]}".strip())
    if state.decision is not None:
        yield from (Condition(*alarm) for alarm in state.decision.alarms.items())
