"""Steps the equations through time, and differentiates each step numerically.

`active` lists the slots that a model uses, in rising order. Vectors and matrices here have an entry for each.
"""

from typing import Any

import numpy as np

from fermpilot._compiled import compiled, inlined
from fermpilot.dynamics.balance import kernel
from fermpilot.dynamics.balance.kinetics import drift_scale, rates, reading
from fermpilot.dynamics.balance.layout import DEATH, KERNEL_SLOTS, OFFSETS, SLOTS, STATE, VOLUME

NUDGE = 1e-7
_WIDEST = 0.5  # the biomass's SD, as a share of it or of what a usual batch reaches
_LEAST_SHARE = 0.01  # of the broth, that a withdrawal leaves


@compiled
def _step(p: Any, x: Any, inputs: np.ndarray, age_h: float, h: float, new: Any) -> None:
    """The biomass's mean over the step is extrapolated from its last growth rate, which gives second order."""
    z = min(max(x.growth_rate * h, -1.0), 1.0)
    outflow = rates(p, x, inputs, age_h, h, x.biomass * (1.0 + z / 2 + z * z / 6), new)
    filled = x.volume + new.volume * h
    kept = x.volume / filled
    for slot in range(VOLUME):
        new.all[slot] = kept * (x.all[slot] + new.all[slot] * h)
    new.biomass = max(new.biomass, p.least_biomass)
    new.volume = max(filled - outflow * h, _LEAST_SHARE * filled)


