"""A set point or a feed over time, and the small table that holds them."""

import math
from collections import namedtuple
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from fermpilot._numbers import finite, non_negative
from fermpilot.errors import InputError
from fermpilot.tables.columns import find_column, numbers, require_column, unit_of, where
from fermpilot.tables.reading.reader import read_table
from fermpilot.tables.units import same_unit
from fermpilot.tables.writer import write_table

_RAMP_H = 0.001


class Schedule:
    """Values at a few hours since inoculation: linear in between, and level before the first and after the last."""

    def __init__(self, points: "Mapping[float, float] | Schedule | None", name: str = "The schedule") -> None:
        if isinstance(points, Schedule):
            points = points.points
        elif isinstance(points, pd.Series) and points.index.is_unique:
            points = points.to_dict()
        if not isinstance(points, Mapping) or not points:
            raise InputError(f"{name} needs at least one hour and its value, as in {{12: 14.5}}, not {points!r}.")
        pairs = ((finite(h, f"{name}'s hour"), non_negative(v, f"{name} at {h} h")) for h, v in points.items())
        self.points: dict[float, float] = dict(sorted(pairs))
        self.hours, self.values = np.array(list(self.points)), np.array(list(self.points.values()))

    def __call__(self, time_h: Any) -> Any:
        return np.interp(time_h, self.hours, self.values)

    def held(self) -> "Schedule":
        """With each value level until just before the next."""
        ends = self.hours[1:] - np.minimum(_RAMP_H, np.diff(self.hours) / 2)
        corners = zip(ends.round(9).tolist(), self.values[:-1].tolist(), strict=True)
        return Schedule(self.points | dict(corners))

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Schedule) and self.points == other.points

    def __repr__(self) -> str:
        return f"Schedule({self.points})"


def parse_schedule(text: str, name: str = "The schedule") -> Schedule:
    """From text such as "12:14.5, 22:20"."""
    try:
        pairs = [(float(hour), float(value)) for hour, value in (part.split(":") for part in text.split(","))]
    except ValueError:
        raise InputError(f"{name} is written as hour:value pairs, as in 12:14.5,22:20, not {text!r}.") from None
    if len(dict(pairs)) < len(pairs):
        raise InputError(f"{name} gives one hour twice: {text!r}.")
    return Schedule(dict(pairs), name)


# It and its reader give way to control/schedules.py.
Schedules = namedtuple("Schedules", ["biomass", "feed"], defaults=(None, None))


def read_schedules(
    path: str | Path,
    output: str = "biomass",
    feed: str = "feed",
    units: Mapping[str, str] | None = None,
    controlled: str = "biomass",
) -> Schedules:
    """Read a table of `time_h` with a set point, a feed or both. The other arguments are a model's names and units.

    The set point is for what is `controlled`.
    """

    table = read_table(path)
    time = require_column(table, "time_h")
    hours = numbers(table, time)

    def column(*names: str) -> Schedule | None:
        name = find_column(table, *names)
        if name is None:
            return None
        unit, expected = unit_of(table, name), (units or {}).get(names[0])
        if not same_unit(unit, expected):
            raise InputError(f"{path} gives {name!r} in {unit!r}, but the model has it in {expected!r}.")
        points: dict[float, float] = {}
        for row, hour, value in zip(table.index, hours, numbers(table, name), strict=True):
            if math.isnan(value):
                continue
            if math.isnan(hour):
                raise InputError(f"{where(table, row, time)}: the value {value:g} has no time.")
            if points and hour <= max(points):
                raise InputError(f"{where(table, row, time)}: {hour:g} h must be later than {max(points):g} h above.")
            points[float(hour)] = non_negative(value, where(table, row, name))
        return Schedule(points) if points else None

    own = (output, "biomass") if controlled in (output, "biomass") else (controlled,)
    # In a plan, each assay has an interval: it is a forecast, and no set point.
    is_plan = all(find_column(table, f"{output}_{end}") for end in ("low", "high"))
    feeds = column(feed, "feed")
    if is_plan and feeds:
        return Schedules(column("setpoint", "set point"), feeds.held())
    schedules = Schedules(column(*own, "setpoint", "set point"), feeds)
    if schedules == Schedules():
        raise InputError(f"{path} needs values in a column '{own[0]}' (the set point) or '{feed}', beside 'time_h'.")
    return schedules


def write_schedules(
    path: str | Path,
    biomass: Mapping[float, float] | Schedule | None = None,
    feed: Mapping[float, float] | Schedule | None = None,
    units: Mapping[str, str] | None = None,
) -> None:
    """Write the table that `read_schedules` reads. `units` may name those of "biomass" and "feed"."""

    given = {"biomass": biomass, "feed": feed}
    columns = {name: Schedule(points).points for name, points in given.items() if points is not None}
    if not columns:
        raise InputError("A schedule needs a biomass set point or a feed.")
    table = pd.DataFrame(columns).sort_index().rename_axis("time_h").reset_index()
    write_table(table, path, units=dict(units or {}))
