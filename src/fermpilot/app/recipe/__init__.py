"""The Recipe pages."""

from pathlib import Path

from nicegui import ui

from fermpilot.app.frame import frame, link_to, tabs
from fermpilot.app.recipe.folder import StudyFolder
from fermpilot.app.recipe.profiler import profiler_tab
from fermpilot.app.recipe.results import results_tab
from fermpilot.app.recipe.runs import runs_tab
from fermpilot.app.recipe.study import study_tab
from fermpilot.app.widgets import Status, choice, drop_zone, field, saved_work, start_button
from fermpilot.app.workspace import Workspace
from fermpilot.data import ITURIN
from fermpilot.parallel import Progress

_TABS = {
    "study": ("1. Factors", study_tab),
    "runs": ("2. Runs", runs_tab),
    "results": ("3. Best recipe", results_tab),
    "profiler": ("4. Profiler", profiler_tab),
}


def page(workspace: Workspace, name: str, tab: str) -> None:
    if not name:
        _start(workspace)
        return
    with frame("recipe", name), Status().catching():
        folder = StudyFolder(workspace.open("recipe", name))
        tab = tab if tab in _TABS else "runs" if folder.runs.exists() else "study"
        tabs("recipe", name, {key: title for key, (title, _) in _TABS.items()}, tab)
        _TABS[tab][1](folder)


def _start(workspace: Workspace) -> None:
    def from_file(file_name: str, content: bytes, name: str, tab: str) -> str:
        created = workspace.create("recipe", name, lambda path: StudyFolder(path).take_runs(file_name, content))
        return link_to("recipe", created, tab)

    def example(_: Progress) -> str:
        content = (ITURIN / "design_runs_as_typed.csv").read_bytes()
        return from_file("iturin.csv", content, "iturin-example", "results")

    def blank(_: Progress) -> str:
        return link_to("recipe", workspace.create("recipe", new_name.value or "study", lambda path: None))

    with frame("recipe", "Find the best recipe", "Start a study in one of three ways."):
        with ui.element("div").classes("choices"):
            with choice("play_circle", "See an example", "Ten flasks of iturin A, from Peng et al. 2014."):
                start_button("Open the example", "Opening", example, main=True)
            with choice("table_view", "I have results", "CSV or xlsx: a row for each run, with the result last."):
                drop_zone(
                    "Drop a spreadsheet, or click",
                    lambda name, content, _: from_file(name, content, Path(name).stem, "study"),
                    ui.navigate.to,
                )
            with choice("edit_note", "I'm just starting", "Enter the factors, and get a sheet of first runs."):
                new_name = field(ui.input("Name of the study")).style("width: 100%")
                start_button("Enter factors", "Starting", blank)
        saved_work("Your studies", "recipe", workspace.names("recipe"))
