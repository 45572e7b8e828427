"""What one table holds, and the entry of a map that would read it."""

import re
from collections.abc import Collection
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import pandas as pd

from fermpilot._wording import listed
from fermpilot.errors import InputError
from fermpilot.notes import Note
from fermpilot.tables.columns import name_key, role_of
from fermpilot.tables.display import show_number
from fermpilot.tables.importing import clocks
from fermpilot.tables.importing.exports import Export, label_key
from fermpilot.tables.importing.patterns import BATCH, Pattern
from fermpilot.tables.importing.readings import factors, unit_column
from fermpilot.tables.importing.starter import events, wide
from fermpilot.tables.importing.starter.clock import FoundClock, find_clock, is_ambiguous, time_zero
from fermpilot.tables.importing.starter.signals import BLANK, DILUTION, Numbers, look_like_vessels, propose_signals
from fermpilot.tables.importing.starter.text import Entry, Question, one_or_list, slug
from fermpilot.tables.importing.vessels import Vessels, find_vessels, names_a_vessel, sample_columns
from fermpilot.tables.reading.clock import possible_times

_YES = ("yes", "y", "true", "on", "x", "ja")
_COUNTER = re.compile(r"(?i)rep(licate)?[ _.]*(no|nr|#)?\.?|no\.?|nr\.?|#|id|index|cycle")
_RUN_AND_SAMPLE = re.compile(r"(?P<run>.+)(?P<rest>[-_ ][A-Za-z]*)\d+")


@dataclass
class Survey:
    """It outlives the table's cells, of which a hundred logs would fill the memory."""

    path: Path
    section: str | None
    source: str
    size: int
    settings: Entry = field(default_factory=dict)
    signals: Entry = field(default_factory=dict)
    columns: list[dict[str, str]] = field(default_factory=list)  # column, unit and holds
    ranges: dict[str, set[float]] = field(default_factory=dict)  # the extremes of each column, as the map writes it
    units: dict[str, str] = field(default_factory=dict)
    vessels: list[str] = field(default_factory=list)
    samples: set[str] = field(default_factory=set)
    skip: list[str] = field(default_factory=list)
    span: tuple[float, float, float] | None = None  # the first time, the last, and the longest step
    starts: dict[str, pd.Timestamp] = field(default_factory=dict)  # by vessel; read day-first if `is_ambiguous`
    states_starts: bool = False
    day_first: bool | None = None
    is_ambiguous: bool = False
    notes: list[Note] = field(default_factory=list)


def survey_table(path: Path, section: str | None, export: Export, known: Collection[str]) -> Survey:
    """`known` holds the `label_key` of the runs that other files name."""
    survey = Survey(path, section, export.source, export.cells.size)
    sample = next(iter(sample_columns(export)), None)
    clock = find_clock(export, sample is not None)
    export, happening = clock.export, events.event_column(export)
    variable = events.variable_column(export)
    hours = _hours(clock, sample)
    roles = dict.fromkeys(clock.used, "time") | {happening: "event", variable: "variable"}
    export, vessels = _by_rows(survey, export, hours, sample, variable, roles, known)
    roles |= {sample: "sample"} | dict.fromkeys(vessels, "batch")
    if sample and sample not in vessels:
        survey.settings["sample"], survey.samples = sample, set(export.rows_by_label(sample))
    survey.settings |= clock.settings
    groups = dict(export.split(vessels)) if vessels else {"": export}
    survey.vessels = [label for label in groups if label and not BLANK.match(label)]
    first = max(groups.values(), key=lambda rows: len(rows.cells))
    readings = _describe(survey, export, roles)
    amounts = happening and events.amount_column(export, happening, readings)
    readings = [column for column in readings if column != amounts and not _COUNTER.fullmatch(column)]
    written = _by_columns(survey, export, readings, roles, known)
    blanks = _blank_rows(export, [*vessels, *filter(None, [sample])])
    rows = export.cells.index.get_indexer(first.cells.index)
    columns = [
        Numbers(name, export.unit(column), _numbers(export, column)[rows], hours[rows])
        for name, column in written.items()
    ]
    unnamed = slug(re.sub(r"(?i)(?<![a-z\d])\d+|(?<=plate|sheet)\d+", "", section or path.stem)) or "signal"
    survey.signals = propose_signals(export, columns, blanks, unnamed)
    if variable:
        survey.signals = _in_long_form(survey.signals, export, variable)
    survey.signals |= _from_words(export, groups, roles)
    if not survey.vessels and look_like_vessels(columns):
        text = (
            f"{export.source}: {listed(written)} start alike and run alike. If each is a vessel, replace their lines "
            f'in the map with one such as signals.biomass = "{BATCH}".'
        )
        survey.notes.append(Note("columns-alike", text, "check"))
    if happening:
        found, notes = events.event_signals(export, happening, wide.without_vessel(happening), amounts)
        survey.signals, survey.notes = survey.signals | found, survey.notes + notes
    if clock.column and not np.isnan(hours).all():
        times = np.unique(hours[~np.isnan(hours)])
        survey.span = times[0], times[-1], np.diff(times).max(initial=0)
        if export.is_timestamps(clock.column):
            _read_starts(survey, export, clock.column, groups, happening)
    return survey


