"""From files and folders to a starter map, its findings and its questions."""

import os
import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from copy import deepcopy
from dataclasses import dataclass, replace
from itertools import chain, count
from pathlib import Path
from typing import Any

import pandas as pd

from fermpilot._wording import listed, series
from fermpilot.errors import InputError
from fermpilot.notes import Note
from fermpilot.tables.columns import name_key
from fermpilot.tables.importing import clocks, names
from fermpilot.tables.importing.exports import Export, label_key
from fermpilot.tables.importing.layouts import read_exports
from fermpilot.tables.importing.map import EVERY_BATCH, leaves
from fermpilot.tables.importing.patterns import Pattern, natural_order, users_files
from fermpilot.tables.importing.starter.entries import Group, gather
from fermpilot.tables.importing.starter.sheet import Sheet, as_sheet
from fermpilot.tables.importing.starter.survey import Survey, survey_table
from fermpilot.tables.importing.starter.text import Entry, Question, map_text, one_or_list, questions_in
from fermpilot.tables.outputs import EARLIER

_SUFFIXES = (".csv", ".tsv", ".txt", ".dat", ".xlsx", ".xls")
# A file up to this size may be typed by hand and hold the run sheet, and is cheap to keep in memory.
_SMALL_BYTES = 100_000


@dataclass(frozen=True)
class Starter:
    """`settings` is the map, with a `Question` wherever a value is still needed.

    `columns` has a row for each column of each [[file]], which says what it holds. `batches` are the runs found.
    """

    settings: Entry
    batches: list[str]
    columns: pd.DataFrame
    notes: list[Note]

    @property
    def questions(self) -> dict[str, Question]:
        """By their place in the map."""
        return questions_in(self.settings)

    @property
    def text(self) -> str:
        return map_text(self.settings)

    def answered(self, answers: Mapping[str, Any]) -> "Starter":
        if unknown := answers.keys() - self.questions.keys():
            raise InputError(f"The map has no question at {listed(sorted(unknown))}.")
        settings = deepcopy(self.settings)
        for place, holder, key in list(leaves(settings)):
            holder[key] = answers.get(place, holder[key])
        return replace(self, settings=settings)


def starter_map(paths: Sequence[Path], folder: Path) -> Starter:
    """`paths` are files or folders. `folder` is where the map will be saved, since its paths start there."""
    surveyed, sheet, known, notes = _surveys(paths, folder)
    tables = _timed(surveyed, notes)
    groups, more = gather(tables, known, folder, {sheet.place["path"]} if sheet else set())
    notes += more
    if not groups:
        raise InputError(" ".join(["None of the files has readings in columns, with a row for each time.", *notes]))
    found = {label_key(name): name for group in groups for name, _, _ in _runs(group, sheet) if name}
    batches = sheet.labels[sheet.name] if sheet else list(found.values())
    settings = _dates(tables, sheet)
    if not batches:
        first = surveyed[0].file
        settings["name"] = (first.stem if all(each.file == first for each in surveyed) else first.parent.name) or "1"
    if not (sheet and sheet.inoculated):
        settings |= _inoculations(groups, sheet, settings.get("day_first"), notes)
    groups = [group for group in groups if group.signals or group.is_sample_log]
    if skip := _skipped(groups, surveyed):
        settings["skip"] = skip
    settings["file"] = list(_entries(groups, sheet, batches, settings.get("day_first")))
    if sheet:
        taken = {name_key(name) for entry in settings["file"] for name in entry["signals"]}
        settings["runs"] = sheet.entry(taken)
        if sheet.induced and "induced" not in taken:
            entry = {"batch": one_or_list(sheet.name), "time": one_or_list(sheet.induced)}
            settings["file"].append(sheet.place | entry | {"signals": {"induced": {"event": "switch"}}})
    columns = [{"file": _shown(group)} | column for group in groups for column in group.tables[0].columns]
    notes += [note for table in tables for note in table.notes]
    return Starter(settings, batches or [settings["name"]], pd.DataFrame(columns), list(dict.fromkeys(notes)))


def _files(paths: Sequence[Path]) -> list[Path]:
    files = []
    for path in paths:
        inside = (file for file in path.rglob("*") if _is_export(file, path))
        files += users_files(inside, path) if path.is_dir() else [path]
    if not files:
        raise InputError(f"{listed(paths)} holds no file that ends in {series(_SUFFIXES, before_last=' or ')}.")
    return list(dict.fromkeys(files))


