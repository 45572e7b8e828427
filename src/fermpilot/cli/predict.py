"""`fermpilot predict`."""

from pathlib import Path
from typing import Annotated, Literal

import typer

from fermpilot.cli.common import RESULTS, Json, Output, print_json, say, show_notes, show_table
from fermpilot.cli.options.recipe import (
    ModelName,
    ResponseName,
    RunsFile,
    StudyFile,
    StudySeed,
    show_columns,
)


def command(
    runs: RunsFile,
    recipes: Annotated[
        Path, typer.Argument(metavar="RECIPES", help="The recipes to predict, with their results if you have them.")
    ],
    study_file: StudyFile = None,
    response: ResponseName = None,
    model: ModelName = "auto",
    interval: Annotated[
        Literal["mean", "run"], typer.Option(help="95% intervals for a recipe's true mean, or for one new flask.")
    ] = "mean",
    output: Output = RESULTS,
    seed: StudySeed = None,
    as_json: Json = False,
) -> None:
    """Learn from RUNS, predict RECIPES, and score the predictions where RECIPES has results."""
    from fermpilot.recipe.files.sheets import write_predictions
    from fermpilot.recipe.notes.answer import readable
    from fermpilot.recipe.prediction import score_recipes
    from fermpilot.recipe.study_source import study_for_runs

    fit = study_for_runs(runs, study_file, response, seed=seed).fit(runs, model)
    found = score_recipes(fit, recipes, interval)
    path = write_predictions(fit.study, found.table, output)
    if as_json:
        result = {"runs": len(fit.runs.used), "predictions": found.table, "scores": found.scores}
        print_json(result | {"notes": found.notes, "file": path})
        return
    show_columns(fit, runs, guessed=study_file is None)
    say(f"\nPredictions, with 95% intervals for {'the true mean' if interval == 'mean' else 'one new flask'}")
    show_table(readable(fit.study, found.table))
    say()
    show_notes(found.notes)
    say(f"Predictions: {path}")
