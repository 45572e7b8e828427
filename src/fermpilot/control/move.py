"""What the controller says: a move, an estimate, and its receipt for an assay."""

from dataclasses import dataclass
from typing import Literal, Self

from fermpilot._numbers import Z_95
from fermpilot.notes import Note, Severity

ActiveConstraint = Literal[
    "minimum feed", "maximum feed", "largest move", "cap", "reference",
    "substrate", "overflow", "ceiling", "untried", "doubt", "no response", "no growth",
]  # fmt: skip


@dataclass(frozen=True)
class Estimate:
    """A true value, with its 95% interval."""

    value: float
    low: float
    high: float

    @classmethod
    def of(cls, mean: float, sd: float) -> "Estimate":
        return cls(float(mean), float(max(mean - Z_95 * sd, 0)), float(mean + Z_95 * sd))

    def __str__(self) -> str:
        return f"{self.value:.4g} ({self.low:.4g} to {self.high:.4g})"


@dataclass(frozen=True)
class Receipt:
    """An assay that is not accepted is kept, and acted on once the next assay or the user confirms it."""

    accepted: bool
    reason: str = ""
    expected: Estimate | None = None  # for the assay, before it was seen


class Alarm(Note):
    """Its code is pump, no_response, no_growth, substrate, overflow, doubt, reference, solver, assay or feed."""

    def __new__(cls, code: str, text: str, severity: Severity = "check") -> Self:
        return super().__new__(cls, code, text, severity)

    @property
    def message(self) -> str:
        return str(self)


@dataclass(frozen=True)
class Move:
    """The feed to set at `time_h`. `plan[i]` is the feed from `times_h[i]`, and `forecast[i]` the biomass then.

    For boluses, a feed is the amount to add at that time. `estimate` is of the biomass, whatever is controlled.
    """

    time_h: float
    feed: float
    estimate: Estimate
    setpoint: float | None
    times_h: tuple[float, ...]
    plan: tuple[float, ...]
    forecast: tuple[float, ...]
    reason: str
    limit: ActiveConstraint | None  # what stops the feed from going further
    alarms: tuple[Alarm, ...]
    set_aside: tuple[float, ...]  # when the assays that are not acted on were drawn
    controlled: tuple[float, ...] = ()  # the forecast of what the set point is for
    out_of_reach: Note | None = None  # what is possible instead
