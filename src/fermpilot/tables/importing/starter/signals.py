"""What each column of numbers is: a reading, a replicate, a blank, a dilution, a total or an amount."""

import re
from collections import defaultdict
from dataclasses import dataclass

import numpy as np
import pandas as pd

from fermpilot._wording import listed
from fermpilot.tables.columns import name_key
from fermpilot.tables.importing import totals
from fermpilot.tables.importing.exports import Export
from fermpilot.tables.importing.patterns import BATCH
from fermpilot.tables.importing.signals import TOTAL_NAME
from fermpilot.tables.importing.starter import events
from fermpilot.tables.importing.starter.text import Entry, Question, one_or_list, slug
from fermpilot.tables.units import is_amount, is_rate

BLANK = re.compile(r"(?i)(?<![a-z])(blank|blk|leerwert)")
DILUTION = re.compile(r"(?i)dilut(?!.*rate)|verdünn|^dil\b|^df$")

_OPTICAL = re.compile(r"(?i)(?<![a-z])(od|abs|absorbance|a\d{3})(?![a-z])")
_FEED = re.compile(r"(?i)feed|fed\b|bottle")
_REPLICATE = re.compile(r"(?i)(?P<stem>.*?[^\W_])(?:[ _.#-]*rep(?:licate)?[ _.#-]*\d|[ _.#-]*(?<!\d)\d|[ _.-][a-f])")
# A photometer reads no higher, so a larger OD has had its dilution applied.
_HIGHEST_RAW_OD = 4
_REPLICATES_AGREE_WITHIN = 0.15
# With more rows than a person would type, a table is an instrument's log.
_MOST_TYPED_ROWS = 100


@dataclass(frozen=True)
class Numbers:
    """A column as the map writes it, and its values and times in one vessel."""

    written: str
    unit: str
    values: np.ndarray
    hours: np.ndarray

    @property
    def name(self) -> str:
        return slug(re.sub(r"^(Unit|Bioreactor) \{\w+\}| ?\{\w+\}", "", self.written))


def propose_signals(export: Export, columns: list[Numbers], blank_rows: Entry | None, unnamed: str) -> Entry:
    """`unnamed` names a signal whose columns bear only their vessels' names."""
    blanks = [column for column in columns if BLANK.search(column.written)]
    dilutions = [column for column in columns if DILUTION.search(column.written) and not is_rate(column.unit)]
    aids = {column.written for column in (*blanks, *dilutions)}
    readings = [column for column in columns if column.written not in aids]
    has_feed_rate = any(_FEED.search(column.written) and is_rate(column.unit) for column in readings)
    signals, assays = Entry(), {}
    for name, (column, *replicates) in _replicates(readings).items():
        name = name or unnamed
        if replicates:
            signals[name] = {"column": _siblings(export, name, [column, *replicates])}
        elif amount := _as_amount(export, column, has_feed_rate or "feed" in signals):
            signals[amount[0]] = amount[1]
            continue
        else:
            signals[name] = {"column": column.written}
        assays[name] = column
    for name, blank in _takers(export, assays, blanks, blank_rows, "blank be subtracted from").items():
        signals[name]["blank"] = blank
    for name, factor in _takers(export, assays, dilutions, None, "dilution multiply").items():
        signals[name]["multiplied_by"] = factor
    return signals


def look_like_vessels(columns: list[Numbers]) -> bool:
    """Different quantities seldom share a unit, a starting value and a course."""
    table = pd.DataFrame({column.written: column.values for column in columns}).dropna()
    if min(table.shape) < 3 or len({column.unit for column in columns}) > 1 or len(_replicates(columns)) < len(columns):
        return False
    starts, ranges = table.iloc[0], table.max() - table.min()
    return bool(starts.max() - starts.min() < 0.1 * ranges.min() and (table.corr() > 0.8).all(axis=None))


