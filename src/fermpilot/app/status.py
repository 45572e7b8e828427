"""Errors appear where they were caused, and short work runs off the page's thread."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TypeVar

from nicegui import run, ui

from fermpilot.app.jobs import problem_text
from fermpilot.app.notices import telling_of_kept_files
from fermpilot.app.widgets import button
from fermpilot.errors import InputError

Value = TypeVar("Value")


class Status(ui.element):
    """The place for one action's progress, result or error."""

    def __init__(self) -> None:
        super().__init__()
        self.classes("status")

    def show(self, text: str, style: str = "problem") -> None:
        with self.clear():
            if text:
                ui.label(text).classes(style).props("role=alert")

    @contextmanager
    def catching(self) -> Iterator[None]:
        self.clear()
        try:
            with telling_of_kept_files():
                yield
        except InputError as error:
            self.show(str(error))

    async def work(self, label: str, job: Callable[[], Value]) -> Value | None:
        """None if the job failed, in which case its error is on show, or if the page has gone."""
        with self.clear():
            ui.label(f"{label} …").classes("hint working")
            ui.linear_progress(show_value=False, size="6px").props("indeterminate rounded")
        try:
            value, problem = await run.io_bound(telling_of_kept_files()(job)), ""
        except Exception as error:  # or the bar would run for ever
            value, problem = None, problem_text(error)
        if self.is_deleted:
            return None
        self.show(problem)
        return value


def start_button(label: str, working: str, job: Callable[[], str], main: bool = False) -> None:
    """`job` makes something new, and returns the address at which to see it."""

    async def start() -> None:
        if target := await status.work(working, job):
            ui.navigate.to(target)

    with ui.element("div").classes("action"):
        button(label, start, main=main)
        status = Status()
