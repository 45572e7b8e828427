"""Assays that neither the ones before nor the one after can explain, such as a typo or a dilution mistake."""

from dataclasses import replace

import numpy as np

from fermpilot.dynamics.batches import Series
from fermpilot.dynamics.filter import Filter
from fermpilot.dynamics.structure import Structure
from fermpilot.dynamics.timeline import Timeline
from fermpilot.dynamics.training import Training

_WILD, _TAME = 5.0, 3.0  # in SDs
_MOST_NAMED = 5


def without_suspects(structure: Structure, training: Training) -> tuple[Training, list[str]]:
    """The batches without such assays, and a note that names them."""
    output, batches, named = training.columns.output, [], []
    timelines = training.timelines(structure.measured, structure.step_h)
    for batch, timeline in zip(training.batches, timelines, strict=True):
        times, values = batch.assays
        kept = np.ones(len(times), bool)
        for time_h, value, expected in _suspects(training.start(structure), timeline):
            is_it = (np.maximum(times, structure.start_h) == time_h) & (values == value)
            if is_it.any() and len(np.unique(times[kept & ~is_it])) > 1:
                kept &= ~is_it
                named.append(f"{value:.4g} at {time_h:.4g} h in batch {batch.name}, where about {expected:.3g} fits")
        batches.append(replace(batch, readings={**batch.readings, output: Series(times[kept], values[kept])}))
    if not named:
        return training, []
    more = f"; and {len(named) - _MOST_NAMED} more" if len(named) > _MOST_NAMED else ""
    note = f"Left out as suspect, so check the lab book: {output} of {'; '.join(named[:_MOST_NAMED])}{more}."
    return replace(training, batches=batches), [note]


def _suspects(known: Filter, timeline: Timeline) -> list[tuple[float, float, float]]:
    """A real shift is confirmed by the next assay. A batch's last assay has none, and is judged alone."""
    output, assays, others = known.structure.measured[0], timeline.readings[:, 0], timeline.readings.copy()
    others[:, 0] = np.nan
    scored = []
    for row in known.follow(timeline._replace(readings=others)):
        if not np.isnan(assays[row]):
            error, sd = known.update(output, assays[row])
            scored.append((error / sd, (known.time_h, assays[row], assays[row] - error)))
    following = [*(score for score, _ in scored[1:]), 0.0]
    return [
        assay
        for (score, assay), after in zip(scored, following, strict=True)
        if abs(score) > _WILD and after * np.sign(score) < max(_TAME, abs(score) / 5)
    ]
