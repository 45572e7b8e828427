"""What surrounds every page: the style, the navigation and the home page."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from importlib.resources import files
from urllib.parse import urlencode

from nicegui import ui

from fermpilot.app.notices import show_notices
from fermpilot.app.widgets import heading

AREAS = {
    "recipe": ("Recipe", "science", "Plan a few flasks, enter their results, and find the best recipe."),
    "fermenter": (
        "Fermenter",
        "show_chart",
        "Compare past batches, plan and rehearse the best feed, and get advice on a running batch.",
    ),
    "live": ("Live", "sensors", "Follow a running controller, and enter assays as they come in."),
}


def link_to(area: str, name: str = "", tab: str = "") -> str:
    """The address holds all that a page needs, so a reload or a second tab shows the same."""
    query = urlencode({key: value for key, value in (("name", name), ("tab", tab)) if value})
    return f"/{area}?{query}" if query else f"/{area}"


@contextmanager
def frame(area: str, title: str, subtitle: str = "") -> Iterator[None]:
    ui.page_title(f"{title} - fermpilot" if area else "fermpilot")
    ui.colors(primary="#0072B2", negative="#A63A00")
    for sheet in (files("fermpilot.report") / "templates" / "style.css", files(__package__) / "style.css"):
        ui.add_head_html(f"<style>{sheet.read_text(encoding='utf-8')}</style>")
    ui.add_body_html(f"<script>{(files(__package__) / 'page.js').read_text(encoding='utf-8')}</script>")
    with ui.element("nav").classes("top"):
        ui.link("fermpilot", "/").classes("brand")
        for key, (label, _, _) in AREAS.items():
            ui.link(label, link_to(key)).classes("current" if key == area else "")
    with ui.element("div").classes("page report"):
        heading("h1", title)
        if subtitle:
            ui.label(subtitle).classes("subtitle")
        yield
    show_notices()


def tabs(area: str, name: str, titles: Mapping[str, str], current: str) -> None:
    with ui.element("nav").classes("tabs"):
        for key, title in titles.items():
            ui.link(title, link_to(area, name, key)).classes("current" if key == current else "")


def missing_page() -> None:
    with frame("", "There is no such page", "Your work is under Recipe, Fermenter and Live, above."):
        pass


def home_page() -> None:
    with (
        frame("", "From first flasks to a controlled fermenter", "Everything stays on this computer."),
        ui.element("div").classes("choices"),
    ):
        for key, (label, icon, purpose) in AREAS.items():
            with ui.link(target=link_to(key)).classes("choice"):
                ui.icon(icon)
                heading("h2", label)
                ui.label(purpose)
