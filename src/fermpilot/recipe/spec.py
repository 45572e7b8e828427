"""The description of a study. It holds no results: the user's table is the only record."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np
import pandas as pd

from fermpilot._numbers import finite, positive, whole
from fermpilot._wording import listed, series
from fermpilot.errors import InputError
from fermpilot.recipe.cost import COST, Cost
from fermpilot.recipe.factors import Component, Factor, FlaskLimit, Limit, Response, check_name
from fermpilot.recipe.plate import Plate
from fermpilot.recipe.profile import Profile
from fermpilot.recipe.ruled_out import RuledOut
from fermpilot.recipe.space.feasible import Space
from fermpilot.recipe.space.region import tidy
from fermpilot.recipe.uniform import MAX_RUNS
from fermpilot.tables.columns import category_name, find_column, name_key, role_of

MAX_FACTORS = 30
MAX_CATEGORIES = 50
MAX_RESPONSES = 10
MAX_FIXED = 50
MAX_RULED_OUT = 30
MAX_LIMITS = 1000
CONTROL_NOTE = "control"


@dataclass(frozen=True)
class StudySpec:
    """A `Study` without the methods that plan and fit, so that the code behind those needn't import it."""

    factors: Sequence[Factor | Profile]
    responses: Sequence[Response]
    limits: Sequence[Limit] = ()
    seed: int = 0
    control: Mapping[str, Any] | None = field(default=None, hash=False)
    flask_volume_mL: float | None = None
    blocks: Sequence[str] | None = None
    fixed: Sequence[Component] = ()
    base_medium: str = "medium"
    ruled_out: Sequence[RuledOut] = ()
    plate: Plate | None = None
    smallest_volume_uL: float | None = None
    replicates: int = 1
    space: Space = field(init=False, repr=False, compare=False)
    cost: Cost | None = field(init=False, repr=False, compare=False)

    def __post_init__(self) -> None:
        object.__setattr__(self, "factors", _listed(self.factors, "factors", (Factor, Profile)))
        object.__setattr__(self, "responses", _listed(self.responses, "responses", (Response,)))
        object.__setattr__(self, "limits", _listed(self.limits, "limits", (Limit,)))
        object.__setattr__(self, "fixed", _listed(self.fixed, "fixed", (Component,)))
        object.__setattr__(self, "ruled_out", _listed(self.ruled_out, "ruled_out", (RuledOut,)))
        object.__setattr__(self, "replicates", whole(self.replicates, "The number of replicates", 1, MAX_RUNS))
        object.__setattr__(self, "seed", whole(self.seed, "The seed", 0, 2**32 - 1))
        if self.blocks is not None:
            object.__setattr__(self, "blocks", _listed(self.blocks, "blocks", (str,)))
        columns = [one for each in self.factors for one in (each.factors if isinstance(each, Profile) else [each])]
        whole(len(columns), "The number of factors", 1, MAX_FACTORS)
        whole(sum(len(each.categories) for each in columns), "The number of categories in all", 0, MAX_CATEGORIES)
        whole(len(self.responses), "The number of responses", 1, MAX_RESPONSES)
        whole(len(self.fixed), "The number of fixed components", 0, MAX_FIXED)
        whole(len(self.limits), "The number of limits", 0, MAX_LIMITS)
        whole(len(self.ruled_out), "The number of ruled-out combinations", 0, MAX_RULED_OUT)
        ingredients = [*columns, *(each.as_factor() for each in self.fixed)]
        reserved = [] if self.plate is None else ["plate", "well"]
        _check_names([each.name for each in ingredients], [response.name for response in self.responses], reserved)
        if all(response.goal == "within" for response in self.responses):
            raise InputError('At least one response needs the goal "max", "min" or "target".')
        self._check_vessel()
        is_priced = any(each.price is not None for each in ingredients)
        object.__setattr__(self, "cost", Cost(columns, self.fixed) if is_priced else None)
        if not self.measured:
            raise InputError("The cost is computed from the prices, so the study needs another response to measure.")
        object.__setattr__(self, "space", self._space(columns))
        if self.control is not None:
            object.__setattr__(self, "control", _checked_control(self.control, self.space))

    def _check_vessel(self) -> None:
        check_name(self.base_medium, "base medium")
        if not isinstance(self.plate, Plate | None):
            raise InputError(f"plate must be a Plate, not {self.plate!r}.")
        if self.flask_volume_mL is not None:
            positive(self.flask_volume_mL, "The flask volume")
            if self.plate is not None:
                raise InputError("A study on plates takes the plate's volume_uL, and no flask_volume_mL.")
        if self.smallest_volume_uL is not None:
            positive(self.smallest_volume_uL, "The smallest volume")

    def _space(self, factors: list[Factor]) -> Space:
        limits = [*self.limits, *(limit for profile in self.profiles for limit in profile.limits)]
        ruled_out = list(self.ruled_out)
        for response in self.responses:
            if self.cost is not None and self.is_computed(response):
                limits += self.cost.limits(response)
        if (volume := self.volume_mL) is not None:
            limits += _flask_limits(factors, self.fixed, volume)
            ruled_out += _too_little(factors, (self.smallest_volume_uL or 0) / 1000 / volume)
        return Space(factors, limits, ruled_out=ruled_out)

    @property
    def volume_mL(self) -> float | None:
        """That of a flask or a well."""
        if self.plate is not None and self.plate.volume_uL is not None:
            return self.plate.volume_uL / 1000
        return self.flask_volume_mL

    @property
    def measured(self) -> list[Response]:
        """The responses whose results are in the runs table."""
        return [response for response in self.responses if not self.is_computed(response)]

    def is_computed(self, response: Response) -> bool:
        """Once any ingredient has a price, the response named cost comes from `cost`."""
        return self.cost is not None and name_key(response.name) == COST

    @property
    def profiles(self) -> tuple[Profile, ...]:
        """The factors that change over time."""
        return tuple(each for each in self.factors if isinstance(each, Profile))

    @property
    def names(self) -> list[str]:
        """Those of the factors, the fixed components and the responses."""
        return [*self.space.names, *(each.name for each in self.fixed), *(each.name for each in self.responses)]

    @property
    def units(self) -> dict[str, str]:
        columns: list[Factor | Component | Response] = [*self.space.factors, *self.fixed, *self.responses]
        return {each.name: each.unit for each in columns if each.unit}

    @property
    def control_point(self) -> np.ndarray | None:
        return None if self.control is None else self.space.to_points(pd.DataFrame([self.control]))[0]

    def response(self, name: str | None = None) -> Response:
        """The response of that name, or else the main one: the first that has a goal beyond its bounds."""
        for response in self.responses:
            if response.name == name or (name is None and response.goal != "within"):
                return response
        raise InputError(f"The study has no response {name!r}, only {', '.join(r.name for r in self.responses)}.")

    def measured_response(self, name: str | None = None) -> Response:
        """The same, but by default never a computed cost, about which the runs have nothing to show."""
        return self.measured[0] if name is None and self.is_computed(self.response()) else self.response(name)

    def limited(self, *limits: Limit) -> Self:
        """A copy that proposes only recipes within these further limits. Its models still learn from every run."""
        return replace(self, limits=(*self.limits, *limits))

    def spanning(self, points: np.ndarray) -> Self:
        """A copy in which each held factor that has no range gets that of these runs, to scale the models by."""
        ranges = {
            factor.name: (float(values.min()), float(values.max()))
            for factor, column in zip(self.space.factors, points.T, strict=True)
            if factor.bounds[0] == factor.bounds[1]
            and np.ptp(values := np.append(column[column > 0] if factor.log else column, factor.bounds)) > 0
        }
        factors = [
            replace(each, low=ranges[each.name][0], high=ranges[each.name][1], step=None, values=(), held=each.held_at)
            if isinstance(each, Factor) and each.name in ranges
            else each
            for each in self.factors
        ]
        return replace(self, factors=factors) if ranges else self


