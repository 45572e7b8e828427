"""The predictive controller as the live loop holds it: told of each record, and unable to bring the loop down."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from fermpilot.control.controller import Controller
from fermpilot.control.move import Estimate
from fermpilot.control.replay import replay
from fermpilot.reactor.journal.records import Assay, Poll, Record, Retraction
from fermpilot.reactor.safety.state import BatchState

# The loop judges these for itself, at every poll.
_OWN_ALARMS = ("pump", "assay", "reference")


class ControllerAdapter:
    def __init__(self, state: BatchState) -> None:
        self.controller = Controller.from_settings(state.run.model, state.run.control)
        self.controller.applied(0.0, None, **state.settings.batch.conditions)
        self.set_aside: dict[float, str] = {}  # why each queried assay is not acted on, by the hour it was drawn
        self.failure = ""
        self._state = state
        self._feeds_told = self._samples_told = 0
        self._assays_told: list[Assay] = []
        self._stepped_h: float | None = None

    @classmethod
    def replayed(cls, state: BatchState) -> "ControllerAdapter":
        """One that judges an assay as the running one will. It has made no moves, so it is much quicker to build."""
        adapter = cls(state)
        with adapter._surviving():
            adapter._tell_readings()
        for assay in state.assays:
            adapter.absorb(assay)
        return adapter

    @property
    def last_good_assay_h(self) -> float:
        drawn = (assay.drawn_h for assay in self._assays_told)
        return max((hour for hour in drawn if hour not in self.set_aside), default=0.0)

    def absorb(self, record: Record) -> None:
        """Call it after the state has absorbed the same record."""
        with self._surviving():
            if isinstance(record, Poll) and not record.error:
                self._tell_readings()
            elif isinstance(record, Assay):
                self._tell_assay(record)
                self._assays_told.append(record)
            elif isinstance(record, Retraction):
                self._retract(record.assay)
            if isinstance(record, Assay | Retraction):
                self.set_aside = self.controller.queries(max(record.time_h, self._state.pump.time_h or 0.0))

    def _tell_readings(self) -> None:
        run, trend = self._state.run, self._state.trend
        feeds, samples = trend.feeds[self._feeds_told :], trend.samples[self._samples_told :]
        self._feeds_told, self._samples_told = len(trend.feeds), len(trend.samples)
        if self._stepped_h is not None:
            # The controller assumed that its move was made, whether or not the pump changed.
            self.controller.applied(self._stepped_h, trend.feeds[-1 - len(feeds)][1])
            self._stepped_h = None
        logged = [(time_h, name, value) for time_h, signals in samples for name, value in signals.items()]
        (feed, *others), assayed = run.model.columns.inputs, (run.substrate, *run.model.assayed)
        replay(
            self.controller,
            inputs=[(since_h, feed, rate) for since_h, rate in feeds] + [row for row in logged if row[1] in others],
            signals=[row for row in logged if row[1] in run.model.measured and row[1] not in assayed],
            assays=[row for row in logged if row[1] in assayed],
        )

    def _tell_assay(self, assay: Assay) -> None:
        hour, values = assay.drawn_h, {"biomass": assay.biomass, **assay.others}
        replay(self.controller, assays=[(hour, name, value) for name, value in values.items()])
        if assay.confirmed:
            self.controller.confirm(hour)

    def _retract(self, number: int) -> None:
        """Another assay of the same sample, which this one had replaced, counts again."""
        for retracted in [assay for assay in self._assays_told if assay.id == number]:
            self._assays_told.remove(retracted)
            hour = retracted.drawn_h
            self.controller.retract(hour)
            for assay in self._assays_told:
                if assay.drawn_h == hour:
                    self._tell_assay(assay)

    def step(self, time_h: float, baseline: float, cap: float | None, why: str) -> dict[str, Any] | None:
        """The move from the feed `baseline`, as part of a decision record. None if there is no usable one."""
        with self._surviving():
            self._stepped_h = time_h
            self.controller.applied(time_h, baseline)
            self.controller.cap(cap, why)
            move = self.controller.step(time_h)
            low, high = self.controller.outlook(move)
            forecast = {"time_h": move.times_h, "feed": move.plan, "biomass": move.forecast, "low": low, "high": high}
            advice = {
                "advice": _finite(move.feed),
                "reason": move.reason,
                "limit": move.limit,
                "estimate": _estimate(move.estimate),
                "forecast": {name: [_finite(value) for value in values] for name, values in forecast.items()},
                "alarms": {alarm.code: str(alarm) for alarm in move.alarms if alarm.code not in _OWN_ALARMS},
            }
            self.set_aside = self.controller.queries(time_h)
            self.failure = ""
            return advice
        return None

    def estimate(self, time_h: float) -> dict[str, float] | None:
        with self._surviving():
            return _estimate(self.controller.estimate(time_h))
        return None

    @contextmanager
    def _surviving(self) -> Iterator[None]:
        try:
            yield
        except Exception as error:  # whatever the model or the solver does, the guards must go on
            self.failure = f"{type(error).__name__}: {error}"


def _estimate(estimate: Estimate) -> dict[str, float]:
    return {"biomass": _finite(estimate.value), "low": _finite(estimate.low), "high": _finite(estimate.high)}


def _finite(value: float) -> float:
    if not math.isfinite(value):
        raise FloatingPointError(f"the result is {value}")
    return float(value)
