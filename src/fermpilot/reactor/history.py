"""A journal as its readers see it. Reading changes nothing, and needs neither the controller nor the run file."""

import time
from pathlib import Path
from typing import Any

import pandas as pd

from fermpilot.dynamics.batches.table import read_batches
from fermpilot.errors import InputError
from fermpilot.reactor.config.reading import journal_of
from fermpilot.reactor.config.run import LiveRun
from fermpilot.reactor.journal.records import Assay, Decision, Poll, Record, Retraction, Start, Stop
from fermpilot.reactor.journal.store import Journal, Kind, has_controller
from fermpilot.reactor.safety.adapter import ControllerAdapter
from fermpilot.reactor.safety.alarms import StandingAlarm
from fermpilot.reactor.safety.conditions import PATIENCE_POLLS
from fermpilot.reactor.safety.state import BatchState
from fermpilot.tables.columns import role_column
from fermpilot.tables.files import PathLike
from fermpilot.tables.reading.reader import read_table
from fermpilot.tables.writer import extend_table, write_table

_SAME_SAMPLE_H = 1 / 60  # times are typed to the minute, or to a hundredth of an hour

Estimate = tuple[float, dict[str, float]]  # an hour, and the biomass then with its low and high


def recorded_run(journal: Journal) -> LiveRun | None:
    """The run as it was last started."""
    starts = [start.run for start in journal.records(Start) if start.run]
    return LiveRun.from_dict(starts[-1], journal.path.name) if starts else None


