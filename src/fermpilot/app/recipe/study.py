"""The first tab: the factors, responses and limits."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

from nicegui import ui

from fermpilot.app.blocks import plot
from fermpilot.app.changes import change
from fermpilot.app.recipe import cells
from fermpilot.app.recipe.folder import StudyFolder
from fermpilot.app.recipe.form import Row, columns, load_entries, note_renaming, rules_following, save_entries, study_of
from fermpilot.app.recipe.results import first_steps
from fermpilot.app.recipe.roles import roles_panel
from fermpilot.app.saved import version
from fermpilot.app.status import Status
from fermpilot.app.watching import follow
from fermpilot.app.widgets import button, every, field, folded, line, panel
from fermpilot.recipe.plate import SHAPES
from fermpilot.recipe.study_file import read_study
from fermpilot.report.charts import axis_title, band, figure, points
from fermpilot.tables.editing import number_or_text

_GOALS = {"max": "Maximise", "min": "Minimise", "target": "Hit a target", "within": "Keep within bounds"}
_VESSELS = {0: "Flasks"} | {wells: f"Plates of {wells} wells" for wells in SHAPES}
_NEW_ROWS: dict[str, Callable[[], dict[str, Row]]] = {
    "factors": lambda: {
        "Add a factor": {},
        "With categories": {"categories": []},
        "With listed values": {"values": []},
        "A profile over time": {"knots": [{}, {}]},
    },
    "responses": lambda: {"Add a response": {}},
    "fixed": lambda: {"Add a fixed component": {}},
    "limits": lambda: {"Add a limit": {}},
    "ruled_out": lambda: {"Rule out a combination": {}},
}
# The parts whose boxes are named after the factors.
_BY_FACTOR = ("limits", "ruled_out", "control")


def study_tab(folder: StudyFolder) -> None:
    if folder.runs.exists():
        roles_panel(folder)
    _Editor(folder)


class _Editor:
    """A box is saved when it is left, so that half a name never reaches the run sheet."""

    def __init__(self, folder: StudyFolder) -> None:
        self._folder, self._entries = folder, load_entries(folder)
        self._is_typing = False  # A redraw would lose the box's text, so it waits until that is plainly refused.
        self._parts: dict[str, tuple[ui.element, Callable[[], None]]] = {}
        with panel("Factors", "What you vary. Stocks and prices are under the arrow. Leaving a box saves it."):
            self._list("factors", self._factor)
        with panel("Responses", "What you measure. Bounds are optional."):
            self._list("responses", self._response)
        with self._optional("Control", "Today's recipe, which is repeated in each round.", "control"):
            self._part("control", lambda: self._by_factor(self._entries["control"], str, number_or_text))
        with self._optional("Limits", "A weighted sum of factors. Equal bounds make a mixture.", "limits"):
            self._list("limits", self._limit)
        with self._optional("Ruled out", "What no recipe may have together: categories, values, or > 0.", "ruled_out"):
            self._list("ruled_out", lambda row: self._by_factor(row, cells.names, cells.numeric_condition))
        with self._optional("Fixed components", "What every run has the same amount of.", "fixed"):
            self._list("fixed", self._fixed)
        hint = "With a volume and each stock, the sheet says what to pipette."
        with self._optional("Flasks or plates", hint, "plate", "flask_volume_mL", "replicates"):
            self._part("vessel", self._vessel)
        with line().classes("onward"):
            missing = first_steps(folder)
            label, tab = (missing[1], "runs") if missing else ("See the best recipe", "results")
            button(label, lambda: ui.navigate.to(folder.link(tab)), main=True)
            self._status = Status()
        every(0.5, self._follow)
        self._reload()

    @contextmanager
    def _optional(self, title: str, hint: str, *keys: str) -> Iterator[None]:
        with folded(title, hint) as fold:
            yield
        fold.props["open"] = any(map(self._entries.get, keys))

    def _part(self, part: str, draw: Callable[[], None]) -> None:
        self._parts[part] = ui.element("div").classes(f"entries {part}-entries"), draw

    def _list(self, part: str, draw_row: Callable[[Row], None]) -> None:
        def draw() -> None:
            for index, row in enumerate(rows := self._entries[part]):
                with ui.element("div").classes("entry"):
                    with line():
                        draw_row(row)
                    self._remover("Remove", part, partial(rows.pop, index), f"remove {row.get('name') or 'a row'}")

        def add(label: str) -> None:
            self._edit("add a row", lambda: self._entries[part].append(_NEW_ROWS[part]()[label]), part)

        self._part(part, draw)
        with line():
            for label in _NEW_ROWS[part]():
                button(label, partial(add, label), "add")

    def _remover(self, label: str, part: str, remove: Callable[[], object], what: str) -> None:
        cross = ui.button(icon="close", on_click=lambda: self._edit(what, remove, part))
        cross.props(f'flat round dense color=grey-7 aria-label="{label}"')

    def _draw(self, *parts: str) -> None:
        for rows, draw in (self._parts[part] for part in parts):
            with rows.clear():
                draw()

    def _version(self) -> object:
        return version(self._folder.study, self._folder.draft)

    def _follow(self) -> None:
        if not self._is_typing and self._version() != self._seen:
            self._reload()

    def _reload(self) -> None:
        self._seen = self._version()
        with self._status.catching():
            self._entries = load_entries(self._folder)
            self._draw(*self._parts)
            if self._folder.draft.exists():
                study_of(self._entries)

    def _edit(self, what: str, edit: Callable[[], object], *redrawn: str) -> None:
        self._is_typing = False
        if self._version() != self._seen:
            self._reload()
            self._status.show("That was not saved, because the study was changed elsewhere. It is shown as it is now.")
            return
        before = columns(self._entries)
        with self._status.catching(), change(self._folder.path, what):
            with rules_following(self._entries):
                edit()
            save_entries(self._folder, self._entries)
        self._seen = self._version()
        self._draw(*redrawn, *(_BY_FACTOR if columns(self._entries) != before else ()))

    def _set(self, row: Row, key: str, label: str, value: Any, *redrawn: str) -> None:
        def edit() -> None:
            if key == "name":
                note_renaming(self._entries, row.get(key, ""), value)
            row[key] = value

        self._edit(f"change “{label}”", edit, *redrawn)

    def _box(
        self, row: Row, key: str, label: str, parse: Callable[[str], Any] = number_or_text, width: str = "narrow"
    ) -> ui.input:
        def typed() -> None:
            self._is_typing = box.value != cells.shown(row.get(key))

        box: ui.input = field(ui.input(label, value=cells.shown(row.get(key)), on_change=typed), width)
        return box.on("change", lambda: self._set(row, key, label, parse(box.value.strip())), [])

    def _tick(self, row: Row, key: str, label: str, default: bool = False) -> None:
        tick = ui.checkbox(label, value=row.get(key, default)).props("dense")
        tick.on_value_change(lambda: self._set(row, key, label, tick.value))

    def _named(self, row: Row) -> None:
        self._box(row, "name", "Name", str, "medium")
        if "categories" not in row:
            self._box(row, "unit", "Unit", str)

    @contextmanager
    def _more(self, row: Row, *keys: str) -> Iterator[None]:
        """Boxes that most studies leave empty."""
        opener = ui.button(icon="expand_more").props('flat round dense aria-label="More"').tooltip("More")
        with line().classes("more") as more:
            yield
        more.visible = any(row.get(key) is not False and cells.shown(row.get(key)) for key in keys)
        opener.bind_visibility_from(more, "visible", value=False).on_click(lambda: more.set_visibility(True))

    def _factor(self, row: Row) -> None:
        self._named(row)
        if "knots" in row:
            self._profile(row)
            return
        is_numeric = "categories" not in row
        if not is_numeric:
            self._box(row, "categories", "Categories, with commas", cells.names, "triple")
        elif "values" in row:
            self._box(row, "values", "Values, as 1, 2.5, 10", cells.numbers, "double")
        for key in ("low", "high", "step") if is_numeric and "values" not in row else ():
            self._box(row, key, key.title())
        self._box(row, "held", "Held at", number_or_text if is_numeric else str).tooltip("Its value in every new run")
        with self._more(row, "stock", "price", "log", "shared"):
            self._box(row, "price", "Price of one unit", cells.price, "double").tooltip("2, or urea: 1, peptone: 3")
            if is_numeric:
                self._box(row, "stock", "Stock").tooltip("Its concentration, in the factor's unit")
                self._tick(row, "log", "Log scale")
            self._tick(row, "shared", "One value per round")

    def _profile(self, row: Row) -> None:
        self._box(row, "step", "Step")
        self._box(row, "max_total", "Total at most", width="medium").tooltip("The area under the profile")
        self._box(row, "hours", "Hours of the total", cells.numbers, "medium").tooltip("From and to, as 0, 72")
        self._tick(row, "rising", "Never falls")
        with ui.element("div").classes("profile more") as profile, ui.element("div").classes("knots"):
            for index, knot in enumerate(knots := row["knots"]):
                with line():
                    self._box(knot, "hour", "Hour")
                    self._box(knot, "low", "Low")
                    self._box(knot, "high", "High").props('placeholder="fixed"')
                    self._remover("Remove the knot", "factors", partial(knots.pop, index), "remove a knot")
            with line():
                button("Add a knot", partial(self._edit, "add a knot", lambda: knots.append({}), "factors"), "add")
        with profile:
            follow([self._folder.study], partial(self._profile_chart, row))

    def _profile_chart(self, row: Row) -> None:
        saved = read_study(self._folder.study).profiles if self._folder.study.exists() else ()
        for profile in (each for each in saved if each.name == row.get("name")):
            hours, (lows, highs) = list(profile.knots), zip(*profile.knots.values(), strict=True)
            traces = [band(hours, lows, highs, "range to search"), points(hours * 2, lows + highs, "knots")]
            plot(figure(traces, "time (h)", axis_title(profile.name, profile.unit), height=240))

    def _response(self, row: Row) -> None:
        def choose() -> None:
            self._edit("change a goal", lambda: row.update(goal=goal.value, target=None), "responses")

        self._named(row)
        goal = field(ui.select(_GOALS, label="Goal", value=row.get("goal", "max"), on_change=choose), "double")
        if row.get("goal") == "target":
            self._box(row, "target", "Target")
        self._box(row, "low", "At least")
        self._box(row, "high", "At most")
        with self._more(row, "weight", "floor", "ceiling", "terms"):
            self._box(row, "weight", "Weight")
            for key in ("floor", "ceiling"):
                self._box(row, key, key.title(), cells.bound).tooltip("What it can't pass by nature; ±inf for none")
            self._box(row, "terms", "The quadratic's terms, as a, a^2, a*b", cells.terms, "triple")

    def _limit(self, row: Row) -> None:
        weights = row.setdefault("weights", {})
        for name in (name for name, is_categorical in columns(self._entries).items() if not is_categorical):
            self._box(weights, name, f"× {name}", width="")
        self._box(row, "low", "At least")
        self._box(row, "high", "At most")

    def _by_factor(self, row: Row, category: Callable[[str], Any], number: Callable[[str], Any]) -> None:
        with line():
            for name, is_categorical in columns(self._entries).items():
                self._box(row, name, name, category if is_categorical else number, "")

    def _fixed(self, row: Row) -> None:
        self._named(row)
        for key in ("amount", "stock", "price"):
            self._box(row, key, key.title())

    def _vessel(self) -> None:
        def choose() -> None:
            entries.update(plate=plate | {"wells": select.value} if select.value else {}, flask_volume_mL=None)

        entries, plate = self._entries, self._entries["plate"]
        with line():
            select = field(ui.select(_VESSELS, label="Runs are made in", value=plate.get("wells", 0)), "double")
            select.on_value_change(lambda: self._edit("change the vessel", choose, "vessel"))
            if plate:
                self._box(plate, "volume_uL", "Well volume (µL)", width="medium")
                self._tick(plate, "outer_wells", "Use the outer wells", True)
            else:
                self._box(entries, "flask_volume_mL", "Flask volume (mL)", width="medium")
        with line():
            self._box(entries, "base_medium", "Topped up with", str, "double")
            self._box(entries, "smallest_volume_uL", "Smallest volume (µL)", width="medium")
            self._box(entries, "replicates", "Runs of each recipe", width="medium")
