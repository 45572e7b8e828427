"""A fermenter's folder, filled with simulated batches."""

from pathlib import Path

from fermpilot.app.fermenter.folder import FermenterFolder
from fermpilot.app.fermenter.model import learn
from fermpilot.simulation.plants import LYSOZYME
from fermpilot.tables.schedule import write_schedules
from fermpilot.tables.writer import write_table

_RUNNING_H = 28


def fill_example(path: Path) -> None:
    folder, plant = FermenterFolder(path), LYSOZYME
    control, units = plant.control, plant.units
    write_table(plant.example_batches(seed=0), folder.batches, units)
    running = plant.batches(1, seed=1, assay_every=4, excitation=0).query(f"time_h <= {_RUNNING_H}")
    write_table(running.drop(columns="batch").round(2), folder.running, units)
    write_schedules(folder.schedule, control.setpoint, units=units)
    lowest, highest = control.feed_limits
    folder.remember(lowest=f"{lowest:g}", highest=f"{highest:g}", max_move=f"{control.max_move:g}", interval_h="1")
    learn(folder, None)
