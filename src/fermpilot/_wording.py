"""Counts and lists as they stand in a sentence."""

from collections.abc import Iterable

MOST_LISTED = 6


def counted(count: int, noun: str) -> str:
    return f"{count} {noun}{'' if count == 1 else 's'}"


def series(items: Iterable[str], most: int = MOST_LISTED, before_last: str = " and ") -> str:
    """As in "a, b and c". A long list ends in "and 7 more"."""
    words = list(items)
    if len(words) > most + 1:
        return f"{', '.join(words[:most])} and {len(words) - most} more"
    return before_last.join(filter(None, [", ".join(words[:-1]), *words[-1:]]))


def listed(names: Iterable[object], most: int = 30) -> str:
    """Users' names, each in quotes."""
    return series((repr(str(name)) for name in names), most, ", ")
