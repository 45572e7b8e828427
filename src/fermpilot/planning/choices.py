"""What a plan may choose, as one vector, and the schedule that such a vector stands for."""

from collections.abc import Mapping
from copy import copy
from typing import NamedTuple

import numpy as np

from fermpilot.dynamics.batches.batch import Batch
from fermpilot.errors import InputError
from fermpilot.planning.conditions import condition_ranges, earliest_start_h, is_switch
from fermpilot.planning.curves import KNOTS, Knots, Law
from fermpilot.planning.task import Task
from fermpilot.planning.timetable import Timetable

_SMALL = 0.2  # of a feed's usual value. Above it the search moves the feed by factors, and below it by amounts.


class Variable(NamedTuple):
    low: float
    high: float
    unit: float  # a change of about the same weight as that of a feed by a factor of e


def rounded(values: np.ndarray, digits: int) -> np.ndarray:
    return np.reshape([float(f"{value:.{digits}g}") for value in np.ravel(values)], np.shape(values))


class Choices(Timetable):
    """The vector has the harvest time; for each condition its level before a shift, its level after, and that hour;
    and for each feed its start and asinh(level / small) of each level.
    """

    def __init__(self, task: Task, codes: Mapping[str, int], batch: Batch | None, now_h: float) -> None:
        super().__init__(task, codes, batch, now_h)
        self.small = {name: _SMALL * self.experience.size(self.places[name]) for name in task.feed_limits}
        self._widths = {name: np.ptp(task.model.summary.input_ranges[name]) or 1.0 for name in task.conditions}
        self._long_h = task.hours[1] / 4
        self._leading = [Variable(max(task.hours[0], self.times[self.first + 1]), task.hours[1], self._long_h)]
        for name, width in self._widths.items():
            before, after, hours = condition_ranges(self, name)
            self._leading += [Variable(*before, width / 2), Variable(*after, width / 2), Variable(*hours, self._long_h)]
        self._shape(dict.fromkeys(task.feed_limits, Knots.even(len(self.given) - self.first)))
        self._check_bottles()

    def _shape(self, curves: Mapping[str, Knots | Law]) -> None:
        self.curves, self._parts, variables = curves, {}, list(self._leading)
        for name, curve in curves.items():
            low, high = np.arcsinh(np.array(self.task.feed_limits[name]) / self.small[name])
            latest_h = self.start_h + 0.8 * (self._leading[0].low - self.start_h)
            earliest_h = min(earliest_start_h(self, name), self.times[self.times <= latest_h][-1])
            self._parts[name] = slice(len(variables) + 1, len(variables) + 1 + len(curve.shares))
            level = Variable(min(max(low, curve.least), high), high, 1.0)
            variables += [Variable(earliest_h, latest_h, self._long_h), *[level] * len(curve.shares)]
        self.low, self.high, self.units = np.array(variables, float).T
        self.is_level = np.isin(np.arange(len(variables)), np.r_[*self._parts.values()])

    def _check_bottles(self) -> None:
        least = self.totals(self.rows(self.low)[None], self.low[:1])[0]
        for name, most in self.task.max_total.items():
            if (needed := least[self.places[name]]) > most:
                raise InputError(f"The total of {name} is limited to {most:g}, but the lowest feed takes {needed:.4g}.")

    def levels(self, vector: np.ndarray, feed: str) -> np.ndarray:
        return np.clip(self.small[feed] * np.sinh(vector[self._parts[feed]]), *self.task.feed_limits[feed])

    def feed_start_h(self, vector: np.ndarray, feed: str) -> float:
        return float(vector[self._parts[feed].start - 1])

    def feed_span_h(self, vector: np.ndarray, feed: str) -> float:
        """From a feed's start to the last row before the harvest."""
        last_h = float(np.interp(vector[0], self.times[1:], self.times[:-1]))
        return max(last_h - self.feed_start_h(vector, feed), self.task.interval_h)

    def fed_rows(self, vector: np.ndarray, feed: str) -> range:
        return range(self.row_at(self.feed_start_h(vector, feed)), self.row_at(vector[0]))

    def shifts(self, vector: np.ndarray) -> dict[str, np.ndarray]:
        """For each condition, a view of its part of the vector."""
        return dict(zip(self.task.conditions, vector[1 : len(self._leading)].reshape(-1, 3), strict=True))

    def rows(self, vector: np.ndarray) -> np.ndarray:
        """The inputs that hold from each of `times` to the next. Those after the harvest mean nothing."""
        rows, times, interval_h = self.given.copy(), self.times[self.first : -1], self.task.interval_h

        def mixed(before: float, after: np.ndarray, at_h: float) -> np.ndarray:
            """A change within a row counts in proportion, so that the result follows its hour smoothly."""
            return before + (after - before) * np.minimum(np.maximum((times - at_h) / interval_h + 1, 0), 1)

        for name, (before, after, at_h) in self.shifts(vector).items():
            rows[self.first :, self.places[name]] = mixed(before, after, at_h)
        for name, curve in self.curves.items():
            start_h = self.feed_start_h(vector, name)
            shares = (times - start_h) / self.feed_span_h(vector, name)
            feeds = curve.values(self.levels(vector, name), shares)
            rows[self.first :, self.places[name]] = mixed(self.task.feed_limits[name][0], feeds, start_h)
        return rows

    def roughness(self, vectors: np.ndarray) -> np.ndarray:
        """How much the feeds' slopes change, in all. Small changes count by their squares."""
        total = np.zeros(len(vectors))
        for name, curve in self.curves.items():
            slopes = np.diff(vectors[:, self._parts[name]]) / np.diff((KNOTS - 1) * curve.shares)
            total += (np.hypot(np.diff(slopes), 0.2) - 0.2).sum(axis=1)
        return total

    def outlay(self, totals: np.ndarray) -> np.ndarray:
        """How much is fed, as the mean over the chosen feeds of about the logarithm of their totals."""
        means = totals / np.sum(np.diff(self.times)[:, None] / self.row_hours, axis=0)
        return np.mean([np.log1p(means[:, self.places[name]] / small) for name, small in self.small.items()], axis=0)

    def scaled(self, rows: np.ndarray, first: int | None = None) -> np.ndarray:
        """The chosen inputs on scales where a difference of 1 is large: a factor of e, or a condition's range."""
        planned = rows[..., self.first if first is None else first :, :]
        feeds = [np.arcsinh(planned[..., self.places[name]] / small) for name, small in self.small.items()]
        return np.stack(feeds + [planned[..., self.places[name]] / width for name, width in self._widths.items()], -1)

    def course(self, rows: np.ndarray, end_h: float) -> np.ndarray:
        """As `scaled`, with each feed's mean so far, which is what a culture follows. Its last hours count little."""
        rows, feeds = rows[:, : self.row_at(end_h)].copy(), [self.places[name] for name in self.small]
        planned = rows[:, self.first :, feeds]
        rows[:, self.first :, feeds] = planned.cumsum(axis=1) / np.arange(1, planned.shape[1] + 1)[:, None]
        return self.scaled(rows)

    def like(self, rows: np.ndarray, end_h: float, starts_h: Mapping[str, float] | None = None) -> np.ndarray:
        """The vector whose schedule is about this one. `starts_h` are those of its feeds, if they are known."""
        vector, times = np.full(len(self.low), self.start_h), self.times[self.first : -1]
        vector[0] = np.clip(end_h, self.low[0], self.high[0])
        for name, shift in self.shifts(vector).items():
            levels = rows[self.first :, self.places[name]]
            shift[:] = levels[0], levels[-1], times[np.abs(np.diff(levels, prepend=levels[0])).argmax()]
        for name, curve in self.curves.items():
            feeds, part = rows[self.first :, self.places[name]], self._parts[name]
            start_h = starts_h[name] if starts_h else times[np.argmax(feeds > 0.2 * feeds.mean())]
            vector[part.start - 1] = np.clip(start_h, self.low[part.start - 1], self.high[part.start - 1])
            shares = (times - vector[part.start - 1]) / self.feed_span_h(vector, name)
            inside = (shares >= 0) & (times < vector[0])
            basis = np.array([np.interp(shares[inside], curve.shares, unit) for unit in np.eye(len(curve.shares))])
            vector[part] = np.arcsinh(np.maximum(np.linalg.lstsq(basis.T, feeds[inside])[0], 0) / self.small[name])
        return np.clip(vector, self.low, self.high)

    def with_feeds_times(self, vector: np.ndarray, factors: Mapping[str, np.ndarray | float]) -> np.ndarray:
        """The factors act on what is fed above the lowest."""
        vector = vector.copy()
        for name, factor in factors.items():
            lowest = self.task.feed_limits[name][0]
            levels = lowest + factor * (self.levels(vector, name) - lowest)
            vector[self._parts[name]] = np.arcsinh(levels / self.small[name])
        return np.clip(vector, self.low, self.high)

    def with_curves(self, curves: Mapping[str, Knots | Law], vector: np.ndarray) -> tuple["Choices", np.ndarray]:
        other = copy(self)
        other._shape(curves)
        is_law = any(isinstance(curve, Law) for curve in curves.values())  # it starts where the feed is in earnest
        starts_h = None if is_law else {name: self.feed_start_h(vector, name) for name in curves}
        result = other.like(self.rows(vector), vector[0], starts_h)
        result[: len(self._leading)] = vector[: len(self._leading)]
        return other, result

    def settled(self, vector: np.ndarray) -> tuple["Choices", np.ndarray]:
        """With each hour fixed on a row, each condition on a round level, and no needless knots."""
        vector = vector.copy()
        for name, shift in self.shifts(vector).items():
            shift[:2] = shift[:2].round() if is_switch(self, name) else rounded(shift[:2], 3)
        for place in (0, *range(3, len(self._leading), 3), *(part.start - 1 for part in self._parts.values())):
            allowed = self.times[(self.times >= self.low[place] - 1e-9) & (self.times <= self.high[place] + 1e-9)]
            vector[place] = allowed[np.abs(allowed - vector[place]).argmin()]
        vector = np.clip(vector, self.low, self.high)
        knots = {
            name: curve.pruned(self.levels(vector, name), self.small[name]).on_rows(len(self.fed_rows(vector, name)))
            for name, curve in self.curves.items()
            if isinstance(curve, Knots)
        }
        other, vector = self.with_curves(knots, vector) if knots else (copy(self), vector)
        other.low, other.high = (np.where(other.is_level, end, vector) for end in (other.low, other.high))
        return other, vector

    def programmed(self, vector: np.ndarray) -> np.ndarray:
        """The rows as a person would enter them: round numbers, and never beyond a pump's range or largest move."""
        vector = vector.copy()
        for name, part in self._parts.items():
            levels = self.levels(vector, name)
            vector[part] = np.arcsinh(rounded(levels * (levels > 1e-4 * self.small[name]), 3) / self.small[name])
        rows = rounded(self.rows(vector), 4)
        for name, limits in self.task.feed_limits.items():
            feeds, move = rows[:, self.places[name]], self.task.max_move.get(name, np.inf)
            for row in range(self.first, len(feeds)):
                if row:
                    feeds[row] = min(max(feeds[row], feeds[row - 1] - move), feeds[row - 1] + move)
                feeds[row] = min(max(feeds[row], limits[0]), limits[1])
        return rows
