"""Timestamps as instruments and people write them. The order of day and month is never guessed."""

import re

import pandas as pd

from fermpilot.errors import InputError
from fermpilot.tables.columns import where

_DAY_AND_MONTH = r"^(\d{1,2})[./-](\d{1,2})[./-](\d{4}|\d{2})(?!\d),?"
_NAMED_MONTH = r".*\b(?i:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec).*\d:\d\d"
_DATE = rf"{_DAY_AND_MONTH}|\d{{4}}[./-]\d{{1,2}}[./-]\d|{_NAMED_MONTH}"
_ZONE = r"(?i)\d:\d\d(?:[.,]\d+)?\s?(?:[AP]M)?\s?\(?(?:Z|UTC|GMT|(?:UTC|GMT)?\s?[+-]\d\d?(?::?\d\d)?)\)?$"
_NAMED_OFFSET = r"(?i)\s?\(?(?:UTC|GMT)\s?([+-])(\d\d?):?(\d\d)?\)?$"


def looks_like_times(cells: pd.Series) -> bool:
    text = cells.dropna().head(20).astype(str)
    return bool(len(text)) and bool(text.str.match(_DATE).mean() > 0.5)


def has_time_zone(cells: pd.Series) -> bool:
    return bool(cells.dropna().head(20).astype(str).str.contains(_ZONE).any())


def possible_times(table: pd.DataFrame, column: str) -> dict[bool | None, pd.Series]:
    """The readings that hold for every cell, by whether the day comes first, or by None if that is of no account.

    Times with a zone become UTC.
    """
    text = table[column].astype("str").str.strip()
    dated = text.where(text.str.match(_DATE))
    if (zoned := dated.str.contains(_ZONE)).any():
        if (local := ~zoned & dated.notna()).any():
            raise InputError(f"{_first(table, column, local)} has no time zone, though other rows have one.")
        # The parser would take UTC+01:00 as POSIX does, for an hour behind UTC.
        dated = dated.str.replace(_NAMED_OFFSET, lambda zone: f" {zone[1]}{zone[2]:0>2}:{zone[3] or '00'}", regex=True)
    orders = (True, False) if dated.str.match(_DAY_AND_MONTH).any() else (None,)
    readings = {day_first: _read(dated, day_first) for day_first in orders}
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


def _read(text: pd.Series, day_first: bool | None) -> pd.Series:
    def year_first(date: re.Match[str]) -> str:
        day, month = (date[1], date[2]) if day_first else (date[2], date[1])
        return f"{'20' * (len(date[3]) == 2)}{date[3]}-{month}-{day}"

    iso = text if day_first is None else text.str.replace(_DAY_AND_MONTH, year_first, regex=True)
    times = pd.to_datetime(iso, format="ISO8601", errors="coerce", utc=True).dt.as_unit("us")
    # AM, PM and named months take the slow parser, which would swap an impossible month for the day.
    rest = iso[times.isna() & iso.notna()]
    if len(rest := rest[~rest.str.match(r"\d{4}[./-](?:1[3-9]|[2-9]\d)")]):
        times[rest.index] = pd.to_datetime(rest, format="mixed", errors="coerce", utc=True).dt.as_unit("us")
    return times.dt.tz_localize(None)
