"""The terms of a quadratic, and which of them a set of runs can tell apart."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import combinations

import numpy as np

from fermpilot._wording import series

# A term lists the columns that it multiplies: () is the constant, (0,) is x₀ and (0, 2) is x₀x₂.
Term = tuple[int, ...]

# A term counts as aliased when earlier terms explain all but this share of it (a variance inflation of 2,500).
# An exact test would let pipetting errors or rounded percentages pass for information.
ALIAS_TOLERANCE = 0.02


@dataclass(frozen=True)
class Alias:
    """A dropped term, and the kept terms whose coefficients include its effect, largest share first.

    `twins` are the terms, kept or not, that the runs can't tell from it at all.
    """

    term: str
    partners: tuple[str, ...]
    twins: tuple[str, ...] = ()

    def __str__(self) -> str:
        if self.twins:
            return f"{self.term} with {series(self.twins, 3)}"
        if len(self.partners) > 1:
            return f"{self.term} partly with {series(self.partners, 3)}"
        return f"{self.term} with {self.partners[0] if self.partners else 'the residual'}"


def second_order_terms(columns: Iterable[int]) -> tuple[list[Term], list[Term]]:
    """The squares and the interactions of `columns`."""
    columns = list(columns)
    return [(column, column) for column in columns], list(combinations(columns, 2))


def term_name(term: Term, names: Sequence[str]) -> str:
    if len(term) == 2 and term[0] == term[1]:
        return f"{names[term[0]]}²"
    return "×".join(names[column] for column in term) or "Constant"


def term_columns(x: np.ndarray, terms: Sequence[Term]) -> np.ndarray:
    """The value of each term in each row of `x`."""
    padded = np.concatenate([x, np.ones((*x.shape[:-1], 1))], axis=-1)
    first, second = np.array([(*term, -1, -1)[:2] for term in terms], int).reshape(-1, 2).T
    return padded[..., first] * padded[..., second]


def independent_columns(columns: np.ndarray, given: np.ndarray | None = None) -> list[int]:
    """Take coded `columns` in order, and list those that `given` and the ones taken before don't explain."""
    basis = np.empty((len(columns), 0)) if given is None else np.linalg.qr(given)[0]
    kept = []
    for index, column in enumerate(columns.T):
        rest = column - basis @ (basis.T @ column)
        rest -= basis @ (basis.T @ rest)  # the second pass removes the first one's rounding error
        size = np.linalg.norm(rest)
        if size > ALIAS_TOLERANCE * max(float(np.linalg.norm(column - column.mean())), 1.0):
            kept.append(index)
            basis = np.column_stack([basis, rest / size])
    return kept


def twin_columns(columns: np.ndarray) -> np.ndarray:
    """For each pair of coded columns, whether they vary, and one is the other but for scale and sign."""
    centred = columns - columns.mean(axis=0)
    unit = centred / np.maximum(np.linalg.norm(centred, axis=0), 10 * ALIAS_TOLERANCE)
    return ((unit.T @ unit) ** 2 > 1 - ALIAS_TOLERANCE**2) & ~np.eye(columns.shape[1], dtype=bool)


def natural_basis(terms: Sequence[Term], centre: np.ndarray, half_range: np.ndarray) -> np.ndarray:
    """The matrix that turns coefficients of z = (x − centre)/half_range into coefficients of x."""
    position = {term: index for index, term in enumerate(terms)}
    basis = np.zeros((len(terms), len(terms)))
    for index, term in enumerate(terms):
        expansion: list[tuple[Term, float]] = [((), 1.0)]
        for column in term:
            parts: list[tuple[Term, float]] = [((column,), 1.0), ((), -centre[column])]
            expansion = [(a + b, u * v / half_range[column]) for a, u in expansion for b, v in parts]
        for part, share in expansion:
            basis[position[part], index] += share
    return basis


def most_independent_rows(rows: np.ndarray) -> list[int]:
    """Pick the longest row, project it out of the others, and repeat while anything is left."""
    rows, picked = rows.copy(), list[int]()
    while rows.size and (lengths := np.linalg.norm(rows, axis=1)).max() > 10 * ALIAS_TOLERANCE:
        picked.append(int(lengths.argmax()))
        direction = rows[picked[-1]] / lengths.max()
        rows -= np.outer(rows @ direction, direction)
    return picked
