import itertools
from fractions import Fraction

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import fermpilot as fp
from fermpilot.recipe.space.feasible import Space


def printed(points):
    """The recipes as exact fractions of the digits that a user reads."""
    return [[Fraction(repr(value)) for value in point] for point in points.tolist()]


@settings(max_examples=30)
@given(
    steps=st.lists(st.sampled_from([0.1, 0.25, 0.5, 0.3]), min_size=3, max_size=3),
    weights=st.lists(st.sampled_from([-2, -1, 1, 2, 3]), min_size=3, max_size=3),
    low=st.integers(-4, 9),
    width=st.sampled_from([0, 0, 1, 5]),
)
def test_repair_agrees_with_listing_the_grid(steps, weights, low, width):
    exact = [Fraction(str(step)) for step in steps]
    grid = itertools.product(*[[1 + step * k for k in range(int(1 / step) + 1)] for step in exact])
    feasible = {point for point in grid if low <= np.dot(weights, point) <= low + width}
    factors = [fp.Factor(name, 1, 2, step=step) for name, step in zip("abc", steps, strict=True)]
    limits = [fp.Limit(dict(zip("abc", weights, strict=True)), low, low + width)]
    if not feasible:
        with pytest.raises(fp.InputError, match="No recipe"):
            Space(factors, limits)
        return
    space, rng = Space(factors, limits), np.random.default_rng(0)
    points = np.vstack([space.repair(rng.uniform(0, 3, (3, 3))), space.sample(3, rng)])
    assert set(map(tuple, printed(points))) <= feasible
    assert (space.repair(points) == points).all()


def test_a_mixture_is_sampled_evenly_and_sums_exactly():
    space = Space([fp.Factor(name, 0, 100) for name in "abcd"], [fp.Limit(dict.fromkeys("abcd", 1), 100, 100)])
    points = space.sample(1500, np.random.default_rng(0))
    assert {sum(point) for point in printed(points)} == {100}
    assert points.mean(axis=0) == pytest.approx([25] * 4, abs=2)
    assert points.std(axis=0) == pytest.approx([100 * np.sqrt(3 / 80)] * 4, abs=1.5)  # the flat Dirichlet's


def test_continuous_factors_take_the_digits_that_an_equality_needs():
    factors = [fp.Factor("urea", 0, 10, step=1), fp.Factor("sulfate", 0, 10), fp.Factor("salt", 0.01, 10, log=True)]
    space = Space(factors, [fp.Limit({"urea": 0.46, "sulfate": 0.21, "salt": 1 / 3}, 3, 3)])
    points = space.from_unit(np.random.default_rng(0).random((50, 3)))
    assert points @ [0.46, 0.21, 1 / 3] == pytest.approx(3, abs=1e-8)
    assert space.in_range(points).all() and not (points[:, 0] % 1).any()
    assert (space.repair(points) == points).all()


def test_a_mixture_with_a_log_scaled_part_needs_no_extra_digits():
    factors = [fp.Factor("a", 0.01, 10, log=True), fp.Factor("b", 0, 10), fp.Factor("c", 0, 10)]
    points = Space(factors, [fp.Limit(dict.fromkeys("abc", 1), 10, 10)]).sample(100, np.random.default_rng(0))
    assert {sum(point) for point in printed(points)} == {10} and (points == points.round(5)).all()


def test_fine_steps_print_as_typed():
    points = Space([fp.Factor("a", 0, 100, step=0.1)]).sample(2000, np.random.default_rng(0))
    assert max(len(repr(value).partition(".")[2]) for value in points.ravel().tolist()) == 1


def test_a_range_that_is_not_a_whole_number_of_steps_ends_at_the_last_one():
    space = Space([fp.Factor("a", 1, 10.5, step=2)])
    values, counts = np.unique(space.sample(2000, np.random.default_rng(0)), return_counts=True)
    assert values.tolist() == [1, 3, 5, 7, 9] and counts.min() > 340 and space.size == 5


def test_a_log_scaled_factor_is_spread_by_ratio():
    space = Space([fp.Factor("IPTG", 0.01, 100, log=True)])
    assert space.from_unit(np.array([[0], [0.25], [0.5], [1]])).ravel().tolist() == [0.01, 0.1, 1, 100]
    assert space.to_unit(np.array([[10], [0]])).ravel() == pytest.approx([0.75, -0.25])


def test_categories_survive_a_spreadsheet():
    space = Space([fp.Factor("host", categories=[1, 2, "Wild"])])
    points = space.to_points(pd.DataFrame({"host": [2.0, " wild", "1"]}))
    assert space.to_frame(points).host.tolist() == ["2", "Wild", "1"]
    assert (space.from_unit(space.to_unit(points)) == points).all()
    with pytest.raises(fp.InputError, match="row 1, column host: 'wlid' is not one of"):
        space.to_points(pd.DataFrame({"host": ["wlid"]}))


def test_sharing_a_factor_leaves_the_rest_within_the_limits():
    factors = [fp.Factor(name, 0, 10, shared=name == "a") for name in "abc"]
    space = Space(factors, [fp.Limit(dict.fromkeys("abc", 1), high=10)])
    points = space.sharing(np.array([9.5, 0, 0])).sample(50, np.random.default_rng(0))
    assert (points[:, 0] == 9.5).all() and space.contains(points).all() and points[:, 1].std() > 0.05


def test_a_huge_grid_is_never_listed():
    factors = [fp.Factor(f"x{i}", 0, 20, step=1) for i in range(30)]
    space = Space(factors, [fp.Limit({factor.name: 1 for factor in factors}, 100, 100)])
    assert space.size == pytest.approx(21.0**30)
    assert (space.sample(20, np.random.default_rng(0)).sum(axis=1) == 100).all()
