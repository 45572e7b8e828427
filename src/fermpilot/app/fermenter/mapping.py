"""From dropped exports to batches: the starter map's questions and columns, answered by clicking."""

from collections.abc import Iterator, Mapping
from copy import deepcopy
from pathlib import Path
from typing import Any

from nicegui import ui

from fermpilot._wording import series
from fermpilot.app.blocks import show_blocks, show_sections
from fermpilot.app.changes import change
from fermpilot.app.fermenter.batches import may_add
from fermpilot.app.fermenter.folder import FermenterFolder
from fermpilot.app.fermenter.parts import suggest_parts
from fermpilot.app.form import Form
from fermpilot.app.result import Result
from fermpilot.app.saved import read_json, update_json
from fermpilot.app.status import Status
from fermpilot.app.widgets import button, field, folded, heading, line, panel
from fermpilot.errors import InputError
from fermpilot.parallel import Progress
from fermpilot.report.imported import import_report
from fermpilot.report.page import Notes, Table
from fermpilot.tables.editing import number_or_text, typed_number
from fermpilot.tables.importing.join import Imported, follow_map
from fermpilot.tables.importing.map import ImportMap
from fermpilot.tables.importing.roles import roles_of
from fermpilot.tables.importing.starter.draft import Starter, starter_map
from fermpilot.tables.importing.starter.text import Entry, Question, map_text, toml_value
from fermpilot.tables.outputs import save
from fermpilot.tables.settings import validated

_LEFT_OUT = "(leave out)"
_USUAL_NAMES = ("biomass", "feed", "substrate", "product", "volume")
_KINDS: dict[str, Entry] = {
    "a reading": {},
    "a running total": {"running_total": True},
    "a bolus": {"event": "bolus"},
    "a withdrawal": {"event": "withdrawal"},
    "a switch": {"event": "switch"},
}


def mapping_panel(folder: FermenterFolder, exports: Path) -> None:
    def draw(starter: Starter) -> None:
        def read(_: Progress) -> tuple[Entry, Imported]:
            settings = chosen_map(starter, read_json(folder.mapping), exports.name)
            return settings, follow_map(validated(ImportMap, settings, "The mapping"), folder.path)

        _choices(Form(folder.mapping), starter, exports.name)
        with line().classes("between"):
            button("Read the files", lambda: preview.start(), main=True)
        key, inputs = folder.path / f"{exports.name} read", {"the choices above": folder.mapping}
        preview: Result = Result(key, "Reading", lambda: inputs, read, lambda found: offer(preview, *found))

    def offer(preview: Result, settings: Entry, imported: Imported) -> None:
        async def add() -> None:
            with status.catching():
                preview.require_current()
                if await may_add(folder, imported.batches):
                    with change(folder.path, "add the imported batches"):
                        folder.add(imported.batches)
                        save(folder.path / "import.toml", map_text(settings))
                        suggest_parts(folder, roles_of(imported.batches, imported.events))
                        close()

        report = import_report(imported)
        with panel(report.subtitle, "Check the charts below: a wrong clock or calibration shows at a glance."):
            with line():
                button("Add these batches", add, main=True)
            status = Status()
        show_sections(report.sections)

    def look_through(_: Progress) -> Starter:
        return starter_map([exports], folder.path)

    def close() -> None:
        with change(folder.path, "put the exports aside"):
            update_json(folder.mapping, {"exports": ""})
        ui.navigate.reload()

    Result(folder.path / exports.name, "Looking through the files", dict, look_through, draw, automatic=True)
    with line().classes("between"):
        button("Don't import these", close).props("flat")


