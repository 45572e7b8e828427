"""`fermpilot analyze`."""

from contextlib import suppress
from pathlib import Path
from typing import Annotated, Any

import typer

from fermpilot.cli.common import RESULTS, Json, Output, Seed, print_json, progress, say, show_notes, show_table
from fermpilot.cli.options import columns

_CONCENTRATION = "The substrate's in the feed, as a number or a column. For several feeds, repeat as FEED=VALUE."


def command(
    batches: Annotated[Path, typer.Argument(metavar="BATCHES", help="One run or many: batch, time_h, and signals.")],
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
        list[str] | None,
        typer.Option("--signal", metavar="NAME", help="A signal to compare. Repeat for more. [default: all]"),
    ] = None,
    concentrations: Annotated[
        list[str] | None, typer.Option("--feed-concentration", metavar="VALUE", help=_CONCENTRATION)
    ] = None,
    good: Annotated[
        list[str] | None, typer.Option(metavar="BATCH", help="A good batch, for the band. Repeat for more.")
    ] = None,
    by: Annotated[str | None, typer.Option(metavar="NAME", help="The strain or condition to group by.")] = None,
    running: Annotated[Path | None, typer.Option(metavar="FILE", help="A running batch to lay over the band.")] = None,
    output: Output = RESULTS,
    seed: Seed = 0,
    as_json: Json = False,
) -> None:
    """Work out the rates and yields of past batches, and compare them."""
    from fermpilot.analysis.analyze import analyze
    from fermpilot.report.analysis import shown_table
    from fermpilot.tables.columns import find_column
    from fermpilot.tables.reading.reader import read_table

    table = read_table(batches)
    feeds = feeds or ([] if find_column(table, "feed") is None else None)
    parts: Any = columns.input_parts(table, feeds, inputs, conditions, boluses)
    first_feed = [*parts["inputs"], *parts["boluses"], "feed"][0]
    pairs = (text.rpartition("=") for text in concentrations or ())
    with progress("Analysing the batches") as advance:
        result = analyze(
            table, biomass, **parts, withdrawn=withdrawn, substrate=substrate, volume=volume, product=product,
            byproducts=byproducts or (), signals=signals, good=good or (), by=by, running=running, seed=seed,
            feed_concentration={feed or first_feed: _number_or_name(value) for feed, _, value in pairs},
            progress=advance,
        )  # fmt: skip
    files = {"report": result.report(output / "analysis.html"), "workbook": result.save(output / "analysis.xlsx")}
    if as_json:
        tables = {name: getattr(result, name) for name in ("summary", "phases", "groups", "departures")}
        print_json({**tables, "notes": result.notes, **files})
        return
    show_table(shown_table(result, result.summary))
    say()
    show_notes(result.notes)
    say(f"\nReport: {files['report']}\nWorkbook: {files['workbook']}")


def _number_or_name(text: str) -> float | str:
    with suppress(ValueError):
        return float(text)
    return text
