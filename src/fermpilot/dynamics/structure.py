"""What the filter, and through it forecasts and control, ask of a model structure."""

from typing import Any, NamedTuple, Protocol

import numpy as np


class Prediction(NamedTuple):
    """The trajectory under planned inputs, linearised in the feed."""

    biomass: np.ndarray  # at the end of each step
    gain: np.ndarray  # d biomass[i] / d feed[j], lower triangular
    excess_h: np.ndarray  # at the end of each step: hours for which the unused substrate would last the cells
    usable_feed: np.ndarray  # in each step: the feed that the cells could just consume


class Reading(NamedTuple):
    value: float
    noise: float  # variance
    gradient: np.ndarray
    lead: int  # the state that has jumped if the readings have


class Structure(Protocol):
    """A state-space model in the user's units. Its first state, and its first measured signal, is the biomass."""

    @property
    def name(self) -> str: ...

    @property
    def measured(self) -> tuple[str, ...]: ...

    @property
    def step_h(self) -> float:
        """The longest time over which the inputs may be averaged."""

    @property
    def start_h(self) -> float: ...

    @property
    def input_count(self) -> int: ...

    def start(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The mean and covariance over batches of the first state, and each state's lowest value."""

    def propagate(
        self, mean: np.ndarray, covariance: np.ndarray, time_h: float, span_h: float, inputs: np.ndarray
    ) -> None:
        """Advance in place under held inputs, adding the process noise."""

    def reading(self, mean: np.ndarray, inputs: np.ndarray, channel: int) -> Reading: ...

    def assay_sd(self, biomass: Any) -> Any:
        """The SD of one assay, for a number or an array."""

    def appetite(self, mean: np.ndarray, inputs: np.ndarray) -> tuple[float, float]:
        """`excess_h` and `usable_feed` now."""

    def predict(self, mean: np.ndarray, time_h: float, inputs: np.ndarray, step_h: float) -> Prediction: ...

    def draw(self, rng: np.random.Generator) -> "Structure":
        """The same structure with other parameters that the training batches allow."""

    def to_dict(self) -> dict[str, Any]: ...
