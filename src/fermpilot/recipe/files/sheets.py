"""Saving the files that a user goes on to edit."""

from pathlib import Path

import pandas as pd

from fermpilot.recipe.answer import answer
from fermpilot.recipe.files.pipetting import sheet_units
from fermpilot.recipe.files.plate_map import plate_map
from fermpilot.recipe.files.schedules import write_schedules_of
from fermpilot.recipe.files.source import STUDY_FOCUSED, STUDY_IN_REACH
from fermpilot.recipe.outcome import Outcome
from fermpilot.recipe.sheet import label_number
from fermpilot.recipe.spec import StudySpec
from fermpilot.recipe.study_file import study_text
from fermpilot.tables.files import PathLike
from fermpilot.tables.outputs import retire, save
from fermpilot.tables.writer import extend_table, write_table

Files = dict[str, Path | None]

EARLIER_RUNS = {"round": 1}

_HOW_TO_EDIT = """\
# Edit this file, then pass it with --study. Columns that it doesn't name are ignored.
# A factor has low and high, or categories = ["a", "b"]. It may also have unit, step, log = true or shared = true.
# In place of a range, values = [100, 150, 220] lists its levels. held = 3 keeps it at 3 in every new run.
# A response has goal = "max", "min", "target" (with target = 7) or "within". low and high set bounds on it.
# Its floor and ceiling are what it can't pass: by default 0, and 100 for a percentage. -inf and inf mean none.
"""
_HOW_TO_LIMIT = """\
# To keep A + B at or under 10, add at the end:
#   [[limits]]
#   weights = { A = 1, B = 1 }
#   high = 10
"""


def write_first_sheet(study: StudySpec, rows: pd.DataFrame, path: Path, study_file: Path | None) -> Path:
    """The studies that were derived from an earlier one are retired, or they would be taken for this sheet's."""
    for name in (STUDY_FOCUSED, STUDY_IN_REACH):
        if (derived := path.with_name(name)).is_file() and not (study_file and derived.samefile(study_file)):
            retire(derived)
    return write_table(rows, path, sheet_units(study))


def save_design(study: StudySpec, rows: pd.DataFrame, sheet: Path, study_name: str | None) -> Files:
    """Beside a sheet with these new rows: any schedules and plate map, and the study if it is given a name."""
    return {
        "sheet": sheet,
        "study": write_editable_study(study, sheet.with_name(study_name)) if study_name else None,
        "schedules": write_schedules_of(study, rows, sheet.with_name(f"{sheet.stem}-schedules")),
        "plate_map": _write_plate_map(study, rows, sheet),
    }


def save_next_round(outcome: Outcome, runs: Path, folder: Path, guessed: bool) -> Files:
    """The sheet if any runs are planned, any schedules, and the study if it was guessed or focused."""
    study, rows = outcome.fit.study, outcome.new_rows
    sheet = write_next_sheet(study, runs, rows, folder) if len(rows) else None
    place = folder / ("schedules" if sheet is None else f"{sheet.stem}-schedules")
    files = {
        "sheet": sheet,
        "study": write_editable_study(study, folder / "guessed-study.toml") if guessed else None,
        "schedules": write_schedules_of(study, rows, place, answer(outcome.fit).recipe),
        "plate_map": None if sheet is None else _write_plate_map(study, rows, sheet),
    }
    if outcome.next_study is not None:
        files["next_study"] = write_editable_study(outcome.next_study, folder / STUDY_FOCUSED)
    return files


def _write_plate_map(study: StudySpec, rows: pd.DataFrame, sheet: Path) -> Path | None:
    wells = plate_map(study, rows)
    return None if wells is None else write_table(wells, sheet.with_stem(f"{sheet.stem}-plate-map"))


def write_next_sheet(study: StudySpec, source: PathLike, new_rows: pd.DataFrame, folder: PathLike) -> Path:
    """The user's own sheet with `new_rows` below. The runs of a sheet with no rounds become round 1."""
    given = Path(source).suffix.casefold()
    suffix = {".xlsx": given, ".xlsm": ".xlsx", ".tsv": given}.get(given, ".csv")
    name = f"round-{label_number(str(new_rows['round'].iloc[0]))}{suffix}"
    return extend_table(source, new_rows, Path(folder) / name, sheet_units(study), EARLIER_RUNS)


def write_editable_study(study: StudySpec, path: PathLike) -> Path:
    # Limits that are there already show their own form, which TOML won't mix with the other.
    return save(path, f"{_HOW_TO_EDIT}{'' if study.limits else _HOW_TO_LIMIT}\n{study_text(study)}")
