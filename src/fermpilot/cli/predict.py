"""`fermpilot predict`."""

from pathlib import Path
from typing import Annotated, Literal

import typer

from fermpilot.cli.common import RESULTS, Json, Output, print_json, say, show_notes, show_table
from fermpilot.cli.options.recipe import (
    Blocks,
    Factors,
    Guess,
    Ignored,
    ModelName,
    ResponseName,
    RunsFile,
    StudyFile,
    StudySeed,
    given_roles,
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
    factors: Factors = None,
    blocks: Blocks = None,
    ignored: Ignored = None,
    guess: Guess = False,
    output: Output = RESULTS,
    seed: StudySeed = None,
    as_json: Json = False,
) -> None:
    """Learn from RUNS, predict RECIPES, and score the predictions where RECIPES has results."""
    from fermpilot.recipe.answer import readable
    from fermpilot.recipe.files.source import neighbouring_study, study_for_runs
    from fermpilot.recipe.prediction import score_recipes
    from fermpilot.recipe.runs.roles import column_roles
    from fermpilot.tables.writer import write_table

    study_file, unused = (study_file, []) if study_file or guess else neighbouring_study(runs)
    roles = given_roles(factor=factors, block=blocks, ignore=ignored)
    fit = study_for_runs(runs, study_file, response, seed=seed, roles=roles).fit(runs, model)
    found = score_recipes(fit, recipes, interval)
    path = write_table(found.table, output / "predictions.csv", fit.study.units)
    if as_json:
        result = {"runs": len(fit.runs.used), "predictions": found.table, "scores": found.scores}
        result |= {"roles": column_roles(fit.study, fit.runs.table), "study_used": study_file}
        print_json(result | {"notes": [*unused, *found.notes], "file": path})
        return
    show_columns(fit, runs, study_file)
    say(f"\nPredictions, with 95% intervals for {'the true mean' if interval == 'mean' else 'one new flask'}")
    show_table(readable(fit.study, found.table))
    say()
    show_notes([*unused, *found.notes])
    say(f"Predictions: {path}")
