"""The course of a finished batch, given all its readings: the one filter forward, and its gains backward.

    x̂ = x + P λ,   λ ← Fᵀ λ over a step,   λ ← λ + h (e / S − Kᵀ λ) at a reading

That is Bryson and Frazier's form, which inverts nothing. Draws come from smoothing simulated errors alongside.
"""

from typing import NamedTuple

import numpy as np

from fermpilot.dynamics.balance.structure import NO_SLOTS, Balance
from fermpilot.dynamics.batches.timeline import Timeline
from fermpilot.dynamics.filtering.filter import Filter
from fermpilot.dynamics.filtering.outliers import densities

_DRAWS = 12  # for each member, and as many mirrored


class Slip(NamedTuple):
    signal: str
    time_h: float
    value: float
    expected: float
    left_out: bool = True  # a batch's last reading is followed, since nothing shows it wrong


class Smoothed(NamedTuple):
    times: np.ndarray
    states: dict[str, np.ndarray]  # each as (times, members, draws), in the balance's own units
    slips: list[Slip]


class _Update(NamedTuple):
    slopes: np.ndarray  # h
    gains: np.ndarray  # K
    pulls: np.ndarray  # e / S, for the reading and then for each draw


class _Moment(NamedTuple):
    """The wanted states as the filter has them, their rows of P, and each draw's error in them."""

    means: np.ndarray
    covariances: np.ndarray
    errors: np.ndarray


def smooth(balance: Balance, timeline: Timeline, wanted: dict[str, int], rng: np.random.Generator) -> Smoothed:
    """`wanted` gives the place of each state to return, the biomass first. A measured one goes by its column's name."""
    readings, slips = _without_slips(balance, timeline)
    forward, places, steps = _Forward(balance, timeline.inputs[0], rng), list(wanted.values()), []
    for time_h, inputs, row in zip(timeline.times, timeline.inputs, readings, strict=True):
        transition, arriving = forward.advance(time_h, inputs), forward.moment(places)
        updates = [forward.update(channel, row[channel]) for channel in np.flatnonzero(~np.isnan(row))[::-1]]
        steps.append((transition, arriving, updates, forward.moment(places)))
    adjoint, before, after = np.zeros((*forward.filter.means.shape, 1 + _DRAWS)), [], []
    for transition, arriving, updates, leaving in reversed(steps):
        after.append(_draws(leaving, adjoint))
        for slopes, gains, pulls in reversed(updates):
            adjoint = adjoint + slopes[..., None] * (pulls[:, None] - gains[:, None] @ adjoint)
        before.append(_draws(arriving, adjoint))
        adjoint = transition.mT @ adjoint
    is_last = np.diff(timeline.times, append=np.inf) > 0  # of the replicates at one time
    times, paths = timeline.times[is_last], np.array(after[::-1])
    jumps, states = np.cumsum(paths - before[::-1], axis=0), {}
    for number, name in enumerate(wanted):
        is_read = ~np.isnan(readings[:, balance.measured.index(name)]) if name in balance.measured else is_last
        path, jumped = paths[is_last, :, number], jumps[is_last, :, number]
        path = path - jumped + _spread(times, jumped, np.isin(times, timeline.times[is_read]), rng)
        states[name] = path if number else np.exp(path)
    return Smoothed(times, states, slips)


def _without_slips(balance: Balance, timeline: Timeline) -> tuple[np.ndarray, list[Slip]]:
    """With hindsight, a reading that the filter finds unsound was a slip if the next is back on the expected course."""
    filter_, readings, slips = Filter(balance, timeline.inputs[0]), timeline.readings.copy(), []
    doubted: dict[int, tuple[int, Slip]] = {}
    for row in filter_.follow(timeline):
        for channel in np.flatnonzero(~np.isnan(readings[row]))[::-1].tolist():
            name, value = balance.measured[channel], readings[row, channel]
            expected, sd = filter_.expected(name)
            noise = balance.assay_sd(expected, channel) ** 2
            sound, missed, wrong = densities(value - expected, sd**2, expected, 0.0, 0.0, noise)
            is_sound = sound > missed + wrong
            if channel in doubted:
                earlier, slip = doubted.pop(channel)
                # A pool that has run dry by now reads 0 whatever it held before.
                if is_sound and expected > 2 * sd and (value - expected) / (slip.value - slip.expected) < 1 / 3:
                    readings[earlier, channel] = np.nan
                    slips.append(slip)
            elif not is_sound:
                doubted[channel] = row, Slip(name, filter_.time_h, value, expected)
                continue
            filter_.update(name, value, trusted=True)
    return readings, slips + [slip._replace(left_out=False) for _, slip in doubted.values()]


