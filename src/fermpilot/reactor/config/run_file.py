"""The run file: everything that a person decides about one live batch."""

from datetime import date, datetime
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, field_validator, model_validator

from fermpilot.reactor.devices.settings import Server
from fermpilot.reactor.fields import Amount, Number, Positive, Switch, Text
from fermpilot.tables.settings import Settings


def _hours(points: Any) -> Any:
    """TOML reads the key of `12.5 = 20` as 5 within 12."""
    if not isinstance(points, dict):
        return points
    flat: dict[str, Any] = {}
    for hour, value in points.items():
        flat |= {f"{hour}.{part}": item for part, item in value.items()} if isinstance(value, dict) else {hour: value}
    return flat


Points = Annotated[dict[float, Amount], Field(min_length=1), BeforeValidator(_hours)]
Course = Annotated[dict[float, Number | Text], Field(min_length=1), BeforeValidator(_hours)]


class BatchSection(Settings):
    name: Text
    inoculated: datetime
    feed_start_h: Amount
    given_control_start_h: Amount | None = Field(None, alias="control_start_h")
    end_h: Annotated[Positive, Field(le=2000)]
    conditions: dict[str, Number | Text] = Field(default_factory=dict)  # inputs that hold throughout, and have no tag

    @field_validator("inoculated", mode="before")
    @classmethod
    def _with_zone(cls, value: Any) -> datetime:
        if isinstance(value, str) and ":" in value:
            value = datetime.fromisoformat(value)
        if not isinstance(value, datetime) or not 2000 <= value.year < 3000:
            raise ValueError(f"{value} is not a date with a time, such as 2027-03-14T16:06:00.")
        return value if value.tzinfo else value.astimezone()

    @model_validator(mode="after")
    def _in_order(self) -> Self:
        if not self.feed_start_h <= self.control_start_h < self.end_h:
            raise ValueError(
                f"feeding ({self.feed_start_h:g} h), control ({self.control_start_h:g} h) "
                f"and the end ({self.end_h:g} h) must come in that order."
            )
        return self

    @property
    def control_start_h(self) -> float:
        return self.feed_start_h if self.given_control_start_h is None else self.given_control_start_h


class ControlSection(Settings):
    setpoint: Points | None = None
    reference: Points | None = None
    interval_h: Annotated[Positive, Field(ge=0.01)] = 1.0
    blind_h: Positive = 24.0
    substrate_limit: Positive | None = None
    horizon: int | None = None
    move_weight: Positive | None = None
    controlled: Text = "biomass"
    limits: dict[str, Positive] = Field(default_factory=dict)
    others: dict[str, Course] = Field(default_factory=dict)  # the further inputs, which are set by hand


class FeedSection(Settings):
    limits: tuple[Amount, Amount]
    max_move: Positive
    max_total: Positive | None = None
    fallback: Points | None = None
    at_exit: Amount | None = None

    @model_validator(mode="after")
    def _within_limits(self) -> Self:
        low, high = self.limits
        if low >= high:
            raise ValueError(f"the limits [{low:g}, {high:g}] must rise.")
        if self.at_exit and not low <= self.at_exit <= high:
            raise ValueError(f"at_exit is {self.at_exit:g}. It must be 0 or within the limits, {low:g} to {high:g}.")
        for hour, feed in (self.fallback or {}).items():
            if feed > high:
                raise ValueError(f"the fallback is {feed:g} at {hour:g} h, above the limit of {high:g}.")
        return self


class PumpSection(Settings):
    actual: Text
    setpoint: Text | None = None
    mode: Text | None = None
    remote: bool | int | str | None = None
    unit: Text
    calibration: Positive | None = None
    calibrated: date | None = None
    step: Positive | None = None
    watchdog_setpoint: Amount = 0.0
    resume_after_watchdog_s: Positive | None = None
    tolerance: Annotated[Positive, Field(lt=1)] = 0.15
    settle_s: Amount = 120.0

    @model_validator(mode="after")
    def _in_pairs(self) -> Self:
        if (self.mode is None) != (self.remote is None):
            raise ValueError("mode and remote go together: the tag, and its value while fermpilot may set the feed.")
        if (self.calibration is None) != (self.calibrated is None):
            raise ValueError(
                "calibration and calibrated go together: the feed per pump unit, and the day it was found."
            )
        return self

    @property
    def feed_per_unit(self) -> float:
        return self.calibration or 1.0


class TagsSection(Settings):
    heartbeat: Text | None = None
    alarm: Text | None = None
    allow_no_heartbeat: Switch = False


class AssaysSection(Settings):
    tag: Text | None = None
    drawn: Text | None = None
    delay_h: Amount = 0.0
    per_od: Positive | None = None


class SignalSection(Settings):
    tag: Text
    range: tuple[Number, Number]
    frozen_h: Positive | Literal["never"] = 2.0

    @model_validator(mode="after")
    def _rising(self) -> Self:
        if self.range[0] >= self.range[1]:
            raise ValueError(f"the range {list(self.range)} must rise.")
        return self


class GuardSection(Settings):
    signal: Text
    above: Number | None = None
    below: Number | None = None
    cap: Amount | Literal["hold"] | None = None

    @model_validator(mode="after")
    def _one_threshold(self) -> Self:
        if (self.above is None) == (self.below is None):
            raise ValueError(f"the guard on {self.signal} needs either above or below.")
        return self

    @property
    def threshold(self) -> float:
        return self.above or self.below or 0.0

    def trips(self, value: float) -> bool:
        return value > self.threshold if self.below is None else value < self.threshold

    def __str__(self) -> str:
        return f"{self.signal} {'above' if self.below is None else 'below'} {self.threshold:g}"


class TwinSection(Settings):
    clock: Text


class RunFile(Settings):
    """As written, but with schedule files read and paths made absolute: see `reading.read_run`."""

    model: Path
    journal: Path
    write: Switch = False
    # A command often carries a token, so it stays out of the journal.
    notify: Annotated[tuple[str, ...], Field(exclude=True)] = ()
    batch: BatchSection
    control: ControlSection
    feed: FeedSection
    server: Server
    pump: PumpSection
    tags: TagsSection = TagsSection()
    assays: AssaysSection = AssaysSection()
    signals: dict[str, SignalSection] = Field(default_factory=dict)
    guards: tuple[GuardSection, ...] = ()
    twin: TwinSection | None = None

    @field_validator("notify", mode="before")
    @classmethod
    def _words(cls, command: Any) -> Any:
        if isinstance(command, str):
            raise ValueError('it runs with no shell, so give a list of words, as in ["mail", "-s", "Alarm", "lab"].')
        return command

    @property
    def tag_map(self) -> dict[str, str]:
        """Each tag's address, under its key in the run file."""
        tags = {
            "pump.setpoint": self.pump.setpoint,
            "pump.actual": self.pump.actual,
            "pump.mode": self.pump.mode,
            "tags.heartbeat": self.tags.heartbeat,
            "tags.alarm": self.tags.alarm,
            "assays.tag": self.assays.tag,
            "assays.drawn": self.assays.drawn,
            "twin.clock": self.twin.clock if self.twin else None,
            **{f"signals.{name}": signal.tag for name, signal in self.signals.items()},
        }
        return {key: tag for key, tag in tags.items() if tag is not None}
