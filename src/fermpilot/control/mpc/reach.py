"""Whether a set point is out of reach, by the best safe plan."""

import numpy as np

from fermpilot.control.reasons import spoken
from fermpilot.control.settings import ControlSettings
from fermpilot.notes import Note

NEAR_ENOUGH = 0.05  # of the highest set point in view


def out_of_reach(
    settings: ControlSettings, edges: np.ndarray, forecasts: np.ndarray, end_h: float, is_biomass: bool
) -> Note | None:
    """`forecasts` has a row for each scenario, at the end of each step. The first half is for getting on course."""
    assert settings.setpoint is not None
    steps = int(edges.searchsorted(end_h, "right")) - 1 if edges[1] <= end_h else len(edges) - 1
    hours, forecasts = edges[1 + steps // 2 : 1 + steps], forecasts[:, steps // 2 : steps]
    wanted, possible = settings.setpoint(hours).tolist(), (forecasts.sum(axis=0) / len(forecasts)).tolist()
    misses, slack = [abs(a - b) for a, b in zip(wanted, possible, strict=True)], NEAR_ENOUGH * max(wanted)
    slack *= 1 if is_biomass else 4  # a rate or a level swings far more
    worst = misses.index(max(misses))
    if misses[worst] <= slack or misses[worst] < forecasts[:, worst].std():
        return None
    first = next(step for step, miss in enumerate(misses) if miss > slack)
    text = (
        f"The set point is out of reach by {hours[first]:.4g} h. The nearest safe course gives a "
        f"{spoken(settings.controlled)} of {possible[worst]:.3g} at {hours[worst]:.4g} h, not {wanted[worst]:.3g}."
    )
    return Note("out_of_reach", text, "caution")
