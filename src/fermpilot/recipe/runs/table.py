"""A runs table as arrays: what was made, what was measured, and which rows don't count."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import TypeVar

import numpy as np
import pandas as pd

from fermpilot._numbers import LARGEST_NUMBER
from fermpilot._wording import counted
from fermpilot.errors import InputError
from fermpilot.recipe.runs.blocks import edge_wells, number_blocks, usual_blocks
from fermpilot.recipe.runs.clues import is_irregular
from fermpilot.recipe.runs.replicates import require_results, result_columns
from fermpilot.recipe.spec import StudySpec
from fermpilot.tables.columns import (
    companion,
    excluded_rows,
    find_column,
    name_key,
    numbers,
    require_column,
    role_column,
    role_words,
    row_numbers,
    source_of,
    unit_of,
    where,
)
from fermpilot.tables.reading.reader import as_table
from fermpilot.tables.units import same_unit

MAX_ROWS, MAX_COLUMNS = 5000, 200
USUAL_REPLICATES = 3

AnyStudy = TypeVar("AnyStudy", bound=StudySpec)


@dataclass(frozen=True)
class Measurements:
    """One response's results. Each is the mean of `counts` flasks, with their SD where it was given.

    A row stands several times if its replicates were typed side by side.
    """

    rows: np.ndarray
    values: np.ndarray
    counts: np.ndarray
    sds: np.ndarray
    below: np.ndarray
    counts_assumed: bool


@dataclass(frozen=True)
class Runs:
    """Rows are positions in `table`. Each one with a recipe is used, excluded, lost or planned.

    A round is a step of the study; a block is the runs of one round that also share their plate, day and so on.
    A run with no result is planned if its round has no results yet or none comes after it, and otherwise lost.
    `edge` marks the rows whose well lies on its plate's edge.
    """

    table: pd.DataFrame
    path: Path | None
    points: np.ndarray
    labels: tuple[str, ...]
    rounds: np.ndarray
    blocks: np.ndarray
    block_names: tuple[str, ...]
    measured: dict[str, Measurements]
    used: np.ndarray
    excluded: np.ndarray
    lost: np.ndarray
    planned: np.ndarray
    outside: np.ndarray
    edge: np.ndarray

    @property
    def tried(self) -> np.ndarray:
        """The recipe of each used row."""
        return self.points[self.used]

    def complete(self, rows: np.ndarray) -> np.ndarray:
        """Those of `rows` that give every factor."""
        return rows[~np.isnan(self.points[rows]).any(axis=1)]

    def unlinked_blocks(self) -> list[str]:
        """The measured blocks that share no recipe with the first, even by way of another block."""
        recipes = np.unique(self.tried, axis=0, return_inverse=True)[1]
        blocks = self.blocks[self.used]
        linked = blocks == 0
        for _ in self.block_names:
            linked = np.isin(blocks, blocks[np.isin(recipes, recipes[linked])])
        return [self.block_names[code] for code in np.unique(blocks[~linked])]


def read_columns(source: pd.DataFrame | str | Path, categories: list[str]) -> pd.DataFrame:
    """A column "Exp" labels the experiments if it comes first or counts them. Otherwise it holds their results."""
    table = as_table(source, text_columns=categories)
    for name in (name for name in table.columns[1:] if name_key(name) == "exp"):
        values = pd.to_numeric(table[name].astype(str).str.replace(",", "."), errors="coerce")
        if is_irregular(values[np.isfinite(values)]):
            # Under any name but a label's, the reader takes the cells as it does those of other results.
            table[name] = as_table(table.rename(columns={name: f"{name} result"}))[f"{name} result"]
    return table


def read_recipes(study: StudySpec, source: pd.DataFrame | str | Path) -> pd.DataFrame:
    """A table whose categorical factors are text, and whose units are the study's."""
    table = read_columns(source, [factor.name for factor in study.space.factors if factor.is_categorical])
    for name, unit in study.units.items():
        for given in (unit_of(table, column) for column in result_columns(table, name)):
            if not same_unit(given, unit):
                raise InputError(f"The table gives {name} in {given}, but the study gives it in {unit}.")
    return table


