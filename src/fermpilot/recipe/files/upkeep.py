"""A run sheet that is being filled in, kept in step with its study. Its cells are text, as they were typed."""

import re
from collections import Counter
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

import numpy as np
import pandas as pd

from fermpilot.errors import InputError
from fermpilot.recipe.factors import category_key
from fermpilot.recipe.files.pipetting import sheet_units, volume_columns
from fermpilot.recipe.runs.replicates import require_results, result_columns
from fermpilot.recipe.runs.table import read_recipes, run_column
from fermpilot.recipe.sheet import bench_rows, continued_labels
from fermpilot.recipe.spec import StudySpec
from fermpilot.tables.columns import (
    Role,
    category_name,
    excluded_rows,
    find_column,
    pack_row_numbers,
    require_column,
    role_column,
    role_words,
    unit_of,
)
from fermpilot.tables.editing import typed_cells
from fermpilot.tables.reading.reader import distinct_headers
from fermpilot.tables.units import join_unit, same_unit, split_unit


def read_sheet(path: Path) -> pd.DataFrame:
    """Columns go by their names, with the units apart."""
    cells = typed_cells(path)
    units = dict(distinct_headers([split_unit(header) for header in cells.columns], path.name))
    cells.columns = pd.Index(units)
    cells.attrs.update(units=units, source=path.name, rows=pack_row_numbers(cells.index + 2))
    return cells


def with_headers(sheet: pd.DataFrame) -> pd.DataFrame:
    return sheet.rename(
        columns=lambda name: join_unit(name, None if split_unit(name)[1] else sheet.attrs["units"].get(name))
    )


def waiting_rows(study: StudySpec, sheet: pd.DataFrame) -> np.ndarray:
    columns = [column for each in study.measured for column in result_columns(sheet, each.name)]
    return (sheet[columns] == "").all(axis=1).to_numpy()


def open_round(study: StudySpec, sheet: pd.DataFrame) -> np.ndarray:
    """The rows of the last round, if it has no result yet."""
    rounds = np.array(role_words(sheet, "round"))
    last = rounds == rounds[-1:]
    return last & waiting_rows(study, sheet)[last].all()


def renamed(sheet: pd.DataFrame, names: Mapping[str, str]) -> pd.DataFrame:
    """A name takes its knots, replicates and SD along. One that the sheet has already just leads to that column."""
    for old, new in names.items():
        if not result_columns(sheet, new):
            pattern = re.compile(rf"(?i)^(pipette )?{re.escape(old)}(?=$|@| stock$|_(sd|n|\d+)$)")
            found = {name: match for name in sheet.columns if (match := pattern.match(name))}
            sheet = _with_names(sheet, {name: f"{m[1] or ''}{new}{name[m.end() :]}" for name, m in found.items()})
    return sheet


def with_label(sheet: pd.DataFrame, column: str, role: Role) -> pd.DataFrame:
    """`column` takes the heading that gives it this role. Its forerunner stays, unless it held only a count."""
    if (former := role_column(sheet, role)) is not None:
        is_bare = sheet[former].tolist() in ([""] * len(sheet), [str(row + 1) for row in range(len(sheet))])
        sheet = sheet.drop(columns=former) if is_bare else _with_names(sheet, {former: f"former {former}"})
    return _with_names(sheet, {column: role})


def _with_names(sheet: pd.DataFrame, names: Mapping[str, str]) -> pd.DataFrame:
    names = {old: new for old, new in names.items() if new not in sheet}
    sheet = sheet.rename(columns=names)
    sheet.attrs["units"] = {names.get(name, name): unit for name, unit in sheet.attrs["units"].items()}
    return sheet


def relabelled_units(before: StudySpec, study: StudySpec, sheet: pd.DataFrame) -> dict[str, str]:
    """The columns whose unit was changed in the study, and their new units."""
    changed = [name for name in study.names if before.units.get(name) != study.units.get(name)]
    return {column: study.units.get(name, "") for name in changed for column in result_columns(sheet, name)}