@compiled
def trajectory(
    packed: np.ndarray,
    weights: np.ndarray,
    bumps: np.ndarray,
    active: np.ndarray,
    first: np.ndarray,
    times: np.ndarray,
    inputs: np.ndarray,
    free: np.ndarray,
    nudges: np.ndarray,
    differentiate: bool,
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """The state at each of `times`, from `first`. Row k of `inputs` holds from time k to time k + 1.

    Second come the variances that each state's drift adds in each step. Third is
    each step's Jacobian, for the states that move: by every state, and then by each of `free` in units of `nudges`.
    That is a parameter's slot, or ~i for input i. Last is the kernel's basis in each step.
    """
    own, size, steps, moving = packed.copy(), len(active), len(times) - 1, np.searchsorted(active, DEATH)
    states, drifts = np.empty((steps + 1, size)), np.empty((steps, size))
    jacobians = np.zeros((steps * differentiate, size + len(free), moving))
    bases, missed = np.zeros((steps, len(weights))), kernel.new_result()
    work, held = np.zeros(4 * SLOTS).view(STATE), np.empty(inputs.shape[1])
    for i in range(size):
        states[0, i] = work[0].all[active[i]] = first[i]
    for k in range(steps):
        # Taken anew in each step, since a record does not keep its array alive.
        p, x, acting, new, nudged = own[0], work[0], work[1], work[2], work[3]
        h, age_h = times[k + 1] - times[k], (times[k] + times[k + 1]) / 2 - p.start_h
        for i in range(size):
            drifts[k, i] = (p.drift[active[i]] * drift_scale(x, active[i])) ** 2 * h
        if h > 1e-12:
            for i in range(len(held)):
                held[i] = inputs[k, i]
            kernel.evaluate(p, x, p.start_h + age_h, held, bumps, weights, bases[k], missed)
            _act(p, x, missed, acting)
            _step(p, acting, held, age_h, h, new)
            for j in range((size + len(free)) * differentiate):
                if j >= size:
                    place, nudge = free[j - size], NUDGE * nudges[j - size]
                    if place >= 0:
                        value = p.all[place]
                        p.all[place] = value + nudge
                        _step(p, acting, held, age_h, h, nudged)
                        p.all[place] = value
                    else:
                        held[~place] += nudge
                        _step(p, acting, held, age_h, h, nudged)
                        held[~place] = inputs[k, ~place]
                    unit = NUDGE
                elif active[j] < OFFSETS:
                    place = active[j]
                    value = acting.all[place]
                    # A factor is nudged by a share of itself, which is a nudge of its logarithm.
                    unit = NUDGE if place > DEATH else NUDGE * (abs(value) + p.size[place])
                    acting.all[place] += unit * value if place > DEATH else unit
                    _step(p, acting, held, age_h, h, nudged)
                    acting.all[place] = value
                else:
                    continue
                for i in range(moving):
                    jacobians[k, j, i] = (nudged.all[active[i]] - new.all[active[i]]) / unit
            if differentiate:
                _through_kernel(active, moving, missed, jacobians[k])
            for i in range(moving):
                x.all[active[i]] = new.all[active[i]]
        elif differentiate:
            for i in range(moving):
                jacobians[k, i, i] = 1.0
        for i in range(size):
            states[k + 1, i] = x.all[active[i]]
    return states, drifts, jacobians, bases


@inlined
def _act(p: Any, x: Any, missed: np.ndarray, acting: Any) -> None:
    """The state as the equations see it: each deviation with the kernel's part added, and as a factor."""
    for slot in range(DEATH):
        acting.all[slot] = x.all[slot]
    acting.biomass, acting.death = max(x.biomass, p.least_biomass), x.death + missed[0, 0]
    acting.volume = max(x.volume, 1e-3)
    for slot in range(DEATH + 1, OFFSETS):
        exponent = x.all[slot] + missed[0, slot - DEATH]
        acting.all[slot] = 1.0 if exponent == 0.0 else np.exp(min(max(exponent, -12.0), 8.0))


@inlined
def _through_kernel(active: np.ndarray, moving: Any, missed: np.ndarray, jacobian: np.ndarray) -> None:
    """A state that the kernel reads also acts through the deviations."""
    for j in range(moving):
        for s in range(len(KERNEL_SLOTS)):
            if KERNEL_SLOTS[s] == active[j]:
                for d in range(moving, len(active)):
                    if active[d] < OFFSETS:
                        slope = missed[1 + s, active[d] - DEATH]
                        for i in range(moving):
                            jacobian[j, i] += slope * jacobian[d, i]


@compiled
def readings(
    packed: np.ndarray, active: np.ndarray, states: np.ndarray, channels: np.ndarray, free: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """For each state, what its channel should read, and the slopes of that by the state and the `free` parameters.

    `packed` has one set of parameters for all, or one for each. A reading is linear in any one of its arguments.
    """
    work, size = np.zeros(SLOTS).view(STATE), len(active)
    values, slopes, packed = np.empty(len(states)), np.empty((len(states), size + len(free))), packed.copy()
    for row in range(len(states)):
        p, x = packed[row % len(packed)], work[0]
        for i in range(size):
            x.all[active[i]] = states[row, i]
        values[row] = reading(p, x, channels[row])
        for j in range(size):
            unit = abs(states[row, j]) + p.size[active[j]]
            x.all[active[j]] += unit
            slopes[row, j] = (reading(p, x, channels[row]) - values[row]) / unit
            x.all[active[j]] = states[row, j]
        for j in range(len(free)):
            value = p.all[free[j]]
            unit = abs(value) if value != 0.0 else 1.0
            p.all[free[j]] += unit
            slopes[row, size + j] = (reading(p, x, channels[row]) - values[row]) / unit
            p.all[free[j]] = value
    return values, slopes


@compiled
def adjoint(
    jacobians: np.ndarray, rows: np.ndarray, slopes: np.ndarray, gains: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """How each output follows the state on arriving at each time, as (times, states, outputs), and each other's error.

    Output m reads the state at time number rows[m] with these `slopes`. The state then moves by `gains` times the
    output's error. `rows` must not fall.
    """
    steps, moving, (count, size) = len(jacobians), jacobians.shape[2], slopes.shape
    result, by_error, first = np.zeros((steps + 1, size, count)), np.zeros((count, count)), count
    for k in range(steps, -1, -1):
        for j in range(size if k < steps else 0):
            if j >= moving:
                _add(result[k, j, first:], 1.0, result[k + 1, j, first:])
            for i in range(moving):
                _add(result[k, j, first:], jacobians[k, j, i], result[k + 1, i, first:])
        while first > 0 and rows[first - 1] == k:
            first -= 1
            for j in range(size):
                _add(by_error[first, first:], gains[first, j], result[k, j, first:])
            for j in range(size):
                _add(result[k, j, first:], -slopes[first, j], by_error[first, first:])
                result[k, j, first] = slopes[first, j]
    return result, by_error


@inlined
def _add(total: np.ndarray, factor: float, term: np.ndarray) -> None:
    for i in range(len(total) if factor != 0.0 else 0):
        total[i] += factor * term[i]


@compiled
def spread(covariance: np.ndarray, jacobians: np.ndarray, drifts: np.ndarray) -> None:
    """P = F P Fᵀ + Q for each step, in place."""
    size, moving = len(covariance), jacobians.shape[2]
    half = np.empty((moving, size))
    for k in range(len(jacobians)):
        half[:] = 0.0
        for j in range(size):
            for i in range(moving):
                slope = jacobians[k, j, i]
                for column in range(size if slope != 0.0 else 0):
                    half[i, column] += slope * covariance[j, column]
        for i in range(moving):
            for column in range(i, size):
                value = half[i, column]
                if column < moving:
                    value = 0.0
                    for j in range(size):
                        value += half[i, j] * jacobians[k, j, column]
                covariance[i, column] = covariance[column, i] = value
        for i in range(size):
            covariance[i, i] += drifts[k, i]


@compiled
def propagate(
    packed: np.ndarray,
    weights: np.ndarray,
    bumps: np.ndarray,
    active: np.ndarray,
    means: np.ndarray,
    covariances: np.ndarray,
    times: np.ndarray,
    inputs: np.ndarray,
) -> None:
    """The filter's prediction for each member, in place."""
    free, nudges = np.empty(0, np.int64), np.empty(0)
    for m in range(len(means)):
        states, drifts, jacobians, _ = trajectory(
            packed[m : m + 1], weights[m], bumps, active, means[m], times, inputs, free, nudges, len(means) > 0
        )
        for i in range(len(active)):
            means[m, i] = states[-1, i]
        spread(covariances[m], jacobians, drifts)
        _bound(covariances[m], jacobians.shape[2], _WIDEST * max(means[m, 0], packed[m].size[0]))


@compiled
def _bound(covariance: np.ndarray, moving: int, most: float) -> None:
    """At the edge of an overflow the linearised spread grows without end, while a real batch can only be lost."""
    if covariance[0, 0] > most * most:
        share = most / np.sqrt(covariance[0, 0])
        for i in range(moving):
            for j in range(len(covariance)):
                covariance[i, j] *= share
                covariance[j, i] *= share
