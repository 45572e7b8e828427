"""A sample that is spread over a sequence."""

import numpy as np


def evenly_picked(count: int, most: int) -> np.ndarray:
    """The places of up to `most` of `count` items, the first and the last among them."""
    return np.linspace(0, count - 1, min(count, most)).round().astype(int)
