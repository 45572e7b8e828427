"""A ready run for a simulated fermenter: its files, and its journal without any server."""

import asyncio
from collections.abc import Callable
from datetime import datetime
from pathlib import Path
from typing import Any

import numpy as np

from fermpilot.dynamics.identification import identify
from fermpilot.dynamics.model import Model
from fermpilot.reactor.config.reading import read_run
from fermpilot.reactor.journal.store import Journal
from fermpilot.reactor.loop import LiveLoop
from fermpilot.reactor.twin import vessel as tags
from fermpilot.reactor.twin.vessel import SimulatedVessel
from fermpilot.simulation.plants import LYSOZYME, TRAINING_BATCHES, OdePlant
from fermpilot.tables.files import PathLike, unused_path
from fermpilot.tables.outputs import save

_POLLS_PER_INTERVAL = 12

_RUN_FILE = """\
# A run of the simulated {plant.name} fermenter. For a real one, copy this file and remove [twin].
model = "model.json"
{journal}write = true                 # false only advises
# notify = ["mail", "-s", "Fermenter alarm", "lab"]     # gets the message on standard input

[batch]
name = "simulated {plant.name}"
inoculated = {now:%Y-%m-%dT%H:%M:%S}
feed_start_h = 0
control_start_h = {plant.control.control_start_h:g}         # the fallback schedule sets the feed until then
end_h = {plant.hours:g}

[control]
setpoint = {setpoint}     # hour = biomass, or a schedule file
interval_h = {plant.interval_h:g}

[feed]                       # in the model's unit, {plant.feed_unit}
limits = [{plant.control.feed_limits[0]:g}, {plant.control.feed_limits[1]:g}]
max_move = {plant.control.max_move:g}
max_total = {max_total:g}
fallback = {fallback}
at_exit = 0

[server]
url = "{url}"
poll_s = {poll_s:.3g}

[pump]
setpoint = "{tags.SETPOINT}"
actual = "{tags.ACTUAL}"
mode = "{tags.MODE}"
remote = "Remote"            # the mode in which fermpilot may set the feed
unit = "%"
calibration = {calibration:g}         # the feed at 1 %
calibrated = {now:%Y-%m-%d}

[tags]
heartbeat = "{tags.HEARTBEAT}"
alarm = "{tags.ALARM}"

[assays]
tag = "{tags.ASSAY}"
drawn = "{tags.DRAWN}"
per_od = 0.4                 # the biomass at OD 1

[signals.oxygen]
tag = "{tags.OXYGEN}"
range = [0, 100]

[[guards]]
signal = "oxygen"
below = 20

[twin]
clock = "{tags.CLOCK}"
"""


def plant_model(plant: OdePlant, progress: Callable[[int, int], None] | None = None) -> Model:
    """Identified from simulated past batches, as a user's model would be from real ones."""
    return identify(plant.lab_batches(TRAINING_BATCHES, seed=0), progress=progress)


def write_run_files(folder: Path, vessel: SimulatedVessel, model: Model, url: str, speed: float) -> Path:
    """Write model.json and run.toml, and return the path of the second."""

    def inline(schedule: Any) -> str:
        return "{" + ", ".join(f"{hour:g} = {value:g}" for hour, value in schedule.points.items()) + "}"

    plant = vessel.plant
    model.save(folder / "model.json")
    journal = unused_path(folder / "run.journal").name  # an earlier batch keeps its own, which may be in use
    text = _RUN_FILE.format(
        journal="" if journal == "run.journal" else f'journal = "{journal}"\n',
        plant=plant,
        tags=tags,
        now=datetime.now(),
        setpoint=inline(plant.control.setpoint),
        fallback=inline(plant.control.reference),
        max_total=round(1.5 * np.trapezoid(plant.along(plant.control.reference), plant.times), -2),
        url=url,
        poll_s=np.clip(3600 * plant.interval_h / _POLLS_PER_INTERVAL / speed, 0.01, 10),
        calibration=vessel.feed_per_percent,
    )
    return save(folder / "run.toml", text)


def write_example_journal(folder: PathLike, model: Model | None = None) -> Path:
    """The first 44 hours of a simulated batch, with an assay every fourth hour and one alarm, in a new subfolder."""
    vessel = SimulatedVessel(LYSOZYME, seed=1)
    folder = unused_path(Path(folder) / "simulated-run")
    run = read_run(write_run_files(folder, vessel, model or plant_model(LYSOZYME), "opc.tcp://127.0.0.1:4840", 1))

    async def grow(loop: LiveLoop) -> None:
        while vessel.time_h <= 44:
            await loop.cycle()
            vessel.set_fault("no-assays", not vessel.time_h % 4 > 3.5)
            vessel.set_fault("low-oxygen", 26.4 < vessel.time_h < 27.4)
            vessel.advance(0.25)

    with Journal(run.settings.journal, "own") as journal:
        asyncio.run(grow(LiveLoop(run, vessel, journal)))
    return run.settings.journal
