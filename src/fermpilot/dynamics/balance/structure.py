"""The balance as a model structure."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from fermpilot.dynamics.balance import integrator
from fermpilot.dynamics.balance.layout import PARAMETERS, STATE, VOLUME, slot
from fermpilot.dynamics.structure import Expectation, Prediction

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

    def appetite(self, means: np.ndarray, time_h: float, inputs: np.ndarray) -> tuple[float, float]:
        p, rows = self.parameters, []
        for member, mean in enumerate(means[:4]):
            ample = mean.copy()
            ample[1] = max(ample[1], (30 * p["contois"][member] + p["max_growth"][member] * self.step_h) * mean[0])
            after = self.simulate(member, ample, np.array([time_h, time_h + self.step_h / 8]), inputs[None])[0][-1]
            volume = self.place("volume")
            demand = after[self.place("uptake_rate")] * mean[0]
            others = p["supply"][member, 1 : len(inputs)] @ inputs[1:]
            delivered = np.exp(mean[self.place("delivery")])
            rows.append((mean[1] / demand, max(demand * mean[volume] / delivered - others, 0) / p["supply"][member, 0]))
        return tuple(np.mean(rows, axis=0))

    def predict(self, means: np.ndarray, time_h: float, inputs: np.ndarray, step_h: float) -> Prediction:
        times, held = self.steps(time_h + step_h * np.arange(len(inputs) + 1), inputs)
        each, biomass, gain = len(held) // len(inputs), np.zeros(1), np.zeros(1)
        rows = each * np.arange(1, len(inputs) + 1)
        slopes = np.zeros((len(rows), len(self.active)))
        slopes[:, 0] = 1
        nudge = np.array([1 / (self.parameters["supply"][0, 0] * self.step_h) * self.parameters["size"][0, 0]])
        for member, mean in enumerate(means):
            states, _, jacobians, _ = self.simulate(member, mean, times, held, np.array([~0]), nudge)
            adjoint = integrator.adjoint(jacobians, rows, slopes, 0 * slopes)[0]
            by = np.einsum("ki,kim->mk", jacobians[:, -1], adjoint[1:, : jacobians.shape[2]]) / nudge
            biomass, gain = biomass + states[rows, 0], gain + by.reshape(len(rows), len(rows), each).sum(axis=2)
        both = np.array([self.appetite(states[[r]], times[r], inputs[i]) for i, r in enumerate(rows)])
        return Prediction(biomass / len(means), gain / len(means), *both.T)
