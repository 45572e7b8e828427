"""What many simulated batches have in common, gathered in memory that does not grow with their number."""

import math
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from typing import Any

import numpy as np

from fermpilot._numbers import Z_95
from fermpilot.simulation.closed_loop import SimulatedBatch

LEVELS = (0.05, 0.5, 0.95)
BLOCK = 500
FEED_LIMITS = ("minimum feed", "maximum feed", "largest move")


@dataclass(frozen=True)
class Digest:
    """One batch, without its controller's plans. `events` names each limit and alarm that it met."""

    values: dict[str, Any]  # each is a figure, or an array over time
    outside: np.ndarray  # the tolerance, at each time
    events: frozenset[str]


@dataclass(frozen=True)
class Tally:
    """Each of `quantiles` has a row for each of LEVELS. `outside` is the share of batches at each time."""

    batches: int
    quantiles: dict[str, np.ndarray]
    outside: np.ndarray
    counts: Counter[str]

    def chance(self, event: str) -> float:
        return self.counts[event] / self.batches

    def chance_interval(self, event: str) -> tuple[float, float]:
        """Wilson's 95% interval: (k + z²/2 ± z √(k(n − k)/n + z²/4)) / (n + z²)."""
        k, n, z = self.counts[event], self.batches, Z_95
        half = z * math.sqrt(k * (n - k) / n + z * z / 4)
        return max((k + z * z / 2 - half) / (n + z * z), 0.0), min((k + z * z / 2 + half) / (n + z * z), 1.0)


def digest(run: SimulatedBatch, tolerance: float, judged_from_h: float) -> Digest:
    error, judged = np.abs(run.tracked - run.plant.setpoints), run.times >= judged_from_h
    values = run.true | {
        "assay": run.assays,
        "feed": run.feeds_to_end,
        "rmse": np.sqrt(np.mean(error[judged] ** 2)),
        "largest_error": error[judged].max(),
        "total_feed": run.total_feed,
    }
    limits, ceilings = _feed_limits_met(run), run.plant.control.limits
    # The published law has no guards, so its moves have no alarms.
    alarms = [f"alarm: {alarm.code}" for move in run.moves for alarm in getattr(move, "alarms", ())]
    happened = {"limit": limits, "alarm": alarms, "left": values["largest_error"] > tolerance}
    happened |= {f"over: {name}": run.peak(name) > ceiling for name, ceiling in ceilings.items()}
    events = frozenset([*limits, *alarms, *(event for event, found in happened.items() if found)])
    return Digest(values, error > tolerance, events)


def tally(digests: Iterator[Digest], batches: int) -> Tally:
    """Takes the next `batches` digests. Beyond BLOCK of them, a quantile is the mean of equal blocks' quantiles.

    A band's quantile p of n values is taken at rank p(n + 1), so that on average a share p of new batches lies below
    it. One of a whole batch's figures is taken as counted, so that it agrees with the chances beside it.
    """
    quantiles: dict[str, np.ndarray] = {}
    outside: np.ndarray = np.zeros(1)
    counts: Counter[str] = Counter()
    for size in np.diff(np.linspace(0, batches, math.ceil(batches / BLOCK) + 1).round().astype(int)).tolist():
        block = list(islice(digests, size))
        for name in block[0].values:
            values = np.array([each.values[name] for each in block])
            found = np.quantile(values, LEVELS, axis=0, method="weibull" if values.ndim > 1 else "inverted_cdf")
            quantiles[name] = quantiles.get(name, 0) + found * (size / batches)
        outside = outside + np.sum([each.outside for each in block], axis=0)
        counts.update(event for each in block for event in each.events)
    return Tally(batches, quantiles, outside / batches, counts)


def _feed_limits_met(run: SimulatedBatch) -> list[str]:
    plant = run.plant
    controlled, (lowest, highest) = plant.controlled[:-1], plant.control.feed_limits
    feeds, moves = run.feeds[controlled], np.abs(np.diff(run.feeds, prepend=run.feeds[0]))[controlled]
    room = feeds.min() - lowest, highest - feeds.max(), plant.control.max_move - moves.max()
    return [name for name, left in zip(FEED_LIMITS, room, strict=True) if left < 1e-6 * (highest - lowest)]
