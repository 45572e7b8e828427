"""Settings in a runs table that its study doesn't name, and the values at which new runs hold them."""

from typing import Any

import numpy as np
import pandas as pd

from fermpilot.recipe.runs import clues, names
from fermpilot.recipe.runs.guess import guess_factors
from fermpilot.recipe.runs.replicates import result_columns, with_replicates_averaged
from fermpilot.recipe.runs.roles import CONSTANT, NOT_USED, column_roles
from fermpilot.recipe.spec import StudySpec
from fermpilot.tables.columns import excluded_rows, require_column, role_words


def constant_settings(study: StudySpec, table: pd.DataFrame) -> dict[str, Any]:
    roles = column_roles(study, table)
    constant = roles["column"][roles["detail"] == CONSTANT]
    return {
        name: table[name].iloc[0] for name in constant if clues.is_numeric(table[name]) and table[name].notna().all()
    }


def dropped_factors(study: StudySpec, table: pd.DataFrame, best_row: int) -> dict[str, Any]:
    """Each keeps the value that it had throughout the last round, or else takes that of the best run.

    A value under a result would be made up, so only what is plainly a setting counts: it stands before the results,
    and keeps to levels or stands among the factors.
    """
    roles, response = column_roles(study, table), study.measured[0].name
    factors = [require_column(table, name) for name in study.space.varied_names]
    kept = with_replicates_averaged(table, response)[~excluded_rows(table)]
    place = list(table.columns).index
    unused = [
        name
        for name in roles["column"][roles["detail"].str.endswith(NOT_USED)]
        if name in kept and place(name) < place(result_columns(table, response)[0]) and not names.is_result(name)
    ]
    if not unused:
        return {}
    kinds, doubts = guess_factors(kept, unused, require_column(kept, response), factors)
    rounds = np.array(role_words(table, "round"))
    last = table[(rounds == rounds[-1]) & ~pd.Series(role_words(table, "note")).str.startswith("repeat").to_numpy()]
    return {
        name: last[name].dropna().iloc[0] if last[name].nunique() == 1 else table[name].iloc[best_row]
        for name in kinds
        if name not in doubts
        and (not clues.is_irregular(kept[name]) or any(place(name) < place(other) for other in factors))
    }
