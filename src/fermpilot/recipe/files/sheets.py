"""Saving the files that a user goes on to edit. None of them ever replaces a file."""

import tempfile
from collections.abc import Callable
from pathlib import Path

import pandas as pd

from fermpilot.errors import InputError
from fermpilot.recipe.pipetting import sheet_units
from fermpilot.recipe.sheet import label_number
from fermpilot.recipe.study import Study
from fermpilot.recipe.study_file import write_study
from fermpilot.tables.files import PathLike, numbered_paths, read_bytes, read_text, write_atomically
from fermpilot.tables.writer import extend_table, write_table

_HOW_TO_EDIT = """\
# Edit this file, then pass it with --study. Columns that it doesn't name are ignored.
# A factor has low and high, or categories = ["a", "b"]. It may also have unit, step, log = true or shared = true.
# A response has goal = "max", "min", "target" (with target = 7) or "within". low and high set bounds on it.
"""
_HOW_TO_LIMIT = """\
# To keep A + B at or under 10, add at the end:
#   [[limits]]
#   weights = { A = 1, B = 1 }
#   high = 10
"""


def write_first_sheet(study: Study, sheet: pd.DataFrame, folder: PathLike, suffix: str = ".csv") -> Path:
    if suffix not in (".csv", ".xlsx"):
        raise InputError(f"A run sheet is .csv or .xlsx, not {suffix!r}.")
    return _keep(Path(folder) / f"round-1{suffix}", lambda path: write_table(sheet, path, sheet_units(study)))


def write_next_sheet(study: Study, source: PathLike, new_rows: pd.DataFrame, folder: PathLike) -> Path:
    """The user's own sheet with `new_rows` below. The runs of a sheet with no rounds become round 1."""
    given = Path(source).suffix.casefold()
    suffix = {".xlsx": given, ".xlsm": ".xlsx", ".tsv": given}.get(given, ".csv")
    name = f"round-{label_number(str(new_rows['round'].iloc[0]))}{suffix}"
    return _keep(
        Path(folder) / name, lambda path: extend_table(source, new_rows, path, sheet_units(study), {"round": 1})
    )


def write_editable_study(study: Study, path: PathLike) -> Path:
    def write(draft: Path) -> None:
        write_study(study, draft)
        # Limits that are there already show their own form, which TOML won't mix with the other.
        write_atomically(draft, f"{_HOW_TO_EDIT}{'' if study.limits else _HOW_TO_LIMIT}\n{read_text(draft)}")

    return _keep(Path(path), write)


def write_predictions(study: Study, table: pd.DataFrame, folder: PathLike) -> Path:
    return _keep(Path(folder) / "predictions.csv", lambda path: write_table(table, path, study.units))


def _keep(path: Path, write: Callable[[Path], object]) -> Path:
    """Write `path`, or name-2.ext and so on if it holds something else. The same content is never saved twice."""
    with tempfile.TemporaryDirectory() as scratch:
        draft = Path(scratch) / path.name
        write(draft)
        content = draft.read_bytes()
    for candidate in numbered_paths(path):
        if not candidate.exists():
            return write_atomically(candidate, content)
        if candidate.is_file() and candidate.stat().st_size == len(content) and read_bytes(candidate) == content:
            break
    return candidate
