"""A set point or a feed rate over time, as a few knots that a study varies."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd

from fermpilot._numbers import finite, positive
from fermpilot.errors import InputError
from fermpilot.recipe.factors import Factor, Limit, check_name, check_switches


@dataclass(frozen=True)
class Profile:
    """`knots` maps an hour to a range (low, high), or to one fixed value. The profile is linear between them.

    Each knot with a range is a factor named like `biomass@12h`. A `rising` profile never falls. `max_total` caps the
    area under the profile, which for a feed rate is the total fed. The area is taken over `hours` (from, to), with the
    first and last values held beyond the knots; by default it runs from the first knot to the last.
    """

    name: str
    knots: Mapping[float, Any]
    unit: str = ""
    step: float | None = None
    rising: bool = False
    max_total: float | None = None
    hours: Sequence[float] | None = None

    def __post_init__(self) -> None:
        check_name(self.name, "profile")
        check_switches(self.name, rising=self.rising)
        if not isinstance(self.knots, Mapping):
            raise InputError(f"The knots of {self.name} must map hours to ranges, not {self.knots!r}.")
        knots = {finite(hour, f"An hour of {self.name}"): knot for hour, knot in self.knots.items()}
        if knots and min(knots) < 0:
            raise InputError(f"The hours of {self.name} count from 0, so {min(knots):g} can't be one.")
        object.__setattr__(self, "knots", {hour: self._range(hour, knots[hour]) for hour in sorted(knots)})
        if not self.factors:
            raise InputError(f"{self.name} needs at least one knot with a range, not {knots!r}.")
        if self.hours is not None:
            object.__setattr__(self, "hours", _pair(self.hours, f"The hours of {self.name}"))
        if self.max_total is not None:
            positive(self.max_total, f"The max_total of {self.name}")
            if not any(self._hours_per_knot()[hour] for hour in self._free_hours):
                raise InputError(f"To cap the total of {self.name}, give `hours` (from, to) that its knots reach.")
        for early, late in pairwise(self.knots):
            if self.rising and self.knots[early][0] > self.knots[late][1]:
                raise InputError(f"{self.name} can't rise: its range at {late:g} h lies below that at {early:g} h.")

    def __hash__(self) -> int:
        return hash((self.name, tuple(self.knots.items())))

    def column(self, hour: float) -> str:
        """The name of the knot at this hour."""
        return f"{self.name}@{hour:g}h"

    @property
    def factors(self) -> tuple[Factor, ...]:
        return tuple(
            Factor(self.column(hour), self.knots[hour][0], self.knots[hour][1], unit=self.unit, step=self.step)
            for hour in self._free_hours
        )

    @property
    def limits(self) -> tuple[Limit, ...]:
        """What `rising` and `max_total` ask of the knots."""
        rises = [self.limit({late: 1, early: -1}, low=0) for early, late in pairwise(self.knots) if self.rising]
        cap = [] if self.max_total is None else [self.limit(self._hours_per_knot(), high=self.max_total)]
        return tuple(limit for limit in rises + cap if limit is not None)

    def limit(
        self, weights: Mapping[float, float], low: float | None = None, high: float | None = None
    ) -> Limit | None:
        """low ≤ Σ weight × value at that hour ≤ high, as a limit on the free knots; None if it involves none."""
        free = {self.column(hour): weight for hour, weight in weights.items() if hour in self._free_hours and weight}
        fixed = sum(weight * self.knots[hour][0] for hour, weight in weights.items() if hour not in self._free_hours)
        if not free:
            return None
        return Limit(free, None if low is None else low - fixed, None if high is None else high - fixed)

    def schedule(self, row: Mapping[str, Any] | pd.Series | pd.DataFrame) -> dict[float, float]:
        """The profile of one recipe, as {hour: value}."""
        if isinstance(row, pd.DataFrame):
            if len(row) != 1:
                raise InputError(f"A schedule comes from one recipe, but this table has {len(row)} rows.")
            row = row.iloc[0]
        schedule = {hour: low for hour, (low, _) in self.knots.items()}
        for hour in self._free_hours:
            column = self.column(hour)
            if column not in row:
                raise InputError(f"The recipe has no column {column!r}.")
            schedule[hour] = finite(row[column], column)
        return {int(hour) if float(hour).is_integer() else hour: value for hour, value in schedule.items()}

    @property
    def _free_hours(self) -> list[float]:
        return [hour for hour, (low, high) in self.knots.items() if low != high]

    def _range(self, hour: float, knot: object) -> tuple[float, float]:
        what = f"The knot {self.column(hour)}"
        return _pair(knot, what) if isinstance(knot, list | tuple) else (finite(knot, what),) * 2

    def _hours_per_knot(self) -> dict[float, float]:
        """The weights w for which the area is Σ w × value."""
        hours = np.array(list(self.knots))
        start, end = self.hours or (hours[0], hours[-1])
        times = np.unique(np.clip([start, *hours, end], start, end))
        shapes = np.eye(len(hours))
        return {
            hour: float(np.trapezoid(np.interp(times, hours, shape), times))
            for hour, shape in zip(self.knots, shapes, strict=True)
        }


def _pair(value: object, what: str) -> tuple[float, float]:
    if not isinstance(value, list | tuple) or len(value) != 2 or finite(value[0], what) > finite(value[1], what):
        raise InputError(f"{what} must be two numbers, the lower first, not {value!r}.")
    return float(value[0]), float(value[1])
