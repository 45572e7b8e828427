"""Both jobs on the bundled examples: the iturin flasks, and a simulated lysozyme fermenter."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path

from fermpilot.data import ITURIN
from fermpilot.dynamics.identification import identify
from fermpilot.parallel import Progress
from fermpilot.recipe.outcome import analyse
from fermpilot.recipe.runs.roles import guess_study
from fermpilot.report.campaign import example_campaign_report
from fermpilot.report.control import simulation_report
from fermpilot.report.dynamics import model_report
from fermpilot.report.page import Facts, Report
from fermpilot.report.recipe.page import outcome_report
from fermpilot.simulation.plant import Sampling
from fermpilot.simulation.plants import LYSOZYME, TRAINING_BATCHES
from fermpilot.simulation.setup import Setup
from fermpilot.simulation.simulate import simulate
from fermpilot.tables.reading.reader import read_table
from fermpilot.tables.writer import write_table

_ASSAY_EVERY_H = 2


@dataclass
class Demo:
    """Its files go into `folder`, where they serve as examples of each format."""

    folder: Path
    seed: int = 0

    def steps(self) -> dict[str, tuple[str, Callable[[Progress], Report]]]:
        """By the name of its report: what a step does, and the step. They run in this order."""
        return {
            "recipe": ("Finding the best recipe from 10 flasks of iturin A (Peng et al. 2014)", self._recipe),
            "model": (f"Learning biomass from {TRAINING_BATCHES} simulated lysozyme batches", self._identify),
            "control": ("Steering the feed of one more simulated batch", self._control),
            "campaign": ("Searching for a better set point in a short simulated campaign", self._campaign),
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

    def _campaign(self, progress: Progress) -> Report:
        return example_campaign_report(self._model, self.seed, progress)


def headline(report: Report) -> list[tuple[str, str, str]]:
    return [fact for block in report.sections[0].blocks if isinstance(block, Facts) for fact in block.items]
