"""The alarms of a running batch, and the ceilings that their causes put on the feed."""

import math
from typing import Any

import numpy as np

from fermpilot.control.batch_log import PILED_UP_H, BatchLog
from fermpilot.control.faults.stall import StallDetector
from fermpilot.control.faults.substrate import SubstrateAssays
from fermpilot.control.move import ActiveConstraint, Alarm, Estimate, Move
from fermpilot.control.settings import ControlSettings
from fermpilot.dynamics.filtering.filter import Filter
from fermpilot.dynamics.model import Model

USABLE_MARGIN = 1.2  # the cells' capacity is only an estimate, and the pool takes up a little excess
NEARLY_USED = 0.1  # of a batch's length: the medium's own substrate, once it lasts less, may be topped up
PUMP_TOLERANCE = 0.2  # of the move, or of a tenth of the highest feed if that is more

Ceilings = dict[ActiveConstraint, float]


def uptake_ceiling(state: Any) -> Any:
    """The highest feed that the cells can use, for a filter's state or along its prediction."""
    return np.where(state.excess_h > PILED_UP_H, 1.0, USABLE_MARGIN) * state.usable_feed


class FaultMonitor:
    def __init__(self, model: Model, log: BatchLog, settings: ControlSettings) -> None:
        self._model, self._log, self._small_feed = model, log, settings.feed_limits[1] / 10
        self._stall = StallDetector(model, log, settings.feed_limits)
        self.substrate = SubstrateAssays(
            settings.substrate_limit, model.summary.reading_ranges.get(model.columns.substrate or "", (0.0, 0.0))[1]
        )

    def check(
        self, now: float, filter: Filter, before: float, estimate: Estimate, setpoint: float | None
    ) -> tuple[list[Alarm], Ceilings]:
        """`before` is the feed in force."""
        alarms: list[Alarm] = []
        ceilings: Ceilings = {}
        snapshot, piling, excess_h = self._log.snapshot(now), self.substrate.warning(now), filter.excess_h
        if excess_h > PILED_UP_H:
            usable = filter.usable_feed
            if before > USABLE_MARGIN * usable:
                piling = piling or f"By the model, substrate is piling up: enough for {excess_h:.2g} h is unused."
            running_out = snapshot.first_charge and excess_h < NEARLY_USED * self._model.summary.duration_h
            ceilings["substrate"] = max(before, USABLE_MARGIN * usable) if running_out else before
        if piling:
            ceilings["substrate"] = before
            alarms.append(Alarm("substrate", piling))
        if setpoint is not None:
            ceiling, stalled = self._stall.check(now, before, estimate, setpoint)
            if ceiling < math.inf:
                ceilings["no response"] = float(ceiling)
            if stalled:
                alarms.append(Alarm("no_response", stalled))
        if snapshot.receipt and not snapshot.receipt.accepted:
            query = f"The assay at {snapshot.set_aside[-1]:.4g} h is not acted on: {snapshot.receipt.reason}"
            alarms.append(Alarm("assay", query))
        return alarms, ceilings

    def pump(self, last: Move, now: float, before: float, lowest_cap: float) -> list[Alarm]:
        """An alarm if the feed since the `last` move was far from it, and no cap explains that."""
        slack = PUMP_TOLERANCE * max(last.feed, self._small_feed)
        for actual in (self._log.mean_feed(last.time_h, now), before) if now > last.time_h else ():
            if not min(last.feed, lowest_cap) - slack <= actual <= last.feed + slack:
                return [Alarm("pump", f"The feed was {actual:.4g}, though {last.feed:.4g} was asked for.")]
        return []
