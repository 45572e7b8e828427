"""The third tab: type in an assay of the running batch, and get the next feed."""

from nicegui import ui

from fermpilot.app.fermenter.folder import FermenterFolder
from fermpilot.app.fermenter.settings import boxes, control_arguments, numbers, settings_panel
from fermpilot.app.grid import FileGrid
from fermpilot.app.notices import tell
from fermpilot.app.widgets import Status, button, drop_zone, field, line, panel, show_sections, watch
from fermpilot.app.workspace import keep_upload
from fermpilot.control.advice import Advice, advise
from fermpilot.dynamics.model import load_model
from fermpilot.parallel import Progress
from fermpilot.report.control import advice_report
from fermpilot.tables.columns import reading_notes, require_column
from fermpilot.tables.editing import add_row, save_for_editing, typed_cells, typed_number
from fermpilot.tables.reading.reader import read_table


def running_tab(folder: FermenterFolder) -> None:
    _Running(folder)


class _Running:
    def __init__(self, folder: FermenterFolder) -> None:
        self._folder = folder
        hint = "Fill in what is new: an assay with the hour at which it was drawn, or a feed with the hour it was set."
        with panel("New entry", hint):
            with line():
                self._boxes = {name: field(ui.input(name), "medium") for name in typed_cells(folder.running).columns}
                button("Add, and get the next feed", self._add, main=True)
            with line():
                boxes(folder, "now_h", empty="the last entry's")
                boxes(folder, "next_assay_h")
            self._status = Status()
        self._advice = ui.element("div")
        with panel("The batch so far", "Click a cell to correct it. A feed holds until the next one."):
            self._grid = FileGrid(folder.running, lambda: read_table(folder.running))
            with line():
                button("Start a new batch", self._start_again, "restart_alt")
                ui.label("A copy of this table is kept.").classes("hint")
            drop_zone("Or drop this batch's table", self._take, lambda _: ui.navigate.reload())
        settings_panel(folder)
        self._accept = watch([folder.running, folder.schedule, folder.form, folder.model], self._refresh, at_once=True)

    async def _add(self) -> None:
        with self._status.catching():
            first, *others = self._boxes
            given = [first, *(name for name in others if self._boxes[name].value.strip())]
            add_row(self._folder.running, {name: typed_number(self._boxes[name].value, name) for name in given})
            self._folder.remember(now_h="")
            for box in self._boxes.values():
                box.set_value("")
            self._grid.reload()
            await self._refresh()

    def _advise(self, _: Progress) -> Advice:
        folder = self._folder
        model, schedules = folder.load()
        options = control_arguments(folder) | numbers(folder, "now_h", "next_assay_h")
        table = read_table(folder.running)
        assayed = table.dropna(subset=require_column(table, model.columns.output))
        trusted = [hour for hour in folder.typed().get("trusted", ()) if hour in assayed.iloc[:, 0].to_numpy()]
        return advise(model, table, schedules.biomass, reference=schedules.feed, trust=trusted, **options)

    async def _refresh(self) -> None:
        self._accept()
        self._advice.clear()
        if typed_cells(self._folder.running).empty:
            self._status.show("No entries yet. Start with hour 0 and the feed then, which may be 0.", "hint")
        elif advice := await self._status.work("Working out the feed", self._advise):
            with self._advice.clear():
                show_sections(advice_report(advice).sections)
            with self._status, line():
                for hour in advice.set_aside:
                    button(f"The assay at {hour:g} h is right: use it", lambda hour=hour: self._trust(hour))  # type: ignore[misc]

    def _trust(self, hour: float) -> None:
        self._folder.remember(trusted=[*self._folder.typed().get("trusted", ()), hour])

    def _forget_times(self) -> None:
        self._folder.remember(trusted=[], now_h="", next_assay_h="")

    def _start_again(self) -> None:
        with self._status.catching():
            self._folder.start_batch(load_model(self._folder.model))
            self._forget_times()
            ui.navigate.reload()

    def _take(self, name: str, content: bytes, _: Progress) -> object:
        table = read_table(keep_upload(self._folder.path, name, content))
        tell(reading_notes(table))
        table.insert(0, time := require_column(table, "time_h"), table.pop(time))
        self._forget_times()
        return save_for_editing(table, self._folder.running)
