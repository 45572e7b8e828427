"""What the assays of the substrate and the by-products say by themselves. They outrank the model's guess."""

import math
from itertools import takewhile

from fermpilot.control.batch_log import pooled
from fermpilot.control.faults.causes import Hypothesis
from fermpilot.control.mpc.usual import UsualBatch
from fermpilot.control.settings import ControlSettings
from fermpilot.dynamics.model import Model

TRACE, HIGH = 0.1, 0.4  # of the highest level ever assayed
STAYS = 0.8  # of the assay before
DAY_H = 24.0


class Levels:
    def __init__(self, model: Model, settings: ControlSettings, usual: UsualBatch) -> None:
        self._model, self._settings, self._usual = model, settings, usual
        self.substrate = model.columns.substrate or "substrate"
        self.assays: dict[str, dict[float, float]] = {name: {} for name in (self.substrate, *model.columns.byproducts)}

    def highest(self, name: str) -> float:
        """In this batch and in past ones."""
        return max([self._model.summary.reading_ranges.get(name, (0.0, 0.0))[1], *self.assays[name].values()])

    def newest(self, name: str, now: float) -> tuple[float, float] | None:
        """Its time and its level, unless it is over a day old."""
        return max((each for each in self.assays[name].items() if 0 <= now - each[0] <= DAY_H), default=None)

    def left_over(self, name: str, now: float, hypotheses: list[Hypothesis]) -> str:
        """Whether the newest assay is over its limit or, with none given, above the usual and not on its way down."""
        if (newest := self.newest(name, now)) is None:
            return ""
        (drawn_h, level), settings, is_substrate = newest, self._settings, name == self.substrate
        found = f"The {name} was {level:.3g} at {drawn_h:.4g} h"
        limit = settings.limits.get(name, settings.substrate_limit if is_substrate else None)
        most = max(TRACE * self.highest(name), self._usual.most(name, drawn_h)) if limit is None else limit
        # By the time that the next assay is due, the model may know that it has been used up.
        if level <= most or (self._is_old(name, now - drawn_h) and pooled(hypotheses, name)[0] <= most):
            return ""
        if limit is not None:
            return f"{found}, above its limit of {limit:g}."
        earlier = sorted(each for each in self.assays[name].items() if each[0] < drawn_h)
        if not is_substrate:
            noise = self._model.structure.assay_sd(level, self._model.measured.index(name))
            rises = not earlier or level > earlier[-1][1] + noise
            return f"{found}: the feed overflows into it." if rises and not self._is_old(name, now - drawn_h) else ""
        if name == settings.controlled:
            return ""
        if earlier and (earlier[-1][1] - level) / (drawn_h - earlier[-1][0]) * DAY_H / 2 > level:
            return ""
        if any(level > value for _, value in earlier):
            return f"{found}: it is piling up."
        # The medium's own charge, which growing cells may soon finish.
        return f"{found}: the cells have not used what they have." if now - drawn_h <= DAY_H / 6 else ""

    def overflowing(self, name: str, now: float) -> list[float]:
        """If a by-product stays high with no substrate left, the hours of its last high assays: the feed makes it."""
        if name == self.substrate or (newest := self.newest(name, now)) is None:
            return []
        (drawn_h, level), trace = newest, TRACE * self.highest(self.substrate)
        before_h = max((hour for hour in self.assays[name] if hour < drawn_h), default=drawn_h)
        is_spent = all(self.assays[self.substrate].get(hour, math.inf) <= trace for hour in (before_h, drawn_h))
        if not is_spent or level <= STAYS * self.assays[name][before_h] or self._is_old(name, now - drawn_h):
            return []
        hours = sorted((hour for hour in self.assays[name] if hour <= drawn_h), reverse=True)
        return list(takewhile(lambda hour: self.assays[name][hour] > HIGH * self.highest(name), hours))

    def _is_old(self, name: str, age_h: float) -> bool:
        return name in self._model.measured and age_h > self._model.summary.assay_interval_h
