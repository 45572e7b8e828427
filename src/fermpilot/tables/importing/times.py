"""The hours since inoculation of a part's rows: by its own clock, or by each sample's entry in a sample log."""

from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace

import numpy as np
import pandas as pd

from fermpilot._wording import listed
from fermpilot.errors import InputError
from fermpilot.notes import Note
from fermpilot.tables.importing import clocks
from fermpilot.tables.importing.exports import Export, label_key
from fermpilot.tables.importing.map import ImportMap, TimeUnit
from fermpilot.tables.importing.parts import FilePart
from fermpilot.tables.importing.runs import Roster

# A log that starts further than this from the inoculation belongs to another run, or has day and month swapped.
_FURTHEST_START_H = 14 * 24
_ASK_FOR_ZONE = "Give the lab's zone at the top of the map, as in time_zone = 'Europe/Berlin'"


class SampleLog:
    """When each sample of each batch was drawn."""

    def __init__(self) -> None:
        self._drawn: dict[str, dict[str, float]] = defaultdict(dict)

    def add(self, part: FilePart, batch: str, hours: np.ndarray) -> None:
        for row, (sample, hour) in enumerate(zip(part.samples, hours, strict=True)):
            if sample and not np.isnan(hour) and self._drawn[label_key(sample)].setdefault(batch, hour) != hour:
                place = part.export.place(part.file.sample, row)
                raise InputError(f"{place}: {sample!r} was logged before, at another time.")

    def by_owner(self, part: FilePart) -> Iterator[tuple[str, FilePart]]:
        """Assays that name only their sample, sorted by the batch whose log has it, or by "" if none has."""
        owners = [list(self._drawn.get(label_key(sample), [""])) for sample in part.samples]
        for row, batches in enumerate(owners):
            if len(batches) > 1:
                raise InputError(
                    f"{part.export.place(part.file.sample, row)}: {listed(batches)} each have a sample "
                    f"{part.samples[row]!r}. Set batch to the column that says which this is."
                )
        for batch, rows in part.export.split(np.array([batches[0] for batches in owners], object)).items():
            yield batch, replace(part, export=rows)

    def timed(self, part: FilePart, batch: str) -> tuple[Export, np.ndarray, list[Note]]:
        """Without the samples that no log has."""
        export, samples = part.export, part.samples
        if not self._drawn:
            raise InputError(f"{export.source} needs a sample log: a [[file]] with both 'sample' and 'time'.")
        hours = np.array([self._drawn.get(label_key(sample), {}).get(batch, np.nan) for sample in samples])
        unknown = np.isnan(hours) & (samples != "") & ~part.is_blank
        text = f"{export.source}: no sample log gives a time for {listed(dict.fromkeys(samples[unknown]))}."
        notes = [Note("unlogged-samples", f"{text} They were left out.", "check")] if unknown.any() else []
        return export.take(np.flatnonzero(~unknown)), hours[~unknown], notes


def by_clock(part: FilePart, batch: str, plan: ImportMap, runs: Roster) -> tuple[np.ndarray, list[Note]]:
    """With what the user should know about the file's other clocks."""
    export, file, notes = part.export, part.file, list[Note]()
    column, day_first = export.clock(file.time), plan.day_first if file.day_first is None else file.day_first
    if not any(export.labels(column)):
        # In a run sheet, a run that was never induced has no time of induction.
        if all(signal.event == "switch" and not signal.column for signal in part.signals.values()):
            return np.full(len(export.rows), np.nan), []
        raise InputError(f"{export.source}, column {column}: it holds no times.")
    # A count that could be a timestamp is elapsed time if the map gives its unit or its zero.
    if export.is_timestamps(column) and not ((file.time_unit or file.inoculated_at) and export.is_numeric(column)):
        hours = _from_timestamps(export, column, day_first, plan.time_zone, runs.inoculated(batch))
        notes = _check_timestamps(export, column, day_first, plan.time_zone) if file.check_clock else []
    elif unit := file.time_unit or clocks.stated_unit(export, column):
        hours = (export.elapsed(column) - runs.number(batch, file.inoculated_at)) * clocks.HOURS_IN[unit]
        if file.check_clock:
            _check_elapsed(export, column, file.time_unit, day_first, plan.time_zone)
    else:
        raise InputError(f"{export.source}, column {column}: its unit is unknown. Set time_unit to s, min, h or d.")
    if len(hours) > 1 and not any(signal.event for signal in part.signals.values()):
        is_far = np.nanmin(np.abs(hours)) > _FURTHEST_START_H or np.nanmax(hours) < 0
    else:
        is_far = np.nanmax(hours) < -24
    if is_far:
        raise InputError(
            f"{export.source} runs from {np.nanmin(hours):.1f} h to {np.nanmax(hours):.1f} h after the "
            "inoculation. Check the inoculation time, the time's unit, and the order of day and month."
        )
    return hours, notes


