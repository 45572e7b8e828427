"""A file's cells as they were typed, before any meaning is given to them."""

import csv
import datetime
import io
import warnings
import zipfile
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from fermpilot.errors import InputError
from fermpilot.tables.files import PathLike, decode, read_bytes

MAX_ROWS = 1_048_576
MAX_COLUMNS = 2_000
MAX_CELLS = 20_000_000
MAX_UNPACKED_MB = 250

FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")

_DELIMITERS = "\t;,|"
_SNIFFED_CHARACTERS = 30_000
_SNIFFED_LINES = 60
# A spreadsheet may save this many, nearly all of them empty.
_SPREADSHEET_COLUMNS = 16_384

Cell = str | float


@dataclass(frozen=True)
class Grid:
    """The rows that hold anything. Text is stripped, a blank is "", and only a workbook has cells that are floats."""

    source: str
    rows: list[Sequence[Cell]]
    row_numbers: list[int]
    delimiter: str | None = None
    sheet: str | None = None


def read_grids(path: PathLike) -> list[Grid]:
    """One grid for delimited text, and one for each visible sheet of a workbook."""
    data, source = read_bytes(path), Path(path).name
    if data.startswith(b"PK\x03\x04"):
        return _workbook_grids(data, source)
    if data.startswith(b"\xd0\xcf\x11\xe0"):
        raise InputError(f"{source} is an old Excel file (.xls) or has a password. Save it as xlsx or CSV.")
    if data.lstrip().startswith(b"{"):
        raise InputError(f"{source} holds JSON, as a saved model does, and not a table.")
    return [text_grid(decode(data, source), source)]


def text_grid(text: str, source: str, first_row: int = 1) -> Grid:
    text = text.rstrip("\x1a")
    delimiter = _delimiter(text)
    # Counting is a hundred times as quick as parsing, and takes no memory.
    if max(text.count("\n"), text.count("\r")) > MAX_ROWS or text.count(delimiter) > MAX_CELLS:
        raise _too_large(source)
    return Grid(source, *_collect(text_rows(text, delimiter, source, first_row), source), delimiter)


def _delimiter(text: str) -> str:
    lines = [line for line in text[:_SNIFFED_CHARACTERS].splitlines() if line.strip()][:_SNIFFED_LINES]
    # Titles have a punctuation of their own, so the top of the file is left out.
    sample = "\n".join(lines[len(lines) // 2 :])
    candidates = [delimiter for delimiter in _DELIMITERS if delimiter in sample] or [" "]
    if len(candidates) == 1:
        return candidates[0]
    from clevercsv import Detector

    dialect = Detector().detect(sample, delimiters=candidates, method="consistency")
    return (dialect and dialect.delimiter) or candidates[0]


def text_rows(text: str, delimiter: str, source: str, first_row: int = 1) -> Iterator[tuple[int, list[Cell]]]:
    def lines() -> Iterator[str]:
        for line in io.StringIO(text, newline=""):
            if line.count(delimiter) > _SPREADSHEET_COLUMNS:
                raise _too_large(source)
            yield line

    reader = csv.reader(lines(), delimiter=delimiter, skipinitialspace=True)
    number = first_row - 1
    try:
        for number, row in enumerate(reader, first_row):
            if reader.line_num > number - first_row + 1:
                _refuse_swallowed_rows(row, delimiter, f"{source}, row {number}")
            yield number, [cell.strip() for cell in row]
    except csv.Error as error:
        raise InputError(f'{source}, row {number + 1}: {error}. Look for a quote (") that is not closed.') from None


def _refuse_swallowed_rows(row: list[str], delimiter: str, place: str) -> None:
    """A note may span lines, but one whose later lines are rows of the table has lost its closing quote."""
    for cell in row:
        if any(line.count(delimiter) >= max(len(row) - 1, 1) for line in cell.splitlines()[1:]):
            raise InputError(f'{place}: a quote (") opens {cell[:30]!r} and is not closed on that row.')


def _collect(rows: Iterable[tuple[int, list[Cell]]], source: str) -> tuple[list[Sequence[Cell]], list[int]]:
    kept: list[Sequence[Cell]] = []
    numbers, width = [], 0
    for number, row in rows:
        while row and row[-1] == "":
            row.pop()
        if not row:
            continue
        kept.append(tuple(row))
        numbers.append(number)
        width = max(width, len(row))
        if len(kept) > MAX_ROWS or width > MAX_COLUMNS or len(kept) * width > MAX_CELLS:
            raise _too_large(source)
    return kept, numbers


def _too_large(source: str) -> InputError:
    return InputError(
        f"{source} is past the limit of {MAX_ROWS:,} rows, {MAX_COLUMNS:,} columns or {MAX_CELLS:,} cells."
    )


def _workbook_grids(data: bytes, source: str) -> list[Grid]:
    from openpyxl import load_workbook

    try:
        if sum(member.file_size for member in zipfile.ZipFile(io.BytesIO(data)).infolist()) > MAX_UNPACKED_MB * 1e6:
            raise InputError(f"{source} unpacks to more than the limit of {MAX_UNPACKED_MB} MB. Save it as CSV.")
        with warnings.catch_warnings():
            # They concern styles and extensions, which are not read.
            warnings.simplefilter("ignore")
            typed, results = (load_workbook(io.BytesIO(data), read_only=True, data_only=only) for only in (False, True))
            return [
                Grid(source, *_collect(_sheet_rows(sheet, results[sheet.title], source), source), sheet=sheet.title)
                for sheet in typed.worksheets
                if sheet.sheet_state == "visible"
            ]
    except InputError:
        raise
    except Exception as error:  # a damaged workbook surfaces as almost any error of zipfile, XML or openpyxl
        raise InputError(f"{source} is not a workbook that can be read ({error}). Save it as xlsx or CSV.") from None


def _sheet_rows(typed: Any, results: Any, source: str) -> Iterator[tuple[int, list[Cell]]]:
    """A formula gives its stored result. The results are parsed only as far as the last formula."""
    # Some programs record a wrong size for the sheet, which would cut rows off.
    typed.reset_dimensions()
    results.reset_dimensions()
    result_rows, cells_seen = enumerate(results.iter_rows(), 1), 0
    for number, row in enumerate(typed.iter_rows(), 1):
        cells_seen += len(row) + 1
        if cells_seen > MAX_CELLS:
            raise _too_large(source)
        if any(cell.data_type == "f" for cell in row):
            stored = next(cells for at, cells in result_rows if at == number)
            yield number, [_formula_result(cell, result) for cell, result in zip(row, stored, strict=True)]
        else:
            yield number, [_workbook_cell(cell) for cell in row]


def _formula_result(typed: Any, result: Any) -> Cell:
    never_calculated = typed.data_type == "f" and result.value is None and result.data_type == "n"
    return str(typed.value) if never_calculated else _workbook_cell(result)


def _workbook_cell(cell: Any) -> Cell:
    match value := cell.value:
        case None:
            return ""
        case bool():
            return str(value).upper()
        case int() | float():
            # Shown as 12%, and saved as that in a CSV, though stored as 0.12.
            is_percent = "%" in cell.number_format and not any(mark in cell.number_format for mark in '"\\')
            return float(f"{value * 100:.15g}") if is_percent else float(value)
        case datetime.timedelta():
            minutes, seconds = divmod(round(value.total_seconds()), 60)
            return f"{minutes // 60}:{minutes % 60:02}:{seconds:02}"
    return str(value).strip()
