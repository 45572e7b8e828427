"""The columns that are fitted, and what they hide of the terms that are not."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import compress
from typing import Self

import numpy as np

from fermpilot.errors import InputError
from fermpilot.models.quadratic.terms import (
    ALIAS_TOLERANCE,
    Alias,
    Term,
    independent_columns,
    term_columns,
    term_name,
    twin_columns,
)


@dataclass(frozen=True)
class ModelMatrix:
    """The constant, the `contrasts` among `blocks` that the terms leave room for, and then the other `terms`."""

    coded: np.ndarray
    names: Sequence[str]
    blocks: np.ndarray
    terms: Sequence[Term] = ((),)
    contrasts: Sequence[int] = ()

    @property
    def values(self) -> np.ndarray:
        return np.insert(self._columns(self.terms), [1], self.blocks[:, list(self.contrasts)], axis=1)

    @property
    def positions(self) -> np.ndarray:
        """Each term's column."""
        return np.r_[0, len(self.contrasts) + np.arange(1, len(self.terms))]

    def of(self, terms: Sequence[Term]) -> Self:
        """With exactly these terms."""
        columns = self._columns(terms)
        if hidden := set(range(len(terms))) - set(independent_columns(columns)):
            name = term_name(terms[min(hidden)], self.names)
            raise InputError(f"These runs can't tell {name} from the other terms. Name fewer, or add runs.")
        return replace(self, terms=terms, contrasts=independent_columns(self.blocks, given=columns))

    def estimable(self, linear: Sequence[Term], groups: Sequence[Sequence[Term]], recipes: int) -> Self:
        """With each term that the earlier ones don't explain. A factor without its linear term gets no others."""
        matrix = self.of([linear[index] for index in independent_columns(self._columns(linear))])
        for whole in groups:
            group = [term for term in whole if len(term) == 1 or {term[:1], term[1:]} <= set(matrix.terms)]
            kept = [group[index] for index in independent_columns(self._columns(group), given=matrix.values)]
            # If the runs give out within a group, only the column order would decide who gets in, and those terms
            # would soak up all the noise.
            if len(kept) == len(group) or matrix.values.shape[1] + len(kept) < recipes:
                matrix = replace(matrix, terms=[*matrix.terms, *kept])
        return matrix

    def hidden(self, terms: Sequence[Term]) -> list[Term]:
        """Those of `terms` that the fitted ones explain."""
        values = self.values
        return [term for term in terms if not independent_columns(self._columns([term]), given=values)]

    def shares(self, dropped: Sequence[Term]) -> np.ndarray:
        """The alias matrix (XᵀX)⁻¹XᵀZ: how much of each dropped term Z each fitted coefficient carries."""
        return np.linalg.lstsq(self.values, self._columns(dropped))[0]

    def aliases(self, dropped: Sequence[Term]) -> list[Alias]:
        names = [term_name(term, self.names) for term in (*self.terms, *dropped)]
        carriers = np.array(["Blocks"] * len(self.contrasts) + names[1 : len(self.terms)], object)
        twins = twin_columns(self._columns([*self.terms, *dropped]))
        aliases = []
        for index, (constant, *shares) in enumerate(np.abs(self.shares(dropped).T).round(6), len(self.terms)):
            order = [
                column for column in np.argsort(np.negative(shares), stable=True) if shares[column] > ALIAS_TOLERANCE
            ]
            partners = tuple(dict.fromkeys(carriers[order])) or (("Constant",) if constant > ALIAS_TOLERANCE else ())
            aliases.append(Alias(names[index], partners, tuple(compress(names, twins[index]))))
        return aliases

    def _columns(self, terms: Sequence[Term]) -> np.ndarray:
        return term_columns(self.coded, terms)
