"""The batches table, checked and split into batches whose signals each keep their own clock."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from fermpilot._wording import listed
from fermpilot.errors import InputError
from fermpilot.tables.columns import name_key, numbers, require_column, role_column, source_of, unit_of, where
from fermpilot.tables.files import PathLike
from fermpilot.tables.reading.reader import as_table

MAX_INPUTS = 6
MAX_SIGNALS = 6
MAX_HOURS = 10_000
# A blank-corrected assay or a balance's rate may dip below zero by this share of its largest value.
_NEGATIVE_TOLERANCE = 0.1


@dataclass(frozen=True)
class Columns:
    """Which column plays which part. The first input is the feed to control."""

    output: str = "biomass"
    inputs: tuple[str, ...] = ("feed",)
    substrate: str | None = None
    volume: str | None = None
    signals: tuple[str, ...] = ()
    units: Mapping[str, str] = field(default_factory=dict)

    def __post_init__(self) -> None:
        for name in self.names:
            if not isinstance(name, str) or not name.strip():
                raise InputError(f"{name!r} is not a column's name.")
            if (*self.names, "time_h").count(name) > 1:
                raise InputError(f"The column {name!r} is given two parts. Each column can have one.")
        if not 1 <= len(self.inputs) <= MAX_INPUTS:
            raise InputError(f"A model takes 1 to {MAX_INPUTS} inputs, the feed first, not {list(self.inputs)}.")
        if len(self.signals) > MAX_SIGNALS:
            raise InputError(f"A model takes at most {MAX_SIGNALS} signals, not {listed(self.signals)}.")

    @property
    def measured(self) -> tuple[str, ...]:
        return (self.output, *(name for name in (self.substrate, self.volume) if name is not None), *self.signals)

    @property
    def names(self) -> tuple[str, ...]:
        return (*self.measured, *self.inputs)

    def unit(self, name: str) -> str:
        return self.units.get(name, "")

    def as_in(self, table: pd.DataFrame) -> "Columns":
        """The same parts, spelled as the table spells them and with its units."""
        found = {name: require_column(table, name) for name in self.names}
        return Columns(
            found[self.output],
            tuple(found[name] for name in self.inputs),
            found.get(self.substrate or ""),
            found.get(self.volume or ""),
            tuple(found[name] for name in self.signals),
            {column: unit for column in found.values() if (unit := unit_of(table, column))},
        )


class Series(NamedTuple):
    times: np.ndarray
    values: np.ndarray

    def held(self, times: np.ndarray) -> np.ndarray:
        """The value in force at each time."""
        return self.values[np.maximum(np.searchsorted(self.times, times, side="right") - 1, 0)]

    def means(self, edges: np.ndarray) -> np.ndarray:
        """The exact mean of the held value between each two edges, however often it changes there."""
        totals = np.concatenate([[0.0], np.cumsum(self.values[:-1] * np.diff(self.times))])
        last = np.maximum(np.searchsorted(self.times, edges, side="right") - 1, 0)
        integral, spans = totals[last] + self.values[last] * (edges - self.times[last]), np.diff(edges)
        changes = (np.diff(last) > 0) & (spans > 1e-6)
        return np.divide(np.diff(integral), spans, out=self.values[last[:-1]], where=changes)


NO_READINGS = Series(np.empty(0), np.empty(0))


@dataclass(frozen=True)
class Batch:
    name: str
    inputs: tuple[Series, ...]
    readings: Mapping[str, Series]  # the output first
    first_h: float
    last_h: float

    @property
    def assays(self) -> Series:
        return next(iter(self.readings.values()))

    def mean_inputs(self, edges: np.ndarray) -> np.ndarray:
        return np.column_stack([series.means(edges) for series in self.inputs])

    def with_feed(self, feed: Series) -> "Batch":
        return replace(self, inputs=(feed, *self.inputs[1:]))


def read_batches(
    source: pd.DataFrame | PathLike, columns: Columns, optional: Sequence[str] = (), feeds: Sequence[bool] | None = None
) -> list[Batch]:
    """Split a table by batch. The `optional` columns may be absent. `feeds` says which inputs are, if that is known."""
    table = as_table(source)
    if table.empty:
        raise InputError(f"{source_of(table)} has no rows.")
    values = {name: _column(table, name, columns, name in optional) for name in columns.names}
    if role_column(table, "exclude") is not None:
        from fermpilot.tables.columns import excluded_rows

        for name in columns.measured:
            values[name][excluded_rows(table)] = np.nan
    used = np.any([~np.isnan(column) for column in values.values()], axis=0)
    times = _times(table, used)
    feeds = find_feeds(table, columns) if feeds is None else feeds
    batches = []
    for label, rows in _rows_by_batch(table, times, used).items():
        rows = rows[np.argsort(times[rows], kind="stable")]
        inputs = []
        for name, is_feed in zip(columns.inputs, feeds, strict=True):
            series = _logged(times[rows], values[name][rows])
            if not len(series.times):
                raise InputError(
                    f"{source_of(table)}: batch {label!r} has no value of {name!r}. "
                    f"Enter the value at its start{', 0 if nothing was fed' if is_feed else ''}."
                )
            inputs.append(_as_feed(series) if is_feed else series)
        rows = rows[times[rows] >= 0]
        readings = {name: _logged(times[rows], values[name][rows]) for name in columns.measured}
        first_h, last_h = (times[rows[0]], times[rows[-1]]) if len(rows) else (0.0, 0.0)
        batches.append(Batch(label, tuple(inputs), readings, float(first_h), float(last_h)))
    return batches


def find_feeds(table: pd.DataFrame, columns: Columns) -> tuple[bool, ...]:
    """Which inputs are feeds: the first, any named or measured as one, and any that starts at zero and is never less.

    The others are conditions, such as temperature.
    """

    def is_feed(name: str) -> bool:
        column = require_column(table, name)
        values = numbers(table, column)
        values = values[~np.isnan(values)]
        if not len(values) or values.min() < -_NEGATIVE_TOLERANCE * values.max():
            return False
        return "feed" in name.casefold() or np.quantile(values, 0.05) <= 0.02 * values.max()

    return (True, *(bool(is_feed(name)) for name in columns.inputs[1:]))


def _column(table: pd.DataFrame, name: str, columns: Columns, optional: bool) -> np.ndarray:
    try:
        column = require_column(table, name)
    except InputError:
        if optional:
            return np.full(len(table), np.nan)
        raise
    unit, expected = unit_of(table, column), columns.unit(name)
    if unit and expected and name_key(unit) != name_key(expected):
        raise InputError(f"{source_of(table)} gives {column!r} in {unit!r}, but the model has it in {expected!r}.")
    values = numbers(table, column)
    if name in (columns.output, columns.inputs[0], columns.substrate, columns.volume):
        lowest = 0.0 if name == columns.volume else -_NEGATIVE_TOLERANCE * np.nanmax(values, initial=0)
        _refuse(table, column, values, values < lowest, "is negative. Leave the cell blank if nothing was measured")
    _refuse(table, column, values, np.abs(values) > 1e30, "is too large to be a measurement")
    return values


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


def _rows_by_batch(table: pd.DataFrame, times: np.ndarray, used: np.ndarray) -> dict[str, np.ndarray]:
    rows = np.flatnonzero(used)
    if not len(rows):
        raise InputError(f"{source_of(table)} has no values in the model's columns.")
    if (column := role_column(table, "batch") or role_column(table, "run")) is None:
        return {"1": rows}
    codes, labels = pd.factorize(table[column].iloc[rows])
    if (codes < 0).any():
        raise InputError(f"{where(table, table.index[rows[codes.argmin()]], column)} is blank. Name each row's batch.")
    groups = np.split(rows[np.argsort(codes, kind="stable")], np.cumsum(np.bincount(codes))[:-1])
    names = [f"{label:.15g}" if isinstance(label, float) else str(label) for label in labels]
    return dict(zip(names, groups, strict=True))


def _logged(times: np.ndarray, values: np.ndarray) -> Series:
    logged = ~np.isnan(values)
    return Series(times[logged], values[logged])


def _as_feed(series: Series) -> Series:
    """Nothing is fed before the first logged rate."""
    times, values = series.times, np.maximum(series.values, 0.0)
    return Series(times, values) if times[0] <= 0 else Series(np.append(0.0, times), np.append(0.0, values))
