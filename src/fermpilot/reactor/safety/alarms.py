"""Alarms that latch: each stands until its cause has gone and someone has acknowledged it."""

from dataclasses import dataclass

from fermpilot.reactor.journal.store import Record

KINDS = ("alarm", "cleared", "acknowledgement", "notification")

# Acknowledging this one hands the pump back, so it is never acknowledged along with the rest.
OVERRIDE = "override"
# Between two messages for one alarm, so that a flickering cause does not ring all night.
_QUIET_H = 2.0


@dataclass
class StandingAlarm:
    name: str
    time_h: float
    message: str
    active: bool = True
    acknowledged: bool = False
    notified_h: float | None = None

    def needs_message(self, time_h: float) -> bool:
        """Once, and then again for as long as its cause remains and nobody has acknowledged it."""
        due = self.notified_h is None or (self.active and time_h - self.notified_h >= _QUIET_H)
        return due and not self.acknowledged


class Alarms:
    """The standing alarms, as the journal's records leave them."""

    def __init__(self) -> None:
        self.standing: dict[str, StandingAlarm] = {}

    def active(self, name: str) -> bool:
        return name in self.standing and self.standing[name].active

    def absorb(self, record: Record) -> None:
        if record.kind not in KINDS:
            return
        name = record.data["name"]
        alarm = self.standing.get(name)
        if record.kind == "alarm":
            told_h = alarm.notified_h if alarm else None
            lately = told_h is not None and record.time_h - told_h < _QUIET_H
            self.standing[name] = StandingAlarm(
                name, record.time_h, record.data["message"], notified_h=told_h if lately else None
            )
        elif alarm is not None:
            handed_back = record.kind == "acknowledgement" and name == OVERRIDE
            alarm.active &= record.kind != "cleared" and not handed_back
            alarm.acknowledged |= record.kind == "acknowledgement"
            if record.kind == "notification" and not record.data["error"]:
                alarm.notified_h = record.time_h
            if alarm.acknowledged and not alarm.active:
                del self.standing[name]
