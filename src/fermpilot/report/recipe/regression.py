"""The classical response surface as a paper reports it: equation, ANOVA, coefficients and fit statistics."""

import re

import numpy as np
import pandas as pd
from scipy.special import stdtrit

from fermpilot._wording import series
from fermpilot.models.quadratic.regressor import CURVATURE, Quadratic
from fermpilot.models.quadratic.terms import term_columns
from fermpilot.recipe.factors import Response
from fermpilot.recipe.fit import Fit
from fermpilot.report.page import Block, Section, Table
from fermpilot.tables.display import show_number
from fermpilot.tables.units import join_unit

_SHAPES = {
    "maximum": "The quadratic has a maximum",
    "minimum": "The quadratic has a minimum",
    "saddle": "The quadratic is a saddle, neither a peak nor a trough, with its level point",
    "ridge": "The quadratic is a ridge, along which the response hardly changes, with a level point",
}


def regression_section(fit: Fit, quadratics: dict[Response, Quadratic]) -> Section:
    blocks: list[Block] = []
    if fit.model != "quadratic":
        blocks.append(
            'The best recipe and the maps do not come from this equation. With the model "quadratic" they do.'
        )
    for response, quadratic in quadratics.items():
        blocks += [
            _equations(fit, response, quadratic),
            *_stationary(quadratic),
            _anova(response, quadratic),
            _coefficients(response, quadratic),
            _coding(fit, response, quadratic),
        ]
    statistics = pd.DataFrame({each.name: _statistics(quadratic) for each, quadratic in quadratics.items()})
    caption = (
        "Fit statistics. PRESS and predicted R² leave out each run in turn. Adequate precision is the range of the "
        "fitted values over their typical standard error; above 4 is the usual demand."
    )
    shown = statistics.dropna(how="all").reset_index(names="statistic", allow_duplicates=True)
    blocks.append(Table(shown, caption, "Fit statistics"))
    summary = "; ".join(_summary(response, quadratic) for response, quadratic in quadratics.items())
    return Section("Quadratic regression and ANOVA", blocks, folded=True, summary=summary)


def equation(quadratic: Quadratic, coded: bool) -> str:
    """With enough digits to give the fitted values to a thousandth of their range: actual units can take many."""
    table, X = quadratic.coefficients(coded), quadratic.solution_.samples.X
    z = quadratic.coding_.encode(X)
    columns = term_columns(np.column_stack([z if coded else X, quadratic.curvature_.at(z)]), quadratic.terms_)
    exact = table["coefficient"].to_numpy()
    for digits in range(4, 16):
        texts = [show_number(value, digits) for value in exact]
        if np.abs(columns @ (np.array(texts, float) - exact)).max() <= 1e-3 * (np.ptp(columns @ exact) or np.inf):
            break
    terms = zip(texts[1:], table["term"][1:], strict=True)
    return re.sub("^-", "−", texts[0]) + "".join(
        f" {'−' if text[0] == '-' else '+'} {text.lstrip('-')} {term}" for text, term in terms
    )


def _summary(response: Response, quadratic: Quadratic) -> str:
    fit = quadratic.statistics_
    figures = {"R²": fit.r2, "predicted R²": fit.predicted_r2, "lack of fit p": fit.lack_of_fit_p}
    known = [
        f"{name} {value:.3f}".replace("p 0.000", "p < 0.001") for name, value in figures.items() if np.isfinite(value)
    ]
    return f"{response.name}: {', '.join(known) if quadratic.solution_.has_error else 'no error is left to test with'}"


def _equations(fit: Fit, response: Response, quadratic: Quadratic) -> Table:
    rows = [(units, f"{response.name} = {equation(quadratic, units == 'coded')}") for units in ("coded", "actual")]
    caption = f"The fitted equation for {join_unit(response.name, response.unit)}."
    if len(quadratic.block_effects_) > 1:
        (first, _), *later = ((fit.runs.block_names[code], shift) for code, shift in quadratic.block_effects_.items())  # type: ignore[call-overload]
        caption += f" It holds for {first}. Add {series(f'{shift:.4g} for {name}' for name, shift in later)}."
    if quadratic.has_curvature:
        caption += f" {CURVATURE} is 1 at the centre points and 0 at the corners."
    return Table(pd.DataFrame(rows, columns=["units", "equation"]), caption, f"Equation {response.name}")


