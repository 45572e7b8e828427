"""Signs that more feed would do harm: substrate that is left unused, and growth that does not follow the feed."""

from typing import TYPE_CHECKING

import numpy as np

from fermpilot.control.history import History

if TYPE_CHECKING:
    from fermpilot.dynamics.model import Model

UNUSED_SHARE = 0.1  # of the highest substrate ever assayed
RISE_SHARE = 0.025
RISE_HOLDS_H = 24.0  # an assay that shows a rise counts this long, unless a newer one comes
LINGER_HOLDS_H = 4.0  # shorter, because growing cells may soon finish what they have been slow to use
NIGHT_H = 12.0

SUSPICIOUS_LAG = 3.0
STALLED_LOSS = 0.25  # of the growth that the feed should have brought
RECOVERED_LOSS = 0.1
CERTAINTY_SDS = 4.0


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


class Response:
    """Compares the assays with what the batch would have done, had it stayed as it was when last on course.

    The filter can't do this: it explains a stuck pump as a lower yield, and the controller would answer with more feed.
    From that moment the model runs without assays, once with the feed and once with none. The difference D is the
    growth that the feed should have brought, and the slope of (model − assay) against D is the share that is lost.
    """

    def __init__(self, model: "Model", history: History) -> None:
        self._model, self._history = model, history
        self._stalled_from_h: float | None = None

    def warning(self, now_h: float, behind: bool) -> str | None:
        """`behind` says that the biomass is under its set point. A warning stays until growth is seen again."""
        belief = self._history.belief(now_h)
        if not behind:
            self._stalled_from_h = None
        elif self._stalled_from_h is not None:
            if self._recovered(self._stalled_from_h, now_h):
                self._stalled_from_h = None
        elif belief.lag > SUSPICIOUS_LAG:
            loss, sd, _ = self._losses(belief.on_course_h, now_h)
            if np.any((loss > STALLED_LOSS) & (loss > CERTAINTY_SDS * sd)):
                self._stalled_from_h = belief.on_course_h
        if self._stalled_from_h is None:
            return None
        return (
            f"Since {self._stalled_from_h:.4g} h the biomass has grown much less than its feed should make it. "
            "Check the pump, the feed line and the culture."
        )

    def _recovered(self, from_h: float, now_h: float) -> bool:
        loss, sd, rise = self._losses(from_h, now_h)
        telling = np.flatnonzero(sd < STALLED_LOSS / 3)
        if len(telling) and loss[telling[0]] < RECOVERED_LOSS and rise[telling[0]] > 0:
            return True
        return not np.any(loss > STALLED_LOSS)  # the assays that showed it have been retracted

    def _losses(self, from_h: float, now_h: float) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The share lost, its SD and the rise of the assays, over the last 3, 4, 5, … assays."""
        history, output = self._history, self._model.columns.output
        start, set_aside = history.belief(from_h), history.belief(now_h).set_aside
        fed, starved, inputs, rows = start.filter.copy(), start.filter.copy(), start.inputs, []
        for entry in history.entries(from_h, now_h):
            history.advanced(fed, entry.time_h, inputs)
            history.advanced(starved, entry.time_h, (0.0, *inputs[1:]))
            inputs = history.belief(entry.time_h).inputs
            if output in entry.readings and entry.time_h not in set_aside:
                rows.append((entry.readings[output], fed.biomass, fed.biomass - starved.biomass))
        if len(rows) < 3:
            return np.empty(0), np.empty(0), np.empty(0)
        assays, expected, due = np.array(rows[::-1]).T
        counts, missing, due = np.arange(1, len(rows) + 1), expected - assays, due - due[0]
        noise = float(self._model.assay_sd(assays[0]))
        spread = np.maximum((due**2).cumsum() - due.cumsum() ** 2 / counts, (1e-3 * noise) ** 2)
        loss = ((due * missing).cumsum() - due.cumsum() * missing.cumsum() / counts) / spread
        return loss[2:], (noise / np.sqrt(spread))[2:], (assays[0] - assays)[2:]
