"""Why a batch falls short. Each cause is the hypothesis that some of the model's states jumped after an assay.

The one filter runs under each hypothesis, and the assays weigh them. A wrong assay needs none: the filter judges that.
"""

from collections.abc import Iterator, Mapping, Sequence
from math import exp, log
from typing import Any, Literal, NamedTuple

import numpy as np

from fermpilot.dynamics.filtering.filter import Filter, Innovation
from fermpilot.dynamics.model import Model

Cause = Literal["not delivered", "not consumed", "decline"]

FAULTS_PER_BATCH = 0.2
JUMPS = 0.6, 2.0  # a mild fault and a grave one, each known to within half its size
NOISIER = 0.01, 4.0  # the chance that the assays have become noisier, and by how many times
SURPRISE_SDS = 1.5  # a smaller miss can't make a cause likely, so none is tried
MOST_HYPOTHESES = 5


class Hypothesis(NamedTuple):
    filter: Filter
    probability: float = 1.0
    prior: float = 0.0  # it is dropped when the assays have made it less likely than this
    cause: Cause | None = None
    since_h: float = 0.0
    sound: np.ndarray | None = None  # the states before the jump, and NaN for those that did not jump
    extra_noise: float = 0.0  # of a biomass assay, as a share of it

    def copy(self) -> "Hypothesis":
        return self._replace(filter=self.filter.copy())

    @property
    def mended(self) -> np.ndarray:
        """The members' states with the jump undone."""
        means = self.filter.means
        return means if self.sound is None else np.where(np.isnan(self.sound), means, self.sound)

    def take(self, readings: Mapping[str, float], trusted: bool) -> dict[str, Innovation]:
        """The biomass last, as in the fit."""
        filter, (output, *others) = self.filter, self.filter.structure.measured
        found = {name: filter.update(name, readings[name], trusted) for name in others[::-1] if name in readings}
        if output in readings:
            extra_sd = self.extra_noise and self.extra_noise * filter.biomass
            found[output] = filter.update(output, readings[output], trusted, extra_sd)
        return found


def branches(model: Model, parent: Hypothesis, gap_h: float, found: Mapping[str, Innovation]) -> Iterator[Hypothesis]:
    """What may have happened to `parent`, as it was `gap_h` ago, given what was `found` since."""
    filter, summary, sds = parent.filter, model.summary, bad_news(model, found)
    prior = min(FAULTS_PER_BATCH * gap_h / summary.duration_h, 1.0)

    def branch(chance: float, **changes: Any) -> Hypothesis:
        return parent.copy()._replace(probability=chance, prior=chance, **changes)

    if max(sds.values(), default=0) > SURPRISE_SDS:
        for cause, direction in _directions(model).items():
            sound = np.where(direction != 0, parent.mended, np.nan)
            since_h = parent.since_h if parent.cause else filter.time_h
            for size in JUMPS if direction.any() else ():
                child, jump = branch(prior / 6, cause=cause, since_h=since_h, sound=sound), size * direction
                child.filter.means = (filter.means if cause == parent.cause else parent.mended) + jump
                child.filter.covariances += jump[:, None] * jump[..., None] / 4
                yield child
    if parent.cause and min(sds.values(), default=0) < -SURPRISE_SDS:
        child = branch(FAULTS_PER_BATCH / 2, cause=None, sound=None)
        child.filter.means = parent.mended
        yield child
    if abs(sds.get(model.columns.output, 0)) > 2 * SURPRISE_SDS and (biomass := filter.biomass) > 0:
        yield branch(NOISIER[0], extra_noise=NOISIER[1] * max(model.assay_sd(biomass) / biomass, parent.extra_noise))


def bad_news(model: Model, found: Mapping[str, Innovation]) -> dict[str, float]:
    """By how many SDs the biomass fell short of its forecast, and the substrate and each by-product exceeded it."""
    columns = model.columns
    signs = {columns.output: -1} | dict.fromkeys((columns.substrate, *columns.byproducts), 1)
    return {name: signs[name] * each.error / each.sd for name, each in found.items() if name in signs}


def evidence(model: Model, found: Mapping[str, Innovation]) -> float:
    """The log density of a sample's assays. The others count half, as they share the model's errors."""
    weights = dict.fromkeys(model.assayed, 0.5) | {model.columns.output: 1.0}
    return sum(weights[name] * log(each.density) for name, each in found.items() if name in weights)


def weighed(hypotheses: Sequence[Hypothesis], log_densities: Sequence[float]) -> list[Hypothesis]:
    """By Bayes' rule."""
    best = max(log_densities)
    weights = [each.probability * exp(own - best) for each, own in zip(hypotheses, log_densities, strict=True)]
    return [each._replace(probability=weight / sum(weights)) for each, weight in zip(hypotheses, weights, strict=True)]


def pruned(hypotheses: Sequence[Hypothesis]) -> list[Hypothesis]:
    """Those worth keeping, the likeliest first."""
    leader, *others = sorted(hypotheses, key=lambda each: -each.probability)
    kept = [leader, *(each for each in others if each.probability > max(each.prior, 1e-4))][:MOST_HYPOTHESES]
    return weighed(kept, [0.0] * len(kept))


def _directions(model: Model) -> dict[Cause, np.ndarray]:
    """A unit jump. Cells in decline lose a tenth of their mass, or of the usual one, in a twentieth of a batch."""
    state, summary = model.structure.weights_of, model.summary
    offset = summary.output_range[1] * model.structure.step_h * state("offset")
    return {
        "not delivered": -state("delivery"),
        "not consumed": -state("capacity") - state("respiration"),
        "decline": 2 * (state("death") - offset) / summary.duration_h,
    }
