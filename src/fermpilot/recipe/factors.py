"""What a study varies, what it measures, and the limits that tie its factors together."""

import math
import unicodedata
from collections.abc import Iterable, Mapping, Sequence, Set
from dataclasses import dataclass, field

from fermpilot._numbers import LARGEST_NUMBER, finite, non_negative, positive, whole
from fermpilot.errors import InputError
from fermpilot.tables.columns import category_name

GOALS = ("max", "min", "target", "within")
MAX_VALUES = 50


def category_key(value: object) -> str:
    """What two spellings of one category share. A phone adds a full stop, and a Mac takes accents apart."""
    return " ".join(unicodedata.normalize("NFKC", category_name(value)).casefold().split()).removesuffix(".")


def check_name(name: object, kind: str) -> None:
    if not isinstance(name, str) or not name.strip() or name != name.strip():
        raise InputError(f"A {kind} needs a name with no space at either end, not {name!r}.")


def check_switches(owner: str, **switches: object) -> None:
    for option, value in switches.items():
        if value not in (True, False):
            raise InputError(f"For {owner}, {option} must be True or False, not {value!r}.")


def _check_unit(unit: object, owner: str) -> None:
    if not isinstance(unit, str | None):
        raise InputError(f'The unit of {owner} must be text, such as "g/L", not {unit!r}.')


def _check_bounds(low: float | None, high: float | None, owner: str) -> None:
    lowest = -math.inf if low is None else finite(low, f"The low bound of {owner}")
    highest = math.inf if high is None else finite(high, f"The high bound of {owner}")
    if lowest > highest:
        raise InputError(f"The low bound of {owner}, {low!r}, is above its high bound, {high!r}.")


