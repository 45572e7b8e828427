"""A study guessed from a runs table alone, and what each column of a table is taken for."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from fermpilot._wording import listed, series
from fermpilot.errors import InputError
from fermpilot.recipe.confirmation import CONTROL_NOTE
from fermpilot.recipe.factors import Factor, Response
from fermpilot.recipe.notes.text import goal_text, setting
from fermpilot.recipe.runs import clues
from fermpilot.recipe.runs.replicates import require_results, with_replicates_averaged
from fermpilot.recipe.runs.table import check_size, read_recipes
from fermpilot.recipe.study import Study
from fermpilot.tables.columns import (
    Role,
    category_name,
    companion,
    excluded_rows,
    find_column,
    name_key,
    numbers,
    require_column,
    role_column,
    role_of,
    role_words,
    source_of,
    unit_of,
)
from fermpilot.tables.reading.reader import as_table

CHOICES = ("factor", "category", "maximise", "minimise", "ignore")
CONSTANT = "the same in every run"

_GOALS = {"maximise": "max", "minimise": "min"}
_LABELS: dict[Role, str] = {
    "run": "names the runs",
    "round": "a shift between these is estimated and removed",
    "exclude": "marked rows are left out",
    "note": "remarks",
}


def guess_study(
    source: pd.DataFrame | str | Path,
    response: str | None = None,
    minimise: bool = False,
    roles: Mapping[str, str] | None = None,
    seed: int = 0,
) -> Study:
    """The last numeric column is the response, unless `response` names another. Ranges come from the data.

    `roles` overrides the guess for the columns it names, with one of `CHOICES`.
    """
    chosen = dict(roles or {})
    for name, role in chosen.items():
        if role not in CHOICES:
            raise InputError(f"The role of {name} must be one of {', '.join(CHOICES)}, not {role!r}.")
    table = as_table(source, text_columns=[name for name, role in chosen.items() if role == "category"])
    check_size(table)
    if not any(find_column(table, name) is not None and role in _GOALS for name, role in chosen.items()):
        table = with_replicates_averaged(table, response)
    chosen = {require_column(table, name): role for name, role in chosen.items()}
    kept = table[~excluded_rows(table)]
    if len(kept) < 2:
        raise InputError(f"A fit needs at least 2 runs, but {source_of(table)} has {len(kept)}.")
    names = [name for name in table.columns if name not in chosen and not _set_aside(table, name)]
    if response is not None or not _GOALS.keys() & chosen.values():
        main = _last_result(kept, names) if response is None else require_column(table, response)
        chosen = {main: "minimise" if minimise else "maximise"} | {n: r for n, r in chosen.items() if n != main}
    responses = [Response(name, unit_of(table, name), _GOALS[role]) for name, role in chosen.items() if role in _GOALS]
    for each in responses:
        numbers(kept, each.name)
    guessed = _guess_factors(kept, [name for name in names if name not in chosen], responses[0].name)
    every = guessed | chosen
    kinds = {name: every[name] for name in table.columns if every.get(name) in ("factor", "category")}
    if not kinds:
        raise InputError(
            f"{source_of(table)} has no column that varies besides {responses[0].name}, so there is nothing to "
            f"optimise. Its columns are {listed(table.columns)}."
        )
    return _study(kept, kinds, responses, seed)


def column_roles(study: Study, source: pd.DataFrame | str | Path) -> pd.DataFrame:
    """A row for each column of the table: its name, its role in the study, and the particulars."""
    table = read_recipes(study, source)
    roles = {name: ("ignore", _set_aside(table, name) or _why_unused(table[name])) for name in table.columns}
    for label, detail in _LABELS.items():
        if (column := role_column(table, label)) is not None:
            roles[column] = (label, detail)
    for factor in study.space.factors:
        kind = "category" if factor.is_categorical else "factor"
        roles[require_column(table, factor.name)] = (kind, _factor_detail(study, factor))
    for response in study.responses:
        columns = require_results(table, response.name)
        role = {goal: role for role, goal in _GOALS.items()}.get(response.goal, response.goal)
        detail = f"response{f' in {response.unit}' if response.unit else ''}, {goal_text(response)}"
        for column in columns:
            roles[column] = ("companion", f"replicate of {response.name}: {detail}") if columns[1:] else (role, detail)
            roles |= {other: ("companion", f"{words} {column}") for other, words in _companions(table, column).items()}
    return pd.DataFrame([(name, *role) for name, role in roles.items()], columns=["column", "role", "detail"])


def _companions(table: pd.DataFrame, name: str) -> dict[str, str]:
    found = {
        companion(table, name, "sd"): "SD of",
        companion(table, name, "n"): "replicates of",
        companion(table, name, "below"): "below detection, for",
    }
    return {column: words for column, words in found.items() if column is not None}


def _set_aside(table: pd.DataFrame, name: str) -> str:
    """Why a column is neither a factor nor a response, or "" if it may be one."""
    if role_of(name) or clues.is_bookkeeping(name):
        return "a label"
    if name.casefold().startswith(clues.PIPETTE_PREFIX):
        return "a volume to pipette"
    if clues.is_date(table[name]):
        return "a date"
    stem = name.rpartition("_")[0]
    is_end = name.endswith(("_low", "_high")) and find_column(table, stem) is not None
    is_count = name == "n" and clues.is_statistic(table.columns[list(table).index(name) - 1])
    if is_end or is_count or clues.is_statistic(name) or _is_companion(table, name):
        return "describes another column"
    return ""


def _is_companion(table: pd.DataFrame, name: str) -> bool:
    owners = [other for other in table.columns if other != name and name_key(other) in name_key(name)]
    return any(name in _companions(table, owner) for owner in owners)


def _why_unused(cells: pd.Series) -> str:
    if cells.nunique() < 2:
        return CONSTANT if cells.count() else "empty"
    return "numbers; not used" if clues.is_numeric(cells) else "text; not used"


def _last_result(table: pd.DataFrame, names: list[str]) -> str:
    """An empty or constant column at the end gives way only to a column that is plainly a result.

    Otherwise the last factor of a sheet that is not yet filled in would pass for its response.
    """
    numeric = [name for name in names if clues.is_numeric(table[name]) or not table[name].count()]
    if not numeric:
        raise InputError(f"{source_of(table)} has no column of numbers. Its columns are {listed(table.columns)}.")
    varying = [name for name in numeric if table[name].nunique() > 1]
    if varying and clues.is_plainly_result(table, varying[-1]):
        later = [name for name in numeric[numeric.index(varying[-1]) :] if table[name].count()]
        return next(name for name in reversed(later) if name == varying[-1] or clues.named_as_result(name))
    if not table[numeric[-1]].count():
        raise InputError(
            f"{source_of(table)} has no results yet in its last column, {numeric[-1]}. Fill them in, or name "
            "another column with --response."
        )
    return numeric[-1]


def _guess_factors(table: pd.DataFrame, names: list[str], response: str) -> dict[str, str]:
    """Factors come first, so other results are looked for next to the response and after it."""
    names = [name for name in names if table[name].nunique() > 1]
    numeric = [name for name in names if clues.is_numeric(table[name])]
    if numeric and numeric[0] == table.columns[0] and clues.counts_rows(table, numeric[0], [*names[1:], response]):
        names = names[1:]
    copies = clues.coded_copies(table[numeric])
    names = [name for name in names if name not in copies]
    names = [name for name in names if name in numeric or _repeats_words(table[name], alone=len(names) == 1)]
    earlier = [name for name in names if list(table).index(name) < list(table).index(response)]
    later = names[len(earlier) :]
    while len(earlier) > 1 and earlier[-1] in numeric:
        if not clues.looks_measured(table, earlier[-1], earlier[:-1], response):
            break
        earlier.pop()
    if earlier:
        later = [name for name in later if name not in numeric or not clues.seldom_repeats(table[name])]
    later = [name for name in later if name not in numeric or not clues.is_plainly_result(table, name)]
    return {
        name: "factor" if name in numeric and not clues.names_categories(table, name) else "category"
        for name in earlier + later
    }


def _repeats_words(cells: pd.Series, alone: bool) -> bool:
    """Text that differs in nearly every row is a label, and text in only a few rows is a remark."""
    words = cells.dropna().astype(str).str.casefold()
    return len(words) > len(cells) * 2 / 3 and 1 < words.nunique() <= len(words) * (1 if alone else 2 / 3)


def _study(table: pd.DataFrame, kinds: dict[str, str], responses: list[Response], seed: int) -> Study:
    """A control may lie far outside the ranges that are being searched, so it doesn't stretch them."""
    recipes = table[list(kinds)]
    notes = pd.Series(role_words(table, "note"), index=table.index, dtype=str)
    controls = recipes[notes.str.casefold().str.match(rf"{CONTROL_NOTE}\b")].dropna()
    control = {name: controls[name].iloc[0] for name in kinds} if len(controls) else None
    searched = table if control is None else table[(recipes != controls.iloc[0]).any(axis=1)]
    factors = [
        _factor(table if kind == "category" or searched[name].nunique() < 2 else searched, name, kind)
        for name, kind in kinds.items()
    ]
    rounds = np.array(role_words(table, "round"))
    for index, factor in enumerate(factors):
        within = table[factor.name].groupby(rounds)
        if within.nunique().max() == 1 and within.size().min() > 2:
            factors[index] = replace(factor, shared=True)
    study = Study(factors, responses, seed=seed, control=control)
    return study.limited(*clues.mixtures(searched[[factor.name for factor in factors if not factor.is_categorical]]))


