"""The feed schedule for one run that would show the feed's effect."""

from itertools import product
from typing import NamedTuple

import numpy as np
import pandas as pd

from fermpilot._numbers import positive
from fermpilot.dynamics.evidence import DECISIVE_GAIN
from fermpilot.dynamics.filter import Filter
from fermpilot.dynamics.limits import checked_limits
from fermpilot.dynamics.record import Record

# Shares of the usual feed, the gentlest first. They go further down than up: only hungry cells show a feed's effect.
_LEVELS = ((0.7, 1.3), (0.5, 1.4), (0.25, 1.4), (0.0, 1.4), (0.0, 0.5))
_STEP_COUNTS = (8, 6, 4, 3)
_ENOUGH = 2 * DECISIVE_GAIN  # the model that plans the run is unproven, and so is its forecast of the gain


class FeedTrial(NamedTuple):
    schedule: pd.DataFrame  # time_h and the feed, which holds until the next row; it starts when feeding usually does
    note: str


def plan_trial(
    start: Filter, record: Record, feed_limits: tuple[float, float] | None = None, max_move: float | None = None
) -> FeedTrial:
    """Steps around the usual feed: the gentlest whose assays would surprise a model that ignores the feed."""
    feed, (_, most) = next(iter(record.input_ranges.items()))
    low, high, max_move = trial_limits(feed_limits, max_move)
    high = most if feed_limits is None else high
    step_h = 2 * record.step_h
    times = np.arange(record.start_h, record.duration_h, step_h)
    usual = record.typical_inputs(times + step_h / 2)
    first = int(np.argmax(usual[:, 0] > 0.05 * usual[:, 0].max()))
    centre = np.clip(usual[first:, 0] if usual[:, 0].any() else np.full(len(times), (low + high) / 2), low, high)
    assay_every = max(round(max(record.assay_interval_h, record.duration_h / 24) / step_h), 1)
    best, best_gain = usual, -np.inf
    for levels, count in product(_LEVELS, _STEP_COUNTS):
        if best_gain >= _ENOUGH and count == _STEP_COUNTS[0]:
            break
        wanted = centre * np.take(levels, np.arange(len(centre)) * count // len(centre) % 2)
        plan = usual.copy()
        plan[first:, 0] = _ramped(np.clip([float(f"{feed:.2g}") for feed in wanted], low, high), max_move)
        if (gain := _surprise(start, plan, usual, step_h, assay_every)) > best_gain:
            best, best_gain = plan, gain
    advice = f"Assay at least every {assay_every * step_h:g} h, and add the run to the table."
    if best_gain < DECISIVE_GAIN:
        advice += " Within these limits the effect may stay hidden: allow a lower feed, or start with less substrate."
    feeds = best[first:, 0]
    note = f"To show the effect of {feed}, make one run that steps it between {feeds.min():.3g} and {feeds.max():.3g}."
    return FeedTrial(pd.DataFrame({"time_h": times[first:], feed: feeds}), f"{note} {advice}")


def trial_limits(limits: tuple[float, float] | None, max_move: float | None) -> tuple[float, float, float]:
    """The lowest and highest feed and the largest move, each unbounded unless given."""
    low, high = (0.0, np.inf) if limits is None else checked_limits(limits)
    return low, high, np.inf if max_move is None else positive(max_move, "The largest move")


def _ramped(wanted: np.ndarray, max_move: float) -> np.ndarray:
    feeds = [wanted[0]]
    for feed in wanted[1:]:
        feeds.append(min(max(feed, feeds[-1] - max_move), feeds[-1] + max_move))
    return np.array(feeds)


def _surprise(start: Filter, plan: np.ndarray, usual: np.ndarray, step_h: float, assay_every: int) -> float:
    """Half the squared errors, in SDs, of a filter that gets the run's assays and assumes the usual feed."""
    blind, total = start.copy(), 0.0
    for step, biomass in enumerate(start.predict(plan, step_h).biomass):
        blind.advance(blind.time_h + step_h, usual[step])
        if step % assay_every == 0:
            error, sd = blind.update(blind.structure.measured[0], biomass)
            total += min((error / sd) ** 2, 16) / 2
    return total
