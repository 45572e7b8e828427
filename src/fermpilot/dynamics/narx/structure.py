"""Zhu & Zhu's (2018) NARX model as a model structure, with the orders of their Eq. 20.

    y(t) = f(y(t-1), u(t-1), u(t-2))                                                           (Eq. 1)

f is an LS-SVM. In the `published` form it gives y(t). Otherwise it gives the increment, and the feed enters linearly.
"""

from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from pydantic import Field

from fermpilot.dynamics.batches.batch import MAX_HOURS, Batch
from fermpilot.dynamics.structure import Expectation, Horizon
from fermpilot.errors import InputError
from fermpilot.models.lssvm.expansion import Expansion
from fermpilot.tables.settings import Settings, validated

# States: the output now, the output at the last sample, and a drifting offset of the increment (the CARIMA term of
# Eq. 11). Then the inputs summed so far in this interval, then those of the interval before.
_NOW, _SAMPLED, _OFFSET, _INPUTS = range(4)


def regressors(batch: Batch, interval_h: float) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """For each two neighbouring assays of one batch: f's arguments, the increment per interval, and the intervals.

    Evenly spaced assays give exactly Eq. 1. Over another gap the increment and the arguments are means.
    """
    times, index = np.unique(batch.assays.times, return_inverse=True)
    outputs = np.bincount(index, batch.assays.values) / np.bincount(index)
    intervals = np.diff(times) / interval_h
    increments = np.diff(outputs) / intervals
    levels = outputs[:-1] + increments * np.maximum(intervals - 1, 0) / 2
    earlier = batch.mean_inputs(times - interval_h)
    return np.column_stack([levels, batch.mean_inputs(times), earlier]), increments, intervals


