"""What the filter, and through it forecasts, plans and control, ask of a model structure."""

from typing import Any, NamedTuple, Protocol

import numpy as np


class Prediction(NamedTuple):
    """The trajectory under planned inputs, linearised in the feed."""

    biomass: np.ndarray  # at the end of each step
    gain: np.ndarray  # d biomass[i] / d feed[j], lower triangular
    excess_h: np.ndarray  # at the end of each step: hours for which the unused substrate would last the cells
    usable_feed: np.ndarray  # in each step: the feed that the cells could just consume


class Expectation(NamedTuple):
    """Of one reading, with an entry for each member."""

    values: np.ndarray
    noise: np.ndarray  # variance
    gradients: np.ndarray  # by the state
    lead: int  # the state that has jumped if the readings have


class Structure(Protocol):
    """An ensemble of state-space models. The first state, and the first measured signal, is the biomass."""

    @property
    def name(self) -> str: ...

    @property
    def measured(self) -> tuple[str, ...]: ...

    @property
    def logged(self) -> tuple[bool, ...]:
        """For each measured signal, whether a logger reads it, and not an assay."""

    @property
    def step_h(self) -> float:
        """The longest time over which the inputs may be averaged."""

    @property
    def start_h(self) -> float: ...

    def start(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Each member's mean and covariance over batches of the first state, and each state's lowest value."""

    def propagate(self, means: np.ndarray, covariances: np.ndarray, times: np.ndarray, inputs: np.ndarray) -> None:
        """Advance in place through `times`, with a row of `inputs` for each span, adding the process noise."""

    def expect(self, means: np.ndarray, channel: int) -> Expectation: ...

    def assay_sd(self, value: Any, channel: int = 0) -> Any:
        """The SD of one reading, for a number or an array."""

    def appetite(self, means: np.ndarray, time_h: float, inputs: np.ndarray) -> tuple[float, float]:
        """`excess_h` and `usable_feed` now."""

    def predict(self, means: np.ndarray, time_h: float, inputs: np.ndarray, step_h: float) -> Prediction: ...

    def draw(self, rng: np.random.Generator) -> "Structure":
        """One set of parameters that the training batches allow, as an ensemble of one."""