def _is_export(file: Path, within: Path) -> bool:
    """What an earlier import wrote must not come back in as data."""
    folder = file.parent.parent if file.parent.name == EARLIER else file.parent
    is_result = file.stem.startswith("batches") and (folder / "import.html").exists()
    is_hidden = any(part.startswith((".", "__MACOSX", "fermpilot-results")) for part in file.relative_to(within).parts)
    return file.suffix.casefold() in _SUFFIXES and not (is_hidden or is_result)


def _surveys(paths: Sequence[Path], folder: Path) -> tuple[list[Survey], Sheet | None, set[str], list[Note]]:
    """With the run sheet, the `label_key` of every run that a table names, and notes on files that are left out."""
    files, notes = _files(paths), []

    def read(file: Path) -> list[tuple[Entry, Export]]:
        """A folder may hold files that are no tables, but one that the user named must be read."""
        try:
            exports = read_exports(file)
        except InputError as error:
            if file in paths:
                raise
            notes.append(Note("unreadable-file", f"Left out of the map, from {file.parent.name}: {error}", "check"))
            return []
        path = {"path": _relative(file.resolve(), folder.resolve())}
        return [(path | ({"section": export.section} if len(exports) > 1 else {}), export) for export in exports]

    sizes = {file: file.stat().st_size if file.is_file() else 0 for file in files}
    small = {file: read(file) for file in files if sizes[file] <= _SMALL_BYTES or file.suffix.casefold() == ".xlsx"}
    folders = {label_key(file.resolve().parent.name) for file in files}
    folders = folders if len(folders) > 1 else set()
    file_names = folders | {label_key(file.stem) for file in files}
    sheets = (as_sheet(export, place, file_names) for tables in small.values() for place, export in tables)
    sheet = next(filter(None, sheets), None)
    known, numbered = sheet.known if sheet else set(), {name for name in folders if "<" in name and not sheet}
    surveys: dict[Path, list[Survey]] = {file: [] for file in files}
    # The logs come first, since the vessels that they name help to read the assays.
    for file in sorted(files, key=lambda file: -sizes[file]):
        for place, export in small.pop(file) if file in small else read(file):
            if not sheet or export is not sheet.export:
                surveys[file].append(survey := survey_table(file.resolve(), place, export, known | numbered, sheet))
                known.update(map(label_key, survey.vessels))
    return list(chain(*surveys.values())), sheet, known, notes


def _relative(path: Path, folder: Path) -> str:
    return (Path(os.path.relpath(path, folder)) if path.anchor == folder.anchor else path).as_posix()


def _timed(surveys: list[Survey], notes: list[Note]) -> list[Survey]:
    """Drops the sample column wherever no assay needs it, and tables with no time beside those that have one."""
    with_samples = {"time" in table.settings for table in surveys if "sample" in table.settings}
    has_times, kept = any("time" in table.settings for table in surveys), []
    for table in surveys:
        if with_samples != {True, False}:
            table.settings.pop("sample", None)
        if not table.settings.keys() & {"time", "sample"}:
            if has_times and not (table.vessels or table.samples):
                notes.append(Note("no-clock", f"Left out of the map: {table.source} has no column of times.", "check"))
                continue
            text = f"Which column of {table.source} has the time? No column looks like one, and no sample log gives it."
            table.settings["time"] = Question("which-clock", text, tuple(row["column"] for row in table.columns))
        kept.append(table)
    return kept


def _skipped(groups: list[Group], surveyed: list[Survey]) -> list[str]:
    """What a pattern would take for a run, though it is none."""
    used = [table for group in groups for table in group.tables]
    by_section = [group for group in groups if not Pattern(group.place.get("section", "")).is_literal]
    workbooks = {table.file for group in by_section for table in group.tables}
    sheets = [table.place.get("section") for table in surveyed if table.file in workbooks and table not in used]
    return list(dict.fromkeys(filter(None, [*(label for table in used for label in table.skip), *sheets])))


