"""What a model consists of, and that as plain JSON, which is checked in full when it is read."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Annotated, Any, Literal, Self

import numpy as np
import pandas as pd
from pydantic import Field

from fermpilot._version import __version__
from fermpilot.dynamics.balance.saved import balance_from_dict, balance_to_dict
from fermpilot.dynamics.balance.structure import Balance
from fermpilot.dynamics.batches.columns import Columns
from fermpilot.dynamics.batches.summary import TrainingSummary
from fermpilot.dynamics.migration import from_version_1
from fermpilot.dynamics.narx.structure import Narx
from fermpilot.dynamics.validation.feed_effect import FeedEffect
from fermpilot.dynamics.validation.left_out import FORECAST_COLUMNS, RIVALS
from fermpilot.errors import InputError
from fermpilot.notes import Note, Severity, as_note
from fermpilot.tables.files import PathLike, read_bytes
from fermpilot.tables.outputs import save
from fermpilot.tables.settings import Settings, validated

FORMAT, FORMAT_VERSION = "fermpilot model", 2
MAX_MODEL_MB = 200

_Forecast = tuple[str, str, str, float, float, float, float, float, float | None, float, float | None, float | None]


class _Saved(Settings):
    format: str
    format_version: int
    made_by: str
    structure: Literal["mass_balance", "narx"]
    columns: Columns
    notes: list[tuple[str, Severity, str]]
    feed_effect: FeedEffect
    inflation: dict[str, Annotated[float, Field(ge=1)]]
    summary: TrainingSummary
    fitted: dict[str, Any]
    left_out: list[_Forecast] = Field(min_length=1)


@dataclass(frozen=True, eq=False, repr=False)
class Contents:
    columns: Columns
    structure: Balance | Narx
    summary: TrainingSummary
    feed_effect: FeedEffect
    inflation: Mapping[str, float]  # of each signal's intervals, so that they hold 95% of left-out assays
    left_out: pd.DataFrame  # see `validation.left_out`
    notes: Sequence[str]

    def to_dict(self) -> dict[str, Any]:
        structure = self.structure
        return {
            "format": FORMAT,
            "format_version": FORMAT_VERSION,
            "made_by": f"fermpilot {__version__}",
            "structure": structure.name,
            "columns": asdict(self.columns),
            "notes": [(note.code, note.severity, str(note)) for note in map(as_note, self.notes)],
            "feed_effect": self.feed_effect.model_dump(),
            "inflation": dict(sorted(self.inflation.items())),
            "summary": self.summary.model_dump(),
            "fitted": balance_to_dict(structure) if isinstance(structure, Balance) else structure.to_dict(),
            "left_out": np.where(self.left_out.isna(), None, self.left_out.to_numpy(object)).tolist(),  # type: ignore[call-overload]
        }

    @classmethod
    def from_dict(cls, data: object, source: str) -> Self:
        saved = validated(_Saved, _up_to_date(data, source), source)
        columns, summary, count = saved.columns, saved.summary, len(saved.columns.inputs)
        is_narx = saved.structure == "narx"
        structure = Narx.from_dict(saved.fitted, source) if is_narx else balance_from_dict(saved.fitted, count, source)
        if not (
            structure.measured[0] == columns.output == next(iter(summary.reading_ranges))
            and set(structure.measured) <= set(columns.measured)
            and structure.input_count == count
            and tuple(summary.input_ranges) == columns.inputs
            and structure.start_h == summary.start_h < summary.duration_h
            and summary.duration_h - summary.start_h <= 1000 * min(structure.step_h, summary.step_h)
        ):
            raise InputError(f"{source} is damaged: its columns, summary and fitted parameters do not belong together.")
        left_out = pd.DataFrame(saved.left_out, columns=[*FORECAST_COLUMNS, *RIVALS])
        left_out = left_out.astype(dict.fromkeys(("held", *RIVALS), float))
        notes = [Note(code, text, severity) for code, severity, text in saved.notes]
        return cls(columns, structure, summary, saved.feed_effect, saved.inflation, left_out, notes)


def _up_to_date(data: object, source: str) -> dict[str, Any]:
    if not isinstance(data, dict) or data.get("format") != FORMAT:
        raise InputError(f"{source} is not a model that fermpilot saved.")
    if (version := data.get("format_version")) == 1:
        try:
            return from_version_1(data)
        except (ArithmeticError, AttributeError, LookupError, TypeError, ValueError) as error:
            raise InputError(f"{source} is damaged: {error!r:.80}.") from None
    if version != FORMAT_VERSION:
        raise InputError(
            f"{source} has format version {version!r:.20}, and this fermpilot reads up to version {FORMAT_VERSION}. "
            "Upgrade fermpilot, or identify the model again."
        )
    return data


def write_model(contents: Contents, path: PathLike) -> Path:
    entries = (f"{json.dumps(key)}: {json.dumps(value, allow_nan=False)}" for key, value in contents.to_dict().items())
    return save(path, "{\n" + ",\n".join(entries) + "\n}\n")


def read_model(path: PathLike) -> object:
    content = read_bytes(path, MAX_MODEL_MB)
    try:
        return json.loads(content)
    except (ValueError, RecursionError) as error:
        raise InputError(f"{Path(path).name} is not a saved model, or is cut short: {error}.") from None
