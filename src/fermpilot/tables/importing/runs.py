"""Which runs there are, and what the map and the run sheet say of each."""

import math
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path

import numpy as np
import pandas as pd

from fermpilot._wording import listed
from fermpilot.errors import InputError
from fermpilot.tables.columns import KEEP_WORDS, role_column
from fermpilot.tables.importing import clocks
from fermpilot.tables.importing.exports import Export, label_key
from fermpilot.tables.importing.layouts import choose_section, read_exports
from fermpilot.tables.importing.map import ImportMap, Scaled
from fermpilot.tables.reading.clock import has_time_zone, parse_times


class Roster:
    """With a run sheet, its rows are the runs. Without one, every name that the files give is a run."""

    def __init__(self, plan: ImportMap, folder: Path) -> None:
        self._plan = plan
        self._skipped = {label_key(name) for name in plan.skip}
        self._stated = {label_key(name): moment for name, moment in plan.inoculations.items()}
        self._own = {batch.name: batch.inoculated for batch in plan.batch}
        self._aliases: dict[tuple[str, ...], dict[str, str]] = {}
        self.sheet: Export | None = None
        self.rows: dict[str, Export] = {}
        self.unlisted: dict[str, None] = {}
        if plan.runs:
            self.sheet = choose_section(read_exports(folder / plan.runs.path), plan.runs.section)
            self.rows = self._by_label(plan.runs.name)
            if marks := role_column(self.sheet.head, "exclude"):
                kept = {name: row.labels(marks)[0].casefold() in KEEP_WORDS for name, row in self.rows.items()}
                self._skipped |= {label_key(name) for name in kept if not kept[name]}
        self.names = [name for name in self.rows | self._own if label_key(name) not in self._skipped]
        self._named = {label_key(name): name for name in self.names}

    def find(self, label: str, known_as: tuple[str, ...] = ()) -> str | None:
        """The run that a file calls `label`, or None if it is to be left out."""
        key = label_key(label)
        if known_as and key not in self._skipped:
            if known_as not in self._aliases:
                names = {row.rows[0]: name for name, row in self.rows.items()}
                rows = self._by_label(known_as).items()
                self._aliases[known_as] = {label_key(alias): names.get(row.rows[0], "") for alias, row in rows}
            key = label_key(self._aliases[known_as].get(key, label))
        if key in self._skipped:
            return None
        if key not in self._named and self.sheet is not None:
            self.unlisted[label] = None
        elif key not in self._named:
            self._named[key] = label
            self.names.append(label)
        return self._named.get(key)

    def inoculated(self, name: str) -> pd.Timestamp | None:
        stated = self._own.get(name) or self._stated.get(label_key(name))
        moment = stated or self._inoculations.get(name) or self._plan.inoculated
        if not isinstance(moment, str):
            return pd.Timestamp(moment) if moment else None
        typed = pd.DataFrame({"inoculated": [moment]})
        typed.attrs["source"] = "The map"
        time = parse_times(typed, "inoculated", self._plan.day_first).iloc[0]
        return time.tz_localize("UTC") if has_time_zone(typed.inoculated) else time

    def number(self, name: str, value: float | str) -> float:
        """`value` itself, or this run's number in the sheet's column of that name."""
        if not isinstance(value, str):
            return value
        if name not in self.rows:
            raise InputError(f"{value!r} is no number, and there is no row of a run sheet, [runs], to look it up in.")
        row = self.rows[name]
        try:
            column = row.column(value)
        except InputError as error:  # No other run's file can make up for it.
            raise InputError(str(error)) from None
        if np.isnan(number := row.numbers(column)[0]):
            raise InputError(f"{row.place(column, 0)}: the map needs this number, but the cell is blank.")
        return float(number)

    def calibration(self, name: str, signal: Scaled) -> tuple[float, float]:
        """The scale and the offset."""
        if (scale := math.prod(self.number(name, factor) for factor in signal.scale)) == 0:
            raise InputError(f"the scale {listed(signal.scale)} comes to 0, which would erase the signal.")
        return scale, self.number(name, signal.offset)

    def _by_label(self, columns: Sequence[str]) -> dict[str, Export]:
        if self.sheet is None:
            raise InputError(f"known_as names {listed(columns)}, but the map has no run sheet, [runs].")
        rows = {label: row for label, row in self.sheet.split(self.sheet.joined_labels(columns)).items() if label}
        for label, row in rows.items():
            if len(row.rows) > 1:
                raise InputError(f"{row.place(columns[0], 1)}: {label!r} has a row above too, so it names no one run.")
        return rows

    @cached_property
    def _inoculations(self) -> dict[str, pd.Timestamp]:
        runs, sheet = self._plan.runs, self.sheet
        if runs is None or sheet is None or not runs.inoculated:
            return {}
        column = sheet.clock(runs.inoculated)
        times = clocks.timestamps(sheet, column, self._plan.day_first if runs.day_first is None else runs.day_first)
        undated = ~sheet.stamps(column)[column].str.contains(":", na=True)
        # A workbook stores a bare date as its midnight.
        if undated.any() or (sheet.delimiter is None and clocks.is_date_only(times)):
            raise InputError(
                f"{sheet.place(column, int(undated.argmax()))}: an inoculation needs its time of day. If that has a "
                f"column of its own, name both, as in inoculated = [{runs.inoculated[0]!r}, 'Time']."
            )
        times = times.dt.tz_localize("UTC") if clocks.is_utc(sheet, column) else times
        return {name: time for name, row in self.rows.items() if pd.notna(time := times[row.rows[0]])}
