"""Zhu & Zhu (2018), Food Sci. Nutr. 6:2459, recomputed. Its batches are not public, so simulated ones stand in."""

import numpy as np
import pandas as pd

from fermpilot.control.published import PublishedLaw, Tuning, carima, law_gains
from fermpilot.control.settings import ControlSettings
from fermpilot.dynamics.batches.columns import Columns
from fermpilot.dynamics.batches.table import read_batches
from fermpilot.dynamics.narx.structure import Narx
from fermpilot.papers.reproduction import Reproduction, Value, values_table
from fermpilot.parallel import Progress
from fermpilot.report.charts import COLOURS, figure, line, points
from fermpilot.report.control import DASHED, STAIRS, TIME, run_charts
from fermpilot.report.page import Chart, Facts, Notes, Report, Section, Table
from fermpilot.simulation.plant import Sampling
from fermpilot.simulation.plants import LYSOZYME, TRAINING_BATCHES
from fermpilot.simulation.setup import Setup, prepare, published_narx
from fermpilot.simulation.simulate import simulate
from fermpilot.tables.schedule import Schedule

# Eq. 20, with the delay of Eq. 1 and the constant that puts its starting point at rest.
A, B = np.array([1, 0.435]), np.array([0.673, 0.109])
REST_FEED, REST_BIOMASS = 15.0, 14.5
CONSTANT = A.sum() * REST_BIOMASS - B.sum() * REST_FEED
STEPS, LEVELS, FEED_LIMITS, MAX_MOVE, BAND = 360, (20.0, 35.0), (10.0, 55.0), 10.0, 0.5
BIOMASS = "biomass (g/L)"

Part = tuple[list[Value], Section]

NOTES = [
    "The paper's ten batches are not public. Table 1 and Figures 2, 3, 6 and 7 are recomputed on a simulated "
    "fermenter of the same scale, so their numbers can be compared in kind only.",
    f"The simulated assays have an error of {LYSOZYME.assay_sd:g} g/L, which enters a one-step prediction twice. "
    "That alone keeps the RMSE above the printed 0.1032.",
    "C and σ differ because the paper does not say how it scaled its data. Here the swarm is scored on left-out "
    "batches; scored on the training rows, as Eq. 9 has it, it rewards memorising them.",
    "The paper does not give the settings of its untuned LS-SVM, so the two untuned models are not the same one.",
    f"Eq. 20 needs the one-step delay of Eq. 1, and a constant of {CONSTANT:.5g}. Without the constant, 35 g/L would "
    f"need a feed of {35 * A.sum() / B.sum():.3g}, above the limit of 55.",
    "The paper gives no λ or β, nor when the set point steps up. Here β = 0, λ is 1 for Eq. 20 and 0.003 for "
    "the fermenter, and the step comes at half time. "
    "The printed first move of 4.5 is the paper's starting value, and no result of its law.",
    "The rise in enzyme activity from 60% to 80% and the 30% gain in yield were measured on a real fermenter. "
    "They can't be recomputed, and fermpilot does not claim them.",
]


def reproduce(seed: int = 0, progress: Progress | None = None) -> Reproduction:
    table = LYSOZYME.batches(TRAINING_BATCHES + 1, seed)
    tenth = table.batch == table.batch.iloc[-1]
    tuned, untuned = (published_narx(table[~tenth], seed, tuned) for tuned in (True, False))
    parts = []
    for work in (lambda: _models(tuned, untuned, table[tenth]), _equation_20, lambda: _fermenter(tuned, seed)):
        parts.append(work())
        if progress:
            progress(len(parts), 3)
    values = [value for part_values, _ in parts for value in part_values]
    sections = [
        Section("Printed and recomputed", [Table(values_table(values)), Notes(NOTES)]),
        *(section for _, section in parts),
    ]
    title = "Zhu & Zhu 2018: predictive control of a lysozyme fermentation"
    return Reproduction(values, NOTES, Report(title, sections, "Recomputed on simulated batches"))


