"""The options that `simulate` and `advise` share."""

from pathlib import Path
from typing import Annotated

import typer

Setpoint = Annotated[
    str | None,
    typer.Option(metavar="H:X,...", help="What is wanted at hours since inoculation, as in 12:14.5,22:20,60:35."),
]
ScheduleFile = Annotated[
    Path | None,
    typer.Option("--schedule", metavar="FILE", help="A plan, or a table of time_h with a set point, inputs or both."),
]
FeedLimits = Annotated[tuple[float, float] | None, typer.Option(metavar="LOW HIGH", help="Lowest and highest feed.")]
MaxMove = Annotated[float | None, typer.Option(metavar="FEED", help="Largest change of feed at a time.")]
Interval = Annotated[float | None, typer.Option(metavar="HOURS", help="Time between changes of feed, or boluses.")]
Controlled = Annotated[
    str, typer.Option(metavar="NAME", help="What the set point is for: biomass, growth_rate or the substrate's column.")
]
Limits = Annotated[
    list[str] | None, typer.Option("--limit", metavar="NAME=VALUE", help="A ceiling, as in acetate=2. Repeat for more.")
]
