"""The recipes that a study allows: ranges, steps, categories, linear limits and ruled-out combinations."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from fermpilot.errors import InputError
from fermpilot.recipe.factors import Factor, Limit
from fermpilot.recipe.ruled_out import RuledOut
from fermpilot.recipe.space.cells import read_factor
from fermpilot.recipe.space.holes import Hole, escape
from fermpilot.recipe.space.region import Region, significant

REDRAWS = 20
NEAR = 0.02  # recipes that differ by less than this share of every range are one recipe to a bench


class Space:
    """Samples and repairs recipes without ever listing a grid.

    Points are float arrays with a row per recipe and a column per factor, in the user's units. A category is its index.
    """

    def __init__(
        self,
        factors: Sequence[Factor],
        limits: Sequence[Limit] = (),
        pinned: Mapping[int, float] | None = None,
        ruled_out: Sequence[RuledOut] = (),
    ) -> None:
        self.factors, self.limits, self.ruled_out = tuple(factors), tuple(limits), tuple(ruled_out)
        self._pinned = dict(pinned or {})
        self.names = [factor.name for factor in factors]
        self.categorical = np.array([factor.is_categorical for factor in factors])
        self.shared = np.array([bool(factor.shared) for factor in factors])
        self.held = np.array([factor.held_at is not None for factor in factors])
        self.log = np.array([bool(factor.log) for factor in factors])
        self._declared = np.array([factor.bounds for factor in factors]).T
        self._region = self._build_region()
        self.low, self.high = self._region.low, self._region.high
        self._holes = [Hole.of(rule, factors, self._region) for rule in ruled_out]
        middle = np.full((1, len(factors)), 0.5)
        if (self.low > self.high).any() or np.isnan(anchor := self._repaired(self.natural(middle))).any():
            raise InputError(f"No recipe within the factors' ranges and steps meets these limits: {self.rules_text}.")
        self._anchor = anchor[0]

    @property
    def varied_names(self) -> list[str]:
        """The factors that a table must give. A held one may go without saying."""
        return [factor.name for factor in self.factors if factor.held_at is None]

    @property
    def rules_text(self) -> str:
        return "; ".join(map(str, (*self.limits, *self.ruled_out)))

    @property
    def is_box(self) -> bool:
        """Whether every factor can be set without regard to the others."""
        tied = [sum(weight != 0 for weight in limit.weights.values()) for limit in self.limits]
        return max([*tied, *(len(rule.when) for rule in self.ruled_out)], default=1) == 1

    @property
    def levels(self) -> np.ndarray:
        """How many values each factor can take; inf if it is continuous."""
        levels = np.round((self.high - self.low) / self._region.step) + 1
        for column, values in self._region.listed.items():
            levels[column] = len(values)
        return np.where(self._region.stepped | (self.low == self.high), levels, np.inf)

    @property
    def size(self) -> float:
        """How many recipes the steps and categories allow, limits on several factors aside."""
        return math.prod(self.levels.tolist())

    @property
    def unit_steps(self) -> np.ndarray:
        """Each factor's step in the unit cube; 0 if it is continuous."""
        return 1 / np.maximum(self.levels - 1, 1)

    def gaps(self, points: np.ndarray, others: np.ndarray) -> np.ndarray:
        """(points, others, factors): differences as shares of the ranges. Two different categories are 1 apart."""
        low, high = self.scaled(self._declared)
        span = np.where(high > low, high - low, 1)
        gaps = np.abs((self.scaled(points) / span)[:, None] - self.scaled(others) / span)
        gaps[:, :, self.categorical] = gaps[:, :, self.categorical] > 0
        return gaps

    def is_near(self, point: np.ndarray, other: np.ndarray) -> bool:
        return bool(self.gaps(point[None], other[None]).max() < NEAR)

    def sharing(self, point: np.ndarray) -> "Space":
        """The recipes that can be in one round with this one: its shared factors are fixed."""
        values = {column: point[column] for column in np.flatnonzero(self.shared).tolist()}
        return Space(self.factors, self.limits, self._pinned | values, self.ruled_out) if values else self

    def keeping_to(self, levels: Mapping[int, Sequence[float]]) -> "Space":
        """The same space with only these values in these columns. A category can only be kept alone."""
        factors, pinned = list(self.factors), dict(self._pinned)
        for column, values in levels.items():
            if len(distinct := sorted(set(values))) == 1:
                pinned[column] = distinct[0]
            elif not self.categorical[column]:
                factors[column] = replace(factors[column], low=None, high=None, step=None, values=distinct)
        return Space(factors, self.limits, pinned, self.ruled_out)

    def scaled(self, points: np.ndarray) -> np.ndarray:
        """Log-scaled factors as their log10. None at all of one counts as a tenth of its low end."""
        return np.where(self.log, np.log10(np.where(self.log, np.maximum(points, self._declared[0] / 10), 1)), points)

    def to_unit(self, points: np.ndarray) -> np.ndarray:
        """Listed values stand evenly apart in the unit cube."""
        low, high = self._unit_ends()
        unit = np.where(high > low, (self.scaled(points) - low) / np.where(high > low, high - low, 1), 0.5)
        for column, values in self._region.listed.items():
            unit[..., column] = np.interp(points[..., column], values, np.linspace(0, 1, len(values)))
        return unit

    def from_unit(self, unit: np.ndarray) -> np.ndarray:
        """Feasible, rounded points for points of the unit cube."""
        return self.repair(self.natural(unit))

    def repair(self, points: np.ndarray) -> np.ndarray:
        """The nearest points, near enough, that lie on the steps and meet every limit as they will be printed."""
        points = np.atleast_2d(np.asarray(points, float))
        repaired = self._repaired(points)
        return np.where(np.isnan(repaired), self._anchor, repaired)

    def round(self, points: np.ndarray) -> np.ndarray:
        """The nearest points within the ranges and on the steps, whether or not they meet the limits."""
        return self._region.round(points)

    def in_range(self, points: np.ndarray) -> np.ndarray:
        slack = 1e-9 * self._region.span
        return (points >= self.low - slack) & (points <= self.high + slack)

    def contains(self, points: np.ndarray) -> np.ndarray:
        """Whether each point is within the ranges and limits, on the steps or not."""
        ruled_out = np.any([hole.holds(points) for hole in self._holes], axis=0)
        return self.in_range(points).all(axis=1) & self._region.meets_limits(points) & ~ruled_out

    def centre(self) -> np.ndarray:
        return self._anchor.copy()

    def sample(self, count: int, rng: np.random.Generator) -> np.ndarray:
        """Feasible points, spread evenly."""
        d = len(self.factors)
        if not len(self._region.weights):
            return self.repair(self._draw(count, rng))
        drawn = self._draw(20 * count + 200, rng)
        inside = drawn[self._region.meets_limits(drawn)]
        if len(inside) >= count:
            return self.repair(inside[:count])
        drawn = drawn[: max(count, 10 * d)]
        limited = self._region.weights.any(axis=0)
        return self.repair(np.where(limited, self._region.wander(self.repair(drawn), rng), drawn)[:count])

    def to_frame(self, points: np.ndarray) -> pd.DataFrame:
        return pd.DataFrame(
            {
                factor.name: [factor.categories[int(index)] for index in column] if factor.is_categorical else column
                for factor, column in zip(self.factors, np.atleast_2d(points).T, strict=True)
            }
        )

    def to_points(self, table: pd.DataFrame) -> np.ndarray:
        """The recipes in a table, in or out of range. A blank is an error, unless the factor was always held."""
        return np.column_stack([read_factor(table, factor) for factor in self.factors])

    def features(self, points: np.ndarray) -> np.ndarray:
        """Inputs for a regressor that knows only numbers: a 0/1 column stands for each category but the first."""
        return np.hstack(
            [
                column[:, None] == np.arange(1, len(factor.categories)) if factor.categories else column[:, None]
                for factor, column in zip(self.factors, self.scaled(points).T, strict=True)
            ],
            dtype=float,
        )

    @property
    def feature_names(self) -> list[str]:
        return [
            name
            for factor in self.factors
            for name in [f"{factor.name}={each}" for each in factor.categories[1:]]
            or [f"log({factor.name})" if factor.log else factor.name]
        ]

    @property
    def feature_owners(self) -> np.ndarray:
        """The factor that each feature belongs to."""
        return np.repeat(np.arange(len(self.factors)), [max(1, len(each.categories) - 1) for each in self.factors])

    @property
    def indicators(self) -> list[int]:
        """Which of the features stand for categories."""
        return np.flatnonzero(self.categorical[self.feature_owners]).tolist()

    def _repaired(self, points: np.ndarray) -> np.ndarray:
        return escape(self._region.repair(points), self._region, self._holes, self.categorical)

    def _unit_ends(self) -> tuple[np.ndarray, np.ndarray]:
        return self.scaled(self.low) - self.categorical / 2, self.scaled(self.high) + self.categorical / 2

    def natural(self, unit: np.ndarray) -> np.ndarray:
        """Points of the unit cube in the user's units, neither rounded nor repaired."""
        low, high = self._unit_ends()
        points = low + np.clip(np.atleast_2d(unit), 0, 1) * (high - low)
        points[:, self.log] = significant(10 ** points[:, self.log], 4)
        for column, values in self._region.listed.items():
            points[:, column] = np.interp(np.atleast_2d(unit)[:, column], np.linspace(0, 1, len(values)), values)
        return np.where(unit <= 0, self.low, np.where(unit >= 1, self.high, points))

    def _draw(self, count: int, rng: np.random.Generator) -> np.ndarray:
        """Points in the box, and mostly outside the holes.

        A point in a hole keeps its categories if it has numbers to draw again, so that the additive "none" stays as
        likely as the others, though only one dose goes with it.
        """
        points = self._draw_in_box(count, rng)
        for hole in self._holes:
            columns = [column for column in hole.intervals if not self.categorical[column]] or list(hole.intervals)
            for _ in range(REDRAWS):
                rows = np.flatnonzero(hole.holds(points))
                points[rows[:, None], columns] = self._draw_in_box(len(rows), rng)[:, columns]
        return points

    def _draw_in_box(self, count: int, rng: np.random.Generator) -> np.ndarray:
        """The first and last of a factor's steps are as likely as the others."""
        unit, stepped = rng.random((count, len(self.factors))), self._region.stepped
        level = np.floor(unit * np.where(stepped, self.levels, 1))
        points = np.where(stepped & ~self.log, self.low + level * self._region.step, self.natural(unit))
        for column, values in self._region.listed.items():
            points[:, column] = values[level[:, column].astype(int)]
        return points

    def _build_region(self) -> Region:
        low, high = self._declared.copy()
        listed = {column: np.array(each.values) for column, each in enumerate(self.factors) if each.values[1:]}
        stepped = self.categorical | [bool(factor.step or factor.values) for factor in self.factors]
        # The other parts of a mixture take on the decimals of its smallest, so that one gets fewer.
        mixed = [any(name in each.weights for each in self.limits if each.low == each.high) for name in self.names]
        finest = np.where(self.log, np.minimum(np.where(mixed, 1000, 10) * low, high - low), high - low)
        given = np.array([each.step or min(np.diff(each.values), default=1.0) for each in self.factors])
        step = np.where(stepped, given, 10 ** (np.floor(np.log10(np.where(finest > 0, finest, 1)) + 1e-9) - 4))
        origin = np.where(stepped, low, 0)

        weights = np.array([self.weights(limit) for limit in self.limits]).reshape(-1, len(low))
        lower = np.array([-np.inf if limit.low is None else limit.low for limit in self.limits], float)
        upper = np.array([np.inf if limit.high is None else limit.high for limit in self.limits], float)
        scale = np.maximum(np.abs(weights) @ np.maximum(high - low, np.abs(high)), 1e-300)
        joint = np.count_nonzero(weights, axis=1) > 1
        rows = (weights / scale[:, None])[joint], (lower / scale)[joint], (upper / scale)[joint]
        region = Region(low, high, origin, step, stepped, *rows, listed)
        for column, factor in enumerate(self.factors):
            if factor.held_at is None:
                region = region.within(column, -np.inf, np.inf)
            else:
                region = region.holding(column, factor.held_at)
        for row, column in np.argwhere(weights * ~joint[:, None]).tolist():
            region = region.within(column, *sorted(np.array([lower[row], upper[row]]) / weights[row, column]))
        for column, value in self._pinned.items():
            region = region.holding(column, value)
        return region

    def weights(self, limit: Limit) -> np.ndarray:
        """The limit's weight for each factor."""
        numeric = [factor.name for factor in self.factors if not factor.is_categorical]
        for name in limit.weights:
            if name not in numeric:
                raise InputError(f"The limit {limit} names {name!r}, but the numeric factors are {', '.join(numeric)}.")
        return np.array([limit.weights.get(name, 0.0) for name in self.names])
