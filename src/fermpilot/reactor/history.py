"""A journal as its readers see it. Reading changes nothing, and needs neither the controller nor the run file."""

import time
from pathlib import Path
from typing import Any

import pandas as pd

from fermpilot.dynamics.batches.table import read_batches
from fermpilot.errors import InputError
from fermpilot.reactor.config.run import LiveRun, journal_of
from fermpilot.reactor.journal.records import Assay, Decision, Poll, Record, Start, Stop
from fermpilot.reactor.journal.store import Journal, Kind, has_controller
from fermpilot.reactor.safety.alarms import StandingAlarm
from fermpilot.reactor.safety.state import BatchState
from fermpilot.tables.columns import role_column
from fermpilot.tables.files import PathLike
from fermpilot.tables.reading.reader import read_table
from fermpilot.tables.writer import extend_table, write_table


def recorded_run(journal: Journal) -> LiveRun | None:
    """The run as it was last started."""
    starts = [start.run for start in journal.records(Start) if start.run]
    return LiveRun.from_dict(starts[-1], journal.path.name) if starts else None


class History:
    def __init__(self, path: Path, run: LiveRun) -> None:
        self.path, self.run, self.state = path, run, BatchState(run)
        self.records: list[Record] = []  # all but the readings, which the state sums up
        self.last_poll: Start | Poll = Start()
        self.last_id = 0
        self.running = False  # a controller owns the journal

    def absorb(self, record: Record) -> None:
        self.state.absorb(record)
        self.last_id = record.id
        if not isinstance(record, Poll):
            self.records.append(record)
        if isinstance(record, Start | Poll):
            self.last_poll = record

    def of_kind(self, *kinds: type[Kind]) -> list[Kind]:
        return [record for record in self.records if isinstance(record, kinds)]

    @property
    def now_h(self) -> float:
        """The batch's age. A simulated one ages only while it is polled."""
        last = self.last_poll
        return last.time_h if self.run.simulated else last.time_h + max(time.time() - last.clock, 0) / 3600

    @property
    def status(self) -> str:
        if self.running:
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
    def estimates(self) -> list[tuple[float, dict[str, float]]]:
        """The biomass, with its low and high, at the hour of each decision that has an estimate."""
        return [(each.time_h, each.estimate) for each in self.of_kind(Decision) if each.estimate]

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

    def batches(self) -> pd.DataFrame:
        """The batch as identify takes it: the actual feed, the assays that were used, and the usable signals."""
        state, columns = self.state, self.run.model.columns
        feed, rows = columns.inputs[0], dict[float, dict[str, Any]]()
        at_last_poll = [(state.pump.time_h, rate) for _, rate in state.trend.feeds[-1:]]
        for hour, rate in [*state.trend.feeds, *at_last_poll]:
            rows.setdefault(hour or 0.0, {})[feed] = rate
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
        if history is None or history.path != path or any(journal.records(Start, after=history.last_id)):
            if (run := recorded_run(journal)) is None:
                raise InputError(f"{path} holds no run yet.")
            history = History(path, run)
        for record in journal.records(Record, after=history.last_id):
            history.absorb(record)
    history.running = has_controller(path)
    return history
