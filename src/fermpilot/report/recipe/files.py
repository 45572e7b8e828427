"""The files that `fermpilot optimize` leaves behind."""

from dataclasses import dataclass
from pathlib import Path

from fermpilot.recipe.files.schedules import write_next_schedules
from fermpilot.recipe.files.sheets import write_editable_study, write_next_sheet
from fermpilot.recipe.outcome import Outcome
from fermpilot.report.recipe.page import outcome_report
from fermpilot.tables.files import PathLike, refuse_overwrite


@dataclass(frozen=True)
class Saved:
    """`sheet` is None if no runs were planned, `study` if it came from a file, and `schedules` without a profile."""

    report: Path
    sheet: Path | None
    study: Path | None
    schedules: Path | None


def save_outcome(outcome: Outcome, runs: PathLike, folder: PathLike, study_path: PathLike | None = None) -> Saved:
    """`runs` and `study_path` are the files that were read."""
    study, folder = outcome.fit.study, Path(folder)
    refuse_overwrite(folder / "report.html", runs, study_path)
    return Saved(
        outcome_report(outcome).write(folder / "report.html"),
        sheet := write_next_sheet(study, runs, outcome.new_rows, folder) if len(outcome.new_rows) else None,
        write_editable_study(study, folder / "guessed-study.toml") if study_path is None else None,
        write_next_schedules(outcome, sheet, folder),
    )
