"""Putting each file's clock on hours since inoculation, and checking its clocks against each other."""

import datetime
import re
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
import pandas as pd

from fermpilot.errors import InputError
from fermpilot.notes import Note
from fermpilot.tables.columns import name_key
from fermpilot.tables.importing.exports import Export
from fermpilot.tables.importing.map import TimeUnit
from fermpilot.tables.reading.clock import has_time_zone, parse_times, possible_times
from fermpilot.tables.units import same_unit

HOURS_IN: dict[TimeUnit, float] = {"s": 1 / 3600, "min": 1 / 60, "h": 1.0, "d": 24.0}
UNIT_WORDS: dict[TimeUnit, str] = {"s": "seconds", "min": "minutes", "h": "hours", "d": "days"}
HOUR = pd.Timedelta(hours=1)
# Timestamps are often cut to the minute, and a typed elapsed time to a tenth of an hour.
TOLERANCE_H = 0.12

_ELAPSED_NAME = re.compile(r"time|duration|elapsed|zeit|^(t|th|age|eft)$")
_NO_CLOCK = re.compile(r"phase|pump|retention|doubling")
_ASK_FOR_ZONE = "Give the lab's zone at the top of the map, as in time_zone = 'Europe/Berlin'"


@dataclass(frozen=True)
class Clock:
    """What a map says of one file's time."""

    column: str
    unit: TimeUnit | None = None
    day_first: bool | None = None
    zone: str | None = None
    checked: bool = True


@dataclass(frozen=True)
class Elapsed:
    """How a column of elapsed time compares with the file's timestamps."""

    column: str
    true_unit: TimeUnit | None
    problem: str | None
    jumps_an_hour: bool = False


def timestamp_columns(export: Export) -> list[str]:
    """Local clocks first: the inoculation time and the assay sheet are local too."""
    columns = [column for column in export.cells.columns if export.is_timestamps(column)]
    return sorted(columns, key=lambda column: is_utc(export, column))


def elapsed_columns(export: Export) -> list[str]:
    """Those named as a time, or failing that, those in a unit of time."""
    columns = [
        column
        for column in export.cells.columns
        if not _NO_CLOCK.search(name_key(column)) and (export.is_numeric(column) or export.is_h_mm(column))
    ]
    named = [column for column in columns if _ELAPSED_NAME.search(name_key(column))]
    found = named or [column for column in columns if stated_unit(export, column) and not export.is_h_mm(column)]
    return [column for column in found if not export.is_timestamps(column) and not is_time_of_day(export, column)]


def is_time_of_day(export: Export, column: str) -> bool:
    """As in 08:30, beside a column of dates."""
    if not export.is_h_mm(column) or export.unit(column):
        return False
    hours = [int(label.partition(":")[0]) for label in set(export.labels(column)) if re.match(r"\d+:", label)]
    return max(hours) < 24 and bool(timestamp_columns(export))


def is_utc(export: Export, column: str) -> bool:
    return "utc" in f"{column} {export.unit(column)}".casefold() or has_time_zone(export.text(column)[column])


def is_date_only(times: pd.Series) -> bool:
    return bool((times.dropna() == times.dropna().dt.normalize()).all())


def has_time_of_day(export: Export, column: str) -> bool:
    return bool(np.any(rough_hours(export, column) % 24 > 0))


def stated_unit(export: Export, column: str) -> TimeUnit | None:
    last_word = re.split(r"[\s_]", column)[-1]
    # A column named S or D is more likely the substrate or the dilution rate.
    stated = export.unit(column) or (last_word if len(column) > 1 or column == "h" else "")
    if export.is_h_mm(column):
        return "h"
    return next((unit for unit in HOURS_IN if stated and same_unit(stated, unit)), None)


@lru_cache(maxsize=2)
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
    for table in (export.whole, export):
        if day_first is None and table is not None:
            day_first = proven_day_first(table, column)
    return parse_times(export.text(column), column, day_first)


def rough_hours(export: Export, column: str) -> np.ndarray:
    """The rows' times, good enough to put them in order before the unit or the order of day and month is known."""
    if not export.is_timestamps(column):
        return export.elapsed(column) * HOURS_IN[stated_unit(export, column) or "h"]
    readings = possible_times(export.text(column), column).values()
    times = min(readings, key=lambda times: times.max() - times.min())
    return ((times - pd.Timestamp(0)) / HOUR).to_numpy(float)


