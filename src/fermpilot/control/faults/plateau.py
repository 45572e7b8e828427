"""Biomass that stays level or falls though it is fed: the batch's own sign that more feed would not help."""

import numpy as np

from fermpilot.control.batch_log import BatchLog
from fermpilot.dynamics.model import Model
from fermpilot.tables.schedule import Schedule

FEWEST_ASSAYS = 3
SHORTEST_SPAN = 1 / 32  # of a batch
ENOUGH_FEED = 0.8  # of the usual feed
TELLING_GROWTH = 0.1  # of the biomass


def plateau_ceiling(
    model: Model, log: BatchLog, setpoint: Schedule, now_h: float, before: float, proven: bool
) -> float | None:
    """The highest feed after a well-fed stretch of assays with no upward slope, until one rises clearly above them.

    A `proven` model can tell a hungry culture from a sated one, so the stretch must then be one in which it
    expected growth. The usual feed may still carry the ceiling up, or a culture that is merely hungry would stay so.
    """
    assays = _assays_behind(model, log, setpoint, now_h)
    if len(assays) < FEWEST_ASSAYS:
        return None
    times, values, forecasts, estimates = np.array(assays).T
    expected_growth = np.append(0, (forecasts[:-1] - estimates[1:]).cumsum())
    for last in range(len(times)):
        telling = times <= times[last] - SHORTEST_SPAN * model.summary.duration_h
        telling[: last + FEWEST_ASSAYS - 1] = False
        if proven:
            least = max(TELLING_GROWTH * estimates[last], model.assay_sd(estimates[last]))
            telling &= expected_growth - expected_growth[last] > least
        if not telling.any():
            continue
        hours, stretch = (column[last : telling.argmax() + 1] for column in (times, values))
        if values[:last].max(initial=0) > stretch.mean() + model.assay_sd(stretch.mean()):
            return None
        if (hours - hours.mean()) @ (stretch - stretch[0]) <= 0:
            usual = log.reference_feed(np.linspace(hours[-1], hours[0])).mean()
            if log.mean_feed(hours[-1], hours[0]) > ENOUGH_FEED * usual:
                return max(before, ENOUGH_FEED * float(log.reference_feed(now_h)))
    return None


def _assays_behind(model: Model, log: BatchLog, setpoint: Schedule, now_h: float) -> list[tuple[float, ...]]:
    """Time, value, forecast and estimate of the latest assays that are clearly under the set point, newest first."""
    output, set_aside = model.columns.output, log.snapshot(now_h).set_aside
    assays: list[tuple[float, ...]] = []
    for entry in reversed(log.entries(0, now_h)):
        if output in entry.readings and entry.time_h not in set_aside:
            value, snapshot = entry.readings[output], log.snapshot(entry.time_h)
            if value + model.assay_sd(value) >= setpoint(entry.time_h):
                break
            assays.append((entry.time_h, value, snapshot.forecast, snapshot.filter.biomass))
    return assays
