"""From a file's column to a signal in the user's units: calibrations, events, and running totals as rates."""

from contextlib import suppress
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from fermpilot._wording import counted, series
from fermpilot.errors import InputError
from fermpilot.notes import Note
from fermpilot.tables.columns import name_key
from fermpilot.tables.importing import names, totals
from fermpilot.tables.importing.exports import Export
from fermpilot.tables.importing.map import SignalMap
from fermpilot.tables.importing.readings import read_signal, require_cells
from fermpilot.tables.units import amount_of, conversion, is_amount, is_percent, is_rate

_TOTALS_AGREE_WITHIN = 0.05


@dataclass(frozen=True)
class Converted:
    """The values that there are, each with its time. `how` says where they came from."""

    hours: np.ndarray
    values: np.ndarray
    unit: str
    how: str
    notes: list[Note] = field(default_factory=list)
    unit_read: str = ""


def convert(
    export: Export, hours: np.ndarray, name: str, signal: SignalMap, calibration: tuple[float, float], unit: str | None
) -> Converted:
    """`calibration` is the scale and the offset. They are for readings in `unit`, if the entry has met one before."""
    scale, offset = calibration
    if signal.only:
        rows = export.require_rows(signal.only)
        export, hours = export.take(rows), hours[rows]
    if not signal.column:
        if signal.only:
            require_cells(export, hours, np.ones((len(hours), 1)), None)
        times = np.unique(hours[~np.isnan(hours)])
        return Converted(times, np.full(len(times), scale + offset), signal.unit or "", f"{export.source}: switch")
    read, column = read_signal(export, signal, unit), export.column(signal.column[0])
    place = f"{export.source}, column {column}"
    require_cells(export, hours, read.values, None)
    if signal.event and signal.only and (blank := np.isnan(read.values[:, 0])).any():
        raise InputError(f"{export.place(column, int(blank.argmax()))}: the event has no amount. Give one, or 0.")
    values, notes = read.values * scale + offset, read.notes
    how = read.how + (f" × {scale:g}" if scale != 1 else "") + (f" {offset:+g}" if offset else "")
    # A calibration that happens to be 1 in one run leaves no more of the file's unit than in the others.
    unit = read.unit if signal.scale in ((), (1,), (-1,)) else ""
    if signal.running_total:
        rate, total_notes = _from_total(export, column, hours, values[:, 0], signal, weighed=scale < 0)
        values, how, unit, notes = rate[:, None], f"rate of {how}", unit and f"{unit}/h", notes + total_notes
    elif name_key(name) == "feed" and not (signal.event or is_rate(signal.unit)):
        _refuse_amounts(export, column, hours, signal.unit or read.unit)
    unit = unit if signal.unit is None else signal.unit
    if "feed" in name.casefold() and is_percent(unit):
        text = f"{name} from {export.source} is in pump %. Give this run's calibration as scale, and the unit."
        notes.append(Note("uncalibrated-feed", text, "check"))
    elif not (signal.running_total or signal.event):
        notes += _check_against_total(export, hours, name, values[:, 0], unit, signal.total)
    hours, values = np.repeat(hours, values.shape[1])[~np.isnan(values.ravel())], values[~np.isnan(values)]
    if signal.event in ("bolus", "withdrawal"):
        hours, values, event_notes = _amounts(place, hours, values, signal, unit)
        how, notes = f"{signal.event} of {how}", notes + event_notes
    elif len(hours) > 3 and -np.diff(hours).min() > np.ptp(hours) / 2 and np.diff(hours).max() > 0:
        text = (
            f"{export.source}: the clock goes far back from one row to the next, and all were taken as one batch's. "
            "If they are of several runs, set batch to a column that names them."
        )
        notes.append(Note("clock-restarts", text, "check"))
    return Converted(hours, values, unit, f"{export.source}: {how}", notes, read.unit)


def _amounts(
    place: str, hours: np.ndarray, values: np.ndarray, signal: SignalMap, unit: str
) -> tuple[np.ndarray, np.ndarray, list[Note]]:
    """One amount for each time."""
    if is_rate(unit):
        raise InputError(f"{place}: a {signal.event} is an amount, but this is in {unit}. Remove 'event' for a rate.")
    if (values < 0).any():
        raise InputError(f"{place}: a {signal.event} can't be {values.min():g}. If all are negative, set scale = -1.")
    events, notes = pd.DataFrame({"hours": hours, "amount": values}).query("amount > 0"), []
    # Rows of replicate readings each repeat their sample's volume, whereas a list of events has a row for each.
    if signal.event == "withdrawal" and not signal.only and events.duplicated().any():
        text = f"{place}: rows with the same time and amount were taken as one withdrawal."
        events, notes = events.drop_duplicates(), [Note("repeated-withdrawal", text)]
    summed = events.groupby("hours").amount.sum()
    return summed.index.to_numpy(), summed.to_numpy(), notes


