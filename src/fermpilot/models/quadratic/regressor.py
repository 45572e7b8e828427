"""The second-order response surface, fitted by least squares (Peng et al. 2014, Eq. 1)."""

from collections.abc import Sequence
from itertools import groupby
from typing import Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from fermpilot.errors import InputError
from fermpilot.models.base import IntervalKind, Regressor
from fermpilot.models.quadratic.coding import Curvature, composite_coding
from fermpilot.models.quadratic.least_squares import LeastSquares
from fermpilot.models.quadratic.model_matrix import ModelMatrix
from fermpilot.models.quadratic.reduction import eliminate, named_terms
from fermpilot.models.quadratic.surface import StationaryPoint, box_maximum, canonical_analysis
from fermpilot.models.quadratic.terms import (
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

CURVATURE = "Curvature"


class Quadratic(Regressor):
    """y = β₀ + Σ βᵢxᵢ + Σ βᵢᵢxᵢ² + Σ βᵢⱼxᵢxⱼ, with a shift for each block after the first.

    Linear terms, blocks, squares and interactions enter in that order. A term that the runs can't tell from earlier
    ones is dropped and listed in `aliases_`. All of this is done on coded factors, so units don't matter.

    `names` label the columns of X. The columns listed in `indicators` mark categories, and only shift the surface.
    Those in `linear` get only a slope, as all do with `degree=1`. `terms` reduces the model: "auto" by backward
    elimination, or a list to those it names.
    """

    def __init__(
        self,
        names: Sequence[str] | None = None,
        indicators: Sequence[int] = (),
        degree: int = 2,
        terms: str | Sequence[str] | None = None,
        linear: Sequence[int] = (),
    ) -> None:
        self.names = names
        self.indicators = indicators
        self.degree = degree
        self.terms = terms
        self.linear = linear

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
        self._numeric = [column for column in range(X.shape[1]) if column not in [*self.indicators, *self.linear]]
        self.coding_ = composite_coding(runs.X, self._numeric) or Coding.of(runs.X)
        self.curvature_ = Curvature.of(self.coding_.encode(runs.X), self._numeric if self.degree == 2 else [])

        contrasts, shared = runs.block_contrasts()
        empty = ModelMatrix(self._coded(runs.X), [*self.names_, CURVATURE], contrasts[runs.block])
        matrix, self.dropped_ = self._choose_terms(empty, runs)
        self.terms_, self._term_positions, self._shifts = list(matrix.terms), matrix.positions, len(matrix.contrasts)
        self.solution_ = LeastSquares(matrix.values, runs)
        self.statistics_ = self.solution_.statistics()
        self.noise_ = Noise.of(runs, self.solution_.residual)

        shifts = contrasts[:, matrix.contrasts] @ self.solution_.coefficients[1 : 1 + self._shifts]
        self.block_effects_ = dict(zip(runs.block_labels, shifts.tolist(), strict=True))
        self._alias_matrix = matrix.shares(self.dropped_)[matrix.positions]
        self.aliases_ = matrix.aliases(self.dropped_)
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
        return self._standard_error(term_columns(coded, self.terms_), self._departures(coded))

    def difference(self, x: ArrayLike, other: ArrayLike) -> tuple[float, float]:
        """The 95% interval for the true mean at `x`, less that at `other`."""
        coded = self._coded(np.array([other, x]))
        change = np.diff(term_columns(coded, self.terms_), axis=0)
        error = self._standard_error(change, np.diff(self._departures(coded), axis=0), 2 * int(change.any()))
        low, high = student_interval(change @ self._beta, error, 0.0, self.noise_.df, "mean")
        return float(low[0]), float(high[0])

    def interval(self, X: ArrayLike, kind: IntervalKind = "mean") -> tuple[np.ndarray, np.ndarray]:
        """The 95% interval for the true mean, or with kind="run" for one new run."""
        return student_interval(self.predict(X), self.standard_error(X), self.noise_.run, self.noise_.df, kind)

    def coefficients(self, coded: bool = False) -> pd.DataFrame:
        """Each term's coefficient, SE, t and p, in the units of X or coded. Only the coded p is the ANOVA's."""
        combinations = np.eye(len(self.solution_.coefficients))[self._term_positions]
        if not coded:
            centre, half_range = np.r_[self.coding_.centre, 0], np.r_[self.coding_.half_range, 1]
            combinations = natural_basis(self.terms_, centre, half_range) @ combinations
        table = self.solution_.estimates(combinations)
        table.insert(0, "term", [self._name(term) for term in self.terms_])
        return table

    def anova(self) -> pd.DataFrame:
        """The analysis of variance. A linear term's adjusted sum of squares tests its slope at the centre.

        Indicators named "strain=B" and "strain=C" are tested together, as "strain".
        """
        sources = [("Blocks", list(range(1, 1 + self._shifts)))] if self._shifts else []
        places = dict(zip(self.terms_[1:], self._term_positions[1:], strict=True))
        for factor, group in groupby(places, self._categorical_factor):
            terms = list(group)
            name = str(factor) if len(terms) > 1 else self._name(terms[0])
            sources.append((name, [places[term] for term in terms]))
        return self.solution_.anova(sources)

    def variance_inflation(self) -> np.ndarray:
        """For each of the coded coefficients."""
        return self.solution_.variance_inflation()[self._term_positions]

    def separating_runs(self, candidates: ArrayLike) -> np.ndarray:
        """The positions of the fewest `candidates` which, added to the runs, would show the dropped terms."""
        return np.array(most_independent_rows(self._departures(self._coded(candidates))), int)

    def inseparable(self, candidates: ArrayLike) -> list[str]:
        """The dropped terms that all `candidates` together would not show, such as a mixture's last component."""
        coded = self._coded(candidates)
        shown = independent_columns(term_columns(coded, self.terms_ + self.dropped_))
        dropped = enumerate(self.dropped_, len(self.terms_))
        return [self._name(term) for position, term in dropped if position not in shown]

    def stationary_point(self) -> StationaryPoint:
        """The point of zero slope in the fitted numeric factors, at the first category of any others."""
        gradient, hessian = self._slope_and_curvature()
        numeric = [column for column in self._numeric if (column,) in self.terms_]
        coded = np.zeros(len(gradient))
        coded[list(self.indicators)] = -1
        size = np.abs(self._beta[1:]).max(initial=0)
        coded[numeric], kind, eigenvalues = canonical_analysis(gradient[numeric], hessian[numeric][:, numeric], size)
        x = self.coding_.decode(coded)
        inside = bool(np.all(np.abs(Coding.of(self.solution_.samples.X).encode(x)[numeric]) <= 1))
        return StationaryPoint(x, float(self.predict([x])[0]), kind, eigenvalues, inside)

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
    def has_curvature(self) -> bool:
        """Whether one term, from centre points, stands for all the squares."""
        return self._curvature_term in self.terms_

    @property
    def _beta(self) -> np.ndarray:
        return self.solution_.coefficients[self._term_positions]

    @property
    def _curvature_term(self) -> Term:
        return (len(self.names_),)

    def _categorical_factor(self, term: Term) -> str | Term:
        return self.names_[term[0]].partition("=")[0] if term[0] in self.indicators else term

    def _name(self, term: Term) -> str:
        return term_name(term, [*self.names_, CURVATURE])

    def _coded(self, X: ArrayLike) -> np.ndarray:
        """The coded factors, and then the curvature."""
        X = self._inputs(X)
        coded = self.coding_.encode(X)
        return np.column_stack([coded, self.curvature_.at(coded)])

    def _choose_terms(self, matrix: ModelMatrix, runs: Samples) -> tuple[ModelMatrix, list[Term]]:
        """What is fitted, and the dropped terms. One that a reduction removes counts as zero, unless it is aliased."""
        linear: list[Term] = [(), *((column,) for column in range(len(self.names_)))]
        curvature = [self._curvature_term] if self.curvature_.columns else []
        squares, interactions = second_order_terms(self._numeric if self.degree == 2 else [])
        if self.terms is None or isinstance(self.terms, str):
            matrix = matrix.estimable(linear, [curvature or squares, interactions], runs.recipe.max() + 1)
            if self.terms == "auto":
                matrix = matrix.of(eliminate(LeastSquares(matrix.values, runs), matrix.terms, matrix.positions))
            elif self.terms is not None:
                raise InputError(f'The terms must be "auto" or a list of names, not {self.terms!r}.')
        else:
            matrix = matrix.of(named_terms(self.terms, linear + curvature + squares + interactions, matrix.names))
        omitted = [term for term in linear + squares + interactions if term not in matrix.terms]
        return matrix, omitted if self.terms is None else matrix.hidden(omitted)

    def _standard_error(self, columns: np.ndarray, departures: np.ndarray, recipes: int = 1) -> np.ndarray:
        """Of each row of `columns` times β. Each of the `recipes` in a row misses the surface on its own."""
        leverage = np.sum((columns @ self.solution_.root_covariance[self._term_positions]) ** 2, axis=1)
        order = np.array([2 if term == self._curvature_term else len(term) for term in self.terms_])
        alike = self._beta[order == max(order.max(), 1)] / 2
        unseen = np.sum(departures**2, axis=1) * np.sum(alike**2) / max(len(alike), 1)
        return np.sqrt(self.noise_.of_mean(leverage) + (recipes - 1) * self.noise_.misfit + unseen)

    def _departures(self, coded: np.ndarray) -> np.ndarray:
        """How far each dropped term is, at each point, from what the kept terms carry of it."""
        return term_columns(coded, self.dropped_) - term_columns(coded, self.terms_) @ self._alias_matrix

    def _slope_and_curvature(self) -> tuple[np.ndarray, np.ndarray]:
        """The gradient at the centre and the Hessian, in coded units."""
        gradient, half = np.zeros(len(self.names_)), np.zeros((len(self.names_),) * 2)
        for term, coefficient in zip(self.terms_[1:], self._beta[1:], strict=True):
            if term == self._curvature_term:
                bent = self.curvature_.columns
                half[bent, bent] -= coefficient / (len(bent) * self.curvature_.height)
            elif len(term) == 1:
                gradient[term] = coefficient
            else:
                half[term] += coefficient
        return gradient, half + half.T
