"""An instrument's file as named columns. A column is parsed when asked for, so a broken one harms no other."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from difflib import get_close_matches
from functools import cached_property, lru_cache, partial, reduce
from itertools import islice

import numpy as np
import pandas as pd

from fermpilot._wording import listed
from fermpilot.errors import InputError
from fermpilot.tables.columns import find_column, where
from fermpilot.tables.importing.patterns import Pattern
from fermpilot.tables.reading.cells import elapsed_hours, is_blank
from fermpilot.tables.reading.clock import looks_like_times
from fermpilot.tables.reading.grid import Cell
from fermpilot.tables.reading.layout import is_number
from fermpilot.tables.reading.values import Column, cell_text

Wanted = Mapping[str, Sequence[Cell]]


class NotInFile(InputError):
    """A column or label that this file lacks, though another run's file may have it."""


@lru_cache(maxsize=10_000)
def label_key(label: str) -> str:
    """What two spellings of one vessel or sample share: A01 is A1 and "r 2" is R2, but R1-1 is not R11."""
    return re.sub(r"[\s_.\-]+", "", re.sub(r"0*(\d+)", r"<\1>", label.casefold()))


def full_label(outer: str, inner: str) -> str:
    """Names add up, as in "week2 R1" for the reactor R1 in the folder week2."""
    return outer if label_key(outer) == label_key(inner) else f"{outer} {inner}".strip()


