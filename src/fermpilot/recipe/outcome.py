"""Everything that one look at a runs table gives: the fit, the rows for the next sheet, and the advice."""

from collections.abc import Callable
from dataclasses import dataclass

import pandas as pd

from fermpilot._numbers import whole
from fermpilot.notes import Note
from fermpilot.recipe.comparison import Comparison, compare_models
from fermpilot.recipe.files.sheet_notes import next_sheet_notes
from fermpilot.recipe.fit import Fit
from fermpilot.recipe.fitting.evidence import Evidence
from fermpilot.recipe.notes.profiles import profile_notes
from fermpilot.recipe.optimise.optimiser import MAX_SUGGESTIONS
from fermpilot.recipe.runs.table import read_runs
from fermpilot.recipe.sheet import confirmation_flasks, confirmation_rows, next_rows
from fermpilot.recipe.spec import StudySpec


@dataclass(frozen=True)
class Outcome:
    """`suggestions` are the runs asked for, with their predictions. `new_rows` are all that the next sheet adds.

    `next_study` is the study that they were planned in, if that is not the fit's own.
    """

    fit: Fit
    suggestions: pd.DataFrame
    new_rows: pd.DataFrame
    notes: list[Note]
    confirming: bool
    comparison: Comparison | None
    next_study: StudySpec | None = None


def check_plan(next_runs: int, confirm: int) -> None:
    """For refusing a request before the fit, which can take long."""
    whole(next_runs, "The number of next runs", 0, MAX_SUGGESTIONS)
    if confirm:
        confirmation_flasks(confirm)


def analyse(
    fit: Fit,
    next_runs: int = 4,
    confirm: int = 0,
    compare: bool = False,
    progress: Callable[[int, int], None] | None = None,
    focus: bool = False,
) -> Outcome:
    """Plan `next_runs` new runs, or instead `confirm` flasks each of the best recipe and the control.

    With `focus`, they are planned in the study that follows the advice.
    """
    check_plan(next_runs, confirm)
    next_study = fit.next_study() if focus else None
    planner = fit if next_study is None else Fit(Evidence(next_study, read_runs(next_study, fit.runs.table)), fit.model)
    suggestions = new_rows = fit.best().iloc[:0]
    if confirm:
        new_rows = confirmation_rows(planner, confirm)
        suggestions = planner.predict(new_rows[fit.study.space.names]).assign(note=new_rows["note"])
    elif next_runs:
        suggestions = planner.suggest(next_runs)
        new_rows = next_rows(planner, suggestions)
    notes = [*fit.notes, *profile_notes(fit.study), *(next_sheet_notes(planner, new_rows) if len(new_rows) else ())]
    comparison = compare_models(fit, progress=progress) if compare else None
    return Outcome(fit, suggestions, new_rows, notes, bool(confirm), comparison, next_study)