class History:
    def __init__(self, path: Path, run: LiveRun) -> None:
        self.path, self.run, self.state = path, run, BatchState(run)
        self.records: list[Record] = []  # all but the readings, which the state sums up
        self.last_poll: Start | Poll = Start()
        self.last: Record = Start()
        self._revised: dict[int, dict[str, float] | None] = {}  # the estimate after the newest entry, by its id
        self.running = False  # a controller owns the journal

    def absorb(self, record: Record) -> None:
        self.state.absorb(record)
        self.last = record
        if not isinstance(record, Poll):
            self.records.append(record)
        if isinstance(record, Start | Poll):
            self.last_poll = record

    def of_kind(self, *kinds: type[Kind]) -> list[Kind]:
        return [record for record in self.records if isinstance(record, kinds)]

    @property
    def poll_age_s(self) -> float:
        return max(time.time() - self.last_poll.clock, 0)

    @property
    def now_h(self) -> float:
        """The batch's age. A simulated one ages only while it is polled."""
        return self.last_poll.time_h + (0 if self.run.simulated else self.poll_age_s / 3600)

    @property
    def status(self) -> str:
        if self.running:
            server = self.run.settings.server
            if self.poll_age_s > PATIENCE_POLLS * (server.poll_s + server.timeout_s):
                return "not responding"
            if self.state.link_problem:
                return "no link"
            if not self.run.settings.write:
                return "advising"
            return "left to the operator" if self.state.ownership.with_operator else "controlling"
        last = self.of_kind(Start, Stop)[-1]
        if not isinstance(last, Stop):
            return "interrupted"
        return "complete" if last.complete else "stopped"

    @property
    def alarms(self) -> list[StandingAlarm]:
        """Those that still stand."""
        return list(self.state.alarms.standing.values())

    @property
    def estimates(self) -> list[Estimate]:
        """That of each decision that has one."""
        return [(each.time_h, each.estimate) for each in self.of_kind(Decision) if each.estimate]

    @property
    def estimate(self) -> Estimate | None:
        """The last decision's, or a new one if an assay has been entered or retracted since."""
        newest = self.of_kind(Decision, Assay, Retraction)[-1:]
        if not newest or isinstance(entry := newest[0], Decision):
            return next(reversed(self.estimates), None)
        if entry.id not in self._revised:
            self._revised = {entry.id: ControllerAdapter.replayed(self.state).estimate(entry.time_h)}
        return (entry.time_h, revised) if (revised := self._revised[entry.id]) else None

    def sample_near(self, hour: float) -> float:
        """The hour of the stored sample that `hour` stands for, or else `hour` itself."""
        near = [assay.drawn_h for assay in self.state.assays if abs(assay.drawn_h - hour) < _SAME_SAMPLE_H]
        return min(near, key=lambda drawn_h: abs(drawn_h - hour), default=hour)

    def assay_names(self) -> dict[int, str]:
        """By the id of its record."""
        return {
            assay.id: f"Assay {number} ({self.run.biomass_text(assay.biomass)}, drawn at {assay.drawn_h:.2f} h)"
            for number, assay in enumerate(self.of_kind(Assay), 1)
        }

    def assays(self) -> pd.DataFrame:
        """`number` is the one to retract it by. `status` is used, queried, replaced or retracted."""
        newest = {assay.drawn_h: assay.id for assay in self.state.assays}
        standing, decision = {assay.id for assay in self.state.assays}, self.state.decision
        rows = []
        for number, assay in enumerate(self.of_kind(Assay), 1):
            hour, status = assay.drawn_h, "used"
            if assay.id not in standing:
                status = "retracted"
            elif assay.id != newest[hour]:
                status = "replaced"
            elif decision is not None and decision.id > assay.id and hour in decision.set_aside:
                status = "queried"
            rows.append((number, hour, assay.biomass, assay.source, status))
        return pd.DataFrame(rows, columns=["number", "time_h", "biomass", "source", "status"])

    def unread_inputs(self) -> dict[str, dict[float, Any]]:
        """What the run file says of each input that has no tag, up to the last poll."""
        settings, now_h = self.run.settings, self.last_poll.time_h
        given = settings.control.others | {name: {0.0: value} for name, value in settings.batch.conditions.items()}
        return {
            name: {hour: value for hour, value in points.items() if hour <= now_h}
            for name, points in given.items()
            if name not in settings.signals
        }

    def batches(self) -> pd.DataFrame:
        """The batch as identify takes it: the actual feed, the other inputs, and the readings that were used."""
        state, columns = self.state, self.run.model.columns
        feed, rows = columns.inputs[0], dict[float, dict[str, Any]]()
        at_last_poll = [(state.pump.time_h, rate) for _, rate in state.trend.feeds[-1:]]
        for hour, rate in [*state.trend.feeds, *at_last_poll]:
            rows.setdefault(hour or 0.0, {})[feed] = rate
        for name, points in self.unread_inputs().items():
            for hour, value in points.items():
                rows.setdefault(hour, {})[name] = value
        for hour, signals in state.trend.samples:
            if signals:
                rows.setdefault(hour, {}).update(signals)
        for assay, status in zip(self.of_kind(Assay), self.assays()["status"], strict=True):
            if status == "used":
                values = {columns.output: assay.biomass, **assay.others}
                rows.setdefault(assay.drawn_h, {}).update(values)
        names = dict.fromkeys([feed, columns.output, *(name for row in rows.values() for name in row)])
        table = pd.DataFrame([{"time_h": hour, **rows[hour]} for hour in sorted(rows)], columns=["time_h", *names])
        table.insert(0, "batch", self.run.settings.batch.name)
        return table

    def write_batches(self, destination: PathLike, earlier: PathLike | None = None) -> Path:
        """This batch alone, or below a copy of the `earlier` batches' table."""
        columns, name = self.run.model.columns, self.run.settings.batch.name
        if earlier is None:
            return write_table(self.batches(), destination, columns.units)
        table = read_table(earlier)
        if (label := role_column(table, "batch") or role_column(table, "run")) is None:
            raise InputError(f"{earlier} has no column named batch, to say which rows belong together.")
        if name in [batch.name for batch in read_batches(table, columns)]:  # which also compares the units
            raise InputError(
                f"{earlier} has a batch named {name!r} already. If that is another batch, rename it in the table."
            )
        return extend_table(earlier, self.batches().rename(columns={"batch": label}), destination, columns.units)


def read_history(path: PathLike, earlier: History | None = None) -> History:
    """To follow a long run, pass the `earlier` result: it is brought up to date in place, from the new records only."""
    path, history = journal_of(path), earlier
    with Journal(path) as journal:
        if history is None or history.path != path or not _continues(journal, history):
            if (run := recorded_run(journal)) is None:
                raise InputError(f"{path} holds no run yet.")
            history = History(path, run)
        for record in journal.records(Record, after=history.last.id):
            history.absorb(record)
    history.running = has_controller(path)
    return history


def _continues(journal: Journal, history: History) -> bool:
    """It is not a new journal under the old name, and the run has not been started again."""
    last = next(journal.records(Record, after=history.last.id - 1), None)
    return last == history.last and not any(journal.records(Start, after=history.last.id))
