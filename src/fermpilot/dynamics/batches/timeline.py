"""One batch as the filter meets it: a list of steps, each with its mean inputs and the readings at its end."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from fermpilot.dynamics.batches.batch import NO_READINGS, Batch, Series


class Timeline(NamedTuple):
    times: np.ndarray  # where each step ends; the first step has no length
    inputs: np.ndarray  # (steps, inputs)
    readings: np.ndarray  # (steps, measured), NaN where there is none; the biomass first


def lay_out(batch: Batch, measured: Sequence[str], start_h: float, end_h: float, step_h: float) -> Timeline:
    """Steps end on a fixed grid and at every reading, so no assay is moved or interpolated.

    A step's input is the exact mean of what was logged, so even a one-minute pulse delivers its whole amount.
    """
    grid = np.append(start_h + step_h * np.arange(max(np.ceil((end_h - start_h) / step_h), 0)), max(end_h, start_h))
    series = [_thinned(batch.readings.get(name, NO_READINGS), grid, step_h) for name in measured]
    moments = np.unique(np.concatenate([grid, *(times for times, _ in series)]))
    # Replicates share a time, and each gets a step of its own.
    replicates = [np.bincount(np.searchsorted(moments, times), minlength=len(moments)) for times, _ in series]
    ends = np.repeat(moments, np.max(replicates, axis=0, initial=1))
    readings = np.full((len(ends), len(measured)), np.nan)
    for channel, (times, values) in enumerate(series):
        replicate = np.arange(len(times)) - np.searchsorted(times, times)
        readings[np.searchsorted(ends, times) + replicate, channel] = values
    return Timeline(ends, batch.mean_inputs(np.append(start_h, ends)), readings)


def _thinned(series: Series, grid: np.ndarray, step_h: float) -> Series:
    """Where a logger gives a step many readings, their median stands for them, at their middle time."""
    inside = series.times <= grid[-1]
    times, values = np.maximum(series.times[inside], grid[0]), series.values[inside]
    steps = np.searchsorted(grid, times)
    distinct = np.bincount(steps[np.diff(times, prepend=-np.inf) > 0], minlength=len(grid))
    crowded = distinct[steps] > 3
    if not crowded.any():
        return Series(times, values)
    medians = pd.DataFrame({"time": times[crowded], "value": values[crowded]}).groupby(steps[crowded]).median()
    middles = grid[0] + np.round((medians["time"].to_numpy() - grid[0]) / (step_h / 2)) * (step_h / 2)
    times = np.concatenate([times[~crowded], np.minimum(middles, grid[-1])])
    order = np.argsort(times, kind="stable")
    return Series(times[order], np.concatenate([values[~crowded], medians["value"]])[order])
