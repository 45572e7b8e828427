"""What to know about the rows that a round adds to a sheet."""

import numpy as np
import pandas as pd

from fermpilot._wording import series
from fermpilot.models.gp.regressor import MAX_RECIPES
from fermpilot.notes import Note
from fermpilot.recipe.files.pipetting import pipetting_notes, volume_columns
from fermpilot.recipe.fit import Fit
from fermpilot.recipe.runs.dropped import dropped_factors
from fermpilot.recipe.runs.names import PIPETTE_PREFIX
from fermpilot.tables.columns import category_name


def next_sheet_notes(fit: Fit, new_rows: pd.DataFrame) -> list[Note]:
    notes = list(pipetting_notes(fit.study, new_rows))
    had_volumes = any(str(name).casefold().startswith(PIPETTE_PREFIX) for name in fit.runs.table)
    if had_volumes and not volume_columns(fit.study):
        text = "The new rows have no volumes to pipette: those need the study file, which holds the stocks."
        notes.append(Note("no-volumes", text))
    if dropped := dropped_factors(fit.study, fit.runs.table, int(fit.evidence.ranked_rows[0])):
        held = series([f"{name} at {category_name(value)}" for name, value in dropped.items()], 30)
        text = f"The study doesn't name every setting that was varied, so the new rows hold {held}. To choose a value"
        notes.append(Note("dropped-factor", f"{text}, and allow for its effect, list it as a factor with held = …."))
    runs = fit.runs
    total = len(np.unique(np.c_[runs.tried, runs.blocks[runs.used]], axis=0))
    if (total := total + len(new_rows[fit.study.space.names].drop_duplicates())) > MAX_RECIPES:
        text = f"With the new rows the table has {total} different runs, and only {MAX_RECIPES} can be fitted."
        notes.append(Note("too-many-runs", f"{text} Plan fewer, or exclude some earlier ones.", "caution"))
    return notes
