"""The Fermenter pages."""

from pathlib import Path

from nicegui import ui

from fermpilot.app.fermenter.folder import FermenterFolder
from fermpilot.app.fermenter.model import model_tab
from fermpilot.app.fermenter.rehearse import rehearse_tab
from fermpilot.app.fermenter.running import running_tab
from fermpilot.app.frame import frame, link_to, tabs
from fermpilot.app.widgets import Status, choice, drop_zone, empty_state, saved_work, start_button
from fermpilot.app.workspace import Workspace
from fermpilot.parallel import Progress

_TABS = {
    "model": ("1. Model", model_tab),
    "rehearse": ("2. Rehearse", rehearse_tab),
    "running": ("3. Running batch", running_tab),
}


def page(workspace: Workspace, name: str, tab: str) -> None:
    if not name:
        _start(workspace)
        return
    with frame("fermenter", name), Status().catching():
        folder = FermenterFolder(workspace.open("fermenter", name))
        tab = tab if tab in _TABS else "model"
        tabs("fermenter", name, {key: title for key, (title, _) in _TABS.items()}, tab)
        if tab == "model" or folder.model.exists():
            _TABS[tab][1](folder)
        else:
            empty_state("This needs a model first.", "Go to the model", link_to("fermenter", name))


def _start(workspace: Workspace) -> None:
    def from_file(file_name: str, content: bytes, _: Progress) -> str:
        name = workspace.create(
            "fermenter", Path(file_name).stem, lambda path: FermenterFolder(path).take_batches(file_name, content)
        )
        return link_to("fermenter", name)

    def example(progress: Progress) -> str:
        name = workspace.create(
            "fermenter", "simulated-lysozyme", lambda path: FermenterFolder(path).fill_example(progress)
        )
        return link_to("fermenter", name)

    with frame(
        "fermenter", "Learn from past batches", "A model forecasts biomass, rehearses a set point and advises the feed."
    ):
        with ui.element("div").classes("choices"):
            with choice("play_circle", "See an example", "Nine simulated lysozyme batches, and a tenth under way."):
                start_button("Open the example", "Learning from the simulated batches", example, main=True)
            with choice(
                "table_view", "I have batches", "CSV or xlsx with the columns batch, time_h, feed and biomass."
            ):
                drop_zone("Drop a batches table, or click", from_file, ui.navigate.to)
        saved_work("Your fermenters", "fermenter", workspace.names("fermenter"))
