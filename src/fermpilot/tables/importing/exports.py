"""An instrument's file as named columns. A column is parsed when asked for, so a broken one harms no other."""

import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from difflib import get_close_matches
from functools import cached_property, lru_cache, partial, reduce, wraps
from itertools import islice
from typing import Any, TypeVar, cast

import numpy as np
import pandas as pd

from fermpilot._wording import listed
from fermpilot.errors import InputError
from fermpilot.tables.columns import find_column, names_a_category, source_of, unit_of, where
from fermpilot.tables.importing import names
from fermpilot.tables.importing.patterns import Pattern
from fermpilot.tables.reading.cells import elapsed_hours, is_blank
from fermpilot.tables.reading.clock import looks_like_times, possible_times
from fermpilot.tables.reading.grid import Cell
from fermpilot.tables.reading.layout import is_number
from fermpilot.tables.reading.values import Column, cell_text

Wanted = Mapping[str, Sequence[Cell]]
Function = TypeVar("Function", bound=Callable[..., Any])

MOST_RUNS = 5000
SPREADSHEET_DAY_ZERO = pd.Timestamp("1899-12-30")
# Timestamps of this century that are saved as counts: their form, their unit and their zero.
_COUNTS = (
    (r"(3[6-9]|[45]\d)\d{3}", pd.Timedelta(days=1), SPREADSHEET_DAY_ZERO),
    (r"[12]\d{9}", pd.Timedelta(seconds=1), pd.Timestamp(0, tz="UTC")),
    (r"[12]\d{12}", pd.Timedelta(milliseconds=1), pd.Timestamp(0, tz="UTC")),
)
_LONGEST_SERIES = pd.Timedelta(days=2000)  # as seconds, so many days would cover only half an hour


class NotInFile(InputError):
    """A column or label that this file lacks, though another run's file may have it."""


@lru_cache(maxsize=10_000)
def label_key(label: str) -> str:
    """What two spellings of one vessel or sample share: A01 is A1 and "r 2" is R2, but R1-1 is not R11."""
    return re.sub(r"[\s_.\-]+", "", re.sub(r"0*(\d+)", r"<\1>", label.casefold()))


def full_label(outer: str, inner: str) -> str:
    """Names add up, as in "week2 R1" for the reactor R1 in the folder week2."""
    return outer if label_key(outer) == label_key(inner) else f"{outer} {inner}".strip()


def grouped(labels: np.ndarray) -> dict[str, np.ndarray]:
    """The positions of each `label_key`, in the order of the file."""
    codes, distinct = pd.factorize(labels)
    merged, keys = pd.factorize(np.array([label_key(label) for label in distinct], object))
    codes = merged[codes]
    return dict(zip(keys, np.split(np.argsort(codes, kind="stable"), np.cumsum(np.bincount(codes))), strict=False))


def per_column(function: Function) -> Function:
    """A cache for a function of an export and a column, which lasts only as long as the export."""

    @wraps(function)
    def cached(export: "Export", column: str) -> Any:
        if (function, column) not in export.results:
            export.results[function, column] = function(export, column)
        return export.results[function, column]

    return cast(Function, cached)


