"""Inserting rows as a spreadsheet does. openpyxl moves the cells, but nothing that refers to them."""

import re
from dataclasses import dataclass
from typing import Any

from openpyxl.formatting.formatting import ConditionalFormattingList
from openpyxl.formula import Tokenizer
from openpyxl.worksheet.cell_range import MultiCellRange
from openpyxl.worksheet.formula import ArrayFormula

_CELLS = re.compile(r"(?P<left>\$?[A-Z]{1,3}\$?)(?P<top>\d+)(?:(?P<right>:\$?[A-Z]{1,3}\$?)(?P<bottom>\d+))?")


@dataclass(frozen=True)
class Insertion:
    """`count` rows below the table whose rows are `first` to `last`."""

    sheet: Any
    first: int
    last: int
    count: int

    def make(self) -> list[Any]:
        """Returns the cells whose formulas, such as totals, now take in the new rows."""
        sheet, book = self.sheet, self.sheet.parent
        grown = [cell for cell in formula_cells(book) if self._mend_formula(cell)]
        for owner in (book, *book.worksheets):
            for name in owner.defined_names.values():
                name.value = self._formula(f"={name.value}", None)[1:]
        sheet.insert_rows(self.last + 1, self.count)
        for number in sorted((number for number in sheet.row_dimensions if number > self.last), reverse=True):
            row = sheet.row_dimensions[number + self.count] = sheet.row_dimensions.pop(number)
            row.index = number + self.count
        for cell in sheet._cells.values():
            if cell.hyperlink:
                cell.hyperlink.ref = cell.coordinate
        self._mend_ranges()
        return grown

    def _mend_ranges(self) -> None:
        sheet = self.sheet
        sheet.merged_cells = MultiCellRange(self._cells(str(sheet.merged_cells), grow=False))
        if sheet.print_area:
            sheet.print_area = self._formula(f"={sheet.print_area}", None)[1:]
        tables = list(sheet.tables.values())
        for area in (sheet.auto_filter, *tables, *(table.autoFilter for table in tables)):
            if area is not None and area.ref:
                area.ref = self._cells(area.ref)
        for validation in sheet.data_validations.dataValidation:
            validation.sqref = self._cells(str(validation.sqref))
            validation.formula1 = validation.formula1 and self._formula(f"={validation.formula1}", sheet)[1:]
        formats, sheet.conditional_formatting = sheet.conditional_formatting, ConditionalFormattingList()
        for area in formats:
            for rule in area.rules:
                rule.formula = [self._formula(f"={formula}", sheet)[1:] for formula in rule.formula]
                sheet.conditional_formatting.add(self._cells(str(area.sqref)), rule)

    def _mend_formula(self, cell: Any) -> bool:
        """Whether it grew. One in the table's own rows never does, since that would change a result."""
        array = cell.value if isinstance(cell.value, ArrayFormula) else None
        formula, here = array.text if array else cell.value, cell.parent is self.sheet
        if not isinstance(formula, str):
            return False
        moved = self._formula(formula, cell.parent, grow=False)
        mended = moved if here and self.first <= cell.row <= self.last else self._formula(formula, cell.parent)
        if array:
            array.text, array.ref = mended, self._cells(array.ref, grow=False) if here else array.ref
        else:
            cell.value = mended
        return mended != moved

    def _formula(self, formula: str, home: Any, grow: bool = True) -> str:
        """`home` is the sheet that a reference means if it names none."""
        tokens = Tokenizer(formula).items
        for token in tokens:
            title, mark, cells = token.value.rpartition("!")
            here = title.strip("'").replace("''", "'") == self.sheet.title if title else home is self.sheet
            if token.subtype == token.RANGE and here and _CELLS.fullmatch(cells):
                token.value = title + mark + self._cells(cells, grow)
        return "=" + "".join(token.value for token in tokens)

    def _cells(self, ranges: str, grow: bool = True) -> str:
        def moved(cells: re.Match[str]) -> str:
            top = int(cells["top"])
            start = f"{cells['left']}{top + self.count if top > self.last else top}"
            if not cells["right"]:
                return start
            bottom = int(cells["bottom"])
            if bottom > self.last or (grow and bottom == self.last and top <= self.first and top < bottom):
                bottom = min(bottom + self.count, 1_048_576)
            return f"{start}{cells['right']}{bottom}"

        return _CELLS.sub(moved, ranges)


def formula_cells(book: Any) -> list[Any]:
    # iter_rows would make every cell of the rectangle, however far a stray one lies.
    return [cell for sheet in book.worksheets for cell in sheet._cells.values() if cell.data_type == "f"]
