"""The prior over explanations of the data, as a function of standard normal draws z."""

import numpy as np

from fermpilot.models.gp_data import Pooled

SHARED_DRAWS = 18
LINEAR_BELOW, QUADRATIC_BELOW = -1.28, -0.39  # 10% of explanations are plain linear, and 25% plain quadratic
WARP_REACH = 3.0  # the warp is a straight line beyond this many ranges from the data
LEVEL_VARIANCE = 10.0
STEEPEST_NOISE = 0.15
TUNE = dict(
    dome=1.5,
    domesd=0.5,
    noise=-2.0,
    nlow=1.0,
    nhigh=0.9,
    amp=-0.3,
    alow=1.2,
    length=0.8,
    lsd=0.5,
    rlow=1.2,
    rhigh=0.45,
    bend=0.5,
    c=0.2,
    inter=0.0,
    isd=0.8,
    quad=-0.39,
    lin=-1.28,
    q=-0.1,
    qsd=0.7,
    rplain=1.0,
    norm=1.0,
    pdome=0.5,
    pq=0.1,
    pinter=0.3,
    sq=0.0,
    pwarp=0.52,
    fwarp=-0.84,
    steep=0.15,
    flat=-9,
    sparse=0.4,
    cubic=0.0,
)


def draws_needed(data: Pooled) -> int:
    return SHARED_DRAWS + 2 * data.coding.factors


def _skewed(z: np.ndarray, below: float | np.ndarray, above: float) -> np.ndarray:
    return np.exp(z * np.where(z < 0, below, above))


