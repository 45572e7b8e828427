"""Simulated fermenters drawn from an identified model's uncertainty and batch-to-batch spread."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from fermpilot.control.inputs import InputCourse
from fermpilot.control.settings import ControlSettings
from fermpilot.dynamics.model import Model
from fermpilot.simulation.plant import Plant

UNCONTROLLED_SHARE = 1 / 6  # of a batch, before control starts by default


@dataclass(frozen=True, kw_only=True)
class ModelPlant(Plant):
    model: Model

    def inoculate(self, rng: np.random.Generator) -> "ModelVessel":
        # The batch's drift has a stream of its own, so that its assay errors don't depend on its feeds.
        return ModelVessel(self.model, self._course, *rng.spawn(2))

    @property
    def units(self) -> dict[str, str]:
        return {name: self.model.columns.unit(name) for name in self.model.columns.inputs[1:]} | super().units

    @property
    def quantities(self) -> dict[str, str]:
        columns = self.model.columns
        states = [name for name in columns.states[1:] if name in self.model.measured]
        return super().quantities | {name: columns.unit(name) for name in states}

    @property
    def product(self) -> str | None:
        return self.model.columns.product if self.model.columns.product in self.model.measured else None

    @cached_property
    def reference_feeds(self) -> np.ndarray:
        return self._course.reference(self.times)

    @property
    def other_inputs(self) -> dict[str, np.ndarray]:
        columns = self.model.columns
        inputs = self._course.others(self.times, (None,) * len(columns.inputs))
        return {name: values for name, values in inputs.items() if name not in columns.categories}

    @cached_property
    def _course(self) -> InputCourse:
        return InputCourse(self.model, self.control.reference, self.interval_h, self.control.others)


class ModelVessel:
    """The state is the biomass alone."""

    def __init__(
        self, model: Model, course: InputCourse, drift: np.random.Generator, errors: np.random.Generator
    ) -> None:
        self._model, self._batch, self._time_h, self._errors = model, model.draw(drift), 0.0, errors
        self._course = course

    @property
    def state(self) -> np.ndarray:
        return np.array([self._batch.biomass])

    @property
    def assay_sd(self) -> float:
        return float(self._model.assay_sd(self._batch.biomass))

    def true(self, name: str) -> float:
        return self._batch.biomass if name == "biomass" else self._batch.true(name)

    def other_assays(self) -> dict[str, float]:
        model, true = self._model, {name: self._batch.true(name) for name in self._model.assayed[1:]}
        sds = {name: model.structure.assay_sd(value, model.measured.index(name)) for name, value in true.items()}
        return {name: max(value + sds[name] * self._errors.normal(), 0.0) for name, value in true.items()}

    def advance(self, feed: float, hours: float) -> None:
        unknown = (None,) * (len(self._model.columns.inputs) - 1)
        times, rates = self._course.past(self._time_h, self._time_h + hours, (feed, *unknown))
        for end_h, held in zip(times[1:].tolist(), rates, strict=True):
            self._batch.advance(end_h, held)
        self._time_h += hours


def model_plant(model: Model, feed_limits: tuple[float, float] | None = None) -> ModelPlant:
    """A run like the training batches: their length and feed range, and their mean biomass as the set point."""
    summary, columns = model.summary, model.columns
    start_h = max(summary.feed_start_h, summary.start_h + UNCONTROLLED_SHARE * (summary.duration_h - summary.start_h))
    knots = np.linspace(start_h, summary.duration_h, 9)
    setpoint = dict(zip(knots, summary.typical_output(knots), strict=True))
    return ModelPlant(
        name="your model",
        model=model,
        hours=summary.duration_h,
        control=ControlSettings.for_model(model, feed_limits, setpoint=setpoint),
        scored_from_h=start_h,
        biomass_unit=columns.unit(columns.output),
        feed_unit=columns.unit(columns.inputs[0]),
        dosed=columns.dosed,
    )
