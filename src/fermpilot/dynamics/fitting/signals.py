"""An online signal as a reading of the state, with a gain and a drifting offset that each assay recalibrates.

    signal = c0 + gain (c1 biomass + c2 cell mass + c3 uptake + c4 integral of cell mass) + offset + noise

That covers a turbidity probe (c1), off-gas (c2 and c3) and a running total of base (c2 and c4).
"""

from copy import deepcopy

import numpy as np

from fermpilot.dynamics.balance.layout import OFFSETS
from fermpilot.dynamics.balance.structure import Balance
from fermpilot.dynamics.batches.training import Training
from fermpilot.dynamics.filtering.filter import Filter
from fermpilot.dynamics.fitting.unknowns import Unknowns

_SLOPES = ("scale", "per_mass", "per_uptake", "per_cell_hours")
_FEWEST_PAIRS = 16


def with_signal(unknowns: Unknowns, balance: Balance, training: Training, name: str) -> Unknowns | None:
    """With `name` as one more signal, whose priors lie around a first regression. None if it can't be one."""
    pairs = [rows for rows in _pairs(balance, training, name) if len(rows) > 2]
    if sum(map(len, pairs)) < _FEWEST_PAIRS:
        return None
    centred = np.concatenate([rows - rows.mean(axis=0) for rows in pairs])
    scales = centred.std(axis=0)
    if not (scales > 1e-9 * np.abs(np.concatenate(pairs)).max(axis=0)).all():
        return None
    size = scales[0]
    slopes = _same_sign_slopes(centred[:, 1:] / scales[1:], centred[:, 0] / size) * size / scales[1:]
    if not slopes.any():
        return None
    offsets = [rows[:, 0] - rows[:, 1:] @ slopes for rows in pairs]
    drift = np.sqrt(np.mean([offset.var() for offset in offsets]) / training.summary.duration_h)
    jitter = np.median(np.concatenate([np.abs(np.diff(offset)) for offset in offsets]))
    levels = [np.median(offset) for offset in offsets]

    unknowns, channel = deepcopy(unknowns), len(unknowns.measured)
    number = channel - len(training.columns.states)
    unknowns.measured.append(name)
    unknowns.fixed["reads"][channel] = OFFSETS + number
    for key, slope, sd in zip(_SLOPES, slopes, 0.3 * np.abs(slopes) + 0.1 * size / scales[1:], strict=True):
        unknowns.signed(key, slope, sd, channel)
    unknowns.signed("intercept", float(np.median(levels)), 0.2 * size, channel)
    unknowns.state("offsets", size, np.std(levels) / 3 + 0.01 * size, drift / 3 + 1e-4 * size, number)
    unknowns.state("gains", 1.0, 0.04, index=number)
    unknowns.scale(jitter + 1e-3 * size, 1.2, "noise", channel)
    unknowns.scale(0.01, 1.2, "relative_noise", channel)
    return unknowns


def _pairs(balance: Balance, training: Training, name: str) -> list[np.ndarray]:
    """For each batch, a row per reading: the reading, and the four regressors as filtered without it."""
    result, places = [], [balance.place(state) for state in ("biomass", "volume", "uptake_rate", "cell_hours")]
    for batch in training.batches:
        timeline = training.timeline(batch, (*balance.measured, name), balance.step_h)
        signal, timeline = timeline.readings[:, -1], timeline._replace(readings=timeline.readings[:, :-1])
        known, rows = Filter(balance, timeline.inputs[0]), []
        for row in known.follow(timeline, np.flatnonzero(~np.isnan(signal))):
            known.take(timeline.readings[row])
            x, volume, uptake, cell_hours = known.means.mean(axis=0)[places]
            rows.append((signal[row], x, x * volume, x * volume * uptake, cell_hours * volume))
        result.append(np.array([row for row in rows if not np.isnan(row[0])]))
    return result


def _same_sign_slopes(regressors: np.ndarray, signal: np.ndarray) -> np.ndarray:
    """The regressors all rise with growth, so slopes of opposite signs would only be fitting noise."""
    from scipy.optimize import nnls

    (rising, rising_rest), (falling, falling_rest) = nnls(regressors, signal), nnls(regressors, -signal)
    slopes = rising if rising_rest <= falling_rest else -falling
    return np.where(np.abs(slopes) > 0.05, slopes, 0.0)
