"""What the user should know of an action. Most actions load a new page, so a notice must outlive the page."""

import time
from collections import deque
from collections.abc import Iterable, Iterator
from contextlib import contextmanager

from nicegui import ui

from fermpilot.app.widgets import every
from fermpilot.tables.outputs import kept_files, kept_text

_SHOWN_SECONDS = 12

_recent: deque[tuple[float, str]] = deque(maxlen=5)


def tell(sentences: Iterable[str]) -> None:
    _recent.extend([(time.monotonic(), sentence) for sentence in sentences])


@contextmanager
def telling_of_kept_files() -> Iterator[None]:
    with kept_files() as kept:
        try:
            yield
        finally:
            tell(kept_text(path, copy) for path, copy in kept.items())


def show_notices() -> None:
    def refresh() -> None:
        notice.set_text("\n".join(text for when, text in list(_recent) if time.monotonic() - when < _SHOWN_SECONDS))

    notice = ui.label().classes("notices").props("role=status")
    every(1, refresh)
