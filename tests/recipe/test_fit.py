"""The library on simulated studies whose truth is known, and on the iturin runs."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy.stats import linregress

import fermpilot as fp
from fermpilot.recipe.runs.roles import guess_study

ITURIN = pd.read_csv(Path(fp.__file__).parent / "data" / "iturin" / "design_runs.csv")
NAMES = ["Asn", "Glu", "Pro"]
ITURIN_STUDY = fp.Study(
    [fp.Factor("Asn", 50, 185), fp.Factor("Glu", 200, 380), fp.Factor("Pro", 50, 185)], [fp.Response("titer")]
)
Y = fp.Response("y")
SQUARE = fp.Study([fp.Factor("a", 0, 10), fp.Factor("b", 0, 10)], [Y])


def dome(runs):
    return 100 - (runs.a - 6) ** 2 - 0.7 * (runs.b - 4) ** 2


def simulate(study, truth, count=16, noise=0.5, seed=0):
    rng = np.random.default_rng(seed)
    runs = study.space.to_frame(study.space.sample(count, rng))
    return runs.assign(y=truth(runs) + noise * rng.standard_normal(count))


def proposals(fit, count=4):
    return pd.concat([fit.best(), fit.suggest(count)], ignore_index=True)


@pytest.fixture(scope="module")
def iturin():
    return ITURIN_STUDY.fit(ITURIN)


@pytest.fixture(scope="module")
def square():
    return SQUARE.fit(simulate(SQUARE, dome))


def test_the_quadratic_gives_the_papers_optimum_in_any_unit():
    best = ITURIN_STUDY.fit(ITURIN, "quadratic").best().iloc[0]
    assert best[[*NAMES, "titer"]].tolist() == pytest.approx([132.96, 291.67, 146.07, 13487.06], abs=0.005)
    grams = fp.Study(
        [fp.Factor(f.name, f.low / 1e3, f.high / 1e3) for f in ITURIN_STUDY.factors], [fp.Response("titer")]
    )
    in_grams = grams.fit(ITURIN.assign(**ITURIN[NAMES] / 1e3), "quadratic").best().iloc[0]
    assert in_grams.tolist() == pytest.approx((best / [1e3, 1e3, 1e3, 1, 1, 1]).tolist())


@pytest.mark.parametrize("model", ["auto", "quadratic", "network", "lssvm"])
def test_every_model_keeps_to_steps_limits_and_categories(model):
    factors = [*(fp.Factor(name, 1, 10, step=1) for name in "abc"), fp.Factor("salt", categories=["Na", "K"])]
    study = fp.Study(factors, [Y], [fp.Limit(dict.fromkeys("abc", 1), high=10)])
    runs = simulate(
        study, lambda r: 50 - (r.a - 3.5) ** 2 - (r.b - 3.5) ** 2 - (r.c - 2.5) ** 2 + 8 * (r.salt == "K"), count=24
    )
    fit = study.fit(runs, model)
    rows = proposals(fit)
    assert list(rows) == ["a", "b", "c", "salt", "y", "y_low", "y_high"] and len(rows) == 5
    assert (rows[list("abc")].sum(axis=1) <= 10).all() and (rows[list("abc")] % 1 == 0).all(axis=None)
    assert rows.salt[0] == "K" and rows.loc[0, list("abc")].tolist() == pytest.approx([3.5, 3.5, 2.5], abs=1.5)
    assert not pd.concat([runs.drop_duplicates(study.space.names), rows[1:]]).duplicated(study.space.names).any()
    pd.testing.assert_frame_equal(fit.predict(rows), rows)


def test_the_best_recipe_is_the_maximum_of_the_prediction_and_near_the_truth(square):
    best = square.best().iloc[0]
    grid = np.stack(np.meshgrid(*[np.linspace(0, 10, 41)] * 2), axis=-1).reshape(-1, 2)
    assert best.y >= square.optimiser.surface().mean(grid).max() - 1e-3
    assert [best.a, best.b] == pytest.approx([6, 4], abs=0.3)
    assert best.y_low < dome(best) < best.y_high < best.y_low + 3
    gain = square.optimiser.gain()
    assert gain.row == square.runs.table.y.idxmax()
    assert gain.low < dome(best) - dome(square.runs.table.loc[gain.row]) < gain.high
    assert 0.25 < square.evidence.run_sd(square.optimiser.best) < 1


def test_intervals_widen_for_a_new_flask_and_beyond_the_range(square):
    recipes = pd.DataFrame({"a": [5, 25], "b": 5}, index=["in", "out"])
    mean, run = (square.predict(recipes, kind).eval("y_high - y_low") for kind in ("mean", "run"))
    assert mean["in"] < run["in"] < mean["out"]
    with pytest.raises(fp.InputError, match="'flask'"):
        square.predict(recipes, "flask")


def test_the_same_input_gives_the_same_output_in_any_order_of_calls_or_rows(iturin):
    again = ITURIN_STUDY.fit(ITURIN[::-1])
    pd.testing.assert_frame_equal(again.suggest(4), iturin.suggest(4))
    pd.testing.assert_frame_equal(again.best(), iturin.best())


def test_a_round_is_spread_out_while_the_model_is_unsure(iturin):
    unit = ITURIN_STUDY.space.to_unit(iturin.suggest(4)[NAMES].to_numpy())
    assert np.linalg.norm(unit[:, None] - unit, axis=2)[np.triu_indices(4, 1)].mean() > 0.25


def test_another_round_is_worth_more_after_few_runs_than_after_many():
    few, many = (SQUARE.fit(simulate(SQUARE, dome, count)).optimiser.expected_gain() for count in (5, 30))
    assert few > 10 * many >= 0


def test_an_inert_factor_has_no_relevance():
    study = fp.Study([fp.Factor(name, 0, 10) for name in "abc"], [Y])
    shares = study.fit(simulate(study, lambda r: 2 * r.a + r.b, count=20)).optimiser.relevance()
    assert shares.tolist() == pytest.approx([0.8, 0.2, 0], abs=0.1) and shares.c < 0.01


def test_an_optimum_on_a_bound_is_valid_input():
    study = fp.Study([fp.Factor("a", 0.1, 1 / 3), fp.Factor("b", 0.003, 7.77777, log=True)], [Y])
    runs = simulate(study, lambda r: 30 * r.a - np.log(r.b), noise=0.1)
    best = study.fit(runs).best()
    assert [best.a[0], best.b[0]] == [1 / 3, 0.003]
    assert not len(study.fit(pd.concat([runs, best[["a", "b", "y"]]])).runs.outside)


def test_repeats_come_only_when_the_grid_runs_out_and_are_labelled():
    study = fp.Study([fp.Factor(name, 1, 4, step=1) for name in "ab"], [Y])
    runs = simulate(study, dome, count=10).drop_duplicates(["a", "b"])
    rows, unseen = study.fit(runs).suggest(14), 16 - len(runs)
    assert rows.note.tolist() == [""] * unseen + ["replicate"] * (14 - unseen)
    assert np.isfinite(study.fit(pd.concat([runs, rows.assign(y=dome(rows))])[["a", "b", "y"]]).best().y[0])


def test_planned_runs_are_not_suggested_again(iturin):
    planned = iturin.suggest(4)[NAMES]
    later = ITURIN_STUDY.fit(pd.concat([ITURIN, planned])).suggest(4)[NAMES]
    assert ITURIN_STUDY.space.gaps(later.to_numpy(), planned.to_numpy()).max(axis=2).min() > 0.02


@pytest.mark.parametrize("failure", [0, "<LOD", "<0.5"])
def test_no_growth_is_a_result_to_steer_away_from(failure):
    runs = simulate(SQUARE, lambda r: 100 + 2 * r.a - 0.3 * (r.b - 4) ** 2, count=20)
    fit = SQUARE.fit(runs.assign(y=runs.y.astype(object).where(runs.a < 7, failure)))
    assert not fit.evidence.suspects() and fit.predict(runs[runs.a > 8]).y.max() < 50
    assert 4 < fit.best().a[0] < 7 and (fit.suggest(4).a < 7.5).all()


def test_a_lone_failure_is_not_taken_for_a_slip():
    fit = ITURIN_STUDY.fit(ITURIN.assign(titer=ITURIN.titer.where(ITURIN.index != 5, 0)))
    assert not fit.evidence.suspects()
    failed = ITURIN.loc[[5], NAMES].to_numpy(float)
    assert ITURIN_STUDY.space.gaps(proposals(fit)[NAMES].to_numpy(), failed).max(axis=2).min() > 0.15


@pytest.mark.parametrize(("rows", "times"), [([1], 10), ([6], 10), ([3], 0.1), ([2, 8], 10)])
def test_a_slipped_digit_is_suspect_and_does_not_move_the_best_recipe(iturin, rows, times):
    runs = ITURIN.copy()
    runs.loc[rows, "titer"] *= times
    fit = ITURIN_STUDY.fit(runs)
    assert [suspect.row for suspect in fit.evidence.suspects()] == rows and fit.evidence.ranked_rows[0] == 5
    assert ITURIN_STUDY.space.gaps(fit.best()[NAMES].to_numpy(), iturin.best()[NAMES].to_numpy()).max() < 0.2
    assert fit.best().titer[0] == pytest.approx(iturin.best().titer[0], rel=0.03)


def test_a_suspect_is_repeated_and_believed_if_it_comes_again():
    runs = ITURIN.copy()
    runs.loc[1, "titer"] *= 10
    repeat = ITURIN_STUDY.fit(runs).suggest(4).iloc[0]
    assert repeat[NAMES].tolist() == [65, 380, 80] and repeat.note == "repeat of suspect row 2"
    confirmed = ITURIN_STUDY.fit(pd.concat([runs, runs.loc[[1]].assign(titer=108_000)]))
    assert not confirmed.evidence.suspects() and confirmed.best().titer[0] > 80_000
    refuted = ITURIN_STUDY.fit(pd.concat([runs, ITURIN.loc[[1]]]))
    assert [suspect.row for suspect in refuted.evidence.suspects()] == [1]


def test_replicates_as_rows_or_as_mean_sd_and_n_are_the_same():
    means = simulate(SQUARE, dome, count=9)
    rows = means.loc[means.index.repeat(5)].reset_index(drop=True)
    rows["y"] += np.random.default_rng(1).normal(0, 2, len(rows))
    summary = rows.groupby(["a", "b"], as_index=False).y.agg(y="mean", y_sd="std", y_n="size")
    pd.testing.assert_frame_equal(SQUARE.fit(rows).best(), SQUARE.fit(summary).best(), rtol=1e-3)


def test_replicates_side_by_side_are_the_same_as_rows(cli):
    wide = simulate(SQUARE, dome, count=9)
    names = [f"y rep {number} (g/L)" for number in (1, 2, 3)]
    wide[names] = wide.pop("y").to_numpy()[:, None] + np.random.default_rng(1).normal(0, 1, (9, 3))
    wide.loc[2, names[0]] *= 10
    wide.loc[4, names[1]] = np.nan
    fit = SQUARE.fit(wide)
    long = wide.melt(["a", "b"], value_name="y").dropna()
    pd.testing.assert_frame_equal(fit.best(), SQUARE.fit(long).best(), rtol=1e-3)
    assert [(suspect.row, suspect.value) for suspect in fit.evidence.suspects()] == [(2, wide.loc[2, names[0]])]
    assert fit.evidence.is_suspect(SQUARE.response()).sum() == 1
    wide.to_csv("runs.csv", index=False)
    assert list(cli("optimize", "runs.csv", "--json").json["best"]) == list(fit.best())


def test_numbered_columns_that_differ_are_not_guessed_to_be_replicates():
    runs = simulate(SQUARE, dome).rename(columns={"a": "x1", "b": "x2", "y": "y2"})
    runs.insert(2, "y1", runs.y2 / 50)
    assert guess_study(runs).response().name == "y2"


@pytest.mark.parametrize("shift", [20, 500])
def test_a_shift_between_rounds_is_estimated_and_removed(shift):
    first, second = simulate(SQUARE, dome), simulate(SQUARE, dome, count=4, seed=1)
    second = pd.concat([second, first[:1]])
    fit = SQUARE.fit(pd.concat([first.assign(round=1), second.assign(round=2, y=second.y + shift)]))
    found, best = fit.evidence.shifts().iloc[0], fit.best().iloc[0]
    assert found["block"] == "round 2" and found["shift"] == pytest.approx(shift, abs=2) and not fit.evidence.suspects()
    assert [best.a, best.b, best.y] == pytest.approx([6, 4, 100], abs=1)


def test_a_shared_factor_has_one_value_in_a_round():
    study = fp.Study([fp.Factor("a", 0, 10, step=1, shared=True), fp.Factor("b", 0, 10)], [Y])
    rows = study.fit(simulate(study, dome, count=8)).suggest(4)
    assert rows.a.nunique() == 1 and rows.b.nunique() == 4


def test_a_mixture_always_sums_to_100():
    study = fp.Study([fp.Factor(name, 0, 100) for name in "abcd"], [Y], [fp.Limit(dict.fromkeys("abcd", 1), 100, 100)])
    rows = proposals(study.fit(simulate(study, lambda r: 90 - ((r.a - 40) ** 2 + (r.b - 30) ** 2 + r.c**2) / 50, 20)))
    assert rows[list("abcd")].sum(axis=1).tolist() == pytest.approx([100] * 5, abs=1e-9)
    assert rows.loc[0, list("abcd")].tolist() == pytest.approx([40, 30, 0, 30], abs=8)


def test_actual_values_outside_the_range_are_used_but_not_proposed():
    wide = fp.Study([fp.Factor("a", 0, 20), fp.Factor("b", 0, 10)], [Y])
    fit = SQUARE.fit(simulate(wide, lambda r: 3 * r.a - (r.b - 4) ** 2))
    assert fit.predict(pd.DataFrame({"a": [18], "b": [4]})).y[0] == pytest.approx(54, abs=2)
    assert proposals(fit).a.max() == 10


@pytest.mark.parametrize(("model", "noise"), [("auto", 1), ("auto", 0), ("quadratic", 1), ("quadratic", 0)])
def test_no_optimum_is_invented_from_noise_or_equal_results(model, noise):
    runs = simulate(SQUARE, lambda r: 0 * r.a + 7, noise=noise)
    fit = SQUARE.fit(runs, model)
    assert not fit.evidence.learned() and fit.optimiser.gain().value == 0
    assert fit.best().loc[0, ["a", "b"]].tolist() == runs.loc[runs.y.idxmax(), ["a", "b"]].tolist()
    assert not fit.suggest(4).duplicated(["a", "b"]).any()


def test_minimising_and_hitting_a_target():
    runs = simulate(SQUARE, lambda r: 200 - dome(r))
    lowest = fp.Study(SQUARE.factors, [fp.Response("y", goal="min")]).fit(runs).best().iloc[0]
    assert [lowest.a, lowest.b] == pytest.approx([6, 4], abs=0.3)
    aimed = proposals(fp.Study(SQUARE.factors, [fp.Response("y", goal="target", target=112)]).fit(runs))
    assert (200 - dome(aimed)).tolist() == pytest.approx([112] * 5, abs=2)


def test_several_responses_with_bounds_and_their_trade_off():
    runs = simulate(SQUARE, dome, count=20).assign(pH=lambda r: 6 - r.a / 2, cost=lambda r: r.b)
    responses = [Y, fp.Response("pH", goal="within", low=4)]
    fit = fp.Study(SQUARE.factors, responses).fit(runs)
    rows = proposals(fit)
    assert 3.8 < rows.a[0] <= 4 and rows.b[0] == pytest.approx(4, abs=0.4) and (rows.a < 4.2).all()
    assert fit.optimiser.chance_within(np.array([[3.0, 5], [5, 5]])) == pytest.approx([1, 0], abs=0.01)
    assert fit.runs.table.pH[fit.evidence.ranked_rows[0]] >= 4
    front = fit.front()
    assert len(front) > 10 and front.pH.is_monotonic_decreasing and front.a.max() < 6.5

    cheap = fp.Study(SQUARE.factors, [Y, fp.Response("cost", goal="min", weight=0.5)]).fit(runs).best().iloc[0]
    price = 0.5 * np.ptp(runs.y) / np.ptp(runs.cost)
    assert cheap.b == pytest.approx(4 - price / 1.4, abs=0.4)


def test_a_bound_out_of_reach_is_approached():
    study = fp.Study(SQUARE.factors, [Y, fp.Response("pH", goal="within", low=100)])
    assert study.fit(simulate(SQUARE, dome).assign(pH=lambda r: r.b)).best().b[0] == 10


def test_knowing_that_knots_are_neighbours_predicts_a_profile_better():
    profile = fp.Profile("feed", dict.fromkeys(range(0, 80, 10), (0, 10)))
    linked, loose = fp.Study([profile], [Y]), fp.Study(profile.factors, [Y])

    def truth(runs):
        return runs.iloc[:, :8] @ np.cos(np.arange(8) / 3)

    unseen = simulate(linked, truth, count=100, noise=0, seed=9)
    errors = [
        np.mean([(study.fit(simulate(study, truth, 8, seed=s)).predict(unseen).y - unseen.y).std() for s in range(3)])
        for study in (linked, loose)
    ]
    assert errors[0] < 0.8 * errors[1]


@pytest.mark.parametrize("count", [0, 2.5, 101, "4"])
def test_a_wrong_number_of_suggestions_is_refused(square, count):
    with pytest.raises(fp.InputError, match=repr(count)):
        square.suggest(count)


@pytest.mark.parametrize("seed", range(4))
def test_one_plain_slope_among_idle_factors_counts_as_learned(seed):
    rng = np.random.default_rng(seed)
    x, noise = rng.random((14, 4)), rng.normal(size=14)
    slope = (x[:, 0] - x[:, 0].mean()) / x[:, 0].std()
    noise -= np.polyval(np.polyfit(slope, noise, 1), slope)
    table = pd.DataFrame(x, columns=list("abcd")).assign(y=50 + 1.5 * slope + noise / noise.std())
    assert 4 * linregress(table.a, table.y).pvalue < 0.01
    assert fp.Study([fp.Factor(name, 0, 1) for name in "abcd"], [fp.Response("y")]).fit(table).evidence.learned()


def test_a_table_with_too_many_columns_is_refused_before_its_roles_are_guessed():
    with pytest.raises(fp.InputError, match="201 columns"):
        guess_study(pd.DataFrame(np.eye(3, 201)).add_prefix("x"))
