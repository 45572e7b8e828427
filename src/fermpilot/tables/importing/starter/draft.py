"""From files and folders to a starter map, its findings and its questions."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import chain, count
from pathlib import Path
from typing import Any

import pandas as pd

from fermpilot._wording import listed, series
from fermpilot.errors import InputError
from fermpilot.notes import Note
from fermpilot.tables.columns import name_key
from fermpilot.tables.importing import clocks
from fermpilot.tables.importing.exports import Export, label_key
from fermpilot.tables.importing.layouts import read_exports
from fermpilot.tables.importing.map import EVERY_BATCH
from fermpilot.tables.importing.patterns import Pattern, is_users_file, natural_order
from fermpilot.tables.importing.starter.clock import is_ambiguous
from fermpilot.tables.importing.starter.entries import Group, gather, place_of
from fermpilot.tables.importing.starter.events import INOCULATION
from fermpilot.tables.importing.starter.sheet import Sheet, as_sheet
from fermpilot.tables.importing.starter.survey import Survey, survey_table
from fermpilot.tables.importing.starter.text import Entry, Question, map_text, one_or_list, questions_in, with_answers
from fermpilot.tables.outputs import EARLIER
from fermpilot.tables.units import is_percent, same_unit

MOST_FILES = 5000

_SUFFIXES = (".csv", ".tsv", ".txt", ".dat", ".xlsx", ".xls")
# A file up to this size may be typed by hand and hold the run sheet, and is cheap to keep in memory.
_SMALL_BYTES = 100_000
_PUMP = re.compile(r"(?i)feed|pump|subs")

Table = tuple[Path, str | None, Export]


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
        return dict(questions_in(self.settings))

    @property
    def text(self) -> str:
        return map_text(self.settings)

    def answered(self, answers: Mapping[str, Any]) -> "Starter":
        if unknown := answers.keys() - self.questions.keys():
            raise InputError(f"The map has no question at {listed(sorted(unknown))}.")
        return replace(self, settings=with_answers(self.settings, answers))


def starter_map(paths: Sequence[Path], folder: Path) -> Starter:
    """`paths` are files or folders. `folder` is where the map will be saved, since its paths start there."""
    notes: list[Note] = []
    files = _files(paths)
    folders = {label_key(path.resolve().parent.name) for path in files}
    known = folders if len(folders) > 1 else set()
    stems = {label_key(path.stem) for path in files}
    small = {
        path: list(_tables(path, path in paths, notes))
        for path in files
        if path.suffix.casefold() == ".xlsx" or not path.is_file() or path.stat().st_size <= _SMALL_BYTES
    }
    sheets = ((table, as_sheet(table[2], known | stems)) for tables in small.values() for table in tables)
    of_sheet, sheet = next(((table, sheet) for table, sheet in sheets if sheet), (None, None))
    known = sheet.known if sheet else {name for name in known if "<" in name}
    surveyed = _surveys(files, small, of_sheet, known, paths, notes)
    surveys = _timed(surveyed, notes)
    known = (sheet.known if sheet else set()) | {label_key(label) for table in surveys for label in table.vessels}
    groups, found = gather(surveys, known, folder, [of_sheet[0]] if of_sheet else [])
    if not groups:
        raise InputError(" ".join(["None of the files has a table of readings.", *notes, *found]))
    batches = sheet.labels[sheet.name] if sheet else _names(groups)
    settings = _dates(surveys, sheet)
    if not batches:
        settings["name"] = (files[0].stem if len(files) == 1 else files[0].resolve().parent.name) or "batch 1"
        notes += _apart_in_time(surveys)
    if not (sheet and sheet.inoculated):
        settings |= _inoculations(groups, sheet, settings.get("day_first"), notes)
    groups = [group for group in groups if group.signals() or "sample" in group.tables[0].settings]
    if skip := _skipped(groups, surveyed):
        settings["skip"] = skip
    settings["file"] = _entries(groups, sheet, batches, settings.get("day_first"))
    if sheet and of_sheet:
        _add_sheet(settings, groups, sheet, place_of(*of_sheet[:2], folder))
    columns = [{"file": _shown(group)} | column for group in groups for column in group.tables[0].columns]
    notes += [*found, *(note for table in surveys for note in table.notes)]
    return Starter(settings, batches or [settings["name"]], pd.DataFrame(columns), list(dict.fromkeys(notes)))


def _files(paths: Sequence[Path]) -> list[Path]:
    files = []
    for path in paths:
        inside = []
        for file in path.rglob("*") if path.is_dir() else ():
            is_hidden = any(part.startswith((".", "__MACOSX")) for part in file.relative_to(path).parts)
            if file.suffix.casefold() in _SUFFIXES and is_users_file(file) and not is_hidden:
                inside.append(file)
            if len(inside) > MOST_FILES:
                raise InputError(f"{path} holds more than the limit of {MOST_FILES:,} files. Name a folder within it.")
        files += (
            sorted((file for file in inside if not _is_result(file)), key=natural_order) if path.is_dir() else [path]
        )
    if not files:
        raise InputError(f"{listed(paths)} holds no file that ends in {series(_SUFFIXES, before_last=' or ')}.")
    return list(dict.fromkeys(files))


def _is_result(file: Path) -> bool:
    """What an earlier import wrote must not come back in as data."""
    folder = file.parent.parent if file.parent.name == EARLIER else file.parent
    return "fermpilot-results" in file.parts or (file.stem.startswith("batches") and (folder / "import.html").exists())


def _tables(path: Path, is_named: bool, notes: list[Note]) -> Iterator[Table]:
    """A folder may hold files that are no tables, but one that the user named must be read."""
    try:
        exports = read_exports(path)
    except InputError as error:
        if is_named:
            raise
        notes.append(Note("unreadable-file", f"Left out of the map, from {path.parent.name}: {error}", "check"))
        return
    for export in exports:
        yield path, export.section if len(exports) > 1 else None, export


def _surveys(
    files: list[Path],
    small: dict[Path, list[Table]],
    of_sheet: Table | None,
    known: set[str],
    named: Sequence[Path],
    notes: list[Note],
) -> list[Survey]:
    """The small tables come last, by which time the large ones have named their vessels."""
    large = (table for path in files if path not in small for table in _tables(path, path in named, notes))
    surveys = [survey_table(*table, known) for table in large]
    tables = [table for tables in small.values() for table in tables if table is not of_sheet]
    first = [survey_table(*table, known) for table in tables]
    more = known | {label_key(label) for survey in surveys + first for label in survey.vessels}
    for survey, table in zip(first, tables, strict=True):
        is_settled = more == known or (survey.vessels and not isinstance(survey.settings.get("batch"), Question))
        surveys.append(survey if is_settled else survey_table(*table, more))
    order = {path: place for place, path in enumerate(files)}
    return sorted(surveys, key=lambda survey: order[survey.path])


def _timed(surveys: list[Survey], notes: list[Note]) -> list[Survey]:
    """Drops the sample column wherever no assay needs it, and tables with no time beside those that have one."""
    needs_log = any("sample" in table.settings and "time" not in table.settings for table in surveys)
    has_log = any(table.settings.keys() >= {"sample", "time"} for table in surveys)
    has_times, kept = any("time" in table.settings for table in surveys), []
    for table in surveys:
        is_of_runs = bool(table.vessels or table.samples)
        if not (needs_log and has_log):
            table.settings.pop("sample", None)
        if not table.settings.keys() & {"time", "sample"}:
            if has_times and not is_of_runs:
                notes.append(Note("no-clock", f"Left out of the map: {table.source} has no column of times.", "check"))
                continue
            text = f"Which column of {table.source} has the time? No column looks like one, and no sample log gives it."
            table.settings["time"] = Question("which-clock", text, tuple(row["column"] for row in table.columns))
        kept.append(table)
    return kept


def _skipped(groups: list[Group], surveyed: list[Survey]) -> list[str]:
    """What a pattern would take for a run, though it is none."""
    used = {(table.path, table.section) for group in groups for table in group.tables}
    by_section = [group for group in groups if not Pattern(group.place.get("section", "")).is_literal]
    workbooks = {table.path for group in by_section for table in group.tables}
    sheets = [
        table.section for table in surveyed if table.path in workbooks and (table.path, table.section) not in used
    ]
    labels = [label for group in groups for table in group.tables for label in table.skip]
    return list(dict.fromkeys(filter(None, [*labels, *sheets])))


def _names(groups: list[Group]) -> list[str]:
    names: dict[str, str] = {}
    for label, _, _ in (found for group in groups for found in group.labels() if found[0]):
        names.setdefault(label_key(label), label)
    return list(names.values())


def _apart_in_time(surveys: list[Survey]) -> list[Note]:
    spans = sorted((table.span, table.source) for table in surveys if table.span and table.starts)
    for place, (span, source) in enumerate(spans[1:], 1):
        if span[0] > max(earlier[1] for earlier, _ in spans[:place]) + 24:
            text = (
                f"{source} starts over a day after {spans[place - 1][1]} ends, yet nothing names two runs. "
                "If they are two, give each [[file]] its belongs_to, and each run its line under inoculations."
            )
            return [Note("files-apart", text, "check")]
    return []


def _dates(surveys: list[Survey], sheet: Sheet | None) -> Entry:
    """One file that proves the order of day and month settles it for the rest."""
    orders, doubtful = {table.day_first for table in surveys}, [table.source for table in surveys if table.is_ambiguous]
    zoned = {start.tz is not None for table in surveys for start in table.starts.values()}
    if sheet and sheet.inoculated:
        export, column = sheet.export.clock(sheet.inoculated)
        orders.add(order := clocks.proven_day_first(export, column))
        doubtful += [export.source] if order is None and is_ambiguous(export, column) else []
        zoned.add(clocks.is_utc(export, column))
    settings = Entry()
    if len(proven := orders - {None}) == 1:
        settings["day_first"] = proven.pop()
    elif doubtful:
        text = f"Is 01/02 the 1st of February in {series(dict.fromkeys(doubtful))}?"
        settings["day_first"] = Question("day-first", text, (True, False))
    if len(zoned) > 1:
        text = 'Some times are local and some are not. What is the lab\'s time zone, as in "Europe/Berlin"?'
        settings["time_zone"] = Question("time-zone", text)
    return settings


def _inoculations(groups: list[Group], sheet: Sheet | None, day_first: object, notes: list[Note]) -> Entry:
    """From a list of events if one has them, and otherwise from each run's largest table."""
    found = [(name, table, vessel) for group in groups for name, table, vessel in _run_names(group, sheet)]
    starts: dict[str, tuple[str, Survey, pd.Timestamp]] = {}
    for name, table, vessel in sorted(found, key=lambda found: (not found[1].states_starts, -found[1].size)):
        if (start := table.starts.get(label_key(vessel), table.starts.get(""))) is not None:
            starts.setdefault(label_key(name), (name, table, start))
    if guessed := dict.fromkeys(table.source for _, table, _ in starts.values() if not table.states_starts):
        text = f"The inoculation times in the map are only time zero of {series(guessed)}."
        notes.append(Note("inoculation-guessed", text, "check"))
    times = {
        # Until the order of day and month is known, the time stays as the file has it.
        name: f"{start:%d.%m.%Y %H:%M:%S%z}" if table.is_ambiguous and day_first is not True else start
        for name, table, start in sorted(starts.values(), key=lambda found: natural_order(found[0]))
    }
    instants = [start.timestamp() / 3600 for _, _, start in starts.values()]
    if instants and max(instants) - min(instants) <= clocks.TOLERANCE_H:
        return {"inoculated": next(iter(times.values()))}
    shared = {"inoculated": times.pop("")} if "" in times else {}
    return shared | ({"inoculations": times} if times else {})


