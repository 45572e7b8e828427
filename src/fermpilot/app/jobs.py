"""Long work, which belongs to the app and not to a page, and the record of which inputs made a result."""

import json
import logging
import threading
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from fermpilot.app.notices import telling_of_kept_files
from fermpilot.app.saved import digest, read_json, update_json, version
from fermpilot.errors import InputError
from fermpilot.parallel import Progress

# By a name that completes "… changed since": a file, or any value that JSON can hold.
Inputs = Mapping[str, object]
Stamp = dict[str, str]

MADE_FROM = "made-from.json"


def stamp(inputs: Inputs) -> Stamp:
    def of(value: object) -> str:
        if isinstance(value, Path):
            return version(value)[0]
        return digest(json.dumps(value, sort_keys=True, default=str).encode())

    return {name: of(value) for name, value in inputs.items()}


def changed(then: Stamp, inputs: Inputs) -> list[str]:
    return [name for name, now in stamp(inputs).items() if then.get(name, now) != now]


def record(output: Path, made_from: Stamp) -> None:
    update_json(output.with_name(MADE_FROM), {output.name: made_from})


def recorded(output: Path) -> Stamp:
    return dict(read_json(output.with_name(MADE_FROM)).get(output.name, {})) if output.exists() else {}


def problem_text(error: Exception) -> str:
    if isinstance(error, InputError):
        return str(error)
    logging.getLogger(__name__).error("A job failed", exc_info=error)
    return f"This failed through a fault in fermpilot, and your files are safe: {error!r}"


class Job:
    """It starts at once. Until it succeeds, `done` stays the last job that did."""

    def __init__(self, work: Callable[[Progress], Any], made_from: Stamp, previous: "Job | None") -> None:
        self.made_from = made_from
        self.done: Job | None = previous and previous.done
        self.value: Any = None
        self.problem, self.share, self.running = "", 0.0, True
        if previous:
            previous.stop()
        threading.Thread(target=self._run, args=(work,), daemon=True).start()

    def stop(self) -> None:
        """The work itself ends when it next tells of its progress."""
        if self.running:
            self.problem, self.running = "Stopped.", False

    def _advance(self, done: int, total: int) -> None:
        if not self.running:
            raise InputError(self.problem)
        self.share = done / max(total, 1)

    def _run(self, work: Callable[[Progress], Any]) -> None:
        try:
            with telling_of_kept_files():
                self.value = work(self._advance)
            self.done, self.problem = self, ""
        except Exception as error:  # or the bar would run for ever
            self.problem = problem_text(error)
        self.running = False


jobs: dict[Path, Job] = {}
