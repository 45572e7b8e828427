"""Recognising the run sheet, and what its columns are for."""

import re
from collections.abc import Collection
from dataclasses import dataclass
from itertools import permutations

from fermpilot.tables.columns import name_key, role_of
from fermpilot.tables.importing import clocks
from fermpilot.tables.importing.exports import Export, label_key
from fermpilot.tables.importing.starter.events import INDUCTION, INOCULATION, event_column
from fermpilot.tables.importing.starter.text import Entry, Question, one_or_list, slug
from fermpilot.tables.importing.vessels import names_a_vessel, sample_columns
from fermpilot.tables.units import is_amount

_OF_A_RUN = re.compile(r"(?i)^(?!.*(since|after|post))(.*(ino[ck]|indu[ck]|start|harvest|calib)|end\b)")
_CALIBRATION = re.compile(r"(?i)calib|pump.*(factor|cal\b)")
_STARTING_VOLUME = re.compile(r"(?i)(start|initial|working).*vol|vol.*(start|initial)|^v_?0$|^volume$")
_PER_SETTING = re.compile(r"(?i)\s*(/|\bper\b)\s*(%|rpm)$")
_MOST_RUNS = 2000


@dataclass(frozen=True)
class Sheet:
    """`labels` has each run's label under every column, or pair of them, that tells the runs apart."""

    export: Export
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

    def moment(self, kind: re.Pattern[str]) -> tuple[str, ...]:
        """The column, or the date and the time of day, at which something was done."""
        export = self.export
        stamps = list(filter(kind.search, clocks.timestamp_columns(export)))
        timed = [column for column in stamps if clocks.has_time_of_day(export, column)]
        of_day = [column for column in export.cells.columns if clocks.is_time_of_day(export, column)]
        of_day = list(filter(kind.search, of_day)) or [column for column in of_day if not _OF_A_RUN.search(column)]
        dates = stamps or [column for column in clocks.timestamp_columns(export) if not _OF_A_RUN.search(column)]
        return tuple(timed[:1]) or (
            (dates[0], of_day[0]) if dates and of_day and (stamps or kind.search(of_day[0])) else ()
        )

    def elapsed(self, kind: re.Pattern[str]) -> str | None:
        named = filter(kind.search, self.export.cells.columns)
        numbers = [name for name in named if self.export.is_numeric(name) and any(self.export.labels(name))]
        return next((name for name in numbers if clocks.stated_unit(self.export, name)), None)

    @property
    def inoculated(self) -> tuple[str, ...]:
        return self.moment(INOCULATION) or self.moment(re.compile(r"(?i)^(?!.*(feed|indu)).*start|^date|^time"))

    @property
    def induced(self) -> tuple[str, ...]:
        return self.moment(INDUCTION) or tuple(filter(None, [self.elapsed(INDUCTION)]))

    @property
    def calibration(self) -> tuple[str, str | Question] | None:
        """The column, and the unit of the feed that it gives."""
        for column in filter(_CALIBRATION.search, self.export.cells.columns):
            if self.export.is_numeric(column):
                text = f"A pump setting times {column} gives the feed in what unit?"
                unit = _PER_SETTING.sub("", self.export.unit(column)).strip("()")
                return column, unit if "/" in unit else Question("calibrated-unit", text, ("mL/h", "g/h"))
        return None

    def entry(self) -> Entry:
        export, signals = self.export, {}
        spoken_for = {*self.name, *self.induced, self.elapsed(INOCULATION), *clocks.timestamp_columns(export)}
        for column in export.cells.columns:
            is_aid = column in spoken_for or names_a_vessel(column) or role_of(column) or _CALIBRATION.search(column)
            if is_aid or export.is_h_mm(column) or not any(export.labels(column)):
                continue
            is_volume = _STARTING_VOLUME.search(column) and (is_amount(export.unit(column)) or not export.unit(column))
            signals["volume" if is_volume else "strain" if name_key(column) == "strain" else slug(column)] = column
        inoculated = {"inoculated": one_or_list(self.inoculated)} if self.inoculated else {}
        return {"name": one_or_list(self.name), **inoculated, "signals": signals}


def as_sheet(export: Export, file_names: Collection[str]) -> Sheet | None:
    """A table with one row for each run, and no clock but the times at which a run's steps were taken."""
    columns = list(export.cells.columns)
    if len(export.cells) > _MOST_RUNS or sample_columns(export) or event_column(export):
        return None
    times = [*clocks.timestamp_columns(export), *clocks.elapsed_columns(export)]
    is_told = any(_OF_A_RUN.search(column) or name_key(column) == "strain" for column in columns)
    if not all(_OF_A_RUN.search(column) or (is_told and export.is_timestamps(column)) for column in times):
        return None
    named = [
        column
        for column in columns
        if column not in times
        and (
            names_a_vessel(column)
            or name_key(column) in ("name", "id")
            or set(export.rows_by_label(column)) & {*file_names}
        )
    ]
    # The run's own name comes before that of the vessel it ran in.
    named.sort(key=lambda column: role_of(column) is None)
    labels = {}
    for names in [*permutations(named, 1), *permutations(named, 2)]:
        found = [label for label, _ in export.split(names) if label]
        if len(found) == len(export.cells):
            labels[names] = found
    return Sheet(export, labels) if labels else None
