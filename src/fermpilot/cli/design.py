"""`fermpilot design`."""

from dataclasses import replace
from pathlib import Path
from typing import Annotated, Literal, get_args

import typer

from fermpilot.cli.common import RESULTS, Json, Output, print_json, say, show_notes, show_table
from fermpilot.cli.options import campaign
from fermpilot.cli.options.recipe import Minimise, StudyFile, StudySeed, command_line, show_files

Kind = Literal[
    "uniform",
    "lattice",
    "factorial",
    "plackett-burman",
    "definitive-screening",
    "box-behnken",
    "central-composite",
    "d-optimal",
    "i-optimal",
]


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
            'listed "rpm=100|150|220", held "pH=7:7", or categories "source=urea,peptone".',
        ),
    ] = None,
    response: Annotated[
        str | None, typer.Option(metavar="NAME", help='With --factor: what you will measure, as in "titer (U/mL)".')
    ] = None,
    minimise: Minimise = False,
    runs: Annotated[
        int | None, typer.Option(metavar="N", help="Flasks in all, replicates and control included.")
    ] = None,
    kind: Annotated[
        Kind | None,
        typer.Option(
            metavar="NAME", help=f"{', '.join(get_args(Kind))}. Default: uniform, or d-optimal with the next two."
        ),
    ] = None,
    terms: Annotated[
        Literal["linear", "interactions", "quadratic"] | None,
        typer.Option(metavar="NAME", help="What an optimal design estimates: linear, interactions or quadratic."),
    ] = None,
    augment: Annotated[
        Path | None, typer.Option(metavar="RUNS", help="Add a round to these runs that makes up what they lack.")
    ] = None,
    blocks: Annotated[int, typer.Option(metavar="N", help="Days or plates to divide the runs among.")] = 1,
    noise: Annotated[
        float | None, typer.Option(metavar="SD", help="The SD between replicates, to say what effect can be detected.")
    ] = None,
    levels: Annotated[int | None, typer.Option(metavar="N", help="Values of each numeric factor.")] = None,
    replicates: Annotated[int | None, typer.Option(metavar="N", help="Flasks of each recipe.")] = None,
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
    """Plan the first round of runs, or augment earlier ones, and write a sheet to fill in."""
    from fermpilot.recipe.answer import readable
    from fermpilot.recipe.designs.first_round import usual_kind
    from fermpilot.recipe.designs.power import detectable_effects, power_notes
    from fermpilot.recipe.files.pipetting import pipetting_notes
    from fermpilot.recipe.files.plate_map import plate_map
    from fermpilot.recipe.files.sheets import save_design, write_first_sheet, write_next_sheet
    from fermpilot.recipe.files.source import STUDY, STUDY_IN_REACH, study_for_design
    from fermpilot.recipe.notes.profiles import profile_notes
    from fermpilot.recipe.sheet import augmenting_rows, first_sheet

    study_file = study_argument or study_file
    study = study_for_design(study_file, factors or [], response, minimise, seed)
    study = study if replicates is None else replace(study, replicates=replicates)
    study, reach = campaign.within_reach(study, biomass_model, feed_limits, max_move, interval, max_total_feed)
    options = {"kind": kind, "levels": levels, "control": control, "blocks": blocks, "terms": terms}
    sheet = first_sheet(study, runs, **options) if augment is None else augmenting_rows(study, augment, runs, **options)
    effects = detectable_effects(study, sheet, augment)
    notes = [*reach, *profile_notes(study), *pipetting_notes(study, sheet), *power_notes(study, effects, noise)]
    if augment is None:
        path = write_first_sheet(study, sheet, output / f"round-1.{sheet_format}", study_file)
    else:
        path = write_next_sheet(study, augment, sheet, output)
    files = save_design(study, sheet, path, STUDY_IN_REACH if biomass_model else None if study_file else STUDY)
    files["study"] = files["study"] or study_file
    if as_json:
        print_json({"runs": len(sheet), "plan": sheet, "notes": notes, "detectable": effects.to_dict()} | files)
        return
    title, name = "First round" if augment is None else "Added round", kind or usual_kind(terms, augment)
    say(f"{title}: {len(sheet)} runs of {'an' if name == 'i-optimal' else 'a'} {name} design, in random order\n")
    results = [each.name for each in study.measured]
    show_table(readable(study, sheet.drop(columns=["round", *results], errors="ignore")))
    if (wells := plate_map(study, sheet)) is not None:
        say("\nThe run in each well")
        show_table(wells)
    say()
    show_notes(notes)
    say()
    show_files(files)
    say(f"\nFill in the results, then run:\n  {command_line('optimize', path, '--study', files['study'])}")
