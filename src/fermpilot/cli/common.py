"""The options and the printing that commands share. Nothing heavy is imported until it is used."""

import json
import re
import shutil
import sys
import textwrap
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from fermpilot._json import jsonable
from fermpilot.notes import as_note

if TYPE_CHECKING:
    import pandas as pd

RESULTS = Path("fermpilot-results")

Output = Annotated[Path, typer.Option("--output", "-o", metavar="DIR", help="Folder for the results.")]
Json = Annotated[bool, typer.Option("--json", help="Print one JSON object, and nothing else, on standard output.")]
Seed = Annotated[int, typer.Option(min=0, max=2**32 - 1, metavar="N", help="The same seed gives the same output.")]

_CONTROL_CHARACTERS = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")
_WIDEST_TEXT = 110


def say(text: str = "", *, err: bool = False) -> None:
    """Print text as it is: a name from a file can hold neither markup nor terminal codes."""
    print(_CONTROL_CHARACTERS.sub("?", text), file=sys.stderr if err else sys.stdout, flush=True)


def show_notes(notes: Iterable[str]) -> None:
    width = min(shutil.get_terminal_size().columns, _WIDEST_TEXT) if sys.stdout.isatty() else sys.maxsize
    for note in map(as_note, notes):
        bullet = "! " if note.severity == "check" else "- "
        say(textwrap.fill(bullet + note.label + note, width, subsequent_indent="  ", break_on_hyphens=False))


def show_facts(facts: Sequence[tuple[str, str, str]]) -> None:
    """A label, a value and a detail on each line."""
    width = max((len(label) for label, _, _ in facts), default=0)
    for label, value, detail in facts:
        say(f"  {label:{width}}  {value}" + (f"  ({detail})" if detail else ""))


def show_table(table: "pd.DataFrame") -> None:
    """Aligned columns, never cut short: a truncated number is a wrong one."""
    from fermpilot.tables.display import numeric_columns, show_rows

    rows = [[str(name) for name in table.columns], *show_rows(table)]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    columns = list(zip(widths, numeric_columns(table), strict=True))
    for row in rows:
        cells = (cell.rjust(w) if right else cell.ljust(w) for cell, (w, right) in zip(row, columns, strict=True))
        say(("  " + "  ".join(cells)).rstrip())


def print_json(result: Mapping[str, Any]) -> None:
    """Takes DataFrames (as lists of rows), arrays and paths too. NaN becomes null."""
    if "notes" in result:
        notes = map(as_note, result["notes"])
        result = {**result, "note_details": [{"code": it.code, "severity": it.severity, "text": it} for it in notes]}
    print(json.dumps(jsonable(result), indent=2, allow_nan=False))


@contextmanager
def progress(label: str) -> Iterator[Callable[[int, int], None]]:
    """A bar on a terminal and one line elsewhere, on standard error. Yields a callback that takes (done, total)."""
    if not sys.stderr.isatty():
        say(f"{label} ...", err=True)
        yield lambda done, total: None
        return
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TextColumn, TimeElapsedColumn

    columns = TextColumn("{task.description}", markup=False), BarColumn(), TimeElapsedColumn()
    with Progress(*columns, console=Console(stderr=True), transient=True, redirect_stdout=False) as bar:
        task = bar.add_task(_CONTROL_CHARACTERS.sub("?", label), total=None)
        yield lambda done, total: bar.update(task, completed=done, total=total)
