"""Sequential quadratic programming over the choices, on a few scenarios."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from statistics import NormalDist
from typing import NamedTuple

import numpy as np
from scipy.optimize import minimize

from fermpilot.planning.choices import Choices
from fermpilot.planning.harvest import harvest
from fermpilot.planning.novelty import novelty
from fermpilot.planning.scenarios import Scenarios

# Small costs in log harvest, which decide between equal schedules: of their bends, and of the feed that they use.
_ROUGHNESS, _THRIFT = 0.0015, 0.008
_WINDOWS = 8  # a ceiling is one constraint in each of so many parts of the run
_NUDGE = 1e-5
_STEEPNESS = 8.0  # scales the merit so that its curvature is about 1, as the solver first assumes
_FINE = 5.0  # of the merit, for each share by which a limit is passed
_UNAVOIDABLE = 1.05  # times what the lowest feeds give
_SPARE = 0.99  # of a largest move, which leaves room for rounding


class Assessment(NamedTuple):
    """With a row for each of several schedules."""

    harvests: np.ndarray  # in each scenario
    rows: np.ndarray
    novelty: np.ndarray
    cost: np.ndarray
    slack: np.ndarray  # for each constraint, the share of its limit that is left


Merit = Callable[[Assessment], np.ndarray]


@dataclass(frozen=True)
class Search:
    choices: Choices
    scenarios: Scenarios
    margins: Mapping[str, float] = field(default_factory=dict)  # factors on the ceilings

    def assess(self, vectors: np.ndarray) -> Assessment:
        """All vectors after the first must be slight changes of it."""
        choices, task, end_h = self.choices, self.choices.task, vectors[:, 0]
        rows = np.array([choices.rows(vector) for vector in vectors])
        signals = self.scenarios.run(
            [task.product, task.model.columns.volume, *task.ceilings], *choices.steps(rows, end_h)
        )
        totals = choices.totals(rows, end_h)
        slack = [(1 - self._peaks(signals[..., 2:]) / self._ceilings).reshape(len(rows), self._least.size)]
        slack += [1 - totals[:, [choices.places[name]]] / most for name, most in task.max_total.items()]
        for name, most in task.max_move.items():
            feeds = rows[:, max(choices.first - 1, 0) :, choices.places[name]]
            slack.append(_SPARE - _window_maxima(np.abs(np.diff(feeds, append=feeds[:, -1:]))) / most)
        harvests = harvest(task, self.scenarios, signals[:, :, -1, 0], signals[:, :, -1, 1], end_h, totals)
        return Assessment(
            harvests,
            rows,
            novelty(choices, rows, end_h),
            _ROUGHNESS * choices.roughness(vectors) + _THRIFT * choices.outlay(totals),
            np.hstack(slack),
        )

    def _peaks(self, signals: np.ndarray) -> np.ndarray:
        """What each signal stays under in each window with the task's probability, if its peaks are normal."""
        task = self.choices.task
        peaks, widening = (
            _window_maxima(signals.swapaxes(2, 3)),
            [[task.model.inflation.get(name, 1.0)] for name in task.ceilings],
        )
        return peaks.mean(axis=1) + NormalDist().inv_cdf(task.probability) * np.reshape(widening, (-1, 1)) * peaks.std(
            axis=1
        )

    @cached_property
    def _least(self) -> np.ndarray:
        """The peaks under the lowest feeds."""
        choices, task = self.choices, self.choices.task
        rows = choices.rows(
            choices.with_feeds_times(choices.like(choices.given, 0), dict.fromkeys(task.feed_limits, 0.0))
        )
        return self._peaks(self.scenarios.run(list(task.ceilings), *choices.steps(rows[None], choices.high[:1])))[0]

    @cached_property
    def _ceilings(self) -> np.ndarray:
        """Where even the lowest feeds pass a ceiling, as the first medium's sugar may, they set it."""
        asked = np.reshape(list(self.choices.task.ceilings.values()), (-1, 1))
        margins = np.reshape([self.margins.get(name, 1.0) for name in self.choices.task.ceilings], (-1, 1))
        return np.where(self._least > asked, _UNAVOIDABLE * self._least, np.maximum(margins * asked, self._least))

    @cached_property
    def keepable_from(self) -> dict[str, float]:
        """For each ceiling, the hour from which the lowest feeds keep to it, if there is one."""
        edges, ceilings = self.choices.edges, self.choices.task.ceilings
        starts = edges[_window_starts(len(edges))]
        over = {
            name: np.flatnonzero(least > ceilings[name]).max(initial=-1)
            for name, least in zip(ceilings, self._least, strict=True)
        }
        return {name: float(starts[last + 1]) for name, last in over.items() if last + 1 < len(starts)}

    def corrected(self, vector: np.ndarray, reached: Mapping[str, float]) -> "Search":
        """With margins that make it agree, at this vector, with the share of each ceiling that is really `reached`."""
        ceilings, starts = self.choices.task.ceilings, self.choices.edges[_window_starts(len(self.choices.edges))]
        judged = 1 - self.assess(vector[None]).slack[0, : self._least.size].reshape(self._least.shape)
        margins = {
            name: np.clip(0.999 * shares[starts >= self.keepable_from[name]].max() / reached[name], 0.25, 1.5)
            for name, shares in zip(ceilings, judged, strict=True)
            if reached.get(name, 0) > 0.5
        }
        return replace(self, margins=margins)

    def score(self, vector: np.ndarray, merit: Merit) -> float:
        return _fined(assessed := self.assess(vector[None]), merit(assessed))

    def ranked(self, vectors: Sequence[np.ndarray], merit: Merit) -> list[np.ndarray]:
        return sorted(vectors, key=lambda vector: -self.score(vector, merit))

    def climb(self, start: np.ndarray, merit: Merit, iterations: int) -> np.ndarray:
        """The best vector that is met on the way, so a search that fails loses nothing."""
        choices, free = self.choices, np.flatnonzero(self.choices.high > self.choices.low)
        units, seen, values, slopes = choices.units[free], [], {}, {}

        def vector_of(point: np.ndarray) -> np.ndarray:
            vector = start.copy()
            vector[free] = point * units
            return np.clip(vector, choices.low, choices.high)

        def figures(vectors: np.ndarray) -> np.ndarray:
            merits = merit(assessed := self.assess(vectors))
            seen.append((_fined(assessed, merits), vectors[0]))
            return np.column_stack([-_STEEPNESS * merits, assessed.slack])

        def value(point: np.ndarray) -> np.ndarray:
            if (key := point.tobytes()) not in values:
                values[key] = figures(vector_of(point)[None])[0]
            return values[key]

        def slope(point: np.ndarray) -> np.ndarray:
            if (key := point.tobytes()) not in slopes:
                vector = vector_of(point)
                nudges = np.where(vector[free] + _NUDGE * units > choices.high[free], -_NUDGE, _NUDGE)
                changes = np.eye(len(vector))[free] * (nudges * units)[:, None]
                result = figures(np.vstack([vector, vector + changes]))
                slopes[key] = np.ascontiguousarray((result[1:] - result[0]).T / nudges)
            return slopes[key]

        minimize(
            lambda point: value(point)[0],
            start[free] / units,
            jac=lambda point: slope(point)[0],
            method="SLSQP",
            bounds=np.column_stack([choices.low[free], choices.high[free]]) / units[:, None],
            constraints={"type": "ineq", "fun": lambda point: value(point)[1:], "jac": lambda point: slope(point)[1:]},
            options={"maxiter": iterations, "ftol": 1e-4 * _STEEPNESS},
        )
        return max(seen, key=lambda each: each[0])[1]


def _fined(assessed: Assessment, merits: np.ndarray) -> float:
    return float(np.nan_to_num(merits[0] + _FINE * assessed.slack[0].min(initial=0), nan=-np.inf))


def _window_maxima(values: np.ndarray) -> np.ndarray:
    """Along the last axis."""
    return np.maximum.reduceat(values, _window_starts(values.shape[-1]), axis=-1)


def _window_starts(count: int) -> np.ndarray:
    return np.unique(np.arange(_WINDOWS) * count // _WINDOWS)
