"""The first round of a study, or runs that augment earlier ones."""

from pathlib import Path

import numpy as np
import pandas as pd

from fermpilot._numbers import whole
from fermpilot._threads import one_blas_thread
from fermpilot.errors import InputError
from fermpilot.recipe.designs import classical, optimal, space_filling
from fermpilot.recipe.designs.basis import TERMS
from fermpilot.recipe.designs.blocking import assign_blocks
from fermpilot.recipe.designs.request import Design, Request
from fermpilot.recipe.runs.blocks import SMALLEST_BLOCK
from fermpilot.recipe.runs.table import blocked_points
from fermpilot.recipe.space.feasible import Space
from fermpilot.recipe.spec import CONTROL_NOTE, StudySpec
from fermpilot.recipe.uniform import MAX_LEVELS, MAX_RUNS

OPTIMAL: dict[str, Design] = {"d-optimal": optimal.d_optimal, "i-optimal": optimal.i_optimal}
KINDS: dict[str, Design] = {
    "uniform": space_filling.uniform,
    "lattice": classical.lattice,
    "factorial": classical.factorial,
    "plackett-burman": classical.plackett_burman,
    "definitive-screening": classical.definitive_screening,
    "box-behnken": classical.box_behnken,
    "central-composite": classical.central_composite,
    **OPTIMAL,
}


def usual_kind(terms: object, augment: object) -> str:
    return "uniform" if terms is None and augment is None else "d-optimal"


@one_blas_thread()
def first_round(
    study: StudySpec,
    runs: int | None = None,
    *,
    kind: str | None = None,
    levels: int | None = None,
    replicates: int | None = None,
    control: bool | None = None,
    blocks: int = 1,
    terms: str | None = None,
    augment: pd.DataFrame | str | Path | None = None,
) -> pd.DataFrame:
    """Exactly `runs` rows in random order, replicates and control included. Without `runs`, the design's usual size.

    `kind` is one of `KINDS`, and `levels` is the number of values of each numeric factor. Every recipe is run
    `replicates` times. The study's control recipe is among them unless `control` is false. An optimal design is for
    the `terms` "linear", "interactions" or "quadratic", and may `augment` the runs of a table.

    Further columns appear where they are needed: `block` for several `blocks`, or `plate` and `well` on plates; and
    `note` if any row is the control, a replicate, or a tabulated point that a limit moved.
    """
    kind = usual_kind(terms, augment) if kind is None else kind
    _check_kind(kind, terms, augment)
    if control and study.control is None:
        raise InputError("The study has no control recipe. Give it one, with a value for each factor.")
    replicates = study.replicates if replicates is None else whole(replicates, "The number of replicates", 1, MAX_RUNS)
    levels = None if levels is None else whole(levels, "The number of levels", 2, MAX_LEVELS)
    if levels and (kind == "uniform" or kind in OPTIMAL) and not study.space.is_box:
        raise InputError(f"A design within limits on several factors can't keep to {levels} levels. Give them steps.")
    point = study.control_point if control is None or control else None
    controls = np.empty((0, len(study.space.names))) if point is None else point[None]
    count = None if runs is None else _recipes_in(runs, replicates, len(controls))
    space, rng = _one_round(study.space, controls), np.random.default_rng(study.seed)
    blocks = _block_count(study, whole(blocks, "The number of blocks", 1, MAX_RUNS // SMALLEST_BLOCK), runs)
    # Replicates can show the shifts between blocks by themselves.
    unreplicated = replicates % blocks > 0
    earlier = () if augment is None else _earlier_blocks(study, augment)
    request = Request(space, count, levels, rng, terms or "quadratic", blocks if unreplicated else 1, earlier)
    recipes = KINDS[kind](request)

    cycle = np.arange(count or len(recipes.points)) % len(recipes.points)
    total = whole((len(cycle) + len(controls)) * replicates, "The number of runs", 1, MAX_RUNS)
    moved = np.broadcast_to(recipes.moved, len(recipes.points))[cycle]
    notes = [*np.where(moved, "moved to meet a limit", ""), *[CONTROL_NOTE] * len(controls)] * replicates
    points = np.tile(np.vstack([recipes.points[cycle], controls]), (replicates, 1))
    blocks = _block_count(study, blocks, total)
    labels = assign_blocks(space, points, blocks, rng, request.terms if kind in OPTIMAL else None)
    places = _places(study, labels, rng)
    plan = study.space.to_frame(points[places.index])
    note = np.array(notes, object)[places.index]
    note[plan.duplicated().to_numpy() & (note != CONTROL_NOTE)] = "replicate"
    plan = pd.concat([places.reset_index(drop=True), plan], axis=1)
    return plan.assign(note=note.tolist()) if any(note) else plan


def _check_kind(kind: str, terms: str | None, augment: object) -> None:
    if kind not in list(KINDS):
        raise InputError(f"There is no design {kind!r}. Choose from {', '.join(KINDS)}.")
    if terms not in (None, *TERMS):
        raise InputError(f"The terms must be one of {', '.join(TERMS)}, not {terms!r}.")
    if kind not in OPTIMAL and not (terms is None and augment is None):
        raise InputError(f"A {kind} design can't augment runs or be made for given terms. Use {' or '.join(OPTIMAL)}.")


def _block_count(study: StudySpec, blocks: int, runs: int | None) -> int:
    """Each plate is a block."""
    if runs is not None and blocks > 1 and runs < SMALLEST_BLOCK * blocks:
        raise InputError(f"A block needs {SMALLEST_BLOCK} runs or more, so {runs} runs can't fill {blocks}.")
    return blocks if study.plate is None or runs is None else max(blocks, study.plate.needed_for(runs))


def _places(study: StudySpec, blocks: np.ndarray, rng: np.random.Generator) -> pd.DataFrame:
    """The runs' positions in the order of the sheet, with their blocks or wells."""
    if study.plate is not None:
        return study.plate.random_wells(blocks + 1, rng)
    order = rng.permutation(len(blocks))
    order = order[np.argsort(blocks[order], kind="stable")]
    return pd.DataFrame({"block": blocks[order] + 1} if blocks.any() else {}, index=order)


def _earlier_blocks(study: StudySpec, source: pd.DataFrame | str | Path) -> tuple[np.ndarray, ...]:
    points, blocks = blocked_points(study, source)
    return tuple(points[blocks == block] for block in np.unique(blocks))


def _recipes_in(runs: int, replicates: int, controls: int) -> int:
    """How many recipes, the control aside, `runs` runs hold."""
    count, spare = divmod(whole(runs, "The number of runs", 1, MAX_RUNS), replicates)
    if spare or count <= controls:
        raise InputError(
            f"{runs} runs can't hold {replicates} of each recipe{' and of the control' if controls else ''}. "
            f"Runs count every flask, so ask for {(max(count, controls) + 1) * replicates}, for example."
        )
    return count - controls


def _one_round(space: Space, controls: np.ndarray) -> Space:
    """A shared factor has one value for the round: the control's if that is run too, or else the middle one."""
    values = controls[0] if len(controls) else space.centre()
    if (outside := space.shared & ~space.in_range(values)).any():
        column = outside.argmax()
        raise InputError(
            f"{space.names[column]} is shared by the whole round, but the control's {values[column]:g} is outside "
            "its range. Widen the range, or plan this round without the control."
        )
    return space.sharing(values)
