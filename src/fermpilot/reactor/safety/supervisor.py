"""The safety logic between the controller and the pump. It has no I/O and no clock.

Each poll's readings go in; records to store, and at most one feed to write, come out.
"""

import math
from collections import Counter
from collections.abc import Mapping
from typing import Any

from fermpilot.reactor.config.run import LiveRun
from fermpilot.reactor.devices.base import Reading
from fermpilot.reactor.journal.records import Assay, Cleared, Decision, Phase, Poll, Raised, Record, Start, Write
from fermpilot.reactor.safety.adapter import ControllerAdapter
from fermpilot.reactor.safety.conditions import PATIENCE_POLLS, Condition, ceiling, conditions, is_blind
from fermpilot.reactor.safety.state import BatchState

_REASONS = {
    "batch": "The batch phase.",
    "schedule": "The schedule holds until control starts.",
    "fallback": "The fallback schedule, for want of a good assay.",
    "control": "The controller failed, so it falls back.",
    "exit": "The feed to leave at exit.",
}
# The vessel's process time may be a little ahead.
_ASSAY_LEAD_H = 0.1


class Supervisor:
    def __init__(self, run: LiveRun) -> None:
        self.run, self.settings = run, run.settings
        self.state = BatchState(run)
        self.adapter = ControllerAdapter(self.state)
        self.unsaved: list[Record] = []
        self.time_h = -math.inf
        self.stopping = False
        self._faults: dict[str, Condition] = {}  # those that the loop reports
        self._polls_with: Counter[str] = Counter()
        self._planned: Decision | None = None  # the last decision that was not just a cut
        self._allowed: float | None = None  # the last feed whose decision is on the disk

    def replay(self, record: Record) -> None:
        """The controller is asked again, to bring it to the same state, but the stored decision is what counts."""
        if isinstance(record, Decision) and record.asked:
            self.adapter.step(record.time_h, **record.asked)
        self.absorb(record)

    def absorb(self, record: Record) -> None:
        self.state.absorb(record)
        self.adapter.absorb(record)
        if isinstance(record, Start | Poll):
            self.time_h = record.time_h
        if isinstance(record, Decision) and not record.cut:
            self._planned = record
        elif isinstance(record, Start) and record.run:
            self._planned = None

    def note(self, record: Record, time_h: float | None = None) -> None:
        record.time_h = self.time_h if time_h is None else time_h
        self.unsaved.append(record)
        self.absorb(record)

    def saved(self) -> None:
        """Every record so far is on the disk, so the last decision may be acted on."""
        self.unsaved = []
        self.fault("journal", "")
        decision = self.state.decision
        self._allowed = decision.feed if decision is not None and decision.acting else None

    def fault(self, name: str, message: str, polls: int = 1) -> None:
        """Report a fault that only the loop can see, or with no message its end."""
        if message:
            self._faults[name] = Condition(name, message, polls)
        else:
            self._faults.pop(name, None)

    def wrote(self, key: str, value: float, error: str, **details: Any) -> None:
        if key != "tags.heartbeat" or error:
            self.note(Write(tag=key, value=value, error=error, **details))
        if error:
            self.fault(f"write {key}", f"{key} could not be set: {error}.", PATIENCE_POLLS - 1)

    def write_arrived(self, key: str, value: float) -> None:
        if self._faults.pop(f"write {key}", None) and key == "tags.heartbeat":
            self.note(Write(tag=key, value=value, error=""))

    @property
    def acting(self) -> bool:
        return self.settings.write and not self.state.ownership.with_operator

    @property
    def needs_watchdog(self) -> bool:
        """The guards or the total cap can't cut the feed, so the heartbeat stops and the vessel takes over."""
        state, pump = self.state, self.state.pump
        # Until it is acknowledged, or a stuck pump would run again with each new heartbeat.
        overfed = pump.cap_reached and "overfeed" in state.alarms.standing
        unguarded = bool(state.tripped) and pump.deviating and pump.feed > (pump.setpoint or 0.0)
        unwritable = "write pump.setpoint" in self._faults and state.alarms.active("write pump.setpoint")
        return self.acting and (overfed or unguarded or unwritable)

    @property
    def phase(self) -> Phase:
        batch, time_h = self.settings.batch, self.time_h
        if self.stopping or time_h >= batch.end_h:
            return "exit"
        if time_h < batch.control_start_h:
            return "batch" if time_h < batch.feed_start_h else "schedule"
        return "fallback" if self.run.fallback and is_blind(self.state, self.adapter, time_h) else "control"

    @property
    def finished(self) -> bool:
        """It is time to go, and the pump is as it should be left."""
        if self.phase != "exit":
            return False
        if not self.acting or self.time_h < 0:
            return True
        state, decision = self.state, self.state.decision
        if decision is None or decision.phase != "exit":
            return False
        return state.ownership.is_set_to(state.pump.to_tag(decision.feed))

    def poll(self, time_h: float, readings: Mapping[str, Reading], link_problem: str = "") -> None:
        state = self.state
        self.note(Poll(error=link_problem) if link_problem else state.validator.judge(time_h, readings), time_h)
        if state.tag_assay:
            self._take_assay(*state.tag_assay)
        self.watch()
        if not self.acting:
            self._allowed = None
            self.fault("write pump.setpoint", "")
        if link_problem or time_h < 0:
            return
        if self._due():
            self._plan()
            self.watch(counting=False)
        elif state.decision is not None:
            self._cut(state.decision)

    def _take_assay(self, drawn_h: float, biomass: float) -> None:
        plausible = biomass > 0 and 0 <= drawn_h <= self.time_h + _ASSAY_LEAD_H
        message = f"The assay tag gives {biomass:g} for {drawn_h:.2f} h, which can't be, and is not used."
        self.fault("assay tag", "" if plausible or self.time_h < 0 else message)
        if plausible:
            drawn_h = min(drawn_h, self.time_h)
            self.note(Assay(drawn_h=drawn_h, biomass=biomass, others={}, source="tag", confirmed=False))

    def watch(self, counting: bool = True) -> None:
        """Raise and clear alarms. `counting` is for the one call of each poll."""
        alarms = self.state.alarms
        found = [*conditions(self.state, self.adapter, self.time_h), *self._faults.values()]
        present = {condition.name: condition for condition in found}
        step = 1 if counting else 0
        self._polls_with = Counter({name: max(self._polls_with[name] + step, 1) for name in present})
        for name, condition in present.items():
            if not alarms.active(name) and self._polls_with[name] >= condition.polls:
                self.note(Raised(name=name, message=condition.message))
        for name in [name for name in alarms.standing if alarms.active(name) and name not in present]:
            self.note(Cleared(name=name))

    def _due(self) -> bool:
        last, interval_h = self._planned, self.settings.control.interval_h
        if "journal" in self._faults and self.phase != "exit":
            return False
        if last is None or (last.phase, last.acting) != (self.phase, self.acting):
            return True
        start_h = self.settings.batch.control_start_h
        slot, last_slot = ((hour - start_h + 1e-9) // interval_h for hour in (self.time_h, last.time_h))
        return self.phase != "exit" and slot > last_slot and self.time_h - last.time_h >= interval_h / 2

    def _baseline(self) -> float:
        """The feed from which the next move counts."""
        state, pump, decision = self.state, self.state.pump, self.state.decision
        present = pump.setpoint if self.acting and pump.setpoint is not None else pump.feed
        held = state.ownership.held
        if self.acting and held and self.time_h - held[0] < self.settings.control.interval_h:
            # A short stop or the watchdog may have reset the pump, but the cells have not noticed.
            present = held[1] * pump.settings.feed_per_unit
        starting = decision is None or decision.phase == "batch"
        if starting and present == 0 and self.run.fallback:
            return float(self.run.fallback(self.settings.batch.feed_start_h))
        return max(present, 0.0)

    def _plan(self) -> None:
        pump, phase, limits = self.state.pump, self.phase, self.settings.feed
        baseline = self._baseline()
        cap, why = ceiling(self.state, self.time_h, baseline)
        data: dict[str, Any] = {"phase": phase, "acting": self.acting, "cut": False, "alarms": {}}
        if phase == "control":
            data["asked"] = {"baseline": baseline, "cap": cap if why else None, "why": why}
            data |= self.adapter.step(self.time_h, **data["asked"]) or {}
        if phase == "exit":
            wanted = limits.at_exit or 0.0
            if self.state.decision is not None:  # leaving cures nothing that the controller has found
                data["alarms"] = self.state.decision.alarms
        else:
            scheduled = float(self.run.fallback(self.time_h)) if self.run.fallback else baseline
            wanted = self.run.control.allowed(data.get("advice", scheduled), baseline)
        data["feed"] = pump.settable(wanted, 0.0 if phase == "exit" and wanted == 0 else cap)
        if "advice" not in data:
            data["reason"] = _REASONS[phase] + (f" It is capped: {why}." if phase != "batch" and cap < wanted else "")
            data["estimate"] = self.adapter.estimate(self.time_h)
        self.note(Decision(**data, total=pump.total, set_aside=sorted(self.adapter.set_aside)))

    def _cut(self, last: Decision) -> None:
        """Between decisions the feed only falls, so a flickering guard can't make it swing."""
        cap, why = ceiling(self.state, self.time_h, last.feed)
        if cap < last.feed and (feed := self.state.pump.settable(cap, cap)) < last.feed:
            kept = last.model_dump(include={"phase", "acting", "alarms", "set_aside"})
            reason = f"The feed is cut: {why}."
            self.note(Decision(**kept, cut=True, feed=feed, reason=reason, total=self.state.pump.total))

    def order(self) -> float | None:
        """The feed to set now, if any. Only a cut goes ahead of its record, and only while the disk fails."""
        state, pump = self.state, self.state.pump
        if not self.acting or state.link_problem or self.time_h < 0:
            return None
        wanted = (pump.setpoint or 0.0) if self._allowed is None else self._allowed
        cap = ceiling(state, self.time_h, wanted).feed
        if self.phase == "exit" and state.decision is not None:
            cap = min(cap, state.decision.feed)
        if self._allowed is None and wanted <= cap:
            return None
        feed = self._allowed = pump.settable(wanted, min(cap, wanted))
        if pump.setpoint is None:  # it may hide a person's stop, so only a forced cut goes ahead
            return feed if feed == 0 or (state.tripped and feed < pump.feed) else None
        rising = feed > pump.setpoint and not pump.same(feed, pump.setpoint)
        return None if pump.remote is None and rising else feed
