"""What a simulated run is made of: a plant, the vessel for each batch, and the lab's sampling habits."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Protocol, Self

import numpy as np

from fermpilot._numbers import non_negative
from fermpilot.control.reasons import spoken
from fermpilot.control.settings import ControlSettings
from fermpilot.errors import InputError
from fermpilot.tables.schedule import Schedule

MAX_INTERVALS = 20_000


class Vessel(Protocol):
    """One simulated batch in progress."""

    @property
    def state(self) -> np.ndarray:
        """The true state, with the biomass first."""

    @property
    def assay_sd(self) -> float:
        """The error of a biomass assay drawn now."""

    def true(self, name: str) -> float:
        """The true value of one of the plant's `quantities`."""

    def other_assays(self) -> dict[str, float]:
        """What else a sample drawn now reads."""

    def advance(self, feed: float, hours: float) -> None: ...


@dataclass(frozen=True, kw_only=True)
class Plant(ABC):
    """A simulated fermenter and the task set for its controller. Each batch of it runs in a `Vessel`."""

    name: str
    hours: float
    control: ControlSettings  # with a set point
    scored_from_h: float
    biomass_unit: str = "g/L"
    feed_unit: str = ""
    dosed: bool = False  # a feed is then the amount that is added at the start of its interval

    def __post_init__(self) -> None:
        intervals = non_negative(self.hours, "The length of the run") / self.interval_h
        if not 2 <= intervals <= MAX_INTERVALS:
            raise InputError(
                f"A run of {self.hours:g} h has {intervals:.6g} intervals of {self.interval_h:g} h. "
                f"A simulation takes 2 to {MAX_INTERVALS:,}."
            )
        if (start_h := self.control.control_start_h) > self.times[-2]:
            raise InputError(f"Control would start at {start_h:g} h, but the run ends at {self.hours:g} h.")
        if self.scored_from_h > self.times[-1]:
            raise InputError(f"Tracking is scored from {self.scored_from_h:g} h, but the run ends at {self.hours:g} h.")

    @abstractmethod
    def inoculate(self, rng: np.random.Generator) -> Vessel:
        """A fresh batch, with its own parameters."""

    def with_control(self, **given: Any) -> Self:
        return replace(self, control=self.control.overridden(**given))

    @property
    def interval_h(self) -> float:
        return self.control.interval_h

    @cached_property
    def times(self) -> np.ndarray:
        return np.arange(round(self.hours / self.interval_h) + 1) * self.interval_h

    @property
    def units(self) -> dict[str, str]:
        return {"biomass": self.biomass_unit, "feed": self.feed_unit}

    @property
    def quantities(self) -> dict[str, str]:
        """The unit of each quantity whose true values a run records."""
        controlled = self.control.controlled
        return {controlled: "1/h" if controlled == "growth_rate" else "g/L"} | {"biomass": self.biomass_unit}

    @property
    def product(self) -> str | None:
        """Its name, if it is among the `quantities`."""
        return None

    @property
    def reference_feeds(self) -> np.ndarray:
        return self.along(self.control.reference)

    @property
    def other_inputs(self) -> dict[str, np.ndarray]:
        """At each of `times`."""
        return {}

    @property
    def tracked(self) -> str:
        """What the set point is for, in words."""
        return spoken(self.control.controlled)

    @property
    def tracked_unit(self) -> str:
        return self.quantities[self.control.controlled]

    @property
    def controlled(self) -> np.ndarray:
        """Whether control has started, at each of `times`."""
        return self.times >= self.control.control_start_h

    @cached_property
    def setpoints(self) -> np.ndarray:
        return self.along(self.control.setpoint)

    @property
    def highest_setpoint(self) -> float:
        return float(Schedule(self.control.setpoint).values.max())

    def along(self, schedule: Mapping[float, float] | Schedule | None) -> np.ndarray:
        return Schedule(schedule)(self.times)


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
        if non_negative(self.night_h, "The night") >= 24:
            raise InputError(f"A night of {self.night_h:g} h leaves no time for assays.")
        if non_negative(self.relative_sd, "The assay error") > 1:
            raise InputError(f"The assay error is a share of the value, such as 0.05, not {self.relative_sd:g}.")

    def drawn(self, times: np.ndarray) -> np.ndarray:
        """Whether a sample is drawn at each of the evenly spaced `times`."""
        return (np.arange(len(times)) % self.every == 0) & (times % 24 <= 24 - self.night_h)

    def error_sd(self, vessel: Vessel) -> float:
        return float(np.hypot(vessel.assay_sd, self.relative_sd * vessel.state[0]))


EVERY_INTERVAL = Sampling()
