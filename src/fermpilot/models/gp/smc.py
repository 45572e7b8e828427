"""Sequential Monte Carlo for a posterior whose prior is a standard normal."""

from collections.abc import Callable

import numpy as np

KEPT_SHARE = 0.6  # the effective sample size that each rise in temperature leaves
MAX_STAGES = 40
ACCEPTANCE = 0.3


def log_mean_exp(values: np.ndarray) -> float:
    return float(np.logaddexp.reduce(values) - np.log(len(values)))


def resample(log_weights: np.ndarray, count: int, rng: np.random.Generator) -> np.ndarray:
    """Systematic resampling: the indices of `count` equally weighted survivors."""
    total = np.cumsum(np.exp(log_weights - log_weights.max()))
    return np.searchsorted(total, (rng.random() + np.arange(count)) / count * total[-1])


def temper(
    log_likelihood: Callable[[np.ndarray], np.ndarray],
    dimensions: int,
    particles: int,
    moves: int,
    rng: np.random.Generator,
    fewest_stages: int = 1,
) -> tuple[np.ndarray, float]:
    """Equally weighted samples of z ~ N(0, I) × likelihood(z), and the log of the evidence.

    The likelihood is raised to a power that climbs from 0 to 1. After each rise the particles are resampled, and each
    takes `moves` Metropolis steps; they take three times as many at the end. A narrow mode that the first draws
    miss counts in the evidence only if it is found on the way, so the power rises in at least `fewest_stages` steps.
    """
    z = rng.standard_normal((4 * particles, dimensions))
    log_like = np.concatenate([log_likelihood(part) for part in np.split(z, 4)])
    power, log_evidence, step_size = 0.0, 0.0, 0.7
    for stage in range(1, MAX_STAGES + 1):
        most = (1 - power) / max(fewest_stages - stage + 1, 1)
        rise = most if stage == MAX_STAGES else _next_rise(log_like, most, KEPT_SHARE * particles / len(z))
        last = rise == 1 - power
        power += rise
        log_evidence += log_mean_exp(rise * log_like)
        survivors = resample(rise * log_like, particles, rng)
        z, log_like = z[survivors], log_like[survivors]
        for _ in range(3 * moves if last else moves):
            proposal, correction = _propose(z, step_size, rng)
            proposed_log_like = log_likelihood(proposal)
            accepted = np.log(rng.random(particles)) < power * (proposed_log_like - log_like) + correction
            z[accepted], log_like[accepted] = proposal[accepted], proposed_log_like[accepted]
            step_size = min(step_size * np.exp(accepted.mean() - ACCEPTANCE), 3.0)
        if last:
            break
    return z, log_evidence


def _next_rise(log_like: np.ndarray, most: float, kept_share: float) -> float:
    rises = most * 0.8 ** np.arange(100)
    weights = np.exp(rises[:, None] * (log_like - log_like.max()))
    enough = weights.sum(axis=1) ** 2 >= kept_share * len(log_like) * (weights**2).sum(axis=1)
    return float(rises[enough.argmax() if enough.any() else -1])


def _propose(z: np.ndarray, step_size: float, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """A Crank–Nicolson step about the particles' own spread, and its Metropolis–Hastings correction.

    Each particle moves a random share of its coordinates, and the fewer it moves the farther they go. So it can
    both creep along every axis and jump between modes.
    """
    count, dimensions = z.shape
    centre, spread = z.mean(axis=0), np.sqrt(0.9 * z.var(axis=0) + 0.1)
    share = (2 / dimensions) ** rng.random((count, 1))
    step = (rng.random(z.shape) < share) * np.minimum(1, step_size * np.sqrt(4 / (share * dimensions)))
    old = (z - centre) / spread
    new = np.sqrt(1 - step**2) * old + step * rng.standard_normal(z.shape)
    proposal = centre + spread * new
    return proposal, 0.5 * (z**2 - proposal**2 + new**2 - old**2).sum(axis=1)
