"""Whether the regression's assumptions hold: residuals, leverage, Cook's distance and the Box–Cox plot."""

import numpy as np
import pandas as pd
from scipy.special import fdtri, ndtri

from fermpilot._wording import series
from fermpilot.models.quadratic.diagnostics import POWERS, BoxCox, box_cox, influence, outlier_limit
from fermpilot.models.quadratic.regressor import Quadratic
from fermpilot.recipe.factors import Response
from fermpilot.recipe.fit import Fit
from fermpilot.report.charts import COLOURS, axis_title, figure, guide, line, plain, points, rule
from fermpilot.report.page import Block, Chart, Section, Table

_RESIDUAL, _COOK = "studentised residual", "Cook's distance"
RUN_ORDER = "run, in the table's order"
_USUAL_POWERS = {0: "logarithm", 0.5: "square root", -0.5: "inverse square root", -1: "inverse", 2: "square"}


def residual_section(fit: Fit, quadratics: dict[Response, Quadratic]) -> Section:
    """Empty for fits with too few runs to spare."""
    blocks: list[Block] = []
    findings = []
    for response, quadratic in quadratics.items():
        solution, rows = quadratic.solution_, fit.runs.measured[response.name].rows
        table = influence(solution).set_axis(rows + 1)
        if table[_RESIDUAL].isna().all():
            continue
        table.insert(0, "run", [fit.runs.labels[row] for row in rows])
        limit, terms = outlier_limit(solution), len(solution.coefficients)
        blocks += _residual_charts(response, table.dropna(subset=_RESIDUAL), limit)
        blocks += _influence_charts(response, table, terms, solution.residual.df)
        outliers = table["run"][table[_RESIDUAL].abs() > limit].unique()
        finding = f"outlying: {series(outliers, 3)}" if len(outliers) else "no outlier"
        if (checked := table[_RESIDUAL].count()) < len(table):
            finding += f" among the {checked} runs that can be checked"
        if powers := box_cox(solution):
            blocks.append(_box_cox_chart(response, powers))
            finding += f", {_advice(powers)}"
        findings.append(f"{response.name}: {finding}")
        caption = f"Each run in the regression of {response.name}. Residuals are studentised externally."
        blocks.append(Table(table, caption, f"Residuals {response.name}"))
    return Section("Residuals of the regression", blocks, folded=True, summary="; ".join(findings))


def _residual_charts(response: Response, table: pd.DataFrame, limit: float) -> list[Chart]:
    name, residuals, labels = response.name, table[_RESIDUAL], table["run"].map(plain)
    scores = ndtri((residuals.rank(method="first") - 0.375) / (len(table) + 0.25))  # Blom's positions
    ends = [scores.min(), scores.max()]
    normal = figure(
        [guide(ends, ends), points(scores, residuals, "", COLOURS[0], text=labels)], "normal score", _RESIDUAL
    )
    charts = [
        Chart(normal, f"Normal plot of the residuals of {name}. Normal errors follow the line.", name=f"normal {name}")
    ]
    # With few degrees of freedom the limit is so far out that drawing it would flatten the points.
    rules = [rule("y", limit), rule("y", -limit)] if limit < 4 * residuals.abs().max() else []
    for kind, x, title in (
        ("fitted value", table["fitted"], axis_title(f"fitted {name}", response.unit)),
        ("run", table.index, RUN_ORDER),
    ):
        dots = [points(x, residuals, "", COLOURS[0], text=labels)]
        caption = f"Residuals of {name} by {kind}. One beyond ±{limit:.3g} is an outlier (Bonferroni, 5%)."
        chart = figure(dots, title, _RESIDUAL, shapes=rules, yaxis={"zeroline": True})
        charts.append(Chart(chart, caption, name=f"residuals by {kind} {name}"))
    return charts


def _influence_charts(response: Response, table: pd.DataFrame, terms: int, df: int) -> list[Chart]:
    marks = {
        "leverage": (min(2 * terms / len(table), 1), "twice the mean, or 1 at most"),
        _COOK: (fdtri(terms, df, 0.5), "the median of F, above which a run is influential"),
    }
    charts = []
    for column, (mark, meaning) in marks.items():
        dots = [points(table.index, table[column], "", COLOURS[0], text=table["run"].map(plain), cliponaxis=False)]
        scale = {"range": [0, 1.08 * max(mark, table[column].max())]}
        chart = figure(dots, RUN_ORDER, column, shapes=[rule("y", mark)], yaxis=scale)
        caption = f"{column[0].upper()}{column[1:]} of each run, for {response.name}. The line is {meaning}."
        charts.append(Chart(chart, caption, name=f"{column} {response.name}"))
    return charts


def _box_cox_chart(response: Response, powers: BoxCox) -> Chart:
    low, high = powers.interval
    curve = line(POWERS[::5], np.log(powers.sums[::5]), "")
    caption = (
        f"Box–Cox plot for {response.name}. From −3 to 3 the best λ is {powers.best:g}, with a 95% interval of "
        f"{low:g} to {high:g} (dashed): {_advice(powers)}."
    )
    chart = figure([curve], "power λ", "ln(residual sum of squares)", shapes=[rule("x", low), rule("x", high)])
    return Chart(chart, caption, name=f"Box-Cox {response.name}")


def _advice(powers: BoxCox) -> str:
    low, high = powers.interval
    if low <= 1 <= high:
        return "no transformation is needed"
    usual = [power for power in _USUAL_POWERS if low <= power <= high]
    nearest = min(usual, key=lambda power: abs(power - powers.best), default=powers.best)
    return f"its {_USUAL_POWERS.get(nearest, f'power {nearest:g}')} would fit better"