def _run_names(group: Group, sheet: Sheet | None) -> list[tuple[str, Survey, str]]:
    labels = group.labels()
    if sheet is None:
        return labels
    aliases = map(label_key, sheet.labels[sheet.naming([label for label, _, _ in labels])])
    names = dict(zip(aliases, sheet.labels[sheet.name], strict=True))
    return [(names.get(label_key(label), label), table, vessel) for label, table, vessel in labels]


def _entries(groups: list[Group], sheet: Sheet | None, batches: list[str], day_first: object) -> list[Entry]:
    entries: list[Entry] = []
    runs_with: dict[str, set[str]] = {"batch": {""}, "timeh": {""}}
    for group in groups:
        table, labels = group.tables[0], [label for label, _, _ in group.labels() if label]
        entry = group.place | table.settings
        if sheet and labels and sheet.naming(labels) != sheet.name:
            entry["known_as"] = one_or_list(sheet.naming(labels))
        if table.day_first is not None and table.day_first is not day_first:
            entry["day_first"] = table.day_first
        is_settled = group.signals() and not dict(questions_in(group.signals()))
        if not labels and len(batches) > 1 and "time" in entry and is_settled:
            text = f"Which run is {table.source} of?"
            entry["belongs_to"] = Question("which-run", text, (EVERY_BATCH, *batches))
        # Two files give one signal only for different runs, as when a lab has two kinds of fermenter.
        runs, signals = {label_key(name) for name, _, _ in _run_names(group, sheet)}, {}
        for name, signal in group.signals().items():
            spare = (f"{name}_{number}" for number in count(2))
            name = next(name for name in chain([name], spare) if not _meet(runs, runs_with.get(name_key(name))))
            runs_with.setdefault(name_key(name), set()).update(runs)
            signals[name] = signal
        entries.append(entry | {"signals": signals})
    return entries


