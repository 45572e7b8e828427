"""Who has charge of the pump. Where a change may be a person's, it is theirs until they hand it back."""

import math
from enum import Enum, auto

from fermpilot.reactor.safety.pump import Pump


class Owner(Enum):
    NOBODY = auto()  # the controller has not set the pump, and may start from whatever it finds
    CONTROLLER = auto()
    OFFERED = auto()  # the controller may go on from a person's rate, but not from a new stop
    MANUAL = auto()  # the operator, by the pump's mode
    OVERRIDE = auto()  # the operator, by a set point that is not the controller's


class Event(Enum):
    COMMAND = auto()  # the controller sets the pump
    ADVICE = auto()  # it decides without setting it
    EXIT = auto()
    MANUAL = auto()
    REMOTE = auto()
    CHANGE = auto()  # a set point is found that the controller did not write
    STOP = auto()  # the same, and it is 0
    ACKNOWLEDGEMENT = auto()


# Any other event leaves the owner as it is.
_TRANSITIONS = {
    **{(owner, Event.MANUAL): Owner.MANUAL for owner in Owner},
    # Also from OVERRIDE: earlier releases went on after some stops, and their journals are replayed.
    **{(owner, Event.COMMAND): Owner.CONTROLLER for owner in Owner},
    (Owner.CONTROLLER, Event.CHANGE): Owner.OVERRIDE,
    (Owner.CONTROLLER, Event.STOP): Owner.OVERRIDE,
    (Owner.CONTROLLER, Event.EXIT): Owner.OFFERED,
    (Owner.CONTROLLER, Event.ADVICE): Owner.NOBODY,
    (Owner.OFFERED, Event.STOP): Owner.OVERRIDE,
    (Owner.OFFERED, Event.ADVICE): Owner.NOBODY,
    (Owner.MANUAL, Event.REMOTE): Owner.OFFERED,
    (Owner.OVERRIDE, Event.ACKNOWLEDGEMENT): Owner.OFFERED,
}


class Ownership:
    """Set points are in the pump's own unit here, so that a new calibration changes none."""

    def __init__(self, pump: Pump) -> None:
        self.owner = Owner.NOBODY
        self.watchdog_tripped = False  # before the last poll
        self.held: tuple[float, float] | None = None  # when the pump was last seen at our set point, and that value
        self._pump = pump
        self._expected: list[float] = []  # the set point as last seen, then those commanded since
        self._polled_h = self._seen_h = math.inf  # the last poll that was answered, and that showed the set point
        self._interrupted = False  # since the set point was last seen
        self._leaving = False
        self._heartbeat: object = None
        self._beat_between_h = (math.inf, math.inf)  # when the last heartbeat that is known to have arrived was sent

    @property
    def with_operator(self) -> bool:
        return self.owner in (Owner.MANUAL, Owner.OVERRIDE)

    def is_set_to(self, setpoint: float) -> bool:
        return bool(self._expected) and self._pump.same_setpoint(self._expected[0], setpoint)

    def on(self, event: Event) -> None:
        self.owner = _TRANSITIONS.get((self.owner, event), self.owner)
        if event in (Event.MANUAL, Event.CHANGE, Event.STOP):
            self.held = None

    def interrupt(self) -> None:
        """A poll was lost, or no controller was running."""
        self._interrupted, self.watchdog_tripped = True, False

    def commanded(self, setpoint: float, leaving: bool) -> None:
        """It may take effect late, or although its write seems to fail."""
        self.on(Event.COMMAND)
        if self._expected[-1:] != [setpoint]:
            self._expected.append(setpoint)
        self._leaving = leaving

    def read_back(self, time_h: float, setpoint: float) -> None:
        """Straight after a write, another value than was written is the vessel's own limit, unless it is a stop."""
        if self._recognise(setpoint):
            self._hold(time_h, setpoint)
        elif not self._pump.same_setpoint(setpoint, 0):
            self._expected = [setpoint, *self._expected[-1:]]

    def polled(self, time_h: float, setpoint: float | None, heartbeat: object) -> None:
        if heartbeat is not None and heartbeat != self._heartbeat:
            self._heartbeat, self._beat_between_h = heartbeat, (self._polled_h, time_h)
        self._polled_h, self.watchdog_tripped = time_h, False
        self.on(Event.MANUAL if self._pump.manual else Event.REMOTE)
        if setpoint is None:
            return
        stopped = self._pump.same_setpoint(setpoint, 0)
        # While we want feed, a 0 is ours only if the pump was never out of sight, and has yet to start.
        unwanted_stop = stopped and any(self._expected[-1:]) and (self._interrupted or not self.is_set_to(0))
        if not unwanted_stop and self._recognise(setpoint):
            self._hold(time_h, setpoint)
        else:
            if self._may_be_watchdog(time_h, setpoint):
                self.watchdog_tripped = self.owner is Owner.CONTROLLER
            elif self._expected:
                self.on(Event.STOP if stopped else Event.CHANGE)
            self._expected = [setpoint]
        self._seen_h, self._interrupted = time_h, False

    def _recognise(self, setpoint: float) -> bool:
        """Whether it is expected. Once a commanded value shows, those before it no longer are."""
        matches = [index for index, each in enumerate(self._expected) if self._pump.same_setpoint(setpoint, each)]
        if matches and matches[0] > 0:
            del self._expected[: matches[-1]]
        return bool(matches)

    def _hold(self, time_h: float, setpoint: float) -> None:
        if self.owner is Owner.CONTROLLER and not self._leaving:
            self.held = time_h, setpoint

    def _may_be_watchdog(self, time_h: float, setpoint: float) -> bool:
        """The run file opts in, and the watchdog's time can have run out since the set point was last seen."""
        settings = self._pump.settings
        if settings.resume_after_watchdog_s is None:
            return False
        earliest_h, latest_h = (hour + settings.resume_after_watchdog_s / 3600 for hour in self._beat_between_h)
        due = earliest_h <= time_h and self._seen_h <= latest_h
        return due and self._pump.same_setpoint(setpoint, settings.watchdog_setpoint)
