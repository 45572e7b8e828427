"""What each column of the run sheet is taken for, and changing that."""

from contextlib import suppress
from functools import partial
from typing import cast

from nicegui import events, ui

from fermpilot.app.changes import change
from fermpilot.app.recipe.folder import StudyFolder
from fermpilot.app.recipe.form import Row, load_entries, rules_following, save_entries
from fermpilot.app.status import Status
from fermpilot.app.watching import follow
from fermpilot.app.widgets import button, field, folded, line
from fermpilot.errors import InputError
from fermpilot.recipe.files.upkeep import read_sheet, with_label
from fermpilot.recipe.runs.roles import CHOICES, column_roles, guess_study
from fermpilot.recipe.runs.table import block_columns, read_recipes
from fermpilot.recipe.study_file import read_study, study_to_dict
from fermpilot.tables.columns import Role, name_key, unit_of
from fermpilot.tables.files import read_text

_LABELS = ("run", "round", "exclude", "note")
_GOALS = {"maximise": "max", "minimise": "min"}


def set_role(folder: StudyFolder, column: str, role: str) -> None:
    """Only that column's own entry changes."""

    def is_own(row: Row) -> bool:
        return name_key(row.get("name")) == name_key(column)

    study, entries = read_study(folder.study), load_entries(folder)
    table = read_recipes(study, folder.runs)
    others = [each.name for each in study.measured if name_key(each.name) != name_key(column)]
    if not others and role not in _GOALS:
        raise InputError(f"{column} is the only response. First choose another column to maximise or minimise.")

    factors = [row for row in entries["factors"] if not is_own(row)]
    if role in ("factor", "category"):
        ignored = column_roles(study, table).query("role not in ('companion', 'run', 'round', 'exclude', 'note')")
        roles = dict.fromkeys(ignored["column"], "ignore") | {column: role}
        guessed = guess_study(folder.runs, response=others[0], roles=roles)
        factors.append({"name": column} | study_to_dict(guessed)["factors"][column])
        if entries["control"] and guessed.control:
            entries["control"].setdefault(column, guessed.control[column])

    responses = [row for row in entries["responses"] if role in _GOALS or not is_own(row)]
    if role in _GOALS and not any(map(is_own, responses)):
        responses.append({"name": column})
    for row in filter(is_own, responses):
        row.update(goal=_GOALS[role], target=None, unit=row.get("unit") or unit_of(table, column))

    blocks = block_columns(study, table)
    if (role == "block") != (column in blocks):
        entries["blocks"] = [*blocks, column] if role == "block" else [name for name in blocks if name != column]
    with change(folder.path, f"change the role of {column}"):
        with rules_following(entries):
            entries.update(factors=factors, responses=responses)
        if role in _LABELS:
            folder.write_sheet(with_label(read_sheet(folder.runs), column, cast(Role, role)))
        with suppress(InputError):  # the form says what it lacks
            save_entries(folder, entries)


def roles_panel(folder: StudyFolder) -> None:
    def choose(column: str, event: events.ValueChangeEventArguments) -> None:
        with status.catching():
            set_role(folder, column, event.value)
        redraw()

    def confirm() -> None:
        with change(folder.path, "accept the roles"):
            folder.doubts.unlink(missing_ok=True)

    def draw() -> None:
        if folder.doubts.exists():
            Status().show(read_text(folder.doubts))
            button("The roles below are right", confirm, main=True).classes("accept")
        study = read_study(folder.study)
        knots = [each.name for profile in study.profiles for each in profile.factors]
        for column, role, detail in column_roles(study, folder.runs).itertuples(index=False):
            is_free = role in CHOICES and column not in knots
            with line().classes("role"):
                ui.label(column).classes("column-name")
                select = field(ui.select([*CHOICES, *_LABELS] if is_free else [role], value=role))
                select.set_enabled(is_free).on_value_change(partial(choose, column))
                select.props["aria-label"] = column
                ui.label(detail).classes("hint")

    with folded("How the spreadsheet was read", "Correct any column's role here.") as fold:
        status = Status()
        redraw = follow(folder.files, draw)
    fold.props["open"] = (folder.path / "uploads").exists()
