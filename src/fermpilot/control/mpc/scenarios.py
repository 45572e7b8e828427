"""The batches that a plan must suit: one for each member of the model."""

from statistics import NormalDist

import numpy as np

from fermpilot._compiled import compiled
from fermpilot.control.faults.causes import Hypothesis
from fermpilot.dynamics.structure import Structure


class ScenarioSet:
    """For the first members of a model, with `outputs` as `Structure.rollout` takes them.

    The hypotheses share the members by their probabilities. Each state is then moved by a normal quantile z, along the
    direction in which this batch may be easier or harder to overfeed than it seems:

        x + z P a / √(aᵀP a),   with a the slopes of ln(biomass × respiration × capacity / delivery)
    """

    def __init__(self, structure: Structure, outputs: np.ndarray) -> None:
        self.outputs, count, state = outputs, len(outputs), structure.weights_of
        self._rates = (state("respiration") + state("capacity") - state("delivery"))[0]
        # In opposite pairs, as the members are.
        ranks = [k // 2 if k % 2 == k // 2 % 2 else count - 1 - k // 2 for k in range(count)]
        self._quantiles = np.array([NormalDist().inv_cdf((rank + 0.5) / count) for rank in ranks])

    def states(self, hypotheses: list[Hypothesis], spread: float) -> np.ndarray:
        """`spread` multiplies the quantiles."""
        leader, count = hypotheses[0].filter, len(self.outputs)
        means, covariances = leader.means, leader.covariances
        if hypotheses[0].probability < 1 - 0.5 / count:
            shares = np.cumsum([each.probability for each in hypotheses[:-1]])
            filters = [hypotheses[k].filter for k in shares.searchsorted((np.arange(count) + 0.5) / count)]
            means = np.array([each.means[member] for member, each in enumerate(filters)])
            covariances = np.array([each.covariances[member] for member, each in enumerate(filters)])
        return _moved(means, covariances, leader.floors, self._rates, spread * self._quantiles)


@compiled
def _moved(
    means: np.ndarray, covariances: np.ndarray, floors: np.ndarray, rates: np.ndarray, quantiles: np.ndarray
) -> np.ndarray:
    states, slopes = np.zeros((len(quantiles), len(rates))), rates.copy()
    for m, z in enumerate(quantiles):
        slopes[0], variance = 1 / max(means[m, 0], 1e-100), 0.0
        for i in range(len(slopes)):
            for j in range(len(slopes)):
                states[m, i] += covariances[m, i, j] * slopes[j]
            variance += slopes[i] * states[m, i]
        for i in range(len(slopes)):
            states[m, i] = max(means[m, i] + z * states[m, i] / max(variance, 1e-300) ** 0.5, floors[i])
    return states
