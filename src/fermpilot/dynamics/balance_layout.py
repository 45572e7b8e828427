"""Where the mass balance keeps its states and its parameters, so that compiled code can read them by name."""

import numpy as np

from fermpilot.dynamics.batches import MAX_INPUTS, MAX_SIGNALS

# States. POOL is the unused substrate, counted in the biomass that it can make. YIELD and VIGOUR are this batch's
# log ratios to the usual yield and growth rate, and LOSS is its extra decay rate. WORK is the integral of cell mass.
# AGE is the time since the start. Each online signal's drifting offset follows from OFFSETS on,
# and then each one's relative error of calibration.
BIOMASS, POOL, VOLUME, YIELD, VIGOUR, LOSS, WORK, AGE, OFFSETS = range(9)
FEED = 6  # the feed's column in a step's Jacobian, after the six states that act on growth

MAX_MEASURED = MAX_SIGNALS + 3
MAX_CENTRES = 16

_SCALARS = (
    *("step_h", "input_count", "signal_count", "least_biomass"),
    *("inoculum", "first_pool", "growth_rate", "saturation", "maintenance", "decay", "crowding", "inhibition"),
    *("ageing", "lag_h", "overflow", "usual_error"),
    *("inoculum_spread", "pool_spread", "volume_spread", "yield_spread", "vigour_spread", "loss_spread"),
    *("biomass_drift", "pool_drift", "volume_drift", "yield_drift", "vigour_drift", "loss_drift"),
    *("correction_bias", "centre_count"),
)
_PER_INPUT = ("supply", "dilution", "usual", "on_growth", "on_yield", "on_loss")
_PER_MEASURED = (
    *("lead", "intercept", "per_biomass", "per_pool", "per_volume", "per_mass", "per_uptake", "per_work"),
    *("noise", "relative_noise", "gain_spread", "offset_spread", "offset_drift"),
)
# The correction sees the time, then each input but the first.
_PER_FEATURE = ("feature_low", "feature_high", "inverse_width")

PARAMETERS = np.dtype(
    [
        *((name, float) for name in _SCALARS),
        *((name, float, (MAX_INPUTS,)) for name in _PER_INPUT),
        *((name, float, (MAX_MEASURED,)) for name in _PER_MEASURED),
        *((name, float, (MAX_INPUTS,)) for name in _PER_FEATURE),
        ("weights", float, (MAX_CENTRES,)),
        ("centres", float, (MAX_CENTRES, MAX_INPUTS)),
    ]
)


def position(name: str, index: int = 0) -> int:
    """A parameter's place when the record is viewed as one vector of floats."""
    assert PARAMETERS.fields is not None
    return PARAMETERS.fields[name][1] // 8 + index
