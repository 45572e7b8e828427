"""The kernel model's bumps, and how large an effect each feature is expected to have on each rate.

The bumps reach well beyond the data. There their weights keep their priors, so the members disagree.
"""

from itertools import product

import numpy as np

from fermpilot.dynamics.balance.layout import DEATH, DEVIATIONS, KERNEL_SLOTS, KERNEL_STATES
from fermpilot.dynamics.fitting.sizes import Sizes
from fermpilot.dynamics.fitting.unknowns import Unknowns, Weight

# Prior SDs of the logarithm of a factor, and for death of a rate per batch.
_EFFECTS = {
    "time": {
        "death": 0.27,
        "capacity": 0.12,
        "growth_yield": 0.09,
        "production": 0.24,
        "degradation": 0.24,
        "formation": 0.18,
        "respiration": 0.09,
    },
    "biomass": {"death": 0.09, "capacity": 0.09, "growth_yield": 0.04, "production": 0.18},
    "substrate": {"production": 0.21, "death": 0.06},
    "product": {"production": 0.15, "death": 0.09},
    "byproducts": {"death": 0.12, "capacity": 0.09, "production": 0.12},
    "inducer": {"death": 0.12, "capacity": 0.09, "growth_yield": 0.06, "production": 0.18},
    "uptake_rate": {"death": 0.09, "production": 0.21, "growth_yield": 0.06, "degradation": 0.36},
    "biomass in time": {"death": 0.42, "production": 0.18},
    "condition": {
        "death": 0.09,
        "capacity": 0.09,
        "growth_yield": 0.04,
        "production": 0.18,
        "degradation": 0.18,
        "formation": 0.12,
    },
}
# The span of each state's feature, asinh(state / size), and the number of bumps in it.
_SPANS = {
    "biomass": (0, 1.5, 5),
    "substrate": (0, 7, 6),
    "byproducts": (0, 1.8, 4),
    "product": (0, 1.5, 4),
    "inducer": (0, 4, 4),
    "uptake_rate": (0, 3.6, 5),
}
_WIDTH = 1.0  # of the log-normal prior around each of those SDs: most effects are slight, and a few are large


def add_kernel(unknowns: Unknowns, sizes: Sizes) -> None:
    columns, summary = sizes.training.columns, sizes.training.summary

    def weigh(bumps: list[int], effects: str, unit: float = 1.0) -> None:
        for name, sd in _EFFECTS[effects].items():
            if DEATH + (deviation := DEVIATIONS.index(name)) in unknowns.states:
                scale = unknowns.scale(sd, _WIDTH, family="kernel")
                per_hour = 1 / sizes.hours if name == "death" else 1.0
                unknowns.weights += [Weight(bump, deviation, scale, unit * per_hour) for bump in bumps]

    def place(feature: int, centres: np.ndarray, width: float) -> list[int]:
        unknowns.shapes += [{feature: (centre, width)} for centre in centres.tolist()]
        return list(range(len(unknowns.shapes) - len(centres), len(unknowns.shapes)))

    def tile(feature: int, low: float, high: float, count: int, effects: str, unit: float = 1.0) -> None:
        weigh(place(feature, np.linspace(low, high, count), 1.1 * (high - low) / (count - 1)), effects, 0.85 * unit)

    end_h = summary.start_h + 1.4 * max(sizes.hours, 0.8 * (summary.times_h[-1] - summary.start_h))
    tile(0, summary.start_h, end_h, 9, "time")
    first, width_h = len(unknowns.shapes), (end_h - summary.start_h) / 7
    for time_h, level in product(summary.start_h + width_h * np.arange(2, 6), (0.35, 0.7, 1.05)):
        unknowns.shapes.append({0: (time_h, 1.1 * width_h), 1 + len(columns.inputs): (level, 0.38)})
    weigh(list(range(first, len(unknowns.shapes))), "biomass in time", 0.75)
    for name, span in _SPANS.items():
        if KERNEL_SLOTS[number := KERNEL_STATES.index(name)] in unknowns.states and (
            name != "byproducts" or columns.byproducts
        ):
            tile(1 + len(columns.inputs) + number, *span, name)
    for i, name in enumerate(columns.inputs):
        low, high = summary.input_ranges[name]
        if name in columns.categories:
            weigh(place(1 + i, np.arange(len(columns.categories[name]) + 1.0), 0.25), "condition")
        elif name in columns.conditions and high - low > 1e-9 * max(abs(low), abs(high)):
            unknowns.fixed["usual_input"][i] = sizes.inputs[:, i].mean()
            weigh([~i], "condition", 3 / (high - low))
            tile(1 + i, 1.25 * low - 0.25 * high, 1.25 * high - 0.25 * low, 4, "condition", 0.7)
