"""The band in which good batches run, and where a batch leaves it."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from scipy.ndimage import uniform_filter1d
from scipy.special import stdtrit

from fermpilot.dynamics.batches.batch import Series

FEWEST_GOOD, FEWEST_UNNAMED = 2, 4
_POINTS, _POOLED = 81, 13  # times in a band, and how many neighbouring ones share their scatter
_LEVEL = 0.99
_LEAST_SD = 0.01  # of the signal's size
_LASTING = 0.05  # of the band's time


class Curve(NamedTuple):
    """One signal in one batch. The `course` runs between the `readings`, and is free of their noise if it can be."""

    readings: Series
    course: Series


class Band(NamedTuple):
    times: np.ndarray
    centre: np.ndarray
    half_width: np.ndarray


def band_of(curves: Sequence[Curve], named: bool, noise: Callable[[np.ndarray], np.ndarray]) -> Band | None:
    """Where a further batch's readings should lie. Unless the batches were `named` as good, odd ones don't count.

    `noise` gives the SD of a reading from its value.
    """
    fewest = max(FEWEST_GOOD if named else FEWEST_UNNAMED, len(curves) // 3)
    if len(curves) < fewest:
        return None
    starts, ends = np.sort([course.times[[0, -1]] for _, course in curves], axis=0).T
    if starts[fewest - 1] >= ends[-fewest]:
        return None
    times = np.linspace(starts[fewest - 1], ends[-fewest], _POINTS)
    values, slack_h = np.array([np.interp(times, *course) for _, course in curves]), _LASTING / 2 * np.ptp(times)
    for row, (_, course) in zip(values, curves, strict=True):
        # Batches that end at nearly one time all count to the end, or the band would flare there.
        row[(times < course.times[0] - slack_h) | (times > course.times[-1] + slack_h)] = np.nan
    counts = np.sum(~np.isnan(values), axis=0)
    times, values, counts = times[counts >= fewest], values[:, counts >= fewest], counts[counts >= fewest]
    if not len(times):
        return None
    if named:
        centre, sds = np.nanmean(values, axis=0), np.nanstd(values, axis=0, ddof=1)
    else:
        centre = np.nanmedian(values, axis=0)
        sds = 1.4826 * np.nanmedian(np.abs(values - centre), axis=0) * counts / (counts - 0.8)
    scatter = np.abs(uniform_filter1d(sds**2, _POOLED, mode="nearest")) * (1 + 1 / counts)
    least = noise(centre) ** 2 + (_LEAST_SD * np.abs(centre).max()) ** 2
    # Pooling over time about doubles the degrees of freedom. The noise is known from all batches.
    quantiles = stdtrit([2 * (counts - 1), np.full(len(counts), np.inf)], (1 + _LEVEL) / 2)
    return Band(times, centre, np.sqrt(quantiles[0] ** 2 * scatter + quantiles[1] ** 2 * least))


def departure(readings: Series, band: Band, is_running: bool = False) -> dict[str, Any] | None:
    """The first lasting stretch outside the band. The last reading will do if it is far out or the batch is running."""
    slack_h = _LASTING / 2 * np.ptp(band.times)
    inside = (readings.times >= band.times[0] - slack_h) & (readings.times <= band.times[-1] + slack_h)
    times, values = readings.times[inside], readings.values[inside]
    centre, half_width = (np.interp(times, band.times, each) for each in band[1:])
    distance = (values - centre) / np.maximum(half_width, 1e-30)
    sides = np.sign(distance) * (np.abs(distance) > 1)
    for rows in np.split(np.arange(len(times)), np.flatnonzero(np.diff(sides)) + 1):
        if not sides[rows].any():
            continue
        (first, last), worst = rows[[0, -1]], rows[np.abs(distance[rows]).argmax()]
        lasts = times[last] - times[first] >= _LASTING * np.ptp(band.times)
        if lasts or (times[last] == readings.times[-1] and (is_running or abs(distance[last]) > 2)):
            when = {"side": "above" if sides[first] > 0 else "below", "from_h": times[first], "to_h": times[last]}
            return when | {"furthest_h": times[worst], "value": values[worst], "usual": centre[worst]}
    return None


def departures(
    curves: Mapping[str, Mapping[str, Curve]], bands: Mapping[str, Band], running: Sequence[str]
) -> list[dict[str, Any]]:
    """`curves` is by signal and then by batch. The earliest comes first."""
    rows = [
        {"batch": batch, "signal": signal, **found}
        for signal, band in bands.items()
        for batch, curve in curves[signal].items()
        if (found := departure(curve.readings, band, batch in running))
    ]
    return sorted(rows, key=lambda row: row["from_h"])
