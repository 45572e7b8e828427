"""Entries in the running batch's table, and which of its queried assays are trusted."""

from collections.abc import Mapping
from typing import Any

import pandas as pd

from fermpilot.app.cells import header_of, with_row, write_cells
from fermpilot.app.fermenter.folder import FermenterFolder
from fermpilot.tables.columns import role_of
from fermpilot.tables.editing import number_or_text, typed_cells

TIMES = {"now_h": "Time now (h)", "next_assay_h": "Next assay at (h)"}

Assay = tuple[float, list[str]]  # its hour, and its cells


def _at(cells: pd.DataFrame, hour: float) -> pd.Series:
    hours = pd.to_numeric(cells[header_of(cells, "time_h")], errors="coerce")
    return (hours - hour).abs() < 0.005


def held_at(folder: FermenterFolder, hour: float, name: str) -> list[str]:
    cells = typed_cells(folder.running)
    return [text for text in cells.loc[_at(cells, hour), header_of(cells, name)] if text]


def add_entry(folder: FermenterFolder, hour: float, texts: Mapping[str, str], corrected: list[str]) -> None:
    """The `corrected` columns lose what they held at that hour. The batch's name carries over."""
    cells = typed_cells(folder.running)
    labels = [header for header in cells.columns if role_of(header) in ("batch", "run")]
    row = {header: cells[header].iloc[-1] for header in labels if len(cells)}
    row |= {str(header_of(cells, name)): text for name, text in {"time_h": f"{hour:.12g}", **texts}.items()}
    same_hour = _at(cells, hour)
    cells.loc[same_hour, [header_of(cells, name) for name in corrected]] = ""
    is_emptied = same_hour & cells.drop(columns=[*labels, header_of(cells, "time_h")]).eq("").all(axis=1)
    write_cells(folder.running, with_row(cells[~is_emptied], row))
    # A present or a next assay that this entry has reached is past.
    typed = {key: number_or_text(text) for key, text in folder.typed(*TIMES).items()}
    folder.remember(**{key: "" for key, value in typed.items() if isinstance(value, float) and value <= hour})


def assay_at(folder: FermenterFolder, hour: float) -> Assay:
    return hour, held_at(folder, hour, folder.read_model().columns.output)


def _stored(folder: FermenterFolder) -> list[Any]:
    return list(folder.typed("trusted").get("trusted", ()))


def trusted(folder: FermenterFolder) -> list[Assay]:
    """Trust ends when an assay's cells change."""
    return [(hour, texts) for hour, texts in _stored(folder) if texts and (hour, texts) == assay_at(folder, hour)]


def set_trust(folder: FermenterFolder, assay: Assay, trust: bool) -> None:
    others = [each for each in trusted(folder) if each[0] != assay[0]]
    folder.remember(trusted=[*others, assay] if trust else others)


def migrate_trust(folder: FermenterFolder) -> None:
    """The first release stored bare hours."""
    if any(not isinstance(each, list) for each in _stored(folder)):
        folder.remember(trusted=[assay_at(folder, hour) for hour in _stored(folder)])
