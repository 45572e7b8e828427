"""The check before the start: it reads every tag, writes none, and names what is wrong."""

import asyncio
import shutil
import time
from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np

from fermpilot._wording import listed, series
from fermpilot.errors import InputError
from fermpilot.reactor.clock import RunClock
from fermpilot.reactor.config.run import LiveRun
from fermpilot.reactor.devices.base import Device, DeviceError, Reading
from fermpilot.reactor.loop import read_tags
from fermpilot.reactor.notifier import notify
from fermpilot.reactor.safety.adapter import ControllerAdapter
from fermpilot.reactor.safety.state import BatchState
from fermpilot.reactor.safety.supervisor import Supervisor
from fermpilot.reactor.safety.validation import SignalValidator
from fermpilot.tables.columns import category_name
from fermpilot.tables.schedule import Schedule

_WRITTEN = ("pump.setpoint", "tags.heartbeat", "tags.alarm")
_BYTES_PER_TAG = 60
_SPARE_MB = 50
_WATCH_EVERY_S = 0.25


@dataclass
class Check:
    tags: list[dict[str, str]] = field(default_factory=list)  # key, tag and reading
    notes: list[str] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)

    def refuse_problems(self) -> None:
        if self.problems:
            raise InputError("\n- ".join(["The check before the start failed.", *self.problems]))


async def check_before_start(run: LiveRun, device: Device, resuming: bool = False) -> Check:
    settings, check = run.settings, Check(notes=list(_plan(run)))
    try:
        readings = await _watch(run, device)
        _look(run, readings, check, resuming)
        check.problems += await _access_problems(run, device, readings)
    except DeviceError as error:
        check.problems.append(f"Can't read {settings.server.url}: {error}.")
    check.problems += _disk_problems(run)
    if not settings.notify:
        check.notes.append("There is no notify command, so an alarm reaches nobody who is away.")
    elif failure := notify(run, "this is a test of the alarm message."):
        check.problems.append(f"The notify command failed: {failure}.")
    else:
        check.notes.append("A test message was sent. See that it has arrived.")
    return check


async def _watch(run: LiveRun, device: Device) -> dict[str, Reading]:
    """One reading can't tell an old value from a slow clock, so what looks stale has until the time-out to change."""
    validator, deadline = SignalValidator(run.settings), time.monotonic() + run.settings.server.timeout_s
    while True:
        readings = await read_tags(run, device)
        stale = any(validator.looks_stale(key, reading) for key, reading in readings.items())
        if not stale or time.monotonic() > deadline:
            return readings
        await asyncio.sleep(_WATCH_EVERY_S)


def _plan(run: LiveRun) -> Iterator[str]:
    settings = run.settings
    batch, feed = settings.batch, settings.feed
    if settings.twin:
        yield "The fermenter is simulated."
    yield "It will set the pump." if settings.write else "It will only advise, and write to no tag (write = false)."
    starts = f"Feeding starts at {batch.feed_start_h:g} h and control at {batch.control_start_h:g} h."
    yield f"{starts} The run ends at {batch.end_h:g} h."
    yield f"The feed stays between {run.feed_text(feed.limits[0])} and {run.feed_text(feed.limits[1])}."
    if settings.write:
        yield f"At the end, or if it is stopped, it leaves the feed at {run.feed_text(feed.at_exit or 0)}."
        if not settings.tags.heartbeat:
            yield "There is no heartbeat tag, so the vessel can't tell if this computer fails."
    if run.by_hand:
        yield f"It never sets {series(run.by_hand, len(run.by_hand))}. Keep to their schedules by hand."
    columns = run.model.columns
    for name, known in columns.categories.items():
        given = [batch.conditions[name]] if name in batch.conditions else settings.control.others[name].values()
        for category in sorted(set(map(category_name, given))):
            if columns.code(name, category) == len(known):
                yield f"The model knows nothing of the {name} {category!r}, only {listed(known)}."
    if not settings.control.setpoint and (bent_h := _first_bend_h(run)) is not None:
        yield f"The feed limits or max_move don't allow the schedule, first at {bent_h:.4g} h."
    if run.fallback and feed.max_total:
        hours = np.linspace(batch.feed_start_h, batch.end_h, 1000)
        total = np.trapezoid(np.clip(run.fallback(hours), *feed.limits), hours)
        cap = run.total_text(feed.max_total)
        verdict = "within" if total < feed.max_total else "so it would be cut short by"
        yield f"The fallback schedule totals {run.total_text(total)}, {verdict} the cap of {cap}."
    if settings.control.setpoint and not run.model.feed_effect_proven:
        yield "The model's feed effect is unproven, so the controller only trims the reference feed."
    if short := ControllerAdapter(BatchState(run)).controller.reach():
        yield short


