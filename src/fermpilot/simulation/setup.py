"""Everything that a simulation needs, put together from a user's choices."""

from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any, Literal

import numpy as np
import pandas as pd

from fermpilot._numbers import non_negative, positive
from fermpilot._wording import listed, series
from fermpilot.control.controller import Controller
from fermpilot.control.published import PublishedLaw, Tuning
from fermpilot.control.replay import FeedLaw
from fermpilot.control.schedules import read_schedules
from fermpilot.control.settings import ControlSettings
from fermpilot.dynamics.batches.columns import Columns
from fermpilot.dynamics.batches.table import read_batches
from fermpilot.dynamics.model import Model, load_model
from fermpilot.dynamics.narx.structure import Narx
from fermpilot.errors import InputError
from fermpilot.notes import Note
from fermpilot.parallel import Progress
from fermpilot.simulation.closed_loop import SimulatedBatch, closed_loop
from fermpilot.simulation.model_plant import model_plant
from fermpilot.simulation.plant import Plant, Sampling
from fermpilot.simulation.plants import PLANTS, TRAINING_BATCHES, OdePlant
from fermpilot.tables.files import PathLike
from fermpilot.tables.schedule import Schedule

Law = Literal["default", "published"]


@dataclass(frozen=True)
class Setup:
    """A simulated fermenter, the model that its controller uses, and the lab's sampling. It can be pickled."""

    plant: Plant
    sampling: Sampling
    model: Model | None  # None under the published law,
    narx: Narx | None = None  # which uses this
    reference: Schedule | None = None  # None if the controller is not told the plant's
    tracks: bool = True  # False if there is only a feed schedule to follow

    def controller(self) -> FeedLaw:
        """A fresh controller, for one batch."""
        if self.narx is not None:
            return published_controller(self.narx, self.plant)
        assert self.model is not None
        control = replace(self.plant.control, reference=self.reference)
        return Controller.from_settings(self.model, control if self.tracks else replace(control, setpoint=None))

    @cached_property
    def out_of_reach(self) -> list[Note]:
        """What is possible instead of the set point, if the model says that it can't be met."""
        short = (
            controller.reach(0, self.plant.hours) if isinstance(controller := self.controller(), Controller) else None
        )
        return [Note(short.code, short, "check")] if short else []

    @property
    def notes(self) -> list[Note]:
        """The settings, in words."""
        control, sampling, step_h = self.plant.control, self.sampling, self.plant.interval_h
        lowest, highest = control.feed_limits
        action = "a bolus is added" if self.plant.dosed else "the feed is set"
        feed = (
            f"From {control.control_start_h:.4g} h {action} every {step_h:g} h, "
            f"between {lowest:.4g} and {highest:.4g}, in moves of at most {control.max_move:.4g}."
        )
        night = f", except for {sampling.night_h:g} h each night" if sampling.night_h else ""
        delay = f", and their results come {sampling.delay * step_h:g} h late" if sampling.delay else ""
        assays = f"Assays are drawn every {sampling.every * step_h:g} h{night}{delay}."
        notes = [Note("settings", feed), Note("sampling", assays)]
        if not self.tracks and len(hours := self._bent_h()):
            text = f"The feed limits or the largest move don't allow the schedule, first at {hours[0]:g} h."
            notes.append(Note("schedule_bent", text, "caution"))
        if others := self.model.columns.inputs[1:] if self.model else ():
            courses = (f"{name} ({'scheduled' if name in control.others else 'as usual'})" for name in others)
            notes.append(Note("other_inputs", f"The controller leaves the other inputs alone: {series(courses, 12)}."))
        if self.model is None:
            text = "The published law has no filter and no guards. It is for comparison only."
            notes.append(Note("published_law", text, "caution"))
        elif self.tracks and not self.model.feed_effect_proven:
            text = "The feed's effect is unproven, so the controller only trims the usual feed, by a fifth."
            notes.append(Note("unproven", text, "caution"))
        return notes

    def run(self, seed: int | np.random.SeedSequence) -> SimulatedBatch:
        return closed_loop(self.plant, self.controller(), seed, self.sampling)

    def _bent_h(self) -> np.ndarray:
        plant, wanted = self.plant, self.plant.reference_feeds[:-1]
        allowed = list(map(plant.control.allowed, wanted, [wanted[0], *wanted[:-1]]))
        return plant.times[:-1][plant.controlled[:-1] & ~np.isclose(allowed, wanted)]


