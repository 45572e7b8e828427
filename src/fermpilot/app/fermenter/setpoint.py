"""What the controller is to follow, and keeping that and the running batch's table in step with the model."""

from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

import pandas as pd

from fermpilot.app.cells import add_columns, header_of
from fermpilot.app.fermenter.folder import FermenterFolder
from fermpilot.app.jobs import Inputs, changed, record, recorded, stamp
from fermpilot.app.notices import tell
from fermpilot.control.schedules import Schedules, read_schedules
from fermpilot.dynamics.model import Model
from fermpilot.errors import InputError
from fermpilot.simulation.model_plant import model_plant
from fermpilot.tables.columns import require_column
from fermpilot.tables.editing import typed_cells
from fermpilot.tables.schedule import Schedule
from fermpilot.tables.units import join_unit
from fermpilot.tables.writer import write_table

PLAN, GROWTH_RATE = "plan", "growth_rate"


def targets(folder: FermenterFolder) -> dict[str, str]:
    """The choices of what to follow, with their labels."""
    substrate = folder.read_model().columns.substrate
    return (
        {"biomass": "A biomass set point", GROWTH_RATE: "A growth rate (1/h)"}
        | ({"substrate": f"A set point for {substrate}"} if substrate else {})
        | ({PLAN: "The plan"} if folder.plan.exists() else {})
    )


def target(folder: FermenterFolder) -> str:
    chosen = folder.typed("target").get("target")
    return str(chosen) if chosen in targets(folder) else "biomass"


def quantity(folder: FermenterFolder) -> str:
    """What schedule.csv's set point is for."""
    columns = folder.read_model().columns
    return {GROWTH_RATE: GROWTH_RATE, "substrate": columns.substrate}.get(target(folder)) or columns.output


def _meaning(folder: FermenterFolder) -> Inputs:
    columns = folder.read_model().columns
    return {"its columns": [(name, columns.unit(name)) for name in (columns.output, columns.inputs[0])]}


def is_for_other_columns(folder: FermenterFolder) -> bool:
    return bool(changed(recorded(folder.schedule), _meaning(folder)))


def target_file(folder: FermenterFolder) -> Path:
    if target(folder) == PLAN:
        return folder.plan
    if is_for_other_columns(folder):
        raise InputError("The set point's table was made for another biomass or feed than this model's.")
    return folder.schedule


def read_target(folder: FermenterFolder) -> Schedules:
    return read_schedules(target_file(folder), folder.read_model().columns, quantity(folder))


def use_plan(folder: FermenterFolder, table: pd.DataFrame) -> None:
    write_table(table, folder.plan, folder.read_model().columns.units)
    record(folder.plan, stamp({"the model": folder.model}))
    folder.remember(target=PLAN)


def use_schedule(folder: FermenterFolder, table: pd.DataFrame) -> None:
    """A dropped schedule is saved under the model's own names, unless it is a plan."""
    columns = folder.read_model().columns
    schedules = read_schedules(table, columns, quantity(folder))
    if schedules.end_h is not None:
        use_plan(folder, table)
        return
    by_hour = table.set_index(require_column(table, "time_h"))
    others = {name: by_hour[require_column(table, name)].dropna() for name in schedules.others}
    given = {quantity(folder): schedules.biomass, columns.inputs[0]: schedules.feed}
    _write_schedule(folder, {name: schedule.points for name, schedule in given.items() if schedule} | others)
    follow_model(folder)


def _write_schedule(folder: FermenterFolder, courses: Mapping[str, Any]) -> None:
    table = pd.DataFrame({name: pd.Series(course) for name, course in courses.items()}).sort_index()
    write_table(table.rename_axis("time_h").reset_index(), folder.schedule, folder.read_model().columns.units)
    record(folder.schedule, stamp(_meaning(folder)))


def start_batch(folder: FermenterFolder) -> None:
    write_table(pd.DataFrame(columns=_running_headers(folder.read_model())), folder.running)


def follow_model(folder: FermenterFolder, renew: bool = False) -> None:
    """Add the columns that the tables lack. With `renew`, a set point for other columns gives way to the usual one."""
    model = folder.read_model()
    columns = model.columns
    is_outdated = renew and is_for_other_columns(folder)
    if is_outdated:
        tell([f"The set point was for other columns. It is now the usual course of {columns.output}."])
    if is_outdated or not folder.schedule.exists():
        usual = Schedule(model_plant(model).control.setpoint).points
        _write_schedule(folder, {columns.output: {round(h, 1): float(f"{value:.3g}") for h, value in usual.items()}})
    if not recorded(folder.schedule):
        record(folder.schedule, stamp(_meaning(folder)))
    if not folder.running.exists():
        start_batch(folder)
    with suppress(InputError):  # a table's grid tells of it
        # The first release headed the set point biomass, whatever the model's column.
        has_setpoint = quantity(folder) == columns.output and header_of(typed_cells(folder.schedule), "biomass")
        names = [columns.inputs[0]] if has_setpoint else [quantity(folder), columns.inputs[0]]
        add_columns(folder.schedule, [join_unit(name, columns.unit(name)) for name in names])
    with suppress(InputError):
        add_columns(folder.running, _running_headers(model))


def _running_headers(model: Model) -> list[str]:
    columns = model.columns
    return ["time_h", *(join_unit(name, columns.unit(name)) for name in (*columns.inputs, *columns.measured))]
