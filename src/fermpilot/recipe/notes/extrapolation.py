"""Whether a recipe lies among the runs, or beyond them."""

import numpy as np

from fermpilot._wording import series
from fermpilot.recipe.notes.text import setting
from fermpilot.recipe.runs.table import Runs
from fermpilot.recipe.space.feasible import Space

# A first round's outer levels may stand a little inside the ranges; that much beyond them is no leap.
MARGIN = 0.1
LEVERAGE_RATIO = 1.5


def extrapolations(space: Space, runs: Runs, points: np.ndarray) -> list[str]:
    """For each point, why it is an extrapolation, or "" if it is none.

    A point may be inside every factor's range and still far from the runs. That is hidden extrapolation, found by its
    leverage h = x(XᵀX)⁻¹xᵀ, where X has a row per recipe that was run, exceeding the largest among them.
    """
    tried = np.unique(runs.tried, axis=0)
    low, high = tried.min(axis=0), tried.max(axis=0)
    slack = np.where(space.in_range(points), MARGIN, 1e-9) * (space.scaled(high) - space.scaled(low))
    beyond = (space.scaled(points) < space.scaled(low) - slack) | (space.scaled(points) > space.scaled(high) + slack)
    for column in np.flatnonzero(space.categorical):
        beyond[:, column] = ~np.isin(points[:, column], tried[:, column])
    hidden = _relative_leverage(space.features(tried), space.features(points)) > LEVERAGE_RATIO

    def reason(point: np.ndarray, outside: np.ndarray, is_hidden: bool) -> str:
        parts = [
            f"{factor.name} {setting(factor, point[i])} was never run"
            if factor.is_categorical
            else f"{factor.name} was only run from {low[i]:.12g} to {setting(factor, high[i])}"
            for i, factor in enumerate(space.factors)
            if outside[i]
        ]
        return series(parts, 3) or ("no run came near this combination of settings" if is_hidden else "")

    return [reason(*each) for each in zip(points, beyond, hidden, strict=True)]


def _relative_leverage(tried: np.ndarray, points: np.ndarray) -> np.ndarray:
    """The small ridge makes a step in a direction that the runs never took count as large, and not as infinite."""
    centre, scale = tried.mean(axis=0), np.where(np.ptp(tried, axis=0) > 0, np.ptp(tried, axis=0), 1)
    coded, new = (tried - centre) / scale, (points - centre) / scale
    inverse = np.linalg.inv(coded.T @ coded + 1e-3 * np.eye(coded.shape[1]))
    own, leverage = (1 / len(tried) + np.sum((x @ inverse) * x, axis=1) for x in (coded, new))
    return np.asarray(leverage / own.max())
