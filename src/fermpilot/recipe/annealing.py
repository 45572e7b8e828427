"""Simulated annealing of the centred L2 discrepancy, by swapping two runs' levels of one factor."""

import numpy as np
from numba import njit

STAGES = 200  # the temperature is steered this often in one cooling
FIRST_UPHILL_RATE, LAST_UPHILL_RATE = 0.15, 0.004


@njit(cache=True, fastmath=True, nogil=True)
def anneal(points: np.ndarray, steps: int, seed: int) -> np.ndarray:
    """The most uniform rearrangement of each column of `points` that one cooling of `steps` swaps comes across.

    With Pᵢⱼ = Πₖ Cₖᵢⱼ and gᵢ = Πₖ hₖᵢ as in `uniform.discrepancy`, n² times the discrepancy is a constant plus
    Σ Pᵢⱼ − 2n Σ gᵢ. A swap touches two rows of P, so it is scored in O(n).
    """
    n, d = points.shape
    x = points.T.copy()
    order = np.empty((d, n), np.int64)  # the runs by rising level
    reach = np.empty(d, np.int64)  # swaps between distant levels nearly always fail, so they are not tried
    pair, single = np.empty((d, n, n)), np.empty((d, n))
    pairs, singles = np.ones((n, n)), np.ones(n)
    for k in range(d):
        order[k] = np.argsort(x[k])
        tied = 0
        for i in range(n):
            z = abs(x[k, i] - 0.5)
            single[k, i] = 1 + z / 2 - z * z / 2
            singles[i] *= single[k, i]
            tied += x[k, i] == x[k, 0]
            for j in range(n):
                pair[k, i, j] = 1 + z / 2 + abs(x[k, j] - 0.5) / 2 - abs(x[k, i] - x[k, j]) / 2
                pairs[i, j] *= pair[k, i, j]
        reach[k] = min(n - 1, max(2 * tied, n // 4, 3))
    inverse = 1 / pair

    state = np.uint64(seed) * np.uint64(2) + np.uint64(1)
    best, height, lowest, temperature = x.copy(), 0.0, 0.0, pairs[0, 0] / n
    for stage in range(STAGES):
        tried, climbed = 0, 0
        for _ in range(steps // STAGES):
            state = state * np.uint64(6364136223846793005) + np.uint64(1442695040888963407)
            k = _digit(state, 48, d)
            p = _digit(state, 32, n - 1)
            q = p + 1 + _digit(state, 16, reach[k])
            if q >= n or x[k, order[k, p]] == x[k, order[k, q]]:
                continue
            a, b = order[k, p], order[k, q]
            change = 0.0
            for j in range(n):
                others = pairs[a, j] * inverse[k, a, j] - pairs[b, j] * inverse[k, b, j]
                change += (pair[k, b, j] - pair[k, a, j]) * others
            # The sum is right for every j but a and b; this term sets those two right.
            others = pairs[a, a] * inverse[k, a, a] + pairs[b, b] * inverse[k, b, b]
            others -= 2 * pairs[a, b] * inverse[k, a, b]
            change = 2 * change + others * (pair[k, a, a] + pair[k, b, b] - 2 * pair[k, a, b])
            ratio = single[k, b] / single[k, a]
            change -= 2 * n * (singles[a] * (ratio - 1) + singles[b] * (1 / ratio - 1))
            tried += 1
            if change > 1e-10:
                if change > 12 * temperature:
                    continue
                state = state * np.uint64(6364136223846793005) + np.uint64(1442695040888963407)
                if _digit(state, 48, 65536) >= 65536 * np.exp(-change / temperature):
                    continue
                climbed += 1

            _swap(pairs, pair[k], inverse[k], a, b)
            singles[a], singles[b] = singles[a] * ratio, singles[b] / ratio
            single[k, a], single[k, b] = single[k, b], single[k, a]
            x[k, a], x[k, b] = x[k, b], x[k, a]
            order[k, p], order[k, q] = b, a
            height += change
            if height < lowest - 1e-10:
                lowest, best = height, x.copy()
        # Steering by the share of uphill swaps needs no temperature scale for each size of design.
        wanted = FIRST_UPHILL_RATE * (LAST_UPHILL_RATE / FIRST_UPHILL_RATE) ** (stage / (STAGES - 20))
        temperature *= 0.5 if stage >= STAGES - 10 else ((wanted * tried + 1) / (climbed + 1)) ** 0.2
    return best.T


@njit(cache=True, inline="always")
def _digit(state: np.uint64, shift: int, base: int) -> int:
    """Sixteen bits of the generator's state as a number below `base`. Library generators would take half the time."""
    return int((state >> np.uint64(shift)) & np.uint64(65535)) * base >> 16


@njit(cache=True, fastmath=True, inline="always")
def _swap(pairs: np.ndarray, pair: np.ndarray, inverse: np.ndarray, a: int, b: int) -> None:
    """Exchange runs a and b in one factor's terms, and update the products over all factors."""
    for j in range(len(pairs)):
        if j != a and j != b:
            pairs[a, j] = pairs[j, a] = pairs[a, j] * pair[b, j] * inverse[a, j]
            pairs[b, j] = pairs[j, b] = pairs[b, j] * pair[a, j] * inverse[b, j]
            pair[a, j], pair[b, j] = pair[b, j], pair[a, j]
            pair[j, a], pair[j, b] = pair[a, j], pair[b, j]
            inverse[a, j], inverse[b, j] = inverse[b, j], inverse[a, j]
            inverse[j, a], inverse[j, b] = inverse[a, j], inverse[b, j]
    pairs[a, a] *= pair[b, b] * inverse[a, a]
    pairs[b, b] *= pair[a, a] * inverse[b, b]
    pair[a, a], pair[b, b] = pair[b, b], pair[a, a]
    inverse[a, a], inverse[b, b] = inverse[b, b], inverse[a, a]
