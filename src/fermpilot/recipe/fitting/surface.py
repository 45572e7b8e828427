"""One response's fitted model, asked about recipes in the user's units."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, Protocol

import numpy as np

from fermpilot import models
from fermpilot._numbers import Z_95
from fermpilot._threads import one_blas_thread
from fermpilot.models.base import IntervalKind
from fermpilot.models.gp.posterior import MixturePosterior
from fermpilot.models.gp.profiles import ProfileKnots
from fermpilot.recipe.factors import Response
from fermpilot.recipe.profile import Profile
from fermpilot.recipe.runs.names import ends_in_percent
from fermpilot.recipe.runs.table import Runs
from fermpilot.recipe.space.feasible import Space
from fermpilot.recipe.spec import StudySpec
from fermpilot.tables.units import is_percent

MODELS = ("auto", "quadratic", "network", "lssvm")


class Surrogate(Protocol):
    """What choosing the next runs needs of a model."""

    def moments(self, points: np.ndarray) -> np.ndarray:
        """The true mean and its SD under each of the model's particles: (2, particles, points)."""

    def fantasise(self, point: np.ndarray, rng: np.random.Generator) -> "Surrogate":
        """The surrogate once this recipe has been run."""


@dataclass(frozen=True)
class Surface:
    """`inputs` turns points into the regressor's X. Nothing is predicted beyond `floor` and `ceiling`."""

    regressor: Any
    inputs: Callable[[np.ndarray], np.ndarray]
    space: Space
    floor: float = -np.inf
    ceiling: float = np.inf

    def mean(self, points: np.ndarray) -> np.ndarray:
        return np.clip(self.regressor.predict(self.inputs(points)), self.floor, self.ceiling)

    def interval(self, points: np.ndarray, kind: IntervalKind = "mean") -> tuple[np.ndarray, np.ndarray]:
        """A prediction that is moved to the floor or ceiling takes its far end along, so as not to look certain."""
        X = self.inputs(points)
        low, high = self.regressor.interval(X, kind)
        if (low < self.floor).any() or (high > self.ceiling).any():
            moved = self.mean(points) - self.regressor.predict(X)
            low, high = low + np.minimum(moved, 0), high + np.maximum(moved, 0)
        return np.clip(low, self.floor, self.ceiling), np.clip(high, self.floor, self.ceiling)

    def difference(self, point: np.ndarray, other: np.ndarray) -> tuple[float, float, float]:
        """The true mean at `point` less that at `other`, and its 95% interval.

        A model that has no covariance takes its errors at the two to be independent.
        """
        points = np.array([point, other])
        X, (here, there) = self.inputs(points), self.mean(points)
        if isinstance(self.regressor, models.GaussianProcess):
            variance = [1, -1] @ self.regressor.posterior_.joint(X)[1] @ [1, -1]
            margin = Z_95 * np.sqrt(max(variance, 0))
        elif isinstance(self.regressor, models.Quadratic):
            margin = np.ptp(self.regressor.difference(*X)) / 2
        else:
            margin = np.hypot(*np.ptp(self.regressor.interval(X), axis=0)) / 2 * (point != other).any()
        low, high = np.clip([here - margin, here + margin], self.floor, self.ceiling) - there
        return float(here - there), float(low), float(high)

    def variation_shares(self, space: Space, seed: int) -> np.ndarray:
        """Jansen's total Sobol indices over `space`, E (f(x) − f(x with factor k redrawn))², as shares of their sum."""
        rng = np.random.default_rng([seed, 4])
        points, donors = space.sample(256, rng), space.sample(256, rng)
        base = self.mean(points)
        changed = [
            self.mean(space.repair(np.where(one, donors, points))) for one in np.eye(len(space.names), dtype=bool)
        ]
        totals = np.mean((changed - base) ** 2, axis=1)
        return totals / totals.sum() if np.ptp(base) > 1e-9 * np.abs(base).max() else np.zeros(len(totals))

    @property
    def surrogate(self) -> Surrogate:
        if isinstance(self.regressor, models.GaussianProcess):
            return _PosteriorSurrogate(self.regressor.posterior_, self.inputs)
        return _IntervalSurrogate(self)


