"""The description of a study. It holds no results: the user's table is the only record."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np
import pandas as pd

from fermpilot._numbers import finite, positive, whole
from fermpilot.errors import InputError
from fermpilot.recipe.factors import Factor, FlaskLimit, Limit, Response
from fermpilot.recipe.profile import Profile
from fermpilot.recipe.space.feasible import Space
from fermpilot.tables.columns import category_name, find_column, name_key, role_of

MAX_FACTORS = 30
MAX_CATEGORIES = 50
MAX_RESPONSES = 10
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
    space: Space = field(init=False, repr=False, compare=False)

    def __post_init__(self) -> None:
        object.__setattr__(self, "factors", _listed(self.factors, "factors", (Factor, Profile)))
        object.__setattr__(self, "responses", _listed(self.responses, "responses", (Response,)))
        object.__setattr__(self, "limits", _listed(self.limits, "limits", (Limit,)))
        object.__setattr__(self, "seed", whole(self.seed, "The seed", 0, 2**32 - 1))
        if self.blocks is not None:
            object.__setattr__(self, "blocks", _listed(self.blocks, "blocks", (str,)))
        columns = [one for each in self.factors for one in (each.factors if isinstance(each, Profile) else [each])]
        whole(len(columns), "The number of factors", 1, MAX_FACTORS)
        whole(sum(len(each.categories) for each in columns), "The number of categories in all", 0, MAX_CATEGORIES)
        whole(len(self.responses), "The number of responses", 1, MAX_RESPONSES)
        _check_names([factor.name for factor in columns], [response.name for response in self.responses])
        if all(response.goal == "within" for response in self.responses):
            raise InputError('At least one response needs the goal "max", "min" or "target".')
        limits = [*self.limits, *(limit for profile in self.profiles for limit in profile.limits)]
        if self.flask_volume_mL is not None:
            limits += _flask_limits(columns, positive(self.flask_volume_mL, "The flask volume"))
        object.__setattr__(self, "space", Space(columns, limits))
        if self.control is not None:
            object.__setattr__(self, "control", _checked_control(self.control, self.space))

    @property
    def profiles(self) -> tuple[Profile, ...]:
        """The factors that change over time."""
        return tuple(each for each in self.factors if isinstance(each, Profile))

    @property
    def units(self) -> dict[str, str]:
        columns: list[Factor | Response] = [*self.space.factors, *self.responses]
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

    def limited(self, *limits: Limit) -> Self:
        """A copy that proposes only recipes within these further limits. Its models still learn from every run."""
        return replace(self, limits=(*self.limits, *limits))


def _listed(items: Any, what: str, kinds: tuple[type, ...]) -> tuple:
    if not isinstance(items, list | tuple) or not all(isinstance(item, kinds) for item in items):
        raise InputError(f"{what} must be a list of {' or '.join(kind.__name__ for kind in kinds)}, not {items!r}.")
    return tuple(items)


def _check_names(factors: list[str], responses: list[str]) -> None:
    """Every name must find its own column in a runs table or a table of predictions, and no other's."""
    taken = pd.DataFrame(columns=[f"{name}_{end}" for name in responses for end in ("low", "high", "sd", "n", "below")])
    for name in factors + responses:
        if role_of(name) not in (None, "batch") and not (name in responses and name_key(name) == "exp"):
            raise InputError(f"{name!r} has its own meaning in a runs table. Give the factor or response another name.")
        if (other := find_column(taken, name)) is not None:
            raise InputError(f"The name {name!r} can't be told apart from the column {other!r}. Rename one of them.")
        taken[name] = []


def _flask_limits(factors: Sequence[Factor], flask: float) -> list[FlaskLimit]:
    """The flask's limit, if any recipe within the ranges would overflow it."""
    weights = {each.name: flask / each.stock for each in factors if each.stock is not None}
    least, most = (sum(weights.get(each.name, 0) * each.bounds[end] for each in factors) for end in (0, 1))
    if least > flask:
        raise InputError(
            f"No recipe fits the flask: at their lowest, {', '.join(weights)} take {least:.4g} mL of stocks, and the "
            f"flask holds {flask:g} mL. Use stronger stocks."
        )
    return [FlaskLimit(weights, high=flask)] if most > flask * (1 + 1e-9) else []


def _checked_control(control: Mapping[str, Any], space: Space) -> dict[str, Any]:
    if not isinstance(control, Mapping) or set(control) != set(space.names):
        raise InputError(f"The control recipe needs a value for each of {', '.join(space.names)}, not {control!r}.")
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
