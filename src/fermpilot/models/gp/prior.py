"""The prior over Gaussian processes, as a function of standard normal draws z.

docs/methods/gaussian-process.md has the same numbers as a table.
"""

from functools import cache

import numpy as np
from scipy.special import ndtr, ndtri

from fermpilot.models.gp.data import PooledRuns

SHARED_DRAWS = 20
USUALLY_ACTIVE = 4.5  # the median number of factors that shape a curved surface, however many are studied
INERT_RELEVANCE = 0.02
EXPOSURE_RELEVANCE, EXPOSURE_SLOPE = 0.4, 1.5
LEVEL_VARIANCE = 10.0
WARP_EXTENT = 3.0  # the warp is a straight line beyond this many ranges from the data
NO_WARP = 1e-6  # as good as straight, and safe to divide by
STEEPEST_ERROR = 0.075


def draws_needed(data: PooledRuns) -> int:
    return SHARED_DRAWS + 2 * data.coding.factors


class Particles:
    """A batch of Gaussian processes, one for each row of z. Every attribute has that batch as its first axis.

    Each says warp(y) = constant + linear + squares + interactions + Matérn residual + block shift + edge effect +
    noise, and leaves out the parts that it has no need of. `dome` is +1 if a peak is expected within the ranges, −1 for
    a trough, or 0. Where `null` is true, no factor has any effect and the noise explains everything.
    """

    def __init__(self, z: np.ndarray, data: PooledRuns, dome: float, null: np.ndarray | bool = False) -> None:
        self.data, self.coding, self.goal_sign = data, data.coding, np.sign(dome)
        active = ~np.reshape(null, (-1, 1))
        kind, *shared = z.T[:SHARED_DRAWS, :, None]
        # Between two levels, most curved surfaces look like a plane.
        chance_curved = 0.4 + 0.35 * round(data.curvature_shown.mean(), 2)
        curved, flexible = active & (kind > _top(chance_curved)), active & (kind > _top(chance_curved * 2 / 3))
        self._draw_factors(z[:, SHARED_DRAWS:], shared[:4], curved, flexible)
        self._draw_surface(shared[4:10], active, curved, flexible, dome)
        self._draw_warp(shared[10:12], flexible)
        self._draw_errors(shared[12:], active, curved)

    def _draw_factors(self, own: np.ndarray, z: list[np.ndarray], curved: np.ndarray, flexible: np.ndarray) -> None:
        (few, uneven, bent, summed), d, owner = z, self.coding.factors, self.coding.owner
        # Sparsity of effects: only the highest draws count, at least one, and those are spread over a normal again.
        rank, usual = ndtr(-own[:, :d]) + 1e-9, np.where(curved, USUALLY_ACTIVE, 0.9 * np.sqrt(d))
        active_share = np.clip(usual * np.exp(0.7 * few) / d, 1.5 * rank.min(axis=1, keepdims=True), 1)
        score = -ndtri(np.minimum(rank / active_share, 1 - 1e-6)) * np.exp(0.4 * uneven)
        relevance = INERT_RELEVANCE + (rank < active_share) * _split_lognormal(score, 0.6, 0.35)
        self.relevance = (relevance / np.sqrt(_total(relevance**2) / d)[:, None])[:, owner]
        self.bend = np.where(flexible & (bent > _top(0.75)), 0.9 * own[:, d:], 0)[:, owner] * self.coding.numeric
        # Most particles read a profile mainly by its exposure columns, in which the response is close to linear.
        share, exposure = 1 / (1 + np.exp(-3 - 3 * summed)), self.coding.knots_summed > 0
        self.relevance = np.where(self.coding.is_knot, np.sqrt(1 - share) * self.relevance, self.relevance)
        self.relevance = np.where(exposure, EXPOSURE_RELEVANCE * np.sqrt(share), self.relevance)
        self._emphasis = np.where(exposure, self.coding.knots_summed * (EXPOSURE_SLOPE / EXPOSURE_RELEVANCE) ** 2, 1)

    def _draw_surface(
        self, z: list[np.ndarray], active: np.ndarray, curved: np.ndarray, flexible: np.ndarray, dome: float
    ) -> None:
        (size, squares, pairs, peak, rough, length), root = z, np.sqrt(self.coding.factors)
        self.linear = active * np.exp(np.where(flexible, -0.1, 0.1) + 0.45 * size) / root
        self.squares = curved * self.linear * np.exp(0.5 * squares)
        self.pairs = curved * self.linear * np.exp(np.where(flexible, 0, 0.3) + 0.8 * pairs) / root
        self.dome = -1.5 * dome * curved * self.linear * np.maximum(np.where(flexible, 1, 0.25) + 0.5 * peak, 0)
        self.residual = flexible * np.exp(-0.1) * _split_lognormal(rough, 1.0, 0.5)
        self.length = 0.75 * root * _split_lognormal(length, 0.85, 0.45)

    def _draw_warp(self, z: list[np.ndarray], flexible: np.ndarray) -> None:
        (turn, offset), data = z, self.data
        log_like = turn > np.where(flexible, _top(0.8), _top(0.2))
        mirrored = -turn > _top(0.067)
        direction = np.full(turn.shape, NO_WARP)
        direction[log_like], direction[mirrored] = 1, -1
        logarithm = (turn > _top(0.1)) & (data.origin > 1e-9 * data.width)
        self._curvature = direction / np.where(logarithm, data.origin / data.width, 0.02 + np.exp(-0.4 + 1.5 * offset))
        self._pivot = mirrored.astype(float)
        warped = np.log1p(self._curvature * (data.t - self._pivot)) / self._curvature
        self._centre = warped.mean(axis=1, keepdims=True)
        self._scale = data.spread if data.is_flat else warped.std(axis=1, keepdims=True) * (data.spread / data.t.std())
        self.latent = (warped - self._centre) / self._scale
        self._ends = self.latent.min(axis=1, keepdims=True) - 0.5, self.latent.max(axis=1, keepdims=True) + 0.5

    def _draw_errors(self, z: list[np.ndarray], active: np.ndarray, curved: np.ndarray) -> None:
        (noise, growth, nugget, shifted, shift, scaling, edge), data = z, self.data
        usual = np.exp(np.where(curved, -2, -1.15))  # a plane's noise also holds what it can't follow
        size = np.where(active, usual * _split_lognormal(noise, 1.0, 0.9), np.exp(0.3 * noise))
        self.noise = (1e-3 + size) / np.sqrt(np.mean(1 / data.counts))
        self.nugget = np.exp(-3.7 + nugget)
        self.shift = (shifted > _top(0.5)) * np.exp(-1.2 + 0.8 * shift)
        self.edge = data.edge.any() * np.exp(-1.2 + 0.8 * edge)
        # How the logarithm of an error's latent size changes with the latent value, if it adds to y or scales it.
        middle = self.unwarp(np.zeros_like(size))
        adding = -self._curvature * self._scale
        scaled = adding + data.width / self.slope(middle) * data.raw(middle) / data.typical**2
        self._noise_growth = _capped_growth(adding + np.clip(2 * growth, 0, 1) * (scaled - adding), size)
        shifting = np.where(scaling > _top(0.4), scaled, adding)
        self._shift_growth = _capped_growth(shifting, np.maximum(self.shift, self.edge) / 4)

    def warp(self, t: np.ndarray) -> np.ndarray:
        """ln(1 + κ(t − t₀)) / κ, standardised: log-like for κ > 0, its mirror image for κ < 0. NaN past its end."""
        inner = self._curvature * (t - self._pivot)
        return (np.log1p(np.where(inner > -1, inner, np.nan)) / self._curvature - self._centre) / self._scale

    def slope(self, t: np.ndarray) -> np.ndarray:
        return 1 / (np.maximum(1 + self._curvature * (t - self._pivot), 1e-3) * self._scale)

    def unwarp(self, latent: np.ndarray) -> np.ndarray:
        exponent = self._curvature * (latent * self._scale + self._centre)
        steepest = WARP_EXTENT * np.abs(self._curvature)
        within = np.minimum(exponent, np.log1p(steepest))
        return self._pivot + (np.expm1(within) + (1 + steepest) * (exponent - within)) / self._curvature

    def flask_sd(self, latent: np.ndarray) -> np.ndarray:
        """σ e^(γ·latent), with γ set so that on the measured scale the noise is constant or grows with the value."""
        return self.noise * np.exp(self._noise_growth * np.clip(latent, *self._ends))

    def shift_sd(self, latent: np.ndarray) -> np.ndarray:
        """The same for a round's shift, which either adds to every value or scales them all."""
        return self.shift * np.exp(self._shift_growth * np.clip(latent, *self._ends))

    def edge_sd(self, latent: np.ndarray) -> np.ndarray:
        """The same for what a plate's edge does to its wells."""
        return self.edge * np.exp(self._shift_growth * np.clip(latent, *self._ends))

    def features(self, coded: np.ndarray) -> np.ndarray:
        """v = r·x beside q = r·(x² − ⅓), where x is the coded factor after its bend and r is its relevance."""
        bend, inside = self.bend[:, None] + 1e-6, np.clip(coded, -1, 1)
        x = np.expm1(bend * (inside + 1)) * (2 / np.expm1(2 * bend)) + (coded - inside - 1)
        relevance = self.relevance[:, None]
        return np.stack([relevance * x, (relevance * self.coding.numeric) * (x * x - 1 / 3)])

    def mean(self, features: np.ndarray) -> np.ndarray:
        """The dome leaves out a factor whose runs could not contradict it."""
        return self.dome * (features[1] @ self.data.curvature_shown)

    def variance(self, features: np.ndarray) -> np.ndarray:
        v2, q = features[0] ** 2, features[1]
        norm = _total(v2)
        trend = self.linear**2 * (v2 @ self._emphasis)
        trend += self.squares**2 * _total(q * q) + self.pairs**2 * (norm**2 - _total(v2**2)) / 2
        return LEVEL_VARIANCE + trend + self.residual**2

    def covariance(self, left: np.ndarray, right: np.ndarray) -> np.ndarray:
        """1 + a² v·v′ + b² q·q′ + c² Σ_{i<j} vᵢvⱼv′ᵢv′ⱼ + s² (1 + ρ + ρ²/3) e^(−ρ), with ρ = √5 |v − v′| / ℓ."""
        (v, q), (w, p) = left, right
        linear, squares, pairs, residual = (
            each[:, None] ** 2 for each in (self.linear, self.squares, self.pairs, self.residual)
        )
        v2, w2 = v * v, w * w
        # Fresh memory costs as much as the arithmetic, so all the large arrays share one block and change in place.
        total, dot, matern, rho = np.empty((4, *v.shape[:2], w.shape[1]))
        weighted = np.concatenate([squares * q, linear * self._emphasis * v, -pairs / 2 * v2], axis=2)
        np.matmul(weighted, np.concatenate([p, w, w2], 2).mT, out=total)
        np.matmul(v, w.mT, out=dot)
        np.add(_total(v2)[:, :, None], _total(w2)[:, None], out=matern)
        matern -= np.multiply(2, dot, out=rho)
        matern *= 5 / self.length[:, None] ** 2  # ρ²
        np.sqrt(np.abs(matern, out=rho), out=rho)
        matern *= 1 / 3
        matern += rho
        matern += 1
        matern *= np.exp(np.negative(rho, out=rho), out=rho)
        matern *= residual
        dot *= dot
        dot *= pairs / 2
        total += dot
        total += matern
        total += LEVEL_VARIANCE
        return total


@cache
def _top(share: float) -> float:
    """The value, to two decimals, that this share of draws exceeds: z > _top(0.1) has a chance of 10%."""
    return round(float(ndtri(1 - share)), 2)


def _split_lognormal(z: np.ndarray, below: float | np.ndarray, above: float) -> np.ndarray:
    """A split log-normal with median 1: its logarithm has one SD below the median and another above."""
    return np.exp(z * np.where(z < 0, below, above))


def _capped_growth(growth: np.ndarray, size: np.ndarray) -> np.ndarray:
    """An error's size is taken at the measured value, not the true one, which is sound only if it changes slowly."""
    most = 1 / np.maximum(size / STEEPEST_ERROR, 1)
    return np.clip(growth, -most, most)


def _total(values: np.ndarray) -> np.ndarray:
    """The sum over the last axis. A matrix product is several times quicker than `sum` on an axis this short."""
    return values @ np.ones(values.shape[-1])
