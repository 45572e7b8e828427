"""The parts that pages are made of. Work runs off the page's thread, and errors appear where they were caused."""

from collections.abc import Awaitable, Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any, TypeVar
from urllib.parse import unquote

from nicegui import events, run, ui

from fermpilot.app.frame import heading
from fermpilot.app.guard import MAX_UPLOAD_MB
from fermpilot.app.jobs import problem_text
from fermpilot.app.notices import telling_of_kept_files
from fermpilot.app.workspace import version
from fermpilot.errors import InputError
from fermpilot.parallel import Progress
from fermpilot.report.charts import Figure
from fermpilot.report.page import Block, Chart, Report, Section, block_html

Result = TypeVar("Result")

_WATCH_SECONDS = 0.5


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

    async def work(self, label: str, job: Callable[[Progress], Result]) -> Result | None:
        """None if the job failed, in which case its error is on show."""
        share = 0.0

        def advance(done: int, total: int) -> None:
            nonlocal share
            share = done / max(total, 1)

        def draw() -> None:
            if share:
                bar.props(remove="indeterminate").set_value(share)

        with self.clear():
            ui.label(f"{label} …").classes("hint working")
            bar = ui.linear_progress(show_value=False, size="6px").props("indeterminate rounded")
            ui.timer(0.3, draw)
        try:
            result = await run.io_bound(telling_of_kept_files()(job), advance)
        except Exception as error:  # or the bar would run for ever
            problem = problem_text(error)
        else:
            if self.is_deleted:
                return None
            self.clear()
            return result
        if not self.is_deleted:
            self.show(problem)
        return None


@contextmanager
def panel(title: str, hint: str = "") -> Iterator[None]:
    with ui.element("section"):
        heading("h2", title)
        if hint:
            ui.label(hint).classes("hint")
        yield


@contextmanager
def folded(title: str, summary: str = "") -> Iterator[ui.element]:
    with ui.element("details") as fold:
        with ui.element("summary"):
            heading("h2", title)
            ui.label(summary).classes("caption")
        with ui.element("section"):
            yield fold


async def ask(question: str, *answers: str) -> str | None:
    """The answer that was pressed, or None for Cancel."""
    with ui.context.client.content, ui.dialog() as dialog, ui.card().classes("report question"):
        ui.label(question)
        with line():
            for answer in answers:
                button(answer, partial(dialog.submit, answer), main=answer == answers[0])
            button("Cancel", dialog.close)
    pressed: str | None = await dialog
    dialog.delete()
    return pressed


def line() -> ui.element:
    return ui.element("div").classes("line")


def button(label: str, action: Callable[[], Any], icon: str | None = None, main: bool = False) -> ui.button:
    """It can't be pressed again until its action has finished."""

    async def pressed() -> None:
        if not pressable.enabled:
            return
        pressable.disable()
        try:
            await _finish(action())
        finally:
            if not pressable.is_deleted:
                pressable.enable()

    pressable = ui.button(label, icon=icon, on_click=pressed).props(f"no-caps {'unelevated' if main else 'outline'}")
    return pressable


async def _finish(result: object) -> None:
    if isinstance(result, Awaitable):
        await result


def on_enter(boxes: Iterable[ui.element], target: ui.button) -> None:
    for box in boxes:
        box.on("keydown.enter", js_handler=f"() => getHtmlElement({target.id}).click()")


def field(element: Any, width: str = "") -> Any:
    return element.props("outlined dense stack-label").classes(width)


def files_zone(
    label: str, receive: Callable[[dict[str, bytes]], Result], then: Callable[[Result], Any], folders: bool = True
) -> None:
    """`receive` gets each file's path and content off the page's thread, and `then` gets what it returns."""

    async def uploaded(event: events.MultiUploadEventArguments) -> None:
        files = {unquote(file.name): await file.read() for file in event.files}
        zone.reset()
        if (result := await status.work("Reading", lambda _: receive(files))) is not None:
            with status.catching():
                await _finish(then(result))

    def refuse() -> None:
        zone.reset()
        status.show(f"Drop 1 to 1,000 tables (CSV, text or xlsx), of {MAX_UPLOAD_MB} MB in all at most.")

    with ui.element("div").classes("action") as around:
        zone: ui.upload = ui.upload(multiple=True, auto_upload=True, on_multi_upload=uploaded).classes("drop")
        zone.on("failed", refuse, [])
        zone.add_slot("header", f'<div class="target">{label}<q-uploader-add-trigger /></div>')
        if folders:
            choose = ui.button("Choose a folder instead").props("flat dense no-caps")
            choose.on("click", refuse, js_handler=f"() => chooseFolder({zone.id}, emit)")
        status = Status()
    around.on("dragover.capture.stop.prevent", js_handler="() => {}")
    around.on("drop.capture.stop.prevent", refuse, js_handler=f"(event) => dropFiles(event, {zone.id}, emit)")


