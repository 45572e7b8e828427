"""`fermpilot import`."""

from dataclasses import asdict
from pathlib import Path
from typing import Annotated, Any

import typer

from fermpilot._wording import series
from fermpilot.cli.common import RESULTS, Json, Output, print_json, say, show_notes, show_table
from fermpilot.cli.options.columns import as_options
from fermpilot.cli.options.recipe import command_line
from fermpilot.errors import InputError
from fermpilot.notes import Note


def command(
    files: Annotated[
        list[Path], typer.Argument(help="An import map (.toml). Or the exports, or their folder, to get a starter map.")
    ],
    output: Output = RESULTS,
    as_json: Json = False,
) -> None:
    """Join instrument exports and assay sheets into a batches table."""
    maps = [file for file in files if file.suffix.casefold() == ".toml"]
    if maps and len(files) > 1:
        raise InputError(f"Give the map {maps[0]} alone: it names its own files.")
    if maps:
        _follow_map(maps[0], output, as_json)
    else:
        _write_starter(files, output, as_json)


def _write_starter(files: list[Path], output: Path, as_json: bool) -> None:
    from fermpilot.tables.importing.starter.draft import starter_map
    from fermpilot.tables.outputs import save

    starter = starter_map(files, output)
    path = save(output / "import.toml", starter.text)
    if as_json:
        questions = [{"place": place} | asdict(question) for place, question in starter.questions.items()]
        found = {"batches": starter.batches, "columns": starter.columns, "questions": questions}
        print_json({"map": path, **found, "notes": starter.notes})
        return
    for file, columns in starter.columns.groupby("file", sort=False):
        say(str(file))
        show_table(columns.drop(columns="file"))
        say()
    say(f"Batches: {series(starter.batches, 12)}")
    show_notes(starter.notes)
    show_notes(Note(question.code, f"{place}: {question}", "check") for place, question in starter.questions.items())
    say(f"Starter map: {path}")
    first = 'Answer each "?" in it' if starter.questions else "Look it over"
    say(f"{first}, name and calibrate its signals, then run: {command_line('import', path)}")


def _follow_map(map_path: Path, output: Path, as_json: bool) -> None:
    from fermpilot.report.imported import import_report
    from fermpilot.tables.importing.join import import_batches
    from fermpilot.tables.importing.roles import roles_of
    from fermpilot.tables.writer import write_table

    imported = import_batches(map_path)
    table = write_table(imported.batches, output / "batches.csv", imported.units)
    report = import_report(imported).write(output / "import.html")
    roles = roles_of(imported.batches, imported.events)
    commands = _next_commands(table, roles, len(imported.runs))
    if as_json:
        found = {"signals": imported.understood, "roles": roles, "next": commands}
        print_json({"batches": table, "report": report, **found, "notes": imported.notes})
        return
    show_table(imported.overview)
    say()
    show_notes(imported.notes)
    say(f"Batches table: {table}\nPlots: {report}")
    lacking = [] if roles["inputs"] or roles["boluses"] else ["--feed"]
    lacking += [f"--{part}" for part in ("substrate", "product", "volume") if part not in roles]
    say("\nNext, with each column's part as its name suggests:")
    for line in commands.values():
        say(f"  {line}")
    if "output" not in roles:
        say("Put the biomass's column in place of NAME.")
    if lacking:
        say(f"Add {series(lacking, before_last=' or ')} with its column, if the table has one.")


def _next_commands(table: Path, roles: dict[str, Any], batches: int) -> dict[str, str]:
    """A model takes two batches and something fed."""
    parts = {"analyze": {"output": "NAME"} | roles}
    if batches > 1 and (roles["inputs"] or roles["boluses"]):
        parts["identify"] = {part: names for part, names in parts["analyze"].items() if part != "feed_concentration"}
    return {name: command_line(name, table, *as_options(each)) for name, each in parts.items()}
