"""Dividing a round's runs among days or plates, so that a shift between those can't pass for an effect."""

import numpy as np

from fermpilot.recipe.designs.basis import TERMS, TermBasis, block_contrasts
from fermpilot.recipe.designs.exchange import Exchange
from fermpilot.recipe.space.feasible import Space

STARTS, STARTS_WORK = 300, 3e5  # fewer starts once runs² × starts passes this work
SLOPE_WEIGHT = 10


def assign_blocks(
    space: Space, points: np.ndarray, count: int, rng: np.random.Generator, terms: str | None = None
) -> np.ndarray:
    """Each run's block, from 0. They differ in size by one run at most.

    The blocks' means of the terms are made as equal as swaps can, those of the slopes above all. Runs that were
    chosen for `terms`, with run i in block i mod `count`, stay so unless that gains information on those terms.
    """
    in_turn = np.arange(len(points)) % count
    if count == 1:
        return in_turn
    slopes, every = (TermBasis(space, points, TERMS[name]).columns(points) for name in ("linear", terms or "quadratic"))
    alike = every[:, 1:] @ every[:, 1:].T
    likeness = alike + SLOPE_WEIGHT * slopes[:, 1:] @ slopes[:, 1:].T
    # Weighted from the start, a search balances the slopes and then can't move.
    starts = int(np.clip(STARTS_WORK / len(points) ** 2, 1, STARTS))
    found = [_balanced(likeness, _balanced(alike, rng.permutation(in_turn))) for _ in range(starts)]
    best = min(found, key=lambda blocks: round(likeness[blocks[:, None] == blocks].sum(), 6))
    if terms is None:
        return best

    def information(blocks: np.ndarray) -> float:
        size = every.shape[1] + count - 1
        return Exchange("D", blocks, block_contrasts(blocks), np.zeros((size, size))).merit(every)

    return max(in_turn, best, key=information)


def _balanced(likeness: np.ndarray, blocks: np.ndarray) -> np.ndarray:
    """Minimise the sum of `likeness` over the pairs of runs that share a block, by the best swap at a time."""
    distance = likeness.diagonal() + likeness.diagonal()[:, None] - 2 * likeness
    while True:
        pull = (likeness @ np.eye(blocks.max() + 1)[blocks])[:, blocks]
        pull = pull - pull.diagonal()[:, None]
        change = pull + pull.T + distance
        one, other = divmod(change.argmin(), len(blocks))
        if change[one, other] > -1e-6:
            return blocks
        blocks[[one, other]] = blocks[[other, one]]
