"""The factors' form as data: a study file's entries as lists of rows, which may be unfinished."""

import json
from typing import Any

from fermpilot.app.recipe.folder import StudyFolder
from fermpilot.errors import InputError
from fermpilot.recipe.study import Study
from fermpilot.recipe.study_file import read_study, study_from_dict, study_text, study_to_dict
from fermpilot.tables.files import read_text, write_atomically
from fermpilot.tables.outputs import save

Form = dict[str, Any]

_NAMED = ("factors", "responses", "fixed")


def load_form(folder: StudyFolder) -> Form:
    if folder.draft.exists():
        return {"fixed": [], "ruled_out": [], **json.loads(read_text(folder.draft))}
    if folder.study.exists():
        return form_of(study_to_dict(read_study(folder.study)))
    return form_of({"responses": {"titer": {"goal": "max"}}}) | {"factors": [{}]}


def form_of(entries: dict[str, Any]) -> Form:
    rows = {part: [{"name": name, **entry} for name, entry in entries.get(part, {}).items()] for part in _NAMED}
    return {"limits": [], "ruled_out": [], **entries, **rows}


def save_form(folder: StudyFolder, form: Form) -> None:
    """What was typed is stored first. It replaces the study only once it is a valid one."""
    write_atomically(folder.draft, json.dumps(form))
    # A file that the form wrote is edited in place. One with a person's comments or layout is kept first.
    is_own = folder.study.exists() and read_text(folder.study) == study_text(read_study(folder.study))
    (write_atomically if is_own else save)(folder.study, study_text(study_of(form)))
    folder.draft.unlink()


def study_of(form: Form) -> Study:
    entries = _filled(form)
    for part in _NAMED:
        rows = [row for row in map(_filled, form[part]) if row]
        names = [row.pop("name", "").strip() for row in rows]
        if repeated := [name for name in names if name and names.count(name) > 1]:
            raise InputError(f"Two {part} are named {repeated[0]!r}.")
        entries[part] = dict(zip(names, rows, strict=True))
    for part in ("limits", "ruled_out"):
        entries[part] = [row for row in map(_filled, form[part]) if row]
    entries["blocks"] = form.get("blocks")
    return study_from_dict(entries, "Not complete yet")


def _filled(entry: dict[str, Any]) -> dict[str, Any]:
    nested = {key: _filled(value) if isinstance(value, dict) else value for key, value in entry.items()}
    filled = {key: value for key, value in nested.items() if value not in (None, "", [], {})}
    # A box that was only ticked and cleared again doesn't make a row.
    return filled if any(value is not False for value in filled.values()) else {}
