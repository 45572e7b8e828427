"""The Recipe pages."""

from importlib.resources import files
from pathlib import Path

from nicegui import ui

from fermpilot.app.folders import folder_page, saved_folders
from fermpilot.app.frame import frame, link_to
from fermpilot.app.recipe.folder import StudyFolder
from fermpilot.app.recipe.profiler import profiler_tab
from fermpilot.app.recipe.results import results_tab
from fermpilot.app.recipe.runs import runs_tab
from fermpilot.app.recipe.study import study_tab
from fermpilot.app.status import start_button
from fermpilot.app.uploads import drop_zone
from fermpilot.app.widgets import choice, field
from fermpilot.app.workspace import Workspace
from fermpilot.data import ITURIN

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
    has_runs = name in workspace.names("recipe") and StudyFolder(workspace.open("recipe", name)).runs.exists()
    ui.add_css((files(__package__) / "style.css").read_text(encoding="utf-8"))
    # A box is saved when it is left, and a reload must count as leaving it.
    ui.add_body_html('<script>addEventListener("beforeunload", () => document.activeElement.blur())</script>')
    titles, tab = {key: title for key, (title, _) in _TABS.items()}, tab or ("runs" if has_runs else "study")
    folder_page(workspace, "recipe", name, titles, tab, lambda path, tab: _TABS[tab][1](StudyFolder(path)))


def _start(workspace: Workspace) -> None:
    def from_file(file_name: str, content: bytes, name: str, tab: str) -> str:
        created = workspace.create("recipe", name, lambda path: StudyFolder(path).start_from(file_name, content))
        return link_to("recipe", created, tab)

    def example() -> str:
        content = (ITURIN / "design_runs_as_typed.csv").read_bytes()
        return from_file("iturin.csv", content, "iturin-example", "results")

    def blank() -> str:
        return link_to("recipe", workspace.create("recipe", new_name.value or "study", lambda path: None))

    with frame("recipe", "Find the best recipe", "Start a study in one of three ways."):
        with ui.element("div").classes("choices"):
            with choice("play_circle", "See an example", "Ten flasks of iturin A, from Peng et al. 2014."):
                start_button("Open the example", "Opening", example, main=True)
            with choice("table_view", "I have results", "CSV or xlsx: a row for each run, with the result last."):
                drop_zone(
                    "Drop a spreadsheet, or click",
                    lambda name, content: from_file(name, content, Path(name).stem, "study"),
                    ui.navigate.to,
                )
            with choice("edit_note", "I'm just starting", "Enter the factors, and get a sheet of first runs."):
                new_name = field(ui.input("Name of the study")).style("width: 100%")
                start_button("Enter factors", "Starting", blank)
        saved_folders("Your studies", workspace, "recipe")
