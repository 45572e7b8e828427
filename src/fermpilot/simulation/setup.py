"""Everything that a simulation needs, put together from a user's choices."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Literal

import numpy as np
import pandas as pd

from fermpilot.control.controller import Controller
from fermpilot.control.published import PublishedController, Tuning
from fermpilot.control.schedule import Schedule, amount
from fermpilot.dynamics.batches import Columns, read_batches
from fermpilot.dynamics.limits import checked_limits
from fermpilot.dynamics.model import Model
from fermpilot.dynamics.narx import Narx
from fermpilot.errors import InputError
from fermpilot.simulation.closed_loop import FeedLaw, Run, closed_loop
from fermpilot.simulation.model_plant import usual_run
from fermpilot.simulation.plants import PLANTS, Plant
from fermpilot.simulation.scenario import Sampling, Scenario

Law = Literal["default", "published"]
TRAINING_BATCHES = 9


@dataclass(frozen=True)
class Setup:
    """A simulated fermenter, the model that its controller uses, and the lab's sampling. It can be pickled."""

    scenario: Scenario
    sampling: Sampling
    model: Model | None  # None under the published law,
    narx: Narx | None = None  # which uses this
    reference: Schedule | None = None
    tracks: bool = True  # False if there is only a feed schedule to follow

    def controller(self) -> FeedLaw:
        """A fresh controller, for one batch."""
        plant = self.scenario
        if self.narx is not None:
            return published_controller(self.narx, plant)
        assert self.model is not None
        setpoint = plant.setpoint if self.tracks else None
        return Controller(
            self.model, setpoint, plant.feed_limits, plant.max_move, plant.interval_h, reference=self.reference
        )

    @property
    def notes(self) -> list[str]:
        """The settings, in words."""
        plant, sampling = self.scenario, self.sampling
        notes = [
            f"From {plant.control_from_h:.4g} h the feed is set every {plant.interval_h:g} h, between "
            f"{plant.feed_limits[0]:.4g} and {plant.feed_limits[1]:.4g}, in moves of at most {plant.max_move:.4g}.",
            f"Assays are drawn every {sampling.every * plant.interval_h:g} h"
            + (f", except for {sampling.night_h:g} h each night" if sampling.night_h else "")
            + (f", and their results come {sampling.delay * plant.interval_h:g} h late." if sampling.delay else "."),
        ]
        if not isinstance(controller := self.controller(), Controller):
            return [*notes, "The published law has no filter and no guards. It is for comparison only."]
        if controller.trims_only and self.tracks:
            notes.append("The feed's effect is unproven, so the controller only trims the usual feed, by a fifth.")
        return notes

    def run(self, seed: int | np.random.SeedSequence) -> Run:
        return closed_loop(self.scenario, self.controller(), seed, self.sampling)


