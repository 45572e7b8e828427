"""What one table holds, and the entry of a map that would read it."""

import re
from collections.abc import Collection
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import pandas as pd

from fermpilot._wording import listed, series
from fermpilot.errors import InputError
from fermpilot.notes import Note
from fermpilot.tables.columns import role_of
from fermpilot.tables.display import show_number
from fermpilot.tables.importing import clocks, names
from fermpilot.tables.importing.exports import Export, label_key
from fermpilot.tables.importing.patterns import BATCH, Pattern
from fermpilot.tables.importing.readings import factors, unit_column
from fermpilot.tables.importing.starter import events, vessels
from fermpilot.tables.importing.starter.clock import find_clock, time_zero
from fermpilot.tables.importing.starter.sheet import Sheet
from fermpilot.tables.importing.starter.signals import Numbers, look_like_vessels, propose_signals
from fermpilot.tables.importing.starter.text import Entry, one_or_list, slug
from fermpilot.tables.importing.vessels import vessel_labels

_YES = ("yes", "y", "true", "on", "x", "ja")


@dataclass(eq=False)
class Survey:
    """It outlives the table's cells, of which a hundred logs would fill the memory. `place` is how a map finds it."""

    file: Path
    place: Entry
    size: int
    settings: Entry = field(default_factory=dict)
    signals: Entry = field(default_factory=dict)
    columns: list[dict[str, str]] = field(default_factory=list)  # column, unit and holds
    extremes: dict[str, set[float]] = field(default_factory=dict)  # of each column, as the map writes it
    vessels: list[str] = field(default_factory=list)
    samples: set[str] = field(default_factory=set)
    skip: list[str] = field(default_factory=list)
    span: tuple[float, float, float] | None = None  # the first time, the last, and the usual step
    orders: list[bool] = field(default_factory=list)  # the possible values of day_first
    starts: dict[str, pd.Timestamp] = field(default_factory=dict)  # by vessel, in the first of those orders
    states_starts: bool = False
    notes: list[Note] = field(default_factory=list)

    @property
    def source(self) -> str:
        return self.file.name


def survey_table(file: Path, place: Entry, export: Export, known: Collection[str], sheet: Sheet | None) -> Survey:
    """`known` holds the `label_key` of the runs that other files name."""
    survey = Survey(file, place, len(export.rows) * len(export.columns))
    sample, event, variable = events.sample_column(export), events.event_column(export), events.variable_column(export)
    clock, clock_settings = find_clock(export, sample is not None)
    times = [*clocks.timestamp_columns(export), *clocks.elapsed_columns(export), *clocks.time_of_day_columns(export)]
    roles = dict.fromkeys(times, "time")
    roles |= {name: role for role, name in {"sample": sample, "event": event, "variable": variable}.items() if name}
    order = export.labels(sample) if sample else export.rows
    hours = clocks.rough_hours(export, clock) if clock else pd.factorize(order)[0].astype(float)

    # Whose each row is
    by, survey.settings = vessels.by_rows(export, hours, roles, known)
    roles |= dict.fromkeys(by, "batch")
    groups = export.split(vessel_labels(export, by, survey.settings.get("written_as"))) if by else {"": export}
    survey.vessels = [label for label in groups if label and not names.blank(label)]
    if not all(map(names.vessel, by)) and not any(label_key(label) in known for label in survey.vessels):
        text = f"{export.source}: the vessels were told apart by {series(by)}, as {listed(survey.vessels, 3)}."
        survey.notes.append(Note("vessels-by-data", text, "check"))
    if sample and (sample not in by or "written_as" in survey.settings):
        survey.settings["sample"], survey.samples = sample, set(export.rows_by_label(sample))
    survey.settings |= clock_settings

    # What each column is
    numbers = _described(survey, export, roles)
    amounts = event and events.amount_column(export, event, list(numbers))
    numbers = {column: values for column, values in numbers.items() if column != amounts and not names.counter(column)}
    rows = max(groups.values(), key=lambda group: len(group.rows)).rows
    columns = [
        Numbers(name, export.unit(column), numbers[column][rows], hours[rows])
        for name, column in _as_written(survey, export, numbers, roles, known).items()
    ]
    unnamed = slug(re.sub(r"(?i)(?<!od)(?<!\d)\d+", "", place.get("section", file.stem))) or "signal"
    blanks = _blank_rows(export, [*by, *filter(None, [sample])])
    survey.signals = propose_signals(export.source, columns, blanks, unnamed, sheet.calibration if sheet else None)
    if variable:
        survey.signals = events.in_long_form(survey.signals, export, variable)
    survey.signals |= _from_words(export, groups, roles)
    if event:
        found, notes = events.event_signals(export, event, amounts)
        survey.signals, survey.notes = survey.signals | found, survey.notes + notes
    if not survey.vessels and look_like_vessels(columns):
        text = (
            f"{export.source}: {listed(numbers)} start alike and run alike. If each is a vessel, replace their lines "
            f'in the map with one such as signals.biomass = "{BATCH}".'
        )
        survey.notes.append(Note("columns-alike", text, "check"))

    # When each vessel ran
    if clock and len(distinct := np.unique(hours[~np.isnan(hours)])):
        survey.span = distinct[0], distinct[-1], np.median(np.diff(distinct)) if len(distinct) > 1 else 0
        if export.is_timestamps(clock):
            _read_starts(survey, clocks.possible_orders(export, clock), clock, groups, event)
    return survey