def _dates(tables: list[Survey], sheet: Sheet | None) -> Entry:
    """One file that proves the order of day and month settles it for the rest."""
    orders = [(table.source, table.orders) for table in tables]
    zoned = {start.tz is not None for table in tables for start in table.starts.values()}
    if sheet and sheet.inoculated:
        column = sheet.export.clock(sheet.inoculated)
        orders.append((sheet.export.source, clocks.possible_orders(sheet.export, column)))
        zoned.add(clocks.is_utc(sheet.export, column))
    settings = Entry()
    if len(proven := {each[0] for _, each in orders if len(each) == 1}) == 1:
        settings["day_first"] = proven.pop()
    elif doubtful := dict.fromkeys(source for source, each in orders if len(each) > 1):
        text = f"Is 01/02 the 1st of February in {series(doubtful)}?"
        settings["day_first"] = Question("day-first", text, (True, False))
    if len(zoned) > 1:
        text = 'Some times are local and some are not. What is the lab\'s time zone, as in "Europe/Berlin"?'
        settings["time_zone"] = Question("time-zone", text)
    return settings


def _inoculations(groups: list[Group], sheet: Sheet | None, day_first: object, notes: list[Note]) -> Entry:
    """From a list of events if one has them, and otherwise from each run's largest table."""
    found = [run for group in groups for run in _runs(group, sheet)]
    starts: dict[str, tuple[str, Survey, pd.Timestamp]] = {}
    for name, table, vessel in sorted(found, key=lambda run: (not run[1].states_starts, -run[1].size)):
        if (start := table.starts.get(label_key(vessel), table.starts.get(""))) is not None:
            starts.setdefault(label_key(name), (name, table, start))
    if guessed := dict.fromkeys(table.source for _, table, _ in starts.values() if not table.states_starts):
        text = f"The inoculation times in the map are only time zero of {series(guessed)}."
        notes.append(Note("inoculation-guessed", text, "check"))
    times = {
        # Unless the day is known to come first, a date that could go either way stays as the file has it.
        name: f"{start:%d.%m.%Y %H:%M:%S%z}" if len(table.orders) > 1 and day_first is not True else start
        for name, table, start in sorted(starts.values(), key=lambda run: natural_order(run[0]))
    }
    instants = [start.timestamp() / 3600 for _, _, start in starts.values()]
    if instants and max(instants) - min(instants) <= clocks.TOLERANCE_H:
        return {"inoculated": next(iter(times.values()))}
    shared = {"inoculated": times.pop("")} if "" in times else {}
    return shared | ({"inoculations": times} if times else {})


def _runs(group: Group, sheet: Sheet | None) -> list[tuple[str, Survey, str]]:
    """The group's labels, but with each run named as in the run sheet."""
    labels = group.labels()
    if sheet is None:
        return labels
    aliases = map(label_key, sheet.labels[sheet.naming([label for label, _, _ in labels])])
    named = dict(zip(aliases, sheet.labels[sheet.name], strict=True))
    return [(named.get(label_key(label), label), table, vessel) for label, table, vessel in labels]


def _entries(groups: list[Group], sheet: Sheet | None, batches: list[str], day_first: object) -> Iterator[Entry]:
    everyone = set(map(label_key, batches)) or {""}
    runs_with: dict[str, set[str]] = defaultdict(set, batch=everyone, timeh=everyone)
    for group in groups:
        table, labels = group.tables[0], [label for label, _, _ in group.labels() if label]
        entry = group.place | table.settings
        if sheet and labels and sheet.naming(labels) != sheet.name:
            entry["known_as"] = one_or_list(sheet.naming(labels))
        if len(table.orders) == 1 and table.orders[0] is not day_first:
            entry["day_first"] = table.orders[0]
        if not labels and len(batches) > 1 and "time" in entry and group.signals and not questions_in(group.signals):
            entry["belongs_to"] = Question("which-run", f"Which run is {table.source} of?", (EVERY_BATCH, *batches))
        if sheet and (reading := sheet.elapsed(names.inoculation)) and "time" in entry and not table.starts:
            text = (
                f"What did the clock of {_shown(group)} read at inoculation? "
                f"The run sheet's {reading} serves if it is on that clock and in its unit."
            )
            entry["inoculated_at"] = Question("clock-at-inoculation", text, (reading, 0))
        # Two files give one signal only for different runs, as when a lab has two kinds of fermenter.
        runs, entry["signals"] = {label_key(name) for name, _, _ in _runs(group, sheet) if name} or everyone, {}
        for name, signal in group.signals.items():
            spare = (f"{name}_{number}" for number in count(2))
            name = next(name for name in chain([name], spare) if not runs & runs_with[name_key(name)])
            runs_with[name_key(name)] |= runs
            entry["signals"][name] = signal
        yield entry


def _shown(group: Group) -> str:
    path = re.sub(r"^(\.\./)+", "", group.place["path"])
    return f"{path}, {group.place['section']}" if "section" in group.place else path
