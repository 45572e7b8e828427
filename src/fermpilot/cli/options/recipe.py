"""The options and the printing that design, optimize and predict share."""

import os
import shlex
import subprocess
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from fermpilot.cli.common import say, show_table

if TYPE_CHECKING:
    from fermpilot.recipe.fit import Fit

RunsFile = Annotated[Path, typer.Argument(metavar="RUNS", help="The runs and their results, as CSV or xlsx.")]
StudyFile = Annotated[
    Path | None, typer.Option("--study", metavar="FILE", help="The study file: factors, ranges, limits and goals.")
]
ResponseName = Annotated[
    str | None,
    typer.Option(metavar="NAME", help="The one column to optimise. Default: the study's, or the last numeric one."),
]
Minimise = Annotated[bool, typer.Option("--minimise", "--minimize", help="Seek the lowest response, not the highest.")]
ModelName = Annotated[
    Literal["auto", "quadratic", "network", "lssvm"],
    typer.Option(metavar="NAME", help="auto, quadratic, network or lssvm."),
]
StudySeed = Annotated[
    int | None, typer.Option(metavar="N", help="Replaces the study's seed. The same seed gives the same output.")
]


def show_columns(fit: "Fit", runs: Path, guessed: bool) -> None:
    from fermpilot.recipe.runs.roles import column_roles

    say(f"Read {len(fit.runs.used)} runs from {runs.name}" + (", and guessed each column's role:" if guessed else ":"))
    show_table(column_roles(fit.study, fit.runs.table))
    if guessed:
        for unused in [path for path in (runs.parent / "study.toml", Path("study.toml")) if path.is_file()][:1]:
            say(
                f"{unused} was not used. If it describes these runs, pass it with --study to keep its steps and limits."
            )
        say("To change a role or a range, use --response NAME or --minimise, or edit a study file and pass --study.")


def command_line(*arguments: object) -> str:
    """A command to paste, quoted for this system's shell."""
    words = ["fermpilot", *map(str, arguments)]
    return subprocess.list2cmdline(words) if os.name == "nt" else shlex.join(words)
