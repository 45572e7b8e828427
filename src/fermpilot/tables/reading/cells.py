"""What a typed cell means: 1.234,5 or 12.3 ± 0.4 or <0.5 or n/a."""

import math
import re
from collections.abc import Iterable
from dataclasses import dataclass

from fermpilot.tables.units import is_unit

_BLANKS = frozenset({"", "na", "n/a", "n.a.", "nan", "null", "-", "--", "–", "—"})
_NOT_DETECTED = re.compile(
    r"(?:<|≤|below)\s?(?:l?lo[dq]|dl|detection(?: limit)?)|bdl|blq|bloq|not detected", re.IGNORECASE
)
_DIGITS = r"[0-9.,]*[0-9](?:[ '’][0-9]{3}[0-9.,]*)*\.?(?:[eE][+-]?[0-9]{1,3})?"
_MEASUREMENT = re.compile(
    rf"(?P<below><=?|≤)? ?(?P<value>[+-]?{_DIGITS})(?: ?(?:±|\+/?-) ?(?P<sd>{_DIGITS}))? ?(?P<unit>[^0-9].*)?"
)
_TIDY = str.maketrans({"−": "-", "–": "-", "\u00a0": " ", "\u202f": " ", "\u2009": " ", "\u200b": None, "\ufeff": None})
_TIDY |= {code: chr(code - 0xFEE0) for code in range(0xFF01, 0xFF5F)}  # full-width digits and signs
_EITHER_WAY = re.compile(r"[+-]?[1-9][0-9]{0,2}([.,])[0-9]{3}")
_WITH_DECIMAL = {
    mark: re.compile(
        rf"[+-]?(?:[0-9]*|[1-9][0-9]{{0,2}}(?:[{group} '’][0-9]{{3}})+)(?:[{mark}][0-9]*)?(?:[eE][+-]?[0-9]+)?"
    )
    for mark, group in (".,", ",.")
}
_HOURS_AND_MINUTES = re.compile(r"(-?)([0-9]{1,5}):([0-5][0-9])(?::([0-5][0-9](?:\.[0-9]+)?))?")
_LONGEST_NUMBER = 60


@dataclass(frozen=True, slots=True)
class Measurement:
    """A cell's parts. The numbers stay text until the column's decimal mark is known."""

    value: str
    sd: str | None = None
    below: bool = False
    unit: str = ""


def is_blank(text: str) -> bool:
    return text.casefold() in _BLANKS


def measurement(text: str) -> Measurement | None:
    if len(text) > _LONGEST_NUMBER:
        return None
    text = text.translate(_TIDY).removeprefix("'")
    if _NOT_DETECTED.fullmatch(text):
        return Measurement("0", below=True)
    match = _MEASUREMENT.fullmatch(text)
    if not match or (match["unit"] and (match["unit"] == "-" or not is_unit(match["unit"]))):
        return None
    if not all(_readings(number) for number in (match["value"], match["sd"] or "0")):
        return None
    return Measurement(match["value"], match["sd"], bool(match["below"]), match["unit"] or "")


def elapsed_hours(text: str) -> float | None:
    """26.25 from 26:15 or 26:15:00."""
    if not (match := _HOURS_AND_MINUTES.fullmatch(text)):
        return None
    sign, hours, minutes, seconds = match.groups("0")
    return (int(hours) + int(minutes) / 60 + float(seconds) / 3600) * (-1 if sign else 1)


def _readings(number: str) -> list[str]:
    return [mark for mark, form in _WITH_DECIMAL.items() if form.fullmatch(number)]


def decimal_marks(measurements: Iterable[Measurement]) -> set[str]:
    """The decimal marks that these cells prove: 1,5 and 1.234,5 prove a comma, and 1,234 proves nothing."""
    numbers = (number for cell in measurements for number in (cell.value, cell.sd) if number)
    return {marks[0] for marks in map(_readings, numbers) if len(marks) == 1}


def ambiguous_mark(number: str) -> str | None:
    """The mark in a number such as 1.234, which may be decimal or may group thousands."""
    return match[1] if (match := _EITHER_WAY.fullmatch(number)) else None


def to_float(number: str, decimal_mark: str) -> float:
    """`decimal_mark` settles only a number that could be read both ways. NaN if it is too large for a float."""
    marks = _readings(number)
    mark = decimal_mark if decimal_mark in marks else marks[0]
    value = float(re.sub(rf"[^0-9eE+\-{mark}]", "", number).replace(",", "."))
    return value if math.isfinite(value) else math.nan