def _listed(items: Any, what: str, kinds: tuple[type, ...]) -> tuple:
    if not isinstance(items, list | tuple) or not all(isinstance(item, kinds) for item in items):
        raise InputError(f"{what} must be a list of {' or '.join(kind.__name__ for kind in kinds)}, not {items!r}.")
    return tuple(items)


def _check_names(factors: list[str], responses: list[str], reserved: list[str]) -> None:
    """Every name must find its own column in a runs table or a table of predictions, and no other's."""
    taken = pd.DataFrame(columns=[f"{name}_{end}" for name in responses for end in ("low", "high", "sd", "n", "below")])
    for name in factors + responses:
        if name_key(name) in reserved or (
            role_of(name) not in (None, "batch") and not (name in responses and name_key(name) == "exp")
        ):
            raise InputError(f"{name!r} has its own meaning in a runs table. Give the factor or response another name.")
        if (other := find_column(taken, name)) is not None:
            raise InputError(f"The name {name!r} can't be told apart from the column {other!r}. Rename one of them.")
        taken[name] = []


def _flask_limits(factors: Sequence[Factor], fixed: Sequence[Component], flask: float) -> list[FlaskLimit]:
    """The flask's limit, if any recipe within the ranges would overflow it."""
    weights = {each.name: flask / each.stock for each in factors if each.stock is not None}
    taken = {each.name: flask * each.amount / each.stock for each in fixed if each.stock is not None}
    ranges = {each.name: each.bounds if each.held_at is None else (each.held_at,) * 2 for each in factors}
    least, most = (sum(taken.values()) + sum(mL * ranges[name][end] for name, mL in weights.items()) for end in (0, 1))
    if least > flask * (1 + 1e-9):
        raise InputError(
            f"No recipe fits the flask: at their lowest, {', '.join(weights | taken)} take {least:.4g} mL of stocks, "
            f"and the flask holds {flask:g} mL. Use stronger stocks."
        )
    return [FlaskLimit(weights, high=flask - sum(taken.values()))] if most > flask * (1 + 1e-9) else []


