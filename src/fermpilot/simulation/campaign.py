"""A whole campaign on a simulated plant. The study sees each batch's result, and nothing of the plant's equations."""

from dataclasses import dataclass
from statistics import fmean

import numpy as np
import pandas as pd

from fermpilot.dynamics.model import Model
from fermpilot.parallel import Progress
from fermpilot.recipe.factors import Response
from fermpilot.recipe.fit import Fit
from fermpilot.recipe.profile import Profile
from fermpilot.recipe.study import Study
from fermpilot.simulation.closed_loop import SimulatedBatch, closed_loop
from fermpilot.simulation.plant import Sampling
from fermpilot.simulation.plants import LYSOZYME, OdePlant
from fermpilot.simulation.reachable import reachable
from fermpilot.simulation.setup import Setup, prepare

LYSOZYME_KNOTS: dict[float, object] = {2: 3, 12: (12, 28), 24: (18, 40), 42: (22, 42), 72: (25, 44)}
FIRST, ROUNDS, RUNS = 10, 3, 4
CHECKS = 10


@dataclass(frozen=True)
class Fermenter:
    """A plant, and the model that its controller uses."""

    plant: OdePlant
    model: Model

    def run(self, study: Study, recipe: pd.Series | pd.DataFrame, seed: int | np.random.SeedSequence) -> SimulatedBatch:
        """Track the recipe's `biomass` profile from its first knot on, or else just pump its `feed` profile."""
        given = {profile.name: profile.schedule(recipe) for profile in study.profiles}
        plant = self.plant.with_control(setpoint=given.get("biomass"), reference=given.get("feed"))
        if "biomass" not in given:
            return closed_loop(plant, None, seed)
        return Setup(plant, Sampling(), self.model).run(seed)


def harvest(run: SimulatedBatch) -> float:
    """Product × volume at the end."""
    return float(run.states[-1, 2] * run.states[-1, 3])


def lysozyme_study(model: Model, seed: int = 0) -> Study:
    profile = Profile("biomass", LYSOZYME_KNOTS, unit=LYSOZYME.biomass_unit, step=0.1, rising=True)
    study, control = Study([profile], [Response("enzyme")], seed=seed), LYSOZYME.control
    return reachable(study, model, control.feed_limits, control.max_move, control.interval_h).study


def run_campaign(
    study: Study,
    fermenter: Fermenter,
    first: int = FIRST,
    rounds: int = ROUNDS,
    runs: int = RUNS,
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


def example_campaign(model: Model | None, seed: int, progress: Progress | None) -> tuple[Fit, float, float]:
    """The lysozyme campaign's fit, then the mean harvest of fresh batches at its best and on the reference feed."""
    model = model or prepare(LYSOZYME, seed=seed).model
    assert model is not None
    study, fermenter = lysozyme_study(model, seed), Fermenter(LYSOZYME, model)
    fit = run_campaign(study, fermenter, progress=progress)
    fresh = [np.random.SeedSequence([seed, 6, number]) for number in range(CHECKS)]
    found = fmean(harvest(fermenter.run(study, fit.best(), each)) for each in fresh)
    return fit, found, fmean(harvest(closed_loop(LYSOZYME, None, each)) for each in fresh)
