"""A simulated fermenter as a set of tags, with the faults that real ones have."""

import math
import re
from collections.abc import Sequence

import numpy as np

from fermpilot.errors import InputError
from fermpilot.reactor.devices.base import Access, DeviceError, Reading, Value
from fermpilot.simulation.plants import OdePlant

SETPOINT, ACTUAL, MODE = "ns=2;s=Pump.Setpoint", "ns=2;s=Pump.Actual", "ns=2;s=Pump.Mode"
HEARTBEAT, ALARM, CLOCK = "ns=2;s=Heartbeat", "ns=2;s=Alarm", "ns=2;s=Hours"
ASSAY, DRAWN, OXYGEN = "ns=2;s=Assay.Biomass", "ns=2;s=Assay.Hour", "ns=2;s=Oxygen"
WRITABLE = (SETPOINT, MODE, HEARTBEAT, ALARM)

FAULTS = {
    "pump-off": "the pump stops while its set point stays",
    "pump-stuck": "the pump keeps its present speed",
    "line-blocked": "the pump turns, but no feed arrives",
    "takeover": "an operator switches the pump to manual",
    "low-oxygen": "the air supply falters",
    "bad-status": "the oxygen probe reports a failure",
    "frozen": "the oxygen reading stops changing",
    "no-assays": "nobody samples",
}
_WATCHDOG_H = 3.0


def read_faults(texts: Sequence[str]) -> dict[str, float]:
    """The hour at which each begins, from texts such as "pump-off@30"."""
    faults = {}
    for text in texts:
        name, _, hour = text.partition("@")
        if name not in FAULTS or not re.fullmatch(r"\d+(\.\d+)?", hour):
            choices = "".join(f"\n  {name}: {meaning}" for name, meaning in FAULTS.items())
            raise InputError(f"{text!r} is not a fault with its hour, such as pump-off@30. The faults are:{choices}")
        faults[name] = float(hour)
    return faults


class SimulatedVessel:
    """Its pump is in %, and stops when the heartbeat has stood still for three hours. It is a `Device` as it is."""

    def __init__(self, plant: OdePlant, seed: int = 0) -> None:
        self.plant, self._rng = plant, np.random.default_rng(seed)
        self.culture = plant.inoculate(self._rng)
        self.feed_per_percent = plant.control.feed_limits[1] / 80
        self.time_h = self.total = 0.0
        self.faults: set[str] = set()
        self.tags: dict[str, Value] = {SETPOINT: 0.0, ACTUAL: 0.0, MODE: "Remote", HEARTBEAT: 0.0, ALARM: False}
        self._beat_h = math.inf
        self._measure()
        self._sample()

    @property
    def feed(self) -> float:
        return float(self.tags[ACTUAL]) * self.feed_per_percent

    def set(self, tag: str, value: Value) -> None:
        if tag == HEARTBEAT and value != self.tags[tag]:
            self._beat_h = self.time_h
        self.tags[tag] = value

    def set_fault(self, name: str, present: bool = True) -> None:
        self.faults = self.faults | {name} if present else self.faults - {name}
        if name == "takeover":
            self.tags[MODE] = "Manual" if present else "Remote"

    def advance(self, hours: float) -> None:
        if self.time_h - self._beat_h > _WATCHDOG_H and self.tags[MODE] == "Remote":
            self.tags[SETPOINT], self._beat_h = 0.0, math.inf
        if "pump-off" in self.faults:
            self.tags[ACTUAL] = 0.0
        elif "pump-stuck" not in self.faults:
            self.tags[ACTUAL] = min(max(float(self.tags[SETPOINT]), 0.0), 100.0)
        self.culture.advance(0.0 if "line-blocked" in self.faults else self.feed, hours)
        self.total += self.feed * hours
        before_h, self.time_h = self.time_h, round(self.time_h + hours, 9)
        self._measure()
        if self.time_h // self.plant.interval_h > before_h // self.plant.interval_h and "no-assays" not in self.faults:
            self._sample()

    def _measure(self) -> None:
        self.tags[CLOCK] = self.time_h
        if "frozen" not in self.faults:
            # The plants have no oxygen balance. This falls with the feed, so that a guard has something to watch.
            supply = 15 if "low-oxygen" in self.faults else 90
            oxygen = supply * (1 - 0.6 * self.feed / self.plant.control.feed_limits[1]) + 0.3 * self._rng.normal()
            self.tags[OXYGEN] = float(oxygen)

    def _sample(self) -> None:
        self.tags[ASSAY] = float(self.culture.state[0] + self.culture.assay_sd * self._rng.normal())
        self.tags[DRAWN] = self.time_h

    def is_bad(self, tag: str) -> bool:
        return tag == OXYGEN and "bad-status" in self.faults

    async def read(self, tags: Sequence[str]) -> list[Reading]:
        return [
            Reading(problem="it reports a failure") if self.is_bad(tag) else Reading(self.tags[tag]) for tag in tags
        ]

    async def write(self, tag: str, value: float) -> None:
        if tag not in WRITABLE:
            raise DeviceError("it is read-only")
        self.set(tag, bool(value % 2) if tag == ALARM else float(value))

    async def access(self, tag: str) -> Access:
        return Access(tag in WRITABLE)

    async def aclose(self) -> None:
        """There is no link to close."""
