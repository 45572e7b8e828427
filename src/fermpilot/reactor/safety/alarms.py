"""Alarms that latch: each stands until its cause has gone and someone has acknowledged it."""

from dataclasses import dataclass

from fermpilot.reactor.journal.records import Acknowledgement, Cleared, Notification, Raised, Record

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
        if not isinstance(record, Raised | Cleared | Acknowledgement | Notification):
            return
        name, alarm = record.name, self.standing.get(record.name)
        if isinstance(record, Raised):
            self.standing[name] = StandingAlarm(name, record.time_h, record.message)
            if alarm and alarm.notified_h is not None and record.time_h - alarm.notified_h < _QUIET_H:
                self.standing[name].notified_h = alarm.notified_h
        elif alarm is not None:
            match record:
                case Cleared():
                    alarm.active = False
                case Acknowledgement():
                    alarm.acknowledged, alarm.active = True, alarm.active and name != OVERRIDE
                case Notification(error=""):
                    alarm.notified_h = record.time_h
            if alarm.acknowledged and not alarm.active:
                del self.standing[name]
