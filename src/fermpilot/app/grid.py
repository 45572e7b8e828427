"""An editable grid over a CSV file. Each cell is saved as it is entered."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

from nicegui import events, ui

from fermpilot.app.widgets import Status, watch
from fermpilot.tables.editing import set_cell, typed_cells

_ROW_PIXELS, _MOST_ROWS_SHOWN = 36, 18


class FileGrid:
    def __init__(self, path: Path, check: Callable[[], object]) -> None:
        """`check` reads the file as the library will, so that its errors appear under the grid."""
        self._path, self._check = path, check
        self._rows: list[list[str]] = []
        options = {
            "defaultColDef": {"editable": True, "sortable": False, "cellDataType": False, "flex": 1, "minWidth": 104},
            "rowHeight": _ROW_PIXELS,
            "headerHeight": 40,
            "singleClickEdit": True,
            "stopEditingWhenCellsLoseFocus": True,
            "enterNavigatesVerticallyAfterEdit": True,
            "suppressMovableColumns": True,
        }
        self._grid = ui.aggrid(options).on("cellValueChanged", self._edited, ["rowIndex", "colId", "newValue"])
        self.status = Status()
        self._accept = watch([path], self.reload)
        self.reload()

    def reload(self) -> None:
        self._accept()
        with self.status.catching():
            cells = typed_cells(self._path)
            self._rows = cells.to_numpy().tolist()
            # The row numbers are those of the file, which the library's messages name.
            numbers = {"field": "row", "headerName": "", "editable": False, "minWidth": 52, "maxWidth": 52}
            columns: list[dict[str, Any]] = [numbers | {"cellStyle": {"color": "#7a848e"}, "pinned": "left"}]
            columns += [
                {"field": f"c{index}", "headerName": name, "minWidth": max(84, 9 * len(name) + 36)}
                for index, name in enumerate(cells.columns)
            ]
            self._grid.options |= {"columnDefs": columns, "rowData": [self._record(row) for row in range(len(cells))]}
            self._grid.style(f"height: {60 + _ROW_PIXELS * min(max(len(cells), 2), _MOST_ROWS_SHOWN)}px").update()
            self._check()

    def _record(self, row: int) -> dict[str, Any]:
        return {"row": row + 2} | {f"c{index}": cell for index, cell in enumerate(self._rows[row])}

    def _edited(self, event: events.GenericEventArguments) -> None:
        row, column = event.args["rowIndex"], int(event.args["colId"][1:])
        expected = [list(cells) for cells in self._rows]
        with self.status.catching():
            try:
                set_cell(self._path, row, column, str(event.args.get("newValue") or ""), self._rows[row])
                expected[row][column] = typed_cells(self._path).iloc[row, column]
            finally:
                self._show_saved(row, expected)
            self._check()

    def _show_saved(self, row: int, expected: list[list[str]]) -> None:
        """Redrawing the whole grid would take the cursor from someone who is typing down a column."""
        if typed_cells(self._path).to_numpy().tolist() != expected:
            self.reload()
            return
        self._accept()
        self._rows = expected
        self._grid.run_row_method(str(row), "updateData", self._record(row))
