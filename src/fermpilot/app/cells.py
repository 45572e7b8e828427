"""A grid's edits to its CSV file."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

import pandas as pd

from fermpilot.errors import InputError
from fermpilot.tables.columns import name_key, role_of
from fermpilot.tables.editing import typed_cells, with_decimal_point
from fermpilot.tables.files import write_atomically
from fermpilot.tables.outputs import save
from fermpilot.tables.reading.cells import is_blank, measurement
from fermpilot.tables.units import split_unit
from fermpilot.tables.writer import table_bytes

NewRow = Callable[[pd.DataFrame], Mapping[str, object]]
# What a column takes: `float`, `str`, or one of some categories.
Kind = type | Sequence[str]

_UNSETTLED = " ?"


def put_block(path: Path, edit: Mapping[str, Any], kinds: Sequence[Kind], new_row: NewRow | None) -> None:
    """`edit` has a `block` of texts, its first `row` and `column`, and the rows as its editor had `seen` them."""
    cells, top, left = typed_cells(path), edit["row"], edit["column"]
    if left + max(map(len, edit["block"])) > cells.shape[1] or (top + len(edit["block"]) > len(cells) and not new_row):
        raise InputError("Nothing was pasted, because the block reaches past the table's edge.")
    for row, (texts, seen) in enumerate(zip(edit["block"], edit["seen"], strict=False), top):
        _require_unchanged(cells, row, seen, [0, *range(left, left + len(texts))])
    for row, texts in enumerate(edit["block"], top):
        if new_row and row == len(cells):
            cells = with_row(cells, new_row(cells))
        for column, text in enumerate(texts, left):
            cells.iat[row, column] = _number(text) if kinds[column] is float else text.strip()
    write_cells(path, cells)


def delete_rows(path: Path, seen: Mapping[int, Sequence[str]]) -> None:
    cells = typed_cells(path)
    for row, texts in seen.items():
        _require_unchanged(cells, row, texts, range(len(texts)))
    save(path, table_bytes(cells.drop(index=list(seen))))


def with_row(cells: pd.DataFrame, values: Mapping[str, object]) -> pd.DataFrame:
    return pd.concat([cells, pd.DataFrame([values], dtype=object)], ignore_index=True).fillna("")


def add_columns(path: Path, headers: Iterable[str]) -> None:
    """A blank one for each that is missing, whatever its unit."""
    cells = typed_cells(path)
    if missing := {header: "" for header in headers if not header_of(cells, split_unit(header)[0])}:
        write_cells(path, cells.assign(**missing))


def header_of(cells: pd.DataFrame, name: str) -> str | None:
    wanted = name_key(name)
    return next((header for header in cells.columns if wanted in map(name_key, (header, split_unit(header)[0]))), None)


def write_cells(path: Path, cells: pd.DataFrame) -> None:
    """An edit is no new result, so it leaves no copy of the file."""
    write_atomically(path, table_bytes(cells))


def usual_kind(name: str, cells: pd.Series) -> Kind:
    words = [text for text in cells if not is_blank(text)]
    return str if role_of(name) or (len(words) > 1 and not any(map(measurement, words))) else float


def fault(text: str, kind: Kind) -> str:
    """Why a cell can't be used, or nothing."""
    if kind is str or is_blank(text):
        return ""
    if not isinstance(kind, type):
        return "" if text.casefold() in map(str.casefold, kind) else f"{text!r} is none of {', '.join(kind)}."
    try:
        with_decimal_point(text.removesuffix(_UNSETTLED))
    except InputError as error:
        return str(error)
    return "" if measurement(text) else f"{text!r} is not a number."


def _number(text: str) -> str:
    """6,242 is kept, but in a form that no reader takes for either of its meanings."""
    try:
        return with_decimal_point(text)
    except InputError:
        return text.strip() + _UNSETTLED


def _require_unchanged(cells: pd.DataFrame, row: int, seen: Sequence[str], columns: Sequence[int]) -> None:
    now = cells.iloc[row].tolist() if row < len(cells) else []
    if len(now) != len(seen) or any(now[column] != seen[column] for column in columns):
        raise InputError(f"That was not saved, because row {row + 2} was changed elsewhere. It is shown as it is now.")
