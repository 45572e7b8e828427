"""Putting each file's clock on hours since inoculation, and checking its clocks against each other."""

import datetime
import re
from contextlib import suppress
from dataclasses import dataclass

import numpy as np
import pandas as pd

from fermpilot.errors import InputError
from fermpilot.tables.columns import name_key, where
from fermpilot.tables.importing.exports import Export
from fermpilot.tables.importing.map import File, TimeUnit
from fermpilot.tables.reading.clock import has_time_zone, parse_times, possible_times

HOURS_IN: dict[TimeUnit, float] = {"s": 1 / 3600, "min": 1 / 60, "h": 1.0, "d": 24.0}
UNIT_WORDS: dict[TimeUnit, str] = {"s": "seconds", "min": "minutes", "h": "hours", "d": "days"}
HOUR = pd.Timedelta(hours=1)

_UNIT_SPELLINGS: dict[TimeUnit, tuple[str, ...]] = {
    "s": ("s", "sec", "seconds"),
    "min": ("min", "minutes"),
    "h": ("h", "hr", "hrs", "hour", "hours"),
    "d": ("d", "day", "days"),
}
_ELAPSED_NAME = re.compile(
    r"^(?!.*(phase|pump|retention|doubling)).*(time|duration|elapsed|zeit)|^(t|th|age|eft|hours)$"
)
# Timestamps are often cut to the minute, and a typed elapsed time to a tenth of an hour.
_TOLERANCE_H = 0.12


@dataclass(frozen=True)
class Elapsed:
    """How a column of elapsed time compares with the file's timestamps."""

    column: str
    stated_unit: TimeUnit | None
    true_unit: TimeUnit | None
    problem: str | None
    jumps_an_hour: bool = False


def timestamp_columns(export: Export) -> list[str]:
    """Local clocks first: the inoculation time and the assay sheet are local too."""
    columns = [column for column in export.cells.columns if export.is_timestamps(column)]
    return sorted(columns, key=lambda column: is_utc(export, column))


def elapsed_columns(export: Export) -> list[str]:
    named = [column for column in export.cells.columns if _ELAPSED_NAME.search(name_key(column))]
    return [column for column in named if not export.is_timestamps(column) and export.is_numeric(column)]


def is_utc(export: Export, column: str) -> bool:
    return "utc" in f"{column} {export.unit(column)}".casefold() or has_time_zone(export.text(column)[column])


def stated_unit(export: Export, column: str) -> TimeUnit | None:
    stated = export.unit(column).casefold() or re.split(r"[\s_]", column.casefold())[-1]
    return next((unit for unit, spellings in _UNIT_SPELLINGS.items() if stated in spellings), None)


def proven_day_first(export: Export, column: str) -> bool | None:
    """The order of day and month, where only one gives real dates or only one agrees with the elapsed time."""
    possible = possible_times(export.text(column), column)
    if len(possible) > 1:
        possible = {
            day_first: times
            for day_first, times in possible.items()
            if any(compare_clocks(export, times, other).true_unit for other in elapsed_columns(export))
        }
    return next(iter(possible)) if len(possible) == 1 else None


def timestamps(export: Export, column: str, day_first: bool | None) -> pd.Series:
    return parse_times(
        export.text(column), column, proven_day_first(export, column) if day_first is None else day_first
    )


