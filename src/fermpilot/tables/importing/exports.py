"""An instrument's file as named columns. A column is parsed when asked for, so a broken one harms no other."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from difflib import get_close_matches
from functools import cached_property, lru_cache, partial
from itertools import islice
from pathlib import Path

import numpy as np
import pandas as pd

from fermpilot._wording import listed
from fermpilot.errors import InputError
from fermpilot.tables.columns import find_column, where
from fermpilot.tables.files import PathLike, decode, read_bytes
from fermpilot.tables.reading.cells import elapsed_hours, is_blank
from fermpilot.tables.reading.clock import looks_like_times
from fermpilot.tables.reading.grid import Cell, Grid, read_grids, text_grid
from fermpilot.tables.reading.layout import Layout, find_layout, is_number
from fermpilot.tables.reading.reader import Header, body_columns, distinct_headers, empty_table, layout_headers
from fermpilot.tables.reading.values import Column, cell_text
from fermpilot.tables.units import split_unit, unit_in_cell

_DASGIP_TRACK = re.compile(r'^"\[(TrackData\d+)\]"\s*?\n(.*?)(?=^"\[|\Z)', re.MULTILINE | re.DOTALL)
_SPREADSHEET_DAY_ZERO = pd.Timestamp("1899-12-30")


@lru_cache(maxsize=10_000)
def label_key(label: str) -> str:
    """What two spellings of one vessel or sample share: A01 is A1 and "r 2" is R2, but R1-1 is not R11."""
    return re.sub(r"[\s_.\-]+", "", re.sub(r"0*(\d+)", r"<\1>", label.casefold()))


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
        if (found := find_column(self.cells, name)) is None:
            near = get_close_matches(name, list(self.cells.columns), n=5, cutoff=0.5) or self.cells.columns
            raise InputError(f"{self.source} has no column {name!r}. Did you mean one of {listed(near)}?")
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
            self._labels[column] = np.array(["" if is_blank(text) else text for text in map(cell_text, cells)], object)[
                codes
            ]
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

    def with_time_of_day(self, dates: str, times: str) -> tuple["Export", str]:
        """With a column of timestamps made of the two, and that column's name."""
        name, days = f"{dates} and {times}", [day.removesuffix(" 00:00:00") for day in self.labels(dates)]
        cells = self.cells.copy()
        cells[name] = [
            f"{day} {time}" if day and time else "" for day, time in zip(days, self.labels(times), strict=True)
        ]
        return Export(cells.astype(object), self.delimiter, self.section), name

    def rows_by_label(self, column: str) -> dict[str, np.ndarray]:
        """By `label_key`, in the order of the file."""
        if column not in self._rows:
            codes, keys = pd.factorize(np.array([label_key(label) for label in self.labels(column)], object))
            rows = np.split(np.argsort(codes, kind="stable"), np.cumsum(np.bincount(codes)))
            self._rows[column] = dict(zip(keys, rows, strict=False))
        return self._rows[column]

    def take(self, rows: np.ndarray) -> "Export":
        return Export(self.cells.iloc[rows], self.delimiter, self.section, self.whole or self)

    def only(self, wanted: Mapping[str, str | float]) -> "Export":
        """The rows of one vessel, in a file that interleaves several."""
        export = self
        for name, value in wanted.items():
            column = export.column(name)
            if (rows := export.rows_by_label(column).get(label_key(cell_text(value)))) is None:
                labels = listed(dict.fromkeys(export.labels(column)))
                raise InputError(f"{self.source} has no row with {name} = {value!r}. It has {labels}.")
            export = export.take(rows)
        return export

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


def read_exports(path: PathLike) -> list[Export]:
    """A file's tables: one for each vessel of a DASGIP export or sheet of a workbook, and otherwise just one."""
    data = read_bytes(path)
    if data.lstrip(b"\xef\xbb\xbf").startswith(b'"[Info]"'):
        return _dasgip(decode(data, Path(path).name), Path(path).name)
    grids = read_grids(path)
    tables = [grid for grid in grids if any(any(map(is_number, row)) for row in grid.rows[:100])]
    if not tables:
        raise InputError(f"{Path(path).name} holds no table of numbers.")
    return [_mfcs(grid) or _plain(find_layout(grid)) for grid in tables]


