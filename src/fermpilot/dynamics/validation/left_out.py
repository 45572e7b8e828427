"""Forecasts of each batch by a model that never saw it."""

from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from fermpilot._numbers import Z_95
from fermpilot.dynamics.balance.structure import Balance
from fermpilot.dynamics.batches.timeline import Timeline
from fermpilot.dynamics.batches.training import Training
from fermpilot.dynamics.filtering.filter import Filter
from fermpilot.dynamics.filtering.outliers import misfit
from fermpilot.dynamics.narx.structure import Narx
from fermpilot.dynamics.structure import Structure
from fermpilot.notes import Note

# A forecast's `span` is "next" from the sample before, with any online signals up to its own time. It is "ahead" from
# further back within the horizon, and "whole" from the first assay of biomass, both with no later reading.
# `held` is the signal's last assay at the forecast's start, and `slip` the chance that a next assay is wrong.
FORECAST_COLUMNS = ("batch", "signal", "span", "from_h", "time_h", "measured", "forecast", "sd", "held", "slip")
RIVALS = ("blind", "ridge")  # the forecasts with the typical feed in place of the real one, and by a ridge regression


class Fitted(NamedTuple):
    """A structure fitted to all batches, and one for each fold. The `plain` ones take no online signal."""

    structure: Balance | Narx
    folds: Sequence[Structure]
    plain_folds: Sequence[Structure]
    notes: list[Note]


def left_out_forecasts(training: Training, folds: Sequence[Structure], signals: Sequence[str]) -> pd.DataFrame:
    """A row for each forecast of an assay of these `signals`, by the structure of its batch's fold."""
    rows = []
    for batch, fold in zip(training.batches, training.folds, strict=True):
        timeline = training.timeline(batch, folds[fold].measured, folds[fold].step_h)
        channels = {folds[fold].measured.index(name): name for name in signals if name in folds[fold].measured}
        known = Filter(folds[fold], timeline.inputs[0])
        rows += [(batch.name, *row) for row in _forecasts(known, timeline, channels, training.summary.horizon_h)]
    return pd.DataFrame(rows, columns=FORECAST_COLUMNS)


def _forecasts(known: Filter, timeline: Timeline, channels: Mapping[int, str], horizon_h: float) -> Iterator[tuple]:
    times, readings = timeline.times.tolist(), timeline.readings
    assays = np.where(np.isin(np.arange(readings.shape[1]), list(channels)), readings, np.nan)
    origins, last = _origins(timeline, horizon_h), dict.fromkeys(channels, (np.nan, np.nan))

    def assayed(row: int) -> list[int]:
        return np.flatnonzero(~np.isnan(assays[row])).tolist()

    for row in known.follow(timeline):
        expected = {channel: known.expected(channels[channel]) for channel in assayed(row)}
        known.take(readings[row])
        for channel, (mean, sd) in expected.items():
            (from_h, held), last[channel] = last[channel], (times[row], assays[row, channel])
            if not np.isnan(held):
                slip = known.innovations[channel].slip
                yield channels[channel], "next", from_h, times[row], assays[row, channel], mean, sd, held, slip
        if row in origins:
            is_first, ahead = row == min(origins), known.copy()
            end = len(times) if is_first else origins[row] + 1
            for later in ahead.follow(Timeline(timeline.times[:end], timeline.inputs[:end], assays[:end]), row=row):
                for channel in assayed(later) if times[later] > times[row] else ():
                    forecast = times[row], times[later], assays[later, channel], *ahead.expected(channels[channel])
                    for span in ["whole"] * is_first + ["ahead"] * (later <= origins[row]):
                        yield channels[channel], span, *forecast, last[channel][1], 0.0


def _origins(timeline: Timeline, horizon_h: float) -> dict[int, int]:
    """The steps at which forecasts start, each with the last step within its horizon.

    They are assays of biomass a quarter of the horizon apart, which keeps their cost linear in the batch.
    """
    origins, due_h = {}, -np.inf
    for row in np.flatnonzero(~np.isnan(timeline.readings[:, 0])).tolist():
        if (time_h := timeline.times[row]) >= due_h:
            origins[row], due_h = (
                int(timeline.times.searchsorted(time_h + horizon_h, "right")) - 1,
                time_h + horizon_h / 4,
            )
    return origins


def rmse(forecasts: pd.DataFrame, column: str = "forecast") -> float:
    return float(np.sqrt(((forecasts[column] - forecasts["measured"]) ** 2).mean()))


def scored(forecasts: pd.DataFrame, signal: str, span: str) -> pd.DataFrame:
    """A signal's forecasts of one span. Where its gaps are all longer than that, those of the next span that it has."""
    own = forecasts[forecasts["signal"] == signal]
    return next((own[own["span"] == each] for each in (span, "next", "whole") if (own["span"] == each).any()), own)


def _excess(forecasts: pd.DataFrame) -> float:
    """The factor on the SDs that makes the 95% intervals hold 95% of the assays. They are never narrowed."""
    scores = (forecasts["measured"] - forecasts["forecast"]).abs() / forecasts["sd"]
    return max(float(scores.quantile(0.95)) / Z_95, 1.0)


def inflation(forecasts: pd.DataFrame) -> dict[str, float]:
    """For each signal. A new batch may differ more than any of the few seen, hence the usual √(1 + 1/n)."""
    few = (1 + 1 / forecasts["batch"].nunique()) ** 0.5
    return {str(signal): _excess(own) * few for signal, own in forecasts.groupby("signal", sort=False)}


def gains(better: pd.DataFrame, worse: pd.DataFrame) -> np.ndarray:
    """For each batch, by how much `better` makes its assays more probable, in natural logarithms."""
    sds = [_excess(each) * each["sd"].to_numpy() for each in (worse, better)]
    errors = [(each["measured"] - each["forecast"]).to_numpy() for each in (worse, better)]
    costs = [misfit(error / sd) + np.log(sd) for error, sd in zip(errors, sds, strict=True)]
    each = better[["batch", "time_h"]].assign(gain=costs[0] - costs[1])
    return each.groupby(["batch", "time_h"])["gain"].mean().groupby("batch").sum().to_numpy()


def consistency(gain: np.ndarray) -> float:
    """The batches' total gain over its standard error."""
    return float(gain.sum() / (gain.std(ddof=1) * len(gain) ** 0.5 + 1e-9))


def error_cut(better: pd.DataFrame, worse: pd.DataFrame) -> float:
    """The share by which the RMSE is smaller, leaving out the assays that are likely slips."""
    slips = better.groupby(["batch", "time_h", "measured"])["slip"].transform("max").to_numpy() > 0.5
    return 1 - rmse(better[~slips]) / max(rmse(worse[~slips]), 1e-300)