@dataclass(frozen=True)
class Factor:
    """A setting of a run: a number from `low` to `high`, or one of `categories`.

    With a `step`, the values are low, low + step, and so on; `values` lists uneven ones in place of a range. `log`
    spreads the runs by ratio rather than by difference. A `shared` factor has one value for a whole round. One that is
    `held` at a value, or whose `low` is its `high`, has it in every new recipe, and is still learned from earlier runs.

    `stock` is the concentration of the stock solution, in the factor's own unit. `price` is that of one unit, or maps
    the categories of this factor or of another to their prices.
    """

    name: str
    low: float | None = None
    high: float | None = None
    unit: str = ""
    step: float | None = None
    log: bool = False
    categories: Sequence[str] = ()
    shared: bool = False
    stock: float | None = None
    values: Sequence[float] = ()
    held: float | str | None = None
    price: float | Mapping[str, float] | None = field(default=None, hash=False)

    def __post_init__(self) -> None:
        check_name(self.name, "factor")
        _check_unit(self.unit, self.name)
        check_switches(self.name, log=self.log, shared=self.shared)
        if isinstance(self.categories, str) or not isinstance(self.categories, Iterable):
            raise InputError(f"The categories of {self.name} must be a list of names, not {self.categories!r}.")
        names = [category_name(each) for each in self.categories]
        # A set's order changes from one start of Python to the next.
        object.__setattr__(self, "categories", tuple(sorted(names) if isinstance(self.categories, Set) else names))
        if isinstance(self.values, str | Mapping) or not isinstance(self.values, Iterable):
            raise InputError(f"The values of {self.name} must be a list of numbers, not {self.values!r}.")
        values = sorted(finite(each, f"A value of {self.name}") for each in self.values)
        object.__setattr__(self, "values", tuple(values))
        if self.is_categorical:
            self._check_categories()
        else:
            self._check_numbers()
        if self.held is not None:
            self.position(self.held, f"The held value of {self.name}")
        self._check_price()

    @property
    def is_categorical(self) -> bool:
        return len(self.categories) > 0

    @property
    def bounds(self) -> tuple[float, float]:
        """The range as numbers; categories count from 0."""
        if self.is_categorical:
            return 0.0, len(self.categories) - 1.0
        if self.values:
            return self.values[0], self.values[-1]
        if self.held is not None and self.low is None and self.high is None:
            return (finite(self.held, f"The held value of {self.name}"),) * 2
        return finite(self.low, f"The low end of {self.name}"), finite(self.high, f"The high end of {self.name}")

    @property
    def held_at(self) -> float | None:
        """The one position that new recipes have, if there is only one."""
        if self.held is not None:
            return self.position(self.held, self.name)
        low, high = self.bounds
        return low if low == high else None

    def position(self, value: object, what: str) -> float:
        """A value as it stands in a point: the number, or the category's index."""
        if not self.is_categorical:
            return finite(value, what)
        known = [category_key(name) for name in self.categories]
        if category_key(value) not in known:
            raise InputError(f"{what} must be one of {', '.join(self.categories)}, not {value!r}.")
        return float(known.index(category_key(value)))

    def _check_categories(self) -> None:
        if self.log or self.values or any(each is not None for each in (self.low, self.high, self.step, self.stock)):
            raise InputError(f"{self.name} has categories, so it takes no low, high, step, values, log or stock.")
        distinct = {category_key(each) for each in self.categories if each}
        if len(distinct) < max(2, len(self.categories)):
            raise InputError(f"{self.name} needs two or more different categories, not {list(self.categories)!r}.")

    def _check_numbers(self) -> None:
        if self.values and any(each is not None for each in (self.low, self.high, self.step)):
            raise InputError(f"{self.name} lists its values, so it takes no low, high or step.")
        whole(len(self.values), f"The number of listed values of {self.name}", 0, MAX_VALUES)
        if len(set(self.values)) < len(self.values):
            raise InputError(f"A value of {self.name} stands twice in {list(self.values)}.")
        low, high = self.bounds
        if low != high and high - low <= max(1e-7 * abs(high), 1 / LARGEST_NUMBER):
            raise InputError(f"The low end of {self.name}, {self.low!r}, must be below its high end, {self.high!r}.")
        if self.log:
            positive(low, f"The low end of the log-scaled factor {self.name}")
        if self.step is not None and positive(self.step, f"The step of {self.name}") > (high - low) * (1 + 1e-9) > 0:
            raise InputError(f"The step of {self.name}, {self.step!r}, is wider than its range, {low:g} to {high:g}.")
        if self.stock is not None:
            positive(self.stock, f"The stock concentration of {self.name}")

    def _check_price(self) -> None:
        what = f"The price of {self.name}"
        if isinstance(self.price, Mapping):
            prices = {category_name(name): non_negative(price, what) for name, price in self.price.items()}
            object.__setattr__(self, "price", prices or None)
        elif self.price is not None:
            if self.is_categorical:
                raise InputError(f"{self.name} has categories, so it needs a price for each, not {self.price!r}.")
            non_negative(self.price, what)


@dataclass(frozen=True)
class Component:
    """An ingredient that every run has at the same `amount`. `stock` and `price` are as for a factor."""

    name: str
    amount: float
    unit: str = ""
    stock: float | None = None
    price: float | None = None

    def __post_init__(self) -> None:
        check_name(self.name, "fixed component")
        finite(self.amount, f"The amount of {self.name}")
        if self.price is not None:
            finite(self.price, f"The price of {self.name}")
        self.as_factor()

    def as_factor(self) -> Factor:
        return Factor(self.name, unit=self.unit, stock=self.stock, held=self.amount, price=self.price)


