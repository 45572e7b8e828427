"""The LS-SVM that learns what the mass balance misses, as a specific growth rate over time and conditions."""

from itertools import pairwise
from typing import NamedTuple

import numpy as np

from fermpilot.dynamics.balance import MassBalance
from fermpilot.dynamics.balance_layout import LOSS, MAX_CENTRES, PARAMETERS, YIELD, position
from fermpilot.dynamics.filter import Filter
from fermpilot.dynamics.scoring import Prior
from fermpilot.dynamics.timeline import Timeline
from fermpilot.dynamics.training import Training
from fermpilot.models.lssvm.regressor import LSSVM

_OWN = slice(YIELD, LOSS + 1)
_WIDTHS = (0.35, 1.0)  # narrower kernels leave gaps between so few centres, and wider ones can't be told apart


class MissedRates(NamedTuple):
    features: np.ndarray  # time and the inputs after the first: the feed's gain can't be learned wrongly
    rates: np.ndarray
    weights: np.ndarray
    batches: np.ndarray


def missed_rates(balance: MassBalance, training: Training) -> MissedRates:
    """A row for each gap between two assays."""
    timelines = training.timelines(balance.measured, balance.step_h)
    parts = [_gaps(training.start(balance), timeline) for timeline in timelines]
    rows = np.array([row for part in parts for row in part])
    weights = np.minimum(rows[:, -1], np.quantile(rows[:, -1], 0.8))
    batches = np.repeat(np.arange(len(parts)), [len(part) for part in parts])
    return MissedRates(rows[:, :-2], rows[:, -2], weights / weights.mean(), batches)


def _gaps(known: Filter, timeline: Timeline) -> list[list[float]]:
    """The filter's path against the balance's, with the batch's own differences held at their mean.

    Left free, they would drift to soak up the very pattern that is to be learned.
    """
    is_assay = ~np.isnan(timeline.readings[:, 0])
    states = [(row, known.copy()) for row in known.follow(timeline) if is_assay[row]]
    own = np.mean([state.mean[_OWN] for _, state in states[len(states) // 3 :]], axis=0)
    rows = []
    for (first, before), (last, after) in pairwise(states):
        start_h, span_h = before.time_h, after.time_h - before.time_h
        if span_h > 0:
            ahead, biomass_hours = before.copy(), 0.0
            ahead.mean[_OWN] = own
            for row in range(first + 1, last + 1):
                biomass, time_h = ahead.biomass, ahead.time_h
                ahead.advance(timeline.times[row], timeline.inputs[row])
                biomass_hours += (biomass + ahead.biomass) / 2 * (ahead.time_h - time_h)
            others = timeline.inputs[first + 1 : last + 1, 1:].mean(axis=0)
            rate, sd = (after.biomass - ahead.biomass) / biomass_hours, ahead.expected(known.structure.measured[0])[1]
            rows.append([start_h + span_h / 2, *others, rate, (biomass_hours / sd) ** 2])
    return rows


def learn(missed: MissedRates, seed: int, like: LSSVM | None = None) -> LSSVM:
    """Tuned by the swarm on left-out batches, or with the settings of `like`."""
    groups = missed.batches if len(np.unique(missed.batches)) > 1 else None
    centres = min(6 + 4 * missed.features.shape[1], MAX_CENTRES)

    def fitted(C: float | None, sigma: float | None) -> LSSVM:
        machine = LSSVM(C, sigma, max_centres=centres, seed=seed)
        return machine.fit(missed.features, missed.rates, missed.weights, groups=groups)

    like = like or fitted(None, None)
    return fitted(like.C_, float(np.clip(like.sigma_, *_WIDTHS)))


def with_correction(vector: np.ndarray, machine: LSSVM, missed: MissedRates) -> tuple[np.ndarray, list[Prior]]:
    """The balance's parameters with the machine's expansion written into them, and priors around its weights.

    The balance has bent to soak up part of what it misses, so the weights are then refined together with it.
    """
    vector, expansion = vector.copy(), machine.expansion_
    p, (centres, features) = vector.view(PARAMETERS)[0], expansion.centres.shape
    p["correction_bias"], p["centre_count"] = expansion.bias, centres
    p["centres"][:centres, :features] = expansion.offset + expansion.scale * expansion.centres
    p["inverse_width"][:features] = expansion.inverse_width / expansion.scale * (np.ptp(missed.features, axis=0) > 0)
    p["weights"][:centres] = expansion.weights
    p["feature_low"][:features], p["feature_high"][:features] = missed.features.min(axis=0), missed.features.max(axis=0)
    sd = 0.8 / max(np.ptp(missed.features[:, 0]), p["step_h"])
    return vector, [
        Prior(position("weights", i), weight, sd, signed=True) for i, weight in enumerate(expansion.weights)
    ]
