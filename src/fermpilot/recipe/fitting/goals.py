"""Several responses' goals and bounds, as one number to maximise."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import ndtr

from fermpilot.recipe.factors import Response

HOPELESS = 1e-6


@dataclass(frozen=True)
class Goals:
    """merit = Σ weight × u / scale, where u is y for "max", −y for "min" and −|y − target| for "target".

    A response's scale is the range of its results. Methods take one entry per response, in the study's order.
    """

    responses: Sequence[Response]
    scales: Mapping[str, float]

    @property
    def need_sd(self) -> bool:
        """Whether the means alone are not enough to rank recipes."""
        return any(response.is_bounded or response.goal == "target" for response in self.responses)

    def merit(self, values: Sequence[np.ndarray]) -> np.ndarray:
        parts = [
            self._worth(response) * (response.sign * y if response.target is None else -np.abs(y - response.target))
            for response, y in zip(self.responses, values, strict=True)
        ]
        return np.sum(parts, axis=0)

    def overshoot(self, values: Sequence[np.ndarray]) -> np.ndarray:
        """How far the values lie beyond their bounds, in scales."""
        return np.sum([self._beyond(*each) for each in zip(self.responses, values, strict=True)], axis=0)

    def merit_moments(self, moments: Sequence[np.ndarray]) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """For normal responses: the merit's mean and SD, and the log of the chance that every bound holds."""
        shape = (max(each.shape[1] for each in moments), moments[0].shape[2])
        merit, variance, log_chance = np.zeros((3, *shape))
        for response, each in zip(self.responses, moments, strict=True):
            mean, sd = each[:, np.arange(shape[0]) % each.shape[1]]
            sd = np.maximum(sd, 1e-12 * self.scales[response.name])
            if response.is_bounded:
                low, high = response.bounds
                chance = ndtr((high - mean) / sd) - ndtr((low - mean) / sd)
                # Where the bounds are out of reach, nearer is still better.
                hopeless = np.log(HOPELESS) - self._beyond(response, mean)
                log_chance += np.where(chance < HOPELESS, hopeless, np.log(np.maximum(chance, HOPELESS)))
            if response.target is None:
                value, spread = response.sign * mean, (response.sign * sd) ** 2
            else:
                miss = np.abs(mean - response.target)
                extra = 2 * expected_excess(-miss, sd)
                value, spread = -(miss + extra), np.maximum(sd**2 - extra * (2 * miss + extra), 0)
            merit += self._worth(response) * value
            variance += self._worth(response) ** 2 * spread
        return merit, np.sqrt(variance), log_chance

    def _beyond(self, response: Response, y: np.ndarray) -> np.ndarray:
        return np.abs(y - np.clip(y, *response.bounds)) / self.scales[response.name]

    def _worth(self, response: Response) -> float:
        return response.weight / self.scales[response.name]


def expected_excess(mean: np.ndarray, sd: np.ndarray) -> np.ndarray:
    """E max(0, y) = σ (z Φ(z) + φ(z)) for a normal y, with z = μ/σ."""
    z = mean / sd
    return sd * np.maximum(z * ndtr(z) + np.exp(-z * z / 2) / np.sqrt(2 * np.pi), 0)


def log_mean(log_values: np.ndarray) -> np.ndarray:
    """The log of the mean over particles, without underflow."""
    top = log_values.max(axis=0)
    return top + np.log(np.exp(log_values - top).mean(axis=0))
