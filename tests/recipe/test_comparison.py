import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from sklearn import metrics

from fermpilot import Factor, InputError, Response, Study
from fermpilot.recipe.comparison import _verdict, compare_models
from fermpilot.recipe.fitting.accuracy import accuracy

STUDY = Study([Factor("x", 0, 10)], [Response("y")])
X = np.repeat(np.linspace(0, 10, 6), 2)
RUNS = pd.DataFrame({"x": X, "y": 60 - (X - 6) ** 2 + np.random.default_rng(0).normal(0, 1, 12)})


@pytest.fixture(scope="module")
def compared():
    steps = []
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("fermpilot.models.network.regressor.ALGORITHMS", ["levenberg-marquardt"])  # for speed
        return compare_models(STUDY.fit(RUNS), progress=lambda *step: steps.append(step)), steps


def test_accuracy_matches_scikit_learn():
    measured, predicted = np.random.default_rng(0).normal(5, 1, (2, 20))
    assert accuracy(measured, predicted) == pytest.approx(
        {
            "rmse": metrics.root_mean_squared_error(measured, predicted),
            "mae": metrics.mean_absolute_error(measured, predicted),
            "r": pd.Series(measured).corr(pd.Series(predicted)),
            "error_percent": 100 * metrics.mean_absolute_percentage_error(measured, predicted),
        }
    )


def test_accuracy_copes_with_zeros_and_constants():
    scores = accuracy([0, 10], [5, 5])
    assert (scores["error_percent"], np.isnan(scores["r"])) == (50, True)


def test_replicates_are_left_out_together_as_statsmodels_would(compared):
    comparison, _ = compared
    formula = "y ~ x + I(x**2)"
    left_out = np.concatenate([smf.ols(formula, RUNS[x != X]).fit().predict(RUNS[x == X]) for x in np.unique(X)])
    assert comparison.predictions.quadratic.tolist() == pytest.approx(left_out)
    row = comparison.table.set_index("model").loc["quadratic"]
    assert row["RMSE, left out"] == pytest.approx(metrics.root_mean_squared_error(RUNS.y, left_out))
    assert row["RMSE, fitted"] == pytest.approx(np.sqrt(smf.ols(formula, RUNS).fit().ssr / 12))


def test_all_four_models_are_scored_and_give_their_recipe(compared):
    comparison, steps = compared
    assert comparison.table.model.tolist() == ["auto", "quadratic", "network", "lssvm"]
    assert (comparison.table["RMSE, left out"] > comparison.table["RMSE, fitted"]).all()
    assert comparison.best.x.tolist() == pytest.approx([6] * 4, abs=1)
    assert "only 6 recipes" in comparison.notes[1]
    assert steps[-1] == (24, 24)


def test_a_winner_is_named_only_beyond_chance():
    errors = pd.DataFrame(
        np.random.default_rng(0).normal(size=(40, 4)), columns=["auto", "quadratic", "network", "lssvm"]
    )
    assert "no larger than chance" in _verdict(errors.assign(measured=0), np.arange(40))
    assert _verdict(errors.assign(measured=0, lssvm=5), np.arange(40)).endswith("clearly better than lssvm.")


def test_too_few_recipes_are_refused():
    with pytest.raises(InputError, match="there are 4"):
        compare_models(STUDY.fit(RUNS[:8]))
