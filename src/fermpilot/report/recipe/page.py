"""The report on a recipe study: the answer first, then what it rests on."""

from dataclasses import replace

import numpy as np
import pandas as pd

from fermpilot._wording import counted, series
from fermpilot.recipe.answer import answer, readable, with_intervals
from fermpilot.recipe.fit import Fit
from fermpilot.recipe.notes.text import goal_text
from fermpilot.recipe.outcome import Outcome, analyse
from fermpilot.recipe.runs.roles import column_roles
from fermpilot.report.page import Block, Facts, Notes, Report, Section, Table
from fermpilot.report.recipe.aliases import alias_section
from fermpilot.report.recipe.checks import comparison_section, parity_section
from fermpilot.report.recipe.effects import effects_section
from fermpilot.report.recipe.methods import methods_section
from fermpilot.report.recipe.profiles import profile_section
from fermpilot.report.recipe.regression import regression_section
from fermpilot.report.recipe.residuals import residual_section
from fermpilot.report.recipe.surfaces import contour_section, sensitivity_section, trade_off_section
from fermpilot.tables.columns import source_of


def recipe_report(fit: Fit) -> Report:
    return outcome_report(analyse(fit))


def outcome_report(outcome: Outcome) -> Report:
    """A section with nothing to show is left out."""
    fit = outcome.fit
    quadratics = {each: fit.optimiser.quadratic(each) for each in fit.study.measured}
    full = {each: fit.optimiser.quadratic(replace(each, terms=None)) for each in quadratics}
    sections = [
        answer_section(outcome),
        profile_section(outcome),
        next_section(outcome),
        *([] if outcome.comparison is None else [comparison_section(fit, outcome.comparison)]),
        effects_section(fit, full),
        trade_off_section(fit),
        sensitivity_section(fit),
        contour_section(fit),
        parity_section(fit),
        regression_section(fit, quadratics),
        residual_section(fit, quadratics),
        alias_section(fit, next(iter(full.values()))),
        methods_section(fit, quadratics, full),
        runs_section(fit),
    ]
    origin = f" from {source_of(fit.runs.table)}" if source_of(fit.runs.table) != source_of(pd.DataFrame()) else ""
    goals = "; ".join(f"{each.name} {goal_text(each)}" for each in fit.study.responses)
    return Report(
        f"Recipe for {series(each.name for each in fit.study.responses if each.goal != 'within')}",
        [section for section in sections if section.blocks],
        f"{counted(len(fit.runs.used), 'run')}{origin}, model “{fit.model}”. Goal: {goals}.",
    )


def answer_section(outcome: Outcome) -> Section:
    best = answer(outcome.fit)
    return Section(best.title, [Facts(best.settings), Facts(best.results), Notes(outcome.notes)])


def next_section(outcome: Outcome) -> Section:
    study, rows = outcome.fit.study, outcome.new_rows
    if rows.empty:
        return Section("Next runs", [])
    predicted = outcome.fit.predict(rows[study.space.names], "run").drop(columns=study.space.names)
    table = pd.concat([rows.drop(columns="note"), with_intervals(study, predicted), rows["note"]], axis=1)
    purpose = "Some try to beat the best recipe and some look where little is known."
    if outcome.confirming:
        purpose = "Run them side by side and keep their notes: the notes mark them as the confirmation."
    caption = f"{purpose} The responses are predicted, with the 95% interval for one flask."
    return Section("Confirmation runs" if outcome.confirming else "Next runs", [Table(readable(study, table), caption)])


def runs_section(fit: Fit) -> Section:
    runs, study = fit.runs, fit.study
    table = pd.concat([pd.Series([runs.labels[row] for row in runs.used], name="run"), _recipes(fit)], axis=1)
    if runs.block_names:
        table.insert(1, "block", [runs.block_names[code] for code in runs.blocks[runs.used]])
    blocks: list[Block] = [
        Table(
            column_roles(study, runs.table), "How each column was read. A study file sets roles and ranges.", "Columns"
        ),
        Table(readable(study, table), "The runs that were used.", "Runs"),
    ]
    for response in study.measured:
        if len(shifts := fit.evidence.shifts(response.name)):
            caption = (
                f"Shifts in {response.name} by the default model, with 95% intervals. A block's is from the first."
            )
            blocks.append(Table(shifts, caption, f"Shifts {response.name}"))
    return Section("The data", blocks, folded=True, summary="The runs, and how each column was read")


def _recipes(fit: Fit) -> pd.DataFrame:
    runs = fit.runs
    table = fit.study.space.to_frame(runs.tried)
    for name, measured in runs.measured.items():
        table[name] = pd.Series(measured.values).groupby(np.searchsorted(runs.used, measured.rows)).mean()
    return table
