"""How well a set of the mass balance's parameters forecasts the batches: the filter run over all of them, compiled."""

from collections.abc import Sequence

import numpy as np

from fermpilot._compiled import compiled
from fermpilot.dynamics.balance_kernels import propagate_step, reading, start
from fermpilot.dynamics.balance_layout import BIOMASS, FEED, PARAMETERS, POOL
from fermpilot.dynamics.kalman import correct, crowding, variance_along
from fermpilot.dynamics.timeline import Timeline, forecast_reach

# Of each of an assay's three scores. Their sum is below one because no model is exact, so errors are correlated.
_WEIGHT = 0.25


class Forecasts:
    """Every forecast that the fit scores.

    Each assay is forecast from the one before, and from several further back within the horizon. The latter are
    scored twice: by the filter's own variance, and by one usual error for all. Without that second score, the fit
    could excuse a poor forecast by a wide interval. Each signal marked in `further` is scored one reading
    ahead, with no more weight in all than the assays.
    """

    def __init__(self, timelines: Sequence[Timeline], horizon_h: float, further: np.ndarray) -> None:
        self._steps = Timeline(*(np.concatenate(part) for part in zip(*timelines, strict=True)))
        self._firsts = np.cumsum([0, *(len(timeline.times) for timeline in timelines)])
        reaches = [forecast_reach(timeline, horizon_h) for timeline in timelines]
        self._reach = np.concatenate([(r + first) * (r > 0) for r, first in zip(reaches, self._firsts, strict=False)])
        readings = self._steps.readings
        assays = np.flatnonzero(~np.isnan(readings[:, 0]))
        origins = np.flatnonzero(self._reach)
        spans = np.searchsorted(assays, [origins, self._reach[origins]], side="right")
        far = np.concatenate([assays[:0], *(assays[first:last] for first, last in spans.T)])
        sharing = np.bincount(far, minlength=len(readings))
        self._further = further
        is_read = ~np.isnan(readings) & further
        rows, channels = np.nonzero(is_read[:, ::-1])  # in the order that the filter takes them
        channels = len(further) - 1 - channels
        self._starts = np.cumsum([0, len(assays), len(far), len(far), len(rows)])
        self.measured = np.concatenate([readings[np.concatenate([assays, far, far]), 0], readings[rows, channels]])
        shares = [np.where(sharing[assays] > 0, 1.0, 2.0), 1 / sharing[far], 1 / sharing[far]]
        self.weights = _WEIGHT * np.concatenate([*shares, np.minimum(len(assays) / is_read.sum(axis=0)[channels], 1)])

    def __call__(self, vector: np.ndarray) -> np.ndarray:
        """The forecasts' means and variances, as two rows."""
        return _run(vector.view(PARAMETERS), *self._steps, self._firsts, self._reach, self._further, self._starts)


@compiled
def _run(
    packed: np.ndarray,
    times: np.ndarray,
    inputs: np.ndarray,
    readings: np.ndarray,
    firsts: np.ndarray,
    reach: np.ndarray,
    further: np.ndarray,
    starts: np.ndarray,
) -> np.ndarray:
    out, places, channels = np.empty((2, starts[-1])), starts.copy(), readings.shape[1]
    p, jacobian = packed[0], np.empty((POOL + 1, FEED + 1))
    for batch in range(len(firsts) - 1):
        mean, covariance, floors = start(packed, channels)
        gradient, doubt, read_h = np.empty(len(mean)), np.zeros(channels), np.full(channels, -np.inf)
        for row in range(firsts[batch], firsts[batch + 1]):
            h = times[row] - times[max(row - 1, firsts[batch])]
            if h > 0.0:
                propagate_step(p, mean, covariance, times[row - 1], h, inputs[row], jacobian)
            for channel in range(channels - 1, -1, -1):
                if np.isnan(readings[row, channel]):
                    continue
                value, noise = reading(packed, mean, inputs[row], channel, gradient)
                if channel == 0 or further[channel]:
                    part = 0 if channel == 0 else 3
                    out[0, places[part]], out[1, places[part]] = value, variance_along(covariance, gradient) + noise
                    places[part] += 1
                if channel > 0:
                    noise *= crowding(times[row] - read_h[channel], p.step_h)
                error, lead, read_h[channel] = readings[row, channel] - value, int(p.lead[channel]), times[row]
                doubt[channel] = correct(mean, covariance, floors, gradient, lead, error, noise, doubt[channel], False)
            if reach[row] > 0:
                ahead, spread = mean.copy(), covariance.copy()
                for later in range(row + 1, reach[row] + 1):
                    h = times[later] - times[later - 1]
                    if h > 0.0:
                        propagate_step(p, ahead, spread, times[later - 1], h, inputs[later], jacobian)
                    if not np.isnan(readings[later, 0]):
                        value, noise = reading(packed, ahead, inputs[later], 0, gradient)
                        out[0, places[1]], out[1, places[1]] = value, max(spread[BIOMASS, BIOMASS], 0.0) + noise
                        out[0, places[2]], out[1, places[2]] = value, p.usual_error**2
                        places[1] += 1
                        places[2] += 1
    return out
