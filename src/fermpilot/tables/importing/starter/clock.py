"""Choosing a table's clock, and reading off it when each vessel was inoculated."""

import pandas as pd

from fermpilot._wording import listed
from fermpilot.errors import InputError
from fermpilot.tables.importing import clocks, names
from fermpilot.tables.importing.exports import Export
from fermpilot.tables.importing.starter.text import Entry, Question, one_or_list

# Local time and UTC part by an hour more or less across a change to summer time.
_ZONES_PART_H = 1 + clocks.TOLERANCE_H


def find_clock(export: Export, has_samples: bool) -> tuple[str | None, Entry]:
    """Its column and its settings. Timestamps come first, since they are less often spoilt."""
    stamps, elapsed = clocks.timestamp_columns(export), clocks.elapsed_columns(export)
    # What counts is when a sample was drawn, which a sample log may tell, and not when it was analysed.
    if has_samples or not all(map(names.of_the_analyser, stamps)):
        stamps = [column for column in stamps if not names.of_the_analyser(column)]
    dates = [column for column in stamps if not clocks.has_time_of_day(export, column)]
    joined = [(day, time) for day in dates for time in clocks.time_of_day_columns(export)]
    ranked = (
        [(column,) for column in stamps if column not in dates] + joined,
        [(column,) for column in filter(names.since_inoculation, elapsed)],
        [(column,) for column in elapsed],
        [(column,) for column in dates],
    )
    # A column that says the same in most rows, such as the run's start, doesn't time them.
    counts = {parts: len(set(export.labels(export.clock(parts)))) for rank in ranked for parts in rank}
    usable = ([parts for parts in rank if 2 * counts[parts] > max(counts.values())] for rank in ranked)
    if not (candidates := next(filter(None, usable), [])):
        return None, {}
    column, *others = map(export.clock, candidates)
    settings: Entry = {"time": one_or_list(candidates[0])}
    if not all(_agree(export, column, other) for other in others):
        text = f"The clocks {listed([column, *others])} of {export.source} disagree. Which times the rows?"
        settings["time"] = Question("which-clock", text, tuple(map(one_or_list, candidates)))
    if not export.is_timestamps(column) and not clocks.stated_unit(export, column):
        text = f"In what unit is {column} of {export.source}?"
        settings["time_unit"] = Question("time-unit", text, tuple(clocks.HOURS_IN))
    return column, settings


def _agree(export: Export, column: str, other: str) -> bool:
    try:
        apart = pd.Series(clocks.rough_hours(export, column) - clocks.rough_hours(export, other)).dropna()
    except InputError:
        return True
    if export.is_timestamps(column):
        is_zone = clocks.is_utc(export, column) != clocks.is_utc(export, other)
        return bool(apart.max() - apart.min() <= _ZONES_PART_H if is_zone else (apart.abs() < _ZONES_PART_H).all())
    # A count of whole days goes with any hour of its day.
    in_days = "d" in (clocks.stated_unit(export, column), clocks.stated_unit(export, other))
    return bool((apart.abs() <= clocks.TOLERANCE_H + 24 * in_days).all())


def time_zero(export: Export, column: str, day_first: bool) -> pd.Timestamp:
    """Where a column that counts from inoculation reads 0, or else the first row."""
    times = clocks.timestamps(export, column, day_first)
    start = times.min()
    for other in filter(names.since_inoculation, clocks.elapsed_columns(export.whole)):
        unit = clocks.compare(export, times, other).true_unit
        if unit and ((since := export.elapsed(other) * clocks.HOURS_IN[unit]) > 0).any():
            start = (times - pd.to_timedelta(since, unit="h"))[since > 0].median().round("s")
    return start.tz_localize("UTC") if clocks.is_utc(export, column) else start
