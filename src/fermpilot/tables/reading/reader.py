"""The one table reader: CSV, TSV and xlsx as people save them, and DataFrames as people build them."""

import os
import re
from collections import Counter
from collections.abc import Callable, Collection, Sequence
from functools import partial
from itertools import zip_longest
from numbers import Real

import numpy as np
import pandas as pd

from fermpilot.errors import InputError
from fermpilot.tables.columns import (
    companion,
    name_key,
    names_a_category,
    pack_row_numbers,
    role_of,
    row_numbers,
    where,
)
from fermpilot.tables.files import PathLike
from fermpilot.tables.reading.cells import elapsed_hours
from fermpilot.tables.reading.grid import Cell
from fermpilot.tables.reading.layout import Layout, is_number, read_layout
from fermpilot.tables.reading.values import Column, cell_text
from fermpilot.tables.units import hours_in, join_unit, split_unit, unit_in_cell

Header = tuple[str, str]  # name and unit

_CLOCK_FORMAT = re.compile(r"(?i)\[?hh?\]?:(?:mm|min)(?::ss)?")


def read_table(path: PathLike, text_columns: Collection[str] = (), *, sheet: str | None = None) -> pd.DataFrame:
    """Read a table from delimited text or xlsx.

    Units are split from the names into `table.attrs["units"]`. `12.3 ± 0.4` gives `<name>` and `<name>_sd`.
    `<0.5` gives 0.25 and `<LOD` gives 0, each flagged in `<name>_below`. Any other cell that is not a number,
    in a column of numbers, is an `InputError` that names it. `text_columns` are read as text whatever they hold.
    """
    layout = read_layout(path, sheet)
    grid = layout.grid
    cells = body_columns(layout)
    headers = layout_headers(layout, cells)
    numbers = [grid.row_numbers[position] for position in layout.body]
    table = empty_table(grid.source, numbers)
    if hidden := sorted(grid.hidden_rows.intersection(numbers)):
        table.attrs["hidden"] = " ".join(map(str, hidden))
    columns = {header: np.array(cells[position], object) for position, header in headers.items()}
    return _fill(table, columns, text_columns, grid.delimiter)


def as_table(table: pd.DataFrame | PathLike, text_columns: Collection[str] = ()) -> pd.DataFrame:
    """A path is read. A DataFrame is copied and given the same treatment, with its rows indexed from 0."""
    if isinstance(table, str | os.PathLike):
        return read_table(table, text_columns)
    if not isinstance(table, pd.DataFrame):
        raise InputError(f"Expected a pandas DataFrame or a file's path, not {table!r:.60}.")
    from_file = "source" in table.attrs and table.index.dtype.kind == "i" and table.index.is_unique
    numbers = row_numbers(table, table.index.to_numpy()) if from_file else np.arange(len(table)) + 1
    tidy = empty_table(table.attrs["source"] if from_file else "The table", numbers.tolist())
    if "hidden" in table.attrs:
        tidy.attrs["hidden"] = table.attrs["hidden"]
    units = table.attrs.get("units", {})
    headers = distinct_headers(
        [(str(name), units[name]) if name in units else split_unit(str(name)) for name in table.columns],
        tidy.attrs["source"],
    )
    columns = {header: _frame_cells(table.iloc[:, position]) for position, header in enumerate(headers)}
    return _fill(tidy, columns, text_columns, None)


def empty_table(source: str, numbers: Sequence[int]) -> pd.DataFrame:
    """Rows with no columns yet, which know their place in the file."""
    table = pd.DataFrame(index=pd.RangeIndex(len(numbers)))
    table.attrs = {"source": source, "rows": pack_row_numbers(numbers), "units": {}}
    return table


def body_columns(layout: Layout) -> list[tuple[Cell, ...]]:
    rows = [layout.grid.rows[position] for position in layout.body]
    return [column[1:] for column in zip_longest(layout.grid.rows[layout.header], *rows, fillvalue="")]


def layout_headers(layout: Layout, cells: list[tuple[Cell, ...]]) -> dict[int, Header]:
    """The name and unit of each column that has a name or holds anything, by position."""
    grid, width = layout.grid, len(cells)
    headers = {
        position: split_unit(cell_text(cell)) for position, cell in enumerate(grid.rows[layout.header]) if cell != ""
    }
    if layout.units is not None:
        for position, cell in enumerate(layout.padded(layout.units, width)):
            unit = unit_in_cell(str(cell))
            if position in headers and not headers[position][1] and not role_of(headers[position][0], unit):
                headers[position] = (headers[position][0], (str(cell) if unit is None else unit).strip("-–"))
    if len(set(headers.values())) < len(headers) and layout.header:
        headers = _under_groups(headers, layout.padded(layout.header - 1, width))
    for position in range(width):
        unnamed = position not in headers and any(cell != "" for cell in cells[position])
        if unnamed and (name := _name_for_unnamed(layout, cells[position], position, headers)):
            headers[position] = (name, "")
    headers = dict(sorted(headers.items()))
    return dict(zip(headers, distinct_headers(list(headers.values()), grid.source), strict=True))


def _under_groups(headers: dict[int, Header], above: Sequence[Cell]) -> dict[int, Header]:
    """Names that repeat may stand under wider headings, as OD and pH do under each of Reactor 1 and Reactor 2."""
    groups = pd.Series([cell_text(cell) or None for cell in above], dtype=object).ffill().fillna("")
    grouped = {position: (f"{groups[position]} {name}".strip(), unit) for position, (name, unit) in headers.items()}
    return grouped if len(set(grouped.values())) == len(grouped) else headers


