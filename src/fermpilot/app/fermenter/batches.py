"""The first tab: the past batches, and ways to add to them and take from them."""

from functools import partial
from pathlib import Path

import pandas as pd
from nicegui import ui

from fermpilot._wording import series
from fermpilot.app.blocks import show_blocks
from fermpilot.app.changes import change
from fermpilot.app.fermenter.folder import FermenterFolder
from fermpilot.app.grid import FileGrid
from fermpilot.app.result import Result
from fermpilot.app.status import Status
from fermpilot.app.uploads import files_zone
from fermpilot.app.widgets import ask, button, draw_when_unfolded, field, line, panel
from fermpilot.app.workspace import Workspace
from fermpilot.errors import InputError
from fermpilot.reactor.history import read_history
from fermpilot.report.page import Table
from fermpilot.tables.batches import batch_names, overview, without_batches
from fermpilot.tables.editing import save_for_editing
from fermpilot.tables.outputs import retire

DROP_HERE = "Drop a folder or files, or click"
_LARGEST_GRID_BYTES = 1_000_000


async def may_add(folder: FermenterFolder, table: pd.DataFrame) -> bool:
    known = batch_names(folder.read_batches()) if folder.batches.exists() else []
    again = [name for name in batch_names(table) if name in known]
    return not again or bool(await ask(f"The past batches already hold {series(again)}.", "Replace"))


def batches_tab(folder: FermenterFolder, workspace: Workspace) -> None:
    async def add(more: pd.DataFrame | Path) -> None:
        if isinstance(more, Path) or await may_add(folder, more):
            with change(folder.path, "drop exports" if isinstance(more, Path) else "add batches"):
                folder.add(more)
            ui.navigate.reload()

    def from_journal() -> pd.DataFrame:
        if run.value is None:
            raise InputError("Choose the run's journal.")
        history = read_history(journals[run.value])
        if history.running:
            raise InputError("That run has not finished: its controller is still running.")
        table = history.batches()
        table.attrs.update(units=dict(history.run.model.columns.units), source=run.value)
        return table

    async def add_run() -> None:
        if (table := await status.work("Reading the journal", from_journal)) is not None:
            with status.catching():
                await add(table)

    if folder.batches.exists():
        read, draw = lambda _: folder.read_batches(), partial(_past, folder)
        Result(folder.path / "batches", "Reading", lambda: {"the batches": folder.batches}, read, draw, automatic=True)
        draw_when_unfolded("Every row", "to correct a value, or to delete rows", lambda: _rows(folder))
    with panel("Add batches", "Instruments' exports with their assay sheets, or a table with time_h. The rest stay."):
        files_zone(DROP_HERE, folder.receive, add)
        if journals := workspace.find("*.journal"):
            with line():
                run = field(ui.select(list(journals), label="Or a finished control run"), "wide")
                button("Add this run", add_run)
        status = Status()


def _rows(folder: FermenterFolder) -> None:
    if folder.batches.stat().st_size > _LARGEST_GRID_BYTES:
        ui.label("This table is too large for a page. Download it, correct it, and drop it in again.")
    else:
        FileGrid(folder.batches, folder.read_batches)


def _past(folder: FermenterFolder, table: pd.DataFrame) -> None:
    async def delete() -> None:
        with status.catching():
            if not chosen.value:
                raise InputError("Choose the batches to delete.")
            if await ask(f"Delete {series(chosen.value)}, with all the readings? This can be undone.", "Delete"):
                with change(folder.path, f"delete {series(chosen.value, 2)}"):
                    rest = without_batches(folder.read_batches(), chosen.value)
                    if len(rest):
                        save_for_editing(rest, folder.batches)
                    else:
                        retire(folder.batches)
                ui.navigate.reload()

    def download() -> None:
        ui.download.content(folder.batches.read_bytes(), f"{folder.name}-batches.csv")

    names = batch_names(table)
    with panel(f"Past batches: {len(names)}", "How many values each column has in each batch."):
        show_blocks([Table(overview(table))])
        with line():
            button("Compare them", lambda: ui.navigate.to(folder.link("compare")), main=True)
            button("Download the table", download, "download")
            chosen = field(ui.select(names, label="Batches to delete", multiple=True), "broad")
            button("Delete", delete, "delete_outline")
        status = Status()
