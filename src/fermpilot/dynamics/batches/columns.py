"""Which column of a batches table plays which part."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field

from fermpilot._wording import listed
from fermpilot.errors import InputError
from fermpilot.tables.display import show_number
from fermpilot.tables.units import is_unit

MAX_INPUTS = 12
MAX_BYPRODUCTS = 3
MAX_SIGNALS = 6
MAX_CATEGORIES = 24


def unit_in_name(name: str) -> str:
    """The mL/h of feed_mL_h, or of "feed mL per h"."""
    words = [word for word in re.split(r"[_\s]+", name) if word != "per"]
    endings = ("/".join(words[start:]) for start in range(1, len(words)))
    return next((ending for ending in endings if is_unit(ending) or is_unit(ending.casefold())), "")


def with_unit(value: float, unit: str, digits: int = 3) -> str:
    """A unit that starts with a factor, as 10 mL/h does, would run into the value."""
    sign = "× " if unit[:1].isdigit() and not unit.startswith("1/") else ""
    return f"{show_number(float(f'{value:.{digits}g}'))} {sign}{unit}".strip()


@dataclass(frozen=True)
class Columns:
    """`inputs` has all that acts on the culture, the one to control first. Those not named again are feed rates."""

    output: str = "biomass"
    inputs: tuple[str, ...] = ("feed",)
    substrate: str | None = None
    volume: str | None = None
    signals: tuple[str, ...] = ()
    units: Mapping[str, str] = field(default_factory=dict)
    product: str | None = None
    byproducts: tuple[str, ...] = ()
    boluses: tuple[str, ...] = ()
    conditions: tuple[str, ...] = ()
    withdrawn: str | None = None
    categories: Mapping[str, tuple[str, ...]] = field(default_factory=dict)  # of each condition that is text

    def __post_init__(self) -> None:
        for name in self.names:
            if not isinstance(name, str) or not name.strip():
                raise InputError(f"{name!r} is not a column's name.")
            if (*self.names, "time_h").count(name) > 1:
                raise InputError(f"The column {name!r} is given two parts. Each column can have one.")
        if not 1 <= len(self.inputs) <= MAX_INPUTS or self.inputs[0] not in self.feeds:
            raise InputError(
                f"A model takes 1 to {MAX_INPUTS} inputs, a feed or a bolus first, not {list(self.inputs)}."
            )
        for part, most in (("signals", MAX_SIGNALS), ("byproducts", MAX_BYPRODUCTS)):
            if len(getattr(self, part)) > most:
                raise InputError(f"A model takes at most {most} {part}, not {listed(getattr(self, part))}.")
        for name, levels in self.categories.items():
            if len(levels) > MAX_CATEGORIES:
                raise InputError(f"{name!r} has {len(levels)} categories, and the limit is {MAX_CATEGORIES}.")

    @property
    def assayed(self) -> tuple[str, ...]:
        """What is measured in a sample of the broth, the biomass first."""
        return tuple(name for name in (self.output, self.substrate, self.product, *self.byproducts) if name is not None)

    @property
    def states(self) -> tuple[str, ...]:
        """The columns that read a state of the culture."""
        return self.assayed if self.volume is None else (*self.assayed, self.volume)

    @property
    def measured(self) -> tuple[str, ...]:
        return (*self.states, *self.signals)

    @property
    def feeds(self) -> tuple[str, ...]:
        """What is added to the broth, by a pump or as boluses."""
        return tuple(name for name in self.inputs if name not in (*self.conditions, self.withdrawn))

    @property
    def amounts(self) -> tuple[str, ...]:
        """The inputs that act at their row's time alone."""
        return self.boluses if self.withdrawn is None else (*self.boluses, self.withdrawn)

    @property
    def dosed(self) -> bool:
        """Whether the input to control is a bolus."""
        return self.inputs[0] in self.boluses

    @property
    def names(self) -> tuple[str, ...]:
        return (*self.measured, *self.inputs)

    def unit(self, name: str) -> str:
        return self.units.get(name, "")

    def stated_unit(self, name: str) -> str:
        """That of the header, or else of the name."""
        return self.unit(name) or unit_in_name(name)

    def with_unit(self, name: str, value: float, digits: int = 3) -> str:
        return with_unit(value, self.unit(name), digits)

    def code(self, name: str, category: str) -> int:
        """A category's place among the known ones. All others share the next place, of which nothing was learned."""
        known = [level.casefold() for level in self.categories[name]]
        return [*known, category.casefold()].index(category.casefold())
