"""What `analyze` returns."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import pandas as pd

from fermpilot.analysis.bands import Band, Curve
from fermpilot.dynamics.batches.columns import Columns
from fermpilot.notes import Note
from fermpilot.tables.files import PathLike
from fermpilot.tables.writer import write_workbook


@dataclass(frozen=True, eq=False)
class Analysis:
    """Intervals hold 95%. `units` has those of the tables' columns and of the signals, where they are known."""

    summary: pd.DataFrame  # a row for each batch
    phases: pd.DataFrame = field(repr=False)  # a row for each phase of each batch
    rates: pd.DataFrame = field(repr=False)  # a row for each time in each batch
    departures: pd.DataFrame = field(repr=False)  # a row for each batch and signal that leaves its band
    notes: Sequence[Note]
    columns: Columns = field(repr=False)
    units: Mapping[str, str] = field(repr=False)
    curves: Mapping[str, Mapping[str, Curve]] = field(repr=False)  # by signal, and then by batch
    bands: Mapping[str, Band] = field(repr=False)  # by signal
    good: Sequence[str] = ()
    running: Sequence[str] = ()
    by: str | None = None  # the column of `summary` that groups the batches

    @property
    def groups(self) -> pd.DataFrame:
        """The mean and the SD of the main figures over each group's finished batches."""
        if self.by is None:
            return pd.DataFrame()
        names = ("max_growth_rate", "max_biomass", "max_titer", "productivity", "biomass_yield", "product_yield")
        groups = self.summary[~self.summary["batch"].isin(self.running)].groupby(self.by)
        table = {"batches": groups.size()}
        for name in filter(self.summary.__contains__, names):
            table |= {name: groups[name].mean(), f"{name}_sd": groups[name].std()}
        return pd.DataFrame(table).reset_index()

    def save(self, path: PathLike) -> Path:
        """Write all tables as one xlsx workbook."""
        tables = {name: getattr(self, name) for name in ("summary", "phases", "groups", "departures", "rates")}
        tables["notes"] = pd.DataFrame({"note": [note.label + note for note in self.notes]})
        sheets = {name: table.dropna(axis=1, how="all") for name, table in tables.items() if len(table)}
        return write_workbook(sheets, path, self.units)

    def report(self, path: PathLike) -> Path:
        """Write the report as one HTML file."""
        from fermpilot.report.analysis import analysis_report

        return analysis_report(self).write(path)
