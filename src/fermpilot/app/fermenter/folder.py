"""One fermenter's files, as `fermpilot identify`, `simulate` and `advise` take them."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd

from fermpilot.app.notices import tell
from fermpilot.app.workspace import keep_upload
from fermpilot.dynamics.identification import identify
from fermpilot.dynamics.model import Model, load_model
from fermpilot.parallel import Progress
from fermpilot.simulation.model_plant import model_plant
from fermpilot.simulation.plants import LYSOZYME
from fermpilot.tables.columns import reading_notes, require_column
from fermpilot.tables.editing import save_for_editing
from fermpilot.tables.files import read_text, write_atomically
from fermpilot.tables.outputs import retire
from fermpilot.tables.reading.reader import read_table
from fermpilot.tables.schedule import Schedule, Schedules, read_schedules, write_schedules
from fermpilot.tables.writer import write_table

_EXAMPLE_RUNNING_H = 28


@dataclass(frozen=True)
class FermenterFolder:
    path: Path

    @property
    def name(self) -> str:
        return self.path.name

    @property
    def batches(self) -> Path:
        return self.path / "batches.csv"

    @property
    def model(self) -> Path:
        return self.path / "model.json"

    @property
    def schedule(self) -> Path:
        return self.path / "schedule.csv"

    @property
    def running(self) -> Path:
        return self.path / "running.csv"

    @property
    def form(self) -> Path:
        """What was typed into the pages' boxes, which on the command line are options."""
        return self.path / "form.json"

    def typed(self) -> dict[str, Any]:
        return dict(json.loads(read_text(self.form))) if self.form.exists() else {}

    def remember(self, **values: Any) -> None:
        """Each box is saved by itself, so two tabs don't undo each other's."""
        write_atomically(self.form, json.dumps(self.typed() | values, indent=1))

    def take_batches(self, file_name: str, content: bytes) -> Path:
        table = read_table(keep_upload(self.path, file_name, content))
        tell(reading_notes(table))
        require_column(table, "time_h")
        save_for_editing(table, self.batches)
        # The model describes the batches that were replaced.
        retire(self.model)
        return self.batches

    def identify(self, progress: Progress, **columns: Any) -> Model:
        model = identify(self.batches, **columns, progress=progress)
        model.save(self.model)
        if not self.schedule.exists():
            points = Schedule(model_plant(model).control.setpoint).points
            usual = {round(hour, 1): float(f"{value:.3g}") for hour, value in points.items()}
            write_schedules(self.schedule, usual, units={"biomass": model.columns.unit(model.columns.output)})
        if not self.running.exists():
            self.start_batch(model)
        return model

    def load(self) -> tuple[Model, Schedules]:
        model = load_model(self.model)
        return model, read_schedules(
            self.schedule, model.columns.output, model.columns.inputs[0], units=model.columns.units
        )

    def start_batch(self, model: Model) -> None:
        columns = ["time_h", *model.columns.inputs, *model.columns.measured]
        write_table(pd.DataFrame(columns=columns), self.running, model.columns.units)

    def fill_example(self, progress: Progress) -> None:
        plant, control, units = LYSOZYME, LYSOZYME.control, LYSOZYME.units
        write_table(plant.example_batches(seed=0), self.batches, units)
        running = plant.batches(1, seed=1, assay_every=4, excitation=0).query(f"time_h <= {_EXAMPLE_RUNNING_H}")
        write_table(running.drop(columns="batch").round(2), self.running, units)
        write_schedules(self.schedule, control.setpoint, units=units)
        lowest, highest = control.feed_limits
        self.remember(lowest=f"{lowest:g}", highest=f"{highest:g}", max_move=f"{control.max_move:g}", interval_h="1")
        self.identify(progress)
