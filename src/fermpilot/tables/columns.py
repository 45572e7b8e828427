"""Finding a table's columns under their usual spellings, and naming its cells in messages."""

import re
import unicodedata
from collections.abc import Hashable, Iterable
from functools import lru_cache
from typing import Literal

import numpy as np
import pandas as pd

from fermpilot._wording import listed, series
from fermpilot.errors import InputError
from fermpilot.notes import Note
from fermpilot.tables.units import is_amount, split_unit

Role = Literal["run", "round", "exclude", "note", "batch"]

_NUMBERED = ("", "s", "id", "no", "nr", "number", "name", "label", "#")
_ROLE_SPELLINGS: dict[Role, tuple[str, ...]] = {
    "run": (
        *(noun + ending for noun in ("run", "flask", "trial", "experiment", "exp", "sample") for ending in _NUMBERED),
        *("runorder", "stdorder", "standardorder", "std", "order", "id", "no", "nr", "#", "unnamed:0"),
    ),
    "round": tuple(noun + ending for noun in ("round", "block") for ending in _NUMBERED),
    "exclude": ("exclude", "excluded", "exclude?", "excl", "ignore", "omit", "skip"),
    "note": ("note", "notes", "comment", "comments", "remark", "remarks"),
    "batch": tuple("batch" + ending for ending in ("es", *_NUMBERED)),
}
_CATEGORY = re.compile(r".*(strain|clone|cellline|host|plasmid)(id|no|name)?|(medium|lot)(id|no|name)?")
KEEP_WORDS = {"", "0", "no", "n", "false", "f", "-", "keep", "ok", "include", "nein", "falsch", "non", "faux"}
_COMPANION_SPELLINGS = {
    "sd": ("sd", "std", "stdev", "stddev", "standarddeviation"),
    "n": ("n", "reps", "replicates"),
    "below": ("below",),
}


@lru_cache(maxsize=10_000, typed=True)
def name_key(name: Hashable) -> str:
    """What two spellings of one name share."""
    return re.sub(r"[\s_.\-]+", "", unicodedata.normalize("NFKC", str(name)).casefold())


def role_of(name: Hashable, unit: str | None = None) -> Role | None:
    """The role of a column that labels its rows and measures nothing, as "sample" does but "sample (mL)" doesn't."""
    role = next((role for role, spellings in _ROLE_SPELLINGS.items() if name_key(name) in spellings), None)
    return None if role and unit and is_amount(unit) else role


def names_a_category(name: Hashable, unit: str) -> bool:
    """Its entries are names, even those that look like numbers, as the strains 168 and WB800 do."""
    return not unit and bool(_CATEGORY.fullmatch(name_key(name)))


def find_column(table: pd.DataFrame, *names: str) -> str | None:
    """The column with the first of `names` that is there, in any letter case and with or without its unit."""
    for name in names:
        if name in table.columns:
            return name
        for key in (name_key(name), name_key(split_unit(name)[0])):
            found = [
                column for column in table.columns if key in (name_key(column), name_key(_with_unit(table, column)))
            ]
            if len(found) > 1:
                raise InputError(f"{source_of(table)} has both {found[0]!r} and {found[1]!r}. Which is {name!r}?")
            if found:
                return found[0]
    return None


def _with_unit(table: pd.DataFrame, column: str) -> str:
    return f"{column}{unit_of(table, column)}"


def require_column(table: pd.DataFrame, name: str) -> str:
    if (column := find_column(table, name)) is None:
        raise InputError(f"{source_of(table)} has no column {name!r}. Its columns are {listed(table.columns)}.")
    return column


def role_column(table: pd.DataFrame, role: Role) -> str | None:
    columns = {
        name_key(column): column for column in reversed(table.columns) if role_of(column, unit_of(table, column))
    }
    return next((columns[key] for key in _ROLE_SPELLINGS[role] if key in columns), None)


def companion(table: pd.DataFrame, name: str, kind: Literal["sd", "n", "below"]) -> str | None:
    """The column with the SD, the replicate count or the below-detection flag of the column `name`."""
    endings = _COMPANION_SPELLINGS[kind]
    spellings = [f"{name}_{ending}" for ending in endings] + [f"{ending}_{name}" for ending in endings if ending != "n"]
    return find_column(table, *spellings)


def numbers(table: pd.DataFrame, column: str) -> np.ndarray:
    """The column as floats, with NaN for a blank. Anything else that is not a finite number is an error."""
    cells = table[column]
    is_time = cells.dtype.kind in "mM"
    values = pd.to_numeric(cells.astype(str) if is_time else cells, errors="coerce").to_numpy(float, na_value=np.nan)
    wrong = np.flatnonzero(~np.isfinite(values) & cells.notna().to_numpy())
    if len(wrong):
        raise InputError(
            f"{where(table, table.index[wrong[0]], column)}: {str(cells.iloc[wrong[0]])!r} is not a number."
        )
    return values.copy()


def unit_of(table: pd.DataFrame, column: str) -> str:
    return str(table.attrs.get("units", {}).get(column, ""))


def source_of(table: pd.DataFrame) -> str:
    return str(table.attrs.get("source", "The table"))


def reading_notes(table: pd.DataFrame) -> list[Note]:
    """What the user should know of how the table's file was read."""
    if not (rows := table.attrs.get("hidden", "").split()):
        return []
    text = (
        f"{source_of(table)} hides row{'s' * (len(rows) > 1)} {series(rows)}. Hidden rows are read like any other: "
        "delete a row to leave it out."
    )
    return [Note("hidden-rows", text, "caution")]


def where(table: pd.DataFrame, index_label: Hashable, column: str | None = None) -> str:
    """A cell's place as its user sees it, as in "runs.csv, row 7, column titer"."""
    place = f"{source_of(table)}, row {row_number(table, index_label)}"
    return place if column is None else f"{place}, column {column}"


def row_number(table: pd.DataFrame, index_label: Hashable) -> Hashable:
    """The row of the file, or for a table that came from no file, the row counted from 1."""
    if not isinstance(index_label, int | np.integer):
        return index_label
    return int(row_numbers(table, np.array([index_label]))[0])


def row_numbers(table: pd.DataFrame, index: np.ndarray) -> np.ndarray:
    starts, offsets = np.array(table.attrs.get("rows", "0 1").split(), int).reshape(-1, 2).T
    return np.asarray(index + offsets[np.searchsorted(starts, index, side="right") - 1])


def pack_row_numbers(numbers: Iterable[int]) -> str:
    """Where the gap between index and file row changes. pandas copies attrs at every step, and text copies for free."""
    offsets = np.fromiter(numbers, int)
    offsets -= np.arange(len(offsets))
    return " ".join(f"{start} {offsets[start]}" for start in np.flatnonzero(np.diff(offsets, prepend=np.nan))) or "0 1"


def excluded_rows(table: pd.DataFrame) -> np.ndarray:
    """Any mark in the exclude column counts, except the usual ways to say no."""
    return np.array([word.casefold() not in KEEP_WORDS for word in role_words(table, "exclude")], bool)


def role_words(table: pd.DataFrame, role: Role) -> list[str]:
    """A label column as text, with "" for a blank or for no such column."""
    column = role_column(table, role)
    if column is None:
        return [""] * len(table)
    return ["" if pd.isna(cell) else category_name(cell) for cell in table[column]]


def category_name(value: object) -> str:
    """A cell as a category: a spreadsheet may hand back the category "2" as 2.0."""
    return f"{value:.12g}" if isinstance(value, float) else str(value).strip()
