"""Blocks: runs that share a round, a plate, a day or an operator, and so may be shifted together."""

import re
from collections.abc import Collection, Sequence

import numpy as np
import pandas as pd

from fermpilot.recipe.factors import category_key
from fermpilot.recipe.plate import Plate, smallest_plate, well_name
from fermpilot.recipe.runs import clues, names
from fermpilot.tables.columns import category_name, find_column, name_key, role_column, role_of, unit_of

SMALLEST_BLOCK = 3  # on average; smaller ones would take the factors' effects for shifts


def usual_blocks(table: pd.DataFrame, taken: Collection[str]) -> list[str]:
    """The columns, besides those `taken`, that are named like a block or hold dates, and that group the runs."""
    found: list[str] = []
    for name, cells in table.items():
        named = names.is_block(str(name)) and not unit_of(table, str(name))
        if (
            name in taken
            or name == role_column(table, "round")
            or cells.nunique() < 2
            or not (named or clues.is_date(cells))
        ):
            continue
        if len(table[[*found, name]].dropna(how="all").drop_duplicates()) <= len(table) / SMALLEST_BLOCK:
            found.append(str(name))
    return found


def edge_wells(table: pd.DataFrame, plate: Plate | None) -> np.ndarray:
    """The rows whose well is an outer one of `plate`, or else of the smallest plate that has the table's wells."""
    column = find_column(table, "well", "well id", "position")
    wells = np.array([""] * len(table) if column is None else [well_name(cell) for cell in table[column]], str)
    plate = plate or smallest_plate(wells[wells != ""])
    return np.zeros(len(table), bool) if plate is None else (wells != "") & ~np.isin(wells, plate.inner)


def number_blocks(table: pd.DataFrame, columns: Sequence[str], used: np.ndarray) -> tuple[np.ndarray, tuple[str, ...]]:
    """Each row's block, and their names. Measured ones come first: numbered in order, or else as they appear."""
    if not columns:
        return np.zeros(len(table), int), ()
    cells = [["" if pd.isna(cell) else category_name(cell) for cell in table[column]] for column in columns]
    rows = list(zip(*cells, strict=True))
    keys = [tuple(map(category_key, row)) for row in rows]
    measured = list(dict.fromkeys(keys[row] for row in used))
    if all(re.fullmatch(r"\D*\d{1,9}", word) for key in measured for word in key):
        measured.sort(key=lambda key: [int(re.sub(r"\D", "", word)) for word in key])
    codes = {key: code for code, key in enumerate(dict.fromkeys([*measured, *keys]))}
    block_names = tuple(_block_name(columns, rows[keys.index(key)]) for key in codes)
    return np.array([codes[key] for key in keys]), block_names


def _block_name(columns: Sequence[str], words: Sequence[str]) -> str:
    """As in "round 2, plate B"."""
    parts = []
    for column, word in zip(columns, words, strict=True):
        noun = name_key(column)[:5] if role_of(column) == "round" else column
        if word:
            parts.append(word if word.casefold().startswith(noun.casefold()) else f"{noun} {word}")
    return ", ".join(parts) or f"the runs with no {columns[0]}"
