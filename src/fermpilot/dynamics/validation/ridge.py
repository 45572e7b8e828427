"""The rival that knows no biology: a quadratic ridge regression of a signal's change, fitted to the same folds."""

import numpy as np
import pandas as pd

from fermpilot.dynamics.batches.training import Training

_PENALTIES = np.logspace(-1, 3, 9)


def ridge_forecasts(training: Training, forecasts: pd.DataFrame) -> np.ndarray:
    """For each row of `left_out_forecasts`: from the last assay, the hour, the span and the inputs' integrals."""
    held, result = forecasts["held"].fillna(0).to_numpy(), np.empty(len(forecasts))
    times, changes = forecasts[["from_h", "time_h"]].to_numpy(), forecasts["measured"].to_numpy() - held
    features, folds = np.empty((len(held), 4 + len(training.columns.inputs))), np.empty(len(held), int)
    rows_of = forecasts.groupby("batch").indices
    for batch, fold in zip(training.batches, training.folds, strict=True):
        rows = rows_of[batch.name]
        edges = np.unique(np.append(training.summary.start_h, times[rows]))
        totals = np.cumsum([np.zeros(len(batch.inputs)), *batch.mean_inputs(edges) * np.diff(edges)[:, None]], axis=0)
        before, after = totals[edges.searchsorted(times[rows].T)]
        features[rows] = np.column_stack(
            [held[rows], times[rows, 0], np.diff(times[rows]), before[:, 0], after - before]
        )
        folds[rows] = fold
    for rows in forecasts.groupby(["signal", "span"]).indices.values():
        scaled = (features[rows] - features[rows].mean(axis=0)) / np.maximum(features[rows].std(axis=0), 1e-300)
        scaled[:, np.ptp(features[rows], axis=0) <= 1e-9 * np.abs(features[rows]).max(axis=0)] = 0
        first, second = np.triu_indices(scaled.shape[1])
        terms = np.hstack([scaled, scaled[:, first] * scaled[:, second]])
        for fold in np.unique(folds[rows]):
            out = folds[rows] == fold
            result[rows[out]] = _ridge(terms[~out], changes[rows[~out]], terms[out]) if not out.all() else 0.0
    return np.maximum(held + result, 0)


def _ridge(X: np.ndarray, y: np.ndarray, new: np.ndarray) -> np.ndarray:
    """With the penalty that has the least leave-one-out error."""
    U, s, Vt = np.linalg.svd(X - X.mean(axis=0), full_matrices=False)
    projected, shrunk = U.T @ (y - y.mean()), s**2 / (s**2 + _PENALTIES[:, None])
    left = np.maximum(1 - 1 / len(y) - shrunk @ (U**2).T, 1e-9)
    penalty = _PENALTIES[np.argmin(np.sum(((y - y.mean() - (shrunk * projected) @ U.T) / left) ** 2, axis=1))]
    return y.mean() + (new - X.mean(axis=0)) @ Vt.T @ (s / (s**2 + penalty) * projected)
