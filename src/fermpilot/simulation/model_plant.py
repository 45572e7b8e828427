"""Simulated fermenters drawn from an identified model's uncertainty and batch-to-batch spread."""

from dataclasses import dataclass

import numpy as np

from fermpilot.control.settings import ControlSettings
from fermpilot.dynamics.model import Model
from fermpilot.simulation.plant import Plant

UNCONTROLLED_SHARE = 1 / 6  # of a batch, before control starts by default


@dataclass(frozen=True, kw_only=True)
class ModelPlant(Plant):
    model: Model

    def inoculate(self, rng: np.random.Generator) -> "ModelVessel":
        # The batch's drift has a stream of its own, so that its assay errors don't depend on its feeds.
        return ModelVessel(self.model, rng.spawn(1)[0])


class ModelVessel:
    """The state is (biomass, unused substrate in hours of full uptake). Other inputs follow their usual course."""

    def __init__(self, model: Model, rng: np.random.Generator) -> None:
        self._model, self._batch, self._time_h = model, model.draw(rng), 0.0

    @property
    def state(self) -> np.ndarray:
        return np.array([self._batch.biomass, self._batch.excess_h])

    @property
    def assay_sd(self) -> float:
        return float(self._model.assay_sd(self._batch.biomass))

    def advance(self, feed: float, hours: float) -> None:
        others = self._model.summary.typical_inputs(self._time_h)[1:]
        self._time_h += hours
        self._batch.advance(self._time_h, np.append(feed, others))


def model_plant(model: Model, feed_limits: tuple[float, float] | None = None) -> ModelPlant:
    """A run like the training batches: their length and feed range, and their mean biomass as the set point."""
    summary, columns = model.summary, model.columns
    start_h = max(summary.feed_start_h, summary.start_h + UNCONTROLLED_SHARE * (summary.duration_h - summary.start_h))
    knots = np.linspace(start_h, summary.duration_h, 9)
    setpoint = dict(zip(knots, summary.typical_output(knots), strict=True))
    reference = dict(zip(*summary.typical_feed, strict=True))
    return ModelPlant(
        name="your model",
        model=model,
        hours=summary.duration_h,
        control=ControlSettings.for_model(model, feed_limits, setpoint=setpoint, reference=reference),
        scored_from_h=start_h,
        biomass_unit=columns.unit(columns.output),
        feed_unit=columns.unit(columns.inputs[0]),
    )
