"""The feed schedule for one run that would show the feed's effect."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from fermpilot._numbers import positive
from fermpilot.dynamics.batches.columns import Columns
from fermpilot.dynamics.batches.limits import checked_limits
from fermpilot.dynamics.batches.summary import TrainingSummary
from fermpilot.notes import Note

STEP_SHARE = 0.3  # of the usual feed, down and up
_STEPS, _ASSAYS_PER_STEP = 4, 4


class FeedTrial(NamedTuple):
    schedule: pd.DataFrame  # time_h and the feed, which holds until the next row; it starts when feeding usually does
    note: Note


def plan_trial(
    columns: Columns, summary: TrainingSummary, feed_limits: tuple[float, float] | None, max_move: float | None
) -> FeedTrial:
    """Long steps around the usual feed. The first is down, since only hungry cells show a feed's effect."""
    (low, high, max_move), feed = trial_limits(feed_limits, max_move), columns.inputs[0]
    times = np.arange(summary.feed_start_h, summary.duration_h, summary.step_h)
    usual = summary.typical_inputs(times)[:, 0]
    if feed in columns.boluses:
        times, usual = times[usual > 0], summary.step_h * usual[usual > 0]
    levels = np.take([1 - STEP_SHARE, 1 + STEP_SHARE], np.arange(len(times)) * _STEPS // len(times) % 2)
    feeds = np.clip([float(f"{value:.2g}") for value in levels * np.clip(usual, low, high)], low, high)
    for i in range(1, len(feeds)):
        feeds[i] = np.clip(feeds[i], feeds[i - 1] - max_move, feeds[i - 1] + max_move)
    every_h = (summary.duration_h - times[0]) / (_STEPS * _ASSAYS_PER_STEP)
    text = (
        f"To show the effect of {feed}, make one run that steps it {STEP_SHARE:.0%} below and above the usual, between "
        f"{feeds.min():.3g} and {feeds.max():.3g}. Assay about every {every_h:.2g} h, and add the run to the table."
    )
    return FeedTrial(pd.DataFrame({"time_h": times, feed: feeds}), Note("feed_trial", text))


def trial_limits(limits: tuple[float, float] | None, max_move: float | None) -> tuple[float, float, float]:
    """The lowest and highest feed and the largest move, each unbounded unless given."""
    low, high = (0.0, np.inf) if limits is None else checked_limits(limits)
    return low, high, np.inf if max_move is None else positive(max_move, "The largest move")
