"""A first import map, written from the files alone for the user to edit."""

import json
import os
import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import pandas as pd

from fermpilot.errors import InputError
from fermpilot.tables.display import show_number
from fermpilot.tables.importing import clocks
from fermpilot.tables.importing.exports import Export, read_exports
from fermpilot.tables.importing.vessels import find_vessels

_UNREADABLE = "Left out of the map: "
_PREAMBLE = """\
# An import map. Check the inoculation time, keep the signals that you need, and name them feed, biomass and so on.
# Repeat [[batch]] for each run, with that run's own calibrations. To convert a signal:
#   feed = { column = "Pump A", scale = 3.25, unit = "mL/h" }        # pump %: mL/h for each %
#   feed = { column = "Pump A total", running_total = true }         # a running total, as a rate
#   biomass = { column = "OD600", scale = 0.37, unit = "g/L" }       # OD to dry weight
"""


@dataclass(frozen=True)
class Starter:
    text: str
    columns: pd.DataFrame
    notes: list[str]


@dataclass
class _Source:
    """One vessel's rows of one file."""

    path: Path
    export: Export
    vessel: str | None
    selection: list[str]
    clock: list[str] = field(default_factory=list)
    start: pd.Timestamp | None = None


def starter_map(paths: Sequence[Path], folder: Path) -> Starter:
    """`folder` is where the map will be saved, since its paths are relative to it."""
    sources = [source for path in paths for source in _sources(path)]
    if len({path.resolve().parent for path in paths}) > 1:
        for source in sources:
            source.vessel = " ".join(filter(None, [source.path.resolve().parent.name, source.vessel]))
    orders = {
        clocks.proven_day_first(source.export, column)
        for source in sources
        for column in clocks.timestamp_columns(source.export)[:1]
    } - {None}
    day_first = orders.pop() if len(orders) == 1 else None
    lines = [_PREAMBLE] + ([] if day_first is None else [f"day_first = {str(day_first).lower()}\n"])
    notes = [note for source in sources for note in _choose_clock(source, day_first)]
    columns = [_describe(source) for source in sources]
    for vessel in dict.fromkeys(source.vessel for source in sources):
        members = [index for index, source in enumerate(sources) if source.vessel == vessel]
        name = vessel or (paths[0].stem if len(paths) == 1 else paths[0].resolve().parent.name) or "batch 1"
        lines += ["[[batch]]", f"name = {_quoted(name)}", *_inoculated([sources[index] for index in members]), ""]
        taken = {"batch", "time_h"}
        for index in members:
            lines += _file_lines(sources[index], columns[index], folder, taken)
    listing = pd.concat(columns).drop(columns="usable").drop_duplicates(["file", "column"])
    unreadable = listing["holds"].str.startswith(_UNREADABLE).to_numpy()
    notes += listing["holds"][unreadable].tolist()
    listing.loc[unreadable, "holds"] = "numbers, some unreadable"
    return Starter("\n".join(lines), listing, list(dict.fromkeys(notes)))


def _sources(path: Path) -> list[_Source]:
    exports = read_exports(path)
    sources = []
    for export in exports:
        section = [f"section = {_quoted(export.section)}"] if len(exports) > 1 else []
        clock = [*clocks.timestamp_columns(export), *clocks.elapsed_columns(export)]
        vessels = find_vessels(export, clocks.rough_hours(export, clock[-1]), clock).columns if clock else ()
        if not vessels:
            sources.append(_Source(path, export, export.section if section else None, section))
            continue
        for labels in export.cells[list(vessels)].drop_duplicates().to_dict("records"):
            only = {str(column): label for column, label in labels.items()}
            pairs = ", ".join(f"{_quoted(column)} = {_quoted(label)}" for column, label in only.items())
            name = " ".join(map(str, only.values()))
            sources.append(_Source(path, export.only(only), name, [*section, f"only = {{ {pairs} }}"]))
    return sources