def compare_clocks(export: Export, times: pd.Series, column: str, unit: TimeUnit | None = None) -> Elapsed:
    stated = unit or stated_unit(export, column)
    try:
        elapsed = export.numbers(column)
    except InputError:
        return Elapsed(column, stated, None, f"{export.source}, column {column}: its numbers are damaged.")
    hours = ((times - times.min()) / HOUR).to_numpy(float)
    both = np.flatnonzero(~np.isnan(elapsed + hours))
    if len(both) < 2:
        return Elapsed(column, stated, stated, None)
    drift = {candidate: elapsed[both] * size - hours[both] for candidate, size in HOURS_IN.items()}
    true_unit = min(drift, key=lambda candidate: np.ptp(drift[candidate]))
    if stated and np.ptp(drift[stated]) <= _TOLERANCE_H:
        return Elapsed(column, stated, stated, None)
    if np.ptp(drift[true_unit]) <= _TOLERANCE_H:
        problem = stated and (
            f"{export.source}, column {column}: said to be in {UNIT_WORDS[stated]}, "
            f"but by the timestamps it holds {UNIT_WORDS[true_unit]}."
        )
        return Elapsed(column, stated, true_unit, problem)
    away = np.abs(drift[stated or true_unit] - drift[stated or true_unit][0])
    first = int(np.argmax(away > min(_TOLERANCE_H, away.max() / 2)))
    problem = (
        f"{where(export.cells, export.cells.index[both[first]], column)}: {elapsed[both[first]]:g} is "
        f"{away[first]:.3g} h away from what the timestamps give."
    )
    return Elapsed(column, stated, None, problem, bool(np.all(np.abs(away[first:] - 1) < _TOLERANCE_H)))


def hours_since_inoculation(
    export: Export, file: File, inoculated: datetime.datetime | None, day_first: bool | None, zone: str | None
) -> tuple[np.ndarray, list[str]]:
    """The time of each row, and what the user should know about the file's other clocks."""
    column = export.column(file.time)
    day_first = day_first if file.day_first is None else file.day_first
    if not export.is_timestamps(column):
        return _from_elapsed(export, column, file, day_first, zone), []
    if inoculated is None:
        raise InputError(f"{export.source} has timestamps, so its batch needs 'inoculated', as in 2024-03-28 14:05:00.")
    times = _on_one_clock(export, column, day_first, zone)
    start = pd.Timestamp(inoculated)
    if zone and start.tz is None:
        start = start.tz_localize(zone, ambiguous=True, nonexistent="shift_forward")
    if (start.tz is None) == (zone is not None or is_utc(export, column)):
        raise InputError(
            f"{export.source}, column {column}: one of these timestamps and 'inoculated' has a time zone and the "
            "other is local. Give the lab's zone at the top of the map, as in time_zone = 'Europe/Berlin'."
        )
    hours = ((times - (start.tz_convert(None) if start.tz else start)) / HOUR).to_numpy(float)
    others = [compare_clocks(export, times, other) for other in elapsed_columns(export)] if file.check_clock else []
    for other in others:
        if other.jumps_an_hour:
            raise InputError(
                f"{other.problem} That is what a change to or from summer time does. Give the lab's zone at the top "
                "of the map, as in time_zone = 'Europe/Berlin', or set check_clock = false to trust the timestamps."
            )
    return hours, [f"{other.problem} The timestamps in {column} were used." for other in others if other.problem]


def _from_elapsed(export: Export, column: str, file: File, day_first: bool | None, zone: str | None) -> np.ndarray:
    unit = file.time_unit or stated_unit(export, column)
    if unit is None:
        raise InputError(f"{export.source}, column {column}: its unit is unknown. Set time_unit to s, min, h or d.")
    elapsed = export.numbers(column)
    comparisons = []
    for stamps in timestamp_columns(export) if file.check_clock else []:
        for order in (True, False) if day_first is None else (day_first,):
            with suppress(InputError):
                comparisons.append(compare_clocks(export, _on_one_clock(export, stamps, order, zone), column, unit))
    if comparisons and all(comparison.problem for comparison in comparisons):
        raise InputError(
            f"{comparisons[0].problem} Correct time_unit, take 'time' from the timestamps, "
            "or set check_clock = false to trust this column."
        )
    return (elapsed - file.inoculated_at) * HOURS_IN[unit]


def _on_one_clock(export: Export, column: str, day_first: bool | None, zone: str | None) -> pd.Series:
    """UTC where the zone is known, so that summer time neither adds nor loses an hour."""
    times = timestamps(export, column, day_first)
    if zone is None or is_utc(export, column):
        return times
    try:
        return times.dt.tz_localize(zone, ambiguous="infer").dt.tz_convert(None)
    except ValueError as error:
        raise InputError(f"{export.source}, column {column}: in {zone}, {error}") from None
