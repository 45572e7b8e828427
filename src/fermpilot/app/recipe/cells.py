"""A study's entries as the text of a form's boxes, and back. What can't be read stays text, for the study to refuse."""

import re
from typing import Any

from fermpilot.tables.editing import number_or_text

_SIDES = {">": "above", "<": "below"}


def shown(value: Any) -> str:
    if value is None:
        return ""
    if isinstance(value, list):
        return ", ".join(map(shown, value))
    if isinstance(value, dict):
        signs = {side: sign for sign, side in _SIDES.items()}
        return ", ".join(f"{signs.get(key, f'{key}:')} {shown(each)}" for key, each in value.items())
    return f"{value:.12g}" if isinstance(value, float) else str(value)


def names(text: str) -> list[str]:
    return [name.strip() for name in text.split(",") if name.strip()]


def terms(text: str) -> str | list[str]:
    return text if text == "auto" else names(text)


def bound(text: str) -> float | str:
    return float(text) if text in ("inf", "-inf") else number_or_text(text)


def numbers(text: str) -> list[float | str]:
    """As in "100, 150, 220". A comma with no space after it may be a decimal one."""
    return [number_or_text(part) for part in _parts(text)]


def price(text: str) -> float | str | dict[str, float | str]:
    """One number, or "urea: 0.2, peptone: 3"."""
    if ":" not in text:
        return number_or_text(text)
    return {name.strip(): number_or_text(value) for name, _, value in (part.rpartition(":") for part in _parts(text))}


def numeric_condition(text: str) -> list[float | str] | dict[str, float | str]:
    """Values, or a range such as "> 0" or "> 2, < 5"."""
    parts = _parts(text)
    if parts and all(part[0] in _SIDES for part in parts):
        return {_SIDES[part[0]]: number_or_text(part[1:]) for part in parts}
    return numbers(text)


def _parts(text: str) -> list[str]:
    return [part.strip() for part in re.split(r";|,(?!\d)", text) if part.strip()]
