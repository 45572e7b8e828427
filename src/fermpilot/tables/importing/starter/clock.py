"""Choosing a table's clock, and reading off it when each vessel was inoculated."""

import re
from dataclasses import dataclass, field

import pandas as pd

from fermpilot._wording import listed
from fermpilot.errors import InputError
from fermpilot.notes import Note
from fermpilot.tables.importing import clocks
from fermpilot.tables.importing.exports import Export
from fermpilot.tables.importing.starter.text import Entry, Question, one_or_list
from fermpilot.tables.reading.clock import possible_times

# Local time and UTC part by an hour more or less across a change to summer time.
_ZONES_PART_H = 1 + clocks.TOLERANCE_H
_SINCE_INOCULATION = re.compile(r"(?i)ino[ck]|^eft")
_OF_THE_ANALYSER = re.compile(r"(?i)analy|inject|measur|acqui")


@dataclass(frozen=True)
class FoundClock:
    """`export` has `column`, which is new if it joins a date and a time of day. `used` are all the time columns."""

    export: Export
    column: str | None
    used: list[str]
    settings: Entry = field(default_factory=dict)
    notes: list[Note] = field(default_factory=list)


def find_clock(export: Export, has_samples: bool) -> FoundClock:
    """Timestamps where there are any, since a spreadsheet or an instrument less often spoils them."""
    stamps, elapsed = clocks.timestamp_columns(export), clocks.elapsed_columns(export)
    of_day = [column for column in export.cells.columns if clocks.is_time_of_day(export, column)]
    used = [*stamps, *elapsed, *of_day]
    if has_samples:
        stamps = [column for column in stamps if not _OF_THE_ANALYSER.search(column)]
    dates = [column for column in stamps if not clocks.has_time_of_day(export, column)]
    ranked = (
        [(column,) for column in stamps if column not in dates] + [(day, time) for day in dates for time in of_day],
        [(column,) for column in elapsed if _SINCE_INOCULATION.search(column)],
        [(column,) for column in elapsed],
        [(column,) for column in dates],
    )
    # A column that says the same in most rows, such as the run's start, doesn't time them.
    counts = {names: len(set(zip(*map(export.labels, names), strict=True))) for rank in ranked for names in rank}
    usable = ([names for names in rank if 2 * counts[names] > max(counts.values())] for rank in ranked)
    if not (candidates := next(filter(None, usable), [])):
        return FoundClock(export, None, used)
    timed, column = export.clock(candidates[0])
    settings: Entry = {"time": one_or_list(candidates[0])}
    if not all(_agree(timed, column, *export.clock(other)) for other in candidates[1:]):
        text = f"The clocks {listed(map(' and '.join, candidates))} of {export.source} disagree. Which times the rows?"
        settings["time"] = Question("which-clock", text, tuple(map(one_or_list, candidates)))
    if not timed.is_timestamps(column) and not clocks.stated_unit(export, column):
        text = f"In what unit is {column} of {export.source}?"
        settings["time_unit"] = Question("time-unit", text, tuple(clocks.HOURS_IN))
    return FoundClock(timed, column, [*used, column], settings)


def _agree(export: Export, column: str, other_export: Export, other: str) -> bool:
    try:
        first, second = clocks.rough_hours(export, column), clocks.rough_hours(other_export, other)
    except InputError:
        return True
    apart = pd.Series(first - second).dropna()
    if export.is_timestamps(column):
        is_zone = clocks.is_utc(export, column) != clocks.is_utc(other_export, other)
        return bool(apart.max() - apart.min() <= _ZONES_PART_H if is_zone else (apart.abs() < _ZONES_PART_H).all())
    # A count of whole days goes with any hour of its day.
    in_days = "d" in (clocks.stated_unit(export, column), clocks.stated_unit(export, other))
    return bool((apart.abs() <= clocks.TOLERANCE_H + 24 * in_days).all())


def is_ambiguous(export: Export, column: str) -> bool:
    """Whether the dates read differently day-first and month-first."""
    first, *others = possible_times(export.text(column), column).values()
    return bool(others) and not first.equals(others[0])


def time_zero(export: Export, column: str, day_first: bool) -> tuple[pd.Timestamp, list[Note]]:
    """Where a column that counts from inoculation reads 0, or else the first row."""
    times = clocks.timestamps(export, column, day_first)
    comparisons = [clocks.compare_clocks(export, times, other) for other in clocks.elapsed_columns(export)]
    start = times.min()
    for other in comparisons:
        if other.true_unit and _SINCE_INOCULATION.search(other.column):
            since = export.elapsed(other.column) * clocks.HOURS_IN[other.true_unit]
            if (since > 0).any():
                start = (times - pd.to_timedelta(since, unit="h"))[since > 0].median().round("s")
    notes = [
        Note("clocks-disagree", f"{other.problem} The map uses the timestamps.", "caution")
        for other in comparisons
        if other.problem
    ]
    return (start.tz_localize("UTC") if clocks.is_utc(export, column) else start), notes
