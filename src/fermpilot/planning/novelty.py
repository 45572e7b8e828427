"""How far a schedule goes beyond the past batches, and what that takes from its gain.

Far from the data, all members can agree on a gain and be wrong together, since they share their equations. So the model
holds only with the probability exp(−novelty / REACH). Otherwise the gain is gone, and LOSS with it.
"""

import numpy as np

from fermpilot.planning.choices import Choices

REACH, LOSS = 2.5, 0.05
SOFT = 0.02  # rounds the corner at a gain of 0


def novelty(choices: Choices, rows: np.ndarray, end_h: np.ndarray) -> np.ndarray:
    """For each of several schedules, the mean square of its distance beyond the past batches."""
    scaled, experience = choices.scaled(rows), choices.experience
    beyond = (scaled - np.clip(scaled, *choices.scaled(np.array([experience.lowest, experience.highest])))) ** 2
    later = np.maximum(end_h / experience.end_h - 1, 0)
    return np.mean(beyond.sum(axis=2) * choices.before_harvest(end_h)[:, choices.first :], axis=1) + 4 * later**2


def chance_of_failure(novelty: np.ndarray) -> np.ndarray:
    return -np.expm1(-novelty / REACH)


def credited(gain: np.ndarray, novelty: np.ndarray) -> np.ndarray:
    """The expected logarithm of a gain."""
    return gain - chance_of_failure(novelty) * (SOFT * np.logaddexp(0, gain / SOFT) + LOSS)
