"""`fermpilot simulate`."""

from typing import Annotated, Literal

import typer

from fermpilot.cli.common import (
    RESULTS,
    Json,
    Output,
    Seed,
    print_json,
    progress,
    say,
    show_facts,
    show_notes,
    show_table,
)
from fermpilot.cli.options.control import Controlled, FeedLimits, Interval, Limits, MaxMove, ScheduleFile, Setpoint
from fermpilot.cli.options.named import named
from fermpilot.errors import InputError


def _option(metavar: str, text: str) -> typer.models.OptionInfo:
    return typer.Option(metavar=metavar, help=text, rich_help_panel="Many batches")


Batches = Annotated[int, _option("N", "Run this many plausible fermenters, at least 20, at each assay interval.")]
Tolerance = Annotated[
    float | None, _option("VALUE", "How far from the set point is acceptable. By default, a share of it.")
]
CompareAssays = Annotated[
    str | None, _option("H,H,...", "Other hours between assays to try, or 'none'. By default, up to three.")
]
Workers = Annotated[int | None, _option("N", "Processes to use. By default, all cores for a long job.")]
Cluster = Annotated[str | None, _option("ADDRESS", "Run on the Dask cluster whose scheduler is there.")]


def command(
    source: Annotated[
        str, typer.Argument(metavar="[PLANT|MODEL]", help="lysozyme, penicillin, or a model.json from identify.")
    ] = "lysozyme",
    setpoint: Setpoint = None,
    schedule: ScheduleFile = None,
    controlled: Controlled = "biomass",
    limits: Limits = None,
    feed_limits: FeedLimits = None,
    max_move: MaxMove = None,
    interval: Interval = None,
    control_from: Annotated[
        float | None, typer.Option(metavar="HOUR", help="When control starts. By default, with the set point.")
    ] = None,
    hours: Annotated[float | None, typer.Option("--hours", metavar="HOURS", help="Length of the run.")] = None,
    assay_every: Annotated[float | None, typer.Option(metavar="HOURS", help="Time between assays.")] = None,
    assay_delay: Annotated[float, typer.Option(metavar="HOURS", help="Time from a sample to its result.")] = 0,
    night: Annotated[float, typer.Option(metavar="HOURS", help="Hours without assays at the end of every 24.")] = 0,
    assay_error: Annotated[
        float, typer.Option(min=0, max=100, metavar="PERCENT", help="Assay error to add, as a share of the value.")
    ] = 0,
    law: Annotated[
        Literal["default", "published"], typer.Option(help="published: Zhu & Zhu's law, for comparison.")
    ] = "default",
    batches: Batches = 1,
    tolerance: Tolerance = None,
    compare_assays: CompareAssays = None,
    workers: Workers = None,
    cluster: Cluster = None,
    output: Output = RESULTS,
    seed: Seed = 0,
    as_json: Json = False,
) -> None:
    """Rehearse the controller on a simulated fermenter, or on your own model."""
    from fermpilot.report.control import simulation_facts, simulation_report
    from fermpilot.report.rehearsal import interval_table, rehearsal_facts, rehearsal_report
    from fermpilot.simulation.rehearsal import Rehearsal, checked_batches, rehearse
    from fermpilot.simulation.setup import prepare
    from fermpilot.simulation.simulate import Simulation, simulate
    from fermpilot.tables.schedule import parse_schedule
    from fermpilot.tables.writer import write_table

    # Before the seconds that it takes to prepare a plant.
    if batches != 1:
        checked_batches(batches)
    elif any(value is not None for value in (tolerance, compare_assays, workers, cluster)):
        raise InputError("--tolerance, --compare-assays, --workers and --cluster need --batches, as in --batches 200.")
    intervals = None if compare_assays is None else _hours(compare_assays)
    with progress("Preparing the simulated fermenter") as advance:
        setup = prepare(
            source,
            setpoint=None if setpoint is None else parse_schedule(setpoint, "The set point"),
            schedule=schedule,
            controlled=controlled,
            limits=named(limits, "--limit"),
            feed_limits=feed_limits,
            max_move=max_move,
            interval_h=interval,
            control_start_h=control_from,
            hours=hours,
            assay_every_h=assay_every,
            assay_delay_h=assay_delay,
            night_h=night,
            assay_error=assay_error / 100,
            law=law,
            seed=seed,
            progress=advance,
        )
    result: Simulation | Rehearsal
    if batches == 1:
        result = simulate(setup, seed)
        page, facts, rows = simulation_report(result), simulation_facts(result), result.table()
    else:
        with progress(f"Rehearsing {batches:,} batches") as advance:
            result = rehearse(
                setup, batches, intervals, tolerance, seed=seed, workers=workers, cluster=cluster, progress=advance
            )
        page, facts, rows = rehearsal_report(result), rehearsal_facts(result), result.bands()
    name = "simulation" if batches == 1 else "rehearsal"
    report = page.write(output / f"{name}.html")
    table = write_table(rows, output / f"{name}.csv", units=result.units)
    if as_json:
        print_json(result.summary | {"notes": result.notes, "report": report, "table": table})
        return
    say(f"{page.title}. {page.subtitle}.\n")
    show_facts(facts)
    say()
    if isinstance(result, Rehearsal) and setup.tracks:
        show_table(interval_table(result))
        say()
    show_notes(result.notes)
    say(f"\nReport: {report}\n{'Table' if batches == 1 else 'Bands'}: {table}")


def _hours(text: str) -> list[float]:
    try:
        return [] if text.strip().casefold() == "none" else [float(part) for part in text.split(",")]
    except ValueError:
        raise InputError(f"--compare-assays takes hours, as in 2,4,8, or the word none, not {text!r}.") from None
