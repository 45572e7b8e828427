"""The classical effects of a set of runs, with their intervals, their aliases and whether each is active."""

from collections.abc import Sequence
from itertools import combinations

import numpy as np
import pandas as pd
from scipy.special import stdtrit

from fermpilot._wording import series
from fermpilot.models.quadratic.coding import Curvature
from fermpilot.models.quadratic.terms import (
    ALIAS_TOLERANCE,
    Term,
    independent_columns,
    term_columns,
    term_name,
    twin_columns,
)
from fermpilot.models.samples import Samples
from fermpilot.models.screening import TermPrior, chances_active

ACTIVE_CHANCE = 0.4  # below a half, since a factor that is missed is not studied again
ACTIVE_SHARE = 0.25  # of the factors, before any result is seen
NONE_ACTIVE = 0.2  # the further chance that it is all noise
HEREDITY = 5  # each active parent makes an interaction or a square so many times likelier
CORRELATED = 0.3
CURVATURE: Term = ()


def effects_table(runs: Samples, names: Sequence[str], owners: Sequence[int]) -> pd.DataFrame:
    """`runs.X` is coded from −1 to 1. Columns with one owner stand for the levels of one category.

    A slope's or an interaction's effect is twice its coefficient. A square's is the mean at the ends less the middle.
    Each is estimated by least squares beside the blocks and the active terms, and its error from what those leave.
    `columns` has the columns of X that take part in a term, and those whose slopes are its aliases.
    """
    terms, raw = _candidates(runs.X, owners)
    root = np.sqrt(runs.weights)[:, None]
    nuisance = root * np.c_[np.ones(len(root)), runs.block_contrasts()[0][runs.block], runs.edge]
    nuisance = nuisance[:, independent_columns(nuisance)]
    columns, y = _less(root * raw, nuisance), _less(root[:, 0] * (runs.y - np.median(runs.y)), nuisance)
    scatter = runs.within_rows.sum()
    df = round(runs.flasks.sum()) - nuisance.shape[1]

    norms, twins = np.linalg.norm(columns, axis=0), twin_columns(columns)
    varied = np.flatnonzero(norms > 10 * ALIAS_TOLERANCE)
    chances = np.zeros(len(terms))
    if len(varied) and y @ y > 1e-20 * (runs.y @ runs.y):
        standard = columns[:, varied] / norms[varied] * np.sqrt(runs.weights.sum())
        chances[varied] = chances_active(standard, y, y @ y + scatter, df, _prior([terms[i] for i in varied]))
    shown, chances = _one_of_each_alias(terms, varied, twins, chances)
    is_active = chances > ACTIVE_CHANCE
    active = np.argsort(-chances, kind="stable")[: min(is_active.sum(), max(df - 1, 0))]
    active = active[independent_columns(columns[:, active])]
    error_df = max(df - len(active), 1)
    sd = np.sqrt((np.sum(_less(y, columns[:, active]) ** 2) + scatter) / error_df)

    rows, estimable = [], _estimable(terms, columns, shown)
    labels = ["Curvature" if term == CURVATURE else term_name(term, names) for term in terms]
    for index in sorted({*estimable, *np.flatnonzero(is_active)}):
        term, partners = terms[index], np.flatnonzero(twins[index])
        model = np.r_[index, active[active != index]]
        contrast = np.linalg.pinv(columns[:, model[independent_columns(columns[:, model])]])[0]
        contrast *= 1 if term == CURVATURE or len(set(term)) < len(term) else 2
        effect, se = contrast @ y, sd * np.linalg.norm(contrast)
        low, high = effect + np.array([-1, 1]) * stdtrit(error_df, 0.975) * se
        aliases = ", ".join(labels[i] for i in partners)
        if not aliases and index not in estimable:
            aliases = _partly(columns, index, shown, labels)
        taking_part = [*term, *(terms[i][0] for i in partners if len(terms[i]) == 1)]
        rows.append((labels[index], effect, low, high, is_active[index], chances[index], se, aliases, taking_part))
    headers = ["term", "effect", "effect_low", "effect_high", "active", "chance", "se", "aliases", "columns"]
    table = pd.DataFrame(rows, columns=headers).astype(dict.fromkeys(headers[1:7], float) | {"active": bool})
    clearness = (table["effect"] / table["se"]).abs().round(6)
    return table.iloc[np.argsort(-clearness.to_numpy(), kind="stable")].reset_index(drop=True)


