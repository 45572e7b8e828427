"""A screen's effects: Pareto and half-normal plots, their table, and the test of curvature."""

import numpy as np
import pandas as pd
from scipy.special import ndtri

from fermpilot._wording import series
from fermpilot.models.quadratic.regressor import CURVATURE, Quadratic
from fermpilot.recipe.factors import Response
from fermpilot.recipe.fit import Fit
from fermpilot.report.charts import COLOURS, GREY, figure, guide, plain, points, rule
from fermpilot.report.page import Block, Chart, Section, Table
from fermpilot.report.recipe.aliases import varied_aliases
from fermpilot.tables.units import join_unit

MOST_BARS, MOST_LABELS = 20, 8
_SIZE = "|effect| / standard error"
_COLOURS = {"active, raises": COLOURS[0], "active, lowers": COLOURS[1], "not active": GREY}


def is_screen(full: Quadratic) -> bool:
    """Whether the runs are too few for any of the squares, or keep to three levels and show no interaction."""
    products = [term for term in full.terms_ if len(term) == 2]
    squares = sum(one == other for one, other in products)
    levels = max(len(np.unique(column)) for column in full.solution_.samples.X.T)
    return bool(varied_aliases(full)) and (not squares or (squares == len(products) and levels <= 3))


def effects_section(fit: Fit, full: dict[Response, Quadratic]) -> Section:
    """Empty unless the runs are a screen. `full` has each response's unreduced regression."""
    blocks: list[Block] = []
    findings = []
    for response, quadratic in full.items():
        if not is_screen(quadratic):
            continue
        effects = fit.effects(response.name)
        terms = _drawn(effects)
        if len(terms):
            blocks += [_pareto(response, terms), _half_normal(response, terms)]
        caption = (
            f"Effects on {join_unit(response.name, response.unit)} from low to high, with 95% intervals. Their error "
            "is what the active terms leave, not the ANOVA's residual. A term is active by its posterior chance."
        )
        shown = effects.assign(active=np.where(effects["active"], "yes", ""), chance=effects["chance"].round(2))
        shown = shown.rename(columns={"effect_low": "95% low", "effect_high": "95% high", "se": "SE"})
        blocks += [*_curvature(response, quadratic), Table(shown, caption, f"Effects {response.name}")]
        findings.append(f"Active for {response.name}: {series(effects['term'][effects['active']]) or 'none'}")
    return Section("Effects", blocks, folded=True, summary=". ".join(findings))


def _drawn(effects: pd.DataFrame) -> pd.DataFrame:
    """The largest first. Curvature is no factor's effect, and has its own test."""
    terms = effects[(effects["term"] != CURVATURE) & (effects["se"] > 0)].reset_index(drop=True)
    return terms.assign(
        standardised=terms["effect"].abs() / terms["se"],
        kind=np.select([~terms["active"], terms["effect"] > 0], ["not active", "active, raises"], "active, lowers"),
        label=[plain(term + " *" * bool(others)) for term, others in zip(terms["term"], terms["aliases"], strict=True)],
    )


def _pareto(response: Response, terms: pd.DataFrame) -> Chart:
    top = terms.head(MOST_BARS)
    bars = [
        {"type": "bar", "orientation": "h", "x": part["standardised"], "y": part.index, "name": kind, "width": 0.8}
        | {"marker": {"color": _COLOURS[str(kind)]}}
        for kind, part in top.groupby("kind", sort=False)
    ]
    names = {"tickvals": top.index, "ticktext": top["label"], "range": [len(top) - 0.4, -0.6], "showgrid": False}
    t = ((top["effect_high"] - top["effect"]) / top["se"]).iloc[0]
    chart = figure(bars, _SIZE, yaxis=names, shapes=[rule("x", t)], barmode="overlay", height=_height(terms))
    which = "effects" if len(top) == len(terms) else f"{len(top)} largest effects"
    caption = f"Pareto plot of the {which} on {response.name}. Past the line, the 95% interval excludes zero."
    if top["aliases"].any():
        caption += " * stands for its aliases too."
    return Chart(chart, caption, name=f"Pareto {response.name}")


def _half_normal(response: Response, terms: pd.DataFrame) -> Chart:
    terms = terms.assign(score=ndtri(1 - (np.arange(len(terms)) + 0.5) / (2 * len(terms))))
    ends = [0, terms["score"].max()]
    traces = [guide(ends, ends)]
    for kind, part in terms.groupby("kind", sort=False):
        mode = "markers+text" if part["active"].all() and len(part) <= MOST_LABELS else "markers"
        style = {"mode": mode, "text": part["label"], "textposition": "middle left"}
        traces.append(points(part["score"], part["standardised"], str(kind), _COLOURS[str(kind)], **style))
    caption = f"Half-normal plot of the effects on {response.name}. Those that are only noise follow the line."
    chart = figure(traces, "half-normal score", _SIZE, height=_height(terms))
    return Chart(chart, caption, name=f"half-normal {response.name}")


def _height(terms: pd.DataFrame) -> int:
    return max(340, 100 + 18 * min(len(terms), MOST_BARS))


def _curvature(response: Response, quadratic: Quadratic) -> list[str]:
    if not quadratic.has_curvature:
        return []
    term = quadratic.coefficients(coded=True).set_index("term").loc[CURVATURE].to_dict()
    height = f"{abs(term['coefficient']):.4g} {response.unit}".strip()
    side = "above" if term["coefficient"] > 0 else "below"
    found = f"Curvature: at the centre points, {response.name} lies {height} {side} the plane through the corners"
    if np.isnan(term["p"]):
        return [f"{found}. Testing that takes replicates of the centre point."]
    verdict = "At least one factor bends, and these runs can't say which." if term["p"] < 0.05 else "That may be noise."
    return [f"{found} (p = {term['p']:.2g}, as in the ANOVA). {verdict}"]