@dataclass(frozen=True, eq=False)
class Export:
    """`cells` holds the cells as typed, and knows each one's place in the file. `whole` is the table that it is of."""

    cells: pd.DataFrame
    delimiter: str | None
    section: str | None
    whole: "Export | None" = None
    _parsed: dict[str, Column] = field(default_factory=dict, init=False)
    _labels: dict[str, np.ndarray] = field(default_factory=dict, init=False)
    _rows: dict[str, dict[str, np.ndarray]] = field(default_factory=dict, init=False)
    _dated: dict[str, bool] = field(default_factory=dict, init=False)

    @property
    def source(self) -> str:
        return str(self.cells.attrs["source"])

    def column(self, name: str) -> str:
        """`name` may hold the wildcards of a `Pattern`, if it then fits just one column."""
        fitting = Pattern(name).among(self.cells.columns) if "{n}" in name else []
        if len(fitting) > 1:
            raise InputError(f"{self.source}: {name!r} fits {listed(fitting)}. Write {{batch}} for the vessel's name.")
        if (found := next(iter(fitting), None) or find_column(self.cells, name)) is None:
            near = get_close_matches(name, list(self.cells.columns), n=5, cutoff=0.5) or self.cells.columns
            raise NotInFile(f"{self.source} has no column {name!r}. Did you mean one of {listed(near)}?")
        return found

    def unit(self, column: str) -> str:
        return str(self.cells.attrs["units"].get(column, ""))

    def place(self, column: str | None, position: int) -> str:
        return where(self.cells, self.cells.index[position], column)

    def text(self, column: str) -> pd.DataFrame:
        table = self.cells[[]].copy()
        table[column] = self._column(column).text().array
        return table

    def labels(self, column: str) -> np.ndarray:
        """The cells as text, with "" for a blank."""
        if column not in self._labels:
            codes, cells = pd.factorize(self._cells[column])
            texts = ["" if is_blank(text) else text for text in map(cell_text, cells)]
            self._labels[column] = np.array(texts, object)[codes]
        return self._labels[column]

    def is_timestamps(self, column: str) -> bool:
        if self.whole is not None:
            return self.whole.is_timestamps(column)
        if column not in self._dated:
            cells = self._first_cells(column)
            self._dated[column] = not all(map(is_number, cells)) and looks_like_times(pd.Series(cells))
        return self._dated[column]

    def is_h_mm(self, column: str) -> bool:
        cells = self._first_cells(column)
        return 2 * sum(":" in cell and elapsed_hours(cell) is not None for cell in cells) > len(cells)

    def is_numeric(self, column: str) -> bool:
        return self._column(column).is_numeric

    def numbers(self, column: str) -> np.ndarray:
        return self._column(column).values(self.unit(column), (self.whole or self)._decimal_marks, self.delimiter).mean

    def elapsed(self, column: str) -> np.ndarray:
        """Numbers, or hours from cells such as 26:30."""
        if not self.is_h_mm(column):
            return self.numbers(column)
        hours = [elapsed_hours(label) if label else np.nan for label in self.labels(column)]
        if None in hours:
            row = hours.index(None)
            raise InputError(f"{self.place(column, row)}: {self.labels(column)[row]!r} is not a time such as 26:30.")
        return np.array(hours, float)

    def clock(self, names: Sequence[str]) -> tuple["Export", str]:
        """The column of times. A date and a time of day are joined in a new one."""
        dates, *times = map(self.column, names)
        if not times:
            return self, dates
        pairs = zip(self.labels(dates), self.labels(times[0]), strict=True)
        name = f"{dates} and {times[0]}"
        return self.with_column(name, [f"{day.removesuffix(' 00:00:00')} {time}".strip() for day, time in pairs]), name

    def with_column(self, name: str, cells: Sequence[str]) -> "Export":
        added = self.cells.copy()
        added[name] = pd.Series(cells, added.index, object)
        return Export(added, self.delimiter, self.section)

    def rows_by_label(self, column: str) -> dict[str, np.ndarray]:
        """By `label_key`, in the order of the file."""
        if column not in self._rows:
            self._rows[column] = _grouped(self.labels(column))
        return self._rows[column]

    def take(self, rows: np.ndarray) -> "Export":
        return Export(self.cells.iloc[rows], self.delimiter, self.section, self.whole or self)

    def rows_with(self, wanted: Wanted) -> np.ndarray:
        """The rows that have one of the wanted labels in each of the columns. A * in a label stands for anything."""
        found = []
        for name, labels in wanted.items():
            by_label = self.rows_by_label(self.column(name))
            keys = [label_key(cell_text(label)) for label in labels]
            keys = [
                key for pattern in keys for key in (Pattern(pattern).among(by_label) if "*" in pattern else [pattern])
            ]
            found.append(np.unique([row for key in keys for row in by_label.get(key, [])]).astype(int))
        return reduce(np.intersect1d, found) if found else np.arange(len(self.cells))

    def require_rows(self, wanted: Wanted) -> np.ndarray:
        if not len(rows := self.rows_with(wanted)):
            asked = " and ".join(f"{name} = {listed(map(cell_text, labels))}" for name, labels in wanted.items())
            held = listed(dict.fromkeys(label for name in wanted for label in self.labels(self.column(name))))
            raise NotInFile(f"{self.source} has no row with {asked}. It has {held}.")
        return rows

    def split(self, columns: Sequence[str]) -> Iterator[tuple[str, "Export"]]:
        """The rows of each label, or of each combination of labels. A row that lacks one has the label ""."""
        parts = zip(*(self.labels(self.column(name)) for name in columns), strict=True)
        labels = [" ".join(labels) if all(labels) else "" for labels in parts]
        for rows in _grouped(labels).values():
            yield labels[rows[0]], self.take(rows)

    @cached_property
    def has_numbers(self) -> bool:
        return any(is_number(cell) for cell in self.cells.head(100).to_numpy().flat)

    @cached_property
    def _cells(self) -> dict[str, np.ndarray]:
        return dict(zip(self.cells.columns, self.cells.to_numpy(object).T, strict=True))

    @cached_property
    def _decimal_marks(self) -> set[str]:
        return set().union(*(parsed.marks for parsed in map(self._column, self.cells.columns) if parsed.is_numeric))

    def _first_cells(self, column: str) -> list[str]:
        return list(islice((cell_text(cell) for cell in self._cells[column] if not is_blank(str(cell))), 20))

    def _column(self, name: str) -> Column:
        if name not in self._parsed:
            self._parsed[name] = Column(self._cells[name], partial(self.place, name))
        return self._parsed[name]


def _grouped(labels: Iterable[str]) -> dict[str, np.ndarray]:
    codes, keys = pd.factorize(np.array([label_key(label) for label in labels], object))
    return dict(zip(keys, np.split(np.argsort(codes, kind="stable"), np.cumsum(np.bincount(codes))), strict=False))
