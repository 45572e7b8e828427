"""Which columns tell one vessel's rows from another's, by their names and by what the rows do in time."""

from collections.abc import Collection, Sequence
from contextlib import suppress

import numpy as np
import pandas as pd

from fermpilot.errors import InputError
from fermpilot.tables.importing import names
from fermpilot.tables.importing.exports import Export
from fermpilot.tables.importing.patterns import Pattern
from fermpilot.tables.units import is_unit

_SMOOTHER = 0.7  # the steps of a vessel's own readings, as a share of those from each row to the next


def vessel_labels(export: Export, columns: Sequence[str], written_as: str | None = None) -> np.ndarray:
    """What each row calls its vessel. A notebook has the name only in the first row of each."""
    labels = export.joined_labels(columns)
    if written_as:
        found = Pattern(written_as).among(set(labels))
        return np.array([found.get(label, "") for label in labels], object)
    written = labels != ""
    if len(labels) and written[0] and 2 * written.sum() <= len(labels) and pd.Index(labels[written]).is_unique:
        return labels[written][written.cumsum() - 1]
    return labels


def vessel_columns(export: Export, hours: np.ndarray, ignored: Collection[str], given: Sequence[str] = ()) -> list[str]:
    """Those by which the rows fall into series of their own, even among rows that agree in the `given` columns.

    `hours` is each row's time on any clock.
    """
    rows = np.flatnonzero(~np.isnan(hours))
    for column in given:
        rows = _most_common(vessel_labels(export, [column]), rows)
    labels = {
        column: vessel_labels(export, [column])
        for column in export.columns
        if column not in ignored and _could_label(export, column, rows)
    }

    def likeliest(column: str) -> tuple[bool, int, bool]:
        """The finest comes first, so that a strain or a rack adds nothing to its vessels."""
        return not names.vessel(column), -len(set(labels[column])), export.is_numeric(column)

    found: list[str] = []
    for column in sorted(labels, key=likeliest):
        own = labels[column][rows]
        if len(set(own) - {""}) < 2:
            continue
        is_series = are_series(own, hours[rows])
        is_named = (names.vessel(column) and is_series) or (names.reactor(column) and not found)
        if is_named or (is_series and _side_by_side(export.take(rows), own, hours[rows], export.is_numeric(column))):
            found.append(column)
            rows = _most_common(labels[column], rows)
    return [column for column in export.columns if column in found]


def are_series(labels: np.ndarray, hours: np.ndarray) -> bool:
    """A vessel is read more than once, unlike the tube that holds one sample."""
    return bool(pd.Series(hours).groupby(labels).nunique().median() >= 2)


def _most_common(labels: np.ndarray, rows: np.ndarray) -> np.ndarray:
    codes = pd.factorize(labels[rows])[0]
    return rows[codes == np.bincount(codes, minlength=1).argmax()]


def _could_label(export: Export, column: str, rows: np.ndarray) -> bool:
    if export.unit(column) or names.within_a_vessel(column) or export.is_timestamps(column):
        return False
    distinct = set(export.labels(column)[rows])
    if all(is_unit(label) and not label[-1].isdigit() for label in distinct - {""}):
        return False
    is_measured = export.is_numeric(column) and not all(label.isdigit() for label in distinct)
    return names.vessel(column) or not (is_measured or "" in distinct)


def _side_by_side(export: Export, labels: np.ndarray, hours: np.ndarray, is_numeric: bool) -> bool:
    """Whether the labels share their times, restart the clock, or take turns."""
    series = pd.Series(hours).groupby(labels)
    apart = series.nunique()
    # Where each label's rows are in order, a row that goes back in time is as good as one that repeats a time.
    together = len(np.unique(hours if (series.diff() < 0).any() else np.maximum.accumulate(hours)))
    shared = (apart.sum() - together) / (apart.sum() - apart.max())
    if is_numeric:  # Whole numbers may be readings, which differ between replicates too, but not in a full grid.
        return bool(shared > 0.9)
    return bool(shared > 0.5 or (np.mean(labels[1:] != labels[:-1]) > 0.5 and _zigzags(export, labels)))


def _zigzags(export: Export, labels: np.ndarray) -> bool:
    ratios = []
    for column in filter(export.is_numeric, export.columns):
        with suppress(InputError):
            values = pd.Series(export.numbers(column))
            if (together := values.diff().abs().mean()) > 0 and not values.is_monotonic_increasing:
                ratios.append(values.groupby(labels).diff().abs().mean() / together)
    return bool(ratios) and bool(np.median(ratios) < _SMOOTHER)
