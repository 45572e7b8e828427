"""The batches table, checked and split into batches."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from fermpilot.dynamics.batches.batch import MAX_HOURS, Batch, Series
from fermpilot.dynamics.batches.columns import Columns
from fermpilot.errors import InputError
from fermpilot.tables.columns import (
    category_name,
    excluded_rows,
    find_column,
    numbers,
    require_column,
    role_column,
    role_of,
    row_number,
    source_of,
    unit_of,
    where,
)
from fermpilot.tables.files import PathLike
from fermpilot.tables.reading.reader import as_table
from fermpilot.tables.units import same_unit

# A blank-corrected assay or a balance's rate may dip below zero by this share of its largest value.
NEGATIVE_TOLERANCE = 0.1
_VESSELS = ("vessel", "fermenter", "fermentor", "reactor", "bioreactor", "tank", "well")


def read_batches(source: pd.DataFrame | PathLike, columns: Columns, optional: Sequence[str] = ()) -> list[Batch]:
    """Split a table by batch. The `optional` columns may be absent."""
    table = as_table(source)
    if table.empty:
        raise InputError(f"{source_of(table)} has no rows.")
    values = {name: _column(table, name, columns, name in optional) for name in columns.names}
    if role_column(table, "exclude") is not None:
        for name in columns.measured:
            values[name][excluded_rows(table)] = np.nan
    used = np.any([~np.isnan(column) for column in values.values()], axis=0)
    times = _times(table, used)
    batches = []
    for label, rows in _rows_by_batch(table, columns, used).items():
        rows = rows[np.argsort(times[rows], kind="stable")]
        inputs = tuple(_input(table, columns, name, label, rows, times, values[name]) for name in columns.inputs)
        rows = rows[times[rows] >= 0]
        logged = {name: rows[~np.isnan(values[name][rows])] for name in columns.measured}
        readings = {name: Series(times[some], values[name][some]) for name, some in logged.items()}
        first_h, last_h = (times[rows[0]], times[rows[-1]]) if len(rows) else (0.0, 0.0)
        batches.append(Batch(label, inputs, readings, float(first_h), float(last_h)))
    return batches


def _column(table: pd.DataFrame, name: str, columns: Columns, optional: bool) -> np.ndarray:
    if optional and find_column(table, name) is None:
        return np.full(len(table), np.nan)
    column = require_column(table, name)
    if name in columns.categories:
        places, cells = pd.factorize(table[column])
        codes = [columns.code(name, text) if (text := category_name(cell)) else np.nan for cell in cells]
        return np.array([*codes, np.nan])[places]
    values = numbers_in(table, column, columns.unit(name))
    if name not in (*columns.conditions, *columns.signals):
        lowest = 0.0 if name in (columns.volume, *columns.amounts) else -NEGATIVE_TOLERANCE
        wrong = values < lowest * np.nanmax(values, initial=0)
        _refuse(table, column, values, wrong, "is negative. Leave the cell blank if nothing was measured")
    _refuse(table, column, values, np.abs(values) > 1e30, "is too large to be a measurement")
    return values


def numbers_in(table: pd.DataFrame, column: str, unit: str) -> np.ndarray:
    """Unless the table states another `unit` than the model's."""
    if not same_unit(stated := unit_of(table, column), unit):
        raise InputError(f"{source_of(table)} gives {column!r} in {stated!r}, but the model has it in {unit!r}.")
    return numbers(table, column)


def _times(table: pd.DataFrame, used: np.ndarray) -> np.ndarray:
    column = require_column(table, "time_h")
    times = numbers(table, column)
    if len(blank := np.flatnonzero(used & np.isnan(times))):
        raise InputError(f"{where(table, table.index[blank[0]], column)} is blank, but the row has values.")
    _refuse(table, column, times, np.abs(times) > MAX_HOURS, f"is beyond {MAX_HOURS:,} hours since inoculation")
    return times


def _refuse(table: pd.DataFrame, column: str, values: np.ndarray, wrong: np.ndarray, problem: str) -> None:
    if wrong.any():
        row = int(wrong.argmax())
        raise InputError(f"{where(table, table.index[row], column)}: {values[row]:g} {problem}.")


def _rows_by_batch(table: pd.DataFrame, columns: Columns, used: np.ndarray) -> dict[str, np.ndarray]:
    """A batch is one run in one vessel."""
    rows = np.flatnonzero(used)
    if not len(rows):
        raise InputError(f"{source_of(table)} has no values in the model's columns.")
    run, vessel = role_column(table, "batch") or role_column(table, "run"), find_column(table, *_VESSELS)
    numbers_the_rows = run and (run in columns.names or table[run].nunique() > max(table[run].count() / 2, 1))
    if numbers_the_rows and role_of(run) == "run":
        run = None
    if run and vessel and table.iloc[rows].groupby(run)[vessel].nunique().max() <= 1:
        vessel = None
    if not (run or vessel):
        return {"1": rows}
    labels = table.iloc[rows][[column for column in (run, vessel) if column]]
    for column in labels.columns:
        if (blank := labels[column].isna()).any():
            raise InputError(f"{where(table, blank.idxmax(), column)} is blank. Name each row's batch.")
    groups = sorted(labels.groupby(list(labels), sort=False).indices.values(), key=lambda places: places[0])
    return {" ".join(map(category_name, labels.iloc[places[0]])): rows[places] for places in groups}


def _input(
    table: pd.DataFrame, columns: Columns, name: str, batch: str, rows: np.ndarray, times: np.ndarray, cells: np.ndarray
) -> Series:
    """One batch's input as a rate or a level that holds until its next value."""
    rows = rows[(cells[rows] > 0) & (times[rows] >= 0) if name in columns.amounts else ~np.isnan(cells[rows])]
    times, values = times[rows], cells[rows]
    is_repeat = np.diff(times, prepend=-np.inf) == 0
    differs = np.diff(values, prepend=values[:1]) != 0
    # A step may be logged as its two corners: the value that held until now, and then the new one.
    was_held = np.roll(~differs & ~is_repeat, 1) & (np.arange(len(rows)) > 1) & (name not in columns.amounts)
    if (conflicts := is_repeat & differs & ~was_held).any():
        second = conflicts.argmax()
        earlier, later = table.index[rows[second - 1]], table.index[rows[second]]
        raise InputError(
            f"{where(table, later, name)}: row {row_number(table, earlier)} gives another value for the same time, "
            f"{times[second]:g} h. If these are two vessels, name each row's in a column headed batch."
        )
    if name in columns.amounts:
        return Series.of_amounts(times[~is_repeat], values[~is_repeat])
    if not len(rows):
        raise InputError(
            f"{source_of(table)}: batch {batch!r} has no value of {name!r}. "
            f"Enter the value at its start{', 0 if nothing was fed' if name in columns.feeds else ''}."
        )
    if name in columns.conditions:
        return Series(times, values)
    # Nothing is fed before the first logged rate.
    values = np.maximum(values, 0.0)
    return Series(times, values) if times[0] <= 0 else Series(np.append(0.0, times), np.append(0.0, values))
