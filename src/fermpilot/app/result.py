"""A result on a page: its progress while it is worked out, and a mark once its inputs have changed."""

import json
from collections.abc import Callable
from pathlib import Path
from typing import Any

from nicegui import ui

from fermpilot._wording import series
from fermpilot.app.jobs import Inputs, Job, changed, jobs, recorded, stamp
from fermpilot.app.status import Status
from fermpilot.app.widgets import button, every
from fermpilot.errors import InputError
from fermpilot.parallel import Progress


class OldMark(ui.element):
    """Names the inputs that have changed, and shows only while there are some."""

    def __init__(self, what: str, again: Callable[[], Any] | None = None) -> None:
        super().__init__()
        self._what = what
        with self.classes("old").props("role=alert"):
            ui.icon("history")
            self._sentence = ui.label()
            if again:
                button("Bring it up to date", again)
        self.visible = False

    def show(self, names: list[str]) -> None:
        self.visible = bool(names)
        self._sentence.text = f"{self._what} is old: {series(names)} changed since it was made." if names else ""


def mark_if_old(what: str, output: Path, inputs: Callable[[], Inputs], again: Callable[[], Any] | None = None) -> None:
    """For a saved file, whose inputs were stored with `jobs.record`."""
    mark = OldMark(what, again)
    every(0.5, lambda: mark.show(changed(recorded(output), inputs())))


class Result:
    """Every tab shows the same job for one `key`, so a reload loses neither its progress nor its answer.

    `work` runs off the page's thread, and `draw` gets what it returns, unless that is None.
    An `automatic` result starts whenever it is old.
    """

    def __init__(
        self,
        key: Path,
        label: str,
        inputs: Callable[[], Inputs],
        work: Callable[[Progress], Any],
        draw: Callable[[Any], object] = lambda _: None,
        *,
        automatic: bool = False,
    ) -> None:
        self._key, self._inputs, self._work, self._draw, self._automatic = key, inputs, work, draw, automatic
        self._drawn: Job | None = None
        self._problem = ""
        with ui.element("div").classes("result").props("aria-busy=true") as self._element:
            with ui.element("div").classes("progress") as self._progress:
                ui.label(f"{label} …").classes("hint working")
                self._bar = ui.linear_progress(show_value=False, size="6px").props("rounded")
                button("Stop", lambda: jobs[key].stop()).props("flat dense")
            self._progress.visible = False
            self._status, self._mark = Status(), OldMark("This result", None if automatic else self.start)
            self._body = ui.element("div").classes("answer")
            every(0.2, self._look)

    def start(self) -> None:
        jobs[self._key] = Job(self._work, stamp(self._inputs()), jobs.get(self._key))

    def require_current(self) -> None:
        """Before what is on show is acted on."""
        if self._drawn and (old := changed(self._drawn.made_from, self._inputs())):
            raise InputError(f"Nothing was done, because {series(old)} changed since this was made.")

    def _look(self) -> None:
        inputs, job = self._inputs(), jobs.get(self._key)
        is_due = self._automatic and (job is None or bool(changed(job.made_from, inputs)))
        # Work that tells of no progress can't be stopped, and must not pile up while someone types.
        if is_due and (job is None or job.share or not job.running):
            self.start()
            job = jobs[self._key]
        is_running = job is not None and job.running  # asked first, since the job may end at any moment
        self._element.props(f"aria-busy={json.dumps(is_due or is_running)}")
        self._progress.visible = is_running
        if job is None:
            return
        self._bar.props(f":indeterminate={json.dumps(not job.share)}").set_value(round(job.share, 2))
        if (problem := "" if changed(job.made_from, inputs) else job.problem) != self._problem:
            self._problem = problem
            self._status.show(problem)
        if job.done and job.done is not self._drawn:
            self._drawn = job.done
            with self._status.catching(), self._body.clear():
                if self._drawn.value is not None:
                    self._draw(self._drawn.value)
        old = changed(self._drawn.made_from, inputs) if self._drawn and self._body.default_slot.children else []
        self._mark.show([] if is_running else old)
        self._body.classes("faded" if old else "", remove="faded")
