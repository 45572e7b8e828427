"""The table of a set point and of inputs over time, which may be a plan."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd

from fermpilot.control.settings import ControlSettings, OtherInputs, own_name
from fermpilot.dynamics.batches.columns import Columns
from fermpilot.dynamics.batches.table import numbers_in
from fermpilot.errors import InputError
from fermpilot.tables.columns import find_column, numbers, require_column, source_of, where
from fermpilot.tables.files import PathLike
from fermpilot.tables.reading.reader import as_table
from fermpilot.tables.schedule import Schedule

MAX_ROWS = 20_000
_STEPS = 128  # that stand for the straight lines of a further feed


@dataclass(frozen=True)
class Schedules:
    """What a schedule holds. `biomass` is the set point, whatever is controlled, and `feed` the first input."""

    biomass: Schedule | None = None
    feed: Schedule | None = None
    others: OtherInputs = field(default_factory=dict)
    interval_h: float | None = None  # between a plan's rows
    end_h: float | None = None  # a plan's harvest

    def beside(self, given: Mapping[str, Any]) -> dict[str, Any]:
        """As fields of `ControlSettings`, with those that are `given`, and without any that is None."""
        if self.biomass and given.get("setpoint") is not None:
            raise InputError("A set point is given, and the schedule has one too. Keep one.")
        own = {"setpoint": self.biomass, "reference": self.feed, "others": self.others, "interval_h": self.interval_h}
        return {name: value for each in (own, given) for name, value in each.items() if value is not None}

    def widened(self, usual: ControlSettings) -> ControlSettings:
        """A plan has kept to limits of its own, so those of past batches must not bend it."""
        if self.feed is None or self.end_h is None:
            return usual
        (lowest, highest), feeds = usual.feed_limits, self.feed.values
        limits = min(lowest, feeds.min()), max(highest, feeds.max())
        return replace(usual, feed_limits=limits, max_move=max(usual.max_move, np.abs(np.diff(feeds)).max()))


def read_schedules(
    source: pd.DataFrame | PathLike | None, columns: Columns | None = None, controlled: str | None = None
) -> Schedules:
    """In the names and units of a model's `columns`. The set point is for what is `controlled`."""
    if source is None:
        return Schedules()
    table, columns = as_table(source), columns or Columns()
    if len(table) > MAX_ROWS:
        raise InputError(f"{source_of(table)} has {len(table):,} rows, and a schedule takes at most {MAX_ROWS:,}.")
    feed, *further = columns.inputs
    feeds = _points(table, columns, feed, find_column(table, feed, feed if "feed" in further else "feed"))
    # In a plan, each assay has an interval: it is a forecast, and no set point.
    bands = [f"{name}_{end}" for name in columns.states for end in ("low", "high")]
    is_plan = len(feeds) > 1 and find_column(table, *bands) is not None
    tracked = own_name(columns, controlled or "biomass")
    headers = [] if is_plan else [tracked, "biomass" if tracked == columns.output else controlled or tracked]
    setpoint = _points(table, columns, tracked, find_column(table, *headers, "setpoint", "set point"))
    others = {name: points for name in further if (points := _points(table, columns, name, find_column(table, name)))}
    if not (setpoint or feeds or others):
        raise InputError(
            f"{source_of(table)} needs values in a column {tracked!r} (the set point) or {feed!r}, beside 'time_h'."
        )
    targets = Schedule(setpoint) if setpoint else None
    if is_plan:
        hours, reference = list(feeds), Schedule(feeds) if columns.dosed else Schedule(feeds).held()
        return Schedules(targets, reference, others, round(hours[1] - hours[0], 9), hours[-1])
    pumped = [name for name in others if name in columns.feeds and name not in columns.boluses]
    others |= {name: _in_steps(Schedule(others[name])) for name in pumped}
    return Schedules(targets, Schedule(feeds) if feeds else None, others)


def _points(table: pd.DataFrame, columns: Columns, name: str, column: str | None) -> dict[float, Any]:
    """The values that `column` gives the model's `name`, by their hours."""
    time = require_column(table, "time_h")
    if column is None:
        return {}
    cells = table[column] if name in columns.categories else numbers_in(table, column, columns.unit(name))
    points: dict[float, Any] = {}
    last_h = -np.inf
    for row, hour, cell in zip(table.index, numbers(table, time).tolist(), cells.tolist(), strict=True):
        if pd.isna(cell):
            continue
        if not hour > last_h:
            problem = f"{cell} has no time" if np.isnan(hour) else f"{hour:g} h must be later than {last_h:g} h above"
            raise InputError(f"{where(table, row, time)}: {problem}.")
        if name not in columns.conditions and cell < 0:
            raise InputError(f"{where(table, row, column)}: {cell:g} is negative.")
        points[hour], last_h = cell, hour
    return points


def _in_steps(feed: Schedule) -> dict[float, float]:
    """Held values that give what the straight lines do."""
    hours = np.union1d(feed.hours, np.linspace(feed.hours[0], feed.hours[-1], _STEPS + 1))
    middles = np.append((hours[:-1] + hours[1:]) / 2, hours[-1])
    return dict(zip(hours.tolist(), feed(middles).tolist(), strict=True))
