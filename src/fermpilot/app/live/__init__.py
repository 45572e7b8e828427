"""The Live pages read a journal and add entries to it. The controller is another process, and is never touched."""

from nicegui import run, ui

from fermpilot.app.frame import frame, link_to
from fermpilot.app.live.follower import LOOK_EVERY_SECONDS, Follower, Verdict
from fermpilot.app.live.view import view_of
from fermpilot.app.status import start_button
from fermpilot.app.widgets import choice, every, line, panel
from fermpilot.app.workspace import Workspace
from fermpilot.reactor.example import write_example_journal


def page(workspace: Workspace, name: str, tab: str) -> None:
    if not name:
        _start(workspace)
        return
    with frame("live", name, "Closing this page, or the app, doesn't touch the controller."):
        Follower(workspace, name)


def _start(workspace: Workspace) -> None:
    def example() -> str:
        journal = write_example_journal(workspace.folder / "live")
        return link_to("live", journal.relative_to(workspace.folder).as_posix())

    subtitle = "The controller runs by itself, and writes a journal that this page reads."
    with frame("live", "Follow a control run", subtitle):
        _journals(workspace)
        with ui.element("div").classes("choices"):
            with choice("play_circle", "See an example", "A simulated batch whose controller was cut off at 44 h."):
                start_button("Open the example", "Simulating a batch", example, main=True)
            with choice("terminal", "Follow your own run", "Start it with: fermpilot control run.toml"):
                ui.label(f"Journals anywhere in {workspace.folder} are listed here.").classes("hint")
                ui.label("For another folder, start the app with: fermpilot app -o FOLDER").classes("hint")


def _journals(workspace: Workspace) -> None:
    async def look() -> None:
        journals = await run.io_bound(workspace.find, "*.journal") or {}
        if journals.keys() != verdicts.keys():
            verdicts.clear()
            with listing.clear(), panel("Journals"), ui.element("div"):
                for name in journals:
                    with line().classes("listed"):
                        ui.link(name, link_to("live", name))
                        verdicts[name] = Verdict()
        for name, path in journals.items():
            if view := await run.io_bound(view_of, path):
                verdicts[name].show(*view.verdict)

    listing, verdicts = ui.element("div"), dict[str, Verdict]()
    every(LOOK_EVERY_SECONDS, look)
