"""Tabulated designs as points of the unit cube. Each takes the space, the most recipes allowed, and the levels."""

import math

import numpy as np

from fermpilot.errors import InputError
from fermpilot.recipe.designs.space_filling import level_counts, level_positions
from fermpilot.recipe.space.feasible import Space
from fermpilot.recipe.uniform import MAX_RUNS, lattice_design


def lattice(space: Space, count: int, levels: int | None) -> np.ndarray:
    """A good-lattice-point table. For factors with fewer levels than runs, neighbouring levels are merged."""
    counts = level_counts(space, levels or count)
    varied = counts > 1
    table = np.ones((count, len(counts)), int)
    table[:, varied] = (2 * lattice_design(count, int(varied.sum())) - 1) * counts[varied] // (2 * count) + 1
    return level_positions(space, table, counts)


def factorial(space: Space, count: int, levels: int | None) -> np.ndarray:
    """Every combination. If those of two levels are too many, the fraction of highest resolution that fits."""
    import pydoe

    counts = level_counts(space, levels or 2)
    varied, size = counts > 1, math.prod(counts.tolist())
    if size <= count:
        return level_positions(space, pydoe.fullfact(counts) + 1, counts)
    if counts.max() > 2 or varied.sum() < 3:
        raise InputError(f"This factorial design has {size} recipes, and there is room for {count}.")
    fraction = pydoe.fracfact_by_res(int(varied.sum()), 3)
    for resolution in range(4, int(varied.sum()) + 1):
        # Rao's bound spares the search for fractions that can't fit.
        if sum(math.comb(int(varied.sum()), order) for order in range((resolution + 1) // 2)) > count:
            break
        if len(larger := pydoe.fracfact_by_res(int(varied.sum()), resolution)) > count:
            break
        fraction = larger
    return _from_coded(fraction, varied)


def plackett_burman(space: Space, count: int, levels: int | None) -> np.ndarray:
    """Two levels of each factor in a multiple of four runs: the most that fit, up to 112."""
    import pydoe

    _require_levels("plackett-burman", levels, (2,))
    counts = level_counts(space, 2)
    if counts.max() > 2:
        raise InputError(f"Plackett-Burman takes two levels, but {space.names[counts.argmax()]} has {counts.max()}.")
    factors = int(np.sum(counts > 1))
    table = pydoe.pbdesign(max(factors // 4 + 1, min(count, 112) // 4) * 4 - 1)
    # In a table made by doubling, these columns count in binary, so that no recipe repeats before it must.
    columns = [*(2**power - 1 for power in range(len(table).bit_length() - 1)), *range(len(table) - 2, -1, -1)]
    return _from_coded(table[:, list(dict.fromkeys(columns))[:factors]], counts > 1)


def box_behnken(space: Space, count: int, levels: int | None) -> np.ndarray:
    """The middles of the box's edges, and its centre."""
    import pydoe

    _require_levels("box-behnken", levels, (3,))
    numeric = _curved_factors(space, "box-behnken", 3)
    return _in_each_category(space, _from_coded(pydoe.bbdesign(int(numeric.sum()), center=1), numeric))


def central_composite(space: Space, count: int, levels: int | None) -> np.ndarray:
    """A cube of resolution V, a star and the centre. The star's tips are the ends of the ranges, so nothing is outside.

    With three levels the cube reaches the ends too. With five it is drawn in to make the design rotatable.
    """
    import pydoe

    _require_levels("central-composite", levels, (3, 5))
    numeric = _curved_factors(space, "central-composite", 2)
    factors = int(numeric.sum())
    cube = pydoe.fracfact_by_res(factors, 5)
    half_width = len(cube) ** -0.25 if levels == 5 else 1
    coded = np.vstack([half_width * cube, np.eye(factors), -np.eye(factors), np.zeros(factors)])
    return _in_each_category(space, _from_coded(coded, numeric))


def _require_levels(kind: str, levels: int | None, allowed: tuple[int, ...]) -> None:
    if levels is not None and levels not in allowed:
        raise InputError(f"A {kind} design has {' or '.join(map(str, allowed))} levels, not {levels}.")


def _curved_factors(space: Space, kind: str, fewest: int) -> np.ndarray:
    """The factors with at least three levels to offer."""
    numeric = ~space.categorical & (level_counts(space, 3) == 3)
    if not fewest <= numeric.sum() <= 12:
        raise InputError(
            f"A {kind} design needs {fewest} to 12 numeric factors with three or more levels, not {numeric.sum()}."
        )
    return numeric


def _from_coded(coded: np.ndarray, columns: np.ndarray) -> np.ndarray:
    unit = np.full((len(coded), len(columns)), 0.5)
    unit[:, columns] = (coded + 1) / 2
    return unit


def _in_each_category(space: Space, unit: np.ndarray) -> np.ndarray:
    """Repeat the design at every level of the categories and of the two-level factors."""
    counts = level_counts(space, 3)
    crossed = space.categorical | (counts == 2)
    counts = np.where(crossed, counts, 1)
    if (size := len(unit) * math.prod(counts.tolist())) > MAX_RUNS:
        raise InputError(f"With every category this design has {size} recipes, and the limit is {MAX_RUNS}.")
    settings = level_positions(space, np.array(list(np.ndindex(*counts))) + 1, counts)
    return np.vstack([np.where(crossed, setting, unit) for setting in settings])