def _from_timestamps(
    export: Export, column: str, day_first: bool | None, zone: str | None, start: pd.Timestamp | None
) -> np.ndarray:
    if start is None:
        raise InputError(f"{export.source} has timestamps, so its batch needs 'inoculated', as in 2024-03-28 14:05:00.")
    times = _on_one_clock(export, column, day_first, zone)
    if zone and start.tz is None:
        start = start.tz_localize(zone, ambiguous=True, nonexistent="shift_forward")
    if (start.tz is None) == (zone is not None or clocks.is_utc(export, column)):
        raise InputError(
            f"{export.source}, column {column}: one of these timestamps and 'inoculated' has a time zone and the "
            f"other is local. {_ASK_FOR_ZONE}."
        )
    return ((times - (start.tz_convert(None) if start.tz else start)) / clocks.HOUR).to_numpy(float)


def _on_one_clock(export: Export, column: str, day_first: bool | None, zone: str | None) -> pd.Series:
    """UTC where the zone is known, so that summer time neither adds nor loses an hour."""
    times = clocks.timestamps(export, column, day_first)
    if zone is None or clocks.is_utc(export, column):
        return times
    try:
        return times.dt.tz_localize(zone, ambiguous="infer").dt.tz_convert(None)
    except ValueError as error:
        raise InputError(f"{export.source}, column {column}: in {zone}, {error}") from None


def _check_timestamps(export: Export, column: str, day_first: bool | None, zone: str | None) -> list[Note]:
    local, elapsed = clocks.timestamps(export, column, day_first), clocks.elapsed_columns(export)
    if clocks.is_date_only(local):
        finer = [repr(other) for other in elapsed if len(set(export.labels(other)) - {""}) > local.nunique()]
        finer += [str([column, other]) for other in clocks.time_of_day_columns(export)]
        text = f"{export.source}, column {column}: these dates have no time of day"
        if finer:
            raise InputError(
                f"{text}, but the file has a finer clock. Set time = {finer[0]}, or check_clock = false to put every "
                "row at midnight."
            )
        return [Note("date-only", f"{text}, so each row was put at midnight.", "check")]
    notes = []
    for other in elapsed:
        found = clocks.compare(export, _on_one_clock(export, column, day_first, zone), other)
        if found.jumps_an_hour:
            raise InputError(
                f"{found.problem} That is what a change to or from summer time does. {_ASK_FOR_ZONE}, "
                "or set check_clock = false to trust the timestamps."
            )
        if found.problem:
            notes.append(Note("clocks-disagree", f"{found.problem} The timestamps in {column} were used.", "caution"))
    return notes


def _check_elapsed(
    export: Export, column: str, unit: TimeUnit | None, day_first: bool | None, zone: str | None
) -> None:
    """It must agree with some reading of some column of timestamps."""
    problems = []
    for stamps in clocks.timestamp_columns(export):
        for order in (True, False) if day_first is None else (day_first,):
            with suppress(InputError):
                if (times := clocks.timestamps(export, stamps, order)).nunique() > 1:
                    times = times if clocks.is_date_only(times) else _on_one_clock(export, stamps, order, zone)
                    problems.append(clocks.compare(export, times, column, unit).problem)
    if problems and all(problems):
        raise InputError(
            f"{problems[0]} Correct time_unit, take 'time' from the timestamps, "
            "or set check_clock = false to trust this column."
        )
    if not unit and export.is_h_mm(column) and np.nanmax(hours := export.elapsed(column)) < 24 and hours[0] >= 1:
        raise InputError(
            f"{export.source}, column {column}: {export.labels(column)[0]!r} could be a time of day. Name the dates "
            f"too, as in time = ['Date', {column!r}], or set time_unit = 'h' if it is the time since inoculation."
        )
