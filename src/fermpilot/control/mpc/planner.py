"""The plan of feeds that best follows the set point, with a horizon and a weight that come from the model."""

import math

import numpy as np

from fermpilot.control.mpc.constraints import InputConstraints
from fermpilot.control.mpc.predictor import Predictor, best_changes
from fermpilot.control.settings import ControlSettings
from fermpilot.dynamics.filtering.filter import Filter
from fermpilot.dynamics.model import Model
from fermpilot.dynamics.structure import Prediction

HORIZON_SHARE = 1 / 8  # of a batch
FEWEST_STEPS, MOST_STEPS = 6, 24
MOVE_WEIGHT = 0.2
WEAK_GAIN = 0.25  # of the feed's usual effect
RESPONSIVE_FEED = 0.6  # of what the cells can use, and of the highest feed in the training batches


class Planner:
    """λ is `move_weight` times the square of the feed's largest effect within a step, so it has no unit."""

    def __init__(self, model: Model, settings: ControlSettings) -> None:
        summary, horizon, max_move, interval_h = model.summary, settings.horizon, settings.max_move, settings.interval_h
        self.step_h = interval_h
        if horizon is None:
            # Far enough to see a corner of the set point while the feed still has time to get there.
            crossing_h = interval_h * (settings.feed_limits[1] - settings.feed_limits[0]) / max_move
            ahead_h = min(max(HORIZON_SHARE * summary.duration_h, crossing_h), summary.duration_h / 2)
            horizon = min(max(round(ahead_h / interval_h), FEWEST_STEPS), MOST_STEPS)
            self.step_h = max(interval_h, ahead_h / MOST_STEPS)
        self.steps = horizon
        self.offsets_h = self.step_h * np.arange(self.steps + 1)
        self.largest_changes = [max_move] + [max_move * self.step_h / interval_h] * (self.steps - 1)
        self._weight = settings.move_weight or MOVE_WEIGHT
        self._ample_feed = RESPONSIVE_FEED * model.summary.feed_range[1]
        self._weak_gain = WEAK_GAIN * _usual_gain_per_hour(model) * self.step_h

    def responsive(self, filter: Filter, inputs: np.ndarray, nominal: Prediction) -> Prediction:
        """A nominal trajectory along which the feed has an effect; `inputs` are changed to match.

        Starving cells and sated ones don't respond to a small change, so a tangent there would never show the way out.
        """
        weak = nominal.gain.diagonal() < self._weak_gain
        if not (weak.any() and np.isfinite(nominal.usable_feed).all()):
            return nominal
        inputs[weak, 0] = np.minimum(RESPONSIVE_FEED * nominal.usable_feed[weak], self._ample_feed)
        return filter.predict(inputs, self.step_h)

    def plan(
        self, nominal: Prediction, feeds: np.ndarray, targets: np.ndarray, constraints: InputConstraints
    ) -> tuple[list[float], np.ndarray] | None:
        """The feeds and their forecast, linearised along the `nominal` trajectory under `feeds`. None if that fails."""
        predictor = Predictor.along(nominal.biomass, nominal.gain, feeds - constraints.origin, self.steps)
        gain = max(float(nominal.gain.max()), self._weak_gain)
        changes = best_changes(predictor, targets, self._weight * gain * gain, constraints.bounds())
        if changes is None or not math.isfinite(gain):
            return None
        return constraints.nearest((constraints.origin + changes.cumsum()).tolist()), predictor(changes)


def _usual_gain_per_hour(model: Model) -> float:
    """The biomass that a unit of feed makes in an hour in a usual batch, when the cells do respond."""
    summary = model.summary
    step_h = (summary.duration_h - summary.start_h) / MOST_STEPS
    usual = model.start().predict(summary.typical_inputs(summary.start_h + step_h * np.arange(MOST_STEPS)), step_h)
    highest_feed = model.summary.feed_range[1] or 1.0
    # The floor is for a model that has learned no effect at all.
    floor = 0.1 * summary.output_range[1] / (highest_feed * summary.duration_h)
    return max(float(np.quantile(usual.gain.max(axis=0), 0.75)) / step_h, floor)