def _hours(clock: FoundClock, sample: str | None) -> np.ndarray:
    if clock.column:
        return clocks.rough_hours(clock.export, clock.column)
    order = clock.export.labels(sample) if sample else clock.export.cells.index.to_numpy()
    return pd.factorize(order)[0].astype(float)


def _by_rows(
    survey: Survey,
    export: Export,
    hours: np.ndarray,
    sample: str | None,
    variable: str | None,
    roles: dict[str | None, str],
    known: Collection[str],
) -> tuple[Export, tuple[str, ...]]:
    """The columns that name each row's vessel. Under a question, they are its first choice."""
    ignored, is_timed = set(filter(None, roles)), "time" in roles.values()
    rows = max(export.rows_by_label(variable).values(), key=len) if variable else np.arange(len(hours))
    found = find_vessels(export.take(rows) if variable else export, hours[rows], ignored)
    free = [column for column in export.cells.columns if column not in ignored]
    columns, rivals = found.columns, found.rivals
    if not columns and (told := [column for column in free if _holds_known(export, column, known)]):
        columns, rivals = (told[0],), ()
    elif not columns and len(ignored - {variable}) > list(roles.values()).count("time"):
        # A list of events may have just one row for a run.
        columns = tuple(name for name in free if _is_run(export, name))[:1]
        rivals = ()
    if not columns and not rivals and sample and is_timed and (form := _run_in_sample(export, sample)):
        names = Pattern(form).among(set(export.labels(sample)))
        split = export.with_column(BATCH, [names.get(label, "") for label in export.labels(sample)])
        if find_vessels(split, hours, {*export.cells.columns}).columns:
            survey.settings |= {"batch": sample, "written_as": form}
            return split, (BATCH,)
    if rivals and is_timed:
        text = f"Which column of {export.source} names the vessel? It may be {listed(rivals)}, or none."
        choices = (*rivals, *([list(rivals)] if len(rivals) > 1 else []), False)
        survey.settings["batch"] = Question("which-vessel", text, choices)
        return export, rivals[:1]
    if columns:
        survey.settings["batch"] = one_or_list(columns)
        if not all(names_a_vessel(name) or _holds_known(export, name, known) for name in columns):
            text = f"{export.source}: each {columns[0]} has a series of its own, and was taken for a vessel."
            survey.notes.append(Note("vessels-by-data", text, "check"))
    elif find_vessels(export, hours, ignored) != Vessels():
        survey.settings["batch"] = False
    return export, columns


def _is_run(export: Export, column: str) -> bool:
    return names_a_vessel(column) and column != unit_column(export) and len(export.rows_by_label(column)) > 1


def _holds_known(export: Export, column: str, known: Collection[str]) -> bool:
    if not known or (export.is_numeric(column) and not names_a_vessel(column)):
        return False
    labels = set(export.rows_by_label(column)) - {""}
    return 2 * sum(label in known for label in labels) > len(labels)


def _run_in_sample(export: Export, sample: str) -> str | None:
    """ "{batch}_S{n}" for samples such as R1_S4."""
    matches = [_RUN_AND_SAMPLE.fullmatch(label) for label in export.labels(sample) if label and not BLANK.match(label)]
    forms = {match and match["rest"] for match in matches}
    return f"{BATCH}{forms.pop()}{{n}}" if len(forms) == 1 and None not in forms else None


