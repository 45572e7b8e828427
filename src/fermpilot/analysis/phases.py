"""The yields and other figures of a batch, and of each phase of it."""

from itertools import groupby
from typing import Any

import numpy as np

from fermpilot.analysis.pseudobatch import Pseudobatch
from fermpilot.analysis.records import total_unit
from fermpilot.dynamics.batches.columns import Columns

_TRICKLE = 0.02  # of a feed's mean rate: a balance's noise, and no feeding
_SUSTAINED = 0.08  # of the batch, for its highest growth rate
_SHORTEST = 0.04  # of the batch, for a phase


def phases(course: Pseudobatch, columns: Columns) -> list[tuple[str, float, float]]:
    """A phase is named by the feeds that run in it and the conditions that have been switched on."""
    hours, acting = np.diff(course.times), {}
    if not len(hours):
        return []
    for name, given in zip(columns.inputs, course.inputs.T, strict=True):
        if name in columns.feeds:
            is_on = given > _TRICKLE * np.average(given, weights=hours)
            will_be_on = np.maximum.accumulate(is_on[::-1])[::-1] | (name in columns.boluses)
            acting[name] = np.maximum.accumulate(is_on) & will_be_on
        elif name in columns.conditions and name not in columns.categories and given[0] == 0:
            acting[name] = given != 0
    found: list[tuple[str, float, float]] = []
    start_h = course.times[0]
    for names, steps in groupby(range(len(hours)), lambda step: [name for name in acting if acting[name][step]]):
        end_h = course.times[max(steps) + 1]
        label = " + ".join(names) or ("after feeding" if found else "batch")
        if found and (end_h - start_h < _SHORTEST * hours.sum() or label == found[-1][0]):
            label, start_h, _ = found.pop()
        if end_h - start_h >= _SHORTEST * hours.sum():
            found.append((label, start_h, end_h))
            start_h = end_h
    return found


def figures(course: Pseudobatch, columns: Columns, start_h: float, end_h: float) -> dict[str, Any]:
    """Each covers as much of this time as its assays do."""
    row: dict[str, Any] = {"start_h": start_h, "end_h": end_h}

    def covered(*names: str) -> list[float]:
        first_h, last_h = course.span(*names)
        ends = [max(first_h, start_h), min(last_h, end_h)]
        return ends if ends[0] < ends[1] else []

    if ends := covered(columns.output):
        row |= _fastest_growth(course, columns, *ends)
    for name in columns.assayed:
        times, values = course.assays(name)
        if (inside := np.flatnonzero((times >= start_h) & (times <= end_h))).size:
            part, peak = part_of(name, columns), inside[values[inside].argmax()]
            row |= {f"max_{part}": values[peak], f"max_{part}_h": times[peak], f"final_{part}": values[inside[-1]]}
    if ends := covered(columns.output, columns.substrate or columns.output):
        # Up to the most that there was: cells that die later were made all the same.
        times = course.times.clip(ends[0], ends[1])
        ends[1] = times[course.at(course.held(columns.output), times).mean(axis=(1, 2)).argmax()]
        row |= _yield("biomass_yield", course, columns, columns.output, ends)
    if columns.product and (ends := covered(columns.product, columns.substrate or columns.product)):
        row |= _yield("product_yield", course, columns, columns.product, ends)
    if columns.product and (ends := covered(columns.product)):
        made = np.diff(course.at(course.held(columns.product), ends), axis=0) / course.at(course.dilution, ends[1:])
        row["productivity"] = made.mean() / (ends[1] - ends[0])
    totals = course.batch.mean_inputs(np.array([start_h, end_h]))[0] * (end_h - start_h)
    for name, total in zip(columns.inputs, totals, strict=True):
        if name not in columns.conditions:
            row[f"total_{name}"] = total * total_unit(columns, name)[1]
    return row


def part_of(name: str, columns: Columns) -> str:
    """What the tables call an assayed column."""
    return {columns.output: "biomass", columns.substrate: "substrate", columns.product: "titer"}.get(name, name)


def _fastest_growth(course: Pseudobatch, columns: Columns, start_h: float, end_h: float) -> dict[str, float]:
    """Sustained for a while, so that two assays close together can't set it."""
    hours = min(_SUSTAINED * np.ptp(course.times), end_h - start_h)
    starts, logs = np.linspace(start_h, end_h - hours, 65), np.log(course.held(columns.output))
    rates = (course.at(logs, starts + hours) - course.at(logs, starts)) / hours
    fastest = rates.mean(axis=(1, 2)).argmax()
    return _estimate("max_growth_rate", rates[fastest]) | {"max_growth_rate_h": starts[fastest] + hours / 2}


def _estimate(label: str, draws: np.ndarray) -> dict[str, float]:
    return dict(zip((label, f"{label}_low", f"{label}_high"), np.quantile(draws, [0.5, 0.025, 0.975]), strict=True))


def _yield(label: str, course: Pseudobatch, columns: Columns, name: str, ends: list[float]) -> dict[str, float]:
    """With no assays of the substrate it is on what was fed, from when the feed starts. None if little was used."""
    used = course.fed
    if columns.substrate:
        used = used - course.held(columns.substrate)
    else:
        fed = used.mean(axis=(1, 2))
        ends = [max(ends[0], course.times[fed <= 1e-3 * fed[-1]][-1]), ends[1]]
    made, used = (np.diff(course.at(total, ends), axis=0) for total in (course.held(name), used))
    return _estimate(label, made / used) if ends[0] < ends[1] and np.quantile(used, 0.01) > 0 else {}
