"""What a run file lacks, or gets wrong about its pump or its model."""

import math
from collections.abc import Iterator

from fermpilot.reactor.config.run import LiveRun
from fermpilot.tables.units import same_unit

# An older calibration belongs to another run's tubing, and was most likely copied with the file.
CALIBRATION_DAYS = 7


def problems_of(run: LiveRun) -> list[str]:
    return [*_missing(run), *_pump_problems(run), *_signal_problems(run)]


def _missing(run: LiveRun) -> Iterator[str]:
    settings = run.settings
    if not (settings.control.setpoint or settings.control.reference):
        yield "control.setpoint is missing. Give {hour = biomass, ...} or a schedule file."
    if settings.write:
        needs = {
            "feed.max_total, the cap on total feed": settings.feed.max_total,
            "feed.fallback, the schedule to follow without good readings": settings.feed.fallback,
            "feed.at_exit, the feed to leave when it stops": settings.feed.at_exit,
            "pump.setpoint, the tag to write": settings.pump.setpoint,
            "pump.mode, the tag that shows an operator's takeover": settings.pump.mode,
            "pump.calibration, this run's feed per pump unit": settings.pump.calibration,
        }
        yield from (f"write = true needs {need}." for need, value in needs.items() if value is None)
        if not (settings.tags.heartbeat or settings.tags.allow_no_heartbeat):
            yield (
                "write = true needs tags.heartbeat, by which the vessel can stop the pump if this computer fails. "
                "Give it, or opt out with allow_no_heartbeat = true under [tags]."
            )
    elif settings.batch.control_start_h > settings.batch.feed_start_h and not settings.feed.fallback:
        yield "feed.fallback is missing. It sets the feed from feed_start_h until control_start_h."
    if settings.pump.resume_after_watchdog_s and not settings.tags.heartbeat:
        yield "pump.resume_after_watchdog_s needs tags.heartbeat, which the watchdog watches."
    if settings.twin and not settings.server.on_loopback:
        yield f"[twin] is for the simulated fermenter on this computer, not for {settings.server.url}."
    keys_of: dict[str, list[str]] = {}
    for key, tag in settings.tag_map.items():
        keys_of.setdefault(tag, []).append(key)
    for tag, keys in keys_of.items():
        if len(keys) > 1:
            yield f"{' and '.join(keys)} must be separate tags, but each is {tag!r}."


def _pump_problems(run: LiveRun) -> Iterator[str]:
    pump, (low, high) = run.settings.pump, run.settings.feed.limits
    if pump.calibrated is None:
        if not (run.feed_unit and same_unit(pump.unit, run.feed_unit)):
            yield (
                f"the pump is in {pump.unit} and the model's feed is in {run.feed_unit or 'no stated unit'}. "
                f"Give this run's pump.calibration (the feed at 1 {pump.unit}) and the day, pump.calibrated."
            )
        return
    if (age := (run.settings.batch.inoculated.date() - pump.calibrated).days) > CALIBRATION_DAYS:
        yield (
            f"pump.calibrated is {pump.calibrated}, {age} days before the inoculation. "
            f"Calibrate the pump for this run, at most {CALIBRATION_DAYS} days ahead."
        )
    if pump.unit == "%" and high / pump.feed_per_unit > 100:
        yield f"the upper feed limit is {run.feed_text(high)}, more than the pump can give. Check the calibration."
    if pump.step and math.floor(high / (step := pump.step * pump.feed_per_unit)) * step <= low:
        yield f"pump.step is {pump.step:g} {pump.unit}, which leaves no room within the feed limits."


def _signal_problems(run: LiveRun) -> Iterator[str]:
    settings, columns = run.settings, run.model.columns
    for name in (name for name in columns.inputs[1:] if name not in settings.control.others):
        if name in columns.categories and not isinstance(settings.batch.conditions.get(name), str):
            example = f'conditions = {{"{name}" = "{columns.categories[name][0]}"}}'
            yield f"the model has the category {name!r}. Name this batch's under [batch], as in {example}."
        elif name not in (*settings.signals, *settings.batch.conditions, *columns.amounts):
            yield f"the model has the input {name!r}. Give its tag under [signals], or a column in the schedule."
    for name, value in settings.batch.conditions.items():
        if name not in columns.conditions or name in settings.signals:
            yield f"batch.conditions has {name!r}. It takes the model's conditions that have no tag."
        elif isinstance(value, str) and name not in columns.categories:
            yield f"batch.conditions gives {name!r} as {value!r}, but the model takes a number."
    for name in settings.signals.keys() & set(columns.amounts):
        yield f"{name!r} is an amount, which no tag can give. Give it a column in the schedule."
    if columns.dosed:
        yield f"the model's {columns.inputs[0]!r} is a bolus, which no pump gives. Use fermpilot advise."
    for name, place in ((columns.output, "[assays]"), (columns.inputs[0], "[pump]")):
        if name in settings.signals:
            yield f"the tag of {name!r} belongs under {place}, not under [signals]."
    low, high = settings.feed.limits
    for guard in settings.guards:
        if (signal := settings.signals.get(guard.signal)) is None:
            yield f"the guard on {guard.signal!r} needs its tag under [signals.{guard.signal}]."
        elif sum(map(guard.trips, signal.range)) != 1:
            yield f"the guard '{guard}' would trip always or never within the signal's range, {list(signal.range)}."
        if isinstance(guard.cap, float) and not low <= guard.cap <= high:
            yield f"the guard '{guard}' has the cap {guard.cap:g}, outside the feed limits, {low:g} to {high:g}."
