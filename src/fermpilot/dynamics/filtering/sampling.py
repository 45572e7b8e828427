"""A batch that the model can't tell from a real one, for rehearsals."""

import numpy as np

from fermpilot.dynamics.structure import Structure


class PlausibleBatch:
    """One draw of the parameters, of the batch's own differences and, as it runs, of its drift."""

    def __init__(self, structure: Structure, inputs: np.ndarray, rng: np.random.Generator) -> None:
        self.structure, self._rng, self._inputs = structure.draw(rng), rng, inputs
        self.time_h = structure.start_h
        self.state, spread, self._floors = self.structure.start()
        self._scatter(spread[0])

    def advance(self, to_h: float, inputs: np.ndarray) -> None:
        """Hold `inputs` from now until `to_h`."""
        self._inputs = np.array(inputs, float).reshape(self._inputs.shape)
        while self.time_h < to_h:
            end_h, drift = min(to_h, self.time_h + 2 * self.structure.step_h), np.zeros((1, *[self.state.size] * 2))
            self.structure.propagate(self.state, drift, np.array([self.time_h, end_h]), self._inputs[None])
            self._scatter(drift[0])
            self.time_h = float(end_h)

    @property
    def biomass(self) -> float:
        return float(self.state[0, 0])

    def true(self, name: str) -> float:
        """What a perfect assay would read, or else a named state."""
        if name not in self.structure.measured:
            return float(np.sum(self.structure.weights_of(name) * self.state))
        return float(self.structure.expect(self.state, self.structure.measured.index(name)).values[0])

    def _scatter(self, covariance: np.ndarray) -> None:
        """Amounts shrink in proportion, so that they stay above their floors."""
        sds = np.sqrt(np.maximum(covariance.diagonal(), 1e-300))
        root = np.linalg.cholesky(covariance / sds / sds[:, None] + 1e-6 * np.eye(len(sds)))
        shift, room = sds * (root @ self._rng.normal(size=len(sds))), self.state[0] - self._floors
        shrinks = (shift < 0) & np.isfinite(room)
        room = np.maximum(room[shrinks], 1e-300)
        shift[shrinks] = room * np.expm1(np.maximum(shift[shrinks], -50 * room) / room)
        self.state[0] += shift
