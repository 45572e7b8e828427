"""The units of what an analysis works out, from those of the table's columns."""

from fermpilot.analysis.phases import part_of
from fermpilot.analysis.records import total_unit
from fermpilot.dynamics.batches.columns import Columns


def result_units(columns: Columns, on_substrate: bool) -> dict[str, str]:
    """Yields are `on_substrate`, or on the first feed."""

    def unit(name: str | None) -> str:
        return columns.stated_unit(name) if name else ""

    totals = {name: total_unit(columns, name)[0] for name in columns.inputs}
    cells, product, volume = unit(columns.output), unit(columns.product), unit(columns.volume)
    fed = totals[columns.inputs[0]]
    used = unit(columns.substrate) if on_substrate else fed and volume and f"{fed}/{volume}"
    units = {
        "growth_rate": "1/h",
        "max_growth_rate": "1/h",
        "uptake_rate": _per_hour(_ratio(used, cells)),
        "production_rate": _per_hour(_ratio(product, cells)),
        "biomass_yield": _ratio(cells, used),
        "product_yield": _ratio(product, used),
        "productivity": _per_hour(product),
    }
    if not on_substrate:
        units |= {name: units[name] or f"on {columns.inputs[0]}" for name in ("biomass_yield", "product_yield")}
    units |= {f"{which}_{part_of(name, columns)}": unit(name) for name in columns.assayed for which in ("max", "final")}
    units |= {name + end: text for name, text in units.items() for end in ("_low", "_high", "_sd")}
    return units | {f"total_{name}": text for name, text in totals.items()}


def _per_hour(unit: str) -> str:
    return unit and f"{unit}/h"


def _ratio(above: str, below: str) -> str:
    """mg/g from mg/L and g/L."""
    (top, _, per), (bottom, _, other) = above.partition("/"), below.partition("/")
    if not (above and below):
        return ""
    return f"{top}/{bottom}" if per == other else f"{above} per {below}"
