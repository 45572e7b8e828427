"""The Kalman filter's measurement update."""

import numpy as np

from fermpilot._compiled import compiled
from fermpilot.dynamics.filtering.outliers import judge

_FURTHEST = 3.0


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

    That is for a sound reading, and a slip changes nothing. If the model has missed, the state `lead` has jumped, and
    with it the amounts that it is correlated with: cells that appear have used up substrate. P first grows by that
    jump, until S is e². The update is the mean of the three, by `outliers.judge`.
    """
    count, size = means.shape
    expected, variance = mixture(values, covariances, gradients, noise)
    # Batches are started differently on purpose, so the first word on a content other than the biomass stands.
    trusted = trusted or (lead > 0 and pending == 0.0)
    slip = 0.0 if trusted else judge(reading - expected, variance, expected, pending, doubt)[2]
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
        sound, missed, _ = judge(error, total, values[m], pending, doubt)
        sound = (1.0 - slip) * sound / (sound + missed)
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
