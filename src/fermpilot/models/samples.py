"""Training data with replicates and blocks, and the noise that they show."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import fdtrc, stdtrit

from fermpilot.errors import InputError
from fermpilot.models.base import is_for_run

# With fewer residual degrees of freedom than this, a small residual is as likely luck as precision.
FEWEST_DEGREES_OF_FREEDOM = 4
# Each missing one is filled in with a noise SD of this share of the response's SD.
ASSUMED_NOISE_SHARE = 0.35


@dataclass(frozen=True)
class SumOfSquares:
    """A sum of squares with its degrees of freedom."""

    ss: float
    df: int

    @property
    def mean_square(self) -> float:
        return divide_or_nan(self.ss, self.df)

    def test_against(self, error: "SumOfSquares") -> tuple[float, float]:
        """F and p."""
        f = divide_or_nan(self.mean_square, error.mean_square)
        return f, float(fdtrc(self.df, error.df, f))


@dataclass(frozen=True)
class Samples:
    """Rows that may be means of replicates. `block` and `recipe` count from 0; a recipe is an X within a block.

    `edge` marks the wells on a plate's edge, if there are also others. They count as recipes of their own.
    """

    X: np.ndarray
    y: np.ndarray
    weights: np.ndarray
    replicate_sd: np.ndarray
    block: np.ndarray
    block_labels: list[object]
    recipe: np.ndarray
    edge: np.ndarray

    @classmethod
    def of(
        cls,
        X: np.ndarray,
        y: np.ndarray,
        sample_weight: ArrayLike | None = None,
        blocks: ArrayLike | None = None,
        replicate_sd: ArrayLike | None = None,
        edge: ArrayLike | None = None,
    ) -> "Samples":
        """Check the optional columns, and leave out the rows of no weight."""
        weights = checked_weights(sample_weight, len(y))
        sd = per_row("replicate_sd", replicate_sd, np.nan, len(y)).astype(float)
        _check_not_negative("replicate_sd", sd[~np.isnan(sd)])
        used = weights > 0
        labels, block = np.unique(per_row("blocks", blocks, 0, len(y))[used], return_inverse=True)
        on_edge = per_row("edge", edge, False, len(y))[used].astype(bool)
        on_edge &= not on_edge.all()
        recipe = np.unique(np.column_stack([X[used], block, on_edge]), axis=0, return_inverse=True)[1].ravel()
        return cls(X[used], y[used], weights[used], sd[used], block, labels.tolist(), recipe, on_edge)

    @property
    def recipe_weights(self) -> np.ndarray:
        return np.bincount(self.recipe, self.weights)

    @property
    def recipe_means(self) -> np.ndarray:
        level = np.median(self.y)
        return level + np.bincount(self.recipe, self.weights * (self.y - level)) / self.recipe_weights

    @property
    def flasks(self) -> np.ndarray:
        """How many observations each row stands for. A mean without an SD is just one, however precise."""
        return np.where(np.isfinite(self.replicate_sd) & (self.weights > 1), self.weights, 1.0)

    @property
    def within_rows(self) -> np.ndarray:
        """Each row's sum of squares among its own replicates."""
        return (self.flasks - 1) * np.nan_to_num(self.replicate_sd) ** 2

    @property
    def pure_error(self) -> SumOfSquares:
        ss = self.weights @ (self.y - self.recipe_means[self.recipe]) ** 2 + self.within_rows.sum()
        return SumOfSquares(ss, round(self.flasks.sum()) - len(self.recipe_means))

    def block_contrasts(self) -> tuple[np.ndarray, list[int]]:
        """A basis for the shifts of each block from the first, and the factors that rule out some shifts.

        A factor that changes only between blocks, such as one shaker's temperature, gets the credit for whatever
        it can explain of their differences.
        """
        per_block = self.X[np.unique(self.block, return_index=True)[1]]
        spread = np.ptp(self.X, axis=0)
        shared = (per_block[self.block] == self.X).all(axis=0) & (spread > 0)
        explained = np.column_stack([np.ones(len(per_block)), (per_block - per_block[0])[:, shared] / spread[shared]])
        basis = np.linalg.svd(explained)[0][:, np.linalg.matrix_rank(explained) :]
        return basis - basis[0], np.flatnonzero(shared).tolist()


