"""Advice on what the runs can't show, whatever their results."""

from collections.abc import Iterator

import numpy as np

from fermpilot._wording import counted, series
from fermpilot.models.quadratic.regressor import Quadratic
from fermpilot.models.quadratic.terms import Alias
from fermpilot.notes import Note
from fermpilot.recipe.notes.text import recipe_text
from fermpilot.recipe.optimise.optimiser import Optimiser

CANDIDATES = 500
MOST_RECIPES_QUOTED = 4
MOST_ALIASES_QUOTED = 3


def separating_recipes(fit: Optimiser, quadratic: Quadratic) -> np.ndarray:
    """The fewest allowed recipes that would show the quadratic's dropped terms."""
    candidates = _candidates(fit)
    return candidates[quadratic.separating_runs(fit.study.space.features(candidates))]


def blind_spots(fit: Optimiser) -> Iterator[Note]:
    space, quadratic = fit.study.space, fit.quadratic(fit.study.measured_response())
    hopeless = quadratic.inseparable(space.features(_candidates(fit)))
    aliases = {alias.term: alias.partners for alias in quadratic.aliases_ if alias.term not in hopeless}
    if shared := aliases.pop("Blocks", None):
        text = f"{series(shared)} changed only from round to round, so the effect can't be told from a shift between"
        yield Note("confounded-with-block", f"{text} rounds. Run the same setting in two rounds.", "caution")
    tangled = {term: aliases.pop(term) for term in space.feature_names if term in aliases}
    if tangled:
        effects = series(_tangle(space.feature_names, term, partners) for term, partners in tangled.items())
        yield Note("confounded", f"These runs can't show the effect of {effects}.", "caution")
    if aliases:
        yield Note("aliased", _second_order(fit, quadratic, list(aliases)))
    if fit.model == "quadratic" and (p := quadratic.statistics_.lack_of_fit_p) < 0.05:
        text = f"The quadratic misses the runs by more than their replicates differ (lack of fit, p = {p:.2g})."
        yield Note("lack-of-fit", f'{text} The model "auto" can follow other shapes.', "caution")


def _candidates(fit: Optimiser) -> np.ndarray:
    return fit.study.space.sample(CANDIDATES, np.random.default_rng(fit.study.seed))


def _tangle(features: list[str], term: str, partners: tuple[str, ...]) -> str:
    others = [partner for partner in partners if partner in features]
    return f"{term} (it always changed together with {series(others, 3)})" if others else f"{term} (it never changed)"


def _second_order(fit: Optimiser, quadratic: Quadratic, terms: list[str]) -> str:
    curved = [name for name in fit.study.space.feature_names if f"{name}²" in terms]
    pairs: list[Alias] = []
    for alias in quadratic.aliases_:
        is_named = alias.term.removesuffix("²") in curved or any(alias.term in each.twins for each in pairs)
        if alias.term in terms and not is_named:
            pairs.append(alias)
    unseen = [f"the curvature in {series(curved, 4)}"] if curved else []
    unseen += map(str, pairs) if len(pairs) <= MOST_ALIASES_QUOTED else [f"{len(pairs)} terms that the report lists"]
    sentence = f"These runs can't separate some terms from the others (they are aliased): {'; '.join(unseen)}."
    if fit.model != "quadratic":
        return f"{sentence} The intervals allow for that."
    recipes = separating_recipes(fit, quadratic)
    sentence += f" The quadratic drops them, and {counted(len(recipes), 'more run')} would separate them"
    if len(recipes) > MOST_RECIPES_QUOTED:
        return f"{sentence}; the report lists those."
    return f"{sentence}: {'; '.join(recipe_text(fit.study, point) for point in recipes)}."
