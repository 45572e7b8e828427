import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import LinearConstraint, minimize
from scipy.signal import lfilter

from fermpilot.control.mpc.predictor import Bounds, Predictor, best_changes
from fermpilot.control.published import PublishedLaw, Tuning, carima, law_gains
from fermpilot.control.settings import ControlSettings

A, B = [1, 0.435], [0.673, 0.109]  # Zhu & Zhu's Eq. 20


def at_rest():
    return carima(A, B, [14.5, 14.5], [15, 15], Tuning())


def test_step_response_and_gains_of_equation_20():
    G = at_rest().G
    assert G[:, 0] == pytest.approx([0.673, 0.489245, 0.569178, 0.534407, 0.549533], abs=1e-6)
    assert G[:, 2] == pytest.approx([0, 0, *G[:3, 0]])
    assert law_gains(G, 1) == pytest.approx([0.367081, 0.116748, 0.094935, 0.087191, 0.090560], abs=1e-6)
    assert law_gains(G, 0.1) == pytest.approx([1.103675, 0.090723, 0.050930, 0.009096, 0.027294], abs=1e-6)


def first_feed(target, tuning):
    law = PublishedLaw(lambda *_: (A, B), 2, ControlSettings({0: target}, (10, 55), 10, 1), tuning)
    law.applied(-1, 15)
    law.observe(0, 14.5)
    return law.step(0).feed


def test_the_reference_trajectory_softens_the_move():
    errors = 5.5 * (1 - 0.6 ** np.arange(1, 6))
    assert first_feed(20, Tuning(softening=0.6)) == pytest.approx(15 + law_gains(at_rest().G, 1) @ errors)


def test_the_move_and_the_feed_are_clipped():
    assert (first_feed(100, Tuning()), first_feed(0, Tuning())) == (25, 10)


@given(st.integers(0, 10_000))
def test_the_predictor_equals_a_simulation_with_any_constant(seed):
    rng = np.random.default_rng(seed)
    a, b = np.append(1, rng.uniform(-0.4, 0.4, rng.integers(1, 4))), rng.normal(size=rng.integers(1, 4))
    past, changes = rng.normal(size=10), rng.normal(size=3)
    feeds = np.concatenate([past, past[-1] + np.append(changes, [0, 0, 0]).cumsum()])
    y = lfilter([1], a, lfilter(np.append(0, b), [1], feeds) + rng.normal())
    assert carima(a, b, y[10::-1], past[::-1], Tuning())(changes) == pytest.approx(y[11:])


@given(st.integers(0, 10_000), st.sampled_from([1e-6, 1, 1e6]))
def test_the_bounded_solution_matches_scipy_in_any_unit(seed, unit):
    rng = np.random.default_rng(seed)
    G, W = np.tril(rng.uniform(0, 1, (5, 5))), rng.normal(0, 4, 5)
    expected = minimize(
        lambda x: np.sum((G @ x - W) ** 2) + 0.3 * x @ x,
        np.zeros(5),
        bounds=[(-1, 1)] * 5,
        constraints=LinearConstraint(np.tri(5), -0.5, 2),
        tol=1e-12,
    ).x
    bounds = Bounds([unit] * 5, [-0.5 * unit] * 5, [2 * unit] * 5)
    changes = best_changes(Predictor(G / unit, np.zeros(5)), W, 0.3 / unit**2, bounds)
    assert changes / unit == pytest.approx(expected, abs=1e-4)


@pytest.mark.parametrize("bad", [np.nan, np.inf])
def test_a_problem_that_is_not_finite_has_no_solution(bad):
    with np.errstate(invalid="ignore"):
        assert best_changes(Predictor(np.eye(2), np.array([bad, 0])), np.ones(2), 1) is None
        assert best_changes(Predictor(np.diag([bad, 1]), np.zeros(2)), np.ones(2), 1) is None


def test_bounds_that_contradict_each_other_have_no_solution():
    assert best_changes(at_rest(), np.full(5, 20), 1, Bounds([1] * 3, [5] * 3, [6] * 3)) is None
