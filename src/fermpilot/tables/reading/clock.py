"""Timestamps as instruments and people write them. The order of day and month is never guessed."""

import pandas as pd

from fermpilot.errors import InputError
from fermpilot.tables.columns import where

_DAY_AND_MONTH = r"^(\d{1,2})[./-](\d{1,2})[./-](\d{4}|\d{2})(?!\d),?"
_YEAR_FIRST = r"^(\d{4})[./-](\d{1,2})[./-](\d{1,2})"
_NAMED_MONTH = r"(?i)\b(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec).*\d:\d\d"
_ZONE = r"(?i)\d:\d\d(?:[.,]\d+)?\s?(?:[AP]M)?\s?\(?(?:Z|UTC|GMT|(?:UTC|GMT)?\s?[+-]\d\d?(?::?\d\d)?)\)?$"
_NAMED_OFFSET = r"(?i)\s?\(?(?:UTC|GMT)\s?([+-])(\d\d?):?(\d\d)?\)?$"


def looks_like_times(cells: pd.Series) -> bool:
    text = cells.dropna().head(20).astype(str)
    return bool(len(text)) and bool(_has_date(text).mean() > 0.5)


def has_time_zone(cells: pd.Series) -> bool:
    return bool(cells.dropna().head(20).astype(str).str.contains(_ZONE).any())


def possible_times(table: pd.DataFrame, column: str) -> dict[bool | None, pd.Series]:
    """The readings that hold for every cell, by whether the day comes first, or by None if that is of no account.

    Times with a zone become UTC.
    """
    text = table[column].astype("str").str.strip()
    zoned = text.dropna().str.contains(_ZONE)
    if zoned.any() and (local := ~zoned & _has_date(text.dropna())).any():
        raise InputError(f"{_first(table, column, local)} has no time zone, though other rows have one.")
    orders = (True, False) if text.str.match(_DAY_AND_MONTH).any() else (None,)
    readings = {day_first: _read(text, day_first) for day_first in orders}
    unread = {day_first: times.isna() & text.notna() for day_first, times in readings.items()}
    possible = {day_first: times for day_first, times in readings.items() if not unread[day_first].any()}
    if not possible:
        wrong = _first(table, column, min(unread.values(), key=sum))
        raise InputError(f"{wrong} is not a date and time such as 2024-03-28 14:05.")
    return {None: possible[True]} if len(possible) > 1 and possible[True].equals(possible[False]) else possible


def parse_times(table: pd.DataFrame, column: str, day_first: bool | None = None) -> pd.Series:
    possible = possible_times(table, column)
    if day_first in possible:
        return possible[day_first]
    first, *others = possible.values()
    if others:
        differs = first.notna() & (first != others[0])
        one, other = (f"{times[differs].iloc[0]:%d %B %Y}" for times in (first, others[0]))
        raise InputError(
            f"{_first(table, column, differs)} could be day-first ({one}) or month-first ({other}). "
            "Say which with day_first, or write dates as 2024-03-28."
        )
    if day_first is not None and None not in possible:
        wrong = _first(table, column, _read(table[column].astype("str"), day_first).isna() & table[column].notna())
        raise InputError(f"{wrong} can't have the {'day' if day_first else 'month'} first.")
    return first


def _first(table: pd.DataFrame, column: str, is_wrong: pd.Series) -> str:
    row = is_wrong.idxmax()
    return f"{where(table, row, column)}: {table[column].get(row)!r}"


def _has_date(text: pd.Series) -> pd.Series:
    return text.str.match(_DAY_AND_MONTH) | text.str.match(_YEAR_FIRST) | text.str.contains(_NAMED_MONTH)


def _read(text: pd.Series, day_first: bool | None) -> pd.Series:
    iso = text.where(_has_date(text)).str.replace(_DAY_AND_MONTH, r"\3-\2-\1" if day_first else r"\3-\1-\2", regex=True)
    iso = iso.mask(text.str.match(_DAY_AND_MONTH), iso.str.replace(r"^(\d\d)-", r"20\1-", regex=True))
    # The parser would take UTC+01:00 as POSIX does, for an hour behind UTC.
    iso = iso.str.replace(_NAMED_OFFSET, lambda zone: f" {zone[1]}{zone[2]:0>2}:{zone[3] or '00'}", regex=True)
    times = pd.to_datetime(iso, format="ISO8601", errors="coerce", utc=True).dt.as_unit("us")
    # AM, PM and named months take the slow parser, which would swap an impossible month for the day.
    rest = times.isna() & iso.notna() & ~iso.str.match(r"\d{4}[./-](?:1[3-9]|[2-9]\d)")
    if rest.any():
        times[rest] = pd.to_datetime(iso[rest], format="mixed", errors="coerce", utc=True).dt.as_unit("us")
    return times.dt.tz_localize(None)
