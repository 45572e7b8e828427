"""`fermpilot advise`."""

from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer

from fermpilot.cli.common import RESULTS, Json, Output, print_json, say, show_facts, show_notes, show_table
from fermpilot.cli.options.control import Controlled, FeedLimits, Interval, Limits, MaxMove, ScheduleFile, Setpoint
from fermpilot.cli.options.named import named
from fermpilot.errors import InputError


def command(
    model_file: Annotated[Path, typer.Argument(metavar="MODEL", help="The model.json from identify.")],
    table: Annotated[Path, typer.Argument(metavar="BATCH", help="The running batch's table so far.")],
    setpoint: Setpoint = None,
    schedule: ScheduleFile = None,
    controlled: Controlled = "biomass",
    limits: Limits = None,
    feed_limits: FeedLimits = None,
    max_move: MaxMove = None,
    interval: Interval = None,
    now: Annotated[
        float | None, typer.Option(metavar="HOUR", help="Hours since inoculation. By default, the last row's.")
    ] = None,
    next_assay: Annotated[
        float | None, typer.Option(metavar="HOUR", help="Plan until this many hours since inoculation.")
    ] = None,
    batch: Annotated[str | None, typer.Option(metavar="NAME", help="The batch, if the table holds several.")] = None,
    substrate: Annotated[
        str | None, typer.Option(metavar="COLUMN", help="Substrate assays, if the model has no such column.")
    ] = None,
    substrate_limit: Annotated[
        float | None, typer.Option(metavar="LEVEL", help="Don't raise the feed while the substrate is above this.")
    ] = None,
    trust: Annotated[
        list[float] | None, typer.Option(metavar="HOUR", help="Use the queried assay drawn then. May be repeated.")
    ] = None,
    output: Output = RESULTS,
    as_json: Json = False,
) -> None:
    """The next feed for a running batch, from its table so far."""
    from fermpilot.control.advice import advise
    from fermpilot.dynamics.model import load_model
    from fermpilot.report.control import advice_facts, advice_report, advice_table
    from fermpilot.tables.schedule import parse_schedule

    if setpoint is None and schedule is None:
        raise InputError("Give the set point, as in --setpoint 12:14.5,22:20,60:35, or a --schedule file.")
    advice = advise(
        load_model(model_file),
        table,
        None if setpoint is None else parse_schedule(setpoint, "The set point"),
        schedule=schedule,
        controlled=controlled,
        limits=named(limits, "--limit"),
        feed_limits=feed_limits,
        max_move=max_move,
        interval_h=interval,
        substrate=substrate,
        substrate_limit=substrate_limit,
        batch=batch,
        now_h=now,
        next_assay_h=next_assay,
        trust=trust or (),
    )
    report = advice_report(advice).write(output / "advice.html")
    if as_json:
        fields = ("time_h", "feed", "steady_feed", "reason", "limit", "alarms", "notes", "plan", "set_aside")
        result = {name: getattr(advice, name) for name in fields}
        print_json(result | {"biomass": asdict(advice.estimate), "report": report})
        return
    show_facts(advice_facts(advice))
    say(f"\nWhy: {advice.reason}")
    for alarm in advice.alarms:
        say(f"CHECK: {alarm}")
    if advice.set_aside:
        say("Correct such an assay in the table, or add --trust HOUR if it is right.")
    say("\nPlan until the next assay:")
    show_table(advice_table(advice))
    say()
    show_notes(advice.notes)
    say(f"Report: {report}")
