"""Options that are repeated as NAME=VALUE."""

from collections.abc import Callable
from typing import Any

from fermpilot.errors import InputError


def number_or_range(text: str) -> Any:
    try:
        return tuple(map(float, text.split(":"))) if ":" in text else float(text)
    except ValueError:
        raise InputError(f"{text!r} is neither a number nor a range such as 25:37.") from None


def named(
    texts: list[str] | None, option: str, parse: Callable[[str], Any] = number_or_range, default: str = ""
) -> dict[str, Any]:
    """A value with no name is for the `default` one."""
    values = {}
    for text in texts or ():
        name, _, value = (part.strip() for part in text.rpartition("="))
        if not (name := name or default) or name in values:
            raise InputError(f"{option} takes NAME=VALUE, once for each name, not {text!r}.")
        values[name] = parse(value)
    return values
