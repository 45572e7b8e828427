"""What each column of numbers is: a reading, a replicate, a blank, a dilution, a total or an amount."""

import re
from collections import defaultdict
from dataclasses import dataclass

import numpy as np
import pandas as pd

from fermpilot._wording import listed
from fermpilot.tables.columns import name_key
from fermpilot.tables.importing import names, totals
from fermpilot.tables.importing.patterns import BATCH
from fermpilot.tables.importing.starter.sheet import Calibration
from fermpilot.tables.importing.starter.text import Entry, Question, one_or_list, slug
from fermpilot.tables.units import conversion, is_amount, is_percent, is_rate

_REPLICATE = re.compile(r"(?i)(?P<stem>.*?[^\W_])(?:[ _.#-]*rep(?:licate)?[ _.#-]*\d|[ _.#-]*(?<!\d)\d|[ _.-][a-f])")
# A photometer reads no higher, so a larger OD has had its dilution applied.
_HIGHEST_RAW_OD = 4
_REPLICATES_AGREE_WITHIN = 0.15
# With more rows than a person would type, a table is an instrument's log.
_MOST_TYPED_ROWS = 100


@dataclass(frozen=True, eq=False)
class Numbers:
    """A column as the map writes it, and its values and times in one vessel."""

    written: str
    unit: str
    values: np.ndarray
    hours: np.ndarray

    @property
    def is_amount(self) -> bool:
        return is_amount(self.unit) if self.unit else names.total(self.written)

    @property
    def name(self) -> str:
        """Empty if the header says only whose it is, or that it is a value."""
        name = slug(re.sub(rf"({names.VESSEL_WORD}| )?\{{\w+\}}", "", self.written))
        return "" if names.value(name) else name


def propose_signals(
    source: str, columns: list[Numbers], blank_rows: Entry | None, unnamed: str, calibration: Calibration | None
) -> Entry:
    """`unnamed` names a signal whose columns don't."""
    blanks = [column for column in columns if names.blank(column.written)]
    dilutions = [column for column in columns if names.dilution(column.written) and not is_rate(column.unit)]
    readings = [column for column in columns if column not in (*blanks, *dilutions)]
    signals, assays = _calibrated(readings, calibration) if calibration else {}, {}
    others = [column for column in readings if column.written != signals.get("feed", {}).get("column")]
    has_rate = bool(signals) or any(names.feed(column.written) and is_rate(column.unit) for column in others)
    is_only_feed = sum(names.feed(column.written) and column.is_amount for column in others) == 1
    for stem, columns in _replicates(others).items():
        usual, signal = _as_amount(source, columns[0], has_rate) if columns[0].is_amount else ("", None)
        name = usual if usual and usual not in signals and (usual != "feed" or is_only_feed) else stem or unnamed
        if signal:
            signals[slug(re.sub("(?i)_total", "", name))] = signal
        else:
            name = f"{name}_2" if name in signals else name
            signals[name], assays[name] = {"column": _columns(source, name, columns)}, columns[0]
    for name, blank in _takers(source, assays, blanks, blank_rows, "blank be subtracted from").items():
        signals[name]["blank"] = blank
    for name, factor in _takers(source, assays, dilutions, None, "dilution multiply").items():
        signals[name]["multiplied_by"] = factor
    return signals


def _calibrated(readings: list[Numbers], calibration: Calibration) -> Entry:
    """The feed, from the setting of the pump that the run sheet calibrates."""
    settings = [column.written for column in readings if is_percent(column.unit) or conversion(column.unit, "rpm")]
    if not (pumps := list(filter(names.feed, settings)) or list(filter(names.pump, settings))):
        return {}
    scale, unit = calibration
    pump = pumps[0] if len(pumps) == 1 else Question("which-pump", f"Which pump does {scale} calibrate?", tuple(pumps))
    return {"feed": {"column": pump, "scale": scale, "unit": unit}}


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
        is_input = is_amount(column.unit) or names.pump(column.written) or "{" in column.written
        match = None if is_input else _REPLICATE.fullmatch(column.written)
        siblings[slug(match["stem"]) if match else column.written].append(column)
    groups = {}
    for stem, columns in siblings.items():
        is_assay = names.optical(stem) or len(columns[0].values) <= _MOST_TYPED_ROWS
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


def _columns(source: str, stem: str, columns: list[Numbers]) -> str | list[str] | Question:
    written = [column.written for column in columns]
    if len(columns) == 1 or (len(stem) > 1 and _are_replicates(columns)):
        return one_or_list(written)
    text = f"Is each of {listed(written)} in {source} another vessel, or are they replicate readings?"
    return Question("vessels-or-replicates", text, (BATCH if len(stem) == 1 else written[0][:-1] + BATCH, written))


def _as_amount(source: str, column: Numbers, has_rate: bool) -> tuple[str, Entry | Question | None]:
    """A withdrawal, a bolus or a running total of a feed, by its name and by how it runs. With its usual name."""
    name, trend = column.written, totals.direction(column.hours, column.values)
    total = {"column": name, "running_total": True} | ({"scale": -1} if trend < 0 else {})
    bolus = {"column": name, "event": "bolus"}
    if names.total(name) or (len(column.values) > _MOST_TYPED_ROWS and (trend or np.all(column.values))):
        return ("feed", total) if trend and names.feed(name) and not has_rate else ("", None)
    if names.withdrawal(name):
        return "withdrawn", {"column": name, "event": "withdrawal"}
    if names.bolus(name) or (names.feed(name) and not trend):
        return "", bolus
    text = f"Is {name} in {source} a running total, or the amount added at each row's time?"
    return "", Question("total-or-bolus", text, (total, bolus)) if names.feed(name) else None


def _takers(
    source: str, assays: dict[str, Numbers], aids: list[Numbers], rows: Entry | None, action: str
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
    optical = [name for name in assays if names.optical(name) and not names.corrected(name)]
    raw = [name for name in optical if np.nanmax(assays[name].values, initial=0) < _HIGHEST_RAW_OD]
    wide = [name for name, column in assays.items() if column.written == BATCH]
    if named or raw or wide:
        return named or dict.fromkeys(raw or wide, aid)
    return {
        name: Question("corrected-already", f"Should the {action} {name} in {source}?", (aid, False)) for name in assays
    }
