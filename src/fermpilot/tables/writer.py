"""Writing tables as CSV or xlsx, in which users' text stays text."""

import csv
import io
import zipfile
from collections.abc import Mapping, Sequence
from numbers import Real
from pathlib import Path

import pandas as pd

from fermpilot.tables.columns import find_column, role_column, role_of
from fermpilot.tables.files import PathLike, as_path, refuse_overwrite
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
    header = [join_unit(str(name), (units or {}).get(name)) for name in table.columns]
    rows = [[_cell(value) for value in row] for row in table.itertuples(index=False)]
    return _encoded([header, *rows], suffix)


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
    rows = [
        layout.padded(position, width) for position in range(max([layout.units or layout.header, *layout.body]) + 1)
    ]
    added: list[list[Cell]] = [[""] * width for _ in range(len(new_rows))]
    for name in new_rows.columns:
        role = role_of(name)
        if (existing := find_column(known, name) or (role and role_column(known, role))) is not None:
            for row, value in zip(added, new_rows[name], strict=True):
                row[positions[existing]] = _cell(value)
            continue
        rows[layout.header].append(join_unit(name, (units or {}).get(name)))
        for position in layout.body:
            rows[position].append(_cell((earlier or {}).get(name)))
        for row, value in zip(added, new_rows[name], strict=True):
            row.append(_cell(value))
    typed = (measurement(cell) for position in layout.body for cell in grid.rows[position] if isinstance(cell, str))
    marks = decimal_marks(filter(None, typed)) or {"," if grid.delimiter == ";" else "."}
    delimiter = grid.delimiter if grid.delimiter not in (None, " ") else None
    return _encoded([*rows, *added], suffix, delimiter, max(marks), layout.header)


def _cell(value: object) -> Cell:
    if pd.isna(value):
        return ""
    return float(value) if isinstance(value, Real) and not isinstance(value, bool) else str(value)


def _encoded(rows: Rows, suffix: str, delimiter: str | None = None, decimal_mark: str = ".", header: int = 0) -> bytes:
    suffix = suffix.casefold()
    if suffix == ".xlsx":
        return _workbook(rows, header)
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


def _workbook(rows: Rows, header: int) -> bytes:
    from openpyxl import Workbook
    from openpyxl.cell.cell import ILLEGAL_CHARACTERS_RE
    from openpyxl.styles import Font

    workbook = Workbook()
    sheet = workbook.worksheets[0]
    sheet.title = "runs"
    for number, row in enumerate(rows, 1):
        for column, value in enumerate(row, 1):
            if isinstance(value, float):
                sheet.cell(number, column, value)
            elif value:
                sheet.cell(number, column, ILLEGAL_CHARACTERS_RE.sub("", cell_text(value))).data_type = "s"
    for cell in sheet[header + 1]:
        cell.font = Font(bold=True)
        sheet.column_dimensions[cell.column_letter].width = min(max(len(str(cell.value)) + 3, 10), 40)  # type: ignore[union-attr]
    sheet.freeze_panes = f"A{header + 2}"
    saved = io.BytesIO()
    workbook.save(saved)
    return _without_save_time(saved)


def _without_save_time(workbook: io.BytesIO) -> bytes:
    """The same rows give the same bytes."""
    fixed = io.BytesIO()
    with zipfile.ZipFile(workbook) as old, zipfile.ZipFile(fixed, "w") as new:
        for name in old.namelist():
            content = _NO_PROPERTIES if name == "docProps/core.xml" else old.read(name)
            new.writestr(zipfile.ZipInfo(name), content, zipfile.ZIP_DEFLATED)
    return fixed.getvalue()


_NO_PROPERTIES = b'<coreProperties xmlns="http://schemas.openxmlformats.org/package/2006/metadata/core-properties"/>'
