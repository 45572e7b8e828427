"""The last round: replicates of the best recipe beside a reference, judged on those flasks alone, with no model."""

from dataclasses import dataclass

import numpy as np
from scipy.special import stdtrit

from fermpilot.recipe.factors import Response
from fermpilot.recipe.runs.table import Measurements, Runs
from fermpilot.tables.columns import role_words

BEST_NOTE = "confirm best"
REFERENCE_NOTES = ("confirm control", "confirm earlier best")
MAX_REPLICATES = 50


@dataclass(frozen=True)
class FlaskMean:
    """A mean of `flasks` flasks, or a difference of two means, with its 95% interval."""

    value: float
    low: float
    high: float
    flasks: int


@dataclass(frozen=True)
class Confirmation:
    """`difference` is best minus reference. Both are None if fewer than 2 reference flasks were measured."""

    point: np.ndarray
    best: FlaskMean
    reference: FlaskMean | None
    difference: FlaskMean | None
    against_control: bool
    is_last_round: bool

    def is_better(self, response: Response) -> bool:
        change = self.difference
        return change is not None and min(response.sign * change.low, response.sign * change.high) > 0

    def keeps_bounds(self, response: Response) -> bool:
        return response.bounds[0] <= self.best.value <= response.bounds[1]


def confirmation(runs: Runs, response: str) -> Confirmation | None:
    """The latest round with two or more measured flasks noted "confirm best", by Welch's t interval."""
    measured = runs.measured[response]
    notes = np.char.lower(np.array(role_words(runs.table, "note"), str))[measured.rows]
    rounds = runs.rounds[measured.rows]
    is_reference = np.logical_or(*(np.char.startswith(notes, note) for note in REFERENCE_NOTES))
    is_best = np.char.startswith(notes, BEST_NOTE)
    if not is_best.any():
        return None
    latest = rounds == rounds[is_best].max()
    is_best, is_reference = is_best & latest, is_reference & latest
    if (best := _sample(measured, is_best)) is None:
        return None
    point = runs.points[measured.rows[is_best][0]]
    against_control = bool(np.char.startswith(notes[is_reference], REFERENCE_NOTES[0]).any())
    reference = _sample(measured, is_reference)
    rival, difference = (None, None) if reference is None else (_estimate(reference), _estimate(best, reference))
    return Confirmation(point, _estimate(best), rival, difference, against_control, bool(latest[rounds.argmax()]))


Sample = tuple[float, float, int]  # mean, variance of that mean, flasks


def _sample(measured: Measurements, chosen: np.ndarray) -> Sample | None:
    """Rows may be single flasks, or means with an SD. A mean without its SD can count only once."""
    values, sds = measured.values[chosen], measured.sds[chosen]
    counts = np.where(np.isnan(sds), 1, measured.counts[chosen])
    if (flasks := int(counts.sum())) < 2:
        return None
    mean = float(np.average(values, weights=counts))
    squares = np.sum(counts * (values - mean) ** 2 + (counts - 1) * np.nan_to_num(sds) ** 2)
    return mean, float(squares / (flasks - 1) / flasks), flasks


def _estimate(*samples: Sample) -> FlaskMean:
    """One sample's mean, or the first less the second, with ν = (Σ vᵢ)² / Σ vᵢ²/(nᵢ − 1) degrees of freedom."""
    means, variances, flasks = np.array(samples).T
    value, total = float(means[0] - means[1:].sum()), variances.sum()
    df = 1 / np.sum((variances / total) ** 2 / (flasks - 1)) if total else 1
    margin = float(stdtrit(df, 0.975) * np.sqrt(total))
    return FlaskMean(value, value - margin, value + margin, int(flasks.sum()))
