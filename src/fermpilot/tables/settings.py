"""TOML files that a person writes, checked against a pydantic model."""

import tomllib
from collections.abc import Mapping
from pathlib import Path
from typing import Any, TypeVar

from pydantic import BaseModel, ConfigDict, ValidationError

from fermpilot.errors import InputError
from fermpilot.tables.files import PathLike, read_text

MAX_SETTINGS_MB = 1
_MOST_PROBLEMS_SHOWN = 5

Model = TypeVar("Model", bound=BaseModel)


class Settings(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)


def read_settings(path: PathLike, model: type[Model]) -> Model:
    text, source = read_text(path, MAX_SETTINGS_MB), Path(path).name
    try:
        data = tomllib.loads(text)
    except (ValueError, RecursionError) as error:
        raise InputError(
            f"{source} is not valid TOML: {error}. Numbers take a decimal point, text takes straight quotes, "
            "and a Windows path takes single quotes."
        ) from None
    return validated(model, data, source)


def validated(model: type[Model], data: object, source: str) -> Model:
    try:
        return model.model_validate(data)
    except ValidationError as error:
        problems = [_describe(problem) for problem in error.errors()[:_MOST_PROBLEMS_SHOWN]]
        raise InputError("\n".join(f"{source}: {problem}" for problem in problems)) from None


def _describe(problem: Mapping[str, Any]) -> str:
    key = "".join(f"[{part + 1}]" if isinstance(part, int) else f".{part}" for part in problem["loc"]).lstrip(".")
    match problem["type"]:
        case "extra_forbidden":
            return f"unknown key '{key}'."
        case "missing":
            return f"'{key}' is missing."
        case "value_error":
            return f"{key}: {problem['ctx']['error']}".removeprefix(": ")
    return f"{key or 'the content'} is {problem['input']!r:.80}. {problem['msg']}."
