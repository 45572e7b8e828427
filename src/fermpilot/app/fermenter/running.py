"""The last tab: type in an assay of the running batch, get the next feed, and add the finished batch to the past."""

from functools import partial
from typing import NamedTuple

import pandas as pd
from nicegui import ui

from fermpilot._wording import series
from fermpilot.app.blocks import show_sections
from fermpilot.app.cells import fault
from fermpilot.app.changes import change
from fermpilot.app.fermenter import entries, setpoint
from fermpilot.app.fermenter.batches import may_add
from fermpilot.app.fermenter.folder import FermenterFolder
from fermpilot.app.fermenter.model import mark_old_model
from fermpilot.app.fermenter.settings import control_arguments, control_inputs, settings_panel
from fermpilot.app.form import Form, typed_numbers
from fermpilot.app.grid import FileGrid
from fermpilot.app.jobs import Inputs
from fermpilot.app.result import Result
from fermpilot.app.status import Status
from fermpilot.app.uploads import drop_zone
from fermpilot.app.widgets import ask, button, field, line, on_enter, panel
from fermpilot.control.advice import advise
from fermpilot.errors import InputError
from fermpilot.parallel import Progress
from fermpilot.report.control import advice_report
from fermpilot.report.page import Report
from fermpilot.tables.batches import with_names
from fermpilot.tables.columns import require_column
from fermpilot.tables.editing import save_for_editing, typed_cells, typed_number, with_decimal_point
from fermpilot.tables.files import read_text
from fermpilot.tables.reading.reader import read_table
from fermpilot.tables.units import join_unit

_CORRECTION, _REPLICATE = "A correction", "A replicate"


class _Advice(NamedTuple):
    report: Report
    queried: list[entries.Assay]
    trusted: list[entries.Assay]


def running_tab(folder: FermenterFolder) -> None:
    setpoint.follow_model(folder)
    entries.migrate_trust(folder)
    mark_old_model(folder)
    form = Form(folder.form)
    _new_entry(folder, form)
    _advice(folder)
    _so_far(folder)
    settings_panel(folder, form)


def _new_entry(folder: FermenterFolder, form: Form) -> None:
    async def add() -> None:
        with status.catching():
            hour = typed_number(boxes["time_h"].value, "The hour")
            texts = {name: boxes[name].value.strip() for name in names if boxes[name].value.strip()}
            if not texts:
                raise InputError("Give at least one value for that hour.")
            for name in texts.keys() - columns.categories.keys():
                if problem := fault(texts[name], float):
                    raise InputError(f"{name}: {problem}")
                texts[name] = with_decimal_point(texts[name])
            held = {name: found for name in texts if (found := entries.held_at(folder, hour, name))}
            if held:
                earlier = series(f"{name} {series(found)}" for name, found in held.items())
                answers = [_CORRECTION] if held.keys() & set(columns.inputs) else [_CORRECTION, _REPLICATE]
                if not (answer := await ask(f"At {hour:g} h there is already {earlier}. What is this?", *answers)):
                    return
                held = held if answer == _CORRECTION else {}
            with change(folder.path, f"add the entry at {hour:g} h"):
                entries.add_entry(folder, hour, texts, list(held))
            for box in boxes.values():
                box.value = ""
            boxes["time_h"].run_method("focus")

    columns = folder.read_model().columns
    names = (*columns.measured, *columns.inputs)
    hint = "Start with hour 0, and each feed and condition then. Enter an assay at the hour that it was drawn."
    with panel("New entry", hint):
        with line():
            labels = {"time_h": "Hour"} | {name: join_unit(name, columns.unit(name)) for name in names}
            boxes = {name: field(ui.input(label), "medium") for name, label in labels.items()}
            on_enter(boxes.values(), button("Add, and get the next feed", add, main=True))
        with line():
            form.box("now_h", entries.TIMES["now_h"], "the last entry's")
            form.box("next_assay_h", entries.TIMES["next_assay_h"])
        status = Status()


def _advice(folder: FermenterFolder) -> None:
    def inputs() -> Inputs:
        typed = folder.typed("trusted", *entries.TIMES)
        return {**control_inputs(folder), "the entries": folder.running, "the options": typed}

    def work(_: Progress) -> _Advice | None:
        if typed_cells(folder.running).empty:
            return None
        given, trusted = control_arguments(folder) | typed_numbers(folder.form, entries.TIMES), entries.trusted(folder)
        advice = advise(folder.read_model(), folder.running, trust=[hour for hour, _ in trusted], **given)
        return _Advice(advice_report(advice), [entries.assay_at(folder, hour) for hour in advice.set_aside], trusted)

    def trust(assay: entries.Assay, trusting: bool) -> None:
        with change(folder.path, f"{'trust' if trusting else 'doubt'} the assay at {assay[0]:g} h"):
            entries.set_trust(folder, assay, trusting)

    def draw(advice: _Advice) -> None:
        with ui.element("div").classes("stack between"):
            for hour, texts in advice.queried:
                with line().classes("problem"):
                    ui.label(f"The assay at {hour:g} h, {series(texts)}, is queried and not used.")
                    button("It is right: use it", partial(trust, (hour, texts), True))
            for hour, texts in advice.trusted:
                with line().classes("done"):
                    ui.label(f"The assay at {hour:g} h, {series(texts)}, is used on your word.")
                    button("Check it again", partial(trust, (hour, texts), False))
        show_sections(advice.report.sections)

    Result(folder.path / "advice", "Advising", inputs, work, draw, automatic=True)


def _so_far(folder: FermenterFolder) -> None:
    def start(table: pd.DataFrame | None = None) -> None:
        if table is None:
            setpoint.start_batch(folder)
        else:
            save_for_editing(table, folder.running)
        setpoint.follow_model(folder)
        folder.remember(trusted=[], now_h="", next_assay_h="")

    async def replace(table: pd.DataFrame | None = None) -> None:
        is_empty = len(read_text(folder.running).splitlines()) < 2
        if is_empty or await ask("The entries so far will go. This can be undone.", "Go on"):
            with grid.status.catching(), change(folder.path, "start a new batch"):
                start(table)

    def read(name: str, content: bytes) -> pd.DataFrame:
        table = folder.read_upload(name, content)
        table.insert(0, "time_h", table.pop(require_column(table, "time_h")))
        return table

    async def finish() -> None:
        with status.catching():
            table = with_names(read_table(folder.running).dropna(axis=1, how="all"), name.value.strip())
            if name.value.strip():
                table["batch"] = name.value.strip()
            if not table["batch"].all():
                raise InputError("Give the batch a name.")
            if await may_add(folder, table):
                with change(folder.path, "add the finished batch"):
                    folder.add(table)
                    start()
                ui.navigate.to(folder.link("model"))

    with panel("The batch so far", "Type over a cell to correct it. A feed holds until the next one."):
        grid = FileGrid(folder.running, lambda: read_table(folder.running), folder.kinds)
        with grid.buttons:
            button("Start a new batch", replace, "restart_alt")
        drop_zone("Or drop this batch's table", read, replace)
    with panel("Is it finished?", "Add it to the past batches, then identify the model and plan again."):
        with line():
            name = field(ui.input("Name of the batch"), "broad")
            on_enter([name], button("Add it to the past batches", finish))
        status = Status()
