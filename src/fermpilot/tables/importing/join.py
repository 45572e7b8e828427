"""Following an import map to a batches table."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd

from fermpilot._wording import listed, series
from fermpilot.errors import InputError
from fermpilot.notes import Note
from fermpilot.tables.files import PathLike
from fermpilot.tables.importing.exports import NotInFile, full_label
from fermpilot.tables.importing.map import EVERY_BATCH, Event, FileMap, ImportMap
from fermpilot.tables.importing.parts import FilePart, Files
from fermpilot.tables.importing.readings import one_text
from fermpilot.tables.importing.runs import Roster
from fermpilot.tables.importing.signals import Converted, convert
from fermpilot.tables.importing.times import Times, unlogged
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
    reader = _Reader(plan, folder)
    reader.read(entries)
    batches = [name for name in reader.runs.names if reader.signals[name]]
    if not batches:
        found = f"The files name {listed(reader.runs.unlisted)}, but the run sheet {listed(reader.runs.names)}."
        raise InputError(f"No batch has any readings. {found if reader.runs.unlisted else ''}".strip())
    signals = {name: signal for file, _ in entries for name, signal in file.signals.items()}
    events = {name: signal.event for name, signal in signals.items() if signal.event}
    reader.note_gaps(batches, [name for name in signals if name not in events])
    runs = pd.DataFrame([reader.add_run_values(batch) for batch in batches])
    units = _common_units({batch: reader.signals[batch] for batch in batches})
    names = list(dict.fromkeys([*signals, *runs.columns[1:]]))
    switches = {name: signal.before for name, signal in signals.items() if signal.event == "switch"}
    before = {batch: {name: reader.runs.number(batch, value) for name, value in switches.items()} for batch in batches}
    table = pd.concat([_join(batch, reader.signals[batch], before[batch]) for batch in batches], ignore_index=True)
    table = table.reindex(columns=["batch", "time_h", *names])
    for name in runs.columns[1:].difference(list(units)):
        table[name] = table.batch.map(runs.set_index("batch")[name])
    table.attrs["units"] = units = {name: units[name] for name in names if name in units}
    understood = [_summary(batch, name, signal) for batch in batches for name, signal in reader.signals[batch]]
    return Imported(table, units, events, pd.DataFrame(understood), runs, reader.notes())


class _Reader:
    """Each file is converted as it is met and then let go, so that memory holds the signals alone."""

    def __init__(self, plan: ImportMap, folder: Path) -> None:
        self.runs = Roster(plan, folder)
        self.signals: dict[str, list[tuple[str, Converted]]] = defaultdict(list)
        self._plan, self._files, self._times = plan, Files(plan, folder), Times(plan, self.runs)
        self.texts: dict[str, dict[str, str | None]] = defaultdict(dict)
        self._notes: dict[Note, list[str]] = defaultdict(list)
        self._lacking: dict[tuple[int, str], NotInFile | None] = {}

    def read(self, entries: Sequence[tuple[FileMap, str | None]]) -> None:
        shared = []
        # Sample logs come before the assays that need them.
        for file, owner in sorted(entries, key=lambda entry: not entry[0].time):
            for part in self._files.parts(file):
                if file.belongs_to not in (None, EVERY_BATCH):
                    part = replace(part, label=full_label(file.belongs_to, part.label))
                batch = self.runs.find(part.label, file.known_as) if part.label else owner
                if file.is_sample_log and (batch or not part.label):
                    self._times.add_sample_log(part, batch)
                if batch in self.runs.names and batch is not None:
                    self._add(part, batch)
                elif not (part.label or owner):
                    shared.append(part)
        if not self.runs.names:
            self.runs.find(self._plan.name)
        for part in shared:
            self._share(part)
        for error in filter(None, self._lacking.values()):
            raise error

    def _share(self, part: FilePart) -> None:
        """A part that names no vessel is for every batch, unless its samples say whose each row is."""
        by_sample = not part.file.time and part.file.belongs_to is None
        owned = list(self._times.by_owner(part)) if by_sample else []
        if any(batch for batch, _ in owned):
            for batch, rows in owned:
                if batch:
                    self._add(rows, batch)
                else:
                    self._note("", unlogged(rows))
            return
        if len(self.runs.names) > 1 and part.signals and part.file.belongs_to is None:
            raise InputError(
                f"{part.export.source}: nothing says which of {listed(self.runs.names, 6)} it is of. Set batch to the "
                f"column that names the run, or belongs_to to one run's name or to {EVERY_BATCH!r}."
            )
        for batch in self.runs.names:
            self._add(part, batch)

    def _add(self, part: FilePart, batch: str) -> None:
        try:
            export, hours, notes = self._times.of(part, batch)
            for name, signal in part.signals.items():
                calibration = self.runs.calibration(batch, signal)
                try:
                    if signal.text:
                        self.texts[batch][name] = one_text(export, signal) or self.texts[batch].get(name)
                        self._lacking[id(part.file), name] = None
                        continue
                    converted = convert(export, hours, name, signal, *calibration)
                except NotInFile as error:
                    self._lacking.setdefault((id(part.file), name), error)
                    continue
                self._lacking[id(part.file), name] = None
                notes += converted.notes
                if len(converted.values):
                    self.signals[batch].append((name, converted))
        except InputError as error:
            raise InputError(f"{batch}: {error}") from None
        self._note(batch, notes)

    def add_run_values(self, batch: str) -> dict[str, object]:
        """A number of the run sheet is a reading at time 0."""
        values: dict[str, object] = {"batch": batch, **self.texts[batch]}
        sheet, row = self.runs.sheet, self.runs.rows.get(batch)
        if self._plan.runs is None or sheet is None or row is None:
            return values
        for name, value in self._plan.runs.signals.items():
            column = sheet.column(value.column)
            values[name] = row.labels(column)[0] or None
            if values[name] is None:
                self._note(batch, [Note("no-values", f"{name} is blank in {sheet.source}.", "check")])
            elif sheet.is_numeric(column):
                scale, offset = self.runs.calibration(batch, value)
                number = row.numbers(column) * scale + offset
                unit = value.unit or ("" if value.scale else sheet.unit(column))
                self.signals[batch].append(
                    (name, Converted(np.zeros(1), number, unit, f"{sheet.source}: {column}", []))
                )
                values[name] = number[0]
        return values

    def note_gaps(self, batches: list[str], expected: list[str]) -> None:
        for batch in self.runs.names:
            found = {name for name, value in [*self.signals[batch], *self.texts[batch].items()] if value}
            if batch not in batches:
                self._note(batch, [Note("no-readings", "no file has any readings. Left out.", "check")])
            elif lacking := [name for name in expected if name not in found]:
                self._note(batch, [Note("no-values", f"no values of {series(lacking)} were found.", "check")])
        for label in self.runs.unlisted:
            text = "in the files, but not in the run sheet. Left out: add a row, or list the name under skip."
            self._note(label, [Note("unlisted-run", text, "check")])

    def notes(self) -> list[Note]:
        """What holds for many batches is said once."""
        return [
            Note(note.code, f"{series(dict.fromkeys(batches))}: {note}".removeprefix(": "), note.severity)
            for note, batches in self._notes.items()
        ]

    def _note(self, batch: str, notes: list[Note]) -> None:
        for note in notes:
            self._notes[note].append(batch)


def _common_units(batches: dict[str, list[tuple[str, Converted]]]) -> dict[str, str]:
    units: dict[str, str] = {}
    for batch, signals in batches.items():
        for name, signal in signals:
            first = units.setdefault(name, signal.unit)
            if bool(first) != bool(signal.unit) or not same_unit(first, signal.unit):
                raise InputError(
                    f"{name} is in {signal.unit or 'an unstated unit'} in batch {batch} ({signal.how}), but in "
                    f"{first or 'an unstated unit'} before it. Convert it with scale, and state the unit in both."
                )
    return units


def _join(batch: str, signals: list[tuple[str, Converted]], before: dict[str, float]) -> pd.DataFrame:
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
    return table.droplevel("repeat").reset_index().assign(batch=batch)


def _summary(batch: str, name: str, signal: Converted) -> dict[str, object]:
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
