"""What a fit's user should know, in plain sentences with the most important first."""

from collections.abc import Iterator

import numpy as np

from fermpilot._wording import series
from fermpilot.notes import Note
from fermpilot.recipe.factors import Response
from fermpilot.recipe.fitting.confirmation import Confirmation, confirmation
from fermpilot.recipe.fitting.support import levels_run
from fermpilot.recipe.notes.design import blind_spots
from fermpilot.recipe.notes.extrapolation import extrapolations
from fermpilot.recipe.notes.factors import advice_notes, relevance_note
from fermpilot.recipe.notes.profiles import limit_notes
from fermpilot.recipe.notes.runs import bookkeeping, warnings
from fermpilot.recipe.notes.text import amount, bounds_text, recipe_text, with_interval
from fermpilot.recipe.optimise.advice import NEAR_BOUND
from fermpilot.recipe.optimise.optimiser import Optimiser

ROUND_SIZE = 4
NOTICEABLE = 0.01  # of the spread of the results
WORTH_GAINING, WORTH_SETTLING = 0.5, 1.5  # of the SD between flasks
LIKELY = 0.9


def fit_notes(fit: Optimiser) -> list[Note]:
    """First what undermines the answer, then the answer and what to do next, then the bookkeeping."""
    main = fit.study.response()
    confirmed = confirmation(fit.runs, main.name)
    sentences = [
        *(_nothing_learned(fit, each) for each in fit.study.responses if not fit.evidence.learned(each.name)),
        *(_confirmed(fit, main, confirmed) if confirmed else ()),
        *warnings(fit),
        *_response_bounds(fit),
    ]
    if fit.has_optimum and fit.evidence.learned(main.name):
        edges = [*advice_notes(fit), *_limits_met(fit)]
        if confirmed and confirmed.is_better(main):
            sentences += edges
        else:
            sentences += [*_gain(fit, main), *_extrapolation(fit), *edges]
            sentences += list(_few_levels(fit)) or ([] if fit.study.is_computed(main) else [_another_round(fit, main)])
    if fit.best.size > 1:
        sentences += [relevance_note(fit, each) for each in fit.study.measured if fit.evidence.learned(each.name)]
    return [*sentences, *blind_spots(fit), *bookkeeping(fit)]


def _nothing_learned(fit: Optimiser, response: Response) -> Note:
    values = fit.runs.measured[response.name].values
    why = "the runs are too few, or too noisy, to tell any factor's effect from chance"
    if np.ptp(values) == 0:
        why = f"every run gave {amount(values[0], response.unit, 6)}"
    text = f"Nothing was learned about {response.name}: {why}."
    if not fit.has_optimum and response == fit.study.measured_response():
        outlook = "More runs, replicates or wider ranges may show an effect."
        if np.ptp(values) and len(values) < 3 * len(fit.study.space.factors) + 6:
            outlook = "With so few runs that can happen even when the factors do matter, so run the next round."
        text += f" No optimum can be named, and the recipe shown is only the best of those that were run. {outlook}"
    return Note("nothing-learned", text, "caution")


def _confirmed(fit: Optimiser, response: Response, confirmed: Confirmation) -> Iterator[Note]:
    best, other, change, unit = confirmed.best, confirmed.reference, confirmed.difference, response.unit
    result = (
        f"{recipe_text(fit.study, confirmed.point)} gave {response.name} "
        f"{with_interval(best.value, best.low, best.high, unit)} in {best.flasks} flasks"
    )
    if other is None or change is None:
        yield Note("confirmation-runs", f"Confirmation runs: {result}.")
        return
    rival = "the control" if confirmed.against_control else "the best earlier run"
    share = f", or {change.value / other.value:+.1%}" if other.low > 0 else ""
    result += (
        f", against {amount(other.value, unit)} for {rival}: a difference of "
        f"{with_interval(change.value, change.low, change.high, unit)}{share}"
    )
    if not response.sign:
        yield Note("confirmation-runs", f"Confirmation runs: {result}.")
    elif confirmed.is_better(response):
        yield Note("confirmed", f"Confirmed: {result}. This rests on those flasks alone, and on no model.")
        if not fit.study.space.is_near(fit.best, confirmed.point):
            text = f"With these flasks, the model's best recipe has moved to {recipe_text(fit.study, fit.best)}."
            yield Note("best-moved", f"{text} The confirmed one is the safe one to adopt.")
    elif max(response.sign * change.low, response.sign * change.high) < 0:
        yield Note(
            "confirmed-worse", f"Not confirmed: {result}. The new recipe is worse, so keep to {rival}.", "caution"
        )
    else:
        text = f"Not confirmed: {result}. That could be chance; more replicates would narrow the interval."
        yield Note("not-confirmed", text, "caution")
    for each in fit.study.responses:
        side = confirmation(fit.runs, each.name) if each.is_bounded else None
        if side and not side.keeps_bounds(each):
            text = f"In the confirmation flasks, {each.name} was {amount(side.best.value, each.unit)}"
            yield Note("bound-broken", f"{text}, where it should be {bounds_text(each)}.", "caution")