def with_varied_components(study: AnyStudy, source: pd.DataFrame | str | Path) -> AnyStudy:
    """A fixed component that some runs had at another amount is a held factor, so that its effect is allowed for."""
    if not study.fixed:
        return study
    table = read_recipes(study, source)
    table = table[~excluded_rows(table)]
    varied = [
        each
        for each in study.fixed
        if (column := find_column(table, each.name)) and (np.abs(numbers(table, column) - each.amount) > 0).any()
    ]
    factors = [*study.factors, *(each.as_factor() for each in varied)]
    return replace(study, factors=factors, fixed=[each for each in study.fixed if each not in varied])


def block_columns(study: StudySpec, table: pd.DataFrame) -> list[str]:
    """The columns that split a round into blocks."""
    if study.blocks is not None:
        return [require_column(table, name) for name in study.blocks]
    return usual_blocks(table, [column for name in study.names for column in result_columns(table, name)])


def run_column(study: StudySpec, table: pd.DataFrame) -> str | None:
    """The column that names the runs, unless it is a response, as "Exp" may be."""
    column = role_column(table, "run")
    return None if column in [find_column(table, each.name) for each in study.responses] else column


def predicted_rows(table: pd.DataFrame, name: str) -> np.ndarray:
    """Rows in which the response comes with the interval of a prediction, as from `suggest` or `predict`."""
    columns = [find_column(table, name + end) for end in ("", "_low", "_high")]
    return np.zeros(len(table), bool) if None in columns else table[columns].notna().all(axis=1).to_numpy()


def check_size(table: pd.DataFrame) -> None:
    for count, limit, what in zip(table.shape, (MAX_ROWS, MAX_COLUMNS), ("rows", "columns"), strict=True):
        if count > limit:
            raise InputError(f"{source_of(table)} has {count} {what}; a study can have up to {limit}.")


def _recipe_cells(study: StudySpec, table: pd.DataFrame) -> np.ndarray:
    """Which cells are filled, of the factors that a row must give."""
    return table[[require_column(table, name) for name in study.space.varied_names]].notna().to_numpy()


def blocked_points(study: StudySpec, source: pd.DataFrame | str | Path) -> tuple[np.ndarray, np.ndarray]:
    """The runs that have a result or await one, and their blocks from 0. The table may be a plan with no results."""
    table = read_recipes(study, source)
    check_size(table)
    results = [column for response in study.measured for column in result_columns(table, response.name)]
    if table[results].notna().any(axis=None):
        runs = read_runs(study, table)
        rows = np.union1d(runs.used, runs.complete(runs.planned))
    elif not len(rows := np.flatnonzero(_recipe_cells(study, table).all(axis=1) & ~excluded_rows(table))):
        raise InputError(f"{source_of(table)} has no runs.")
    blocks, _ = number_blocks(table, _round_columns(table, rows) + block_columns(study, table), rows)
    return study.space.to_points(table.iloc[rows]), blocks[rows]


def read_runs(study: StudySpec, source: pd.DataFrame | str | Path) -> Runs:
    table = read_recipes(study, source)
    check_size(table)
    filled = _recipe_cells(study, table)
    excluded = excluded_rows(table)
    measured = {response.name: _measurements(table, response.name, ~excluded) for response in study.measured}
    used = np.unique(np.concatenate([each.rows for each in measured.values()]))
    waiting = np.setdiff1d(np.flatnonzero(filled.any(axis=1) & ~excluded), used)

    points = np.full((len(table), len(study.space.names)), np.nan)
    known = np.union1d(used, waiting[filled[waiting].all(axis=1)])
    points[known] = study.space.to_points(table.iloc[known])
    for response in study.responses:
        if study.cost is not None and study.is_computed(response):
            costs, ones = study.cost.predict(points[used]), np.ones(len(used))
            measured[response.name] = Measurements(used, costs, ones, np.nan * ones, ones == 0, False)
    by_round = _round_columns(table, used)
    rounds, _ = number_blocks(table, by_round, used)
    blocks, block_names = number_blocks(table, by_round + block_columns(study, table), used)
    planned = (waiting > used[-1]) | ~np.isin(rounds[waiting], rounds[used])
    return Runs(
        table=table,
        path=None if isinstance(source, pd.DataFrame) else Path(source).absolute(),
        points=points,
        labels=_labels(study, table),
        rounds=rounds,
        blocks=blocks,
        block_names=block_names,
        measured=measured,
        used=used,
        excluded=np.flatnonzero(excluded),
        lost=waiting[~planned],
        planned=waiting[planned],
        outside=used[~study.space.contains(np.where(study.space.held, study.space.low, points[used]))],
        edge=edge_wells(table, study.plate),
    )


