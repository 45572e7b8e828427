"""A methods paragraph. It states only what the runs show and what was computed, and nothing about the bench."""

from collections.abc import Iterator

import numpy as np

from fermpilot import __version__
from fermpilot._wording import counted, series
from fermpilot.models.quadratic.coding import composite_coding
from fermpilot.models.quadratic.diagnostics import box_cox
from fermpilot.models.quadratic.reduction import LEVEL_TO_STAY
from fermpilot.models.quadratic.regressor import Quadratic
from fermpilot.recipe.factors import Factor, Response
from fermpilot.recipe.fit import Fit
from fermpilot.recipe.fitting.confirmation import confirmation
from fermpilot.recipe.fitting.support import levels_run
from fermpilot.recipe.notes.text import amount, goal_text, setting
from fermpilot.report.page import METHODS, Section
from fermpilot.report.recipe.aliases import varied_aliases
from fermpilot.report.recipe.effects import is_screen

ALL = 1000
_MODELS = {
    "auto": "a Gaussian process model",
    "quadratic": "the quadratic regression",
    "network": "a neural network",
    "lssvm": "a least-squares support vector machine",
}


def model_text(fit: Fit) -> str:
    return _MODELS[fit.model]


def methods_section(fit: Fit, quadratics: dict[Response, Quadratic], full: dict[Response, Quadratic]) -> Section:
    """`full` are the `quadratics` before any reduction."""
    sentences = [*_design(fit, next(iter(full.values())))]
    for response, quadratic in quadratics.items():
        sentences += _regression(response, quadratic, full[response])
    sentences += [*_tests(fit, list(quadratics.values())), *_optimum(fit), *_confirmation(fit)]
    sentences.append(f"The analysis was done with fermpilot {__version__} (seed {fit.study.seed}).")
    return Section(METHODS, [" ".join(sentences)], folded=True, summary="A paragraph for the paper")


def _design(fit: Fit, quadratic: Quadratic) -> Iterator[str]:
    runs, space = fit.runs, fit.study.space
    settings = dict(zip(space.factors, (np.unique(column) for column in runs.tried.T), strict=True))
    varied = [_range(factor, values) for factor, values in settings.items() if len(values) > 1]
    recipes = len(np.unique(runs.tried, axis=0))
    yield (
        f"The study varied {series(varied, ALL) or 'no factor'} in {counted(len(runs.used), 'run')} of "
        f"{counted(recipes, 'recipe')}{_layout(fit, quadratic)}."
    )
    held = [f"{each.name} at {setting(each, values[0])}" for each, values in settings.items() if len(values) == 1]
    held += [f"{each.name} at {amount(each.amount, each.unit, 12)}" for each in fit.study.fixed]
    if held:
        yield f"It held {series(held, ALL)}."
    if space.rules_text:
        yield f"Recipes had to meet these rules: {space.rules_text}."
    if (blocks := len(np.unique(runs.blocks[runs.used]))) > 1:
        yield (
            f"The runs formed {blocks} blocks, each with a fixed effect, and predictions are for {runs.block_names[0]}."
        )
    for rows, fate in ((runs.excluded, "Excluded from the analysis"), (runs.lost, "Without a result")):
        if len(rows):
            yield f"{fate}: {series((runs.labels[row] for row in rows), ALL)}."
    for name, measured in runs.measured.items():
        if (measured.counts > 1).any():
            assumed = f", taken to be {measured.counts.max():g}" if measured.counts_assumed else ""
            yield f"Means of {name} were weighted by their number of replicates{assumed}."
        if count := int(measured.below.sum()):
            yield (
                f"{name} was below its detection limit in {counted(count, 'run')}, and was taken as half "
                "the limit, or 0 if none was given."
            )


def _range(factor: Factor, values: np.ndarray) -> str:
    if factor.is_categorical:
        return f"{factor.name} ({', '.join(setting(factor, value) for value in values)})"
    scale = ", on a log scale" if factor.log else ""
    return f"{factor.name} ({values[0]:.12g} to {setting(factor, values[-1])}{scale})"


