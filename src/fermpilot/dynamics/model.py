"""An identified model of a culture, and its file."""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from fermpilot._numbers import Z_95
from fermpilot._wording import listed
from fermpilot.dynamics.batches.batch import MAX_HOURS, Batch
from fermpilot.dynamics.batches.limits import check_units
from fermpilot.dynamics.batches.table import read_batches
from fermpilot.dynamics.batches.timeline import Timeline, lay_out
from fermpilot.dynamics.filtering.filter import Filter
from fermpilot.dynamics.filtering.sampling import PlausibleBatch
from fermpilot.dynamics.storage import Contents, read_model, write_model
from fermpilot.dynamics.validation.feed_trial import FeedTrial, plan_trial
from fermpilot.errors import InputError
from fermpilot.tables.files import PathLike

LONGEST_BATCH = 20  # times the usual duration


class Model(Contents):
    """What `identify` has learned of a culture: it forecasts, and plans, rehearsals and control start from it."""

    def __repr__(self) -> str:
        outputs, inputs = ", ".join(self.assayed), ", ".join(self.columns.inputs)
        return f"<Model of {outputs} from {inputs}: {self.structure.name}, {self.summary.batches} batches>"

    @property
    def measured(self) -> tuple[str, ...]:
        """The columns whose readings the model takes."""
        return self.structure.measured

    @property
    def assayed(self) -> tuple[str, ...]:
        """The columns that the model forecasts."""
        return tuple(name for name in self.columns.assayed if name in self.measured)

    @property
    def feed_effect_proven(self) -> bool:
        """Whether the batches show the feed's effect on the biomass well enough to control with."""
        return self.feed_effect.proven

    def assay_sd(self, biomass: Any) -> Any:
        return self.structure.assay_sd(biomass)

    def start(self) -> Filter:
        """What is known of a new batch at its start."""
        return Filter(self.structure, self.summary.typical_inputs(self.summary.start_h), self.inflation)

    def draw(self, rng: np.random.Generator) -> PlausibleBatch:
        return PlausibleBatch(self.structure, self.summary.typical_inputs(self.summary.start_h), rng)

    def read(self, batch: pd.DataFrame | PathLike) -> Batch:
        """One batch's table. It needs the inputs, and readings are used if they are there."""
        batches = read_batches(batch, self.columns, self.columns.measured)
        if len(batches) > 1:
            raise InputError(f"Give one batch at a time. This table has {listed(each.name for each in batches)}.")
        check_units(batches[0], self.columns, self.summary)
        return batches[0]

    def timeline(self, batch: Batch, end_h: float) -> Timeline:
        if end_h > LONGEST_BATCH * self.summary.duration_h:
            raise InputError(
                f"{end_h:.0f} h is far beyond the model's batches, which end near {self.summary.duration_h:.4g} h. "
                "Times are hours since inoculation."
            )
        return lay_out(batch, self.measured, self.summary.start_h, end_h, self.structure.step_h)

    def forecast(self, batch: pd.DataFrame | PathLike, times_h: ArrayLike) -> pd.DataFrame:
        """Each assay at each time, from the batch's readings up to that time, with a 95% interval for a new one.

        Rows of the batch that lie ahead give the planned inputs. After the last, they hold.
        """
        times, read = self._times(times_h), self.read(batch)
        timeline, known = self.timeline(read, times.max(initial=0) + self.structure.step_h), self.start()
        rows = np.searchsorted(timeline.times, times, side="right") - 1
        order, result = list(np.argsort(rows)[::-1]), np.empty((len(times), len(self.assayed), 2))
        for row in known.follow(timeline, rows):
            known.take(timeline.readings[row])
            while order and rows[order[-1]] == row:
                ahead, wanted = known.copy(), order.pop()
                ahead.advance(times[wanted], read.mean_inputs(np.array([known.time_h, times[wanted]]))[0])
                result[wanted] = [ahead.expected(name) for name in self.assayed]
        if not np.isfinite(result).all():
            raise InputError("The model gives no finite forecast. If its file was edited, identify it again.")
        table = {"time_h": times}
        for name, (mean, sd) in zip(self.assayed, result.transpose(1, 2, 0), strict=True):
            table |= {name: mean, f"{name}_low": np.maximum(mean - Z_95 * sd, 0), f"{name}_high": mean + Z_95 * sd}
        return pd.DataFrame(table)

    def feed_trial(self, feed_limits: tuple[float, float] | None = None, max_move: float | None = None) -> FeedTrial:
        """A feed schedule for one run that would show the feed's effect."""
        return plan_trial(self.columns, self.summary, feed_limits, max_move)

    def save(self, path: PathLike) -> Path:
        """Write the model as JSON, for `load_model`."""
        return write_model(self, path)

    def report(self, path: PathLike) -> Path:
        """Write a page on how far to trust the model, and on what it has learned."""
        from fermpilot.report.dynamics import model_report

        return model_report(self).write(path)

    def _times(self, times_h: ArrayLike) -> np.ndarray:
        try:
            times = np.atleast_1d(np.asarray(times_h))
            if times.dtype.kind in "mMbc" or times.ndim > 1:
                raise ValueError
            times = times.astype(float)
        except (TypeError, ValueError):
            raise InputError(f"times_h must be a list of hours, not {times_h!r:.60}.") from None
        if len(wrong := times[~((times >= self.summary.start_h) & (times <= MAX_HOURS))]):
            raise InputError(f"Can't forecast at {wrong[0]:g} h. The model covers {self.summary.start_h:g} h onward.")
        return times


def load_model(path: PathLike) -> Model:
    """Read a model that `Model.save` or `fermpilot identify` wrote, in this release or an earlier one."""
    return Model.from_dict(read_model(path), Path(path).name)
