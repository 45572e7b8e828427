"""A signal's numbers as its file has them, less blanks and times dilutions."""

import re
from dataclasses import dataclass

import numpy as np

from fermpilot._wording import listed
from fermpilot.errors import InputError
from fermpilot.notes import Note
from fermpilot.tables.importing import names
from fermpilot.tables.importing.exports import Export
from fermpilot.tables.importing.map import SignalMap
from fermpilot.tables.units import conversion, is_amount, is_rate, is_unit

_AMOUNT = re.compile(r"(?<![\w.,])(\d+(?:[.,]\d+)?) ?([^\W\d]+(?:/[^\W\d]+)?)")
_DILUTION = re.compile(r"(?:1 ?[:/] ?|1 in |[x×] ?)?(\d+(?:\.\d+)?) ?(?:[x×]|-?fold)?", re.IGNORECASE)


@dataclass(frozen=True)
class Readings:
    """`values` has a row for each of the file's rows, and a column for each replicate."""

    values: np.ndarray
    unit: str
    how: str
    notes: list[Note]


def read_signal(export: Export, signal: SignalMap, unit: str | None) -> Readings:
    """In `unit`, that of the files before it, as far as it can be converted to that."""
    columns = [export.column(name) for name in signal.column]
    values, units = map(np.column_stack, zip(*(_numbers(export, column, signal) for column in columns), strict=True))
    own, *others = dict.fromkeys(units[~np.isnan(values)]) or [export.unit(columns[0])]
    unit = unit if unit and conversion(own, unit) else own
    for other in (other for other in (own, *others) if other != unit):
        is_other = (units == other) & ~np.isnan(values)
        if not (factor := conversion(other, unit)):
            row, column = np.argwhere(is_other)[0]
            place = export.place(columns[column], row)
            raise InputError(f"{place}: this is in {other or 'no unit'}, but the readings before in {own or 'none'}.")
        values[is_other] *= factor
    notes = []
    # Infors logs -1 for a probe with no reading. A probe that really drifts below zero gives other values too.
    if names.probe(columns[0]) and (no_reading := values == -1).any() and (no_reading == (values < 0)).all():
        values[no_reading] = np.nan
        text = f"{export.source}, column {columns[0]}: {no_reading.sum()} values of -1 were taken as no reading."
        notes.append(Note("no-reading", text))
    how = ", ".join(columns)
    if signal.blank:
        values, how = _less_blank(export, signal, columns, values), f"({how} − blank)"
    for column in map(export.column, signal.multiplied_by):
        dilutions = factors(export, column)
        require_cells(export, dilutions, values, column)
        values, how = values * dilutions[:, None], f"{how} × {column}"
    return Readings(values, unit, how, notes)


def one_text(export: Export, signal: SignalMap) -> str | None:
    """The text that a run's rows share, such as its strain, if they have any."""
    column = export.column(signal.column[0])
    labels = export.labels(column)[export.rows_with(signal.only)]
    if len(texts := list(filter(None, dict.fromkeys(labels)))) > 1:
        raise InputError(
            f"{export.source}, column {column}: a text must hold for the whole run, but it has {listed(texts)}."
        )
    return next(iter(texts), None)


def require_cells(export: Export, cells: np.ndarray, readings: np.ndarray, column: str | None) -> None:
    if (blank := np.isnan(cells) & ~np.isnan(readings).all(axis=1)).any():
        place = export.place(column, int(blank.argmax()))
        raise InputError(f"{place}: the row has a reading, but {'this cell is blank' if column else 'no time'}.")


def amounts_in(text: str) -> list[tuple[float, str]]:
    """[(2.0, "mL")] from "Sample 2.00 mL to freezer 4"."""
    found = _AMOUNT.findall(text)
    return [(float(number.replace(",", ".")), unit) for number, unit in found if is_amount(unit) or is_rate(unit)]


def unit_column(export: Export) -> str | None:
    """The column that gives each row's unit, as a list of events has."""
    named = filter(names.unit, export.columns)
    return next((column for column in named if any(map(is_unit, set(export.labels(column))))), None)


def _numbers(export: Export, column: str, signal: SignalMap) -> tuple[np.ndarray, np.ndarray]:
    """Each with its unit."""
    unit = export.unit(column)
    if signal.event and not unit and any(map(amounts_in, export.labels(column))):
        values, units = _written_amounts(export, column)
    else:
        values, stated = export.numbers(column), unit_column(export) if signal.only or signal.event else None
        units = export.labels(stated) if stated and not unit else np.full(len(values), unit, object)
    values[np.isin(values, signal.missing)] = np.nan
    return values, units


def _written_amounts(export: Export, column: str) -> tuple[np.ndarray, np.ndarray]:
    values, units = np.full(len(export.rows), np.nan), np.full(len(export.rows), "", object)
    for row, label in enumerate(export.labels(column)):
        if label and len(found := amounts_in(label)) != 1:
            raise InputError(f"{export.place(column, row)}: {label!r} must give one amount, such as 5 mL.")
        if label:
            values[row], units[row] = found[0]
    return values, units


def _less_blank(export: Export, signal: SignalMap, columns: list[str], values: np.ndarray) -> np.ndarray:
    if isinstance(signal.blank, float):
        return values - signal.blank
    if isinstance(signal.blank, dict):
        rows = export.rows_with(signal.blank)
        # A run's own blanks where it has any, and otherwise all those of the file.
        table = export if len(rows) else export.whole
        blanks = table.take(table.require_rows(signal.blank))
        read = np.concatenate([blanks.numbers(column) for column in columns])
        if np.isnan(read).all():
            raise InputError(f"{blanks.place(columns[0], 0)}: the blank has no reading.")
        values[rows] = np.nan
        return values - np.nanmean(read)
    own = [export.column(name) for name in signal.blank]
    blank = np.ma.masked_invalid([export.numbers(column) for column in own]).mean(axis=0).filled(np.nan)
    require_cells(export, blank, values, own[0])
    return values - blank[:, None]


def factors(export: Export, column: str) -> np.ndarray:
    """A dilution may be typed as 10, 10x or 1:10."""
    labels = export.labels(column)
    typed = [_DILUTION.fullmatch(label) for label in labels]
    if all(match or not label for match, label in zip(typed, labels, strict=True)) and any(
        match and match[0] != match[1] for match in typed
    ):
        return np.array([float(match[1]) if match else np.nan for match in typed])
    return export.numbers(column)
