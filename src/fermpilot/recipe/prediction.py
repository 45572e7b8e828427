"""Predictions for given recipes, scored against their results where they have any."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from fermpilot._wording import counted, series
from fermpilot.errors import InputError
from fermpilot.models.base import IntervalKind
from fermpilot.notes import Note
from fermpilot.recipe.fit import Fit
from fermpilot.recipe.fitting.accuracy import accuracy
from fermpilot.recipe.notes.extrapolation import extrapolations
from fermpilot.recipe.notes.text import amount
from fermpilot.recipe.runs.replicates import mean_results, result_columns
from fermpilot.recipe.runs.table import predicted_rows, read_recipes
from fermpilot.tables.columns import excluded_rows, reading_notes, role_column, row_numbers, source_of


@dataclass(frozen=True)
class Predictions:
    """`table` is `fit.predict`, with `<response>_measured` where there are results, and a `note` on extrapolations.

    `scores` has a row for each response that was measured.
    """

    table: pd.DataFrame
    scores: pd.DataFrame
    notes: list[Note]


def score_recipes(fit: Fit, source: pd.DataFrame | str | Path, interval: IntervalKind = "mean") -> Predictions:
    """Results are always judged by the interval for a new flask, whichever `interval` the table shows."""
    recipes = read_recipes(fit.study, source)
    recipes = recipes[~excluded_rows(recipes)]
    if recipes.empty:
        raise InputError(f"{source_of(recipes)} has no recipes to predict.")
    space = fit.study.space
    points = space.to_points(recipes)
    table = fit.predict(recipes, interval).reset_index(drop=True)
    flasks = fit.predict(recipes, "run").reset_index(drop=True)
    rows = np.array([f"row {number}" for number in row_numbers(recipes, recipes.index.to_numpy())])
    scores = []
    notes = [*reading_notes(fit.runs.table), *reading_notes(recipes)]
    for response in fit.study.responses:
        name = response.name
        if not fit.evidence.learned(name):
            text = f"Nothing was learned about {name} from the runs, so its predictions say little."
            notes.append(Note("nothing-learned", text, "caution"))
        measured = _results(recipes, name)
        if np.isnan(measured).all():
            continue
        table[f"{name}_measured"] = measured
        scores.append(score := {"response": name, **_score(measured, flasks, name)})
        rmse = amount(score["rmse"], response.unit, 3)
        text = f"Over {counted(score['runs'], 'result')}, the predictions of {name} have an RMSE of {rmse}, and"
        text += f" {score['inside']} of the results lie inside the 95% interval for a new flask."
        notes.append(Note("score", text))
    seen = (points[:, None] == fit.runs.tried).all(axis=2).any(axis=1)
    if scores and seen.any():
        text = f"The model was fitted on the recipes in {series(rows[seen])}, so they may flatter the score."
        notes.append(Note("seen-recipes", text, "caution"))
    reasons = np.array(extrapolations(space, fit.runs, points))
    if (beyond := reasons != "").any():
        table["note"] = [reason and f"extrapolation: {reason}" for reason in reasons]
        text = f"Extrapolations, which deserve less trust than their intervals suggest: {series(rows[beyond])}."
        notes.append(Note("extrapolation", text, "caution"))
    if (barred := ~space.contains(points)).any():
        notes.append(Note("outside", f"Outside the study's ranges or limits: {series(rows[barred])}."))
    if (run := role_column(recipes, "run")) and run not in table:
        table.insert(0, run, recipes[run].to_numpy())
    return Predictions(table, pd.DataFrame(scores), notes)


def _results(recipes: pd.DataFrame, name: str) -> np.ndarray:
    """NaN where there is none. In a table of earlier predictions, the response's own column holds no results."""
    if columns := result_columns(recipes, f"{name}_measured"):
        return mean_results(recipes, columns)
    if columns := result_columns(recipes, name):
        return np.where(predicted_rows(recipes, name), np.nan, mean_results(recipes, columns))
    return np.full(len(recipes), np.nan)


def _score(measured: np.ndarray, flasks: pd.DataFrame, name: str) -> dict[str, Any]:
    known = ~np.isnan(measured)
    inside = (flasks[f"{name}_low"] <= measured) & (measured <= flasks[f"{name}_high"])
    return {
        "runs": int(known.sum()),
        **accuracy(measured[known], flasks[name].to_numpy()[known]),
        "inside": int(inside.sum()),
    }
