"""Advice on the runs themselves: suspect values, shifts between rounds, and rows that don't count as typed."""

from collections.abc import Iterable, Iterator

import numpy as np

from fermpilot._wording import counted, series
from fermpilot.notes import Note
from fermpilot.recipe.fitting.evidence import EDGE_WELLS
from fermpilot.recipe.notes.text import amount, with_interval
from fermpilot.recipe.optimise.optimiser import Optimiser
from fermpilot.recipe.runs.table import USUAL_REPLICATES, Runs
from fermpilot.tables.columns import reading_notes


def warnings(fit: Optimiser) -> Iterator[Note]:
    """What may make the answer wrong."""
    runs = fit.runs
    for response in fit.study.measured:
        if suspects := fit.evidence.suspects(response.name):
            found = series(
                f"{runs.labels[each.row]} has {amount(each.value, response.unit, 7)} where about "
                f"{amount(each.expected, '', 3)} was expected"
                for each in suspects
            )
            it, run = ("it", "run") if len(suspects) == 1 else ("them", "runs")
            use = f"The fit leaves {it} out" if fit.model == "auto" else f"The {fit.model} model takes {it} as typed"
            advice = f"Look for a typing error; if there is none, repeat the {run} in case the result is real."
            yield Note("suspect", f"Suspect {response.name}: {found}. {use}. {advice}", "check")
    if unlinked := runs.unlinked_blocks():
        text = f"The runs of {series(unlinked)} share no recipe with {runs.block_names[0]}, so a shift between them"
        yield Note("unlinked", f"{text} could pass for a gain, or hide one. Repeat one recipe in each.", "caution")
    yield from reading_notes(runs.table)


def bookkeeping(fit: Optimiser) -> Iterator[Note]:
    runs = fit.runs
    yield from _shifts(fit)
    left_out = [
        f"{_named(runs, rows)} ({why})"
        for rows, why in ((runs.lost, "no result"), (runs.excluded, "excluded"))
        if len(rows)
    ]
    if left_out:
        yield Note("left-out", f"Left out: {'; '.join(left_out)}.")
    if len(runs.planned):
        text = f"No result yet for {_named(runs, runs.planned)}: left out, taken as planned, and not suggested again."
        yield Note("planned", f"{text} If a flask was lost, mark it in an exclude column.")
    for name, measured in runs.measured.items():
        if len(missing := np.setdiff1d(runs.used, measured.rows)):
            yield Note("no-result", f"There is no {name} for {_named(runs, missing)}; the other results count.")
        if len(below := measured.rows[measured.below]):
            yield Note("below-detection", f"Below detection, and counted as low {name}: {_named(runs, below)}.")
        if measured.counts_assumed:
            text = f"An SD of {name} with no count is taken to be from {counted(USUAL_REPLICATES, 'flask')}."
            yield Note("count-assumed", f"{text} A column {name}_n says otherwise.")
    control = fit.study.control_point
    if outside := _named(runs, [row for row in runs.outside if control is None or (runs.points[row] != control).any()]):
        yield Note("outside", f"Outside the study's ranges or limits, and used with the actual values: {outside}.")


def _shifts(fit: Optimiser) -> Iterator[Note]:
    for response in fit.study.measured:
        clear = []
        for block, shift, low, high in fit.evidence.shifts(response.name).itertuples(index=False):
            size, is_clear = with_interval(shift, low, high, response.unit), low > 0 or high < 0
            if block == EDGE_WELLS:
                yield _edge(
                    fit, f"Against inner wells, {response.name} on the plate's edge differs by {size}", is_clear
                )
            elif is_clear:
                clear.append(f"by {size} in {block}")
        if clear:
            first = fit.runs.block_names[0]
            text = f"Against {first}, all values of {response.name} are shifted {series(clear)}."
            yield Note("shift", f"{text} The shift is removed, and predictions are at the level of {first}.")


def _edge(fit: Optimiser, finding: str, is_clear: bool) -> Note:
    if not is_clear:
        return Note("edge", f"{finding}, which could be chance.")
    if fit.model == "auto":
        return Note("edge", f"{finding}. That is removed, and predictions are for an inner well.")
    return Note("edge", f'{finding}. The {fit.model} model takes that for noise; "auto" removes it.', "caution")


def _named(runs: Runs, rows: Iterable[int]) -> str:
    return series((runs.labels[row] for row in rows), 12)
