"""The controller's target and limits, which a plan, a rehearsal and a running batch share."""

from contextlib import suppress
from typing import Any

import pandas as pd
from nicegui import ui

from fermpilot.app.blocks import InPlace
from fermpilot.app.cells import with_row, write_cells
from fermpilot.app.changes import change
from fermpilot.app.fermenter import setpoint
from fermpilot.app.fermenter.folder import FermenterFolder
from fermpilot.app.form import Form, typed_numbers
from fermpilot.app.grid import FileGrid
from fermpilot.app.jobs import Inputs
from fermpilot.app.result import mark_if_old
from fermpilot.app.status import Status
from fermpilot.app.uploads import drop_zone
from fermpilot.app.watching import watch
from fermpilot.app.widgets import button, field, line, on_enter, panel
from fermpilot.errors import InputError
from fermpilot.report.schedule import schedule_charts
from fermpilot.tables.editing import number_or_text, typed_cells, typed_number
from fermpilot.tables.units import join_unit

FEED_LIMITS = {"lowest": "Lowest feed", "highest": "Highest feed"}
_MOVES = {"max_move": "Largest move", "interval_h": "Set feed every (h)"}


def typed_range(folder: FermenterFolder, labels: dict[str, str]) -> tuple[float, ...] | None:
    if len(ends := typed_numbers(folder.form, labels)) == 1:
        raise InputError(f"Give both “{'” and “'.join(labels.values())}”, or neither.")
    return tuple(ends.values()) or None


def ceiling_labels(folder: FermenterFolder) -> dict[str, str]:
    columns = folder.read_model().columns
    names = [name for name in (columns.substrate, *columns.byproducts) if name]
    return {f"ceiling {name}": join_unit(f"Most {name}", columns.unit(name)) for name in names}


def ceilings(folder: FermenterFolder) -> dict[str, float]:
    typed = typed_numbers(folder.form, ceiling_labels(folder))
    return {key.removeprefix("ceiling "): level for key, level in typed.items()}


def control_inputs(folder: FermenterFolder) -> Inputs:
    follows_plan = folder.typed("target").get("target") == setpoint.PLAN and folder.plan.exists()
    return {
        "the model": folder.model,
        "the set point": folder.plan if follows_plan else folder.schedule,
        "the controller's settings": folder.typed("target", "ceiling", *FEED_LIMITS, *_MOVES),
    }


def control_arguments(folder: FermenterFolder) -> dict[str, Any]:
    """For `prepare` and `advise`."""
    target = setpoint.target(folder)
    return typed_numbers(folder.form, _MOVES) | {
        "schedule": setpoint.target_file(folder),
        "feed_limits": typed_range(folder, FEED_LIMITS),
        "controlled": None if target in ("biomass", setpoint.PLAN) else target,
        "limits": ceilings(folder) or None,
    }


def settings_panel(folder: FermenterFolder, form: Form) -> None:
    def follow(renew: bool) -> None:
        with status.catching(), change(folder.path, "change “Follow”", typing=True):
            setpoint.follow_model(folder, renew)

    def look() -> None:
        table.visible = setpoint.target(folder) != setpoint.PLAN
        old_plan.visible, again.visible = not table.visible, setpoint.is_for_other_columns(folder)
        with suppress(InputError):  # the grid tells of it, and the last sound chart stays
            charts.show(schedule_charts(folder.read_model(), setpoint.read_target(folder), setpoint.quantity(folder)))

    with panel("What to follow, and the limits", "Empty boxes follow the past batches, or the plan."):
        with line():
            target = form.select("target", "Follow", setpoint.targets(folder), "biomass", "broad")
            target.on_value_change(lambda: follow(renew=False))
            form.boxes(FEED_LIMITS | _MOVES | ceiling_labels(folder))
            again = button("Start the table afresh", lambda: follow(renew=True))
        status = Status()
        with ui.element("div") as old_plan:
            mark_if_old("The plan", folder.plan, lambda: {"the model": folder.model})
        with ui.element("div").classes("half stack") as table:
            _schedule_grid(folder)
        with ui.element("div").classes("half beside"):
            charts = InPlace()
    look()
    watch([folder.schedule, folder.form, folder.model, folder.plan], look)


def _schedule_grid(folder: FermenterFolder) -> None:
    def add_point() -> None:
        with grid.status.catching(), change(folder.path, "add a point"):
            cells = typed_cells(folder.schedule)
            cells = with_row(cells, {cells.columns[0]: f"{typed_number(hour.value, 'The hour'):g}"})
            hours = cells.iloc[:, 0].map(number_or_text).map(lambda value: value if isinstance(value, float) else 0)
            write_cells(folder.schedule, cells.loc[hours.sort_values(kind="stable").index])
            hour.value = ""
        grid.reload()

    def take(table: pd.DataFrame) -> None:
        with change(folder.path, "drop a schedule"):
            setpoint.use_schedule(folder, table)
        ui.navigate.reload()

    ui.label("Lines join the points. A feed is optional: the controller starts from it.").classes("hint")
    grid = FileGrid(folder.schedule, lambda: setpoint.read_target(folder), folder.kinds)
    with grid.buttons:
        hour = field(ui.input("At hour"), "narrow")
        on_enter([hour], button("Add a point", add_point, "add"))
    drop_zone("Or drop a schedule or a plan", folder.read_upload, take)
