"""The options of optimize that serve a paper."""

from dataclasses import replace
from typing import TYPE_CHECKING, Annotated

import typer

if TYPE_CHECKING:
    from fermpilot.recipe.study import Study

_PANEL = "For a paper"
Export = Annotated[
    bool,
    typer.Option("--export", help="Also save all tables as xlsx, figures as SVG, and methods.", rich_help_panel=_PANEL),
]
Reduce = Annotated[
    bool, typer.Option("--reduce", help="Drop the quadratic's terms with p above 0.10.", rich_help_panel=_PANEL)
]
Terms = Annotated[
    list[str] | None,
    typer.Option(
        "--term",
        metavar="TERM",
        help='A term to keep, as in a, "a^2" or "a*b". May be repeated.',
        rich_help_panel=_PANEL,
    ),
]


def reduced(study: "Study", reduce: bool, terms: list[str] | None) -> "Study":
    """Named terms are the main response's, and `reduce` is for each response that has none."""
    named = [replace(each, terms=terms) if terms and each == study.response() else each for each in study.responses]
    return replace(study, responses=[replace(each, terms=each.terms or "auto") if reduce else each for each in named])
