"""The third tab: the best recipe, the advice, the next round and the rest of the report."""

import shutil
from contextlib import suppress
from pathlib import Path
from typing import Any

from nicegui import ui

from fermpilot.app.frame import link_to
from fermpilot.app.recipe.folder import StudyFolder
from fermpilot.app.widgets import (
    Status,
    button,
    download,
    empty_state,
    field,
    line,
    panel,
    show_blocks,
    show_sections,
    watch,
)
from fermpilot.errors import InputError
from fermpilot.parallel import Progress
from fermpilot.recipe.fitting.surface import MODELS
from fermpilot.recipe.outcome import Outcome, analyse
from fermpilot.recipe.runs.table import read_recipes
from fermpilot.recipe.study_file import write_study
from fermpilot.report.page import Report, Section
from fermpilot.report.recipe.page import next_section, outcome_report
from fermpilot.tables.columns import require_column


def needs_runs(folder: StudyFolder) -> bool:
    """Show what comes first, if there is nothing to fit yet."""
    runs = link_to("recipe", folder.name, "runs")
    if not folder.runs.exists():
        empty_state("There are no runs yet.", "Plan the first round", runs)
        return True
    with suppress(InputError):
        study = folder.read_study()
        table = read_recipes(study, folder.runs)
        if table[require_column(table, study.measured[0].name)].isna().all():
            empty_state("The runs are planned, and no result is in yet.", "Enter results", runs)
            return True
    return False


def results_tab(folder: StudyFolder) -> None:
    if not needs_runs(folder):
        _Results(folder)


class _Results:
    def __init__(self, folder: StudyFolder) -> None:
        self._folder = folder
        self._choices: dict[str, Any] = {"model": "auto", "compare": False, "plan": "new", "runs": 4, "replicates": 3}
        self._status = Status()
        self._body = ui.element("div")
        watch([folder.runs, folder.study, folder.draft], self._refresh, at_once=True)

    def _analyse(self, progress: Progress) -> tuple[object, Outcome, Report]:
        choices, version = self._choices, self._folder.version()
        fit, focus = self._folder.fit(choices["model"]), choices["plan"] == "focus"
        confirm = choices["replicates"] if choices["plan"] == "confirm" else 0
        outcome = analyse(fit, choices["runs"], confirm, choices["compare"], progress, focus)
        return version, outcome, outcome_report(outcome)

    async def _refresh(self, status: Status | None = None) -> None:
        if status is None:
            # An answer for runs that have since changed must not stay on show.
            self._body.clear()
        if (result := await (status or self._status).work("Fitting", self._analyse)) is None:
            return
        version, outcome, report = result
        planned = next_section(outcome)
        answer, *rest = (section for section in report.sections if section.title != planned.title)
        with self._body.clear():
            show_sections([answer])
            self._next_round(outcome, planned, version)
            show_sections(rest)
            self._model_choice(report)

    def _next_round(self, outcome: Outcome, planned: Section, version: object) -> None:
        def add() -> None:
            with status.catching():
                self._folder.add_round(outcome.fit.study, outcome.new_rows, version)
                if outcome.next_study is not None:
                    write_study(outcome.next_study, self._folder.study)
                ui.navigate.to(link_to("recipe", self._folder.name, "runs"))

        with panel(planned.title):
            show_blocks(planned.blocks)
            with line():
                button("Add these to the run sheet", add, main=True).set_enabled(len(outcome.new_rows) > 0)
                kinds = {"new": "New recipes", "focus": "Focus on what matters", "confirm": "Confirm the best"}
                kind = field(ui.select(kinds, label="Or plan instead"), "broad").bind_value(self._choices, "plan")
                recipes = field(ui.number("Recipes", min=1), "narrow").bind_value(self._choices, "runs")
                recipes.bind_visibility_from(kind, "value", lambda plan: plan != "confirm")
                flasks = field(ui.number("Flasks each", min=1), "narrow").bind_value(self._choices, "replicates")
                flasks.bind_visibility_from(kind, "value", value="confirm")
                button("Plan again", lambda: self._refresh(status))
            status = Status()

    def _model_choice(self, report: Report) -> None:
        def save() -> None:
            with status.catching():
                download(report.write(self._folder.path / "report.html"))

        def zipped(_: Progress) -> Path:
            from fermpilot.report.export import export_report

            folder = export_report(report, self._folder.path / "paper")
            return Path(shutil.make_archive(str(folder), "zip", folder))

        async def export() -> None:
            if (archive := await status.work("Drawing the figures", zipped)) is not None:
                download(archive)

        with panel("Report and other models", "“auto” averages over many models, and is the one to trust by default."):
            with line():
                button("Download the report", save, "download")
                button("Tables and figures", export, "download")
                field(ui.select(list(MODELS), label="Model")).bind_value(self._choices, "model")
                ui.checkbox("Compare all four").bind_value(self._choices, "compare")
                button("Fit again", lambda: self._refresh(status))
            status = Status()
