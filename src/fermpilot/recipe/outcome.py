"""Everything that one look at a runs table gives: the fit, the rows for the next sheet, and the advice."""

from collections.abc import Callable
from dataclasses import dataclass

import pandas as pd

from fermpilot._numbers import whole
from fermpilot.notes import Note
from fermpilot.recipe.comparison import Comparison, compare_models
from fermpilot.recipe.files.pipetting import pipetting_notes, volume_columns
from fermpilot.recipe.fit import Fit
from fermpilot.recipe.notes.profiles import profile_notes
from fermpilot.recipe.optimise.optimiser import MAX_SUGGESTIONS
from fermpilot.recipe.runs.names import PIPETTE_PREFIX
from fermpilot.recipe.sheet import confirmation_rows, next_rows


@dataclass(frozen=True)
class Outcome:
    """`suggestions` are the runs asked for, with their predictions. `new_rows` are all that the next sheet adds."""

    fit: Fit
    suggestions: pd.DataFrame
    new_rows: pd.DataFrame
    notes: list[Note]
    confirming: bool
    comparison: Comparison | None


def analyse(
    fit: Fit,
    next_runs: int = 4,
    confirm: int = 0,
    compare: bool = False,
    progress: Callable[[int, int], None] | None = None,
) -> Outcome:
    """Plan `next_runs` new runs, or instead `confirm` flasks each of the best recipe and the control."""
    next_runs = whole(next_runs, "The number of next runs", 0, MAX_SUGGESTIONS)
    suggestions = new_rows = fit.best().iloc[:0]
    if confirm:
        new_rows = confirmation_rows(fit, confirm)
        suggestions = fit.predict(new_rows[fit.study.space.names]).assign(note=new_rows["note"])
    elif next_runs:
        suggestions = fit.suggest(next_runs)
        new_rows = next_rows(fit, suggestions)
    notes = [*fit.notes, *profile_notes(fit.study), *(_sheet_notes(fit, new_rows) if len(new_rows) else ())]
    comparison = compare_models(fit, progress=progress) if compare else None
    return Outcome(fit, suggestions, new_rows, notes, bool(confirm), comparison)


def _sheet_notes(fit: Fit, new_rows: pd.DataFrame) -> list[Note]:
    had_volumes = any(str(name).casefold().startswith(PIPETTE_PREFIX) for name in fit.runs.table)
    if had_volumes and not volume_columns(fit.study):
        text = "The new rows have no volumes to pipette: those need the study file, which holds the stocks."
        return [Note("no-volumes", text)]
    return list(pipetting_notes(fit.study, new_rows))
