"""How large an effect a design can detect, known before any flask is run."""

from itertools import combinations
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.special import nctdtrinc, stdtrit

from fermpilot._numbers import positive
from fermpilot._wording import series
from fermpilot.notes import Note
from fermpilot.recipe.designs.basis import block_contrasts
from fermpilot.recipe.runs.table import blocked_points
from fermpilot.recipe.space.feasible import Space
from fermpilot.recipe.space.slices import cut
from fermpilot.recipe.spec import StudySpec
from fermpilot.tables.display import show_number

LEVEL, POWER = 0.05, 0.8

Source = pd.DataFrame | str | Path


def detectable_effects(study: StudySpec, plan: Source, augment: Source | None = None) -> pd.Series:
    """For each factor that the plan varies, the effect in SDs of one run that a t test finds with a chance of POWER.

    An effect is the change from one end of the range to the other, or between the two categories that are hardest to
    compare. The test is in a model of slopes and blocks. It is inf where that model can't show the effect. With no
    runs to spare, the noise comes from the smaller effects, which is worth a third of their number (Lenth).
    """
    space, (points, blocks) = study.space, blocked_points(study, plan)
    if augment is not None:
        earlier, past = blocked_points(study, augment)
        points, blocks = np.vstack([earlier, points]), np.r_[past, past.max() + 1 + blocks]
    features = space.features(points)
    scale = np.where(np.ptp(features, axis=0) > 0, np.ptp(features, axis=0), np.inf)
    x = np.c_[(features - features.mean(axis=0)) / scale, np.ones(len(points)), block_contrasts(blocks)]
    solver, rank = np.linalg.pinv(x, 1e-4), np.linalg.matrix_rank(x, rtol=1e-4)
    df = len(points) - rank or max((rank - 1) / 3, 1)
    needed = nctdtrinc(df, 1 - POWER, stdtrit(df, 1 - LEVEL / 2))
    effects = {}
    for column in np.flatnonzero((np.ptp(points, axis=0) > 0) & (space.levels > 1)).tolist():
        contrasts = np.pad(_changes(space, column) / scale, ((0, 0), (0, x.shape[1] - len(scale))))
        weights = contrasts @ solver
        shown = np.allclose(weights @ x, contrasts, atol=0.01)
        effects[space.names[column]] = needed * np.linalg.norm(weights, axis=1).max() if shown else np.inf
    return pd.Series(effects, dtype=float, name="detectable_effect")


def power_notes(study: StudySpec, effects: pd.Series, noise_sd: float | None = None) -> list[Note]:
    notes, sd = [], 1 if noise_sd is None else positive(noise_sd, "The SD between replicates")
    if len(shown := effects[np.isfinite(effects)]):
        ends = [show_number(end * sd, 2) for end in (shown.min(), shown.max())]
        size = " to ".join(dict.fromkeys(ends))
        unit = "times the SD of one run" if noise_sd is None else study.measured[0].unit
        worst = f" ({shown.idxmax()} needs the most)" if ends[0] != ends[1] else ""
        text = f"These runs can detect a factor that changes the result by {f'{size} {unit}'.strip()} across its range"
        notes.append(Note("detectable", f"{text}{worst}, with a chance of {POWER:.0%} at p < {LEVEL}."))
    if len(hidden := effects.index[np.isinf(effects)]):
        text = f"These runs are too few to tell the effect of {series(hidden)} from the others. Ask for more runs."
        notes.append(Note("undetectable", text, "caution"))
    return notes


def _changes(space: Space, column: int) -> np.ndarray:
    """How the features change with this factor. The other parts of a mixture make room."""
    low, high = space.low[column], space.high[column]
    values = np.arange(low, high + 1) if space.categorical[column] else np.array([low, high])
    features = space.features(cut(space, space.centre(), [column], values[:, None]))
    return np.array([one - other for one, other in combinations(features, 2)])
