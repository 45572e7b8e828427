"""The import map: which files and columns make each batch."""

import datetime
from collections.abc import Iterator
from typing import Annotated, Any, Literal, Self
from zoneinfo import available_timezones

from pydantic import AfterValidator, BeforeValidator, Field, field_validator, model_validator

from fermpilot._wording import series
from fermpilot.tables.columns import name_key
from fermpilot.tables.settings import Settings

UNANSWERED = "?"
EVERY_BATCH = "all"

TimeUnit = Literal["s", "min", "h", "d"]
Event = Literal["bolus", "withdrawal", "switch"]


def _listed(value: Any) -> Any:
    return value if isinstance(value, list | tuple) else [] if value is False else [value]


def _column_alone(value: Any) -> Any:
    return {"column": value} if isinstance(value, str | list) else value


def _has_time_of_day(value: Any) -> Any:
    if not isinstance(value, datetime.datetime) and (":" not in str(value) or isinstance(value, datetime.time)):
        raise ValueError(f"{value} is not a date and time such as 2024-03-28 14:05:00.")
    return value


def _not_reserved(name: str) -> str:
    if name_key(name) in ("batch", "timeh", ""):
        raise ValueError(f"a signal can't be named {name!r}.")
    return name


# One, several, or false for none.
Names = Annotated[tuple[Annotated[str, Field(min_length=1)], ...], BeforeValidator(_listed)]
Labels = dict[str, Annotated[tuple[str | float, ...], BeforeValidator(_listed)]]
# A number, or the column of the run sheet that has each run's number.
PerRun = Annotated[float | str, Field(union_mode="left_to_right")]
Moment = Annotated[datetime.datetime | str, BeforeValidator(_has_time_of_day)]
SignalName = Annotated[str, AfterValidator(_not_reserved)]


class Scaled(Settings):
    scale: Annotated[tuple[PerRun, ...], BeforeValidator(_listed)] = ()
    offset: PerRun = 0.0
    unit: str | None = None

    @field_validator("scale")
    @classmethod
    def _not_zero(cls, scale: tuple[float | str, ...]) -> tuple[float | str, ...]:
        if 0 in scale:
            raise ValueError("a scale of 0 would erase the signal.")
        return scale


class SignalMap(Scaled):
    """signal = (column − blank) × multiplied_by × scale + offset, and then its rate if it is a running total."""

    column: Names = ()
    only: Labels = Field(default_factory=dict)
    blank: float | Labels | Names = ()
    multiplied_by: Names = ()
    event: Event | None = None
    before: PerRun = 0.0
    text: bool = False
    running_total: bool = False
    excursion_h: float | None = Field(None, ge=0)
    total: str | None = None
    missing: tuple[float, ...] = ()

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if not self.column and self.event != "switch":
            raise ValueError("'column' is missing.")
        if sum([bool(self.event), self.running_total, self.text]) > 1:
            raise ValueError("it can be only one of an event, a running total and text.")
        if self.before and self.event != "switch":
            raise ValueError("'before' is for a switch.")
        if len(self.column) > 1 and (self.event or self.running_total):
            raise ValueError("several columns are replicate readings. An event or a total takes one.")
        return self


class FileMap(Settings):
    path: str
    section: str | None = None
    only: Labels = Field(default_factory=dict)
    batch: Names | None = None
    written_as: str | None = None
    known_as: Names = ()
    belongs_to: str | None = None
    sample: str | None = None
    time: Names = Field((), max_length=2)
    time_unit: TimeUnit | None = None
    inoculated_at: PerRun = 0.0
    day_first: bool | None = None
    check_clock: bool = True
    signals: dict[SignalName, Annotated[SignalMap, BeforeValidator(_column_alone)]] = Field(default_factory=dict)

    @property
    def is_sample_log(self) -> bool:
        return bool(self.sample and self.time)

    @model_validator(mode="after")
    def _complete(self) -> Self:
        if not self.time and not self.sample:
            raise ValueError("'time' is missing. A file whose times are in a sample log takes 'sample' instead.")
        if not self.signals and not self.is_sample_log:
            raise ValueError("'signals' is missing.")
        if self.written_as and self.batch is None:
            raise ValueError("'written_as' needs 'batch', the column in which the name is written so.")
        return self


class RunValue(Scaled):
    column: str


class RunsMap(Settings):
    """The run sheet, with a row for each run."""

    path: str
    section: str | None = None
    name: Names = Field(min_length=1)
    inoculated: Names = Field((), max_length=2)
    day_first: bool | None = None
    signals: dict[SignalName, Annotated[RunValue, BeforeValidator(_column_alone)]] = Field(default_factory=dict)


class BatchMap(Settings):
    name: str = Field(min_length=1)
    inoculated: Moment | None = None
    file: tuple[FileMap, ...] = ()


class ImportMap(Settings):
    name: str = Field("batch 1", min_length=1)
    day_first: bool | None = None
    time_zone: str | None = None
    inoculated: Moment | None = None
    inoculations: dict[str, Moment] = Field(default_factory=dict)
    skip: Names = ()
    runs: RunsMap | None = None
    file: tuple[FileMap, ...] = ()
    batch: tuple[BatchMap, ...] = ()

    @model_validator(mode="before")
    @classmethod
    def _answered(cls, data: Any) -> Any:
        if places := [place for place, holder, key in leaves(data) if holder[key] == UNANSWERED]:
            raise ValueError(f'the "{UNANSWERED}" at {series(places)} needs an answer. The question stands above it.')
        return data

    @model_validator(mode="after")
    def _has_files(self) -> Self:
        if not self.file and not (self.batch and all(batch.file for batch in self.batch)):
            raise ValueError("it names no file for its batches. Add a [[file]].")
        return self

    @field_validator("time_zone")
    @classmethod
    def _known_zone(cls, zone: str) -> str:
        if zone not in available_timezones():
            raise ValueError(f"{zone!r} is not a time zone such as 'Europe/Berlin'.")
        return zone

    @field_validator("batch")
    @classmethod
    def _distinct_names(cls, batches: tuple[BatchMap, ...]) -> tuple[BatchMap, ...]:
        names = [batch.name for batch in batches]
        if repeated := [name for name in names if names.count(name) > 1]:
            raise ValueError(f"two batches are named {repeated[0]!r}.")
        return batches


def leaves(settings: Any, place: str = "") -> Iterator[tuple[str, Any, Any]]:
    """Each plain value's place, as in "file[2].batch", with the dict or list that holds it and its key there."""
    for key in settings if isinstance(settings, dict) else range(len(settings)):
        inner = f"{place}[{key + 1}]" if isinstance(key, int) else f"{place}.{key}".lstrip(".")
        if isinstance(settings[key], dict | list):
            yield from leaves(settings[key], inner)
        else:
            yield inner, settings, key
