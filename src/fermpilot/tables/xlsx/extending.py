"""The user's own workbook, with new rows that look and calculate like those above them."""

import io
import re
from collections.abc import Mapping, Sequence
from copy import copy
from typing import Any

from openpyxl import load_workbook
from openpyxl.formula import Tokenizer
from openpyxl.formula.translate import Translator
from openpyxl.styles.numbers import is_date_format
from openpyxl.workbook.properties import CalcProperties

from fermpilot.tables.reading.grid import Cell
from fermpilot.tables.reading.layout import Layout
from fermpilot.tables.reading.workbook import awaits_calculation, has_result, opening, shows_percent
from fermpilot.tables.xlsx.insertion import Insertion, formula_cells
from fermpilot.tables.xlsx.saving import put, workbook_bytes

_RELATIVE_ROW = re.compile(r"(?:.*[!:])?\$?[A-Z]{1,3}\d+")
_FIXED_DECIMALS = re.compile(r"(?P<whole>[#,]*0)(?:\.(?P<decimals>0+))?(?P<rest>(?:[^0#.,Ee].*)?)")


def extended_workbook(
    data: bytes, layout: Layout, new_columns: Mapping[int, Sequence[Cell]], new_rows: Sequence[Sequence[Cell]]
) -> bytes:
    """`new_columns` has the cells to add on the right, by their row's position in the grid."""
    numbers = layout.grid.row_numbers
    body, last = [numbers[position] for position in layout.body], numbers[layout.last]
    with opening(layout.grid.source):
        book = load_workbook(io.BytesIO(data), rich_text=True)
        results = _stored_results(book, data)
        sheet: Any = book[str(layout.grid.sheet)]
        for cell in Insertion(sheet, min(body, default=last), last, len(new_rows)).make():
            results.pop(cell, None)
        width = layout.width
        for position, cells in new_columns.items():
            for column, value in enumerate(cells, width + 1):
                put(cell := sheet.cell(numbers[position], column), value)
                if position == layout.header:
                    cell._style = copy(sheet.cell(cell.row, width)._style)
        for column, values in enumerate(zip(*new_rows, strict=True), 1):
            above = [sheet.cell(number, column) for number in body]
            for number, value in enumerate(values, last + 1):
                _continue_column(cell := sheet.cell(number, column), value, above)
                if cell.data_type == "f":
                    results[cell] = ""
        # The calculation engine that this names is an old one, so Excel calculates afresh on opening.
        book.calculation = CalcProperties(fullCalcOnLoad=None, iterate=book.calculation and book.calculation.iterate)
        return workbook_bytes(book, results)


def _stored_results(book: Any, data: bytes) -> dict[Any, object]:
    stored, awaited = load_workbook(io.BytesIO(data), data_only=True), awaits_calculation(data)
    results = {cell: stored[cell.parent.title][cell.coordinate] for cell in formula_cells(book)}
    return {cell: "" if it.value is None else it.value for cell, it in results.items() if has_result(it, awaited)}


def _continue_column(cell: Any, value: Cell, above: Sequence[Any]) -> None:
    if above:
        cell._style = copy(next((other for other in reversed(above) if other.value is not None), above[-1])._style)
    if isinstance(value, float):
        cell.number_format = _format_for(value, cell.number_format)
        put(cell, float(f"{value / 100:.15g}") if shows_percent(cell.number_format) else value)
    elif value:
        put(cell, value)
    elif len(above) > 1 and (formula := _filled_down(above[-1], cell)) == _filled_down(above[-2], cell):
        cell.value = formula


def _format_for(value: float, number_format: str) -> str:
    """The column's format, unless it would show another number than the one to weigh out."""
    if is_date_format(number_format):
        return "General"
    needed = len(f"{value:.6f}".rstrip("0").partition(".")[2])
    fixed = _FIXED_DECIMALS.fullmatch(number_format)
    if fixed and needed > len(fixed["decimals"] or ""):
        return f"{fixed['whole']}.{'0' * needed}{fixed['rest']}"
    return number_format


def _filled_down(source: Any, cell: Any) -> str | None:
    """The formula of `source` in the row of `cell`. It is blank until its inputs are in: 0 would be a result."""
    if source.data_type != "f" or not isinstance(source.value, str):
        return None
    formula = Translator(source.value, source.coordinate).translate_formula(cell.coordinate)
    references = dict.fromkeys(token.value for token in Tokenizer(formula).items if token.subtype == token.RANGE)
    inputs = [cells for cells in references if _RELATIVE_ROW.fullmatch(cells)]
    if not inputs:
        return None
    missing = ",".join(f"COUNT({cells})=0" if ":" in cells else f'{cells}=""' for cells in inputs)
    guard = f'=IF(OR({missing}),"",'
    return formula if formula.startswith(guard) else f"{guard}{formula[1:]})"
