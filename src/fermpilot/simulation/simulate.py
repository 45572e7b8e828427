"""One simulated batch under the controller, beside the same batch under its reference feed alone."""

from collections import Counter
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from fermpilot._numbers import whole
from fermpilot.notes import Note
from fermpilot.simulation.closed_loop import SimulatedBatch, closed_loop
from fermpilot.simulation.plants import TRAINING_BATCHES, OdePlant
from fermpilot.simulation.setup import Setup


@dataclass(frozen=True)
class Simulation:
    setup: Setup
    run: SimulatedBatch
    open_loop: SimulatedBatch

    def table(self) -> pd.DataFrame:
        table = self.run.table()
        return table if self.setup.tracks else table.drop(columns="setpoint")

    @property
    def units(self) -> dict[str, str]:
        plant = self.setup.plant
        true = {f"simulated_true_{name}": unit for name, unit in plant.quantities.items()}
        return plant.units | true | {"setpoint": plant.tracked_unit}

    @property
    def summary(self) -> dict[str, Any]:
        run, tracks = self.run, self.setup.tracks
        return {
            "simulated": True,
            "law": "published" if self.setup.model is None else "default",
            "rmse": run.rmse if tracks else None,
            "largest_error": float(np.abs(run.error).max()) if tracks else None,
            "recipe_rmse": self.open_loop.rmse if tracks else None,
            "mean_move": run.mean_move,
            "final_biomass": float(run.biomass[-1]),
            "total_feed": run.total_feed,
            "final": {name: float(values[-1]) for name, values in run.true.items()},
        }

    @property
    def notes(self) -> list[Note]:
        setup, plant, moves = self.setup, self.setup.plant, self.run.moves
        origin = (
            f"The {plant.name} plant is simulated. The controller knows it only from {TRAINING_BATCHES} other batches."
            if isinstance(plant, OdePlant)
            else "The batch is simulated, drawn from your model. What the model lacks, this rehearsal can't show."
        )
        notes = [*setup.out_of_reach, Note("simulated", origin), *setup.notes]
        if setup.model is None:
            return notes
        if limits := Counter(move.limit for move in moves if move.limit):
            counts = ", ".join(f"{name} ({count})" for name, count in limits.most_common())
            notes.append(Note("limits_met", f"Limits met in {limits.total()} of {len(moves)} moves: {counts}."))
        for name, ceiling in plant.control.limits.items():
            if (peak := self.run.peak(name)) > ceiling:
                text = f"The {name} reached {peak:.3g}, above its limit of {ceiling:g}."
                notes.append(Note("ceiling_missed", text, "caution"))
        first = {alarm.code: (move.time_h, alarm) for move in reversed(moves) for alarm in move.alarms}
        return notes + [Note(a.code, f"Alarm at {time:.4g} h: {a}", "caution") for time, a in sorted(first.values())]


def simulate(setup: Setup, seed: int = 0) -> Simulation:
    """One batch under the controller, and the same batch on the reference feed."""

    # A stream apart from the training batches', so that this batch is none of them.
    stream, same = (np.random.SeedSequence([whole(seed, "The seed", 0, 2**32 - 1), 1]) for _ in range(2))
    return Simulation(setup, setup.run(stream), closed_loop(setup.plant, None, same, setup.sampling))
