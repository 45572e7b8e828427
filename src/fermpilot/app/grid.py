"""A CSV file as a spreadsheet. Each edit is saved as it is entered, and can be undone."""

from collections.abc import Callable, Mapping
from contextlib import suppress
from pathlib import Path

import nicegui.elements.aggrid  # noqa: F401  (it serves the library that grid.js imports)
import pandas as pd
from nicegui import events, ui

from fermpilot._wording import counted
from fermpilot.app.cells import Kind, NewRow, delete_rows, fault, put_block, usual_kind, with_row, write_cells
from fermpilot.app.changes import change, undo
from fermpilot.app.status import Status
from fermpilot.app.watching import watch
from fermpilot.app.widgets import button, line
from fermpilot.errors import InputError
from fermpilot.tables.columns import role_of
from fermpilot.tables.editing import typed_cells
from fermpilot.tables.units import split_unit

_ROW_PIXELS, _MOST_ROWS_SHOWN = 34, 16


class _Sheet(ui.element, component="grid.js"):
    pass


class FileGrid:
    def __init__(
        self,
        path: Path,
        check: Callable[[], object],
        kinds: Callable[[], Mapping[str, Kind]] = dict,
        new_row: NewRow | None = None,
        noun: str = "row",
        after_edit: Callable[[], object] = lambda: None,
    ) -> None:
        """`check` reads the file as the library will. `kinds` is by column name, without the unit.

        A column that it leaves out takes numbers, unless it has a role, such as note, or holds only words.
        """
        self._path, self._check, self._kinds, self._new_row, self._noun = path, check, kinds, new_row, noun
        self._after_edit = after_edit  # within the same step to undo
        with ui.element("div").classes("grid"):
            self._sheet = _Sheet().on("edit", self._edited).on("delete", self._delete).on("undo", self._undo)
            self._sheet.props.update(columns=[], rows=[], answered=0)
            with ui.element("div").classes("messages"):
                self.status, self._faults = Status(), Status()
            with line() as self.buttons:
                if new_row:
                    button(f"Add a {noun}", lambda: self._add(new_row), "add")
                delete = button(f"Delete the ticked {noun}s", lambda: None, "delete_outline")
                delete.on("click", js_handler=f"() => getElement({self._sheet.id}).deleteTicked()")
        self.reload = watch([path], self._show)
        self.reload()

    def _show(self) -> None:
        with self._faults.catching():
            cells = typed_cells(self._path)
            kinds = self._column_kinds(cells)
            key = next((name for name in cells.columns if role_of(name) == "run"), cells.columns[0])
            rows = cells.to_numpy().tolist()
            faults = [list(map(fault, row, kinds)) for row in rows]
            self._sheet.props.update(
                columns=[{"name": name, "pinned": name == key} for name in cells.columns],
                rows=[{"row": row, "cells": rows[row], "faults": faults[row]} for row in range(len(rows))],
            )
            self._sheet.style(f"height: {74 + _ROW_PIXELS * min(max(len(rows), 2), _MOST_ROWS_SHOWN)}px")
            for row, texts in enumerate(faults):
                for name, text in zip(cells.columns, texts, strict=True):
                    if text:
                        raise InputError(f"{self._path.name}, row {row + 2}, column {name}: {text}")
            self._check()

    def _column_kinds(self, cells: pd.DataFrame) -> list[Kind]:
        given: Mapping[str, Kind] = {}
        with suppress(InputError):  # `check` tells of it
            given = self._kinds()
        return [given.get(split_unit(name)[0], usual_kind(name, cells[name])) for name in cells.columns]

    def _apply(self, what: str, edit: Callable[[], object]) -> None:
        with self.status.catching(), change(self._path.parent, what):
            edit()
            self._after_edit()
        self.reload()

    def _edited(self, event: events.GenericEventArguments) -> None:
        def put() -> None:
            put_block(self._path, edit, self._column_kinds(typed_cells(self._path)), self._new_row)

        edit = event.args
        self._sheet.props["answered"] = edit["number"]
        self._apply(f"edit row {edit['row'] + 2} of {self._path.name}", put)

    def _add(self, new_row: NewRow) -> None:
        def add() -> None:
            cells = typed_cells(self._path)
            write_cells(self._path, with_row(cells, new_row(cells)))

        self._apply(f"add a {self._noun}", add)

    def _delete(self, event: events.GenericEventArguments) -> None:
        if seen := {row["row"]: row["cells"] for row in event.args["rows"]}:
            self._apply(f"delete {counted(len(seen), self._noun)}", lambda: delete_rows(self._path, seen))
        else:
            self.status.show(f"Tick the {self._noun}s first, at the left.")

    def _undo(self) -> None:
        with self.status.catching():
            undo(self._path.parent)
        self.reload()
