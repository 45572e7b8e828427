"""`fermpilot simulate`."""

from typing import Annotated, Literal

import typer

from fermpilot.cli import rehearse
from fermpilot.cli.common import RESULTS, Json, Output, Seed, print_json, progress, say, show_facts, show_notes
from fermpilot.cli.options.control import (
    FeedLimits,
    Interval,
    MaxMove,
    ScheduleFile,
    Setpoint,
    given_schedules,
)


def command(
    source: Annotated[
        str, typer.Argument(metavar="[PLANT|MODEL]", help="lysozyme, penicillin, or a model.json from identify.")
    ] = "lysozyme",
    setpoint: Setpoint = None,
    schedule: ScheduleFile = None,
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
    batches: rehearse.Batches = 1,
    tolerance: rehearse.Tolerance = None,
    compare_assays: rehearse.CompareAssays = None,
    workers: rehearse.Workers = None,
    cluster: rehearse.Cluster = None,
    output: Output = RESULTS,
    seed: Seed = 0,
    as_json: Json = False,
) -> None:
    """Rehearse the controller on a simulated fermenter, or on your own model."""
    from fermpilot.dynamics.batches import Columns
    from fermpilot.dynamics.model import Model
    from fermpilot.report.control import simulation_facts, simulation_report
    from fermpilot.simulation.setup import open_source, prepare
    from fermpilot.simulation.simulate import simulate
    from fermpilot.tables.files import refuse_overwrite
    from fermpilot.tables.writer import write_table

    report, table = output / "simulation.html", output / "simulation.csv"
    rehearse.check_options(batches, tolerance, compare_assays, workers, cluster)
    for path in (report, table) if batches == 1 else rehearse.rehearsal_files(output):
        refuse_overwrite(path, source, schedule)
    opened = open_source(source)
    columns = opened.columns if isinstance(opened, Model) else Columns(units=opened.units)
    schedules = given_schedules(setpoint, schedule, columns)
    with progress("Preparing the simulated fermenter") as advance:
        setup = prepare(
            opened,
            setpoint=schedules.biomass,
            reference=schedules.feed,
            feed_limits=feed_limits,
            max_move=max_move,
            interval_h=interval,
            control_from_h=control_from,
            hours=hours,
            assay_every_h=assay_every,
            assay_delay_h=assay_delay,
            night_h=night,
            assay_error=assay_error / 100,
            law=law,
            seed=seed,
            progress=advance,
        )
    if batches > 1:
        rehearsal = rehearse.run_rehearsal(setup, batches, compare_assays, tolerance, workers, cluster, seed)
        rehearse.show_rehearsal(rehearsal, output, as_json)
        return
    simulation = simulate(setup, seed)
    page = simulation_report(simulation)
    page.write(report)
    write_table(simulation.table(), table, units=simulation.units)
    if as_json:
        print_json(simulation.summary | {"notes": simulation.notes, "report": report, "table": table})
        return
    say(f"{page.title}. {page.subtitle}.\n")
    show_facts(simulation_facts(simulation))
    say()
    show_notes(simulation.notes)
    say(f"\nReport: {report}\nTable: {table}")
