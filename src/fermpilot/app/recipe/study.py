"""The first tab: how the spreadsheet was read, and the factors, responses and limits."""

from collections.abc import Callable
from functools import partial
from typing import Any

from nicegui import ui

from fermpilot.app.frame import link_to
from fermpilot.app.recipe import cells
from fermpilot.app.recipe.folder import StudyFolder
from fermpilot.app.recipe.form import form_of, load_form, save_form, study_of
from fermpilot.app.widgets import Status, button, field, line, panel, watch
from fermpilot.recipe.plate import SHAPES
from fermpilot.recipe.runs.roles import CHOICES, column_roles, with_roles
from fermpilot.recipe.study_file import study_to_dict
from fermpilot.tables.editing import number_or_text
from fermpilot.tables.files import read_text

_GOALS = {"max": "Maximise", "min": "Minimise", "target": "Hit a target", "within": "Keep within bounds"}
_ROWS: dict[str, dict[str, dict[str, list]]] = {
    "factors": {
        "Add a factor": {},
        "Add a factor with categories": {"categories": []},
        "Add a factor with listed values": {"values": []},
    },
    "responses": {"Add a response": {}},
    "fixed": {"Add a fixed component": {}},
    "limits": {"Add a limit": {}},
    "ruled_out": {"Rule out a combination": {}},
}


def study_tab(folder: StudyFolder) -> None:
    _Editor(folder)