@dataclass(frozen=True)
class Coding:
    """z = (x − centre)/half_range, which takes the runs' ranges to [−1, 1]."""

    centre: np.ndarray
    half_range: np.ndarray

    @classmethod
    def of(cls, values: np.ndarray) -> "Coding":
        low, high = values.min(axis=0), values.max(axis=0)
        return cls((low + high) / 2, np.where(high > low, (high - low) / 2, np.where(high != 0, np.abs(high), 1.0)))

    def encode(self, values: np.ndarray) -> np.ndarray:
        return (values - self.centre) / self.half_range

    def decode(self, coded: np.ndarray) -> np.ndarray:
        return self.centre + self.half_range * coded


@dataclass(frozen=True)
class Noise:
    """The variance of one run about its recipe's true mean, and of those means about the model."""

    run: float
    misfit: float
    recipe_mean_weight: float
    df: float

    @classmethod
    def of(cls, samples: Samples, residual: SumOfSquares) -> "Noise":
        """Split a least-squares residual. Replicates set a floor, since no model can be closer than they are."""
        pure, weight = samples.pure_error, float(samples.recipe_weights.mean())
        if residual.df < FEWEST_DEGREES_OF_FREEDOM:
            assumed = ASSUMED_NOISE_SHARE**2 * weight * np.var(samples.recipe_means - samples.y[0])
            assumed = max(assumed, residual.mean_square) if residual.df else assumed
            missing = FEWEST_DEGREES_OF_FREEDOM - residual.df
            variance = (residual.ss + missing * assumed) / FEWEST_DEGREES_OF_FREEDOM
            return cls(variance, 0.0, weight, FEWEST_DEGREES_OF_FREEDOM)
        if not pure.df:
            return cls(residual.mean_square, 0.0, weight, residual.df)
        run = max(residual.mean_square, pure.mean_square)
        excess = (residual.ss - pure.ss) / max(residual.df - pure.df, 1) - run
        return cls(run, max(excess / weight, 0.0), weight, residual.df)

    def of_mean(self, leverage: np.ndarray) -> np.ndarray:
        """The variance of a prediction whose xᵀ(XᵀWX)⁻¹x is `leverage`."""
        return (self.run + self.misfit * self.recipe_mean_weight) * leverage + self.misfit


def student_interval(
    mean: np.ndarray, standard_error: np.ndarray, run_variance: float, df: float, kind: str
) -> tuple[np.ndarray, np.ndarray]:
    """The 95% interval for the true mean, or for one new run."""
    half_width = stdtrit(df, 0.975) * np.sqrt(standard_error**2 + (run_variance if is_for_run(kind) else 0))
    return mean - half_width, mean + half_width


def divide_or_nan(top: float, bottom: float) -> float:
    return float(top / bottom) if bottom > 0 else np.nan


def checked_weights(sample_weight: ArrayLike | None, rows: int) -> np.ndarray:
    weights = per_row("sample_weight", sample_weight, 1, rows).astype(float)
    _check_not_negative("sample_weight", weights)
    if not weights.any():
        raise InputError("Every sample weight is zero, so there is nothing to fit.")
    return weights


def _check_not_negative(name: str, values: np.ndarray) -> None:
    bad = values[~np.isfinite(values) | (values < 0)]
    if bad.size:
        raise InputError(f"{name} must be finite and not negative; got {bad[0]}.")


def per_row(name: str, values: ArrayLike | None, default: float, rows: int) -> np.ndarray:
    column = np.full(rows, default) if values is None else np.asarray(values)
    if column.shape != (rows,):
        raise InputError(f"{name} needs one value for each of the {rows} rows, but its shape is {column.shape}.")
    return column
