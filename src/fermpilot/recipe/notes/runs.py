"""Advice on the runs themselves: suspect values, shifts between rounds, and rows that don't count as typed."""

from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from fermpilot._wording import counted, series
from fermpilot.recipe.notes.text import amount, with_interval
from fermpilot.recipe.runs.table import USUAL_REPLICATES, Runs
from fermpilot.recipe.sheet import control_point
from fermpilot.recipe.space.region import significant
from fermpilot.tables.columns import find_column, role_column

if TYPE_CHECKING:
    from fermpilot.recipe.fit import Fit


def warnings(fit: "Fit") -> Iterator[str]:
    """What may make the answer wrong."""
    runs = fit.runs
    for response in fit.study.responses:
        if len(rows := _still_predicted(runs, response.name)):
            yield (
                f"The {response.name} of {_named(runs, rows)} looks like the prediction that came with the recipe, "
                "but was taken as measured. If those runs have no result yet, leave it blank and fit again."
            )
        if suspects := fit.suspects(response.name):
            found = series(
                f"{runs.labels[each.row]} has {amount(each.value, response.unit, 7)} where about "
                f"{amount(each.expected, '', 3)} was expected"
                for each in suspects
            )
            it = "it" if len(suspects) == 1 else "them"
            handling = (
                f"The fit leaves {it} out" if fit.model == "auto" else f"The {fit.model} model takes {it} as typed"
            )
            yield (
                f"Suspect {response.name}: {found}. {handling}. Look for a typing error; if there is none, repeat "
                f"the {'run' if len(suspects) == 1 else 'runs'} in case the result is real."
            )
    if unlinked := runs.unlinked_rounds():
        later, first = series(_round_text(runs, name) for name in unlinked), _round_text(runs, runs.round_names[0])
        yield (
            f"The runs of {later} share no recipe with {first}, so a shift between rounds could pass for a gain, or "
            "hide one. Repeat one recipe in every round."
        )


def bookkeeping(fit: "Fit") -> Iterator[str]:
    runs = fit.runs
    yield from _shifts(fit)
    left_out = [
        f"{_named(runs, rows)} ({why})"
        for rows, why in ((runs.lost, "no result"), (runs.excluded, "excluded"))
        if len(rows)
    ]
    if left_out:
        yield f"Left out: {'; '.join(left_out)}."
    if len(runs.planned):
        yield (
            f"No result yet for {_named(runs, runs.planned)}: left out, taken as planned, and not suggested again. "
            "If a flask was lost, mark it in an exclude column."
        )
    for name, measured in runs.measured.items():
        if len(missing := np.setdiff1d(runs.used, measured.rows)):
            yield f"There is no {name} for {_named(runs, missing)}; the other results count."
        if measured.below.any():
            yield f"Below detection, and counted as low {name}: {_named(runs, measured.rows[measured.below])}."
        if measured.counts_assumed:
            yield (
                f"An SD of {name} with no count is taken to be from {counted(USUAL_REPLICATES, 'flask')}. "
                f"A column {name}_n says otherwise."
            )
    if len(outside := [row for row in runs.outside if not _is_control(fit, row)]):
        yield f"Outside the study's ranges or limits, and used with the actual values: {_named(runs, outside)}."


def _still_predicted(runs: Runs, name: str) -> np.ndarray:
    """Rows pasted from `suggest`: a value with more digits than any assay gives, in the middle of its interval."""
    measured = runs.measured[name]
    ends = [column for end in ("low", "high") if (column := find_column(runs.table, f"{name}_{end}"))]
    if len(ends) < 2:
        return np.array([], int)
    low, high = runs.table[ends].iloc[measured.rows].apply(pd.to_numeric, errors="coerce").to_numpy(float).T
    central = np.abs(measured.values - (low + high) / 2) < 0.15 * (high - low)
    alike = central & (significant(measured.values, 9) != significant(measured.values, 12))
    return measured.rows[np.logical_and.accumulate(alike[::-1])[::-1] & alike[-2:].all()]


def _round_text(runs: Runs, name: str) -> str:
    word = "block" if "block" in str(role_column(runs.table, "round")).casefold() else "round"
    return name if name.casefold().startswith(word) or " " in name else f"{word} {name}"


def _shifts(fit: "Fit") -> Iterator[str]:
    for response in fit.study.responses:
        shifts = fit.shifts(response.name)
        clear = shifts[(shifts["low"] > 0) | (shifts["high"] < 0)]
        if clear.empty:
            continue
        first = _round_text(fit.runs, fit.runs.round_names[0])
        found = series(
            f"by {with_interval(shift, low, high, response.unit, 3)} in {_round_text(fit.runs, str(name))}"
            for name, shift, low, high in clear[["round", "shift", "low", "high"]].itertuples(index=False)
        )
        yield (
            f"Against {first}, all values of {response.name} are shifted {found}. The shift is removed, and "
            f"predictions are at the level of {first}. Their intervals also allow for the level of a typical round."
        )


def _is_control(fit: "Fit", row: int) -> bool:
    control = control_point(fit.study)
    return control is not None and bool((fit.runs.points[row] == control).all())


def _named(runs: Runs, rows: Iterable[int]) -> str:
    return series((runs.labels[row] for row in rows), 12)