@one_blas_thread()
def fit_surface(study: StudySpec, runs: Runs, response: Response, model: str) -> Surface:
    space, measured = study.space, runs.measured[response.name]
    if study.is_computed(response):
        return Surface(study.cost, np.asarray, space)
    options: dict[str, Any] = {"sample_weight": measured.counts, "blocks": runs.blocks[measured.rows]}
    if model != "lssvm":
        options["replicate_sd"] = measured.sds
    if model == "auto":
        options["trusted"] = np.flatnonzero(measured.below)
        options["edge"] = runs.edge[measured.rows]
    inputs = space.scaled if model == "auto" else space.features
    regressor = _regressor(study, response, model).fit(inputs(runs.points[measured.rows]), measured.values, **options)
    return Surface(regressor, inputs, space)


def natural_range(response: Response, results: np.ndarray, model: str) -> tuple[float, float]:
    """The response's floor and ceiling. The quadratic gets none by default: users check it against its equation."""
    is_amount = model != "quadratic" and results.min() >= 0
    is_share = is_amount and results.max() <= 100 and (is_percent(response.unit) or ends_in_percent(response.name))
    floor, ceiling = 0.0 if is_amount else -np.inf, 100.0 if is_share else np.inf
    return (
        floor if response.floor is None else response.floor,
        ceiling if response.ceiling is None else response.ceiling,
    )


def _regressor(study: StudySpec, response: Response, model: str) -> Any:
    space = study.space
    if model == "quadratic":
        held = np.flatnonzero(space.held[space.feature_owners]).tolist()
        return models.Quadratic(space.feature_names, space.indicators, terms=response.terms, linear=held)
    if model == "network":
        return models.Network(seed=study.seed)
    if model == "lssvm":
        return models.LSSVM(seed=study.seed)
    return models.GaussianProcess(
        bounds=space.scaled(np.array([factor.bounds for factor in space.factors]).T).T,
        categorical=np.flatnonzero(space.categorical).tolist(),
        profiles=[_knots(profile, space) for profile in study.profiles if len(profile.knots) > 1],
        dome=response.sign,
        seed=study.seed,
    )


def _knots(profile: Profile, space: Space) -> ProfileKnots:
    fixed = {hour: low for hour, (low, high) in profile.knots.items() if low == high}
    return ProfileKnots(
        {hour: space.names.index(profile.column(hour)) for hour in profile.knots if hour not in fixed}, fixed
    )


@dataclass(frozen=True)
class _PosteriorSurrogate:
    posterior: MixturePosterior
    inputs: Callable[[np.ndarray], np.ndarray]

    def moments(self, points: np.ndarray) -> np.ndarray:
        return self.posterior.moments(self.inputs(points))

    def fantasise(self, point: np.ndarray, rng: np.random.Generator) -> Surrogate:
        return replace(self, posterior=self.posterior.fantasise(self.inputs(point), rng))


@dataclass(frozen=True)
class _IntervalSurrogate:
    """For a model with no posterior: its SD is read from its interval, and a planned run shrinks that nearby."""

    surface: Surface
    planned: tuple[np.ndarray, ...] = ()

    def moments(self, points: np.ndarray) -> np.ndarray:
        low, high = self.surface.interval(points)
        sd, space = (high - low) / (2 * Z_95), self.surface.space
        for point in self.planned:
            sd = sd * np.sqrt(-np.expm1(-np.mean(space.gaps(points, point[None])[:, 0] ** 2, axis=1) / 0.3**2))
        return np.stack([self.surface.mean(points), sd])[:, None]

    def fantasise(self, point: np.ndarray, rng: np.random.Generator) -> Surrogate:
        return replace(self, planned=(*self.planned, point))
