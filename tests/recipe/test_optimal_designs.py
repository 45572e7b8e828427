"""Optimal and definitive screening designs, blocks, and detectable effects."""

from itertools import combinations, combinations_with_replacement, product

import numpy as np
import pandas as pd
import pytest
from statsmodels.stats.power import TTestIndPower

from fermpilot import Factor, InputError, Limit, Response, Study


def coded(count, limits=(), more=()):
    return Study([*(Factor(f"x{i}", -1, 1) for i in range(count)), *more], [Response("y")], limits)


def settings(plan):
    return plan.filter(regex=r"x\d").to_numpy()


def quadratic(x):
    return np.column_stack([a * b for a, b in combinations_with_replacement([np.ones(len(x)), *x.T], 2)])


@pytest.mark.parametrize(("kind", "at_ends"), [("d-optimal", 4), ("i-optimal", 3)])
def test_a_parabola_gets_the_textbook_weights(kind, at_ends):
    assert coded(1).design(12, kind=kind).x0.value_counts().to_dict() == {-1: at_ends, 0: 12 - 2 * at_ends, 1: at_ends}


def test_a_linear_design_is_orthogonal_where_one_exists():
    x = settings(coded(7).design(12, terms="linear"))
    assert np.allclose(x.T @ x, 12 * np.eye(7))


def test_within_a_limit_it_matches_an_exhaustive_search():
    study = Study(
        [Factor(f"x{i}", values=[0, 1, 3, 4]) for i in range(2)], [Response("y")], [Limit({"x0": 1, "x1": 1}, high=5)]
    )
    grid = quadratic(np.array([each for each in product([0, 1, 3, 4], repeat=2) if sum(each) <= 5], float))
    designs = grid[list(combinations(range(len(grid)), 7))]
    found = quadratic(settings(study.design(7, kind="d-optimal")))
    assert np.linalg.det(found.T @ found) >= np.linalg.det(designs.mT @ designs).max() * (1 - 1e-9)


def test_augmenting_a_half_fraction_frees_its_interactions():
    study = coded(4)
    half = study.design(8, kind="factorial")
    x = settings(pd.concat([half, study.design(4, terms="interactions", augment=half)]))
    terms = np.column_stack([np.ones(12), np.arange(12) < 8, x, *(a * b for a, b in combinations(x.T, 2))])
    assert np.linalg.matrix_rank(terms) == 12
    with pytest.raises(InputError, match="needs 4 recipes"):
        study.design(3, terms="interactions", augment=half)


@pytest.mark.parametrize(("factors", "runs", "size"), [(4, None, 13), (6, None, 13), (6, 17, 17), (9, None, 21)])
def test_a_definitive_screen_keeps_slopes_clear_of_second_order_terms(factors, runs, size):
    x = settings(coded(factors).design(runs, kind="definitive-screening"))
    products = quadratic(x)[:, factors + 1 :]
    assert (len(np.unique(x, axis=0)), set(x.ravel())) == (size, {-1, 0, 1})
    assert np.allclose(np.corrcoef(x.T), np.eye(factors))
    assert np.allclose(x.T @ products, 0)


def test_a_definitive_screen_takes_two_categories_in_any_place():
    factors = [Factor("strain", categories=["A", "B"]), *coded(5).factors]
    plan = Study(factors, [Response("y")]).design(kind="definitive-screening")
    assert plan.strain.value_counts().tolist() == [7, 7]
    assert (plan.filter(like="x").nunique() == 3).all()


@pytest.mark.parametrize(("kind", "factors", "runs", "blocks"), [("factorial", 4, 16, 2), ("box-behnken", 4, 27, 3)])
def test_blocks_are_orthogonal_where_the_textbook_has_them_so(kind, factors, runs, blocks):
    plan = coded(factors).design(runs, kind=kind, blocks=blocks)
    assert plan.block.tolist() == np.repeat(np.arange(blocks) + 1, runs // blocks).tolist()
    assert np.allclose(pd.DataFrame(quadratic(settings(plan))).groupby(plan.block).mean().std(), 0)


def test_an_optimal_design_with_no_run_to_spare_still_shows_its_blocks():
    plan = coded(3).design(12, kind="d-optimal", blocks=3)
    assert np.linalg.matrix_rank(np.c_[quadratic(settings(plan)), pd.get_dummies(plan.block)].astype(float)) == 12


def test_one_factor_at_two_levels_has_the_power_of_a_t_test():
    plan = pd.DataFrame({"x0": [-1, 1] * 6})
    expected = TTestIndPower().solve_power(nobs1=6, alpha=0.05, power=0.8)
    assert coded(1).detectable_effects(plan)["x0"] == pytest.approx(expected, rel=1e-4)


def test_effects_that_a_plan_cant_separate_are_undetectable_but_a_mixtures_are_not():
    plan = pd.DataFrame({"x0": [-1, 1] * 4, "x1": [-1, 1] * 4, "x2": [-1, -1, 1, 1] * 2})
    assert np.isinf(coded(3).detectable_effects(plan)).tolist() == [True, True, False]
    mixture = coded(3, [Limit({"x0": 1, "x1": 1, "x2": 1}, 0, 0)])
    assert np.isfinite(mixture.detectable_effects(mixture.design(10))).all()
