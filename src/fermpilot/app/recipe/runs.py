"""The second tab: plan the first round, then take the sheet to the bench or type results in."""

from contextlib import suppress
from functools import partial

import pandas as pd
from nicegui import ui

from fermpilot._wording import counted
from fermpilot.app.blocks import download_table, show_blocks, zipped
from fermpilot.app.cells import Kind
from fermpilot.app.changes import change, last_change
from fermpilot.app.grid import FileGrid
from fermpilot.app.jobs import changed, recorded
from fermpilot.app.recipe.folder import StudyFolder
from fermpilot.app.recipe.planning import first_round_form
from fermpilot.app.result import OldMark
from fermpilot.app.uploads import drop_zone
from fermpilot.app.watching import follow, watch
from fermpilot.app.widgets import ask, button, empty_state, line, panel
from fermpilot.errors import InputError
from fermpilot.recipe.files.plate_map import plate_map
from fermpilot.recipe.files.schedules import write_schedules_of
from fermpilot.recipe.files.upkeep import check_sheet, lost_results, new_run, open_round, read_sheet, waiting_rows
from fermpilot.recipe.runs.replicates import result_columns
from fermpilot.recipe.runs.table import read_recipes
from fermpilot.report.page import Table
from fermpilot.tables.editing import number_or_text, typed_cells

_HINT = (
    "Type or paste; each cell is saved at once. Leave a lost flask blank, write <LOD for below detection, "
    "and put x under exclude to leave a run out."
)


def runs_tab(folder: StudyFolder) -> None:
    if has_runs := folder.runs.exists():
        _Sheet(folder)
    else:
        follow([folder.study, folder.draft], partial(_first_round, folder))
    watch([folder.runs], lambda: ui.navigate.reload() if folder.runs.exists() != has_runs else None)


def _first_round(folder: StudyFolder) -> None:
    try:
        folder.read_study()
    except InputError as error:
        empty_state(str(error), "Go to the factors", folder.link("study"))
        return
    with panel("Plan the first round"):
        first_round_form(folder)
    with panel("Or start from runs that you have"):
        _drop_zone(folder, "Drop a spreadsheet, or click")


class _Sheet:
    def __init__(self, folder: StudyFolder) -> None:
        self._folder = folder
        self._keep_in_step()
        self._mark = OldMark("The plan", self._plan_again)
        with panel("Runs", _HINT):
            self._grid = FileGrid(folder.runs, self._check, self._kinds, self._new_run, "run", self._keep_in_step)
        with self._grid.buttons:
            ui.space()
            button("Excel sheet", partial(self._download, ".xlsx"), "download")
            button("CSV", partial(self._download, ".csv"), "download")
            button("See the best recipe", lambda: ui.navigate.to(folder.link("results")), main=True)
        follow(folder.files, self._bench)
        watch([folder.study, folder.draft], self._follow_study)
        with panel(
            "Filled it in elsewhere?", "The file replaces this table. You are asked first if a result would go."
        ):
            _drop_zone(folder, "Drop the filled-in sheet, or click")

    def _check(self) -> None:
        check_sheet(self._folder.read_study(), self._folder.runs)

    def _follow_study(self) -> None:
        self._keep_in_step()
        self._grid.reload()

    def _keep_in_step(self) -> None:
        """What follows from a change is undone with it. The grid tells of any fault."""
        path = self._folder.path
        with suppress(InputError), change(path, last_change(path) or "update the run sheet", typing=True):
            self._folder.keep_in_step()

    def _kinds(self) -> dict[str, Kind]:
        study, sheet = self._folder.read_study(), read_sheet(self._folder.runs)
        kinds: dict[str, Kind] = {each.name: each.categories or float for each in study.space.factors}
        kinds |= {each.name: float for each in study.measured} | dict.fromkeys(("plate", "well"), str)
        return {column: kind for name, kind in kinds.items() for column in result_columns(sheet, name)}

    def _new_run(self, cells: pd.DataFrame) -> dict[str, object]:
        return new_run(self._folder.read_study(), cells)

    def _outdated(self) -> list[str]:
        """What has changed since the last round was planned, unless its results are coming in."""
        names = changed(recorded(self._folder.runs), self._folder.plan_inputs())
        return names if names and open_round(self._folder.read_study(), read_sheet(self._folder.runs)).any() else []

    async def _download(self, suffix: str) -> None:
        with self._grid.status.catching():
            is_old = bool(self._outdated())
            if not is_old or await ask("This plan was made for an earlier version of the study.", "Download it anyway"):
                name = f"{self._folder.name}{'-old-plan' if is_old else ''}{suffix}"
                download_table(typed_cells(self._folder.runs).map(number_or_text), name)

    async def _plan_again(self) -> None:
        folder = self._folder
        with self._grid.status.catching():
            runs = counted(open_round(folder.read_study(), read_sheet(folder.runs)).sum(), "run")
            if await ask(f"Take the last round's {runs} off the sheet, and plan it anew?", "Plan it anew"):
                with change(folder.path, "take off the planned round"):
                    folder.discard_open_round()
                ui.navigate.to(folder.link("results" if folder.runs.exists() else "runs"))

    def _bench(self) -> None:
        with suppress(InputError):  # the grid tells of it
            self._mark.show(self._outdated())
            study, sheet = self._folder.read_study(), read_sheet(self._folder.runs)
            if not (waiting := waiting_rows(study, sheet)).any():
                return
            plates = sheet.get("plate", pd.Series(index=sheet.index))
            wells = plate_map(study, sheet[plates.isin(plates[waiting])])
            is_open = open_round(study, sheet).any()
            if wells is None and not study.profiles and not is_open:
                return
            with panel("At the bench", f"{counted(waiting.sum(), 'run')} to make or to measure."):
                show_blocks([] if wells is None else [Table(wells, "The run in each well")])
                with line():
                    if wells is not None:
                        button(
                            "Plate map", partial(download_table, wells, f"{self._folder.name}-plates.xlsx"), "download"
                        )
                    if study.profiles:
                        button("Schedules", partial(self._download_schedules, sheet[waiting]), "download")
                    if is_open:
                        button("Plan this round anew", self._plan_again, "replay")

    def _download_schedules(self, rows: pd.DataFrame) -> None:
        with self._grid.status.catching():
            study = self._folder.read_study()
            archive = zipped(partial(write_schedules_of, study, read_recipes(study, rows)))
            ui.download.content(archive, f"{self._folder.name}-schedules.zip")


def _drop_zone(folder: StudyFolder, label: str) -> None:
    async def take(table: pd.DataFrame) -> None:
        try:
            study = folder.read_study()
            lost = lost_results(study, read_recipes(study, folder.runs), table) if folder.runs.exists() else 0
            question = f"This file lacks or changes {counted(lost, 'result')} of the present table." if lost else ""
        except InputError:
            question = "The present table has a fault, so its results can't be compared with this file's."
        if not question or await ask(question, "Replace the table"):
            with change(folder.path, "replace the runs"):
                folder.save_runs(table)
                folder.keep_in_step()

    drop_zone(label, folder.read_upload, take)
