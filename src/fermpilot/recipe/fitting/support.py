"""The part of a study's space that its runs can speak for."""

import numpy as np

from fermpilot.errors import InputError
from fermpilot.recipe.space.feasible import Space

SAME_LEVEL = 0.05  # of a level: what was weighed out differs a little from the plan


def supported_space(space: Space, tried: np.ndarray) -> Space:
    """A factor that was run at one value keeps it, and one that was run at two has only those.

    Any optimum elsewhere would come from the model's prior alone. Where the limits rule out all such recipes, the
    whole space has to do.
    """
    lows, highs = space.round(np.array([tried.min(axis=0), tried.max(axis=0)])).tolist()
    few = np.flatnonzero((levels_run(tried) < 3) & (space.levels > 1)).tolist()
    try:
        return space.keeping_to({column: (lows[column], highs[column]) for column in few})
    except InputError:
        return space


def levels_run(tried: np.ndarray) -> np.ndarray:
    """At how many levels each factor was run: 1, 2, or 3 for any more."""
    low, high = tried.min(axis=0), tried.max(axis=0)
    # Nearness is by ratio too, so that the 1 of 0, 1 and 50 is a level of its own.
    to_low, to_high = (np.abs(tried - end) > SAME_LEVEL * np.minimum(high - low, np.abs(end)) for end in (low, high))
    between = to_low & to_high
    return 1 + (high > low).astype(int) + between.any(axis=0)
