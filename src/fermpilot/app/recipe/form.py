"""The factors' form as data: a study file's entries as lists of rows, which may be unfinished."""

import json
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from itertools import product
from typing import Any

from fermpilot._wording import series
from fermpilot.app.jobs import record, recorded, stamp
from fermpilot.app.notices import tell
from fermpilot.app.recipe.cells import shown
from fermpilot.app.recipe.folder import StudyFolder
from fermpilot.app.saved import read_json
from fermpilot.errors import InputError
from fermpilot.recipe.files.upkeep import in_step, read_sheet, relabelled_units, renamed
from fermpilot.recipe.study import Study
from fermpilot.recipe.study_file import read_study, study_from_dict, study_text, study_to_dict
from fermpilot.tables.files import read_text, write_atomically
from fermpilot.tables.outputs import save
from fermpilot.tables.units import join_unit

Row = dict[str, Any]
Entries = dict[str, Any]

NAMED = ("factors", "responses", "fixed")


def load_entries(folder: StudyFolder) -> Entries:
    if folder.draft.exists():
        entries = read_json(folder.draft)
    elif folder.study.exists():
        entries = study_to_dict(read_study(folder.study))
        entries |= {part: [{"name": name, **row} for name, row in entries.get(part, {}).items()] for part in NAMED}
    else:
        entries = {"factors": [{}], "responses": [{"name": "titer"}]}
    for row in entries["factors"]:
        if isinstance(row.get("knots"), dict):
            row["knots"] = [_knot_row(hour, knot) for hour, knot in row["knots"].items()]
    return {"limits": [], "ruled_out": [], "fixed": [], "control": {}, "plate": {}, "renamed": {}, **entries}


def _knot_row(hour: str, knot: float | list[float]) -> Row:
    return {"hour": float(hour)} | ({"low": knot[0], "high": knot[1]} if isinstance(knot, list) else {"low": knot})


def save_entries(folder: StudyFolder, entries: Entries) -> None:
    """What was typed is stored first. It replaces the study only once it is a valid one, and the sheet follows."""
    if folder.runs.exists() and not recorded(folder.runs):  # it was planned elsewhere
        record(folder.runs, stamp(folder.plan_inputs()))
    write_atomically(folder.draft, json.dumps(entries))
    study, before = study_of(entries), read_study(folder.study) if folder.study.exists() else None
    names, entries["renamed"] = entries["renamed"], {}
    try:
        if before is not None and folder.runs.exists():
            _update_sheet(folder, before, study, names)
    finally:
        # The study is written last, so that what another program saves meanwhile is noticed, and kept in earlier/.
        # Only a file that the form wrote is edited in place.
        is_own = before is not None and read_text(folder.study) == study_text(before)
        (write_atomically if is_own else save)(folder.study, study_text(study))
        folder.draft.unlink()


def _update_sheet(folder: StudyFolder, before: Study, study: Study, names: Mapping[str, str]) -> None:
    sheet = renamed(read_sheet(folder.runs), names)
    units, old_units = relabelled_units(before, study, sheet), sheet.attrs["units"]
    if relabelled := [join_unit(name, unit) for name, unit in units.items() if old_units[name] not in ("", unit)]:
        tell([f"The sheet now says {series(relabelled)}. Its numbers were not converted."])
    sheet.attrs["units"] |= units
    folder.write_sheet(in_step(study, sheet, before))


def study_of(entries: Entries) -> Study:
    data = _filled({key: value for key, value in entries.items() if key != "renamed"})
    for row, key in product(entries["factors"], ("categories", "values")):
        if row.get("name") and row.get(key) == []:
            raise InputError(f"Not complete yet: {row['name']} has no {key}.")
    for part in NAMED:
        rows = [_filled(row) for row in entries[part]]
        data[part] = _by_key([_with_knots(row) if "knots" in row else row for row in rows if row], "name", part)
    for part in ("limits", "ruled_out"):
        data[part] = [row for row in map(_filled, entries[part]) if row]
    return study_from_dict(data | {"blocks": entries.get("blocks")}, "Not complete yet")


def _with_knots(row: Row) -> Row:
    knots = _by_key([knot for knot in map(_filled, row["knots"]) if knot], "hour", "knots")
    ends = {
        hour: [knot.get("low"), knot["high"]] if "high" in knot else knot.get("low") for hour, knot in knots.items()
    }
    return row | {"knots": ends}


def _by_key(rows: list[Row], key: str, what: str) -> dict[str, Row]:
    keys = [shown(row.get(key, "")) for row in rows]
    if "" in keys:
        raise InputError(f"Not complete yet: one of the {what} has no {key}.")
    if repeated := [each for each in keys if keys.count(each) > 1]:
        raise InputError(f"Not complete yet: two of the {what} have the {key} {repeated[0]}.")
    return {each: {name: row[name] for name in row if name != key} for each, row in zip(keys, rows, strict=True)}


def _filled(row: Row) -> Row:
    nested = {key: _filled(value) if isinstance(value, dict) else value for key, value in row.items()}
    filled = {key: value for key, value in nested.items() if value not in (None, "", [], {})}
    # A box that was only ticked and cleared again doesn't make a row.
    return filled if any(value is not False for value in filled.values()) else {}


def columns(entries: Entries) -> dict[str, bool]:
    """The names by which limits and the control know the factors, and whether each has categories."""
    found: dict[str, bool] = {}
    for row in (row for row in entries["factors"] if row.get("name")):
        knots = [knot for knot in row.get("knots", ()) if knot.get("high", "") not in ("", knot.get("low"))]
        names = [f"{row['name']}@{shown(knot.get('hour', ''))}h" for knot in knots] if "knots" in row else [row["name"]]
        found |= dict.fromkeys(names, "categories" in row)
    return found


@contextmanager
def rules_following(entries: Entries) -> Iterator[None]:
    """A factor that the block renames keeps its place in the rules and the control. One that it removes loses it."""
    before = list(columns(entries))
    yield
    after = list(columns(entries))
    gone, new = [name for name in before if name not in after], [name for name in after if name not in before]
    names = dict(zip(gone, new, strict=True)) if len(gone) == len(new) else dict.fromkeys(gone)
    rules = {"limits": lambda row: row.setdefault("weights", {}), "ruled_out": lambda row: row}
    for part, named in rules.items():
        kept = [row for row in entries[part] if all(names.get(name, name) for name in _filled(named(row)))]
        if len(kept) < len(entries[part]):
            tell([f"A rule on {series(gone)} went with it."])
        entries[part][:] = kept
        for row in kept:
            _rename_keys(named(row), names)
    _rename_keys(entries["control"], names)


def _rename_keys(row: Row, names: Mapping[str, str | None]) -> None:
    for old in names.keys() & row.keys():
        value = row.pop(old)
        if new := names[old]:
            row[new] = value


def note_renaming(entries: Entries, old: str, new: str) -> None:
    """The sheet's column follows at the next valid save, whatever names came between."""
    first = next((name for name, now in entries["renamed"].items() if now == old), old)
    if first:
        entries["renamed"][first] = new
