"""Which batches the balance can be fitted to."""

from collections.abc import Sequence

import numpy as np

from fermpilot.dynamics.batches.batch import Batch
from fermpilot.dynamics.batches.columns import Columns
from fermpilot.dynamics.batches.roles import refuse_false_rates
from fermpilot.dynamics.batches.summary import summarise
from fermpilot.dynamics.batches.training import Training
from fermpilot.errors import InputError

MAX_BATCHES = 1000
FEWEST_ASSAYS = 3


def is_usable(batch: Batch) -> bool:
    return len(np.unique(batch.assays.times.round(4))) >= FEWEST_ASSAYS


def checked_training(batches: Sequence[Batch], columns: Columns, source: str) -> Training:
    """Of those batches that are usable."""
    if len(batches) > MAX_BATCHES:
        raise InputError(f"{source} has {len(batches):,} batches, and the limit is {MAX_BATCHES:,}.")
    if not (usable := [batch for batch in batches if is_usable(batch)]):
        raise InputError(f"{source} has no batch with {FEWEST_ASSAYS} or more assays of {columns.output!r}.")
    refuse_false_rates(usable, columns, source)
    assays = np.concatenate([batch.assays.values for batch in usable])
    if np.ptp(assays) == 0 or np.quantile(assays, 0.9) <= 0:
        raise InputError(f"{source}: nearly every assay of {columns.output!r} is {np.median(assays):g}. Nothing grows.")
    for name in columns.states:
        if not any(len(batch.readings[name].times) for batch in usable):
            raise InputError(f"{source}: the column {name!r} has no values. Leave it out.")
    return Training(usable, columns, summarise(usable, columns))
