"""The parts that a user gives the columns, held against what the columns' units, names and values show."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from fermpilot._wording import listed
from fermpilot.dynamics.batches.batch import Batch
from fermpilot.dynamics.batches.columns import Columns, unit_in_name
from fermpilot.errors import InputError
from fermpilot.tables.columns import category_name, find_column, numbers, require_column, source_of, unit_of
from fermpilot.tables.units import is_amount, is_percent, is_rate

_OPTIONS = {"biomass": "--biomass (output=)", "feed": "--feed (inputs=), or for amounts --bolus (boluses=)"}
_RATE_WORDS = {"feed", "feeding", "rate", "flow", "pump"}
_AMOUNT_WORDS = {"total", "cum", "cumulative", "sum", "bolus", "shot"}
_LEVEL_WORDS = {"t", "temp", "temperature", "ph", "do", "po", "dot", "rpm", "stirrer", "agitation", "pressure"}


def assign_columns(
    table: pd.DataFrame,
    output: str,
    inputs: Iterable[str],
    *,
    conditions: Iterable[str] | None = None,
    boluses: Iterable[str] = (),
    withdrawn: str | None = None,
    substrate: str | None = None,
    volume: str | None = None,
    product: str | None = None,
    byproducts: Iterable[str] = (),
    signals: Iterable[str] = (),
) -> Columns:
    """The parts as the table spells them, with its units. Unless `conditions` is given, some `inputs` may be such."""

    def one(name: str | None) -> str | None:
        if not isinstance(name, str | None):
            raise InputError(f"{name!r} is not a column's name.")
        if name in _OPTIONS and find_column(table, name) is None:
            found = f"{source_of(table)} has no column {name!r}. Its columns are {listed(table.columns)}."
            raise InputError(f"{found} Name the right one with {_OPTIONS[name]}.")
        return None if name is None else require_column(table, name)

    def several(names: object, part: str) -> tuple[str, ...]:
        if not isinstance(names, Iterable | None) or isinstance(names, set | frozenset):
            raise InputError(f"{part} is a list of column names, not {names!r:.60}.")
        return tuple(filter(None, map(one, [names] if isinstance(names, str) else names or ())))

    rates, amounts, levels = several(inputs, "inputs"), several(boluses, "boluses"), several(conditions, "conditions")
    unstated = () if conditions is not None else tuple(name for name in rates[1:] if is_condition(table, name))
    columns = Columns(
        output=one(output) or "",
        inputs=(*rates, *amounts, *levels, *several(withdrawn, "withdrawn")),
        substrate=one(substrate),
        volume=one(volume),
        signals=several(signals, "signals"),
        product=one(product),
        byproducts=several(byproducts, "byproducts"),
        boluses=amounts,
        conditions=(*unstated, *levels),
        withdrawn=one(withdrawn),
        categories={name: found for name in levels if (found := _categories(table[name]))},
    )
    return replace(columns, units={name: unit for name in columns.names if (unit := unit_of(table, name))})


def _words(name: str) -> set[str]:
    return set(re.findall(r"[^\W\d_]+", name.casefold()))


def _categories(cells: pd.Series) -> tuple[str, ...]:
    """Empty for a column of numbers, even with a mistyped one among them."""
    cells = cells.dropna()
    if pd.to_numeric(cells, errors="coerce").notna().mean() > 0.5 and cells.dtype != "category":
        return ()
    names = [category_name(cell) for cell in cells.unique()]
    return tuple(sorted({name.casefold(): name for name in names if name}.values()))


def is_condition(table: pd.DataFrame, name: str) -> bool:
    """An input is a rate, unless its unit or its name says otherwise. Values that could be either get a question."""
    unit, words, values = unit_of(table, name), _words(name), numbers(table, name)
    values = values[~np.isnan(values)]
    if is_rate(unit or unit_in_name(name)) or is_amount(unit) or not len(values):
        return False
    if words & _LEVEL_WORDS or (unit and not is_percent(unit)) or values.min() < -0.1 * values.max():
        return True
    is_switch, is_level = set(values) == {0, 1}, values.min() > values.max() / 2
    if (is_switch or is_level) and not words & _RATE_WORDS:
        raise InputError(
            f"{source_of(table)}: {name!r} could be a feed's rate, or a condition such as an induction or a "
            f"temperature. For a condition, use --condition (conditions=[{name!r}]). For a feed, use another --feed "
            f"(keep it in inputs=, and give conditions=[]), or head the column with its unit, as in '{name} (mL/h)'."
        )
    return False


def refuse_false_rates(batches: Sequence[Batch], columns: Columns, source: str) -> None:
    """Amounts that were given as rates, and rates that were given as amounts."""
    for name in columns.amounts:
        if is_rate(unit := columns.stated_unit(name)):
            advice = "log the --volume instead" if name == columns.withdrawn else "use --feed (inputs=)"
            raise InputError(
                f"{source}: {name!r} is in {unit}, which is a rate and not an amount. If it flows all the time, "
                f"{advice}. If each value is an amount at its row's time, head the column with that unit."
            )
    for name in columns.feeds:
        unit, place = columns.stated_unit(name), columns.inputs.index(name)
        if name in columns.boluses or is_rate(unit):
            continue
        if is_amount(unit):
            sign = f"is in {unit}, which is an amount and not a rate"
        elif _AMOUNT_WORDS & _words(name):
            sign = "is named like an amount, and not like a rate"
        elif all(_accumulates(batch.inputs[place].values) for batch in batches):
            sign = "starts at 0 and only ever rises, as a running total does"
        else:
            continue
        raise InputError(
            f"{source}: {name!r} {sign}. If each value is added at its row's time, use --bolus "
            f"(inputs=[], boluses=[{name!r}]). If it is a running total, fermpilot import turns it into a rate. "
            f"If it is a rate, head the column with that unit, as in '{name} (mL/h)'."
        )


def _accumulates(values: np.ndarray) -> bool:
    """An exponential feed rises too, but it sets in with a jump."""
    steps = np.trim_zeros(np.diff(values))
    if values[0] != 0 or len(steps) < 4:
        return False
    return bool(steps.min() >= 0 and np.mean(steps > 0) > 0.8 and steps[0] <= 1.5 * np.median(steps[1:4]))