def published_controller(narx: Narx, plant: Plant) -> PublishedLaw:
    def linearise(outputs: np.ndarray, feeds: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        # The feed to come is not yet known, so the last one stands in for it.
        return narx.polynomials(outputs[: narx.output_lags], np.append(feeds[0], feeds)[: narx.input_lags])[:2]

    # The paper asks for a very small λ. With λ = 1, a fermenter's weak hourly response would hardly move the feed.
    weight = (0.07 * plant.highest_setpoint / np.ptp(plant.control.feed_limits)) ** 2
    return PublishedLaw(linearise, max(narx.output_lags, narx.input_lags), plant.control, Tuning(move_weight=weight))


def published_narx(table: pd.DataFrame, seed: int, tuned: bool = True) -> Narx:
    """The paper's model of a table of evenly assayed batches."""
    from fermpilot.dynamics.narx.fit import fit_narx

    return fit_narx(read_batches(table, Columns()), published=True, tuned=tuned, seed=seed)


def open_source(source: str | Path | Model | OdePlant) -> Model | OdePlant:
    """A bundled plant by its name, or a saved model by its path."""
    if isinstance(source, Model | OdePlant):
        return source
    if source in PLANTS:
        return PLANTS[str(source)]
    if not Path(source).exists():
        raise InputError(f"{str(source)!r} is neither a model file nor a simulated plant ({', '.join(PLANTS)}).")
    return load_model(source)


def prepare(
    source: str | Path | Model | OdePlant = "lysozyme",
    *,
    schedule: pd.DataFrame | PathLike | None = None,
    hours: float | None = None,
    assay_every_h: float | None = None,
    assay_delay_h: float = 0.0,
    night_h: float = 0.0,
    assay_error: float = 0.0,
    law: Law = "default",
    seed: int = 0,
    progress: Progress | None = None,
    **given: Any,
) -> Setup:
    """`given` are fields of `ControlSettings`. The others come from the `schedule`, which may be a plan, and then from
    the plant or the model's training batches.

    For a bundled plant, the controller's model is identified from nine simulated batches, as a user's would be.
    Control starts with the set point. Until then the feed follows `reference`, or else the plant's own.
    """
    if law not in ("default", "published"):
        raise InputError(f"The law is 'default' or 'published', not {law!r}.")
    opened = open_source(source)
    if isinstance(opened, Model):
        usual: Plant = model_plant(opened, given.get("feed_limits"))
        columns, usual_assay_h = opened.columns, opened.summary.assay_interval_h
    else:
        usual, columns, usual_assay_h = opened, Columns(units=opened.units), opened.interval_h
    schedules = read_schedules(schedule, columns, given.get("controlled"))
    given = schedules.beside(given)
    control = schedules.widened(usual.control).overridden(**given)
    tracks = "setpoint" in given or "reference" not in given
    if control.controlled not in ("biomass", columns.output) and "setpoint" not in given:
        raise InputError(f"To control {control.controlled!r}, give its set point.")
    has_own_start = given.keys() & {"setpoint", "reference", "control_start_h"}
    plant = replace(
        usual,
        control=control,
        hours=(schedules.end_h or usual.hours) if hours is None else hours,
        scored_from_h=control.control_start_h if has_own_start else usual.scored_from_h,
    )
    if assay_every_h is None:
        assay_every_h = max(round(usual_assay_h / plant.interval_h), 1) * plant.interval_h
    every = whole_intervals(positive(assay_every_h, "The time between assays"), plant, "between assays")
    delay = whole_intervals(non_negative(assay_delay_h, "The assays' delay"), plant, "until an assay's result")
    sampling = Sampling(every, delay, night_h, assay_error)

    if law == "published":
        if not tracks or control.controlled != "biomass" or control.limits:
            raise InputError("The published law needs a biomass set point, and takes no limit on an assay.")
        return Setup(plant, sampling, None, _narx_for(opened, plant, seed))
    if isinstance(opened, Model):
        model = opened
    else:
        from fermpilot.dynamics.identification import identify

        every = max(min(round(assay_every_h / opened.interval_h), len(opened.times) // 6), 1)
        past = opened.lab_batches(TRAINING_BATCHES, seed, replace(sampling, every=every))
        model = identify(past, seed=seed, progress=progress)
    plant = replace(plant, control=_in_plants_names(control, model))
    return Setup(plant, sampling, model, None, control.reference if "reference" in given else None, tracks)


def _in_plants_names(control: ControlSettings, model: Model) -> ControlSettings:
    """Checked against the model. A plant calls the biomass so, whatever its column."""
    control, names = control.suited_to(model), {model.columns.output: "biomass"}
    if unknown := control.limits.keys() - set(model.assayed):
        raise InputError(f"The model has no {listed(unknown)}, so a limit on it can't be simulated.")
    limits = {names.get(name, name): level for name, level in control.limits.items()}
    return replace(control, controlled=names.get(control.controlled, control.controlled), limits=limits)


def _narx_for(source: Model | OdePlant, plant: Plant, seed: int) -> Narx:
    if isinstance(source, OdePlant):
        narx = published_narx(source.batches(TRAINING_BATCHES, seed), seed)
    elif isinstance(source.structure, Narx) and len(source.columns.inputs) == 1:
        narx = source.structure
    else:
        raise InputError("The published law needs a bundled plant, or a NARX model whose only input is the feed.")
    if not np.isclose(narx.interval_h, plant.interval_h):
        raise InputError(f"The published law steps every {narx.interval_h:g} h here, not {plant.interval_h:g} h.")
    return narx


def whole_intervals(hours: float, plant: Plant, what: str) -> int:
    count = hours / plant.interval_h
    if count > len(plant.times) or abs(count - round(count)) > 1e-6 * count:
        raise InputError(
            f"The {hours:g} h {what} must be a whole number of intervals of {plant.interval_h:g} h, within the run."
        )
    return round(count)
