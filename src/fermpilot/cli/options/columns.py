"""The options that name the parts of a batches table's columns."""

from collections.abc import Mapping
from typing import Annotated, Any

import typer


def _one(help: str, *names: str) -> Any:
    return typer.Option(*names, metavar="NAME", help=help)


def _several(name: str, help: str) -> Any:
    return _one(f"{help} Repeat for more.", name)


Biomass = Annotated[str, _one("The column of biomass assays.")]
Feeds = Annotated[list[str] | None, _several("--feed", "A feed rate, the one to control first. [default: feed]")]
Inputs = Annotated[list[str] | None, _several("--input", "A further feed or a condition, told by its unit and name.")]
Conditions = Annotated[list[str] | None, _several("--condition", "A level, a switch such as induction, or a strain.")]
Boluses = Annotated[list[str] | None, _several("--bolus", "An amount added at its row's time.")]
Withdrawn = Annotated[str | None, _one("The column of broth taken out at its row's time.")]
Substrate = Annotated[str | None, _one("The column of substrate assays.")]
Volume = Annotated[str | None, _one("The column of the broth's volume.")]
Product = Annotated[str | None, _one("The column of the product's titer.")]
Byproducts = Annotated[list[str] | None, _several("--byproduct", "A by-product, such as acetate.")]


_OPTIONS = {
    "output": "biomass",
    "inputs": "feed",
    "boluses": "bolus",
    "conditions": "condition",
    "byproducts": "byproduct",
}


def as_options(parts: Mapping[str, str | list[str]]) -> list[str]:
    """The words that give `identify` or `analyze` these arguments."""
    words = []
    for part, names in parts.items():
        option = "--" + _OPTIONS.get(part, part).replace("_", "-")
        for name in [names] if isinstance(names, str) else names:
            words += [option, name]
    return words


def input_parts(
    table: Any,
    feeds: list[str] | None,
    inputs: list[str] | None,
    conditions: list[str] | None,
    boluses: list[str] | None,
) -> dict[str, list[str]]:
    """As `identify` takes them. With boluses, a column named feed is a feed only if it is there and not one of them."""
    from fermpilot.dynamics.batches.roles import is_condition
    from fermpilot.tables.columns import find_column, require_column

    boluses = [require_column(table, name) for name in boluses or ()]
    if feeds is None:
        feeds = [] if boluses and find_column(table, "feed") in (None, *boluses) else ["feed"]
    levels = [name for name in inputs or () if is_condition(table, require_column(table, name))]
    rates = [name for name in inputs or () if name not in levels]
    return {"inputs": [*feeds, *rates], "conditions": [*levels, *(conditions or ())], "boluses": boluses}