def _replicates(readings: list[Numbers]) -> dict[str, list[Numbers]]:
    """Numbered columns of one stem go together if they are called replicates, agree closely, or are all there is."""
    siblings = defaultdict(list)
    for column in readings:
        is_input = is_amount(column.unit) or re.search(r"(?i)feed|pump|\{", column.written)
        match = None if is_input else _REPLICATE.fullmatch(column.written)
        siblings[slug(match["stem"]) if match else column.written].append(column)
    groups = {}
    for stem, columns in siblings.items():
        is_assay = _OPTICAL.search(stem) or len(columns[0].values) <= _MOST_TYPED_ROWS
        if len(columns) > 1 and (len(siblings) == 1 or (is_assay and _are_replicates(columns))):
            groups[stem] = columns
        else:
            for column in columns:
                groups[column.name if column.name not in groups else slug(f"{column.name} {len(groups)}")] = [column]
    return groups


def _are_replicates(columns: list[Numbers]) -> bool:
    values = np.ma.masked_invalid([column.values for column in columns])
    spread = np.ma.median(values.ptp(axis=0) / np.ma.abs(values).max(axis=0))
    return "rep" in columns[0].written.casefold() or bool(spread < _REPLICATES_AGREE_WITHIN)


def _siblings(export: Export, stem: str, columns: list[Numbers]) -> list[str] | Question:
    names = [column.written for column in columns]
    if len(stem) > 1 and _are_replicates(columns):
        return names
    text = f"Is each of {listed(names)} in {export.source} another vessel, or are they replicate readings?"
    return Question("vessels-or-replicates", text, (BATCH if len(stem) == 1 else names[0][:-1] + BATCH, names))


def _as_amount(export: Export, column: Numbers, has_feed: bool) -> tuple[str, Entry | Question] | None:
    """An amount is a withdrawal, a bolus or a running total of the feed, by its name and by how it runs."""
    name, entry = column.written, Entry(column=column.written)
    if not is_amount(column.unit) and (column.unit or not TOTAL_NAME.search(name)):
        return None
    trend = totals.direction(column.hours, column.values)
    is_counted = trend != 0 and (TOTAL_NAME.search(name) or len(column.values) > _MOST_TYPED_ROWS)
    total = entry | {"running_total": True} | ({"scale": -1} if trend < 0 else {})
    if is_counted:
        return ("feed", total) if _FEED.search(name) and not has_feed else None
    if TOTAL_NAME.search(name) or (len(column.values) > _MOST_TYPED_ROWS and np.all(column.values)):
        return None
    if events.WITHDRAWAL.search(name):
        return "withdrawn", entry | {"event": "withdrawal"}
    bolus = entry | {"event": "bolus"}
    if events.BOLUS.search(name) or (_FEED.search(name) and not trend):
        return column.name, bolus
    if _FEED.search(name):
        text = f"Is {name} in {export.source} a running total, or the amount added at each row's time?"
        return column.name, Question("total-or-bolus", text, (total, bolus))
    return None


def _takers(
    export: Export, assays: dict[str, Numbers], aids: list[Numbers], rows: Entry | None, action: str
) -> dict[str, object]:
    """Which assays a blank or a dilution is for: those it names, or else raw ODs. Failing both, it is a question."""
    if not (aids or rows):
        return {}
    aid = rows or one_or_list([column.written for column in aids])
    named = {
        name: one_or_list(own)
        for name in assays
        if (own := [column.written for column in aids if len(name) > 1 and name_key(name) in name_key(column.written)])
    }
    optical = [name for name in assays if _OPTICAL.search(name)]
    raw = [name for name in optical if np.nanmax(assays[name].values, initial=0) < _HIGHEST_RAW_OD]
    wide = [name for name, column in assays.items() if column.written == BATCH]
    if named or raw or wide:
        return named or dict.fromkeys(raw or wide, aid)
    return {
        name: Question("corrected-already", f"Should the {action} {name} in {export.source}?", (aid, False))
        for name in assays
    }
