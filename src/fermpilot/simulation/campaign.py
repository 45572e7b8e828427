"""A whole campaign on a simulated plant. The study sees each batch's result, and nothing of the plant's equations."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from fermpilot.dynamics.model import Model
from fermpilot.parallel import Progress
from fermpilot.recipe.factors import Response
from fermpilot.recipe.fit import Fit
from fermpilot.recipe.profile import Profile
from fermpilot.recipe.study import Study
from fermpilot.simulation.closed_loop import Run, closed_loop
from fermpilot.simulation.plants import LYSOZYME, Plant
from fermpilot.simulation.reachable import reachable
from fermpilot.simulation.scenario import Sampling
from fermpilot.simulation.setup import Setup

LYSOZYME_KNOTS: dict[float, object] = {2: 3, 12: (12, 28), 24: (18, 40), 42: (22, 42), 72: (25, 44)}


@dataclass(frozen=True)
class Fermenter:
    """A plant, and the model that its controller uses."""

    plant: Plant
    model: Model

    def run(self, study: Study, recipe: pd.Series | pd.DataFrame, seed: int | np.random.SeedSequence) -> Run:
        """Track the recipe's `biomass` profile from its first knot on, or else just pump its `feed` profile."""
        given = {profile.name: profile.schedule(recipe) for profile in study.profiles}
        plant = replace(self.plant, recipe=given.get("feed", self.plant.recipe))
        if "biomass" not in given:
            return closed_loop(plant, None, seed)
        plant = replace(plant, setpoint=given["biomass"], control_from_h=min(given["biomass"]))
        return Setup(plant, Sampling(), self.model).run(seed)


def harvest(run: Run) -> float:
    """Product × volume at the end."""
    return float(run.states[-1, 2] * run.states[-1, 3])


def lysozyme_study(model: Model, seed: int = 0) -> Study:
    profile = Profile("biomass", LYSOZYME_KNOTS, unit=LYSOZYME.biomass_unit, step=0.1, rising=True)
    study = Study([profile], [Response("enzyme")], seed=seed)
    return reachable(study, model, LYSOZYME.feed_limits, LYSOZYME.max_move, LYSOZYME.interval_h).study


def run_campaign(
    study: Study,
    fermenter: Fermenter,
    first: int = 10,
    rounds: int = 3,
    runs: int = 4,
    progress: Progress | None = None,
) -> Fit:
    """`first` designed batches, then `rounds` of `runs` suggested ones. The study's seed fixes the batches too."""
    results: list[pd.Series] = []
    planned = study.design(first)
    for left in range(rounds, -1, -1):
        for _, recipe in planned[study.space.names].iterrows():
            run = fermenter.run(study, recipe, np.random.SeedSequence([study.seed, 5, len(results)]))
            results.append(pd.concat([recipe, pd.Series({study.response().name: harvest(run)})]))
            if progress:
                progress(len(results), first + rounds * runs)
        fit = study.fit(pd.DataFrame(results).assign(run=range(1, len(results) + 1)))
        if left:
            planned = fit.suggest(runs)
    return fit
