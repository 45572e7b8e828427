"""What happened in a set of batches: the findings first, then every signal and rate overlaid."""

import re
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from fermpilot._wording import series
from fermpilot.analysis.rates import RATES
from fermpilot.analysis.result import Analysis
from fermpilot.report.charts import COLOURS, GREY, Trace, axis_title, band, figure, line, plain, points
from fermpilot.report.page import Block, Chart, Facts, Notes, Report, Section, Table
from fermpilot.tables.display import show_number
from fermpilot.tables.units import join_unit

_TIME = "Time (h)"
_MOST_NAMED = 2 * len(COLOURS)  # batches that a legend can tell apart, by colour and dash
_MOST_LEVELS = 6  # of a numeric condition, for each to get a colour of its own
_SHOWN = {
    "max_growth_rate": "Highest growth rate",
    "max_biomass": "Highest biomass",
    "max_titer": "Titer",
    "max_titer_h": "Peaked at (h)",
    "final_titer": "Last titer",
    "productivity": "Productivity",
    "biomass_yield": "Biomass yield",
    "product_yield": "Product yield",
}
_FOUND = ("overfed", "product_lost", "departs", "departs_otherwise", "none_departs", "running_inside")


def analysis_report(result: Analysis) -> Report:
    summary, styles = result.summary, _styles(result)
    found = [note for note in result.notes if note.code in _FOUND]
    rest = [note for note in result.notes if note.code not in _FOUND]
    sections = [Section("What happened", [Facts(headlines(result)), *[Notes(some) for some in (found, rest) if some]])]
    tables = [Table(shown_table(result, summary), "Titers are the highest assays. In brackets are 95% intervals.")]
    if result.by:
        tables.append(Table(shown_table(result, result.groups), "Means, ± the SD between the batches of a group."))
    sections.append(Section("The batches", tables))
    culture = [name for name in result.curves if name in result.columns.assayed]
    sections.append(Section("Assays", [*_band_text(result), *(_overlay(result, name, styles) for name in culture)]))
    rates = [name for name in RATES if result.rates[name].notna().any()]
    about = "Per unit of biomass, and corrected for dilution and sampling. "
    about += "Shading is a 95% interval." if len(summary) <= 3 else "Click a batch in a legend twice to see it alone."
    about += " Shading is the running batch's 95% interval." * (len(summary) > 3 and bool(result.running))
    sections.append(Section("Specific rates", [about, *(_rate_chart(result, name, styles) for name in rates)]))
    if others := [_overlay(result, name, styles) for name in result.curves if name not in culture]:
        sections.append(Section("Feeds and other signals", others))
    if len(result.phases) > len(summary):
        about = "Each is named by the feeds that run in it and the conditions that are switched on."
        sections.append(Section("Phases", [Table(shown_table(result, result.phases))], len(summary) > 3, about))
    if len(result.departures):
        table = result.departures.rename(columns=lambda name: name.replace("_h", " (h)").capitalize()).map(_rounded)
        sections.append(Section("Departures", [Table(table)], True, "Each signal's first stretch outside its band."))
    return Report("Batch analysis", sections, "1 batch" if len(summary) == 1 else f"{len(summary)} batches")


def headlines(result: Analysis) -> list[tuple[str, str, str]]:
    """The best batch by each main figure."""
    facts, rows = [], result.summary.set_index("batch")
    for name in ("max_titer", "productivity", "max_biomass", "max_growth_rate", "biomass_yield"):
        if name not in rows or not len(values := rows[name].dropna()):
            continue
        best, label = str(values.idxmax()), _SHOWN[name]
        detail = f"at {rows[f'{name}_h'][best]:.3g} h" if f"{name}_h" in rows else "over the batch"
        if len(rows) > 1:
            label = label if label.startswith("Highest") else f"Highest {label.lower()}"
            detail = f"{best}, {detail}; the median is {show_number(_rounded(values.median()), 3)}"
        facts.append((label, f"{show_number(_rounded(values[best]), 3)} {result.units[name]}".strip(), detail))
    return facts[:4]


def shown_table(result: Analysis, table: pd.DataFrame) -> pd.DataFrame:
    """The main columns of the summary, the phases or the groups, rounded and headed in words."""
    varied = [name for name in result.columns.conditions if result.summary[name].nunique() > 1 or name == result.by]
    labels = {name: name for name in ("batch", "phase", *varied, "batches")}
    labels |= {"start_h": "From (h)", "end_h": "To (h)"} if "phase" in table else {}
    labels |= _SHOWN | {f"total_{name}": f"Total {name}" for name in result.columns.feeds}
    shown = {}
    for name in filter(table.__contains__, labels):
        cells = table[name].map(_rounded)
        if f"{name}_sd" in table:
            cells = _text(cells) + (" ± " + _text(table[f"{name}_sd"], 2)).where(table[f"{name}_sd"].notna(), "")
        elif name.endswith("_yield"):
            ends = " (" + _text(table[f"{name}_low"], 2) + " to " + _text(table[f"{name}_high"], 2) + ")"
            cells = _text(cells) + ends.where(cells.notna(), "")
        shown[join_unit(labels[name], result.units.get(name))] = cells
    return pd.DataFrame(shown)