def published_controller(narx: Narx, plant: Scenario) -> PublishedController:
    def linearise(outputs: np.ndarray, feeds: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        # The feed to come is not yet known, so the last one stands in for it.
        return narx.polynomials(outputs[: narx.output_lags], np.append(feeds[0], feeds)[: narx.input_lags])[:2]

    # The paper asks for a very small λ. With λ = 1, a fermenter's weak hourly response would hardly move the feed.
    weight = (0.07 * max(plant.setpoint.values()) / (plant.feed_limits[1] - plant.feed_limits[0])) ** 2
    lags = max(narx.output_lags, narx.input_lags)
    return PublishedController(
        linearise, lags, plant.setpoint, plant.feed_limits, plant.max_move, plant.interval_h, Tuning(move_weight=weight)
    )


def published_narx(table: pd.DataFrame, seed: int, tuned: bool = True) -> Narx:
    """The paper's model of a table of evenly assayed batches."""
    from fermpilot.dynamics.narx_fit import fit_narx

    return fit_narx(read_batches(table, Columns()), published=True, tuned=tuned, seed=seed)


def open_source(source: str | Path | Model | Plant) -> Model | Plant:
    """A bundled plant by its name, or a saved model by its path."""
    if isinstance(source, Model | Plant):
        return source
    if source in PLANTS:
        return PLANTS[str(source)]
    if not Path(source).exists():
        raise InputError(f"{str(source)!r} is neither a model file nor a simulated plant ({', '.join(PLANTS)}).")
    from fermpilot.dynamics.storage import load_model

    return load_model(source)


def prepare(
    source: str | Path | Model | Plant = "lysozyme",
    *,
    setpoint: Mapping[float, float] | Schedule | None = None,
    reference: Mapping[float, float] | Schedule | None = None,
    feed_limits: tuple[float, float] | None = None,
    max_move: float | None = None,
    interval_h: float | None = None,
    control_from_h: float | None = None,
    hours: float | None = None,
    assay_every_h: float | None = None,
    assay_delay_h: float = 0.0,
    night_h: float = 0.0,
    assay_error: float = 0.0,
    law: Law = "default",
    seed: int = 0,
    progress: Callable[[int, int], None] | None = None,
) -> Setup:
    """What is not given comes from the plant, or from the model's training batches.

    For a bundled plant, the controller's model is identified from nine simulated batches, as a user's would be.
    Control starts with the set point. Until then the feed follows `reference`, or else the usual recipe.
    """
    if law not in ("default", "published"):
        raise InputError(f"The law is 'default' or 'published', not {law!r}.")
    opened = open_source(source)
    usual: Scenario = usual_run(opened, interval_h) if isinstance(opened, Model) else opened
    target = None if setpoint is None else Schedule(setpoint, "The set point")
    feed = None if reference is None else Schedule(reference, "The reference feed")
    if control_from_h is None and (given := target or feed):
        control_from_h = max(float(given.hours[0]), 0.0)
    changes: dict[str, Any] = {
        "setpoint": target and target.points,
        "recipe": feed and feed.points,
        "feed_limits": None if feed_limits is None else checked_limits(feed_limits),
        "max_move": None if max_move is None else amount(max_move, "The largest move", positive=True),
        "interval_h": interval_h,
        "hours": hours,
        "control_from_h": control_from_h,
        "scored_from_h": control_from_h,
    }
    scenario = replace(usual, **{name: value for name, value in changes.items() if value is not None})
    if assay_every_h is None:
        usual_h = opened.record.assay_interval_h if isinstance(opened, Model) else opened.interval_h
        assay_every_h = max(round(usual_h / scenario.interval_h), 1) * scenario.interval_h
    every = whole_intervals(amount(assay_every_h, "The time between assays", positive=True), scenario, "between assays")
    delay = whole_intervals(amount(assay_delay_h, "The assays' delay"), scenario, "until an assay's result")
    sampling, tracks = Sampling(every, delay, night_h, assay_error), target is not None or feed is None

    if law == "published":
        if not tracks:
            raise InputError("The published law needs a biomass set point.")
        return Setup(scenario, sampling, None, _narx_for(opened, scenario, seed))
    if isinstance(opened, Model):
        return Setup(scenario, sampling, opened, None, feed, tracks)
    from fermpilot.dynamics.identification import identify

    assayed = replace(sampling, every=max(min(round(assay_every_h / opened.interval_h), len(opened.times) // 6), 1))
    model = identify(opened.lab_batches(TRAINING_BATCHES, seed, assayed), seed=seed, progress=progress)
    return Setup(scenario, sampling, model, None, feed, tracks)


def _narx_for(source: Model | Plant, scenario: Scenario, seed: int) -> Narx:
    if isinstance(source, Plant):
        narx = published_narx(source.batches(TRAINING_BATCHES, seed), seed)
    elif isinstance(source.structure, Narx) and len(source.columns.inputs) == 1:
        narx = source.structure
    else:
        raise InputError("The published law needs a bundled plant, or a NARX model whose only input is the feed.")
    if not np.isclose(narx.interval_h, scenario.interval_h):
        raise InputError(f"The published law steps every {narx.interval_h:g} h here, not {scenario.interval_h:g} h.")
    return narx


def whole_intervals(hours: float, scenario: Scenario, what: str) -> int:
    count = hours / scenario.interval_h
    if count > len(scenario.times) or abs(count - round(count)) > 1e-6 * count:
        raise InputError(
            f"The {hours:g} h {what} must be a whole number of intervals of {scenario.interval_h:g} h, within the run."
        )
    return round(count)
