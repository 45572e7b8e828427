"""The cultures of `cultures.py` under the protocol of `titer.py`. The planner's settings were chosen on these."""

from dataclasses import replace

import numpy as np

from benchmarks.cultures import CULTURES
from benchmarks.titer import Process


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
        rates, tuple((1, sd / 2) for sd in (0.06, 0.05, 0.12, 0.15)),
        ((x, 0.1), (s, 0.05), (0, 0), (v, 0.01), *[(0, 0)] * 3), culture.hours, culture.hours / 48, 4,
        {"feed": (0, most)}, 0.001, max_volume, {"feed": {min(usual) - 1: 0} | usual}, floors, best_known=1,
    )  # fmt: skip


PROCESSES = {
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
