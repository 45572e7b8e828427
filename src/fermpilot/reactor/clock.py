"""Hours since inoculation, safe from a computer clock that is set, or that changes for the summer."""

import time
from collections.abc import Callable
from datetime import datetime

from fermpilot.reactor.journal.records import Record

_JUMP_S = 60.0


def steady_seconds() -> float:
    """Never set, and counting on while the computer sleeps, which time.monotonic does only on Windows."""
    source = getattr(time, "CLOCK_BOOTTIME", getattr(time, "CLOCK_MONOTONIC", None))
    return time.monotonic() if source is None else time.clock_gettime(source)


class RunClock:
    """Reads the wall clock once, and then counts. After a restart it counts on from the `last` record."""

    def __init__(
        self,
        inoculated: datetime,
        last: Record | None = None,
        wall: Callable[[], float] = time.time,
        steady: Callable[[], float] = steady_seconds,
    ) -> None:
        self.wall, self._steady = wall, steady
        now, self._started = wall(), steady()
        self._offset = now - self._started
        if last is None:
            self._start_h = (now - inoculated.timestamp()) / 3600
        else:
            self._start_h = last.time_h + max(now - last.clock, 0) / 3600
            self._offset += max(last.clock - now, 0)  # so that a clock set back meanwhile shows as a jump

    def hours(self) -> float:
        return self._start_h + (self._steady() - self._started) / 3600

    def jump_s(self) -> float:
        """How far the wall clock has jumped since the last call, or 0."""
        previous, self._offset = self._offset, self.wall() - self._steady()
        return self._offset - previous if abs(self._offset - previous) > _JUMP_S else 0.0
