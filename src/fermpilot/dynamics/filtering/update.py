"""The Kalman filter's measurement update."""

import numpy as np

from fermpilot._compiled import compiled
from fermpilot.dynamics.filtering.outliers import densities

_FURTHEST = 3.0  # in SDs


@compiled
def mixture(
    values: np.ndarray, covariances: np.ndarray, gradients: np.ndarray, noise: np.ndarray
) -> tuple[float, float]:
    """The mean and the variance of a reading over the members."""
    count, size = gradients.shape
    mean = variance = 0.0
    for m in range(count):
        mean += values[m] / count
    for m in range(count):
        own = 0.0
        for i in range(size):
            for j in range(size if gradients[m, i] != 0.0 else 0):
                own += gradients[m, i] * covariances[m, i, j] * gradients[m, j]
        variance += (max(own, 0.0) + noise[m] + (values[m] - mean) ** 2) / count
    return mean, variance


@compiled
def update(
    means: np.ndarray,
    covariances: np.ndarray,
    floors: np.ndarray,
    gradients: np.ndarray,
    lead: int,
    values: np.ndarray,
    noise: np.ndarray,
    reading: float,
    pending: float,
    doubt: float,
    trusted: bool,
) -> tuple[float, np.ndarray]:
    """Pull each member's state toward a reading, in place, and return the probability that it is a slip, and the gains.

        S = hᵀPh + R,   x += Ph e / S,   P −= Ph hᵀP / S

    That is for a sound reading, and a slip changes nothing. If the model has missed, P first grows by a jump until S is
    e². Up to _FURTHEST, that jump moves all states as they are correlated, and beyond it the state `lead` alone.
    The update is the mean of the three, by `outliers.densities`.
    """
    count, size = means.shape
    expected, variance = mixture(values, covariances, gradients, noise)
    sound, missed, slip = densities(reading - expected, variance, expected, pending, doubt, noise.mean())
    # Batches are started differently on purpose, and what was absent may pile up at any time. Neither is a slip.
    is_news = lead > 0 and (pending == 0.0 or expected**2 < _FURTHEST**2 * variance)
    slip = 0.0 if trusted or is_news else slip / (sound + missed + slip)
    pull, jump, gains = np.empty(size), np.empty(size), np.empty((count, size))
    for m in range(count):
        covariance, error, total = covariances[m], reading - values[m], 0.0
        for i in range(size):
            pull[i] = 0.0
            for j in range(size):
                pull[i] += covariance[i, j] * gradients[m, j]
            total += gradients[m, i] * pull[i]
        own, total = max(total, 1e-9 * noise[m]), max(total, 0.0) + noise[m]
        usual = min(_FURTHEST * np.sqrt(own) / (abs(error) + 1e-9 * np.sqrt(own)), 1.0)
        for i in range(size):
            jump[i] = usual * pull[i] / own
        jump[lead] += (1.0 - usual) / gradients[m, lead]
        sound, missed, wrong = densities(error, total, values[m], pending, doubt, noise[m])
        sound = (1.0 - slip) * sound / (sound + missed + wrong)
        missed, extra = 1.0 - slip - sound, min(max(error * error - total, 0.0), 1e12 * total)
        for i in range(size):
            wider = pull[i] + extra * jump[i]
            gain = sound * pull[i] / total + missed * wider / (total + extra)
            if means[m, i] + gain * error < floors[i] and error != 0.0:
                gain = (min(floors[i], means[m, i]) - means[m, i]) / error
            means[m, i] += gain * error
            gains[m, i] = gain
            for j in range(i + 1):
                after_miss = extra * jump[i] * jump[j] - wider * (pull[j] + extra * jump[j]) / (total + extra)
                covariance[i, j] += missed * after_miss - sound * pull[i] * pull[j] / total
                covariance[j, i] = covariance[i, j]
    return slip, gains
