"""The one runner that puts a controller in charge of a simulated batch."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from fermpilot.control.replay import FeedLaw, replay
from fermpilot.simulation.plant import EVERY_INTERVAL, Plant, Sampling


@dataclass(frozen=True)
class SimulatedBatch:
    """One simulated batch. States and assays stand at the plant's times, and feeds hold between them."""

    plant: Plant
    states: np.ndarray
    feeds: np.ndarray
    assays: np.ndarray  # NaN where none was drawn
    moves: tuple[Any, ...]  # what the controller's steps returned
    tracked: np.ndarray  # the true value of what the set point is for

    @property
    def times(self) -> np.ndarray:
        return self.plant.times

    @property
    def biomass(self) -> np.ndarray:
        return self.states[:, 0]

    @property
    def error(self) -> np.ndarray:
        """The true value minus set point, over the scored hours."""
        return (self.tracked - self.plant.setpoints)[self.times >= self.plant.scored_from_h]

    @property
    def rmse(self) -> float:
        return float(np.sqrt(np.mean(self.error**2)))

    @property
    def mean_move(self) -> float:
        """The mean size of the changes of feed under control."""
        changes = np.abs(np.diff(self.feeds, prepend=self.feeds[0]))
        return float(changes[self.plant.controlled[:-1]].mean())

    @property
    def total_feed(self) -> float:
        return float(self.feeds.sum() * (1.0 if self.plant.dosed else self.plant.interval_h))

    def table(self) -> pd.DataFrame:
        """The batch as a lab would record it, beside the set point and the true biomass."""
        name = self.plant.control.controlled
        return pd.DataFrame(
            {
                "time_h": self.times,
                "feed": np.append(self.feeds, self.feeds[-1]),
                "biomass": self.assays,
                "setpoint": np.where(self.plant.controlled, self.plant.setpoints, np.nan),
                "simulated_true_biomass": self.biomass,
                f"simulated_true_{name}": self.tracked,
            }
        )


def closed_loop(
    plant: Plant,
    controller: FeedLaw | None,
    seed: int | np.random.SeedSequence,
    sampling: Sampling = EVERY_INTERVAL,
) -> SimulatedBatch:
    """One fresh batch under a fresh `controller`, or under the reference feed alone if that is None.

    The seed fixes the batch and its assay errors, so controllers can be compared on the same batch.
    """
    rng = np.random.default_rng(seed)
    vessel = plant.inoculate(rng)
    times, reference = plant.times, plant.along(plant.control.reference)
    noise, drawn = rng.normal(size=len(times)), sampling.drawn(times)
    states, feeds, moves, assays = [], [], [], np.full(len(times), np.nan)
    tracked, others = [], {}
    for k, now in enumerate(times.tolist()):
        states.append(vessel.state)
        tracked.append(vessel.true(plant.control.controlled))
        if drawn[k]:
            others[k] = vessel.other_assays()
            assays[k] = max(vessel.state[0] + sampling.error_sd(vessel) * noise[k], 0.0)
        if k == len(times) - 1:
            break
        feed, reported = float(reference[k]), k - sampling.delay
        if controller is not None:
            if reported >= 0 and drawn[reported]:
                sample = {"biomass": assays[reported], **others[reported]}
                replay(controller, assays=[(float(times[reported]), *reading) for reading in sample.items()])
            if now < plant.control.control_start_h:
                replay(controller, inputs=[(now, "feed", feed)])
            else:
                moves.append(controller.step(now))
                feed = moves[-1].feed
        feeds.append(feed)
        vessel.advance(feed, plant.interval_h)
    return SimulatedBatch(plant, np.array(states), np.array(feeds), assays, tuple(moves), np.array(tracked))
