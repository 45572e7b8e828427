"""The `fermpilot` command."""

import io
import os
import sys
from collections.abc import Sequence
from importlib import import_module
from typing import Annotated

import typer

from fermpilot._version import __version__
from fermpilot.cli.common import say
from fermpilot.errors import InputError
from fermpilot.tables.outputs import diverted_files, kept_files, kept_text

# Each command's module in this package, in the order of the help page.
COMMANDS = {
    "demo": "demo",
    "design": "design",
    "optimize": "optimize",
    "predict": "predict",
    "import": "import_",
    "analyze": "analyze",
    "identify": "identify",
    "plan": "plan",
    "simulate": "simulate",
    "advise": "advise",
    "control": "control",
    "twin": "twin",
    "reproduce": "reproduce",
    "app": "app",
}


def main(arguments: Sequence[str] | None = None) -> None:
    arguments = list(sys.argv[1:] if arguments is None else arguments)
    # The matrices are small: BLAS threads cost more to start and to wake than they save.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            # A Windows pipe has no ² or σ.
            stream.reconfigure(errors="backslashreplace")
    with kept_files() as kept, diverted_files() as diverted:
        try:
            _application(arguments[0] if arguments else None)(arguments or ["--help"], prog_name="fermpilot")
        except InputError as error:
            say(f"Error: {error}", err=True)
            raise SystemExit(2) from None
        finally:
            for path, copy in kept.items():
                say(kept_text(path, copy), err=True)
            for sentence in diverted:
                say(sentence, err=True)


def _application(chosen: str | None) -> typer.Typer:
    application = typer.Typer(
        callback=_options,
        add_completion=False,
        rich_markup_mode=None,
        pretty_exceptions_enable=False,
        context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
    )
    for name in [chosen] if chosen in COMMANDS else COMMANDS:
        command = import_module(f"fermpilot.cli.{COMMANDS[name]}").command
        if isinstance(command, typer.Typer):
            application.add_typer(command, name=name)
        else:
            application.command(name)(command)
    return application


def _print_version(wanted: bool) -> None:
    if wanted:
        say(f"fermpilot {__version__}")
        raise typer.Exit


def _options(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, is_eager=True, help="Show the version and exit.")
    ] = False,
) -> None:
    """Take a fermentation from its first flasks to a controlled fermenter. Start with: fermpilot demo"""
