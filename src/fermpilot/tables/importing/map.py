"""The import map: which files and columns make each batch."""

import datetime
from typing import Annotated, Any, Literal
from zoneinfo import available_timezones

from pydantic import BeforeValidator, Field, field_validator

from fermpilot.tables.columns import name_key
from fermpilot.tables.settings import Settings

TimeUnit = Literal["s", "min", "h", "d"]


class SignalMap(Settings):
    """signal = (column × multiplied_by) × scale + offset, and then its rate if it is a running total."""

    column: str
    scale: float = 1.0
    offset: float = 0.0
    multiplied_by: str | None = None
    running_total: bool = False
    excursion_h: float | None = Field(None, ge=0)
    total: str | None = None
    missing: tuple[float, ...] = ()
    unit: str | None = None

    @field_validator("scale")
    @classmethod
    def _not_zero(cls, scale: float) -> float:
        if scale == 0:
            raise ValueError("a scale of 0 would erase the signal.")
        return scale


def _column_alone(value: Any) -> Any:
    return {"column": value} if isinstance(value, str) else value


class FileMap(Settings):
    path: str
    section: str | None = None
    only: dict[str, str | float] = Field(default_factory=dict)
    one_vessel: bool = False
    time: str = Field(min_length=1)
    time_unit: TimeUnit | None = None
    inoculated_at: float = 0.0
    day_first: bool | None = None
    check_clock: bool = True
    signals: dict[str, Annotated[SignalMap, BeforeValidator(_column_alone)]] = Field(min_length=1)

    @field_validator("signals")
    @classmethod
    def _not_reserved(cls, signals: dict[str, SignalMap]) -> dict[str, SignalMap]:
        for name in signals:
            if name_key(name) in ("batch", "timeh", ""):
                raise ValueError(f"a signal can't be named {name!r}.")
        return signals


class BatchMap(Settings):
    name: str = Field(min_length=1)
    inoculated: datetime.datetime | None = None
    file: tuple[FileMap, ...] = Field(min_length=1)

    @field_validator("inoculated", mode="before")
    @classmethod
    def _has_time_of_day(cls, value: Any) -> Any:
        if not isinstance(value, datetime.datetime) and ":" not in str(value):
            raise ValueError(f"{value} is not a date and time such as 2024-03-28 14:05:00.")
        return value


class ImportMap(Settings):
    day_first: bool | None = None
    time_zone: str | None = None
    batch: tuple[BatchMap, ...] = Field(min_length=1)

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
