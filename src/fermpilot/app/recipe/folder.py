"""One study's files: study.toml and runs.csv, as `fermpilot optimize runs.csv --study study.toml` takes them."""

import threading
from collections import defaultdict
from contextlib import suppress
from dataclasses import replace
from functools import lru_cache
from pathlib import Path

import pandas as pd

from fermpilot.app.cells import write_cells
from fermpilot.app.frame import link_to
from fermpilot.app.jobs import Inputs, record, stamp
from fermpilot.app.notices import tell
from fermpilot.app.saved import cached, read_json, version
from fermpilot.app.workspace import keep_upload
from fermpilot.errors import InputError
from fermpilot.recipe.files.pipetting import sheet_units
from fermpilot.recipe.files.sheets import EARLIER_RUNS
from fermpilot.recipe.files.upkeep import check_results, in_step, open_round, read_sheet, with_headers
from fermpilot.recipe.fit import Fit
from fermpilot.recipe.runs.roles import UnclearRoles, guess_study
from fermpilot.recipe.runs.table import read_recipes
from fermpilot.recipe.study import Study
from fermpilot.recipe.study_file import read_study, write_study
from fermpilot.tables.columns import reading_notes, role_column
from fermpilot.tables.editing import save_for_editing, typed_cells
from fermpilot.tables.files import write_atomically
from fermpilot.tables.outputs import retire, save
from fermpilot.tables.reading.reader import read_table
from fermpilot.tables.writer import extended_bytes, table_bytes

_fitting: defaultdict[Path, threading.Lock] = defaultdict(threading.Lock)


class StudyFolder:
    def __init__(self, path: Path) -> None:
        self.path, self.name = path, path.name
        self.study, self.runs = path / "study.toml", path / "runs.csv"
        self.options = path / "form.json"  # the boxes that are options on the command line
        self.draft = path / "unfinished-study.json"  # the factors' form, while it doesn't make a valid study
        self.doubts = path / "unclear-roles.txt"  # until the user has checked the columns' roles
        self.files = [self.study, self.draft, self.doubts, self.runs]

    def link(self, tab: str) -> str:
        return link_to("recipe", self.name, tab)

    def read_study(self) -> Study:
        if self.draft.exists() or not self.study.exists():
            raise InputError("The factors are not complete yet. Finish them under “1. Factors”.")
        if self.doubts.exists():
            raise InputError("The role of a column is unclear. Check the roles under “1. Factors”.")
        return cached(read_study, self.study)

    def inputs(self, *options: str) -> Inputs:
        """What a fit rests on, and these options besides."""
        chosen = {}
        with suppress(InputError):  # the work tells of it
            chosen = read_json(self.options)
        return {
            "the study": self.study,
            "the factors": self.draft,
            "the roles": self.doubts,
            "the runs": self.runs,
            "the model": [chosen.get("model", "auto"), chosen.get("reduce", False)],
            "the options": [chosen.get(key) for key in options],
        }

    def plan_inputs(self) -> Inputs:
        """What chose a round's recipes. Stocks and prices are not among them, since the sheet follows those."""
        try:
            study = self.read_study()
        except InputError:
            return {}
        factors = [(f.bounds, f.step, f.log, f.values, f.categories, f.shared, f.held) for f in study.space.factors]
        return {
            "the factors": factors,
            "the limits": study.space.rules_text,
            "the control": list((study.control or {}).values()),
            "the layout": [study.plate and study.plate.usable, study.replicates],
        }

    def fit(self) -> Fit:
        """One fit serves all tabs and jobs."""
        chosen = read_json(self.options)
        with _fitting[self.path]:
            return _fit(self.path, version(*self.files), chosen.get("model", "auto"), chosen.get("reduce", False))

    def start_from(self, file_name: str, content: bytes) -> None:
        upload = keep_upload(self.path, file_name, content)
        try:
            write_study(guess_study(upload), self.study)
        except UnclearRoles as unclear:
            write_atomically(self.doubts, unclear.doubts)
            write_study(unclear.study, self.study)
        self.save_runs(read_table(upload))

    def read_upload(self, file_name: str, content: bytes) -> pd.DataFrame:
        """A table that doesn't have the study's factors and its main response is refused."""
        study = self.read_study()
        table = read_recipes(study, keep_upload(self.path, file_name, content))
        check_results(study, table)
        return table

    def save_runs(self, table: pd.DataFrame) -> None:
        tell(reading_notes(table))
        if role_column(table, "run") is None:
            table.insert(0, "run", range(1, len(table) + 1))
        save_for_editing(
            table.assign(**{role: "" for role in ("exclude", "note") if not role_column(table, role)}), self.runs
        )

    def add_round(self, rows: pd.DataFrame) -> None:
        units = sheet_units(self.read_study())
        if self.runs.exists():
            save(self.runs, extended_bytes(self.runs, rows, ".csv", units, EARLIER_RUNS))
        else:
            rows = rows.copy()
            rows.insert(len(rows.columns) - 1, "exclude", "")
            rows.attrs["units"] = units
            self.save_runs(rows)
        record(self.runs, stamp(self.plan_inputs()))

    def discard_open_round(self) -> None:
        kept = typed_cells(self.runs)[~open_round(self.read_study(), read_sheet(self.runs))]
        if len(kept):
            save(self.runs, table_bytes(kept))
        else:
            retire(self.runs)

    def write_sheet(self, sheet: pd.DataFrame) -> None:
        if not with_headers(sheet).equals(with_headers(read_sheet(self.runs))):
            write_cells(self.runs, with_headers(sheet))

    def keep_in_step(self) -> None:
        self.write_sheet(in_step(self.read_study(), read_sheet(self.runs)))


@lru_cache(maxsize=8)
def _fit(path: Path, _version: object, model: str, reduce: bool) -> Fit:
    folder = StudyFolder(path)
    study = folder.read_study()
    if reduce:
        study = replace(study, responses=[replace(each, terms=each.terms or "auto") for each in study.responses])
    fit = study.fit(folder.runs, model)
    fit.best()  # here, under the lock, so that it is searched for once
    return fit
