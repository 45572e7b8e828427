"""One run's page. It is built once and then updated in place."""

from pathlib import Path

from nicegui import run, ui

from fermpilot.app.blocks import InPlace, download_report
from fermpilot.app.live.assays import AssayForm
from fermpilot.app.live.view import View, view_of
from fermpilot.app.status import Status
from fermpilot.app.widgets import ask, button, every, line, panel
from fermpilot.app.workspace import Workspace
from fermpilot.reactor.entries import acknowledge
from fermpilot.reactor.safety.alarms import OVERRIDE
from fermpilot.report.journal import Level
from fermpilot.report.page import Block, Table

LOOK_EVERY_SECONDS = 1.0
_MOST_ROWS = 40

# Each level has a shape of its own, for those who can't tell the colours apart.
_ICONS = {"alarm": "report", "warning": "warning", "running": "play_circle", "ended": "stop"}
_IN_TITLE = {"alarm": "🛑", "warning": "⚠", "running": "▶", "ended": "■"}


def _newest(block: Block) -> Block:
    """A page that is open for a week must not grow."""
    if isinstance(block, Table) and len(block.frame) > _MOST_ROWS:
        return Table(block.frame.head(_MOST_ROWS), f"The newest {_MOST_ROWS}. The whole report has them all.")
    return block


class Verdict(ui.element):
    def __init__(self) -> None:
        super().__init__()
        with self.classes("verdict ended").props("role=alert"):
            self._icon, self._words = ui.icon("hourglass_empty"), ui.label("Reading the journal …")

    def show(self, level: Level, words: str) -> None:
        self._icon.name, self._words.text = _ICONS[level], words
        self.classes(level, remove=" ".join(_ICONS.keys() - {level}))


class Follower:
    def __init__(self, workspace: Workspace, name: str) -> None:
        self._workspace, self._name = workspace, name
        self._journal: Path | None = None
        self._shown = View(("ended", ""), [])
        self._banner = Verdict().classes("banner")
        with ui.element("section"):
            self._now = InPlace()
            with line() as self._buttons:
                self._acknowledge = button("Acknowledge the alarms", self._acknowledged, "notifications_off", main=True)
                self._hand_back = button("Hand the pump back to the controller", self._handed_back, "autorenew")
            self._buttons.visible = False
            self._status = Status()
        self._entry, self._rest = ui.element("div"), ui.element("div")
        with line().classes("between").bind_visibility_from(self._rest):
            button("Download the whole report", self._download, "download")
        self._form: AssayForm | None = None
        self._sections: dict[str, InPlace] = {}
        every(LOOK_EVERY_SECONDS, self._look)

    def _read(self) -> View:
        self._journal = self._journal or self._workspace.find("*.journal").get(self._name)
        if self._journal is None:
            text = f"There is no journal {self._name!r} in {self._workspace.folder}. It will show here once it is made."
            return View(("warning", "No journal yet"), [text])
        return view_of(self._journal)

    async def _look(self) -> None:
        if (view := await run.io_bound(self._read)) is None:
            return
        before, self._shown = self._shown, view
        if view.verdict != before.verdict:
            self._banner.show(*view.verdict)
            ui.page_title(f"{_IN_TITLE[view.verdict[0]]} {view.verdict[1]} - {self._name}")
        self._now.show(view.now)
        self._acknowledge.visible, self._hand_back.visible = bool(view.to_acknowledge), view.overridden
        self._buttons.visible = bool(view.to_acknowledge) or view.overridden
        self._entry.visible = self._rest.visible = view.report is not None
        if not (self._journal and view.run and view.report):
            return
        if self._form is None or self._form.run is not view.run:
            with self._entry.clear():
                self._form = AssayForm(self._journal, view.run)
        self._form.offer(view.assays)
        for section in view.report.sections[1:] if view.report is not before.report else ():
            if section.title not in self._sections:
                with self._rest, panel(section.title):
                    self._sections[section.title] = InPlace()
            self._sections[section.title].show(list(map(_newest, section.blocks)))

    def _download(self) -> None:
        if report := self._shown.report:
            download_report(report, f"{Path(self._name).stem}-batch")

    async def _acknowledged(self) -> None:
        await self._send(self._shown.to_acknowledge)  # not one that has come up since the page last looked

    async def _handed_back(self) -> None:
        if await ask("Someone may have set the pump on purpose. Let the controller set it again?", "Hand it back"):
            await self._send([OVERRIDE])

    async def _send(self, names: list[str]) -> None:
        if (journal := self._journal) and names:
            await self._status.work("Acknowledging", lambda: acknowledge(journal, names))
