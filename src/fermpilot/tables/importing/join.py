"""Following an import map to a batches table."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from operator import itemgetter
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from fermpilot._wording import listed, series
from fermpilot.errors import InputError
from fermpilot.notes import Note
from fermpilot.tables.files import PathLike
from fermpilot.tables.importing.exports import NotInFile
from fermpilot.tables.importing.map import EVERY_BATCH, Event, FileMap, ImportMap
from fermpilot.tables.importing.parts import FilePart, Files
from fermpilot.tables.importing.readings import one_text
from fermpilot.tables.importing.runs import Roster
from fermpilot.tables.importing.signals import Converted, convert
from fermpilot.tables.importing.times import SampleLog, by_clock
from fermpilot.tables.settings import read_settings
from fermpilot.tables.units import same_unit

_TIME_DECIMALS = 5


@dataclass(frozen=True)
class Imported:
    """`understood` has a row for each signal of each batch. `runs` has what holds for a whole run, a row for each."""

    batches: pd.DataFrame
    units: dict[str, str]
    events: dict[str, Event]
    understood: pd.DataFrame
    runs: pd.DataFrame
    notes: list[Note]

    @property
    def overview(self) -> pd.DataFrame:
        """`understood` for all batches together, with a row for each signal."""
        return (
            self.understood.groupby(["signal", "unit"], sort=False)
            .agg(
                batches=("batch", "nunique"),
                values=("values", "sum"),
                first_h=("first_h", "min"),
                last_h=("last_h", "max"),
                lowest=("lowest", "min"),
                highest=("highest", "max"),
                **{"from": ("from", lambda sources: sources.iloc[0] + ", ..." * (sources.nunique() > 1))},
            )
            .reset_index()
        )


def import_batches(map_path: PathLike) -> Imported:
    return follow_map(read_settings(map_path, ImportMap), Path(map_path).parent)


def follow_map(plan: ImportMap, folder: Path) -> Imported:
    """The map's paths start from `folder`."""
    entries = [(file, None) for file in plan.file] + [(file, batch.name) for batch in plan.batch for file in batch.file]
    signals = {name: signal for file, _ in entries for name, signal in file.signals.items()}
    events = {name: signal.event for name, signal in signals.items() if signal.event}
    reader = _Reader(plan, folder)
    reader.read(entries)
    batches = reader.batches([name for name in signals if name not in events])
    runs = pd.DataFrame([reader.add_run_values(batch) for batch in batches])
    summaries = [_summary(batch, name, signal) for batch in batches for name, signal in reader.signals[batch]]
    units, tables = _common_units(summaries), []
    for batch in batches:
        switches = (name for name in events if events[name] == "switch")
        before = {name: reader.runs.number(batch, signals[name].before) for name in switches}
        tables.append(_join(reader.signals[batch], before).assign(batch=batch))
    names = list(dict.fromkeys([*signals, *runs.columns[1:]]))
    table = pd.concat(tables, ignore_index=True).reindex(columns=["batch", "time_h", *names])
    for name in runs.columns[1:].difference(list(units)):
        table[name] = table.batch.map(runs.set_index("batch")[name])
    table.attrs["units"] = units = {name: units[name] for name in names if name in units}
    return Imported(table, units, events, pd.DataFrame(summaries), runs, reader.notes())


