"""The next feed for a running batch, from its table so far."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from fermpilot._numbers import non_negative
from fermpilot._wording import listed
from fermpilot.control import reasons
from fermpilot.control.controller import Controller
from fermpilot.control.move import Alarm, Estimate, Move
from fermpilot.control.replay import replay
from fermpilot.control.schedules import read_schedules
from fermpilot.control.settings import ControlSettings, usual_feeds
from fermpilot.dynamics.batches.batch import PULSE_H, Batch, Series
from fermpilot.dynamics.batches.limits import check_units
from fermpilot.dynamics.batches.table import read_batches
from fermpilot.dynamics.model import Model
from fermpilot.errors import InputError
from fermpilot.notes import Note
from fermpilot.tables.columns import find_column, require_column
from fermpilot.tables.files import PathLike
from fermpilot.tables.reading.reader import as_table
from fermpilot.tables.schedule import Schedule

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
    alarms: list[Alarm]
    notes: list[Note]
    plan: pd.DataFrame  # time_h, feed, biomass, biomass_low, biomass_high, setpoint: until the next assay
    # It goes on with what is controlled, if that is not the biomass, and the other inputs.
    set_aside: tuple[float, ...]  # the times of the assays that were not used
    batch: Batch
    controller: Controller


def advise(
    model: Model,
    table: pd.DataFrame | PathLike,
    setpoint: Mapping[float, float] | Schedule | None = None,
    *,
    schedule: pd.DataFrame | PathLike | None = None,
    substrate: str | None = None,
    batch: str | None = None,
    now_h: float | None = None,
    next_assay_h: float | None = None,
    trust: Sequence[float] = (),
    **given: Any,
) -> Advice:
    """Replay one batch through a `Controller`, then plan from `now_h` (its last row) until the next assay.

    `substrate` names a column of substrate assays that the model lacks, unless it is called substrate or glucose.
    `batch` picks one from a table of several. `trust` lists the times of queried assays that are known to be right.
    The rest are fields of `ControlSettings`. By default they come from the `schedule`, which may be a plan, and then
    from the model's training batches.
    """
    if not isinstance(model, Model):
        raise InputError(f"Advice needs a model from identify or load_model, not {model!r:.60}.")
    schedules = read_schedules(schedule, model.columns, given.get("controlled"))
    given = schedules.beside(given | {"setpoint": setpoint})
    settings = schedules.widened(ControlSettings.for_model(model, given.get("feed_limits"))).overridden(**given)
    controller, interval = Controller.from_settings(model, settings), settings.interval_h
    run = _one_batch(model, as_table(table), batch, substrate)
    check_units(run, model.columns, model.summary)
    now = run.last_h if now_h is None else non_negative(now_h, "The present time")
    until = now + max(model.summary.assay_interval_h, interval) if next_assay_h is None else next_assay_h
    if not now < non_negative(until, "The time of the next assay") <= now + MOST_PLAN_ROWS * interval:
        raise InputError(
            f"The next assay, at {until:g} h since inoculation, must come after the present, {now:g} h, "
            f"and within {MOST_PLAN_ROWS} intervals of {interval:g} h."
        )
    replay_table(controller, run, now)
    for hour in trust:
        if not len(drawn := run.assays.times[np.isclose(run.assays.times, hour, rtol=0, atol=0.005)]):
            raise InputError(f"There is no assay at {hour:g} h to trust.")
        for time in drawn[drawn <= now]:
            controller.confirm(time)
    queries, feeds = controller.queries(now), _as_typed(model, run, 0)
    notes = list(_notes(controller, run, now))
    if schedules.end_h is None:
        notes += _default_notes(controller, given)
    elif until >= schedules.end_h:
        notes.append(Note("harvest", f"The plan's harvest is at {schedules.end_h:g} h.", "caution"))

    typed = float(feeds.held(np.array(now)))
    # A feed that may be a typo is nothing to hold or to move on from.
    before = float(controller.course.reference(now)) if _outside(typed, settings.feed_limits) else typed
    times = _times(controller, now, until, keeps_to_rows=schedules.end_h is not None)
    plan, move = _plan(controller, run, times, next_assay_h, before)
    feed, mean_feed = float(plan.feed[0]), float(np.average(plan.feed[:-1], weights=np.diff(times)))
    steady_feed = settings.allowed(mean_feed, typed if move else before) if mean_feed else 0.0
    if not math.isclose(steady_feed, mean_feed, rel_tol=0.01) and not controller.course.dosed:
        text = f"The plan averages {mean_feed:.4g}, but one move can only take the feed to {steady_feed:.4g}."
        notes.append(Note("steady_feed", f"{text} Left there, the batch will stray from the forecast.", "caution"))
    return Advice(
        time_h=now,
        estimate=controller.estimate(now),
        feed=feed,
        steady_feed=steady_feed,
        reason=move.reason if move else reasons.waiting(settings, feed, typed, model.columns.dosed),
        limit=move.limit if move else None,
        alarms=[
            *_feed_queries(controller, feeds, now),
            *(alarm for alarm in (move.alarms if move else ()) if alarm.code not in ("assay", "reference")),
            *(Alarm("assay", f"The assay at {hour:g} h is not used: {why}") for hour, why in queries.items()),
        ],
        notes=notes,
        plan=plan,
        set_aside=tuple(queries),
        batch=run,
        controller=controller,
    )


def replay_table(controller: Controller, batch: Batch, until_h: float) -> None:
    columns = controller.model.columns
    inputs, signals, assays = [], [], []
    for column, name in enumerate(columns.inputs):
        times, values = _as_typed(controller.model, batch, column)
        changes = ((np.diff(values, prepend=np.nan) != 0) | (name in columns.amounts)) & (times <= until_h)
        inputs += [(time, name, value) for time, value in zip(times[changes], values[changes], strict=True)]
    for name, series in batch.readings.items():
        known_as = name if name in columns.names else "substrate"
        readings = [(time, known_as, value) for time, value in zip(*series, strict=True) if time <= until_h]
        if name in columns.signals:
            signals += readings
        else:
            assays += readings
    replay(controller, inputs, signals, assays)


def _as_typed(model: Model, batch: Batch, column: int) -> Series:
    """An input as its table has it: rates, or amounts from a first one of 0."""
    times, rates = batch.inputs[column]
    if model.columns.inputs[column] not in model.columns.amounts:
        return Series(times, rates)
    given = np.append(0, np.flatnonzero(rates))
    return Series(times[given], rates[given] * PULSE_H)


def _times(controller: Controller, now: float, until: float, keeps_to_rows: bool) -> list[float]:
    """The present, and then each interval. A plan's rows lie at whole intervals since inoculation."""
    interval = controller.settings.interval_h
    second = now + interval
    if keeps_to_rows:
        # The present bolus stands for the nearest row's.
        earliest = now + (interval / 2 if controller.course.dosed else 1e-6)
        second = interval * math.ceil(earliest / interval)
    return [now, *(second + interval * row for row in range(max(math.ceil((until - second) / interval - 1e-9), 0) + 1))]


