"""What all four regressors promise."""

import pickle

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone, is_regressor
from sklearn.model_selection import GridSearchCV, KFold, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import estimator_checks_generator

from fermpilot.errors import InputError
from fermpilot.models import LSSVM, GaussianProcess, Network, Quadratic
from fermpilot.models.gp import posterior

MODELS = [Quadratic(), Network("levenberg-marquardt", 3, members=10, epochs=30), LSSVM(), GaussianProcess()]
NOT_APPLICABLE = {
    "check_array_api_input",  # NumPy arrays only
    "check_estimators_unfitted",  # these two want scikit-learn's own classes of error and warning
    "check_supervised_y_2d",
    "check_estimators_empty_data_messages",  # and this its own wording
}
LARGE = {"check_regressors_train", "check_regressor_data_not_an_array"}
SKIPPED = {
    LSSVM: LARGE,
    # Identical rows, unlike a count, also show a lack of noise.
    GaussianProcess: {"check_sample_weight_equivalence_on_dense_data", *LARGE},
}
RNG = np.random.default_rng(0)
X, NEW = RNG.random((20, 2)), RNG.uniform(0.1, 0.9, (50, 2))


def truth(x):
    return 10 + 3 * x[:, 0] - 8 * (x[:, 1] - 0.5) ** 2


Y = truth(X) + RNG.normal(0, 0.1, len(X))


@pytest.fixture(scope="module", params=MODELS, ids=lambda model: type(model).__name__)
def model(request):
    return clone(request.param).fit(X, Y)


@pytest.mark.filterwarnings("ignore:Estimator .* does not inherit")
def test_scikit_learns_checks(model, monkeypatch):
    # These checks are of the interface. They fit dozens of times, and need no precise posterior.
    monkeypatch.setattr(posterior, "MOST_PARTICLES", 24)
    monkeypatch.setattr(posterior, "MOST_MOVES", 1)
    skipped = NOT_APPLICABLE | SKIPPED.get(type(model), set())
    checks = [each for each in estimator_checks_generator(clone(model)) if each[1].func.__name__ not in skipped]
    assert len(checks) > 25
    for estimator, check in checks:
        check(estimator)


def test_it_works_in_pipelines_and_cross_validation(model):
    assert is_regressor(model)
    assert cross_val_score(make_pipeline(StandardScaler(), model), X, Y, cv=KFold(3)).mean() > 0.7


def test_its_parameters_can_be_searched():
    assert GridSearchCV(Quadratic(), {"degree": [1, 2]}).fit(X, Y).best_params_ == {"degree": 2}


def test_clones_copies_and_data_frames_predict_alike(model):
    refitted = clone(model).fit(pd.DataFrame(X, columns=["a", "b"]), pd.Series(Y))
    assert refitted.predict(NEW) == pytest.approx(model.predict(NEW))
    assert (pickle.loads(pickle.dumps(model)).predict(NEW) == model.predict(NEW)).all()
    assert model.predict(NEW[7:8]) == pytest.approx(model.predict(NEW)[7:8])


def test_intervals_nest_hold_the_truth_and_widen_away_from_the_runs(model):
    (low, high), (run_low, run_high) = model.interval(NEW), model.interval(NEW, "run")
    assert (np.diff([run_low, low, model.predict(NEW), high, run_high], axis=0) > 0).all()
    assert np.mean((low < truth(NEW)) & (truth(NEW) < high)) >= 0.85
    assert np.median(high - low) < np.ptp(Y) / 3
    assert np.ptp(model.interval([[3, 3]])) > 3 * np.median(high - low)


def test_units_do_not_matter(model):
    scale = [1e-3, 1e6]
    rescaled = clone(model).fit(X * scale, 1e8 * Y)
    assert rescaled.predict(NEW * scale) / 1e8 == pytest.approx(model.predict(NEW), abs=0.02)


def test_a_weight_counts_as_that_many_replicates(model):
    twice = np.vstack([X, X[:1]]), np.r_[Y[0] - 0.2, Y[1:], Y[0] + 0.2]
    low, high = (clone(model).fit(*twice, sample_weight=weights) for weights in ([9] + [1] * 20, [1] * 20 + [9]))
    assert high.predict(X[:1]) - low.predict(X[:1]) > 0.05


@pytest.mark.parametrize("rows", [1, 2, 20])
def test_a_constant_response_is_predicted_as_constant(model, rows):
    flat = clone(model).fit(X[:rows], np.full(rows, 7.0))
    assert flat.predict(NEW) == pytest.approx(7, abs=0.01)
    assert np.isfinite(flat.interval(NEW, "run")).all()


def test_bad_input_is_an_input_error(model):
    attempts = [
        lambda: clone(model).predict(X),
        lambda: clone(model).interval(X),
        lambda: clone(model).fit(X, np.r_[np.nan, Y[1:]]),
        lambda: clone(model).fit(X, Y[1:]),
        lambda: clone(model).fit(X[:0], Y[:0]),
        lambda: clone(model).fit(X, Y, sample_weight=[1, 2]),
        lambda: clone(model).fit(X, Y, sample_weight=-np.ones(20)),
        lambda: clone(model).fit(X, Y, sample_weight=np.full(20, np.nan)),
        lambda: model.predict(X[:, :1]),
        lambda: model.predict([[np.inf, 0]]),
        lambda: model.interval(X, "median"),
    ]
    for attempt in attempts:
        with pytest.raises(InputError):
            attempt()