class _Reader:
    """Each run's log is converted as it is met and then let go, so that memory holds the signals alone."""

    def __init__(self, plan: ImportMap, folder: Path) -> None:
        self.runs = Roster(plan, folder)
        self.signals: dict[str, list[tuple[str, Converted]]] = defaultdict(list)
        self._plan, self._files, self._samples = plan, Files(plan, folder), SampleLog()
        self._texts: dict[str, dict[str, str | None]] = defaultdict(dict)
        self._notes: dict[Note, list[str]] = defaultdict(list)
        # By entry and signal: the unit in which it was first read, and why a file didn't have it.
        self._units: dict[tuple[int, str], str] = {}
        self._lacking: dict[tuple[int, str], NotInFile] = {}

    def read(self, entries: Sequence[tuple[FileMap, str | None]]) -> None:
        """A part that names no run waits until all are known, and assays wait for their sample logs."""
        waiting = []
        for file, owner in entries:
            for part in self._files.parts(file):
                batch = self.runs.find(part.label, file.known_as) if part.label else owner
                if (part.label or owner) and batch not in self.runs.names:
                    continue
                if batch and file.time:
                    self._add(part, batch)
                else:
                    waiting.append((part, batch))
        if not self.runs.names:
            self.runs.find(self._plan.name)
        for part, batch in sorted(waiting, key=lambda each: not each[0].file.time):
            for name, rows in [(batch, part)] if batch else self._shares(part):
                self._add(rows, name)
        for key in (key for key in self._lacking if key not in self._units):
            raise self._lacking[key]

    def _shares(self, part: FilePart) -> Iterable[tuple[str, FilePart]]:
        """A part that names no run is for every batch, unless its samples say whose each row is."""
        if len(self.runs.names) > 1 and part.signals and part.file.belongs_to is None:
            if not part.file.time:
                return self._samples.by_owner(part)
            raise InputError(
                f"{part.export.source}: nothing says which of {listed(self.runs.names, 6)} it is of. Set batch to the "
                f"column that names the run, or belongs_to to one run's name or to {EVERY_BATCH!r}."
            )
        return [(batch, part) for batch in self.runs.names]

    def _add(self, part: FilePart, batch: str) -> None:
        try:
            if part.file.time:
                export, (hours, notes) = part.export, by_clock(part, batch, self._plan, self.runs)
            else:
                export, hours, notes = self._samples.timed(part, batch)
            if part.file.is_sample_log:
                self._samples.add(part, batch, hours)
            self._note(batch, notes)
            for name in part.signals if batch else ():
                self._add_signal(replace(part, export=export), hours, batch, name)
        except InputError as error:
            raise InputError(f"{batch}: {error}".removeprefix(": ")) from None

    def _add_signal(self, part: FilePart, hours: np.ndarray, batch: str, name: str) -> None:
        signal, key = part.signals[name], (id(part.file), name)
        try:
            if signal.text:
                self._texts[batch][name] = one_text(part.export, signal) or self._texts[batch].get(name)
                self._units[key] = ""
                return
            calibration = self.runs.calibration(batch, signal)
            converted = convert(part.export, hours, name, signal, calibration, self._units.get(key))
        except NotInFile as error:
            self._lacking.setdefault(key, error)
            return
        self._units[key] = self._units.get(key) or converted.unit_read
        self._note(batch, converted.notes)
        if len(converted.values):
            self.signals[batch].append((name, converted))

    def batches(self, expected: list[str]) -> list[str]:
        """The runs that have readings. What any run lacks gets a note."""
        for batch in self.runs.names:
            found = {name for name, value in [*self.signals[batch], *self._texts[batch].items()] if value}
            if not self.signals[batch]:
                self._note(batch, [Note("no-readings", "no file has any readings. Left out.", "check")])
            elif lacking := [name for name in expected if name not in found]:
                self._note(batch, [Note("no-values", f"no values of {series(lacking)} were found.", "check")])
        for label in self.runs.unlisted:
            text = "in the files, but not in the run sheet. Left out: add a row, or list the name under skip."
            self._note(label, [Note("unlisted-run", text, "check")])
        if not (batches := [batch for batch in self.runs.names if self.signals[batch]]):
            named = f"The files name {listed(self.runs.unlisted)}, but the run sheet {listed(self.runs.names)}."
            raise InputError(f"No batch has any readings. {named if self.runs.unlisted else ''}".strip())
        return batches

    def add_run_values(self, batch: str) -> dict[str, object]:
        """A number of the run sheet is a reading at time 0."""
        values: dict[str, object] = {"batch": batch, **self._texts[batch]}
        if self._plan.runs is None or (row := self.runs.rows.get(batch)) is None:
            return values
        for name, value in self._plan.runs.signals.items():
            column = row.column(value.column)
            values[name] = row.labels(column)[0] or None
            if values[name] is None:
                self._note(batch, [Note("no-values", f"{name} is blank in {row.source}.", "check")])
            elif row.whole.is_numeric(column):
                scale, offset = self.runs.calibration(batch, value)
                number = row.numbers(column) * scale + offset
                unit = value.unit or ("" if value.scale else row.unit(column))
                self.signals[batch].append((name, Converted(np.zeros(1), number, unit, f"{row.source}: {column}")))
                values[name] = number[0]
        return values

    def notes(self) -> list[Note]:
        """What holds for many batches is said once."""
        return [
            Note(note.code, f"{series(dict.fromkeys(batches))}: {note}".removeprefix(": "), note.severity)
            for note, batches in self._notes.items()
        ]

    def _note(self, batch: str, notes: list[Note]) -> None:
        for note in notes:
            self._notes[note].append(batch)


def _common_units(summaries: list[dict[str, Any]]) -> dict[str, str]:
    units: dict[str, str] = {}
    for batch, name, unit, how in map(itemgetter("batch", "signal", "unit", "from"), summaries):
        first = units.setdefault(name, unit)
        if bool(first) != bool(unit) or not same_unit(first, unit):
            raise InputError(
                f"{name} is in {unit or 'an unstated unit'} in batch {batch} ({how}), but in "
                f"{first or 'an unstated unit'} before it. Convert it with scale, and state the unit in both."
            )
    return units


def _join(signals: list[tuple[str, Converted]], before: dict[str, float]) -> pd.DataFrame:
    """Readings of one time share a row. A second reading of a signal at that time gets the next row."""
    pieces = [(name, signal.hours, signal.values) for name, signal in signals]
    for name, level in before.items():
        if all(signal.hours.min() > 0 for other, signal in signals if other == name):
            pieces.append((name, np.zeros(1), np.array([level])))
    names, hours, values = zip(*pieces, strict=True)
    readings = pd.DataFrame({"time_h": np.concatenate(hours).round(_TIME_DECIMALS), "value": np.concatenate(values)})
    readings["signal"] = pd.Categorical(names).repeat([len(times) for times in hours])
    readings["repeat"] = readings.groupby(["time_h", "signal"], observed=True).cumcount()
    table = readings.pivot(index=["time_h", "repeat"], columns="signal", values="value")
    table.columns = list(table.columns)
    return table.droplevel("repeat").reset_index()


def _summary(batch: str, name: str, signal: Converted) -> dict[str, Any]:
    return {
        "batch": batch,
        "signal": name,
        "unit": signal.unit,
        "from": signal.how,
        "values": len(signal.values),
        "first_h": round(signal.hours.min(), 2),
        "last_h": round(signal.hours.max(), 2),
        "lowest": signal.values.min(),
        "highest": signal.values.max(),
    }