def _text(values: pd.Series, digits: int = 3) -> pd.Series:
    return values.map(lambda value: show_number(float(f"{value:.{digits}g}"))).astype(str)


def _rounded(cell: Any) -> Any:
    return float(f"{cell:.3g}") if isinstance(cell, float) else cell


def _band_text(result: Analysis) -> list[Block]:
    text = "Dots are assays, and lines are the smoothed course."
    if result.bands:
        source = f"the good batches ({series(result.good)})" if result.good else "the bulk of the batches"
        text += f" The grey band is where a batch like {source} should stay. A cross marks where one leaves it."
    return [text]


def _styles(result: Analysis) -> dict[str, Trace]:
    """By batch: the colour, and the entry in the legend."""
    summary, styles = result.summary.set_index("batch"), {}
    groups = summary[result.by] if result.by else None
    if groups is not None and groups.dtype.kind == "f" and groups.nunique() > _MOST_LEVELS:
        groups = pd.cut(groups, 3, precision=1)
    levels = [] if groups is None else sorted(groups.unique())
    named = summary.index if len(summary) <= _MOST_NAMED else result.departures["batch"].unique()[: len(COLOURS)]
    for batch in summary.index:
        if batch in result.running:
            label, stroke = batch, {"color": "black", "width": 3.5}
        elif groups is not None or batch in named:
            number = list(named).index(batch) if groups is None else levels.index(groups[batch])
            label = batch if groups is None else f"{result.by} {groups[batch]}"
            stroke = {"color": COLOURS[number % len(COLOURS)], "dash": "solid" if number < len(COLOURS) else "dot"}
        else:
            label, stroke = "other batches", {"color": GREY, "width": 0.7}
        styles[batch] = {"legendgroup": plain(label), "line": {"width": 1.6} | stroke}
    return styles


def _line(times: np.ndarray, values: np.ndarray, batch: str, style: Trace, traces: list[Trace]) -> Trace:
    """The first line of its group stands for it in the legend."""
    is_first = not any(trace.get("legendgroup") == style["legendgroup"] for trace in traces)
    hover = f"{plain(batch)}: %{{y:.3g}} at %{{x:.3g}} h<extra></extra>"
    return line(times, values, "", **style, showlegend=is_first, hovertemplate=hover) | {"name": style["legendgroup"]}


def _overlay(result: Analysis, signal: str, styles: Mapping[str, Trace]) -> Chart:
    traces: list[Trace] = []
    if signal in result.bands:
        times, centre, half = result.bands[signal]
        lowest = min(0.0, *(curve.readings.values.min() for curve in result.curves[signal].values()))
        traces.append(band(times, np.maximum(centre - half, lowest), centre + half, "", GREY))
    left = result.departures[result.departures["signal"] == signal].set_index("batch")["from_h"]
    for batch, (readings, course) in result.curves[signal].items():
        style = styles[batch]
        dots: Trace = {"colour": style["line"]["color"], "legendgroup": style["legendgroup"], "name": ""}
        traces.append(_line(*course, batch, style, traces))
        if signal in result.columns.assayed and style["line"]["width"] > 1:
            traces.append(points(*readings, **dots, marker={"size": 5}, text=plain(batch), hoverinfo="x+y+text"))
        if batch in left:
            cross = {"symbol": "x", "size": 11, "line": {"color": "white", "width": 1}}
            where = [left[batch]], [np.interp(left[batch], *readings)]
            traces.append(points(*where, **dots, marker=cross, text=plain(f"{batch} departs"), hoverinfo="x+text"))
    return _chart(result, traces, signal, re.sub("^total_", "Total ", signal))


def _rate_chart(result: Analysis, rate: str, styles: Mapping[str, Trace]) -> Chart:
    traces: list[Trace] = []
    for batch, rows in result.rates.dropna(subset=rate).groupby("batch", sort=False):
        style, times = styles[str(batch)], rows["time_h"].to_numpy()
        traces.append(_line(times, rows[rate].to_numpy(), str(batch), style, traces))
        if len(styles) <= 3 or batch in result.running:
            ends = rows[f"{rate}_low"], rows[f"{rate}_high"]
            traces.append(band(times, *ends, "", style["line"]["color"], legendgroup=style["legendgroup"]))
    return _chart(result, traces, rate, rate.replace("_", " ").capitalize())


def _chart(result: Analysis, traces: list[Trace], name: str, title: str) -> Chart:
    layout = {"showlegend": len(result.summary) > 1, "legend": {"font": {"size": 11}}, "height": 360}
    return Chart(figure(traces, _TIME, axis_title(title, result.units.get(name)), **layout), name=name)
