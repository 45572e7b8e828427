"""The fitted surfaces, drawn: contours, one factor at a time, and the trade-off between responses."""

from collections.abc import Sequence
from itertools import chain, combinations, islice
from typing import Any

import numpy as np

from fermpilot._picks import evenly_picked
from fermpilot._wording import series
from fermpilot.models.quadratic.coding import Curvature
from fermpilot.models.samples import Coding
from fermpilot.recipe.answer import answer, readable, recommended
from fermpilot.recipe.factors import Factor, Response
from fermpilot.recipe.fit import Fit
from fermpilot.recipe.fitting.support import levels_run
from fermpilot.recipe.notes.text import amount, setting
from fermpilot.recipe.sensitivity import sensitivities
from fermpilot.recipe.space.feasible import Space
from fermpilot.recipe.space.slices import axis, cut
from fermpilot.report.charts import COLOURS, GREY, Figure, Trace, axis_title, band, figure, line, plain, points, rule
from fermpilot.report.page import Block, Chart, Section, Table
from fermpilot.report.recipe.methods import model_text

GRID, CURVE = 25, 31
MOST_CONTOURS, MOST_CURVES, MOST_TRADE_OFFS = 4, 8, 12


def contour_section(fit: Fit) -> Section:
    """The pairs of factors that matter most, among those that were run at enough levels to show a shape."""
    space, charts = fit.study.space, list[Chart]()
    tried = space.scaled(fit.runs.tried)
    curved = levels_run(fit.runs.tried) > 2
    # Centre points don't say which factor bends.
    curved[Curvature.of(Coding.of(tried).encode(tried), np.flatnonzero(curved).tolist()).columns] = False
    learned = [each for each in fit.study.measured if fit.evidence.learned(each.name)]
    for response in learned:
        shares = fit.optimiser.relevance(response.name).to_numpy()
        numeric = np.flatnonzero(~space.categorical & (space.low < space.high) & curved).tolist()
        pairs = sorted(combinations(numeric, 2), key=lambda pair: -shares[list(pair)].prod())
        drawn = filter(None, (_maps(fit, response, pair) for pair in pairs))
        charts += chain.from_iterable(islice(drawn, max(2, MOST_CONTOURS // len(learned))))
    return Section("Maps of the response", charts, folded=True, summary="Contours and 3-D surfaces")


def sensitivity_section(fit: Fit) -> Section:
    response, space = fit.study.response(), fit.study.space
    if not fit.evidence.learned():
        return Section("How much each factor matters", [])
    shares = fit.optimiser.relevance(response.name).to_numpy()
    has_curve = (space.low < space.high) & (levels_run(fit.runs.tried) > 1)
    varied = [column for column in np.argsort(-shares, kind="stable").tolist() if has_curve[column]]
    charts = curve_charts(fit, recommended(fit), varied[:MOST_CURVES])
    summary = f"Most: {series(space.names[column] for column in varied[:3])}"
    blocks: list[Block] = [_importance(fit), *charts, *_perturbation(fit)]
    return Section("How much each factor matters", blocks, folded=True, summary=summary)


def curve_charts(fit: Fit, point: np.ndarray, columns: Sequence[int]) -> list[Chart]:
    """The main response along each of these factors, through the recipe `point`, which has the star."""
    if not len(columns):
        return []
    space, response, surface = fit.study.space, fit.study.response(), fit.optimiser.surface()
    cuts = [_allowed_cut(space, point, column) for column in columns]
    recipes = np.vstack(cuts)
    values = np.array([surface.mean(recipes), *surface.interval(recipes)])
    # One scale for all, so that a flat curve looks flat.
    scale = {"range": [values.min() - 0.05 * np.ptp(values), values.max() + 0.05 * np.ptp(values)]}
    parts = np.split(values, np.cumsum([len(each) for each in cuts])[:-1], axis=1)
    charts = []
    for column, each, part in zip(columns, cuts, parts, strict=True):
        traces = _curve(space.factors[column], each[:, column], part, point[column])
        chart = _figure(traces, space.factors[column], response, height=260, showlegend=False, yaxis=scale)
        name = f"{response.name} against {space.names[column]}"
        charts.append(Chart(chart, f"{name} from the starred recipe, with the 95% interval.", name=name))
    return charts


def trade_off_section(fit: Fit) -> Section:
    front, main = fit.front(), fit.study.response()
    if front.empty:
        return Section("The trade-off", [])
    best, runs = answer(fit).recipe, fit.runs
    blocks: list[Block] = []
    caption = "On the front, no response can get better without another getting worse. Dashed lines are bounds."
    for other in (each for each in fit.study.responses if each != main):
        x, y = runs.measured[other.name], runs.measured[main.name]
        rows, in_x, in_y = np.intersect1d(x.rows, y.rows, return_indices=True)
        traces = [
            points(x.values[in_x], y.values[in_y], "runs", GREY, text=[plain(runs.labels[row]) for row in rows]),
            points(front[other.name], front[main.name], "front, predicted", COLOURS[0]),
            _star(best[other.name], best[main.name]),
        ]
        chart = _figure(traces, other, main, shapes=[*_marks(other, "x"), *_marks(main, "y")])
        blocks.append(Chart(chart, caption, name=f"trade-off {main.name} {other.name}"))
    spread = evenly_picked(len(front), MOST_TRADE_OFFS)
    shown = front.iloc[spread][[*fit.study.space.names, *(each.name for each in fit.study.responses)]]
    blocks.append(Table(readable(fit.study, shown), "Recipes along the front, predicted."))
    return Section("The trade-off", blocks, folded=True, summary="What a gain in one response costs in the others")


def _importance(fit: Fit) -> Chart:
    names = [plain(name) for name in fit.study.space.names]
    bars = [
        {"type": "bar", "x": names, "y": 100 * fit.optimiser.relevance(each.name), "name": plain(each.name)}
        for each in fit.study.responses
        if fit.evidence.learned(each.name)
    ]
    chart = figure(bars, "", "share of the variation (%)", height=260, xaxis={"type": "category"})
    return Chart(chart, "Each factor's share in how the prediction varies over the whole of the ranges.", name="shares")


def _perturbation(fit: Fit) -> list[Table]:
    table = sensitivities(fit).table.rename(columns=lambda name: name.replace("_", " "))
    caption = (
        f"The two analyses of Peng et al. (2014), from the mean recipe. S is the typical change in "
        f"{fit.study.response().name} when the factor moves by up to the amplitude, its SD over the runs. "
        "A slope is the change over a quarter of the range."
    )
    return [Table(table, caption, "Sensitivity")] if len(table) else []


def _maps(fit: Fit, response: Response, pair: tuple[int, int]) -> list[Chart]:
    """Contours and a surface. None where the limits leave no area to draw, as for a mixture of two."""
    space, runs, measured = fit.study.space, fit.runs, fit.runs.measured[response.name]
    best = recommended(fit)
    size = 2 * GRID if space.limits or space.ruled_out else GRID
    x, y = (axis(space, column, size) for column in pair)
    grid = cut(space, best, list(pair), np.stack(np.meshgrid(x, y), axis=-1).reshape(-1, 2))
    allowed = space.contains(grid)
    if allowed.sum() < 2 * size:
        return []
    z = np.full(len(grid), np.nan)
    z[allowed] = fit.optimiser.surface(response.name).mean(grid[allowed])
    title = {"text": axis_title(response.name, response.unit), "side": "right"}
    bar = {"title": title, "thickness": 12, "exponentformat": "power", "minexponent": 6}
    surface = {"type": "contour", "x": x, "y": y, "z": z.reshape(size, size), "name": "", "connectgaps": False}
    style = {"colorscale": "Viridis", "line": {"width": 0.5}, "colorbar": bar}
    labels = [
        plain(f"{runs.labels[row]}: {amount(value, response.unit, 6)}")
        for row, value in zip(measured.rows, measured.values, strict=True)
    ]
    dots = {"marker": {"line": {"color": "black", "width": 1}}, "text": labels, "cliponaxis": False}
    traces = [
        surface | style,
        points(runs.points[measured.rows, pair[0]], runs.points[measured.rows, pair[1]], "runs", "white", **dots),
        _star(best[[pair[0]]], best[[pair[1]]]),
    ]
    first, second = (space.factors[column] for column in pair)
    dotted = runs.points[measured.rows]
    axes = {key: _extent(space, column, dotted) for key, column in zip(("xaxis", "yaxis"), pair, strict=True)}
    held = [
        f"{each.name} {setting(each, best[column])}" for column, each in enumerate(space.factors) if column not in pair
    ]
    caption = f"{response.name} against {first.name} and {second.name}, from {model_text(fit)}"
    if held:
        is_mixture = np.ptp(np.delete(grid, pair, axis=1), axis=0).any()
        caption += (
            ", with the rest of the mixture in the best recipe's proportions"
            if is_mixture
            else f", at {series(held, len(held))}"
        )
    caption += "." if allowed.all() else ". Blank areas break a limit."
    dots_text = f"The star is the best recipe, and the dots are the runs{', projected on this plane' if held else ''}."
    name = f"{response.name} {first.name} {second.name}"
    return [
        Chart(
            _figure(traces, first, second, showlegend=False, margin={"t": 16}, **axes),
            f"{caption} {dots_text}",
            name=f"contours {name}",
        ),
        Chart(_solid(surface, first, second, response), caption, name=f"surface {name}"),
    ]


def _solid(contours: Trace, first: Factor, second: Factor, response: Response) -> Figure:
    surface = {"type": "surface", "z": contours["z"], "name": "", "colorscale": "Viridis", "showscale": False}
    scene: dict[str, Any] = {"zaxis": {"title": {"text": axis_title(response.name, response.unit)}}}
    for key, factor in (("x", first), ("y", second)):
        surface[key] = np.log10(contours[key]) if factor.log else contours[key]
        name = f"log10 of {factor.name}" if factor.log else factor.name
        scene[f"{key}axis"] = {"title": {"text": axis_title(name, factor.unit)}}
    scene |= {
        "aspectratio": {"x": 1, "y": 1, "z": 0.7},
        "camera": {"eye": {"x": -1.1, "y": -1.5, "z": 0.6}, "center": {"z": -0.15}},
    }
    return figure([surface], scene=scene, margin=dict.fromkeys("lrtb", 0), font={"size": 11})


def _extent(space: Space, column: int, runs: np.ndarray) -> dict[str, Any]:
    """An axis over the factor's range and any runs beyond it. Plotly takes a log axis's ends as logarithms."""
    values = space.scaled(np.vstack([space.low, space.high, runs]))[:, column]
    return {"range": [values.min(), values.max()]}


def _allowed_cut(space: Space, point: np.ndarray, column: int) -> np.ndarray:
    recipes = cut(space, point, [column], np.union1d(axis(space, column, CURVE), point[column])[:, None])
    return recipes[space.contains(recipes) | (recipes[:, column] == point[column])]


def _curve(factor: Factor, x: np.ndarray, values: np.ndarray, starred: float) -> list[Trace]:
    (mean, low, high), here = values, x == starred
    if factor.is_categorical:
        x = np.array([plain(factor.categories[int(index)]) for index in x])
        traces = [points(x, mean, "predicted", COLOURS[0], error_y={"array": high - mean, "arrayminus": mean - low})]
    else:
        traces = [band(x, low, high, "95% interval"), line(x, mean, "predicted")]
    return [*traces, _star(x[here], mean[here], "this recipe")]


def _star(x: Any, y: Any, name: str = "best recipe") -> Trace:
    marker = {"symbol": "star", "size": 17, "line": {"color": "white", "width": 1}}
    return points(x, y, name, COLOURS[1], marker=marker, cliponaxis=False)


def _marks(response: Response, along: str) -> list[dict[str, Any]]:
    return [rule(along, value) for value in (response.low, response.high, response.target) if value is not None]


def _figure(traces: list[Trace], x: Factor | Response, y: Factor | Response, **layout: Any) -> dict[str, Any]:
    for key, column in (("xaxis", x), ("yaxis", y)):
        if isinstance(column, Factor) and (column.log or column.is_categorical):
            layout[key] = layout.get(key, {}) | {"type": "log" if column.log else "category"}
    return figure(traces, axis_title(x.name, x.unit), axis_title(y.name, y.unit), **layout)
