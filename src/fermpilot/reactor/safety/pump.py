"""What is known of the feed pump, in the model's unit: its rate, its total and its mode."""

import math
from collections import deque
from collections.abc import Mapping
from statistics import median_low
from typing import Any

from fermpilot.reactor.config.run_file import RunFile

_NOISE = 0.01  # of the highest feed: what a stopped pump may read


class Pump:
    def __init__(self, settings: RunFile) -> None:
        self.settings = settings.pump  # those in force: a new calibration counts from its start record on
        self._low, self._high = settings.feed.limits
        self._noise = _NOISE * self._high
        self._max_total = settings.feed.max_total
        self._writing = settings.write
        self.time_h: float | None = None  # of the last poll that was answered
        self.feed = 0.0  # the actual value, or while that is unreadable the set point
        self.setpoint: float | None = None
        self.remote: bool | None = None  # None while the mode is unreadable
        self.manual = False  # as last seen
        self.total = 0.0
        self.cap_reached = False  # the cap on total feed is reached
        self._counted = 0.0  # towards the cap: the most that can have been fed
        self._most = 0.0
        self._commanded = False
        self._gaps_h: deque[float] = deque([settings.server.poll_s / 3600], maxlen=9)
        self._deviating_since_h: float | None = None

    @property
    def poll_h(self) -> float:
        """The usual time between polls, which an outage must not stretch."""
        return median_low(self._gaps_h)

    @property
    def running(self) -> bool:
        return self.feed > self._noise

    @property
    def _step(self) -> float:
        return (self.settings.step or 0.0) * self.settings.feed_per_unit

    def hours_to_cap(self, time_h: float) -> float:
        """From `time_h`, if it has gone on as it was last seen. Below 0 the cap is passed."""
        if self._max_total is None or self.time_h is None or not self.running:
            return math.inf
        return (self._max_total - self._counted) / self._most - (time_h - self.time_h)

    def add(self, amount: float) -> None:
        """Count feed that was given before the first poll."""
        self.total += amount
        self._counted += amount

    def commanded(self, feed: float) -> None:
        """A write is about to be tried, and may take effect even if it seems to fail."""
        self._commanded, self._most = True, max(self._most, feed)

    def absorb(self, time_h: float, values: Mapping[str, Any]) -> float:
        """Take a poll's usable values. Returns the hour from which the present feed holds."""
        before_h, before = time_h if self.time_h is None else self.time_h, self.feed
        setpoint, actual = (self.to_feed(values.get(key)) for key in ("pump.setpoint", "pump.actual"))
        self.remote = _same_mode(values["pump.mode"], self.settings.remote) if "pump.mode" in values else None
        self.manual = self.manual if self.remote is None else not self.remote
        self.time_h, self.setpoint = time_h, setpoint
        if actual is not None:
            self.feed = actual
        elif setpoint is not None and not self.manual:
            self.feed = max(setpoint, 0.0)

        # A frozen actual value would hide feed from the cap, so the set point counts where it is higher.
        most = max(self.feed, setpoint or 0.0) if self._writing and not self.manual else self.feed
        elapsed_h = max(time_h, 0) - max(before_h, 0)
        self.total += (self.feed if self._commanded else before) * elapsed_h
        self._counted += max(most, self._most) * elapsed_h
        since_h = before_h if self._commanded else time_h
        self._most, self._commanded = most, False
        if time_h > before_h:
            self._gaps_h.append(time_h - before_h)
        # It stops two polls early, since the next may be late.
        self.cap_reached |= (
            self._max_total is not None and self._counted + 2 * self._high * self.poll_h >= self._max_total
        )

        if actual is not None and setpoint is not None:
            deviating = abs(actual - setpoint) > self.settings.tolerance * setpoint + self._noise
            if not deviating or (self._writing and self.manual):
                self._deviating_since_h = None
            elif self._deviating_since_h is None:
                self._deviating_since_h = time_h
        return since_h

    @property
    def deviating(self) -> bool:
        """It has not followed its set point for longer than it takes to settle."""
        if self._deviating_since_h is None or self.time_h is None:
            return False
        return (self.time_h - self._deviating_since_h) * 3600 > self.settings.settle_s

    def to_feed(self, value: float | None) -> float | None:
        return None if value is None else value * self.settings.feed_per_unit

    def to_tag(self, feed: float) -> float:
        value, step = feed / self.settings.feed_per_unit, self.settings.step
        return round(value / step) * step if step else value

    def same(self, one: float | None, other: float | None) -> bool:
        if one is None or other is None:
            return False
        # A Float tag keeps seven digits, and a PLC may round to its converter's resolution.
        return abs(one - other) <= (self._step / 2 or 0.005 * abs(other) + 0.0005 * self._high)

    def same_setpoint(self, one: float, other: float) -> bool:
        """In the pump's own unit."""
        return self.same(self.to_feed(one), self.to_feed(other))

    def settable(self, feed: float, ceiling: float = math.inf) -> float:
        """The nearest feed that the pump can be set to, within the limits. Only a ceiling of 0 goes below them."""
        if ceiling == 0:
            return 0.0
        low, high = self._low, min(ceiling, self._high)
        if self._step:
            feed = round(feed / self._step) * self._step
            low = math.ceil(low / self._step - 1e-9) * self._step
            high = math.floor(high / self._step + 1e-9) * self._step
        return max(min(feed, high), low)


def _same_mode(value: object, remote: object) -> bool:
    if isinstance(value, str) and isinstance(remote, str):
        return value.strip().casefold() == remote.casefold()
    return value == remote