def _choose_clock(source: _Source, day_first: bool | None) -> list[str]:
    """Timestamps where there are any, since a spreadsheet or an instrument less often spoils them."""
    export = source.export
    stamps, elapsed = clocks.timestamp_columns(export), clocks.elapsed_columns(export)
    if elapsed:
        stamps = [column for column in stamps if np.any(clocks.rough_hours(export, column) % 24 > 0)]
    if not stamps:
        if not elapsed:
            source.clock = ['time = ""  # the column of timestamps or of elapsed time']
            return [f"{export.source}: no column looks like a time. Name it in the map."]
        source.clock = [f"time = {_quoted(elapsed[0])}", "inoculated_at = 0  # what this clock read at inoculation"]
        if clocks.stated_unit(export, elapsed[0]):
            return []
        source.clock.append('# time_unit = "h"  # s, min, h or d')
        return [f"{export.source}, column {elapsed[0]}: the file doesn't give its unit. Set time_unit in the map."]
    source.clock = [f"time = {_quoted(stamps[0])}"]
    try:
        times = clocks.timestamps(export, stamps[0], day_first)
    except InputError as error:
        source.clock.append("# day_first = true  # true if 01/02 is 1 February, false if it is 2 January")
        return [str(error)]
    comparisons = [clocks.compare_clocks(export, times, column) for column in elapsed]
    source.start = times.min()
    for other in comparisons:
        if other.true_unit and "inoc" in other.column.casefold():
            since = export.numbers(other.column) * clocks.HOURS_IN[other.true_unit]
            if not np.isnan(since).all():
                source.start = (times - pd.to_timedelta(since, unit="h")).median().round("s")
    if clocks.is_utc(export, stamps[0]):
        source.start = source.start.tz_localize("UTC")
    return [f"{other.problem} The map uses the timestamps." for other in comparisons if other.problem]


def _inoculated(sources: list[_Source]) -> list[str]:
    widest_first = sorted(sources, key=lambda source: -source.export.cells.size)
    for source in widest_first:
        if source.start is not None:
            start = source.start.isoformat(" ", "seconds")
            return [f"inoculated = {start}  # CHECK: this is time zero of {_quoted(source.export.source)}"]
    return ["# inoculated = 2024-03-28 14:05:00  # needed for files with timestamps"]


def _describe(source: _Source) -> pd.DataFrame:
    export = source.export
    times = {*clocks.timestamp_columns(export), *clocks.elapsed_columns(export)}
    rows = []
    for column in export.cells.columns:
        content, usable = ("time", False) if column in times else _content(export, column)
        rows.append((export.source, column, export.unit(column), content, usable))
    return pd.DataFrame(rows, columns=["file", "column", "unit", "holds", "usable"])


def _content(export: Export, column: str) -> tuple[str, bool]:
    if not export.is_numeric(column):
        return "text", False
    try:
        values = pd.Series(export.numbers(column)).dropna()
    except InputError as error:
        return f"{_UNREADABLE}{error}", False
    if values.nunique() < 2:
        return f"always {show_number(values.iloc[0])}" if len(values) else "nothing", False
    return f"{len(values)} values from {show_number(values.min())} to {show_number(values.max())}", True


def _file_lines(source: _Source, columns: pd.DataFrame, folder: Path, taken: set[str]) -> list[str]:
    path, folder = source.path.resolve(), folder.resolve()
    location = Path(os.path.relpath(path, folder)) if path.anchor == folder.anchor else path
    lines = ["[[batch.file]]", f"path = {_quoted(location.as_posix())}", *source.selection, *source.clock]
    lines.append("[batch.file.signals]")
    for column, unit, holds in columns.loc[columns.usable, ["column", "unit", "holds"]].itertuples(index=False):
        name = _signal_name(column)
        while name in taken:
            name += "_2"
        taken.add(name)
        lines.append(f"{name} = {_quoted(column)}  # {holds} {_quoted(unit)[1:-1]}".rstrip())
    return [*lines, ""]


def _signal_name(column: str) -> str:
    """Without the vessel's number, so that the batches of one file share their columns."""
    if vessel := re.match(r"(?:Unit|Bioreactor) (\d+)(?:\.| - )", column):
        column = column[vessel.end() :]
        column = re.sub(rf" ?{vessel[1]}(?=\.|$)", "", column)
    return re.sub(r"[^A-Za-z0-9]+", "_", column).strip("_") or "signal"


def _quoted(value: object) -> str:
    """JSON's strings and numbers are TOML's too."""
    return json.dumps(value, ensure_ascii=False).replace("\x7f", "\\u007f")
