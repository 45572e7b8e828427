"""Writing tables as CSV or xlsx, in which users' text stays text."""

import csv
import io
from collections.abc import Mapping, Sequence
from numbers import Real
from pathlib import Path

import pandas as pd

from fermpilot.tables.columns import find_column, role_column, role_of
from fermpilot.tables.files import PathLike, as_path, read_bytes, refuse_overwrite
from fermpilot.tables.outputs import save
from fermpilot.tables.reading.cells import decimal_marks, measurement
from fermpilot.tables.reading.grid import FORMULA_STARTS, Cell
from fermpilot.tables.reading.layout import is_number, read_layout
from fermpilot.tables.reading.reader import body_columns, layout_headers
from fermpilot.tables.reading.values import cell_text
from fermpilot.tables.units import join_unit

Rows = Sequence[Sequence[Cell]]


def write_table(table: pd.DataFrame, path: PathLike, units: Mapping[str, str] | None = None) -> Path:
    """Write xlsx if the name ends so, and otherwise CSV. `units` go into the headers."""
    return save(path, table_bytes(table, as_path(path).suffix, units))


def table_bytes(table: pd.DataFrame, suffix: str = ".csv", units: Mapping[str, str] | None = None) -> bytes:
    return _encoded(_rows(table, units), suffix)


def write_workbook(tables: Mapping[str, pd.DataFrame], path: PathLike, units: Mapping[str, str] | None = None) -> Path:
    """One xlsx file with a sheet for each named table. A name is changed only as far as Excel demands."""
    from fermpilot.tables.xlsx.saving import new_workbook

    return save(path, new_workbook({name: _rows(table, units) for name, table in tables.items()}))


def extend_table(
    source: PathLike,
    new_rows: pd.DataFrame,
    destination: PathLike,
    units: Mapping[str, str] | None = None,
    earlier: Mapping[str, object] | None = None,
) -> Path:
    refuse_overwrite(destination, source)
    return save(destination, extended_bytes(source, new_rows, as_path(destination).suffix, units, earlier))


def extended_bytes(
    source: PathLike,
    new_rows: pd.DataFrame,
    suffix: str = ".csv",
    units: Mapping[str, str] | None = None,
    earlier: Mapping[str, object] | None = None,
) -> bytes:
    """The user's own file, with `new_rows` below the last row of its table.

    Columns that `source` lacks are added on the right; `earlier` gives their value in the rows that it has.
    """
    layout = read_layout(source)
    grid, width = layout.grid, layout.width
    positions = {name: position for position, (name, _) in layout_headers(layout, body_columns(layout)).items()}
    known = pd.DataFrame(columns=list(positions))
    new_columns: dict[int, list[Cell]] = {position: [] for position in (layout.header, *layout.body)}
    added: list[list[Cell]] = [[""] * width for _ in range(len(new_rows))]
    for name in new_rows.columns:
        role = role_of(name)
        if (existing := find_column(known, name) or (role and role_column(known, role))) is not None:
            for row, value in zip(added, new_rows[name], strict=True):
                row[positions[existing]] = _cell(value)
            continue
        new_columns[layout.header].append(join_unit(name, (units or {}).get(name)))
        for position in layout.body:
            new_columns[position].append(_cell((earlier or {}).get(name)))
        for row, value in zip(added, new_rows[name], strict=True):
            row.append(_cell(value))
    if grid.sheet is not None and suffix.casefold() == ".xlsx":
        from fermpilot.tables.xlsx.extending import extended_workbook

        return extended_workbook(read_bytes(source), layout, new_columns, added)
    rows = [layout.padded(position, width) + new_columns.get(position, []) for position in range(len(grid.rows))]
    rows[layout.last + 1 : layout.last + 1] = added
    typed = (measurement(cell) for position in layout.body for cell in grid.rows[position] if isinstance(cell, str))
    marks = decimal_marks(filter(None, typed)) or {"," if grid.delimiter == ";" else "."}
    delimiter = grid.delimiter if grid.delimiter not in (None, " ") else None
    return _encoded(rows, suffix, delimiter, max(marks), layout.header)


def _rows(table: pd.DataFrame, units: Mapping[str, str] | None) -> Rows:
    header = [join_unit(str(name), (units or {}).get(name)) for name in table.columns]
    columns = (
        column.astype(object).fillna("") if column.dtype == float else map(_cell, column) for _, column in table.items()
    )
    return [header, *zip(*columns, strict=True)]


def _cell(value: object) -> Cell:
    if pd.isna(value):
        return ""
    return float(value) if isinstance(value, Real) and not isinstance(value, bool) else str(value)


def _encoded(rows: Rows, suffix: str, delimiter: str | None = None, decimal_mark: str = ".", header: int = 0) -> bytes:
    suffix = suffix.casefold()
    if suffix == ".xlsx":
        from fermpilot.tables.xlsx.saving import new_workbook

        return new_workbook({"runs": rows}, header)
    text = io.StringIO()
    csv.writer(text, delimiter=delimiter or ("\t" if suffix == ".tsv" else ",")).writerows(
        [_csv_cell(cell, decimal_mark) for cell in row] for row in rows
    )
    # Without the byte order mark, Excel shows µ and ° as two wrong letters.
    return text.getvalue().encode("ascii" if text.getvalue().isascii() else "utf-8-sig")


def _csv_cell(cell: Cell, decimal_mark: str) -> str:
    if isinstance(cell, float):
        return cell_text(cell).replace(".", decimal_mark)
    return f"'{cell}" if cell.startswith(FORMULA_STARTS) and not is_number(cell) and cell != "-" else cell
