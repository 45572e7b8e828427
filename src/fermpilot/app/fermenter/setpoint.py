"""What the controller is to follow, and keeping that and the running batch's table in step with the model."""

from contextlib import suppress
from pathlib import Path

import pandas as pd

from fermpilot.app.cells import with_columns, write_cells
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
    return {"its columns": [(name, columns.unit(name)) for name in (quantity(folder), columns.inputs[0])]}


def is_for_other_columns(folder: FermenterFolder) -> bool:
    return target(folder) != PLAN and bool(changed(recorded(folder.schedule), _meaning(folder)))


def read_target(folder: FermenterFolder, path: Path | None = None) -> Schedules:
    if path is None and is_for_other_columns(folder):
        raise InputError(f"The set point's table was made for other columns than {quantity(folder)} and this feed.")
    columns, path = folder.read_model().columns, path or (folder.plan if target(folder) == PLAN else folder.schedule)
    return read_schedules(path, columns.output, columns.inputs[0], columns.units, quantity(folder))


def write_target(folder: FermenterFolder, schedules: Schedules) -> None:
    columns = folder.read_model().columns
    given = {quantity(folder): schedules.biomass, columns.inputs[0]: schedules.feed}
    table = pd.DataFrame({name: pd.Series(each and each.points, dtype=float) for name, each in given.items()})
    write_table(table.sort_index().rename_axis("time_h").reset_index(), folder.schedule, columns.units)
    record(folder.schedule, stamp(_meaning(folder)))


def start_batch(folder: FermenterFolder) -> None:
    write_table(pd.DataFrame(columns=_running_headers(folder.read_model())), folder.running)


def follow_model(folder: FermenterFolder, renew: bool = False) -> None:
    """Add the columns that the tables lack. With `renew`, a set point for other columns gives way to the usual one."""
    model = folder.read_model()
    if (outdated := renew and is_for_other_columns(folder)) or not folder.schedule.exists():
        usual = model_plant(model).control.setpoint if quantity(folder) == model.columns.output else None
        points = (
            {round(hour, 1): float(f"{value:.3g}") for hour, value in Schedule(usual).points.items()} if usual else {}
        )
        write_target(folder, Schedules(Schedule(points) if points else None))
        tell([f"The set point's table was started afresh, for {quantity(folder)}."] if outdated else [])
    if not recorded(folder.schedule):
        record(folder.schedule, stamp(_meaning(folder)))
    if not folder.running.exists():
        start_batch(folder)
    feed = join_unit(model.columns.inputs[0], model.columns.unit(model.columns.inputs[0]))
    for path, headers in ((folder.schedule, [feed]), (folder.running, _running_headers(model))):
        with suppress(InputError):  # its grid tells of it
            cells = typed_cells(path)
            if (wider := with_columns(cells, headers)).shape != cells.shape:
                write_cells(path, wider)


def _running_headers(model: Model) -> list[str]:
    columns = model.columns
    return ["time_h", *(join_unit(name, columns.unit(name)) for name in (*columns.inputs, *columns.measured))]
