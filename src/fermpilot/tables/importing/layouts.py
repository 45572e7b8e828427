"""Reading the layouts that instruments write."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from fermpilot._wording import listed
from fermpilot.errors import InputError
from fermpilot.tables.columns import name_key
from fermpilot.tables.files import PathLike, decode, read_bytes
from fermpilot.tables.importing.exports import SPREADSHEET_DAY_ZERO, Export
from fermpilot.tables.reading.grid import Cell, Grid, read_grids, text_grid
from fermpilot.tables.reading.layout import Layout, find_layout, is_number
from fermpilot.tables.reading.reader import Header, body_columns, distinct_headers, empty_table, layout_headers
from fermpilot.tables.reading.values import cell_text
from fermpilot.tables.units import split_unit, unit_in_cell

_DASGIP_TRACK = re.compile(r'^"\[(TrackData\d+)\]"\s*?\n(.*?)(?=^"\[|\Z)', re.MULTILINE | re.DOTALL)


def read_exports(path: PathLike) -> list[Export]:
    """A file's tables: one for each vessel of a DASGIP export or sheet of a workbook, and otherwise just one."""
    data = read_bytes(path)
    if data.lstrip(b"\xef\xbb\xbf").startswith(b'"[Info]"'):
        return _dasgip(decode(data, Path(path).name), Path(path).name)
    exports = []
    for grid in read_grids(path):
        if any(any(map(is_number, row)) for row in grid.rows[:100]):
            exports.append(_mfcs(grid) or _plain(find_layout(grid)))
        elif sum(len(row) > 1 for row in grid.rows[:100]) > 1:
            with suppress(InputError):  # A sample log may hold only names and timestamps, but so do remarks.
                exports.append(_plain(find_layout(grid)))
    if not exports:
        raise InputError(f"{Path(path).name} holds no table.")
    return exports


def choose_section(exports: list[Export], section: str | None) -> Export:
    if section is None:
        chosen = [export for export in exports if export.has_numbers] or exports
    else:
        chosen = [export for export in exports if name_key(export.section) == name_key(section)]
    if len(chosen) != 1:
        sections = listed(export.section for export in exports if export.section) or "none"
        wrong = "needs a 'section'" if section is None else f"has no section {section!r}"
        raise InputError(f"{exports[0].source} {wrong}. Its sections: {sections}.")
    return chosen[0]


def _export(layout: Layout, headers: Mapping[int, Header], columns: Sequence[Sequence[Cell]]) -> Export:
    grid, units = layout.grid, dict(headers.values())
    head = pd.DataFrame(columns=list(units))
    head.attrs = empty_table(grid.source, [grid.row_numbers[position] for position in layout.body]).attrs
    head.attrs["units"] = units
    cells = {name: np.array(columns[position], object) for position, (name, _) in headers.items()}
    return Export(head, cells, np.arange(len(layout.body)), grid.delimiter, grid.sheet)


def _plain(layout: Layout) -> Export:
    columns = body_columns(layout)
    last = len(layout.grid.rows[layout.header]) - 1
    # BlueSens writes an empty field before the last value, and none before the last name.
    if len(columns) == last + 2 and not any(columns[last]) and all(map(is_number, columns[-1][:20])):
        del columns[last]
    headers = layout_headers(layout, columns)
    # Sartorius ambr counts its Time in hours, and doesn't say so.
    if headers.get(0) == ("Time", "") and re.match(r"Bioreactor \d+ - ", headers.get(1, ("",))[0]):
        headers[0] = ("Time", "h")
    return _export(layout, headers, columns)


def _mfcs(grid: Grid) -> Export | None:
    """Sartorius MFCS: a row of tags that repeat, a row of kinds (Value, Setpoint ...) and a row of units."""
    top = next((position for position, row in enumerate(grid.rows[:20]) if "PDatTime" in row), None)
    if top is None or "Value" not in (*grid.rows[top + 1 :], ())[0]:
        return None
    clock = grid.rows[top].index("PDatTime")
    fewest = min(clock + 3, len(grid.rows[top]) - 1)
    # A logged row has a time and readings. Rows of remarks and of side calculations lack one or the other.
    body = [
        position
        for position, row in enumerate(grid.rows)
        if position > top and len(row) > fewest and str(row[clock])[:1].isdigit()
    ]
    if not body:
        raise InputError(f"{grid.source} has no logged rows.")
    layout = Layout(grid, top, None, body)
    columns = body_columns(layout)
    heading = [layout.padded(position, len(columns)) for position in range(top, body[0])]
    repeats = Counter(heading[0])
    headers = {}
    for position in range(len(columns)):
        tag, kind, unit, *rest = [cell_text(row[position]) for row in heading] + ["", ""]
        if tag:
            unit = "" if position == clock else unit_in_cell(unit) or unit
            headers[position] = (f"{tag} {kind}" if repeats[tag] > 1 else tag, unit)
        elif added_by_user := next((name for name in rest if name), None):
            headers[position] = split_unit(added_by_user)
    return _export(
        layout, dict(zip(headers, distinct_headers(list(headers.values()), grid.source), strict=True)), columns
    )


def _dasgip(text: str, source: str) -> list[Export]:
    """Eppendorf DASGIP: a section for each vessel, with durations in days or as dates counted from 1899."""
    exports = []
    for track in _DASGIP_TRACK.finditer(text):
        grid = text_grid(track[2], source, first_row=text.count("\n", 0, track.start(2)) + 1)
        export = _plain(Layout(replace(grid, sheet=track[1]), 0, None, list(range(1, len(grid.rows)))))
        units = export.head.attrs["units"]
        units["Duration"] = "d"
        for name in (name for name in export.columns if "Inoculation Time" in name):
            since = pd.to_datetime(export.cells[name], format="ISO8601", errors="coerce") - SPREADSHEET_DAY_ZERO
            hours = pd.Series(since / pd.Timedelta(hours=1))
            export.cells[name], units[name] = hours.astype(object).where(hours > 0, "").to_numpy(), "h"
        exports.append(export)
    if not exports:
        raise InputError(f"{source} looks like a DASGIP export, but has no [TrackData1] section.")
    return exports
