"""The terms that a design is to estimate, as columns that are orthonormal over the feasible space."""

from collections.abc import Sequence

import numpy as np

from fermpilot.models.quadratic.terms import Term, independent_columns, second_order_terms, term_columns
from fermpilot.models.samples import Coding
from fermpilot.recipe.space.feasible import Space

TERMS = {
    "linear": ("slopes",),
    "interactions": ("slopes", "pairs", "category pairs"),
    "quadratic": ("slopes", "squares", "pairs", "category pairs"),
}


class TermBasis:
    """The constant, then each of `groups` for as long as there are at `most` that many terms.

    `sample` stands for the space. Terms that it can't tell from earlier ones, as in a mixture, are left out.
    """

    def __init__(self, space: Space, sample: np.ndarray, groups: Sequence[str], most: float = np.inf) -> None:
        self._space, self._coding = space, Coding.of(space.features(sample))
        coded = self._coded(sample)
        columns = range(coded.shape[1])
        squares, pairs = second_order_terms(sorted(set(columns) - set(space.indicators)))
        category_pairs = [pair for pair in second_order_terms(columns)[1] if set(pair) & set(space.indicators)]
        slopes: list[Term] = [(column,) for column in columns]
        known = {"slopes": slopes, "squares": squares, "pairs": pairs, "category pairs": category_pairs}
        self.terms: list[Term] = [()]
        for group in (known[name] for name in groups):
            kept = independent_columns(term_columns(coded, group), given=term_columns(coded, self.terms))
            if len(self.terms) + len(kept) > most:
                break
            self.terms += [group[index] for index in kept]
        self._whitening = np.linalg.inv(np.linalg.qr(term_columns(coded, self.terms), "r")) * np.sqrt(len(sample))

    def columns(self, points: np.ndarray) -> np.ndarray:
        return term_columns(self._coded(points), self.terms) @ self._whitening

    def _coded(self, points: np.ndarray) -> np.ndarray:
        return self._coding.encode(self._space.features(points))


def block_contrasts(blocks: np.ndarray) -> np.ndarray:
    """A column for each block but the first. They are 0 for the average block."""
    count = blocks.max() + 1
    return np.eye(count)[blocks, 1:] - 1 / count
