"""Recognising the run sheet, and what its columns are for."""

import re
from collections.abc import Collection
from dataclasses import dataclass
from itertools import permutations

from fermpilot.tables.columns import name_key, role_of
from fermpilot.tables.importing import clocks, names
from fermpilot.tables.importing.exports import Export, grouped, label_key
from fermpilot.tables.importing.starter.events import event_column, sample_column
from fermpilot.tables.importing.starter.text import Entry, Question, one_or_list, slug
from fermpilot.tables.units import is_amount

Calibration = tuple[str, str | Question]  # the sheet's column, and the unit of the feed that it gives

_PER_SETTING = re.compile(r"(?i)\s*(/|\bper\b)\s*(%|rpm)$")


@dataclass(frozen=True)
class Sheet:
    """`labels` has each run's label under every column, or pair of them, that tells the runs apart."""

    export: Export
    place: Entry
    labels: dict[tuple[str, ...], list[str]]

    @property
    def name(self) -> tuple[str, ...]:
        return next(iter(self.labels))

    @property
    def known(self) -> set[str]:
        return {label_key(label) for labels in self.labels.values() for label in labels}

    def naming(self, labels: Collection[str]) -> tuple[str, ...]:
        """The columns in which most of a file's labels stand."""
        keys = set(map(label_key, labels))
        return max(self.labels, key=lambda columns: len(keys.intersection(map(label_key, self.labels[columns]))))

    def moment(self, kind: names.Test) -> tuple[str, ...]:
        """The column, or the date and the time of day, at which something was done."""
        stamps, of_day = clocks.timestamp_columns(self.export), clocks.time_of_day_columns(self.export)
        if timed := [column for column in filter(kind, stamps) if clocks.has_time_of_day(self.export, column)]:
            return (timed[0],)
        dates, times = ([name for name in each if kind(name) or not names.of_a_run(name)] for each in (stamps, of_day))
        pairs = [(date, time) for date in dates for time in times if kind(date) or kind(time)]
        return max(pairs, key=lambda pair: sum(map(kind, pair)), default=())

    def elapsed(self, kind: names.Test) -> str | None:
        export = self.export
        named = (name for name in filter(kind, export.columns) if export.is_numeric(name) and any(export.labels(name)))
        return next((name for name in named if clocks.stated_unit(export, name)), None)

    @property
    def inoculated(self) -> tuple[str, ...]:
        return self.moment(names.inoculation) or self.moment(names.start)

    @property
    def induced(self) -> tuple[str, ...]:
        return self.moment(names.induction) or tuple(filter(None, [self.elapsed(names.induction)]))

    @property
    def calibration(self) -> Calibration | None:
        for column in filter(self.export.is_numeric, filter(names.calibration, self.export.columns)):
            text = f"A pump setting times {column} gives the feed in what unit?"
            unit = _PER_SETTING.sub("", self.export.unit(column)).strip("()")
            return column, unit if "/" in unit else Question("calibrated-unit", text, ("mL/h", "g/h"))
        return None

    def entry(self, taken: Collection[str]) -> Entry:
        """`taken` holds the `name_key` of the files' signals."""
        export, signals = self.export, {}
        spoken_for = {*self.name, *self.induced, self.elapsed(names.inoculation), *clocks.timestamp_columns(export)}
        for column in export.columns:
            is_aid = column in spoken_for or names.vessel(column) or role_of(column) or names.calibration(column)
            if is_aid or export.is_h_mm(column) or not any(export.labels(column)):
                continue
            is_volume = names.starting_volume(column) and is_amount(export.unit(column) or "L")
            name = "volume" if is_volume else "strain" if names.strain(column) else slug(column)
            signals[f"{name}_0" if name_key(name) in taken else name] = column
        inoculated = {"inoculated": one_or_list(self.inoculated)} if self.inoculated else {}
        return self.place | {"name": one_or_list(self.name), **inoculated, "signals": signals}


def as_sheet(export: Export, place: Entry, file_names: set[str]) -> Sheet | None:
    """A table with one row for each run, and no clock but the times at which a run's steps were taken."""
    times = [*clocks.timestamp_columns(export), *clocks.elapsed_columns(export)]
    is_told = any(names.of_a_run(column) or names.strain(column) for column in export.columns)
    has_clock = not all(names.of_a_run(column) or (is_told and export.is_timestamps(column)) for column in times)
    if has_clock or sample_column(export) or event_column(export):
        return None
    named = [
        column
        for column in export.columns
        if column not in times
        and (
            names.vessel(column)
            or name_key(column) in ("name", "id")
            or export.rows_by_label(column).keys() & file_names
        )
    ]
    # The run's own name comes before that of the vessel it ran in.
    named.sort(key=lambda column: role_of(column) is None)
    found = {columns: export.joined_labels(columns) for columns in [*permutations(named, 1), *permutations(named, 2)]}
    labels = {columns: list(each) for columns, each in found.items() if all(each) and len(grouped(each)) == len(each)}
    return Sheet(export, place, labels) if labels else None
