"""The figures and the tables of predictions in the iturin report."""

import numpy as np

from fermpilot.papers.iturin.models import Refit
from fermpilot.papers.iturin.printed import FACTORS, PREDICTIONS
from fermpilot.recipe.sensitivity import Sensitivity
from fermpilot.report.charts import COLOURS, figure, guide, line, points
from fermpilot.report.page import Block, Chart, Table
from fermpilot.search.genetic import Evolution

TITER = "predicted titer (U/mL)"


def sensitivity(found: Sensitivity) -> list[Block]:
    near, across = [], []
    for name, colour in zip(FACTORS, COLOURS, strict=False):
        trials, profile = (each[each["factor"] == name] for each in (found.perturbations, found.profiles))
        near.append(line(trials["trial"], trials["change"], name, colour))
        across.append(line(profile["level"], profile["prediction"], name, colour, mode="lines+markers"))
    return [
        Chart(
            figure(near, "perturbation", "change in titer (U/mL)"), "Figure 1, for the network chosen on the test runs."
        ),
        Chart(figure(across, "coded value", TITER), "Figure 2, for the same network."),
    ]


def evolution(search: Evolution) -> Chart:
    traces = [line(np.arange(len(best)), best, "") for best in search.history.T]
    caption = "The genetic algorithm with the paper's settings, on the network chosen on the test runs: each restart."
    return Chart(figure(traces, "generation", TITER), caption)


def parity(models: Refit, labels: dict[str, str]) -> list[Block]:
    titers, ends = models.titers("test"), [9500, 14000]
    sources = {
        "Figure 3, from the printed predictions.": {model: PREDICTIONS[model, "test"] for model in labels},
        "Figure 3, refitted.": {model: models.predict(model, models.recipes("test")).tolist() for model in labels},
    }
    blocks: list[Block] = []
    for caption, predicted in sources.items():
        traces = [points(titers, predicted[model], labels[model], COLOURS[i]) for i, model in enumerate(labels)]
        blocks.append(Chart(figure([guide(ends, ends), *traces], "measured titer (U/mL)", TITER), caption))
    return blocks


def predictions(models: Refit) -> list[Block]:
    blocks: list[Block] = []
    for runs, number in {"training": 1, "test": 3}.items():
        table = models.tables[runs][[*FACTORS, "titer"]].copy()
        for model in ("quadratic", "network"):
            table[f"{model}, printed"] = PREDICTIONS[model, runs]
            table[f"{model}, refitted"] = models.predict(model, models.recipes(runs)).round(1)
        blocks.append(Table(table, f"Table {number}: the {runs} runs. Both networks were chosen on the test runs."))
    return blocks


def spread(typical: np.ndarray, claimed: float) -> Chart:
    ranked = line(np.sort(typical), np.linspace(0, 100, len(typical)), "networks trained alike, not chosen")
    mark = line([claimed, claimed], [0, 100], "the paper's network", COLOURS[1], line={"dash": "dash"})
    return Chart(figure([ranked, mark], "test RMSE (U/mL)", "networks at or below it (%)"))
