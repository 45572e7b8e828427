"""From a file's column to a signal in the user's units: calibrations, and running totals as rates."""

import re
from contextlib import suppress
from dataclasses import dataclass

import numpy as np

from fermpilot.errors import InputError
from fermpilot.tables.columns import where
from fermpilot.tables.importing.exports import Export
from fermpilot.tables.importing.map import Signal

# A total counts in steps, so its rate over one minute is mostly rounding.
_SHORTEST_RATE_H = 0.25
# A fall by less than this share of the total's range is a balance's noise, and by more a reset or a refill.
_RESET_SHARE = 0.02
_TOTALS_AGREE_WITHIN = 0.05
_PROBE = re.compile(r"(?i)(^|[^a-z])(ph|po2|do)([^a-z]|$)")


@dataclass(frozen=True)
class Converted:
    values: np.ndarray
    unit: str
    how: str
    notes: list[str]


def convert(export: Export, hours: np.ndarray, name: str, signal: Signal) -> Converted:
    column = export.column(signal.column)
    values, notes = export.numbers(column), []
    values[np.isin(values, signal.missing)] = np.nan
    # Infors logs -1 for a probe with no reading. A probe that really drifts below zero gives other values too.
    if _PROBE.search(column) and (no_reading := values == -1).any() and (no_reading == (values < 0)).all():
        values[no_reading] = np.nan
        notes.append(f"{export.source}, column {column}: {no_reading.sum()} values of -1 were taken as no reading.")
    how = column
    if signal.multiplied_by:
        factor = export.column(signal.multiplied_by)
        _require(export, export.numbers(factor), ~np.isnan(values), factor)
        values, how = values * export.numbers(factor), f"{how} × {factor}"
    _require(export, hours, ~np.isnan(values), None)
    values = values * signal.scale + signal.offset
    how += (f" × {signal.scale:g}" if signal.scale != 1 else "") + (f" {signal.offset:+g}" if signal.offset else "")
    unit = export.unit(column) if signal.scale == 1 else ""
    if signal.running_total:
        values, resets = rate_of_total(hours, values)
        how, unit = f"rate of {how}", unit and f"{unit}/h"
        if resets:
            notes.append(
                f"{export.source}, column {column}: the total falls {len(resets)} time(s), first at {resets[0]:.1f} h. "
                "That was taken as a reset or a refill, and the rate before it holds. For a balance under the "
                "feed bottle, use a negative scale."
            )
    unit = unit if signal.unit is None else signal.unit
    if "feed" in name.casefold() and unit == "%":
        notes.append(f"{name} from {export.source} is in pump %. Give this run's calibration as scale, and the unit.")
    elif not signal.running_total:
        notes += _check_against_total(export, hours, name, values, unit, signal.total)
    return Converted(values, unit, how, notes)


def _require(export: Export, values: np.ndarray, needed: np.ndarray, column: str | None) -> None:
    if (blank := needed & np.isnan(values)).any():
        place = where(export.cells, export.cells.index[blank.argmax()], column)
        raise InputError(f"{place}: the row has a reading, but {'this cell is blank' if column else 'no time'}.")


def rate_of_total(hours: np.ndarray, total: np.ndarray) -> tuple[np.ndarray, list[float]]:
    """The mean rate from a row until the next rate, blank elsewhere, and the times at which the total was reset."""
    rows = _in_time_order(hours, total)
    rate = np.full(len(total), np.nan)
    if len(rows) < 2:
        return rate, []
    falls = np.flatnonzero(np.diff(total[rows]) < -_RESET_SHARE * np.ptp(total[rows])) + 1
    for stretch in np.split(rows, falls):
        time, level = hours[stretch], np.maximum.accumulate(total[stretch])
        knots = [0]
        while (following := int(np.searchsorted(time, time[knots[-1]] + _SHORTEST_RATE_H - 1e-9))) < len(time):
            knots.append(following)
        if len(knots) > 1:
            knots[-1] = len(time) - 1
        elif time[-1] > time[0]:
            knots.append(len(time) - 1)
        rate[stretch[knots[:-1]]] = np.diff(level[knots]) / np.diff(time[knots])
    return rate, hours[rows[falls]].tolist()


def _in_time_order(hours: np.ndarray, values: np.ndarray) -> np.ndarray:
    rows = np.flatnonzero(~np.isnan(values + hours))
    return rows[np.argsort(hours[rows], kind="stable")]


def _delivered(hours: np.ndarray, rate: np.ndarray, until: np.ndarray) -> np.ndarray:
    """The integral of a rate that holds from each row to the next."""
    rows = _in_time_order(hours, rate)
    if not len(rows):
        return np.zeros(len(until))
    time = np.append(hours[rows], max(until.max(), hours[rows[-1]]))
    return np.interp(until, time, np.append(0, np.cumsum(rate[rows] * np.diff(time))))


def _check_against_total(
    export: Export, hours: np.ndarray, name: str, rate: np.ndarray, unit: str, named: str | None
) -> list[str]:
    """Compare with the total that the map names, or else with one in the same unit that rises in step with the rate."""
    if named is None and not (unit.endswith("/h") or (not unit and "feed" in name.casefold())):
        return []
    amounts = {unit.removesuffix("/h").casefold()} if unit else {"ml", "g"}
    alike = [column for column in export.cells.columns if export.unit(column).casefold() in amounts]
    marks = np.linspace(np.nanmin(hours), np.nanmax(hours), 41)
    by_rate = np.diff(_delivered(hours, rate, marks))
    by_total = {}
    for column in [export.column(named)] if named else alike:
        with suppress(*([] if named else [InputError])):
            by_total[column] = np.diff(_delivered(hours, rate_of_total(hours, export.numbers(column))[0], marks))
    in_step = {column: _cosine(by_rate, steps) for column, steps in by_total.items()}
    total = max(in_step, key=lambda column: in_step[column], default=None)
    if total is None or not (named or in_step[total] > 0.99):
        return []
    integral, counted = by_rate.sum(), by_total[total].sum()
    if abs(integral - counted) <= _TOTALS_AGREE_WITHIN * max(integral, counted):
        return []
    return [
        f"{name} from {export.source} adds up to {integral:.4g}, but the running total {total} counts "
        f"{counted:.4g} {export.unit(total)}".rstrip()
        + ". The two disagree, and the rate was used: check this run's pump calibration, by weight if you can."
    ]


def _cosine(first: np.ndarray, second: np.ndarray) -> float:
    size = np.linalg.norm(first) * np.linalg.norm(second)
    return float(first @ second / size) if size else 0.0
