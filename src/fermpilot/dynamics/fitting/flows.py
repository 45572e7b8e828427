"""What the columns' units say of the volume that a feed brings and a withdrawal takes."""

from fermpilot.dynamics.batches.columns import Columns
from fermpilot.tables.units import conversion


def stated_flows(columns: Columns) -> dict[int, tuple[float, float]]:
    """By an input's place: the volume in a unit of it, and the SD of the logarithm of that. A kg is about a litre."""
    volume, flows = columns.stated_unit(columns.volume or ""), {}
    if (litre := conversion("L", volume) or conversion("kg", volume)) is None:
        return {}
    for place, name in enumerate(columns.inputs):
        if name in columns.conditions:
            continue
        unit, per = columns.stated_unit(name), "" if name in columns.amounts else "/h"
        if exact := conversion(unit, volume + per):
            flows[place] = exact, 0.003
        elif rough := conversion(unit, "L" + per) or conversion(unit, "kg" + per):
            flows[place] = rough * litre, 0.03 if name == columns.withdrawn else 0.3
    return flows