def _choices(form: Form, starter: Starter, drop: str) -> None:
    """A signal's choices are saved under its own name, so they hold for the next run's exports too."""
    with panel("What the files hold", f"Found: {series(starter.batches, 12)}."):
        show_blocks([Notes(starter.notes)] if starter.notes else [])
        for place, question in starter.questions.items():
            with ui.element("div").classes("stack asked"):
                ui.label(question.text)
                with line():
                    if question.choices:
                        answers = {toml_value(choice): _in_words(choice) for choice in question.choices}
                        form.select(f"{drop} {place}", "Answer", answers, width="wide")
                    else:
                        form.box(f"{drop} {place}", "Answer", "", "wide")
        for entry in starter.settings["file"]:
            if entry.get("signals"):
                with ui.element("div").classes("stack"):
                    heading("h3", entry["path"].removeprefix(f"uploads/{drop}/"))
                    for name, signal in entry["signals"].items():
                        _signal_boxes(form, name, signal)
    if times := dict(_batch_facts(starter.settings)):
        with panel("Names and inoculation times", "Hours count from the inoculation, as in 2024-03-28 14:05."), line():
            for label, (holder, key) in times.items():
                form.bind(f"{drop} {label}", field(ui.input(label, value=str(holder[key])), "broad"))
    with folded("Every column", "and what it was taken for"):
        show_blocks([Table(starter.columns.assign(file=starter.columns.file.str.removeprefix(f"uploads/{drop}/")))])


def _signal_boxes(form: Form, name: str, signal: Entry | Question) -> None:
    found = signal if isinstance(signal, dict) else {}
    with line().classes("signal"):
        ui.label(column if isinstance(column := found.get("column"), str) else name).classes("column-name")
        form.select(f"{name} is", "Is the", list(dict.fromkeys([name, *_USUAL_NAMES, _LEFT_OUT])), name)
        form.select(f"{name} kind", "Logged as", list(_KINDS), _kind_of(found) if found else None)
        form.box(f"{name} times", "Multiply by", "1")
        form.box(f"{name} unit", "To give the unit", "as in the file")


def _batch_facts(settings: Entry) -> Iterator[tuple[str, tuple[Entry, str]]]:
    """Each one's label, and where it stands in the map."""
    for key, label in (("name", "Name of the batch"), ("inoculated", "Inoculated")):
        if key in settings:
            yield label, (settings, key)
    for name in settings.get("inoculations", ()):
        yield f"{name} inoculated", (settings["inoculations"], name)


def _kind_of(signal: Entry) -> str:
    return [kind for kind, keys in _KINDS.items() if keys.items() <= signal.items()][-1]


def _in_words(choice: Any) -> str:
    if isinstance(choice, bool):
        return "Yes" if choice else "No"
    if isinstance(choice, dict):
        return _kind_of(choice)
    return (
        series(map(str, choice)) if isinstance(choice, list | tuple) else str(choice).replace("{batch}", "each vessel")
    )


def chosen_map(starter: Starter, chosen: Mapping[str, Any], drop: str) -> Entry:
    answers, left_out = {}, [key.removesuffix(" is") for key, value in chosen.items() if value == _LEFT_OUT]
    for place, question in starter.questions.items():
        if any(f".signals.{name}." in f"{place}." for name in left_out):
            continue
        if not (text := chosen.get(f"{drop} {place}")):
            raise InputError(f"This needs an answer first: {question.text}")
        answers[place] = {toml_value(choice): choice for choice in question.choices}.get(text, number_or_text(text))
    settings = deepcopy(starter.answered(answers).settings)
    for label, (holder, key) in _batch_facts(settings):
        holder[key] = chosen.get(f"{drop} {label}", holder[key])
    for entry in settings["file"]:
        found, entry["signals"] = entry.get("signals", {}), {}
        for name, signal in found.items():
            if (part := chosen.get(f"{name} is") or name) in entry["signals"]:
                raise InputError(f"Two columns of {Path(entry['path']).name} are both the {part}.")
            if part != _LEFT_OUT:
                entry["signals"][part] = _chosen_signal(signal, name, chosen)
    settings["file"] = [entry for entry in settings["file"] if entry["signals"] or {"sample", "time"} <= entry.keys()]
    return settings


def _chosen_signal(signal: Entry, name: str, chosen: Mapping[str, Any]) -> Entry:
    if kind := chosen.get(f"{name} kind"):
        signal = {key: value for key, value in signal.items() if key not in ("running_total", "event")} | _KINDS[kind]
    if times := chosen.get(f"{name} times"):
        found = signal.get("scale", [])
        signal["scale"] = [
            *(found if isinstance(found, list) else [found]),
            typed_number(times, f"The factor of {name}"),
        ]
    return signal | ({"unit": unit} if (unit := chosen.get(f"{name} unit")) else {})
