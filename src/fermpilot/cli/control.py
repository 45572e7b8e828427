"""fermpilot control"""

from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer
from typer.core import TyperGroup

from fermpilot.cli.common import RESULTS, Json, Output, print_json, say, show_facts, show_notes, show_table
from fermpilot.errors import InputError, require_extra

if TYPE_CHECKING:
    from fermpilot.reactor.check import Check

RunFile = Annotated[Path, typer.Argument(metavar="RUN.toml", help="The run file.")]
RunOrJournal = Annotated[Path, typer.Argument(metavar="RUN.toml", help="The run file, or its journal.")]
NewModel = Annotated[bool, typer.Option("--new-model", help="Go on with another model than the journal's.")]


class _RunByDefault(TyperGroup):
    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        plain = args and args[0] not in self.commands and not args[0].startswith("-")
        return super().parse_args(ctx, ["run", *args] if plain else args)


command = typer.Typer(
    cls=_RunByDefault,
    no_args_is_help=True,
    subcommand_metavar="[COMMAND] RUN.toml",
    short_help="Run the controller on a live fermenter.",
    help="Run the controller on a live fermenter. `fermpilot control run.toml` starts or resumes a run; "
    "the other commands work beside it, from another terminal. To try it, start with `fermpilot twin`.",
)


@command.command()
def run(run_file: RunFile, new_model: NewModel = False) -> None:
    """Check, then start or resume the run. This is the default."""
    import asyncio

    from fermpilot.reactor.config.reading import read_run
    from fermpilot.reactor.journal.narration import narrate
    from fermpilot.reactor.journal.records import Record
    from fermpilot.reactor.session import control

    batch = read_run(run_file)

    def show(record: Record) -> None:
        if text := narrate(batch, record):
            say(f"{record.time_h:7.2f} h  {text}")

    if problem := asyncio.run(control(batch, _show_check, show, new_model)):
        say(problem, err=True)
        raise typer.Exit(1)
    say(f"For the report and the batches table: fermpilot control export {_quoted(run_file)}")


@command.command()
def check(run_file: RunFile, new_model: NewModel = False, json: Json = False) -> None:
    """Read every tag and try the notification, without starting."""
    import asyncio

    from fermpilot.reactor import session
    from fermpilot.reactor.config.reading import read_run

    result = asyncio.run(session.check(read_run(run_file), new_model))
    if json:
        print_json(asdict(result))
    else:
        _show_check(result)
    result.refuse_problems()
    if not json:
        say("The check found nothing wrong.")


@command.command()
def assay(
    run_file: RunOrJournal,
    biomass: Annotated[float | None, typer.Argument(help="In the model's unit.")] = None,
    at: Annotated[
        str | None, typer.Option(metavar="TIME", help="When it was drawn: 14:05, with a date, or now.")
    ] = None,
    hour: Annotated[float | None, typer.Option(metavar="H", help="Or as hours since inoculation.")] = None,
    od: Annotated[float | None, typer.Option(metavar="X", help="The OD as read, instead of a biomass.")] = None,
    dilution: Annotated[float, typer.Option(metavar="N", help="20 for one part in twenty.")] = 1.0,
    substrate: Annotated[float | None, typer.Option(metavar="X", help="The same sample's substrate.")] = None,
    also: Annotated[
        list[str] | None, typer.Option(metavar="NAME=X", help="Another of the model's assays, as in acetate=0.4.")
    ] = None,
    confirm: Annotated[bool, typer.Option("--confirm", help="Use it even though it is queried.")] = False,
) -> None:
    """Enter an assay."""
    from fermpilot.reactor.entries import enter_assay
    from fermpilot.tables.editing import typed_number

    others = {} if substrate is None else {"substrate": substrate}
    for name, _, text in (pair.partition("=") for pair in also or ()):
        others[name] = typed_number(text, f"The value after --also {name}=")
    entered = enter_assay(run_file, biomass, at=at, hour=hour, od=od, dilution=dilution, others=others, confirm=confirm)
    say(entered.echo)
    if entered.number is None:
        raise InputError(f"Not entered. {entered.query} If it is right, repeat the command with --confirm.")
    say(f"Entered. To take it back: fermpilot control retract {_quoted(run_file)} {entered.number}")


