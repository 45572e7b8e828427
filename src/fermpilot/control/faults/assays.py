"""Which biomass assays to believe."""

from dataclasses import dataclass

from fermpilot.control.move import Estimate, Receipt

OUTLIER_SDS = 4.0
DILUTION_SDS = 3.0  # a twofold mistake is common, so less evidence is needed
COPY_SDS = 1.5
SMALLEST_QUERIED_SHARE = 0.15  # nearer than this, the model is likelier to be wrong than the assay
BATCH_PHASE_SHARE = 0.3  # the same, until the medium's own substrate, which nobody knows exactly, has run out
SAME_SHIFT = 1.6  # two odd assays agree if their ratios to the expected values are within this factor


@dataclass(frozen=True)
class AssayScreen:
    """What is remembered of the assays so far."""

    last: float | None = None
    repeated: bool = False
    outlier_ratios: tuple[float, ...] = ()  # assay / expected, for the outliers in a row up to now

    def judge(
        self, value: float, innovation: float, sd: float, confirmed: bool, batch_phase: bool
    ) -> tuple["AssayScreen", Receipt, bool]:
        """The screen after this assay, its receipt, and whether it shows a real shift that must be followed."""
        expected = Estimate.of(value - innovation, sd)
        ratio, sds = value / max(expected.value, sd), abs(innovation) / sd
        repeated = value > 0 and value == self.last
        twofold = 0.4 < ratio < 0.6 or 1.7 < ratio < 2.4
        odd = sds > (DILUTION_SDS if twofold else OUTLIER_SDS) and abs(ratio - 1) > SMALLEST_QUERIED_SHARE
        if odd and batch_phase and abs(ratio - 1) < BATCH_PHASE_SHARE:
            return AssayScreen(value, repeated), Receipt(True, "", expected), True
        if confirmed or (odd and self._confirmed_by(ratio)):
            return AssayScreen(value, repeated), Receipt(True, "It is confirmed, and followed.", expected), True
        # Two assays seldom agree to four digits by chance.
        if repeated and not self.repeated and (sds > COPY_SDS or float(f"{value:.3g}") != value):
            query = f"{value:g} is exactly the assay before it, and {expected} was expected. Was it copied?"
        elif odd:
            cause = "Was the dilution off by a factor of two?" if twofold else "Is it a typo or a bad reading?"
            query = f"{value:g} is {ratio:.2g} times the expected {expected}. {cause}"
        else:
            return AssayScreen(value, repeated), Receipt(True, "", expected), False
        outlier_ratios = (*self.outlier_ratios, ratio) if odd else ()
        return AssayScreen(value, repeated, outlier_ratios), Receipt(False, query, expected), False

    def _confirmed_by(self, ratio: float) -> bool:
        """Two outliers that agree, or three on one side, are no longer a slip."""
        same_side = [earlier for earlier in self.outlier_ratios[-2:] if (earlier > 1) == (ratio > 1)]
        agrees = (
            bool(self.outlier_ratios)
            and self.outlier_ratios[-1] / SAME_SHIFT <= ratio <= self.outlier_ratios[-1] * SAME_SHIFT
        )
        return len(same_side) == 2 or (agrees and self.outlier_ratios[-1] in same_side)