def _first_bend_h(run: LiveRun) -> float | None:
    control, batch = run.control, run.settings.batch
    hours = np.arange(batch.feed_start_h, batch.end_h, control.interval_h)
    feeds = Schedule(control.reference)(hours)
    for hour, before, feed in zip(hours, [feeds[0], *feeds], feeds, strict=False):
        if not np.isclose(control.allowed(feed, before), feed):
            return float(hour)
    return None


def _disk_problems(run: LiveRun) -> Iterator[str]:
    settings = run.settings
    polls = 0 if settings.twin else settings.batch.end_h * 3600 / settings.server.poll_s
    needed_mb = _SPARE_MB + polls * len(settings.tag_map) * _BYTES_PER_TAG / 1e6
    folder = next((folder for folder in settings.journal.parents if folder.exists()), None)
    if folder is None:
        yield f"The journal's drive, {settings.journal.anchor}, is not there."
    elif (free_mb := shutil.disk_usage(folder).free / 1e6) < needed_mb:
        yield f"The journal needs {needed_mb:.0f} MB, and the disk of {folder} has {free_mb:.0f} MB free."


def _look(run: LiveRun, readings: dict[str, Reading], check: Check, resuming: bool) -> None:
    """One poll, as the loop would judge it."""
    settings, batch = run.settings, run.settings.batch
    twin_h = readings.get("twin.clock", Reading()).value
    time_h = twin_h if isinstance(twin_h, float) else 0.0 if settings.twin else RunClock(batch.inoculated).hours()
    supervisor = Supervisor(run)
    supervisor.poll(time_h, readings)
    state, pump = supervisor.state, supervisor.state.pump
    for key, tag in settings.tag_map.items():
        value = readings[key].value
        text = "" if value is None else f"{value:.6g}" if isinstance(value, float) else str(value)
        if key in state.problems:
            check.problems.append(f"{key} ({tag}) can't be used: {state.problems[key]}.")
        elif key in ("pump.setpoint", "pump.actual"):
            text = run.feed_text(state.values[key] * settings.pump.feed_per_unit)
        check.tags.append({"key": key, "tag": tag, "reading": text})

    when = f"{batch.inoculated:%Y-%m-%d %H:%M %z}"
    if time_h >= batch.end_h and not resuming:
        check.problems.append(f"The batch inoculated at {when} ended {time_h - batch.end_h:.1f} h ago.")
    elif time_h < 0:
        check.notes.append(f"The inoculation, {when}, is {-time_h:.1f} h away. The pump is left alone until then.")
    else:
        check.notes.append(f"It is {time_h:.1f} h since the inoculation, {when}.")
    if not resuming and (state.trend.assumed_until_h or time_h > batch.feed_start_h + settings.control.interval_h):
        pump_is, total = "already runs" if pump.running else "stands still", run.total_text(pump.total)
        check.notes.append(f"The pump {pump_is}. The feed so far was not seen, and is taken as {total}.")
    if settings.write and pump.manual:
        mode, remote = state.values["pump.mode"], settings.pump.remote
        check.notes.append(f"The pump's mode is {mode!r}. The feed is left to the operator until it is {remote!r}.")
    check.notes += [f"The guard '{guard}' has tripped at {value:.4g}." for guard, value in state.tripped.items()]
    # It also loads the compiled code, which would otherwise hold up the first decision.
    if supervisor.adapter.step(max(time_h, 0.0), settings.feed.limits[0], None, "") is None:
        check.problems.append(f"The controller fails on a trial step ({supervisor.adapter.failure}).")


async def _access_problems(run: LiveRun, device: Device, readings: dict[str, Reading]) -> list[str]:
    settings, problems = run.settings, []
    mode = readings.get("pump.mode", Reading()).value
    if mode is not None and isinstance(mode, str) != isinstance(settings.pump.remote, str):
        problems.append(f"pump.mode reads {mode!r}, which can never equal pump.remote, {settings.pump.remote!r}.")
    for key in _WRITTEN if settings.write else ():
        if key in readings and not readings[key].problem:
            access = await device.access(tag := settings.tag_map[key])
            if not access.writable:
                problems.append(f"{key} ({tag}) is read-only for this user.")
            if key == "pump.setpoint" and access.whole_numbers and not (settings.pump.step or 0.5).is_integer():
                problems.append(f"{key} ({tag}) takes whole numbers only. Set pump.step = 1.")
    return problems