@command.command()
def retract(run_file: RunOrJournal, number: Annotated[int, typer.Argument(help="As status lists it.")]) -> None:
    """Take back an assay."""
    from fermpilot.reactor.entries import retract_assay

    say(retract_assay(run_file, number))


@command.command()
def acknowledge(
    run_file: RunOrJournal, names: Annotated[list[str] | None, typer.Argument(help="By default, all.")] = None
) -> None:
    """Acknowledge alarms. One whose cause remains stands until that has gone."""
    from fermpilot.reactor import entries

    done = entries.acknowledge(run_file, names or ())
    say(f"Acknowledged: {', '.join(done) or 'none'}.")


@command.command()
def status(run_file: RunOrJournal, json: Json = False) -> None:
    """Show the biomass, the feed, the alarms and the last assays."""
    from fermpilot.reactor.history import read_history
    from fermpilot.report.journal import alerts, assay_table, headline, remarks, verdict

    history = read_history(run_file)
    decision, pump, assays = history.state.decision, history.state.pump, history.assays()
    if json:
        now = {"status": history.status, "time_h": history.last_poll.time_h, "simulated": history.run.simulated}
        now |= {"poll_age_s": history.poll_age_s, "actual_feed": pump.to_feed(history.state.values.get("pump.actual"))}
        alarms = [asdict(alarm) for alarm in history.alarms]
        print_json(now | {"decision": decision and decision.data, "alarms": alarms, "assays": assays})
        return
    simulated = ", on a simulated fermenter" if history.run.simulated else ""
    say(f"Batch {history.run.settings.batch.name}{simulated}: {verdict(history)[1]}")
    show_notes(alerts(history))
    show_facts(headline(history))
    show_notes(remarks(history))
    if len(assays):
        show_table(assay_table(history).tail(8))


@command.command()
def export(
    run_file: RunOrJournal,
    add_to: Annotated[
        Path | None, typer.Option(metavar="BATCHES", help="Earlier batches. The table is a copy, with this one added.")
    ] = None,
    output: Output = RESULTS,
) -> None:
    """Write the batches table and the report."""
    from fermpilot.reactor.history import read_history
    from fermpilot.report.journal import alerts, journal_report, remarks

    history = read_history(run_file)
    name = f"{run_file.stem}-{'batches' if add_to else 'batch'}.csv"
    table = history.write_batches(output / name, add_to)
    show_notes([*alerts(history), *remarks(history)])
    say(f"Batches table: {table}")
    say(f"Report: {journal_report(history).write(table.with_suffix('.html'))}")
    if add_to is None:
        say("To train the next model, export it with --add-to and the table of the earlier batches.")


@command.command()
def certificate(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="Where to keep the certificate and its key.")],
) -> None:
    """Make this computer's certificate, for an encrypted link."""
    require_extra("opcua", "asyncua")
    from fermpilot.reactor.devices.certificates import make_certificate, thumbprint

    paths = folder.resolve() / "fermpilot.der", folder.resolve() / "fermpilot-key.pem"
    made = make_certificate(*paths)
    say(f"Thumbprint {thumbprint(made)}, valid until {made.not_valid_after_utc:%Y-%m-%d}.")
    say("Add the certificate to the server's trust list, and put these under [server] in the run file:")
    say(f"certificate = '{paths[0]}'\nprivate_key = '{paths[1]}'")


def _show_check(result: "Check") -> None:
    import pandas as pd

    if result.tags:
        show_table(pd.DataFrame(result.tags))
    show_notes(result.notes)


def _quoted(path: Path) -> str:
    return f'"{path}"' if " " in str(path) else str(path)
