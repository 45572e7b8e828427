"""The names of the balance's states and parameters. Compiled code reads a record by name, or whole as `all`."""

from typing import Any

import numpy as np

from fermpilot.dynamics.batches.columns import MAX_BYPRODUCTS, MAX_INPUTS, MAX_SIGNALS


def _record(sizes: dict[str, int]) -> np.dtype:
    """Fields of floats, with size 0 for a lone number."""
    plain = np.dtype([(name, float, (size,) if size else ()) for name, size in sizes.items()])
    formats, offsets = zip(*(plain.fields or {}).values(), strict=True)
    whole = (float, (plain.itemsize // 8,))
    layout: Any = {"names": [*sizes, "all"], "formats": [*formats, whole], "offsets": [*offsets, 0]}
    return np.dtype(layout)


def slot(record: np.dtype, name: str, index: int = 0) -> int:
    """A field's place in `all`."""
    return int(dict(record.fields or ())[name][1] // 8 + index)


# What the broth holds in each litre. The substrate is counted in the biomass that it can make, and cell_hours is the
# integral of the biomass.
_CONTENTS = dict.fromkeys(("biomass", "substrate", "product", "inducer", "cell_hours"), 0)
_CONTENTS["byproducts"] = MAX_BYPRODUCTS
# The volume is relative to the usual one at the start. The specific rates are those of the last step.
_VESSEL = dict.fromkeys(("volume", "growth_rate", "uptake_rate", "production_rate", "induced_hours"), 0)
# How this batch differs from the usual one, as logarithms of factors on the rates. Death alone is added, per hour.
DEVIATIONS = ("death", "capacity", "delivery", "growth_yield", "respiration", "production", "degradation", "formation")
_CALIBRATION = {"offsets": MAX_SIGNALS, "gains": MAX_SIGNALS}  # of the online signals

STATE = _record(_CONTENTS | _VESSEL | dict.fromkeys(DEVIATIONS, 0) | _CALIBRATION)
SLOTS = STATE.itemsize // 8
# The slots before VOLUME are contents, those before DEATH move by the equations, and the rest only drift.
SUBSTRATE, VOLUME, DEATH, OFFSETS = (slot(STATE, name) for name in ("substrate", "volume", "death", "offsets"))

# The kernel model reads the time, then each input, then these.
KERNEL_STATES = ("biomass", "substrate", "product", "inducer", "byproducts", "uptake_rate")
KERNEL_SLOTS = tuple(slot(STATE, name) for name in KERNEL_STATES)

MAX_CHANNELS = 4 + MAX_BYPRODUCTS + MAX_SIGNALS

_KINETICS = (
    *("max_growth", "contois", "monod", "maintenance", "lag_h", "crowding", "substrate_inhibition", "waste"),
    *("decay", "ageing", "starvation", "lethality", "osmotic_death", "critical_uptake", "overflow_cost", "reuse_cost"),
    *("growth_linked", "steady_production", "hunger", "repression", "product_harm", "product_decay"),
    *("product_inhibition", "proteolysis", "instability", "outflow"),
    *("inducer_half", "inducer_use", "uninduced", "burden", "fatigue"),
)
_PER_BYPRODUCT = ("from_overflow", "from_uptake", "from_cells", "reuse", "reuse_half", "toxicity")
_PER_INPUT = ("supply", "inflow", "withdrawal", "induction", "usual_input")
_PER_CHANNEL = ("reads", "scale", "per_mass", "per_uptake", "per_cell_hours", "intercept", "noise", "relative_noise")

PARAMETERS = _record(
    dict.fromkeys(("start_h", "step_h", "least_biomass", *_KINETICS), 0)
    | dict.fromkeys(_PER_BYPRODUCT, MAX_BYPRODUCTS)
    | dict.fromkeys(_PER_INPUT, MAX_INPUTS)
    | dict.fromkeys(_PER_CHANNEL, MAX_CHANNELS)
    | dict.fromkeys(("feature_low", "feature_high"), 1 + MAX_INPUTS)
    # A state's usual first value, its spread between batches, its drift in an hour, and its usual size.
    | dict.fromkeys(("first", "spread", "drift", "size"), SLOTS)
)
