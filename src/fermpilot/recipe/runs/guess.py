"""Which columns are the response and the factors, by their names and their values together, and what is in doubt."""

import re
from collections.abc import Mapping
from itertools import pairwise

import numpy as np
import pandas as pd

from fermpilot._wording import listed
from fermpilot.errors import InputError
from fermpilot.recipe.factors import category_key
from fermpilot.recipe.runs import clues, names
from fermpilot.recipe.runs.derived import derived_column
from fermpilot.recipe.spec import MAX_FACTORS
from fermpilot.tables.columns import companion, find_column, name_key, role_of, source_of, unit_of

_COMPANIONS = {"sd": "SD of", "n": "replicates of", "below": "below detection, for"}


def companions(table: pd.DataFrame, name: str) -> dict[str, str]:
    """The columns that describe this one, each with what it holds."""
    found = {companion(table, name, kind): words for kind, words in _COMPANIONS.items()}  # type: ignore[arg-type]
    return {column: words for column, words in found.items() if column is not None}


def why_set_aside(table: pd.DataFrame, name: str) -> str:
    """Why a column is neither a factor nor a response, or "" if it may be one."""
    cells, columns = table[name], list(table.columns)
    is_experimental = name_key(name) == "exp" and name != columns[0] and clues.is_irregular(cells)
    is_block = names.is_block(name) and not unit_of(table, name) and not may_be_setting(cells)
    if (role_of(name) and not is_experimental) or names.is_bookkeeping(name) or is_block or _counts_rows(table, name):
        return "a label"
    if names.is_dummy(name):
        return "a dummy: nothing was changed"
    if name.casefold().startswith(names.PIPETTE_PREFIX):
        return "a volume to pipette"
    if clues.is_date(cells):
        return "a date"
    is_end = name.endswith(("_low", "_high")) and find_column(table, name.rpartition("_")[0]) is not None
    is_count = name == "n" and names.is_statistic(columns[columns.index(name) - 1])
    owners = [other for other in columns if other != name and name_key(other) in name_key(name)]
    if is_end or is_count or names.is_statistic(name) or any(name in companions(table, each) for each in owners):
        return "describes another column"
    return ""


def may_be_setting(cells: pd.Series) -> bool:
    """Days or shakers 1, 2 and 3 are blocks. Day 7 may be a run's length, and shaker 200 its speed."""
    if not names.is_block_or_setting(str(cells.name)) or not clues.is_numeric(cells) or clues.is_date(cells):
        return False
    return not (clues.counts_up(cells) and cells.min() <= 1)


def may_be_block(table: pd.DataFrame, name: str, settings: list[str]) -> bool:
    """It numbers groups of runs, and nothing says of what, while the other settings are real amounts.

    Two numbers in no order are a switch.
    """
    cells = table[name]
    if unit_of(table, name) or names.is_setting(name) or names.is_kind(name) or not clues.numbers_groups(cells):
        return False
    others = [other for other in settings if other != name]
    is_coded = all(clues.numbers_groups(table[other]) and not unit_of(table, other) for other in others)
    return not is_coded and (cells.max() > 2 or cells.dropna().is_monotonic_increasing)


