"""Slips that a newcomer makes with the public interface."""

import numpy as np
import pandas as pd
import pytest

import fermpilot as fp
from fermpilot.recipe.prediction import score_recipes
from fermpilot.recipe.runs.clues import is_amount
from fermpilot.recipe.space.slices import stops

STUDY = fp.Study([fp.Factor("a", 0, 10)], [fp.Response("titer")])
RUNS = pd.DataFrame({"a": [0, 2, 4, 6, 8, 10], "titer": [1.2, 19.5, 41.0, 59.1, 80.6, 99.8]})


@pytest.fixture(scope="module")
def fit():
    return STUDY.fit(RUNS)


@pytest.mark.parametrize("interval", ["mean", "run"])
def test_an_amount_is_never_predicted_below_zero_but_other_responses_are(fit, interval):
    recipes = pd.DataFrame({"a": [-3, 5]})
    signed = fp.Study(STUDY.factors, [fp.Response("profit")]).fit(RUNS.rename(columns={"titer": "profit"}))
    amount, free = (each.predict(recipes, interval).iloc[:, 1:].to_numpy() for each in (fit, signed))
    assert free[0, 0] < 0
    assert amount[0] == pytest.approx([0, 0, free[0, 2] - free[0, 0]])
    assert amount[1] == pytest.approx(free[1])


@pytest.mark.parametrize(
    ("name", "unit", "lowest", "expected"),
    [
        ("OD600", "", 0, True),
        ("iturin", "mg/L", 3, True),
        ("lipase", "U/mL", 3, True),
        ("titer", "", -0.1, False),
        ("log titer", "", 1, False),
        ("biomass change", "g/L", 1, False),
        ("redox", "mV", 5, False),
        ("y", "", 5, False),
    ],
)
def test_which_responses_are_amounts(name, unit, lowest, expected):
    assert is_amount(fp.Response(name, unit), np.array([lowest, 10])) is expected


def test_a_report_never_replaces_the_runs(tmp_path):
    path = tmp_path / "runs.csv"
    RUNS.to_csv(path, index=False)
    before = path.read_bytes()
    with pytest.raises(fp.InputError, match="one of the inputs"):
        STUDY.fit(path).report(path)
    assert path.read_bytes() == before


def test_predictions_are_not_scored_against_themselves(fit):
    assert score_recipes(fit, fit.predict(RUNS)).scores.empty
    first = score_recipes(fit, RUNS)
    pd.testing.assert_frame_equal(score_recipes(fit, first.table).scores, first.scores)


def test_predictions_pasted_under_the_results_are_pointed_out(fit):
    pasted = fit.predict(pd.DataFrame({"a": [3, 7]}))
    assert "row 7 and row 8 looks like the prediction" in STUDY.fit(pd.concat([RUNS, pasted])).notes[0]
    assert "looks like the prediction" not in " ".join(STUDY.fit(pd.concat([RUNS, pasted.round(1)])).notes)


def test_a_mixture_with_a_log_factor_has_few_decimals():
    factors = [fp.Factor("trace", 0.01, 10, log=True), fp.Factor("b", 0, 100), fp.Factor("c", 0, 100)]
    study = fp.Study(factors, STUDY.responses, [fp.Limit({"trace": 1, "b": 1, "c": 1}, low=100, high=100)])
    points = study.space.sample(100, np.random.default_rng(0))
    assert points.sum(axis=1) == pytest.approx(100, abs=1e-9)
    assert points == pytest.approx(points.round(3), abs=1e-10)


@pytest.mark.parametrize("option", [{"shared": "no"}, {"log": "no"}, {"unit": 5}, {"step": 10**400}])
def test_an_option_of_the_wrong_kind_is_quoted(option):
    with pytest.raises(fp.InputError, match=repr(*option.values())):
        fp.Factor("a", 1, 2, **option)


def test_a_set_of_categories_has_one_order():
    assert fp.Factor("source", categories=set("fedcba")).categories == tuple("abcdef")


def test_a_slider_stops_only_on_the_steps():
    space = fp.Study([fp.Factor("a", 0, 1, step=0.3), fp.Factor("b", 0, 100, step=0.1)], STUDY.responses).space
    assert stops(space, 0, 101).tolist() == [0, 0.3, 0.6, 0.9]
    assert stops(space, 1, 4).tolist() == [0, 33.3, 66.7, 100]
