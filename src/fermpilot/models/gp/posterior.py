"""The posterior: an equal mixture of the particles, each conditioned on the data."""

import copy
from collections.abc import Callable
from functools import cache

import numpy as np
from scipy.special import expit, logit, ndtri

from fermpilot.models.gp.data import PooledRuns
from fermpilot.models.gp.prior import Particles, draws_needed
from fermpilot.models.gp.smc import temper

NULL_PRIOR = 0.1
DRAWS_EACH = 32
CACHED_NUMBERS = 50_000  # work in pieces that stay in the processor's cache
MOST_PARTICLES, FEWEST_PARTICLES = 64, 16
MOST_MOVES, FEWEST_MOVES = 15, 6
SATURATED_STAGES = 30
UPSIDE_SDS = 2.5
FANTASY_NOISE = 0.02  # of a run's variance: enough to keep the arithmetic sound for a repeat


def _observed_covariance(particles: Particles, features: np.ndarray) -> np.ndarray:
    data = particles.data
    covariance = particles.covariance(features, features)
    if data.blocks.any():
        size = particles.shift_sd(particles.latent)
        covariance += size[:, :, None] * size[:, None] * data.shift_pattern
    if data.edge.any():
        size = particles.edge_sd(particles.latent) * data.edge
        covariance += size[:, :, None] * size[:, None]
    diagonal = np.einsum("pii->pi", covariance)
    jitter = 1e-10 * diagonal
    diagonal += jitter + particles.flask_sd(particles.latent) ** 2 / data.counts + particles.nugget**2
    return covariance


def log_likelihood(particles: Particles) -> np.ndarray:
    """ln N(warp(t); mean, K) + Σ ln warp′(t), plus the likelihood of the scatter among replicates."""
    data = particles.data
    features, n = particles.features(data.coded), len(data.t)
    # With the residual as an extra row, the Cholesky factor's last row is the whitened residual.
    bordered = np.zeros((len(particles.latent), n + 1, n + 1))
    bordered[:, :n, :n] = _observed_covariance(particles, features)
    bordered[:, n, :n] = particles.latent - particles.mean(features)
    bordered[:, n, n] = 1e100
    factor = np.linalg.cholesky(bordered)
    terms = np.log(particles.slope(data.t) / np.einsum("pii->pi", factor)[:, :n]) - factor[:, n, :n] ** 2 / 2
    if data.df.any():
        variance = (particles.flask_sd(particles.latent) / particles.slope(data.t)) ** 2
        terms -= (data.df * np.log(variance) + data.squares / variance) / 2
    return terms.sum(axis=1)


