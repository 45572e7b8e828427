"""A study as a TOML file."""

from dataclasses import MISSING, fields
from pathlib import Path
from typing import Any

import tomli_w

from fermpilot.errors import InputError
from fermpilot.recipe.factors import Component, Factor, Limit, Response
from fermpilot.recipe.plate import Plate
from fermpilot.recipe.profile import Profile
from fermpilot.recipe.ruled_out import RuledOut
from fermpilot.recipe.spec import StudySpec
from fermpilot.recipe.study import Study
from fermpilot.tables.outputs import save
from fermpilot.tables.settings import Settings, read_settings, validated


class _Sections(Settings, extra="allow"):
    """Only the file's outline. The keys of each entry, and their checks, are those of its class."""

    factors: dict[str, dict[str, Any]]
    responses: dict[str, dict[str, Any]]
    limits: tuple[dict[str, Any], ...] = ()
    fixed: dict[str, dict[str, Any]] = {}  # noqa: RUF012 (pydantic copies it)
    ruled_out: tuple[dict[str, Any], ...] = ()
    plate: dict[str, Any] | None = None


def read_study(path: str | Path) -> Study:
    """The study in a TOML file."""
    return _build(read_settings(path, _Sections), Path(path).name)


def study_from_dict(data: dict[str, Any], source: str) -> Study:
    """`source` names the data's origin in messages."""
    return _build(validated(_Sections, data, source), source)


def write_study(study: StudySpec, path: str | Path) -> Path:
    return save(path, study_text(study))


def study_text(study: StudySpec) -> str:
    return tomli_w.dumps(study_to_dict(study))


def study_to_dict(study: StudySpec) -> dict[str, Any]:
    data = _given(study)
    data["factors"] = {factor.name: _given(factor) for factor in study.factors}
    data["responses"] = {response.name: {"goal": response.goal} | _given(response) for response in study.responses}
    for profile in study.profiles:
        knots = {f"{hour:.12g}": low if low == high else [low, high] for hour, (low, high) in profile.knots.items()}
        data["factors"][profile.name]["knots"] = knots
    if study.limits:
        data["limits"] = [_given(limit) for limit in study.limits]
    if study.fixed:
        data["fixed"] = {each.name: _given(each) for each in study.fixed}
    if study.ruled_out:
        data["ruled_out"] = [dict(rule.when) for rule in study.ruled_out]
    if study.plate is not None:
        data["plate"] = {"wells": study.plate.wells} | _given(study.plate)
    return data


def _given(item: StudySpec | Factor | Profile | Response | Limit | Component | Plate) -> dict[str, Any]:
    """The fields that differ from their defaults, as TOML's own types."""
    values = {each.name: getattr(item, each.name) for each in fields(item) if each.init and each.name != "name"}
    defaults = {each.name: each.default for each in fields(item)}
    return {
        name: list(value) if isinstance(value, tuple) else value.item() if hasattr(value, "item") else value
        for name, value in values.items()
        if value != defaults[name]
    }


def _build(file: _Sections, source: str) -> Study:
    factors = [
        _make(Profile if "knots" in entry else Factor, entry, source, name) for name, entry in file.factors.items()
    ]
    parts = {
        "factors": factors,
        "responses": [_make(Response, entry, source, name) for name, entry in file.responses.items()],
        "limits": [_make(Limit, entry, source) for entry in file.limits],
        "fixed": [_make(Component, entry, source, name) for name, entry in file.fixed.items()],
        "ruled_out": [_make(RuledOut, {"when": entry}, source) for entry in file.ruled_out],
        "plate": None if file.plate is None else _make(Plate, file.plate, source),
    }
    return _make(Study, dict(file) | parts, source)


def _make(kind: Any, entry: dict[str, Any], source: str, *name: str) -> Any:
    place = source if kind is Study else f"{source}, {' '.join([kind.__name__.lower(), *name])}"
    keys = {each.name: each.default is MISSING for each in fields(kind) if each.init and each.name != "name"}
    problems = [f"unknown key '{key}'" for key in entry if key not in keys]
    problems += [f"'{key}' is missing" for key, required in keys.items() if required and key not in entry]
    if problems:
        raise InputError(f"{place}: {'; '.join(problems)}.")
    try:
        return kind(*name, **(entry | {"knots": _by_hour(entry["knots"], *name)} if kind is Profile else entry))
    except InputError as error:
        raise InputError(f"{source}: {error}") from None


def _by_hour(knots: Any, name: str) -> dict[float, Any]:
    try:
        by_hour = {float(hour): knot for hour, knot in knots.items()}
    except (ValueError, AttributeError):
        raise InputError(f"The knots of {name} must be named by their hours, not {knots!r}.") from None
    if len(by_hour) < len(knots):
        raise InputError(f"An hour stands twice among the knots of {name}: {list(knots)}.")
    return by_hour
