"""Whether the batches show the feed's effect on the biomass well enough to control with."""

import numpy as np
import pandas as pd

from fermpilot.dynamics.batches.summary import TrainingSummary
from fermpilot.dynamics.batches.training import Training
from fermpilot.dynamics.filtering.filter import Filter
from fermpilot.dynamics.structure import Structure
from fermpilot.dynamics.validation.feed_trial import STEP_SHARE
from fermpilot.dynamics.validation.left_out import consistency, error_cut, gains
from fermpilot.notes import Note
from fermpilot.tables.settings import Settings

# In natural logarithms. The lesser gain counts only if most batches share in it: one or two may have differed in
# other ways too. The decisive one can come from a single run with steps in the feed.
_LEAST_GAIN, _DECISIVE_GAIN = 10.0, 30.0
_LEAST_CONSISTENCY = 1.7
_LEAST_CUT = 0.05
_LARGEST_DOUBT = 0.3
_DRAWS = 20


class FeedEffect(Settings):
    """A good forecast proves nothing: where all batches share one feed profile, the clock forecasts as well."""

    gain: float  # log likelihood ratio of left-out assays, over forecasts that assume the typical feed
    consistency: float  # that gain over its standard error between batches
    error_cut: float  # the share by which their RMSE is smaller
    response: float  # the biomass lost on average over a batch if the usual feed is cut by a fifth
    response_sd: float
    variety: float = 0.0  # how much the batches' feeds differ, counted in runs with the proposed steps

    @property
    def beats_blind(self) -> bool:
        shared = self.gain >= _LEAST_GAIN and self.consistency >= _LEAST_CONSISTENCY
        return (shared or self.gain >= _DECISIVE_GAIN) and self.error_cut >= _LEAST_CUT

    @property
    def proven(self) -> bool:
        return self.beats_blind and self.response_sd < _LARGEST_DOUBT * self.response

    @property
    def needs_trial(self) -> bool:
        """One more run is of use only if it adds a good part to the variety that there is."""
        return not self.proven and self.variety < 5

    def note(self, feed: str, response: str) -> Note:
        if self.proven:
            text = f"on left-out batches, the error is {self.error_cut:.0%} smaller than if it is ignored"
            return Note(
                "feed_effect_proven", f"The batches show the effect of {feed} well enough to control with: {text}."
            )
        if not self.needs_trial:
            return Note(
                "feed_effect_small",
                f"The batches differ widely in {feed}, and say that a fifth less changes the biomass by {response}. "
                "That is too little or too unsure to steer by, so the controller will only trim a reference schedule.",
                "caution",
            )
        reason = (
            "The batches do not fix how much biomass a change of it brings."
            if self.beats_blind
            else "The forecasts are not clearly better for knowing it. That happens when the batches share one feed "
            "profile, or when substrate is in excess."
        )
        text = f"The effect of {feed} is poorly known, so the controller will only trim a reference schedule."
        return Note("feed_effect_unknown", f"{text} {reason}", "caution")


def weigh(
    structure: Structure, training: Training, forecasts: pd.DataFrame, blind: pd.DataFrame, seed: int
) -> FeedEffect:
    rng, summary, gain = np.random.default_rng(seed), training.summary, gains(forecasts, blind)
    responses = [_response(structure.draw(rng), summary) for _ in range(_DRAWS)]
    edges = np.linspace(summary.start_h, summary.duration_h, 9)
    feeds = np.array([batch.inputs[0].means(edges) for batch in training.batches])
    return FeedEffect(
        gain=gain.sum(),
        consistency=consistency(gain),
        error_cut=error_cut(forecasts, blind),
        response=float(np.mean(responses)),
        response_sd=float(np.std(responses)),
        variety=len(feeds) * feeds.var(axis=0).sum() / max(np.sum((STEP_SHARE * feeds.mean(axis=0)) ** 2), 1e-300),
    )


def _response(structure: Structure, summary: TrainingSummary) -> float:
    usual = summary.typical_inputs(np.arange(summary.start_h, summary.duration_h, structure.step_h))
    lean, start = usual.copy(), Filter(structure, usual[0])
    lean[:, 0] *= 0.8
    return float(
        np.mean(start.predict(usual, structure.step_h).biomass - start.predict(lean, structure.step_h).biomass)
    )
