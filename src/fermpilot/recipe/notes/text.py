"""Amounts, lists and recipes as they stand in a sentence."""

import numpy as np

from fermpilot._wording import series
from fermpilot.recipe.factors import Factor, Response
from fermpilot.recipe.spec import StudySpec
from fermpilot.tables.display import show_number


def amount(value: float, unit: str = "", digits: int = 4) -> str:
    return f"{show_number(value, digits)} {unit}".strip()


def span(low: float, high: float, digits: int = 4) -> str:
    return f"{show_number(low, digits)} to {show_number(high, digits)}"


def rounded(value: float, low: float, high: float) -> list[str]:
    """A value and its interval, to the second digit of the interval's half-width. Each keeps at least one digit."""
    error = (high - low) / 2
    if not 0 < error < np.inf:
        return [show_number(each, 4) for each in (value, low, high)]
    places = (max(_first_place(error) + 1, _first_place(each or error)) for each in (value, low, high))
    return [show_number(round(each, place), 9) for each, place in zip((value, low, high), places, strict=True)]


def _first_place(number: float) -> int:
    """The decimal place of the first digit: 2 for 0.03, and −2 for 300."""
    return -int(np.floor(np.log10(abs(number))))


def with_interval(value: float, low: float, high: float, unit: str) -> str:
    middle, start, end = rounded(value, low, high)
    return f"{middle} {unit}".strip() + f" (95% interval {start} to {end})"


def setting(factor: Factor, value: float) -> str:
    """Every digit counts here: a limit holds only for the recipe as it was rounded."""
    return factor.categories[int(value)] if factor.is_categorical else f"{value + 0.0:.12g} {factor.unit}".strip()


def range_text(factor: Factor) -> str:
    low, high = factor.bounds
    if factor.held_at is not None:
        return f"held at {setting(factor, factor.held_at)}"
    if factor.is_categorical or factor.values:
        choices = factor.categories or [f"{value:.12g}" for value in factor.values]
        parts = [f"{series(choices, 12)} {factor.unit}".strip()]
    elif factor.step == high - low:
        parts = [f"{low:.12g} or {setting(factor, high)}"]
    else:
        parts = [f"{low:.12g} to {setting(factor, high)}", f"in steps of {factor.step:g}" if factor.step else ""]
    parts += ["on a log scale" if factor.log else "", "one value for a whole round" if factor.shared else ""]
    return ", ".join(filter(None, parts))


def recipe_text(study: StudySpec, point: np.ndarray) -> str:
    return ", ".join(
        f"{factor.name} {setting(factor, x)}" for factor, x in zip(study.space.factors, point, strict=True)
    )


def goal_text(response: Response) -> str:
    aim = {"max": "as high as possible", "min": "as low as possible"}.get(response.goal)
    if response.target is not None:
        aim = f"as near {amount(response.target, response.unit, 6)} as possible"
    return ", ".join(filter(None, [aim, bounds_text(response)]))


def bounds_text(response: Response) -> str:
    if response.low is not None and response.high is not None:
        return f"from {amount(response.low, '', 6)} to {amount(response.high, response.unit, 6)}"
    ends = (("at least", response.low), ("at most", response.high))
    return " and ".join(f"{words} {amount(end, response.unit, 6)}" for words, end in ends if end is not None)
