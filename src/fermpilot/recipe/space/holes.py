"""The holes that ruled-out combinations leave in a region, and the way out of them."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from fermpilot._numbers import finite
from fermpilot.errors import InputError
from fermpilot.recipe.factors import Factor
from fermpilot.recipe.ruled_out import RuledOut
from fermpilot.recipe.space.region import Region

TRIES_EACH = 50


@dataclass(frozen=True)
class Hole:
    """The points that lie, in every one of these columns, strictly inside one of its (above, below) intervals."""

    intervals: dict[int, np.ndarray]

    @classmethod
    def of(cls, rule: RuledOut, factors: Sequence[Factor], region: Region) -> Self:
        columns = {factor.name: column for column, factor in enumerate(factors)}
        intervals = {}
        for name, given in rule.when.items():
            if name not in columns:
                raise InputError(f"The rule “{rule}” names {name!r}, but the factors are {', '.join(columns)}.")
            intervals[columns[name]] = _intervals(given, factors[columns[name]], region.step[columns[name]])
        return cls(intervals)

    def holds(self, points: np.ndarray) -> np.ndarray:
        inside = [
            ((points[:, [column]] > ends[:, 0]) & (points[:, [column]] < ends[:, 1])).any(axis=1)
            for column, ends in self.intervals.items()
        ]
        return np.all(inside, axis=0)

    def surroundings(self, region: Region) -> Iterator[Region]:
        """The parts of `region` that together make up all of it but the hole."""
        for column, ends in self.intervals.items():
            for low, high in np.r_[-np.inf, ends.ravel(), np.inf].reshape(-1, 2):
                part = region.within(column, low, high)
                if part.low[column] <= part.high[column]:
                    yield part


def escape(
    points: np.ndarray,
    region: Region,
    holes: Sequence[Hole],
    categorical: np.ndarray,
    tries: Iterator[int] | None = None,
) -> np.ndarray:
    """Points of `region`, each moved out of the holes by the shortest way that leads anywhere; else NaN.

    Changing a category counts as longer than any change of a number, so the additive "none" loses its dose.
    Rules that contradict each other have exponentially many dead ends, so the search has only so many `tries`.
    """
    points, tries = points.copy(), tries or iter(range(1, TRIES_EACH * (10 + len(points))))
    for hole in holes:
        rows = np.flatnonzero(hole.holds(points))
        if not rows.size:
            continue
        trapped, parts = points[rows], list(hole.surroundings(region))
        points[rows] = np.nan
        exits = np.array([part.repair(trapped) for part in parts]).reshape(len(parts), *trapped.shape)
        distances = np.where(categorical, 2.0 * (exits != trapped), np.abs(exits - trapped) / region.span).sum(axis=2)
        for choices in np.argsort(distances, axis=0, kind="stable"):
            for index, part in enumerate(parts):
                waiting = (choices == index) & np.isnan(points[rows, 0]) & ~np.isnan(exits[index, :, 0])
                if waiting.any() and next(tries, None):
                    points[rows[waiting]] = escape(exits[index, waiting], part, holes, categorical, tries)
    return points


def _intervals(given: dict[str, Any] | list[Any], factor: Factor, step: float) -> np.ndarray:
    """A single value reaches to the next that a recipe can have."""
    what = f"A value of {factor.name} that is ruled out"
    if isinstance(given, list):
        values = np.unique([factor.position(value, what) for value in given])
        reach = step / 2 if factor.is_categorical or factor.step or factor.values else step
        return np.column_stack([values - reach, values + reach])
    if factor.is_categorical:
        raise InputError(f"{factor.name} has categories, so name those that are ruled out, not {given!r}.")
    ends = {side: finite(end, what) for side, end in given.items()}
    above, below = ends.get("above", -np.inf), ends.get("below", np.inf)
    if above >= below:
        raise InputError(f"No value of {factor.name} is above {above:g} and below {below:g}. Rule out each by itself.")
    return np.array([[above, below]])
