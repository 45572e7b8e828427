"""One live batch: its run file and its model, checked against each other."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from pydantic import RootModel

from fermpilot.control.controller import Controller
from fermpilot.control.settings import ControlSettings
from fermpilot.dynamics.model import Model, load_model
from fermpilot.errors import InputError
from fermpilot.reactor.config.run_file import RunFile
from fermpilot.tables.files import PathLike
from fermpilot.tables.schedule import Schedule, Schedules, read_schedules
from fermpilot.tables.settings import read_settings, validated
from fermpilot.tables.units import same_unit

# An older calibration belongs to another run's tubing, and was most likely copied with the file.
CALIBRATION_DAYS = 7


@dataclass(frozen=True)
class LiveRun:
    settings: RunFile
    model: Model
    folder: Path | None = None  # the run file's

    @property
    def simulated(self) -> bool:
        return self.settings.twin is not None

    @property
    def substrate(self) -> str:
        """The name under which the controller takes it, whether or not the model has one."""
        return self.model.columns.substrate or "substrate"

    @property
    def feed_unit(self) -> str:
        return self.model.columns.unit(self.model.columns.inputs[0])

    @property
    def biomass_unit(self) -> str:
        return self.model.columns.unit(self.model.columns.output)

    @cached_property
    def control(self) -> ControlSettings:
        control, feed = self.settings.control, self.settings.feed
        given = control.model_dump(exclude={"blind_h"})
        given["reference"] = control.reference or feed.fallback
        start_h = self.settings.batch.control_start_h
        given["controlled"] = "biomass" if control.controlled == self.model.columns.output else control.controlled
        return ControlSettings(feed_limits=feed.limits, max_move=feed.max_move, control_start_h=start_h, **given)

    @cached_property
    def fallback(self) -> Schedule | None:
        """The reference feed that is followed without the controller. A run file may give it one of its own."""
        return Schedule(self.settings.feed.fallback) if self.settings.feed.fallback else None

    def feed_text(self, feed: float) -> str:
        """A feed in the model's unit and in the pump's."""
        pump = self.settings.pump
        text = _with_unit(f"{feed:.4g}", self.feed_unit)
        return f"{text} = {feed / pump.feed_per_unit:.4g} {pump.unit}" if pump.calibration else text

    def total_text(self, total: float) -> str:
        """A feed times hours."""
        unit = self.feed_unit
        amount = unit.removesuffix("/h") if unit.endswith("/h") or not unit else f"{unit} × h"
        return _with_unit(f"{total:.5g}", amount)

    def biomass_text(self, biomass: float) -> str:
        return _with_unit(f"{biomass:.4g}", self.biomass_unit)

    def has_model_of(self, other: "LiveRun") -> bool:
        """Compared as loaded, so that neither a file's layout nor its format's version counts."""
        return self.model.to_dict() == other.model.to_dict()

    def to_dict(self) -> dict[str, Any]:
        return {"settings": self.settings.model_dump(mode="json", by_alias=True), "model": self.model.to_dict()}

    @classmethod
    def from_dict(cls, data: dict[str, Any], source: str) -> "LiveRun":
        return cls(validated(RunFile, data["settings"], source), Model.from_dict(data["model"], source))


def _with_unit(number: str, unit: str) -> str:
    """A unit that starts with a number would run into the value before it."""
    return f"{number} × {unit}" if unit[:1].isdigit() else f"{number} {unit}".strip()


def read_run(path: PathLike) -> LiveRun:
    path = Path(path)
    data, folder = _read_toml(path), path.resolve().parent
    if not isinstance(data.get("model"), str):
        raise InputError(f'{path.name}: name the model that fermpilot identify saved, as in model = "model.json".')
    model = load_model(folder / data["model"])
    batch, control, feed, server = (_section(data, name) for name in ("batch", "control", "feed", "server"))
    batch.setdefault("name", path.stem)
    for section, keys in ((data, ("model", "journal")), (server, ("certificate", "private_key", "server_certificate"))):
        section.update({key: folder / section[key] for key in keys if isinstance(section.get(key), str)})

    def schedules(name: str) -> Schedules:
        columns, controlled = model.columns, str(control.get("controlled", "biomass"))
        return read_schedules(folder / name, columns.output, columns.inputs[0], columns.units, controlled)

    for section, key in ((control, "reference"), (feed, "fallback")):
        if isinstance(name := section.get(key), str):
            if (rates := schedules(name).feed) is None:
                raise InputError(f"{path.name}: {name} has no feed column to serve as the {key}.")
            section[key] = rates.points
    if isinstance(name := control.get("setpoint"), str):
        planned = schedules(name)
        control["setpoint"] = planned.biomass.points if planned.biomass else None
        if planned.feed:
            control.setdefault("reference", planned.feed.points)
    if "reference" in control:
        feed.setdefault("fallback", control["reference"])
    run = LiveRun(validated(RunFile, data, path.name), model, folder)
    if problems := [*_missing(run), *_pump_problems(run), *_signal_problems(run)]:
        raise InputError("\n".join(f"{path.name}: {problem}" for problem in problems))
    Controller.from_settings(model, run.control)  # it checks its own settings
    return run


def journal_of(path: PathLike) -> Path:
    """The journal that a run file names, whatever else is wrong with the file. Any other path is taken to be one."""
    path = Path(path)
    if path.suffix.casefold() != ".toml":
        return path
    return path.resolve().parent / str(_read_toml(path)["journal"])


def _read_toml(path: Path) -> dict[str, Any]:
    return {"journal": f"{path.stem}.journal"} | read_settings(path, RootModel[dict[str, Any]]).root


def _section(data: dict[str, Any], name: str) -> dict[str, Any]:
    section = data.get(name)
    return section if isinstance(section, dict) else {}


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
    for name in columns.inputs[1:]:
        if name in columns.categories and not isinstance(settings.batch.conditions.get(name), str):
            example = f'conditions = {{"{name}" = "{columns.categories[name][0]}"}}'
            yield f"the model has the category {name!r}. Name this batch's under [batch], as in {example}."
        elif name not in (*settings.signals, *settings.batch.conditions, *columns.amounts):
            yield f"the model has the input {name!r}. Give its tag under [signals.{name}]."
    for name, value in settings.batch.conditions.items():
        if name not in columns.conditions or name in settings.signals:
            yield f"batch.conditions has {name!r}. It takes the model's conditions that have no tag."
        elif isinstance(value, str) and name not in columns.categories:
            yield f"batch.conditions gives {name!r} as {value!r}, but the model takes a number."
    for name in settings.signals.keys() & set(columns.amounts):
        yield f"{name!r} is an amount, which no tag can give. It is taken to follow its usual course."
    if columns.inputs[0] in columns.boluses:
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
