"""Where a live batch stands, as a function of its journal's records alone. That is what makes resuming a replay."""

from typing import Any

import numpy as np

from fermpilot.reactor.config.run import Run
from fermpilot.reactor.config.run_file import Guard
from fermpilot.reactor.devices.screening import Screen
from fermpilot.reactor.journal.store import Record
from fermpilot.reactor.safety.alarms import OVERRIDE, Alarms
from fermpilot.reactor.safety.pump import Pump

_FEED_RESOLUTION = 0.005
_SAMPLES_PER_INTERVAL = 10
_LONG_GAP_POLLS = 10


class BatchState:
    def __init__(self, run: Run) -> None:
        self.run, self.settings = run, run.settings
        self.screen, self.pump, self.alarms = Screen(run.settings), Pump(run.settings), Alarms()
        self.link_problem = ""
        self.values: dict[str, Any] = {}  # the usable ones of the last answered poll
        self.problems: dict[str, str] = {}
        self.tripped: dict[Guard, float] = {}
        self.feeds: list[tuple[float, float]] = []  # the actual feed, from each hour on
        self.samples: list[tuple[float, dict[str, float]]] = []  # the signals, thinned
        self.assumed_until_h = 0.0  # the feed before this hour was not seen
        self.unseen: list[tuple[float, float]] = []  # gaps in the readings, during which the pump's rate changed
        self.assays: list[Record] = []  # without the retracted ones
        self.tag_assay: tuple[float, float] | None = None  # hour drawn and value, if the last poll brought one
        self.decision: Record | None = None
        self.written: float | None = None  # the last feed that was read back
        self.held: tuple[float, float] | None = None  # when the pump was last seen at our feed, and that feed
        self.overwritten = False  # by someone else, between the last two polls
        self.reset = False  # by the vessel, as far as can be told, during a gap before the last poll
        self._watching = False  # nothing since the last look could have changed the set point by itself
        self._assay_mark: float | None = None

    @property
    def operator_in_charge(self) -> bool:
        return self.pump.manual or self.alarms.active(OVERRIDE)

    def absorb(self, record: Record) -> None:
        self.alarms.absorb(record)
        data = record.data
        match record.kind:
            case "start":
                self._watching = False
                if "run" in data:  # with another calibration, the same set point is another feed
                    self.written = None
            case "reading":
                self._absorb_reading(record.time_h, data)
            case "assay":
                self.assays.append(record)
            case "retraction":
                self.assays = [assay for assay in self.assays if assay.id != data["assay"]]
            case "decision":
                self.decision = record
                if data["acting"]:
                    self.pump.commanded(data["feed"])
            case "write":
                self._absorb_write(record.time_h, data)

    def _absorb_write(self, time_h: float, data: dict[str, Any]) -> None:
        if data["error"]:
            self._watching = False
        if data["tag"] == "pump.setpoint":
            self.pump.commanded(data["feed"])
            self.written = None if data["error"] else data["feed"]
            if self.written is not None:
                self._confirm(time_h, self.written)

    def _confirm(self, time_h: float, feed: float) -> None:
        self._watching = True
        if self.decision is not None and self.decision.data["phase"] != "exit":
            self.held = time_h, feed

    def _absorb_reading(self, time_h: float, data: dict[str, Any]) -> None:
        self.link_problem, self.tag_assay = data.get("error", ""), None
        self.overwritten = self.reset = False
        if self.link_problem:
            self._watching = False
            return
        self.values, self.problems = self.screen.absorb(time_h, data), data["problems"]
        pump, before_h, before = self.pump, self.pump.time_h, self.pump.feed
        since_h = pump.absorb(time_h, self.values)
        if time_h >= 0:
            self._trace(time_h, max(since_h, 0), first=before_h is None)

        if before_h is not None and time_h - before_h > _LONG_GAP_POLLS * pump.poll_h:
            self._watching = False
        changed = abs(pump.feed - before) > self.settings.pump.tolerance * max(pump.feed, before)
        if changed and before_h is not None and since_h - max(before_h, 0) > self.settings.control.interval_h / 2:
            self.unseen.append((max(before_h, 0), time_h))
        self._check_setpoint(time_h)

        # Without a usable reading a guard stays as it was.
        for guard in self.settings.guards:
            if (value := self.values.get(f"signals.{guard.signal}")) is not None:
                if guard.trips(value):
                    self.tripped[guard] = value
                else:
                    self.tripped.pop(guard, None)
        self._look_for_assay(time_h)

    def _check_setpoint(self, time_h: float) -> None:
        """Whether the set point is still ours, and if not, whose."""
        pump, watching, self._watching = self.pump, self._watching, False
        if self.operator_in_charge:
            self.written = self.held = None
        if self.written is None or pump.setpoint is None or self.decision is None:
            return
        if pump.same(pump.setpoint, self.written):
            self._confirm(time_h, self.written)
            return
        self.written, decision = None, self.decision.data
        if decision["acting"] and pump.same(pump.setpoint, decision["feed"]):
            return  # a kill came between the write and its record
        if not watching and pump.reset:
            self.reset = decision["phase"] != "exit"
        elif not watching and decision["phase"] == "exit":
            self.held = None  # fed by hand after a stop, and starting again hands it back
        else:
            self.overwritten = True

    def _trace(self, time_h: float, since_h: float, first: bool) -> None:
        feed = self.pump.feed
        if not self.feeds:
            self._assume_past(time_h if first else 0.0)
        if abs(feed - self.feeds[-1][1]) > _FEED_RESOLUTION * feed:
            self.feeds.append((since_h, feed))
        spacing_h = self.settings.control.interval_h / _SAMPLES_PER_INTERVAL
        if not self.samples or time_h - self.samples[-1][0] >= spacing_h:
            signals = {name: self.values.get(f"signals.{name}") for name in self.settings.signals}
            self.samples.append((time_h, {name: value for name, value in signals.items() if value is not None}))

    def _assume_past(self, now_h: float) -> None:
        """A pump that already runs at the first poll is taken to have followed the fallback schedule."""
        start_h, fallback = self.settings.batch.feed_start_h, self.run.fallback
        self.feeds.append((0.0, 0.0))
        if now_h > start_h and self.pump.running:
            hours = np.arange(start_h, now_h, self.settings.control.interval_h)
            feeds = fallback(hours) if fallback else np.full(len(hours), self.pump.feed)
            self.feeds += zip(hours.tolist(), feeds.tolist(), strict=True)
            self.pump.add(float(feeds @ np.diff(hours, append=now_h)))
            self.assumed_until_h = now_h

    def _look_for_assay(self, time_h: float) -> None:
        """A change of the hour's tag, or without one of the value, announces an assay."""
        assays, value = self.settings.assays, self.values.get("assays.tag")
        mark = self.values.get("assays.drawn") if assays.drawn else value
        if value is None or mark is None or mark == self._assay_mark:
            return
        first = self._assay_mark is None
        if first or value > 0:  # a server that restarts may show 0 and then the old assay, which is not a new one
            self._assay_mark = mark
        if assays.drawn:
            # What the tags hold at the first look may be left from the batch before.
            if not (first and (mark > time_h or value <= 0)):
                self.tag_assay = mark, value
        elif not first:
            self.tag_assay = time_h - assays.delay_h, value
