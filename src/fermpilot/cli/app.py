"""`fermpilot app`."""

import secrets
from contextvars import Context
from pathlib import Path
from typing import Annotated

import typer

from fermpilot.cli.common import RESULTS, say
from fermpilot.errors import InputError, require_extra


def command(
    port: Annotated[
        int | None, typer.Option(min=0, max=65535, metavar="N", help="Default: 8765, or a free one if that is taken.")
    ] = None,
    no_browser: Annotated[bool, typer.Option("--no-browser", help="Only print the address.")] = False,
    output: Annotated[Path, typer.Option("--output", "-o", metavar="DIR", help="The folder to work in.")] = RESULTS,
) -> None:
    """Do the same work in a browser, on this computer only."""
    require_extra("app", "nicegui")
    if any(path.is_file() for path in (output, *output.parents)):
        raise InputError(f"{output} is a file, or lies in one. Name a folder to work in.")
    from fermpilot.app.server import address, listen, serve

    listener, token = listen(port), secrets.token_urlsafe()
    say(f"fermpilot is at {address(listener, token)}")
    say(f"Your work is saved in {output.resolve()}\nPress Ctrl+C to stop.")
    # The app is no single command: it reads its files and replaces them again and again.
    Context().run(serve, listener, token, output, open_browser=not no_browser)