@dataclass(frozen=True, eq=False)
class Narx:
    expansion: Expansion
    alternatives: Sequence[Expansion]  # fitted with some batches left out
    published: bool
    C: float
    sigma: float
    output: str
    start_h: float
    interval_h: float
    first_output: float
    first_sd: float
    first_inputs: Sequence[float]
    assay_noise: float  # the four noises are SDs, the last three per interval
    process_noise: float
    offset_spread: float
    offset_drift: float

    name, logged = "narx", (False,)
    output_lags, input_lags = 1, 2

    @property
    def measured(self) -> tuple[str, ...]:
        return (self.output,)

    @property
    def step_h(self) -> float:
        return self.interval_h

    @property
    def input_count(self) -> int:
        return len(self.first_inputs)

    def polynomials(self, outputs: ArrayLike, inputs: ArrayLike) -> tuple[np.ndarray, np.ndarray, float]:
        """A, B and the constant of A(z⁻¹) y(t) = B(z⁻¹) u(t-1) + constant, the tangent at these lags (Eq. 10)."""
        point = np.append(outputs, inputs).astype(float)
        increment, slopes = self._increment(point)
        feeds = [1, 1 + self.input_count]
        constant = increment - slopes[0] * point[0] - slopes[feeds] @ point[feeds]
        return np.array([1.0, -1.0 - slopes[0]]), slopes[feeds], float(constant)

    def one_step(self, batch: Batch) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Each assay but the first: its time, its value and its prediction from the one before."""
        points, increments, intervals = regressors(batch, self.interval_h)
        times = np.unique(batch.assays.times)[1:]
        measured = points[:, 0] + increments * (intervals - np.maximum(intervals - 1, 0) / 2)
        predicted = self.expansion.predict(points) - self.published * points[:, 0]
        return times, measured, measured + (predicted - increments) * intervals

    def start(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        mean = np.array([self.first_output, self.first_output, 0, *[0] * self.input_count, *self.first_inputs], float)
        covariance, floors = np.zeros((len(mean), len(mean))), np.full(len(mean), -np.inf)
        covariance[:_OFFSET, :_OFFSET], covariance[_OFFSET, _OFFSET] = self.first_sd**2, self.offset_spread**2
        floors[:_OFFSET] = 0.0
        return mean[None], covariance[None], floors

    def propagate(self, means: np.ndarray, covariances: np.ndarray, times: np.ndarray, inputs: np.ndarray) -> None:
        covariance = covariances[0]
        for time_h, span_h, held in zip(times[:-1], np.diff(times), inputs, strict=True):
            for share, completes in self._pieces(time_h, span_h):
                transition = self._step(means[0], share, completes, held)[0]
                covariance[:] = transition @ covariance @ transition.T
                covariance[: 1 + completes, : 1 + completes] += share * self.process_noise**2
                covariance[_OFFSET, _OFFSET] += share * self.offset_drift**2

    def expect(self, means: np.ndarray, channel: int) -> Expectation:
        return Expectation(means[:, _NOW].copy(), np.array([self.assay_noise**2]), np.eye(1, means.size, _NOW), _NOW)

    def assay_sd(self, value: Any, channel: int = 0) -> Any:
        return self.assay_noise + 0.0 * np.asarray(value)

    def steps(self, times: np.ndarray, inputs: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return times, inputs

    def rollout(
        self, means: np.ndarray, horizon: Horizon, feeds: np.ndarray, outputs: np.ndarray, differentiate: bool = False
    ) -> tuple[np.ndarray, np.ndarray]:
        (times, inputs, shares, ends), state = horizon, means[0].copy()
        states, slopes, by_feed = [], [], np.zeros((len(state), len(feeds)))
        for move, feed in enumerate(feeds):
            for k in range(ends[move], ends[move + 1]):
                held = np.append(shares[k] * feed, inputs[k, 1:])
                for share, completes in self._pieces(times[k], times[k + 1] - times[k]):
                    transition, direct = self._step(state, share, completes, held)
                    by_feed = transition @ by_feed
                    by_feed[:, move] += shares[k] * direct
            states.append(state.copy())
            slopes.append(by_feed.copy())
        return outputs @ np.transpose(states), np.einsum("moi,kij->mokj", outputs, slopes)

    def weights_of(self, name: str) -> np.ndarray:
        weights = np.zeros((1, _INPUTS + 2 * self.input_count))
        if name == "biomass":
            weights[0, _NOW] = 1.0
        elif name == "offset":
            weights[0, _OFFSET] = 1.0
        return weights

    def draw(self, rng: np.random.Generator) -> "Narx":
        return replace(self, expansion=self.alternatives[int(rng.integers(len(self.alternatives)))])

    def to_dict(self) -> dict[str, Any]:
        return {field.name: getattr(self, field.name) for field in fields(self)} | {
            "expansion": self.expansion.to_dict(),
            "alternatives": [expansion.to_dict() for expansion in self.alternatives],
        }

    @classmethod
    def from_dict(cls, data: object, source: str) -> "Narx":
        saved = validated(_Saved, data, source)
        best, *others = expansions = [Expansion.from_dict(each) for each in (saved.expansion, *saved.alternatives)]
        if any(len(expansion.scale) != 1 + 2 * len(saved.first_inputs) for expansion in expansions):
            raise InputError(f"{source} is damaged: its LS-SVM does not match its inputs.")
        return cls(best, others, **saved.model_dump(exclude={"expansion", "alternatives"}))

    def _increment(self, point: np.ndarray) -> tuple[float, np.ndarray]:
        value, slopes = self.expansion.predict(point[None])[0], self.expansion.gradient(point[None])[0]
        slopes[0] -= self.published
        return value - self.published * point[0], slopes

    def _pieces(self, time_h: float, span_h: float) -> list[tuple[float, bool]]:
        """A span cut at the samples: each piece's share of an interval, and whether it ends on one."""
        now, end = (round((t - self.start_h) / self.interval_h, 9) for t in (time_h, time_h + span_h))
        pieces = []
        while now < end:
            sample = np.floor(now) + 1
            pieces.append((min(sample, end) - now, bool(sample <= end)))
            now = sample
        return pieces

    def _step(
        self, state: np.ndarray, share: float, completes: bool, inputs: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """Advance in place by a share of the increment. Returns the derivatives by the state and by the feed."""
        count = self.input_count
        summed, before = slice(_INPUTS, _INPUTS + count), slice(_INPUTS + count, None)
        increment, slopes = self._increment(np.concatenate([state[_SAMPLED:_OFFSET], inputs, state[before]]))
        state[_NOW] = max(state[_NOW] + share * (increment + state[_OFFSET]), 0.0)
        state[summed] += share * inputs
        jacobian = np.eye(len(state), len(state) + 1)  # the last column is the feed's
        jacobian[_NOW, [_SAMPLED, _OFFSET, -1]] = share * slopes[0], share, share * slopes[1]
        jacobian[_NOW, _INPUTS + count : -1], jacobian[_INPUTS, -1] = share * slopes[1 + count :], share
        if completes:
            for rows in (state, jacobian):
                rows[_SAMPLED], rows[before] = rows[_NOW], rows[summed]
                rows[summed] = 0.0
        return jacobian[:, :-1], jacobian[:, -1]


class _Saved(Settings):
    expansion: dict[str, Any]
    alternatives: list[dict[str, Any]] = Field(min_length=1)
    published: bool
    C: float
    sigma: float
    output: str
    start_h: float = Field(ge=0, le=MAX_HOURS)
    interval_h: float = Field(gt=0)
    first_output: float = Field(ge=0)
    first_sd: float = Field(ge=0)
    first_inputs: tuple[float, ...] = Field(min_length=1)
    assay_noise: float = Field(gt=0)
    process_noise: float = Field(ge=0)
    offset_spread: float = Field(ge=0)
    offset_drift: float = Field(ge=0)