@dataclass(frozen=True)
class Response:
    """A result of a run, and what is wanted of it.

    The goal is "max", "min", "target" (as near `target` as can be) or "within" (only `low` and `high` count).
    Any goal may have bounds. `weight` sets how much it counts beside the other goals.

    `floor` and `ceiling` are what it can't pass by its nature, and nothing is predicted beyond them. By default they
    are 0, and 100 for a percentage, unless a result lies beyond. −inf and inf mean none.

    `terms` reduces its quadratic: "auto", or a list such as ["glucose", "glucose^2", "glucose*yeast"].
    """

    name: str
    unit: str = ""
    goal: str = "max"
    target: float | None = None
    low: float | None = None
    high: float | None = None
    weight: float = 1.0
    floor: float | None = None
    ceiling: float | None = None
    terms: str | Sequence[str] | None = None

    def __post_init__(self) -> None:
        check_name(self.name, "response")
        _check_unit(self.unit, self.name)
        if self.goal not in GOALS:
            raise InputError(f"The goal of {self.name} must be one of {', '.join(GOALS)}, not {self.goal!r}.")
        if self.terms not in (None, "auto"):
            if not isinstance(self.terms, list | tuple) or not all(isinstance(term, str) for term in self.terms):
                raise InputError(f'The terms of {self.name} must be "auto" or a list of names, not {self.terms!r}.')
            object.__setattr__(self, "terms", tuple(self.terms))
        _check_bounds(self.low, self.high, self.name)
        positive(self.weight, f"The weight of {self.name}")
        floor = -math.inf if self.floor in (None, -math.inf) else finite(self.floor, f"The floor of {self.name}")
        ceiling = math.inf if self.ceiling in (None, math.inf) else finite(self.ceiling, f"The ceiling of {self.name}")
        if floor >= ceiling:
            raise InputError(f"The floor of {self.name}, {self.floor!r}, must be below its ceiling, {self.ceiling!r}.")
        low, high = self.bounds
        if low == high:
            raise InputError(f'Both bounds of {self.name} are {self.low!r}. For one value, use goal="target".')
        if self.goal == "target":
            if not low <= finite(self.target, f"The target of {self.name}") <= high:
                raise InputError(f"The target of {self.name}, {self.target!r}, lies outside its own bounds.")
        elif self.target is not None:
            raise InputError(f'{self.name} has a target of {self.target!r}, so its goal must be "target".')
        if self.goal == "within" and not self.is_bounded:
            raise InputError(f'{self.name} has the goal "within", so it needs a low or a high bound.')

    @property
    def sign(self) -> int:
        """+1 if more is better, −1 if less is, and otherwise 0."""
        return {"max": 1, "min": -1}.get(self.goal, 0)

    @property
    def is_bounded(self) -> bool:
        return self.low is not None or self.high is not None

    @property
    def bounds(self) -> tuple[float, float]:
        return -math.inf if self.low is None else self.low, math.inf if self.high is None else self.high


@dataclass(frozen=True)
class Limit:
    """low ≤ Σ weight × factor ≤ high. Equal bounds make a mixture."""

    weights: Mapping[str, float]
    low: float | None = None
    high: float | None = None

    def __post_init__(self) -> None:
        if not isinstance(self.weights, Mapping):
            raise InputError(f"A limit needs a weight for each of its factors, not {self.weights!r}.")
        weights = {name: finite(weight, f"The weight of {name} in a limit") for name, weight in self.weights.items()}
        if not any(weights.values()):
            raise InputError(f"A limit needs at least one weight other than 0, not {self.weights!r}.")
        object.__setattr__(self, "weights", weights)
        if self.low is None and self.high is None:
            raise InputError(f"The limit on {self._sum()} needs a low or a high bound.")
        _check_bounds(self.low, self.high, f"the limit on {self._sum()}")

    def __hash__(self) -> int:
        return hash((frozenset(self.weights.items()), self.low, self.high))

    def __str__(self) -> str:
        if self.low == self.high:
            return f"{self._sum()} = {self.low:g}"
        if self.high is None:
            return f"{self._sum()} ≥ {self.low:g}"
        return f"{'' if self.low is None else f'{self.low:g} ≤ '}{self._sum()} ≤ {self.high:g}"

    def _sum(self) -> str:
        terms = [
            f"{'−' if weight < 0 else '+'} {'' if abs(weight) == 1 else f'{abs(weight):g} × '}{name}"
            for name, weight in self.weights.items()
        ]
        return " ".join(terms).removeprefix("+ ")


class FlaskLimit(Limit):
    """The stocks must fit the flask. A weight is the mL of stock for one unit of its factor."""

    def __str__(self) -> str:
        return f"stocks ≤ {self.high:g} mL"
