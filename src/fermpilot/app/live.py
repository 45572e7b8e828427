"""The Live page. It reads a journal and adds entries to it; the controller is another process, and is never touched."""

from functools import partial
from pathlib import Path

from nicegui import run, ui

from fermpilot.app.frame import frame, link_to
from fermpilot.app.widgets import (
    Status,
    button,
    choice,
    field,
    line,
    panel,
    saved_work,
    show_blocks,
    show_sections,
    start_button,
)
from fermpilot.app.workspace import Workspace
from fermpilot.errors import InputError
from fermpilot.parallel import Progress
from fermpilot.reactor.entries import EnteredAssay, acknowledge, enter_assay, retract_assay
from fermpilot.reactor.example import write_example_journal
from fermpilot.reactor.history import History, read_history
from fermpilot.report.journal import journal_report
from fermpilot.report.page import Report
from fermpilot.tables.editing import typed_number

_LOOK_EVERY_SECONDS = 2.0


def page(workspace: Workspace, name: str, tab: str) -> None:
    journals = workspace.find("*.journal")
    if not name:
        _start(workspace, journals)
        return
    with frame("live", name, "Closing this page, or the app, doesn't touch the controller."):
        if name in journals:
            _Follower(journals[name])
        else:
            Status().show(f"There is no journal {name!r} in {workspace.folder}.")


def _start(workspace: Workspace, journals: dict[str, Path]) -> None:
    def example(_: Progress) -> str:
        return link_to(
            "live", write_example_journal(workspace.folder / "live").relative_to(workspace.folder).as_posix()
        )

    with frame(
        "live", "Follow a control run", "The controller runs by itself, and writes a journal that this page reads."
    ):
        with ui.element("div").classes("choices"):
            with choice("play_circle", "See an example", "The journal of a simulated batch, stopped part of the way."):
                start_button("Open the example", "Simulating a batch", example, main=True)
            with choice("terminal", "Follow your own run", "Start it with: fermpilot control run.toml"):
                ui.label(f"Journals anywhere in {workspace.folder} are listed here.").classes("hint")
                ui.label("For another folder, start the app with: fermpilot app -o FOLDER").classes("hint")
        saved_work("Journals", "live", journals)


class _Follower:
    def __init__(self, journal: Path) -> None:
        self._journal = journal
        self._shown: object = None
        self._history: History | None = None
        self._status = Status()
        self._now, self._entry, self._rest = ui.element("div"), ui.element("div"), ui.element("div")
        self._status.show("Reading the journal …", "hint working")
        ui.timer(_LOOK_EVERY_SECONDS, self._look)

    def _read_if_changed(self) -> tuple[History, Report] | None:
        history = self._history = read_history(self._journal, self._history)
        if (state := (history.last_id, history.running)) == self._shown:
            return None
        self._shown = state
        return history, journal_report(history)

    async def _look(self) -> None:
        try:
            news = await run.io_bound(self._read_if_changed)
        except InputError as error:
            self._shown = None
            self._status.show(str(error))
            return
        if news is None:
            return
        history, report = news
        now, chart, *rest = report.sections
        self._status.clear()
        with self._now.clear():
            with panel(now.title, ". ".join(filter(None, (report.title, report.subtitle)))):
                show_blocks(now.blocks)
                if any(not alarm.acknowledged for alarm in history.alarms):
                    with line():
                        button("Acknowledge the alarms", self._acknowledge, "notifications_off")
            show_sections([chart])
        with self._rest.clear():
            show_sections(rest)
        if not self._entry.default_slot.children:
            with self._entry:
                self._assay_form(history)

    async def _acknowledge(self) -> None:
        await self._status.work("Acknowledging", lambda _: acknowledge(self._journal))

    def _assay_form(self, history: History) -> None:
        def entered(confirm: bool, _: Progress) -> EnteredAssay:
            when = {"hour": typed_number(drawn.value, "The hour")} if by_hour.value else {"at": drawn.value}
            return enter_assay(
                self._journal,
                dilution=typed_number(dilution.value, "The dilution"),
                confirm=confirm,
                **{kind.value: typed_number(value.value, "The assay")},  # type: ignore[arg-type]
                **when,
            )

        async def enter(confirm: bool) -> None:
            if (assay := await status.work("Checking the assay", partial(entered, confirm))) is None:
                return
            if assay.number is None:
                status.show(f"{assay.echo}\n{assay.query}\nIt was not stored.")
                with status, line().style("margin-top: 10px"):
                    button("It is right: store it", partial(enter, True))
            else:
                status.show(f"Stored as assay {assay.number}: {assay.echo}", "done")
                value.set_value("")

        async def retract() -> None:
            def job(_: Progress) -> str:
                return retract_assay(self._journal, int(typed_number(number.value, "The assay's number")))

            if sentence := await status.work("Retracting", job):
                status.show(sentence, "done")

        kinds = {"biomass": f"Biomass {history.run.biomass_unit}".strip()}
        if history.run.settings.assays.per_od is not None:
            kinds["od"] = "OD"
        with panel("Enter an assay", "Give the time at which the sample was drawn: now, 14:05 or 2024-03-28 14:05."):
            with line():
                kind = field(ui.select(kinds, label="Measured", value="biomass"))
                value = field(ui.input("Value"), "narrow")
                dilution = field(ui.input("Dilution", value="1"), "narrow")
                drawn = field(ui.input("Drawn at", value="now"))
                by_hour = ui.checkbox("in hours since inoculation").props("dense")
                button("Enter", partial(enter, False), main=True)
            with line():
                number = field(ui.input("Assay number"))
                button("Retract", retract, "undo")
            status = Status()
