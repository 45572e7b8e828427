"""How well the model fits: the parity plot, the classical ANOVA, and the four models side by side."""

from typing import Any

import numpy as np

from fermpilot._wording import series
from fermpilot.models.quadratic.regressor import Quadratic
from fermpilot.recipe.answer import readable, with_intervals
from fermpilot.recipe.comparison import Comparison
from fermpilot.recipe.factors import Response
from fermpilot.recipe.fit import Fit
from fermpilot.recipe.notes.design import quadratic_of, separating_recipes
from fermpilot.report.charts import COLOURS, GREY, Trace, axis_title, figure, line, plain, points
from fermpilot.report.page import Block, Chart, Facts, Notes, Section, Table
from fermpilot.tables.display import show_number

_SHAPES = {
    "maximum": "The quadratic has a maximum",
    "minimum": "The quadratic has a minimum",
    "saddle": "The quadratic is a saddle, neither a peak nor a trough, with its level point",
    "ridge": "The quadratic is a ridge, along which the response hardly changes, with a level point",
}


def parity_section(fit: Fit) -> Section:
    guide = (
        "Each run's result against the model's value, with the 95% interval for one flask. The model has seen these "
        "runs, so new runs will lie further from the line."
    )
    return Section(
        "Measured against fitted", [guide, *(chart for each in fit.study.responses for chart in _parity(fit, each))]
    )


def anova_section(fit: Fit) -> Section:
    blocks: list[Block] = []
    if fit.model != "quadratic":
        blocks.append(
            "The classical response surface, for a methods section or a check. The answer above does not use it."
        )
    for response in fit.study.responses:
        blocks += _anova(fit, response, quadratic_of(fit.optimiser, response.name))
    quadratic = quadratic_of(fit.optimiser, fit.study.response().name)
    if len(recipes := separating_recipes(fit.optimiser, quadratic)):
        dropped = series(alias.term for alias in quadratic.aliases_)
        caption = f"The fewest further runs that would separate the dropped terms: {dropped}."
        blocks.append(Table(readable(fit.study, fit.study.space.to_frame(recipes)), caption))
    return Section("Quadratic regression and ANOVA", blocks)


def comparison_section(fit: Fit, comparison: Comparison) -> Section:
    response, predictions = fit.study.response(), comparison.predictions
    models = comparison.table["model"].tolist()
    ends = [predictions[["measured", *models]].min(axis=None), predictions[["measured", *models]].max(axis=None)]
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
        Chart(figure([_diagonal(ends), *traces], *titles), "Each run, as predicted while it was left out."),
    ]
    return Section("The four models compared", blocks)


def _diagonal(ends: list[Any]) -> Trace:
    return line(ends, ends, "", GREY, line={"dash": "dot", "width": 1}, hoverinfo="skip")


def _parity(fit: Fit, response: Response) -> list[Chart]:
    runs, measured, surface = fit.runs, fit.runs.measured[response.name], fit.optimiser.surface(response.name)
    recipes = runs.points[measured.rows]
    fitted, (low, high) = surface.mean(recipes), surface.interval(recipes, "run")
    values = fit.evidence.levelled(response)
    suspect = np.isin(measured.rows, [each.row for each in fit.evidence.suspects(response.name)])
    labels = np.array([plain(runs.labels[row]) for row in measured.rows])
    ends = [min(values.min(), fitted.min()), max(values.max(), fitted.max())]
    traces = [_diagonal(ends)]
    for name, chosen, colour in (("runs", ~suspect, COLOURS[0]), ("suspect", suspect, COLOURS[1])):
        bars = {"array": (high - fitted)[chosen], "arrayminus": (fitted - low)[chosen], "thickness": 0.7, "width": 0}
        if chosen.any():
            traces.append(points(values[chosen], fitted[chosen], name, colour, text=labels[chosen], error_y=bars))
    titles = (axis_title(f"{kind} {response.name}", response.unit) for kind in ("measured", "fitted"))
    caption = "Shifts between rounds are taken off the measured values." if (values != measured.values).any() else ""
    misses = points(labels, values - fitted, "", COLOURS[0])
    miss_title = axis_title("measured − fitted", response.unit)
    in_order = figure([misses], "", miss_title, xaxis={"type": "category"}, yaxis={"zeroline": True})
    return [
        Chart(figure(traces, *titles, showlegend=bool(suspect.any())), caption),
        Chart(in_order, "In the table's order. A steady rise or fall points to drift in the assay or the inoculum."),
    ]


def _anova(fit: Fit, response: Response, quadratic: Quadratic) -> list[Block]:
    statistics = quadratic.statistics_
    figures = [
        ("R²", statistics.r2, f"of {response.name}"),
        ("Adjusted R²", statistics.adjusted_r2, "allows for the number of terms"),
        ("Predicted R²", statistics.predicted_r2, "each run left out in turn"),
        ("S", statistics.s, "the residual SD"),
        ("Lack of fit, p", statistics.lack_of_fit_p, "under 0.05: the wrong shape"),
    ]
    anova = quadratic.anova().rename(columns=lambda name: name.replace("_ss", " SS").replace("_", " "))
    flasks = " Each replicate counts as a run." if (fit.runs.measured[response.name].counts > 1).any() else ""
    return [
        Facts([(name, show_number(value, 4), detail) for name, value, detail in figures if np.isfinite(value)]),
        *_stationary(fit, quadratic),
        Table(anova, f"Analysis of variance of {response.name}.{flasks}"),
        Table(quadratic.coefficients(), f"Coefficients for {response.name}, in the factors' own units."),
    ]


def _stationary(fit: Fit, quadratic: Quadratic) -> list[str]:
    point, space = quadratic.stationary_point(), fit.study.space
    if point.kind not in _SHAPES:
        return []
    place = ", ".join(
        f"{name} {show_number(value)}"
        for index, (name, value) in enumerate(zip(space.feature_names, point.x, strict=True))
        if index not in space.indicators
    )
    side = "inside" if point.inside else "outside"
    return [f"{_SHAPES[point.kind]} of {show_number(point.value, 7)} at {place}, {side} the ranges that were run."]