class _Editor:
    def __init__(self, folder: StudyFolder) -> None:
        self._folder = folder
        self._body = ui.element("div")
        self._accept = watch([folder.study, folder.draft], self._reload)
        self._reload()

    def _reload(self) -> None:
        self._form, self._seen = load_form(self._folder), self._folder.version()
        self._draw()
        if self._folder.draft.exists():
            with self._statuses["factors"].catching():
                study_of(self._form)

    def _draw(self) -> None:
        self._statuses: dict[str, Status] = {}
        with self._body.clear():
            if self._folder.runs.exists():
                self._roles()
            hint = "What you vary: a range of numbers, or a list of values or of categories."
            self._part("factors", "Factors", hint, self._factor)
            hint = (
                "What you measure. Bounds are optional. Nothing is predicted beyond the floor and the ceiling: by "
                "default 0, and 100 for a percentage. Type -inf or inf for none."
            )
            self._part("responses", "Responses", hint, self._response)
            self._part(
                "limits", "Limits", "Optional: a weighted sum of factors. Equal bounds make a mixture.", self._limit
            )
            hint = "Optional: what no recipe may have together. Give categories, values, or a range such as > 0."
            self._part("ruled_out", "Ruled out", hint, self._ruled_out)
            self._part("fixed", "Fixed components", "Optional: what every run has the same amount of.", self._fixed)
            self._held_and_prices()
            self._extras()
            with line().style("margin-top: 20px"):
                tab = "results" if self._folder.runs.exists() else "runs"
                label = "See the best recipe" if tab == "results" else "Plan the first round"
                button(label, lambda: ui.navigate.to(link_to("recipe", self._folder.name, tab)), main=True)
                ui.label("Everything is saved as you type.").classes("hint")

    def _save(self, status: Status) -> None:
        for other in self._statuses.values():
            other.clear()
        if self._folder.version() != self._seen and load_form(self._folder) != self._form:
            self._reload()
            self._statuses["factors"].show("This study was changed elsewhere, and is shown as it is now.")
            return
        with status.catching():
            save_form(self._folder, self._form)
        self._seen = self._folder.version()
        self._accept()

    def _change_rows(self, part: str, change: Callable[[], object]) -> None:
        change()
        self._draw()
        self._save(self._statuses[part])

    def _roles(self) -> None:
        with panel("How the spreadsheet was read", "Correct any column's role here."):
            if self._folder.doubts.exists():
                Status().show(read_text(self._folder.doubts))
                with line():
                    button("The roles below are right", self._confirm_roles, main=True)
            rows = ui.element("div")
            self._statuses["roles"] = status = Status()
            with status.catching(), rows:
                table = column_roles(study_of(self._form), self._folder.runs)
                roles = dict(zip(table["column"], table["role"], strict=True))
                for column, role, detail in table.itertuples(index=False):
                    with line():
                        options = list(CHOICES) if role in CHOICES else [role]
                        ui.label(column).classes("column-name")
                        select = field(ui.select(options, value=role)).set_enabled(role in CHOICES)
                        select.props["aria-label"] = column
                        select.on_value_change(lambda event, name=column: self._set_role(roles, name, event.value))
                        ui.label(detail).classes("hint")

    def _confirm_roles(self) -> None:
        self._folder.doubts.unlink(missing_ok=True)
        self._reload()

    def _set_role(self, roles: dict[str, str], column: str, role: str) -> None:
        roles[column] = role
        with self._statuses["roles"].catching():
            self._form = form_of(study_to_dict(with_roles(study_of(self._form), self._folder.runs, roles, column)))
            self._save(self._statuses["roles"])
            self._reload()

    def _part(self, part: str, title: str, hint: str, draw_row: Callable[[dict[str, Any]], None]) -> None:
        rows = self._form[part]
        with panel(title, hint):
            # To Quasar, the class "fixed" means a position.
            with ui.element("div").classes("components" if part == "fixed" else part):
                for index, row in enumerate(rows):
                    with line():
                        draw_row(row)
                        remove = ui.button(icon="close").props('flat round dense color=grey-7 aria-label="Remove"')
                        remove.on_click(partial(self._change_rows, part, partial(rows.pop, index)))
            self._statuses[part] = Status()
            with line():
                for label, empty in _ROWS[part].items():
                    button(label, partial(self._change_rows, part, partial(rows.append, dict(empty))), "add")

    def _input(
        self, part: str, row: dict[str, Any], key: str, label: str, parse: Callable[[str], Any] = str, width: str = ""
    ) -> None:
        box = field(ui.input(label, value=cells.shown(row.get(key, ""))), width or ("" if key == "name" else "narrow"))
        box.props("debounce=300")
        box.on_value_change(lambda event: self._set(part, row, key, parse(event.value)))

    def _set(self, part: str, row: dict[str, Any], key: str, value: Any) -> None:
        row[key] = value
        self._save(self._statuses[part])

    def _factor(self, row: dict[str, Any]) -> None:
        enter = partial(self._input, "factors", row)
        enter("name", "Name")
        if "knots" in row:
            ui.label(f"A profile with {len(row['knots'])} knots, which study.toml sets.").classes("hint")
            return
        if "categories" in row:
            enter("categories", "Categories, with commas", cells.names, "broad")
        else:
            enter("unit", "Unit")
            if "values" in row:
                enter("values", "Values, as 1, 2.5, 10", cells.numbers, "broad")
            for key in ("stock",) if "values" in row else ("low", "high", "step", "stock"):
                enter(key, key.title(), number_or_text)
        switches = ({} if "categories" in row else {"log": "Log scale"}) | {"shared": "One per round"}
        for key, label in switches.items():
            tick = ui.checkbox(label, value=row.get(key, False)).props("dense")
            tick.on_value_change(lambda event, key=key: self._set("factors", row, key, event.value))

    def _response(self, row: dict[str, Any]) -> None:
        enter = partial(self._input, "responses", row)
        enter("name", "Name")
        enter("unit", "Unit")
        goal = field(ui.select(_GOALS, label="Goal", value=row.get("goal", "max")), "broad")
        goal.on_value_change(lambda event: self._set("responses", row, "goal", event.value))
        for key, label in (("target", "Target"), ("low", "At least"), ("high", "At most")):
            enter(key, label, number_or_text)
        for key in ("floor", "ceiling"):
            enter(key, key.title(), lambda text: float(text) if text in ("inf", "-inf") else number_or_text(text))

    def _limit(self, row: dict[str, Any]) -> None:
        weights = row.setdefault("weights", {})
        numeric = [
            each["name"]
            for each in self._form["factors"]
            if each.get("name") and {"low", "values", "held"} & set(each) and "categories" not in each
        ]
        for name in dict.fromkeys([*numeric, *weights]):
            self._input("limits", weights, name, f"× {name}", number_or_text)
        self._input("limits", row, "low", "At least", number_or_text)
        self._input("limits", row, "high", "At most", number_or_text)

    def _ruled_out(self, row: dict[str, Any]) -> None:
        named = self._named_factors()
        for name in dict.fromkeys([*named, *row]):
            parse = cells.names if "categories" in named.get(name, ()) else cells.numeric_condition
            self._input("ruled_out", row, name, name, parse)

    def _fixed(self, row: dict[str, Any]) -> None:
        enter = partial(self._input, "fixed", row)
        enter("name", "Name")
        enter("unit", "Unit")
        for key in ("amount", "stock", "price"):
            enter(key, key.title(), number_or_text)

    def _held_and_prices(self) -> None:
        def draw() -> None:
            with rows.clear():
                for row in self._named_factors().values():
                    with line():
                        ui.label(row["name"]).classes("column-name")
                        self._input("held", row, "held", "Held at", str if "categories" in row else number_or_text)
                        self._input("held", row, "price", "Price, or urea: 1, peptone: 3", cells.price, "broad")

        hint = (
            "Optional. A held factor has that value in every new run, and earlier runs still count. With a price for "
            "one unit of each ingredient, a response named cost is computed."
        )
        with panel("Held factors and prices", hint):
            rows = ui.element("div")
            self._statuses["held"] = Status()
        if any(row.keys() & {"held", "price"} for row in self._form["factors"]):
            draw()
        else:
            with rows, line():
                button("Hold a factor, or give prices", draw, "add")

    def _named_factors(self) -> dict[str, dict[str, Any]]:
        return {each["name"]: each for each in self._form["factors"] if each.get("name") and "knots" not in each}

    def _vessel(self) -> None:
        def choose(wells: int) -> None:
            self._form["plate"] = self._form.get("plate", {}) | {"wells": wells} if wells else {}
            if wells:
                self._form.pop("flask_volume_mL", None)

        plate, enter = self._form.get("plate", {}), partial(self._input, "extras", width="broad")
        vessels = {0: "Flasks"} | {wells: f"Plates of {wells} wells" for wells in SHAPES}
        with line():
            select = field(ui.select(vessels, label="Runs are made in", value=plate.get("wells", 0)), "broad")
            select.on_value_change(lambda event: self._change_rows("extras", partial(choose, event.value)))
            if plate:
                enter(plate, "volume_uL", "Well volume (µL)", number_or_text)
                tick = ui.checkbox("Use the outer wells", value=plate.get("outer_wells", True)).props("dense")
                tick.on_value_change(lambda event: self._set("extras", plate, "outer_wells", event.value))
            else:
                enter(self._form, "flask_volume_mL", "Flask volume (mL)", number_or_text)
        with line():
            enter(self._form, "base_medium", "Topped up with")
            enter(self._form, "smallest_volume_uL", "Smallest volume (µL)", number_or_text)
            enter(self._form, "replicates", "Replicates in every round", number_or_text)

    def _extras(self) -> None:
        hint = (
            "Optional. With the flask's volume and each factor's stock concentration, the run sheet says what to "
            "pipette. Today's recipe is repeated in each round as a control."
        )
        with panel("Flasks or plates, and control", hint):
            self._vessel()
            boxes = line()
            self._statuses["extras"] = Status()

        def draw_control() -> None:
            control = self._form.setdefault("control", {})
            with boxes.clear():
                ui.label("Control:")
                named = self._named_factors()
                for name in dict.fromkeys([*named, *control]):
                    self._input(
                        "extras", control, name, name, str if "categories" in named.get(name, ()) else number_or_text
                    )

        if self._form.get("control"):
            draw_control()
        else:
            with boxes:
                button("Add a control recipe", draw_control, "add")
