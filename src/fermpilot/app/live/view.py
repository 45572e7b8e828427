"""What the pages show of a journal at one moment. All tabs share one reading of it."""

import threading
from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path

from fermpilot.app.jobs import problem_text
from fermpilot.notes import Note
from fermpilot.reactor.config.run import LiveRun
from fermpilot.reactor.history import History, read_history
from fermpilot.reactor.safety.alarms import OVERRIDE
from fermpilot.report.journal import Level, journal_report, now_section, verdict
from fermpilot.report.page import Block, Notes, Report


@dataclass(frozen=True)
class View:
    verdict: tuple[Level, str]
    now: list[Block]
    run: LiveRun | None = None
    report: Report | None = None  # the same object, until there is more to draw
    to_acknowledge: list[str] = field(default_factory=list)
    overridden: bool = False
    assays: dict[int, str] = field(default_factory=dict)  # those that can be retracted, by number


class _Reader:
    def __init__(self, path: Path) -> None:
        self._path, self.lock = path, threading.Lock()
        self._history: History | None = None
        self._drawn: tuple[object, Report] | None = None

    def view(self) -> View:
        history = self._history = read_history(self._path, self._history)
        state, standing = history.state, {assay.id for assay in history.state.assays}
        extent = history, len(history.records), len(state.trend.samples)
        if self._drawn is None or self._drawn[0] != extent:
            self._drawn = extent, journal_report(history)
        overridden = state.alarms.active(OVERRIDE)
        new = [alarm.name for alarm in history.alarms if not alarm.acknowledged]
        return View(
            verdict(history),
            list(now_section(history).blocks),
            history.run,
            self._drawn[1],
            [name for name in new if not (overridden and name == OVERRIDE)],
            overridden,
            {number: name for number, (key, name) in enumerate(history.assay_names().items(), 1) if key in standing},
        )


_reader = lru_cache(maxsize=64)(_Reader)


def view_of(path: Path) -> View:
    """Whatever goes wrong, the page must not go on showing a calm run."""
    with (reader := _reader(path)).lock:
        try:
            return reader.view()
        except Exception as error:
            return View(("alarm", "CAN'T READ THE JOURNAL"), [Notes([Note("journal", problem_text(error), "check")])])
