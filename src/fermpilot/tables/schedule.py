"""A set point or a feed over time."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from fermpilot._numbers import finite, non_negative
from fermpilot.errors import InputError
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


def write_schedules(
    path: str | Path,
    biomass: Mapping[float, float] | Schedule | None = None,
    feed: Mapping[float, float] | Schedule | None = None,
    units: Mapping[str, str] | None = None,
) -> None:
    """Write the table that `control.schedules` reads. `units` may name those of "biomass" and "feed"."""

    given = {"biomass": biomass, "feed": feed}
    columns = {name: Schedule(points).points for name, points in given.items() if points is not None}
    if not columns:
        raise InputError("A schedule needs a biomass set point or a feed.")
    table = pd.DataFrame(columns).sort_index().rename_axis("time_h").reset_index()
    write_table(table, path, units=dict(units or {}))
