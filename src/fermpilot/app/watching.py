"""Keeping a page in step with the files, which another tab or program may write."""

from collections.abc import Callable, Sequence
from pathlib import Path

from nicegui import ui

from fermpilot.app.saved import version
from fermpilot.app.status import Status
from fermpilot.app.widgets import every


def watch(paths: Sequence[Path], changed: Callable[[], object]) -> Callable[[], None]:
    """Call `changed` whenever one of `paths` has changed. Returns a way to call it at once."""
    seen = version(*paths)

    def refresh() -> None:
        nonlocal seen
        seen = version(*paths)
        changed()

    every(0.5, lambda: refresh() if version(*paths) != seen else None)
    return refresh


def follow(paths: Sequence[Path], draw: Callable[[], object]) -> Callable[[], None]:
    """Draw now, and again whenever one of `paths` has changed. Returns a way to do so at once."""

    def redraw() -> None:
        with status.catching(), body.clear():
            draw()

    status, body = Status(), ui.element("div").classes("follower")
    refresh = watch(paths, redraw)
    refresh()
    return refresh