def _models(tuned: Narx, untuned: Narx, tenth: pd.DataFrame) -> Part:
    [batch] = read_batches(tenth, Columns())
    values = [Value("Tuned C, simulated", 508.06, tuned.C), Value("Tuned σ, simulated", 8.32, tuned.sigma)]
    fits, errors = [points(*batch.assays, "simulated assays", marker={"size": 4})], []
    for name, narx, rmse, maxe, colour in (
        ("PSO-LS-SVM", tuned, 0.1032, 0.486, COLOURS[0]),
        ("Untuned LS-SVM", untuned, 0.7835, 1.493, COLOURS[1]),
    ):
        times, measured, predicted = narx.one_step(batch)
        error = predicted - measured
        values.append(Value(f"{name} RMSE, simulated tenth batch", rmse, float(np.sqrt(np.mean(error**2)))))
        values.append(Value(f"{name} MAXE, simulated tenth batch", maxe, float(np.abs(error).max())))
        fits.append(line(times, predicted, name, colour))
        errors.append(line(times, error, name, colour))
    charts = [
        Chart(figure(fits, TIME, BIOMASS), "Figure 2. Each assay of the tenth batch, predicted an hour before."),
        Chart(figure(errors, TIME, "error (g/L)"), "Figure 3. The errors of those predictions."),
    ]
    return values, Section("The model, trained on nine simulated batches", charts)


def simulate_equation_20() -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The set point, biomass and feed at each step, with Eq. 20 as both plant and model."""
    setpoint = np.repeat(LEVELS, STEPS // 2)
    schedule = {k + 1.0: level for k, level in enumerate(setpoint.tolist())}
    law = PublishedLaw(lambda *_: (A, B), 2, ControlSettings(Schedule(schedule), FEED_LIMITS, MAX_MOVE, 1), Tuning())
    law.applied(-1, REST_FEED)
    biomass, feeds = [REST_BIOMASS], [REST_FEED]
    for k in range(STEPS):
        law.observe(k, biomass[-1])
        feeds.append(law.step(k).feed)
        biomass.append(CONSTANT - A[1] * biomass[-1] + B[0] * feeds[-1] + B[1] * feeds[-2])
    return setpoint, np.array(biomass[1:]), np.array(feeds[1:])


def _equation_20() -> Part:
    setpoint, biomass, feeds = simulate_equation_20()
    G = carima(A, B, [REST_BIOMASS] * 2, [REST_FEED] * 2, Tuning()).G
    series = {
        "Eq. 20 step response g": G[:, 0],
        "Eq. 17 gain at λ = 1, d": law_gains(G, 1),
        "Eq. 17 gain at λ = 0.1, d": law_gains(G, 0.1),
        "Feed toward 20 g/L, u": feeds[:3],
    }
    values = [Value(f"{name}{j}", None, float(x)) for name, row in series.items() for j, x in enumerate(row, start=1)]
    values += [
        Value("First move of the feed", 4.5, float(feeds[0] - REST_FEED)),
        Value("Steady feed for 20 g/L", None, float(feeds[STEPS // 2 - 1])),
        Value("Steady feed for 35 g/L", None, float(feeds[-1])),
        Value("Steady biomass, first level (g/L)", 20, float(biomass[STEPS // 2 - 1])),
        Value("Steady biomass, second level (g/L)", 35, float(biomass[-1])),
        Value("Steps within ±0.5 g/L, of 360", None, float(np.sum(np.abs(biomass - setpoint) <= BAND))),
    ]
    minutes = np.arange(1, STEPS + 1)
    tracking = [line(minutes, biomass, "biomass"), line(minutes, setpoint, "set point", COLOURS[1], line=DASHED)]
    charts = [
        Chart(figure(tracking, "time (min)", BIOMASS), "Figure 4. Simulated on Eq. 20, with P = 5 and Nu = 3."),
        Chart(figure([line(minutes - 1, feeds, "feed", line=STAIRS)], "time (min)", "feed"), "Figure 5. Its feed."),
    ]
    return values, Section("360 steps of Eq. 20", charts)


def _fermenter(narx: Narx, seed: int) -> Part:
    setups = {
        "Published law": Setup(LYSOZYME, Sampling(), None, narx),
        "fermpilot's controller": prepare(LYSOZYME, seed=seed),
    }
    values, facts, charts = [], [], []
    for name, setup in setups.items():
        run = simulate(setup, seed).run
        within = 100 * float(np.mean(np.abs(run.error) <= BAND))
        values.append(Value(f"{name}: tracking RMSE, simulated (g/L)", None, run.rmse))
        values.append(Value(f"{name}: % within ±0.5 g/L, simulated", None, within))
        facts.append((name, f"{run.rmse:.2g} g/L RMSE", f"{within:.0f}% of samples within ±0.5 g/L"))
        charts += [Chart(chart.figure, f"{name}. {chart.caption}") for chart in run_charts(run)]
    about = "In place of Figures 6 and 7: one simulated batch under each law, both trained on the same nine batches."
    return values, Section("Control of the simulated fermenter", [about, Facts(facts), *charts])
