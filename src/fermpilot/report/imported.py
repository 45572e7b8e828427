"""What an import understood, drawn so that a wrong clock or calibration shows at a glance."""

import numpy as np
import pandas as pd

from fermpilot.report.charts import COLOURS, Trace, axis_title, figure, line, points
from fermpilot.report.page import Chart, Notes, Report, Section, Table
from fermpilot.tables.importing.join import Imported

_MOST_POINTS = 1500
_FEW_READINGS = 80


def import_report(imported: Imported) -> Report:
    batches = list(imported.batches.groupby("batch", sort=False))
    charts = [
        Chart(
            figure(
                [_trace(str(name), batch, signal, number) for number, (name, batch) in enumerate(batches)],
                "Time since inoculation (h)",
                axis_title(signal, unit),
                height=280,
            )
        )
        for signal, unit in imported.units.items()
    ]
    sections = [Section("To check", [Notes(imported.notes)])] if imported.notes else []
    sections += [Section("Signals", charts), Section("Where each came from", [Table(imported.understood)])]
    return Report("Imported batches", sections, f"{len(batches)} batch(es), {len(imported.batches):,} rows")


def _trace(name: str, batch: pd.DataFrame, signal: str, number: int) -> Trace:
    readings = batch[["time_h", signal]].dropna().reset_index(drop=True)
    colour = COLOURS[number % len(COLOURS)]
    if len(readings) <= _FEW_READINGS:
        return points(readings.time_h, readings[signal], name, colour)
    # The extremes of each stretch are kept, so that a one-minute spike still shows.
    stretches = readings[signal].groupby(np.arange(len(readings)) * (_MOST_POINTS // 2) // len(readings))
    shown = readings.loc[np.union1d(stretches.idxmin(), stretches.idxmax())]
    return line(shown.time_h, shown[signal], name, colour, line={"width": 1.5})
