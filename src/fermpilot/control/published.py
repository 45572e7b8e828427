"""Generalized predictive control as Zhu & Zhu (2018) published it. It is for simulations, and never drives a pump."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from fermpilot._numbers import non_negative
from fermpilot.control.mpc.predictor import Predictor, best_changes
from fermpilot.control.settings import ControlSettings
from fermpilot.errors import InputError
from fermpilot.tables.schedule import Schedule

# From past outputs and past feeds, newest first, to the A and B of Eq. 10.
Linearise = Callable[[np.ndarray, np.ndarray], tuple[ArrayLike, ArrayLike]]


@dataclass(frozen=True)
class Tuning:
    """The paper gives the horizons, but neither λ nor β."""

    horizon: int = 5  # P
    moves: int = 3  # Nu
    move_weight: float = 1.0  # λ
    softening: float = 0.0  # β

    def __post_init__(self) -> None:
        non_negative(self.move_weight, "The move weight")
        if not (1 <= self.moves <= self.horizon and 0 <= self.softening < 1):
            raise InputError(f"The published law needs 1 ≤ moves ≤ horizon and 0 ≤ softening < 1, not {self}.")


def carima(A: ArrayLike, B: ArrayLike, outputs: ArrayLike, feeds: ArrayLike, tuning: Tuning) -> Predictor:
    """The predictor of A(z⁻¹) Δy(t) = B(z⁻¹) Δu(t−1), which is Eq. 11 without its noise.

    `outputs` are y(t), y(t−1), … and `feeds` u(t−1), u(t−2), …, as many as A and B have terms.
    """
    a, b, y, u = (np.asarray(values, float) for values in (A, B, outputs, feeds))

    def rise(output_changes: np.ndarray, feed_changes: np.ndarray) -> np.ndarray:
        rises = []
        for _ in range(tuning.horizon):
            rises.append(b @ feed_changes[: len(b)] - a[1:] @ output_changes[: len(a) - 1])
            output_changes, feed_changes = np.append(rises[-1], output_changes), np.append(0, feed_changes)
        return np.array(rises)

    pulse = rise(np.zeros(len(a)), np.eye(len(b))[0])
    lags = np.subtract.outer(np.arange(tuning.horizon), np.arange(tuning.horizon))
    free = y[0] + rise(-np.diff(y), np.append(0, -np.diff(u))).cumsum()
    return Predictor.along(free, np.tril(pulse[lags]), np.zeros(tuning.horizon), tuning.moves)


def law_gains(G: np.ndarray, move_weight: float) -> np.ndarray:
    """The d of u(t) = u(t−1) + dᵀ(W − F), Eq. 17."""
    predictor = Predictor(G, np.zeros(len(G)))
    solutions = [best_changes(predictor, error, move_weight) for error in np.eye(len(G))]
    return np.array([np.nan if changes is None else changes[0] for changes in solutions])


@dataclass(frozen=True)
class PublishedMove:
    feed: float


class PublishedLaw:
    """Linearise at the last assays, take the unconstrained move, and clip it.

    It has no filter: the newest assay stands for the present biomass, however old or noisy it is.
    `lags` is the most past samples of either kind that `linearise` reads.
    """

    def __init__(self, linearise: Linearise, lags: int, settings: ControlSettings, tuning: Tuning) -> None:
        self._linearise, self._lags, self._settings, self._tuning = linearise, lags, settings, tuning
        self._setpoint = Schedule(settings.setpoint, "The set point")
        self._assay: float | None = None
        self._outputs: list[float] = []
        self._feeds: list[float] = []

    def observe(self, time_h: float, biomass: float) -> None:
        self._assay = biomass

    def applied(self, time_h: float, feed: float) -> None:
        self._feeds.append(feed)
        if self._assay is not None:
            self._outputs.append(self._assay)

    def step(self, time_h: float) -> PublishedMove:
        past_feeds = self._feeds or [self._settings.feed_limits[0]]
        change = 0.0 if self._assay is None else self._change(time_h, [*self._outputs, self._assay], past_feeds)
        feed = self._settings.allowed(past_feeds[-1] + change, past_feeds[-1])
        self.applied(time_h, feed)
        return PublishedMove(feed)

    def _change(self, time_h: float, outputs: list[float], feeds: list[float]) -> float:
        y, u = (np.array(past)[np.maximum(len(past) - 1 - np.arange(self._lags + 1), 0)] for past in (outputs, feeds))
        tuning = self._tuning
        predictor = carima(*self._linearise(y, u), y, u, tuning)
        # Eq. 14 and 15: w(t+j) = β w(t+j−1) + (1 − β) yₛ, from w(t) = y(t).
        target = self._setpoint(time_h + self._settings.interval_h)
        trajectory = target + (y[0] - target) * tuning.softening ** np.arange(1, tuning.horizon + 1)
        changes = best_changes(predictor, trajectory, tuning.move_weight)
        return 0.0 if changes is None else float(changes[0])
