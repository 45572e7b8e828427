"""Signs that more feed would do harm: substrate that is left unused, and growth that does not follow the feed."""

from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from fermpilot.control.history import History
from fermpilot.control.move import Estimate

if TYPE_CHECKING:
    from fermpilot.dynamics.model import Model

UNUSED_SHARE = 0.1  # of the highest substrate ever assayed
RISE_SHARE = 0.025
RISE_HOLDS_H = 24.0  # an assay that shows a rise counts this long, unless a newer one comes
LINGER_HOLDS_H = 4.0  # shorter, because growing cells may soon finish what they have been slow to use
NIGHT_H = 12.0

SUSPICIOUS_LAG = 3.0
WITHHELD = 0.05  # of the feed's range, while assays keep falling short of their forecasts
BEHIND = 0.995
STALLED_LOSS = 0.2  # of the growth that the feed should have brought
RECOVERED_LOSS = 0.12
CLOSE = 0.05
LOSS_SDS = 1.5
SURPRISE_SDS = 3.5


class SubstrateAssays:
    """Judges assays of the substrate, in any unit. `highest` is the most that past batches showed."""

    def __init__(self, limit: float | None, highest: float) -> None:
        self._limit, self._highest = limit, highest
        self.values: dict[float, float] = {}

    def warning(self, now_h: float) -> str | None:
        assays = sorted(assay for assay in self.values.items() if assay[0] <= now_h)
        if not assays or now_h - assays[-1][0] > RISE_HOLDS_H:
            return None
        *earlier, (time_h, latest) = assays
        found = f"The substrate was {latest:.3g} at {time_h:.4g} h"
        if self._limit is not None:
            return f"{found}, above its limit of {self._limit:g}." if latest > self._limit else None
        scale = max(self._highest, *(value for _, value in assays))
        if latest <= UNUSED_SHARE * scale:
            return None
        if earlier:
            (previous_h, previous), lowest = earlier[-1], min(value for _, value in earlier)
            if latest > lowest + RISE_SHARE * scale:
                return f"{found}, up from {lowest:.3g}: it is piling up."
            if (previous - latest) / (time_h - previous_h) * NIGHT_H > latest:
                return None
        return f"{found}: the cells have not used what they have." if now_h - time_h <= LINGER_HOLDS_H else None


class Shortfall(NamedTuple):
    """Over the last 3, 4, 5, … assays: the share of the feed's growth that is lost, its SD, and whether
    a small loss there can be believed."""

    loss: np.ndarray
    sd: np.ndarray
    credible: np.ndarray
    surprise: float  # of the last assay, in SDs of a forecast from when the batch was last on course


class Response:
    """Compares the assays with what the batch would have done, had it stayed as it was when last on course.

    The filter can't do this: it explains a stuck pump as a lower yield, and the controller would answer with more feed.
    From that moment the model runs without assays, and D adds up the growth that the feed brings it. The slope of
    (model − assay) against D is the share of that growth that is lost. A mere shift of level has no slope.
    """

    def __init__(self, model: "Model", history: History, feed_limits: tuple[float, float]) -> None:
        self._model, self._history = model, history
        self._wary_feed = feed_limits[1] - WITHHELD * (feed_limits[1] - feed_limits[0])
        self._stalled_from_h: float | None = None

    def check(self, now_h: float, estimate: Estimate, setpoint: float) -> tuple[float, str | None]:
        """The highest feed that the response justifies, and a warning that stays until growth is seen again."""
        belief = self._history.belief(now_h)
        suspicious = belief.lag > SUSPICIOUS_LAG
        if self._stalled_from_h is not None:
            if estimate.high >= setpoint or _recovered(self._shortfall(self._stalled_from_h, now_h)):
                self._stalled_from_h = None
        # Where feedback still holds the set point, the model's errors are no stall.
        elif suspicious and estimate.high < BEHIND * setpoint and _stalled(self._shortfall(belief.on_course_h, now_h)):
            self._stalled_from_h = belief.on_course_h
        if self._stalled_from_h is None:
            return max(self._wary_feed, self._history.feed_before_move(now_h)) if suspicious else np.inf, None
        healthy = max(self._history.feed_before_move(self._stalled_from_h), self._history.usual_feed(now_h))
        return min(healthy, self._wary_feed, self._history.feed_before_move(now_h)), (
            f"Since {self._stalled_from_h:.4g} h the biomass has grown much less than its feed should make it. "
            "Check the pump, the feed line and the culture."
        )

    def _shortfall(self, from_h: float, now_h: float) -> Shortfall | None:
        history, output = self._history, self._model.columns.output
        start, set_aside = history.belief(from_h), history.belief(now_h).set_aside
        fed, starved, inputs = start.filter.copy(), start.filter.copy(), start.inputs
        rows = []
        for entry in history.entries(from_h, now_h):
            history.advanced(fed, entry.time_h, inputs)
            history.advanced(starved, entry.time_h, (0.0, *inputs[1:]))
            inputs = history.belief(entry.time_h).inputs
            if output in entry.readings and entry.time_h not in set_aside:
                rows.append((entry.readings[output], *fed.expected(output), fed.biomass - starved.biomass))
                starved = fed.copy()
        if len(rows) < 3:
            return None
        assays, expected, spread, brought = np.array(rows[::-1]).T
        counts, missing, due = np.arange(1, len(rows) + 1), expected - assays, brought - brought.cumsum()
        noise = float(self._model.assay_sd(expected[0]))
        squares = np.maximum((due**2).cumsum() - due.cumsum() ** 2 / counts, (1e-3 * noise) ** 2)
        loss = ((due * missing).cumsum() - due.cumsum() * missing.cumsum() / counts) / squares
        # A starved culture settles far below the model's, and then the gap stops growing though nothing is mended.
        credible = (assays[0] > assays) | (missing[0] < CLOSE * expected[0])
        return Shortfall(loss[2:], noise / np.sqrt(squares[2:]), credible[2:], missing[0] / spread[0])


def _stalled(shortfall: Shortfall | None) -> bool:
    if shortfall is None or shortfall.surprise < SURPRISE_SDS:
        return False
    return bool(np.any(shortfall.loss > STALLED_LOSS + LOSS_SDS * shortfall.sd))


def _recovered(shortfall: Shortfall | None) -> bool:
    if shortfall is None:
        return True
    loss, sd, credible, surprise = shortfall
    telling = np.flatnonzero(sd < STALLED_LOSS / 3)[:1]
    return surprise < 1 or bool(np.any((loss[telling] < RECOVERED_LOSS) & credible[telling]))