def _export(layout: Layout, headers: Mapping[int, Header], columns: Sequence[Sequence[Cell]]) -> Export:
    grid = layout.grid
    place = empty_table(grid.source, [grid.row_numbers[position] for position in layout.body])
    cells = pd.DataFrame({name: columns[position] for position, (name, _) in headers.items()}, dtype=object)
    cells.attrs = {**place.attrs, "units": dict(headers.values())}
    return Export(cells, grid.delimiter, grid.sheet)


def _plain(layout: Layout) -> Export:
    columns = body_columns(layout)
    last = len(layout.grid.rows[layout.header]) - 1
    # BlueSens writes an empty field before the last value, and none before the last name.
    if len(columns) == last + 2 and not any(columns[last]) and all(map(is_number, columns[-1][:20])):
        del columns[last]
    headers = layout_headers(layout, columns)
    # Sartorius ambr counts its Time in hours, and doesn't say so.
    if headers.get(0) == ("Time", "") and re.match(r"Bioreactor \d+ - ", headers.get(1, ("",))[0]):
        headers[0] = ("Time", "h")
    return _export(layout, headers, columns)


def _mfcs(grid: Grid) -> Export | None:
    """Sartorius MFCS: a row of tags that repeat, a row of kinds (Value, Setpoint ...) and a row of units."""
    top = next((position for position, row in enumerate(grid.rows[:20]) if "PDatTime" in row), None)
    if top is None or "Value" not in (*grid.rows[top + 1 :], ())[0]:
        return None
    clock = grid.rows[top].index("PDatTime")
    # A logged row has a time and readings. Rows of remarks and of side calculations lack one or the other.
    body = [
        position
        for position, row in enumerate(grid.rows)
        if position > top and len(row) > clock + 3 and str(row[clock])[:1].isdigit()
    ]
    if not body:
        raise InputError(f"{grid.source} has no logged rows.")
    layout = Layout(grid, top, None, body)
    columns = body_columns(layout)
    heading = [layout.padded(position, len(columns)) for position in range(top, body[0])]
    repeats = Counter(heading[0])
    headers = {}
    for position in range(len(columns)):
        tag, kind, unit, *rest = [cell_text(row[position]) for row in heading] + ["", ""]
        if tag:
            unit = "" if position == clock else unit_in_cell(unit) or unit
            headers[position] = (f"{tag} {kind}" if repeats[tag] > 1 else tag, unit)
        elif added_by_user := next((name for name in rest if name), None):
            headers[position] = split_unit(added_by_user)
    return _export(
        layout, dict(zip(headers, distinct_headers(list(headers.values()), grid.source), strict=True)), columns
    )


def _dasgip(text: str, source: str) -> list[Export]:
    """Eppendorf DASGIP: a section for each vessel, with durations in days or as dates counted from 1899."""
    exports = []
    for track in _DASGIP_TRACK.finditer(text):
        grid = text_grid(track[2], source, first_row=text.count("\n", 0, track.start(2)) + 1)
        export = _plain(Layout(replace(grid, sheet=track[1]), 0, None, list(range(1, len(grid.rows)))))
        cells = export.cells
        cells.attrs["units"]["Duration"] = "d"
        for name in cells.columns[cells.columns.str.contains("Inoculation Time")]:
            since = pd.to_datetime(cells[name], format="ISO8601", errors="coerce") - _SPREADSHEET_DAY_ZERO
            hours = since / pd.Timedelta(hours=1)
            cells[name] = hours.astype(object).where(hours > 0, "")
            cells.attrs["units"][name] = "h"
        exports.append(export)
    if not exports:
        raise InputError(f"{source} looks like a DASGIP export, but has no [TrackData1] section.")
    return exports
