"""Where a live batch stands, as a function of its journal's records alone. That is what makes resuming a replay."""

from typing import Any

import numpy as np

from fermpilot.reactor.config.run import LiveRun
from fermpilot.reactor.config.run_file import GuardSection
from fermpilot.reactor.devices.screening import SignalValidator
from fermpilot.reactor.journal.store import Record
from fermpilot.reactor.safety.alarms import OVERRIDE, Alarms
from fermpilot.reactor.safety.ownership import Event, Ownership
from fermpilot.reactor.safety.pump import Pump

_FEED_RESOLUTION = 0.005
_SAMPLES_PER_INTERVAL = 10


class BatchState:
    def __init__(self, run: LiveRun) -> None:
        self.run, self.settings = run, run.settings
        self.validator, self.pump, self.alarms = SignalValidator(run.settings), Pump(run.settings), Alarms()
        self.ownership = Ownership(self.pump)
        self.link_problem = ""
        self.values: dict[str, Any] = {}  # the usable ones of the last answered poll
        self.problems: dict[str, str] = {}
        self.tripped: dict[GuardSection, float] = {}
        self.feeds: list[tuple[float, float]] = []  # the actual feed, from each hour on
        self.samples: list[tuple[float, dict[str, float]]] = []  # the signals, thinned
        self.assumed_until_h = 0.0  # the feed before this hour was not seen
        self.unseen: list[tuple[float, float]] = []  # gaps in the readings, during which the pump's rate changed
        self.assays: list[Record] = []  # without the retracted ones
        self.tag_assay: tuple[float, float] | None = None  # hour drawn and value, if the last poll brought one
        self.decision: Record | None = None
        self._assay_mark: float | None = None

    def absorb(self, record: Record) -> None:
        self.alarms.absorb(record)
        data = record.data
        match record.kind:
            case "start":
                self.ownership.interrupt()
                if "run" in data:
                    self.pump.settings = self.settings.pump.model_validate(data["run"]["settings"]["pump"])
            case "stop":
                self.ownership.on(Event.EXIT)
            case "acknowledgement" if data["name"] == OVERRIDE:
                self.ownership.on(Event.ACKNOWLEDGEMENT)
            case "reading":
                self._absorb_reading(record.time_h, data)
            case "assay":
                self.assays.append(record)
            case "retraction":
                self.assays = [assay for assay in self.assays if assay.id != data["assay"]]
            case "decision":
                self.decision = record
                if data["acting"]:
                    self._command(data["feed"])
                else:
                    self.ownership.on(Event.ADVICE)
            case "write" if "feed" in data:
                self._command(data["feed"])
                # Earlier releases stored a write as good only once it was read back.
                if not data["error"] and (shown := data.get("shown", data["value"])) is not None:
                    self.ownership.read_back(record.time_h, shown)

    def _command(self, feed: float) -> None:
        self.pump.commanded(feed)
        leaving = self.decision is not None and self.decision.data["phase"] == "exit"
        self.ownership.commanded(self.pump.to_tag(feed), leaving)

    def _absorb_reading(self, time_h: float, data: dict[str, Any]) -> None:
        self.link_problem, self.tag_assay = data.get("error", ""), None
        if self.link_problem:
            self.ownership.interrupt()
            return
        self.values, self.problems = self.validator.absorb(time_h, data), data["problems"]
        pump, before_h, before = self.pump, self.pump.time_h, self.pump.feed
        since_h = pump.absorb(time_h, self.values)
        if time_h >= 0:
            self._trace(time_h, max(since_h, 0), first=before_h is None)

        changed = abs(pump.feed - before) > self.settings.pump.tolerance * max(pump.feed, before)
        if changed and before_h is not None and since_h - max(before_h, 0) > self.settings.control.interval_h / 2:
            self.unseen.append((max(before_h, 0), time_h))
        self.ownership.polled(time_h, self.values.get("pump.setpoint"), self.values.get("tags.heartbeat"))

        # Without a usable reading a guard stays as it was.
        for guard in self.settings.guards:
            if (value := self.values.get(f"signals.{guard.signal}")) is not None:
                if guard.trips(value):
                    self.tripped[guard] = value
                else:
                    self.tripped.pop(guard, None)
        self._look_for_assay(time_h)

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