def in_step(study: StudySpec, sheet: pd.DataFrame, before: StudySpec | None = None) -> pd.DataFrame:
    """With a column for each factor and response. Runs that await a result get today's volumes and cost.

    Where those can't be worked out the volumes are blank, and `check_sheet` says why. `before` is the last study.
    """
    derived, units = pd.DataFrame(), sheet_units(study)
    with suppress(InputError):
        derived = _derived(study, sheet)
    sheet = _without_planned_volumes(study, sheet, {*volume_columns(before or study), *volume_columns(study)})
    place = list(sheet).index(last) if (last := role_column(sheet, "exclude")) else len(sheet.columns)
    for name in reversed([*study.space.varied_names, *derived.columns, *(each.name for each in study.measured)]):
        if not result_columns(sheet, name):
            sheet.insert(place, name, "")
            sheet.attrs["units"][name] = units.get(name, "")
        place = list(sheet).index(result_columns(sheet, name)[0])
    for name in derived.columns:
        sheet.loc[derived.index, require_column(sheet, name)] = derived[name].map(category_name)
    return sheet


def _without_planned_volumes(study: StudySpec, sheet: pd.DataFrame, columns: set[str]) -> pd.DataFrame:
    """Those of finished runs are a record. They stay, under another name if the sheet's unit of volume has changed."""
    sheet, units = sheet.copy(), sheet_units(study)
    for name in columns.intersection(sheet):
        sheet.loc[waiting_rows(study, sheet), name] = ""
        if same_unit(unit_of(sheet, name), units.get(name)) and (name in units or sheet[name].any()):
            continue
        sheet = _with_names(sheet, {name: f"{name}, earlier"}) if sheet[name].any() else sheet.drop(columns=name)
    return sheet


def _derived(study: StudySpec, sheet: pd.DataFrame) -> pd.DataFrame:
    """The fixed amounts, volumes and cost of the waiting runs whose recipe is whole."""
    settings = sheet.reindex(columns=[find_column(sheet, name) for name in study.space.varied_names], fill_value="")
    rows = waiting_rows(study, sheet) & ~excluded_rows(sheet) & (settings != "").all(axis=1)
    if not rows.any():
        return pd.DataFrame()
    given = [column for name in study.space.names if (column := find_column(sheet, name))]
    plan = study.space.to_frame(study.space.to_points(read_recipes(study, sheet.loc[rows, given])))
    return bench_rows(study, plan, 1, None, {}).drop(columns=["round", *plan, "note"]).set_axis(sheet.index[rows])


def check_results(study: StudySpec, table: pd.DataFrame) -> None:
    """The table must have the main response, and a recipe for each result, however few are in."""
    has_result = table[require_results(table, study.measured[0].name)].notna().any(axis=1)
    study.space.to_points(table[has_result & ~excluded_rows(table)])


def check_sheet(study: StudySpec, path: Path) -> None:
    check_results(study, read_recipes(study, path))
    _derived(study, read_sheet(path))


def new_run(study: StudySpec, cells: pd.DataFrame) -> dict[str, object]:
    """The next name, the last round, and the held values, under the headers of `cells`."""
    held = {each.name: each.held or each.held_at for each in study.space.factors if each.held_at is not None}
    row: dict[str, object] = {header: held[name] for header in cells.columns if (name := split_unit(header)[0]) in held}
    if run := run_column(study, cells):
        row[run] = continued_labels(role_words(cells, "run"), 1)[0]
    if round_ := role_column(cells, "round"):
        row[round_] = ["1", *filter(None, role_words(cells, "round"))][-1]
    return row


def lost_results(study: StudySpec, old: pd.DataFrame, new: pd.DataFrame) -> int:
    """How many results of the table `old` are not in `new` with the same recipe."""

    def results(table: pd.DataFrame) -> Counter[tuple]:
        settings = [find_column(table, name) for name in study.space.varied_names]
        recipes = table.reindex(columns=settings).map(category_key)
        return Counter(
            (each.name, category_name(value), *recipe)
            for each in study.measured
            for column in result_columns(table, each.name)
            for value, recipe in zip(table[column], recipes.to_numpy(), strict=True)
            if pd.notna(value)
        )

    return (results(old) - results(new)).total()