def _meet(runs: set[str], others: set[str] | None) -> bool:
    return others is not None and bool(runs & others or "" in runs | others)


def _add_sheet(settings: Entry, groups: list[Group], sheet: Sheet, place: Entry) -> None:
    settings["runs"] = place | sheet.entry()
    taken = {name_key(name) for entry in settings["file"] for name in entry["signals"]}
    named = settings["runs"]["signals"].items()
    settings["runs"]["signals"] = {f"{name}_0" if name_key(name) in taken else name: column for name, column in named}
    if sheet.calibration:
        _calibrate(settings["file"], groups, *sheet.calibration)
    if reading := sheet.elapsed(INOCULATION):
        for entry, group in zip(settings["file"], groups, strict=True):
            if "time" in entry and not group.tables[0].starts:
                text = (
                    f"What did the clock of {_shown(group)} read at inoculation? "
                    f"The run sheet's {reading} serves if it is on that clock and in its unit."
                )
                entry["inoculated_at"] = Question("clock-at-inoculation", text, (reading, 0))
    if sheet.induced and "induced" not in taken:
        entry = {"batch": one_or_list(sheet.name), "time": one_or_list(sheet.induced)}
        settings["file"].append(place | entry | {"signals": {"induced": {"event": "switch"}}})


def _calibrate(entries: list[Entry], groups: list[Group], calibration: str, unit: str | Question) -> None:
    for entry, group in zip(entries, groups, strict=True):
        units = {column: unit for table in group.tables for column, unit in table.units.items()}
        pumps = {
            name: column
            for name, signal in entry["signals"].items()
            if isinstance(signal, dict) and list(signal) == ["column"] and isinstance(column := signal["column"], str)
            if _PUMP.search(name) and (is_percent(units[column]) or same_unit(units[column], "rpm"))
        }
        pumps = {name: column for name, column in pumps.items() if "feed" in name.casefold()} or pumps
        if len(pumps) == 1:
            column = entry["signals"].pop(next(iter(pumps)))["column"]
        elif pumps:
            column = Question("which-pump", f"Which pump does {calibration} calibrate?", tuple(pumps.values()))
        if pumps:
            others = {
                "feed_2" if name_key(name) == "feed" else name: signal for name, signal in entry["signals"].items()
            }
            entry["signals"] = {"feed": {"column": column, "scale": calibration, "unit": unit}} | others


def _shown(group: Group) -> str:
    path = re.sub(r"^(\.\./)+", "", group.place["path"])
    return f"{path}, {group.place['section']}" if "section" in group.place else path