def _plan(
    controller: Controller, run: Batch, times: list[float], next_assay_h: float | None, feed: float
) -> tuple[pd.DataFrame, Move | None]:
    """The plan from the present `feed`, and its first move if control has started."""
    settings, model, course, now = controller.settings, controller.model, controller.course, times[0]
    columns, others, typed = model.columns, controller.other_inputs(np.array(times)), _as_typed(model, run, 0)
    for name in others.keys() & columns.amounts:
        if _lately(_as_typed(model, run, columns.inputs.index(name)), now, settings.interval_h).any():
            others[name][0] = np.nan  # the table's entry stands
    most, has_begun = _rest_of_bolus(controller, typed, now), bool(typed.values[typed.times <= now].any())
    rows, moves = [], {}
    for row, time in enumerate(times):
        controller.applied(time, **{name: values[row] for name, values in others.items()})
        controller.cap(None if row else most, "a bolus has been added already")
        estimate = controller.estimate(time)
        if settings.setpoint and time < settings.control_start_h:
            wanted = course.reference(time) if settings.reference or course.dosed else feed
            has_begun = has_begun or wanted > 0
            feed = settings.allowed(wanted, feed) if has_begun else 0.0
            feed = feed if row or most is None else min(feed, most)
            controller.applied(time, feed)
        else:
            moves[time] = controller.step(time, next_assay_h)
            feed = moves[time].feed
        rows.append((time, feed, estimate.value, estimate.low, estimate.high))
    plan = pd.DataFrame(rows, columns=["time_h", "feed", "biomass", "biomass_low", "biomass_high"])
    plan["setpoint"] = plan.time_h.map({time: move.setpoint for time, move in moves.items()}).astype(float)
    if settings.controlled != columns.output:
        plan[settings.controlled] = plan.time_h.map({time: move.controlled[0] for time, move in moves.items()})
    hidden = (*columns.categories, columns.withdrawn, *plan.columns)
    return plan.assign(**{name: np.nan_to_num(v) for name, v in others.items() if name not in hidden}), moves.get(now)


def _lately(amounts: Series, now: float, interval_h: float) -> np.ndarray:
    """Those that count for the present interval, and 0 for the rest."""
    return amounts.values * ((amounts.times >= now - interval_h / 2) & (amounts.times <= now))


