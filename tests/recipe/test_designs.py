from itertools import combinations_with_replacement

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.stats import qmc

from fermpilot import Factor, InputError, Limit, Response, Study
from fermpilot.recipe.designs.first_round import KINDS, OPTIMAL

AMINO_ACIDS = [Factor("Asn", 50, 185), Factor("Glu", 200, 380), Factor("Pro", 50, 185)]
CONTROL = {"Asn": 0, "Glu": 0, "Pro": 0}


def study_of(factors, limits=(), **options):
    factors = [Factor(f"x{i}", 0, 10) for i in range(factors)] if isinstance(factors, int) else factors
    return Study(factors, [Response("titer")], limits, **options)


def quadratic_rank(plan):
    x = plan.drop(columns="note", errors="ignore").to_numpy(float)
    x = np.column_stack([np.ones(len(x)), (x - x.mean(axis=0)) / np.ptp(x, axis=0)])
    return np.linalg.matrix_rank([a * b for a, b in combinations_with_replacement(x.T, 2)], tol=1e-3)


@pytest.mark.parametrize("seed", range(4))
def test_ten_runs_are_more_uniform_than_the_papers_and_show_the_whole_quadratic(seed):
    plan = study_of(AMINO_ACIDS, seed=seed).design(10)
    assert list(plan) == ["Asn", "Glu", "Pro"]
    assert sorted(plan.Asn) == list(range(50, 186, 15))
    assert quadratic_rank(plan) == 10
    assert qmc.discrepancy((plan.rank() - 0.5) / 10) < 0.0079


@pytest.mark.parametrize(("factors", "runs", "step"), [(2, 6, None), (4, 15, None), (3, 10, 5), (4, 15, 5), (5, 21, 1)])
def test_the_quadratic_is_estimable_from_as_many_runs_as_terms(factors, runs, step):
    assert quadratic_rank(study_of([Factor(f"x{i}", 0, 10, step=step) for i in range(factors)]).design(runs)) == runs


@pytest.mark.parametrize("limits", [[], [Limit({"x0": 1, "x1": 1}, high=15)]])
def test_one_run_is_in_the_middle(limits):
    assert (study_of(6, limits).design(14) - 5).abs().max(axis=1).min() < 0.4


def test_the_seed_fixes_the_plan_and_its_order_is_shuffled():
    plans = [study_of(3, seed=seed).design(kind="box-behnken") for seed in (0, 0, 1)]
    assert plans[0].equals(plans[1])
    assert not plans[0].equals(plans[2])
    assert study_of(3).design(11).equals(study_of(3).design(11))


@given(runs=st.integers(1, 30), seed=st.integers(0, 99), limited=st.booleans())
@settings(max_examples=10, deadline=None)
def test_every_kind_of_factor_is_honoured(runs, seed, limited):
    factors = [
        Factor("a", 0, 100, step=0.1),
        Factor("b", 1, 10, step=1),
        Factor("dose", 0.01, 100, log=True),
        Factor("source", categories=["urea", "peptone", "yeast"]),
        Factor("heat", 25, 37, step=1, shared=True),
    ]
    plan = study_of(factors, [Limit({"a": 1, "b": 10}, high=120)] * limited, seed=seed).design(runs)
    assert plan.shape == (runs, 5)
    assert all(len(repr(value).split(".")[1]) == 1 for value in plan.a.tolist())
    assert set(plan.b) <= set(range(1, 11))
    assert plan.heat.nunique() == 1
    assert not limited or (plan.a + 10 * plan.b <= 120 + 1e-9).all()
    if runs >= 9:
        assert 0.2 < plan.dose.median() < 5
        assert plan.source.nunique() == 3
        assert np.ptp(plan.source.value_counts()) <= 1 + limited


@pytest.mark.parametrize("kind", KINDS)
def test_mixtures_sum_to_their_total(kind):
    study = study_of([Factor(name, 0, 100, step=1) for name in "abcd"], [Limit(dict.fromkeys("abcd", 1), 100, 100)])
    plan = study.design(kind=kind)
    assert (plan[list("abcd")].sum(axis=1) == 100).all()
    assert quadratic_rank(plan) == 10 if kind in ("uniform", *OPTIMAL) else "moved to meet a limit" in set(plan.note)


def test_levels_are_kept_or_refused():
    assert set(study_of(3).design(12, levels=3).x0) == {0, 5, 10}
    with pytest.raises(InputError, match="3 levels"):
        study_of(3, [Limit({"x0": 1, "x1": 1}, high=10)]).design(12, levels=3)


def test_a_limited_region_is_covered_more_evenly_than_by_chance():
    study = study_of(2, [Limit({"x0": 1, "x1": 1}, high=10)])
    rng = np.random.default_rng(0)
    region = 10 * rng.dirichlet([1, 1, 1], 2000)[:, :2]

    def mean_gap(points):
        return np.linalg.norm(region[:, None] - points, axis=2).min(axis=1).mean()

    assert mean_gap(study.design(12).to_numpy()) < min(mean_gap(rng.choice(region, 12)) for _ in range(30))


