"""One fermenter's files, as `fermpilot import`, `analyze`, `identify`, `plan`, `simulate` and `advise` take them."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any

import pandas as pd

from fermpilot.app.notices import tell
from fermpilot.app.workspace import keep_exports, keep_upload, read_json, update_json, version
from fermpilot.dynamics.model import Model, load_model
from fermpilot.tables.batches import is_batches_table, with_batches, with_names
from fermpilot.tables.columns import reading_notes
from fermpilot.tables.editing import save_for_editing
from fermpilot.tables.reading.reader import read_table


@dataclass(frozen=True)
class FermenterFolder:
    path: Path

    @property
    def name(self) -> str:
        return self.path.name

    @property
    def batches(self) -> Path:
        return self.path / "batches.csv"

    @property
    def model(self) -> Path:
        return self.path / "model.json"

    @property
    def plan(self) -> Path:
        return self.path / "plan.csv"

    @property
    def schedule(self) -> Path:
        return self.path / "schedule.csv"

    @property
    def running(self) -> Path:
        return self.path / "running.csv"

    @property
    def form(self) -> Path:
        """What was typed into the pages' boxes, which on the command line are options."""
        return self.path / "form.json"

    @property
    def mapping(self) -> Path:
        """What was chosen for the exports' columns. Under "exports", the folder that is waiting to be imported."""
        return self.path / "mapping.json"

    def typed(self, *starts: str) -> dict[str, Any]:
        """The boxes that are filled in, and whose keys start so."""
        return {key: value for key, value in read_json(self.form).items() if key.startswith(starts) and value}

    def remember(self, **values: Any) -> None:
        update_json(self.form, values)

    def read_model(self) -> Model:
        return _model(self.model, version(self.model))

    def read_batches(self) -> pd.DataFrame:
        return _batches(self.batches, version(self.batches))

    def receive(self, files: Mapping[str, bytes]) -> pd.DataFrame | Path:
        """A batches table as it reads, or else the folder in which the files are kept as exports."""
        name, content = next(iter(files.items()))
        if len(files) > 1 or not is_batches_table(upload := keep_upload(self.path, name, content)):
            return keep_exports(self.path, files)
        table = read_table(upload)
        tell(reading_notes(table))
        return with_names(table, Path(name).stem)

    def add(self, more: pd.DataFrame | Path) -> None:
        """What `receive` gave. A batch replaces its namesake."""
        if isinstance(more, Path):
            update_json(self.mapping, {"exports": more.relative_to(self.path).as_posix()})
        else:
            save_for_editing(with_batches(self.read_batches(), more) if self.batches.exists() else more, self.batches)


@lru_cache(maxsize=4)
def _model(path: Path, _version: object) -> Model:
    return load_model(path)


@lru_cache(maxsize=2)
def _batches(path: Path, _version: object) -> pd.DataFrame:
    return with_names(read_table(path), "1")
