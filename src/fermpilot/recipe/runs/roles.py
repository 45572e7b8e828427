"""A study guessed from a runs table alone, and what each column of a table is taken for."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from fermpilot._wording import listed
from fermpilot.errors import InputError
from fermpilot.recipe.cost import COST
from fermpilot.recipe.factors import Factor, Response, category_key
from fermpilot.recipe.notes.text import goal_text, range_text
from fermpilot.recipe.runs import clues
from fermpilot.recipe.runs.blocks import usual_blocks
from fermpilot.recipe.runs.guess import companions, guess_factors, guess_responses, may_be_setting, why_set_aside
from fermpilot.recipe.runs.replicates import require_results, with_replicates_averaged
from fermpilot.recipe.runs.table import block_columns, check_size, read_columns, read_recipes
from fermpilot.recipe.spec import CONTROL_NOTE, StudySpec
from fermpilot.recipe.study import Study
from fermpilot.tables.columns import (
    Role,
    category_name,
    excluded_rows,
    find_column,
    numbers,
    require_column,
    role_column,
    role_words,
    source_of,
    unit_of,
)

CHOICES = ("factor", "category", "maximise", "minimise", "block", "ignore")
CONSTANT = "the same in every run"
NOT_USED = "not used"

_FACTORS = ("factor", "category")
_GOALS = {"maximise": "max", "minimise": "min"}
_SHIFTED = "a shift between these is estimated and removed"
_LABELS: dict[Role, str] = {
    "run": "names the runs",
    "round": _SHIFTED,
    "exclude": "marked rows are left out",
    "note": "remarks",
}


class UnclearRoles(InputError):
    """The table can be read in more than one way. `study` is the likeliest, and `doubts` says what is unclear."""

    def __init__(self, message: str, study: Study, doubts: str) -> None:
        super().__init__(message)
        self.study, self.doubts = study, doubts


def guess_study(
    source: pd.DataFrame | str | Path,
    response: str | None = None,
    minimise: bool = False,
    roles: Mapping[str, str] | None = None,
    seed: int = 0,
) -> Study:
    """Roles and ranges from the table itself. Raises `UnclearRoles` where its names and values don't settle a role.

    `roles` overrides the guess for the columns it names, with one of `CHOICES`.
    """
    chosen = dict(roles or {})
    for name, role in chosen.items():
        if role not in CHOICES:
            raise InputError(f"The role of {name} must be one of {', '.join(CHOICES)}, not {role!r}.")
    table = read_columns(source, [name for name, role in chosen.items() if role == "category"])
    check_size(table)
    ignored = [find_column(table, name) for name, role in chosen.items() if role == "ignore"]
    for name in table.select_dtypes(float).columns.difference(ignored, sort=False):
        numbers(table[~excluded_rows(table)], name)  # names the cell of an infinity, which no clue could take
    if not any(find_column(table, name) is not None and role in _GOALS for name, role in chosen.items()):
        table = with_replicates_averaged(table, response)
    chosen = {require_column(table, name): role for name, role in chosen.items()}
    kept = table[~excluded_rows(table)]
    if len(kept) < 2:
        raise InputError(f"A fit needs at least 2 runs, but {source_of(table)} has {len(kept)}.")
    free = [name for name in table.columns if name not in chosen and not why_set_aside(table, name)]
    rivals = []
    if response is not None or not _GOALS.keys() & chosen.values():
        main, *rivals = guess_responses(kept, free) if response is None else [require_column(table, response)]
        chosen = {main: "minimise" if minimise else "maximise"} | {n: r for n, r in chosen.items() if n != main}
    responses = [Response(name, unit_of(table, name), _GOALS[role]) for name, role in chosen.items() if role in _GOALS]
    for each in responses:
        numbers(kept, each.name)
    main, known = responses[0].name, [name for name, role in chosen.items() if role in _FACTORS]
    guessed, doubts = guess_factors(kept, [name for name in free if name not in chosen], main, known)
    every = guessed | chosen
    kinds = {name: every[name] for name in table.columns if every.get(name) in _FACTORS}
    if not kinds:
        raise InputError(
            f"{source_of(table)} has no column that varies besides {main}, so there is nothing to "
            f"optimise. Its columns are {listed(table.columns)}."
        )
    study = _with_blocks(_study(kept, kinds, responses, seed), table, chosen)
    if rivals:
        doubt = f"The response could be {' or '.join([main, *rivals])}."
        raise UnclearRoles(f'{source_of(table)}: {doubt} Name it, as in --response "{main}".', study, doubt)
    if doubts:
        raise _unclear_factors(table, study, doubts)
    return study


def _unclear_factors(table: pd.DataFrame, study: Study, doubts: dict[str, str]) -> UnclearRoles:
    doubt = " ".join(f"{name} may be no factor: it {why}." for name, why in doubts.items())
    factors = " ".join(f'--factor "{name}"' for name in doubts)
    blocks = [name for name in doubts if may_be_setting(table[name]) or clues.numbers_groups(table[name])]
    others = " ".join(f'--{"block" if name in blocks else "ignore"} "{name}"' for name in doubts)
    message = f"{source_of(table)}: {doubt} For what you set yourself, add {factors}. Otherwise add {others}."
    return UnclearRoles(message, study, doubt)


def _with_blocks(study: Study, table: pd.DataFrame, chosen: Mapping[str, str]) -> Study:
    """The study lists its blocks only if they are not the usual ones."""
    blocks = usual_blocks(table, [*study.space.names, *chosen]) + [name for name in chosen if chosen[name] == "block"]
    return study if set(blocks) == set(block_columns(study, table)) else replace(study, blocks=blocks)


def column_roles(study: StudySpec, source: pd.DataFrame | str | Path) -> pd.DataFrame:
    """A row for each column of the table: its name, its role in the study, and the particulars."""
    table = read_recipes(study, source)
    roles = {name: ("ignore", why_set_aside(table, name) or _why_unused(table[name])) for name in table.columns}
    for label, detail in _LABELS.items():
        if (column := role_column(table, label)) is not None:
            roles[column] = (label, detail)
    roles |= dict.fromkeys(block_columns(study, table), ("block", _SHIFTED))
    known = {each.name: f"fixed at {each.amount:.12g} {each.unit}".strip() for each in study.fixed}
    for name, detail in (known | ({} if study.cost is None else {COST: "computed from the prices"})).items():
        if (column := find_column(table, name)) is not None:
            roles[column] = ("known", detail)
    for factor in study.space.factors:
        kind = "category" if factor.is_categorical else "factor"
        if factor.held_at is None or find_column(table, factor.name):
            roles[require_column(table, factor.name)] = (kind, _factor_detail(study, factor))
    for response in study.measured:
        columns = require_results(table, response.name)
        role = {goal: role for role, goal in _GOALS.items()}.get(response.goal, response.goal)
        detail = f"response{f' in {response.unit}' if response.unit else ''}, {goal_text(response)}"
        for column in columns:
            roles[column] = ("companion", f"replicate of {response.name}: {detail}") if columns[1:] else (role, detail)
            roles |= {other: ("companion", f"{words} {column}") for other, words in companions(table, column).items()}
    return pd.DataFrame([(name, *role) for name, role in roles.items()], columns=["column", "role", "detail"])


def _why_unused(cells: pd.Series) -> str:
    if cells.nunique() < 2:
        return CONSTANT if cells.count() else "empty"
    return f"{'numbers' if clues.is_numeric(cells) else 'text'}; {NOT_USED}"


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
        words = table[name].dropna().map(category_name)
        return Factor(name, unit=unit, categories=words[~words.map(category_key).duplicated()].tolist())
    values = numbers(table, name)
    levels = np.unique(values[~np.isnan(values)])
    low, high = float(levels[0]), float(levels[-1])
    step = high - low if clues.is_switch(levels, unit) else None
    return Factor(name, low, high, unit=unit, step=step, log=clues.spans_decades(levels))


def _factor_detail(study: StudySpec, factor: Factor) -> str:
    limits = [str(limit) for limit in study.space.limits if next(iter(limit.weights)) == factor.name]
    limits += [str(rule) for rule in study.space.ruled_out if next(iter(rule.when)) == factor.name]
    return ", ".join([range_text(factor), *limits])
