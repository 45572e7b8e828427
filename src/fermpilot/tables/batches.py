"""Adding batches to a batches table, and taking them out."""

from collections.abc import Collection
from pathlib import Path

import pandas as pd

from fermpilot.errors import InputError
from fermpilot.tables.columns import category_name, find_column, require_column, role_column, source_of, unit_of
from fermpilot.tables.reading.layout import read_layout
from fermpilot.tables.reading.reader import body_columns, layout_headers
from fermpilot.tables.units import same_unit


def is_batches_table(path: Path) -> bool:
    """By its headers alone, so that a table with a typo is not taken for an instrument's export."""
    try:
        layout = read_layout(path)
        units = dict(layout_headers(layout, body_columns(layout)).values())
        headers = pd.DataFrame(columns=list(units))
        headers.attrs["units"] = units
        return find_column(headers, "time_h") is not None
    except InputError:
        return False


def with_names(table: pd.DataFrame, name: str) -> pd.DataFrame:
    """With the columns batch and time_h first. A table that names no batches is one batch, called `name`."""
    if table.empty:
        raise InputError(f"{source_of(table)} has no rows.")
    label, time = role_column(table, "batch") or role_column(table, "run"), require_column(table, "time_h")
    rest = table.drop(columns=[column for column in (label, time) if column])
    rest.insert(0, "time_h", table[time])
    rest.insert(0, "batch", table[label].map(category_name, na_action="ignore") if label else name)
    rest.attrs["units"] = {key: unit for key, unit in table.attrs.get("units", {}).items() if key != time}
    return rest


def batch_names(table: pd.DataFrame) -> list[str]:
    return table["batch"].dropna().unique().tolist()


def without_batches(table: pd.DataFrame, names: Collection[str]) -> pd.DataFrame:
    return table[~table["batch"].isin(list(names))]


def with_batches(table: pd.DataFrame, more: pd.DataFrame) -> pd.DataFrame:
    """Both are as `with_names` gives them. A batch of `more` replaces its namesake."""
    spelt = {name: find_column(table, name) or name for name in more.columns}
    for name, own in spelt.items():
        if not same_unit(unit := unit_of(more, name), past := unit_of(table, own)):
            raise InputError(f"{source_of(more)} gives {name!r} in {unit!r}, but the past batches have it in {past!r}.")
    both = pd.concat([without_batches(table, batch_names(more)), more.rename(columns=spelt)], ignore_index=True)
    for part in (table, more.rename(columns=spelt)):
        for flag in part.select_dtypes(bool).columns:
            both[flag] = both[flag].eq(True)
    both.attrs["units"] = {own: unit_of(table, own) or unit_of(more, name) for name, own in spelt.items()}
    both.attrs["units"] |= {name: unit for name in table.columns if (unit := unit_of(table, name))}
    return both


def overview(table: pd.DataFrame) -> pd.DataFrame:
    """For each batch, its last hour and how many values each column has."""
    batches = table.select_dtypes(exclude=bool).groupby("batch", sort=False)
    return batches.count().assign(time_h=batches["time_h"].max()).rename(columns={"time_h": "until (h)"}).reset_index()
