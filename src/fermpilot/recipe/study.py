"""A study, from which its first round and its fits are made."""

from pathlib import Path
from typing import Any

import pandas as pd

from fermpilot.errors import InputError
from fermpilot.recipe.fit import Fit
from fermpilot.recipe.fitting.evidence import Evidence
from fermpilot.recipe.fitting.surface import MODELS
from fermpilot.recipe.runs.table import read_runs, with_varied_components
from fermpilot.recipe.spec import StudySpec


class Study(StudySpec):
    """What is varied, what is measured, and which recipes are allowed.

    `control` is the recipe in use today, by factor name; it may lie outside the ranges. `flask_volume_mL`, with the
    factors' stock concentrations, lets a run sheet say what to pipette, and only recipes that fit are proposed.
    `blocks` names the columns, besides the round, between whose values results may shift. By default they are those
    of plates, days, operators and the like.

    The `fixed` components are in every run, and `base_medium` names what fills it up. No recipe has a combination that
    is `ruled_out`, or takes less of a stock than `smallest_volume_uL`. With a `plate`, runs get wells. Every round runs
    each recipe `replicates` times.
    """

    def design(self, runs: int | None = None, **options: Any) -> pd.DataFrame:
        """The first round: a row per run and a column per factor. `designs.first_round` describes the options."""
        from fermpilot.recipe.designs.first_round import first_round

        return first_round(self, runs, **options)

    def detectable_effects(self, plan: pd.DataFrame) -> pd.Series:
        """For each factor, the effect across its range that these runs find 8 times in 10, in SDs of one run."""
        from fermpilot.recipe.designs.power import detectable_effects

        return detectable_effects(self, plan)

    def fit(self, results: pd.DataFrame | str | Path, model: str = "auto") -> Fit:
        """Learn from a runs table, with the model "auto", "quadratic", "network" or "lssvm"."""
        if model not in MODELS:
            raise InputError(f"The model must be one of {', '.join(MODELS)}, not {model!r}.")
        study = with_varied_components(self, results)
        runs = read_runs(study, results)
        return Fit(Evidence(study.spanning(runs.tried), runs), model)
