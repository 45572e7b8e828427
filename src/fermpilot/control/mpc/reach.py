"""Whether a set point is out of reach, by the best safe plan."""

import numpy as np

from fermpilot.control.reasons import spoken
from fermpilot.control.settings import ControlSettings
from fermpilot.notes import Note

NEAR_ENOUGH = 0.05  # of the highest set point in view


def out_of_reach(settings: ControlSettings, edges: np.ndarray, forecasts: np.ndarray) -> Note | None:
    """`forecasts` has a row for each scenario, at the end of each step. The first half is for getting on course."""
    assert settings.setpoint is not None
    half = forecasts.shape[1] // 2
    hours, forecasts = edges[1 + half :], forecasts[:, half:]
    wanted, possible = settings.setpoint(hours).tolist(), (forecasts.sum(axis=0) / len(forecasts)).tolist()
    misses, slack = [abs(a - b) for a, b in zip(wanted, possible, strict=True)], NEAR_ENOUGH * max(wanted)
    worst = misses.index(max(misses))
    if misses[worst] <= slack or misses[worst] < forecasts[:, worst].std():
        return None
    first = next(step for step, miss in enumerate(misses) if miss > slack)
    text = (
        f"The set point is out of reach by {hours[first]:.4g} h. The nearest safe course gives a "
        f"{spoken(settings.controlled)} of {possible[worst]:.3g} at {hours[worst]:.4g} h, not {wanted[worst]:.3g}."
    )
    return Note("out_of_reach", text, "caution")
