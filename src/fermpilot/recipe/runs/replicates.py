"""Replicates typed side by side, as in titer_1, titer_2, titer_3 or "titer rep 1"."""

import re

import numpy as np
import pandas as pd

from fermpilot.tables.columns import find_column, name_key, numbers, require_column, unit_of

_NUMBERED = re.compile(r"(.+?)(?:[\s_.\-]+(?:replicate|rep|flask|r))?[\s_.\-#]*(\d{1,2})", re.IGNORECASE)


def result_columns(table: pd.DataFrame, name: str) -> list[str]:
    """The column of that name, or else its replicates; none if the table has neither."""
    if (column := find_column(table, name)) is not None:
        return [column]
    return next((columns for stem, columns in _groups(table).items() if name_key(stem) == name_key(name)), [])


def require_results(table: pd.DataFrame, name: str) -> list[str]:
    return result_columns(table, name) or [require_column(table, name)]


def mean_results(table: pd.DataFrame, columns: list[str]) -> np.ndarray:
    return pd.DataFrame({column: numbers(table, column) for column in columns}).mean(axis=1).to_numpy()


def with_replicates_averaged(table: pd.DataFrame, response: str | None) -> pd.DataFrame:
    """For guessing a study: one column in place of those that are replicates of the response.

    Unless `response` names them, they must be the last numbers in the table and agree as replicates would.
    """
    numeric = list(table.select_dtypes(float).dropna(axis=1, how="all"))
    for stem, columns in _groups(table).items():
        if response is None:
            fits = numeric and numeric[-1] in columns and len(table.columns) > len(columns) and _agree(table, columns)
        else:
            fits = name_key(stem) == name_key(response)
        if fits and find_column(table, stem) is None:
            averaged = table.drop(columns=[*columns, *(f"{column}_below" for column in columns)], errors="ignore")
            averaged[stem] = mean_results(table, columns)
            averaged.attrs["units"] = table.attrs["units"] | {stem: unit_of(table, columns[0])}
            return averaged
    return table


def _groups(table: pd.DataFrame) -> dict[str, list[str]]:
    """Columns with one name and unit, numbered from 1 on. OD_24 and OD_48 are not."""
    found: dict[tuple[str, str], list[re.Match[str]]] = {}
    for column in table.columns:
        if match := _NUMBERED.fullmatch(column):
            found.setdefault((name_key(match[1]), unit_of(table, column)), []).append(match)
    return {
        matches[0][1]: [match[0] for match in matches]
        for matches in found.values()
        if len(matches) > 1 and [int(match[2]) for match in matches] == list(range(1, len(matches) + 1))
    }


def _agree(table: pd.DataFrame, columns: list[str]) -> bool:
    """Replicates share a level, and differ less within a row than the rows do, or by little of their size."""
    values = table[columns].select_dtypes(float)
    centres = values.median(axis=1)
    within = (values.max(axis=1) - values.min(axis=1)).median()
    return values.shape[1] == len(columns) and within <= max(centres.std(), 0.25 * centres.abs().median())
