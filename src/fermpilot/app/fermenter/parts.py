"""Which column of the batches plays which part. The comparison and the model share the choice."""

from collections.abc import Mapping
from typing import Any

from fermpilot.app.fermenter.folder import FermenterFolder
from fermpilot.app.form import Form
from fermpilot.app.jobs import Inputs
from fermpilot.app.saved import read_json
from fermpilot.app.widgets import line
from fermpilot.errors import InputError
from fermpilot.tables.columns import role_of, unit_of
from fermpilot.tables.importing.roles import roles_of
from fermpilot.tables.units import join_unit

_MEASURED = {
    "output": "Biomass",
    "substrate": "Substrate",
    "product": "Product",
    "byproducts": "By-products",
    "volume": "Volume",
    "signals": "Online signals",
}
_ACTING = {
    "feed": "Feed rate to control",
    "others": "Other feed rates",
    "boluses": "Boluses",
    "conditions": "Conditions",
    "withdrawn": "Broth taken out",
}
_PARTS = _MEASURED | _ACTING
_SEVERAL = ("byproducts", "signals", "others", "boluses", "conditions")


def batches_and_parts(folder: FermenterFolder) -> Inputs:
    typed = read_json(folder.form)
    return {
        "the batches": folder.batches,
        "the columns' parts": {part: typed[part] for part in _PARTS if part in typed},
    }


def _chosen(folder: FermenterFolder) -> dict[str, Any]:
    """A part that was not chosen gets its likely columns, unless they were given another."""
    table, typed = folder.read_batches(), read_json(folder.form)
    given = {part: _names(typed[part]) for part in _PARTS if part in typed}
    taken, likely = {name for names in given.values() for name in names}, _as_parts(roles_of(table))
    chosen = {}
    for part in _PARTS:
        spare = [name for name in _names(likely.get(part)) if name not in taken]
        names = [name for name in given.get(part, spare) if name in table]
        chosen[part] = names if part in _SEVERAL else next(iter(names), None)
    return chosen


def _names(choice: str | list[str] | None) -> list[str]:
    return [choice] if isinstance(choice, str) else choice or []


def _as_parts(roles: Mapping[str, Any]) -> dict[str, Any]:
    feed, *others = roles["inputs"] or [None]
    parts = {**roles, "feed": feed, "others": others}
    return {part: parts[part] for part in _PARTS if parts.get(part)}


def column_arguments(folder: FermenterFolder) -> dict[str, Any]:
    """For `identify` and `analyze`."""
    chosen = _chosen(folder)
    if not chosen["output"]:
        raise InputError("Choose the column with the biomass.")
    inputs = [name for name in (chosen.pop("feed"), *chosen.pop("others")) if name]
    return chosen | {"inputs": inputs}


def suggest_parts(folder: FermenterFolder, roles: Mapping[str, Any]) -> None:
    """What an import knows of its columns, for the parts that are not chosen yet."""
    folder.remember(**_as_parts(roles) | read_json(folder.form))


def part_boxes(folder: FermenterFolder, form: Form) -> None:
    table, chosen = folder.read_batches(), _chosen(folder)
    columns = [name for name in table.columns[2:] if not role_of(name) and table[name].dtype != bool]
    for parts in (_MEASURED, _ACTING):
        with line():
            for part, label in parts.items():
                names = [name for name in columns if part == "conditions" or table[name].dtype.kind in "if"]
                options = {name: join_unit(name, unit_of(table, name)) for name in names}
                form.select(part, label, options, chosen[part], "part", multiple=part in _SEVERAL, clearable=True)