def _anova(response: Response, quadratic: Quadratic) -> Table:
    table = quadratic.anova().rename(columns=lambda name: name.replace("_ss", " SS").replace("_", " "))
    table["includes"] = [
        series(alias.term for alias in quadratic.aliases_ if source in alias.twins) or None
        for source in table["source"]
    ]
    caption = f"Analysis of variance of {response.name}. F and p test the adjusted sums of squares, in coded units."
    if (quadratic.solution_.samples.flasks > 1).any():
        caption += " Each replicate counts as a run."
    if len(quadratic.block_effects_) > 1:
        caption += " The model's row includes the blocks, and so do the fit statistics."
    return Table(table.dropna(axis=1, how="all"), caption, f"ANOVA {response.name}")


def _coefficients(response: Response, quadratic: Quadratic) -> Table:
    coded = quadratic.coefficients(coded=True)
    margin = stdtrit(quadratic.statistics_.residual_df, 0.975) * coded["se"]
    columns = {"term": coded["term"], "coded": coded["coefficient"], "SE": coded["se"]}
    columns |= {"95% low": coded["coefficient"] - margin, "95% high": coded["coefficient"] + margin}
    table = pd.DataFrame(columns).join(coded[["t", "p"]])
    table = table.assign(VIF=quadratic.variance_inflation(), actual=quadratic.coefficients()["coefficient"])
    caption = (
        f"Coefficients for {response.name}. The SE, interval, t, p and variance inflation factor are those of the "
        "coded coefficient. The last column is for the factors' own units."
    )
    return Table(table.dropna(axis=1, how="all"), caption, f"Coefficients {response.name}")


def _coding(fit: Fit, response: Response, quadratic: Quadratic) -> Table:
    space, coding = fit.study.space, quadratic.coding_
    levels = {name: coding.decode(np.array(level)) for name, level in (("−1", -1), ("0", 0), ("+1", 1))}
    table = pd.DataFrame(
        {"factor": [join_unit(name, fit.study.units.get(name)) for name in space.feature_names]} | levels
    )
    table.loc[space.indicators, "0"] = np.nan
    caption = f"The coding for {response.name}: coded = (actual − the value at 0)/(the step from 0 to +1)."
    if space.indicators:
        caption += " A category is 1 in the runs that have it, and otherwise 0."
    if any(factor.log for factor in space.factors):
        caption += " Logarithms are to base 10."
    return Table(table[np.ptp(quadratic.solution_.samples.X, axis=0) > 0], caption, f"Coding {response.name}")


def _statistics(quadratic: Quadratic) -> dict[str, float]:
    fit = quadratic.statistics_
    return {
        "R²": fit.r2,
        "Adjusted R²": fit.adjusted_r2,
        "Predicted R²": fit.predicted_r2,
        "PRESS": fit.press,
        "Adequate precision": fit.adequate_precision,
        "Residual SD": fit.s,
        "Mean": fit.mean,
        "CV (%)": fit.cv_percent,
    }


def _stationary(quadratic: Quadratic) -> list[str]:
    point = quadratic.stationary_point()
    if point.kind not in _SHAPES or quadratic.has_curvature:
        return []
    place = ", ".join(
        f"{name} {show_number(value)}"
        for column, (name, value) in enumerate(zip(quadratic.names_, point.x, strict=True))
        if (column,) in quadratic.terms_ and column not in [*quadratic.indicators, *quadratic.linear]
    )
    if sloped := [quadratic.names_[column] for column in quadratic.linear if (column,) in quadratic.terms_]:
        place += f" (with {series(sloped, 30)} at coded 0)"
    side = "inside" if point.inside else "outside"
    return [
        f"{_SHAPES[point.kind]} of {show_number(point.value, 7)} at {place}, {side} the ranges that were run. "
        f"Its eigenvalues in coded units are {series((f'{value:.4g}' for value in point.eigenvalues), 30)}."
    ]
