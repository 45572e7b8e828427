"""`fermpilot design`."""

from pathlib import Path
from typing import Annotated, Literal

import typer

from fermpilot.cli.common import RESULTS, Json, Output, print_json, say, show_notes, show_table
from fermpilot.cli.options import campaign
from fermpilot.cli.options.recipe import Minimise, StudyFile, StudySeed, command_line

Kind = Literal["uniform", "lattice", "factorial", "plackett-burman", "box-behnken", "central-composite"]


def command(
    study_argument: Annotated[
        Path | None, typer.Argument(metavar="[STUDY]", help="A study file. Without one, give each --factor.")
    ] = None,
    study_file: StudyFile = None,
    factors: Annotated[
        list[str] | None,
        typer.Option(
            "--factor",
            "-f",
            metavar="NAME=RANGE",
            help='Once for each factor: "Asn (mg/L)=50:185", with a step "Asn=50:185:5", by ratio "IPTG=0.01:1:log", '
            'or categories "source=urea,peptone".',
        ),
    ] = None,
    response: Annotated[
        str | None, typer.Option(metavar="NAME", help='With --factor: what you will measure, as in "titer (U/mL)".')
    ] = None,
    minimise: Minimise = False,
    runs: Annotated[
        int | None, typer.Option(metavar="N", help="Flasks in all, replicates and control included.")
    ] = None,
    kind: Annotated[Kind, typer.Option(help="The kind of design.")] = "uniform",
    levels: Annotated[int | None, typer.Option(metavar="N", help="Values of each numeric factor.")] = None,
    replicates: Annotated[int, typer.Option(metavar="N", help="Flasks of each recipe.")] = 1,
    control: Annotated[
        bool | None, typer.Option("--control/--no-control", help="Run the study's control too, as is the default.")
    ] = None,
    sheet_format: Annotated[Literal["csv", "xlsx"], typer.Option("--format", help="The sheet's format.")] = "csv",
    biomass_model: campaign.BiomassModel = None,
    feed_limits: campaign.FeedLimits = None,
    max_move: campaign.MaxMove = None,
    interval: campaign.Interval = None,
    max_total_feed: campaign.MaxTotalFeed = None,
    output: Output = RESULTS,
    seed: StudySeed = None,
    as_json: Json = False,
) -> None:
    """Plan the first round of runs, and write a sheet to fill in."""
    from fermpilot.recipe.answer import readable
    from fermpilot.recipe.files.pipetting import pipetting_notes
    from fermpilot.recipe.files.sheets import save_first_round
    from fermpilot.recipe.files.source import STUDY, STUDY_IN_REACH, study_for_design
    from fermpilot.recipe.notes.profiles import profile_notes
    from fermpilot.recipe.sheet import first_sheet

    study_file = study_argument or study_file
    study = study_for_design(study_file, factors or [], response, minimise, seed)
    study, reach = campaign.within_reach(study, biomass_model, feed_limits, max_move, interval, max_total_feed)
    sheet = first_sheet(study, runs, kind=kind, levels=levels, replicates=replicates, control=control)
    notes = [*reach, *profile_notes(study), *pipetting_notes(study, sheet)]
    study_name = STUDY_IN_REACH if biomass_model else None if study_file else STUDY
    files = save_first_round(study, sheet, output / f"round-1.{sheet_format}", study_name)
    path, study_file, schedules = files["sheet"], files["study"] or study_file, files["schedules"]
    if as_json:
        print_json({"runs": len(sheet), "plan": sheet, "notes": notes} | files | {"study": study_file})
        return
    say(f"First round: {len(sheet)} runs of a {kind} design, in random order\n")
    show_table(readable(study, sheet.drop(columns=["round", *(each.name for each in study.responses)])))
    show_notes(notes)
    say(f"\nRun sheet: {path}\nStudy:     {study_file}" + (f"\nSchedules: {schedules}" if schedules else ""))
    say(f"\nFill in the results, then run:\n  {command_line('optimize', path, '--study', study_file)}")
