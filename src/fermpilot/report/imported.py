"""What an import understood, drawn so that a wrong clock or calibration shows at a glance."""

import numpy as np
import pandas as pd

from fermpilot.report.charts import COLOURS, Trace, axis_title, figure, line, points
from fermpilot.report.page import Chart, Notes, Report, Section, Table
from fermpilot.tables.importing.join import Imported
from fermpilot.tables.units import join_unit

_MOST_POINTS = 9000
_FEW_READINGS = 80


def import_report(imported: Imported) -> Report:
    batches = {str(name): batch for name, batch in imported.batches.groupby("batch", sort=False)}
    # A value of the run sheet is in its table, and a chart of one dot for each batch would add nothing.
    drawn = [signal for signal in imported.units if imported.batches.time_h[imported.batches[signal].notna()].any()]
    sections = [Section("To check", [Notes(imported.notes)])] if imported.notes else []
    sections.append(Section("Signals", [_chart(imported, batches, signal) for signal in drawn]))
    if len(imported.runs.columns) > 1:
        runs = imported.runs.rename(columns=lambda name: join_unit(name, imported.units.get(name)))
        sections.append(Section("The runs", [Table(runs)]))
    sections.append(Section("Where each came from", [Table(imported.understood)]))
    count = "1 batch" if len(batches) == 1 else f"{len(batches)} batches"
    return Report("Imported batches", sections, f"{count}, {len(imported.batches):,} rows")


def _chart(imported: Imported, batches: dict[str, pd.DataFrame], signal: str) -> Chart:
    event, most = imported.events.get(signal), max(_MOST_POINTS // max(len(batches), 6), 2 * _FEW_READINGS)
    traces = [
        _trace(name, batch, signal, COLOURS[number % len(COLOURS)], event, most)
        for number, (name, batch) in enumerate(batches.items())
        if batch[signal].notna().any()
    ]
    title = axis_title(signal, imported.units[signal])
    # Once the colours repeat, a legend names nothing. Pointing at a line still does.
    layout = {"height": 280, "showlegend": len(batches) <= len(COLOURS)}
    amounts = {"yaxis": {"rangemode": "tozero"}} if event else {}
    return Chart(figure(traces, "Time since inoculation (h)", title, **layout, **amounts))


def _trace(name: str, batch: pd.DataFrame, signal: str, colour: str, event: str | None, most_points: int) -> Trace:
    readings = batch[["time_h", signal]].dropna().reset_index(drop=True)
    if event == "switch":
        hours, levels = [*readings.time_h, batch.time_h.max()], [*readings[signal], readings[signal].iloc[-1]]
        return line(hours, levels, name, colour, line={"shape": "hv"})
    if event or len(readings) <= _FEW_READINGS:
        return points(readings.time_h, readings[signal], name, colour)
    # The extremes of each stretch are kept, so that a one-minute spike still shows.
    stretches = readings[signal].groupby(np.arange(len(readings)) * (most_points // 2) // len(readings))
    shown = readings.loc[np.union1d(stretches.idxmin(), stretches.idxmax())]
    return line(shown.time_h, shown[signal], name, colour, line={"width": 1.5})
