"""Which factors matter, and what to do with each, in words."""

from collections.abc import Iterator

import numpy as np

from fermpilot._wording import series
from fermpilot.notes import Note
from fermpilot.recipe.factors import Response
from fermpilot.recipe.notes.text import setting
from fermpilot.recipe.optimise.advice import advise
from fermpilot.recipe.optimise.optimiser import Optimiser
from fermpilot.recipe.spec import MAX_FACTORS

SMALLEST_NAMED = 2  # percent


def advice_notes(fit: Optimiser) -> Iterator[Note]:
    advice = advise(fit)

    def names(action: str, matters: bool) -> str:
        chosen = [each for each in advice if (each.action, each.matters) == (action, matters)]
        at = [f" at {setting(each.factor, each.value)}" if action == "fix" else "" for each in chosen]
        return series((each.factor.name + value for each, value in zip(chosen, at, strict=True)), MAX_FACTORS)

    def orders(actions: list[str], matters: bool) -> str:
        text = "; ".join(f"{action} {names(action, matters)}" for action in actions if names(action, matters))
        return text[:1].upper() + text[1:]

    if moves := orders(["raise", "lower", "drop"], True):
        can_widen = names("raise", True) or names("lower", True)
        ending = ", so go further if you can." if can_widen else "."
        yield Note("at-bound", f"{moves}. The best recipe is at the end of the range there{ending}")
    if idle := orders(["fix", "drop"], False):
        yield Note("little-effect", f"{idle}. So far, that makes little difference within these ranges.")


def relevance_note(fit: Optimiser, response: Response) -> Note:
    shares = fit.relevance(response.name).sort_values(ascending=False, kind="stable")
    percents = np.diff(np.round(100 * shares.cumsum()), prepend=0).astype(int)  # so that they add up to 100
    named = max(np.sum(100 * shares >= SMALLEST_NAMED), 1)
    parts = [f"{name} {percent}%" for name, percent in zip(shares.index[:named], percents, strict=False)]
    if rest := percents[named:].sum():
        parts.append(f"the rest {rest}%")
    return Note("relevance", f"Shares of the predicted variation in {response.name}: {series(parts, MAX_FACTORS)}.")
