"""How far to trust a plan, as sentences."""

from collections.abc import Iterator, Mapping

import numpy as np

from fermpilot._wording import series
from fermpilot.dynamics.validation.left_out import rmse, scored
from fermpilot.notes import Note
from fermpilot.planning.proposal import Proposal
from fermpilot.tables.display import show_number

_SAME = 0.05  # the root-mean-square spread, on the choices' scales, of feeds that hardly differ
_BEYOND = 0.1  # on those scales, and as a share of a signal's highest reading
_WIDEST = 4.0  # the ratio of the ends of the gain's interval, from which it tells nothing
_UNSUPPORTED = "These batches can't support a plan"


def doubts(best: Proposal) -> Iterator[Note]:
    choices, task, gain = best.choices, best.choices.task, best.gain
    spreads = np.sqrt(choices.scaled(choices.experience.rows, 0).var(axis=0).mean(axis=0))
    if same := [name for name, spread in zip(task.feed_limits, spreads, strict=False) if spread < _SAME]:
        text = f"{_UNSUPPORTED}: all had nearly the same {series(same)}, so the effect of another is a guess."
        yield Note("unsupported", text, "check")
    forecasts = scored(task.model.left_out, task.product, "whole")
    if not rmse(forecasts) < forecasts["measured"].std():
        text = f"{_UNSUPPORTED}: the model can't forecast {task.product} over a batch that it has not seen."
        yield Note("unsupported", text, "check")
    # A sure loss is what the limits cost, and no fault of the batches.
    if not (gain.high < 0 or 1 + gain.high < _WIDEST * (1 + gain.low)):
        text = f"{_UNSUPPORTED}: its gain could be anything from {gain.low:+.0%} to {gain.high:+.0%}."
        yield Note("unsupported", text, "check")


def ceiling_notes(best: Proposal, keepable_from: Mapping[str, float]) -> Iterator[Note]:
    task, columns = best.choices.task, best.choices.task.model.columns
    for name, ceiling in task.ceilings.items():
        from_h, limit = keepable_from.get(name, 0.0), columns.with_unit(name, ceiling)
        share = np.mean(best.peaks(name, from_h) <= ceiling)
        chance = f"with a probability of {'over 99%' if share > 0.99 else f'{share:.0%}'}"
        if share < task.probability:
            text = f"Even the lowest feeds don't keep {name} under {limit}. In this plan it stays under it {chance}."
            yield Note("ceiling_missed", text, "check")
        elif from_h > best.choices.start_h:
            text = f"{name} may pass {limit} at first, whatever is fed. From {from_h:.3g} h it stays under it {chance}."
            yield Note("ceiling_late", text, "caution")
        else:
            yield Note("ceiling", f"{name} stays under {limit} {chance}.")


def beyond_data(best: Proposal) -> Iterator[Note]:
    choices, task, experience = best.choices, best.choices.task, best.choices.experience
    columns, times = task.model.columns, choices.times[choices.first :]
    planned, lowest, highest = choices.scaled(np.array([best.rows, experience.lowest, experience.highest]))
    places = []
    for number, name in enumerate([*task.feed_limits, *task.conditions]):
        for word, excess in (("higher", planned - highest), ("lower", lowest - planned)):
            outside = (excess[:, number] > _BEYOND) & (times[:-1] < best.end_h)
            spans = times[np.flatnonzero(np.diff(outside, prepend=False, append=False))].reshape(-1, 2)
            if len(spans):
                hours = series((f"{start:.3g}–{end:.3g} h" for start, end in spans), 3)
                places.append(f"{name} is {word} than in any batch at {hours}")
    for name in columns.states:
        peak, most = best.signals[name].mean(axis=0).max(), task.model.summary.reading_ranges[name][1]
        # With no vessel given, any more broth than the batches had may be too much.
        slack = 0.0 if name == columns.volume and name not in task.ceilings else _BEYOND
        if peak > (1 + slack) * most:
            reached, seen = columns.with_unit(name, peak), show_number(most, 3)
            places.append(f"{name} reaches {reached}, where the batches reached {seen}")
    if best.end_h > experience.end_h + task.interval_h:
        places.append(f"the harvest at {best.end_h:g} h is later than the longest batch's {experience.end_h:.4g} h")
    if places:
        yield Note("beyond_data", f"The plan goes beyond the data: {'; '.join(places)}.", "caution")


def setting_notes(best: Proposal) -> Iterator[Note]:
    choices, task, columns = best.choices, best.choices.task, best.choices.task.model.columns
    if choices.is_running:
        text = f"The plan begins at {choices.start_h:g} h. The rows before it are what the batch was given."
        yield Note("running", text)
    chosen = (*task.feed_limits, *task.conditions, *task.categories)
    if usual := [name for name in columns.inputs if name not in chosen]:
        yield Note("usual_inputs", f"Not chosen, and so as in a usual batch: {series(usual)}.")
    for name, (low, high) in task.conditions.items():
        if low < high and np.ptp(task.model.summary.input_ranges[name]) == 0:
            yield Note("condition_unknown", f"All batches had the same {name}, so the plan keeps it.", "caution")
    for name, (_, highest) in task.feed_limits.items():
        if best.schedule()[name].iloc[choices.first :].max() >= 0.995 * highest:
            text = f"{name} reaches its limit of {columns.with_unit(name, highest)}. More might be better."
            yield Note("pump_limit", text)
    for name, most in task.max_total.items():
        used = show_number(best.totals[choices.places[name]], 3)
        yield Note("bottle", f"The plan uses {used} of the {most:g} of {name}.")
    if columns.volume is None and task.maximize != "titer":
        text = "No volume was logged, so amounts are per starting volume, and the dilution is a guess."
        yield Note("no_volume", text, "caution")
