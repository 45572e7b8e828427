"""`fermpilot optimize`."""

from dataclasses import replace
from typing import TYPE_CHECKING, Annotated

import typer

from fermpilot.cli.common import RESULTS, Json, Output, print_json, progress, say, show_facts, show_notes, show_table
from fermpilot.cli.options import campaign, paper
from fermpilot.cli.options.recipe import (
    Blocks,
    Factors,
    Guess,
    Ignored,
    Minimise,
    ModelName,
    ResponseName,
    RunsFile,
    StudyFile,
    StudySeed,
    given_roles,
    show_columns,
    show_files,
)

if TYPE_CHECKING:
    from fermpilot.recipe.outcome import Outcome


def command(
    runs: RunsFile,
    study_file: StudyFile = None,
    response: ResponseName = None,
    minimise: Minimise = False,
    model: ModelName = "auto",
    next_runs: Annotated[int, typer.Option("--next", metavar="N", help="New recipes for the next round.")] = 4,
    confirm: Annotated[
        int, typer.Option(metavar="N", help="Plan the last round instead: N flasks each of the best and the control.")
    ] = 0,
    focus: Annotated[
        bool,
        typer.Option("--focus", help="Follow the advice: move the ranges that matter, and hold the other factors."),
    ] = False,
    replicates: Annotated[
        int | None, typer.Option(metavar="N", help="Flasks of each recipe in the next round.")
    ] = None,
    compare: Annotated[bool, typer.Option("--compare", help="Also try all four models on these runs.")] = False,
    export: paper.Export = False,
    reduce: paper.Reduce = False,
    terms: paper.Terms = None,
    biomass_model: campaign.BiomassModel = None,
    feed_limits: campaign.FeedLimits = None,
    max_move: campaign.MaxMove = None,
    interval: campaign.Interval = None,
    max_total_feed: campaign.MaxTotalFeed = None,
    factors: Factors = None,
    blocks: Blocks = None,
    ignored: Ignored = None,
    guess: Guess = False,
    output: Output = RESULTS,
    seed: StudySeed = None,
    as_json: Json = False,
) -> None:
    """Find the best recipe and the next runs, and write a report."""
    from fermpilot.recipe.files.sheets import save_next_round
    from fermpilot.recipe.files.source import neighbouring_study, study_for_runs
    from fermpilot.recipe.outcome import analyse, check_plan
    from fermpilot.recipe.runs.roles import column_roles
    from fermpilot.report.recipe.page import outcome_report
    from fermpilot.tables.files import refuse_overwrite

    check_plan(next_runs, confirm)
    study_file, unused = (study_file, []) if study_file or guess else neighbouring_study(runs)
    roles = given_roles(factor=factors, block=blocks, ignore=ignored)
    refuse_overwrite(output / "report.html", runs, study_file)
    study = paper.reduced(study_for_runs(runs, study_file, response, minimise, seed, roles), reduce, terms)
    study, reach = campaign.within_reach(study, biomass_model, feed_limits, max_move, interval, max_total_feed)
    study = study if replicates is None else replace(study, replicates=replicates)
    with progress("Fitting all four models" if compare else "Fitting") as advance:
        fit = study.fit(runs, model)
        outcome = analyse(fit, next_runs, confirm, compare, advance, focus)
        outcome = replace(outcome, notes=[*unused, *outcome.notes, *reach])
        report = outcome_report(outcome)
        page = report.write(output / "report.html")
        saved = {"report": page} | save_next_round(outcome, runs, output, guessed=study_file is None)
        if export:
            from fermpilot.report.export import export_report

            saved["paper"] = export_report(report, output / "paper")
    if as_json:
        result = {"runs": len(fit.runs.used), "best": fit.best().to_dict("records")[0], "next": outcome.suggestions}
        result |= {"roles": column_roles(study, fit.runs.table), "study_used": study_file}
        result |= {"effects": fit.effects(), "advice": fit.advice(), "shifts": fit.evidence.shifts()}
        extras = {} if outcome.comparison is None else {"comparison": outcome.comparison.table}
        print_json(result | {"notes": outcome.notes} | extras | saved)
        return
    show_columns(fit, runs, study_file)
    _show(outcome)
    say()
    show_files(saved)
    if not focus and _is_screen(outcome):
        say("To go on with only the factors that matter, in ranges that are moved, add --focus.")
    elif saved["sheet"] is not None and not confirm and fit.optimiser.has_optimum:
        say("For the last round, add --confirm 3: it plans 3 flasks each of the best recipe and the one to beat.")


def _is_screen(outcome: "Outcome") -> bool:
    """Whether the runs have sorted out factors that need no more study."""
    return not outcome.confirming and bool(outcome.fit.advice()["action"].isin(["fix", "drop"]).any())


def _show(outcome: "Outcome") -> None:
    from fermpilot.recipe.answer import answer, ranges, readable, readable_effects

    best = answer(outcome.fit)
    say(f"\n{best.title}")
    show_facts(best.settings + best.results)
    if _is_screen(outcome):
        name = outcome.fit.study.measured_response().name
        say(f"\nEffects on {name}, from the lowest level to the highest")
        show_table(readable_effects(outcome.fit.effects()))
    say()
    show_notes(outcome.notes)
    if outcome.next_study is not None:
        say("\nNext study: check that the new ranges are workable")
        show_facts(ranges(outcome.next_study))
    if outcome.comparison is not None:
        say("\nThe four models compared")
        show_table(outcome.comparison.table)
        show_notes(outcome.comparison.notes)
    if len(outcome.new_rows):
        say("\nConfirmation runs" if outcome.confirming else "\nNext runs")
        show_table(readable(outcome.fit.study, outcome.new_rows))
