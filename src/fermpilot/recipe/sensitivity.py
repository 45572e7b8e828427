"""Both sensitivity analyses of Peng et al. (2014), for any model."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import pandas as pd

from fermpilot.recipe.fit import Fit
from fermpilot.recipe.space.feasible import Space
from fermpilot.recipe.space.slices import axis, cut

PERTURBATIONS = 30
LEVELS = np.arange(-2, 3)


@dataclass(frozen=True)
class Sensitivity:
    """`table` has a row per numeric factor that varied: its amplitude, S, and its slopes near the centre and the edges.

    `perturbations` (factor, trial, shift, change) and `profiles` (factor, level, value, prediction) are the curves.
    """

    table: pd.DataFrame
    perturbations: pd.DataFrame
    profiles: pd.DataFrame


def sensitivities(fit: Fit, response: str | None = None) -> Sensitivity:
    """The sensitivities of a fitted response, by default the main one."""
    points = fit.runs.points[fit.runs.measured[fit.study.response(response).name].rows]
    return perturb(fit.optimiser.surface(response).mean, fit.study.space, points, fit.study.seed)


def perturb(predict: Callable[[np.ndarray], np.ndarray], space: Space, points: np.ndarray, seed: int) -> Sensitivity:
    """Move one factor at a time away from the mean of the recipes in `points`.

    Near the mean, S = √mean (f(x̄ + ε) − f(x̄))² over 30 shifts ε within ± the factor's SD (the paper's Eq. 6).
    Over the whole range, coded from −2 to 2, a slope is the mean size of the change in f per coded unit.

    Log-scaled factors are averaged and shifted in log10. Categories stay at their most common one, and the other
    parts of a mixture make up its total.
    """
    scaled = space.scaled(points)
    mean, amplitudes = scaled.mean(axis=0), scaled.std(axis=0, ddof=min(1, len(points) - 1))
    base = mean.copy()
    base[space.log] = 10 ** mean[space.log]
    for column in np.flatnonzero(space.categorical).tolist():
        base[column] = np.bincount(points[:, column].astype(int)).argmax()

    rng = np.random.default_rng(seed)
    rows, perturbations, profiles = [], [], []
    for column in np.flatnonzero(~space.categorical & (np.ptp(points, axis=0) > 0)).tolist():
        name, trials = space.names[column], np.arange(PERTURBATIONS)
        # One draw from each thirtieth of the interval, so that luck can't reorder the factors.
        shifts = amplitudes[column] * (2 * (rng.permutation(trials) + rng.random(PERTURBATIONS)) / PERTURBATIONS - 1)
        shifted = base[column] * 10**shifts if space.log[column] else base[column] + shifts
        values = axis(space, column, len(LEVELS))
        predictions = predict(cut(space, base, [column], np.r_[base[column], shifted, values][:, None]))
        changes, profile = predictions[1 : 1 + PERTURBATIONS] - predictions[0], predictions[1 + PERTURBATIONS :]
        slopes = np.abs(np.diff(profile))
        rows.append((name, amplitudes[column], np.sqrt(np.mean(changes**2)), slopes[1:3].mean(), slopes[::3].mean()))
        perturbations += [(name, *each) for each in zip(trials + 1, shifts, changes, strict=True)]
        profiles += [(name, *each) for each in zip(LEVELS, values, profile, strict=True)]
    return Sensitivity(
        pd.DataFrame(rows, columns=["factor", "amplitude", "S", "centre_slope", "edge_slope"]),
        pd.DataFrame(perturbations, columns=["factor", "trial", "shift", "change"]),
        pd.DataFrame(profiles, columns=["factor", "level", "value", "prediction"]),
    )
