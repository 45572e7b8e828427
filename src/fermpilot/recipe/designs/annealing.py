"""Simulated annealing of the centred L2 discrepancy, by swapping two runs' levels of one factor."""

from functools import partial

import numpy as np

from fermpilot._compiled import compiled

STAGES = 200  # the temperature is steered this often in one cooling
FIRST_UPHILL_RATE, LAST_UPHILL_RATE = 0.07, 0.005
MULTIPLIER, INCREMENT = np.uint64(6364136223846793005), np.uint64(1442695040888963407)  # Knuth's generator


@partial(compiled, fastmath=True)  # lets the sum over runs be vectorised
def anneal(
    x: np.ndarray,
    order: np.ndarray,
    max_gap: np.ndarray,
    single: np.ndarray,
    pair: np.ndarray,
    inverse: np.ndarray,
    singles: np.ndarray,
    pairs: np.ndarray,
    best: np.ndarray,
    steps: int,
    seed: int,
) -> None:
    """Put into `best` the most uniform design that one cooling of `steps` swaps comes across.

    `x` has the levels, factors × runs. `order` lists the runs that may move by their level of each factor, and only
    those at most `max_gap` apart in it are swapped. `single` and `pair` are hₖᵢ and Cₖᵢⱼ of `uniform.discrepancy`,
    `inverse` is 1/C, and `singles` and `pairs` are their products over k. All change as the search goes.

    n² times the discrepancy is a constant plus Σ pairs − 2n Σ singles. A swap touches two rows, so it costs O(n).
    """
    (d, n), movable = x.shape, order.shape[1]
    state = np.uint64(seed)
    height, lowest, temperature = 0.0, 0.0, pairs[0, 0] / n
    for stage in range(STAGES):
        tried, climbed = 0, 0
        for _ in range(steps // STAGES):
            state = state * MULTIPLIER + INCREMENT
            k = _digit(state, 48, d)
            p = _digit(state, 32, movable - 1)
            q = p + 1 + _digit(state, 16, max_gap[k])
            if q >= movable or x[k, order[k, p]] == x[k, order[k, q]]:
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
                state = state * MULTIPLIER + INCREMENT
                if _digit(state, 48, 65536) >= 65536 * np.exp(-change / temperature):
                    continue
                climbed += 1

            _swap(pairs, pair, inverse, k, a, b)
            singles[a], singles[b] = singles[a] * ratio, singles[b] / ratio
            single[k, a], single[k, b] = single[k, b], single[k, a]
            x[k, a], x[k, b] = x[k, b], x[k, a]
            order[k, p], order[k, q] = b, a
            height += change
            if height < lowest - 1e-10:
                lowest = height
                for factor in range(d):
                    for run in range(n):
                        best[factor, run] = x[factor, run]
        # Steering by the share of uphill swaps needs no temperature scale for each size of design.
        wanted = FIRST_UPHILL_RATE * (LAST_UPHILL_RATE / FIRST_UPHILL_RATE) ** (stage / (STAGES - 20))
        temperature *= 0.5 if stage >= STAGES - 10 else ((wanted * tried + 1) / (climbed + 1)) ** 0.2


@compiled
def _digit(state: np.uint64, shift: int, base: int) -> int:
    """Sixteen bits of the generator's state as a number below `base`. Library generators would take half the time."""
    return int(np.int64((state >> np.uint64(shift)) & np.uint64(65535)) * base >> 16)


@compiled
def _swap(pairs: np.ndarray, pair: np.ndarray, inverse: np.ndarray, k: int, a: int, b: int) -> None:
    """Exchange runs a and b in factor k's terms, and update the products over all factors."""
    for j in range(len(pairs)):
        if j != a and j != b:
            pairs[a, j] = pairs[j, a] = pairs[a, j] * pair[k, b, j] * inverse[k, a, j]
            pairs[b, j] = pairs[j, b] = pairs[b, j] * pair[k, a, j] * inverse[k, b, j]
            pair[k, a, j], pair[k, b, j] = pair[k, b, j], pair[k, a, j]
            pair[k, j, a], pair[k, j, b] = pair[k, a, j], pair[k, b, j]
            inverse[k, a, j], inverse[k, b, j] = inverse[k, b, j], inverse[k, a, j]
            inverse[k, j, a], inverse[k, j, b] = inverse[k, a, j], inverse[k, b, j]
    pairs[a, a] *= pair[k, b, b] * inverse[k, a, a]
    pairs[b, b] *= pair[k, a, a] * inverse[k, b, b]
    pair[k, a, a], pair[k, b, b] = pair[k, b, b], pair[k, a, a]
    inverse[k, a, a], inverse[k, b, b] = inverse[k, b, b], inverse[k, a, a]
