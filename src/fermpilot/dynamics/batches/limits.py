"""Feed limits, and values so far from a model's batches that they can only be in another unit."""

from typing import Any

import numpy as np

from fermpilot._numbers import finite
from fermpilot.dynamics.batches.batch import Batch
from fermpilot.dynamics.batches.columns import Columns
from fermpilot.dynamics.batches.summary import TrainingSummary
from fermpilot.errors import InputError

OTHER_UNIT = 50  # times beyond the training batches; minutes for hours make it 60


def checked_limits(feed_limits: Any) -> tuple[float, float]:
    try:
        lowest, highest = feed_limits
    except (TypeError, ValueError):
        raise InputError(f"feed_limits needs the lowest and the highest feed, not {feed_limits!r}.") from None
    if finite(lowest, "The lowest feed") < 0:
        raise InputError(f"The lowest feed must be 0 or more, not {lowest}.")
    if lowest >= finite(highest, "The highest feed"):
        raise InputError(f"The lowest feed, {lowest}, must be under the highest, {highest}.")
    return float(lowest), float(highest)


def refuse_other_unit(what: str, value: float, seen: tuple[float, float]) -> None:
    lowest, highest = seen
    if 0 < OTHER_UNIT * highest < value or 0 < value < lowest / OTHER_UNIT:
        raise InputError(
            f"{what} is {value:.4g}, but the model's batches had {lowest:.4g} to {highest:.4g}. Check its unit."
        )


def check_units(batch: Batch, columns: Columns, summary: TrainingSummary) -> None:
    """By medians, so that one typo is left to the filter, which queries it."""
    feed, feeds, assays = columns.inputs[0], batch.inputs[0].values, batch.assays.values
    if not columns.dosed and len(fed := feeds[feeds > 0]):
        refuse_other_unit(f"This batch's usual {feed}", float(np.median(fed)), (0, summary.input_ranges[feed][1]))
    if len(assays) > 2:
        refuse_other_unit(f"This batch's usual {columns.output}", float(np.median(assays)), summary.output_range)