def drop_zone(label: str, receive: Callable[[str, bytes, Progress], Result], then: Callable[[Result], Any]) -> None:
    """For one file, of which `receive` gets the name and the content."""

    def one(files: dict[str, bytes]) -> Result:
        if len(files) > 1:
            raise InputError(f"Drop one file here, not {len(files)}.")
        return receive(*files.popitem(), lambda *_: None)

    files_zone(label, one, then, folders=False)


def empty_state(text: str, action: str, target: str) -> None:
    with ui.element("section"), ui.element("div").classes("empty stack"):
        ui.label(text)
        button(action, lambda: ui.navigate.to(target), main=True)


@contextmanager
def choice(icon: str, title: str, text: str) -> Iterator[None]:
    with ui.element("div").classes("choice"):
        ui.icon(icon)
        heading("h2", title)
        ui.label(text)
        yield


def start_button(label: str, working: str, job: Callable[[Progress], str], main: bool = False) -> None:
    """`job` makes something new, and returns the address at which to see it."""

    async def start() -> None:
        if target := await status.work(working, job):
            ui.navigate.to(target)

    with ui.element("div").classes("action"):
        button(label, start, main=main)
        status = Status()


def show_sections(sections: Iterable[Section]) -> None:
    for section in sections:
        if section.blocks and section.folded:
            draw_when_unfolded(section.title, section.summary, partial(show_blocks, section.blocks))
        elif section.blocks:
            with panel(section.title):
                show_blocks(section.blocks)


def draw_when_unfolded(title: str, summary: str, draw: Callable[[], object]) -> None:
    def opened() -> None:
        if not body.default_slot.children:
            with body:
                draw()

    with folded(title, summary) as fold:
        body = ui.context.slot.parent
    fold.on("toggle", opened, [])


def show_report(report: Report, path: Path) -> None:
    """`path` is where it is saved if the user downloads it."""

    def save() -> None:
        with status.catching():
            download(report.write(path), f"{path.parent.name}-{path.name}")

    show_sections(report.sections)
    with line().style("margin-top: 16px"):
        button("Download this report", save, "download")
    status = Status()


def show_blocks(blocks: Iterable[Block]) -> list[Any]:
    """Returns the element that holds each one's content."""
    shown: list[Any] = []
    for block in blocks:
        if isinstance(block, Chart):
            with ui.element("figure").classes("chart wide" if block.wide else "chart"):
                shown.append(plot(block.figure))
                if block.caption:
                    ui.label(block.caption).classes("caption")
        else:
            # The report's template has escaped every text in it.
            shown.append(ui.html(block_html(block), sanitize=False))
    return shown


class InPlace(ui.element):
    """Blocks that take new content without being made anew, so that a zoom or a scroll stays."""

    def __init__(self) -> None:
        super().__init__()
        self.classes("in-place")
        self._layout: list[bool] = []
        self._shown: list[Any] = []

    def show(self, blocks: Sequence[Block]) -> None:
        if (layout := [isinstance(block, Chart) for block in blocks]) != self._layout:
            with self.clear():
                self._layout, self._shown = layout, show_blocks(blocks)
            return
        for block, element in zip(blocks, self._shown, strict=True):
            if isinstance(block, Chart):
                element.update_figure(block.figure)
            else:
                element.content = block_html(block)


def plot(figure: Figure) -> ui.plotly:
    """Its height is reserved, so that the page doesn't jump while Plotly draws."""
    return ui.plotly(figure).style(f"height: {figure['layout']['height']}px")


def download(path: Path, name: str = "") -> None:
    ui.download.content(path.read_bytes(), name or path.name)


def follow(paths: Iterable[Path], draw: Callable[[], object]) -> Callable[[], None]:
    """Draw now, and again whenever one of `paths` is written. Returns a way to do so at once."""

    def redraw() -> None:
        accept()
        with status.catching(), body.clear():
            draw()

    status, body = Status(), ui.element("div").classes("follower")
    accept = watch(paths, redraw)
    redraw()
    return redraw


def watch(paths: Iterable[Path], changed: Callable[[], Any], at_once: bool = False) -> Callable[[], None]:
    """Call `changed` when another tab or program writes one of `paths`. Returns a way to say "that was me"."""
    paths = list(paths)
    seen = None if at_once else version(*paths)

    def accept() -> None:
        nonlocal seen
        seen = version(*paths)

    async def look() -> None:
        if version(*paths) != seen:
            accept()
            await _finish(changed())

    ui.timer(_WATCH_SECONDS, look)
    return accept