def guess_responses(table: pd.DataFrame, columns: list[str]) -> list[str]:
    """The response, or the columns that could each be it, the likeliest first."""
    numeric = [name for name in columns if clues.is_numeric(table[name]) or not table[name].count()]
    if not numeric:
        raise InputError(f"{source_of(table)} has no column of numbers. Its columns are {listed(table.columns)}.")
    irregular = [name for name in numeric if clues.is_irregular(table[name]) and table[name].nunique() > 1]
    neighbours = [*pairwise(irregular), *pairwise(reversed(irregular))]
    fitted = [name for name, other in neighbours if clues.is_fitted_to(table[name], table[other])]
    numeric, irregular = ([name for name in each if name not in fitted] for each in (numeric, irregular))
    last = _last_result(table, numeric)
    goals = [name for name in irregular if names.is_goal(name)]
    if names.is_goal(last) or table[last].nunique() < 2:
        return [last]
    if last in irregular:
        results_first = goals == numeric[:1] and not _is_plainly_result(table, last)
        if goals or _is_plainly_result(table, last) or numeric[0] not in irregular[:-1]:
            return goals if results_first else [*goals, last]
        return [numeric[0], last] if clues.is_explained_better(table[numeric], numeric[0], last) else [last]
    planned = [name for name in numeric if name not in irregular and table[name].nunique() > 1]
    if goals:
        return goals
    if clues.is_balanced(table[planned]) and len(planned) > 2 and not irregular:
        raise InputError(
            f"{source_of(table)} holds a design, up to its column {last}, but no column of results. Add one, or name "
            "it with --response."
        )
    if irregular and clues.is_balanced(table[planned]):
        return irregular
    keeps_to_levels = clues.evenly_spaced(table[last]) or table[last].value_counts().min() > 1
    return [last, *irregular] if keeps_to_levels and not names.is_result(last) else [last]


def guess_factors(
    table: pd.DataFrame, columns: list[str], response: str, known: list[str]
) -> tuple[dict[str, str], dict[str, str]]:
    """The kind of each factor among `columns`, and for those in doubt, why. `known` are factors already."""
    columns = [name for name in columns if table[name].nunique() > 1]
    numeric = [name for name in columns if clues.is_numeric(table[name])]
    copies = clues.coded_copies(table[numeric])
    words = [name for name in columns if name not in numeric and _repeats_words(table[name], len(columns) == 1)]
    irregular = [name for name in numeric if name not in copies and clues.is_irregular(table[name])]
    levels = [name for name in numeric if name not in copies + irregular]
    settings = [name for name in levels + words if not _is_by_product(table, name, levels)] + known
    doubts = {
        name: "could be a setting, or only say when or where the runs were made"
        for name in settings
        if may_be_setting(table[name]) and name not in known
    }
    numbering = "numbers groups of runs, as a plate or a day would"
    doubts |= {
        name: numbering for name in levels if name in settings and may_be_block(table, name, settings + irregular)
    }

    # Results stand beside the response or track it, so the other columns are the first to be taken for settings.
    place = {name: index - list(table).index(response) for index, name in enumerate(table.columns)}
    tracking = [name for name in irregular if clues.tracks(table[name], table[response])]
    irregular.sort(key=lambda name: (name in tracking, place[name] > 0, -abs(place[name])))
    mixed = {name for limit in clues.mixtures(table[(levels + irregular)[:MAX_FACTORS]]) for name in limit.weights}
    for name in irregular:
        if 0 < len(settings) <= MAX_FACTORS and name not in mixed:
            between = [other for other in numeric if place[name] < place[other] < 0]
            if all(_is_plainly_result(table, each) for each in (name, *between)):
                continue
            if _is_result(table, name, response, settings, tracking):
                continue
            if doubt := _doubt(table, name, response, settings, place, tracking):
                doubts[name] = doubt
        settings.append(name)
    amounts = [name for name in table if name in settings and clues.is_numeric(table[name])][:MAX_FACTORS]
    while (derived := derived_column(table[amounts], mixed)) is not None:
        amounts.remove(derived)
        if derived not in known:
            doubts[derived] = "can be worked out from the other settings"
    return {name: _kind(table, name) for name in columns if name in settings}, doubts


def _last_result(table: pd.DataFrame, numeric: list[str]) -> str:
    """An empty or constant column at the end gives way only to a column that is plainly a result.

    Otherwise the last factor of a sheet that is not yet filled in would pass for its response.
    """
    varying = [name for name in numeric if table[name].nunique() > 1]
    if varying and _is_plainly_result(table, varying[-1]):
        later = [name for name in numeric[numeric.index(varying[-1]) :] if table[name].count()]
        return next(name for name in reversed(later) if name == varying[-1] or names.is_result(name))
    if not table[numeric[-1]].count():
        raise InputError(
            f"{source_of(table)} has no results yet in its last column, {numeric[-1]}. Fill them in, or name "
            "another column with --response."
        )
    return numeric[-1]


