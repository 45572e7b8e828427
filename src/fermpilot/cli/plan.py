"""`fermpilot plan`."""

from pathlib import Path
from typing import Annotated, Any, Literal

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
from fermpilot.cli.options.control import Interval, Limits
from fermpilot.cli.options.named import named, number_or_range
from fermpilot.errors import InputError


def _option(name: str, metavar: str, text: str) -> Any:
    return typer.Option(name, metavar=metavar, help=text)


Hours = Annotated[str | None, _option("--hours", "H|LOW:HIGH", "The harvest time, or a range to choose it in.")]
FeedLimits = Annotated[tuple[float, float] | None, _option("--feed-limits", "LOW HIGH", "The first feed's range.")]
Feeds = Annotated[list[str] | None, _option("--feed", "NAME=LOW:HIGH", "A feed or bolus to choose. Repeat for more.")]
Conditions = Annotated[
    list[str] | None, _option("--condition", "NAME=VALUE", "A value, LOW:HIGH, or categories as A,B. Repeat for more.")
]
MaxMove = Annotated[list[str] | None, _option("--max-move", "[NAME=]SIZE", "A feed's largest change at a time.")]
MaxTotal = Annotated[list[str] | None, _option("--max-total", "[NAME=]SIZE", "What a feed's bottle holds.")]


def command(
    model: Annotated[Path, typer.Argument(metavar="MODEL", help="A model.json from identify, with a product.")],
    hours: Hours = None,
    feed_limits: FeedLimits = None,
    feeds: Feeds = None,
    interval: Interval = None,
    max_volume: Annotated[float | None, _option("--max-volume", "VOLUME", "What the vessel holds.")] = None,
    maximize: Annotated[
        Literal["amount", "titer", "productivity", "yield"], typer.Option(help="The amount is titer times volume.")
    ] = "amount",
    conditions: Conditions = None,
    limits: Limits = None,
    probability: Annotated[float, _option("--probability", "P", "That each ceiling holds throughout a batch.")] = 0.95,
    max_move: MaxMove = None,
    max_total: MaxTotal = None,
    product: Annotated[str | None, _option("--product", "NAME", "Another assay to make, such as the biomass.")] = None,
    batch: Annotated[Path | None, _option("--batch", "FILE", "A running batch's table: plan the rest of it.")] = None,
    suggest: Annotated[
        int, typer.Option(min=0, max=24, metavar="N", help="Batches to suggest for the next round.")
    ] = 2,
    output: Output = RESULTS,
    seed: Seed = 0,
    as_json: Json = False,
) -> None:
    """Find the feed that makes the most product, and the batches to run next."""
    from fermpilot.dynamics.model import load_model
    from fermpilot.planning.plan import MAX_SUGGESTIONS, optimize_feed
    from fermpilot.report.plan import plan_facts, plan_report, schedule_table, simple_table
    from fermpilot.tables.outputs import retire
    from fermpilot.tables.writer import write_table

    opened = load_model(model)
    columns = opened.columns
    chosen = ({columns.inputs[0]: feed_limits} if feed_limits else {}) | named(feeds, "--feed")
    sole = next(iter(chosen), columns.inputs[0]) if len(chosen) < 2 else ""
    with progress("Planning"):
        plan = optimize_feed(
            opened,
            None if hours is None else number_or_range(hours),
            feed_limits=chosen or None,
            interval_h=interval,
            max_volume=max_volume,
            maximize=maximize,
            conditions=named(conditions, "--condition", _setting),
            limits=named(limits, "--limit"),
            batch=batch,
            max_move=named(max_move, "--max-move", default=sole),
            max_total=named(max_total, "--max-total", default=sole),
            probability=probability,
            product=product,
            seed=seed,
        )
        trials = plan.suggest(0 if batch else suggest)
        page = plan_report(plan, len(trials))
    name = "replan" if batch else "plan"
    report = page.write(output / f"{name}.html")
    schedule = write_table(plan.best(), output / f"{name}.csv", columns.units)
    suggested = [write_table(table, output / f"trial-{n}.csv", columns.units) for n, table in enumerate(trials, 1)]
    if not batch:
        for number in range(len(trials), MAX_SUGGESTIONS):
            retire(output / f"trial-{number + 1}.csv")
    if as_json:
        answer = {"supported": plan.supported, "maximize": maximize, "harvest_h": plan.harvest_h}
        figures = {"harvest": plan.harvest._asdict(), "gain": plan.gain._asdict(), "best_batch": plan.best_batch[0]}
        tables = {"best": plan.best(), "breakpoints": plan.breakpoints(), "simple_feeds": plan.simple_feeds()}
        files = {"report": report, "schedule": schedule, "suggested": suggested}
        print_json(answer | figures | tables | {"notes": plan.notes} | files)
        return
    say(f"{page.title}\n")
    show_facts(plan_facts(plan))
    rows = schedule_table(plan)
    say(f"\n{rows.caption}")
    show_table(rows.frame)
    say("\nThe best simple feeds, with t in hours since their start:")
    show_table(simple_table(plan))
    say()
    show_notes(plan.notes)
    say(f"\nReport: {report}\nSchedule: {schedule}")
    for path in suggested:
        say(f"To run next: {path}")


def _setting(text: str) -> Any:
    try:
        return number_or_range(text)
    except InputError:
        return [part.strip() for part in text.split(",")] if "," in text else text
