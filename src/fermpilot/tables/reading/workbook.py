"""The sheets of an xlsx file, as the person who saved it saw them."""

import datetime
import io
import re
import warnings
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

from fermpilot.errors import InputError

MAX_UNPACKED_MB = 250

# openpyxl's streaming mode passes over these.
_HIDDEN_ROW = re.compile(rb'<(?:\w+:)?row (?=[^>]*\bhidden="(?:1|true)")[^>]*?\br="(\d+)"')
_MERGED = re.compile(rb'<(?:\w+:)?mergeCell ref="([A-Z]+\d+:[A-Z]+\d+)"')
_AWAITS_CALCULATION = re.compile(rb'fullCalcOnLoad="(?:1|true)"')
_STRICT_NAMESPACE = b"purl.oclc.org/ooxml"
_LITERALS_IN_FORMAT = re.compile(r'"[^"]*"|[\\_*].|\[[^]]*\]')

Row = tuple[int, list[str | float]]


@dataclass(frozen=True)
class Worksheet:
    """`rows` has each row's number and cells."""

    title: str
    rows: Iterator[Row]
    hidden_rows: frozenset[int]


@contextmanager
def opening(source: str) -> Iterator[None]:
    """Around all work on a user's workbook."""
    try:
        with warnings.catch_warnings():
            # They concern styles and extensions that openpyxl doesn't know.
            warnings.simplefilter("ignore")
            yield
    except InputError:
        raise
    except Exception as error:  # a damaged workbook surfaces as almost any error of zipfile, XML or openpyxl
        raise InputError(f"{source} is not a workbook that can be read ({error}). Save it as xlsx or CSV.") from None


def visible_sheets(data: bytes, source: str) -> Iterator[Worksheet]:
    from openpyxl import load_workbook

    if sum(member.file_size for member in zipfile.ZipFile(io.BytesIO(data)).infolist()) > MAX_UNPACKED_MB * 1e6:
        raise InputError(f"{source} unpacks to more than the limit of {MAX_UNPACKED_MB} MB. Save it as CSV.")
    if _STRICT_NAMESPACE in _main_part(data):
        raise InputError(
            f"{source} is a Strict Open XML Spreadsheet, which can't be read. "
            "In Excel, choose Save As and the type 'Excel Workbook (*.xlsx)'."
        )
    typed, results = (load_workbook(io.BytesIO(data), read_only=True, data_only=only) for only in (False, True))
    for sheet in typed.worksheets:
        if sheet.sheet_state == "visible":
            with sheet._get_source() as part:  # type: ignore[attr-defined]
                xml = part.read()
            rows = _rows(sheet, results[sheet.title], awaits_calculation(data))
            merged = [cells.decode() for cells in _MERGED.findall(xml)]
            yield Worksheet(sheet.title, _unmerged(rows, merged), frozenset(map(int, _HIDDEN_ROW.findall(xml))))


def awaits_calculation(data: bytes) -> bool:
    """A program that writes formulas but can't calculate them leaves this mark. A spreadsheet removes it."""
    return bool(_AWAITS_CALCULATION.search(_main_part(data)))


def has_result(result: Any, awaited: bool) -> bool:
    """Whether a formula was ever calculated. In a workbook that awaits it, 0 only holds the place."""
    return result.data_type != "n" or not (result.value is None or (awaited and result.value == 0))


def shows_percent(number_format: str) -> bool:
    """Whether 0.12 is shown as 12%. A quoted or escaped % is only a letter."""
    return "%" in number_format and "%" in _LITERALS_IN_FORMAT.sub("", number_format).split(";")[0]


def _main_part(data: bytes) -> bytes:
    archive = zipfile.ZipFile(io.BytesIO(data))
    return b"".join(archive.read(name) for name in archive.namelist() if re.fullmatch(r"xl/workbook\d*\.xml", name))


def _rows(typed: Any, results: Any, awaited: bool) -> Iterator[Row]:
    """A formula gives its stored result. The results are parsed only as far as the last formula."""
    # Some programs record a wrong size for the sheet, which would cut rows off.
    typed.reset_dimensions()
    results.reset_dimensions()
    result_rows = enumerate(results.iter_rows(), 1)
    for number, row in enumerate(typed.iter_rows(), 1):
        if any(cell.data_type == "f" for cell in row):
            stored = next(cells for at, cells in result_rows if at == number)
            yield number, [_result(cell, result, awaited) for cell, result in zip(row, stored, strict=True)]
        else:
            yield number, [_shown(cell) for cell in row]


def _unmerged(rows: Iterator[Row], merged: list[str]) -> Iterator[Row]:
    """A cell that is merged downwards counts in each row of numbers that it spans, but not in a header's rows."""
    from openpyxl.utils import range_boundaries

    starting: dict[int, list[tuple[int, int]]] = {}
    for left, top, _, bottom in map(range_boundaries, merged):
        starting.setdefault(top, []).append((left - 1, bottom))  # type: ignore[arg-type, operator]
    spanning: list[tuple[int, int, str | float]] = []
    for number, row in rows:
        spanning = [span for span in spanning if number <= span[1]]
        if spanning and any(isinstance(cell, float) or cell[:1].isdigit() for cell in row):
            for column, _, value in spanning:
                row += [""] * (column + 1 - len(row))
                row[column] = value
        spanning += [(column, last, row[column]) for column, last in starting.get(number, ()) if column < len(row)]
        yield number, row


def _result(typed: Any, result: Any, awaited: bool) -> str | float:
    if typed.data_type == "f" and not has_result(result, awaited):
        return str(getattr(typed.value, "text", typed.value))
    return _shown(result)


def _shown(cell: Any) -> str | float:
    match value := cell.value:
        case None:
            return ""
        case bool():
            return str(value).upper()
        case int() | float():
            return float(f"{value * 100:.15g}") if shows_percent(cell.number_format) else float(value)
        case datetime.timedelta():
            minutes, seconds = divmod(round(abs(value.total_seconds())), 60)
            return f"{'-' if value.days < 0 else ''}{minutes // 60}:{minutes % 60:02}:{seconds:02}"
    return str(value).strip()