def _too_little(factors: Sequence[Factor], share: float) -> list[RuledOut]:
    """Amounts other than none that would take less than this share of the flask."""
    rules = []
    for factor in factors:
        least = float(tidy(np.array(share * (factor.stock or 0))))
        if factor.held_at is not None or least <= max(factor.bounds[0], 0):
            continue
        if least > factor.bounds[1]:
            raise InputError(f"All of {factor.name}'s range takes less than the smallest volume. Dilute its stock.")
        rules.append(RuledOut({factor.name: {"above": 0, "below": least}}))
    return rules


def _checked_control(control: Mapping[str, Any], space: Space) -> dict[str, Any]:
    if not isinstance(control, Mapping):
        raise InputError(f"The control recipe must give a value by each factor's name, not {control!r}.")
    held = [each for each in space.factors if each.held_at is not None]
    control = {each.name: each.held_at if each.held is None else each.held for each in held} | dict(control)
    if missing := [name for name in space.names if name not in control]:
        raise InputError(f"The control recipe needs a value for {series(missing)}.")
    if unknown := [name for name in control if name not in space.names]:
        raise InputError(f"The control recipe gives {listed(unknown)}, but the factors are {listed(space.names)}.")
    values = {
        factor.name: category_name(control[factor.name])
        if factor.is_categorical
        else finite(control[factor.name], f"The control's {factor.name}")
        for factor in space.factors
    }
    try:
        point = space.to_points(pd.DataFrame([values]))
    except InputError as error:
        raise InputError(f"In the control recipe, {error}") from None
    return dict(space.to_frame(point).to_dict("records")[0])  # type: ignore[arg-type]
