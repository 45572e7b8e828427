"""How far a condition, and a feed's start, are left to choose: only near what the past batches had."""

import numpy as np

from fermpilot.planning.task import Range
from fermpilot.planning.timetable import Timetable

# The first three are shares of the condition's range in the past batches.
_SHIFT = 0.25  # a larger change within a batch is a shift
_VARIED = 0.1  # levels that differ by less were meant to be the same
_BEYOND = 0.1  # the model knows a condition only from the data, so a plan goes no further out
_SOONER = 0.15  # of a batch's length: a shift or a start comes no more than this before those of the past


def condition_ranges(timetable: Timetable, name: str) -> tuple[Range, Range, Range]:
    """Of its level before a shift, its level after it, and the hour. With no shift, that hour is the plan's start."""
    (low, high), summary, place = timetable.task.conditions[name], timetable.task.model.summary, timetable.places[name]
    least, most = summary.input_ranges[name]
    width, at_once = most - least, (timetable.start_h, timetable.start_h)

    def choice(seen: np.ndarray) -> Range:
        is_varied = np.ptp(seen) > _VARIED * width
        ends = [least - _BEYOND * width, most + _BEYOND * width] if is_varied else [np.median(seen)] * 2
        return tuple(np.clip(ends, low, high))

    logs = [np.array(batch.inputs)[:, place] for batch in summary.past]
    firsts, lasts = np.array([(log[0], np.median(log[-1 - len(log) // 8 :])) for log in logs]).T
    shifted, so_far = np.abs(lasts - firsts) > _SHIFT * width, timetable.given[: timetable.first, place]
    if low == high or not shifted.any():
        return (low, low), choice(lasts), at_once
    if len(so_far) and np.ptp(so_far) > _SHIFT * width:
        return (low, low), choice(lasts[shifted]), at_once
    before = (so_far[-1], so_far[-1]) if timetable.is_running and len(so_far) else choice(firsts)
    steps = np.array([np.argmax(np.abs(log - log[0]) > _SHIFT * width) for log in logs])[shifted]
    hours, reach_h = summary.times_h[steps], _SOONER * (summary.duration_h - summary.start_h)
    span_h = np.clip([hours.min() - reach_h, hours.max() + reach_h], timetable.start_h, timetable.times[-1])
    return before, choice(lasts[shifted]), tuple(timetable.times[[timetable.row_at(each) for each in span_h]])


def earliest_start_h(timetable: Timetable, feed: str) -> float:
    """A feed may induce, or poison cells that have not adapted. No model foresees that at an age when none was fed."""
    summary, place = timetable.task.model.summary, timetable.places[feed]
    rows = timetable.experience.highest[:, place]
    first_h = timetable.times[np.argmax(rows > _VARIED * timetable.experience.size(place))]
    if timetable.is_running and timetable.given[: timetable.first, place].any():
        first_h = 0.0
    soonest_h = first_h - _SOONER * (summary.duration_h - summary.start_h)
    return float(timetable.times[max(timetable.row_at(soonest_h), timetable.first)])


def is_switch(timetable: Timetable, name: str) -> bool:
    """Whether each batch had it on or off, and never in between for more than a row or two."""
    rows = timetable.experience.rows[..., timetable.places[name]]
    return bool(np.mean(np.isin(rows.round(6), (0, 1))) > 0.9)
