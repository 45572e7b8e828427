"""The next feed for a running batch, from its table so far."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from fermpilot._wording import listed
from fermpilot.control.controller import Controller
from fermpilot.control.defaults import control_settings
from fermpilot.control.move import Estimate
from fermpilot.control.schedule import Schedule, amount
from fermpilot.dynamics.batches import Batch, read_batches
from fermpilot.dynamics.limits import check_units
from fermpilot.dynamics.model import Model
from fermpilot.errors import InputError
from fermpilot.tables.columns import find_column, require_column
from fermpilot.tables.files import PathLike
from fermpilot.tables.reading.reader import as_table

MOST_PLAN_ROWS = 500
LONGEST_NIGHT_H = 20.0
PUMP_SCATTER = 0.05  # a logged rate may pass a limit by this share


@dataclass(frozen=True)
class Advice:
    time_h: float
    estimate: Estimate
    feed: float
    steady_feed: float  # gives the same amount as the plan, for hours in which nobody can change the feed
    reason: str
    limit: str | None
    alarms: list[str]
    notes: list[str]
    plan: pd.DataFrame  # time_h, feed, biomass, biomass_low, biomass_high, setpoint: until the next assay
    set_aside: tuple[float, ...]  # the times of the assays that were not used
    batch: Batch
    controller: Controller


def advise(
    model: Model,
    table: pd.DataFrame | PathLike,
    setpoint: Mapping[float, float] | Schedule | None,
    *,
    reference: Mapping[float, float] | Schedule | None = None,
    feed_limits: tuple[float, float] | None = None,
    max_move: float | None = None,
    interval_h: float | None = None,
    substrate: str | None = None,
    substrate_limit: float | None = None,
    batch: str | None = None,
    now_h: float | None = None,
    next_assay_h: float | None = None,
    trust: Sequence[float] = (),
) -> Advice:
    """Replay one batch through a `Controller`, then plan from `now_h` (its last row) until the next assay.

    `substrate` names a column of substrate assays that the model lacks, unless it is called substrate or glucose.
    `batch` picks one from a table of several. `trust` lists the times of queried assays that are known to be right.
    """
    limits, largest, interval = control_settings(model, feed_limits, max_move, interval_h)
    controller = Controller(
        model, setpoint, limits, largest, interval, reference=reference, substrate_limit=substrate_limit
    )
    run = _one_batch(model, as_table(table), batch, substrate)
    check_units(run, model.columns, model.record)
    now = run.last_h if now_h is None else amount(now_h, "The present time")
    until = now + max(model.record.assay_interval_h, interval) if next_assay_h is None else next_assay_h
    if not now < amount(until, "The time of the next assay") <= now + MOST_PLAN_ROWS * interval:
        raise InputError(
            f"The next assay, at {until:g} h since inoculation, must come after the present, {now:g} h, "
            f"and within {MOST_PLAN_ROWS} intervals of {interval:g} h."
        )
    queries = replay(controller, run, now, trust)
    times = now + interval * np.arange(math.ceil((until - now) / interval - 1e-9) + 1)
    starts_h = controller.setpoint.hours[0] if controller.setpoint else -math.inf
    typed = float(run.inputs[0].held(np.array(now)))
    feed_queries = _feed_queries(controller, run, now)
    # A feed that may be a typo is nothing to hold or to move on from.
    before = float(model.record.typical_feed.held(np.array(now))) if _outside(typed, limits) else typed
    feed, fed, rows, moves = before, bool(run.inputs[0].values[run.inputs[0].times <= now].any()), [], []
    for time in times.tolist():
        estimate = controller.estimate(time)
        if time >= starts_h:
            moves.append(controller.step(time))
            feed = moves[-1].feed
        else:
            wanted = float(controller.reference(time)) if controller.reference else feed
            fed = fed or wanted > 0
            feed = _allowed(wanted, feed, limits, largest) if fed else 0.0
            controller.applied(time, feed)
        target = controller.setpoint(time) if controller.setpoint and time >= starts_h else math.nan
        rows.append((time, feed, estimate.value, estimate.low, estimate.high, target))
    plan = pd.DataFrame(rows, columns=["time_h", "feed", "biomass", "biomass_low", "biomass_high", "setpoint"])

    first = moves[0] if now >= starts_h else None
    course = "follows its schedule" if controller.reference else "stays as it is" if before == typed else "is as usual"
    waiting = f"The set point starts at {starts_h:g} h. Until then the feed " + (
        f"{course}, within the limits." if plan.feed[0] or not limits[0] else "is off, as feeding has not begun."
    )
    mean_feed = float(plan.feed[:-1].mean())
    notes = _notes(controller, run, now, feed_limits is None, max_move is None)
    return Advice(
        time_h=now,
        estimate=controller.estimate(now),
        feed=float(plan.feed[0]),
        steady_feed=_allowed(mean_feed, typed if first else before, limits, largest) if mean_feed else 0.0,
        reason=first.reason if first else waiting,
        limit=first.limit if first else None,
        alarms=[
            *feed_queries,
            *(alarm.message for alarm in (first.alarms if first else ()) if alarm.code != "assay"),
            *queries.values(),
        ],
        notes=notes,
        plan=plan,
        set_aside=tuple(queries),
        batch=run,
        controller=controller,
    )


def _allowed(wanted: float, before: float, limits: tuple[float, float], max_move: float) -> float:
    origin = np.clip(before, *limits)
    return float(np.clip(np.clip(wanted, origin - max_move, origin + max_move), *limits))


def _outside(feed: float, limits: tuple[float, float]) -> bool:
    """A pump that is off breaks no limit."""
    return feed > 0 and not (1 - PUMP_SCATTER) * limits[0] <= feed <= (1 + PUMP_SCATTER) * limits[1]


def _feed_queries(controller: Controller, batch: Batch, now: float) -> list[str]:
    """For the feed in force if it breaks the limits, and for an earlier one that is above all past batches' too."""
    model, (lowest, highest), (times, feeds) = controller.model, controller.feed_limits, batch.inputs[0]
    known = (0, max(highest, model.record.input_ranges[model.columns.inputs[0]][1]))
    last = max(int(np.sum(times <= now)) - 1, 0)
    odd = [last] if _outside(feeds[last], (lowest, highest)) else []
    if _outside(most := feeds[: last + 1].max(), known) and most != feeds[last]:
        odd.insert(0, int(feeds[: last + 1].argmax()))
    return [
        f"The feed of {feeds[row]:g} at {times[row]:g} h is outside the limits, {lowest:.4g} to {highest:.4g}. "
        "Is it a typo? The estimate takes it as fed."
        for row in odd
    ]


