"""How well the model fits: the parity plot, and the four models side by side."""

import numpy as np

from fermpilot.recipe.answer import readable, with_intervals
from fermpilot.recipe.comparison import Comparison
from fermpilot.recipe.factors import Response
from fermpilot.recipe.fit import Fit
from fermpilot.report.charts import COLOURS, axis_title, figure, guide, plain, points
from fermpilot.report.page import Block, Chart, Notes, Section, Table
from fermpilot.report.recipe.methods import model_text
from fermpilot.report.recipe.residuals import RUN_ORDER


def parity_section(fit: Fit) -> Section:
    charts = [chart for each in fit.study.measured for chart in _parity(fit, each)]
    summary = "The model has seen these runs, so new runs will lie further from the line"
    return Section("Measured against fitted", charts, folded=True, summary=summary)


def comparison_section(fit: Fit, comparison: Comparison) -> Section:
    response, predictions = fit.study.measured_response(), comparison.predictions
    models = comparison.table["model"].tolist()
    ends = np.array(
        [predictions[["measured", *models]].min(axis=None), predictions[["measured", *models]].max(axis=None)], float
    )
    labels = [plain(run) for run in predictions["run"]]
    traces = [
        points(predictions["measured"], predictions[model], model, colour, text=labels)
        for model, colour in zip(models, COLOURS, strict=False)
    ]
    titles = (axis_title(f"{kind} {response.name}", response.unit) for kind in ("measured", "predicted"))
    best = readable(fit.study, with_intervals(fit.study, comparison.best))
    blocks: list[Block] = [
        Notes(comparison.notes),
        Table(comparison.table, f"Errors in {response.name}. r is the correlation with the measured values."),
        Table(best, "Each model's best recipe, with its own 95% interval."),
        Chart(figure([guide(ends, ends), *traces], *titles), "Each run, as predicted while it was left out."),
    ]
    return Section("The four models compared", blocks)


def _parity(fit: Fit, response: Response) -> list[Chart]:
    runs, measured, surface = fit.runs, fit.runs.measured[response.name], fit.optimiser.surface(response.name)
    recipes = runs.points[measured.rows]
    fitted, (low, high) = surface.mean(recipes), surface.interval(recipes, "run")
    values = fit.evidence.levelled(response)
    if fit.model == "quadratic":
        values = measured.values - [surface.regressor.block_effects_[block] for block in runs.blocks[measured.rows]]
    suspect = fit.evidence.is_suspect(response)
    labels = np.array([plain(runs.labels[row]) for row in measured.rows])
    ends = [min(values.min(), fitted.min()), max(values.max(), fitted.max())]
    traces = [guide(ends, ends)]
    for name, chosen, colour in (("runs", ~suspect, COLOURS[0]), ("suspect", suspect, COLOURS[1])):
        bars = {"array": (high - fitted)[chosen], "arrayminus": (fitted - low)[chosen], "thickness": 0.7, "width": 0}
        if chosen.any():
            traces.append(points(values[chosen], fitted[chosen], name, colour, text=labels[chosen], error_y=bars))
    titles = (axis_title(f"{kind} {response.name}", response.unit) for kind in ("measured", "fitted"))
    caption = f"Measured {response.name} against its value in {model_text(fit)}, with the 95% interval for one flask."
    if (values != measured.values).any():
        caption += " Shifts between blocks are taken off the measured values."
    misses = points(measured.rows + 1, values - fitted, "", COLOURS[0], text=labels)
    miss_title = axis_title("measured − fitted", response.unit)
    in_order = figure([misses], RUN_ORDER, miss_title, yaxis={"zeroline": True})
    return [
        Chart(
            figure(traces, *titles, showlegend=bool(suspect.any())),
            caption,
            name=f"measured against fitted {response.name}",
        ),
        Chart(
            in_order,
            "The errors by run. A steady rise or fall points to drift in the assay or the inoculum.",
            name=f"errors by run {response.name}",
        ),
    ]
