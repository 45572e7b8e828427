"""Many small networks side by side: their outputs, errors and derivatives (Peng et al. 2014, Eq. 2, 4 and 5).

y = c + Σₕ vₕ σ(bₕ + Σᵢ wᵢₕ xᵢ), with σ(u) = 1/(1 + e⁻ᵘ). A network's parameters are one row: w, b, v, then c.
"""

from dataclasses import dataclass, replace

import numpy as np


@dataclass(frozen=True)
class Networks:
    """`units` has a row per network, with a 1 for each hidden unit that it uses, so sizes can differ in one batch."""

    parameters: np.ndarray
    units: np.ndarray

    @classmethod
    def random(cls, inputs: int, hidden: np.ndarray, rng: np.random.Generator) -> "Networks":
        """A network for each size in `hidden`. Every unit starts out bending gently, somewhere in the unit cube."""
        count, width = len(hidden), int(hidden.max())
        weights = rng.normal(0, 3 / np.sqrt(inputs), (count, inputs, width))
        biases = -np.sum(weights * rng.random(weights.shape), axis=1)
        output = rng.uniform(-0.5, 0.5, (count, width)) / np.sqrt(hidden)[:, None]
        parameters = np.hstack([weights.reshape(count, -1), biases, output, np.full((count, 1), 0.5)])
        return cls(parameters, (np.arange(width) < hidden[:, None]).astype(float))

    @property
    def output_weights(self) -> np.ndarray:
        return self.parameters[:, -1 - self.units.shape[1] : -1]

    def activations(self, X: np.ndarray) -> np.ndarray:
        """Shaped networks × rows × units."""
        count, width = self.units.shape
        net = _with_ones(X) @ self.parameters[:, : -1 - width].reshape(count, -1, width)
        return (0.5 + 0.5 * np.tanh(0.5 * net)) * self.units[:, None]  # σ, in the form that can't overflow

    def outputs(self, activations: np.ndarray) -> np.ndarray:
        return (activations @ self.output_weights[:, :, None])[:, :, 0] + self.parameters[:, -1:]

    def predict(self, X: np.ndarray) -> np.ndarray:
        """Shaped networks × rows."""
        return self.outputs(self.activations(X))

    def take(self, rows: np.ndarray) -> "Networks":
        return Networks(self.parameters[rows], self.units[rows])


@dataclass(frozen=True)
class Iterate:
    """Each network's parameters, with the mean squared error and its gradient there."""

    parameters: np.ndarray
    error: np.ndarray
    gradient: np.ndarray

    def take(self, rows: np.ndarray) -> "Iterate":
        return Iterate(self.parameters[rows], self.error[rows], self.gradient[rows])

    def where(self, keep: np.ndarray, other: "Iterate") -> "Iterate":
        return Iterate(
            np.where(keep[:, None], self.parameters, other.parameters),
            np.where(keep, self.error, other.error),
            np.where(keep[:, None], self.gradient, other.gradient),
        )


@dataclass(frozen=True)
class Objective:
    """Minimise E = Σ s (f(x) − y)². Each network has its own row of `shares` s, which sums to 1."""

    X: np.ndarray
    y: np.ndarray
    shares: np.ndarray
    units: np.ndarray

    def take(self, rows: np.ndarray) -> "Objective":
        return replace(self, shares=self.shares[rows], units=self.units[rows])

    def at(self, parameters: np.ndarray) -> Iterate:
        activations, slopes, residuals = self._forward(parameters)
        weighted = self.shares * residuals
        gradient = self._propagate_back(activations, slopes, 2 * weighted)
        return Iterate(parameters, np.einsum("br,br->b", weighted, residuals), gradient)

    def damped_step(self, parameters: np.ndarray, damping: np.ndarray) -> np.ndarray:
        """δ = −(JᵀJ + μI)⁻¹Jᵀr, for the residuals r = √s (f − y).

        With fewer rows than parameters, the same step is −Jᵀ(JJᵀ + μI)⁻¹r. That system is smaller, and JJᵀ follows
        from the activations without J itself.
        """
        activations, slopes, residuals = self._forward(parameters)
        root, inputs = np.sqrt(self.shares), _with_ones(self.X)
        if len(self.y) <= parameters.shape[1]:
            gram = _outer(activations) + 1 + _outer(slopes) * (inputs @ inputs.T)
            gram *= root[:, :, None] * root[:, None]
            return -self._propagate_back(activations, slopes, root * _solve_damped(gram, damping, root * residuals))
        first_layer = (inputs[:, :, None] * slopes[:, :, None]).reshape(*residuals.shape, -1)
        jacobian = root[:, :, None] * _with_ones(np.concatenate([first_layer, activations], axis=2))
        half_gradient = self._propagate_back(activations, slopes, self.shares * residuals)
        return -_solve_damped(jacobian.mT @ jacobian, damping, half_gradient)

    def _forward(self, parameters: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The activations, the output's slope along each unit's input, and f − y."""
        networks = Networks(parameters, self.units)
        activations = networks.activations(self.X)
        slopes = activations * (1 - activations) * networks.output_weights[:, None]
        return activations, slopes, networks.outputs(activations) - self.y

    def _propagate_back(self, activations: np.ndarray, slopes: np.ndarray, by_row: np.ndarray) -> np.ndarray:
        """Σ by_row × ∂f/∂parameters over the rows."""
        first_layer = (_with_ones(self.X).T * by_row[:, None]) @ slopes
        output_layer = (by_row[:, None] @ activations)[:, 0]
        return np.hstack([first_layer.reshape(len(by_row), -1), output_layer, by_row.sum(axis=1, keepdims=True)])


def _with_ones(values: np.ndarray) -> np.ndarray:
    return np.concatenate([values, np.ones((*values.shape[:-1], 1))], axis=-1)


def _outer(rows: np.ndarray) -> np.ndarray:
    return rows @ np.ascontiguousarray(rows.mT)


def _solve_damped(gram: np.ndarray, damping: np.ndarray, right: np.ndarray) -> np.ndarray:
    diagonal = np.arange(gram.shape[1])
    gram[:, diagonal, diagonal] += damping[:, None] + 1e-13 * gram[:, diagonal, diagonal]  # never singular as rounded
    return np.linalg.solve(gram, right[:, :, None])[:, :, 0]