def replay(controller: Controller, batch: Batch, until_h: float, trust: Sequence[float] = ()) -> dict[float, str]:
    """Tell `controller` a recorded batch up to `until_h`. Returns the queried assays, by time."""
    columns = controller.model.columns
    for name, series in zip(columns.inputs, batch.inputs, strict=True):
        changes = (np.diff(series.values, prepend=np.nan) != 0) & (series.times <= until_h)
        for time, value in zip(series.times[changes].tolist(), series.values[changes].tolist(), strict=True):
            controller.applied(time, **{name: value})
    queries = {}
    # Assays go last, so that each is judged with everything else known.
    for name, series in reversed(list(batch.readings.items())):
        means = pd.Series(series.values).groupby(series.times).mean()
        if name not in columns.signals:
            means = means.clip(lower=0)
        for time, value in zip(means.index[means.index <= until_h].tolist(), means.tolist(), strict=False):
            receipt = controller.observe(time, **{name if name in columns.names else "substrate": value})
            if name == columns.output and np.isclose(trust, time, rtol=0, atol=0.005).any():
                controller.confirm(time)
            elif not receipt.accepted:
                queries[time] = f"The assay at {time:g} h is not used: {receipt.reason}"
    for time in trust:
        if not np.isclose(batch.assays.times, time, rtol=0, atol=0.005).any():
            raise InputError(f"There is no assay at {time:g} h to trust.")
    set_aside = controller.set_aside(until_h)
    return {time: query for time, query in queries.items() if time in set_aside}


def _one_batch(model: Model, table: pd.DataFrame, name: str | None, substrate: str | None) -> Batch:
    columns = model.columns
    if substrate is not None:
        substrate = require_column(table, substrate)
        if columns.substrate and substrate != find_column(table, columns.substrate):
            raise InputError(f"The model reads the substrate from {columns.substrate!r}, not {substrate!r}.")
    if not columns.substrate and (substrate := substrate or find_column(table, "substrate", "glucose")):
        columns = columns if substrate in columns.names else replace(columns, substrate=substrate)
    batches = {b.name: b for b in read_batches(table, columns, columns.measured[1:], model.record.feeds)}
    if name is None and len(batches) == 1:
        return next(iter(batches.values()))
    if name not in batches:
        problem = "Say which batch is running" if name is None else f"There is no batch {name!r}"
        raise InputError(f"{problem}. The table holds {listed(batches)}.")
    return batches[name]


def _notes(controller: Controller, run: Batch, now: float, default_limits: bool, default_move: bool) -> list[str]:
    model, notes = controller.model, []
    assayed = run.assays.times[run.assays.times <= now]
    if not len(assayed):
        notes.append("This batch has no assay yet, so the estimate is that of a usual batch with this feed.")
    elif now - assayed[-1] > max(LONGEST_NIGHT_H, 2 * model.record.assay_interval_h):
        notes.append(f"The last assay is {now - assayed[-1]:.3g} h old. Take a new one before you rely on this advice.")
    if now > 1.1 * model.record.duration_h:
        notes.append(f"The model's batches ended at about {model.record.duration_h:.3g} h; it is untested this late.")
    if controller.trims_only and controller.setpoint:
        schedule = "the reference schedule" if controller.reference else "their usual feed"
        notes.append(f"The training batches don't prove the feed's effect, so the advice only trims {schedule}.")
    (lowest, highest), seen = controller.feed_limits, model.record.input_ranges[model.columns.inputs[0]]
    if default_limits:
        notes.append(
            f"No feed limits were given, so those of the training batches apply: {lowest:.4g} to {highest:.4g}."
        )
    elif lowest > seen[1] or highest < seen[1] / 10 or highest > 10 * seen[1]:
        notes.append(f"The training batches were fed {seen[0]:.4g} to {seen[1]:.4g}. Are the limits in the same unit?")
    if default_move:
        notes.append(f"No largest move was given, so it is a fifth of the feed's range: {controller.max_move:.4g}.")
    return notes
