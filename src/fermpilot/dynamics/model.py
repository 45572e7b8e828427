"""An identified model of a fermenter: forecasts, and the starting point for control and rehearsals."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from fermpilot._numbers import Z_95
from fermpilot._wording import listed
from fermpilot.dynamics.batches import MAX_HOURS, Batch, Columns, read_batches
from fermpilot.dynamics.evidence import Evidence
from fermpilot.dynamics.feed_trial import FeedTrial, plan_trial
from fermpilot.dynamics.filter import Filter
from fermpilot.dynamics.limits import check_units
from fermpilot.dynamics.plausible import PlausibleBatch
from fermpilot.dynamics.record import Record
from fermpilot.dynamics.structure import Structure
from fermpilot.dynamics.timeline import Timeline, lay_out
from fermpilot.errors import InputError
from fermpilot.tables.files import PathLike

LONGEST_BATCH = 20  # times the usual duration


@dataclass(frozen=True, eq=False, repr=False)
class Model:
    columns: Columns
    structure: Structure
    record: Record
    evidence: Evidence
    widening: float  # of every interval, so that it holds 95% of left-out assays
    left_out: pd.DataFrame  # see `validation.left_out_forecasts`; `blind` is by a model that ignores the feed
    notes: list[str]

    def __repr__(self) -> str:
        inputs = ", ".join(self.columns.inputs)
        return f"<Model of {self.columns.output} from {inputs}: {self.structure.name}, {self.record.batches} batches>"

    @property
    def measured(self) -> tuple[str, ...]:
        """The readings that the filter takes."""
        return self.structure.measured

    @property
    def feed_effect_proven(self) -> bool:
        return self.evidence.proven

    def assay_sd(self, biomass: Any) -> Any:
        return self.structure.assay_sd(biomass)

    def start(self) -> Filter:
        """What is known of a new batch at its start."""
        return Filter(self.structure, self.record.typical_inputs(self.record.start_h), self.widening)

    def draw(self, rng: np.random.Generator) -> PlausibleBatch:
        return PlausibleBatch(self.structure, self.record.typical_inputs(self.record.start_h), rng)

    def read(self, batch: pd.DataFrame | PathLike) -> Batch:
        """One batch's table. It needs the inputs and the output's column; other readings are used if they are there."""
        batches = read_batches(batch, self.columns, self.columns.measured[1:], self.record.feeds)
        if len(batches) > 1:
            raise InputError(f"Give one batch at a time. This table has {listed(each.name for each in batches)}.")
        check_units(batches[0], self.columns, self.record)
        return batches[0]

    def replay(self, batch: pd.DataFrame | PathLike) -> Filter:
        """The filter after every row of one batch's table."""
        read, known = self.read(batch), self.start()
        for _ in known.follow(self._timeline(read, read.last_h)):
            pass
        return known

    def forecast(self, batch: pd.DataFrame | PathLike, times_h: ArrayLike) -> pd.DataFrame:
        """The biomass at each time, from the batch's readings up to that time, with a 95% interval for a new assay.

        Rows of the batch that lie ahead give the planned inputs. After the last, they hold.
        """
        times, read, output = self._times(times_h), self.read(batch), self.columns.output
        timeline, known = self._timeline(read, times.max(initial=0) + self.structure.step_h), self.start()
        rows = np.searchsorted(timeline.times, times, side="right") - 1
        order, result = list(np.argsort(rows)[::-1]), np.empty((len(times), 2))
        for row in known.follow(timeline):
            while order and rows[order[-1]] == row:
                ahead, wanted = known.copy(), order.pop()
                ahead.advance(times[wanted], read.mean_inputs(np.array([known.time_h, times[wanted]]))[0])
                result[wanted] = ahead.expected(output)
        if not np.isfinite(result).all():
            raise InputError("The model gives no finite forecast. If its file was edited, identify it again.")
        mean, half = result[:, 0], Z_95 * result[:, 1]
        columns = {output: mean, f"{output}_low": np.maximum(mean - half, 0), f"{output}_high": mean + half}
        return pd.DataFrame({"time_h": times, **columns})

    def feed_trial(self, feed_limits: tuple[float, float] | None = None, max_move: float | None = None) -> FeedTrial:
        """A feed schedule for one run that would show the feed's effect. By default it stays below the highest seen."""
        return plan_trial(self.start(), self.record, feed_limits, max_move)

    def save(self, path: PathLike) -> Path:
        from fermpilot.dynamics.storage import save_model

        return save_model(self, path)

    def report(self, path: PathLike) -> Path:
        from fermpilot.report.dynamics import model_report

        return model_report(self).write(path)

    def _timeline(self, batch: Batch, end_h: float) -> Timeline:
        if end_h > LONGEST_BATCH * self.record.duration_h:
            raise InputError(
                f"{end_h:.0f} h is far beyond the model's batches, which end near {self.record.duration_h:.4g} h. "
                "Times are hours since inoculation."
            )
        return lay_out(batch, self.measured, self.record.start_h, end_h, self.structure.step_h)

    def _times(self, times_h: ArrayLike) -> np.ndarray:
        try:
            times = np.atleast_1d(np.asarray(times_h))
            if times.dtype.kind in "mMbc" or times.ndim > 1:
                raise ValueError
            times = times.astype(float)
        except (TypeError, ValueError):
            raise InputError(f"times_h must be a list of hours, not {times_h!r:.60}.") from None
        if len(wrong := times[~((times >= self.record.start_h) & (times <= MAX_HOURS))]):
            raise InputError(f"Can't forecast at {wrong[0]:g} h. The model covers {self.record.start_h:g} h onward.")
        return times
