"""The time of each row of a part: by its own clock, or by its sample's entry in a sample log."""

from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace

import numpy as np

from fermpilot._wording import listed
from fermpilot.errors import InputError
from fermpilot.notes import Note
from fermpilot.tables.importing import clocks
from fermpilot.tables.importing.exports import Export, NotInFile, label_key
from fermpilot.tables.importing.map import ImportMap
from fermpilot.tables.importing.parts import FilePart, blank_rows, named_columns
from fermpilot.tables.importing.runs import Roster
from fermpilot.tables.importing.vessels import find_vessels

# A log that starts further than this from the inoculation belongs to another run, or has day and month swapped.
_FURTHEST_START_H = 14 * 24

Timed = tuple[Export, np.ndarray, list[Note]]


class Times:
    def __init__(self, plan: ImportMap, runs: Roster) -> None:
        self._plan, self._runs = plan, runs
        self._sample_logs: dict[str | None, list[FilePart]] = defaultdict(list)
        self._owners: dict[str, dict[str, None]] = defaultdict(dict)
        self._unmixed: Export | None = None

    def add_sample_log(self, part: FilePart, batch: str | None) -> None:
        """A log of no one batch gives its times to all."""
        self._sample_logs[batch].append(part)
        for sample in part.export.rows_by_label(_sample_column(part)) if batch else ():
            self._owners[sample][batch or ""] = None

    def by_owner(self, part: FilePart) -> Iterator[tuple[str | None, FilePart]]:
        """Assays of many runs that name only their sample, sorted by the run whose log has it, if any."""
        column, rows = _sample_column(part), defaultdict[str | None, list[int]](list)
        for sample, found in part.export.rows_by_label(column).items():
            owners = list(self._owners.get(sample, ())) if sample else []
            if len(owners) > 1:
                raise InputError(
                    f"{part.export.place(column, found[0])}: {listed(owners)} each have a sample "
                    f"{part.export.labels(column)[found[0]]!r}. Set batch to the column that says which this is."
                )
            rows[next(iter(owners), None)] += found.tolist()
        for owner, found_rows in rows.items():
            yield owner, replace(part, export=part.export.take(np.sort(found_rows)))

    def of(self, part: FilePart, batch: str) -> Timed:
        """The rows that can be placed, their hours since inoculation, and notes."""
        if not part.file.time:
            self._refuse_mixed(part, part.export, _sample_codes(part), batch)
            return self._by_sample(part, batch)
        return self._by_clock(part, batch)

    def _by_clock(self, part: FilePart, batch: str) -> Timed:
        file, notes = part.file, list[Note]()
        export, column = part.export.clock(file.time)
        if not any(export.labels(column)):
            # In a run sheet, a run that was never induced has no time of induction.
            if all(signal.event == "switch" and not signal.column for signal in part.signals.values()):
                return export, np.full(len(export.cells), np.nan), []
            raise InputError(f"{export.source}, column {column}: it holds no times.")
        if self._unmixed is not part.export:
            self._refuse_mixed(part, export, clocks.rough_hours(export, column), batch)
        day_first = self._plan.day_first if file.day_first is None else file.day_first
        clock = clocks.Clock(column, file.time_unit, day_first, self._plan.time_zone, file.check_clock)
        if not export.is_timestamps(column):
            hours = clocks.hours_from_elapsed(export, clock, self._runs.number(batch, file.inoculated_at))
        elif (inoculated := self._runs.inoculated(batch)) is None:
            raise InputError(
                f"{export.source} has timestamps, so its batch needs 'inoculated', as in 2024-03-28 14:05:00."
            )
        else:
            hours, notes = clocks.hours_from_timestamps(export, clock, inoculated)
        is_log = not any(signal.event for signal in part.signals.values()) and len(hours) > 1
        if (is_log and np.nanmin(np.abs(hours)) > _FURTHEST_START_H) or np.nanmax(hours) < -(not is_log) * 24:
            raise InputError(
                f"{export.source} runs from {np.nanmin(hours):.1f} h to {np.nanmax(hours):.1f} h after the "
                "inoculation. Check the inoculation time, the time's unit, and the order of day and month."
            )
        return export, hours, notes

    def _by_sample(self, part: FilePart, batch: str) -> Timed:
        if not self._sample_logs:
            raise InputError(f"{part.export.source} needs a sample log: a [[file]] with both 'sample' and 'time'.")
        drawn: dict[str, float] = {}
        for log in [*self._sample_logs.get(batch, ()), *self._sample_logs.get(None, ())]:
            column = _sample_column(log)
            for row, (label, hour) in enumerate(zip(log.export.labels(column), self.of(log, batch)[1], strict=True)):
                if label and not np.isnan(hour) and drawn.setdefault(label_key(label), hour) != hour:
                    raise InputError(f"{log.export.place(column, row)}: {label!r} was logged before, at another time.")
        export = part.export
        labels = export.labels(_sample_column(part))
        hours = np.array([drawn.get(label_key(label), np.nan) for label in labels])
        unknown = np.isnan(hours) & (labels != "") & ~export.cells.index.isin(blank_rows(export, part.file))
        notes = unlogged(replace(part, export=export.take(np.flatnonzero(unknown))))
        return export.take(np.flatnonzero(~unknown)), hours[~unknown], notes

    def _refuse_mixed(self, part: FilePart, export: Export, hours: np.ndarray, batch: str) -> None:
        file, used = part.file, set()
        if file.batch is not None:
            return
        for name in named_columns(file):
            with suppress(NotInFile):
                used.add(export.column(name) if "{" not in name else name)
        vessels = find_vessels(export, hours, used)
        for column in (*vessels.columns, *vessels.rivals):
            values = sorted(set(export.labels(column)))
            raise InputError(
                f"{export.source} mixes rows with {column} = {listed(values)}. Set batch = {column!r} for a batch of "
                f"each, or take one, as in only = {{ {column!r} = {values[0]!r} }}. "
                f"If all are of {batch}, set batch = false."
            )
        # The vessels of a wide table share their rows.
        self._unmixed = part.export


def unlogged(part: FilePart) -> list[Note]:
    export = part.export
    samples = export.labels(_sample_column(part))[~export.cells.index.isin(blank_rows(export, part.file))]
    if not any(samples):
        return []
    text = f"{export.source}: no sample log gives a time for {listed(dict.fromkeys(samples))}. They were left out."
    return [Note("unlogged-samples", text, "check")]


def _sample_column(part: FilePart) -> str:
    return part.export.column(part.file.sample or "")


def _sample_codes(part: FilePart) -> np.ndarray:
    return np.unique(part.export.labels(_sample_column(part)), return_inverse=True)[1].astype(float)
