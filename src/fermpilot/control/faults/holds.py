"""Each reason not to raise the feed. Every hold comes with its alarm."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from fermpilot.control.batch_log import LIKELY, BatchLog
from fermpilot.control.faults.causes import Cause, Hypothesis
from fermpilot.control.faults.levels import Levels
from fermpilot.control.move import ActiveConstraint, Alarm, Move
from fermpilot.control.mpc.reach import NEAR_ENOUGH
from fermpilot.control.mpc.usual import ABOVE_USUAL, UsualBatch
from fermpilot.control.settings import ControlSettings
from fermpilot.dynamics.filtering.filter import Filter
from fermpilot.dynamics.model import Model

STALLED, SEVERE = 0.2, 0.5  # shares of the growth that the feed should bring
BACKED_OFF = 0.8  # of the feed's range under an alarm, and of the reference feed for a culture that counts as fed
PILE = 0.3  # of the biomass: what the substrate beyond the usual could make
PUMP_TOLERANCE = 0.2  # of the move, or of a tenth of the highest feed if that is more

_CAUSES: dict[Cause, str] = {
    "not delivered": "the feed does not arrive",
    "not consumed": "the cells don't consume the feed",
    "decline": "the cells are in decline",
}


class Hold(NamedTuple):
    limit: ActiveConstraint
    ceiling: float
    alarm: Alarm


class Holds:
    def __init__(self, model: Model, log: BatchLog, settings: ControlSettings, usual: UsualBatch) -> None:
        self._model, self._log, self._settings, self._usual = model, log, settings, usual
        self._pool = np.flatnonzero(model.structure.weights_of("substrate")[0]).tolist()  # its place, if there is one
        self.levels = Levels(model, settings, usual)

    def at(self, now: float, hypotheses: list[Hypothesis], before: float, behind: float) -> Iterator[Hold]:
        """`before` is the feed in force. The biomass is surely `behind` its set point by this share."""
        for name, drawn_h in self._log.snapshot(now).doubted.items():
            text = f"The {name} at {drawn_h:.4g} h is in doubt, and bad news if it is right. Assay it again."
            if now - drawn_h <= self._model.summary.assay_interval_h:
                yield Hold("doubt", before, Alarm("doubt", f"{text} Until then the feed is not raised."))
            else:  # held for a whole night, a feed that should rise would starve the cells
                ceiling = max(before, float(self._log.course.reference(now)))
                yield Hold("doubt", ceiling, Alarm("doubt", f"{text} The feed is not raised above its reference."))
        for name, assays in self.levels.assays.items():
            yield from self._assayed(name, now, hypotheses, before, behind) if assays else ()
        if before > 0 and self._piles_up(now, hypotheses[0].filter):
            yield Hold("substrate", before, Alarm("substrate", "By the model, substrate is piling up. Assay it."))
        if behind > 0:
            yield from self._no_response(now, hypotheses, before)
        if behind > NEAR_ENOUGH:
            yield from self._no_growth(now, before)

    def pump(self, last: Move, now: float, before: float, lowest_cap: float) -> Iterator[Alarm]:
        """An alarm if the feed since the `last` move was far from it, and no cap explains that."""
        slack = PUMP_TOLERANCE * max(last.feed, self._settings.feed_limits[1] / 10)
        if now > last.time_h and not self._log.course.dosed:
            for actual in self._log.mean_feed(last.time_h, now), before:
                if not min(last.feed, lowest_cap) - slack <= actual <= last.feed + slack:
                    yield Alarm("pump", f"The feed was {actual:.4g}, though {last.feed:.4g} was asked for.")
                    return

    def _assayed(
        self, name: str, now: float, hypotheses: list[Hypothesis], before: float, behind: float
    ) -> Iterator[Hold]:
        # Overflow that past batches had too is left alone while the batch is on course.
        if behind > NEAR_ENOUGH and (hours := self.levels.overflowing(name, now)):
            # It is cut once. A by-product that the cells never take back would otherwise starve them.
            if feed := max(self._log.feed_from(math.nextafter(hour, 0)) for hour in hours):
                level = self.levels.assays[name][hours[0]]
                text = f"The {name} stays at {level:.3g} with no substrate left: the feed overflows, so it is cut."
                yield Hold("overflow", min(before, BACKED_OFF * feed), Alarm("overflow", text))
        elif text := self.levels.left_over(name, now, hypotheses):
            code: ActiveConstraint = "substrate" if name == self.levels.substrate else "overflow"
            yield Hold(code, before, Alarm(code, text))

    def _piles_up(self, now: float, filter: Filter) -> bool:
        """By most members of the model. A recent assay outranks their guess."""
        pools = [state[place] / state[0] for state in filter.means.tolist() for place in self._pool]
        assayed = self.levels.assays[self.levels.substrate]
        if max(pools, default=0) < PILE or any(0 <= now - hour <= self._usual.gap_h for hour in assayed):
            return False
        allowed = PILE + ABOVE_USUAL * self._usual.unused(np.array([now]))[:, 0] / filter.means[:, 0]
        return bool(np.count_nonzero(np.array(pools) > allowed) > 0.75 * len(pools))

    def _no_response(self, now: float, hypotheses: list[Hypothesis], before: float) -> Iterator[Hold]:
        """A fault counts while it takes a good part of the growth that the feed should bring."""
        faults = [each for each in hypotheses if each.cause]
        if sum(each.probability for each in faults) <= LIKELY:
            return
        missing = {each.cause: self._missing(each, now, before) for each in faults[::-1]}
        faults = [each for each in faults if missing[each.cause] > STALLED]
        chances = {cause: sum(each.probability for each in faults if each.cause == cause) for cause in _CAUSES}
        if sum(chances.values()) <= LIKELY:
            return
        (lowest, highest), since_h = self._settings.feed_limits, faults[0].since_h
        ceiling = min(before, lowest + BACKED_OFF * (highest - lowest))
        if missing[faults[0].cause] > SEVERE:
            # Not all the way back: a pump that stuck at that rate would then seem to work.
            feeds = [self._log.feed_from(entry.time_h) for entry in self._log.entries(since_h, now)] or [before]
            ceiling = min(ceiling, (feeds[0] + max(feeds)) / 2)
        likely = sorted((cause for cause in chances if chances[cause] > 0.1), key=lambda cause: -chances[cause])
        text = (
            f"Since {since_h:.4g} h the biomass has grown much less than its feed should make it. Most likely "
            f"{', or '.join(f'{_CAUSES[cause]} ({chances[cause]:.0%})' for cause in likely)}. "
            "Check the pump, the feed line and the culture."
        )
        yield Hold("no response", ceiling, Alarm("no_response", text))

    def _missing(self, fault: Hypothesis, now: float, feed: float) -> float:
        structure, course = self._model.structure, self._log.course
        edges = now + np.array([0, self._model.summary.horizon_h / 2])
        horizon, biomass = course.horizon(edges, self._log.snapshot(now).inputs), structure.weights_of("biomass")
        feed = max(feed, BACKED_OFF * course.reference(now)) if fault.cause != "not consumed" else feed
        faulty, fed, unfed = (
            structure.rollout(means, horizon, np.array([given]), biomass[:, None])[0].mean()
            for means, given in ((fault.filter.means, feed), (fault.mended, feed), (fault.mended, 0.0))
        )
        return float((fed - faulty) / max(fed - unfed, self._model.assay_sd(fed)))

    def _no_growth(self, now: float, before: float) -> Iterator[Hold]:
        """Well-fed cells whose assays fall, whatever the model expects.

        Level ones count too, unless the cells may just be hungry: past batches have shown the feed's effect, some
        bore clearly more of it, and it has not been raised yet.
        """
        snapshot, summary = self._log.snapshot(now), self._model.summary
        assays = [each for each in snapshot.assays if each[0] not in snapshot.set_aside]
        count = max(sum(hour >= assays[-1][0] - summary.duration_h / 8 for hour, _ in assays), 3)
        if len(assays) < count:
            return
        hours, values = np.transpose(assays[-count:])
        spans = hours - hours.mean()
        rise_sds = spans @ values / (math.sqrt(spans @ spans) * self._model.assay_sd(values.mean()))
        feeds = [self._log.feed_from(math.nextafter(hour, 0)) for hour in (hours[1], hours[-1])]
        borne = self._usual.specific_feed(hours[-1:])[0] * summary.typical_output(hours[-1])
        may_be_hungry = self._model.feed_effect_proven and feeds[1] <= min(feeds[0], BACKED_OFF * borne)
        if rise_sds > (-1.0 if may_be_hungry else 0.5):
            return
        reference = self._log.course.reference(np.linspace(hours[0], hours[-1], 8)).mean()
        if self._log.mean_feed(hours[0], hours[-1]) > BACKED_OFF * reference:
            text = f"The assays since {hours[0]:.4g} h show no growth from the feed already given, so none is added."
            yield Hold("no growth", before, Alarm("no_growth", f"{text} Assay the substrate, and check the culture."))
