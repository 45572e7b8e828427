"""One simulated batch under the controller, beside the same batch under its recipe alone."""

from collections import Counter
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from fermpilot.simulation.closed_loop import Run, closed_loop
from fermpilot.simulation.plants import Plant
from fermpilot.simulation.setup import TRAINING_BATCHES, Setup


@dataclass(frozen=True)
class Simulation:
    setup: Setup
    run: Run
    recipe_run: Run

    def table(self) -> pd.DataFrame:
        table = self.run.table()
        return table if self.setup.tracks else table.drop(columns="setpoint")

    @property
    def units(self) -> dict[str, str]:
        plant = self.setup.scenario
        return plant.units | dict.fromkeys(("setpoint", "simulated_true_biomass"), plant.biomass_unit)

    @property
    def summary(self) -> dict[str, Any]:
        run, tracks = self.run, self.setup.tracks
        return {
            "simulated": True,
            "law": "published" if self.setup.model is None else "default",
            "rmse": run.rmse if tracks else None,
            "largest_error": float(np.abs(run.error).max()) if tracks else None,
            "recipe_rmse": self.recipe_run.rmse if tracks else None,
            "mean_move": run.mean_move,
            "final_biomass": float(run.biomass[-1]),
            "total_feed": float(run.feeds.sum() * run.scenario.interval_h),
        }

    @property
    def notes(self) -> list[str]:
        setup, plant = self.setup, self.setup.scenario
        notes = [
            f"The {plant.name} plant is simulated. The controller knows it only from {TRAINING_BATCHES} other batches."
            if isinstance(plant, Plant)
            else "The batch is simulated, drawn from your model. What the model lacks, this rehearsal can't show.",
            *setup.notes,
        ]
        if setup.model is None:
            return notes
        moves = self.run.moves
        if limits := Counter(move.limit for move in moves if move.limit):
            counts = ", ".join(f"{name} ({count})" for name, count in limits.most_common())
            notes.append(f"Limits met in {limits.total()} of {len(moves)} moves: {counts}.")
        first = {alarm.code: (move.time_h, alarm.message) for move in reversed(moves) for alarm in move.alarms}
        return notes + [f"Alarm at {time:.4g} h: {message}" for time, message in sorted(first.values())]


def simulate(setup: Setup, seed: int = 0) -> Simulation:
    # A stream apart from the training batches', so that this batch is none of them.
    def stream() -> np.random.SeedSequence:
        return np.random.SeedSequence([seed, 1])

    return Simulation(setup, setup.run(stream()), closed_loop(setup.scenario, None, stream(), setup.sampling))
