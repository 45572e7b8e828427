"""A workbook's bytes, in which text stays text and formulas keep their results."""

import datetime
import html
import io
import re
import zipfile
from collections.abc import Mapping, Sequence
from typing import Any

from openpyxl import Workbook
from openpyxl.cell.cell import ERROR_CODES, ILLEGAL_CHARACTERS_RE
from openpyxl.styles import Font
from openpyxl.utils.datetime import to_excel

from fermpilot.tables.reading.grid import Cell
from fermpilot.tables.reading.values import cell_text

_FORMULA_CELL = re.compile(r'<c r="(?P<place>\w+)"(?P<formula>[^>]*><f[^>]*>(?:[^<]*</f>)?)<v(?: ?/>|></v>)')
_NO_PROPERTIES = b'<coreProperties xmlns="http://schemas.openxmlformats.org/package/2006/metadata/core-properties"/>'


def new_workbook(sheets: Mapping[str, Sequence[Sequence[Cell]]], header: int = 0) -> bytes:
    """A sheet for each name. The row at position `header` is bold, and stays in view."""
    workbook = Workbook()
    workbook.remove(workbook.worksheets[0])
    for name, rows in sheets.items():
        sheet = workbook.create_sheet(_sheet_title(name, workbook.sheetnames))
        for number, row in enumerate(rows, 1):
            for column, value in enumerate(row, 1):
                put(sheet.cell(number, column), value)
        for head, *cells in sheet.iter_cols(min_row=header + 1):
            head.font = Font(bold=True)
            longest = max(len(cell.value) if cell.data_type == "s" else 0 for cell in (head, *cells))
            sheet.column_dimensions[head.column_letter].width = min(max(longest + 3, 12), 60)
        sheet.freeze_panes = f"A{header + 2}"
    return workbook_bytes(workbook, {})


def _sheet_title(name: str, taken: Sequence[str]) -> str:
    """Excel takes 31 characters, none of a few signs, and no two titles that differ only in case."""
    title = " ".join(re.sub(r"[\[\]:*?/\\'\x00-\x1f]", " ", name).split()) or "table"
    titles = (title[: 31 - len(end)] + end for end in ["", *(f" {number + 2}" for number in range(len(taken)))])
    return next(each for each in titles if each.casefold() not in map(str.casefold, taken))


def put(cell: Any, value: Cell) -> None:
    if isinstance(value, float):
        cell.value = value
    elif value:
        cell.value = ILLEGAL_CHARACTERS_RE.sub("", cell_text(value))
        cell.data_type = "s"


def workbook_bytes(workbook: Workbook, results: Mapping[Any, object]) -> bytes:
    """openpyxl stores the time of saving, and no formula's result. This stores `results`, by cell, and no time."""
    saved, mended = io.BytesIO(), io.BytesIO()
    workbook.save(saved)
    by_part: dict[str, dict[str, object]] = {}
    for cell, result in results.items():
        by_part.setdefault(cell.parent.path.lstrip("/"), {})[cell.coordinate] = result
    with zipfile.ZipFile(saved) as old, zipfile.ZipFile(mended, "w") as new:
        for name in old.namelist():
            content = _NO_PROPERTIES if name == "docProps/core.xml" else old.read(name)
            if name in by_part:
                content = _with_results(content.decode(), by_part[name], workbook.epoch).encode()
            new.writestr(zipfile.ZipInfo(name), content, zipfile.ZIP_DEFLATED)
    return mended.getvalue()


def _with_results(xml: str, results: Mapping[str, object], epoch: datetime.datetime) -> str:
    def filled(cell: re.Match[str]) -> str:
        match result := results.get(cell["place"]):
            case None:
                return cell[0]
            case bool():
                kind, text = "b", str(int(result))
            case str():
                kind, text = "e" if result in ERROR_CODES else "str", html.escape(result)
            case int() | float():
                kind, text = "n", repr(result)
            case _:
                kind, text = "n", repr(to_excel(result, epoch))
        return f'<c r="{cell["place"]}" t="{kind}"{cell["formula"]}<v>{text}</v>'

    return _FORMULA_CELL.sub(filled, xml)
