"""What past batches went through without harm, by which a plan's risk is judged."""

from functools import cached_property

import numpy as np

from fermpilot.control.inputs import InputCourse
from fermpilot.dynamics.model import Model

ABOVE_USUAL = 1.5
PEAK = 0.75  # of a feed that was borne only briefly, at this age or later
SOUND_END = 0.9  # of the usual biomass


class UsualBatch:
    """Each member's typical batch, on the usual inputs and on the scheduled ones."""

    def __init__(self, model: Model, course: InputCourse) -> None:
        summary, start = model.summary, model.start()
        # The model was tested over an eighth of a batch, or over a night if that was longer.
        nights = summary.horizon_h > 1.01 * (summary.duration_h - summary.start_h) / 8
        self.gap_h = summary.horizon_h if nights else summary.assay_interval_h
        self._model, self._course, self._borne = model, course, _specific_feeds(model)
        self._hours = np.append(summary.times_h, summary.times_h[-1] + summary.step_h)
        self._inputs = summary.typical_inputs(summary.times_h)
        self._unused = start.run(self._hours, self._inputs, model.structure.weights_of("unused")[:, None])[:, 0]

    def unused(self, times_h: np.ndarray) -> np.ndarray:
        """A row for each member."""
        return self._unused.take(self._hours.searchsorted(times_h), axis=1, mode="clip")

    def most(self, name: str, time_h: float) -> float:
        """The level of an assayed quantity that is still no cause for concern. It is 0 if the model lacks it."""
        if name not in self._model.assayed:
            return 0.0
        # A sample may be drawn just before a bolus or just after it.
        near = time_h + self._model.summary.assay_interval_h * np.linspace(-0.5, 0.5, 9)
        row = self._model.assayed.index(name)
        return ABOVE_USUAL * max(float(np.interp(near, hours, levels[row]).max()) for hours, levels in self._levels)

    @cached_property
    def _levels(self) -> list[tuple[np.ndarray, np.ndarray]]:
        start, outputs = self._model.start(), np.stack(list(assay_weights(self._model).values()), axis=1)
        scheduled = self._course.past(start.time_h, self._hours[-1], (None,) * len(start.inputs))
        return [
            (hours, start.run(hours, inputs, outputs).mean(axis=0))
            for hours, inputs in ((self._hours, self._inputs), scheduled)
        ]

    def specific_feed(self, times_h: np.ndarray) -> np.ndarray:
        """The highest feed per biomass that past batches bore for long at this age."""
        return np.interp(times_h, self._hours[:-1], self._borne)


def assay_weights(model: Model) -> dict[str, np.ndarray]:
    """For each assay, each member's weights on the state that give its reading."""
    means = model.structure.start()[0]
    return {name: model.structure.expect(means, model.measured.index(name)).gradients for name in model.assayed}


def _specific_feeds(model: Model) -> np.ndarray:
    """A batch that ended far under the others did not bear its feed. A model of format 1 knows only their range."""
    summary, output = model.summary, model.columns.output
    usual = summary.typical_feed.values
    biomass = np.maximum(summary.typical_output(summary.times_h), 1e-3 * summary.output_range[1])
    grown = np.clip(1 - summary.typical_output(summary.feed_start_h) / biomass, 0, 1)
    ratios = np.full(len(usual), 1.0 if summary.past else summary.feed_range[1] / (usual.max() or 1.0))
    peaks = ratios * usual
    for batch in summary.past:
        if batch.last[output] >= SOUND_END * summary.typical_output(batch.end_h):
            own, steps = np.array(batch.inputs)[:, 0], slice(len(batch.inputs))
            # One that had been fed more also had more cells, in proportion to what the feed had made of them.
            fed = own.cumsum() / np.maximum(usual[steps].cumsum(), 1e-300)
            share = own / (1 + grown[steps] * np.clip(fed - 1, 0, 1))
            peaks[steps] = np.maximum(peaks[steps], share)
            ratios[steps] = np.maximum(ratios[steps], _lasting(share) / np.maximum(_lasting(usual[steps]), 1e-300))
    return np.maximum(ratios * usual / biomass, PEAK * np.maximum.accumulate((peaks / biomass)[::-1])[::-1])


def _lasting(feeds: np.ndarray) -> np.ndarray:
    """Sums over the nearest third of a batch: a short peak is no precedent for a night."""
    return np.convolve(feeds, np.ones(len(feeds) // 3 + 1), "same")
