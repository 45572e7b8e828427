"""What a simulated run is made of: a vessel, its timetable and limits, and the lab's sampling habits."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from fermpilot.control.schedule import Schedule, amount
from fermpilot.errors import InputError

MAX_INTERVALS = 20_000


class Vessel(Protocol):
    """One simulated batch in progress."""

    @property
    def state(self) -> np.ndarray:
        """The true state, with the biomass first."""

    @property
    def assay_sd(self) -> float:
        """The error of an assay drawn now."""

    def advance(self, feed: float, hours: float) -> None: ...


@dataclass(frozen=True, kw_only=True)
class Scenario(ABC):
    """A kind of fermentation and the task set for its controller. Schedules are hour: value, linear in between."""

    name: str
    hours: float
    interval_h: float
    feed_limits: tuple[float, float]
    max_move: float
    control_from_h: float  # the recipe runs until then
    recipe: Mapping[float, float]
    setpoint: Mapping[float, float]
    scored_from_h: float
    biomass_unit: str = "g/L"
    feed_unit: str = ""

    def __post_init__(self) -> None:
        intervals = amount(self.hours, "The length of the run") / amount(self.interval_h, "The interval", positive=True)
        if not 2 <= intervals <= MAX_INTERVALS:
            raise InputError(
                f"A run of {self.hours:g} h has {intervals:.6g} intervals of {self.interval_h:g} h. "
                f"A simulation takes 2 to {MAX_INTERVALS:,}."
            )
        if amount(self.control_from_h, "The start of control") > self.times[-2]:
            raise InputError(f"Control would start at {self.control_from_h:g} h, but the run ends at {self.hours:g} h.")
        if self.scored_from_h > self.times[-1]:
            raise InputError(f"Tracking is scored from {self.scored_from_h:g} h, but the run ends at {self.hours:g} h.")

    @abstractmethod
    def inoculate(self, rng: np.random.Generator) -> Vessel:
        """A fresh batch, with its own parameters."""

    @property
    def times(self) -> np.ndarray:
        return np.arange(round(self.hours / self.interval_h) + 1) * self.interval_h

    @property
    def units(self) -> dict[str, str]:
        return {"biomass": self.biomass_unit, "feed": self.feed_unit}

    def along(self, schedule: Mapping[float, float]) -> np.ndarray:
        return Schedule(schedule)(self.times)

    def tracking_error(self, states: np.ndarray) -> np.ndarray:
        return (states[:, 0] - self.along(self.setpoint))[self.times >= self.scored_from_h]


@dataclass(frozen=True)
class Sampling:
    """When assays are drawn, when their results arrive, and how good they are."""

    every: int = 1  # intervals from one assay to the next
    delay: int = 0  # intervals from a sample to its result
    night_h: float = 0.0  # the last hours of every 24, in which nobody samples
    relative_sd: float = 0.0  # error as a share of the value, on top of the vessel's own

    def __post_init__(self) -> None:
        if self.every < 1 or self.delay < 0:
            raise InputError(f"Assays can't be {self.every} intervals apart and {self.delay} late.")
        if amount(self.night_h, "The night") >= 24:
            raise InputError(f"A night of {self.night_h:g} h leaves no time for assays.")
        if amount(self.relative_sd, "The assay error") > 1:
            raise InputError(f"The assay error is a share of the value, such as 0.05, not {self.relative_sd:g}.")

    def drawn(self, times: np.ndarray) -> np.ndarray:
        """Whether a sample is drawn at each of the evenly spaced `times`."""
        return (np.arange(len(times)) % self.every == 0) & (times % 24 <= 24 - self.night_h)

    def error_sd(self, vessel: Vessel) -> float:
        return float(np.hypot(vessel.assay_sd, self.relative_sd * vessel.state[0]))
