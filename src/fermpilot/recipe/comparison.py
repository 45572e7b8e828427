"""The four models side by side on the user's runs."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from fermpilot._wording import series
from fermpilot.errors import InputError
from fermpilot.notes import Note
from fermpilot.recipe.fit import Fit
from fermpilot.recipe.fitting.accuracy import accuracy
from fermpilot.recipe.fitting.surface import MODELS, fit_surface
from fermpilot.recipe.runs.table import Runs

FEWEST_RECIPES = 5
MEASURES = {"rmse": "RMSE", "r": "r", "error_percent": "error %"}


@dataclass(frozen=True)
class Comparison:
    """`table` scores each model, `predictions` has each run as predicted when left out, and `best` the optima."""

    table: pd.DataFrame
    predictions: pd.DataFrame
    best: pd.DataFrame
    notes: list[Note]


def compare_models(
    fit: Fit, response: str | None = None, progress: Callable[[int, int], None] | None = None
) -> Comparison:
    """Score every model on runs that it was fitted to, and on runs that it never saw.

    A recipe's replicates are left out together, and each model is tuned afresh without them. Shifts between blocks,
    as the default model estimates them, are first taken off the results, and suspect results are not scored.
    """
    study, runs, chosen = fit.study, fit.runs, fit.study.measured_response(response)
    measured = runs.measured[chosen.name]
    points = runs.points[measured.rows]
    recipe = np.unique(points, axis=0, return_inverse=True)[1].ravel()
    if (recipes := recipe.max() + 1) < FEWEST_RECIPES:
        raise InputError(
            f"Comparing models takes at least {FEWEST_RECIPES} different recipes, and there are {recipes}."
        )
    folds = min(recipes, 10) if recipes <= 30 else 5
    fold = np.random.default_rng(study.seed).permutation(recipes)[recipe] % folds

    values = fit.evidence.levelled(chosen)
    scored = ~fit.evidence.is_suspect(chosen)

    def without(each: int) -> Runs:
        kept = replace(measured, values=values, counts=measured.counts * (fold != each))
        return replace(runs, blocks=0 * runs.blocks, measured={chosen.name: kept})

    left_out, rows, best = {}, [], []
    for number, model in enumerate(MODELS):
        left_out[model] = np.empty(len(values))
        for each in range(folds):
            left_out[model][fold == each] = fit_surface(study, without(each), chosen, model).mean(points[fold == each])
            if progress:
                progress(number * folds + each + 1, len(MODELS) * folds)
        whole = fit if model == fit.model else Fit(fit.evidence, model)
        row: dict[str, object] = {"model": model}
        fitted = whole.optimiser.surface(chosen.name).mean(points)
        for kind, predicted in (("left out", left_out[model]), ("fitted", fitted)):
            scores = accuracy(values[scored], predicted[scored])
            row |= {f"{label}, {kind}": scores[measure] for measure, label in MEASURES.items()}
        rows.append(row)
        best.append(whole.best())

    labels = np.array(runs.labels)[measured.rows]
    predictions = pd.DataFrame({"run": labels, "measured": values, **left_out})[scored].reset_index(drop=True)
    recipes_table = pd.concat(best, ignore_index=True)
    recipes_table.insert(0, "model", MODELS, allow_duplicates=True)
    notes = [Note("method", _method(recipes, folds)), Note("verdict", _verdict(predictions, recipe[scored]))]
    if runs.blocks[measured.rows].any():
        notes.append(Note("shift", "The estimated shifts between rounds were taken off the results first."))
    if not scored.all():
        notes.append(Note("not-scored", f"Not scored, as suspect: {series(labels[~scored])}."))
    return Comparison(pd.DataFrame(rows), predictions, recipes_table, notes)


def _method(recipes: int, folds: int) -> str:
    left_out = "one at a time" if folds == recipes else f"in {folds} groups"
    return (
        f"The {recipes} recipes were left out {left_out}. Judge the models by those columns: "
        "a close fit to runs that a model has seen says little."
    )


def _verdict(predictions: pd.DataFrame, recipe: np.ndarray) -> str:
    """Which models the leader beats by more than two standard errors of the paired squared errors."""
    squares = (predictions[list(MODELS)].sub(predictions["measured"], axis=0) ** 2).groupby(recipe).mean()
    leader = str(squares.mean().idxmin())
    if len(squares) < 20:
        return (
            f"With only {len(squares)} recipes, chance can reorder these scores, and a model can predict left-out "
            "runs well yet miss new recipes. They are no reason to leave the default model."
        )
    excess = squares.sub(squares[leader], axis=0)
    beaten = excess.columns[excess.mean() > 2 * excess.sem()].tolist()
    if not beaten:
        return "The differences between the models are no larger than chance would make them."
    return f"The {leader} model predicts left-out runs clearly better than {series(beaten)}."
