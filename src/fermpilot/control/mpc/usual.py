"""What past batches went through without harm, by which a plan's risk is judged."""

import numpy as np

from fermpilot.dynamics.model import Model
from fermpilot.dynamics.structure import Horizon

ABOVE_USUAL = 1.5
SOUND_END = 0.9  # of the usual biomass


class UsualBatch:
    """Each member's typical batch on the usual inputs."""

    def __init__(self, model: Model) -> None:
        summary, structure, start = model.summary, model.structure, model.start()
        # The model was tested over an eighth of a batch, or over a night if that was longer.
        nights = summary.horizon_h > 1.01 * (summary.duration_h - summary.start_h) / 8
        self.gap_h = summary.horizon_h if nights else summary.assay_interval_h
        self._names = ["unused", *model.assayed]
        outputs = [structure.expect(start.means, model.measured.index(name)).gradients for name in model.assayed]
        weights = np.stack([structure.weights_of("unused"), *outputs], axis=1)
        self._hours = np.append(summary.times_h, summary.times_h[-1] + summary.step_h)
        usual = summary.typical_inputs(summary.times_h)
        times, inputs = structure.steps(self._hours, usual)
        horizon = Horizon(times, inputs, np.ones(len(inputs)), times.searchsorted(self._hours))
        later, _ = structure.rollout(start.means, horizon, usual[:, 0].copy(), weights)
        self._levels = np.concatenate([weights @ start.means[..., None], later], axis=2)

        self._borne = _specific_feeds(model)

    def unused(self, times_h: np.ndarray) -> np.ndarray:
        """A row for each member."""
        return self._levels[:, 0].take(self._hours.searchsorted(times_h), axis=1, mode="clip")

    def most(self, name: str, time_h: float) -> float:
        """The level of an assayed quantity that is still no cause for concern. It is 0 if the model lacks it."""
        if name not in self._names:
            return 0.0
        return ABOVE_USUAL * float(
            np.interp(time_h, self._hours, self._levels[:, self._names.index(name)].mean(axis=0))
        )

    def specific_feed(self, times_h: np.ndarray) -> np.ndarray:
        """The highest feed per biomass that past batches bore at this age or later."""
        return np.interp(times_h, self._hours[:-1], self._borne)


def _specific_feeds(model: Model) -> np.ndarray:
    """A batch that ended far under the others did not bear its feed. A model of format 1 knows only their range."""
    summary, output = model.summary, model.columns.output
    usual = summary.typical_feed.values
    feeds = usual * (1.0 if summary.past else summary.feed_range[1] / (usual.max() or 1.0))
    biomass = np.maximum(summary.typical_output(summary.times_h), 1e-3 * summary.output_range[1])
    grown = np.clip(1 - summary.typical_output(summary.feed_start_h) / biomass, 0, 1)
    for batch in summary.past:
        if batch.last[output] >= SOUND_END * summary.typical_output(batch.end_h):
            own = np.array(batch.inputs)[:, 0]
            # One that had been fed more also had more cells, in proportion to what the feed had made of them.
            fed, made = own.cumsum() / np.maximum(usual[: len(own)].cumsum(), 1e-300), grown[: len(own)]
            feeds[: len(own)] = np.maximum(feeds[: len(own)], own / (1 + made * np.clip(fed - 1, 0, 1)))
    return np.maximum.accumulate((feeds / biomass)[::-1])[::-1]