def _rest_of_bolus(controller: Controller, typed: Series, now: float) -> float | None:
    """The most that may follow a bolus of this interval, so that asking again does not double it."""
    settings = controller.settings
    if not controller.course.dosed or not (added := _lately(typed, now, settings.interval_h)[typed.times < now].sum()):
        return None
    is_free = settings.setpoint and not controller.trims_only and now >= settings.control_start_h
    return max((settings.feed_limits[1] if is_free else controller.course.reference(now)) - added, 0.0)


def _outside(feed: float, limits: tuple[float, float]) -> bool:
    """A pump that is off breaks no limit."""
    return feed > 0 and not (1 - PUMP_SCATTER) * limits[0] <= feed <= (1 + PUMP_SCATTER) * limits[1]


def _feed_queries(controller: Controller, typed: Series, now: float) -> Iterator[Alarm]:
    """For the feed in force if it breaks the limits, and for an earlier one that is above all past batches' too."""
    (lowest, highest), (times, feeds) = controller.settings.feed_limits, typed
    last = max(int(np.sum(times <= now)) - 1, 0)
    ever_fed = (0.0, max(highest, usual_feeds(controller.model)[1]))
    for row, limits in {int(feeds[: last + 1].argmax()): ever_fed, last: (lowest, highest)}.items():
        if _outside(feeds[row], limits):
            found = f"The feed of {feeds[row]:g} at {times[row]:g} h is outside the limits"
            yield Alarm("feed", f"{found}, {lowest:.4g} to {highest:.4g}. Is it a typo? The estimate takes it as fed.")


def _one_batch(model: Model, table: pd.DataFrame, name: str | None, substrate: str | None) -> Batch:
    columns = model.columns
    if substrate is not None:
        substrate = require_column(table, substrate)
        if columns.substrate and substrate != find_column(table, columns.substrate):
            raise InputError(f"The model reads the substrate from {columns.substrate!r}, not {substrate!r}.")
    if not columns.substrate and (substrate := substrate or find_column(table, "substrate", "glucose")):
        columns = columns if substrate in columns.names else replace(columns, substrate=substrate)
    batches = {b.name: b for b in read_batches(table, columns, columns.measured[1:])}
    if name is None and len(batches) == 1:
        return next(iter(batches.values()))
    if name not in batches:
        problem = "Say which batch is running" if name is None else f"There is no batch {name!r}"
        raise InputError(f"{problem}. The table holds {listed(batches)}.")
    return batches[name]


def _notes(controller: Controller, run: Batch, now: float) -> Iterator[Note]:
    summary, settings = controller.model.summary, controller.settings
    assayed = run.assays.times[run.assays.times <= now]
    if not len(assayed):
        text = "This batch has no assay yet, so the estimate is that of a usual batch with this feed."
        yield Note("no_assay", text, "caution")
    elif now - assayed[-1] > max(LONGEST_NIGHT_H, 2 * summary.assay_interval_h):
        text = f"The last assay is {now - assayed[-1]:.3g} h old. Take a new one before you rely on this advice."
        yield Note("old_assay", text, "caution")
    if now > 1.1 * summary.duration_h:
        text = f"The model's batches ended at about {summary.duration_h:.3g} h; it is untested this late."
        yield Note("late", text, "caution")
    if short := controller.reach(now):
        yield short
    doses = _as_typed(controller.model, run, 0)
    if controller.course.dosed and (added := doses.values[doses.times == now].sum()):
        yield Note("bolus_entered", f"The table has {added:g} at {now:g} h. The advice takes its place.", "caution")
    if controller.trims_only and settings.setpoint:
        schedule = "the reference schedule" if settings.reference else "their usual feed"
        text = f"The training batches don't prove the feed's effect, so the advice only trims {schedule}."
        yield Note("unproven", text, "caution")
    (lowest, highest), seen = settings.feed_limits, usual_feeds(controller.model)
    if lowest > seen[1] or highest < seen[1] / 10 or highest > 10 * seen[1]:
        text = f"The training batches were fed {seen[0]:.4g} to {seen[1]:.4g}. Are the limits in the same unit?"
        yield Note("limits_unit", text, "caution")


def _default_notes(controller: Controller, given: Mapping[str, Any]) -> Iterator[Note]:
    settings = controller.settings
    if "feed_limits" not in given:
        lowest, highest = settings.feed_limits
        text = f"No feed limits were given, so those of the training batches apply: {lowest:.4g} to {highest:.4g}."
        yield Note("default_limits", text)
    if "max_move" not in given and not controller.course.dosed:
        text = f"No largest move was given, so it is a fifth of the feed's range: {settings.max_move:.4g}."
        yield Note("default_move", text)