@pytest.mark.parametrize("runs", [7, 12, 16, 20, 35])
def test_repeats_come_only_when_recipes_run_out_and_are_labelled(runs):
    plan = study_of([Factor("a", 1, 4, step=1), Factor("b", 1, 4, step=1)]).design(runs)
    repeated = plan.duplicated(["a", "b"])
    assert (len(plan), repeated.sum()) == (runs, max(runs - 16, 0))
    assert (plan.note == "replicate").equals(repeated) if runs > 16 else "note" not in plan


def test_replicates_and_the_control_count_among_the_runs():
    study = study_of(AMINO_ACIDS, control=CONTROL)
    plan = study.design(22, replicates=2)
    assert plan.value_counts(["Asn", "Glu", "Pro"]).tolist() == [2] * 11
    assert plan.Asn[plan.note == "control"].tolist() == [0, 0]
    assert study.design(10, control=False).Asn.min() == 50


def test_a_shared_factor_takes_the_controls_value():
    study = study_of([Factor("a", 0, 1), Factor("heat", 25, 37, shared=True)], control={"a": 0, "heat": 28})
    assert set(study.design(6).heat) == {28}


@pytest.mark.parametrize(
    ("kind", "factors", "runs", "levels", "size", "rank"),
    [
        ("box-behnken", 3, None, None, 15, 10),
        ("box-behnken", 4, 29, None, 29, 15),
        ("central-composite", 2, None, 5, 11, 6),
        ("central-composite", 3, 20, None, 20, 10),
        ("central-composite", 5, None, 5, 29, 21),
        ("factorial", 3, None, None, 8, 7),
        ("factorial", 2, None, 3, 9, 6),
        ("factorial", 5, 16, None, 16, 16),
        ("factorial", 3, 11, None, 11, 8),
        ("plackett-burman", 7, None, None, 12, 12),
    ],
)
def test_tabulated_designs_fill_their_ranges_and_are_orthogonal(kind, factors, runs, levels, size, rank):
    plan = study_of(factors).design(runs, kind=kind, levels=levels)
    x = plan.iloc[:, :factors]
    assert (len(plan), quadratic_rank(plan), set(x.min()), set(x.max())) == (size, rank, {0}, {10})
    assert np.allclose(x.corr(), np.eye(factors))


@pytest.mark.parametrize("runs", [8, 12, 16, 20, 24])
def test_a_screen_with_room_to_spare_repeats_no_recipe_early(runs):
    assert (
        len(study_of(7).design(runs, kind="plackett-burman").drop(columns="note", errors="ignore").value_counts())
        >= 0.9 * runs
    )


def test_the_lattice_is_as_uniform_as_the_papers():
    plan = study_of(AMINO_ACIDS).design(10, kind="lattice")
    assert qmc.discrepancy((plan.rank() - 0.5) / 10) == pytest.approx(0.00931631)


def test_a_response_surface_design_is_repeated_in_each_category():
    plan = study_of([*AMINO_ACIDS, Factor("strain", categories=["A", "B"])]).design(26, kind="box-behnken")
    assert plan.strain.value_counts().tolist() == [13, 13]


@pytest.mark.parametrize(
    ("factors", "options", "message"),
    [
        (3, {"runs": 0}, "not 0"),
        (3, {"runs": 2.5}, "2.5"),
        (3, {"runs": 10**9}, "1 to 500"),
        (3, {"replicates": 60}, "not 600"),
        (3, {"kind": "taguchi"}, "'taguchi'"),
        (3, {"runs": 10, "replicates": 3}, "ask for 12"),
        (3, {"control": True}, "no control"),
        (3, {"runs": 10, "kind": "box-behnken"}, "13 recipes"),
        (2, {"kind": "box-behnken"}, "not 2"),
        (3, {"kind": "box-behnken", "levels": 5}, "not 5"),
        (20, {"kind": "factorial", "levels": 3}, "3486784401 recipes"),
        (9, {"runs": 8, "kind": "plackett-burman"}, "12 recipes"),
        (12, {"runs": 10, "kind": "lattice"}, "No lattice"),
    ],
)
def test_impossible_requests_are_refused(factors, options, message):
    with pytest.raises(InputError, match=message):
        study_of(factors).design(**options)


def test_a_refusal_says_that_the_control_takes_a_run():
    factors = [Factor(f"x{i}", 0, 1) for i in range(9)]
    study = Study(factors, [Response("y")], control={each.name: 0.5 for each in factors})
    with pytest.raises(InputError, match="12 recipes, and there is room for 11 beside any control"):
        study.design(12, kind="plackett-burman")
