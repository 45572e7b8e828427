"""Which readings can be used: none that is bad, stale or implausible."""

import math
from collections.abc import Mapping
from typing import Any

from fermpilot.reactor.config.run_file import RunFile
from fermpilot.reactor.devices.base import Reading, Value
from fermpilot.reactor.journal.records import Poll

# A sensor reads a little beyond its range, as with -0.3% oxygen.
_MARGIN = 0.02
_RATES = ("pump.setpoint", "pump.actual")


class SignalValidator:
    def __init__(self, settings: RunFile) -> None:
        pump = settings.pump
        full = 100.0 if pump.unit == "%" else 10 * settings.feed.limits[1] / pump.feed_per_unit
        signals = {f"signals.{name}": signal for name, signal in settings.signals.items()}
        self._ranges = dict.fromkeys(_RATES, (0.0, full)) | {key: signal.range for key, signal in signals.items()}
        self._frozen_h = {key: signal.frozen_h for key, signal in signals.items() if signal.frozen_h != "never"}
        self._guards = settings.guards
        self._last: dict[str, Value] = {}
        self._since_h: dict[str, float] = {}
        self._seen_changing: set[str] = set()

    def judge(self, time_h: float, readings: Mapping[str, Reading]) -> Poll:
        """Every value, and the problem of each that is not to be used."""
        values, problems = {}, {}
        for key, reading in readings.items():
            finite = not isinstance(reading.value, float) or math.isfinite(reading.value)
            values[key] = reading.value if finite else None
            if reading.off_scale and finite and self._trips_a_guard(key, reading.value):
                continue
            if problem := reading.problem or self._problem(key, time_h, reading):
                problems[key] = problem
        return Poll(values=values, problems=problems)

    def looks_stale(self, key: str, reading: Reading) -> bool:
        """By its time stamp. That counts only against a value never seen to change: the sensor's clock may be wrong."""
        return (
            self._can_freeze(key, reading.value)
            and key not in self._seen_changing
            and reading.age_h > self._frozen_h[key]
        )

    def _can_freeze(self, key: str, value: Value | None) -> bool:
        """At an end of its range a signal is saturated, not frozen."""
        return (
            key in self._frozen_h and isinstance(value, float) and self._ranges[key][0] < value < self._ranges[key][1]
        )

    def _trips_a_guard(self, key: str, value: Value | None) -> bool:
        """An off-scale probe is believed when it warns, but never when it says that all is well."""
        guards = [guard for guard in self._guards if key == f"signals.{guard.signal}"]
        return isinstance(value, float) and any(guard.trips(self._within_range(key, value)) for guard in guards)

    def _within_range(self, key: str, value: float) -> float:
        low, high = self._ranges[key]
        return min(max(value, low), high)

    def _problem(self, key: str, time_h: float, reading: Reading) -> str:
        value = reading.value
        if key == "pump.mode" and isinstance(value, str):
            return ""
        if not isinstance(value, float | int) or not math.isfinite(value):
            return f"it reads {value!r:.40}, which is not a number"
        if key in _RATES and isinstance(value, bool):
            return f"it reads {value}, which is a switch and not a rate"
        if key not in self._ranges:
            return ""
        low, high = self._ranges[key]
        if not low - _MARGIN * (high - low) <= value <= high + _MARGIN * (high - low):
            return f"it reads {value:g}, outside its range of {low:g} to {high:g}"
        if self._can_freeze(key, value) and value == self._last.get(key, value):
            frozen = f"it has read exactly {value:g} for over {self._frozen_h[key]:g} h"
            if time_h - self._since_h.get(key, time_h) > self._frozen_h[key]:
                return frozen
            if self.looks_stale(key, reading):
                return f"{frozen}, or else the clock that stamps it is {reading.age_h:.1f} h behind the server's"
        return ""

    def absorb(self, time_h: float, poll: Poll) -> dict[str, Any]:
        """Remember a poll, and return its usable values."""
        usable = {}
        for key, value in poll.values.items():
            if value is not None and value != self._last.get(key):
                if key in self._last:
                    self._seen_changing.add(key)
                self._last[key], self._since_h[key] = value, time_h
            if key not in poll.problems:
                usable[key] = self._within_range(key, value) if key in self._ranges else value
        return usable
