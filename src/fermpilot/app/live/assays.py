"""Entering and retracting the assays of a live run."""

from functools import partial
from pathlib import Path
from typing import Any

from nicegui import ui

from fermpilot.app.status import Status
from fermpilot.app.widgets import button, field, line, on_enter, panel
from fermpilot.reactor.config.run import LiveRun
from fermpilot.reactor.entries import enter_assay, retract_assay
from fermpilot.tables.editing import typed_number
from fermpilot.tables.units import join_unit


class AssayForm:
    def __init__(self, journal: Path, run: LiveRun) -> None:
        self._journal, self.run = journal, run
        columns = run.model.columns
        kinds = {"biomass": join_unit(columns.output, run.biomass_unit)}
        if run.settings.assays.per_od is not None:
            kinds["od"] = "OD"
        with panel("Enter an assay", "Give the time at which the sample was drawn: now, 14:05 or 2024-03-28 14:05."):
            with line():
                self._kind = field(ui.select(kinds, label="Measured", value="biomass"), "medium")
                self._value = field(ui.input("Value"), "narrow")
                self._dilution = field(ui.input("Dilution", value="1"), "narrow")
                self._others = {
                    name: field(ui.input(join_unit(name, columns.unit(name)))) for name in columns.assayed[1:]
                }
                self._drawn = field(ui.input("Drawn at", value="now"))
                self._by_hour = ui.checkbox("in hours since inoculation").props("dense")
                boxes = [self._value, self._dilution, self._drawn, *self._others.values()]
                on_enter(boxes, button("Enter", self._enter, main=True))
            self._status, self._query = Status(), Status()
            with line():
                self._stored = field(ui.select({}, label="A stored assay"), "wide")
                button("Retract", self._retract, "undo")
        for box in (*boxes, self._kind, self._by_hour):
            box.on_value_change(self._query.clear)

    def offer(self, assays: dict[int, str]) -> None:
        if assays != self._stored.options:
            self._stored.set_options(dict(reversed(assays.items())))

    async def _enter(self) -> None:
        self._query.clear()
        with self._status.catching():
            sample: dict[str, Any] = {
                self._kind.value: typed_number(self._value.value, "The assay"),
                "dilution": typed_number(self._dilution.value, "The dilution"),
                "others": {name: typed_number(box.value, name) for name, box in self._others.items() if box.value},
            }
            if self._by_hour.value:
                await self._store(sample, hour=typed_number(self._drawn.value, "The hour"))
            else:
                await self._store(sample, at=self._drawn.value)

    async def _store(self, sample: dict[str, Any], **how: Any) -> None:
        assay = await self._status.work("Checking the assay", lambda: enter_assay(self._journal, **sample, **how))
        if assay is None:
            return
        if assay.number is None:
            self._query.show(f"{assay.echo}\n{assay.query}\nIt was not stored.")
            with self._query, line().classes("between"):
                button("It is right: store it", partial(self._store, sample, hour=assay.time_h, confirm=True))
            return
        self._status.show(f"Stored as assay {assay.number}: {assay.echo}", "done")
        for box in (self._value, *self._others.values()):
            box.value = ""
        self._drawn.value, self._by_hour.value = "now", False

    async def _retract(self) -> None:
        if (number := self._stored.value) is None:
            self._status.show("Choose the assay to retract.")
        elif sentence := await self._status.work("Retracting", lambda: retract_assay(self._journal, number)):
            self._status.show(sentence, "done")
