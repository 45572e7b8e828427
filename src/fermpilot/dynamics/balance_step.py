"""One step of the mass balance with its Jacobian. `p` is a record of `balance_layout.PARAMETERS`.

With cell mass M = X v and a substrate pool s = S v, counted in the biomass that it can make:

    ds/dt = e^yield sum(a_i u_i) - r - w X s
    dM/dt = max(r - m M, 0) - (k + k_a W / v + loss - c) M
    dv/dt = sum(b_i u_i),   dW/dt = M

    r  = (mu + m) M S / (K X + S)
    mu = mu_max e^vigour / ((1 + (X / X_c)^2) (1 + S / S_i) (1 + (lag / t)^2))

w is the overflow, k_a the ageing and c the LS-SVM's correction.
"""

from typing import Any

import numpy as np

from fermpilot._compiled import compiled
from fermpilot.dynamics.balance_layout import AGE, BIOMASS, FEED, LOSS, POOL, VIGOUR, VOLUME, WORK, YIELD

_ROUNDING = 0.01  # of the corner in max(r - m M, 0)
_FADE = 0.2  # the correction fades over this share of a feature's range beyond the data


@compiled
def correction(p: Any, time_h: float, inputs: np.ndarray) -> float:
    """The specific growth rate that the balance misses. Time stands where the controlled feed would."""
    count, outside = int(p.input_count), 0.0
    for j in range(count):
        x = time_h if j == 0 else inputs[j]
        width = _FADE * (p.feature_high[j] - p.feature_low[j])
        if width > 0.0:
            outside += ((x - min(max(x, p.feature_low[j]), p.feature_high[j])) / width) ** 2
    value = p.correction_bias
    for i in range(int(p.centre_count)):
        distance = 0.0
        for j in range(count):
            distance += (((time_h if j == 0 else inputs[j]) - p.centres[i, j]) * p.inverse_width[j]) ** 2
        value += p.weights[i] * np.exp(-distance)
    return value * np.exp(-outside)


@compiled
def rates(p: Any, state: np.ndarray, inputs: np.ndarray) -> tuple[float, float, float, float]:
    """The growth rate on ample substrate, the yield factor, the decay rate and the supply per unit of yield."""
    vigour, log_yield, supply = state[VIGOUR], state[YIELD], 0.0
    loss = p.decay + p.ageing * state[WORK] / state[VOLUME] + state[LOSS]
    for i in range(int(p.input_count)):
        change = inputs[i] - p.usual[i]
        vigour += p.on_growth[i] * change
        log_yield += p.on_yield[i] * change
        loss += p.on_loss[i] * change
        supply += p.supply[i] * max(inputs[i], 0.0)
    hindrance = (1.0 + (state[BIOMASS] / p.crowding) ** 2) * (1.0 + state[POOL] / p.inhibition)
    hindrance *= 1.0 + (p.lag_h / (state[AGE] + p.step_h / 2)) ** 2
    growth = p.growth_rate * np.exp(min(max(vigour, -6.0), 2.0)) / hindrance
    return growth, np.exp(min(max(log_yield, -6.0), 3.0)), loss, supply


@compiled
def step(p: Any, state: np.ndarray, time_h: float, h: float, inputs: np.ndarray, jacobian: np.ndarray) -> float:
    """Advance `state` by h hours and return the uptake. `jacobian` gets the rows of BIOMASS and POOL.

    The pool empties in minutes, so the uptake U is implicit: U = C (A - U) / (K X + A - U), with A the substrate on
    offer and C the most that the growing cells can take. Mass is conserved exactly for any h.
    """
    x, pool, volume = state[BIOMASS], state[POOL], state[VOLUME]
    growth, yield_factor, loss, supply = rates(p, state, inputs)
    flow = 0.0
    for i in range(int(p.input_count)):
        flow += p.dilution[i] * max(inputs[i], 0.0)
    if p.centre_count > 0:
        loss -= correction(p, time_h + h / 2, inputs)
    loss = min(max(loss, -0.5 / p.step_h), 1.0 / p.step_h)

    fed = yield_factor * supply * h / volume
    z = (growth - loss) * h
    mean_size, mean_size_by_z = 1.0 + z / 2 + z * z / 6, 0.5 + z / 3  # (e^z - 1) / z
    speed = (growth + p.maintenance) * h
    spill = 1.0 + p.overflow * x * h
    offer, capacity, half = pool + fed, speed * x * mean_size, p.saturation * x * spill
    root = np.sqrt((offer - capacity) ** 2 + half * (half + 2.0 * (offer + capacity)))
    uptake = 2.0 * offer * capacity / (offer + capacity + half + root)

    upkeep_share = p.maintenance * h / (1.0 + p.maintenance * h / 2)
    upkeep = upkeep_share * (x + uptake / 2)
    corner = np.sqrt((uptake - upkeep) ** 2 + 4.0 * _ROUNDING * uptake * upkeep)
    made = (uptake - upkeep + corner) / 2
    damping = 1.0 + loss * h / 2
    mass = (x * (2.0 - damping) + made) / damping
    new_volume = volume + flow * h
    kept, left = volume / new_volume, max(offer - uptake, 0.0) / spill

    made_by_upkeep = (-1.0 + (upkeep - uptake + 2.0 * _ROUNDING * uptake) / corner) / 2
    made_by_uptake = (
        1.0 + (uptake - upkeep + 2.0 * _ROUNDING * upkeep) / corner
    ) / 2 + made_by_upkeep * upkeep_share / 2
    capacity_by_growth = x * h * (mean_size + speed * mean_size_by_z)
    for j in range(FEED + 1):
        d_x = d_offer = d_growth = d_loss = d_kept = 0.0
        if j == BIOMASS:
            d_x, d_growth = 1.0, -2.0 * growth * x / (p.crowding**2 + x * x)
        elif j == POOL:
            d_offer, d_growth = 1.0, -growth / (p.inhibition + pool)
        elif j == VOLUME:
            d_offer, d_kept = -fed / volume, (1.0 - kept) / new_volume
            d_loss = -p.ageing * state[WORK] / volume**2
        elif j == YIELD:
            d_offer = fed
        elif j == VIGOUR:
            d_growth = growth
        elif j == LOSS:
            d_loss = 1.0
        else:
            d_offer, d_kept = yield_factor * p.supply[0] * h / volume, -kept * p.dilution[0] * h / new_volume
        d_capacity = capacity_by_growth * d_growth + speed * (mean_size * d_x - x * mean_size_by_z * h * d_loss)
        d_half = p.saturation * (2.0 * spill - 1.0) * d_x
        d_uptake = ((capacity - uptake) * d_offer + (offer - uptake) * d_capacity - uptake * d_half) / root
        d_made = made_by_uptake * d_uptake + made_by_upkeep * upkeep_share * d_x
        d_mass = (d_x * (2.0 - damping) + d_made - (x + mass) * d_loss * h / 2) / damping
        jacobian[BIOMASS, j] = kept * d_mass + mass * d_kept
        jacobian[POOL, j] = kept * (d_offer - d_uptake - left * p.overflow * h * d_x) / spill + left * d_kept

    state[BIOMASS] = max(kept * mass, p.least_biomass)
    state[POOL] = kept * left
    state[VOLUME] = new_volume
    state[WORK] += h * volume * (x + mass) / 2
    state[AGE] += h
    return uptake
