"""A signal's numbers as its file has them, less blanks and times dilutions."""

import re
from dataclasses import dataclass

import numpy as np

from fermpilot._wording import listed
from fermpilot.errors import InputError
from fermpilot.notes import Note
from fermpilot.tables.columns import find_column
from fermpilot.tables.importing.exports import Export
from fermpilot.tables.importing.map import SignalMap
from fermpilot.tables.units import conversion, is_amount, is_rate, is_unit, same_unit

_PROBE = re.compile(r"(?i)(^|[^a-z])(ph|po2|do)([^a-z]|$)")
_AMOUNT = re.compile(r"(?<![\w.,])(\d+(?:[.,]\d+)?) ?([^\W\d]+(?:/[^\W\d]+)?)")
_DILUTION = re.compile(r"(?:1 ?[:/] ?|1 in |[x×] ?)?(\d+(?:\.\d+)?) ?(?:[x×]|-?fold)?", re.IGNORECASE)


@dataclass(frozen=True)
class Readings:
    """`values` has a row for each of the file's rows, and a column for each replicate."""

    values: np.ndarray
    unit: str
    how: str
    notes: list[Note]


def read_signal(export: Export, signal: SignalMap) -> Readings:
    columns = [export.column(name) for name in signal.column]
    read = [_in_one_unit(export, column, signal) for column in columns]
    values, unit = np.column_stack([numbers for numbers, _ in read]), read[0][1]
    if not all(same_unit(unit, other) for _, other in read):
        raise InputError(f"{export.source}: the replicates {' and '.join(columns)} differ in their units.")
    notes = []
    # Infors logs -1 for a probe with no reading. A probe that really drifts below zero gives other values too.
    if _PROBE.search(columns[0]) and (no_reading := values == -1).any() and (no_reading == (values < 0)).all():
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
    column = find_column(export.cells, "unit", "units")
    return column if column and any(map(is_unit, set(export.labels(column)))) else None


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


def _in_one_unit(export: Export, column: str, signal: SignalMap) -> tuple[np.ndarray, str]:
    """That of the signal's first row in the whole file, so that the runs agree."""
    values, units = _numbers(export, column, signal)
    stated = list(dict.fromkeys(units[~np.isnan(values)])) or [export.unit(column)]
    first = stated[0]
    if export.whole and first != export.unit(column):
        rows = export.whole.rows_with(signal.only)
        earliest = _numbers(export.whole.take(rows[export.whole.labels(column)[rows] != ""][:1]), column, signal)[1]
        first = next(iter(earliest), first)
    for other in (unit for unit in stated if unit != first):
        if not (factor := conversion(other, first)):
            place = export.place(column, int(np.argmax((units == other) & ~np.isnan(values))))
            raise InputError(f"{place}: this is in {other or 'no unit'}, but the rows above in {first or 'none'}.")
        values[units == other] *= factor
    return values, first


def _written_amounts(export: Export, column: str) -> tuple[np.ndarray, np.ndarray]:
    values, units = np.full(len(export.cells), np.nan), np.full(len(export.cells), "", object)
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
        table = export if len(rows) else export.whole or export
        blanks = table.take(table.require_rows(signal.blank))
        read = np.concatenate([blanks.numbers(column) for column in columns])
        if np.isnan(read).all():
            raise InputError(f"{blanks.place(columns[0], 0)}: the blank has no reading.")
        values[rows] = np.nan
        return values - np.nanmean(read)
    names = [export.column(name) for name in signal.blank]
    blank = np.ma.masked_invalid([export.numbers(name) for name in names]).mean(axis=0).filled(np.nan)
    require_cells(export, blank, values, names[0])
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