def _labels(study: StudySpec, table: pd.DataFrame) -> tuple[str, ...]:
    """Runs go by the user's names for them where those are unique, and otherwise by their rows."""
    names = pd.Series(role_words(table, "run") if run_column(study, table) else [""] * len(table), dtype=object)
    unique = ~names.duplicated(keep=False) & (names != "")
    return tuple(
        (name if name.casefold().startswith("run") else f"run {name}") if alone else f"row {label}"
        for name, alone, label in zip(names, unique, row_numbers(table, table.index.to_numpy()), strict=True)
    )


def _round_columns(table: pd.DataFrame, used: np.ndarray) -> list[str]:
    """The round's column, unless it is blank for every run."""
    column = role_column(table, "round")
    blank = used[np.array(role_words(table, "round"))[used] == ""]
    if column is None or len(blank) == len(used):
        return []
    if len(blank):
        cell = where(table, table.index[blank[0]], column)
        raise InputError(f"{cell}: the cell is blank. Say which round this run was in.")
    return [column]


def _measurements(table: pd.DataFrame, name: str, kept: np.ndarray) -> Measurements:
    if len(predicted := np.flatnonzero(kept & predicted_rows(table, name))):
        raise InputError(
            f"{where(table, table.index[predicted[0]], name)}: with {name}_low and {name}_high beside it, this is a "
            f"prediction and no result ({counted(len(predicted), 'such row')}). For runs still to be made, leave "
            f"{name} blank. If it was measured, delete {name}_low and {name}_high."
        )
    parts = [_read_results(table, column, kept) for column in require_results(table, name)]
    rows, values, counts, sds, below = (np.concatenate(each) for each in zip(*parts, strict=True))
    if len(rows) < 2:
        raise InputError(f"A fit needs at least 2 results for {name}, but the table has {len(rows)}.")
    assumed = np.isnan(counts) & ~np.isnan(sds)
    counts = np.where(assumed, USUAL_REPLICATES, np.nan_to_num(counts, nan=1))
    # On a scale with negative values, such as a logarithm, the 0 that stands for "<LOD" would not be low.
    values = np.where(below & (values == 0), min(0, values.min()), values)
    sds, order = np.where(counts > 1, sds, np.nan), np.argsort(rows, kind="stable")
    return Measurements(rows[order], values[order], counts[order], sds[order], below[order], bool(assumed.any()))


def _read_results(table: pd.DataFrame, column: str, kept: np.ndarray) -> tuple[np.ndarray, ...]:
    """The rows that have a result in this column, and their values, counts, SDs and below-detection flags."""
    rows = np.flatnonzero(kept & table[column].notna().to_numpy())
    part = table.iloc[rows]

    def read(source: str | None, least: float, what: str, whole: bool = False) -> np.ndarray:
        if source is None:
            return np.full(len(rows), np.nan)
        found = numbers(part, source)
        for row in np.flatnonzero((found < least) | (found > LARGEST_NUMBER) | (whole & (found % 1 > 0)))[:1]:
            raise InputError(f"{where(table, part.index[row], source)}: {found[row]:g} can't be {what}.")
        return found

    values = read(column, -LARGEST_NUMBER, "a result")
    sds = read(companion(table, column, "sd"), 0, "a standard deviation")
    counts = read(companion(table, column, "n"), 1, "a number of replicates", whole=True)
    flags = companion(table, column, "below")
    below = np.zeros(len(rows), bool) if flags is None else part[flags].fillna(False).to_numpy(bool)
    return rows, values, counts, sds, below
