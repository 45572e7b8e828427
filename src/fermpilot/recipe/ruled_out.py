"""Combinations of settings that no recipe may have."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from fermpilot.errors import InputError


@dataclass(frozen=True)
class RuledOut:
    """No recipe may meet all of `when`, as in {"additive": "none", "dose": {"above": 0}}.

    Each factor has a value, a list of values, or a range with "above", "below" or both. A range's ends are allowed.
    """

    when: Mapping[str, Any]

    def __post_init__(self) -> None:
        if not isinstance(self.when, Mapping) or not self.when:
            raise InputError(f"A combination that is ruled out needs a setting of some factor, not {self.when!r}.")
        when: dict[str, Any] = {}
        for name, given in self.when.items():
            if isinstance(given, Mapping):
                when[name] = dict(given)
            else:
                when[name] = list(given) if isinstance(given, list | tuple) else [given]
            if not when[name] or (isinstance(given, Mapping) and not given.keys() <= {"above", "below"}):
                raise InputError(f"To rule out {name}, give values, or a range with above or below, not {given!r}.")
        object.__setattr__(self, "when", when)

    def __hash__(self) -> int:
        return hash(frozenset(self.when))

    def __str__(self) -> str:
        return "never " + " with ".join(f"{name} {_words(given)}" for name, given in self.when.items())


def _words(given: dict[str, Any] | list[Any]) -> str:
    if isinstance(given, dict):
        return " and ".join(f"{side} {end}" for side, end in given.items())
    return " or ".join(map(str, given))