def compare_clocks(export: Export, times: pd.Series, column: str, unit: TimeUnit | None = None) -> Elapsed:
    stated = unit or stated_unit(export, column)
    try:
        elapsed = export.elapsed(column)
    except InputError:
        return Elapsed(column, None, f"{export.source}, column {column}: its numbers are damaged.")
    hours = ((times - times.min()) / HOUR).to_numpy(float)
    both = np.flatnonzero(~np.isnan(elapsed + hours))
    if len(both) < 2:
        return Elapsed(column, stated, None)
    tolerance = TOLERANCE_H + 24 * (is_date_only(times) or (stated == "d" and not np.any(elapsed[both] % 1)))
    drift = {candidate: elapsed[both] * size - hours[both] for candidate, size in HOURS_IN.items()}
    true_unit = min(drift, key=lambda candidate: np.ptp(drift[candidate]))
    if stated and np.ptp(drift[stated]) <= tolerance:
        return Elapsed(column, stated, None)
    if np.ptp(drift[true_unit]) <= min(tolerance, max(TOLERANCE_H, np.ptp(hours[both]) / 2)):
        problem = stated and (
            f"{export.source}, column {column}: said to be in {UNIT_WORDS[stated]}, "
            f"but by the timestamps it holds {UNIT_WORDS[true_unit]}."
        )
        return Elapsed(column, true_unit, problem)
    if not stated and np.ptp(drift[true_unit]) <= tolerance:
        return Elapsed(column, None, None)
    away = np.abs(drift[stated or true_unit] - drift[stated or true_unit][0])
    first = int(np.argmax(away > min(tolerance, away.max() / 2)))
    problem = (
        f"{export.place(column, both[first])}: {elapsed[both[first]]:g} is "
        f"{away[first]:.3g} h away from what the timestamps give."
    )
    return Elapsed(column, None, problem, bool(np.all(np.abs(away[first:] - 1) < TOLERANCE_H)))


def hours_from_timestamps(export: Export, clock: Clock, inoculated: datetime.datetime) -> tuple[np.ndarray, list[Note]]:
    """The time of each row, and what the user should know about the file's other clocks."""
    column, zone = clock.column, clock.zone
    times = _on_one_clock(export, column, clock.day_first, zone)
    start = pd.Timestamp(inoculated)
    if zone and start.tz is None:
        start = start.tz_localize(zone, ambiguous=True, nonexistent="shift_forward")
    if (start.tz is None) == (zone is not None or is_utc(export, column)):
        raise InputError(
            f"{export.source}, column {column}: one of these timestamps and 'inoculated' has a time zone and the "
            f"other is local. {_ASK_FOR_ZONE}."
        )
    hours = ((times - (start.tz_convert(None) if start.tz else start)) / HOUR).to_numpy(float)
    return hours, _check_timestamps(export, clock, times) if clock.checked else []


def _check_timestamps(export: Export, clock: Clock, times: pd.Series) -> list[Note]:
    column, elapsed = clock.column, elapsed_columns(export)
    if times.notna().any() and is_date_only(timestamps(export, column, clock.day_first) if clock.zone else times):
        finer = [repr(other) for other in elapsed if len(set(export.labels(other)) - {""}) > times.nunique()]
        finer += [str([column, other]) for other in export.cells.columns if is_time_of_day(export, other)]
        if finer:
            raise InputError(
                f"{export.source}, column {column}: these dates have no time of day, but the file has a finer clock. "
                f"Set time = {finer[0]}, or check_clock = false to put every row at midnight."
            )
        text = f"{export.source}, column {column}: these dates have no time of day, so each row was put at midnight."
        return [Note("date-only", text, "check")]
    others = [compare_clocks(export, times, other) for other in elapsed]
    for other in others:
        if other.jumps_an_hour:
            raise InputError(
                f"{other.problem} That is what a change to or from summer time does. {_ASK_FOR_ZONE}, "
                "or set check_clock = false to trust the timestamps."
            )
    return [
        Note("clocks-disagree", f"{other.problem} The timestamps in {column} were used.", "caution")
        for other in others
        if other.problem
    ]


def hours_from_elapsed(export: Export, clock: Clock, inoculated_at: float) -> np.ndarray:
    column = clock.column
    unit = clock.unit or stated_unit(export, column)
    if unit is None:
        raise InputError(f"{export.source}, column {column}: its unit is unknown. Set time_unit to s, min, h or d.")
    elapsed = export.elapsed(column)
    comparisons = []
    for stamps in timestamp_columns(export) if clock.checked else []:
        for order in (True, False) if clock.day_first is None else (clock.day_first,):
            with suppress(InputError):
                if (times := _on_one_clock(export, stamps, order, clock.zone)).nunique() > 1:
                    local = timestamps(export, stamps, order)
                    comparisons.append(compare_clocks(export, local if is_date_only(local) else times, column, unit))
    if comparisons and all(comparison.problem for comparison in comparisons):
        raise InputError(
            f"{comparisons[0].problem} Correct time_unit, take 'time' from the timestamps, "
            "or set check_clock = false to trust this column."
        )
    if clock.checked and not clock.unit and export.is_h_mm(column) and np.nanmax(elapsed) < 24 and elapsed[0] >= 1:
        raise InputError(
            f"{export.source}, column {column}: {export.labels(column)[0]!r} could be a time of day. Name the dates "
            f"too, as in time = ['Date', {column!r}], or set time_unit = 'h' if it is the time since inoculation."
        )
    return (elapsed - inoculated_at) * HOURS_IN[unit]


def _on_one_clock(export: Export, column: str, day_first: bool | None, zone: str | None) -> pd.Series:
    """UTC where the zone is known, so that summer time neither adds nor loses an hour."""
    times = timestamps(export, column, day_first)
    if zone is None or is_utc(export, column):
        return times
    try:
        return times.dt.tz_localize(zone, ambiguous="infer").dt.tz_convert(None)
    except ValueError as error:
        raise InputError(f"{export.source}, column {column}: in {zone}, {error}") from None
