"""One fermenter's files, as `fermpilot import`, `analyze`, `identify`, `plan`, `simulate` and `advise` take them."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import pandas as pd

from fermpilot.app.cells import Kind
from fermpilot.app.frame import link_to
from fermpilot.app.notices import tell
from fermpilot.app.saved import cached, read_json, update_json
from fermpilot.app.workspace import keep_exports, keep_upload
from fermpilot.dynamics.model import Model, load_model
from fermpilot.tables.batches import is_batches_table, with_batches, with_names
from fermpilot.tables.columns import reading_notes
from fermpilot.tables.editing import save_for_editing
from fermpilot.tables.reading.reader import read_table


class FermenterFolder:
    def __init__(self, path: Path) -> None:
        self.path, self.name = path, path.name
        self.batches, self.running = path / "batches.csv", path / "running.csv"
        self.model, self.plan, self.schedule = path / "model.json", path / "plan.csv", path / "schedule.csv"
        self.form = path / "form.json"  # the boxes that are options on the command line
        self.mapping = path / "mapping.json"  # the choices for the exports' columns, and the folder that awaits import

    def link(self, tab: str) -> str:
        return link_to("fermenter", self.name, tab)

    def typed(self, *starts: str) -> dict[str, Any]:
        """The boxes that are filled in, and whose keys start so."""
        return {key: value for key, value in read_json(self.form).items() if key.startswith(starts) and value}

    def remember(self, **values: Any) -> None:
        update_json(self.form, values)

    def read_model(self) -> Model:
        return cached(load_model, self.model)

    def read_batches(self) -> pd.DataFrame:
        return cached(_named_batches, self.batches)

    def kinds(self) -> dict[str, Kind]:
        """For a grid: the columns that hold no numbers."""
        return dict.fromkeys(self.read_model().columns.categories, str)

    def read_upload(self, name: str, content: bytes) -> pd.DataFrame:
        table = read_table(keep_upload(self.path, name, content))
        tell(reading_notes(table))
        return table

    def receive(self, files: Mapping[str, bytes]) -> pd.DataFrame | Path:
        """A batches table as it reads, or else the folder in which the files are kept as exports."""
        name, content = next(iter(files.items()))
        if len(files) > 1 or not is_batches_table(keep_upload(self.path, name, content)):
            return keep_exports(self.path, files)
        return with_names(self.read_upload(name, content), Path(name).stem)

    def add(self, more: pd.DataFrame | Path) -> None:
        """What `receive` gave. A batch replaces its namesake."""
        if isinstance(more, Path):
            update_json(self.mapping, {"exports": more.relative_to(self.path).as_posix()})
        else:
            save_for_editing(with_batches(self.read_batches(), more) if self.batches.exists() else more, self.batches)


def _named_batches(path: Path) -> pd.DataFrame:
    return with_names(read_table(path), "1")
