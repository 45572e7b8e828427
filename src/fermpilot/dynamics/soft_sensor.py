"""An online signal as a reading of the state, with a gain and a drifting offset that each assay recalibrates.

    signal = c0 + gain (c1 biomass + c2 cell mass + c3 uptake rate + c4 integral of cell mass) + offset + noise

That covers a turbidity probe (c1), off-gas (c2 and c3) and a running total of base (c2 and c4).
"""

import numpy as np

from fermpilot.dynamics.balance import MassBalance
from fermpilot.dynamics.balance_kernels import uptake_rate
from fermpilot.dynamics.balance_layout import OFFSETS, PARAMETERS, VOLUME, WORK, position
from fermpilot.dynamics.scoring import Prior
from fermpilot.dynamics.training import Training

_SLOPES = ("per_biomass", "per_mass", "per_uptake", "per_work")
_FEWEST_PAIRS = 16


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
    drift = np.sqrt(np.mean([offset.var() for offset in offsets]) / training.record.duration_h)
    jitter = np.median(np.concatenate([np.abs(np.diff(offset)) for offset in offsets]))

    vector, channel = balance.vector.copy(), len(balance.measured)
    p, levels = vector.view(PARAMETERS)[0], [np.median(offset) for offset in offsets]
    p["lead"][channel] = OFFSETS + p["signal_count"]
    p["signal_count"] += 1
    sds = 0.3 * np.abs(slopes) + 0.1 * scales[0] / scales[1:]
    priors = [
        Prior(position(key, channel), slope, sd, signed=True)
        for key, slope, sd in zip(_SLOPES, slopes, sds, strict=True)
    ]
    priors.append(Prior(position("intercept", channel), float(np.median(levels)), 0.2 * scales[0], signed=True))
    priors.append(Prior(position("gain_spread", channel), 0.04, 0.7))
    priors.append(Prior(position("offset_spread", channel), np.std(levels) / 2 + 0.02 * scales[0], 1.2))
    priors.append(Prior(position("offset_drift", channel), drift + 1e-4 * scales[0], 1.5))
    priors.append(Prior(position("noise", channel), jitter + 1e-3 * scales[0], 1.2))
    priors.append(Prior(position("relative_noise", channel), 0.01, 1.2))
    return vector, priors


def _pairs(balance: MassBalance, training: Training, name: str) -> list[np.ndarray]:
    """For each batch, a row per reading: time, reading and the four regressors as filtered without it."""
    result = []
    for timeline in training.timelines((*balance.measured, name), balance.step_h):
        signal, rows, known = timeline.readings[:, -1], [], training.start(balance)
        for row in known.follow(timeline._replace(readings=timeline.readings[:, :-1])):
            if not np.isnan(signal[row]):
                mass, uptake = (
                    known.biomass * known.mean[VOLUME],
                    uptake_rate(balance.parameters, known.mean, known.inputs),
                )
                rows.append((known.time_h, signal[row], known.biomass, mass, uptake[0], known.mean[WORK]))
        result.append(np.array(rows))
    return result


def _same_sign_slopes(regressors: np.ndarray, signal: np.ndarray) -> np.ndarray:
    """The regressors all rise with growth, so slopes of opposite signs would only be fitting noise."""
    from scipy.optimize import nnls

    (rising, rising_rest), (falling, falling_rest) = nnls(regressors, signal), nnls(regressors, -signal)
    slopes = rising if rising_rest <= falling_rest else -falling
    return np.where(np.abs(slopes) > 0.05, slopes, 0.0)
