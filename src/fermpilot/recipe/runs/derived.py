"""Columns that were worked out from the settings, as a C/N ratio or a total is."""

from collections.abc import Collection, Iterator

import numpy as np
import pandas as pd

from fermpilot.recipe.runs import names

ROUNDING = 0.03  # of a column's SD: what a ratio typed with two digits may be off by
SPARE_RECIPES = 4  # with fewer, some formula fits by chance


def derived_column(settings: pd.DataFrame, mixed: Collection[str]) -> str | None:
    """The likeliest, if any is a weighted sum of others, or such a sum times or over another, or the inverse of that.

    A formula can be solved for any of its columns, so the choice goes by name, then by the number of values,
    then to the last.
    """
    recipes = settings.dropna().drop_duplicates()
    recipes = recipes.loc[:, (recipes.min() >= 0) & (recipes.nunique() > 1)]
    if recipes.shape[1] < 3 or len(recipes) < recipes.shape[1] - 1 + SPARE_RECIPES:
        return None
    likeliest = sorted(recipes.columns, key=lambda name: (names.is_derived(name), recipes[name].nunique()))[::-1]
    for name in likeliest:
        cells, others = recipes[name].to_numpy(float), recipes.drop(columns=name).to_numpy(float)
        if name not in mixed and recipes[name].nunique() > 2 and any(_fits(*each) for each in _forms(cells, others)):
            return str(name)
    return None


def _forms(cells: np.ndarray, others: np.ndarray) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Each formula as a target and the columns whose weighted sum it would be."""
    yield cells, others
    for column, one in enumerate(others.T):
        rest = np.delete(others, column, axis=1)
        yield cells, rest * one[:, None]
        if one.all():
            yield cells, rest / one[:, None]
            if cells.all():
                yield 1 / cells, rest / one[:, None]


def _fits(target: np.ndarray, columns: np.ndarray) -> bool:
    residuals = target - columns @ np.linalg.lstsq(columns, target)[0]
    return bool(np.sqrt(residuals @ residuals / (len(target) - columns.shape[1])) < ROUNDING * target.std())
