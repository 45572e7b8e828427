"""The batches to analyse, and what their table says of each beyond its modelled columns."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from fermpilot._numbers import non_negative
from fermpilot._wording import listed
from fermpilot.dynamics.batches.batch import NO_READINGS, Batch
from fermpilot.dynamics.batches.columns import MAX_CATEGORIES, MAX_SIGNALS, Columns
from fermpilot.dynamics.batches.roles import assign_columns
from fermpilot.dynamics.batches.table import read_batches
from fermpilot.errors import InputError
from fermpilot.tables.columns import category_name, companion, find_column, require_column, role_of, source_of
from fermpilot.tables.units import amount_of, conversion

NO_FEED = "no feed"  # the balance needs one, so a plain batch culture gets a column of zeros
Concentration = float | str
_USUAL_NAMES = {"substrate": ("substrate",), "product": ("product", "titer"), "volume": ("volume", "volume_L")}


def analysed_columns(
    table: pd.DataFrame, output: str, inputs: Sequence[str] | None, by: str | None, **parts: Any
) -> Columns:
    """A part that was not named goes to the column of its own name, if that has values and no other part."""
    if inputs is None:
        feed = find_column(table, "feed")
        inputs = [feed] if feed and feed not in (parts["boluses"] or ()) else []
    if not len(inputs) and not parts["boluses"]:
        inputs, table = [NO_FEED], with_no_feed(table)
    columns = assign_columns(table, output, inputs, **parts)
    for part, names in _USUAL_NAMES.items():
        found = None if parts[part] else find_column(table, *names)
        if found and found not in columns.names and table[found].dtype.kind in "if" and table[found].notna().any():
            parts[part] = found
    strain = find_column(table, "strain")
    is_usable = strain and table[strain].notna().all() and table[strain].nunique() <= MAX_CATEGORIES
    group = require_column(table, by) if by else strain if is_usable else None
    if by and group in columns.names and group not in columns.conditions:
        raise InputError(f"Batches are grouped by a strain or a condition, and {group!r} has another part.")
    if group and group not in columns.names:
        inputs = [name for name in columns.feeds if name not in columns.boluses]
        parts["conditions"] = [*columns.conditions, group]
    return assign_columns(table, output, inputs, **parts)


def with_no_feed(table: pd.DataFrame) -> pd.DataFrame:
    return table.assign(**{NO_FEED: np.where(table[require_column(table, "time_h")].notna(), 0.0, np.nan)})


def spare_columns(table: pd.DataFrame, columns: Columns) -> list[str]:
    """The columns of numbers that have no part."""
    taken = {*columns.names, find_column(table, "time_h")}
    taken |= {companion(table, str(name), kind) for name in table for kind in ("sd", "n", "below")}
    return [
        name for name in table.columns if name not in taken and not role_of(name) and table[name].dtype.kind in "if"
    ]


def read_with(table: pd.DataFrame, columns: Columns, others: Sequence[str], optional: bool = False) -> list[Batch]:
    """With readings of any number of `others`. If `optional`, the table may lack any column but an input."""
    table = with_no_feed(table) if NO_FEED in columns.inputs else table
    absent = (*columns.measured, *others, *columns.amounts) if optional else ()
    batches = read_batches(table, columns, absent)
    for start in range(0, len(others), MAX_SIGNALS):
        some = tuple(others[start : start + MAX_SIGNALS])
        read = {batch.name: batch.readings for batch in read_batches(table, replace(columns, signals=some), absent)}
        batches = [replace(batch, readings={**batch.readings, **read.get(batch.name, {})}) for batch in batches]
    return batches


def feed_concentrations(
    table: pd.DataFrame, columns: Columns, given: Concentration | Mapping[str, Concentration] | None
) -> dict[int, Concentration]:
    """By a feed's place: a number, or the column that has it for each batch. A lone one is the first feed's."""
    found: dict[int, Concentration] = {}
    for name, value in (given if isinstance(given, Mapping) else {columns.inputs[0]: given}).items():
        if value is None:
            continue
        if (feed := find_column(table, name)) not in columns.feeds:
            raise InputError(f"A feed concentration is given for {name!r}, but the feeds are {listed(columns.feeds)}.")
        checked = require_column(table, value) if isinstance(value, str) else non_negative(value, "A concentration")
        found[columns.inputs.index(feed)] = checked
    return found


def concentrations_in(batch: Batch, concentrations: Mapping[int, Concentration]) -> dict[int, float]:
    """A batch whose column is blank gets none."""
    values = {
        place: batch.readings.get(each, NO_READINGS).values if isinstance(each, str) else np.array([each])
        for place, each in concentrations.items()
    }
    return {place: float(np.median(each)) for place, each in values.items() if len(each)}


def total_unit(columns: Columns, name: str) -> tuple[str, float]:
    """That of an input's total, and what turns its sum over hours into it: ("mL", 60) for mL/min."""
    unit = columns.stated_unit(name)
    if name in columns.amounts:
        return unit, 1.0
    factor = conversion(unit, f"{amount_of(unit)}/h")
    return (amount_of(unit) or "", factor) if factor else ("", 1.0)


def labels_of(batch: Batch, columns: Columns) -> dict[str, Any]:
    """Each condition's category, or its mean while it is not 0."""
    labels: dict[str, Any] = {}
    means = batch.mean_inputs(np.linspace(batch.first_h, batch.last_h, 101))
    for name, values in zip(columns.inputs, means.T, strict=True):
        if name in columns.categories:
            labels[name] = [*columns.categories[name], "other"][round(np.median(values))]
        elif name in columns.conditions:
            labels[name] = float(f"{np.median(values[values != 0]) if values.any() else 0:.3g}")
    return labels


def named_batches(names: Iterable[object], batches: Sequence[Batch], table: pd.DataFrame) -> list[str]:
    known = {batch.name.casefold(): batch.name for batch in batches}
    wanted = [
        category_name(name)
        for name in (names if isinstance(names, Iterable) and not isinstance(names, str) else [names])
    ]
    for name in wanted:
        if name.casefold() not in known:
            raise InputError(f"{source_of(table)} has no batch {name!r}. Its batches are {listed(known.values())}.")
    return list(dict.fromkeys(known[name.casefold()] for name in wanted))