def _response_bounds(fit: Optimiser) -> Iterator[Note]:
    bounds = series(f"{each.name} {bounds_text(each)}" for each in fit.study.responses if each.is_bounded)
    if not bounds:
        return
    chance = float(fit.chance_within(fit.best)[0])
    if chance < 0.5:
        text = f"No recipe was found that is likely to keep {bounds}: the chance is {chance:.0%} for the one shown."
        yield Note("bounds-out-of-reach", f"{text} Ease the bounds, or widen the ranges.", "caution")
    elif chance < LIKELY:
        text = f"The chance that the best recipe keeps {bounds} is only {chance:.0%}, so check that in its flasks."
        yield Note("bounds-unsure", text, "caution")


def _gain(fit: Optimiser, response: Response) -> Iterator[Note]:
    gain, name, unit = fit.gain(), response.name, response.unit
    run = fit.runs.labels[gain.row]
    if response.target is not None:
        value, low, high = np.ravel([fit.surface().mean(fit.best[None]), *fit.surface().interval(fit.best[None])])
        side = "within" if low <= response.target <= high else "out of"
        yield Note(
            "target",
            f"The target for {name}, {amount(response.target, unit, 6)}, looks {side} reach: the best recipe should "
            f"give {with_interval(value, low, high, unit)}.",
        )
    elif fit.study.space.is_near(fit.runs.points[gain.row], fit.best):
        same = "that" if (fit.runs.points[gain.row] == fit.best).all() else "nearly that"
        yield Note("no-gain", f"The best recipe is {same} of {run}: the model expects no gain from any untried recipe.")
    else:
        aside = " by all the goals" if len(fit.study.responses) > 1 else ""
        sign = 1 if gain.value >= 0 else -1
        low, high = sorted([sign * gain.low, sign * gain.high])
        verdict = "so it is very likely better" if low > 0 else "so it may be no better"
        if sign != response.sign:
            verdict = "so it is no gain in itself"
            verdict += ": that is the price of the other goals and limits" if _is_constrained(fit) else ""
        size = with_interval(abs(gain.value), low, high, unit)
        if fit.study.is_computed(response):
            size, verdict = amount(abs(gain.value), unit), "going by the prices"
        yield Note(
            "gain",
            f"Gain over {run}, the best run so far{aside}: the best recipe should {'raise' if sign > 0 else 'lower'} "
            f"{name} by {size}, {verdict}.",
        )


def _is_constrained(fit: Optimiser) -> bool:
    return (
        len(fit.study.responses) > 1
        or fit.study.response().is_bounded
        or fit.evidence.ranked_rows[0] in fit.runs.outside
    )


def _extrapolation(fit: Optimiser) -> Iterator[Note]:
    if reason := extrapolations(fit.study.space, fit.runs, fit.best[None])[0]:
        text = f"The best recipe is an extrapolation: {reason}. Run it before you rely on it."
        yield Note("extrapolation", text, "caution")


def _few_levels(fit: Optimiser) -> Iterator[Note]:
    """What another round would gain from untried levels is the prior's guess, so no figure is given for it."""
    space = fit.study.space
    levels = levels_run(fit.runs.tried)
    has_more = ~space.categorical & (space.levels > 2)
    names = np.array(space.names)
    if len(fixed := names[(levels == 1) & (space.levels > 1)]):
        text = f"{series(fixed)} never changed, so the best recipe keeps to what was run."
        yield Note("one-level", f"{text} Another round can explore it.")
    if len(two_level := names[(levels == 2) & has_more]):
        text = f"The runs have only two levels of {series(two_level)}, and can't show what lies between."
        yield Note("two-levels", f"{text} The best recipe keeps to those levels; another round can try others.")


def _limits_met(fit: Optimiser) -> Iterator[Note]:
    space = fit.study.space
    met = []
    for limit in space.limits:
        weights = space.weights(limit)
        slack = min(abs(weights @ fit.best - end) for end in (limit.low, limit.high) if end is not None)
        width = np.abs(weights) @ [np.ptp(factor.bounds) for factor in space.factors]
        if limit.low != limit.high and slack <= NEAR_BOUND * width / 2:
            met.append(limit)
    yield from limit_notes(fit.study, met)


def _another_round(fit: Optimiser, response: Response) -> Note:
    """A round pays if its expected gain, or the uncertainty of the gain so far, stands out from the flasks' scatter."""
    gain, so_far, scatter = fit.expected_gain(ROUND_SIZE), fit.gain(), fit.evidence.run_sd(fit.best)
    least = NOTICEABLE * float(np.ptp(fit.runs.measured[response.name].values))
    margin = (so_far.high - so_far.low) / 2
    size = "next to nothing" if gain < scatter / 20 else f"about {amount(gain, response.unit, 2)}"
    outlook = f"{ROUND_SIZE} more runs should improve {response.name} by {size}"
    flasks = "batches" if fit.study.profiles else "flasks"
    noise = f"{flasks} of one recipe scatter by about {amount(scatter, response.unit, 2)}"
    verdict = f"Another round is worth its {flasks}"
    if gain > max(WORTH_GAINING * scatter, least):
        return Note("another-round", f"{verdict}: {outlook}, and {noise}.")
    if margin > max(WORTH_SETTLING * scatter, least):
        uncertain = f"the gain is still uncertain by ±{amount(margin, response.unit, 2)}"
        return Note("another-round", f"{verdict}: {uncertain}, while {noise}.")
    verdict = f"Another round within these ranges is probably not worth its {flasks}"
    return Note("no-further-round", f"{verdict}: {outlook}, and {noise}. Confirm the best recipe.")
