"""Smaller models that keep the hierarchy: a square or an interaction keeps its factors' linear terms."""

from collections import defaultdict
from collections.abc import Iterable, Sequence

import numpy as np
from scipy.special import stdtrit

from fermpilot._wording import listed
from fermpilot.errors import InputError
from fermpilot.models.quadratic.least_squares import LeastSquares
from fermpilot.models.quadratic.terms import Term
from fermpilot.models.samples import SumOfSquares

LEVEL_TO_STAY = 0.10


def named_terms(wanted: Sequence[str], possible: Sequence[Term], names: Sequence[str]) -> list[Term]:
    """Those of `possible` that are named, as in "a", "a*b" or "a^2". "strain" stands for each "strain=…"."""
    spelled = defaultdict(list)
    for term in possible:
        for spelling in _spellings([names[column] for column in term]):
            spelled[spelling.replace(" ", "")].append(term)
    chosen = []
    for name in wanted:
        if not (terms := spelled.get(str(name).replace(" ", ""))):
            linear = listed(names[term[0]] for term in possible if len(term) == 1)
            raise InputError(
                f"The quadratic has no term {name!r}. It has {linear}, and the numeric factors' squares and "
                "interactions, written as in a^2 and a*b."
            )
        chosen += terms
    return with_parents(chosen, possible)


def with_parents(chosen: Iterable[Term], possible: Sequence[Term]) -> list[Term]:
    needed = {part for term in chosen for part in (term, term[:1], term[1:])}
    return [term for term in possible if not term or term in needed]


def eliminate(solution: LeastSquares, terms: Sequence[Term], positions: np.ndarray) -> list[Term]:
    """Backward elimination: the term with the highest p leaves, until all that may leave have p ≤ 0.10.

    With no residual to test against, that would keep nearly everything, so Lenth's method chooses instead.
    """
    place = dict(zip(terms[1:], positions[1:], strict=True))
    beta, residual = solution.coefficients.copy(), solution.residual
    covariance = solution.root_covariance @ solution.root_covariance.T
    if place and not residual.df:
        sizes = np.abs(beta / np.sqrt(np.diag(covariance)))[positions[1:]]
        stay = sizes > _lenth_margin(sizes)
        return with_parents((term for term, stays in zip(place, stay, strict=True) if stays), terms)
    while place:
        parents = {(column,) for term in place if len(term) == 2 for column in term}
        losses = {term: beta[j] ** 2 / covariance[j, j] for term, j in place.items() if term not in parents}
        weakest = min(losses, key=losses.__getitem__)
        if not SumOfSquares(losses[weakest], 1).test_against(residual)[1] > LEVEL_TO_STAY:
            break
        # The fit without column j follows from the fit with it.
        j = place.pop(weakest)
        shares = covariance[j] / covariance[j, j]
        beta, covariance = beta - shares * beta[j], covariance - np.outer(shares, covariance[j])
        residual = SumOfSquares(residual.ss + losses[weakest], residual.df + 1)
    return [(), *place]


def _lenth_margin(sizes: np.ndarray) -> float:
    """His standard error is 1.5 times the median size of the effects that are not plainly active."""
    error = 1.5 * np.median(sizes[sizes <= 2.5 * 1.5 * np.median(sizes)])
    return float(error * stdtrit(len(sizes) / 3, 1 - LEVEL_TO_STAY / 2))


def _spellings(parts: list[str]) -> set[str]:
    if len(parts) < 2:
        return {spelling for part in parts for spelling in (part, part.partition("=")[0])}
    products = {sign.join(order) for sign in "×*:" for order in (parts, parts[::-1])}
    return products | {parts[0] + power for power in ("²", "^2", "**2") if parts[0] == parts[1]}
