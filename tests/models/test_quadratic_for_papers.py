from itertools import combinations, product

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from pydoe import bbdesign, pbdesign
from scipy import stats
from statsmodels.stats.outliers_influence import variance_inflation_factor

from fermpilot.errors import InputError
from fermpilot.models.quadratic.diagnostics import POWERS, box_cox, influence
from fermpilot.models.quadratic.regressor import Quadratic

CORNERS = np.array(list(product([-1.0, 1.0], repeat=3)))
COMPOSITE = np.vstack([CORNERS, 1.682 * np.eye(3), -1.682 * np.eye(3), np.zeros((4, 3))])
TERMS = [(), (0,), (1,), (2,), (0, 0), (1, 1), (2, 2), *combinations(range(3), 2)]


def noise(count, seed=0):
    return np.random.default_rng(seed).normal(size=count)


def ols(z, y, terms=TERMS):
    return sm.OLS(y, np.column_stack([z[:, list(term)].prod(axis=1) for term in terms])).fit()


def names(model):
    return model.coefficients().term.tolist()[1:]


@pytest.mark.parametrize("z", [COMPOSITE, COMPOSITE.clip(-1.3), bbdesign(3)], ids=["composite", "cut", "Box-Behnken"])
def test_coded_units_are_the_designs_own_and_give_the_anovas_p(z):
    y = 50 + z @ [3, 0, 1] - 2 * z[:, 1] ** 2 + noise(len(z))
    ours, theirs = Quadratic().fit(z * [2, 5, 0.1] + [10, 30, 7], y), ols(z, y)
    coded = ours.coefficients(coded=True)
    assert np.allclose(coded[["coefficient", "se", "p"]].T, [theirs.params, theirs.bse, theirs.pvalues])
    assert np.allclose(ours.anova().p[1:10], coded.p[1:])
    assert np.allclose(
        ours.variance_inflation()[1:], [variance_inflation_factor(theirs.model.exog, i) for i in range(1, 10)]
    )
    fit, s = ours.statistics_, np.sqrt(theirs.scale)
    precision = np.ptp(theirs.fittedvalues) / np.sqrt(np.mean(theirs.get_prediction().var_pred_mean))
    assert (fit.cv_percent, fit.press, fit.adequate_precision) == pytest.approx(
        (100 * s / y.mean(), theirs.get_influence().ess_press, precision)
    )
    _, low, high = theirs.t_test(theirs.model.exog[0] - theirs.model.exog[-1]).summary_frame().iloc[0, [0, 4, 5]]
    ours.noise_ = type(ours.noise_)(theirs.scale, 0.0, 1.0, theirs.df_resid)  # without the allowance for lack of fit
    assert ours.difference(*(z[[0, -1]] * [2, 5, 0.1] + [10, 30, 7])) == pytest.approx((low, high))


def test_a_factors_categories_are_tested_together():
    X, y = np.column_stack([np.arange(12) % 3 == 1, np.arange(12) % 3 == 2]), noise(12)
    row = Quadratic(["lid=cap", "lid=foil"], [0, 1]).fit(X, y).anova().iloc[1]
    assert (row.source, row.df, row.p) == ("lid", 2, pytest.approx(stats.f_oneway(y[::3], y[1::3], y[2::3]).pvalue))


def test_a_peak_between_the_factorial_and_the_axial_runs_is_inside():
    assert Quadratic().fit(COMPOSITE, -np.sum((COMPOSITE - [1.4, 0, 0]) ** 2, axis=1)).stationary_point().inside


def test_influence_matches_statsmodels_with_weights():
    y, weights = noise(18), np.arange(18) % 3 + 1.0
    ours = influence(Quadratic().fit(COMPOSITE, y, weights).solution_)
    theirs = sm.OLS(y * weights**0.5, ols(COMPOSITE, y).model.exog * weights[:, None] ** 0.5).fit().get_influence()
    expected = [theirs.resid_studentized_external, theirs.hat_matrix_diag, theirs.cooks_distance[0]]
    assert np.allclose(ours[["studentised residual", "leverage", "Cook's distance"]].T, expected)


def test_a_fit_without_error_has_no_diagnostics():
    exact = Quadratic().fit(COMPOSITE, 9 + COMPOSITE @ [0.1, 0.2, 0.3]).solution_
    assert influence(exact)["studentised residual"].isna().all()
    assert box_cox(exact) is None


