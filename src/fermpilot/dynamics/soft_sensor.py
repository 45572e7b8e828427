"""An online signal as a reading of the state, with an offset that drifts and that each assay recalibrates.

    signal = c0 + c1 biomass + c2 cell mass + c3 uptake rate + c4 (integral of cell mass) + offset + noise

That covers a turbidity probe (c1), off-gas (c2 and c3) and a running total of base (c2 and c4).
"""

import numpy as np

from fermpilot.dynamics.balance import MassBalance
from fermpilot.dynamics.balance_kernels import uptake_rate
from fermpilot.dynamics.balance_layout import OFFSETS, PARAMETERS, VOLUME, WORK, position
from fermpilot.dynamics.scoring import Prior
from fermpilot.dynamics.training import Training

_SLOPES = ("per_biomass", "per_mass", "per_uptake", "per_work")
_FEWEST_PAIRS = 8


def with_signal(balance: MassBalance, training: Training, name: str) -> tuple[np.ndarray, list[Prior]] | None:
    """The parameters with `name` as one more signal, and priors around a first regression. None if it can't be one."""
    pairs = [rows for rows in _pairs(balance, training, name) if len(rows) > 2]
    if sum(map(len, pairs)) < _FEWEST_PAIRS:
        return None
    centred = np.concatenate([rows - rows.mean(axis=0) for rows in pairs])[:, 1:]
    scales = centred.std(axis=0)
    if not (scales > 1e-9 * np.abs(np.concatenate(pairs)[:, 1:]).max(axis=0)).all():
        return None
    slopes = _same_sign_slopes(centred[:, 1:] / scales[1:], centred[:, 0] / scales[0]) * scales[0] / scales[1:]
    if not slopes.any():
        return None
    offsets = [rows[:, 1] - rows[:, 2:] @ slopes for rows in pairs]
    hours = sum(np.ptp(rows[:, 0]) for rows in pairs) + balance.step_h
    drift = np.sqrt(sum(np.sum(np.diff(offset) ** 2) for offset in offsets) / hours)
    jitter = np.median(np.concatenate([np.abs(np.diff(offset)) for offset in offsets]))

    vector, channel = balance.vector.copy(), len(balance.measured)
    p, firsts = vector.view(PARAMETERS)[0], [offset[0] for offset in offsets]
    p["lead"][channel], p["intercept"][channel] = OFFSETS + p["signal_count"], np.mean(firsts)
    p["offset_spread"][channel] = 2 * np.std(firsts) + 0.3 * scales[0]
    p["signal_count"] += 1
    priors = [Prior(position(key, channel), slope, 0.3) for key, slope in zip(_SLOPES, slopes, strict=True) if slope]
    priors.append(Prior(position("offset_drift", channel), drift / 2 + 1e-4 * scales[0], 1.0))
    priors.append(Prior(position("noise", channel), jitter / 2 + 1e-3 * scales[0], 1.2))
    priors.append(Prior(position("relative_noise", channel), 0.01, 1.2))
    return vector, priors


def _pairs(balance: MassBalance, training: Training, name: str) -> list[np.ndarray]:
    """For each batch, a row per assay that has a reading close by: time, reading and the four regressors."""
    result = []
    for timeline in training.timelines((*balance.measured, name), balance.step_h):
        signal, rows = timeline.readings[:, -1], []
        read, known = np.flatnonzero(~np.isnan(signal)), training.start(balance)
        for row in known.follow(timeline._replace(readings=timeline.readings[:, :-1])):
            if len(read) and not np.isnan(timeline.readings[row, 0]):
                times = timeline.times[read]
                if np.abs(times - known.time_h).min() <= 2 * balance.step_h:
                    uptake = uptake_rate(balance.parameters, known.mean, known.inputs)[0]
                    value = np.interp(known.time_h, times, signal[read])
                    mass = known.biomass * known.mean[VOLUME]
                    rows.append((known.time_h, value, known.biomass, mass, uptake, known.mean[WORK]))
        result.append(np.array(rows))
    return result


def _same_sign_slopes(regressors: np.ndarray, signal: np.ndarray) -> np.ndarray:
    """The regressors all rise with growth, so slopes of opposite signs would only be fitting noise."""
    from scipy.optimize import nnls

    (rising, rising_rest), (falling, falling_rest) = nnls(regressors, signal), nnls(regressors, -signal)
    slopes = rising if rising_rest <= falling_rest else -falling
    return np.where(np.abs(slopes) > 0.05, slopes, 0.0)
