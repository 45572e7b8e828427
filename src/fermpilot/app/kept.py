"""Telling the user where a replaced file is kept. Most actions load a new page, so the word must outlive the page."""

import time
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager

from nicegui import ui

from fermpilot.tables.outputs import kept_files, kept_text

_SHOWN_SECONDS = 20

_recent: deque[tuple[float, str]] = deque(maxlen=5)


@contextmanager
def telling_of_kept_files() -> Iterator[None]:
    with kept_files() as kept:
        try:
            yield
        finally:
            _recent.extend((time.monotonic(), kept_text(path, copy)) for path, copy in kept.items())


def kept_files_notice() -> None:
    def refresh() -> None:
        notice.set_text("\n".join(text for when, text in list(_recent) if time.monotonic() - when < _SHOWN_SECONDS))

    notice = ui.label().classes("done kept").props("role=status")
    ui.timer(1, refresh)
