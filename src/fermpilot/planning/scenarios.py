"""Plausible batches that can be run again and again under other inputs, each with the same luck every time."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from fermpilot._compiled import compiled, inlined
from fermpilot.dynamics.balance.integrator import trajectory
from fermpilot.dynamics.balance.kinetics import reading
from fermpilot.dynamics.balance.layout import DEATH, SLOTS, STATE, SUBSTRATE, VOLUME, slot
from fermpilot.dynamics.balance.structure import Balance
from fermpilot.dynamics.filtering.filter import Filter
from fermpilot.planning.task import GROWTH_RATE

_STAGES = 12  # a batch's drift comes in so many jumps
_UNREAD = {GROWTH_RATE: slot(STATE, GROWTH_RATE), None: VOLUME}  # with no column of its own, the volume is relative


class Scenarios:
    """Each member of the model has `pairs` pairs of batches. The two of a pair have opposite luck, times `spread`."""

    def __init__(self, known: Filter, pairs: int, rng: np.random.Generator, spread: float = 1.0) -> None:
        assert isinstance(known.structure, Balance)
        self.balance = balance = known.structure
        count, size = known.means.shape
        self.members = np.arange(count).repeat(2 * pairs)
        draws = rng.normal(size=(count * pairs, 1 + _STAGES, size))
        draws *= spread / np.sqrt(np.mean(draws**2, axis=0))
        draws = np.stack([draws, -draws], axis=1).reshape(-1, 1 + _STAGES, size)
        sds = np.sqrt(np.maximum(known.covariances.diagonal(axis1=1, axis2=2), 1e-200))
        roots = np.linalg.cholesky(known.covariances / sds[:, None] / sds[..., None] + 1e-4 * np.eye(size))
        means, sds = known.means[self.members], sds[self.members]
        scores = np.einsum("nij,nj->ni", roots[self.members], draws[:, 0])
        # Amounts are log-normal, so that they stay positive.
        variances = np.log1p(np.minimum(sds / np.maximum(means, 1e-100), 3) ** 2)
        amounts = means * np.exp(np.sqrt(variances) * scores - variances / 2)
        self.firsts = np.where(np.isfinite(known.floors), amounts, means + sds * scores)
        self._luck = draws[:, 1:] * balance.parameters["drift"][self.members][:, None, balance.active]
        # In jumps, the substrate's drift would act as bursts of feed. That of the delivery stands in for it.
        self._luck[..., balance.active == SUBSTRATE] = 0
        # The Jacobians leave out what an input does through the kernel model.
        slopes, widths = balance.weights[:, len(balance.bumps) :], balance.bumps[:, 1, 1 : 1 + balance.input_count]
        self._in_kernel = slopes.any(axis=(0, 2)) | widths.any(axis=0)

    def by_member(self, values: np.ndarray) -> np.ndarray:
        """Means over the last axis, which has an entry for each scenario."""
        return values.reshape(*values.shape[:-1], self.members[-1] + 1, -1).mean(axis=-1)

    def run(self, names: Sequence[str | None], times: np.ndarray, inputs: np.ndarray) -> np.ndarray:
        """The named signals, as (variants, scenarios, times, names), for a stack of variants of one schedule.

        All after the first must be slight changes of it. Those that only change feeds follow from its Jacobians.
        """
        balance, changes = self.balance, inputs[1:] - inputs[0]
        channels = np.array(
            [~_UNREAD[name] if name in _UNREAD else balance.measured.index(name) for name in names], np.int64
        )
        is_linear = ~(changes[..., self._in_kernel].any(axis=(1, 2)) | (times[1:] != times[0]).any(axis=1))

        def signals(variant: int, changes: np.ndarray) -> np.ndarray:
            free = np.flatnonzero(changes.any(axis=(0, 1)))
            largest = np.abs(changes[..., free]).max(axis=(0, 1), initial=0)
            sizes = inputs[variant][:, free].max(axis=0, initial=0) + 1e4 * largest  # above 0 for a feed that is off
            return _signals(
                balance.parameters, balance.weights, balance.bumps, balance.active, self.members, self.firsts,
                self._luck, times[variant], inputs[variant], ~free, sizes,
                np.ascontiguousarray(changes[..., free] / sizes), channels,
            )  # fmt: skip

        result = np.empty((len(inputs), len(self.members), times.shape[1], len(names)))
        result[np.append(True, is_linear)] = signals(0, changes[is_linear])
        for variant in (1 + np.flatnonzero(~is_linear)).tolist():
            result[variant] = signals(variant, changes[:0])[0]
        return result


@compiled
def _signals(
    packed: np.ndarray,
    weights: np.ndarray,
    bumps: np.ndarray,
    active: np.ndarray,
    members: np.ndarray,
    firsts: np.ndarray,
    luck: np.ndarray,
    times: np.ndarray,
    inputs: np.ndarray,
    free: np.ndarray,
    sizes: np.ndarray,
    changes: np.ndarray,
    channels: np.ndarray,
) -> np.ndarray:
    """`changes` of the `free` inputs are in units of `sizes`. The shifts that they cause are carried along."""
    size, steps, variants, moving = len(active), len(inputs), len(changes), np.searchsorted(active, DEATH)
    result, work = np.empty((1 + variants, len(members), steps + 1, len(channels))), np.zeros(SLOTS).view(STATE)
    shifts, before = np.zeros((moving, 1 + variants)), np.zeros((moving, 1 + variants))
    for n, m in enumerate(members):
        state = firsts[n].copy()
        shifts[:] = 0.0
        _read(packed[m], work[0], active, state, shifts, channels, result[:, n, 0])
        for stage in range(_STAGES):
            start, end = stage * steps // _STAGES, (stage + 1) * steps // _STAGES
            for i in range(size):
                jump = luck[n, stage, i] * np.sqrt(times[end] - times[start])
                if active[i] < VOLUME:
                    factor = np.exp(jump - jump * jump / 2)
                    state[i] *= factor
                    for v in range(1 + variants):
                        shifts[i, v] *= factor
                else:
                    state[i] += jump
            states, _, jacobians, _ = trajectory(
                packed[m : m + 1], weights[m], bumps, active, state, times[start : end + 1], inputs[start:end], free,
                sizes, variants > 0,
            )  # fmt: skip
            for k in range(end - start):
                if variants:
                    before, shifts = shifts, before
                    _carry(before, jacobians[k], changes[:, start + k], shifts)
                _read(packed[m], work[0], active, states[k + 1], shifts, channels, result[:, n, start + k + 1])
            state = states[-1].copy()
    return result


@inlined
def _carry(before: np.ndarray, jacobian: np.ndarray, changes: np.ndarray, shifts: np.ndarray) -> None:
    """One step of the linearised balance. The first column is the schedule itself, whose shift stays 0."""
    shifts[:] = 0.0
    for i in range(len(shifts)):
        for j in range(len(shifts)):
            for v in range(shifts.shape[1] if jacobian[j, i] != 0.0 else 0):
                shifts[i, v] += jacobian[j, i] * before[j, v]
        for v in range(len(changes)):
            for j in range(changes.shape[1]):
                shifts[i, 1 + v] += jacobian[len(jacobian) - changes.shape[1] + j, i] * changes[v, j]


@inlined
def _read(
    p: Any, x: Any, active: np.ndarray, state: np.ndarray, shifts: np.ndarray, channels: np.ndarray, result: np.ndarray
) -> None:
    for i in range(len(state)):
        x.all[active[i]] = state[i]
    for v in range(len(result)):
        for i in range(len(shifts)):
            x.all[active[i]] = state[i] + shifts[i, v]
        for c in range(len(channels)):
            result[v, c] = x.all[~channels[c]] if channels[c] < 0 else reading(p, x, channels[c])
