"""The filter run over one training batch, compiled, with all that the fit needs to differentiate it."""

import numpy as np

from fermpilot._compiled import compiled
from fermpilot.dynamics.balance.integrator import readings, spread, trajectory
from fermpilot.dynamics.balance.layout import DEATH
from fermpilot.dynamics.filtering.update import mixture, update


@compiled
def run_filter(
    packed: np.ndarray,
    weights: np.ndarray,
    bumps: np.ndarray,
    active: np.ndarray,
    means: np.ndarray,
    covariances: np.ndarray,
    floors: np.ndarray,
    times: np.ndarray,
    inputs: np.ndarray,
    rows: np.ndarray,
    channels: np.ndarray,
    values: np.ndarray,
    free: np.ndarray,
    nudges: np.ndarray,
    calibration: np.ndarray,
    gains: np.ndarray,
    refresh: bool,
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """Each reading's forecast from those before it. The filter's `gains` are used as given, unless `refresh` sets them.

    With that, each forecast's variance and the chance that its reading is a slip follow. With `free` parameters, so do
    its slopes as `readings` gives them, and the drifts, Jacobians and bases of `trajectory`.
    """
    size, count, differentiate = len(active), len(rows), len(free) > 0
    means, covariances, last = means.copy(), covariances.copy(), np.zeros((channels.max() + 1, 2))
    forecasts, variances, slips = np.empty(count), np.empty(count), np.empty(count)
    slopes, steps = np.empty((count, size + len(calibration))), len(inputs) * differentiate
    drifts, bases = np.zeros((steps, size)), np.zeros((steps, len(weights)))
    jacobians = np.zeros((steps, size + len(free), np.searchsorted(active, DEATH)))
    for m in range(count):
        start, end, channel = rows[m - 1] if m else 0, rows[m], channels[m]
        if end > start:
            states, drift, jacobian, basis = trajectory(
                packed, weights, bumps, active, means[0], times[start : end + 1], inputs[start:end], free, nudges,
                differentiate,
            )  # fmt: skip
            _copy(means, states[-1:])
            if differentiate:
                _copy(drifts[start:end], drift)
                _copy(bases[start:end], basis)
                _copy(jacobians[start:end].reshape(end - start, -1), jacobian.reshape(end - start, -1))
            if refresh:
                spread(covariances[0], jacobian, drift)
        value, slope = readings(packed, active, means, channels[m : m + 1], calibration)
        forecasts[m] = value[0]
        _copy(slopes[m : m + 1], slope)
        if refresh:
            p, gradient = packed[0], slope[:, :size].copy()
            noise = np.full(1, p.noise[channel] ** 2 + (p.relative_noise[channel] * value[0]) ** 2)
            variances[m] = mixture(value, covariances, gradient, noise)[1]
            lead, pending, doubt = np.searchsorted(active, p.reads[channel]), last[channel, 0], last[channel, 1]
            slips[m], gain = update(
                means, covariances, floors, gradient, lead, value, noise, values[m], pending, doubt, not refresh
            )
            last[channel, 0], last[channel, 1] = values[m] - value[0], slips[m]
            _copy(gains[m : m + 1], gain)
        else:
            for i in range(size):
                means[0, i] += gains[m, i] * (values[m] - value[0])
    return forecasts, variances, slips, slopes, drifts, jacobians, bases


@compiled
def _copy(target: np.ndarray, source: np.ndarray) -> None:
    """Assigning to a slice takes numba seconds to compile."""
    for i in range(len(source)):
        for j in range(source.shape[1]):
            target[i, j] = source[i, j]