def _described(survey: Survey, export: Export, roles: dict[str, str]) -> dict[str, np.ndarray]:
    """Lists what each column holds, and returns those of numbers."""
    numbers = {}
    for column in export.columns:
        holds = roles.get(column) or ("text" if any(export.labels(column)) else "nothing")
        if holds == "text" and (export.is_numeric(column) or names.dilution(column)):
            try:
                numbers[column] = factors(export, column) if names.dilution(column) else export.numbers(column)
            except InputError as error:
                if names.dilution(column) or names.blank(column):  # The assays would be wrong without it.
                    raise
                survey.notes.append(Note("unreadable-column", f"Left out of the map: {error}", "check"))
                holds = "numbers, some unreadable"
            else:
                values = numbers[column][~np.isnan(numbers[column])]
                low, high = show_number(values.min()), show_number(values.max())
                holds = f"{len(values)} values from {low} to {high}" if np.ptp(values) else f"always {low}"
        survey.columns.append({"column": column, "unit": export.unit(column), "holds": holds})
    return numbers


def _as_written(
    survey: Survey, export: Export, numbers: dict[str, np.ndarray], roles: dict[str, str], known: Collection[str]
) -> dict[str, str]:
    """For each column as the map will write it, the first that it stands for."""
    wide = {} if survey.vessels else vessels.by_columns([name for name in numbers if not names.blank(name)], known)
    written: dict[str, str] = {}
    for column, values in numbers.items():
        name = wide[column][0] if column in wide else vessels.without_vessel(column)
        written.setdefault(name, column)
        survey.extremes.setdefault(name, set()).update((np.nanmin(values), np.nanmax(values)))
    if wide:
        survey.vessels = list(dict.fromkeys(label for _, label in wide.values()))
        others = [column for column in export.columns if column not in wide and column not in roles]
        fitting = (label for name in written if BATCH in name for label in Pattern(name).among(others).values())
        survey.skip = [label for label in fitting if label not in survey.vessels and not names.blank(label)]
    return written


def _blank_rows(export: Export, columns: list[str]) -> Entry | None:
    blanks = {column: list(filter(names.blank, dict.fromkeys(export.labels(column)))) for column in columns}
    return next(({column: one_or_list(labels)} for column, labels in blanks.items() if labels), None)


def _from_words(export: Export, groups: dict[str, Export], roles: dict[str, str]) -> Entry:
    """A text that holds for each vessel, as a strain does, and an induction marked with yes and no."""
    signals = Entry()
    for column in export.columns:
        is_label = roles.get(column, "batch") != "batch" or (column in roles and names.vessel(column))
        if is_label or export.is_numeric(column) or role_of(column) or column == unit_column(export):
            continue
        labels = list(filter(None, dict.fromkeys(export.labels(column))))
        marks = [label for label in labels if label.casefold() in _YES]
        tells_apart = 1 < len(labels) <= len(groups) - (column in roles)
        if marks and names.induction(column):
            signals["induced"] = {"event": "switch", "only": {column: one_or_list(marks)}}
        elif (tells_apart or names.strain(column)) and all(
            len(set(rows.labels(column)) - {""}) == 1 for label, rows in groups.items() if label or len(groups) == 1
        ):
            signals["strain" if names.strain(column) else slug(column)] = {"column": column, "text": True}
    return signals


def _read_starts(survey: Survey, orders: list[bool], clock: str, groups: dict[str, Export], event: str | None) -> None:
    survey.orders = orders
    for label, rows in groups.items():
        if event and any(stated := list(map(names.inoculation, rows.labels(event)))):
            rows, survey.states_starts = rows.take(np.flatnonzero(stated)), True
        if any(rows.labels(clock)):
            survey.starts[label_key(label)] = time_zero(rows, clock, orders != [False])
