"""What the columns' units say of the volume that a feed brings and a withdrawal takes."""

from fermpilot.dynamics.batches.columns import Columns
from fermpilot.tables.units import conversion, is_unit


def stated_unit(columns: Columns, name: str) -> str:
    """That of the header, or the end of a name such as feed_mL_h."""
    words = name.split("_")
    endings = ("/".join(words[start:]) for start in range(1, len(words)))
    return columns.unit(name) or next(filter(is_unit, endings), "")


def stated_flows(columns: Columns) -> dict[int, tuple[float, float]]:
    """By an input's place: the volume in a unit of it, and the SD of the logarithm of that. A kg is about a litre."""
    volume, flows = stated_unit(columns, columns.volume) if columns.volume else "", {}
    litre = conversion("L", volume) or conversion("kg", volume)
    for i, name in enumerate(columns.inputs):
        unit, per = stated_unit(columns, name), "" if name in columns.amounts else "/h"
        if litre is None or name in columns.conditions:
            continue
        if exact := conversion(unit, volume + per):
            flows[i] = exact, 0.003
        elif rough := conversion(unit, "L" + per) or conversion(unit, "kg" + per):
            flows[i] = rough * litre, 0.03 if name == columns.withdrawn else 0.3
    return flows
