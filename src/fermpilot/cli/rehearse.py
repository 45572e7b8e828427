"""The part of `fermpilot simulate` that runs many batches."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from fermpilot.cli.common import print_json, progress, say, show_facts, show_notes, show_table
from fermpilot.errors import InputError

if TYPE_CHECKING:
    from fermpilot.simulation.rehearsal import Rehearsal
    from fermpilot.simulation.setup import Setup


def _option(metavar: str, text: str) -> typer.models.OptionInfo:
    return typer.Option(metavar=metavar, help=text, rich_help_panel="Many batches")


Batches = Annotated[int, _option("N", "Run this many plausible fermenters, at least 20, at each assay interval.")]
Tolerance = Annotated[
    float | None, _option("BIOMASS", "How far from the set point is acceptable. By default, 5% of its highest value.")
]
CompareAssays = Annotated[
    str | None, _option("H,H,...", "Other hours between assays to try, or 'none'. By default, up to three.")
]
Workers = Annotated[int | None, _option("N", "Processes to use. By default, all cores if that is quicker.")]
Cluster = Annotated[str | None, _option("ADDRESS", "Run on the Dask cluster whose scheduler is there.")]


def rehearsal_files(output: Path) -> tuple[Path, Path]:
    return output / "rehearsal.html", output / "rehearsal.csv"


def check_options(batches: int, *others: object) -> None:
    """Before the seconds that it takes to prepare a plant."""
    from fermpilot.simulation.rehearsal import checked_batches

    if batches != 1:
        checked_batches(batches)
    elif any(value is not None for value in others):
        raise InputError("--tolerance, --compare-assays, --workers and --cluster need --batches, as in --batches 200.")


def run_rehearsal(
    setup: "Setup",
    batches: int,
    compare_assays: str | None,
    tolerance: float | None,
    workers: int | None,
    cluster: str | None,
    seed: int,
) -> "Rehearsal":
    from fermpilot.simulation.rehearsal import rehearse

    intervals = None if compare_assays is None else _hours(compare_assays)
    with progress(f"Rehearsing {batches:,} batches") as advance:
        return rehearse(
            setup, batches, intervals, tolerance, seed=seed, workers=workers, cluster=cluster, progress=advance
        )


def show_rehearsal(rehearsal: "Rehearsal", output: Path, as_json: bool) -> None:
    from fermpilot.report.rehearsal import interval_table, rehearsal_facts, rehearsal_report
    from fermpilot.tables.writer import write_table

    page, (report, table) = rehearsal_report(rehearsal), rehearsal_files(output)
    page.write(report)
    write_table(rehearsal.bands(), table, units=rehearsal.units)
    if as_json:
        print_json(rehearsal.summary | {"notes": rehearsal.notes, "report": report, "table": table})
        return
    say(f"{page.title}. {page.subtitle}.\n")
    show_facts(rehearsal_facts(rehearsal))
    say()
    show_table(interval_table(rehearsal))
    say()
    show_notes(rehearsal.notes)
    say(f"\nReport: {report}\nBands: {table}")


def _hours(text: str) -> list[float]:
    try:
        return [] if text.strip().casefold() == "none" else [float(part) for part in text.split(",")]
    except ValueError:
        raise InputError(f"--compare-assays takes hours, as in 2,4,8, or the word none, not {text!r}.") from None
