"""The one treatment of outliers, for the fit, the forecasts and the controller alike.

A reading is one of three things. It is sound. Or the model has missed something, and its error is a heavy-tailed
multiple of the usual one. Or it is a slip, such as a typo or a wrong dilution, whose error is of its own size.
"""

from typing import Any

import numpy as np
from numba.extending import register_jitable

MISSED, SLIP = 0.04, 0.01  # prior probabilities
_MISS_SDS, _PULL_SDS = 2.5, 2.0
_REAL = 0.1  # the chance that what looked like a slip was a real jump


@register_jitable
def _normal(error: Any, variance: Any) -> Any:
    return np.exp(-error * error / (2.0 * variance)) / np.sqrt(2.0 * np.pi * variance)


@register_jitable
def _heavy(z: Any) -> Any:
    """Student's t with 3 degrees of freedom, on a scale of _MISS_SDS."""
    return 0.36755 / _MISS_SDS / (1.0 + z * z / (3.0 * _MISS_SDS**2)) ** 2


def misfit(z: np.ndarray) -> np.ndarray:
    """Minus the log density of errors in SDs."""
    return -np.log((1 - MISSED) * _normal(z, 1.0) + MISSED * _heavy(z))


def credence(z: np.ndarray) -> np.ndarray:
    """Huber's weights for a fit. What the model misses still pulls on it, though no harder than at _PULL_SDS."""
    return _PULL_SDS / np.maximum(np.abs(z), _PULL_SDS)


@register_jitable
def densities(
    error: float, variance: float, expected: float, pending: float, doubt: float
) -> tuple[float, float, float]:
    """Of an error together with each case: that the reading is sound, that the model has missed, that it is a slip.

    The last reading had the error `pending`, and was a slip with the probability `doubt`. If this one repeats that
    error, neither was.
    """
    sd = np.sqrt(variance)
    error = min(max(error, -1e12 * sd), 1e12 * sd)
    sound = (1.0 - MISSED - SLIP) * _normal(error, variance)
    missed = MISSED * _heavy(error / sd) / sd + _REAL * doubt * _normal(error - pending, variance + pending**2 / 4)
    width = abs(expected) / 2 + _MISS_SDS * sd
    twofold = _normal(error + expected / 2, variance / 4) + _normal(error - expected, 4.0 * variance)
    slip = SLIP * (0.5 / (np.pi * width * (1.0 + (error / width) ** 2)) + 0.25 * twofold)
    return sound, missed, slip


@register_jitable
def judge(error: float, variance: float, expected: float, pending: float, doubt: float) -> tuple[float, float, float]:
    """The probabilities of the three cases of `densities`."""
    sound, missed, slip = densities(error, variance, expected, pending, doubt)
    total = sound + missed + slip
    return sound / total, missed / total, slip / total
