"""A file's columns of times, and whether they agree."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from fermpilot.errors import InputError
from fermpilot.tables.importing import names
from fermpilot.tables.importing.exports import Export, per_column
from fermpilot.tables.importing.map import TimeUnit
from fermpilot.tables.reading.cells import elapsed_hours
from fermpilot.tables.reading.clock import has_time_zone, parse_times
from fermpilot.tables.units import same_unit

HOURS_IN: dict[TimeUnit, float] = {"s": 1 / 3600, "min": 1 / 60, "h": 1.0, "d": 24.0}
HOUR = pd.Timedelta(hours=1)
# Timestamps are often cut to the minute, and a typed elapsed time to a tenth of an hour.
TOLERANCE_H = 0.12

_UNIT_WORDS: dict[TimeUnit, str] = {"s": "seconds", "min": "minutes", "h": "hours", "d": "days"}


@dataclass(frozen=True)
class Agreement:
    """That of a column of elapsed time with the file's timestamps."""

    true_unit: TimeUnit | None
    problem: str | None = None
    jumps_an_hour: bool = False


def timestamp_columns(export: Export) -> list[str]:
    """Local clocks first: the inoculation time and the assay sheet are local too."""
    return sorted(filter(export.is_timestamps, export.columns), key=lambda column: is_utc(export, column))


def time_of_day_columns(export: Export) -> list[str]:
    """As in 08:30, beside a column of dates."""
    if not any(map(export.is_timestamps, export.columns)):
        return []
    return [
        column
        for column in export.columns
        if not export.unit(column)
        and export.is_h_mm(column)
        and all((elapsed_hours(label) or 0) < 24 for label in set(export.labels(column)))
    ]


def elapsed_columns(export: Export) -> list[str]:
    """Those named as a time, or failing that, those in a unit of time."""
    columns = [column for column in export.columns if not names.no_clock(column) and not export.is_timestamps(column)]
    named = [column for column in filter(names.elapsed, columns) if export.is_numeric(column) or export.is_h_mm(column)]
    found = named or [column for column in columns if stated_unit(export, column) and export.is_numeric(column)]
    of_day = time_of_day_columns(export)
    return [column for column in found if column not in of_day]


def is_utc(export: Export, column: str) -> bool:
    return "utc" in f"{column} {export.unit(column)}".casefold() or _has_zone(export.whole, column)


@per_column
def _has_zone(export: Export, column: str) -> bool:
    return has_time_zone(export.stamps(column)[column])


def is_date_only(times: pd.Series) -> bool:
    return bool(times.notna().any() and (times.dropna() == times.dropna().dt.normalize()).all())


def has_time_of_day(export: Export, column: str) -> bool:
    return bool(np.any(rough_hours(export, column) % 24 > 0))


@per_column
def stated_unit(export: Export, column: str) -> TimeUnit | None:
    if export.is_h_mm(column):
        return "h"
    # A column named S or D is more likely the substrate or the dilution rate.
    last_word = column.replace("_", " ").rpartition(" ")[2] if len(column) > 1 or column == "h" else ""
    stated = export.unit(column) or last_word
    return next((unit for unit in HOURS_IN if stated and same_unit(stated, unit)), None)


@per_column
def possible_orders(export: Export, column: str) -> list[bool]:
    """The values of `day_first` that give real dates and fit any elapsed time. Empty if it is of no account."""
    times = {order: times for order, times in export.times(column).items() if order is not None}
    others = elapsed_columns(export) if len(times) > 1 else []
    agreeing = [order for order in times if any(compare(export, times[order], other).true_unit for other in others)]
    return agreeing or list(times)


def timestamps(export: Export, column: str, day_first: bool | None) -> pd.Series:
    for table in (export.whole, export):
        if day_first is None and len(orders := possible_orders(table, column)) == 1:
            day_first = orders[0]
    possible = export.times(column)
    times = possible.get(None, possible.get(day_first))
    return parse_times(export.stamps(column), column, day_first) if times is None else times


def rough_hours(export: Export, column: str) -> np.ndarray:
    """The rows' times, good enough to put them in order before the unit or the order of day and month is known."""
    if not export.is_timestamps(column):
        return export.elapsed(column) * HOURS_IN[stated_unit(export, column) or "h"]
    times = min(export.times(column).values(), key=lambda times: times.max() - times.min())
    return ((times - pd.Timestamp(0)) / HOUR).to_numpy(float)


def compare(export: Export, times: pd.Series, column: str, unit: TimeUnit | None = None) -> Agreement:
    stated, place = unit or stated_unit(export, column), f"{export.source}, column {column}"
    try:
        elapsed = export.elapsed(column)
    except InputError:
        return Agreement(None, f"{place}: its numbers are damaged.")
    hours = ((times - times.min()) / HOUR).to_numpy(float)
    both = np.flatnonzero(~np.isnan(elapsed + hours))
    if len(both) < 2:
        return Agreement(stated)
    elapsed, hours = elapsed[both], hours[both]
    tolerance = TOLERANCE_H + 24 * (is_date_only(times) or (stated == "d" and not np.any(elapsed % 1)))
    drift = {candidate: (elapsed - elapsed[0]) * size - (hours - hours[0]) for candidate, size in HOURS_IN.items()}
    if stated and np.ptp(drift[stated]) <= tolerance:
        return Agreement(stated)
    nearest = min(drift, key=lambda candidate: np.ptp(drift[candidate]))
    if np.ptp(drift[nearest]) <= min(tolerance, max(TOLERANCE_H, np.ptp(hours) / 2)):
        said = stated and f"said to be in {_UNIT_WORDS[stated]}, but by the timestamps it holds {_UNIT_WORDS[nearest]}"
        return Agreement(nearest, said and f"{place}: {said}.")
    if not stated and np.ptp(drift[nearest]) <= tolerance:
        return Agreement(None)
    away = np.abs(drift[stated or nearest])
    first = int(np.argmax(away > min(tolerance, away.max() / 2)))
    problem = f"{elapsed[first]:g} is {away[first]:.3g} h away from what the timestamps give."
    jumps_an_hour = bool(np.all(np.abs(away[first:] - 1) < TOLERANCE_H))
    return Agreement(None, f"{export.place(column, both[first])}: {problem}", jumps_an_hour)
