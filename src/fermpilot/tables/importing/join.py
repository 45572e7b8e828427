"""Following an import map to a batches table."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

import numpy as np
import pandas as pd

from fermpilot._wording import listed
from fermpilot.errors import InputError
from fermpilot.notes import Note
from fermpilot.tables.columns import name_key
from fermpilot.tables.files import PathLike
from fermpilot.tables.importing import clocks
from fermpilot.tables.importing.exports import Export, read_exports
from fermpilot.tables.importing.map import BatchMap, FileMap, ImportMap
from fermpilot.tables.importing.signals import Converted, convert
from fermpilot.tables.importing.vessels import find_vessels
from fermpilot.tables.settings import read_settings
from fermpilot.tables.units import same_unit

_TIME_DECIMALS = 5
# A log that starts further than this from the inoculation belongs to another run, or has day and month swapped.
_FURTHEST_START_H = 14 * 24


@dataclass(frozen=True)
class Imported:
    """`understood` has a row for each signal of each batch."""

    batches: pd.DataFrame
    units: dict[str, str]
    understood: pd.DataFrame
    notes: list[Note]


@dataclass(frozen=True)
class _Log:
    source: str
    hours: np.ndarray
    signals: dict[str, Converted]
    notes: list[Note]


def import_batches(map_path: PathLike) -> Imported:
    plan, folder = read_settings(map_path, ImportMap), Path(map_path).parent
    # One file often holds several batches in a row.
    read = lru_cache(maxsize=4)(lambda path: read_exports(folder / path))
    logs = {batch.name: [_read_log(read, file, batch, plan) for file in batch.file] for batch in plan.batch}
    units = _common_units(logs)
    batches = pd.concat([_join(name, batch) for name, batch in logs.items()], ignore_index=True)
    batches.attrs["units"] = units
    notes = [
        Note(note.code, f"{name}: {note}", note.severity)
        for name, batch in logs.items()
        for log in batch
        for note in log.notes
    ]
    understood = [
        _summary(name, log, signal) for name, batch in logs.items() for log in batch for signal in log.signals
    ]
    return Imported(batches, units, pd.DataFrame(understood), notes)


def _read_log(read: Callable[[str], list[Export]], file: FileMap, batch: BatchMap, plan: ImportMap) -> _Log:
    export = _section(read(file.path), file.section).only(file.only)
    column = export.column(file.time)
    vessels = find_vessels(export, clocks.rough_hours(export, column), [column])
    for mixed in () if file.one_vessel else vessels.columns + vessels.rivals:
        values = sorted(set(export.labels(mixed)))
        raise InputError(
            f"{export.source} mixes rows with {mixed} = {listed(values)}. Say which belong to batch {batch.name}, "
            f"as in only = {{ {mixed!r} = {values[0]!r} }}, or set one_vessel = true if all do."
        )
    day_first = plan.day_first if file.day_first is None else file.day_first
    clock = clocks.Clock(column, file.time_unit, day_first, plan.time_zone, file.check_clock)
    notes: list[Note] = []
    if not export.is_timestamps(column):
        hours = clocks.hours_from_elapsed(export, clock, file.inoculated_at)
    elif batch.inoculated is None:
        raise InputError(f"{export.source} has timestamps, so its batch needs 'inoculated', as in 2024-03-28 14:05:00.")
    else:
        hours, notes = clocks.hours_from_timestamps(export, clock, batch.inoculated)
    if np.isnan(hours).all():
        raise InputError(f"{export.source}, column {file.time}: it holds no times.")
    if np.nanmin(np.abs(hours)) > _FURTHEST_START_H or np.nanmax(hours) < 0:
        raise InputError(
            f"{export.source} runs from {np.nanmin(hours):.1f} h to {np.nanmax(hours):.1f} h after the inoculation of "
            f"batch {batch.name}. Check the inoculation time, the time's unit, and the order of day and month."
        )
    signals = {name: convert(export, hours, name, signal) for name, signal in file.signals.items()}
    for name, signal in signals.items():
        notes += signal.notes
        if np.isnan(signal.values).all():
            notes.append(Note("no-values", f"{name} from {export.source} has no values.", "check"))
    return _Log(export.source, hours, signals, notes)


def _section(exports: list[Export], section: str | None) -> Export:
    chosen = [export for export in exports if section is None or name_key(export.section) == name_key(section)]
    if len(chosen) != 1:
        sections = listed(export.section for export in exports if export.section) or "none"
        wrong = "needs a 'section'" if section is None else f"has no section {section!r}"
        raise InputError(f"{exports[0].source} {wrong}. Its sections: {sections}.")
    return chosen[0]


def _common_units(logs: dict[str, list[_Log]]) -> dict[str, str]:
    units: dict[str, str] = {}
    for batch, log in ((batch, log) for batch, batch_logs in logs.items() for log in batch_logs):
        for name, signal in log.signals.items():
            first = units.setdefault(name, signal.unit)
            if bool(first) != bool(signal.unit) or not same_unit(first, signal.unit):
                raise InputError(
                    f"{name} is in {signal.unit or 'an unstated unit'} in batch {batch} ({log.source}), but in "
                    f"{units[name] or 'an unstated unit'} before it. Convert it with scale, and state the unit in both."
                )
    return units


def _join(batch: str, logs: list[_Log]) -> pd.DataFrame:
    """Readings of one time share a row. A second reading of a signal at that time gets the next row."""
    readings = pd.concat(
        pd.DataFrame({"time_h": log.hours.round(_TIME_DECIMALS), "signal": name, "value": signal.values}).dropna()
        for log in logs
        for name, signal in log.signals.items()
    )
    readings["repeat"] = readings.groupby(["time_h", "signal"]).cumcount()
    table = readings.pivot(index=["time_h", "repeat"], columns="signal", values="value")
    names = list(dict.fromkeys(name for log in logs for name in log.signals))
    table = table.reindex(columns=names).rename_axis(columns=None).droplevel("repeat").reset_index()
    table.insert(0, "batch", batch)
    return table


def _summary(batch: str, log: _Log, name: str) -> dict[str, object]:
    signal = log.signals[name]
    values, hours = pd.Series(signal.values), pd.Series(log.hours[~np.isnan(signal.values)])
    return {
        "batch": batch,
        "signal": name,
        "unit": signal.unit,
        "from": f"{log.source}: {signal.how}",
        "values": int(values.count()),
        "first_h": round(hours.min(), 2),
        "last_h": round(hours.max(), 2),
        "lowest": values.min(),
        "highest": values.max(),
    }
