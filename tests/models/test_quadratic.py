from importlib.resources import files
from itertools import product

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from hypothesis import given, settings
from hypothesis import strategies as st
from statsmodels.stats.anova import anova_lm

from fermpilot.errors import InputError
from fermpilot.models.quadratic.regressor import Quadratic
from fermpilot.models.quadratic.surface import _best_of_climbs, box_maximum

FACTORS = ["Asn", "Glu", "Pro"]
DESIGN = pd.read_csv(files("fermpilot") / "data/iturin/design_runs.csv")
UNSEEN = pd.read_csv(files("fermpilot") / "data/iturin/test_runs.csv")
GRID = np.array(list(product([-1.0, 0.0, 1.0], repeat=2)))


@pytest.fixture(scope="module")
def iturin():
    return Quadratic().fit(DESIGN[FACTORS], DESIGN.titer)


def test_the_papers_table_2(iturin):
    table = iturin.coefficients()
    assert table.term.tolist() == ["Constant", "Asn", "Glu", "Pro", "Asn²", "Glu²", "Pro²", "Asn×Pro"]
    coefficients = [-4864.376, 59.97137, 87.57391, 21.81373, -0.2261442, -0.150125, -0.0751864, 0.00113499]
    errors = [1001.72, 4.91048, 8.63167, 5.45440, 0.0141633, 0.0148663, 0.0151956, 0.0284283]
    assert table.coefficient.tolist() == pytest.approx(coefficients, rel=1e-5)
    assert table.se.tolist() == pytest.approx(errors, rel=1e-5)
    assert table.p.tolist() == pytest.approx(
        [0.03989, 0.00664, 0.00958, 0.05721, 0.0039, 0.00966, 0.0385, 0.9718], 2e-3
    )
    sums = [642299.0, 6239.5, 298991.0, 656707.7, 1445754.2, 111228.6, 6.8]
    assert iturin.anova().sequential_ss[1:8].tolist() == pytest.approx(sums, abs=0.06)
    fit = iturin.statistics_
    assert (fit.f, fit.p, fit.r2, fit.s) == pytest.approx((105.547, 0.009417, 0.99730, 65.4117), rel=1e-4)


def test_the_papers_optimum(iturin):
    peak = iturin.stationary_point()
    assert (peak.kind, peak.inside, peak.value) == ("maximum", True, pytest.approx(13487.06, abs=0.01))
    assert peak.x == pytest.approx([132.962, 291.670, 146.068], abs=1e-3)
    assert iturin.optimum([50, 200, 50], [185, 380, 185]) == pytest.approx(peak.x)


@pytest.mark.parametrize(("scale", "offset"), [(1e-3, 0), ([1e6, 1e-6, 1], 0), (1, 1e6)])
def test_aliases_and_intervals_do_not_depend_on_units(iturin, scale, offset):
    other = Quadratic().fit(DESIGN[FACTORS] * scale + offset, DESIGN.titer)
    assert [alias.term for alias in other.aliases_] == ["Asn×Glu", "Glu×Pro"]
    assert other.aliases_ == iturin.aliases_
    assert np.allclose(other.interval(UNSEEN[FACTORS] * scale + offset), iturin.interval(UNSEEN[FACTORS]))


def test_pipetting_errors_do_not_pass_for_information():
    pipetted = DESIGN[FACTORS] + np.random.default_rng(0).normal(0, 0.1, (10, 3))
    assert [alias.term for alias in Quadratic().fit(pipetted, DESIGN.titer).aliases_] == ["Asn×Glu", "Glu×Pro"]


def test_two_more_runs_separate_the_aliased_terms(iturin):
    picked = iturin.separating_runs(UNSEEN[FACTORS])
    both = pd.concat([DESIGN, UNSEEN.iloc[picked]])
    assert len(picked) == 2
    assert Quadratic().fit(both[FACTORS], both.titer).aliases_ == []
    assert iturin.inseparable(UNSEEN[FACTORS]) == []


def test_no_run_separates_a_mixtures_last_component():
    rng = np.random.default_rng(0)
    X, candidates = 100 * rng.dirichlet([1, 1, 1], 12), 100 * rng.dirichlet([1, 1, 1], 200)
    model = Quadratic().fit(X, X[:, 0] * X[:, 2])
    assert model.inseparable(candidates) == [alias.term for alias in model.aliases_] == ["x3", "x3²", "x1×x3", "x2×x3"]
    assert len(model.separating_runs(candidates)) == 0
    assert model.predict(candidates) == pytest.approx(candidates[:, 0] * candidates[:, 2], abs=1e-6)


