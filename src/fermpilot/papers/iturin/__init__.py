"""Peng et al. (2014), Microb. Cell Fact. 13:54: its tables and figures, recomputed from its runs."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np
import pandas as pd
from scipy.special import stdtr, stdtrit

from fermpilot.models.quadratic.regressor import Quadratic
from fermpilot.models.quadratic.terms import term_columns
from fermpilot.papers.iturin import charts, printed
from fermpilot.papers.iturin.models import HIGH, LOW, RESTARTS, TYPICAL_NETWORKS, Refit, refit
from fermpilot.papers.iturin.printed import FACTORS
from fermpilot.papers.reproduction import Reproduction, Value, values_table
from fermpilot.recipe.fitting.accuracy import accuracy
from fermpilot.recipe.sensitivity import perturb
from fermpilot.recipe.uniform import discrepancy, good_lattice_points
from fermpilot.report.page import Block, Facts, Notes, Report, Section, Table
from fermpilot.search.genetic import genetic_search

LABELS = {"quadratic": "quadratic", "network": "network chosen on the test runs"}
OWN_LABELS = {"network": "network ensemble", "auto": "default model"}


@dataclass(frozen=True)
class Part:
    title: str
    values: list[Value]
    notes: list[str]
    blocks: list[Block]


def reproduce(seed: int = 0, progress: Callable[[int, int], None] | None = None) -> Reproduction:
    models = refit(seed, progress)
    steps = (_design, _regression, _network, _sensitivity, _optima, _verification, _comparison, _fair_test)
    parts = [step(models) for step in steps]
    values = [value for part in parts for value in part.values]
    report = Report(
        "Iturin A by uniform design, network and genetic algorithm, recomputed",
        [_summary({value.name: value.recomputed for value in values}), *map(_section, parts)],
        "Peng et al. (2014), Microbial Cell Factories 13:54, doi:10.1186/1475-2859-13-54. Titers are in U/mL.",
    )
    return Reproduction(values, [note for part in parts for note in part.notes], report)


def _section(part: Part) -> Section:
    # In pieces, since the page hides the end of a long table behind a scroll bar.
    tables = [Table(values_table(part.values[first : first + 21])) for first in range(0, len(part.values), 21)]
    return Section(part.title, [Notes(part.notes), *tables, *part.blocks])


def _summary(value: dict[str, float]) -> Section:
    def card(label: str, name: str, detail: str) -> tuple[str, str, str]:
        return label, f"{value[name]:.0f} U/mL", detail

    cards = [
        card("Quadratic's maximum", "quadratic: optimum titer", f"printed as {printed.OPTIMA['quadratic'][1]}"),
        ("Gain over the control", f"{value['gain over the control (%)']:.1f}%", "from the printed verification runs"),
        card("Quadratic, test RMSE", "quadratic: test RMSE", "never saw the test runs"),
        card("Best network, test RMSE", f"{LABELS['network']}: test RMSE", "chosen on the test runs: no fair test"),
        card("Typical network, test RMSE", "typical 3-7-1 network: median test RMSE", "trained alike, not chosen"),
    ]
    return Section("In short", [Facts(cards)])


def _design(models: Refit) -> Part:
    levels = good_lattice_points(10, printed.GENERATORS)
    same = np.isclose(LOW + (levels - 1) * (HIGH - LOW) / 9, models.recipes("training")).all(axis=1)
    values = [
        Value("Tables 1 and 7: runs that the lattice gives", 10, int(same.sum())),
        Value("design: squared centred L2 discrepancy", None, discrepancy((levels - 0.5) / 10)),
        Value("design: quadratic terms it can estimate, of 10", 8, len(models.quadratic.terms_)),
    ]
    both = pd.concat(models.tables.values())
    tests = Quadratic().fit(both[list(FACTORS)], both["titer"]).coefficients().set_index("term")["p"]
    dropped = [alias.term for alias in models.quadratic.aliases_]
    values += [Value(f"all 25 runs: p of {term}", None, tests[term]) for term in dropped]
    note = (
        f"The design is the lattice with generators {printed.GENERATORS} mod 11. It can't tell {' and '.join(dropped)} "
        f"from the other terms. With all 25 runs, {tests[dropped].idxmin()} has p = {tests[dropped].min():.1g}: "
        "the interactions were unseen, not absent."
    )
    return Part("The design (Tables 1 and 7)", values, [note], [])


def _regression(models: Refit) -> Part:
    quadratic, values = models.quadratic, []
    sums = quadratic.anova().set_index("source")["sequential_ss"]
    for term, *estimates in quadratic.coefficients().itertuples(index=False):
        labels = ("coefficient", "SE", "t", "p", "sequential SS")
        entries = zip(labels, printed.REGRESSION[term], [*estimates, sums.get(term, np.nan)], strict=True)
        values += [Value(f"Table 2: {term} {label}", was, now) for label, was, now in entries if was is not None]
    fit = quadratic.statistics_
    for (label, was), now in zip(printed.REGRESSION_FIT.items(), (fit.f, fit.p, fit.r2, fit.s), strict=True):
        values.append(Value(f"Table 2: model {label}", was, now))
    floor = np.sqrt(np.mean(models.tables["training"]["titer_sd"] ** 2) / printed.FLASKS)
    notes = [
        f"Table 2 is recovered, but for the sum of squares of Asn², which is {sums['Asn²']:.0f} and was misprinted.",
        f"The replicates' scatter alone puts an error of {floor:.0f} on each mean of three. The quadratic's S of "
        f"{fit.s:.0f} is below that, so its R² overstates how well it predicts.",
    ]
    return Part("The quadratic (Table 2)", [*values, Value("noise of a mean of three flasks", None, floor)], notes, [])


def _network(models: Refit) -> Part:
    label, span = LABELS["network"], np.ptp(models.titers("training"))
    values = [Value(f"{label}: hidden units", printed.HIDDEN_UNITS, int(models.chosen.units.sum()))]
    for runs, was in printed.SCALED_MSE.items():
        rmse = accuracy(models.titers(runs), models.predict("network", models.recipes(runs)))["rmse"]
        values.append(Value(f"{label}: scaled {runs} MSE", was, (rmse / span) ** 2))
    notes = [
        "The paper's weights are not published, so its network can't be rebuilt. As there, the single network here "
        f"is trained by Levenberg-Marquardt and chosen on the test runs, among {RESTARTS} starts of each size from 3 "
        "to 12. Its size, sensitivities and optimum change with the seed, and its test error is no fair measure.",
        "The printed scaled MSEs don't follow from the printed predictions under the scaling of Eq. 3.",
    ]
    search = models.search.round().rename(columns=str).rename_axis("algorithm").reset_index()
    caption = f"The lowest test RMSE of {RESTARTS} starts, by training algorithm and number of hidden units."
    return Part("The network", values, notes, [Table(search, caption)])


def _sensitivity(models: Refit) -> Part:
    study = models.study
    found = perturb(partial(models.predict, "network"), study.space, models.recipes("training"), study.seed)
    values = []
    for row in found.table.to_dict("records"):
        name, (amplitude, s, slope) = row["factor"], printed.SENSITIVITY[row["factor"]]
        values += [
            Value(f"Table 4: {name} amplitude", amplitude, row["amplitude"]),
            Value(f"Table 4: {name} S", s, row["S"]),
            Value(f"Figure 2: {name} slope at the edges", slope, row["edge_slope"]),
        ]
    same = np.isclose(found.profiles["value"], np.ravel(list(printed.CODED_VALUES.values())))
    note = (
        "Eq. 6 omits the baseline: S is the root mean square of f(mean + ε) − f(mean). S and the slopes belong to one "
        "network, so they differ from the printed ones. The amplitudes are the factors' SDs."
    )
    values.append(Value("Table 5: coded values that agree", same.size, int(same.sum())))
    return Part("Sensitivity (Tables 4 and 5, Figures 1 and 2)", values, [note], charts.sensitivity(found))


def _optima(models: Refit) -> Part:
    evolution = genetic_search(partial(models.predict, "network"), LOW, HIGH, seed=models.study.seed)
    values = []
    for model, best in {"quadratic": models.quadratic.optimum(LOW, HIGH), "network": evolution.x}.items():
        recipe, titer = printed.OPTIMA[model]
        entries = zip((*FACTORS, "titer"), (*recipe, titer), (*best, *models.predict(model, best[None])), strict=True)
        values += [Value(f"{LABELS[model]}: optimum {name}", was, now) for name, was, now in entries]
    recipe, titer = printed.OPTIMA["quadratic"]
    rounded = term_columns(np.array(recipe), models.quadratic.terms_) @ printed.EQUATION
    values.append(Value("printed equation at the printed optimum", titer, rounded))
    note = f"The printed maximum of {titer} comes from rounded coefficients, which give {rounded:.1f} there."
    return Part("The optima", values, [note], [charts.evolution(evolution)])


def _verification(models: Refit) -> Part:
    values = []
    for model, (measured, _) in printed.VERIFIED.items():
        recipe, titer = printed.OPTIMA[model]
        error, refitted = printed.VERIFICATION_ERROR[model], models.predict(model, np.array([recipe]))[0]
        values += [
            Value(f"verification: error of the printed {model} (%)", error, 100 * abs(titer / measured - 1)),
            Value(
                f"verification: error of the {LABELS[model]}, refitted (%)", None, 100 * abs(refitted / measured - 1)
            ),
        ]
    (best, best_sd), (other, other_sd) = printed.VERIFIED["network"], printed.VERIFIED["quadratic"]
    (control, control_sd), df = printed.CONTROL, 2 * printed.FLASKS - 2
    gain = 100 * (best / control - 1)
    # The SE of a ratio, to first order.
    margin = (
        stdtrit(df, 0.975) * (100 + gain) * np.hypot(best_sd / best, control_sd / control) / np.sqrt(printed.FLASKS)
    )
    p = 2 * stdtr(df, -abs(best - other) / np.hypot(best_sd, other_sd) * np.sqrt(printed.FLASKS))
    values += [
        Value("gain over the control (%)", printed.GAIN_PERCENT, gain),
        Value("verification: p of the difference between the two optima", None, p),
    ]
    note = (
        f"The gain over the control holds: {gain - margin:.0f}% to {gain + margin:.0f}% at 95% confidence, if the "
        f"control too was three flasks. The two verified recipes don't differ beyond chance (p = {p:.2f})."
    )
    flasks = [(f"{model}'s optimum", *printed.OPTIMA[model][0], *each) for model, each in printed.VERIFIED.items()]
    table = pd.DataFrame([*flasks, ("control", 0, 0, 0, *printed.CONTROL)], columns=["recipe", *FACTORS, "titer", "SD"])
    return Part("The verification runs", values, [note], [Table(table, "As printed. These are measurements.")])


def _comparison(models: Refit) -> Part:
    values = []
    for (model, runs), (rmse, r, error) in printed.COMPARISON.items():
        scores = accuracy(models.titers(runs), printed.PREDICTIONS[model, runs])
        name = f"Table 6, printed {model} predictions: {runs}"
        refitted = accuracy(models.titers(runs), models.predict(model, models.recipes(runs)))
        values += [
            Value(f"{name} RMSE", rmse, scores["rmse"]),
            Value(f"{name} MAE", None, scores["mae"]),
            Value(f"{name} r", r, scores["r"]),
            Value(f"{name} error (%)", error, scores["error_percent"]),
            Value(f"{LABELS[model]}: {runs} RMSE", rmse, refitted["rmse"]),
            Value(f"{LABELS[model]}: {runs} r", r, refitted["r"]),
            Value(f"{LABELS[model]}: {runs} error (%)", error, refitted["error_percent"]),
        ]
    notes = [
        'Table 6\'s "RMSE" is the mean absolute error on the training runs, and near it on the test runs. The true '
        "RMSEs are larger. The abstract's 273.58 and 0.093% disagree with the table's 237.58 and 0.039%.",
        "The printed predictions of the quadratic use rounded coefficients, so the refitted ones differ a little.",
    ]
    blocks = [*charts.parity(models, LABELS), *charts.predictions(models)]
    return Part("The models compared (Tables 1, 3 and 6, Figure 3)", values, notes, blocks)


def _fair_test(models: Refit) -> Part:
    recipes, titers = models.recipes("test"), models.titers("test")
    typical = np.sqrt(np.mean((models.outputs(models.typical, recipes) - titers) ** 2, axis=1))
    flat = accuracy(titers, np.full(len(titers), models.titers("training").mean()))["rmse"]
    values = [
        Value("typical 3-7-1 network: median test RMSE", None, float(np.median(typical))),
        Value("mean of the training titers: test RMSE", None, flat),
    ]
    for model, fit in models.fits.items():
        predicted = fit.predict(models.tables["test"], "run")
        inside = (predicted["titer_low"] <= titers) & (titers <= predicted["titer_high"])
        values += [
            Value(f"{OWN_LABELS[model]}: test RMSE", None, accuracy(titers, predicted["titer"])["rmse"]),
            Value(f"{OWN_LABELS[model]}: test runs inside the 95% interval, of 15", None, int(inside.sum())),
        ]
    low, high = np.percentile(typical, [5, 95])
    claimed = accuracy(titers, printed.PREDICTIONS["network", "test"])["rmse"]
    note = (
        f"Of {TYPICAL_NETWORKS} 3-7-1 networks trained alike and not chosen, nine in ten have a test RMSE from "
        f"{low:.0f} to {high:.0f}, and {np.mean(typical <= claimed):.1%} reach the paper's {claimed:.0f}. The spread "
        "depends on the starting weights, which the paper does not give. "
        "The network ensemble and the default model never see the test runs."
    )
    return Part("Without choosing on the test runs", values, [note], [charts.spread(typical, claimed)])