def _describe(survey: Survey, export: Export, roles: dict[str | None, str]) -> list[str]:
    """Lists the columns, and returns those of numbers."""
    readings: list[str] = []
    for column in export.cells.columns.drop(BATCH, errors="ignore"):
        role, holds = roles.get(column, ""), ""
        if not role and not export.is_numeric(column) and not DILUTION.search(column):
            holds = "text"
        elif not role:
            try:
                values = pd.Series(_numbers(export, column)).dropna()
            except InputError as error:
                survey.notes.append(Note("unreadable-column", f"Left out of the map: {error}", "check"))
                holds = "numbers, some unreadable"
            else:
                low, high = show_number(values.min()), show_number(values.max())
                holds = f"{len(values)} values from {low} to {high}" if values.nunique() > 1 else f"always {low}"
                holds, readings = (holds, [*readings, column]) if len(values) else ("nothing", readings)
        survey.columns.append({"column": column, "unit": export.unit(column), "holds": holds or role})
    return readings


def _numbers(export: Export, column: str) -> np.ndarray:
    return factors(export, column) if DILUTION.search(column) else export.numbers(column)


def _by_columns(
    survey: Survey, export: Export, readings: list[str], roles: dict[str | None, str], known: Collection[str]
) -> dict[str, str]:
    """For each column as the map will write it, the first that it stands for."""
    vessels = {} if survey.vessels else wide.vessels_of_columns([c for c in readings if not BLANK.search(c)], known)
    written: dict[str, str] = {}
    for column in readings:
        name = vessels[column][0] if column in vessels else wide.without_vessel(column)
        written.setdefault(name, column)
        values = _numbers(export, column)
        survey.ranges.setdefault(name, set()).update((np.nanmin(values), np.nanmax(values)))
        survey.units[name] = export.unit(column)
    if vessels:
        survey.vessels = list(dict.fromkeys(label for _, label in vessels.values()))
        others = [column for column in export.cells.columns if column not in vessels and column not in roles]
        fitting = (label for name in written if BATCH in name for label in Pattern(name).among(others).values())
        survey.skip = [label for label in fitting if label not in survey.vessels and not BLANK.search(label)]
    return written


def _blank_rows(export: Export, columns: list[str]) -> Entry | None:
    for column in columns:
        if column != BATCH and (blanks := list(filter(BLANK.match, dict.fromkeys(export.labels(column))))):
            return {column: one_or_list(blanks)}
    return None


def _from_words(export: Export, groups: dict[str, Export], roles: dict[str | None, str]) -> Entry:
    """A text that holds for each vessel, as a strain does, and an induction marked with yes and no."""
    signals = Entry()
    for column in export.cells.columns:
        if column in roles or export.is_numeric(column) or role_of(column) or column == unit_column(export):
            continue
        marks = [label for label in dict.fromkeys(export.labels(column)) if label.casefold() in _YES]
        tells_apart = len(groups) > 1 and len(export.rows_by_label(column)) > 1 and column not in sample_columns(export)
        if marks and events.INDUCTION.search(column):
            signals["induced"] = {"event": "switch", "only": {column: one_or_list(marks)}}
        elif (tells_apart or name_key(column) == "strain") and all(
            len(set(rows.labels(column)) - {""}) == 1 for label, rows in groups.items() if label or len(groups) == 1
        ):
            signals["strain" if name_key(column) == "strain" else slug(column)] = {"column": column, "text": True}
    return signals


def _in_long_form(signals: Entry, export: Export, variable: str) -> Entry:
    labels = [export.labels(variable)[rows[0]] for key, rows in export.rows_by_label(variable).items() if key]
    return {
        slug(label if len(signals) == 1 and not label.isdigit() else f"{name} {label}"): entry
        | {"only": {variable: label}}
        for name, entry in signals.items()
        if isinstance(entry, dict)
        for label in labels
    }


def _read_starts(survey: Survey, export: Export, column: str, groups: dict[str, Export], happening: str | None) -> None:
    if is_ambiguous(export, column) or len(possible_times(export.text(column), column)) == 1:
        survey.day_first = clocks.proven_day_first(export, column)
        survey.is_ambiguous = survey.day_first is None
    for label, rows in groups.items():
        stated = [bool(events.INOCULATION.search(event)) for event in rows.labels(happening)] if happening else []
        if any(stated):
            rows, survey.states_starts = rows.take(np.flatnonzero(stated)), True
        if any(rows.labels(column)):
            survey.starts[label_key(label)], notes = time_zero(rows, column, survey.day_first is not False)
            survey.notes += notes
