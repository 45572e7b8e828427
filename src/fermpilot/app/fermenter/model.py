"""The first tab: say what each column is, identify the model, and see its forecasts of left-out batches."""

from typing import Any

from nicegui import ui

from fermpilot.app.fermenter.folder import FermenterFolder
from fermpilot.app.widgets import Status, button, drop_zone, field, line, panel, show_report, watch
from fermpilot.dynamics.model import load_model
from fermpilot.errors import InputError
from fermpilot.parallel import Progress
from fermpilot.report.dynamics import model_report
from fermpilot.report.page import Report
from fermpilot.tables.columns import find_column, role_column
from fermpilot.tables.reading.reader import read_table

_PARTS = {
    "output": "Biomass",
    "feed": "Feed to control",
    "others": "Other inputs",
    "substrate": "Substrate assays",
    "volume": "Volume",
    "signals": "Online signals",
}
_SEVERAL = ("others", "signals")


def model_tab(folder: FermenterFolder) -> None:
    async def show_batches() -> None:
        if (table := await status.work("Reading the batches", lambda _: read_table(folder.batches))) is not None:
            with columns.clear():
                _columns(folder, table)

    def read_report(_: Progress) -> Report | None:
        return model_report(load_model(folder.model)) if folder.model.exists() else None

    async def show_model() -> None:
        results.clear()
        if report := await report_status.work("Drawing the forecasts", read_report):
            with results:
                show_report(report, folder.path / "model.html")

    with panel("Past batches"):
        status, columns = Status(), ui.element("div").classes("stack")
    report_status, results = Status(), ui.element("div")
    with panel("More batches?", "The file replaces the batches and their model. Copies of both are kept."):
        drop_zone("Drop a batches table, or click", lambda name, content, _: folder.take_batches(name, content), str)
    watch([folder.batches], show_batches, at_once=True)
    watch([folder.model], show_model, at_once=True)


def _columns(folder: FermenterFolder, table: Any) -> None:
    def identify(progress: Progress) -> object:
        chosen = {part: select.value for part, select in selects.items()}
        if not (chosen["output"] and chosen["feed"]):
            raise InputError("Choose the column with the biomass, and the one with the feed.")
        inputs = [chosen.pop("feed"), *(chosen.pop("others") or ())]
        return folder.identify(progress, inputs=inputs, **chosen)

    batch = role_column(table, "batch")
    ignored = (batch, find_column(table, "time_h"))
    names = [name for name in table.select_dtypes("number").columns if name not in ignored]
    count = table[batch].nunique() if batch else 1
    ui.label(f"{count} batches in {len(table):,} rows. Only the biomass and the feed are needed.").classes("hint")
    typed = {"output": find_column(table, "biomass"), "feed": find_column(table, "feed")} | folder.typed()
    selects = {}
    with line():
        for part, label in _PARTS.items():
            value = typed.get(part)
            if part in _SEVERAL:
                value = [name for name in value or () if name in names]
            elif value not in names:
                value = None
            select = ui.select(names, label=label, value=value, multiple=part in _SEVERAL, clearable=True)
            select.on_value_change(lambda event, part=part: folder.remember(**{part: event.value}))
            selects[part] = field(select, "medium")
    with line():
        button("Identify the model", lambda: status.work("Learning from the batches", identify), main=True)
    status = Status()
