"""Each signal of a batch, as it is drawn and compared."""

from collections.abc import Iterator, Sequence

import numpy as np

from fermpilot.analysis.bands import Curve
from fermpilot.analysis.pseudobatch import Pseudobatch, running_total
from fermpilot.analysis.records import NO_FEED, total_unit
from fermpilot.dynamics.batches.batch import Series
from fermpilot.dynamics.batches.columns import Columns
from fermpilot.dynamics.batches.timeline import lay_out


def curves_of(
    course: Pseudobatch, columns: Columns, signals: Sequence[str], step_h: float
) -> Iterator[tuple[str, Curve]]:
    """A feed is compared by its total, so that pulses and boluses count by what they bring."""
    batch = course.batch
    for name in columns.assayed:
        if len((assays := course.assays(name)).times):
            inside = (course.times >= assays.times[0]) & (course.times <= assays.times[-1])
            levels = course.levels[name].mean(axis=(1, 2)).clip(min=0)
            yield name, Curve(assays, Series(course.times[inside], levels[inside]) if inside.any() else assays)
    logged = [*columns.states[len(columns.assayed) :], *signals]
    times = np.unique(np.append(np.arange(course.times[0], batch.last_h, step_h / 2), batch.last_h))
    for name, means in zip(columns.inputs, batch.mean_inputs(times).T, strict=True):
        if name in columns.feeds and name != NO_FEED:
            yield f"total_{name}", _logged(times, running_total(means * np.diff(times)) * total_unit(columns, name)[1])
        elif name in columns.conditions and name not in columns.categories and len(means):
            yield name, _logged(times[:-1], means)
    if logged:
        times, _, readings = lay_out(batch, logged, course.times[0], batch.last_h, step_h)
        for name, values in zip(logged, readings.T, strict=True):
            if np.sum(is_read := ~np.isnan(values)) > 1:
                yield name, _logged(times[is_read], values[is_read])


def _logged(times: np.ndarray, values: np.ndarray) -> Curve:
    """Its readings are its course."""
    return Curve(Series(times, values), Series(times, values))
