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
    true: dict[str, np.ndarray]  # each of the plant's quantities

    @property
    def times(self) -> np.ndarray:
        return self.plant.times

    @property
    def biomass(self) -> np.ndarray:
        return self.states[:, 0]

    @property
    def tracked(self) -> np.ndarray:
        """The true value of what the set point is for."""
        return self.true[self.plant.control.controlled]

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
    def feeds_to_end(self) -> np.ndarray:
        """With a value at the harvest too, when no bolus is added."""
        return np.append(self.feeds, 0.0 if self.plant.dosed else self.feeds[-1])

    @property
    def total_feed(self) -> float:
        return float(self.feeds.sum() * (1.0 if self.plant.dosed else self.plant.interval_h))

    def peak(self, name: str) -> float:
        """The highest true value under control."""
        return float(self.true[name][self.plant.controlled].max())

    def table(self) -> pd.DataFrame:
        """The batch as a lab would record it, beside the set point and the true values."""
        plant = self.plant
        recorded = {
            "time_h": self.times,
            "feed": self.feeds_to_end,
            "biomass": self.assays,
            "setpoint": np.where(plant.controlled, plant.setpoints, np.nan),
        }
        true = {f"simulated_true_{name}": self.true[name] for name in ("biomass", *self.true)}
        return pd.DataFrame(recorded | true | {n: v for n, v in plant.other_inputs.items() if n not in recorded})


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
    times, reference = plant.times, plant.reference_feeds
    noise, drawn = rng.normal(size=len(times)), sampling.drawn(times)
    states, feeds, moves, assays = [], [], [], np.full(len(times), np.nan)
    true, others = {name: np.empty(len(times)) for name in plant.quantities}, {}
    for k, now in enumerate(times.tolist()):
        states.append(vessel.state)
        for name, values in true.items():
            values[k] = vessel.true(name)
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
    return SimulatedBatch(plant, np.array(states), np.array(feeds), assays, tuple(moves), true)
