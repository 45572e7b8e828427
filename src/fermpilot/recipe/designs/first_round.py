"""The first round of a study."""

import numpy as np
import pandas as pd

from fermpilot._numbers import whole
from fermpilot._threads import one_blas_thread
from fermpilot.errors import InputError
from fermpilot.recipe.designs import classical as classical_designs
from fermpilot.recipe.designs.space_filling import level_counts, spread_recipes
from fermpilot.recipe.space.feasible import Space
from fermpilot.recipe.spec import StudySpec
from fermpilot.recipe.uniform import MAX_LEVELS, MAX_RUNS

TABLES = {
    "lattice": classical_designs.lattice,
    "factorial": classical_designs.factorial,
    "plackett-burman": classical_designs.plackett_burman,
    "box-behnken": classical_designs.box_behnken,
    "central-composite": classical_designs.central_composite,
}
KINDS = ("uniform", *TABLES)
CENTRE_RUNS = 3


@one_blas_thread()
def first_round(
    study: StudySpec,
    runs: int | None = None,
    *,
    kind: str = "uniform",
    levels: int | None = None,
    replicates: int = 1,
    control: bool | None = None,
) -> pd.DataFrame:
    """Exactly `runs` rows in random order, replicates and control included. Without `runs`, the design's usual size.

    `kind` is one of `KINDS`, and `levels` is the number of values of each numeric factor. Every recipe is run
    `replicates` times. The study's control recipe is among them unless `control` is false. A `note` column is added
    if any row is the control, a replicate, or a tabulated point that a limit moved.
    """
    if kind not in KINDS:
        raise InputError(f"There is no design {kind!r}. Choose from {', '.join(KINDS)}.")
    if control and study.control is None:
        raise InputError("The study has no control recipe. Give it one, with a value for each factor.")
    replicates = whole(replicates, "The number of replicates", 1, MAX_RUNS)
    levels = None if levels is None else whole(levels, "The number of levels", 2, MAX_LEVELS)
    if kind == "uniform" and levels and not study.space.is_box:
        raise InputError(f"A design within limits on several factors can't keep to {levels} levels. Give them steps.")
    point = study.control_point if control is None or control else None
    controls = np.empty((0, len(study.space.names))) if point is None else point[None]
    count = None if runs is None else _recipes_in(runs, replicates, len(controls))
    space, rng = _one_round(study.space, controls), np.random.default_rng(study.seed)

    if kind == "uniform":
        count = count or _usual_count(space)
        points = spread_recipes(space, count, levels, rng)
        moved = np.zeros(len(points), bool)
    else:
        points, moved = _tabulated(space, kind, count, levels)
        count = count or len(points)
    whole((count + len(controls)) * replicates, "The number of runs", 1, MAX_RUNS)
    cycle = np.arange(count) % len(points)
    notes = [*np.where(moved[cycle], "moved to meet a limit", ""), *["control"] * len(controls)]

    order = rng.permutation(np.tile(np.arange(len(notes)), replicates))
    plan = study.space.to_frame(np.vstack([points[cycle], controls])[order])
    note = np.array(notes, object)[order]
    note[plan.duplicated().to_numpy() & (note != "control")] = "replicate"
    return plan.assign(note=note.tolist()) if any(note) else plan


def _recipes_in(runs: int, replicates: int, controls: int) -> int:
    """How many recipes, the control aside, `runs` runs hold."""
    count, spare = divmod(whole(runs, "The number of runs", 1, MAX_RUNS), replicates)
    if spare or count <= controls:
        raise InputError(
            f"{runs} runs can't hold {replicates} of each recipe{' and of the control' if controls else ''}. "
            f"Runs count every flask, so ask for {(max(count, controls) + 1) * replicates}, for example."
        )
    return count - controls


def _usual_count(space: Space) -> int:
    """Enough for every category, slope and curvature, with one to spare; and at least ten."""
    counts = level_counts(space, 3)
    return max(10, int(np.sum(counts - 1)) + 2)


def _one_round(space: Space, controls: np.ndarray) -> Space:
    """A shared factor has one value for the round: the control's if that is run too, or else the middle one."""
    shared = np.flatnonzero(space.shared)
    values = controls[0] if len(controls) else space.centre()
    for column in shared[~space.in_range(values)[shared]]:
        raise InputError(
            f"{space.names[column]} is shared by the whole round, but the control's {values[column]:g} is outside "
            "its range. Widen the range, or plan this round without the control."
        )
    return space.holding({int(column): values[column] for column in shared}) if shared.size else space


def _tabulated(space: Space, kind: str, count: int | None, levels: int | None) -> tuple[np.ndarray, np.ndarray]:
    """A table's recipes, then centre runs as room allows; and which of them a limit moved."""
    varied = int(np.sum(space.low < space.high))
    if not varied:
        raise InputError(f"A {kind} design needs a factor that varies within a round.")
    usual = {"lattice": _usual_count(space), "plackett-burman": max(12, (varied + 5) // 4 * 4)}.get(kind, MAX_RUNS)
    unit = TABLES[kind](space, count or usual, levels)
    if count is not None and len(unit) > count:
        raise InputError(
            f"This {kind} design has {len(unit)} recipes, and there is room for {count}. "
            "Ask for more runs, or use the uniform design, which fits any number."
        )
    usual_spare = CENTRE_RUNS - 1 if kind in ("box-behnken", "central-composite") else 0
    spare = usual_spare if count is None else count - len(unit)
    if spare % len(unit):
        # Whole repeats of the table keep its balance. Any other spare runs are best spent at the centre.
        centres = np.where(space.categorical, np.resize(unit, (min(spare, 2 * CENTRE_RUNS), unit.shape[1])), 0.5)
        unit = np.vstack([unit, centres])
    points = space.from_unit(unit)
    if space.is_box:
        return points, np.zeros(len(points), bool)
    ranges = [limit for limit in space.limits if len(limit.weights) == 1]
    box = Space(space.factors, ranges, {int(column): space.low[column] for column in np.flatnonzero(space.shared)})
    return points, (box.from_unit(unit) != points).any(axis=1)
