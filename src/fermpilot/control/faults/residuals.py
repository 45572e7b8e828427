"""What a batch's assays say about the filter itself: that it is biased, overconfident, or left behind."""

import math
from typing import NamedTuple

MEMORY = 0.12  # the weight of the newest assay in a running mean
LARGEST_SDS = 6.0  # no single assay counts for more
SCATTER_MARGIN = 3.0  # the variance may be this many times the model's before it is taken to be larger
ODD_SDS, FEWEST_ODD_ASSAYS = 3.0, 3  # fewer may come from one poor forecast
LAG_ALLOWANCE = 0.25  # SDs that the lag forgets at each assay


class ExtraNoise(NamedTuple):
    """Assay error beyond that of the training batches, as from another operator or method. It is kept as a share."""

    excess_variance: float = 0.0
    last_innovation: float = 0.0
    last_variance: float = 0.0
    odd_assays: int = 0

    def extra_sd(self, biomass: float) -> float:
        return biomass * math.sqrt(self.excess_variance) if self.odd_assays >= FEWEST_ODD_ASSAYS else 0.0

    def after(self, innovation: float, sd: float, biomass: float) -> "ExtraNoise":
        """Neighbouring innovations share any error of the model, so their difference shows the assays' own."""
        largest, level = LARGEST_SDS * math.hypot(sd, biomass * math.sqrt(self.excess_variance)), max(biomass, 10 * sd)
        share, variance = max(min(innovation, largest), -largest) / level, (sd / level) ** 2
        excess = ((share - self.last_innovation) ** 2 - SCATTER_MARGIN * (variance + self.last_variance)) / 2
        mean_excess = max(self.excess_variance + MEMORY * (excess - self.excess_variance), 0.0)
        return ExtraNoise(mean_excess, share, variance, self.odd_assays + (abs(innovation) > ODD_SDS * sd))


class Bias(NamedTuple):
    mean: float = 0.0  # of assay − estimate
    offset: float = 0.0  # the part of that mean which noise does not explain: the controller's integral action
    lag: float = 0.0  # a running sum of the SDs by which assays fall short of their forecasts (a one-sided CUSUM)

    def after(self, innovation_sds: float, residual: float, assay_sd: float) -> "Bias":
        largest = LARGEST_SDS * assay_sd
        mean = self.mean + MEMORY * (max(min(residual, largest), -largest) - self.mean)
        by_chance = assay_sd**2 * MEMORY / (2 - MEMORY)
        offset = mean - by_chance / mean if mean**2 > by_chance else 0.0
        return Bias(mean, offset, max(self.lag - innovation_sds - LAG_ALLOWANCE, 0.0))
