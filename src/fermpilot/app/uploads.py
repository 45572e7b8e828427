"""Places to drop files or folders on."""

from collections.abc import Callable
from typing import Any
from urllib.parse import unquote

from nicegui import events, ui

from fermpilot.app.guard import MAX_UPLOAD_MB
from fermpilot.app.status import Status, Value
from fermpilot.app.widgets import finish
from fermpilot.errors import InputError


def files_zone(
    label: str, receive: Callable[[dict[str, bytes]], Value], then: Callable[[Value], Any], folders: bool = True
) -> None:
    """`receive` gets each file's path and content off the page's thread, and `then` gets what it returns."""

    async def uploaded(event: events.MultiUploadEventArguments) -> None:
        files = {unquote(file.name): await file.read() for file in event.files}
        zone.reset()
        if (result := await status.work("Reading", lambda: receive(files))) is not None:
            with status.catching():
                await finish(then(result))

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


def drop_zone(label: str, receive: Callable[[str, bytes], Value], then: Callable[[Value], Any]) -> None:
    """For one file, of which `receive` gets the name and the content."""

    def one(files: dict[str, bytes]) -> Value:
        if len(files) > 1:
            raise InputError(f"Drop one file here, not {len(files)}.")
        return receive(*files.popitem())

    files_zone(label, one, then, folders=False)
