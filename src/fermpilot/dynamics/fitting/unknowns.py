"""The unknowns of a fit, each with its prior, and the balance that values of them give."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from fermpilot.dynamics.balance.layout import DEVIATIONS, KERNEL_STATES, PARAMETERS, STATE, slot
from fermpilot.dynamics.balance.structure import Balance

_WIDTH = 0.7  # of the priors of spreads and drifts
# A lab whose batches agree in one thing tends to agree in all, and kinetics that fit one rate tend to fit the others.
# So the SDs of a family share a factor, with this SD of its logarithm.
_SHARED_WIDTHS = {"batches": 0.7}


class Parameter(NamedTuple):
    """centre × exp(θ), or centre + unit × θ if it has a unit. θ is normal, with the SD numbered `scale`."""

    slot: int
    centre: float
    scale: int
    unit: float = 0.0


class Weight(NamedTuple):
    """Of the kernel model: unit × θ. A negative `bump` is ~i, for the linear term of input i."""

    bump: int
    deviation: int
    scale: int
    unit: float


class Scale(NamedTuple):
    """An SD. With a `width`, it is learned under a log-normal prior that wide, and never falls below `least`."""

    centre: float
    width: float = 0.0
    least: float = 0.0
    slot: int | None = None  # where the balance keeps it
    family: str = ""


@dataclass
class Unknowns:
    """θ has an entry for each parameter, and then for each weight."""

    input_count: int
    measured: list[str] = field(default_factory=list)
    vector: np.ndarray = field(default_factory=lambda: np.zeros(PARAMETERS.itemsize // 8))
    states: set[int] = field(default_factory=set)
    parameters: list[Parameter] = field(default_factory=list)
    weights: list[Weight] = field(default_factory=list)
    scales: list[Scale] = field(default_factory=list)
    shapes: list[dict[int, tuple[float, float]]] = field(default_factory=list)  # a bump's feature: centre, width

    @property
    def fixed(self) -> Any:
        """The parameters that are not fitted, by name."""
        return self.vector.view(PARAMETERS)[0]

    def scale(
        self,
        centre: float,
        width: float = 0.0,
        name: str | None = None,
        index: int = 0,
        least: float = 0.0,
        family: str = "",
    ) -> int:
        place = None if name is None else slot(PARAMETERS, name, index)
        self.scales.append(Scale(centre, width, least, place, family))
        return len(self.scales) - 1

    def positive(self, name: str, centre: float, sd: float, index: int = 0) -> None:
        self.parameters.append(Parameter(slot(PARAMETERS, name, index), centre, self.scale(sd)))

    def signed(self, name: str, centre: float, sd: float, index: int = 0) -> None:
        self.parameters.append(Parameter(slot(PARAMETERS, name, index), centre, self.scale(1.0), sd))

    def state(self, name: str, size: float, spread: float = 0.0, drift: float = 0.0, index: int = 0) -> None:
        """Put a state to use, with the priors of its spread between batches and of its drift in an hour."""
        place = slot(STATE, name, index)
        self.states.add(place)
        self.fixed["size"][place] = size
        for part, centre in (("spread", spread), ("drift", drift)):
            if centre:
                self.scale(centre, _WIDTH, part, place, family="batches")


class Parameterisation:
    """The same unknowns as arrays, once they are complete."""

    def __init__(self, unknowns: Unknowns) -> None:
        self.unknowns, self.active = unknowns, np.array(sorted(unknowns.states))
        self.slots, self.centres, of_parameters, self.units = map(np.array, zip(*unknowns.parameters, strict=True))
        bumps, self.deviations, of_weights, self.weight_units = map(np.array, zip(*unknowns.weights, strict=True))
        self.bases = np.where(bumps < 0, len(unknowns.shapes) + ~bumps, bumps)
        self.scale_of_theta = np.concatenate([of_parameters, of_weights])
        self.prior_scales, self.widths, self.least_scales = np.array([scale[:3] for scale in unknowns.scales]).T
        self._kept = {scale.slot: number for number, scale in enumerate(unknowns.scales) if scale.slot is not None}

    def scale_of(self, name: str, indices: np.ndarray) -> np.ndarray:
        """The numbers of the SDs that the balance keeps as `name`, with -1 where it has none."""
        return np.array([self._kept.get(slot(PARAMETERS, name, index), -1) for index in indices])

    @cached_property
    def scale_precision(self) -> np.ndarray:
        """Of the prior on the logarithms of the SDs."""
        covariance = np.diag(np.where(self.widths > 0, self.widths, 1.0) ** 2)
        for family, width in _SHARED_WIDTHS.items():
            shared = width * np.array([scale.family == family for scale in self.unknowns.scales])
            covariance += np.outer(shared, shared)
        return np.linalg.inv(covariance)

    @cached_property
    def bumps(self) -> np.ndarray:
        bumps = np.zeros((len(self.unknowns.shapes), 2, 1 + self.unknowns.input_count + len(KERNEL_STATES)))
        for bump, shape in zip(bumps, self.unknowns.shapes, strict=True):
            for feature, (centre, width) in shape.items():
                bump[:, feature] = centre, 1 / width
        return bumps

    def balance(self, thetas: np.ndarray, scales: np.ndarray) -> Balance:
        """With a member for each row of `thetas` and of `scales`."""
        vectors, count = np.tile(self.unknowns.vector, (len(thetas), 1)), len(self.slots)
        own = thetas[:, :count]
        vectors[:, self.slots] = np.where(self.units, self.centres + self.units * own, self.centres * np.exp(own))
        vectors[:, list(self._kept)] = scales[:, list(self._kept.values())]
        weights = np.zeros((len(thetas), len(self.bumps) + self.unknowns.input_count, len(DEVIATIONS)))
        weights[:, self.bases, self.deviations] = self.weight_units * thetas[:, count:]
        return Balance(tuple(self.unknowns.measured), self.active, self.bumps, vectors, weights)
