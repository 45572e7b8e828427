"""Saving the files that a user goes on to edit."""

from pathlib import Path

import pandas as pd

from fermpilot.recipe.files.pipetting import sheet_units
from fermpilot.recipe.files.schedules import write_schedules_of
from fermpilot.recipe.outcome import Outcome
from fermpilot.recipe.sheet import label_number
from fermpilot.recipe.spec import StudySpec
from fermpilot.recipe.study_file import study_text
from fermpilot.tables.files import PathLike
from fermpilot.tables.outputs import save
from fermpilot.tables.writer import extend_table, write_table

Files = dict[str, Path | None]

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


def save_first_round(study: StudySpec, rows: pd.DataFrame, path: Path, study_name: str | None) -> Files:
    """The sheet, and beside it any schedules, and the study if it is given a name."""
    sheet = write_table(rows, path, sheet_units(study))
    study_file = write_editable_study(study, sheet.with_name(study_name)) if study_name else None
    schedules = write_schedules_of(study, rows, sheet.with_name(f"{sheet.stem}-schedules"))
    return {"sheet": sheet, "study": study_file, "schedules": schedules}


def save_next_round(outcome: Outcome, runs: Path, folder: Path, guessed: bool) -> Files:
    """The sheet if any runs are planned, the study if it was guessed, and any schedules."""
    study, rows = outcome.fit.study, outcome.new_rows
    sheet = write_next_sheet(study, runs, rows, folder) if len(rows) else None
    study_file = write_editable_study(study, folder / "guessed-study.toml") if guessed else None
    place = folder / ("schedules" if sheet is None else f"{sheet.stem}-schedules")
    return {
        "sheet": sheet,
        "study": study_file,
        "schedules": write_schedules_of(study, rows, place, outcome.fit.best()),
    }


def write_next_sheet(study: StudySpec, source: PathLike, new_rows: pd.DataFrame, folder: PathLike) -> Path:
    """The user's own sheet with `new_rows` below. The runs of a sheet with no rounds become round 1."""
    given = Path(source).suffix.casefold()
    suffix = {".xlsx": given, ".xlsm": ".xlsx", ".tsv": given}.get(given, ".csv")
    name = f"round-{label_number(str(new_rows['round'].iloc[0]))}{suffix}"
    return extend_table(source, new_rows, Path(folder) / name, sheet_units(study), EARLIER_RUNS)


def write_editable_study(study: StudySpec, path: PathLike) -> Path:
    # Limits that are there already show their own form, which TOML won't mix with the other.
    return save(path, f"{_HOW_TO_EDIT}{'' if study.limits else _HOW_TO_LIMIT}\n{study_text(study)}")
