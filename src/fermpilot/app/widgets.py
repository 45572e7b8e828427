"""The parts that pages are laid out with."""

from collections.abc import Awaitable, Callable, Iterable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

from nicegui import ui


def heading(tag: str, text: str) -> None:
    with ui.element(tag):
        ui.label(text)


@contextmanager
def panel(title: str, hint: str = "") -> Iterator[None]:
    with ui.element("section"):
        heading("h2", title)
        if hint:
            ui.label(hint).classes("hint")
        yield


@contextmanager
def folded(title: str, summary: str = "") -> Iterator[ui.element]:
    with ui.element("details") as fold:
        with ui.element("summary"):
            heading("h2", title)
            ui.label(summary).classes("caption")
        with ui.element("section"):
            yield fold


def draw_when_unfolded(title: str, summary: str, draw: Callable[[], object]) -> None:
    def opened() -> None:
        if not body.default_slot.children:
            with body:
                draw()

    with folded(title, summary) as fold:
        body = ui.context.slot.parent
    fold.on("toggle", opened, [])


async def ask(question: str, *answers: str) -> str | None:
    """The answer that was pressed, or None for Cancel."""
    with ui.context.client.content, ui.dialog() as dialog, ui.card().classes("report question"):
        ui.label(question)
        with line():
            for answer in answers:
                button(answer, partial(dialog.submit, answer), main=answer == answers[0])
            button("Cancel", dialog.close)
    pressed: str | None = await dialog
    dialog.delete()
    return pressed


def line() -> ui.element:
    return ui.element("div").classes("line")


def button(label: str, action: Callable[[], Any], icon: str | None = None, main: bool = False) -> ui.button:
    """It can't be pressed again until its action has finished."""

    async def pressed() -> None:
        if not pressable.enabled:
            return
        pressable.disable()
        try:
            await finish(action())
        finally:
            if not pressable.is_deleted:
                pressable.enable()

    pressable = ui.button(label, icon=icon, on_click=pressed).props(f"no-caps {'unelevated' if main else 'outline'}")
    return pressable


async def finish(result: object) -> None:
    """Wait for what a callback returned, if it was an async one."""
    if isinstance(result, Awaitable):
        await result


def on_enter(boxes: Iterable[ui.element], target: ui.button) -> None:
    for box in boxes:
        box.on("keydown.enter", js_handler=f"() => getHtmlElement({target.id}).click()")


def field(element: Any, width: str = "") -> Any:
    return element.props("outlined dense stack-label").classes(width)


def empty_state(text: str, action: str, target: str) -> None:
    with ui.element("section"), ui.element("div").classes("empty stack"):
        ui.label(text)
        button(action, lambda: ui.navigate.to(target), main=True)


@contextmanager
def choice(icon: str, title: str, text: str) -> Iterator[None]:
    with ui.element("div").classes("choice"):
        ui.icon(icon)
        heading("h2", title)
        ui.label(text)
        yield


def every(seconds: float, look: Callable[[], object]) -> None:
    """NiceGUI keeps a page for a minute after it was left, in case it comes back. It must do no work meanwhile."""
    client = ui.context.client
    ui.timer(seconds, lambda: look() if client.has_socket_connection else None)
