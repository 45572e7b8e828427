"""Which columns tell one vessel's rows from another's, by their names and by what the rows do in time."""

import re
from collections.abc import Collection
from dataclasses import dataclass

import numpy as np
import pandas as pd

from fermpilot.errors import InputError
from fermpilot.tables.columns import name_key
from fermpilot.tables.importing.exports import Export
from fermpilot.tables.units import is_unit

_NUMBERED = r"(id|no|nr|number|name|label|#)?$"
_VESSEL = re.compile(rf"(rea[ck]tor|vessel|ferment[eo]r|batch|unit|tank|channel){_NUMBERED}")
# These also name what holds a sample, or a run of the analyser.
_CONTAINER = re.compile(rf"(run|well|flask|culture|plate|experiment|position|tube){_NUMBERED}")
_WITHIN_A_VESSEL = re.compile(r"^rep(l|\d*$)|dilut|inject|operator|analyst|comment|note|remark|exclu")


@dataclass(frozen=True)
class Vessels:
    """`columns` together name the vessel. Where the evidence is split there are none, and `rivals` might."""

    columns: tuple[str, ...] = ()
    rivals: tuple[str, ...] = ()


def names_a_vessel(column: str) -> bool:
    return bool(_VESSEL.search(name_key(column)) or _CONTAINER.search(name_key(column)))


def sample_columns(export: Export) -> list[str]:
    """Those that name each row's sample. "Sample (mL)" is its volume."""
    named = re.compile(rf"(sample|probe|vial|tube){_NUMBERED}")
    return [column for column in export.cells.columns if named.fullmatch(name_key(column)) and not export.unit(column)]


def find_vessels(export: Export, hours: np.ndarray, ignored: Collection[str] = ()) -> Vessels:
    """`hours` is each row's time on any clock."""
    timed = ~np.isnan(hours)
    codes = {
        column: pd.factorize(export.labels(column)[timed])[0]
        for column in export.cells.columns
        if column not in ignored and _could_label(export, column, timed)
    }
    hours, chosen, groups = hours[timed], list[str](), np.zeros(timed.sum(), int)
    # The finest comes first, so that a strain or a rack adds nothing to its vessels.
    finest_first = sorted(codes, key=lambda column: (-codes[column].max(), export.is_numeric(column)))
    for column in filter(names_a_vessel, finest_first):
        split = _crossed(groups, codes[column])
        if split.max() > groups.max() and (
            _are_series(split, hours) or (not chosen and _VESSEL.search(name_key(column)))
        ):
            chosen.append(column)
            groups = split
    if chosen and _run_on(groups, hours):
        return Vessels(rivals=tuple(chosen))
    largest = np.flatnonzero(groups == np.bincount(groups, minlength=1).argmax())
    rivals: list[str] = []
    for column in finest_first:
        is_new = all(_crossed(codes[rival], codes[column]).max() > codes[rival].max() for rival in rivals)
        if is_new and _side_by_side(
            export, column, codes[column][largest], hours[largest], np.flatnonzero(timed)[largest]
        ):
            rivals.append(column)
    if not chosen and len(rivals) == 1 and not export.is_numeric(rivals[0]):
        return Vessels(tuple(rivals))
    columns = tuple(column for column in export.cells.columns if column in chosen)
    return Vessels(rivals=(*columns, *rivals)) if rivals else Vessels(columns)


def _could_label(export: Export, column: str, rows: np.ndarray) -> bool:
    if export.unit(column) or _WITHIN_A_VESSEL.search(name_key(column)) or export.is_timestamps(column):
        return False
    labels = export.labels(column)[rows]
    distinct = set(labels) - {""}
    if len(distinct) < 2 or all(is_unit(label) and not label[-1].isdigit() for label in distinct):
        return False
    is_measured = export.is_numeric(column) and not all(label.isdigit() for label in distinct)
    return names_a_vessel(column) or not (is_measured or (labels == "").any())


def _crossed(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    return pd.factorize(first * (second.max() + 1) + second)[0]


def _are_series(groups: np.ndarray, hours: np.ndarray) -> bool:
    """A vessel is read more than once, unlike the tube that holds one sample."""
    return bool(pd.Series(hours).groupby(groups).nunique().median() >= 2)


def _run_on(groups: np.ndarray, hours: np.ndarray) -> bool:
    """Whether each group takes up where the last left off, as the lots of a feed or the phases of one run do."""
    spans = pd.Series(hours).groupby(groups).agg(["min", "max"]).sort_values("min").to_numpy()
    gaps, steps = spans[1:, 0] - spans[:-1, 1], pd.Series(hours).groupby(groups).diff().abs()
    return bool((gaps > 0).all() and (gaps <= steps.max() * 1.01).all())


def _side_by_side(export: Export, column: str, groups: np.ndarray, hours: np.ndarray, rows: np.ndarray) -> bool:
    """Whether the groups are series of their own: they share times, restart the clock, or take turns."""
    count = len(np.unique(groups))
    if count < 2 or not _are_series(groups, hours):
        return False
    times, is_numeric = pd.factorize(hours)[0], export.is_numeric(column)
    # Whole numbers may be readings, which differ between replicates too, but not in a full grid.
    if _crossed(groups, times).max() + 1 >= (0.9 * count if is_numeric else 1.5) * (times.max() + 1):
        return True
    changes = int(np.count_nonzero(np.diff(groups)))
    restarts = int(np.count_nonzero(np.diff(hours) < 0))
    if changes == count - 1 and restarts and not (pd.Series(hours).groupby(groups).diff() < 0).any():
        return 2 * restarts >= changes
    return not is_numeric and 2 * changes > len(groups) and _smoother_apart(export, groups, hours, rows)


def _smoother_apart(export: Export, groups: np.ndarray, hours: np.ndarray, rows: np.ndarray) -> bool:
    """Vessels that take turns make the readings zigzag."""
    ratios = []
    for column in filter(export.is_numeric, export.cells.columns):
        try:
            values = pd.Series(export.numbers(column)[rows])
        except InputError:
            continue
        together = values.diff().abs().mean()
        if together > 0 and not values.corr(pd.Series(hours)) > 0.9999:
            ratios.append(values.groupby(groups).diff().abs().mean() / together)
    return bool(ratios) and bool(np.median(ratios) < 0.7)
