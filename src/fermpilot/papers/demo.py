"""Both jobs on the bundled examples: the iturin flasks, and a simulated lysozyme fermenter."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd

from fermpilot.data import ITURIN
from fermpilot.dynamics.identification import identify
from fermpilot.parallel import Progress
from fermpilot.planning.plan import optimize_feed
from fermpilot.recipe.outcome import analyse
from fermpilot.recipe.runs.roles import guess_study
from fermpilot.report.control import simulation_report
from fermpilot.report.dynamics import model_report
from fermpilot.report.page import Facts, Report
from fermpilot.report.plan import plan_report
from fermpilot.report.recipe.page import outcome_report
from fermpilot.simulation.harvests import UNITS, past_batches, run_batch, usual_schedule
from fermpilot.simulation.plant import Sampling
from fermpilot.simulation.plants import LYSOZYME, TRAINING_BATCHES
from fermpilot.simulation.setup import Setup
from fermpilot.simulation.simulate import simulate
from fermpilot.tables.reading.reader import read_table
from fermpilot.tables.writer import write_table

_ASSAY_EVERY_H = 2
_PAST_BATCHES, _CHECKS = 6, 20


@dataclass
class Demo:
    """Its files go into `folder`, where they serve as examples of each format."""

    folder: Path
    seed: int = 0

    def steps(self) -> dict[str, tuple[str, Callable[[Progress], Report]]]:
        """By the name of its report: what a step does, and the step. They run in this order."""
        return {
            "recipe": ("Finding the best recipe from 10 flasks of iturin A (Peng et al. 2014)", self._recipe),
            "plan": (f"Planning the feed for the most lysozyme from {_PAST_BATCHES} simulated batches", self._plan),
            "model": (f"Learning biomass from {TRAINING_BATCHES} simulated lysozyme batches", self._identify),
            "control": ("Steering the feed of one more simulated batch", self._control),
        }

    def _recipe(self, _: Progress) -> Report:
        runs = read_table(ITURIN / "design_runs_as_typed.csv")
        write_table(runs, self.folder / "iturin-runs.csv", runs.attrs["units"])
        return outcome_report(analyse(guess_study(runs, seed=self.seed).fit(runs)))

    def _identify(self, progress: Progress) -> Report:
        table = write_table(LYSOZYME.example_batches(self.seed), self.folder / "simulated-batches.csv", LYSOZYME.units)
        self._model = identify(table, seed=self.seed, progress=progress)
        self._model.save(self.folder / "simulated-model.json")
        return replace(model_report(self._model), title="A model of the simulated lysozyme batches")

    def _control(self, _: Progress) -> Report:
        return simulation_report(simulate(Setup(LYSOZYME, Sampling(_ASSAY_EVERY_H), self._model), self.seed))

    def _plan(self, progress: Progress) -> Report:
        table = write_table(past_batches(_PAST_BATCHES, self.seed), self.folder / "simulated-harvests.csv", UNITS)
        model = identify(
            table, substrate="substrate", volume="volume", product="titer", seed=self.seed, progress=progress
        )
        model.save(self.folder / "simulated-harvest-model.json")
        plan = optimize_feed(model, 72, feed_limits=(0, 100), interval_h=2, max_volume=100, seed=self.seed)
        write_table(plan.best(), self.folder / "simulated-plan.csv", UNITS)
        planned, usual = _mean_amount(plan.best()), _mean_amount(usual_schedule())
        detail = f"mean of {_CHECKS} fresh simulated batches; the usual feed gives {usual:.0f} in the same ones"
        report = plan_report(plan)
        answer, *rest = report.sections
        check = Facts([("When it was run", f"{planned:.0f} {plan.task.unit}", detail)])
        answer = replace(answer, blocks=[answer.blocks[0], check, *answer.blocks[1:]])
        return replace(report, title=f"{report.title}: simulated lysozyme", sections=[answer, *rest])


def _mean_amount(schedule: pd.DataFrame) -> float:
    harvests = [run_batch(schedule, "", seed).iloc[-1] for seed in range(_CHECKS)]
    return float(np.mean([last["titer"] * last["volume"] for last in harvests]))


def headline(report: Report) -> list[tuple[str, str, str]]:
    return [fact for block in report.sections[0].blocks if isinstance(block, Facts) for fact in block.items]
