"""Coded units, as the classical designs define them."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from fermpilot.models.quadratic.terms import independent_columns
from fermpilot.models.samples import Coding

AT_AN_END = 0.95  # in coded units: what was weighed out differs a little from the plan


def composite_coding(X: np.ndarray, numeric: Sequence[int]) -> Coding | None:
    """For a central composite design: its factorial levels are −1 and +1, and its axial runs lie beyond them."""
    levels = [np.unique(X[:, column], return_inverse=True) for column in numeric]
    if len(levels) < 2 or any(len(values) != 5 for values, _ in levels):
        return None
    steps = np.abs(np.column_stack([ranks for _, ranks in levels]) - 2)
    if not ((steps == 1).all(axis=1) | ((steps > 0).sum(axis=1) <= 1)).all():
        return None
    low, high = X.min(axis=0), X.max(axis=0)
    low[numeric], high[numeric] = np.array([values[[1, 3]] for values, _ in levels]).T
    return Coding.of(np.array([low, high]))


@dataclass(frozen=True)
class Curvature:
    """The one term that centre points add to a two-level design: 1 at them, and 0 at the corners.

    The runs can't say which of the factors in `columns` bends, so between them it is (1 − mean z²)/height.
    """

    columns: list[int]
    height: float = 1.0

    @classmethod
    def of(cls, coded: np.ndarray, numeric: Sequence[int]) -> "Curvature":
        """It has no columns unless several factors leave their ends, always together and for the same point."""
        inner = np.abs(coded) < AT_AN_END
        columns = [column for column in numeric if inner[:, column].any()]
        if len(columns) < 2 or (inner[:, columns] != inner[:, columns[:1]]).any():
            return cls([])
        plane = np.column_stack([np.ones(len(coded)), coded])
        if len(independent_columns(coded[:, columns] ** 2, given=plane[:, independent_columns(plane)])) != 1:
            return cls([])
        return cls(columns, float(cls(columns).at(coded).max()))

    def at(self, coded: np.ndarray) -> np.ndarray:
        return np.sum(1 - coded[:, self.columns] ** 2, axis=1) / (max(len(self.columns), 1) * self.height)
