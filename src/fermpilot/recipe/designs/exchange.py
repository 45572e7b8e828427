"""Fedorov's exchange: swap the one run for the one candidate that improves the design most, until none does.

With M = XᵀX and d(a, b) = aᵀM⁻¹b, putting candidate g in place of run x multiplies det M by
r = (1 + d(g, g))(1 − d(x, x)) + d(x, g)². With the terms orthonormal, the mean variance of a prediction is the trace of
their part of M⁻¹. With φ(a, b) the product of their parts of M⁻¹a and M⁻¹b, that falls by
[(1 − d(x, x)) φ(g, g) + 2 d(x, g) φ(x, g) − (1 + d(g, g)) φ(x, x)] / r.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

import numpy as np

RIDGE = 1e-6  # lets a search start from runs that can't estimate every term
LEAST_GAIN = 1e-4

Criterion = Literal["D", "I"]


@dataclass(frozen=True)
class Exchange:
    """A row of X is a run's terms, then its block's `contrasts`. `given` is the XᵀX of earlier runs."""

    criterion: Criterion
    blocks: np.ndarray
    contrasts: np.ndarray
    given: np.ndarray

    def information(self, terms: np.ndarray) -> np.ndarray:
        x = np.hstack([terms, self.contrasts])
        return self.given + x.T @ x + RIDGE * np.eye(len(self.given))

    def merit(self, terms: np.ndarray) -> float:
        """The logarithm of the efficiency, but for a constant."""
        information = self.information(terms)
        if self.criterion == "D":
            return float(np.linalg.slogdet(information)[1] / len(information))
        return float(-np.log(np.linalg.inv(information).diagonal()[: terms.shape[1]].sum()))

    def improve(self, candidates: np.ndarray, chosen: np.ndarray) -> np.ndarray:
        """`chosen` has the row of `candidates` for each run."""
        chosen = chosen.copy()
        options = list(self._by_block(candidates))
        for _ in range(4 * len(chosen)):
            before = chosen.copy()
            for runs, rows in options:
                gains = self._gains(np.linalg.inv(self.information(candidates[chosen])), rows, chosen[runs])
                run, candidate = divmod(gains.argmax(), len(candidates))
                if gains[run, candidate] > LEAST_GAIN:
                    chosen[runs[run]] = candidate
            if (chosen == before).all():
                break
        return chosen

    def shortlist(self, candidates: np.ndarray, chosen: np.ndarray) -> np.ndarray:
        """The candidate that would best replace each run, if the others stayed."""
        inverse = np.linalg.inv(self.information(candidates[chosen]))
        best = [self._gains(inverse, rows, chosen[runs]).argmax(axis=1) for runs, rows in self._by_block(candidates)]
        return np.unique(np.concatenate(best))

    def _by_block(self, candidates: np.ndarray) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """Each block's runs, and the candidates as rows of X in that block."""
        for block in np.unique(self.blocks):
            runs = np.flatnonzero(self.blocks == block)
            yield runs, np.hstack([candidates, np.tile(self.contrasts[runs[0]], (len(candidates), 1))])

    def _gains(self, inverse: np.ndarray, rows: np.ndarray, runs: np.ndarray) -> np.ndarray:
        """(runs, rows): the share by which each swap improves the criterion."""
        solved = rows @ inverse
        own, cross = np.einsum("ij,ij->i", solved, rows), solved[runs] @ rows.T
        ratio = np.outer(1 - own[runs], 1 + own) + cross**2
        if self.criterion == "D":
            return ratio - 1
        terms = len(inverse) - self.contrasts.shape[1]
        solved = solved[:, :terms]
        phi = np.einsum("ij,ij->i", solved, solved)
        fall = np.outer(1 - own[runs], phi) + 2 * cross * (solved[runs] @ solved.T) - np.outer(phi[runs], 1 + own)
        return np.where(ratio > 0.01, fall, 0) / (np.maximum(ratio, 0.01) * inverse.diagonal()[:terms].sum())
