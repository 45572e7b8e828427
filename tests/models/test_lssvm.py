import json
from functools import partial

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from fermpilot import InputError
from fermpilot.models.lssvm.expansion import Expansion
from fermpilot.models.lssvm.regressor import LSSVM
from fermpilot.search.swarm import minimise


def surface(X):
    return np.sin(3 * X[:, 0]) + 2 * (X[:, 1] - 0.4) ** 2 + X[:, 0] * X[:, 2]


def sample(rows, seed=0, noise=0.05):
    rng = np.random.default_rng(seed)
    X = rng.random((rows, 3))
    return X, surface(X) + noise * rng.normal(size=rows)


def equation_6(X, y, new, C, sigma):
    def kernel(a):
        return np.exp(-((a[:, None] - X) ** 2).sum(axis=2) / sigma**2)

    ones = np.ones((len(y), 1))
    system = np.block([[np.zeros((1, 1)), ones.T], [ones, kernel(X) + np.eye(len(y)) / C]])
    bias, *alpha = np.linalg.solve(system, np.append(0, y))
    return bias + kernel(new) @ alpha


@settings(max_examples=25, deadline=None)
@given(st.integers(3, 60), st.floats(0.01, 2000), st.floats(0.05, 100))
def test_solves_the_papers_linear_system(rows, C, sigma):
    X, y = sample(rows)
    new, mean, sd = sample(7, seed=1)[0], X.mean(axis=0), X.std(axis=0)
    expected = equation_6((X - mean) / sd, y, (new - mean) / sd, C, sigma)
    assert LSSVM(C, sigma).fit(X, y).predict(new) == pytest.approx(expected, abs=2e-3)


@pytest.mark.parametrize(("rows", "groups"), [(25, None), (300, np.arange(300) % 6)])
def test_left_out_predictions_equal_refits(rows, groups):
    X, y = sample(rows)
    z, labels = (X - X.mean(axis=0)) / X.std(axis=0), np.arange(rows) if groups is None else groups
    model = LSSVM(50, 2.5).fit(X, y, groups=groups, relative_to=y + 5)
    expected = np.empty(rows)
    for out in (labels == label for label in np.unique(labels)):
        expected[out] = equation_6(z[~out], y[~out], z[out], 50, 2.5)
    assert model.left_out_ == pytest.approx(expected, abs=1e-4)
    assert model.left_out_error_ == pytest.approx(np.mean(np.abs(expected - y) / (y + 5)), rel=1e-4)


def test_the_swarm_is_as_good_as_a_grid():
    X, y = sample(40)
    grid = [LSSVM(C, s).fit(X, y).left_out_error_ for C in np.geomspace(1, 2000, 8) for s in np.geomspace(0.5, 20, 12)]
    assert LSSVM().fit(X, y).left_out_error_ <= 1.02 * min(grid)


def test_both_settings_are_the_swarms_choice(monkeypatch):
    X, y = sample(40)
    tuned = LSSVM().fit(X, y)
    monkeypatch.setattr("fermpilot.models.lssvm.tuning.minimise", partial(minimise, particles=1, iterations=1))
    blind = LSSVM().fit(X, y)
    monkeypatch.undo()
    assert blind.sigma_ != tuned.sigma_
    assert blind.left_out_error_ > LSSVM(sigma=blind.sigma_).fit(X, y).left_out_error_


def test_replicates_count_like_weights_and_are_left_out_together():
    X, y = sample(15)
    repeated, weighted = LSSVM().fit(np.repeat(X, 3, axis=0), np.repeat(y, 3)), LSSVM().fit(X, y, np.full(15, 3))
    assert repeated.left_out_error_ == pytest.approx(weighted.left_out_error_, rel=1e-4)
    assert repeated.predict(X) == pytest.approx(weighted.predict(X), abs=1e-4)


def test_gradient_matches_finite_differences():
    X, y = sample(50)
    X = X * [1, 100, 0.01]
    model, steps = LSSVM(100, 2, linear=[2]).fit(X, y), np.diag([1e-5, 1e-3, 1e-7])
    slopes = [(model.predict(X + step) - model.predict(X - step)) / (2 * step.sum()) for step in steps]
    assert model.gradient(X) == pytest.approx(np.transpose(slopes), rel=1e-4, abs=1e-6)
    assert np.ptp(model.gradient(X)[:, 2]) == 0


def test_a_shift_between_blocks_is_removed():
    X, y = sample(40)
    blocks = np.arange(40) // 20
    assert LSSVM().fit(X, y + 5 * blocks, blocks=blocks).predict(X) == pytest.approx(surface(X), abs=0.15)


def test_many_rows_need_few_centres():
    X, y = sample(3000)
    model, new = LSSVM(100, 3, max_centres=40).fit(X, y), sample(50, seed=1)[0]
    assert len(model.expansion_.centres) == 40
    assert model.predict(new) == pytest.approx(surface(new), abs=0.04)


@pytest.mark.parametrize("rows", [10, 25])
def test_intervals_hold_the_truth_and_new_runs(rows):
    held = []
    for seed in range(12):
        model, (new, runs) = LSSVM().fit(*sample(rows, seed)), sample(100, seed + 50)
        bounds = [(*model.interval(new, kind), truth) for kind, truth in (("mean", surface(new)), ("run", runs))]
        held.append([np.mean((low <= truth) & (truth <= high)) for low, high, truth in bounds])
    assert np.mean(held, axis=0) == pytest.approx([0.945, 0.945], abs=0.05)


def test_saved_form_predicts_identically_and_damage_is_refused():
    X, y = sample(30)
    model = LSSVM().fit(X, y)
    saved = json.loads(json.dumps(model.expansion_.to_dict()))
    assert Expansion.from_dict(saved).predict(X).tolist() == model.predict(X).tolist()
    for damage in ({"weights": [1.0]}, {"bias": float("nan")}, {"scale": [0, 1, 1]}, {"centres": "x"}):
        with pytest.raises(InputError, match="damaged"):
            Expansion.from_dict(saved | damage)


@pytest.mark.parametrize("options", [{"C": 0}, {"sigma": np.nan}, {"linear": [3]}, {"max_centres": 0}])
def test_bad_settings_are_refused(options):
    with pytest.raises(InputError, match=next(iter(options))):
        LSSVM(**options).fit(*sample(10))
