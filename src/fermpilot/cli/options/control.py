"""The options that `simulate` and `advise` share."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from fermpilot.errors import InputError

if TYPE_CHECKING:
    from fermpilot.dynamics.batches.columns import Columns
    from fermpilot.tables.schedule import Schedules

Setpoint = Annotated[
    str | None,
    typer.Option(metavar="H:X,...", help="What is wanted at hours since inoculation, as in 12:14.5,22:20,60:35."),
]
ScheduleFile = Annotated[
    Path | None,
    typer.Option("--schedule", metavar="FILE", help="A table of time_h with a set point, a feed, or both."),
]
FeedLimits = Annotated[tuple[float, float] | None, typer.Option(metavar="LOW HIGH", help="Lowest and highest feed.")]
MaxMove = Annotated[float | None, typer.Option(metavar="FEED", help="Largest change of feed at a time.")]
Interval = Annotated[float | None, typer.Option(metavar="HOURS", help="Time between changes of feed.")]
Controlled = Annotated[
    str, typer.Option(metavar="NAME", help="What the set point is for: biomass, growth_rate or the substrate's column.")
]
Limits = Annotated[
    list[str] | None, typer.Option("--limit", metavar="NAME=VALUE", help="A ceiling, as in acetate=2. Repeat for more.")
]


def given_schedules(setpoint: str | None, file: Path | None, columns: "Columns", controlled: str) -> "Schedules":
    from fermpilot.tables.schedule import Schedules, parse_schedule, read_schedules

    names = columns.output, columns.inputs[0]
    schedules = Schedules() if file is None else read_schedules(file, *names, columns.units, controlled)
    if setpoint is None:
        return schedules
    if schedules.biomass:
        raise InputError(f"Both --setpoint and {file} give a set point. Keep one.")
    return Schedules(parse_schedule(setpoint, "The set point"), schedules.feed)