@given(seed=st.integers(0, 10_000))
@settings(max_examples=4, deadline=None)
def test_weights_blocks_and_anova_match_statsmodels(seed):
    rng = np.random.default_rng(seed)
    data = pd.DataFrame({"a": rng.permutation(np.linspace(-1, 1, 20)), "b": rng.permutation(np.linspace(-1, 1, 20))})
    data = data.assign(block=np.arange(20) % 3, w=rng.integers(1, 4, 20), y=rng.normal(size=20) + 3 * data.a**2)
    ours = Quadratic().fit(data[["a", "b"]], data.y, sample_weight=data.w, blocks=data.block)
    terms = ["1", "C(block)", "a", "b", "I(a**2)", "I(b**2)", "I(a*b)"]
    theirs = smf.wls("y ~ " + " + ".join(terms), data, weights=data.w).fit()

    expected = np.column_stack([theirs.params, theirs.bse, theirs.tvalues, theirs.pvalues])[[0, 3, 4, 5, 6, 7]]
    assert np.allclose(ours.coefficients().iloc[:, 1:], expected)
    assert list(ours.block_effects_.values()) == pytest.approx([0, *theirs.params.iloc[1:3]])
    nested = [smf.wls("y ~ " + " + ".join(terms[:count]), data, weights=data.w).fit().ssr for count in range(1, 8)]
    assert np.allclose(ours.anova().sequential_ss[1:7], -np.diff(nested))
    assert np.allclose(ours.anova()[["adjusted_ss", "p"]][1:7], anova_lm(theirs, typ=3)[["sum_sq", "PR(>F)"]][1:7])
    fit = ours.statistics_
    assert (fit.r2, fit.adjusted_r2, fit.f) == pytest.approx((theirs.rsquared, theirs.rsquared_adj, theirs.fvalue))
    new = data.assign(block=0)
    limits = theirs.get_prediction(new, weights=np.ones(20)).summary_frame()
    assert np.allclose(ours.interval(new[["a", "b"]]), limits[["mean_ci_lower", "mean_ci_upper"]].T)
    assert np.allclose(ours.interval(new[["a", "b"]], "run"), limits[["obs_ci_lower", "obs_ci_upper"]].T)


def test_lack_of_fit_and_predicted_r2_match_statsmodels():
    data = pd.DataFrame(np.tile(GRID, (2, 1)), columns=["a", "b"]).assign(y=np.random.default_rng(1).normal(size=18))
    fit = Quadratic().fit(data[["a", "b"]], data.y).statistics_
    theirs = smf.ols("y ~ a * b + I(a**2) + I(b**2)", data).fit()
    f, p, _ = smf.ols("y ~ C(a) * C(b)", data).fit().compare_f_test(theirs)
    assert (fit.lack_of_fit_f, fit.lack_of_fit_p) == pytest.approx((f, p))
    assert fit.predicted_r2 == pytest.approx(1 - theirs.get_influence().ess_press / theirs.centered_tss)


def test_means_with_sd_and_n_equal_the_separate_rows():
    values = np.random.default_rng(2).normal(size=(9, 3)) + GRID[:, :1] ** 2 * GRID[:, 1:]
    rows = Quadratic().fit(np.repeat(GRID, 3, axis=0), values.ravel())
    means = Quadratic().fit(GRID, values.mean(axis=1), np.full(9, 3), replicate_sd=values.std(axis=1, ddof=1))
    pd.testing.assert_frame_equal(rows.anova(), means.anova())
    assert rows.statistics_.predicted_r2 == pytest.approx(means.statistics_.predicted_r2)
    assert np.allclose(rows.interval(GRID / 2, "run"), means.interval(GRID / 2, "run"))


def test_replicates_set_a_floor_under_the_noise():
    model = Quadratic().fit(DESIGN[FACTORS], DESIGN.titer, DESIGN.titer_n, replicate_sd=DESIGN.titer_sd)
    assert model.noise_.run == pytest.approx(np.mean(DESIGN.titer_sd**2))


