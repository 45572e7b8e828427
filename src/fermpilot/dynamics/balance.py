"""The mass balance as a model structure."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Self

import numpy as np
from pydantic import Field, model_validator

from fermpilot.dynamics import balance_kernels as kernels
from fermpilot.dynamics.balance_layout import MAX_CENTRES, MAX_MEASURED, OFFSETS, PARAMETERS
from fermpilot.dynamics.batches import MAX_HOURS, MAX_INPUTS
from fermpilot.dynamics.structure import Prediction, Reading
from fermpilot.tables.settings import Settings, validated

NAME = "mass_balance"


@dataclass(frozen=True, eq=False)
class MassBalance:
    """`vector` holds a record of PARAMETERS. Each row of `alternatives` is another that the batches allow."""

    vector: np.ndarray
    measured: tuple[str, ...]
    start_h: float
    alternatives: np.ndarray = field(default_factory=lambda: np.empty((0, PARAMETERS.itemsize // 8)))
    name = NAME

    @cached_property
    def _packed(self) -> np.ndarray:
        return self.vector.view(PARAMETERS)

    @cached_property
    def _leads(self) -> list[int]:
        return [int(lead) for lead in self.parameters["lead"]]

    @cached_property
    def _assay_noises(self) -> tuple[float, float]:
        return float(self.parameters["noise"][0]), float(self.parameters["relative_noise"][0])

    @property
    def parameters(self) -> Any:
        return self._packed[0]

    @cached_property
    def step_h(self) -> float:
        return float(self.parameters["step_h"])

    @property
    def input_count(self) -> int:
        return int(self.parameters["input_count"])

    def start(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        return kernels.start(self._packed, len(self.measured))

    def propagate(
        self, mean: np.ndarray, covariance: np.ndarray, time_h: float, span_h: float, inputs: np.ndarray
    ) -> None:
        kernels.propagate(self._packed, mean, covariance, time_h, span_h, inputs)

    def reading(self, mean: np.ndarray, inputs: np.ndarray, channel: int) -> Reading:
        gradient = np.empty(len(mean))
        value, noise = kernels.reading(self._packed, mean, inputs, channel, gradient)
        return Reading(value, noise, gradient, self._leads[channel])

    def assay_sd(self, biomass: Any) -> Any:
        absolute, relative = self._assay_noises
        return (absolute**2 + (relative * biomass) ** 2) ** 0.5

    def appetite(self, mean: np.ndarray, inputs: np.ndarray) -> tuple[float, float]:
        return kernels.appetite(self._packed, mean, inputs)

    def predict(self, mean: np.ndarray, time_h: float, inputs: np.ndarray, step_h: float) -> Prediction:
        return Prediction(*kernels.predict(self._packed, mean, time_h, inputs, step_h))

    def draw(self, rng: np.random.Generator) -> "MassBalance":
        return MassBalance(self.alternatives[rng.integers(len(self.alternatives))], self.measured, self.start_h)

    def to_dict(self) -> dict[str, Any]:
        best, others = self.parameters, self.alternatives.view(PARAMETERS)[:, 0]
        names = PARAMETERS.names or ()
        varied = [name for name in names if (others[name] != best[name]).any()]
        return {
            "measured": self.measured,
            "start_h": self.start_h,
            "parameters": {name: best[name].tolist() for name in names},
            "alternatives": [{name: other[name].tolist() for name in varied} for other in others],
        }

    @classmethod
    def from_dict(cls, data: object, source: str) -> "MassBalance":
        saved = validated(_Saved, data, source)
        others = np.array([_vector(saved.parameters | other) for other in saved.alternatives])
        return cls(_vector(saved.parameters), saved.measured, saved.start_h, others)


_Values = dict[str, float | list[float] | list[list[float]]]


class _Saved(Settings):
    measured: tuple[str, ...] = Field(min_length=1, max_length=MAX_MEASURED)
    start_h: float = Field(ge=0, le=MAX_HOURS)
    parameters: _Values
    alternatives: list[_Values] = Field(min_length=1, max_length=1000)

    @model_validator(mode="after")
    def _can_run(self) -> Self:
        """Compiled code checks no index, so every count and index is checked here."""
        for other in ({}, *self.alternatives):
            p = _vector(self.parameters | other).view(PARAMETERS)[0]
            signals = p["signal_count"]
            counts = {
                "input_count": range(1, MAX_INPUTS + 1),
                "signal_count": range(len(self.measured)),
                "centre_count": range(MAX_CENTRES + 1),
            }
            for name, allowed in counts.items():
                if p[name] not in allowed or p[name] != self.parameters[name]:
                    raise ValueError(f"{name} can't be {p[name]:g}")
            if not np.isin(p["lead"], np.arange(OFFSETS + signals)).all():
                raise ValueError(f"lead names a state that does not exist: {p['lead'].tolist()}")
            positive = ("least_biomass", "inoculum", "growth_rate", "saturation", "maintenance", "crowding")
            for name in (*positive, "inhibition", "first_pool", "step_h", "supply", "noise", "per_biomass"):
                if np.ravel(p[name])[0] <= 0 or np.min(p[name]) < (-np.inf if name == "per_biomass" else 0):
                    raise ValueError(f"{name} must be positive, not {p[name].tolist()}")
            if p["dilution"].min() < 0:
                raise ValueError(f"dilution can't be negative, as in {p['dilution'].tolist()}")
        return self


def _vector(values: Mapping[str, Any]) -> np.ndarray:
    record = np.zeros(1, PARAMETERS)
    if odd := sorted(set(values) ^ set(PARAMETERS.names or ())):
        raise ValueError(f"the parameter {odd[0]!r} is {'unknown' if odd[0] in values else 'missing'}")
    for name, value in values.items():
        if np.shape(value) != PARAMETERS[name].shape:
            raise ValueError(f"the parameter {name!r} must have the shape {PARAMETERS[name].shape}")
        record[name] = value
    return record.view(float)
