"""Reading a run file, with the model and the schedules that it names."""

import math
from pathlib import Path
from typing import Any

from pydantic import RootModel

from fermpilot.control.controller import Controller
from fermpilot.control.schedules import Schedules, read_schedules
from fermpilot.dynamics.batches.columns import Columns
from fermpilot.dynamics.model import load_model
from fermpilot.errors import InputError
from fermpilot.reactor.config.problems import problems_of
from fermpilot.reactor.config.run import LiveRun
from fermpilot.reactor.config.run_file import RunFile
from fermpilot.tables.files import PathLike
from fermpilot.tables.settings import read_settings, validated


def read_run(path: PathLike) -> LiveRun:
    path = Path(path)
    data, folder = _read_toml(path), path.resolve().parent
    if not isinstance(data.get("model"), str):
        raise InputError(f'{path.name}: name the model that fermpilot identify saved, as in model = "model.json".')
    model = load_model(folder / data["model"])
    _section(data, "batch").setdefault("name", path.stem)
    server = _section(data, "server")
    for section, keys in ((data, ("model", "journal")), (server, ("certificate", "private_key", "server_certificate"))):
        section.update({key: folder / section[key] for key in keys if isinstance(section.get(key), str)})
    _take_schedules(data, model.columns, path)
    run = LiveRun(_starting_with_setpoint(validated(RunFile, data, path.name)), model, folder)
    if problems := problems_of(run):
        raise InputError("\n".join(f"{path.name}: {problem}" for problem in problems))
    Controller.from_settings(model, run.control)  # it checks its own settings
    return run


def _take_schedules(data: dict[str, Any], columns: Columns, path: Path) -> None:
    """Put what each schedule file holds in the place of its name, so that the journal keeps it."""
    batch, control, feed = (_section(data, name) for name in ("batch", "control", "feed"))
    for section, key in ((control, "setpoint"), (control, "reference"), (feed, "fallback")):
        if not isinstance(name := section.get(key), str):
            continue
        schedules = read_schedules(path.resolve().parent / name, columns, str(control.get("controlled", "biomass")))
        if key == "setpoint":
            section[key] = schedules.biomass.points if schedules.biomass else None
            if schedules.feed:
                control.setdefault("reference", schedules.feed.points)
        elif schedules.feed:
            section[key] = schedules.feed.points
        else:
            raise InputError(f"{path.name}: {name} has no feed column to serve as the {key}.")
        if key != "fallback":
            _take_further(schedules, batch, control)
    if "reference" in control:
        feed.setdefault("fallback", control["reference"])


def _take_further(schedules: Schedules, batch: dict[str, Any], control: dict[str, Any]) -> None:
    """The further inputs and a plan's times. What the run file says itself stays."""
    control.setdefault("others", {})
    for name, points in schedules.others.items():
        if name not in _section(batch, "conditions"):
            _section(control, "others").setdefault(name, points)
    if schedules.feed and schedules.interval_h and schedules.end_h:
        fed_h = [hour for hour, rate in schedules.feed.points.items() if rate]
        batch.setdefault("feed_start_h", min(fed_h, default=0.0))
        batch.setdefault("end_h", schedules.end_h)
        # A decision falls on each of the plan's steps, and a feed that a guard has cut is back as soon as ever.
        control.setdefault("interval_h", schedules.interval_h / math.ceil(schedules.interval_h))


def _starting_with_setpoint(settings: RunFile) -> RunFile:
    """As in advice and rehearsals, the feed schedule runs until the set point's first hour."""
    batch, first_h = settings.batch, min(settings.control.setpoint or [0.0])
    if batch.given_control_start_h is None and settings.feed.fallback and batch.feed_start_h < first_h < batch.end_h:
        return settings.model_copy(update={"batch": batch.model_copy(update={"given_control_start_h": first_h})})
    return settings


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
