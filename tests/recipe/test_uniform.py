from itertools import combinations, permutations

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.stats import qmc

import fermpilot as fp
from fermpilot.data import ITURIN
from fermpilot.recipe import uniform
from fermpilot.recipe.uniform import annealed_design, discrepancy, good_lattice_points, lattice_design


def test_the_papers_design_is_a_lattice_table():
    runs = pd.read_csv(ITURIN / "design_runs.csv")[["Asn", "Glu", "Pro"]]
    assert (good_lattice_points(10, (1, 5, 7)) == runs.rank()).all(axis=None)


@pytest.mark.parametrize(("runs", "factors"), [(10, 3), (12, 4), (11, 5)])
def test_no_lattice_table_beats_the_chosen_one(runs, factors):
    modulus = runs + 1 - runs % 2
    tables = (good_lattice_points(runs, each, modulus) for each in combinations(range(1, modulus), factors))
    lowest = min(qmc.discrepancy((table - 0.5) / runs) for table in tables)
    assert qmc.discrepancy((lattice_design(runs, factors) - 0.5) / runs) <= lowest + 1e-12


@given(seed=st.integers(0, 99), runs=st.integers(1, 12), factors=st.integers(1, 6))
def test_the_discrepancy_matches_scipy(seed, runs, factors):
    points = np.random.default_rng(seed).random((runs, factors))
    assert discrepancy(points) == pytest.approx(qmc.discrepancy(points))


@pytest.mark.parametrize("levels", [7, 3])
def test_annealing_matches_brute_force(levels):
    column = ((2 * np.arange(7) + 1) * levels // 14 + 0.5) / levels
    lowest = min(qmc.discrepancy(np.column_stack([column, other])) for other in set(permutations(column)))
    design = annealed_design(7, [levels] * 2, 20_000, np.random.default_rng(0))
    assert qmc.discrepancy((design - 0.5) / levels) == pytest.approx(lowest)


def test_the_papers_size_reaches_the_best_known_discrepancy():
    design = fp.uniform_design(runs=10, factors=3, levels=10, seed=0)
    assert design.dtype.kind == "i"
    assert qmc.discrepancy((design - 0.5) / 10) == pytest.approx(0.00739811)


def test_an_orthogonal_array_is_found_where_swaps_miss_it(monkeypatch):
    monkeypatch.setattr(uniform, "SEARCH_STEPS", 200_000)
    design = fp.uniform_design(25, 6, 5)
    assert all(len(np.unique(design[:, pair], axis=0)) == 25 for pair in combinations(range(6), 2))


@given(runs=st.integers(1, 20), factors=st.integers(1, 5), levels=st.integers(1, 25), seed=st.integers(0, 9))
@settings(max_examples=25)
def test_any_size_is_balanced_and_repeatable(runs, factors, levels, seed):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(uniform, "SEARCH_STEPS", 20_000)
        design, again = (fp.uniform_design(runs, factors, levels, seed) for _ in range(2))
    assert design.shape == (runs, factors)
    assert (design == again).all()
    assert 1 <= design.min() <= design.max() <= levels
    assert all(np.ptp(np.bincount(column - 1, minlength=levels)) <= 1 for column in design.T)


@pytest.mark.parametrize("size", [(0, 3, 3), (10, 2.5, 5), (10, 3, -1), (10**6, 3, 3), (10, 3, 10, -1), ("ten", 3, 3)])
def test_bad_sizes_are_refused(size):
    with pytest.raises(fp.InputError):
        fp.uniform_design(*size)


def test_a_generator_that_would_skip_levels_is_refused():
    with pytest.raises(fp.InputError, match="generator 2"):
        good_lattice_points(9, (1, 2))
