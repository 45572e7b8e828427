"""The batches that a model is fitted to, and how they are left out in turn."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from fermpilot.dynamics.batches.batch import Batch
from fermpilot.dynamics.batches.columns import Columns
from fermpilot.dynamics.batches.summary import TrainingSummary, last_assay_h
from fermpilot.dynamics.batches.timeline import Timeline, lay_out

MAX_FOLDS = 5


@dataclass(frozen=True)
class Training:
    batches: Sequence[Batch]
    columns: Columns
    summary: TrainingSummary

    @property
    def folds(self) -> np.ndarray:
        """For each batch, the fold in which it is left out. Their number is capped, so time is linear in batches."""
        return np.arange(len(self.batches)) % MAX_FOLDS

    def splits(self) -> list[np.ndarray]:
        """The numbers of the batches that remain to train on in each fold."""
        return [np.flatnonzero(self.folds != fold) for fold in np.unique(self.folds)]

    def only(self, numbers: Sequence[int] | np.ndarray) -> "Training":
        return replace(self, batches=[self.batches[number] for number in numbers])

    def timeline(self, batch: Batch, measured: Sequence[str], step_h: float) -> Timeline:
        return lay_out(batch, measured, self.summary.start_h, last_assay_h(batch, self.columns), step_h)
