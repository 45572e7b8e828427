"""Uniform designs: good-lattice-point tables, and a search for any runs × factors × levels."""

import math
from collections.abc import Iterator, Sequence

import numpy as np

from fermpilot._numbers import whole
from fermpilot.errors import InputError

MAX_RUNS, MAX_FACTORS, MAX_LEVELS = 500, 30, 10_000
SEARCH_STEPS = 48_000_000
COOLING_STEPS = 160  # times (runs × factors)²: small designs gain from many coolings, large ones from a slow one
COLUMN_POOL = 400


def uniform_design(runs: int, factors: int, levels: int | None = None, seed: int = 0) -> np.ndarray:
    """A runs × factors array of the levels 1 to `levels`, spread as evenly as a fixed number of steps can find.

    Each level occurs equally often in each column, or as nearly so as `runs` allows. `levels` defaults to `runs`.
    """
    runs, factors = (
        whole(runs, "The number of runs", 1, MAX_RUNS),
        whole(factors, "The number of factors", 1, MAX_FACTORS),
    )
    levels = whole(runs if levels is None else levels, "The number of levels", 1, MAX_LEVELS)
    rng = np.random.default_rng(whole(seed, "The seed", 0, 2**32 - 1))
    cooling = min(COOLING_STEPS * (runs * factors) ** 2, SEARCH_STEPS * 50 // max(runs, 200))
    coolings = min(SEARCH_STEPS * 50 // max(runs, 50) // cooling, 3 * runs * factors // 2)
    designs = [annealed_design(runs, [levels] * factors, cooling, rng) for _ in range(coolings)]
    designs += _orthogonal_designs(runs, factors, levels, rng)
    best = min(designs, key=lambda design: round(discrepancy((design - 0.5) / levels), 13))
    return best[np.lexsort(best.T[::-1])]


def annealed_design(
    runs: int, levels: Sequence[int], steps: int, rng: np.random.Generator, centred: bool = False
) -> np.ndarray:
    """One cooling from a random start. Each factor has its own number of levels.

    If `centred`, the first run stays at a middle level of every factor.
    """
    from fermpilot.recipe.designs.annealing import anneal

    counts, fixed = np.array(levels)[:, None], int(centred)
    ranks = rng.permuted(np.tile(np.arange(runs), (len(counts), 1)), axis=1)
    if centred:
        middle = (runs - rng.integers(2, size=counts.shape)) // 2
        ranks = (ranks - ranks[:, :1] + middle) % runs
    design = (2 * ranks + 1) * counts // (2 * runs) + 1
    x = (design - 0.5) / counts
    single, pair = _single(x), _pair(x[:, :, None], x[:, None])
    # Swaps between distant levels nearly always fail, so they are not tried.
    max_gap = np.maximum(2 * runs // counts[:, 0], max(runs // 4, 3)).clip(max=runs - 1)
    terms = single, pair, 1 / pair, single.prod(axis=0), pair.prod(axis=0)
    order = fixed + design[:, fixed:].argsort(kind="stable")
    anneal(design.copy(), order, max_gap, *terms, design, steps, int(rng.integers(2**62)))
    return design.T


def discrepancy(points: np.ndarray) -> float:
    """The squared centred L2 discrepancy of points in the unit cube. With z = |x − ½|:

    CD² = (13/12)ᵈ − (2/n) Σᵢ Πₖ hₖᵢ + (1/n²) Σᵢⱼ Πₖ Cₖᵢⱼ,
    hₖᵢ = 1 + zᵢₖ/2 − zᵢₖ²/2,  Cₖᵢⱼ = 1 + zᵢₖ/2 + zⱼₖ/2 − |xᵢₖ − xⱼₖ|/2.
    """
    return float((13 / 12) ** points.shape[1] - 2 * _single(points).prod(axis=1).mean() + kernel(points, points).mean())


def kernel(points: np.ndarray, others: np.ndarray) -> np.ndarray:
    """Πₖ Cₖᵢⱼ for each of `points` with each of `others`."""
    product = np.ones((len(points), len(others)))
    for x, other in zip(points.T, others.T, strict=True):
        product *= _pair(x[:, None], other)
    return product


def good_lattice_points(runs: int, generators: Sequence[int], modulus: int | None = None) -> np.ndarray:
    """The table whose level in run i is i × generator mod `modulus`.

    The modulus is runs + 1 for a starred table and `runs` for a plain one. Peng et al. used the generators (1, 5, 7)
    of U₁₀*(10⁸).
    """
    runs = whole(runs, "The number of runs", 1, MAX_RUNS)
    modulus = runs + 1 if modulus is None else whole(modulus, "The modulus", runs, runs + 1)
    for generator in generators:
        if math.gcd(whole(generator, "A generator", 1, modulus), modulus) != 1:
            raise InputError(f"The generator {generator} shares a divisor with {modulus}, so it would skip levels.")
    return (np.outer(np.arange(1, runs + 1), generators) - 1) % modulus + 1


def lattice_design(runs: int, factors: int) -> np.ndarray:
    """The most uniform good-lattice-point table found among the plain and the starred ones."""
    tables = []
    for modulus in (runs + 1, runs):
        generators = [each for each in range(1, modulus) if math.gcd(each, modulus) == 1]
        if len(generators) >= factors:
            pool = good_lattice_points(runs, generators, modulus)
            tables.append(_best_columns(pool, factors, runs, np.random.default_rng(0)))
    if not tables:
        raise InputError(f"No lattice table has {runs} runs and {factors} factors. The uniform design fits any size.")
    return min(tables, key=lambda table: discrepancy((table - 0.5) / runs))


def _orthogonal_designs(runs: int, factors: int, levels: int, rng: np.random.Generator) -> Iterator[np.ndarray]:
    """Where runs = levelsᵐ, the sums of a full factorial's columns form orthogonal arrays that swaps seldom reach."""
    power = round(math.log(runs, levels)) if levels > 1 else 0
    if power > 1 and levels**power == runs and runs <= 128:
        factorial = np.indices([levels] * power).reshape(power, -1).T
        sums = factorial @ rng.integers(levels, size=(power, COLUMN_POOL)) % levels
        relabelled = np.take_along_axis(rng.permuted(np.indices((levels, COLUMN_POOL))[0], axis=0), sums, axis=0)
        yield _best_columns(relabelled[:, np.ptp(sums, axis=0) == levels - 1] + 1, factors, levels, rng)


def _best_columns(pool: np.ndarray, factors: int, levels: int, rng: np.random.Generator) -> np.ndarray:
    """Choose columns of `pool`, by exchanging one at a time from several random choices."""
    runs = len(pool)
    x = (pool.T[: max(factors, 10**7 // runs**2)] - 0.5) / levels
    pairs, singles = _pair(x[:, :, None], x[:, None]).reshape(len(x), -1), _single(x)
    choices = []
    for _ in range(max(1, min(30, 10**8 // (pairs.size * factors)))):
        chosen = rng.choice(len(x), factors, replace=False)
        for position in np.tile(np.arange(factors), 3 if runs <= 128 else 1):
            others = np.delete(chosen, position)
            scores = pairs @ pairs[others].prod(axis=0) - 2 * runs * singles @ singles[others].prod(axis=0)
            scores[others] = np.inf
            chosen[position] = scores.round(9).argmin()
        choices.append(np.sort(chosen))
    return pool[:, min(choices, key=lambda chosen: round(discrepancy(x[chosen].T), 13))]


def _single(x: np.ndarray) -> np.ndarray:
    return 1 + np.abs(x - 0.5) / 2 - (x - 0.5) ** 2 / 2


def _pair(x: np.ndarray, other: np.ndarray) -> np.ndarray:
    return 1 + (np.abs(x - 0.5) + np.abs(other - 0.5) - np.abs(x - other)) / 2
