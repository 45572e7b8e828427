"""A map with open questions in it, as data and as TOML that a person can edit."""

import datetime
import json
import re
import unicodedata
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from fermpilot.tables.importing.map import UNANSWERED, leaves

Entry = dict[str, Any]

_PREAMBLE = """\
# An import map. Keep the signals that you need, and name them feed, biomass and so on. To convert one:
#   signals.biomass = { column = "OD600", scale = 0.37, unit = "g/L" }"""
_SPREAD_OVER_LINES = ("signals", "inoculations")
_MOST_CHOICES_SHOWN = 8


@dataclass(frozen=True)
class Question:
    """It stands in the map where its answer will. Each choice is a value for that place; with none, one is typed."""

    code: str
    text: str
    choices: tuple[Any, ...] = ()

    def __str__(self) -> str:
        choices = " or ".join(map(toml_value, self.choices[:_MOST_CHOICES_SHOWN]))
        return f"{self.text} {f'Write {choices}.' if choices else ''}".strip()


def questions_in(settings: Entry) -> dict[str, Question]:
    """By their place, as in "file[2].batch"."""
    return {place: holder[key] for place, holder, key in leaves(settings) if isinstance(holder[key], Question)}


def map_text(settings: Entry) -> str:
    top = {key: value for key, value in settings.items() if key not in ("runs", "file")}
    lines = [_PREAMBLE, *_lines(top)]
    if "runs" in settings:
        lines += ["", "[runs]", *_lines(settings["runs"])]
    for file in settings["file"]:
        lines += ["", "[[file]]", *_lines(file)]
    return "\n".join([*lines, ""])


def toml_value(value: Any) -> str:
    match value:
        case Question():
            return toml_value(UNANSWERED)
        case datetime.datetime():
            return value.isoformat(" ", "seconds")
        case dict():
            return f"{{ {', '.join(f'{_key(key)} = {toml_value(item)}' for key, item in value.items())} }}"
        case list() | tuple():
            return f"[{', '.join(map(toml_value, value))}]"
    # JSON's strings and numbers are TOML's too.
    return json.dumps(value, ensure_ascii=False).replace("\x7f", "\\u007f")


def slug(text: str) -> str:
    """A name for a signal, which needs no quotes on a command line."""
    return re.sub(r"[\W_]+", "_", unicodedata.normalize("NFC", text)).strip("_")


def one_or_list(items: Sequence[Any]) -> Any:
    return items[0] if len(items) == 1 else list(items)


def _lines(entry: Entry) -> Iterator[str]:
    for key, value in sorted(entry.items(), key=lambda item: item[0] in _SPREAD_OVER_LINES):
        spread = (
            {f"{key}.{_key(name)}": item for name, item in value.items()} if key in _SPREAD_OVER_LINES else {key: value}
        )
        for name, item in spread.items():
            for question in questions_in({name: item}).values():
                yield "# QUESTION: " + re.sub(r"[\x00-\x1f\x7f]", " ", str(question))
            alone = isinstance(item, dict) and list(item) == ["column"]
            yield f"{name} = {toml_value(item['column'] if alone else item)}"


def _key(name: str) -> str:
    return name if re.fullmatch(r"[A-Za-z0-9_-]+", name) else toml_value(name)
