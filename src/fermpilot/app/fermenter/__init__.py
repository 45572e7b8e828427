"""The Fermenter pages."""

from pathlib import Path, PurePosixPath

from nicegui import ui

from fermpilot.app.fermenter.batches import DROP_HERE, batches_tab
from fermpilot.app.fermenter.compare import compare_tab
from fermpilot.app.fermenter.example import fill_example
from fermpilot.app.fermenter.folder import FermenterFolder
from fermpilot.app.fermenter.mapping import mapping_panel
from fermpilot.app.fermenter.model import migrate, model_tab
from fermpilot.app.fermenter.plan import plan_tab
from fermpilot.app.fermenter.rehearse import rehearse_tab
from fermpilot.app.fermenter.running import running_tab
from fermpilot.app.folders import folder_page, saved_folders
from fermpilot.app.frame import frame, link_to
from fermpilot.app.saved import read_json
from fermpilot.app.status import start_button
from fermpilot.app.uploads import files_zone
from fermpilot.app.widgets import choice, empty_state
from fermpilot.app.workspace import Workspace

_TITLES = {
    "batches": "1. Batches",
    "compare": "2. Compare",
    "model": "3. Model",
    "plan": "4. Plan",
    "rehearse": "5. Rehearse",
    "running": "6. Running batch",
}
_FROM_BATCHES = {"compare": compare_tab, "model": model_tab}
_FROM_MODEL = {"plan": plan_tab, "rehearse": rehearse_tab, "running": running_tab}


def page(workspace: Workspace, name: str, tab: str) -> None:
    def draw(path: Path, tab: str) -> None:
        migrate(folder := FermenterFolder(path))
        if tab == "batches" and (exports := read_json(folder.mapping).get("exports")):
            mapping_panel(folder, path / exports)
        elif tab == "batches":
            batches_tab(folder, workspace)
        elif tab in _FROM_MODEL and folder.model.exists():
            _FROM_MODEL[tab](folder)
        elif not folder.batches.exists():
            empty_state("This needs batches first.", "Go to the batches", folder.link("batches"))
        elif tab in _FROM_BATCHES:
            _FROM_BATCHES[tab](folder)
        else:
            empty_state("This needs a model first.", "Go to the model", folder.link("model"))

    if name:
        folder_page(workspace, "fermenter", name, _TITLES, tab, draw)
    else:
        _start(workspace)


def _start(workspace: Workspace) -> None:
    def from_files(files: dict[str, bytes]) -> str:
        def fill(path: Path) -> None:
            folder = FermenterFolder(path)
            folder.add(folder.receive(files))

        return link_to("fermenter", workspace.create("fermenter", Path(PurePosixPath(min(files)).parts[0]).stem, fill))

    def example() -> str:
        return link_to("fermenter", workspace.create("fermenter", "simulated-lysozyme", fill_example), "model")

    subtitle = "Compare them, plan and rehearse the best feed, and get advice on the next."
    with frame("fermenter", "Learn from past batches", subtitle):
        with ui.element("div").classes("choices"):
            with choice("play_circle", "See an example", "Nine simulated lysozyme batches, and a tenth under way."):
                start_button("Open the example", "Learning from the simulated batches", example, main=True)
            with choice(
                "table_view", "I have batches", "Instruments' exports and assay sheets, or one table with time_h."
            ):
                files_zone(DROP_HERE, from_files, ui.navigate.to)
        saved_folders("Your fermenters", workspace, "fermenter")
