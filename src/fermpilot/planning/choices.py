"""What a plan may choose, as one vector, and the schedule that such a vector stands for."""

from collections.abc import Mapping
from copy import copy
from typing import NamedTuple

import numpy as np

from fermpilot.dynamics.batches.batch import Batch
from fermpilot.errors import InputError
from fermpilot.planning.curves import Knots, Law
from fermpilot.planning.experience import Experience, condition_courses, row_hours
from fermpilot.planning.task import Task

_SMALL = 0.2  # of a feed's usual value. Above it the search moves the feed by factors, and below it by amounts.
_SHIFT = 0.25  # of a condition's range: a larger change within a batch is a shift


class Variable(NamedTuple):
    low: float
    high: float
    unit: float  # a change of about the same weight as that of a feed by a factor of e


def rounded(values: np.ndarray, digits: int) -> np.ndarray:
    return np.reshape([float(f"{value:.{digits}g}") for value in np.ravel(values)], np.shape(values))


class Choices:
    """The vector has the harvest time; for each condition its level before a shift, its level after, and that hour;
    and for each feed its start and asinh(level / small) of each level.

    The rows before `first` are over: those of a running `batch` up to `now_h`, or those before the model's start.
    """

    def __init__(self, task: Task, codes: Mapping[str, int], batch: Batch | None, now_h: float) -> None:
        self.task, columns, longest_h = task, task.model.columns, task.hours[1]
        self.times = np.append(np.arange(0, longest_h - 1e-6 * task.interval_h, task.interval_h).round(9), longest_h)
        self.first = int(np.searchsorted(self.times, now_h - 1e-9))
        if self.first >= len(self.times) - 1:
            raise InputError(f"Nothing is left to plan between {now_h:g} h and the harvest at {longest_h:g} h.")
        self.start_h, self.is_running = float(self.times[self.first]), batch is not None
        self.experience, self._hours = Experience(task.model, self.times), row_hours(columns, self.times)
        self.places = {name: columns.inputs.index(name) for name in columns.inputs}
        self.given = self.experience.usual.copy()
        for name, code in codes.items():
            self.given[:, self.places[name]] = code
        if batch is not None:
            self._follow(batch.mean_inputs(self.times) * self._hours)
        self.small = {name: _SMALL * self.experience.size(self.places[name]) for name in task.feed_limits}
        harvest = Variable(max(task.hours[0], self.times[self.first + 1]), longest_h, longest_h / 4)
        self._leading = [harvest, *(each for name in task.conditions for each in self._condition(name))]
        self._shape(dict.fromkeys(task.feed_limits, Knots.even(len(self.given) - self.first)))
        self._lay_out_steps()
        self._check_bottles()

    def _follow(self, logged: np.ndarray) -> None:
        """A running batch keeps its categories, and each condition in which it has left the usual course."""
        columns, now = self.task.model.columns, self.first
        for name in columns.conditions:
            place, (least, most) = self.places[name], self.task.model.summary.input_ranges[name]
            usual = self.given[max(now - 1, 0) : now + 1, place]
            if name in columns.categories or np.abs(usual - logged[now, place]).min() > 0.05 * (most - least):
                self.given[:, place] = logged[now, place]
        self.given[:now] = logged[:now]

    def _condition(self, name: str) -> list[Variable]:
        """A level is chosen only if the batches varied it, and a shift only if they had one."""
        (low, high), summary = self.task.conditions[name], self.task.model.summary
        courses, width = condition_courses(summary.past, self.places[name]), np.ptp(summary.input_ranges[name])
        span_h, changes = (self.start_h, self.times[-1]), np.diff(courses)[:, 0]
        shifts = np.abs(changes) > _SHIFT * width
        if low == high or not shifts.any():
            levels, span_h = [self.given[self.first, self.places[name]] + np.zeros(1), courses[:, 1]], span_h[:1] * 2
        else:
            levels = [courses[:, 0], courses[shifts, 1]]
        if self.is_running and self.first and shifts.any():
            so_far = self.given[: self.first, self.places[name]]
            levels[0], span_h = so_far[-1:], span_h[:1] * 2 if np.ptp(so_far) > _SHIFT * width else span_h
        ranges = [
            (low, high) if np.ptp(seen) > 0.1 * width else np.clip([np.median(seen)] * 2, low, high) for seen in levels
        ]
        return [*(Variable(*each, width / 2 or 1.0) for each in ranges), Variable(*span_h, self.times[-1] / 4)]

    def _shape(self, curves: Mapping[str, Knots | Law]) -> None:
        self.curves, self._parts, variables = curves, {}, list(self._leading)
        for name, curve in curves.items():
            low, high = np.arcsinh(np.array(self.task.feed_limits[name]) / self.small[name])
            latest_h = self.start_h + 0.8 * (self._leading[0].low - self.start_h) * curve.delays
            self._parts[name] = slice(len(variables) + 1, len(variables) + 1 + len(curve.shares))
            level = Variable(min(max(low, curve.least), high), high, 1.0)
            variables += [Variable(self.start_h, latest_h, self.times[-1] / 4), *[level] * len(curve.shares)]
        self.low, self.high, self.units = np.array(variables, float).T
        self.is_level = np.isin(np.arange(len(variables)), np.r_[*self._parts.values()])

    def _lay_out_steps(self) -> None:
        """The model keeps its own step, however many rows there are. A bolus comes in the first step of its row."""
        model, times = self.task.model, self.times[self.first :]
        corners = np.append(times[: -1 : max(int(model.structure.step_h / self.task.interval_h + 1e-6), 1)], times[-1])
        self.edges = model.structure.steps(corners, corners[1:])[0]
        before, after = self.edges[:-1, None], self.edges[1:, None]
        self._overlaps = np.maximum(np.minimum(after, times[1:]) - np.maximum(before, times[:-1]), 0) / (after - before)
        self._pulses = ((before <= times[:-1] + 1e-9) & (times[:-1] + 1e-9 < after)) / (after - before)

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

    def shifts(self, vector: np.ndarray) -> dict[str, np.ndarray]:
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

    def steps(self, rows: np.ndarray, end_h: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The model's times and inputs for a stack of schedules. After the harvest, time stands still."""
        planned, columns = rows[:, self.first :], self.task.model.columns
        inputs = self._overlaps @ planned
        for name in columns.amounts:
            inputs[..., self.places[name]] = planned[..., self.places[name]] @ self._pulses.T
        return np.minimum(self.edges, end_h[:, None]), inputs

    def before_harvest(self, end_h: np.ndarray) -> np.ndarray:
        """The share of each row that comes before each of these harvests."""
        return np.clip((end_h[:, None] - self.times[:-1]) / np.diff(self.times), 0, 1)

    def totals(self, rows: np.ndarray, end_h: np.ndarray) -> np.ndarray:
        """Of each input, from inoculation to the harvest."""
        return np.einsum("pr,pri->pi", self.before_harvest(end_h) * np.diff(self.times), rows / self._hours)

    def roughness(self, vectors: np.ndarray) -> np.ndarray:
        """How much the feeds' slopes change, in all."""
        total = np.zeros(len(vectors))
        for name, curve in self.curves.items():
            slopes = np.diff(vectors[:, self._parts[name]]) / np.diff(8 * curve.shares)
            total += (np.hypot(np.diff(slopes), 0.2) - 0.2).sum(axis=1)
        return total

    def outlay(self, totals: np.ndarray) -> np.ndarray:
        """How much is fed, as the mean over the chosen feeds of about the logarithm of their totals."""
        hours = np.sum(np.diff(self.times)[:, None] / self._hours, axis=0)
        return np.mean(
            [np.log1p((totals / hours)[:, self.places[name]] / small) for name, small in self.small.items()], axis=0
        )

    def widths(self) -> dict[str, float]:
        """The range of each chosen condition in the past batches."""
        return {name: np.ptp(self.task.model.summary.input_ranges[name]) or 1.0 for name in self.task.conditions}

    def scaled(self, rows: np.ndarray, first: int | None = None) -> np.ndarray:
        """The chosen inputs on scales where a difference of 1 is large: a factor of e, or a condition's range."""
        planned = rows[..., self.first if first is None else first :, :]
        feeds = [np.arcsinh(planned[..., self.places[name]] / small) for name, small in self.small.items()]
        return np.stack(feeds + [planned[..., self.places[name]] / width for name, width in self.widths().items()], -1)

    def course(self, rows: np.ndarray, end_h: float) -> np.ndarray:
        """As `scaled`, with each feed's mean so far, which is what a culture follows. Its last hours count little."""
        rows, feeds = (
            rows[:, : np.searchsorted(self.times, end_h - 1e-9)].copy(),
            [self.places[name] for name in self.small],
        )
        planned = rows[:, self.first :, feeds]
        rows[:, self.first :, feeds] = planned.cumsum(axis=1) / np.arange(1, planned.shape[1] + 1)[:, None]
        return self.scaled(rows)

    def like(self, rows: np.ndarray, end_h: float) -> np.ndarray:
        """The vector whose schedule is about this one."""
        vector, times = np.full(len(self.low), self.start_h), self.times[self.first : -1]
        vector[0] = np.clip(end_h, self.low[0], self.high[0])
        for number, name in enumerate(self.task.conditions):
            levels = rows[self.first :, self.places[name]]
            vector[1 + 3 * number : 4 + 3 * number] = (
                levels[0],
                levels[-1],
                times[np.abs(np.diff(levels, prepend=levels[0])).argmax()],
            )
        for name, curve in self.curves.items():
            feeds, part = rows[self.first :, self.places[name]], self._parts[name]
            vector[part.start - 1] = min(times[np.argmax(feeds > 0.2 * feeds.mean())], self.high[part.start - 1])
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
            vector[self._parts[name]] = np.arcsinh(
                (lowest + factor * (self.levels(vector, name) - lowest)) / self.small[name]
            )
        return np.clip(vector, self.low, self.high)

    def with_curves(self, curves: Mapping[str, Knots | Law], vector: np.ndarray) -> tuple["Choices", np.ndarray]:
        other = copy(self)
        other._shape(curves)
        result = other.like(self.rows(vector), vector[0])
        result[: len(self._leading)] = vector[: len(self._leading)]
        return other, result

    def settled(self, vector: np.ndarray) -> tuple["Choices", np.ndarray]:
        """With each hour fixed on a row, each condition on a round level, and no needless knots."""
        vector, curves = vector.copy(), dict(self.curves)
        for shift in self.shifts(vector).values():
            shift[:2] = rounded(shift[:2], 3)
        hours = [0, *range(3, len(self._leading), 3), *(part.start - 1 for part in self._parts.values())]
        for place in hours:
            allowed = self.times[(self.times >= self.low[place] - 1e-9) & (self.times <= self.high[place] + 1e-9)]
            vector[place] = allowed[np.abs(allowed - vector[place]).argmin()]
        vector = np.clip(vector, self.low, self.high)
        for name, curve in self.curves.items():
            if isinstance(curve, Knots):
                rows = int(np.searchsorted(self.times, vector[0] - 1e-9)) - self.first
                curves[name] = curve.pruned(self.levels(vector, name), self.small[name]).on_rows(rows)
        other, result = self.with_curves(curves, vector) if isinstance(curve, Knots) else (copy(self), vector)
        other.low, other.high = (np.where(other.is_level, end, result) for end in (other.low, other.high))
        return other, result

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
