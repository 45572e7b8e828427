"""The effects that a study's runs show, by the factors' names."""

import numpy as np
import pandas as pd

from fermpilot._threads import one_blas_thread
from fermpilot.models.effects import effects_table
from fermpilot.models.samples import Coding, Samples
from fermpilot.recipe.runs.table import Runs
from fermpilot.recipe.spec import StudySpec


@one_blas_thread()
def run_effects(study: StudySpec, runs: Runs, response: str, left_out: np.ndarray | bool = False) -> pd.DataFrame:
    """`left_out` marks those of the response's results that don't count."""
    space, measured = study.space, runs.measured[response]
    rows, counts = measured.rows, np.where(left_out, 0, measured.counts)
    # A control that lies beyond the ranges is no reason to stretch them.
    stray = np.isin(rows, runs.outside) & (runs.points[rows] == study.control_point).all(axis=1)
    planned = rows if stray.all() else rows[~stray]
    coded = Coding.of(space.features(runs.points[planned])).encode(space.features(runs.points[rows]))
    samples = Samples.of(coded, measured.values, counts, runs.blocks[rows], measured.sds, runs.edge[rows])
    owners = space.feature_owners.tolist()
    names = [
        name if space.categorical[owner] else space.names[owner]
        for name, owner in zip(space.feature_names, owners, strict=True)
    ]
    return effects_table(samples, names, owners)
