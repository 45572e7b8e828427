"""A file's cells as they were typed, before any meaning is given to them."""

import csv
import io
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from fermpilot.errors import InputError
from fermpilot.tables.files import PathLike, decode, read_bytes
from fermpilot.tables.reading.workbook import opening, visible_sheets

MAX_ROWS = 1_048_576
MAX_COLUMNS = 2_000
MAX_CELLS = 20_000_000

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
    hidden_rows: frozenset[int] = frozenset()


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
    numbers, width, cells_seen = [], 0, 0
    for number, row in rows:
        cells_seen += len(row) or 1
        if cells_seen > MAX_CELLS:
            raise _too_large(source)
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
    with opening(source):
        return [
            Grid(source, *_collect(sheet.rows, source), sheet=sheet.title, hidden_rows=sheet.hidden_rows)
            for sheet in visible_sheets(data, source)
        ]
