"""The cultures of `cultures.py` under the protocol of `titer.py`. The planner's settings were chosen on these."""

from dataclasses import replace

import numpy as np

from benchmarks.cultures import CULTURES, induced_bacterium, monod
from benchmarks.titer import Process

TRAITS = (1, 0.03), (1, 0.025), (1, 0.06), (1, 0.075)


def as_process(name, most, max_volume, floors, conditions=lambda hour: {}):
    culture = CULTURES[name]
    (strength, usual), (x, s, v) = culture.feeds["feed"], culture.start

    def rates(state, _, feeds, traits):
        x, s, p, v, byproduct, hidden, hour = state
        inputs, flow = conditions(hour) | {"feed": feeds[0]}, feeds[0] / 1000
        dx, ds, dp, made, dv, aged = culture._rates(
            np.array([x, s, p, byproduct, v, hidden]), hour, inputs, traits, flow, flow * strength
        )
        return dx, ds, dp, dv, made, aged, 1

    return Process(
        rates, TRAITS,
        ((x, 0.1), (s, 0.05), (0, 0), (v, 0.01), *[(0, 0)] * 3), culture.hours, culture.hours / 48, 4,
        {"feed": (0, most)}, 0.001, max_volume, {"feed": {min(usual) - 1: 0} | usual}, floors, best_known=1,
    )  # fmt: skip


def two_pumps(state, _, feeds, traits):
    """The induced bacterium at 31 °C, with its inducer from a second pump."""
    x, s, p, v, acetate, stress, inducer = np.maximum(state, 0).tolist()
    inputs, flow = {"induced": 1.3 * monod(inducer, 0.4), "temp": 31}, sum(feeds) / 1000
    growth, uptake, made, formed, stressed = induced_bacterium(x, s, p, acetate, stress, 0, inputs, traits)
    changes = [growth * x, 0.5 * feeds[0] / v - uptake * x, made, 0, formed * x, 2 * stressed, 0.1 * feeds[1] / v]
    return changes + flow / v * state * [-1, -1, -1, 1, -1, 0, -1]


PROCESSES = {
    "two pumps": Process(
        two_pumps,
        TRAITS,
        ((1, 0.1), (12, 0.05), (0, 0), (2, 0.01), *[(0, 0)] * 3),
        *(36, 0.75, 4, {"feed": (0, 100), "inducer": (0, 20)}, 0.001, 3.5),
        {"feed": {6: 0, 8: 6, 20: 18, 36: 18}, "inducer": {17: 0, 18: 1, 36: 1}},
        (0.1, 0.05, 0.02),
        best_known=1,
    ),
    "induced bacterium": as_process(
        "induced bacterium",
        100,
        3.5,
        (0.1, 0.05, 0.02, 0.05),
        lambda hour: {"induced": hour > 24, "temp": 37 - 7 * (hour > 24)},
    ),
    "bacterium from induction": as_process(
        "bacterium from induction", 100, 1.8, (0.1, 0.05, 0.02), lambda hour: {"induced": 1, "temp": 31}
    ),
    "animal cells": as_process("precise animal cells", 10, 3, (0.05, 0.05, 5, 0.05)),
    "oleaginous yeast": as_process("oleaginous yeast", 50, 4.5, (0.1, 0.1, 0.1)),
    "acid producer": as_process("acid producer", 80, 3.2, (0.05, 0.1, 0.2)),
    "fungus": as_process("fungus", 150, 15, (0.1, 0.05, 0.03), lambda hour: {"strain": "A"}),
    "unstable producer": as_process("unstable producer", 50, 2.2, (0.1, 0.05, 0.05)),
}
# Labs whose usual feed is far too timid.
for name in ("induced bacterium", "bacterium from induction", "fungus"):
    timid = {hour: feed / 3 for hour, feed in PROCESSES[name].reference["feed"].items()}
    PROCESSES[f"{name}, underfed"] = replace(PROCESSES[name], reference={"feed": timid})
