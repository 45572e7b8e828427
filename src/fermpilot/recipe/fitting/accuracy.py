"""How close predictions come to measurements."""

import numpy as np
from numpy.typing import ArrayLike


def accuracy(measured: ArrayLike, predicted: ArrayLike) -> dict[str, float]:
    """RMSE, mean absolute error, Pearson's r, and error %: the mean of 100 |error|/|measured|.

    r is NaN if either side is constant. Error % leaves out measurements of zero.
    """
    measured, predicted = np.asarray(measured, float), np.asarray(predicted, float)
    errors, nonzero = np.abs(predicted - measured), measured != 0
    return {
        "rmse": float(np.sqrt(np.mean(errors**2))),
        "mae": float(errors.mean()),
        "r": float(np.corrcoef(measured, predicted)[0, 1]) if np.ptp(measured) and np.ptp(predicted) else np.nan,
        "error_percent": float(100 * np.mean(errors[nonzero] / np.abs(measured[nonzero]))) if nonzero.any() else np.nan,
    }
