"""What the filter, and through it forecasts, plans and control, ask of a model structure."""

from typing import Any, NamedTuple, Protocol

import numpy as np


class Horizon(NamedTuple):
    """The spans between `times`, grouped into moves. Move j has the spans from ends[j] until ends[j + 1]."""

    times: np.ndarray
    inputs: np.ndarray  # a row for each span
    shares: np.ndarray  # the first input in each span is this times its move's feed
    ends: np.ndarray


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

    def steps(self, times: np.ndarray, inputs: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The same spans, cut into steps that are short enough."""

    def rollout(
        self, means: np.ndarray, horizon: Horizon, feeds: np.ndarray, outputs: np.ndarray, differentiate: bool = False
    ) -> tuple[np.ndarray, np.ndarray]:
        """Each output at the end of each move, as (members, outputs, moves), and its slopes by the `feeds`.

        `outputs` has each one's weights on the state, as (members, outputs, states). Fewer rows run fewer members.
        """

    def weights_of(self, name: str) -> np.ndarray:
        """Each member's weights on the state that give a named state or "unused", and zeros if it has none such.

        Unused is the feed that lies in the broth as substrate or overflow, counted in the biomass it could have made.
        """

    def draw(self, rng: np.random.Generator) -> "Structure":
        """One set of parameters that the training batches allow, as an ensemble of one."""
