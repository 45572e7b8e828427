"""The kernel model of what the known kinetics miss. It adds to each deviation

    Σₖ wₖ exp(−Σ ((feature − centreₖ) / widthₖ)²)  +  Σᵢ wᵢ (inputᵢ − usualᵢ)

The features are the time, each input, and asinh(state / size) of the KERNEL_STATES. A bump ignores those for which
its inverse width is 0. Beyond `feature_low` and `feature_high` the bumps fade, which leaves the known kinetics.
"""

from typing import Any

import numpy as np

from fermpilot._compiled import compiled
from fermpilot.dynamics.balance.layout import DEVIATIONS, KERNEL_SLOTS

_FADE = 0.2  # of the range of a feature
_RATES, _STATES = len(DEVIATIONS), len(KERNEL_SLOTS)


@compiled
def evaluate(
    p: Any,
    x: Any,
    time_h: float,
    inputs: np.ndarray,
    bumps: np.ndarray,
    weights: np.ndarray,
    basis: np.ndarray,
    result: np.ndarray,
) -> None:
    """`bumps` has each one's centre and inverse width. `basis` gets what each weight multiplies.

    The first row of `result` gets the sums, and the others their slopes by each of the KERNEL_STATES.
    """
    count, outer = bumps.shape[0], 1 + len(inputs)
    outside = 0.0
    result[:] = 0.0
    basis[:count] = 0.0
    for d in range(outer + _STATES):
        if d < outer:
            feature = time_h if d == 0 else inputs[d - 1]
            low, high = p.feature_low[d], p.feature_high[d]
            if high > low:
                outside += ((feature - min(max(feature, low), high)) / (_FADE * (high - low))) ** 2
        else:
            slot = KERNEL_SLOTS[d - outer]
            ratio = x.all[slot] / p.size[slot]
            root = np.sqrt(1.0 + ratio * ratio)
            feature = np.log(ratio + root)
            # Kept for the slopes, in the last two columns.
            result[1 + d - outer, _RATES], result[1 + d - outer, _RATES + 1] = feature, 1.0 / (root * p.size[slot])
        for k in range(count):
            basis[k] += ((feature - bumps[k, 0, d]) * bumps[k, 1, d]) ** 2
    for k in range(count):
        value = np.exp(-basis[k] - outside) if basis[k] < 16.0 else 0.0
        basis[k] = value
        if value > 0.0:
            for rate in range(_RATES):
                result[0, rate] += value * weights[k, rate]
            for s in range(_STATES):
                inverse_width = bumps[k, 1, outer + s]
                if inverse_width != 0.0:
                    distance = result[1 + s, _RATES] - bumps[k, 0, outer + s]
                    slope = -2.0 * value * distance * inverse_width**2 * result[1 + s, _RATES + 1]
                    for rate in range(_RATES):
                        result[1 + s, rate] += slope * weights[k, rate]
    for i in range(len(inputs)):
        basis[count + i] = inputs[i] - p.usual_input[i]
        for rate in range(_RATES):
            result[0, rate] += basis[count + i] * weights[count + i, rate]


@compiled
def new_result() -> np.ndarray:
    return np.zeros((1 + _STATES, _RATES + 2))
