"""One batch as the filter meets it: a list of steps, each with its mean inputs and the readings at its end."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from fermpilot.dynamics.batches import NO_READINGS, Batch, Series


class Timeline(NamedTuple):
    times: np.ndarray  # where each step ends; the first step has no length
    inputs: np.ndarray  # (steps, inputs)
    readings: np.ndarray  # (steps, measured), NaN where there is none; the output first

    @property
    def assay_rows(self) -> np.ndarray:
        return np.flatnonzero(~np.isnan(self.readings[:, 0]))


def lay_out(batch: Batch, measured: Sequence[str], start_h: float, end_h: float, step_h: float) -> Timeline:
    """Steps end on a fixed grid and at every reading, so no assay is moved or interpolated.

    A step's input is the exact mean of what was logged, so even a one-minute pulse delivers its whole amount.
    """
    grid = np.append(start_h + step_h * np.arange(max(np.ceil((end_h - start_h) / step_h), 0)), max(end_h, start_h))
    series = [_thinned(batch.readings.get(name, NO_READINGS), grid, step_h) for name in measured]
    # Replicates share a time, and each gets a step of its own.
    keys = [times + 1j * (np.arange(len(times)) - np.searchsorted(times, times)) for times, _ in series]
    ends = np.unique(np.concatenate([grid, *keys]))
    readings = np.full((len(ends), len(measured)), np.nan)
    for channel, (key, (_, values)) in enumerate(zip(keys, series, strict=True)):
        readings[np.searchsorted(ends, key), channel] = values
    times = ends.real.copy()
    return Timeline(times, batch.mean_inputs(np.append(start_h, times)), readings)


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


def forecast_reach(timeline: Timeline, horizon_h: float) -> np.ndarray:
    """For each step, the last step of the forecast that starts there, or 0 if none does.

    Forecasts start at assays a quarter of the horizon apart, which keeps their cost linear in the batch.
    They include a chain in which each starts where the last one ended.
    """
    rows = timeline.assay_rows
    times = timeline.times[rows]
    lasts = rows[np.searchsorted(times, times + horizon_h, "right") - 1]
    reach, due_h, chain_end = np.zeros(len(timeline.times), np.int64), -np.inf, 0
    for row, time_h, last in zip(rows, times, lasts, strict=True):
        if last > row and (time_h >= due_h or row >= chain_end):
            reach[row], due_h = last, time_h + horizon_h / 4
            chain_end = last if row >= chain_end else chain_end
    return reach