def _is_plainly_result(table: pd.DataFrame, name: str) -> bool:
    is_named = names.is_result(name) and (
        not names.is_letter(name) or name == table.select_dtypes("number").columns[-1]
    )
    return bool(companions(table, name)) or (is_named and clues.is_irregular(table[name]))


def _is_by_product(table: pd.DataFrame, name: str, levels: list[str]) -> bool:
    """A column of levels that was measured, or that follows from the design."""
    others = [other for other in levels if other != name]
    return bool(companions(table, name)) or clues.names_point_types(table[name], table[others])


def _is_result(table: pd.DataFrame, name: str, response: str, settings: list[str], tracking: list[str]) -> bool:
    """`tracking` are the columns that rise and fall with the response."""
    cells, made = table[name], table[settings].notna().all(axis=1)
    repeats = [response, *tracking] if name in tracking else [response]
    return (
        bool(companions(table, name))
        or any(_stem(name) == _stem(other) for other in repeats if other != name and len(_stem(name)) > 1)
        or clues.is_blank_with(cells[made], table[response][made])
        or clues.varies_within_replicates(cells, table[settings])
        or clues.is_fitted_to(cells, table[response])
        or (name in tracking and clues.follows_from(cells, table[settings]))
    )


def _stem(name: str) -> str:
    """What raw1 and raw2, or "area A" and "area B", share."""
    return re.sub(r"(\d+|[\s_.][a-cA-C])$", "", name)


def _doubt(
    table: pd.DataFrame, name: str, response: str, settings: list[str], place: Mapping[str, int], tracking: list[str]
) -> str:
    """What speaks against this irregular column as a factor, without settling it."""
    numeric = table[settings].select_dtypes("number")
    if name in tracking and (len(tracking) > 1 or not clues.is_apart_from(table[name], numeric)):
        return f"rises and falls with {response}"
    if names.is_result(name) and not (names.is_letter(name) and find_column(table, name.lower().replace("y", "x"))):
        return "is named like a result, but stands among the settings"
    if clues.follows_from(table[name], numeric):
        return "follows from the other settings"
    if clues.is_balanced(numeric):
        return "keeps to no levels, while the other settings make a complete design"
    if place[name] > 0 and any(place[other] < 0 for other in numeric.columns):
        return f"stands after {response}, where results do"
    return ""


def _counts_rows(table: pd.DataFrame, name: str) -> bool:
    """1 to n with no unit. In a uniform design's table of levels, another column holds as many even steps."""
    cells, others = table[name], table.drop(columns=name)
    if unit_of(table, name) or others.shape[1] < 2 or len(table) < 5 or not clues.is_numeric(cells):
        return False
    if not np.array_equal(np.sort(cells), np.arange(1, len(table) + 1)):
        return False
    steps = [other for other in others.select_dtypes("number") if not role_of(other) and table[other].is_unique]
    return not any(clues.evenly_spaced(table[other]) for other in steps)


def _repeats_words(cells: pd.Series, alone: bool) -> bool:
    """Text that differs in nearly every row is a label, and text in only a few rows is a remark."""
    words = cells.dropna().map(category_key)
    return len(words) > len(cells) * 2 / 3 and 1 < words.nunique() <= len(words) * (1 if alone else 2 / 3)


def _kind(table: pd.DataFrame, name: str) -> str:
    """Strain 2 is not halfway between strains 1 and 3."""
    numbered = names.is_kind(name) and not unit_of(table, name) and clues.is_whole(table[name])
    return "category" if numbered or not clues.is_numeric(table[name]) else "factor"
