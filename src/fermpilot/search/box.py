"""The ranges that a search stays within."""

import numpy as np
from numpy.typing import ArrayLike

from fermpilot.errors import InputError

MAX_COUNT = 1_000_000  # of points, restarts or iterations


def checked_box(low: ArrayLike, high: ArrayLike) -> tuple[np.ndarray, np.ndarray]:
    low, high = np.atleast_1d(np.asarray(low, float)), np.atleast_1d(np.asarray(high, float))
    if low.shape != high.shape or not (np.isfinite(low) & np.isfinite(high) & (low <= high)).all():
        raise InputError(f"The search needs finite ranges from low to high, not {low.tolist()} to {high.tolist()}.")
    return low, high
