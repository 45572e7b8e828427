"""A study as a TOML file."""

from dataclasses import fields
from pathlib import Path
from typing import Any

import tomli_w
from pydantic import StrictBool, StrictFloat, StrictInt

from fermpilot.errors import InputError
from fermpilot.recipe.factors import Factor, Limit, Response
from fermpilot.recipe.profile import Profile
from fermpilot.recipe.study import Study
from fermpilot.tables.outputs import save
from fermpilot.tables.settings import Settings, read_settings, validated


class _Factor(Settings):
    low: StrictFloat | None = None
    high: StrictFloat | None = None
    unit: str = ""
    step: StrictFloat | None = None
    log: StrictBool = False
    categories: list[Any] = []  # noqa: RUF012 (pydantic copies it)
    shared: StrictBool = False
    stock: StrictFloat | None = None


class _Profile(Settings):
    knots: dict[str, Any]
    unit: str = ""
    step: StrictFloat | None = None
    rising: StrictBool = False
    max_total: StrictFloat | None = None
    hours: list[StrictFloat] | None = None


class _Response(Settings):
    unit: str = ""
    goal: str = "max"
    target: StrictFloat | None = None
    low: StrictFloat | None = None
    high: StrictFloat | None = None
    weight: StrictFloat = 1.0
    floor: Any = None
    ceiling: Any = None


class _Limit(Settings):
    weights: dict[str, StrictFloat]
    low: StrictFloat | None = None
    high: StrictFloat | None = None


class _Study(Settings):
    factors: dict[str, dict[str, Any]]
    responses: dict[str, _Response]
    limits: list[_Limit] = []  # noqa: RUF012
    seed: StrictInt = 0
    control: dict[str, Any] | None = None
    flask_volume_mL: StrictFloat | None = None
    blocks: list[str] | None = None


def read_study(path: str | Path) -> Study:
    return _build(read_settings(path, _Study), Path(path).name)


def study_from_dict(data: dict[str, Any], source: str) -> Study:
    """`source` names the data's origin in messages."""
    return _build(validated(_Study, data, source), source)


def write_study(study: Study, path: str | Path) -> Path:
    return save(path, study_text(study))


def study_text(study: Study) -> str:
    return tomli_w.dumps(study_to_dict(study))


def study_to_dict(study: Study) -> dict[str, Any]:
    data = _given(study)
    data["factors"] = {factor.name: _given(factor) for factor in study.factors}
    data["responses"] = {response.name: {"goal": response.goal} | _given(response) for response in study.responses}
    for profile in study.profiles:
        knots = {f"{hour:.12g}": low if low == high else [low, high] for hour, (low, high) in profile.knots.items()}
        data["factors"][profile.name]["knots"] = knots
    if study.limits:
        data["limits"] = [_given(limit) for limit in study.limits]
    return data


def _given(item: Study | Factor | Profile | Response | Limit) -> dict[str, Any]:
    """The fields that differ from their defaults, as TOML's own types."""
    values = {each.name: getattr(item, each.name) for each in fields(item) if each.init and each.name != "name"}
    defaults = {each.name: each.default for each in fields(item)}
    return {
        name: list(value) if isinstance(value, tuple) else value.item() if hasattr(value, "item") else value
        for name, value in values.items()
        if value != defaults[name]
    }


def _build(file: _Study, source: str) -> Study:
    entries = {
        name: validated(_Profile if "knots" in entry else _Factor, entry, f"{source}, factor {name}")
        for name, entry in file.factors.items()
    }
    try:
        return Study(
            [_factor(name, dict(entry)) for name, entry in entries.items()],
            [Response(name, **dict(entry)) for name, entry in file.responses.items()],
            [Limit(**dict(entry)) for entry in file.limits],
            file.seed,
            file.control,
            file.flask_volume_mL,
            file.blocks,
        )
    except InputError as error:
        raise InputError(f"{source}: {error}") from None


def _factor(name: str, entry: dict[str, Any]) -> Factor | Profile:
    if "knots" not in entry:
        return Factor(name, **entry)
    try:
        knots = {float(hour): knot for hour, knot in entry["knots"].items()}
    except ValueError:
        raise InputError(f"The knots of {name} must be named by their hours, not {list(entry['knots'])}.") from None
    if len(knots) < len(entry["knots"]):
        raise InputError(f"An hour stands twice among the knots of {name}: {list(entry['knots'])}.")
    return Profile(name, knots, **{key: value for key, value in entry.items() if key != "knots"})
