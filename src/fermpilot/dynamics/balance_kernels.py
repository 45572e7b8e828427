"""The mass balance over any span of time, compiled: the filter's prediction, its readings and the controller's view.

`packed` is an array of one record `p`: numba takes that from Python twenty times as fast as a bare record.
"""

from typing import Any

import numpy as np

from fermpilot._compiled import compiled
from fermpilot.dynamics.balance_layout import (
    BIOMASS,
    FEED,
    LOSS,
    MAX_MEASURED,
    OFFSETS,
    POOL,
    VIGOUR,
    VOLUME,
    WORK,
    YIELD,
)
from fermpilot.dynamics.balance_step import rates, step


@compiled
def step_count(p: Any, span_h: float) -> int:
    return max(int(np.ceil(span_h / p.step_h - 1e-6)), 1)


@compiled
def start(packed: np.ndarray, measured_count: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The mean, covariance and floors of a batch about which nothing is known yet."""
    p = packed[0]
    signals = int(p.signal_count)
    size = OFFSETS + 2 * signals
    mean, covariance, floors = np.zeros(size), np.zeros((size, size)), np.full(size, -np.inf)
    mean[BIOMASS], mean[POOL], mean[VOLUME] = p.inoculum, p.first_pool, 1.0
    floors[BIOMASS], floors[POOL], floors[VOLUME] = p.least_biomass, 0.0, 1e-3
    covariance[BIOMASS, BIOMASS] = (p.inoculum * p.inoculum_spread) ** 2
    covariance[POOL, POOL] = (p.first_pool * p.pool_spread) ** 2
    covariance[VOLUME, VOLUME] = p.volume_spread**2
    covariance[YIELD, YIELD] = p.yield_spread**2
    covariance[VIGOUR, VIGOUR] = p.vigour_spread**2
    covariance[LOSS, LOSS] = p.loss_spread**2
    for i in range(signals):
        channel, offset, gain = measured_count - signals + i, OFFSETS + i, OFFSETS + signals + i
        covariance[offset, offset], covariance[gain, gain] = p.offset_spread[channel] ** 2, p.gain_spread[channel] ** 2
    return mean, covariance, floors


@compiled
def propagate_step(
    p: Any, mean: np.ndarray, covariance: np.ndarray, time_h: float, h: float, inputs: np.ndarray, jacobian: np.ndarray
) -> None:
    """P = F P F' + Q for one step, where F differs from the identity in its first two rows only."""
    uptake, size = step(p, mean, time_h, h, inputs, jacobian), len(mean)
    for column in range(size):
        first = second = 0.0
        for j in range(FEED):
            first += jacobian[BIOMASS, j] * covariance[j, column]
            second += jacobian[POOL, j] * covariance[j, column]
        covariance[BIOMASS, column], covariance[POOL, column] = first, second
    biomass = cross = pool = 0.0
    for j in range(FEED):
        biomass += covariance[BIOMASS, j] * jacobian[BIOMASS, j]
        cross += covariance[BIOMASS, j] * jacobian[POOL, j]
        pool += covariance[POOL, j] * jacobian[POOL, j]
    for row in range(VOLUME, size):
        covariance[row, BIOMASS], covariance[row, POOL] = covariance[BIOMASS, row], covariance[POOL, row]
    covariance[BIOMASS, POOL] = covariance[POOL, BIOMASS] = cross
    covariance[BIOMASS, BIOMASS] = biomass + (p.biomass_drift * mean[BIOMASS]) ** 2 * h
    covariance[POOL, POOL] = pool + (p.pool_drift * uptake) ** 2 / h
    covariance[VOLUME, VOLUME] += p.volume_drift**2 * h
    covariance[YIELD, YIELD] += p.yield_drift**2 * h
    covariance[VIGOUR, VIGOUR] += p.vigour_drift**2 * h
    covariance[LOSS, LOSS] += p.loss_drift**2 * h
    if size > OFFSETS:
        for channel in range(MAX_MEASURED):
            lead = int(p.lead[channel])
            if lead >= OFFSETS:
                covariance[lead, lead] += p.offset_drift[channel] ** 2 * h


@compiled
def propagate(
    packed: np.ndarray, mean: np.ndarray, covariance: np.ndarray, time_h: float, span_h: float, inputs: np.ndarray
) -> None:
    p = packed[0]
    count, jacobian = step_count(p, span_h), np.empty((2, FEED + 1))
    for i in range(count):
        propagate_step(p, mean, covariance, time_h + i * span_h / count, span_h / count, inputs, jacobian)


@compiled
def uptake_rate(p: Any, state: np.ndarray, inputs: np.ndarray) -> tuple[float, float, float]:
    """The whole vessel's substrate uptake per hour, and its derivatives by the biomass and by the pool."""
    x, pool = state[BIOMASS], state[POOL]
    most, total = (rates(p, state, inputs)[0] + p.maintenance) * state[VOLUME], p.saturation * x + pool
    return most * x * pool / total, most * (pool / total) ** 2, most * p.saturation * (x / total) ** 2


@compiled
def reading(
    packed: np.ndarray, state: np.ndarray, inputs: np.ndarray, channel: int, gradient: np.ndarray
) -> tuple[float, float]:
    """What a measured signal should read, and the variance of its noise. `gradient` gets its slope by the state."""
    p = packed[0]
    gradient[:] = 0.0
    gradient[BIOMASS], gradient[VOLUME] = p.per_biomass[channel], p.per_volume[channel]
    gradient[POOL], gradient[WORK] = p.per_pool[channel], p.per_work[channel]
    value = 0.0
    for i in range(len(state)):
        value += gradient[i] * state[i]
    value += p.per_mass[channel] * state[BIOMASS] * state[VOLUME]
    gradient[BIOMASS] += p.per_mass[channel] * state[VOLUME]
    gradient[VOLUME] += p.per_mass[channel] * state[BIOMASS]
    slope = p.per_uptake[channel]
    if slope != 0.0:
        rate, by_biomass, by_pool = uptake_rate(p, state, inputs)
        value += slope * rate
        gradient[BIOMASS] += slope * by_biomass
        gradient[POOL] += slope * by_pool
        gradient[VIGOUR] += slope * rate
    offset = int(p.lead[channel])
    if offset >= OFFSETS:
        gain = offset + int(p.signal_count)
        for i in range(OFFSETS):
            gradient[i] *= 1.0 + state[gain]
        gradient[offset], gradient[gain] = 1.0, value
        value = p.intercept[channel] + state[offset] + value * (1.0 + state[gain])
    return value, p.noise[channel] ** 2 + (p.relative_noise[channel] * value) ** 2


@compiled
def appetite(packed: np.ndarray, state: np.ndarray, inputs: np.ndarray) -> tuple[float, float]:
    """The hours for which the pool would last the cells at their full rate, and the feed that matches that rate."""
    p = packed[0]
    growth, yield_factor, _, supply = rates(p, state, inputs)
    demand = (growth + p.maintenance) * state[BIOMASS]
    other_feeds = supply - p.supply[0] * max(inputs[0], 0.0)
    return state[POOL] / demand, max(demand * state[VOLUME] / yield_factor - other_feeds, 0.0) / p.supply[0]


@compiled
def predict(
    packed: np.ndarray, mean: np.ndarray, time_h: float, inputs: np.ndarray, span_h: float
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """The fields of `structure.Prediction`, with the sensitivities carried forward along the trajectory."""
    p = packed[0]
    horizon, count = len(inputs), step_count(p, span_h)
    state, jacobian, h = mean.copy(), np.empty((2, FEED + 1)), span_h / count
    biomass, excess_h, usable_feed = np.empty(horizon), np.empty(horizon), np.empty(horizon)
    gain, by_feed = np.zeros((horizon, horizon)), np.zeros((horizon, VOLUME + 1))
    for i in range(horizon):
        held = inputs[i]
        usable_feed[i] = appetite(packed, state, held)[1]
        for k in range(count):
            step(p, state, time_h + (i * count + k) * h, h, held, jacobian)
            for j in range(i + 1):
                x, pool, volume = by_feed[j, BIOMASS], by_feed[j, POOL], by_feed[j, VOLUME]
                for row in range(VOLUME):
                    moved = jacobian[row, BIOMASS] * x + jacobian[row, POOL] * pool + jacobian[row, VOLUME] * volume
                    by_feed[j, row] = moved + jacobian[row, FEED] if j == i else moved
            by_feed[i, VOLUME] += p.dilution[0] * h
        for j in range(i + 1):
            gain[i, j] = by_feed[j, BIOMASS]
        biomass[i], excess_h[i] = state[BIOMASS], appetite(packed, state, held)[0]
    return biomass, gain, excess_h, usable_feed
