"""The one runner that puts a controller in charge of a simulated batch."""

from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np
import pandas as pd

from fermpilot.simulation.scenario import Sampling, Scenario

EVERY_INTERVAL = Sampling()


class FeedLaw(Protocol):
    """What the runner needs of a controller. `step` returns an object with a `feed`."""

    def observe(self, time_h: float, biomass: float) -> Any: ...
    def applied(self, time_h: float, feed: float) -> Any: ...
    def step(self, time_h: float) -> Any: ...


@dataclass(frozen=True)
class Run:
    """One simulated batch. States and assays stand at the scenario's times, and feeds hold between them."""

    scenario: Scenario
    states: np.ndarray
    feeds: np.ndarray
    assays: np.ndarray  # NaN where none was drawn
    moves: tuple[Any, ...]  # what the controller's steps returned

    @property
    def times(self) -> np.ndarray:
        return self.scenario.times

    @property
    def biomass(self) -> np.ndarray:
        return self.states[:, 0]

    @property
    def setpoint(self) -> np.ndarray:
        return self.scenario.along(self.scenario.setpoint)

    @property
    def error(self) -> np.ndarray:
        """True biomass minus set point, over the scored hours."""
        return self.scenario.tracking_error(self.states)

    @property
    def rmse(self) -> float:
        return float(np.sqrt(np.mean(self.error**2)))

    @property
    def mean_move(self) -> float:
        """The mean size of the changes of feed under control."""
        changes = np.abs(np.diff(self.feeds, prepend=self.feeds[0]))
        return float(changes[self.times[:-1] >= self.scenario.control_from_h].mean())

    def table(self) -> pd.DataFrame:
        """The batch as a lab would record it, beside the set point and the true biomass."""
        return pd.DataFrame(
            {
                "time_h": self.times,
                "feed": np.append(self.feeds, self.feeds[-1]),
                "biomass": self.assays,
                "setpoint": np.where(self.times >= self.scenario.control_from_h, self.setpoint, np.nan),
                "simulated_true_biomass": self.biomass,
            }
        )


def closed_loop(
    scenario: Scenario,
    controller: FeedLaw | None,
    seed: int | np.random.SeedSequence,
    sampling: Sampling = EVERY_INTERVAL,
) -> Run:
    """One fresh batch under a fresh `controller`, or under the recipe alone if that is None.

    The seed fixes the batch and its assay errors, so controllers can be compared on the same batch.
    """
    rng = np.random.default_rng(seed)
    vessel = scenario.inoculate(rng)
    times, recipe = scenario.times, scenario.along(scenario.recipe)
    noise, drawn = rng.normal(size=len(times)), sampling.drawn(times)
    states, feeds, moves, assays = [], [], [], np.full(len(times), np.nan)
    for k, now in enumerate(times.tolist()):
        states.append(vessel.state)
        if drawn[k]:
            assays[k] = max(vessel.state[0] + sampling.error_sd(vessel) * noise[k], 0.0)
        if k == len(times) - 1:
            break
        feed, reported = float(recipe[k]), k - sampling.delay
        if controller is not None:
            if reported >= 0 and drawn[reported]:
                controller.observe(float(times[reported]), float(assays[reported]))
            if now < scenario.control_from_h:
                controller.applied(now, feed)
            else:
                moves.append(controller.step(now))
                feed = moves[-1].feed
        feeds.append(feed)
        vessel.advance(feed, scenario.interval_h)
    return Run(scenario, np.array(states), np.array(feeds), assays, tuple(moves))
