"""The page of one study or fermenter, and the list of them: undo, earlier versions, deleting and restoring."""

from collections.abc import Callable, Mapping
from datetime import datetime
from functools import partial
from pathlib import Path

from nicegui import ui

from fermpilot.app.changes import earlier_versions, last_change, restore, undo
from fermpilot.app.frame import frame, link_to, tabs
from fermpilot.app.jobs import MADE_FROM, jobs
from fermpilot.app.notices import tell
from fermpilot.app.status import Status
from fermpilot.app.widgets import ask, button, every, folded, line, panel
from fermpilot.app.workspace import Workspace


def folder_page(
    workspace: Workspace, area: str, name: str, titles: Mapping[str, str], tab: str, draw: Callable[[Path, str], object]
) -> None:
    """`draw` gets the folder and the tab, which is the first if `tab` is none of `titles`."""
    with frame(area, name), Status().catching():
        folder, tab = workspace.open(area, name), tab if tab in titles else next(iter(titles))
        _undo_bar(folder)
        tabs(area, name, titles, tab)
        draw(folder, tab)


def _undo_bar(folder: Path) -> None:
    def look() -> None:
        what = last_change(folder)
        back.set_text(f"Undo: {what}" if what else "Undo").set_enabled(bool(what))

    def go_back() -> None:
        with status.catching():
            undo(folder)
            ui.navigate.reload()

    def bring_back(copy: Path, path: Path) -> None:
        with status.catching():
            restore(copy, path)
            ui.navigate.reload()

    def show_versions() -> None:
        versions = {copy: path for copy, path in earlier_versions(folder).items() if path.name != MADE_FROM}
        with ui.dialog(value=True), ui.card().classes("report question"):
            ui.label("Restoring a file keeps the present one here too." if versions else "Nothing was replaced yet.")
            for copy, path in versions.items():
                with line().classes("listed"):
                    ui.label(f"{path.name}, replaced {datetime.fromtimestamp(copy.stat().st_mtime):%d %b %H:%M:%S}")
                    button("Restore", partial(bring_back, copy, path))

    with line().classes("undo"):
        back = button("Undo", go_back, "undo").props("flat")
        button("Earlier versions", show_versions, "history").props("flat")
        every(0.5, look)
    status = Status()


def saved_folders(title: str, workspace: Workspace, area: str) -> None:
    async def delete(name: str) -> None:
        if await ask(f"Delete {name}, with all its results? It can be restored from this page.", "Delete"):
            with status.catching():
                for key in [key for key in jobs if key.parent == workspace.open(area, name)]:
                    jobs.pop(key).stop()
                tell([f"{name} is kept as {workspace.move(area, name, workspace.deleted)}"])
                ui.navigate.reload()

    def bring_back(name: str) -> None:
        with status.catching():
            ui.navigate.to(link_to(area, workspace.deleted.move(area, name, workspace).name))

    status = Status()
    if names := workspace.names(area):
        with panel(title), ui.element("div"):
            for name in names:
                with line().classes("listed"):
                    ui.link(name, link_to(area, name))
                    button("Delete", partial(delete, name), "delete_outline").props("flat dense")
    if names := workspace.deleted.names(area):
        with folded("Deleted", ", ".join(names)), ui.element("div"):
            for name in names:
                with line().classes("listed"):
                    ui.label(name)
                    button("Restore", partial(bring_back, name), "restore_from_trash").props("flat dense")
