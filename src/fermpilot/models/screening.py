"""Box and Meyer's analysis of a screen: the chance that each term is active, given that most are not.

An active term's coefficient is normal with an SD of γσ, and σ has Jeffreys' prior. With X the standardised columns of
a set of k terms, and ν degrees of freedom, that set's likelihood is

    γ^(−k) |XᵀX + I/γ²|^(−½) (yᵀy − yᵀX (XᵀX + I/γ²)⁻¹ Xᵀy)^(−ν/2)
"""

from dataclasses import dataclass

import numpy as np

# γ, from effects that hardly stand out to a nearly exact assay, and the chance of each.
EFFECT_SIZES = {2.2: 0.7, 7.0: 0.2, 30.0: 0.1}
SETS_SCORED = 4000  # of each size
MOST_ACTIVE = 60


@dataclass(frozen=True)
class TermPrior:
    """The log odds that a term is active are its `alone`, plus its `together` with each other active term.

    Those add up to a set's log weight. The set with no terms has the log weight `empty`.
    """

    alone: np.ndarray
    together: np.ndarray
    empty: float


def chances_active(columns: np.ndarray, y: np.ndarray, total: float, df: int, prior: TermPrior) -> np.ndarray:
    """`columns` and `y` are clear of the constant and the blocks. `total` is the sum of squares that those leave."""
    gram, moments = columns.T @ columns, columns.T @ y / np.sqrt(total)
    log_weights, shares = [np.array([prior.empty])], [np.zeros((1, len(gram)))]
    for size, chance in EFFECT_SIZES.items():
        log_weight, share = _sum_over_sets(gram * size**2 + np.eye(len(gram)), moments * size, df, prior)
        log_weights.append(np.log(chance) + log_weight)
        shares.append(share)
    weights = np.concatenate(log_weights)
    return np.average(np.vstack(shares), axis=0, weights=np.exp(weights - weights.max()))


def _sum_over_sets(gram: np.ndarray, moments: np.ndarray, df: int, prior: TermPrior) -> tuple[np.ndarray, np.ndarray]:
    """For each size of set: the log of the sets' posterior against the empty one, and each term's share in that.

    The likeliest sets of one size are grown by every further term, each by one more row of a Cholesky factor.
    """
    count = len(gram)
    keys = np.random.default_rng(0).integers(2**56, size=count)  # a set is known by the sum of its terms' keys
    members, factor = np.zeros((1, count), bool), np.zeros((1, 0, count))
    pivots, left_moments = np.diag(gram)[None], moments[None]
    residual: np.ndarray = np.ones(1)
    log_rest: np.ndarray = np.zeros(1)
    log_weights, shares = [], []
    for _ in range(min(count, df, MOST_ACTIVE)):
        parent, term = np.nonzero(~members)
        distinct = np.unique((members @ keys)[parent] + keys[term], return_index=True)[1]
        parent, term = parent[distinct], term[distinct]
        pivot, moment = pivots[parent, term], left_moments[parent, term]
        residual = residual[parent] - moment**2 / pivot
        log_rest = log_rest[parent] + (prior.alone + members @ prior.together)[parent, term] - np.log(pivot) / 2
        log_weight = log_rest - df / 2 * np.log(residual)
        weight = np.exp(log_weight - log_weight.max())
        log_weights.append(log_weight.max() + np.log(weight.sum()))
        held = np.bincount(parent, weight, len(members)) @ members + np.bincount(term, weight, count)
        shares.append(held / weight.sum())

        kept = np.argsort(-log_weight, kind="stable")[: SETS_SCORED // count]
        parent, term, pivot, moment, residual, log_rest = (
            each[kept] for each in (parent, term, pivot, moment, residual, log_rest)
        )
        row = (gram[term] - np.vecmat(factor[parent, :, term], factor[parent])) / np.sqrt(pivot)[:, None]
        factor = np.concatenate([factor[parent], row[:, None]], axis=1)
        pivots, left_moments = pivots[parent] - row**2, left_moments[parent] - row * (moment / np.sqrt(pivot))[:, None]
        members = members[parent] | (term[:, None] == np.arange(count))
    return np.array(log_weights), np.array(shares)
