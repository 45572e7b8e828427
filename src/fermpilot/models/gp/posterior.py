"""What each explanation says once it has seen the data, and the average over explanations."""

import copy
from collections.abc import Callable
from functools import cache

import numpy as np
from scipy.special import ndtri

from fermpilot.models.gp.data import Pooled
from fermpilot.models.gp.prior import Explanations, draws_needed
from fermpilot.models.gp.smc import temper

BLANK_PRIOR = 0.1
DRAWS_EACH = 32
CACHED_NUMBERS = 50_000  # work in pieces that stay in the processor's cache
MOST_PARTICLES, FEWEST_PARTICLES = 64, 16
MOST_MOVES, FEWEST_MOVES = 15, 6
HOPEFUL_SDS = 2.5
IMAGINED_NOISE = 0.02  # of a run's variance: enough to keep the arithmetic sound for a repeat


def _observed_covariance(explanations: Explanations, features: np.ndarray) -> np.ndarray:
    data = explanations.data
    covariance = explanations.covariance(features, features)
    if data.blocks.any():
        size = explanations.shift_sd(explanations.latent)
        covariance += size[:, :, None] * size[:, None] * data.shift_pattern
    diagonal = np.einsum("pii->pi", covariance)
    diagonal += (
        1e-10 * diagonal + explanations.flask_sd(explanations.latent) ** 2 / data.counts + explanations.nugget**2
    )
    return covariance


def log_likelihood(explanations: Explanations) -> np.ndarray:
    """ln N(warp(t); mean, K) + Σ ln warp′(t), plus the likelihood of the scatter among replicates."""
    data = explanations.data
    features, n = explanations.features(data.coded), len(data.t)
    # With the residual as an extra row, the Cholesky factor's last row is the whitened residual.
    bordered = np.zeros((len(explanations.latent), n + 1, n + 1))
    bordered[:, :n, :n] = _observed_covariance(explanations, features)
    bordered[:, n, :n] = explanations.latent - explanations.mean(features)
    bordered[:, n, n] = 1e100
    factor = np.linalg.cholesky(bordered)
    terms = np.log(explanations.slope(data.t) / np.einsum("pii->pi", factor)[:, :n]) - factor[:, n, :n] ** 2 / 2
    if data.freedom.any():
        variance = (explanations.flask_sd(explanations.latent) / explanations.slope(data.t)) ** 2
        terms -= (data.freedom * np.log(variance) + data.squares / variance) / 2
    return terms.sum(axis=1)


