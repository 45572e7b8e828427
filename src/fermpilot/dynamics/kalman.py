"""The Kalman filter's measurement update, made robust. Every structure, the fit and the controller share it."""

import numpy as np

from fermpilot._compiled import compiled

SURPRISE = 4.0  # in SDs: a lone reading this far off counts half


@compiled
def variance_along(covariance: np.ndarray, gradient: np.ndarray) -> float:
    total = 0.0
    for i in range(len(gradient)):
        if gradient[i] != 0.0:
            for j in range(len(gradient)):
                total += gradient[i] * covariance[i, j] * gradient[j]
    return max(total, 0.0)


@compiled
def crowding(since_last_h: float, step_h: float) -> float:
    """The factor on a logger's noise variance: readings within one step share their error, and count as one."""
    return max(step_h / max(since_last_h, 1e-3 * step_h), 1.0)


@compiled
def correct(
    mean: np.ndarray,
    covariance: np.ndarray,
    floors: np.ndarray,
    gradient: np.ndarray,
    lead: int,
    error: float,
    noise: float,
    doubt: float,
    trusted: bool,
) -> float:
    """Pull the state toward one reading, in place, and return the doubt to pass with this signal's next reading.

        S = h'Ph + R,   x += w Ph e / S,   P -= w Ph h'P / S,   w = 1 / (1 + (z / limit)^6),   z = e / sqrt(S)

    A lone wild reading gets w near 0 and leaves its z behind as doubt. The limit grows from 4 to 10 with the state's
    share in S, since after a long gap the model is the likelier culprit. If the next reading is off to the same side,
    the state `lead` has really jumped, and with it the amounts that it is correlated with: cells that appear have
    used up substrate. Their covariance then grows by that jump. Both rules are smooth, for the fit's sake.
    """
    size = len(mean)
    z = error / np.sqrt(variance_along(covariance, gradient) + noise)
    z = min(max(z, -1e6), 1e6)
    agreement = z * z if trusted else z * doubt
    if agreement > 1.0:
        odds = (agreement / SURPRISE**2) ** 4
        jump = np.zeros(size)
        for i in range(size):
            if np.isfinite(floors[i]) and covariance[lead, lead] > 0.0:
                jump[i] = covariance[lead, i] / covariance[lead, lead]
        jump[lead] = 1.0
        for i in range(size):
            for j in range(size):
                covariance[i, j] += odds / (1.0 + odds) * (error / gradient[lead]) ** 2 * jump[i] * jump[j]
    total = variance_along(covariance, gradient) + noise
    limit = SURPRISE * (1.0 + 1.5 * (1.0 - noise / total) ** 2)
    weight = 1.0 if trusted else 1.0 / (1.0 + min(error * error / (total * limit**2), 1e12) ** 3)
    pull = np.zeros(size)
    for j in range(size):
        if gradient[j] != 0.0:
            for i in range(size):
                pull[i] += covariance[i, j] * gradient[j]
    for i in range(size):
        share = weight * pull[i] / total
        mean[i] = max(mean[i] + share * error, floors[i])
        for j in range(i + 1):
            covariance[i, j] -= share * pull[j]
            covariance[j, i] = covariance[i, j]
    return (1.0 - weight) * min(max(z, -SURPRISE * 1.5), SURPRISE * 1.5)


@compiled
def scatter(mean: np.ndarray, covariance: np.ndarray, floors: np.ndarray, normals: np.ndarray) -> None:
    """Move `mean` by a draw from N(0, covariance), which may be singular. Amounts stay above their floors."""
    size = len(mean)
    root = np.zeros((size, size))
    for i in range(size):
        shift = 0.0
        for j in range(i + 1):
            rest = covariance[i, j]
            for k in range(j):
                rest -= root[i, k] * root[j, k]
            if j == i:
                root[i, i] = np.sqrt(rest) if rest > 1e-12 * covariance[i, i] else 0.0
            elif root[j, j] > 0.0:
                root[i, j] = rest / root[j, j]
            shift += root[i, j] * normals[j]
        room = mean[i] - floors[i]
        if shift >= 0.0 or np.isinf(room):
            mean[i] += shift
        elif room > 0.0:
            mean[i] = floors[i] + room * np.exp(shift / room)
