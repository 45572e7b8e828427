"""Cuts through the feasible space, along one factor or two, for drawing a fitted surface."""

from collections.abc import Sequence

import numpy as np

from fermpilot.recipe.space.feasible import Space


def axis(space: Space, column: int, count: int) -> np.ndarray:
    """A factor's categories, or `count` values across its range."""
    low, high = space.low[column], space.high[column]
    if space.categorical[column]:
        return np.arange(low, high + 1)
    return (np.geomspace if space.factors[column].log else np.linspace)(low, high, count)


def stops(space: Space, column: int, count: int) -> np.ndarray:
    """The values of `axis`, each moved to the nearest that a recipe can have."""
    values = np.union1d(axis(space, column, count), space.factors[column].values)
    points = np.tile(space.centre(), (len(values), 1))
    points[:, column] = values
    return np.unique(space.round(points)[:, column])


def cut(space: Space, base: np.ndarray, columns: Sequence[int], values: np.ndarray) -> np.ndarray:
    """Copies of the recipe `base`, with `columns` set to each row of `values`.

    The other parts of a mixture make up its total in their own proportions, as along Cox's direction.
    Rows may break a range or a limit: `space.contains` tells which.
    """
    points = np.tile(base, (len(values), 1))
    points[:, columns] = values
    for limit in space.limits:
        if limit.low is None or limit.low != limit.high:
            continue
        weights = space.weights(limit)
        others = weights != 0
        others[list(columns)] = False
        shares = others * (base - space.low + 1e-6 * (space.high - space.low))
        if weights @ shares:
            points += np.outer(limit.low - points @ weights, shares / (weights @ shares))
    return points
