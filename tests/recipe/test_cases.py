"""Tables that invite a confident wrong answer."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import fermpilot as fp
from fermpilot.recipe.fitting.support import levels_run, supported_space
from fermpilot.recipe.outcome import analyse
from fermpilot.recipe.runs.roles import guess_study
from fermpilot.recipe.runs.table import read_runs
from fermpilot.recipe.study_file import read_study

CASES = Path(__file__).parent / "cases"


def fitted(name, model="auto"):
    return read_study(CASES / f"{name}.toml").fit(CASES / f"{name}.csv", model)


@pytest.mark.parametrize(
    ("name", "factors", "response"),
    [
        ("result-as-factor", ["magnesium", "potassium"], "yield"),
        ("fitted-as-response", ["X1", "X2", "X3"], "Exp"),
        ("point-type", ["A:sucrose", "B:tryptone"], "titer"),
        ("dummy", ["glucose", "yeast", "NaCl", "MgSO4", "KH2PO4"], "titer"),
        ("column-order", ["source", "yeast extract", "glucose"], "titer"),
        ("plate", ["glucose", "yeast"], "titer"),
    ],
)
def test_roles(name, factors, response):
    study = guess_study(CASES / f"{name}.csv")
    assert (study.space.names, study.response().name) == (factors, response)


def test_results_under_exp_are_not_numbered_on_like_runs(tmp_path):
    path = tmp_path / "runs.csv"
    table = pd.read_csv(CASES / "fitted-as-response.csv").drop(columns="Trial")
    table.loc[3, "Exp"] = np.nan
    table.to_csv(path, sep=";", decimal=",", na_rep="n/a", index=False)
    fit = guess_study(path).fit(path, "quadratic")
    assert fit.runs.measured["Exp"].values[0] == 28.9
    assert "run" not in analyse(fit, 1).new_rows


def test_a_percentage_stops_at_100():
    fit = guess_study(CASES / "percent.csv").fit(CASES / "percent.csv")
    assert fit.predict(CASES / "percent.csv", "run")["conversion_high"].max() == 100
    assert fit.best()["conversion_high"][0] <= 100


def test_a_plate_is_a_block():
    fit, table = fitted("plate"), pd.read_csv(CASES / "plate.csv")
    shift = fit.evidence.shifts().iloc[0]
    assert shift["block"] == "plate 2"
    assert shift["shift"] == pytest.approx(table.groupby("plate")["titer"].mean().diff()[2], abs=2)
    later = pd.concat([table.assign(round=1), table[:2].assign(round=2, plate=np.nan)], ignore_index=True)
    assert read_runs(fit.study, later).block_names == ("round 1, plate 1", "round 1, plate 2", "round 2")


@pytest.mark.parametrize("model", ["quadratic", "lssvm", "auto"])
def test_a_factor_that_never_varied_keeps_its_value_in_the_best_recipe(model):
    fit = fitted("new-factor", model)
    assert fit.best()["tween"][0] == 0 and fit.best()["titer"][0] < 1000
    assert fit.optimiser.relevance()["tween"] == 0
    if model == "auto":
        assert fit.suggest(2)["tween"].max() > 0


def test_two_levels_give_no_optimum_between_them():
    fit = fitted("two-level-dome")
    best, gain = fit.best().iloc[0], fit.optimiser.gain()
    assert all(best[factor.name] in factor.bounds for factor in fit.study.factors)
    assert best["titer_high"] < 2 * 922
    assert fit.optimiser.surface().mean(fit.runs.points[[gain.row]])[0] + gain.low >= 0


def test_levels_allow_for_weighing_but_not_for_ratios():
    assert levels_run(np.array([[5, 9.98, 0], [5, 10.03, 1], [5, 40, 50]])).tolist() == [1, 2, 3]


def test_a_limit_that_no_run_level_meets_opens_the_space():
    factors = [fp.Factor("a", 0, 10), fp.Factor("b", 0, 10)]
    space = fp.Study(factors, [fp.Response("y")], [fp.Limit({"a": 1, "b": 1}, 5, 5)]).space
    assert supported_space(space, np.array([[0.0, 0], [10, 10]])) is space


def test_a_hidden_row_is_read_and_named(tmp_path):
    path = tmp_path / "runs.xlsx"
    with pd.ExcelWriter(path) as workbook:
        pd.read_csv(CASES / "percent.csv").to_excel(workbook, index=False)
        workbook.book.active.row_dimensions[4].hidden = True
    fit = guess_study(path).fit(path)
    assert len(fit.runs.used) == 12
    assert [note for note in fit.notes if note.code == "hidden-rows" and "row 4" in note]
