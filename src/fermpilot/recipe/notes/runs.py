"""Advice on the runs themselves: suspect values, shifts between rounds, and rows that don't count as typed."""

from collections.abc import Iterable, Iterator

import numpy as np

from fermpilot._wording import counted, series
from fermpilot.recipe.notes.text import amount, with_interval
from fermpilot.recipe.optimise.optimiser import Optimiser
from fermpilot.recipe.runs.table import USUAL_REPLICATES, Runs
from fermpilot.tables.columns import reading_notes


def warnings(fit: Optimiser) -> Iterator[str]:
    """What may make the answer wrong."""
    runs = fit.runs
    for response in fit.study.responses:
        if suspects := fit.evidence.suspects(response.name):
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
    if unlinked := runs.unlinked_blocks():
        yield (
            f"The runs of {series(unlinked)} share no recipe with {runs.block_names[0]}, so a shift between them "
            "could pass for a gain, or hide one. Repeat one recipe in each."
        )
    yield from reading_notes(runs.table)


def bookkeeping(fit: Optimiser) -> Iterator[str]:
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


def _shifts(fit: Optimiser) -> Iterator[str]:
    for response in fit.study.responses:
        shifts = fit.evidence.shifts(response.name)
        clear = shifts[(shifts["low"] > 0) | (shifts["high"] < 0)]
        if clear.empty:
            continue
        first = fit.runs.block_names[0]
        found = series(
            f"by {with_interval(shift, low, high, response.unit, 3)} in {name}"
            for name, shift, low, high in clear[["block", "shift", "low", "high"]].itertuples(index=False)
        )
        yield (
            f"Against {first}, all values of {response.name} are shifted {found}. The shift is removed, and "
            f"predictions are at the level of {first}. Their intervals also allow for the level of a typical one."
        )


def _is_control(fit: Optimiser, row: int) -> bool:
    control = fit.study.control_point
    return control is not None and bool((fit.runs.points[row] == control).all())


def _named(runs: Runs, rows: Iterable[int]) -> str:
    return series((runs.labels[row] for row in rows), 12)