def _name_for_unnamed(layout: Layout, cells: Sequence[Cell], position: int, headers: dict[int, Header]) -> str | None:
    """Row labels on the left, as R and pandas write them, and remarks on the right need no header."""
    roles = {role_of(name) for name, _ in headers.values()}
    numeric = [row for row, cell in enumerate(cells) if is_number(cell)]
    counts_rows = all(cell_text(cell).isdigit() for cell in cells) and len(set(cells)) == len(cells)
    if position < min(headers) and (counts_rows or not numeric):
        return None if "run" in roles else "run"
    if not numeric:
        return None if "note" in roles else "note"
    raise InputError(
        f"{layout.grid.source}, row {layout.grid.row_numbers[layout.body[numeric[0]]]}, column {position + 1}: "
        f"{cell_text(cells[numeric[0]])!r} stands under no header. Name the column, or look for a "
        "separator too many in that row, such as a decimal comma in a comma-separated file."
    )


def distinct_headers(headers: list[Header], source: str) -> list[Header]:
    """Names that differ only by their unit keep it."""
    counts = Counter(name for name, _ in headers)
    headers = [(join_unit(name, unit) if counts[name] > 1 else name, unit) for name, unit in headers]
    for name, count in Counter(name for name, _ in headers).items():
        if count > 1:
            raise InputError(f"{source} has {count} columns named {name!r}. Give each its own name.")
    return headers


def _frame_cells(column: pd.Series) -> np.ndarray | pd.Series:
    """Columns that pandas has already typed stay as they are; the rest become cells."""
    if isinstance(column.dtype, np.dtype) and column.dtype.kind in "biufmM":
        return column.reset_index(drop=True)
    if column.dtype.kind in "iuf":
        return pd.Series(column.to_numpy(float, na_value=np.nan))
    cells = column.astype(object).where(column.notna(), "")
    return np.array(
        [float(cell) if isinstance(cell, Real) and not isinstance(cell, bool) else str(cell).strip() for cell in cells],
        object,
    )


def _is_in_hours(name: str, unit: str) -> bool:
    return hours_in(_CLOCK_FORMAT.sub("h", unit) or re.split("[ _]", name)[-1]) == 1


def _decimal_hours(cells: np.ndarray, place: Callable[[int], str]) -> np.ndarray:
    """26:15 becomes 26.25. Elapsed time shows itself by passing 24:00, or by counting up from 0:00."""
    hours = np.array([elapsed_hours(cell) if isinstance(cell, str) else None for cell in cells], float)
    rows = np.flatnonzero(~np.isnan(hours))
    given = hours[rows]
    after_falls = given[1:][np.diff(given) < 0]
    if len(rows) and given.max() < 24 and (given[0] > 0 or (after_falls > 0).any()):
        raise InputError(
            f"{place(rows[given.argmax()])}: {cells[rows[given.argmax()]]!r} could be a time of day. "
            "Write the hours that have passed as a number, as in 5.5."
        )
    return np.where(np.isnan(hours), cells, hours)


def _fill(
    table: pd.DataFrame,
    cells: dict[Header, np.ndarray] | dict[Header, np.ndarray | pd.Series],
    text_columns: Collection[str],
    delimiter: str | None,
) -> pd.DataFrame:
    text_keys = {name_key(name) for name in text_columns}
    parsed: dict[Header, Column | pd.Series] = {}
    for (name, unit), column in cells.items():
        typed = isinstance(column, pd.Series)
        if typed and name_key(name) in text_keys:
            column, typed = _frame_cells(pd.Series(column, dtype=object)), False
        place = partial(where, table, column=name)
        if not typed and name_key(name) not in text_keys and _is_in_hours(name, unit):
            column, unit = _decimal_hours(np.asarray(column), place), _CLOCK_FORMAT.sub("h", unit)
        parsed[name, unit] = pd.Series(column) if typed else Column(np.asarray(column), place)
    numeric = {
        header: column
        for header, column in parsed.items()
        if isinstance(column, Column)
        and column.is_numeric
        and not (role_of(*header) or name_key(header[0]) in text_keys)
        and not (column.has_words and names_a_category(*header))
    }
    file_marks = set().union(*(column.marks for column in numeric.values()))
    taken = pd.DataFrame(columns=[name for name, _ in cells])
    data: dict[str, np.ndarray | pd.Series] = {}
    units = {}
    for (name, unit), column_read in parsed.items():
        if isinstance(column_read, pd.Series):
            data[name] = (
                column_read.astype(float)
                if column_read.dtype.kind in "iuf" and not role_of(name, unit)
                else column_read
            )
        elif (name, unit) not in numeric:
            data[name] = column_read.text() if name_key(name) in text_keys else column_read.labels()
        else:
            values = column_read.values(unit, file_marks, delimiter)
            data[name], unit = values.mean, values.unit
            if values.sd is not None:
                if other := companion(taken, name, "sd"):
                    raise InputError(f"{table.attrs['source']} gives SDs both with ± in {name!r} and in {other!r}.")
                data[f"{name}_sd"] = values.sd
            if values.below is not None:
                data[f"{name}_below"] = values.below
        if unit:
            units[name] = unit
    filled = pd.DataFrame(data, index=table.index)
    filled.attrs = {**table.attrs, "units": units}
    return filled
