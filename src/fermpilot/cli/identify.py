"""`fermpilot identify`."""

from pathlib import Path
from typing import Annotated, Any, Literal

import typer

from fermpilot.cli.common import RESULTS, Json, Output, Seed, print_json, progress, say, show_notes, show_table
from fermpilot.cli.options import columns


def command(
    batches: Annotated[Path, typer.Argument(metavar="BATCHES", help="Past runs: batch, time_h, a column per signal.")],
    biomass: columns.Biomass = "biomass",
    feeds: columns.Feeds = None,
    inputs: columns.Inputs = None,
    conditions: columns.Conditions = None,
    boluses: columns.Boluses = None,
    withdrawn: columns.Withdrawn = None,
    substrate: columns.Substrate = None,
    volume: columns.Volume = None,
    product: columns.Product = None,
    byproducts: columns.Byproducts = None,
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
    """Learn a culture's kinetics from past batches, with a report."""
    from fermpilot.dynamics.identification import identify
    from fermpilot.dynamics.notes import scores, scores_by_batch, scores_by_signal
    from fermpilot.dynamics.validation.feed_trial import trial_limits
    from fermpilot.report.dynamics import error_table, model_report
    from fermpilot.tables.outputs import retire
    from fermpilot.tables.reading.reader import read_table
    from fermpilot.tables.writer import write_table

    trial_limits(feed_limits, max_move)
    table = read_table(batches)
    parts: Any = columns.input_parts(table, feeds, inputs, conditions, boluses)
    with progress("Fitting the model") as advance:
        model = identify(
            table, biomass, **parts, withdrawn=withdrawn, substrate=substrate, volume=volume, product=product,
            byproducts=byproducts or (), signals=signals or (), structure=structure, seed=seed, progress=advance,
        )  # fmt: skip
    trial = model.feed_trial(feed_limits, max_move) if model.feed_effect.needs_trial else None
    files = {
        "model": model.save(output / "model.json"),
        "report": model_report(model, trial).write(output / "model.html"),
    }
    if trial is None:
        retire(output / "feed_trial.csv")
    else:
        files["feed_trial"] = write_table(trial.schedule, output / "feed_trial.csv", model.columns.units)
    summary = model.summary
    if as_json:
        facts = {"structure": model.structure.name, "batches": summary.batches, "assays": summary.assays}
        trust = {"feed_effect_proven": model.feed_effect_proven, "horizon_h": summary.horizon_h, **scores(model)}
        errors = {"by_batch": scores_by_batch(model), "by_signal": scores_by_signal(model)}
        print_json({**facts, **trust, **errors, "notes": list(model.notes), **files})
        return
    outputs, given = ", ".join(model.assayed), ", ".join(model.columns.inputs)
    say(f"Model of {outputs} from {given}: {summary.batches} batches, {summary.assays} assays")
    say("\nForecast error (RMSE) on batches that the model never saw:")
    show_table(error_table(model))
    say()
    show_notes(model.notes if trial is None else [*model.notes, trial.note])
    say()
    for name, path in files.items():
        say(f"{name.replace('_', ' ').capitalize()}: {path}")