def test_box_cox_follows_the_likelihood_and_finds_the_logarithm():
    y = np.exp(3 + COMPOSITE @ [1, 0.5, -0.7] + 0.05 * noise(18))
    found = box_cox(Quadratic().fit(COMPOSITE, y).solution_)
    likelihood = [ols(COMPOSITE, stats.boxcox(y, power)).llf + (power - 1) * np.log(y).sum() for power in POWERS[::50]]
    assert np.ptp(likelihood + 9 * np.log(found.sums[::50])) < 1e-6
    assert found.interval[0] <= 0 <= found.interval[1] < 0.5
    assert box_cox(Quadratic().fit(COMPOSITE, y - y.min()).solution_) is None


@pytest.mark.parametrize("seed", range(5))
def test_elimination_equals_refitting_at_each_step(seed):
    z = np.vstack([CORNERS, np.random.default_rng(seed).uniform(-1, 1, (10, 3))])
    y, terms = 4 * z[:, 0] * z[:, 2] + noise(18, seed), TERMS.copy()
    while True:
        p = dict(zip(terms, ols(z, y, terms).pvalues, strict=True))
        free = [term for term in terms[1:] if len(term) == 2 or sum(term[0] in other for other in terms) == 1]
        if p[weakest := max(free, key=p.get)] <= 0.1:
            break
        terms.remove(weakest)
    model = Quadratic(terms="auto").fit(z, y)
    assert model.terms_ == terms
    assert {"x1", "x3", "x1×x3"} <= set(names(model))
    assert np.allclose(model.predict(z), ols(z, y, terms).fittedvalues)


def test_named_terms_bring_their_parents_and_may_displace_others():
    X = pd.DataFrame(pbdesign(11), columns=[*"abcdefghij", "yeast extract"])
    model = Quadratic(terms=["yeast extract * b"]).fit(X, 5 * X.b * X["yeast extract"] + noise(12))
    assert names(model) == ["b", "yeast extract", "b×yeast extract"]
    assert model.statistics_.residual_df == 8


@pytest.mark.parametrize(("terms", "message"), [(["x9"], "no term 'x9'"), (["x1^2"], "can't tell x1²"), ("x1", "list")])
def test_terms_that_cannot_be_fitted_are_refused(terms, message):
    with pytest.raises(InputError, match=message):
        Quadratic(terms=terms).fit(CORNERS, noise(8))


def test_a_saturated_screen_is_reduced_by_lenths_method():
    X = pbdesign(11)
    assert names(Quadratic(terms="auto").fit(X, X @ [9, 1, -1, -8, 1, 1, -1, 1, 0.5, 1, 1])) == ["x1", "x4"]


@pytest.mark.parametrize("factors", [2, 7, 11])
@pytest.mark.parametrize("centre", [0, -1 / 3])
def test_centre_points_give_one_term_for_curvature(factors, centre):
    X = np.vstack([pbdesign(11)[:, :factors], np.full((3, factors), centre)])
    is_centre = np.arange(15) >= 12
    y = 120 * X[:, 0] + 300 * is_centre + 10 * noise(15)
    model = Quadratic().fit(X, y)
    interaction = [X[:, 0] * X[:, 1]] if factors == 2 else []
    theirs = sm.OLS(y, np.column_stack([np.ones(15), X, is_centre, *interaction])).fit()
    assert names(model)[factors] == "Curvature"
    assert np.allclose(model.coefficients(coded=True)[["coefficient", "p"]].T, [theirs.params, theirs.pvalues])
    if factors == 11:  # only the centre points have residuals, and they can't choose a power
        assert box_cox(Quadratic().fit(X, y + 500).solution_).interval == (-3, 3)
    best = model.optimum(-np.ones(factors), np.ones(factors))
    assert model.predict([best])[0] >= model.predict((best + 0.01 * noise((50, factors))).clip(-1, 1)).max() - 1e-9


def test_each_alias_names_its_partner():
    X = pd.DataFrame(np.column_stack([CORNERS, CORNERS.prod(axis=1)]), columns=list("ABCD"))
    assert {"A×B with C×D", "A² with Constant"} <= set(map(str, Quadratic().fit(X, noise(8)).aliases_))
    assert "A×B with D" in map(str, Quadratic().fit(X.assign(D=-X.A * X.B), noise(8)).aliases_)
    blocked = Quadratic().fit(X[["A", "B", "C"]], noise(8), blocks=X.A * X.C)
    assert "A×C with Blocks" in map(str, blocked.aliases_)
    assert str(Quadratic().fit(pbdesign(11), noise(12)).aliases_[-1]).startswith("x10×x11 partly with x1, x2")
