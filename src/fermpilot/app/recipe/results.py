"""The third tab: the best recipe, the next round, the rest of the report, and the files for a paper."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any

from nicegui import ui

from fermpilot._wording import counted
from fermpilot.app.blocks import download_report, download_table, show_sections, zipped
from fermpilot.app.form import Form
from fermpilot.app.recipe.folder import StudyFolder
from fermpilot.app.recipe.planning import next_round_form
from fermpilot.app.result import Result
from fermpilot.app.saved import read_json
from fermpilot.app.watching import watch
from fermpilot.app.widgets import button, draw_when_unfolded, empty_state, line, panel
from fermpilot.errors import InputError
from fermpilot.parallel import Progress
from fermpilot.recipe.answer import answer
from fermpilot.recipe.files.schedules import schedule_table
from fermpilot.recipe.files.upkeep import read_sheet, waiting_rows
from fermpilot.recipe.fit import Fit
from fermpilot.recipe.outcome import analyse
from fermpilot.report.page import Report
from fermpilot.report.recipe.page import outcome_report

_MODELS = {
    "auto": "Default: an average of many",
    "quadratic": "Quadratic",
    "network": "Neural network",
    "lssvm": "LS-SVM",
}
_BEFORE_PLANNING = ("Profiles", "Effects")


def fitted_tab(
    folder: StudyFolder, key: str, work: Callable[[Progress], Any], draw: Callable[[Any], object], *options: str
) -> None:
    """The choice of model and a result that follows the runs, or else the way to the first results."""
    if missing := first_steps(folder):
        empty_state(*missing, folder.link("runs"))
        watch([folder.runs], ui.navigate.reload)
        return
    form = Form(folder.options)
    with line().classes("model"):
        model = form.select("model", "Model", _MODELS, "auto", "wide")
        reduce = form.bind("reduce", ui.checkbox(value=False, text="Drop the terms with p above 0.10"), "Drop terms")
        reduce.bind_visibility_from(model, "value", lambda name: name == "quadratic" or reduce.value)
        if "compare" in options:
            form.bind("compare", ui.checkbox("Compare all four models"), "Compare")
    Result(folder.path / key, "Fitting", partial(folder.inputs, *options), work, draw, automatic=True)


def first_steps(folder: StudyFolder) -> tuple[str, str] | None:
    """What is missing before a fit, and what to do about it."""
    if not folder.runs.exists():
        return "There are no runs yet.", "Plan the first round"
    with suppress(InputError):
        if waiting_rows(folder.read_study(), read_sheet(folder.runs)).all():
            return "The runs are planned, and no result is in yet.", "Enter results"
    return None


def results_tab(folder: StudyFolder) -> None:
    fitted_tab(folder, "best recipe", partial(_report, folder), partial(_draw, folder), "compare")


def _report(folder: StudyFolder, progress: Progress) -> tuple[Fit, Report]:
    fit, compare = folder.fit(), read_json(folder.options).get("compare", False)
    return fit, outcome_report(analyse(fit, 0, compare=compare, progress=progress))


def _draw(folder: StudyFolder, made: tuple[Fit, Report]) -> None:
    fit, report = made
    first, *rest = report.sections
    show_sections([first, *(replace(each, folded=False) for each in rest if each.title in _BEFORE_PLANNING)])
    plan = partial(next_round_form, folder)
    if waiting := len(fit.runs.planned):
        draw_when_unfolded("Next round", f"The sheet still has {counted(waiting, 'run')} without a result.", plan)
    elif answer(fit).is_confirmed:
        draw_when_unfolded("Next round", "None is needed: the recipe is confirmed.", plan)
    else:
        with panel("Next round"):
            plan()
    show_sections(each for each in rest if each.title not in _BEFORE_PLANNING)
    _take_away(folder, fit, report)


def _take_away(folder: StudyFolder, fit: Fit, report: Report) -> None:
    def export(progress: Progress) -> bytes:
        from fermpilot.report.export import export_report

        return zipped(partial(export_report, _report(folder, progress)[1]))

    def offer(archive: bytes) -> None:
        name = f"{folder.name}-paper.zip"
        button(f"Download {name}", partial(ui.download.content, archive, name), "download", main=True)

    with panel("Take it away", "For a paper: the tables as a workbook, the figures as SVG, captions and methods."):
        with line():
            button("Download the report", partial(download_report, report, f"{folder.name}-report"), "download")
            button("Make the tables and figures", lambda: paper.start(), "auto_graph")
            if fit.study.profiles:
                best = schedule_table(fit.study, answer(fit).recipe.iloc[0])
                units = {each.name: each.unit for each in fit.study.profiles}
                button("Best schedule", partial(download_table, best, f"{folder.name}-best.csv", units), "download")
        paper = Result(folder.path / "paper", "Drawing the figures", partial(folder.inputs, "compare"), export, offer)
