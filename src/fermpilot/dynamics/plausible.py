"""A fermenter that the model can't tell from the real one, for rehearsals."""

import numpy as np

from fermpilot.dynamics.kalman import scatter
from fermpilot.dynamics.structure import Structure


class PlausibleBatch:
    """One draw of the parameters, of the batch's own differences and, as it runs, of its drift."""

    def __init__(self, structure: Structure, inputs: np.ndarray, rng: np.random.Generator) -> None:
        self._structure, self._rng, self._inputs = structure.draw(rng), rng, inputs
        self.time_h = structure.start_h
        self._state, spread, self._floors = self._structure.start()
        self._scatter(spread)

    def advance(self, to_h: float, inputs: np.ndarray) -> None:
        """Hold `inputs` from now until `to_h`."""
        self._inputs = np.array(inputs, float).reshape(self._inputs.shape)
        while self.time_h < to_h:
            end_h, drift = min(to_h, self.time_h + 4 * self._structure.step_h), np.zeros((len(self._state),) * 2)
            self._structure.propagate(self._state, drift, self.time_h, end_h - self.time_h, self._inputs)
            self._scatter(drift)
            self.time_h = float(end_h)

    @property
    def biomass(self) -> float:
        return float(self._state[0])

    @property
    def excess_h(self) -> float:
        return self._structure.appetite(self._state, self._inputs)[0]

    def read(self, name: str) -> float:
        """A reading of a measured signal, with its noise."""
        reading = self._structure.reading(self._state, self._inputs, self._structure.measured.index(name))
        return reading.value + reading.noise**0.5 * self._rng.normal()

    def _scatter(self, covariance: np.ndarray) -> None:
        scatter(self._state, covariance, self._floors, self._rng.normal(size=len(self._state)))
