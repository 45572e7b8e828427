"""`fermpilot identify`."""

from pathlib import Path
from typing import Annotated, Literal

import typer

from fermpilot.cli.common import RESULTS, Json, Output, Seed, print_json, progress, say, show_notes, show_table


def command(
    batches: Annotated[Path, typer.Argument(metavar="BATCHES", help="Past runs: batch, time_h, a column per signal.")],
    biomass: Annotated[str, typer.Option(metavar="NAME", help="The column to model.")] = "biomass",
    feed: Annotated[str, typer.Option(metavar="NAME", help="The feed to control.")] = "feed",
    inputs: Annotated[
        list[str] | None,
        typer.Option("--input", metavar="NAME", help="A further feed or a condition. Repeat for more."),
    ] = None,
    substrate: Annotated[str | None, typer.Option(metavar="NAME", help="The column of substrate assays.")] = None,
    volume: Annotated[str | None, typer.Option(metavar="NAME", help="The column of the broth's volume.")] = None,
    signals: Annotated[
        list[str] | None, typer.Option("--signal", metavar="NAME", help="An online signal to try. Repeat for more.")
    ] = None,
    structure: Annotated[
        Literal["auto", "narx"], typer.Option(help="The mass balance, or Zhu & Zhu's NARX model.")
    ] = "auto",
    feed_limits: Annotated[
        tuple[float, float] | None, typer.Option(metavar="LOW HIGH", help="Limits for a proposed run.")
    ] = None,
    max_move: Annotated[
        float | None, typer.Option(metavar="SIZE", help="The largest change of feed in a proposed run.")
    ] = None,
    output: Output = RESULTS,
    seed: Seed = 0,
    as_json: Json = False,
) -> None:
    """Fit the biomass model to past batches, with a report."""
    from fermpilot.dynamics.feed_trial import trial_limits
    from fermpilot.dynamics.identification import identify
    from fermpilot.dynamics.summary import scores, scores_by_batch
    from fermpilot.report.dynamics import model_report
    from fermpilot.tables.files import refuse_overwrite
    from fermpilot.tables.writer import write_table

    files = {"model": output / "model.json", "report": output / "model.html", "feed_trial": output / "feed_trial.csv"}
    for path in files.values():
        refuse_overwrite(path, batches)
    trial_limits(feed_limits, max_move)
    with progress("Fitting the model") as advance:
        model = identify(
            batches, biomass, [feed, *(inputs or ())], substrate=substrate, volume=volume, signals=signals or (),
            structure=structure, seed=seed, progress=advance,
        )  # fmt: skip
    model.save(files["model"])
    trial = None if model.feed_effect_proven else model.feed_trial(feed_limits, max_move)
    model_report(model, trial).write(files["report"])
    if trial is None:
        del files["feed_trial"]
    else:
        write_table(trial.schedule, files["feed_trial"], model.columns.units)
    record, by_batch = model.record, scores_by_batch(model)
    if as_json:
        facts = {"structure": model.structure.name, "batches": record.batches, "assays": record.assays}
        trust = {"feed_effect_proven": model.feed_effect_proven, "horizon_h": record.horizon_h, **scores(model)}
        print_json({**facts, **trust, "by_batch": by_batch, "notes": model.notes, **files})
        return
    columns = model.columns
    say(f"Model of {columns.output} from {', '.join(columns.inputs)}: {record.batches} batches, {record.assays} assays")
    say("\nForecast error (RMSE) of each batch, by a model that never saw it:")
    show_table(by_batch.iloc[:, :4].set_axis(["batch", "model", "last assay held", "feed ignored"], axis=1))
    say()
    show_notes(model.notes if trial is None else [*model.notes, trial.note])
    say()
    for name, path in files.items():
        say(f"{name.replace('_', ' ').capitalize()}: {path}")
