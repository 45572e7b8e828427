"""What past batches went through without harm, by which a plan's risk is judged."""

import numpy as np

from fermpilot.dynamics.model import Model
from fermpilot.dynamics.structure import Horizon
from fermpilot.tables.schedule import Schedule

ABOVE_USUAL = 1.5
AGREEMENT = 0.06, 0.1  # shares of the set point: within the first it is surely meant, and beyond the second not
PEAK = 0.75  # of a feed that was borne only briefly, at this age or later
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
        self._model, self._weights = model, weights
        self._levels = self._course(summary.typical_feed.values)
        self._borne = _specific_feeds(model)

    def bias(self, reference: Schedule, setpoint: Schedule) -> Schedule | None:
        """How the model's error in the biomass changes, if the reference feed seems meant to give the set point.

        Where the two nearly agree by the model, their author is likelier to be right than it is.
        """
        hours = self._hours
        biomass = self._course(reference((hours[1:] + hours[:-1]) / 2))[:, 1].mean(axis=0)
        within = (hours >= setpoint.hours[0]) & (hours <= setpoint.hours[-1])
        errors, wanted = (biomass - setpoint(hours))[within], setpoint(hours[within])
        if len(errors) < 2 or not wanted.any():
            return None
        belief = np.interp(np.linalg.norm(errors) / np.linalg.norm(wanted), AGREEMENT, (1, 0))
        return Schedule(dict(zip(hours[within], belief * (errors - errors.min()), strict=True))) if belief else None

    def _course(self, feeds: np.ndarray) -> np.ndarray:
        """As (members, names, hours)."""
        summary, structure, means = self._model.summary, self._model.structure, self._model.structure.start()[0]
        times, inputs = structure.steps(self._hours, summary.typical_inputs(summary.times_h))
        horizon = Horizon(times, inputs, np.ones(len(inputs)), times.searchsorted(self._hours))
        later, _ = structure.rollout(means, horizon, feeds, self._weights)
        return np.concatenate([self._weights @ means[..., None], later], axis=2)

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
        """The highest feed per biomass that past batches bore for long at this age."""
        return np.interp(times_h, self._hours[:-1], self._borne)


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
