"""Tabulated designs."""

import math
from collections.abc import Callable
from functools import wraps

import numpy as np

from fermpilot.errors import InputError
from fermpilot.recipe.designs.request import Design, Recipes, Request
from fermpilot.recipe.designs.space_filling import level_counts, level_positions, usual_count
from fermpilot.recipe.space.feasible import Space
from fermpilot.recipe.uniform import MAX_RUNS, lattice_design

CENTRE_RUNS = 3
MAX_DUMMIES = 12


def _tabulated(table: Callable[[Space, int | None, int | None], np.ndarray]) -> Design:
    """A design from a table in the unit cube, for the space, the most recipes allowed and the levels."""

    @wraps(table)
    def design(request: Request) -> Recipes:
        space, count, kind = request.space, request.count, table.__name__.replace("_", "-")
        if space.size == 1:
            raise InputError(f"A {kind} design needs a factor that varies within a round.")
        unit = table(space, count, request.levels)
        if count is not None and len(unit) > count:
            raise InputError(
                f"This {kind} design has {len(unit)} recipes, and there is room for {count} beside any control and "
                "replicates. Ask for more runs, or use the uniform design, which fits any number."
            )
        usual_spare = CENTRE_RUNS - 1 if kind in ("box-behnken", "central-composite") else 0
        spare = usual_spare if count is None else count - len(unit)
        if spare % len(unit):
            # Whole repeats of the table keep its balance. Any other spare runs are best spent at the centre.
            centres = np.resize(unit, (min(spare, 2 * CENTRE_RUNS), unit.shape[1]))
            unit = np.vstack([unit, np.where(space.categorical, centres, 0.5)])
        points = space.from_unit(unit)
        return Recipes(points, (space.round(space.natural(unit)) != points).any(axis=1))

    return design


@_tabulated
def lattice(space: Space, count: int | None, levels: int | None) -> np.ndarray:
    """A good-lattice-point table. For factors with fewer levels than runs, neighbouring levels are merged."""
    count = count or usual_count(space)
    counts = level_counts(space, levels or count)
    varied = counts > 1
    table = np.ones((count, len(counts)), int)
    table[:, varied] = (2 * lattice_design(count, int(varied.sum())) - 1) * counts[varied] // (2 * count) + 1
    return level_positions(space, table, counts)


@_tabulated
def factorial(space: Space, count: int | None, levels: int | None) -> np.ndarray:
    """Every combination. If those of two levels are too many, the fraction of highest resolution that fits."""
    import pydoe

    count, counts = count or MAX_RUNS, level_counts(space, levels or 2)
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


@_tabulated
def plackett_burman(space: Space, count: int | None, levels: int | None) -> np.ndarray:
    """Two levels of each factor in a multiple of four runs: the most that fit, up to 112."""
    import pydoe

    _require_levels("plackett-burman", levels, (2,))
    counts = level_counts(space, 2)
    if counts.max() > 2:
        raise InputError(f"Plackett-Burman takes two levels, but {space.names[counts.argmax()]} has {counts.max()}.")
    factors = int(np.sum(counts > 1))
    count = count or max(12, (factors + 5) // 4 * 4)
    table = pydoe.pbdesign(max(factors // 4 + 1, min(count, 112) // 4) * 4 - 1)
    # In a table made by doubling, these columns count in binary, so that no recipe repeats before it must.
    columns = [*(2**power - 1 for power in range(len(table).bit_length() - 1)), *range(len(table) - 2, -1, -1)]
    return _from_coded(table[:, list(dict.fromkeys(columns))[:factors]], counts > 1)


@_tabulated
def definitive_screening(space: Space, count: int | None, levels: int | None) -> np.ndarray:
    """Three levels in about 2 × factors + 1 runs, with slopes clear of all curvature and interactions.

    Spare runs go to dummy factors, whose runs tell the second-order terms apart better than repeats would.
    """
    import pydoe

    _require_levels("definitive-screening", levels, (3,))
    counts = level_counts(space, 3)
    if (wide := space.categorical & (counts > 2)).any():
        raise InputError(
            f"A definitive screen takes two categories, but {space.names[wide.argmax()]} has {counts[wide].max()}. "
            "Use a d-optimal design."
        )
    curved, paired = np.flatnonzero(counts == 3), np.flatnonzero(counts == 2)
    table = pydoe.definitive_screening_design(len(curved), n_cat=len(paired), min_13=count is None)
    for dummies in range(1, MAX_DUMMIES + 1):
        larger = pydoe.definitive_screening_design(len(curved), n_cat=len(paired), n_fake_factors=dummies)
        if len(table) < len(larger) <= (count or 0):
            table = larger
    return _from_coded(table[:, np.argsort(np.r_[curved, paired])], counts > 1)


@_tabulated
def box_behnken(space: Space, count: int | None, levels: int | None) -> np.ndarray:
    """The middles of the box's edges, and its centre."""
    import pydoe

    _require_levels("box-behnken", levels, (3,))
    numeric = _curved_factors(space, "box-behnken", 3)
    return _in_each_category(space, _from_coded(pydoe.bbdesign(int(numeric.sum()), center=1), numeric))


@_tabulated
def central_composite(space: Space, count: int | None, levels: int | None) -> np.ndarray:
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