@pytest.mark.parametrize("runs", [7, 10, 11, 12, 20, "aliased"])
def test_intervals_hold_on_designs_with_little_or_nothing_to_spare(runs):
    rng, held = np.random.default_rng(3), []
    for _ in range(60):
        slope, curvature = rng.normal(size=3), rng.normal(size=(3, 3)) / 2
        lattice = ((DESIGN[FACTORS] - [117.5, 290, 117.5]) / [67.5, 90, 67.5]).to_numpy()
        X = np.vstack([lattice if runs == "aliased" else rng.uniform(-1, 1, (runs, 3)), rng.uniform(-1, 1, (20, 3))])
        truth = X @ slope + (X @ curvature * X).sum(axis=1)
        low, high = Quadratic().fit(X[:-20], truth[:-20] + rng.normal(0, 0.3, len(X) - 20)).interval(X[-20:])
        held.append(np.mean((low <= truth[-20:]) & (truth[-20:] <= high)))
    assert 0.9 <= np.mean(held) < 0.999


def test_a_screen_keeps_its_residual_instead_of_a_few_arbitrary_interactions():
    from pydoe import pbdesign

    X = pbdesign(11)[:, :7]
    model = Quadratic().fit(X, np.random.default_rng(0).normal(size=12))
    assert len(model.terms_) == 8
    assert model.statistics_.residual_df == 4


def test_a_factor_shared_within_blocks_keeps_its_effect():
    X = np.column_stack([np.tile([0, 1, 2], 3), np.repeat([25, 30, 35], 3)])
    model = Quadratic(names=["sugar", "heat"]).fit(X, X @ [1, 2], blocks=np.repeat(["a", "b", "c"], 3))
    assert model.predict(X) == pytest.approx(X @ [1, 2])
    assert (model.aliases_[-1].term, model.aliases_[-1].partners) == ("Blocks", ("heat",))


def test_categories_only_shift_the_surface():
    X = np.column_stack([np.tile(np.arange(4), 2), np.repeat([0, 1], 4)])
    model = Quadratic(indicators=[1]).fit(X, 5 * X[:, 1] - (X[:, 0] - 1.2) ** 2)
    assert (model.coefficients().term.tolist(), model.aliases_) == (["Constant", "x1", "x2", "x1²"], [])
    assert model.optimum([0, 0], [3, 1]) == pytest.approx([1.2, 1])


@pytest.mark.parametrize(
    ("squares", "kind"),
    [([-1, -2], "maximum"), ([1, 2], "minimum"), ([1, -2], "saddle"), ([-1, 0], "ridge"), ([0, 0], "plane")],
)
def test_the_stationary_point_is_classified(squares, kind):
    assert Quadratic().fit(GRID, GRID**2 @ squares + GRID[:, 1]).stationary_point().kind == kind


def test_a_constant_response_has_no_effects_and_no_tests():
    model = Quadratic().fit(GRID, np.full(9, 0.1))
    assert (model.coefficients().coefficient[1:] == 0).all()
    assert np.isnan(model.statistics_.p)
    assert model.stationary_point().kind == "plane"


@given(seed=st.integers(0, 10_000), maximise=st.booleans())
@settings(max_examples=25, deadline=None)
def test_no_point_of_a_fine_grid_beats_the_optimum(seed, maximise):
    rng = np.random.default_rng(seed)
    model = Quadratic().fit(rng.uniform(0, 10, (14, 3)), rng.normal(size=14))
    low, high = np.sort(rng.uniform(0, 10, (2, 3)), axis=0)
    best, sign = model.optimum(low, high, maximise), 1 if maximise else -1
    grid = np.stack(np.meshgrid(*np.linspace(low, high, 21).T), axis=-1).reshape(-1, 3)
    assert ((low <= best) & (best <= high)).all()
    assert sign * model.predict([best])[0] >= (sign * model.predict(grid)).max() - 1e-9


@pytest.mark.parametrize("seed", range(3))
def test_the_search_for_many_factors_agrees_with_the_exact_one(seed):
    rng = np.random.default_rng(seed)
    gradient, half = rng.normal(size=8), rng.normal(size=(8, 8)) - np.eye(8)
    assert _best_of_climbs(gradient, half + half.T) == pytest.approx(box_maximum(gradient, half + half.T), abs=1e-6)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"sample_weight": [-1] * 9}, "got -1"),
        ({"sample_weight": [0] * 9}, "zero"),
        ({"blocks": [1, 2]}, "each of the 9 rows"),
        ({"replicate_sd": [np.inf] * 9}, "got inf"),
    ],
)
def test_bad_columns_are_refused(options, message):
    with pytest.raises(InputError, match=message):
        Quadratic().fit(GRID, GRID[:, 0], **options)