def _factor(table: pd.DataFrame, name: str, kind: str) -> Factor:
    unit = unit_of(table, name)
    if table[name].nunique() < 2:
        raise InputError(f"{name} can't be a factor: it has the same value in every run of {source_of(table)}.")
    if kind == "category":
        words = [category_name(cell) for cell in table[name].dropna()]
        spelling = {word.casefold(): word for word in reversed(words)}
        return Factor(name, unit=unit, categories=list(dict.fromkeys(spelling[word.casefold()] for word in words)))
    values = numbers(table, name)
    levels = np.unique(values[~np.isnan(values)])
    low, high = float(levels[0]), float(levels[-1])
    step = high - low if clues.is_switch(levels, unit) else None
    return Factor(name, low, high, unit=unit, step=step, log=clues.spans_decades(levels))


def _factor_detail(study: Study, factor: Factor) -> str:
    low, high = factor.bounds
    if factor.is_categorical:
        parts = [series(factor.categories, 12)]
    elif factor.step == high - low:
        parts = [f"{low:.12g} or {setting(factor, high)}"]
    else:
        parts = [f"{low:.12g} to {setting(factor, high)}", f"in steps of {factor.step:g}" if factor.step else ""]
    parts += ["on a log scale" if factor.log else "", "one value for a whole round" if factor.shared else ""]
    limits = [str(limit) for limit in study.space.limits if next(iter(limit.weights)) == factor.name]
    return ", ".join(filter(None, parts + limits))
