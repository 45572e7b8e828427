"""The options and the printing that design, optimize and predict share."""

import os
import shlex
import subprocess
from collections.abc import Mapping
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
    typer.Option(metavar="NAME", help="The one column to optimise. Default: the study's, or else guessed."),
]
Minimise = Annotated[bool, typer.Option("--minimise", "--minimize", help="Seek the lowest response, not the highest.")]
ModelName = Annotated[
    Literal["auto", "quadratic", "network", "lssvm"],
    typer.Option(metavar="NAME", help="auto, quadratic, network or lssvm."),
]
StudySeed = Annotated[
    int | None, typer.Option(metavar="N", help="Replaces the study's seed. The same seed gives the same output.")
]


def _role(option: str, text: str) -> typer.models.OptionInfo:
    return typer.Option(option, metavar="NAME", help=text, rich_help_panel=_GUESSING)


_GUESSING = "Without a study file"
Factors = Annotated[list[str] | None, _role("--factor", "A column of numbers that you set. May be repeated.")]
Blocks = Annotated[list[str] | None, _role("--block", "A column, such as the plate, by which results may shift.")]
Ignored = Annotated[list[str] | None, _role("--ignore", "A column to leave out.")]
Guess = Annotated[
    bool, typer.Option("--guess", help="Don't use a study.toml that is nearby.", rich_help_panel=_GUESSING)
]

_FILE_LABELS = {
    "report": "Report",
    "sheet": "Run sheet",
    "plate_map": "Plate map",
    "schedules": "Schedules",
    "study": "Study file",
    "next_study": "Next study",
    "paper": "Tables, figures and methods",
}


def given_roles(**columns: list[str] | None) -> dict[str, str]:
    return {name: role for role, names in columns.items() for name in names or ()}


def show_files(files: Mapping[str, Path | None]) -> None:
    for key, label in _FILE_LABELS.items():
        if (path := files.get(key)) is not None:
            say(f"{label}: {path}")


def show_columns(fit: "Fit", runs: Path, study_file: Path | None) -> None:
    from fermpilot.recipe.runs.roles import column_roles

    how = "and guessed each column's role" if study_file is None else f"with the study in {study_file}"
    say(f"Read {len(fit.runs.used)} runs from {runs.name}, {how}:")
    show_table(column_roles(fit.study, fit.runs.table))
    if study_file is None:
        say("To change a role, use --response, --minimise, --factor, --block or --ignore. For a range, use --study.")


def command_line(*arguments: object) -> str:
    """A command to paste, quoted for this system's shell."""
    words = ["fermpilot", *map(str, arguments)]
    return subprocess.list2cmdline(words) if os.name == "nt" else shlex.join(words)
