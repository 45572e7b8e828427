"""Serving the pages on the loopback address."""

import signal
import socket
import sys
import threading
import webbrowser
from importlib import import_module
from pathlib import Path

import uvicorn
from fastapi import FastAPI, Request, Response
from nicegui import Client, app, run, ui

from fermpilot.app.frame import AREAS, home_page, missing_page
from fermpilot.app.guard import AccessGuard
from fermpilot.app.workspace import Workspace
from fermpilot.errors import InputError

_USUAL_PORT = 8765
_ICON = (
    '<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 16 16"><path fill="#0072B2" d="M6 1h4v5l5 9H1l5-9z"/></svg>'
)


def listen(port: int | None) -> socket.socket:
    try:
        return socket.create_server(("127.0.0.1", _USUAL_PORT if port is None else port))
    except OSError as error:
        if port is None:
            return listen(0)
        raise InputError(f"Port {port} can't be used: {error.strerror}. Choose another with --port.") from None


def address(listener: socket.socket, token: str) -> str:
    return f"http://127.0.0.1:{listener.getsockname()[1]}/?token={token}"


def serve(listener: socket.socket, token: str, folder: Path, open_browser: bool) -> None:
    workspace = Workspace(folder)
    ui.page("/")(home_page)
    for area in AREAS:
        _route(area, workspace)
    app.add_exception_handler(404, _not_found)
    site = FastAPI(openapi_url=None)
    # A long fit can keep the server from answering a ping, and nothing is gained by compressing on loopback.
    ui.run_with(
        site, title="fermpilot", favicon=_ICON, tailwind=False, reconnect_timeout=60, gzip_middleware_factory=None
    )
    # uvicorn passes the signal on when it has shut down. Dying of it would leave a rehearsal's workers running.
    signal.signal(signal.SIGTERM, lambda *_: sys.exit())
    guarded = AccessGuard(site, listener.getsockname()[1], token)
    if open_browser:
        link = address(listener, guarded.single_use_token())
        app.on_startup(threading.Thread(target=webbrowser.open, args=(link,), daemon=True).start)
    uvicorn.Server(uvicorn.Config(guarded, log_level="warning", ws="wsproto", timeout_graceful_shutdown=2)).run(
        [listener]
    )


async def _not_found(request: Request, _: Exception) -> Response:
    with Client(ui.page(""), request=request) as client:
        missing_page()
    return client.build_response(request, 404)


def _route(area: str, workspace: Workspace) -> None:
    async def page(name: str = "", tab: str = "") -> None:
        # The numerical libraries load with the first page that needs them, and not before the home page.
        module = await run.io_bound(import_module, f"fermpilot.app.{area}")
        module.page(workspace, name, tab)

    ui.page(f"/{area}", response_timeout=120)(page)