def _candidates(x: np.ndarray, owners: Sequence[int]) -> tuple[list[Term], np.ndarray]:
    """Slopes, squares and interactions, and their columns. Centre points show only one curvature for all factors."""
    varied = np.flatnonzero(np.ptp(x, axis=0) > 0).tolist()
    alone = [column for column in varied if list(owners).count(owners[column]) == 1]
    line = np.ones((len(x), 1))
    curved = [i for i in alone if independent_columns(x[:, [i]] ** 2, given=np.c_[line, x[:, i]])]
    curvature = Curvature.of(x, curved)
    squares = [CURVATURE] if curvature.columns else [(column, column) for column in curved]
    terms = [*((column,) for column in varied), *squares, *combinations(alone, 2)]
    columns = term_columns(x, terms)
    if curvature.columns:
        columns[:, terms.index(CURVATURE)] = curvature.at(x)
    return terms, columns


def _prior(terms: list[Term]) -> TermPrior:
    """Sparsity, hierarchy and heredity: few terms are active, slopes first, and others mostly beside their slopes."""
    slopes = max(sum(len(term) == 1 for term in terms), 1)
    odds = ACTIVE_SHARE / (1 - ACTIVE_SHARE)
    alone, together = np.full(len(terms), np.log(odds)), np.zeros((len(terms), len(terms)))
    position = {term: index for index, term in enumerate(terms)}
    for index, term in enumerate(terms):
        if len(term) == 2:
            parents = [position[(column,)] for column in set(term) if (column,) in position]
            together[index, parents] = together[parents, index] = np.log(HEREDITY)
            alone[index] = np.log(odds / HEREDITY if term[0] == term[1] else 0.5 / slopes / HEREDITY**2)
    return TermPrior(alone, together, np.log1p(NONE_ACTIVE / (1 - NONE_ACTIVE) * (1 + odds) ** slopes))


def _one_of_each_alias(
    terms: list[Term], varied: np.ndarray, twins: np.ndarray, chances: np.ndarray
) -> tuple[list[int], np.ndarray]:
    """Twins go by the name of a slope, or else of the likeliest. That one gets the chance of them all."""
    shown: list[int] = []
    pooled = np.zeros(len(terms))
    for index in sorted(varied.tolist(), key=lambda i: (len(terms[i]) > 1, -round(chances[i], 2))):
        if not twins[index, shown].any():
            shown.append(index)
            pooled[index] = min(chances[index] + chances[twins[index]].sum(), 1)
    return sorted(shown), pooled


def _estimable(terms: list[Term], columns: np.ndarray, shown: list[int]) -> list[int]:
    """The slopes; then the squares, and then the interactions, if the runs can tell them all from those before."""
    listed = [index for index in shown if len(terms[index]) < 2]
    for factors in (1, 2):
        group = [index for index in shown if len(terms[index]) == 2 and len(set(terms[index])) == factors]
        before = columns[:, listed][:, independent_columns(columns[:, listed])]
        if len(independent_columns(columns[:, group], given=before)) == len(group):
            listed += group
    return listed


def _partly(columns: np.ndarray, index: int, shown: list[int], labels: list[str]) -> str:
    """The terms that are correlated with this one, the closest first."""
    others = np.array([i for i in shown if i != index], int)
    r = np.abs(columns[:, index] @ columns[:, others]) / np.linalg.norm(columns[:, others], axis=0)
    r = np.round(r / np.linalg.norm(columns[:, index]), 6)
    partners = [labels[others[i]] for i in np.argsort(-r, kind="stable") if r[i] > CORRELATED]
    return f"partly {series(partners, 3)}" if partners else ""


def _less(values: np.ndarray, columns: np.ndarray) -> np.ndarray:
    """What `columns` leave unexplained."""
    return values - columns @ np.linalg.lstsq(columns, values)[0]
