"""The balance as a model structure."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from fermpilot.dynamics.balance import integrator
from fermpilot.dynamics.balance.layout import PARAMETERS, STATE, VOLUME, slot
from fermpilot.dynamics.balance.rollout import rollout
from fermpilot.dynamics.structure import Expectation, Horizon

NO_SLOTS = np.empty(0, np.int64)


@dataclass(frozen=True, eq=False)
class Balance:
    """Each member is a draw from the posterior: a row of `vectors`, which is a record of PARAMETERS, and `weights`."""

    measured: tuple[str, ...]
    active: np.ndarray  # the slots of STATE that are in use
    bumps: np.ndarray  # see `kernel.evaluate`
    vectors: np.ndarray
    weights: np.ndarray
    spare: int = 0  # so many of the last members serve only to draw from

    name = "mass_balance"

    @cached_property
    def parameters(self) -> np.ndarray:
        """A record for each member that the filter runs."""
        return self.vectors.view(PARAMETERS)[: len(self.vectors) - self.spare, 0]

    @cached_property
    def step_h(self) -> float:
        return float(self.parameters["step_h"][0])

    @cached_property
    def start_h(self) -> float:
        return float(self.parameters["start_h"][0])

    @cached_property
    def logged(self) -> tuple[bool, ...]:
        return tuple(bool(reads >= VOLUME) for reads in self.parameters["reads"][0, : len(self.measured)])

    @property
    def input_count(self) -> int:
        return self.weights.shape[1] - len(self.bumps)

    def place(self, name: str, index: int = 0) -> int | None:
        """Where a state stands in the filter's vectors, if the model has it."""
        places = np.flatnonzero(self.active == slot(STATE, name, index))
        return int(places[0]) if len(places) else None

    def members(self, numbers: Sequence[int] | np.ndarray) -> "Balance":
        return replace(self, vectors=self.vectors[numbers], weights=self.weights[numbers], spare=0)

    def draw(self, rng: np.random.Generator) -> "Balance":
        return self.members([int(rng.integers(len(self.vectors)))])

    def start(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        p, is_amount = self.parameters, self.active <= VOLUME
        means = np.ascontiguousarray(p["first"][:, self.active])
        sds = p["spread"][:, self.active] * np.where(is_amount, means, 1.0)
        floors = np.where(is_amount, 0.0, -np.inf)
        floors[0] = p["least_biomass"][0]
        return means, np.ascontiguousarray(sds[:, None] ** 2 * np.eye(len(self.active))), floors

    def propagate(self, means: np.ndarray, covariances: np.ndarray, times: np.ndarray, inputs: np.ndarray) -> None:
        times, inputs = self.steps(times, inputs)
        integrator.propagate(self.parameters, self.weights, self.bumps, self.active, means, covariances, times, inputs)

    def steps(self, times: np.ndarray, inputs: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The same spans, each cut evenly into steps that are short enough."""
        counts = np.maximum(np.ceil((times[1:] - times[:-1]) / self.step_h - 1e-6), 1).astype(int)
        ends = np.append(0, counts.cumsum())
        return np.interp(np.arange(ends[-1] + 1), ends, times), inputs.repeat(counts, axis=0)

    def expect(self, means: np.ndarray, channel: int) -> Expectation:
        p = self.parameters
        values, gradients = integrator.readings(p, self.active, means, np.full(len(p), channel), NO_SLOTS)
        noise = p["noise"][:, channel] ** 2 + (p["relative_noise"][:, channel] * values) ** 2
        return Expectation(values, noise, gradients, int(self.active.searchsorted(p["reads"][0, channel])))

    def assay_sd(self, value: Any, channel: int = 0) -> Any:
        absolute, relative = self._noises[channel]
        return (absolute**2 + (relative * value) ** 2) ** 0.5

    @cached_property
    def _noises(self) -> list[list[float]]:
        return np.column_stack([self.parameters[name].mean(axis=0) for name in ("noise", "relative_noise")]).tolist()

    def simulate(
        self,
        member: int,
        first: np.ndarray,
        times: np.ndarray,
        inputs: np.ndarray,
        free: np.ndarray | None = None,
        nudges: np.ndarray | None = None,
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
        """See `integrator.trajectory`. With `free`, it is differentiated."""
        return integrator.trajectory(
            self.parameters[member : member + 1], self.weights[member], self.bumps, self.active, first, times, inputs,
            NO_SLOTS if free is None else free,
            np.empty(0) if nudges is None else nudges, free is not None,
        )  # fmt: skip

    def rollout(
        self, means: np.ndarray, horizon: Horizon, feeds: np.ndarray, outputs: np.ndarray, differentiate: bool = False
    ) -> tuple[np.ndarray, np.ndarray]:
        return rollout(
            self.parameters, self.weights, self.bumps, self.active, means, *horizon, feeds, outputs, differentiate
        )

    def weights_of(self, name: str) -> np.ndarray:
        if name != "unused":
            place = slot(STATE, name) if name in (STATE.names or ()) else -1
            return np.tile(1.0 * (self.active == place), (len(self.parameters), 1))
        # By-products are made side by side, so the first stands for all.
        made = self.parameters["from_overflow"][:, :1]
        return self.weights_of("substrate") + self.weights_of("byproducts") / np.where(made > 0, made, np.inf)
