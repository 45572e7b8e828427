"""Turning a column of typed cells into numbers or text."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from fermpilot.errors import InputError
from fermpilot.tables.reading.cells import Measurement, ambiguous_mark, decimal_marks, is_blank, measurement, to_float
from fermpilot.tables.reading.grid import FORMULA_STARTS, Cell
from fermpilot.tables.units import same_unit

_PLAIN_CHARACTERS = str.maketrans("", "", "0123456789.,eE+-")


@dataclass(frozen=True)
class Values:
    mean: np.ndarray
    sd: np.ndarray | None
    below: np.ndarray | None
    unit: str


class Column:
    """Each distinct cell is parsed once, since logs repeat themselves."""

    def __init__(self, cells: Sequence[Cell] | np.ndarray, place: Callable[[int], str]) -> None:
        self._codes, distinct = pd.factorize(np.asarray(cells, dtype=object))
        self._cells: list[Cell] = distinct.tolist()
        self._place = place
        self._numbers = np.full(len(distinct), np.nan)
        self._measured: dict[int, Measurement] = {}
        self._words: list[int] = []
        self._either_way: dict[str, list[int]] = {}  # by their mark: numbers such as 1.234, read as decimals for now
        self.marks: set[str] = set()
        for code, cell in enumerate(self._cells):
            if isinstance(cell, float):
                self._numbers[code] = cell
            elif (number := _plain_number(cell)) is not None:
                self._numbers[code] = number
                if mark := ambiguous_mark(cell):
                    self._either_way.setdefault(mark, []).append(code)
                elif "." in cell or "," in cell:
                    self.marks.add("." if "." in cell else ",")
            elif parts := measurement(cell):
                self._measured[code] = parts
            elif not is_blank(cell):
                self._words.append(code)
        self.marks |= decimal_marks(self._measured.values())

    @property
    def is_numeric(self) -> bool:
        """A third of the filled cells is enough, so that typos are errors and never make a column of categories."""
        counts = np.bincount(self._codes, minlength=len(self._cells))
        numeric = counts[~np.isnan(self._numbers)].sum() + counts[list(self._measured)].sum()
        faults = sum(counts[code] for code in self._words if _is_formula_fault(str(self._cells[code])))
        return bool(3 * (numeric + faults) >= numeric + counts[self._words].sum())

    @property
    def has_words(self) -> bool:
        return bool(self._words)

    def text(self) -> pd.Series:
        return pd.Series(np.array([cell_text(cell) or None for cell in self._cells], object)[self._codes], dtype="str")

    def labels(self) -> pd.Series:
        """Whole numbers where all are, and otherwise the text as typed: run 007 and batch 1.10 keep their zeros."""
        text = self.text()
        if not text.dropna().str.fullmatch(r"0|[1-9][0-9]{0,14}").all():
            return text
        return text.astype(float if text.hasnans else int)

    def values(self, unit: str, file_marks: set[str], delimiter: str | None) -> Values:
        if self._words:
            raise self._error(self._words[0], _why_unreadable(str(self._cells[self._words[0]])))
        mean, sd = self._numbers.copy(), np.full(len(self._cells), np.nan)
        below = np.zeros(len(self._cells), bool)
        for codes in self._either_way.values():
            if self._float(codes[0], str(self._cells[codes[0]]), file_marks, delimiter) != mean[codes[0]]:
                mean[codes] = np.round(1000 * mean[codes])
        for code, cell in self._measured.items():
            # Half the limit is the usual stand-in for a value below detection.
            mean[code] = self._float(code, cell.value, file_marks, delimiter) / (2 if cell.below else 1)
            below[code] = cell.below
            if cell.sd:
                sd[code] = self._float(code, cell.sd, file_marks, delimiter)
        if np.isinf(mean).any():
            raise self._error(int(np.isinf(mean).argmax()), "is not a finite number.")
        return Values(
            mean[self._codes],
            None if np.isnan(sd).all() else sd[self._codes],
            below[self._codes] if below.any() else None,
            self._common_unit(unit),
        )

    def _float(self, code: int, number: str, file_marks: set[str], delimiter: str | None) -> float:
        marks = self.marks or file_marks
        if (mark := ambiguous_mark(number)) and len(marks) != 1:
            usual = "," if delimiter == ";" else "."
            if mark != usual or self.marks:
                raise self._error(
                    code,
                    f"could be {to_float(number, mark):g} or {number.replace(mark, '')}. "
                    "Save the file without thousands separators, or give one such cell a further decimal place.",
                )
            marks = {usual}
        if np.isnan(value := to_float(number, min(marks, default="."))):
            raise self._error(code, "is not a finite number.")
        return value

    def _common_unit(self, header_unit: str) -> str:
        """A unit typed in cells must be the header's, or else stand in every cell: "5l" alone is a typo for 51."""
        units = {code: cell.unit for code, cell in self._measured.items() if cell.unit}
        unit = header_unit or next(iter(units.values()), "")
        for code, typed in units.items():
            if not same_unit(typed, unit):
                raise self._error(code, f"is in {typed}, but the column is in {unit}.")
        bare = any(not (cell.unit or cell.below) and cell.value != "0" for cell in self._measured.values())
        if units and not header_unit and (bare or np.nan_to_num(self._numbers).any()):
            raise self._error(next(iter(units)), "is not a number. A unit belongs in the header, as in 'Asn (mg/L)'.")
        return unit

    def _error(self, code: int, problem: str) -> InputError:
        position = int(np.argmax(self._codes == code))
        return InputError(f"{self._place(position)}: {cell_text(self._cells[code])[:60]!r} {problem}")


def _plain_number(text: str) -> float | None:
    """The quick path, for a cell with nothing but a number that has at most one mark."""
    try:
        return None if text.translate(_PLAIN_CHARACTERS) else float(text.replace(",", "."))
    except ValueError:
        return None


def cell_text(cell: Cell) -> str:
    if isinstance(cell, float):
        return f"{cell:.15g}"
    # The apostrophe is how a sheet keeps text from running as a formula.
    return cell[1:] if cell[:1] == "'" and cell[1:].startswith(FORMULA_STARTS) else cell


def _is_formula_fault(text: str) -> bool:
    return text.startswith("=") or (text.startswith("#") and text.endswith(("!", "?", "N/A", "##")))


def _why_unreadable(text: str) -> str:
    if text.startswith("="):
        return "is a formula with no stored result. Open the file in a spreadsheet program and save it again."
    if text.casefold().replace(".", "") == "nd":
        return "could mean not detected or not determined. Write <LOD for the first, or leave it blank for the second."
    return "is not a number. Correct it, or leave the cell blank if it was not measured."
