"""One batch, whose signals each keep their own clock."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

MAX_HOURS = 10_000
PULSE_H = 2.0**-12  # a bolus or a withdrawal is a rate that lasts about a second


class Series(NamedTuple):
    times: np.ndarray
    values: np.ndarray

    @classmethod
    def of_amounts(cls, times: np.ndarray, amounts: np.ndarray) -> "Series":
        """The rate that delivers each amount just after its time, and so after any sample of that time."""
        edges = np.concatenate([[-PULSE_H], times, times + PULSE_H])
        edges, place = np.unique(edges, return_inverse=True)
        rates = np.bincount(place, np.concatenate([[0.0], amounts, -amounts])).cumsum() / PULSE_H
        return cls(edges, np.where(rates > 1e-9 * rates.max(), rates, 0.0))

    def held(self, times: np.ndarray) -> np.ndarray:
        """The value in force at each time."""
        return self.values[self._rows(times)]

    def integral(self, times: np.ndarray) -> np.ndarray:
        """Of the held value, from the first time until each of these."""
        totals, last = np.append(0.0, np.cumsum(self.values[:-1] * np.diff(self.times))), self._rows(times)
        return totals[last] + self.values[last] * (times - self.times[last])

    def means(self, edges: np.ndarray) -> np.ndarray:
        """The exact mean of the held value between each two edges, however often it changes there."""
        last, spans = self._rows(edges), np.diff(edges)
        changes = (np.diff(last) > 0) & (spans > 1e-6)
        return np.divide(np.diff(self.integral(edges)), spans, out=self.values[last[:-1]], where=changes)

    def _rows(self, times: np.ndarray) -> np.ndarray:
        return np.maximum(np.searchsorted(self.times, times, side="right") - 1, 0)


NO_READINGS = Series(np.empty(0), np.empty(0))


@dataclass(frozen=True)
class Batch:
    name: str
    inputs: tuple[Series, ...]
    readings: Mapping[str, Series]  # the biomass first
    first_h: float
    last_h: float

    @property
    def assays(self) -> Series:
        """Of the biomass."""
        return next(iter(self.readings.values()))

    def mean_inputs(self, edges: np.ndarray) -> np.ndarray:
        return np.column_stack([series.means(edges) for series in self.inputs])

    def with_feed(self, feed: Series) -> "Batch":
        return replace(self, inputs=(feed, *self.inputs[1:]))
