"""The protocol that scores a biomass model's forecasts of runs that it has not seen."""

from typing import Any

import numpy as np
import pandas as pd


def forecast_errors(model: Any, batch: pd.DataFrame, horizon_h: float, stride: int = 1) -> pd.DataFrame:
    """From each assay (the third onward), forecast every later assay within the horizon.

    The model sees the whole batch's inputs, and its biomass up to the forecast's start only.
    """
    assays, rows = batch.dropna(subset="biomass"), []
    for start in assays.time_h.iloc[2::stride]:
        later = assays[(assays.time_h > start) & (assays.time_h <= start + horizon_h)]
        if not later.empty:
            known = batch.assign(biomass=batch.biomass.where(batch.time_h <= start))
            forecast, measured = model.forecast(known, later.time_h.to_numpy()), later.biomass.to_numpy()
            covered = (forecast.biomass_low <= measured) & (measured <= forecast.biomass_high)
            rows.append(pd.DataFrame({"error": forecast.biomass - measured, "covered": covered}))
    return pd.concat(rows)


def on_new_batches(model: Any, batches: pd.DataFrame, horizon_h: float, stride: int = 1) -> pd.DataFrame:
    return pd.concat(
        forecast_errors(model, batch, horizon_h, stride).assign(batch=name) for name, batch in batches.groupby("batch")
    )


def rmse_and_coverage(errors: pd.DataFrame) -> tuple[float, float]:
    return float(np.sqrt((errors.error**2).mean())), float(errors.covered.mean())
