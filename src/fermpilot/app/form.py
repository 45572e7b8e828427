"""Boxes whose content is a JSON file: saved as it is typed, undoable, and the same in every tab."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from nicegui import ui

from fermpilot.app.changes import change
from fermpilot.app.saved import read_json, update_json
from fermpilot.app.watching import watch
from fermpilot.app.widgets import field
from fermpilot.tables.editing import typed_number


class Form:
    def __init__(self, path: Path) -> None:
        self._path = path
        self._bound: dict[str, tuple[Any, Any]] = {}
        watch([path], self._follow)

    def bind(self, key: str, element: Any, label: str = "") -> Any:
        """The value that `element` was made with is its default, for as long as nothing is saved under `key`."""

        def save() -> None:
            if element.value != self._saved(key):
                with change(self._path.parent, f"change “{label or element.props['label']}”", typing=True):
                    update_json(self._path, {key: element.value})

        self._bound[key] = element, element.value
        return element.set_value(self._saved(key)).on_value_change(save)

    def box(self, key: str, label: str, empty: str = "as usual", width: str = "medium") -> Any:
        return self.bind(key, field(ui.input(label, placeholder=empty), width))

    def boxes(self, labels: Mapping[str, str], empty: str = "as usual", width: str = "medium") -> None:
        for key, label in labels.items():
            self.box(key, label, empty, width)

    def select(self, key: str, label: str, options: Any, default: Any = None, width: str = "medium", **how: Any) -> Any:
        return self.bind(key, field(ui.select(options, label=label, value=default, **how), width))

    def _saved(self, key: str) -> Any:
        element, default = self._bound[key]
        value = read_json(self._path).get(key, default)
        if not isinstance(element, ui.select):
            return value
        if element.multiple:
            return [each for each in value or () if each in element.options]
        return value if value is None or value in element.options else default

    def _follow(self) -> None:
        for key, (element, _) in self._bound.items():
            if not element.is_deleted:
                element.set_value(self._saved(key))


def typed_numbers(path: Path, labels: Mapping[str, str]) -> dict[str, Any]:
    """The boxes that are filled in, by key. An error names a box by its label."""
    typed = read_json(path)
    return {key: typed_number(typed[key], label) for key, label in labels.items() if typed.get(key, "").strip()}
