"""Where a live batch stands, as a function of its journal's records alone. That is what makes resuming a replay."""

from typing import Any

from fermpilot.reactor.config.run import LiveRun
from fermpilot.reactor.config.run_file import GuardSection
from fermpilot.reactor.journal.records import (
    Acknowledgement,
    Assay,
    Decision,
    Poll,
    Record,
    Retraction,
    Start,
    Stop,
    Write,
)
from fermpilot.reactor.safety.alarms import OVERRIDE, Alarms
from fermpilot.reactor.safety.ownership import Event, Ownership
from fermpilot.reactor.safety.pump import Pump
from fermpilot.reactor.safety.trend import Trend
from fermpilot.reactor.safety.validation import SignalValidator


class BatchState:
    def __init__(self, run: LiveRun) -> None:
        self.run, self.settings = run, run.settings
        self.validator, self.pump, self.alarms = SignalValidator(run.settings), Pump(run.settings), Alarms()
        self.ownership, self.trend = Ownership(self.pump), Trend(run, self.pump)
        self.link_problem = ""
        self.values: dict[str, Any] = {}  # the usable ones of the last answered poll
        self.problems: dict[str, str] = {}
        self.tripped: dict[GuardSection, float] = {}
        self.assays: list[Assay] = []  # without the retracted ones
        self.tag_assay: tuple[float, float] | None = None  # hour drawn and value, if the last poll brought one
        self.decision: Decision | None = None
        self._assay_mark: float | None = None

    def absorb(self, record: Record) -> None:
        self.alarms.absorb(record)
        match record:
            case Start():
                self.ownership.interrupt()
                if record.run:
                    self.pump.settings = self.settings.pump.model_validate(record.run["settings"]["pump"])
            case Stop():
                self.ownership.on(Event.EXIT)
            case Acknowledgement() if record.name == OVERRIDE:
                self.ownership.on(Event.ACKNOWLEDGEMENT)
            case Poll():
                self._absorb_poll(record.time_h, record)
            case Assay():
                self.assays.append(record)
            case Retraction():
                self.assays = [assay for assay in self.assays if assay.id != record.assay]
            case Decision():
                self.decision = record
                if record.acting:
                    self._command(record.feed)
                else:
                    self.ownership.on(Event.ADVICE)
            case Write() if record.feed is not None:
                self._command(record.feed)
                # Earlier releases stored a write as good only once it was read back.
                if not record.error and (shown := record.data.get("shown", record.value)) is not None:
                    self.ownership.read_back(record.time_h, shown)

    def _command(self, feed: float) -> None:
        self.pump.commanded(feed)
        leaving = self.decision is not None and self.decision.phase == "exit"
        self.ownership.commanded(self.pump.to_tag(feed), leaving)

    def _absorb_poll(self, time_h: float, poll: Poll) -> None:
        self.link_problem, self.tag_assay = poll.error, None
        if self.link_problem:
            self.ownership.interrupt()
            return
        self.values, self.problems = self.validator.absorb(time_h, poll), poll.problems
        self.trend.absorb(time_h, self.values)
        self.ownership.polled(time_h, self.values.get("pump.setpoint"), self.values.get("tags.heartbeat"))

        # Without a usable reading a guard stays as it was.
        for guard in self.settings.guards:
            if (value := self.values.get(f"signals.{guard.signal}")) is not None:
                if guard.trips(value):
                    self.tripped[guard] = value
                else:
                    self.tripped.pop(guard, None)
        self._look_for_assay(time_h)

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
