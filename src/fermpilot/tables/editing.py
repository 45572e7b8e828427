"""A table kept as a plain CSV file for the web app's grids, and numbers as people type them there."""

import math
from contextlib import suppress
from pathlib import Path

import pandas as pd

from fermpilot.errors import InputError
from fermpilot.tables.files import PathLike, read_text
from fermpilot.tables.reading.cells import Measurement, ambiguous_mark, measurement, to_float
from fermpilot.tables.reading.grid import text_rows
from fermpilot.tables.reading.values import cell_text
from fermpilot.tables.writer import write_table


def save_for_editing(table: pd.DataFrame, path: PathLike) -> Path:
    """Write a table that `read_table` gave, with one decimal mark throughout and values below detection as typed."""
    plain = table.copy()
    for name in table.columns:
        if (flag := f"{name}_below") in table and table[flag].dtype == bool:
            limits = table[name].map(lambda half: f"<{2 * half:.15g}" if half else "<LOD")
            plain[name] = table[name].astype(object).mask(plain.pop(flag), limits)
    return write_table(plain, path, table.attrs.get("units"))


def typed_cells(path: PathLike) -> pd.DataFrame:
    """Every cell as text under the file's own headers, so that a typo can be seen and mended."""
    rows = [[cell_text(cell) for cell in row] for _, row in text_rows(read_text(path), ",", Path(path).name)]
    header, *body = [row for row in rows if row] or [[]]
    if len(header) < 2 or len(set(header)) < len(header) or any(len(row) > len(header) for row in body):
        raise InputError(f"{Path(path).name} is no longer a plain comma-separated table. Drop it in again.")
    return pd.DataFrame([row + [""] * (len(header) - len(row)) for row in body], columns=header, dtype=object)


def with_decimal_point(text: str) -> str:
    """2,5 becomes 2.5. Text that is no number stays as it is."""
    text = text.strip()
    if (cell := measurement(text)) is None:
        return text
    for number in filter(None, (cell.value, cell.sd)):
        if ambiguous_mark(number) == ",":
            raise InputError(
                f"{text!r} could be {number.replace(',', '.')} or {number.replace(',', '')}. Type one of those."
            )
    return text.replace(",", ".") if "." not in text and cell.value.count(",") < 2 else text


def typed_number(text: str, what: str) -> float:
    """A number typed into a form, with a decimal point or a decimal comma."""
    cell = measurement(with_decimal_point(text))
    if cell is None or cell != Measurement(cell.value) or math.isnan(value := to_float(cell.value, ".")):
        raise InputError(f"{what} must be a number, not {text!r}.")
    return value


def number_or_text(text: str) -> float | str:
    with suppress(InputError):
        return typed_number(text, "")
    return text.strip()
