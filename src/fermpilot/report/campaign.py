"""A simulated campaign from start to finish, as one page."""

import numpy as np

from fermpilot.dynamics.model import Model
from fermpilot.parallel import Progress
from fermpilot.recipe.notes.text import amount
from fermpilot.recipe.outcome import analyse
from fermpilot.report.charts import COLOURS, GREY, figure, line, points
from fermpilot.report.page import Chart, Facts, Report, Section
from fermpilot.report.recipe.page import answer_section, runs_section
from fermpilot.report.recipe.profiles import profile_section
from fermpilot.simulation.campaign import CHECKS, FIRST, ROUNDS, RUNS, example_campaign


def example_campaign_report(model: Model | None = None, seed: int = 0, progress: Progress | None = None) -> Report:
    """Optimise the set point of the simulated lysozyme plant. Without a `model` of that plant, one is identified."""
    fit, found, standard = example_campaign(model, seed, progress)
    facts = [
        ("Enzyme with the recommended set point", amount(found), f"mean of {CHECKS} fresh simulated batches"),
        ("With the reference feed", amount(standard), "the same batches"),
        ("Gain", f"{found / standard - 1:+.0%}", f"for {len(fit.runs.used)} batches spent"),
    ]
    enzyme = fit.runs.measured["enzyme"].values
    batches = np.arange(1, len(enzyme) + 1)
    traces = [
        points(batches[:FIRST], enzyme[:FIRST], "designed", COLOURS[0]),
        points(batches[FIRST:], enzyme[FIRST:], "suggested", COLOURS[1]),
        line(batches[[0, -1]], [standard] * 2, "reference feed", GREY, line={"dash": "dash"}),
    ]
    story = (
        f"The plant is simulated, and its batches vary. {FIRST} set points within the feed's reach were run under the "
        f"controller, and then {ROUNDS} rounds of {RUNS} that fermpilot suggested. It saw only each batch's enzyme, "
        "which is product × volume at the end."
    )
    outcome = analyse(fit, next_runs=0)
    progression = Chart(figure(traces, "batch", "enzyme", height=280), "Each simulated batch's result.", wide=True)
    return Report(
        "A simulated campaign over the biomass set point",
        [
            Section("Result", [Facts(facts), story, progression]),
            profile_section(outcome),
            answer_section(outcome),
            runs_section(fit),
        ],
        "On the simulated lysozyme plant",
    )
