"""The forecasts that the fit scores, and how they change with every unknown.

Each reading is forecast by the filter from those before it. The fit minimises these errors, and not those of a curve
through each batch: a curve that may bend rewards parameters for making it easy to bend, such as a fast decay.
The product is also forecast from the first sample alone, since that is what a plan rests on.
"""

from copy import copy
from typing import NamedTuple

import numpy as np

from fermpilot._picks import evenly_picked
from fermpilot.dynamics.balance.integrator import adjoint
from fermpilot.dynamics.balance.layout import DEATH, PARAMETERS, slot
from fermpilot.dynamics.balance.structure import NO_SLOTS, Balance
from fermpilot.dynamics.batches.batch import Batch, Series
from fermpilot.dynamics.batches.training import Training
from fermpilot.dynamics.filtering.outliers import credence
from fermpilot.dynamics.fitting.innovations import run_filter
from fermpilot.dynamics.fitting.unknowns import Parameterisation

_WHOLE_RUN = 3.0  # a batch's product counts as this many independent errors
# Of a signal in each batch. The cost rises with the cube, and a logger's errors are too correlated for more to help.
_MOST_ASSAYS, _MOST_LOGGED = 80, 20
_READS, _FIRST = slot(PARAMETERS, "reads"), slot(PARAMETERS, "first")

_Model = tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray, np.ndarray, np.ndarray, np.ndarray]


class Course(NamedTuple):
    """One batch's steps, and its readings in the order that the filter takes them."""

    times: np.ndarray
    inputs: np.ndarray
    rows: np.ndarray
    channels: np.ndarray
    values: np.ndarray


class Forecasts(NamedTuple):
    """Of a course's readings. The slopes hold the filter's gains fixed, and have a column for each reading."""

    course: Course
    gains: np.ndarray
    errors: np.ndarray
    sds: np.ndarray
    shares: np.ndarray  # how much each counts
    by_theta: np.ndarray
    by_noise: np.ndarray  # a row for each random term in the batch, per SD of it
    noise_scales: np.ndarray  # for each of those rows, the number of the SD that it has


