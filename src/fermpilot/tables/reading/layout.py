"""Where the table stands in a grid: under its titles, and above its totals and footnotes."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from fermpilot._wording import listed
from fermpilot.errors import InputError
from fermpilot.tables.columns import name_key
from fermpilot.tables.files import PathLike
from fermpilot.tables.reading.cells import is_blank, measurement
from fermpilot.tables.reading.grid import Cell, Grid, read_grids
from fermpilot.tables.units import unit_in_cell

_SEARCHED_ROWS = 100
_TIME_OR_DIGITS = re.compile(r"^.*\d:\d\d.*|\d+")
_TIME_OR_DATE = re.compile(r"\d+[-./:]\d")
_SUMMARY_LABELS = frozenset(
    {"mean", "average", "avg", "median", "sum", "total", "totals", "grandtotal", "sd", "stdev", "min", "max", "count"}
    | {"summe", "gesamt", "mittelwert", "moyenne"}
)


@dataclass(frozen=True)
class Layout:
    """Positions in `grid.rows`."""

    grid: Grid
    header: int
    units: int | None
    body: list[int]

    @property
    def width(self) -> int:
        return max(len(self.grid.rows[position]) for position in (self.header, *self.body))

    @property
    def last(self) -> int:
        return max([self.units or self.header, *self.body])

    def padded(self, position: int, width: int) -> list[Cell]:
        row = self.grid.rows[position]
        return [*row, *[""] * (width - len(row))]


def is_number(cell: Cell) -> bool:
    return isinstance(cell, float) or measurement(cell) is not None


def is_word(cell: Cell) -> bool:
    return cell != "" and not is_number(cell)


def read_layout(path: PathLike, sheet: str | None = None) -> Layout:
    return find_layout(choose_grid(read_grids(path), sheet))


def choose_grid(grids: list[Grid], sheet: str | None) -> Grid:
    """The sheet that is named, or else the first that holds a table of numbers."""
    if not grids:
        raise InputError("The workbook has no visible sheet.")
    if sheet is not None:
        named = [grid for grid in grids if grid.sheet and name_key(grid.sheet) == name_key(sheet)]
        if not named:
            sheets = listed(grid.sheet for grid in grids if grid.sheet) or "none"
            raise InputError(f"{grids[0].source} has no sheet {sheet!r}. Its sheets: {sheets}.")
        return named[0]
    tables = [grid for grid in grids if sum(sum(map(is_number, row)) > 1 for row in grid.rows[:_SEARCHED_ROWS]) > 1]
    first, *others = tables or [max(grids, key=lambda grid: len(grid.rows))]
    for other in others:
        if first.rows[_header_position(first)] in other.rows[:_SEARCHED_ROWS]:
            raise InputError(
                f"{first.source} has the same columns on the sheets {first.sheet!r} and {other.sheet!r}. "
                "Put the rows that count on one sheet, and hide or delete the other."
            )
    return first


def find_layout(grid: Grid) -> Layout:
    header = _header_position(grid)
    units = header + 1 if header + 1 < len(grid.rows) and _is_row_of_units(grid.rows[header + 1]) else None
    body = [
        position
        for position in range((units or header) + 1, len(grid.rows))
        if grid.rows[position] != grid.rows[header] and not _is_comment(grid.rows[position])
    ]
    while len(body) > 1 and _is_footer(grid.rows[body[-1]], [grid.rows[position] for position in body[:-1][:20]]):
        body.pop()
    return Layout(grid, header, units, body)


def _header_position(grid: Grid) -> int:
    """The row that names the most filled columns; of equals, the last before the numbers begin."""
    rows = grid.rows[:_SEARCHED_ROWS]
    if not rows:
        raise InputError(f"{grid.source} is empty.")
    scores, filled_below = [0] * len(rows), set[int]()
    entries_below = set[tuple[int, str]]()
    for position in reversed(range(len(rows))):
        row = rows[position]
        words = {(column, _word_form(cell)) for column, cell in enumerate(row) if is_word(cell)}
        if not _is_comment(row) and not (position and _is_row_of_units(row)):
            scores[position] = sum(column in filled_below for column, _ in words - entries_below)
        if any(map(is_number, row)):
            entries_below |= words
            filled_below.update(column for column, cell in enumerate(row) if cell != "")
    if not filled_below:
        return max(range(len(rows)), key=lambda position: len(rows[position]))
    header = scores.index(max(scores))
    for position in range(header + 1, len(rows)):
        if any(map(is_number, rows[position])):
            break
        if scores[position] == scores[header] and not any(is_blank(str(cell)) and cell for cell in rows[position]):
            header = position
    if 2 * sum(map(is_number, rows[header])) > sum(cell != "" for cell in rows[header]) or not scores[header]:
        raise InputError(f"{grid.source} has no header: the row above the numbers must name the columns.")
    return header


def _word_form(cell: Cell) -> str:
    """Alike for F1 and F2, and for any two dates or times. A word like the entries below it is an entry, not a name."""
    return _TIME_OR_DIGITS.sub("0", str(cell))


def _is_row_of_units(row: Sequence[Cell]) -> bool:
    cells = [str(cell) for cell in row if cell != "" and name_key(cell) not in ("unit", "units")]
    units = sum(unit_in_cell(cell) is not None for cell in cells)
    return 2 * units > len(cells) and not any(map(is_number, row))


def _is_comment(row: Sequence[Cell]) -> bool:
    first = row[0]
    return isinstance(first, str) and first.startswith("# ") and not first[2:].isdigit()


def _is_footer(row: Sequence[Cell], rows_above: list[Sequence[Cell]]) -> bool:
    """A total or a footnote. A label that also stands above, such as the level "max", is neither."""
    column, label = next((column, cell) for column, cell in enumerate(row) if cell != "")
    is_dated = _TIME_OR_DATE.match(str(label))  # as an event with no amount is
    if (
        not is_word(label)
        or (is_dated and len(row) > column + 1)
        or any(above[column : column + 1] == (label,) for above in rows_above)
    ):
        return False
    is_prose = len(row) == column + 1 or str(label).count(" ") > 1 or ":" in str(label)
    # The rows above may be footnotes too, or planned runs that are still short.
    narrowest = min((len(above) for above in rows_above if len(above) > 1), default=0)
    is_sentence = is_prose and not any(map(is_number, row)) and len(row) < narrowest
    return is_sentence or name_key(label).rstrip(":") in _SUMMARY_LABELS
