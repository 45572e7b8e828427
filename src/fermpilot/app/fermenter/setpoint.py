"""What the controller is to follow, and keeping that and the running batch's table in step with the model."""

from contextlib import suppress
from pathlib import Path

import pandas as pd

from fermpilot.app.cells import add_columns, header_of
from fermpilot.app.fermenter.folder import FermenterFolder
from fermpilot.app.jobs import Inputs, changed, record, recorded, stamp
from fermpilot.app.notices import tell
from fermpilot.dynamics.model import Model
from fermpilot.errors import InputError
from fermpilot.simulation.model_plant import model_plant
from fermpilot.tables.editing import typed_cells
from fermpilot.tables.schedule import Schedule, Schedules, read_schedules
from fermpilot.tables.units import join_unit
from fermpilot.tables.writer import write_table

PLAN, GROWTH_RATE = "plan", "growth_rate"


def targets(folder: FermenterFolder) -> dict[str, str]:
    """The choices of what to follow, with their labels."""
    substrate = folder.read_model().columns.substrate
    return (
        {"biomass": "A biomass set point", GROWTH_RATE: "A growth rate (1/h)"}
        | ({"substrate": f"A set point for {substrate}"} if substrate else {})
        | ({PLAN: "The plan's feed"} if folder.plan.exists() else {})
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


def read_target(folder: FermenterFolder, path: Path | None = None) -> Schedules:
    if path is None and target(folder) != PLAN and is_for_other_columns(folder):
        raise InputError("The set point's table was made for another biomass or feed than this model's.")
    columns, path = folder.read_model().columns, path or (folder.plan if target(folder) == PLAN else folder.schedule)
    return read_schedules(path, columns.output, columns.inputs[0], columns.units, quantity(folder))


def write_target(folder: FermenterFolder, name: str, schedules: Schedules) -> None:
    """The set point is for `name`."""
    columns = folder.read_model().columns
    given = {name: schedules.biomass, columns.inputs[0]: schedules.feed}
    table = pd.DataFrame({name: pd.Series(each and each.points, dtype=float) for name, each in given.items()})
    write_table(table.sort_index().rename_axis("time_h").reset_index(), folder.schedule, columns.units)
    record(folder.schedule, stamp(_meaning(folder)))


def start_batch(folder: FermenterFolder) -> None:
    write_table(pd.DataFrame(columns=_running_headers(folder.read_model())), folder.running)


def follow_model(folder: FermenterFolder, renew: bool = False) -> None:
    """Add the columns that the tables lack. With `renew`, a set point for other columns gives way to the usual one."""
    model = folder.read_model()
    columns = model.columns
    if (outdated := renew and is_for_other_columns(folder)) or not folder.schedule.exists():
        points = Schedule(model_plant(model).control.setpoint).points
        usual = Schedule({round(hour, 1): float(f"{value:.3g}") for hour, value in points.items()})
        write_target(folder, columns.output, Schedules(usual))
        tell([f"The set point was for other columns. It is now the usual course of {columns.output}."] * outdated)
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