@dataclass(frozen=True, eq=False)
class Export:
    """Some `rows` of a file's table. `head` has its names and units, and `cells` all of its cells as typed."""

    head: pd.DataFrame
    cells: dict[str, np.ndarray]
    rows: np.ndarray
    delimiter: str | None
    section: str | None
    taken_from: "Export | None" = None
    results: dict[object, Any] = field(default_factory=dict, init=False)

    @property
    def source(self) -> str:
        return source_of(self.head)

    @property
    def columns(self) -> list[str]:
        return self.head.columns.tolist()

    @property
    def whole(self) -> "Export":
        return self.taken_from or self

    def take(self, rows: np.ndarray) -> "Export":
        return replace(self, rows=self.rows[rows], taken_from=self.whole)

    def column(self, name: str) -> str:
        """`name` may hold the wildcards of a `Pattern`, if it then fits just one column."""
        fitting = Pattern(name).among(self.columns) if "{n}" in name else []
        if len(fitting) > 1:
            raise InputError(f"{self.source}: {name!r} fits {listed(fitting)}. Write {{batch}} for the vessel's name.")
        if (found := next(iter(fitting), None) or find_column(self.head, name)) is None:
            near = get_close_matches(name, self.columns, n=5, cutoff=0.5) or self.columns
            raise NotInFile(f"{self.source} has no column {name!r}. Did you mean one of {listed(near)}?")
        return found

    def clock(self, parts: Sequence[str]) -> str:
        """The column of times. A date and a time of day are joined in a new one, which `columns` doesn't list."""
        columns = [self.column(name) for name in parts]
        if (name := " and ".join(columns)) not in self.cells:
            pairs = zip(*map(self.whole.labels, columns), strict=True)
            self.cells[name] = np.array([f"{d.removesuffix(' 00:00:00')} {time}".strip() for d, time in pairs], object)
        return name

    def unit(self, column: str) -> str:
        return unit_of(self.head, column)

    def place(self, column: str | None, position: int) -> str:
        return _place(self.head, self.rows, column, position)

    @per_column
    def labels(self, column: str) -> np.ndarray:
        """The cells as text, with "" for a blank."""
        codes, cells = pd.factorize(self.cells[column][self.rows])
        return np.array(["" if is_blank(text) else text for text in map(cell_text, cells)], object)[codes]

    @per_column
    def rows_by_label(self, column: str) -> dict[str, np.ndarray]:
        return grouped(self.labels(column))

    def rows_with(self, wanted: Wanted) -> np.ndarray:
        """The rows that have one of the wanted labels in each of the columns. A * in a label stands for anything."""
        found = []
        for name, labels in wanted.items():
            by_label = self.rows_by_label(self.column(name))
            keys = {key for label in labels for key in Pattern(label_key(cell_text(label))).among(by_label)}
            found.append(np.sort([row for key in keys for row in by_label[key]]).astype(int))
        return reduce(np.intersect1d, found) if found else np.arange(len(self.rows))

    def require_rows(self, wanted: Wanted) -> np.ndarray:
        if not len(rows := self.rows_with(wanted)):
            asked = " and ".join(f"{name} = {listed(map(cell_text, labels))}" for name, labels in wanted.items())
            held = listed(dict.fromkeys(label for name in wanted for label in self.labels(self.column(name))))
            raise NotInFile(f"{self.source} has no row with {asked}. It has {held}.")
        return rows

    def joined_labels(self, columns: Iterable[str]) -> np.ndarray:
        """Each row's label by all the columns, or "" if it lacks one."""
        parts = zip(*(self.labels(self.column(name)) for name in columns), strict=True)
        return np.array([" ".join(labels) if all(labels) else "" for labels in parts], object)

    def split(self, labels: np.ndarray) -> dict[str, "Export"]:
        """`labels` has one for each row."""
        if len(set(labels)) > MOST_RUNS:
            raise InputError(f"{self.source} names more than the limit of {MOST_RUNS:,} runs.")
        return {labels[rows[0]]: self.take(rows) for rows in grouped(labels).values()}

    @cached_property
    def has_numbers(self) -> bool:
        return any(is_number(cell) for cells in self.cells.values() for cell in cells[:100])

    def is_numeric(self, column: str) -> bool:
        is_text = names_a_category(column, self.unit(column)) or self.whole._is_dated(column)
        return not is_text and self._parsed(column).is_numeric

    def numbers(self, column: str) -> np.ndarray:
        parsed = self._parsed(column)
        return parsed.values(self.unit(column), parsed.marks or self.whole._decimal_marks, self.delimiter).mean

    def is_h_mm(self, column: str) -> bool:
        cells = self._first_cells(column)
        return 2 * sum(":" in cell and elapsed_hours(cell) is not None for cell in cells) > len(cells)

    def elapsed(self, column: str) -> np.ndarray:
        """Numbers, or hours from cells such as 26:30."""
        if not self.is_h_mm(column):
            return self.numbers(column)
        hours = [elapsed_hours(label) if label else np.nan for label in self.labels(column)]
        if None in hours:
            row = hours.index(None)
            raise InputError(f"{self.place(column, row)}: {self.labels(column)[row]!r} is not a time such as 26:30.")
        return np.array(hours, float)

    def is_timestamps(self, column: str) -> bool:
        return self.whole._is_dated(column) or self.whole._counted_times(column) is not None

    @per_column
    def stamps(self, column: str) -> pd.DataFrame:
        """Timestamps as text, in a table that knows their places."""
        counted = self.whole._counted_times(column)
        text = self.labels(column) if counted is None else counted[self.rows]
        table = pd.Series(text, self.rows, "str").mask(text == "").to_frame(column)
        table.attrs = {"source": self.source, "rows": self.head.attrs["rows"]}
        return table

    @per_column
    def times(self, column: str) -> dict[bool | None, pd.Series]:
        """As `possible_times` gives them for the whole table."""
        if self.taken_from:
            return {order: times.iloc[self.rows] for order, times in self.whole.times(column).items()}
        return possible_times(self.stamps(column), column)

    @per_column
    def _is_dated(self, column: str) -> bool:
        cells = self._first_cells(column)
        return not all(map(is_number, cells)) and looks_like_times(pd.Series(cells))

    @per_column
    def _counted_times(self, column: str) -> np.ndarray | None:
        """As text, if they are saved as a spreadsheet's days, such as 45355.34, or as Unix time."""
        if self.unit(column) or not names.date(column):
            return None
        for form, unit, zero in _COUNTS:
            if re.fullmatch(rf"{form}([.,]\d+)?", next(iter(self._first_cells(column)), "")):
                counts = pd.Series(self.numbers(column))
                if counts.max() - counts.min() < _LONGEST_SERIES / unit:
                    times = (zero + pd.to_timedelta(counts * unit.total_seconds(), "s")).dt.round("s")
                    return times.dt.strftime("%Y-%m-%d %H:%M:%S%z").fillna("").to_numpy(object)
        return None

    @cached_property
    def _decimal_marks(self) -> set[str]:
        return set().union(*(self._parsed(column).marks for column in filter(self.is_numeric, self.columns)))

    @per_column
    def _first_cells(self, column: str) -> list[str]:
        cells = (cell_text(self.cells[column][row]) for row in self.rows)
        return list(islice((cell for cell in cells if not is_blank(cell)), 20))

    @per_column
    def _parsed(self, column: str) -> Column:
        return Column(self.cells[column][self.rows], partial(_place, self.head, self.rows, column))


def _place(head: pd.DataFrame, rows: np.ndarray, column: str | None, position: int) -> str:
    return where(head, rows[position], column)
