"""The second-order response surface, fitted by least squares (Peng et al. 2014, Eq. 1)."""

from collections.abc import Sequence
from typing import Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from fermpilot.errors import InputError
from fermpilot.models.base import IntervalKind, Regressor
from fermpilot.models.quadratic.least_squares import LeastSquares
from fermpilot.models.quadratic.surface import StationaryPoint, box_maximum, canonical_analysis
from fermpilot.models.quadratic.terms import (
    ALIAS_TOLERANCE,
    Alias,
    Term,
    independent_columns,
    most_independent_rows,
    natural_basis,
    second_order_terms,
    term_columns,
    term_name,
)
from fermpilot.models.samples import Coding, Noise, Samples, student_interval


class Quadratic(Regressor):
    """y = β₀ + Σ βᵢxᵢ + Σ βᵢᵢxᵢ² + Σ βᵢⱼxᵢxⱼ, with a shift for each block after the first.

    Linear terms, blocks, squares and interactions enter in that order. A term that the runs can't tell from earlier
    ones is dropped and listed in `aliases_`. All of this is done on factors coded to [−1, 1], so units don't matter.

    `names` label the columns of X. The columns listed in `indicators` mark categories, and only shift the surface.
    `degree=1` fits a plane.
    """

    def __init__(self, names: Sequence[str] | None = None, indicators: Sequence[int] = (), degree: int = 2) -> None:
        self.names = names
        self.indicators = indicators
        self.degree = degree

    def fit(
        self,
        X: ArrayLike,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        blocks: ArrayLike | None = None,
        replicate_sd: ArrayLike | None = None,
    ) -> Self:
        """Fit to runs. A row may be the mean of `sample_weight` replicates whose SD is `replicate_sd`."""
        headers = getattr(X, "columns", None) if self.names is None else self.names
        X, y = self._training_data(X, y)
        if self.degree not in (1, 2):
            raise InputError(f"The degree must be 1 or 2; got {self.degree!r}.")
        self.names_ = [f"x{i + 1}" for i in range(X.shape[1])] if headers is None else [str(name) for name in headers]
        if len(self.names_) != X.shape[1]:
            raise InputError(f"The names {self.names_} don't match the {X.shape[1]} columns of X.")
        runs = Samples.of(X, y, sample_weight, blocks, replicate_sd)
        self.coding_ = Coding.of(runs.X)
        coded = self.coding_.encode(runs.X)

        contrasts, shared = runs.block_contrasts()
        matrix = self._choose_terms(coded, contrasts[runs.block], runs.recipe.max() + 1)
        self.solution_ = LeastSquares(matrix, runs)
        self.statistics_ = self.solution_.statistics()
        self.noise_ = Noise.of(runs, self.solution_.residual)

        is_block = ~np.isin(np.arange(matrix.shape[1]), self._term_positions)
        shifts = contrasts[:, self._kept_contrasts] @ self.solution_.coefficients[is_block]
        self.block_effects_ = dict(zip(runs.block_labels, shifts.tolist(), strict=True))
        self._find_aliases(coded, matrix)
        if shared:
            self.aliases_.append(Alias("Blocks", tuple(self.names_[column] for column in shared)))
        return self

    def predict(self, X: ArrayLike) -> np.ndarray:
        return term_columns(self._coded(X), self.terms_) @ self._beta

    def standard_error(self, X: ArrayLike) -> np.ndarray:
        """The SD of the predicted mean: from the noise, from lack of fit, and from the dropped terms.

        A dropped term is unknown, not zero. Its coefficient is taken to be about half as large as the fitted terms
        of the highest order, and counts as far as X departs from the pattern that aliased it.
        """
        coded = self._coded(X)
        root = self.solution_.root_covariance[self._term_positions]
        leverage = np.sum((term_columns(coded, self.terms_) @ root) ** 2, axis=1)
        order = np.array([len(term) for term in self.terms_])
        alike = self._beta[order == max(order.max(), 1)] / 2
        unseen = np.sum(self._departures(coded) ** 2, axis=1) * np.sum(alike**2) / max(len(alike), 1)
        return np.sqrt(self.noise_.of_mean(leverage) + unseen)

    def interval(self, X: ArrayLike, kind: IntervalKind = "mean") -> tuple[np.ndarray, np.ndarray]:
        """The 95% interval for the true mean, or with kind="run" for one new run."""
        return student_interval(self.predict(X), self.standard_error(X), self.noise_.run, self.noise_.df, kind)

    def coefficients(self, coded: bool = False) -> pd.DataFrame:
        """Each term's coefficient, SE, t and p, in the units of X or with the factors coded to [−1, 1]."""
        combinations = np.eye(len(self.solution_.coefficients))[self._term_positions]
        if not coded:
            combinations = natural_basis(self.terms_, self.coding_.centre, self.coding_.half_range) @ combinations
        table = self.solution_.estimates(combinations)
        table.insert(0, "term", [term_name(term, self.names_) for term in self.terms_])
        return table

    def anova(self) -> pd.DataFrame:
        """The analysis of variance. A linear term's adjusted sum of squares tests its slope at the centre."""
        blocks = [("Blocks", list(range(1, 1 + len(self._kept_contrasts))))] if self._kept_contrasts else []
        terms = zip(self.terms_[1:], self._term_positions[1:], strict=True)
        return self.solution_.anova(blocks + [(term_name(term, self.names_), [position]) for term, position in terms])

    def separating_runs(self, candidates: ArrayLike) -> np.ndarray:
        """The positions of the fewest `candidates` which, added to the runs, would show the dropped terms."""
        return np.array(most_independent_rows(self._departures(self._coded(candidates))), int)

    def inseparable(self, candidates: ArrayLike) -> list[str]:
        """The dropped terms that all `candidates` together would not show, such as a mixture's last component."""
        coded = self._coded(candidates)
        shown = independent_columns(term_columns(coded, self.terms_ + self.dropped_))
        dropped = enumerate(self.dropped_, len(self.terms_))
        return [term_name(term, self.names_) for position, term in dropped if position not in shown]

    def stationary_point(self) -> StationaryPoint:
        """The point of zero slope in the fitted numeric factors, at the first category of any others."""
        gradient, hessian = self._slope_and_curvature()
        numeric = [term[0] for term in self.terms_ if len(term) == 1 and term[0] not in self.indicators]
        coded = np.zeros(len(gradient))
        coded[list(self.indicators)] = -1
        size = np.abs(self._beta[1:]).max(initial=0)
        coded[numeric], kind, eigenvalues = canonical_analysis(gradient[numeric], hessian[numeric][:, numeric], size)
        x = self.coding_.decode(coded)
        return StationaryPoint(x, float(self.predict([x])[0]), kind, eigenvalues, bool(np.abs(coded).max() <= 1))

    def optimum(self, low: ArrayLike, high: ArrayLike, maximise: bool = True) -> np.ndarray:
        """The best x between `low` and `high`. It is exact for up to 12 factors."""
        low, high = self._inputs(np.atleast_2d(low))[0], self._inputs(np.atleast_2d(high))[0]
        if (low > high).any():
            raise InputError(f"Each range must run from low to high; got {low.tolist()} to {high.tolist()}.")
        gradient, hessian = self._slope_and_curvature()
        middle, half_width = (low + high) / 2, (high - low) / 2
        stretch, sign = half_width / self.coding_.half_range, 1 if maximise else -1
        gradient = (gradient + hessian @ self.coding_.encode(middle)) * stretch
        best = box_maximum(sign * gradient, sign * hessian * np.outer(stretch, stretch))
        return np.select([best == -1, best == 1], [low, high], middle + half_width * best)

    @property
    def _beta(self) -> np.ndarray:
        return self.solution_.coefficients[self._term_positions]

    def _coded(self, X: ArrayLike) -> np.ndarray:
        X = self._inputs(X)
        return self.coding_.encode(X)

    def _choose_terms(self, coded: np.ndarray, blocks: np.ndarray, recipes: int) -> np.ndarray:
        """Set `terms_` and `dropped_`, and give the model matrix: the constant, the blocks, then the other terms."""
        columns = range(coded.shape[1])
        linear: list[Term] = [(), *((column,) for column in columns)]
        self.terms_ = [linear[index] for index in independent_columns(term_columns(coded, linear))]
        self._kept_contrasts = independent_columns(blocks, given=term_columns(coded, self.terms_))
        matrix = np.insert(term_columns(coded, self.terms_), [1], blocks[:, self._kept_contrasts], axis=1)

        numeric = [column for column in columns if column not in self.indicators and self.degree == 2]
        for group in second_order_terms(column for column in numeric if (column,) in self.terms_):
            kept = [group[index] for index in independent_columns(term_columns(coded, group), given=matrix)]
            # If the runs give out within a group, only the column order would decide who gets in, and those terms
            # would soak up all the noise.
            if len(kept) == len(group) or matrix.shape[1] + len(kept) < recipes:
                self.terms_ += kept
                matrix = np.column_stack([matrix, term_columns(coded, kept)])
        squares, interactions = second_order_terms(numeric)
        self.dropped_ = [term for term in linear + squares + interactions if term not in self.terms_]
        self._term_positions = np.r_[0, 1 + len(self._kept_contrasts) : matrix.shape[1]]
        return matrix

    def _find_aliases(self, coded: np.ndarray, matrix: np.ndarray) -> None:
        """The alias matrix A = (XᵀX)⁻¹XᵀZ says how much of each dropped term Z each kept coefficient carries."""
        self._alias_matrix = np.linalg.lstsq(matrix, term_columns(coded, self.dropped_))[0][self._term_positions]
        self.aliases_ = []
        for term, shares in zip(self.dropped_, np.abs(self._alias_matrix.T), strict=True):
            order = np.argsort(-shares.round(6), kind="stable")
            partners = [term_name(self.terms_[i], self.names_) for i in order if shares[i] > ALIAS_TOLERANCE]
            self.aliases_.append(Alias(term_name(term, self.names_), tuple(partners)))

    def _departures(self, coded: np.ndarray) -> np.ndarray:
        """How far each dropped term is, at each point, from what the kept terms carry of it."""
        return term_columns(coded, self.dropped_) - term_columns(coded, self.terms_) @ self._alias_matrix

    def _slope_and_curvature(self) -> tuple[np.ndarray, np.ndarray]:
        """The gradient at the centre and the Hessian, in coded units."""
        gradient, half = np.zeros(len(self.names_)), np.zeros((len(self.names_),) * 2)
        for term, coefficient in zip(self.terms_[1:], self._beta[1:], strict=True):
            if len(term) == 1:
                gradient[term] = coefficient
            else:
                half[term] = coefficient
        return gradient, half + half.T