def _layout(fit: Fit, quadratic: Quadratic) -> str:
    X = quadratic.solution_.samples.X
    varied = [column for column in np.flatnonzero(np.ptp(X, axis=0)).tolist() if column not in quadratic.indicators]
    sizes = np.abs(quadratic.coding_.encode(X)[:, varied]).round(3)
    edges = 2 * len(varied) * (len(varied) - 1)
    if not varied or any(len(factor.categories) > 2 for factor in fit.study.space.factors):
        return ""
    if set(np.flatnonzero(levels_run(X) > 2).tolist()) == set(quadratic.curvature_.columns):
        kind = "two-level design"
    elif composite_coding(X, varied):
        kind = "central composite design"
    elif np.isin(sizes, (0, 1)).all() and set(sizes.sum(axis=1)) == {0, 2} and len(np.unique(X, axis=0)) > edges:
        kind = "Box–Behnken design"
    else:
        return ""
    centre = int((sizes < 1).all(axis=1).sum())
    return f", in a {kind}" + (f" with {counted(centre, 'centre point')}" if centre else "")


def _regression(response: Response, quadratic: Quadratic, full: Quadratic) -> Iterator[str]:
    kept = quadratic.coefficients()["term"].tolist()[1:]
    yield (
        f"For {response.name}, a polynomial in the coded factors was fitted by least squares, with {_terms(quadratic)}."
    )
    if held := [full.names_[column] for column in full.linear if (column,) in full.terms_]:
        yield f"Only linear terms were considered for {series(held, ALL)}."
    removed = [term for term in full.coefficients()["term"][1:] if term not in kept]
    if response.terms == "auto":
        method = "backward elimination" if full.statistics_.residual_df else "Lenth's method"
        outcome = f"removed {series(removed, 12)}" if removed else "removed nothing"
        yield (
            f"Terms were chosen by {method} at p = {LEVEL_TO_STAY:.2f}, keeping the hierarchy, which "
            f"{outcome}; the p values do not allow for this choice."
        )
    elif response.terms is not None:
        yield "These terms were chosen by the authors, keeping the hierarchy."
    if aliases := varied_aliases(full):
        yield f"The runs could not support {counted(len(aliases), 'term')} of the full quadratic."
    if is_screen(full):
        yield "Active effects were identified by their posterior probability, after Box and Meyer."


def _terms(quadratic: Quadratic) -> str:
    products = [term for term in quadratic.terms_ if len(term) == 2]
    counts = {
        "linear term": sum(len(term) == 1 for term in quadratic.terms_) - quadratic.has_curvature,
        "square": sum(one == other for one, other in products),
        "interaction": sum(one != other for one, other in products),
    }
    parts = ["a constant", *(counted(count, noun) for noun, count in counts.items() if count)]
    return series(parts + ["one term for the curvature at the centre points"] * quadratic.has_curvature)


def _tests(fit: Fit, quadratics: list[Quadratic]) -> Iterator[str]:
    solutions = [each.solution_ for each in quadratics if each.solution_.has_error]
    if solutions:
        lack = any(np.isfinite(each.statistics_.lack_of_fit_p) for each in quadratics)
        yield (
            "Terms were tested by analysis of variance with adjusted sums of "
            f"squares{', and lack of fit against pure error' * lack}."
        )
    if any(each.residual.df > 1 for each in solutions):
        plots = ["externally studentised residuals", "leverage", "Cook's distance"]
        plots += ["the Box–Cox likelihood"] * any(map(box_cox, solutions))
        yield f"The diagnostics were {series(plots)}."


def _optimum(fit: Fit) -> Iterator[str]:
    goals = "; ".join(f"{each.name} {goal_text(each)}" for each in fit.study.responses)
    if not fit.optimiser.has_optimum:
        yield "The results did not depend on the factors more than noise would explain, so no optimum was estimated."
        return
    yield (
        f"The best recipe ({goals}) was sought within the factors' ranges, with predictions and "
        f"95% intervals from {model_text(fit)}."
    )
    if fit.model == "auto" and np.ptp(fit.runs.edge[fit.runs.used].astype(float)):
        yield "That model, unlike the regression, allowed for a shift in the plates' edge wells."
    rows = sorted({each.row for response in fit.study.measured for each in fit.evidence.suspects(response.name)})
    if rows and fit.model == "auto":
        yield (
            "That model, unlike the regression, left out "
            f"{series((fit.runs.labels[row] for row in rows), ALL)} as outlying."
        )


def _confirmation(fit: Fit) -> Iterator[str]:
    found = confirmation(fit.runs, fit.study.measured_response().name)
    if found is not None and found.reference is not None:
        rival = "the control" if found.against_control else "the best earlier recipe"
        yield (
            f"The recommended recipe ({found.best.flasks} replicates) was then compared with {rival} "
            f"({found.reference.flasks} replicates) by Welch's t interval."
        )
