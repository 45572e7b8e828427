"""The options by which `design` and `optimize` keep a campaign's profiles within the fermenter's reach."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from fermpilot.errors import InputError
from fermpilot.notes import Note

if TYPE_CHECKING:
    from fermpilot.recipe.study import Study


def _option(metavar: str, text: str) -> typer.models.OptionInfo:
    return typer.Option(metavar=metavar, help=text, rich_help_panel="Studies with a profile")


BiomassModel = Annotated[Path | None, _option("FILE", "A model.json from identify: plan only profiles in reach.")]
FeedLimits = Annotated[
    tuple[float, float] | None, _option("LOW HIGH", "Lowest and highest feed. By default, those that the model saw.")
]
MaxMove = Annotated[float | None, _option("FEED", "The controller's largest change of feed at a time.")]
Interval = Annotated[float | None, _option("HOURS", "The controller's time between changes of feed.")]
MaxTotalFeed = Annotated[float | None, _option("FEED*H", "The most that a typical batch may be fed in all.")]


def within_reach(
    study: "Study",
    model: Path | None,
    feed_limits: tuple[float, float] | None,
    max_move: float | None,
    interval: float | None,
    max_total_feed: float | None,
) -> tuple["Study", list[Note]]:
    """The study to plan with, and what to say about it."""
    if model is None:
        if (feed_limits, max_move, interval, max_total_feed) != (None,) * 4:
            raise InputError(
                "--feed-limits, --max-move, --interval and --max-total-feed need --biomass-model. Without a model, "
                "give a feed profile its ranges and its max_total in the study file."
            )
        return study, []
    from fermpilot.dynamics.model import load_model
    from fermpilot.simulation.reachable import reachable

    found = reachable(study, load_model(model), feed_limits, max_move, interval, max_total_feed)
    return found.study, found.notes