class _Forward:
    """The filter, with draws of its error that move as the true error would."""

    def __init__(self, balance: Balance, inputs: np.ndarray, rng: np.random.Generator) -> None:
        self.balance, self.filter, self._rng = balance, Filter(balance, inputs), rng
        self._errors = self._noise(self.filter.covariances.diagonal(0, 1, 2))

    def _noise(self, variances: np.ndarray) -> np.ndarray:
        return np.sqrt(variances)[..., None] * self._rng.normal(size=(*variances.shape, _DRAWS))

    def moment(self, places: list[int]) -> _Moment:
        return _Moment(self.filter.means[:, places], self.filter.covariances[:, places], self._errors[:, places])

    def advance(self, to_h: float, inputs: np.ndarray) -> np.ndarray:
        """Returns each member's F."""
        means, span = self.filter.means, np.array([self.filter.time_h, to_h])
        transitions, drifts = np.tile(np.eye(means.shape[1]), (len(means), 1, 1)), np.empty_like(means)
        for member, mean in enumerate(means):
            _, (drifts[member],), (jacobian,), _ = self.balance.simulate(member, mean, span, inputs[None], NO_SLOTS)
            transitions[member, : jacobian.shape[1]] = jacobian.T
        self.filter.advance(to_h, inputs)
        self._errors = transitions @ self._errors + self._noise(drifts)
        return transitions

    def update(self, channel: int, value: float) -> _Update:
        before = self.filter.means.copy()
        expected, noise, slopes, _ = self.balance.expect(before, channel)
        own = np.vecdot(slopes, (self.filter.covariances @ slopes[..., None])[..., 0]) + 1e-9 * noise
        self.filter.update(self.balance.measured[channel], value, trusted=True)
        errors = (value - expected)[:, None]
        gains = np.divide(self.filter.means - before, errors, out=np.zeros_like(before), where=errors != 0)
        # Both are 1 / S for a sound reading. After a jump the second is less, and at a state's floor the first.
        share = np.vecdot(slopes, gains)
        precision = np.maximum(np.minimum(share / own, (1 - share) / noise), 0)
        drawn = (slopes[:, None] @ self._errors)[:, 0] + self._noise(noise)
        self._errors = self._errors - gains[..., None] * drawn[:, None]
        return _Update(slopes, gains, precision[:, None] * np.hstack([errors, drawn]))


def _draws(moment: _Moment, adjoint: np.ndarray) -> np.ndarray:
    """As (members, states, draws). The biomass is a logarithm, so that it stays above 0."""
    shifts = moment.covariances @ adjoint
    errors = moment.errors - shifts[..., 1:]
    shifts, means = shifts[..., :1] + np.dstack([errors, -errors]), moment.means[..., None]
    draws = means + shifts
    draws[:, 0] = np.log(means[:, 0]) + np.arcsinh(shifts[:, 0] / means[:, 0])
    return draws


def _spread(times: np.ndarray, jumped: np.ndarray, is_read: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """What the model missed came about between two readings, early in some draws and late in others."""
    knots = np.union1d(np.flatnonzero(is_read), [0, len(times) - 1])
    place = np.interp(times, times[knots], np.arange(len(knots)))
    gap, share = place.astype(int), (place % 1)[:, None, None]
    leads = rng.normal(size=(len(knots), jumped.shape[1], _DRAWS))
    share = share + share * (1 - share) * np.dstack([leads, -leads])[gap]
    return (1 - share) * jumped[knots[gap]] + share * jumped[knots[np.minimum(gap + 1, len(knots) - 1)]]