def _refuse_amounts(export: Export, column: str, hours: np.ndarray, unit: str) -> None:
    is_total = not unit and names.total(column) and totals.direction(hours, export.numbers(column))
    if is_amount(unit) or is_total:
        raise InputError(
            f"{export.source}, column {column}: feed is a rate, but this holds {unit or 'a running total'}. Set "
            "running_total = true for a total, event = 'bolus' for additions, or a rate's unit, as in unit = 'mL/h'."
        )


def _from_total(
    export: Export, column: str, hours: np.ndarray, total: np.ndarray, signal: SignalMap, weighed: bool
) -> tuple[np.ndarray, list[Note]]:
    place = f"{export.source}, column {column}"
    if is_rate(export.unit(column)) and signal.unit is None:
        raise InputError(f"{place}: it is in {export.unit(column)}, a rate. Remove running_total, or state the unit.")
    if totals.direction(hours, total) < 0:
        raise InputError(
            f"{place}: this total keeps falling. A balance under the feed bottle takes a negative scale, "
            "and a counter a positive one."
        )
    longest_h = totals.LONGEST_EXCURSION_H if signal.excursion_h is None else signal.excursion_h
    found = totals.rate_of_total(hours, total, longest_h, weighed)
    if found.doubtful and signal.excursion_h is None:
        start, end = found.doubtful
        raise InputError(
            f"{place}: the total jumps at {start:.2f} h, and as far back after {end:.2f} h. If the bottle was off the "
            f"balance or the readings failed, set excursion_h = {int(end - start) + 1} to leave them out. If those "
            "were an addition and a reset, set excursion_h = 0."
        )
    notes = []
    if spans := found.excursions:
        shown = series(
            f"at {start:.2f} h" if start == end else f"from {start:.2f} to {end:.2f} h" for start, end in spans
        )
        text = (
            f"{place}: the total leaves its course {shown}, as when a bottle is lifted. Those readings were left out."
        )
        notes.append(Note("total-excursion", text, "caution"))
    if found.resets:
        text = (
            f"{place}: the total starts afresh {counted(len(found.resets), 'time')}, first at {found.resets[0]:.1f} h. "
            "That was taken as a reset or a refill, and the rate before it holds."
        )
        notes.append(Note("total-reset", text))
    if found.surges:
        text = (
            f"{place}: the total leaps {counted(len(found.surges), 'time')}, first at {found.surges[0]:.2f} h, "
            "and stays. That was counted as added."
        )
        notes.append(Note("total-surge", text, "check"))
    return found.rate, notes


def _check_against_total(
    export: Export, hours: np.ndarray, name: str, rate: np.ndarray, unit: str, named: str | None
) -> list[Note]:
    """Compare with the total that the map names, or else with one of the same amount that rises in step."""
    if named is None and not (is_amount(amount_of(unit)) or (not unit and "feed" in name.casefold())):
        return []
    alike = (
        [export.column(named)]
        if named
        else [
            column
            for column in export.columns
            if (conversion(export.unit(column), amount_of(unit)) if unit else is_amount(export.unit(column)))
        ]
    )
    if not alike or np.isnan(hours).all():
        return []
    marks = np.linspace(np.nanmin(hours), np.nanmax(hours), 41)
    by_rate, by_total = np.diff(totals.delivered(hours, rate, marks)), {}
    for column in alike:
        with suppress(*([] if named else [InputError])):
            level = export.numbers(column)
            rising = level * (totals.direction(hours, level) or 1)
            by_total[column] = np.diff(totals.delivered(hours, totals.rate_of_total(hours, rising).rate, marks))
    in_step = {column: _cosine(by_rate, steps) for column, steps in by_total.items()}
    total = max(in_step, key=lambda column: in_step[column], default=None)
    if total is None or not (named or in_step[total] > 0.99):
        return []
    integral = by_rate.sum() * (conversion(unit, f"{export.unit(total)}/h") or 1)
    summed = by_total[total].sum()
    if abs(integral - summed) <= _TOTALS_AGREE_WITHIN * max(integral, summed):
        return []
    text = (
        f"{name} from {export.source} adds up to {integral:.4g}, but the running total {total} counts "
        f"{summed:.4g} {export.unit(total)}".rstrip()
        + ". The two disagree, and the rate was used: check this run's pump calibration, by weight if you can."
    )
    return [Note("rate-against-total", text, "check")]


def _cosine(first: np.ndarray, second: np.ndarray) -> float:
    size = np.linalg.norm(first) * np.linalg.norm(second)
    return float(first @ second / size) if size else 0.0
