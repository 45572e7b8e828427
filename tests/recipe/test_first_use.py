"""Slips that a newcomer makes with the public interface."""

import numpy as np
import pandas as pd
import pytest

import fermpilot as fp
from fermpilot.recipe.fitting.surface import natural_range
from fermpilot.recipe.prediction import score_recipes
from fermpilot.recipe.runs.table import read_runs
from fermpilot.recipe.space.slices import stops
from fermpilot.recipe.study_file import read_study, write_study

STUDY = fp.Study([fp.Factor("a", 0, 10)], [fp.Response("titer")])
RUNS = pd.DataFrame({"a": [0, 2, 4, 6, 8, 10], "titer": [1.2, 19.5, 41.0, 59.1, 80.6, 99.8]})


@pytest.fixture(scope="module")
def fit():
    return STUDY.fit(RUNS)


@pytest.mark.parametrize("interval", ["mean", "run"])
def test_the_floor_belongs_to_the_response_and_not_to_its_name(fit, interval):
    recipes = pd.DataFrame({"a": [-3, 5]})
    renamed = fp.Study(STUDY.factors, [fp.Response("Ausbeute")]).fit(RUNS.rename(columns={"titer": "Ausbeute"}))
    signed = fp.Study(STUDY.factors, [fp.Response("titer", floor=-np.inf)]).fit(RUNS)
    amount, same, free = (each.predict(recipes, interval).iloc[:, 1:].to_numpy() for each in (fit, renamed, signed))
    assert free[0, 0] < 0
    assert amount[0] == pytest.approx([0, 0, free[0, 2] - free[0, 0]])
    assert amount[1] == pytest.approx(free[1])
    assert same == pytest.approx(amount)


@pytest.mark.parametrize(
    ("response", "results", "model", "expected"),
    [
        (fp.Response("y"), [0, 90], "auto", (0, np.inf)),
        (fp.Response("titer"), [-0.1, 90], "auto", (-np.inf, np.inf)),
        (fp.Response("y", "%"), [5, 90], "auto", (0, 100)),
        (fp.Response("y_pct"), [5, 90], "lssvm", (0, 100)),
        (fp.Response("y", "%"), [5, 130], "auto", (0, np.inf)),
        (fp.Response("y", "%", ceiling=np.inf), [5, 90], "auto", (0, np.inf)),
        (fp.Response("y", "%"), [5, 90], "quadratic", (-np.inf, np.inf)),
        (fp.Response("pH", floor=1, ceiling=14), [5, 9], "quadratic", (1, 14)),
    ],
)
def test_floors_and_ceilings(response, results, model, expected):
    assert natural_range(response, np.array(results), model) == expected


def test_floor_ceiling_and_blocks_are_saved_and_checked(tmp_path):
    study = fp.Study(STUDY.factors, [fp.Response("y", floor=-np.inf, ceiling=14)], blocks=[])
    assert read_study(write_study(study, tmp_path / "study.toml")) == study
    with pytest.raises(fp.InputError, match="below its ceiling"):
        fp.Response("y", floor=5, ceiling=5)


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


@pytest.mark.parametrize("decimals", [0, 15])
def test_suggestions_pasted_under_the_results_are_refused_until_left_blank(fit, decimals):
    pasted = fit.suggest(2).round(decimals)
    with pytest.raises(fp.InputError, match=r"row 7, column titer.*a prediction"):
        STUDY.fit(pd.concat([RUNS, pasted], ignore_index=True))
    assert read_runs(STUDY, pd.concat([RUNS, pasted.assign(titer=np.nan)])).planned.tolist() == [6, 7]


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
