"""What to do with each factor next, and the study that does it."""

from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from fermpilot.errors import InputError
from fermpilot.recipe.factors import Factor
from fermpilot.recipe.fitting.support import levels_run
from fermpilot.recipe.optimise.optimiser import Optimiser
from fermpilot.recipe.profile import Profile
from fermpilot.recipe.space.region import significant, tidy

MATTERS = 0.05  # of the predicted variation
NEAR_BOUND = 0.01  # of the range

Action = Literal["raise", "lower", "keep", "fix", "drop"]


@dataclass(frozen=True)
class FactorAdvice:
    """`value` is the factor's position in the best recipe, or 0 if it is dropped."""

    factor: Factor
    action: Action
    value: float
    matters: bool

    @property
    def setting(self) -> float | str:
        return self.factor.categories[int(self.value)] if self.factor.is_categorical else self.value


def advise(fit: Optimiser) -> list[FactorAdvice]:
    """For each factor that the study varies. There is no advice if nothing was learned.

    A factor that matters is raised or lowered if the best recipe has it at an end, and otherwise kept in play. The
    others are fixed. Either kind is dropped where runs without any of it did no worse.
    """
    if not fit.has_optimum:
        return []
    space, point, matters = fit.study.space, fit.best.copy(), _matters(fit)
    tried = fit.runs.tried
    untested, places = levels_run(tried) == 1, fit.supported.to_unit(point)
    advice = []
    for column, factor in enumerate(space.factors):
        if space.levels[column] == 1:
            continue
        is_own, is_number = factor in fit.study.factors, not factor.is_categorical  # a profile's knots are not its own
        without = np.where(np.arange(len(point)) == column, 0, point)
        can_drop = is_own and is_number and tried[:, column].min() == 0 and space.contains(without[None])[0]
        action: Action = "keep"
        if can_drop and not untested[column] and (not matters[column] or point[column] == 0):
            action, point = "drop", without
        elif is_own and not matters[column] and not untested[column]:
            action = "fix"
        elif matters[column] and is_number and abs(places[column] - 0.5) >= 0.5 - NEAR_BOUND:
            action = "raise" if places[column] > 0.5 else "lower"
        advice.append(FactorAdvice(factor, action, float(point[column]), bool(matters[column])))
    return advice


def focused_factors(fit: Optimiser) -> list[Factor | Profile]:
    """The study's factors, with the advice followed."""
    advice = advise(fit)
    if not advice:
        raise InputError("Nothing was learned from these runs, so no factor can be set aside yet. Run another round.")
    if all(each.action in ("fix", "drop") for each in advice):
        raise InputError("Every factor can be fixed or dropped, so none is left to study. Confirm the best recipe.")
    changed = {each.factor.name: _followed(each) for each in advice}
    return [changed.get(each.name, each) for each in fit.study.factors]


def _matters(fit: Optimiser) -> np.ndarray:
    """Whether each factor is in an active term, or shapes the prediction in a way that no term follows."""
    matters = np.zeros(len(fit.best), bool)
    for name in (each.name for each in fit.study.measured if fit.evidence.learned(each.name)):
        matters |= fit.evidence.active_factors(name) | (fit.relevance(name).to_numpy() >= MATTERS)
    return matters


def _followed(advice: FactorAdvice) -> Factor:
    factor, value = advice.factor, advice.value
    if advice.action in ("fix", "drop"):
        return replace(factor, held=advice.setting)
    low, high = factor.bounds
    room = high - value if advice.action == "raise" else value - low
    is_listed = factor.values or factor.step == high - low
    if advice.action == "keep" or is_listed or room > max(NEAR_BOUND * (high - low), (factor.step or 0) * 0.999):
        return factor
    return _centred(factor, value)


def _centred(factor: Factor, centre: float) -> Factor:
    """The range, as wide as it was, about `centre`. An amount falls to no less than half, so that some is left."""
    low, high = factor.bounds
    if factor.log:
        ends = significant(centre * np.sqrt([low / high, high / low]), 3)
    else:
        ends = centre + (high - low) * np.array([-0.5, 0.5])
        ends[0] = max(ends[0], centre / 2) if low >= 0 and centre < (low + high) / 2 else ends[0]
    if factor.step:
        steps = (ends - centre) / factor.step
        ends = centre + factor.step * np.array([np.ceil(steps[0] - 1e-9), np.ceil(steps[1] - 1e-9)])
    low, high = tidy(ends).tolist()
    return replace(factor, low=low, high=high)