class Likelihood:
    """A `rough` one takes steps twice as long, and leaves out the forecasts over whole runs."""

    def __init__(self, layout: Parameterisation, training: Training, rough: bool = False) -> None:
        self.layout, slots, active, measured = layout, layout.slots, layout.active, layout.unknowns.measured
        self.courses = [_course(batch, measured, training, 2 if rough else 1) for batch in training.batches]
        self._product = measured.index(training.columns.product) if training.columns.product and not rough else None
        self._kinetic, self._first = np.flatnonzero(slots < _READS), np.flatnonzero(slots >= _FIRST)
        self._calibration = np.flatnonzero((slots >= _READS) & (slots < _FIRST))
        self._first_states = active.searchsorted(slots[self._first] - _FIRST)
        self._weighted = active.searchsorted(DEATH + layout.deviations) - active.searchsorted(DEATH)
        self._spreads, self._drifts = layout.scale_of("spread", active), layout.scale_of("drift", active)
        channels = np.arange(len(measured))
        self.noise_scales = np.array([layout.scale_of(name, channels) for name in ("noise", "relative_noise")])

    def only(self, numbers: np.ndarray) -> "Likelihood":
        part = copy(self)
        part.courses = [self.courses[number] for number in numbers]
        return part

    def errors(self, balance: Balance, forecasts: list[Forecasts]) -> np.ndarray:
        """The same errors as in `forecasts`, by a filter that keeps their gains."""
        model, fixed = _arguments(balance), (NO_SLOTS, np.empty(0), NO_SLOTS)
        values = [run_filter(*model, *each.course, *fixed, each.gains, False)[0] for each in forecasts]
        return np.concatenate([each.course.values for each in forecasts]) - np.concatenate(values)

    def forecasts(self, balance: Balance, noise: bool) -> list[Forecasts]:
        """Those of the filter for each batch, and then any of the product for each. `noise` asks for `by_noise`."""
        model = _arguments(balance)
        per_theta = np.where(self.layout.units, self.layout.units, balance.vectors[0, self.layout.slots])
        near = [self._forecast(model, per_theta, course, None, noise) for course in self.courses]
        if self._product is None:
            return near
        whole, heards = [], []
        for each in near:
            (times, inputs, rows, channels, values), heard = each.course, int(np.argmax(each.course.channels == 0)) + 1
            kept = (np.arange(len(rows)) < heard) | (channels == self._product)
            course, gains = Course(times, inputs, rows[kept], channels[kept], values[kept]), each.gains[kept]
            gains[heard:] = 0.0
            whole.append(self._forecast(model, per_theta, course, gains, False))
            heards.append(heard)
        # One SD serves all, so that a wide interval can't excuse a poor forecast.
        errors = np.concatenate([each.errors[heard:] for each, heard in zip(whole, heards, strict=True)])
        sd = np.sqrt(np.sum(errors**2) / max(len(errors), 1) + balance.parameters["noise"][0, self._product] ** 2)
        for each, heard in zip(whole, heards, strict=True):
            each.sds[:], each.shares[:heard] = sd, 0.0
            each.shares[heard:] = _WHOLE_RUN / max(len(each.errors) - heard, _WHOLE_RUN)
        return near + whole

    def _forecast(
        self, model: _Model, per_theta: np.ndarray, course: Course, gains: np.ndarray | None, noise: bool
    ) -> Forecasts:
        layout, size, count, refresh = self.layout, len(self.layout.active), len(course.rows), gains is None
        gains = np.empty((count, size)) if gains is None else gains
        free = layout.slots[self._kinetic], per_theta[self._kinetic], layout.slots[self._calibration]
        values, variances, slips, slopes, drifts, jacobians, bases = run_filter(*model, *course, *free, gains, refresh)
        by_state, by_error = adjoint(jacobians, course.rows, np.ascontiguousarray(slopes[:, :size]), gains)
        moving, by_reading = jacobians.shape[2], np.eye(count) - by_error
        by_moving, by_theta = by_state[1:, :moving], np.empty((len(layout.scale_of_theta), count))
        by_theta[self._kinetic] = np.sum(jacobians[:, size:] @ by_moving, axis=0)
        by_theta[self._calibration] = (slopes[:, size:] * per_theta[self._calibration]).T @ by_reading
        by_theta[self._first] = by_state[0, self._first_states] * per_theta[self._first, None]
        by_deviation = (jacobians[:, moving:size] @ by_moving).reshape(len(bases), -1)
        by_weight = (bases.T @ by_deviation).reshape(bases.shape[1], -1, count)
        by_theta[len(per_theta) :] = by_weight[layout.bases, self._weighted] * layout.weight_units[:, None]
        errors, sds, shares = course.values - values, np.ones(count), np.ones(count)
        if refresh:
            # A slip keeps a pull that fades with its size, since early in a fit good readings look like slips.
            sds = np.sqrt(variances)
            shares = 1 - slips + slips * credence(errors / sds) / 2
        forecasts = Forecasts(course, gains, errors, sds, shares, by_theta, by_error[:0], NO_SLOTS)
        if not noise:
            return forecasts
        p, spreading, drifting = model[0][0], self._spreads >= 0, self._drifts >= 0
        by_noise = [
            (by_state[0] * np.sqrt(model[5][0].diagonal())[:, None])[spreading],
            (by_state[1:, drifting] * np.sqrt(drifts[:, drifting, None])).reshape(-1, count),
            by_reading * p["noise"][course.channels, None],
            by_reading * (p["relative_noise"][course.channels] * values)[:, None],
        ]
        of_steps = np.tile(self._drifts[drifting], len(drifts))
        scales = np.concatenate([self._spreads[spreading], of_steps, *self.noise_scales[:, course.channels]])
        return forecasts._replace(by_noise=np.vstack(by_noise), noise_scales=scales)


def _arguments(balance: Balance) -> _Model:
    return balance.parameters, balance.weights[0], balance.bumps, balance.active, *balance.start()


def _course(batch: Batch, measured: list[str], training: Training, stride: int) -> Course:
    readings = {}
    for name, (times, values) in batch.readings.items():
        most = _MOST_ASSAYS if name in training.columns.assayed else _MOST_LOGGED
        kept = evenly_picked(len(times), most)
        readings[name] = Series(times[kept], values[kept])
    thinned = Batch(batch.name, batch.inputs, readings, batch.first_h, batch.last_h)
    times, inputs, table = training.timeline(thinned, measured, stride * training.summary.step_h)
    rows, channels = np.nonzero(~np.isnan(table[:, ::-1]))
    channels = table.shape[1] - 1 - channels
    return Course(times, inputs[1:], rows.copy(), channels, table[rows, channels])
