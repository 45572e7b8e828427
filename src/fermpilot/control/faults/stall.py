"""Growth that does not follow the feed: a stuck pump, a blocked line or a failing culture."""

import math
from typing import NamedTuple

import numpy as np

from fermpilot.control.batch_log import BatchLog
from fermpilot.control.move import Estimate
from fermpilot.dynamics.model import Model

SUSPICIOUS_LAG = 3.0
INNOVATION_SDS = 3.5
BEHIND = 0.995  # of the set point

# Shares of the growth that the feed should have brought.
RECOVERED_LOSS, STALLED_LOSS, SEVERE_LOSS = 0.12, 0.2, 0.5
LOSS_SDS = 1.5
TELLING_SD = 0.07

# The share of the feed's range that may be used under suspicion, and under an alarm.
WARY_RANGE, ALARMED_RANGE = 0.9, 0.8


class Shortfall(NamedTuple):
    """The share of growth that is lost over the last 3, 4, 5, … assays, and its SD."""

    loss: np.ndarray
    sd: np.ndarray
    innovation: float  # of the last assay, in SDs of a forecast from when the batch was last on course

    @property
    def stalled(self) -> bool:
        return self.innovation > INNOVATION_SDS and bool(np.any(self.loss > STALLED_LOSS + LOSS_SDS * self.sd))

    @property
    def recent_loss(self) -> float:
        """Over the fewest assays that can tell, or else over all."""
        return float(self.loss[min(int(np.sum(self.sd > TELLING_SD)), len(self.sd) - 1)])


class StallDetector:
    """Compares the assays with what the batch would have done, had it stayed as it was when last on course.

    The filter can't do this: it explains a stuck pump as a lower yield, and the controller would answer with more feed.
    From that moment the model runs without assays, and D adds up the growth that the feed brings it. The slope of
    the missing biomass against D is the share of that growth that is lost. A mere shift of level has no slope.
    """

    def __init__(self, model: Model, log: BatchLog, feed_limits: tuple[float, float]) -> None:
        self._model, self._log, (lowest, highest) = model, log, feed_limits
        self._wary_feed, self._alarmed_feed = (
            lowest + share * (highest - lowest) for share in (WARY_RANGE, ALARMED_RANGE)
        )
        self._highest = highest
        self._stalled_from_h: float | None = None
        self._retreat_feed = math.inf  # set once in an alarm, if its loss is severe

    def check(self, now_h: float, before: float, estimate: Estimate, setpoint: float) -> tuple[float, str | None]:
        """The highest feed that the response justifies, and a warning that stays until growth is seen again."""
        snapshot, shortfall = self._log.snapshot(now_h), None
        suspicious, behind = snapshot.bias.lag > SUSPICIOUS_LAG, estimate.high < BEHIND * setpoint
        # Where feedback still holds the set point, the model's errors are no stall.
        if self._stalled_from_h is not None:
            shortfall = self._shortfall(self._stalled_from_h, now_h) if estimate.high < setpoint else None
            if not shortfall or shortfall.innovation < 1 or shortfall.recent_loss < RECOVERED_LOSS:
                self._stalled_from_h, self._retreat_feed = None, math.inf
        elif suspicious and behind:
            shortfall = self._shortfall(snapshot.on_course_h, now_h)
            if shortfall and shortfall.stalled and shortfall.recent_loss >= RECOVERED_LOSS:
                self._stalled_from_h = snapshot.on_course_h
        if self._stalled_from_h is None or shortfall is None:
            if not suspicious:
                return math.inf, None
            halfway = self._halfway(snapshot.on_course_h, self._highest) if behind else math.inf
            return max(min(self._wary_feed, halfway), before), None
        if shortfall.recent_loss > SEVERE_LOSS and self._retreat_feed == math.inf:
            # Not all the way back: a pump that stuck at that rate would then seem to work.
            self._retreat_feed = min(before, self._halfway(self._stalled_from_h, before))
        return min(self._alarmed_feed, self._retreat_feed), (
            f"Since {self._stalled_from_h:.4g} h the biomass has grown much less than its feed should make it. "
            "Check the pump, the feed line and the culture."
        )

    def _halfway(self, on_course_h: float, feed: float) -> float:
        """Between `feed` and the one that was set when the batch was last on course."""
        trusted = self._log.snapshot(on_course_h).inputs[0]
        return feed if trusted is None else (trusted + feed) / 2

    def _shortfall(self, from_h: float, now_h: float) -> Shortfall | None:
        log, output = self._log, self._model.columns.output
        start, latest = log.snapshot(from_h), log.snapshot(now_h)
        fed, starved, inputs = start.filter.copy(), start.filter.copy(), start.inputs
        rows = []
        for entry in log.entries(from_h, now_h):
            log.advanced(fed, entry.time_h, inputs)
            log.advanced(starved, entry.time_h, (0.0, *inputs[1:]))
            inputs = log.snapshot(entry.time_h).inputs
            if output in entry.readings and entry.time_h not in latest.set_aside:
                rows.append((entry.readings[output], *fed.expected(output), starved.biomass))
                starved = fed.copy()
        if len(rows) < 3:
            return None
        assays, expected, spread, unfed = np.array(rows).T
        # Each interval starts from its assay, since fewer cells also lose less to decay.
        brought, kept = (expected - unfed)[1:], unfed[1:] / np.maximum(expected[:-1], spread[:-1])
        lost = kept * assays[:-1] + brought - assays[1:]
        due, missing = (np.append(0, steps[::-1].cumsum()) for steps in (brought, lost))
        counts, extra = np.arange(1, len(rows) + 1), latest.extra_noise.extra_sd(expected[-1])
        noise = math.hypot(self._model.assay_sd(expected[-1]), extra)
        squares = np.maximum((due**2).cumsum() - due.cumsum() ** 2 / counts, (1e-3 * noise) ** 2)
        loss = ((due * missing).cumsum() - due.cumsum() * missing.cumsum() / counts) / squares
        innovation = (expected[-1] - assays[-1]) / math.hypot(spread[-1], extra)
        return Shortfall(loss[2:], noise / np.sqrt(squares[2:]), innovation)