def infer(data: Pooled, dome: float, rng: np.random.Generator) -> "Posterior":
    """Sample the explanations in which factors matter, and weigh them against those in which none does."""
    n, dimensions = len(data.t), draws_needed(data)
    particles = int(np.clip(4000 // n, FEWEST_PARTICLES, MOST_PARTICLES))
    moves = int(np.clip(500 // n, FEWEST_MOVES, MOST_MOVES))

    def score(z: np.ndarray, blank: bool = False) -> np.ndarray:
        parts = np.array_split(z, min(len(z), 1 + len(z) * n * n // (2 * CACHED_NUMBERS)))
        return np.concatenate([log_likelihood(Explanations(part, data, dome, blank)) for part in parts])

    z, evidence = temper(score, dimensions, particles, moves, rng)
    blank_z, blank_evidence = temper(lambda z: score(z, True), dimensions, particles, 1, rng)
    log_odds = -np.inf if data.is_flat else evidence - blank_evidence
    chance_blank = np.exp(-np.logaddexp(0, log_odds + np.log(1 / BLANK_PRIOR - 1)))
    blank = rng.permutation(particles) < round(chance_blank * particles)
    return Posterior(Explanations(np.where(blank[:, None], blank_z, z), data, dome, blank), log_odds)


@cache
def _scores(particles: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Three unrelated sets of evenly spread normal scores, each (draws, particles, 1)."""
    count = DRAWS_EACH * particles
    scores = ndtri((np.arange(count) + 0.5) / count).reshape(DRAWS_EACH, particles, 1)
    rng = np.random.default_rng(0)
    return scores, rng.permuted(scores, axis=0), rng.permuted(scores, axis=0)


class Posterior:
    """Arrays have a row per explanation. Values are in the response's unit, at the level of the first block.

    `log_odds` is the log Bayes factor for "the factors matter" against "it is all noise".
    """

    def __init__(self, explanations: Explanations, log_odds: float) -> None:
        self.explanations, self.data, self.log_odds = explanations, explanations.data, log_odds
        self.particles = len(explanations.latent)
        self._features = explanations.features(self.data.coded)
        factor = np.linalg.cholesky(_observed_covariance(explanations, self._features))
        self._whitener = np.linalg.inv(factor).mT.copy()
        self._white = np.vecmat(explanations.latent - explanations.mean(self._features), self._whitener)
        self._weights = np.matvec(self._whitener, self._white)

    def mean(self, X: np.ndarray) -> np.ndarray:
        def piece(X: np.ndarray) -> np.ndarray:
            features = self.explanations.features(self.data.coding(X))
            update = np.matvec(self.explanations.covariance(features, self._features), self._weights)
            return self._value(self.explanations.mean(features) + update).mean(axis=0)

        return self._in_pieces(piece, X)

    def moments(self, X: np.ndarray) -> np.ndarray:
        """Each explanation's value and SD: (2, explanations, points).

        Where the warp's long tail points away from the goal, the SD is that of the side toward it. Otherwise the
        chance of a much worse result would pass for the chance of a better one.
        """

        def piece(X: np.ndarray) -> np.ndarray:
            mean, sd, _ = self._latent(X)
            value, spread = self._on_measured_scale(mean, sd)
            if reach := HOPEFUL_SDS * self.explanations.wanted:
                spread = np.minimum(spread, (self._value(mean + reach * sd) - value) / reach)
            return np.stack([value, spread])

        return self._in_pieces(piece, X)

    def interval(self, X: np.ndarray, with_noise: bool) -> np.ndarray:
        """The 95% interval, widened to hold at the long-run level of the blocks as well as at the first one's."""
        first, second, third = _scores(self.particles)
        explanations = self.explanations

        def piece(X: np.ndarray) -> np.ndarray:
            mean, sd, white = self._latent(X)
            levels = [mean + sd * first]
            if self.data.blocks.any():
                shift_mean, shift_sd, shift_white = self._shift(self.data.blocks > 0, 1)
                correlation = np.clip(-np.matvec(white, shift_white) / (sd * shift_sd), -1, 1)
                shift = shift_mean + shift_sd * (correlation * first + np.sqrt(1 - correlation**2) * second)
                levels.append(levels[0] + shift * explanations.shift_sd(mean))
            if with_noise:
                levels = [level + third * np.sqrt(self._run_variance(level)) for level in levels]
            ends = np.quantile(self._value(np.array(levels)), [0.025, 0.975], axis=(1, 2))
            return np.stack([ends[0].min(axis=0), ends[1].max(axis=0)])

        return self._in_pieces(piece, X)

    def run_sd(self, X: np.ndarray) -> np.ndarray:
        mean = self._latent(X)[0]
        return np.sqrt(np.mean(self._on_measured_scale(mean, np.sqrt(self._run_variance(mean)))[1] ** 2, axis=0))

    def joint(self, X: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The mean and covariance of the true values at a few points: within explanations plus between them."""
        mean, sd, white = self._latent(X)
        features = self.explanations.features(self.data.coding(X))
        within = self.explanations.covariance(features, features) - white @ white.mT
        values, spread = self._on_measured_scale(mean, sd)
        stretch, apart = spread / sd, values - values.mean(axis=0)
        between = apart.T @ apart / self.particles
        return values.mean(axis=0), np.mean(stretch[:, :, None] * within * stretch[:, None], axis=0) + between

    def shift(self, block: int) -> np.ndarray:
        """Draws of how much higher this block's results are, on average, than they would have been in the first."""
        blocks = self.data.blocks
        mean, sd, _ = self._shift((blocks > 0) * (1.0 + (blocks == block)), 2)
        seen = self.explanations.latent[:, blocks == block] if block in blocks else np.zeros((self.particles, 1))
        shift = self.explanations.shift_sd(seen) * (mean + sd * _scores(self.particles)[0])
        return (self._value(seen) - self._value(seen - shift)).mean(axis=2).ravel()

    def surprises(self) -> np.ndarray:
        """For each pooled entry, by how many SDs it misses what the others predict."""
        return (self._weights / np.linalg.norm(self._whitener, axis=2)).mean(axis=0)

    def density(self, x: np.ndarray, values: np.ndarray, block: int) -> np.ndarray:
        """How likely one new run at x is to give each of `values`, with the heavy tails of Student's t₅."""
        explanations = self.explanations
        mean, sd, _ = self._latent(x[None])
        sd = np.sqrt(sd**2 + self._run_variance(mean) + 2 * (block > 0) * explanations.shift_sd(mean) ** 2)
        t = (values - self.data.origin) / self.data.width
        each = 0.38 * (1 + ((explanations.warp(t) - mean) / sd) ** 2 / 5) ** -3 * explanations.slope(t) / sd
        return np.nan_to_num(each).mean(axis=0) / self.data.width

    def imagine(self, x: np.ndarray, rng: np.random.Generator) -> "Posterior":
        """The posterior once the true value at x is known, which each explanation draws for itself.

        Good for `mean`, `moments` and further imagining. The inverse Cholesky factor gains one row.
        """
        explanations = self.explanations
        mean, sd, white = self._latent(x[None])
        total = np.sqrt(sd**2 + IMAGINED_NOISE * self._run_variance(mean))
        after = copy.copy(self)
        after._features = np.concatenate([self._features, explanations.features(self.data.coding(x[None]))], axis=2)
        after._whitener = np.pad(self._whitener, ((0, 0), (0, 1), (0, 1)))
        after._whitener[:, :, -1] = np.c_[-np.matvec(self._whitener, white[:, 0]), np.ones(self.particles)] / total
        after._white = np.c_[self._white, rng.standard_normal(self.particles)]
        after._weights = np.matvec(after._whitener, after._white)
        return after

    def _latent(self, X: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The latent mean and SD, and each point's whitened covariance with the data."""
        features = self.explanations.features(self.data.coding(X))
        white = self.explanations.covariance(features, self._features) @ self._whitener
        variance = self.explanations.variance(features) - np.einsum("pmn,pmn->pm", white, white)
        mean = self.explanations.mean(features) + np.matvec(white, self._white)
        return mean, np.sqrt(np.maximum(variance, 1e-12)), white

    def _shift(self, pattern: np.ndarray, prior_variance: float) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Like `_latent`, for a standardised shift whose covariance with the entries' own shifts is `pattern`."""
        white = np.vecmat(self.explanations.shift_sd(self.explanations.latent) * pattern, self._whitener)
        variance = np.maximum(prior_variance - np.vecdot(white, white), 1e-12)
        return np.vecdot(white, self._white)[:, None], np.sqrt(variance)[:, None], white

    def _run_variance(self, latent: np.ndarray) -> np.ndarray:
        return self.explanations.flask_sd(latent) ** 2 + self.explanations.nugget**2

    def _on_measured_scale(self, mean: np.ndarray, sd: np.ndarray) -> np.ndarray:
        return np.stack([self._value(mean), (self._value(mean + sd) - self._value(mean - sd)) / 2])

    def _value(self, latent: np.ndarray) -> np.ndarray:
        return self.data.raw(self.explanations.unwarp(latent))

    def _in_pieces(self, compute: Callable[[np.ndarray], np.ndarray], X: np.ndarray) -> np.ndarray:
        size = max(16, CACHED_NUMBERS // self._white.size)
        return np.concatenate([compute(X[start : start + size]) for start in range(0, max(len(X), 1), size)], axis=-1)
