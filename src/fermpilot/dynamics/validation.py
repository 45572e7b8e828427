"""Forecasts of each batch by a model that never saw it."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from fermpilot._numbers import Z_95
from fermpilot.dynamics.filter import Filter
from fermpilot.dynamics.scoring import misfit
from fermpilot.dynamics.structure import Structure
from fermpilot.dynamics.timeline import Timeline, forecast_reach
from fermpilot.dynamics.training import Training

FORECAST_COLUMNS = ("batch", "from_h", "time_h", "is_next", "measured", "forecast", "sd", "held")


def left_out_forecasts(training: Training, structures: Sequence[Structure]) -> pd.DataFrame:
    """A row per forecast of an assay, by the structure of its batch's fold.

    Each assay but the first is forecast from the one before, with the online signals up to its own time (`is_next`),
    and from several further back, with nothing later. `held` is the assay from which the forecast starts.
    """
    timelines = training.timelines(structures[0].measured, structures[0].step_h)
    rows = [
        (batch.name, *row)
        for batch, timeline, fold in zip(training.batches, timelines, training.folds, strict=True)
        for row in _forecasts(training.start(structures[fold]), timeline, training.record.horizon_h)
    ]
    return pd.DataFrame(rows, columns=FORECAST_COLUMNS)


def _forecasts(known: Filter, timeline: Timeline, horizon_h: float) -> list[tuple]:
    output, reach = known.structure.measured[0], forecast_reach(timeline, horizon_h)
    times, assays = timeline.times.tolist(), timeline.readings[:, 0].tolist()
    others, rows, last = timeline.readings.copy(), [], None
    others[:, 0] = np.nan
    for row in known.follow(timeline._replace(readings=others)):
        if np.isnan(assays[row]):
            continue
        if last is not None:
            rows.append((times[last], times[row], True, assays[row], *known.expected(output), assays[last]))
        known.update(output, assays[row])
        ahead, last = known.copy(), row
        for later in range(row + 1, reach[row] + 1):
            ahead.advance(times[later], timeline.inputs[later])
            if not np.isnan(assays[later]):
                rows.append((times[row], times[later], False, assays[later], *ahead.expected(output), assays[row]))
    return rows


def rmse(forecasts: pd.DataFrame, column: str = "forecast") -> float:
    return float(np.sqrt(((forecasts[column] - forecasts["measured"]) ** 2).mean()))


def gains(better: pd.DataFrame, worse: pd.DataFrame) -> np.ndarray:
    """For each batch, by how much `better` makes its assays more probable, in natural logarithms."""
    costs = [misfit((f["measured"] - f["forecast"]).to_numpy(), f["sd"].to_numpy() ** 2) for f in (worse, better)]
    each = better[["batch", "time_h"]].assign(gain=costs[0] - costs[1])
    return each.groupby(["batch", "time_h"])["gain"].mean().groupby("batch").sum().to_numpy()


def consistency(gain: np.ndarray) -> float:
    """The batches' total gain over its standard error."""
    return float(gain.sum() / (gain.std(ddof=1) * len(gain) ** 0.5 + 1e-9))


def is_supported(candidate: pd.DataFrame, plain: pd.DataFrame) -> bool:
    """Whether an addition earns its place: a small gain over all batches, or a large one in nearly each."""
    gain, ratio = gains(candidate, plain), rmse(candidate) / max(rmse(plain), 1e-300)
    overall = ratio < 0.98 and gain.sum() > 1 and consistency(gain) > 0.5
    return bool(overall or (ratio < 0.9 and np.mean(gain > 0) >= 0.8))


def widening(forecasts: pd.DataFrame) -> float:
    """The factor that makes the 95% intervals hold 95% of left-out assays. They are never narrowed.

    A new batch may differ more than any of the few seen, hence the prediction interval's usual sqrt(1 + 1/n).
    """
    scores = (forecasts["measured"] - forecasts["forecast"]).abs() / forecasts["sd"]
    return max(float(scores.quantile(0.95)) / Z_95, 1.0) * (1 + 1 / forecasts["batch"].nunique()) ** 0.5
