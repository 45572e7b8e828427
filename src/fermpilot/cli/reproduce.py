"""`fermpilot reproduce`."""

from dataclasses import asdict
from importlib import import_module
from typing import Annotated, Literal

import typer

from fermpilot.cli.common import RESULTS, Json, Output, Seed, print_json, progress, say, show_notes, show_table


def command(
    paper: Annotated[
        Literal["iturin", "lysozyme"], typer.Argument(help="Peng et al. 2014 (iturin) or Zhu & Zhu 2018 (lysozyme).")
    ],
    output: Output = RESULTS,
    seed: Seed = 0,
    as_json: Json = False,
) -> None:
    """Recompute a paper's tables and figures, beside the printed values."""
    from fermpilot.papers.reproduction import values_table

    with progress(f"Recomputing the {paper} paper") as advance:
        reproduction = import_module(f"fermpilot.papers.{paper}").reproduce(seed=seed, progress=advance)
    report = reproduction.report.write(output / f"{paper}.html")
    if as_json:
        values = [asdict(value) for value in reproduction.values]
        print_json({"values": values, "notes": list(reproduction.notes), "report": report})
        return
    say(reproduction.report.title)
    say()
    show_table(values_table(reproduction.values))
    say()
    show_notes(reproduction.notes)
    say(f"\nReport: {report}")
