"""Two usual ways to forecast biomass: a linear ARX model and scikit-learn's SVR, both on interpolated assays."""

import numpy as np
import pandas as pd
from sklearn.linear_model import LinearRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVR


class GridModel:
    """Predicts the increment over `step_h` from the biomass and the last two steps' inputs. It gives no interval."""

    def __init__(self, kind, step_h, batches, inputs=("feed",), output="biomass"):
        self.step_h, self.inputs, rows, increments = step_h, list(inputs), [], []
        for _, batch in batches.groupby("batch"):
            assays = batch.dropna(subset=output)
            grid = np.arange(assays.time_h.min(), assays.time_h.max() + 1e-9, step_h)
            biomass = np.interp(grid, assays.time_h, assays[output])
            rows.append(np.column_stack([biomass, self._lags(batch, grid)])[:-1])
            increments.append(np.diff(biomass))
        increments = np.concatenate(increments)
        self.scale = increments.std()
        self.regressor = make_pipeline(StandardScaler(), SVR(C=10) if kind == "svr" else LinearRegression())
        self.regressor.fit(np.concatenate(rows), increments / self.scale)

    def _lags(self, batch, grid):
        held = batch[self.inputs].ffill().fillna(0).to_numpy()
        middles = (grid + shift * self.step_h for shift in (0.5, -0.5))
        return np.hstack([held[np.maximum(np.searchsorted(batch.time_h, t, "right") - 1, 0)] for t in middles])

    def forecast(self, batch, times_h):
        last = batch.dropna(subset="biomass").iloc[-1]
        grid = np.arange(last.time_h, max(times_h) + self.step_h, self.step_h)
        path = [last.biomass]
        for lags in self._lags(batch, grid)[:-1]:
            path.append(path[-1] + self.scale * self.regressor.predict([[path[-1], *lags]])[0])
        return pd.DataFrame({"biomass": np.interp(times_h, grid, path), "biomass_low": np.nan, "biomass_high": np.nan})
