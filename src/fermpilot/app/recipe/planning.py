"""Planning a round. The plan on show is always that of the boxes above it, and it is the one that is added."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import pandas as pd
from nicegui import ui

from fermpilot._numbers import whole
from fermpilot.app.blocks import show_blocks
from fermpilot.app.changes import change
from fermpilot.app.form import Form, typed_numbers
from fermpilot.app.recipe.folder import StudyFolder
from fermpilot.app.result import Result
from fermpilot.app.saved import read_json, update_json
from fermpilot.app.status import Status
from fermpilot.app.widgets import button, line
from fermpilot.recipe.answer import ranges, readable
from fermpilot.recipe.designs.basis import TERMS
from fermpilot.recipe.designs.first_round import KINDS, OPTIMAL
from fermpilot.recipe.designs.power import detectable_effects, power_notes
from fermpilot.recipe.files.pipetting import pipetting_notes
from fermpilot.recipe.fitting.confirmation import MAX_REPLICATES
from fermpilot.recipe.notes.profiles import profile_notes
from fermpilot.recipe.outcome import analyse
from fermpilot.recipe.sheet import augmenting_rows, first_sheet
from fermpilot.recipe.spec import StudySpec
from fermpilot.recipe.study_file import write_study
from fermpilot.report.page import Block, Facts, Notes, Table
from fermpilot.report.recipe.page import next_section

_PURPOSES = {
    "uniform": "Uniform: fills the ranges evenly",
    "plackett-burman": "Plackett–Burman: screens many factors",
    "definitive-screening": "Definitive screening: shows curvature too",
    "box-behnken": "Box–Behnken",
    "d-optimal": "D-optimal: for the coefficients",
    "i-optimal": "I-optimal: for the predictions",
}
_NEXT = {
    "new": "New recipes",
    "focus": "Narrow the study",
    "design": "Complete a design",
    "confirm": "Confirm the best",
}
_NUMBERS = {
    "runs": "Runs in all",
    "levels": "Levels",
    "blocks": "Blocks",
    "noise": "SD of replicates",
    "recipes": "Recipes",
    "added": "Runs",
    "flasks": "Flasks of each",
}
_OPTIONS = (*_NUMBERS, "kind", "terms", "next")


@dataclass(frozen=True)
class _Plan:
    rows: pd.DataFrame
    blocks: list[Block]
    next_study: StudySpec | None = None


def first_round_form(folder: StudyFolder) -> None:
    form, kinds = Form(folder.options), {kind: kind.replace("-", " ").capitalize() for kind in KINDS} | _PURPOSES
    with line():
        kind = form.select("kind", "Design", kinds, "uniform", "wide")
        terms = form.select("terms", "Terms", list(TERMS), "quadratic")
        terms.bind_visibility_from(kind, "value", OPTIMAL.__contains__)
    with line():
        for key, empty in {"runs": "as usual", "levels": "as usual", "blocks": "1", "noise": "unknown"}.items():
            _number_box(form, key, empty)
    _preview(folder, first_plan, "Make the run sheet")


def next_round_form(folder: StudyFolder) -> None:
    form = Form(folder.options)
    with line():
        toggle = ui.toggle(_NEXT, value="new").props("no-caps unelevated").classes("kinds")
        kind = form.bind("next", toggle, "Next round")
        for box, kinds in (
            (_number_box(form, "recipes", "4"), ("new", "focus")),
            (_number_box(form, "added", "as usual"), ("design",)),
            (form.select("terms", "Terms", list(TERMS), "quadratic"), ("design",)),
            (_number_box(form, "flasks", "3"), ("confirm",)),
        ):
            box.bind_visibility_from(kind, "value", kinds.__contains__)
    _preview(folder, next_plan, "Add these to the run sheet")


def _number_box(form: Form, key: str, empty: str) -> Any:
    return form.box(key, _NUMBERS[key], empty).props("debounce=400")


def _numbers(folder: StudyFolder, *keys: str) -> dict[str, Any]:
    return typed_numbers(folder.options, {key: _NUMBERS[key] for key in keys})


def first_plan(folder: StudyFolder) -> _Plan:
    study, chosen = folder.read_study(), read_json(folder.options)
    kind = chosen.get("kind", "uniform")
    terms = chosen.get("terms") if kind in OPTIMAL else None
    rows = first_sheet(study, kind=kind, terms=terms, **_numbers(folder, "runs", "levels", "blocks"))
    notes = power_notes(study, detectable_effects(study, rows), _numbers(folder, "noise").get("noise"))
    return _design(study, rows, [*profile_notes(study), *notes])


def next_plan(folder: StudyFolder) -> _Plan:
    chosen = read_json(folder.options)
    kind = chosen.get("next", "new")
    if kind == "design":
        study, runs = folder.read_study(), _numbers(folder, "added").get("added")
        rows = augmenting_rows(study, folder.runs, runs, terms=chosen.get("terms"))
        return _design(study, rows, power_notes(study, detectable_effects(study, rows, folder.runs)))
    fit = folder.fit()
    if kind == "confirm":
        flasks = whole(_numbers(folder, "flasks").get("flasks", 3), _NUMBERS["flasks"], 2, MAX_REPLICATES)
        outcome = analyse(fit, confirm=flasks)
    else:
        outcome = analyse(fit, _numbers(folder, "recipes").get("recipes", 4), focus=kind == "focus")
    blocks: list[Block] = [
        Notes([note for note in outcome.notes if note not in [*fit.notes, *profile_notes(fit.study)]])
    ]
    if kind == "new" and fit.advice()["action"].isin(["fix", "drop"]).any():
        blocks.append(f"To go on with only the factors that matter, choose “{_NEXT['focus']}”.")
    if outcome.next_study is not None:
        blocks += [
            "The study would become this. Check that the new ranges are workable.",
            Facts(ranges(outcome.next_study)),
        ]
    return _Plan(outcome.new_rows, [*blocks, *next_section(outcome).blocks], outcome.next_study)


def _design(study: StudySpec, rows: pd.DataFrame, notes: list[Any]) -> _Plan:
    shown = rows.drop(columns=["round", *(each.name for each in study.measured)], errors="ignore")
    caption = f"{len(rows)} runs, in random order."
    return _Plan(rows, [Notes([*notes, *pipetting_notes(study, rows)]), Table(readable(study, shown), caption)])


def _preview(folder: StudyFolder, make_plan: Callable[[StudyFolder], _Plan], label: str) -> None:
    def draw(plan: _Plan) -> None:
        def accept(with_runs: bool) -> None:
            with status.catching(), change(folder.path, "add a round" if with_runs else "narrow the study"):
                result.require_current()
                if plan.next_study is not None:
                    write_study(plan.next_study, folder.study)
                if with_runs:
                    folder.add_round(plan.rows)
                update_json(folder.options, {"next": "new"})
                ui.navigate.to(folder.link("runs" if with_runs else "study"))

        with ui.element("div").classes("plan stack"):
            show_blocks(plan.blocks)
            with line():
                button(label, partial(accept, True), main=True).set_enabled(len(plan.rows) > 0)
                if plan.next_study is not None:
                    button("Edit these ranges first", partial(accept, False))
            status = Status()

    inputs = partial(folder.inputs, *_OPTIONS)
    result = Result(folder.path / label, "Planning", inputs, lambda _: make_plan(folder), draw, automatic=True)
