"""A model as plain JSON, checked in full when it is read."""

import json
from dataclasses import asdict
from pathlib import Path
from typing import Any, Literal

import pandas as pd
from pydantic import Field

from fermpilot import __version__
from fermpilot.dynamics.balance import MassBalance
from fermpilot.dynamics.batches import Columns
from fermpilot.dynamics.evidence import Evidence
from fermpilot.dynamics.model import Model
from fermpilot.dynamics.narx import Narx
from fermpilot.dynamics.record import Record
from fermpilot.dynamics.structure import Structure
from fermpilot.dynamics.validation import FORECAST_COLUMNS
from fermpilot.errors import InputError
from fermpilot.tables.files import PathLike, read_bytes
from fermpilot.tables.outputs import save
from fermpilot.tables.settings import Settings, validated

FORMAT, FORMAT_VERSION = "fermpilot model", 1
MAX_MODEL_MB = 50


class _Saved(Settings):
    format: str
    format_version: int
    made_by: str
    structure: Literal["mass_balance", "narx"]
    columns: Columns
    notes: list[str]
    evidence: Evidence
    widening: float = Field(ge=1)
    record: Record
    fitted: dict[str, Any]
    left_out: list[tuple[str, float, float, bool, float, float, float, float, float]] = Field(min_length=1)


def model_to_dict(model: Model) -> dict[str, Any]:
    return {
        "format": FORMAT,
        "format_version": FORMAT_VERSION,
        "made_by": f"fermpilot {__version__}",
        "structure": model.structure.name,
        "columns": asdict(model.columns),
        "notes": model.notes,
        "evidence": model.evidence.model_dump(),
        "widening": model.widening,
        "record": model.record.model_dump(),
        "fitted": model.structure.to_dict(),
        "left_out": model.left_out.to_numpy(object).tolist(),
    }


def model_from_dict(data: object, source: str) -> Model:
    if not isinstance(data, dict) or data.get("format") != FORMAT:
        raise InputError(f"{source} is not a model that fermpilot saved.")
    if (version := data.get("format_version")) != FORMAT_VERSION:
        raise InputError(
            f"{source} has format version {version!r:.20}, and this fermpilot reads version {FORMAT_VERSION}. "
            "Upgrade fermpilot, or identify the model again."
        )
    saved = validated(_Saved, data, source)
    structure: Structure = (Narx if saved.structure == "narx" else MassBalance).from_dict(saved.fitted, source)
    columns, record = saved.columns, saved.record
    if not (
        structure.measured[0] == columns.output
        and set(structure.measured) <= set(columns.measured)
        and structure.input_count == len(columns.inputs)
        and tuple(record.input_ranges) == columns.inputs
        and structure.start_h == record.start_h < record.duration_h
        and record.duration_h - record.start_h <= 1000 * min(structure.step_h, record.step_h)
    ):
        raise InputError(f"{source} is damaged: its columns, record and fitted parameters do not belong together.")
    left_out = pd.DataFrame(saved.left_out, columns=[*FORECAST_COLUMNS, "blind"])
    return Model(columns, structure, record, saved.evidence, saved.widening, left_out, saved.notes)


def save_model(model: Model, path: PathLike) -> Path:
    entries = (
        f"{json.dumps(key)}: {json.dumps(value, allow_nan=False)}" for key, value in model_to_dict(model).items()
    )
    return save(path, "{\n" + ",\n".join(entries) + "\n}\n")


def load_model(path: PathLike) -> Model:
    """Read a model that `Model.save` or `fermpilot identify` wrote."""
    content, source = read_bytes(path, MAX_MODEL_MB), Path(path).name
    try:
        data = json.loads(content)
    except (ValueError, RecursionError) as error:
        raise InputError(f"{source} is not a saved model, or is cut short: {error}.") from None
    return model_from_dict(data, source)
