"""The batches that a model is fitted to, and how they are left out in turn."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from fermpilot.dynamics.batches import Batch, Columns
from fermpilot.dynamics.filter import Filter
from fermpilot.dynamics.record import Record
from fermpilot.dynamics.structure import Structure
from fermpilot.dynamics.timeline import Timeline, lay_out

MAX_FOLDS = 5


@dataclass(frozen=True)
class Training:
    batches: Sequence[Batch]
    columns: Columns
    record: Record

    @property
    def folds(self) -> np.ndarray:
        """For each batch, the fold in which it is left out. Their number is capped, so time is linear in batches."""
        return np.arange(len(self.batches)) % MAX_FOLDS

    def split(self) -> list["Training"]:
        """What remains to train on in each fold."""
        return [self.only(np.flatnonzero(self.folds != fold)) for fold in np.unique(self.folds)]

    def only(self, numbers: Sequence[int] | np.ndarray) -> "Training":
        return replace(self, batches=[self.batches[number] for number in numbers])

    def blind(self) -> "Training":
        """The same batches as a model sees them that ignores the feed: each seems to have had the usual one."""
        usual = self.record.typical_feed
        return replace(self, batches=[batch.with_feed(usual) for batch in self.batches])

    def timelines(self, measured: Sequence[str], step_h: float) -> list[Timeline]:
        return [lay_out(batch, measured, self.record.start_h, batch.assays.times[-1], step_h) for batch in self.batches]

    def start(self, structure: Structure) -> Filter:
        return Filter(structure, self.record.typical_inputs(self.record.start_h))


class Fitted(NamedTuple):
    """A structure fitted to all batches, and three tables of `validation.left_out_forecasts` that match row by row."""

    structure: Structure
    left_out: pd.DataFrame
    from_assays: pd.DataFrame  # without the online signals, which would give away the feed's effect
    blind: pd.DataFrame  # likewise, and ignoring the feed
    notes: list[str]
