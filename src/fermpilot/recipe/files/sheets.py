"""Saving the files that a user goes on to edit."""

from pathlib import Path

import pandas as pd

from fermpilot.errors import InputError
from fermpilot.recipe.pipetting import sheet_units
from fermpilot.recipe.sheet import label_number
from fermpilot.recipe.study import Study
from fermpilot.recipe.study_file import study_text
from fermpilot.tables.files import PathLike
from fermpilot.tables.outputs import save
from fermpilot.tables.writer import extend_table, write_table

EARLIER_RUNS = {"round": 1}

_HOW_TO_EDIT = """\
# Edit this file, then pass it with --study. Columns that it doesn't name are ignored.
# A factor has low and high, or categories = ["a", "b"]. It may also have unit, step, log = true or shared = true.
# A response has goal = "max", "min", "target" (with target = 7) or "within". low and high set bounds on it.
# Its floor and ceiling are what it can't pass: by default 0, and 100 for a percentage. -inf and inf mean none.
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
    return write_table(sheet, Path(folder) / f"round-1{suffix}", sheet_units(study))


def write_next_sheet(study: Study, source: PathLike, new_rows: pd.DataFrame, folder: PathLike) -> Path:
    """The user's own sheet with `new_rows` below. The runs of a sheet with no rounds become round 1."""
    given = Path(source).suffix.casefold()
    suffix = {".xlsx": given, ".xlsm": ".xlsx", ".tsv": given}.get(given, ".csv")
    name = f"round-{label_number(str(new_rows['round'].iloc[0]))}{suffix}"
    return extend_table(source, new_rows, Path(folder) / name, sheet_units(study), EARLIER_RUNS)


def write_editable_study(study: Study, path: PathLike) -> Path:
    # Limits that are there already show their own form, which TOML won't mix with the other.
    return save(path, f"{_HOW_TO_EDIT}{'' if study.limits else _HOW_TO_LIMIT}\n{study_text(study)}")
