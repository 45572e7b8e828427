"""Running totals, from a pump's counter or a balance under the bottle, as rates."""

from dataclasses import dataclass

import numpy as np

LONGEST_EXCURSION_H = 1.0

# A total counts in steps, so its rate over one minute is mostly rounding.
_SHORTEST_RATE_H = 0.25
# A step of less than this share of the total's range is a balance's noise, or a pump's ordinary work.
_JUMP_SHARE = 0.02
_JUMP_OVER_USUAL = 5
# So many leaps are a way of dosing, and only one that stands out from them is worth a note.
_FEWEST_PULSES = 3
# Two jumps cancel if they leave less than this share of their size.
_LEFT_OVER = 0.1

Span = tuple[float, float]


@dataclass(frozen=True)
class TotalRate:
    """`rate` is the mean from a row until the next rate, and blank elsewhere. The rest are in hours.

    An excursion leaves the total's course and comes back, as when the bottle is lifted. A surge is a sudden rise that
    was counted. `doubtful` is a pair of jumps that cancel, but lie too far apart to be taken for an excursion.
    """

    rate: np.ndarray
    resets: list[float]
    excursions: list[Span]
    surges: list[float]
    doubtful: Span | None = None


def rate_of_total(
    hours: np.ndarray, total: np.ndarray, longest_excursion_h: float = LONGEST_EXCURSION_H, weighed: bool = False
) -> TotalRate:
    rows, rate = in_time_order(hours, total), np.full(len(total), np.nan)
    if len(rows) < 2:
        return TotalRate(rate, [], [], [])
    excursions: list[Span] = []
    # A large excursion hides smaller ones, since it widens the range.
    while found := _excursions(hours[rows], total[rows], longest_excursion_h, weighed):
        excursions += [(hours[rows[span[0]]], hours[rows[span[-1]]]) for span in found]
        rows = np.delete(rows, np.concatenate(found))
    time, level = hours[rows], total[rows]
    jumps = _jumps(time, level)
    rises = jumps[level[jumps + 1] > level[jumps]]
    # A rise across an excursion is another bottle.
    swaps = rises[np.isin(rises + 1, np.searchsorted(time, [start for start, _ in excursions]))]
    breaks = np.union1d(np.setdiff1d(jumps, rises), swaps) + 1
    for stretch in np.split(rows, breaks):
        knots = _knots(hours[stretch])
        counted = np.maximum.accumulate(total[stretch])
        rate[stretch[knots[:-1]]] = np.diff(counted[knots]) / np.diff(hours[stretch][knots])
    leaps = np.setdiff1d(rises, swaps)
    if len(leaps) >= _FEWEST_PULSES:
        sizes = np.diff(level)[leaps]
        leaps = leaps[sizes > _JUMP_OVER_USUAL * np.median(sizes)]
    surges = time[leaps + 1].tolist()
    return TotalRate(rate, time[breaks].tolist(), sorted(excursions), surges, _cancelling(time, level, jumps))


def in_time_order(hours: np.ndarray, values: np.ndarray) -> np.ndarray:
    rows = np.flatnonzero(~np.isnan(values + hours))
    return rows[np.argsort(hours[rows], kind="stable")]


def direction(hours: np.ndarray, values: np.ndarray) -> int:
    """1 for values that keep rising, -1 for those that keep falling, and 0 for others. A few resets don't count."""
    level = values[in_time_order(hours, values)]
    steps = np.diff(level[:: max(len(level) // 40, 1)])
    steps = steps[np.abs(steps) > 1e-3 * np.abs(steps).max(initial=0)]
    rising, falling = (steps > 0).sum(), (steps < 0).sum()
    return int(rising > 4 * falling) - int(falling > 4 * rising) if len(steps) > 1 else 0


def delivered(hours: np.ndarray, rate: np.ndarray, until: np.ndarray) -> np.ndarray:
    """The integral of a rate that holds from each row to the next."""
    rows = in_time_order(hours, rate)
    if not len(rows):
        return np.zeros(len(until))
    time = np.append(hours[rows], max(until.max(), hours[rows[-1]]))
    return np.interp(until, time, np.append(0, np.cumsum(rate[rows] * np.diff(time))))


def _jumps(time: np.ndarray, level: np.ndarray) -> np.ndarray:
    """The steps that no pump made: every fall past the noise, and rises far steeper than is usual."""
    if len(level) < 2:
        return np.array([], int)
    steps, gaps = np.diff(level), np.diff(time)
    dips = -steps[steps < 0]
    noise = np.median(dips) if len(dips) > max(10, len(steps) / 5) else 0
    least = max(_JUMP_SHARE * np.ptp(level), 2 * _JUMP_OVER_USUAL * noise)
    # Where a log is coarse, every step of a running pump is large, and the ordinary one sets the scale.
    rises = steps[steps > 0]
    usual = np.median(rises) if len(rises) > min(4, len(steps) / 20) else 0
    is_steep = steps > _JUMP_OVER_USUAL * usual * np.maximum(gaps / (np.median(gaps) or np.inf), 1)
    return np.flatnonzero((steps < -least) | ((steps > least) & is_steep))


def _excursions(time: np.ndarray, level: np.ndarray, longest_h: float, weighed: bool) -> list[np.ndarray]:
    """The readings between a jump and the jump that best undoes it."""
    jumps, steps = _jumps(time, level), np.diff(level)
    found: list[np.ndarray] = []
    for place, first in enumerate(jumps):
        if found and first <= found[-1][-1]:
            continue
        latest = max(first + 1, np.searchsorted(time, time[first + 1] + longest_h, side="right") - 1)
        near = jumps[place : np.searchsorted(jumps, latest, side="right")]
        rises, falls = np.cumsum(steps[near].clip(0)), np.cumsum((-steps[near]).clip(0))
        backs = near[np.minimum(rises, falls) > _LEFT_OVER * np.maximum(rises, falls)]
        if len(backs):
            found.append(np.arange(first, backs[np.abs(level[backs + 1] - level[first]).argmin()]) + 1)
    if weighed and len(jumps) and not found:
        # A bottle that is taken away for good: the last thing to happen, and far more than any shot before it.
        first = jumps[np.searchsorted(time[jumps], time[jumps[-1]] - min(longest_h, _SHORTEST_RATE_H))]
        lost, earlier = level[-1] - level[first], steps[jumps[jumps < first]].max(initial=0)
        if lost > 2 * earlier and np.ptp(level[jumps[-1] + 1 :]) < _JUMP_SHARE * lost:
            found.append(np.arange(first + 1, len(level)))
    return found


def _cancelling(time: np.ndarray, level: np.ndarray, jumps: np.ndarray) -> Span | None:
    sizes = np.diff(level)[jumps]
    pairs = np.flatnonzero(np.abs(sizes[:-1] + sizes[1:]) < _LEFT_OVER * np.abs(sizes[:-1]))
    return (time[jumps[pairs[0]] + 1], time[jumps[pairs[0] + 1]]) if len(pairs) else None


def _knots(time: np.ndarray) -> list[int]:
    """The rows between which a rate is averaged."""
    knots = [0]
    while (following := int(np.searchsorted(time, time[knots[-1]] + _SHORTEST_RATE_H - 1e-9))) < len(time):
        knots.append(following)
    if len(knots) > 1:
        knots[-1] = len(time) - 1
    elif time[-1] > time[0]:
        knots.append(len(time) - 1)
    return knots
