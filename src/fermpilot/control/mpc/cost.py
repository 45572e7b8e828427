"""What a plan costs: Σ (weight × (value − target))², in which a ceiling counts only above its target.

There is a term for each scenario's outputs in each step. The outputs are what is controlled, the unused feed, and then
what has a limit. Four more terms follow for each step: the scenarios' mean unused feed, the move, and twice the feed.
"""

import numpy as np

from fermpilot._compiled import compiled, inlined

CONTROLLED, UNUSED, LIMITED = range(3)
WEIGHT, TARGET, IS_CEILING = range(3)

ALLOWANCE = 0.05  # unused feed beyond the usual, as a share of the biomass
FAR_OFF = 0.05  # a set point that is missed by a larger share pulls no harder
NEAR_LIMIT = 0.9


@compiled
def terms(
    outputs: np.ndarray,
    gains: np.ndarray,
    biomass_row: int,
    wanted: np.ndarray,
    counts: np.ndarray,
    usual: np.ndarray,
    present: np.ndarray,
    on_reference: np.ndarray,
    risks: np.ndarray,
    limits: np.ndarray,
    reference: np.ndarray,
    changes: np.ndarray,
    borne: np.ndarray,
    small: float,
    weights: tuple[float, float, float, float, float],
) -> np.ndarray:
    """Each term's weight, target and whether it is a ceiling. Every error is a share of something, so none has a unit.

    `counts` says how much each step's tracking matters. `usual`, `present` and `on_reference` are each scenario's
    unused feed, and `risks` weigh more of it.
    `changes` are the moves that cost nothing, and `borne` is a feed per biomass.
    A reference under `small` counts as that.
    """
    (count, rows, steps), (waste, ceiling, smooth, anchor, untried) = outputs.shape, weights
    table, share = np.zeros((3, (count * rows + 4) * steps)), count**-0.5
    size = miss = effect = 1e-300
    for k in range(steps):
        mean = _mean(outputs[:, CONTROLLED, k])
        size += (abs(mean) if biomass_row == CONTROLLED else max(wanted[k], abs(mean))) / steps
        miss += (mean - wanted[k]) ** 2 / steps
        for j in range(k + 1):
            effect = max(effect, abs(_mean(gains[:, CONTROLLED, k, j])))
    # A rate or a level that is off by a share is far less grave than a biomass that is.
    size = max(size, (size * miss**0.5 / FAR_OFF) ** 0.5) if biomass_row == CONTROLLED else 3 * size
    for k in range(steps):
        biomass, allowed, last = _mean(outputs[:, biomass_row, k]) + 1e-300, 0.0, count * rows * steps + k
        for s in range(count):
            first, own = s * rows * steps + k, max(usual[s, k] + ALLOWANCE * biomass, present[s], on_reference[s, k])
            _set(table, first, share * counts[k] / size, wanted[k], False)
            _set(table, first + UNUSED * steps, share * risks[s] / biomass, own, True)
            for j, limit in enumerate(limits):
                _set(table, first + (LIMITED + j) * steps, share * ceiling / limit, NEAR_LIMIT * limit, True)
            allowed += own / count
        scale, most = max(reference[k], small), max(borne[k] * biomass, reference[k])
        _set(table, last, waste / biomass, allowed, True)
        _set(table, last + steps, smooth * max(effect / size, 1e-4 / small), changes[k], False)
        _set(table, last + 2 * steps, anchor / scale, reference[k], False)
        _set(table, last + 3 * steps, untried / max(most, scale), most, True)
    return table


@compiled
def errors(table: np.ndarray, outputs: np.ndarray, feeds: np.ndarray) -> tuple[np.ndarray, float]:
    """Each term's weighted error, and the cost."""
    steps, cells, total = len(feeds), outputs.size, 0.0
    result = np.empty(table.shape[1])
    for i, value in enumerate(outputs.ravel()):
        result[i] = value
    for k in range(steps):
        result[cells + k] = _mean(outputs[:, UNUSED, k])
        result[cells + steps + k] = feeds[k] - (feeds[k - 1] if k else 0.0)
        result[cells + 2 * steps + k] = result[cells + 3 * steps + k] = feeds[k]
    for i in range(len(result)):
        result[i] = table[WEIGHT, i] * (result[i] - table[TARGET, i])
        total += _counted(table, i, result[i]) ** 2
    return result, total


@compiled
def linearised(
    table: np.ndarray, found: np.ndarray, gains: np.ndarray, offsets: np.ndarray, tried: np.ndarray
) -> tuple[np.ndarray, np.ndarray, float, bool]:
    """G and F of the errors that count, along feeds `offsets` above the present one, with the errors `found`.

    A ceiling also counts if a change of these feeds by `tried` would break it. Last come the cost of that change by
    the linearisation, and whether it breaks a new ceiling.
    """
    steps, count, total, breaks = len(offsets), 0, 0.0, False
    by_cell = gains.reshape(-1, steps)
    G, F, slopes = np.empty((len(found), steps)), np.empty(len(found)), np.empty(steps)
    for i in range(len(found)):
        group, k = divmod(i - len(by_cell), steps)
        free = after = found[i]
        for j in range(steps):
            if group < 0:
                slope = by_cell[i, j]
            elif group == 0:
                slope = _mean(gains[:, UNUSED, k, j])
            else:
                slope = (j == k) - 1.0 * (group == 1 and j == k - 1)
            slopes[j] = table[WEIGHT, i] * slope
            free, after = free - slopes[j] * offsets[j], after + slopes[j] * tried[j]
        total += _counted(table, i, after) ** 2
        if not table[IS_CEILING, i] or max(found[i], after) > 0:
            breaks |= table[IS_CEILING, i] > 0 and found[i] <= 0
            # A move lasts, so it has the slopes of all later feeds.
            for j in range(steps - 1, -1, -1):
                G[count, j] = slopes[j] + (G[count, j + 1] if j + 1 < steps else 0.0)
            F[count], count = free, count + 1
    return G[:count], F[:count], total, breaks


@inlined
def _set(table: np.ndarray, term: int, weight: float, target: float, is_ceiling: bool) -> None:
    table[WEIGHT, term], table[TARGET, term], table[IS_CEILING, term] = weight, target, is_ceiling


@inlined
def _counted(table: np.ndarray, term: int, error: float) -> float:
    return 0.0 if table[IS_CEILING, term] and error < 0 else error


@inlined
def _mean(values: np.ndarray) -> float:
    total = 0.0
    for value in values:
        total += value
    return total / len(values)
