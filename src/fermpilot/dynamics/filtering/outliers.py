"""The one treatment of outliers, for the fit, the forecasts and the controller alike.

A reading is one of three things. It is sound. Or the model has missed something, and its own share of the error is
several times the usual. Or it is a slip, such as a typo or a wrong dilution, whose error is of the reading's size.
"""

from typing import Any

import numpy as np
from numba.extending import register_jitable

MISSED, SLIP = 0.01, 0.01  # prior probabilities
_MISS_SDS = 3.75
_REAL = 0.1  # the chance that what looked like a slip was a real jump
_HUBER_SDS = 2.0


def misfit(z: np.ndarray) -> np.ndarray:
    """Minus the log density of errors in SDs, where the reading's size is not at hand. The tails are Cauchy's."""
    return -np.log((1 - MISSED) * _normal(z, 1.0) + MISSED * _cauchy(z, _MISS_SDS))


def credence(z: np.ndarray) -> np.ndarray:
    """Huber's weights for a fit: what the model misses still pulls on it, but no harder for being further off."""
    return _HUBER_SDS / np.maximum(np.abs(z), _HUBER_SDS)


@register_jitable
def densities(
    error: float, variance: float, expected: float, pending: float, doubt: float, noise: float = 0.0
) -> tuple[float, float, float]:
    """Of an error together with each case: that the reading is sound, that the model has missed, that it is a slip.

    `noise` is the reading's own part of `variance`. The last reading had the error `pending`, and was a slip with the
    probability `doubt`. If this one is off to the same side by a like amount, neither was.
    """
    sd = np.sqrt(variance)
    error = min(max(error, -1e12 * sd), 1e12 * sd)
    sound = (1.0 - MISSED - SLIP) * _normal(error, variance)
    missed = MISSED * _normal(error, noise + _MISS_SDS**2 * max(variance - noise, 0.0))
    if error * pending > 0.0:
        missed += _REAL * doubt * _normal(np.log(error / pending), 0.5) / abs(error)
    twofold = _normal(error + expected / 2, variance / 4) + _normal(error - expected, 4.0 * variance)
    return sound, missed, SLIP * (0.5 * _cauchy(error, abs(expected) / 2 + 2.5 * sd) + 0.25 * twofold)


@register_jitable
def _normal(error: Any, variance: Any) -> Any:
    return np.exp(-error * error / (2.0 * variance)) / np.sqrt(2.0 * np.pi * variance)


@register_jitable
def _cauchy(error: Any, width: Any) -> Any:
    return 1.0 / (np.pi * width * (1.0 + (error / width) ** 2))