def infer(data: PooledRuns, dome: float, rng: np.random.Generator) -> "MixturePosterior":
    """Sample the particles in which factors matter, and weigh them against those in which none does."""
    n, dimensions = len(data.t), draws_needed(data)
    count = int(np.clip(4000 // n, FEWEST_PARTICLES, MOST_PARTICLES))
    moves = int(np.clip(500 // n, FEWEST_MOVES, MOST_MOVES))
    # With few runs for each factor, the set of factors that matter takes longer to find.
    stages = round(SATURATED_STAGES * min(data.coding.factors / n, 1) ** 2)

    def score(z: np.ndarray, null: bool = False) -> np.ndarray:
        parts = np.array_split(z, min(len(z), 1 + len(z) * n * n // (2 * CACHED_NUMBERS)))
        return np.concatenate([log_likelihood(Particles(part, data, dome, null)) for part in parts])

    z, evidence = temper(score, dimensions, count, moves, rng, stages)
    null_z, null_evidence = temper(lambda z: score(z, True), dimensions, count, 1, rng)
    log_odds = -np.inf if data.is_flat else evidence - null_evidence
    chance_null = expit(logit(NULL_PRIOR) - log_odds)
    null = rng.permutation(count) < round(chance_null * count)
    return MixturePosterior(Particles(np.where(null[:, None], null_z, z), data, dome, null), log_odds)


@cache
def _scores(count: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Three unrelated sets of evenly spread normal scores, each (draws, particles, 1)."""
    draws = DRAWS_EACH * count
    scores = ndtri((np.arange(draws) + 0.5) / draws).reshape(DRAWS_EACH, count, 1)
    rng = np.random.default_rng(0)
    return scores, rng.permuted(scores, axis=0), rng.permuted(scores, axis=0)


class MixturePosterior:
    """Arrays have a row per particle. Values are in the response's unit, at the level of the first block.

    `log_odds` is the log Bayes factor for "the factors matter" against "it is all noise".
    """

    def __init__(self, particles: Particles, log_odds: float) -> None:
        self.particles, self.data, self.log_odds = particles, particles.data, log_odds
        self.count = len(particles.latent)
        self._features = particles.features(self.data.coded)
        factor = np.linalg.cholesky(_observed_covariance(particles, self._features))
        self._whitener = np.linalg.inv(factor).mT.copy()
        self._white = np.vecmat(particles.latent - particles.mean(self._features), self._whitener)
        self._weights = np.matvec(self._whitener, self._white)

    def mean(self, X: np.ndarray) -> np.ndarray:
        def piece(X: np.ndarray) -> np.ndarray:
            features = self.particles.features(self.data.coding(X))
            update = np.matvec(self.particles.covariance(features, self._features), self._weights)
            return self._value(self.particles.mean(features) + update).mean(axis=0)

        return self._in_pieces(piece, X)

    def moments(self, X: np.ndarray) -> np.ndarray:
        """Each particle's value and SD: (2, particles, points).

        Where the warp's long tail points away from the goal, the SD is that of the side toward it. Otherwise the
        chance of a much worse result would pass for the chance of a better one.
        """

        def piece(X: np.ndarray) -> np.ndarray:
            mean, sd, _ = self._latent(X)
            value, spread = self._on_measured_scale(mean, sd)
            if self.particles.goal_sign:
                sds = UPSIDE_SDS * self.particles.goal_sign
                spread = np.minimum(spread, (self._value(mean + sds * sd) - value) / sds)
            return np.stack([value, spread])

        return self._in_pieces(piece, X)

    def interval(self, X: np.ndarray, with_noise: bool) -> np.ndarray:
        """The 95% interval. A new run is in a block of its own, so its interval also holds at their long-run level."""
        first, second, third = _scores(self.count)
        particles = self.particles

        def piece(X: np.ndarray) -> np.ndarray:
            mean, sd, white = self._latent(X)
            levels = [mean + sd * first]
            if with_noise and self.data.blocks.any():
                pattern = particles.shift_sd(particles.latent) * (self.data.blocks > 0)
                shift_mean, shift_sd, shift_white = self._shift(pattern, 1)
                correlation = np.clip(-np.matvec(white, shift_white) / (sd * shift_sd), -1, 1)
                shift = shift_mean + shift_sd * (correlation * first + np.sqrt(1 - correlation**2) * second)
                levels.append(levels[0] + shift * particles.shift_sd(mean))
            if with_noise:
                levels = [level + third * np.sqrt(self._run_variance(level)) for level in levels]
            ends = np.quantile(self._value(np.array(levels)), [0.025, 0.975], axis=(1, 2))
            return np.stack([ends[0].min(axis=0), ends[1].max(axis=0)])

        return self._in_pieces(piece, X)

    def run_sd(self, X: np.ndarray) -> np.ndarray:
        mean = self._latent(X)[0]
        return np.sqrt(np.mean(self._on_measured_scale(mean, np.sqrt(self._run_variance(mean)))[1] ** 2, axis=0))

    def joint(self, X: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The mean and covariance of the true values at a few points: within particles plus between them."""
        mean, sd, white = self._latent(X)
        features = self.particles.features(self.data.coding(X))
        within = self.particles.covariance(features, features) - white @ white.mT
        values, spread = self._on_measured_scale(mean, sd)
        stretch, apart = spread / sd, values - values.mean(axis=0)
        between = apart.T @ apart / self.count
        return values.mean(axis=0), np.mean(stretch[:, :, None] * within * stretch[:, None], axis=0) + between

    def shift(self, block: int) -> np.ndarray:
        """Draws of how much higher this block's results are, on average, than they would have been in the first."""
        blocks = self.data.blocks
        return self._shift_draws(self.particles.shift_sd, (blocks > 0) * (1.0 + (blocks == block)), 2, blocks == block)

    def edge_effect(self) -> np.ndarray:
        """The same for the wells on the edge, against inner ones."""
        return self._shift_draws(self.particles.edge_sd, self.data.edge, 1, self.data.edge)

    def loo_residuals(self) -> np.ndarray:
        """Leave-one-out: for each pooled entry, by how many SDs it misses what the others predict."""
        return (self._weights / np.linalg.norm(self._whitener, axis=2)).mean(axis=0)

    def density(self, x: np.ndarray, values: np.ndarray, block: int, edge: bool) -> np.ndarray:
        """How likely one new run at x is to give each of `values`, with the heavy tails of Student's t₅."""
        particles = self.particles
        mean, sd, _ = self._latent(x[None])
        shifted = 2 * (block > 0) * particles.shift_sd(mean) ** 2 + edge * particles.edge_sd(mean) ** 2
        sd = np.sqrt(sd**2 + self._run_variance(mean) + shifted)
        t = (values - self.data.origin) / self.data.width
        student = 0.38 * (1 + ((particles.warp(t) - mean) / sd) ** 2 / 5) ** -3
        return np.nan_to_num(student * particles.slope(t) / sd).mean(axis=0) / self.data.width

    def fantasise(self, x: np.ndarray, rng: np.random.Generator) -> "MixturePosterior":
        """The posterior once the true value at x is known, which each particle draws for itself.

        Good for `mean`, `moments` and further fantasies. The inverse Cholesky factor gains one row.
        """
        particles = self.particles
        mean, sd, white = self._latent(x[None])
        total = np.sqrt(sd**2 + FANTASY_NOISE * self._run_variance(mean))
        after = copy.copy(self)
        after._features = np.concatenate([self._features, particles.features(self.data.coding(x[None]))], axis=2)
        after._whitener = np.pad(self._whitener, ((0, 0), (0, 1), (0, 1)))
        after._whitener[:, :, -1] = np.c_[-np.matvec(self._whitener, white[:, 0]), np.ones(self.count)] / total
        after._white = np.c_[self._white, rng.standard_normal(self.count)]
        after._weights = np.matvec(after._whitener, after._white)
        return after

    def _latent(self, X: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The latent mean and SD, and each point's whitened covariance with the data."""
        features = self.particles.features(self.data.coding(X))
        white = self.particles.covariance(features, self._features) @ self._whitener
        variance = self.particles.variance(features) - np.einsum("pmn,pmn->pm", white, white)
        mean = self.particles.mean(features) + np.matvec(white, self._white)
        return mean, np.sqrt(np.maximum(variance, 1e-12)), white

    def _shift(self, pattern: np.ndarray, prior_variance: float) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Like `_latent`, for a standardised shift whose covariance with the entries is `pattern`."""
        white = np.vecmat(pattern, self._whitener)
        variance = np.maximum(prior_variance - np.vecdot(white, white), 1e-12)
        return np.vecdot(white, self._white)[:, None], np.sqrt(variance)[:, None], white

    def _shift_draws(
        self, size: Callable[[np.ndarray], np.ndarray], pattern: np.ndarray, prior_variance: float, entries: np.ndarray
    ) -> np.ndarray:
        """What a shift has added to these entries, on average. `size` is its prior SD at a latent value."""
        mean, sd, _ = self._shift(size(self.particles.latent) * pattern, prior_variance)
        seen = self.particles.latent[:, entries] if entries.any() else np.zeros((self.count, 1))
        shift = size(seen) * (mean + sd * _scores(self.count)[0])
        return (self._value(seen) - self._value(seen - shift)).mean(axis=2).ravel()

    def _run_variance(self, latent: np.ndarray) -> np.ndarray:
        return self.particles.flask_sd(latent) ** 2 + self.particles.nugget**2

    def _on_measured_scale(self, mean: np.ndarray, sd: np.ndarray) -> np.ndarray:
        return np.stack([self._value(mean), (self._value(mean + sd) - self._value(mean - sd)) / 2])

    def _value(self, latent: np.ndarray) -> np.ndarray:
        return self.data.raw(self.particles.unwarp(latent))

    def _in_pieces(self, compute: Callable[[np.ndarray], np.ndarray], X: np.ndarray) -> np.ndarray:
        size = max(16, CACHED_NUMBERS // self._white.size)
        return np.concatenate([compute(X[start : start + size]) for start in range(0, max(len(X), 1), size)], axis=-1)
