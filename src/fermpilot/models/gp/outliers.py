"""Telling a mistyped result from a surprising one."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
from scipy.special import ndtri

from fermpilot.models.gp.posterior import MixturePosterior
from fermpilot.models.samples import Samples

# How many times too high a value was typed, and the prior chance of that slip.
SLIPS, SLIP_CHANCES = np.array([10, 100, 1000, 0.1]), np.array([5e-3, 1e-3, 1e-3, 3e-4])
WILD_CHANCE = 1e-3  # of any other error, for each factor of e in its size
SUSPECT_ODDS = 2.0
FEWEST_ROWS = 6


def fit_without_suspects(
    rows: Samples, trusted: np.ndarray, dome: float, infer: Callable[[Samples], MixturePosterior]
) -> tuple[MixturePosterior, np.ndarray]:
    """The posterior, and the rows that it leaves out.

    A wrong value distorts a fit so much that it hides in it. So cheap tests only nominate rows, and each is judged by
    a fit to the rest.
    """
    posterior = infer(rows)
    loo_residuals = np.abs(posterior.loo_residuals())[posterior.data.entry]
    repeated, confirmed, contradicted = _repeats(rows)
    by_chance = ndtri(1 - 0.025 / len(rows.y))  # the worst of so many sound rows passes this one time in twenty
    odd = _beyond_a_gap(rows.y) | contradicted | (loo_residuals >= max(by_chance, loo_residuals.max()))
    nominated = odd & ~(trusted | confirmed | (rows.y == 0))
    if len(rows.y) < FEWEST_ROWS or not 0 < nominated.sum() <= len(rows.y) / 3:
        return posterior, np.array([], int)
    rest = infer(_keep(rows, ~nominated))
    suspect = np.zeros(len(rows.y), bool)
    for row in np.flatnonzero(nominated).tolist():
        suspect[row] = _odds_of_error(rest, rows, row, dome, repeated[row]) > SUSPECT_ODDS
    if suspect.any():
        posterior = rest if (suspect == nominated).all() else infer(_keep(rows, ~suspect))
    return posterior, np.flatnonzero(suspect)


def _keep(rows: Samples, kept: np.ndarray) -> Samples:
    """The blocks keep their numbers, even if one is left empty."""
    rest = Samples.of(
        *(each[kept] for each in (rows.X, rows.y, rows.weights, rows.block, rows.replicate_sd, rows.edge))
    )
    return replace(rest, block=rows.block[kept], block_labels=rows.block_labels)


def _odds_of_error(rest: MixturePosterior, rows: Samples, row: int, dome: float, repeated: bool) -> float:
    x, y = rows.X[row], rows.y[row]
    real, *slipped = rest.density(x, y / np.r_[1, SLIPS], rows.block[row], rows.edge[row])
    error = np.sum(SLIP_CHANCES * slipped / SLIPS)
    miss = y - rest.mean(x[None])[0]
    # A culture can fail outright, so a poor result stands unless its own replicates or a slipped digit say otherwise.
    if repeated or miss * (dome or 1) > 0:
        error += WILD_CHANCE / max(abs(miss), rest.data.width)
    return float(error / max(real, 1e-200 / rest.data.width))


def _beyond_a_gap(y: np.ndarray) -> np.ndarray:
    """The few highest or lowest values, if the gap to the others is wider than the others' whole range."""
    found = np.zeros(len(y), bool)
    for values in (y, -y):
        ordered = np.sort(values)
        for few in range(1, min(2 + len(y) // 15, len(y) - 3) + 1):
            if ordered[-few] - ordered[-few - 1] > ordered[-few - 1] - ordered[0] > 0:
                found |= values >= ordered[-few]
    return found


def _repeats(rows: Samples) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Per row: whether its recipe was repeated, whether a repeat bears it out, and whether all are far from it."""
    recipe = np.unique(rows.X, axis=0, return_inverse=True)[1]
    nearest = np.full(len(rows.y), np.inf)
    order = np.lexsort((rows.y, recipe))
    gaps = np.where(np.diff(recipe[order]) == 0, np.diff(rows.y[order]), np.inf)
    nearest[order] = np.minimum(np.r_[gaps, np.inf], np.r_[np.inf, gaps])
    repeated = np.isfinite(nearest)
    distance = np.abs(rows.y - np.median(rows.y))
    far = nearest > 4 * np.median(distance)
    return repeated, nearest < 0.5 * distance, repeated & far
