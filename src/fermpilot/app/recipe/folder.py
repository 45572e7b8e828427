"""One study's files: study.toml and runs.csv, as `fermpilot optimize runs.csv --study study.toml` takes them."""

from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

import pandas as pd

from fermpilot.app.notices import tell
from fermpilot.app.workspace import keep_upload, version
from fermpilot.errors import InputError
from fermpilot.recipe.files.pipetting import sheet_units
from fermpilot.recipe.files.sheets import EARLIER_RUNS
from fermpilot.recipe.fit import Fit
from fermpilot.recipe.runs.roles import UnclearRoles, guess_study
from fermpilot.recipe.runs.table import read_recipes
from fermpilot.recipe.spec import StudySpec
from fermpilot.recipe.study import Study
from fermpilot.recipe.study_file import read_study, write_study
from fermpilot.tables.columns import reading_notes, role_column
from fermpilot.tables.editing import save_for_editing
from fermpilot.tables.files import write_atomically
from fermpilot.tables.outputs import save
from fermpilot.tables.reading.reader import read_table
from fermpilot.tables.writer import extended_bytes


@dataclass(frozen=True)
class StudyFolder:
    path: Path

    @property
    def name(self) -> str:
        return self.path.name

    @property
    def study(self) -> Path:
        return self.path / "study.toml"

    @property
    def runs(self) -> Path:
        return self.path / "runs.csv"

    @property
    def draft(self) -> Path:
        """The factors' form, for as long as it doesn't yet make a valid study."""
        return self.path / "unfinished-study.json"

    @property
    def doubts(self) -> Path:
        """What was unclear about the columns' roles, until the user has checked them."""
        return self.path / "unclear-roles.txt"

    def read_study(self) -> Study:
        if self.draft.exists() or not self.study.exists():
            raise InputError("The factors are not complete yet. Finish them under “1. Factors”.")
        if self.doubts.exists():
            raise InputError("The role of a column is unclear. Check the roles under “1. Factors”.")
        return read_study(self.study)

    def version(self) -> object:
        return version(self.study, self.runs, self.draft, self.doubts)

    def fit(self, model: str = "auto") -> Fit:
        return _fit(self, self.version(), model)

    def take_runs(self, file_name: str, content: bytes) -> Path:
        """A file that can't be read changes nothing, and the table that it replaces is kept."""
        upload = keep_upload(self.path, file_name, content)
        table = read_recipes(self.read_study(), upload) if self.study.exists() else read_table(upload)
        if not self.study.exists():
            try:
                write_study(guess_study(upload), self.study)
            except UnclearRoles as unclear:
                write_atomically(self.doubts, unclear.doubts)
                write_study(unclear.study, self.study)
        tell(reading_notes(table))
        return self._save_runs(table)

    def start_runs(self, study: Study, sheet: pd.DataFrame) -> Path:
        if self.runs.exists():
            raise InputError("This study already has runs, from another tab. Reload the page to see them.")
        sheet.attrs["units"] = sheet_units(study)
        return self._save_runs(sheet)

    def add_round(self, study: StudySpec, rows: pd.DataFrame, planned_from: object) -> None:
        if self.version() != planned_from:
            raise InputError("The runs have changed since these were planned. Reload the page to plan again.")
        save(self.runs, extended_bytes(self.runs, rows, ".csv", sheet_units(study), EARLIER_RUNS))

    def _save_runs(self, table: pd.DataFrame) -> Path:
        """The grid deletes nothing: a run is set aside by marking it under exclude."""
        if role_column(table, "run") is None:
            table.insert(0, "run", range(1, len(table) + 1))
        for role in ("exclude", "note"):
            if role_column(table, role) is None:
                table[role] = ""
        return save_for_editing(table, self.runs)


@lru_cache(maxsize=8)
def _fit(folder: StudyFolder, _version: object, model: str) -> Fit:
    return folder.read_study().fit(folder.runs, model)
