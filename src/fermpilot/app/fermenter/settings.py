"""The set point and the feed's limits, which a rehearsal and a running batch share."""

from typing import Any

from nicegui import ui

from fermpilot.app.fermenter.folder import FermenterFolder
from fermpilot.app.grid import FileGrid
from fermpilot.app.widgets import button, field, line, panel, watch
from fermpilot.errors import InputError
from fermpilot.tables.editing import add_row, sort_rows, typed_cells, typed_number
from fermpilot.tables.schedule import read_schedules

LABELS = {
    "lowest": "Lowest feed",
    "highest": "Highest feed",
    "max_move": "Largest move",
    "interval_h": "Set feed every (h)",
    "assay_every_h": "Assay every (h)",
    "assay_delay_h": "Result after (h)",
    "night_h": "Night without assays (h)",
    "batches": "Batches",
    "now_h": "Time now (h)",
    "next_assay_h": "Next assay at (h)",
}


def boxes(folder: FermenterFolder, *keys: str, empty: str = "as usual") -> None:
    """Boxes whose text is saved as it is typed, and follows another tab's."""

    def follow() -> None:
        for key, box in inputs.items():
            box.set_value(folder.typed().get(key, ""))

    def save(key: str, text: str) -> None:
        if text != folder.typed().get(key, ""):
            folder.remember(**{key: text})
            accept()

    inputs = {}
    for key in keys:
        inputs[key] = field(ui.input(LABELS[key], value=folder.typed().get(key, ""), placeholder=empty), "medium")
        inputs[key].on_value_change(lambda event, key=key: save(key, event.value))
    accept = watch([folder.form], follow)


def numbers(folder: FermenterFolder, *keys: str) -> dict[str, Any]:
    """The boxes that are filled in, by the names that the library's arguments have."""
    typed = folder.typed()
    return {key: typed_number(typed[key], LABELS[key]) for key in keys if typed.get(key, "").strip()}


def control_arguments(folder: FermenterFolder) -> dict[str, Any]:
    limits = numbers(folder, "lowest", "highest")
    if len(limits) == 1:
        raise InputError("Give both the lowest and the highest feed, or neither.")
    return numbers(folder, "max_move", "interval_h") | {"feed_limits": tuple(limits.values()) or None}


def settings_panel(folder: FermenterFolder) -> None:
    def check() -> None:
        read_schedules(folder.schedule)

    def add_point() -> None:
        with grid.status.catching():
            add_row(
                folder.schedule,
                {typed_cells(folder.schedule).columns[0]: typed_number(hour.value, "The new point's hour")},
            )
            sort_rows(folder.schedule)
            grid.reload()

    hint = "The set point is linear between its points. Clear a value to drop it. Empty boxes follow past batches."
    with panel("Set point and limits", hint):
        with ui.element("div").classes("half stack"):
            grid = FileGrid(folder.schedule, check)
            with line():
                hour = field(ui.input("At hour"), "narrow")
                button("Add a point", add_point, "add")
        with ui.element("div").classes("half"), line():
            boxes(folder, "lowest", "highest", "max_move", "interval_h")
