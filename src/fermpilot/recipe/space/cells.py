"""A factor's column of a table, as it stands in points."""

import numpy as np
import pandas as pd

from fermpilot.errors import InputError
from fermpilot.recipe.factors import Factor, category_key
from fermpilot.tables.columns import find_column, numbers, require_column, where


def read_factor(table: pd.DataFrame, factor: Factor) -> np.ndarray:
    """A held factor that the table leaves out, or gives no other value, may be blank."""
    column, held = find_column(table, factor.name), factor.held_at
    if held is not None and (column is None or (_read_cells(table[table[column].notna()], factor) == held).all()):
        return np.full(len(table), held)
    return _read_cells(table, factor)


def _read_cells(table: pd.DataFrame, factor: Factor) -> np.ndarray:
    column = require_column(table, factor.name)
    cells = table[column]
    if (blank := cells.isna().to_numpy()).any():
        place = where(table, table.index[blank][0], column)
        raise InputError(f"{place}: the cell is blank. Give the value that was used, or exclude the run.")
    if factor.is_categorical:
        known = {category_key(name): index for index, name in enumerate(factor.categories)}
        values = np.array([known.get(category_key(cell), np.nan) for cell in cells], float)
        wrong, problem = np.isnan(values), f"is not one of the categories, which are {', '.join(factor.categories)}"
    else:
        values = numbers(table, column)
        wrong, problem = factor.log & (values < 0), "is negative, which a log-scaled factor can't be"
    if wrong.any():
        raise InputError(f"{where(table, table.index[wrong][0], column)}: '{cells[wrong].iloc[0]}' {problem}.")
    return values