class Explanations:
    """A batch of Gaussian processes, one for each row of z. Every attribute has that batch as its first axis.

    Each says warp(y) = constant + linear + squares + interactions + Matérn residual + round shift + noise, and leaves
    out the parts that it has no need of. `dome` is +1 if a peak is expected within the ranges, −1 for a trough, or 0.
    Where `blank` is true, no factor has any effect and the noise explains everything.
    """

    def __init__(self, z: np.ndarray, data: Pooled, dome: float, blank: np.ndarray | bool = False) -> None:
        self.data, self.coding = data, data.coding
        T = TUNE
        d = self.coding.factors
        kind, turn, offset, bent, size, squares, pairs, peak, rough, length, *errors = z.T[:SHARED_DRAWS, :, None]
        noise, growth, nugget, shifted, shift, scaling, smoothing, sparse = errors
        relevance, bend = np.split(z[:, SHARED_DRAWS:], 2, axis=1)
        active = ~np.reshape(blank, (-1, 1))
        curved, flexible = active & (kind > T["lin"]), active & (kind > T["quad"])

        relevance = _skewed(
            relevance * np.exp(T["sparse"] * sparse), np.where(flexible, T["rlow"], T["rplain"]), T["rhigh"]
        )
        self.relevance = (relevance / np.mean(relevance**2, axis=1, keepdims=True) ** (T["norm"] / 2))[
            :, self.coding.owner
        ]
        self.bend = np.where(flexible & (bent > -0.67), T["bend"] * bend, 0)[:, self.coding.owner] * self.coding.numeric
        self.smoothing = 0.7 / (1 + np.exp(-1.7 * smoothing))
        self.linear = active * np.exp(np.where(flexible, T["q"], T["pq"]) + T["qsd"] * size) / np.sqrt(d)
        self.squares = curved * self.linear * np.exp(T["sq"] + 0.5 * squares)
        self.pairs = (
            curved * self.linear * np.exp(np.where(flexible, T["inter"], T["pinter"]) + T["isd"] * pairs) / np.sqrt(d)
        )
        self.dome = (
            -dome
            * curved
            * self.linear
            * T["dome"]
            * np.maximum(np.where(flexible, 1, T["pdome"]) + T["domesd"] * peak, 0)
            * (peak > T["flat"])
        )
        self.residual = flexible * np.exp(T["amp"]) * _skewed(rough, T["alow"], 0.6)
        self.length = T["length"] * np.sqrt(d) * np.exp(T["lsd"] * length)

        direction = np.where(turn > np.where(flexible, T["fwarp"], T["pwarp"]), 1, np.where(turn < -1.5, -1, 1e-6))
        self._curl = direction / (0.02 + np.exp(T["c"] + 1.5 * offset))
        self._pivot = (direction < 0).astype(float)
        curled = np.log1p(self._curl * (data.t - self._pivot)) / self._curl
        self._centre = curled.mean(axis=1, keepdims=True)
        self._scale = curled.std(axis=1, keepdims=True) * (data.spread / data.t.std()) if data.t.any() else data.spread
        self.latent = (curled - self._centre) / self._scale

        # How the logarithm of an error's latent size changes with the latent value, if it adds to y or scales it.
        middle = self.unwarp(np.zeros_like(size))
        self.stretch = 1 / self.slope(middle)
        adding = -self._curl * self._scale
        scaled = adding + data.width * self.stretch * data.raw(middle) / data.typical**2
        size = np.where(active, np.exp(T["noise"]) * _skewed(noise, T["nlow"], T["nhigh"]), np.exp(0.3 * noise))
        self.noise = (1e-3 + size) / np.sqrt(np.mean(1 / data.counts))
        self.nugget = np.exp(-3.7 + nugget)
        self.shift = (shifted > 0) * np.exp(-1.2 + 0.8 * shift)
        self._noise_growth = _gentle(adding + np.clip(2 * growth, 0, 1) * (scaled - adding), size * 0.15 / T["steep"])
        self._shift_growth = _gentle(np.where(scaling > 0.25, scaled, adding), self.shift / 2)
        self._ends = self.latent.min(axis=1, keepdims=True) - 0.5, self.latent.max(axis=1, keepdims=True) + 0.5

    def warp(self, t: np.ndarray) -> np.ndarray:
        """ln(1 + κ(t − t₀)) / κ, standardised: log-like for κ > 0, its mirror image for κ < 0. NaN past its end."""
        inner = self._curl * (t - self._pivot)
        return (np.log1p(np.where(inner > -1, inner, np.nan)) / self._curl - self._centre) / self._scale

    def slope(self, t: np.ndarray) -> np.ndarray:
        return 1 / (np.maximum(1 + self._curl * (t - self._pivot), 1e-3) * self._scale)

    def unwarp(self, latent: np.ndarray) -> np.ndarray:
        exponent = self._curl * (latent * self._scale + self._centre)
        steepest = WARP_REACH * np.abs(self._curl)
        within = np.minimum(exponent, np.log1p(steepest))
        return self._pivot + (np.expm1(within) + (1 + steepest) * (exponent - within)) / self._curl

    def flask_sd(self, latent: np.ndarray) -> np.ndarray:
        """σ e^(γ·latent), with γ set so that on the measured scale the noise is constant or grows with the value."""
        return self.noise * np.exp(self._noise_growth * np.clip(latent, *self._ends))

    def shift_sd(self, latent: np.ndarray) -> np.ndarray:
        """The same for a round's shift, which either adds to every value or scales them all."""
        return self.shift * np.exp(self._shift_growth * np.clip(latent, *self._ends))

    def features(self, coded: np.ndarray) -> np.ndarray:
        """v = r·x beside q = r·(x² − ⅓), where x is the coded factor after its bend and r is its relevance."""
        bend, inside = self.bend[:, None] + 1e-6, np.clip(coded, -1, 1)
        x = np.expm1(bend * (inside + 1)) * (2 / np.expm1(2 * bend)) + (coded - inside - 1)
        if self.coding.neighbours.any():
            mixing = np.eye(len(self.coding.owner)) + self.smoothing[:, None] * self.coding.neighbours
            x = x @ (mixing / np.linalg.norm(mixing, axis=1, keepdims=True))
        relevance = self.relevance[:, None]
        return np.stack([relevance * x, (relevance * self.coding.numeric) * (x * x - 1 / 3)])

    def mean(self, features: np.ndarray) -> np.ndarray:
        return self.dome * _total(features[1])

    def variance(self, features: np.ndarray) -> np.ndarray:
        v2, q = features[0] ** 2, features[1]
        norm = _total(v2)
        trend = self.linear**2 * norm + self.squares**2 * _total(q * q) + self.pairs**2 * (norm**2 - _total(v2**2)) / 2
        return LEVEL_VARIANCE + trend + self.residual**2

    def covariance(self, left: np.ndarray, right: np.ndarray) -> np.ndarray:
        """1 + a² v·v′ + b² q·q′ + c² Σ_{i<j} vᵢvⱼv′ᵢv′ⱼ + s² (1 + ρ + ρ²/3) e^(−ρ), with ρ = √5 |v − v′| / ℓ."""
        (v, q), (w, p) = left, right
        linear, squares, pairs, residual = (
            each[:, None] ** 2 for each in (self.linear, self.squares, self.pairs, self.residual)
        )
        v2, w2 = v * v, w * w
        dot = v @ w.mT
        total = np.concatenate([squares * q, linear * v, -pairs / 2 * v2], axis=2) @ np.concatenate([p, w, w2], 2).mT
        rho2 = _total(v2)[:, :, None] + _total(w2)[:, None] - 2 * dot
        rho2 *= 5 / self.length[:, None] ** 2
        rho = np.sqrt(np.abs(rho2))
        dot *= dot
        dot *= pairs / 2
        rho2 *= 1 / 3
        rho2 += rho
        rho2 += 1
        rho2 *= np.exp(np.negative(rho, out=rho), out=rho)
        rho2 *= residual
        total += dot
        total += rho2
        total += LEVEL_VARIANCE
        return total


def _gentle(growth: np.ndarray, size: np.ndarray) -> np.ndarray:
    """An error's size is taken at the measured value, not the true one, which is sound only if it changes slowly."""
    most = 1 / np.maximum(size / STEEPEST_NOISE, 1)
    return np.clip(growth, -most, most)


def _total(values: np.ndarray) -> np.ndarray:
    """The sum over the last axis. A matrix product is several times quicker than `sum` on an axis this short."""
    return values @ np.ones(values.shape[-1])
