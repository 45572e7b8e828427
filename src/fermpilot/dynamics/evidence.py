"""Whether the batches show the feed's effect well enough to control with."""

import numpy as np
import pandas as pd

from fermpilot.dynamics.filter import Filter
from fermpilot.dynamics.record import Record
from fermpilot.dynamics.structure import Structure
from fermpilot.dynamics.validation import consistency, gains, rmse
from fermpilot.tables.settings import Settings

# In natural logarithms. The lesser gain counts only if most batches share in it: one or two may have differed in
# other ways too. The decisive one can come from a single run with steps in the feed.
_LEAST_GAIN, DECISIVE_GAIN = 10.0, 50.0
_LEAST_CONSISTENCY = 1.7
_LEAST_CUT = 0.05
_LARGEST_DOUBT = 0.3
_DRAWS = 20


class Evidence(Settings):
    """A good forecast proves nothing: where all batches share one feed profile, the clock forecasts as well."""

    gain: float  # log likelihood ratio of left-out assays, over a model that ignores the feed
    consistency: float  # that gain over its standard error between batches
    error_cut: float  # the share by which their RMSE is smaller
    response: float  # the biomass lost on average over a batch if the usual feed is cut by a fifth
    response_sd: float

    @property
    def beats_blind(self) -> bool:
        shared = self.gain >= _LEAST_GAIN and self.consistency >= _LEAST_CONSISTENCY
        return (shared or self.gain >= DECISIVE_GAIN) and self.error_cut >= _LEAST_CUT

    @property
    def proven(self) -> bool:
        return self.beats_blind and self.response_sd < _LARGEST_DOUBT * self.response

    def note(self, feed: str) -> str:
        if self.proven:
            return (
                f"The batches show the effect of {feed} well enough to control with: on left-out batches, "
                f"the error is {self.error_cut:.0%} smaller than that of a model that ignores it."
            )
        reason = (
            "The batches do not fix how much biomass a change of it brings."
            if self.beats_blind
            else "The model does not clearly beat one that ignores the feed. That happens when the batches share "
            "one feed profile, or when substrate is in excess."
        )
        return f"The effect of {feed} is poorly known, so the controller will only trim a reference schedule. {reason}"


def weigh(structure: Structure, record: Record, forecasts: pd.DataFrame, blind: pd.DataFrame, seed: int) -> Evidence:
    rng = np.random.default_rng(seed)
    responses = [_response(structure.draw(rng), record) for _ in range(_DRAWS)]
    gain = gains(forecasts, blind)
    return Evidence(
        gain=gain.sum(),
        consistency=consistency(gain),
        error_cut=1 - rmse(forecasts) / max(rmse(blind), 1e-300),
        response=_response(structure, record),
        response_sd=float(np.std(responses)),
    )


def _response(structure: Structure, record: Record) -> float:
    usual = record.typical_inputs(np.arange(record.start_h, record.duration_h, structure.step_h))
    lean, start = usual.copy(), Filter(structure, usual[0])
    lean[:, 0] *= 0.8
    return float(
        np.mean(start.predict(usual, structure.step_h).biomass - start.predict(lean, structure.step_h).biomass)
    )
