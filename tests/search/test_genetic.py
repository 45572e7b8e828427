import numpy as np
import pytest

from fermpilot.errors import InputError
from fermpilot.search.genetic import genetic_search


def rastrigin(points):
    return np.sum((points - 1) ** 2 + 10 - 10 * np.cos(2 * np.pi * (points - 1)), axis=1)


@pytest.mark.parametrize("seed", range(4))
def test_it_finds_the_deepest_of_many_valleys(seed):
    found = genetic_search(rastrigin, [-5] * 3, [5] * 3, maximise=False, seed=seed)
    assert found.x == pytest.approx([1, 1, 1], abs=0.01)
    assert found.value == rastrigin(found.x[None])[0] == found.history[-1].min()
    assert (np.diff(found.history, axis=0) <= 0).all()


def test_the_defaults_are_the_papers_and_restarts_share_each_call():
    sizes = []
    genetic_search(lambda points: sizes.append(len(points)) or points[:, 0], [0], [1], restarts=3)
    assert sizes == [3 * 20] * 101


def test_an_optimum_on_the_bounds_is_reached_exactly():
    assert genetic_search(lambda points: points @ [1, -1], [2, 3], [4, 5]).x.tolist() == [4, 3]


def test_the_result_depends_on_the_seed_and_not_on_the_responses_unit():
    def search(scale, seed):
        return genetic_search(lambda points: scale * rastrigin(points), [-5, -5], [5, 5], seed=seed).x.tolist()

    assert search(1, 0) == search(1024, 0) != search(1, 1)


def test_only_repaired_points_are_scored():
    def objective(points):
        assert points.sum(axis=1) == pytest.approx(1)
        return -np.sum((points - [0.2, 0.3, 0.5]) ** 2, axis=1)

    found = genetic_search(
        objective,
        [0.01] * 3,
        [1] * 3,
        sample=lambda count, rng: rng.dirichlet([1, 1, 1], count),
        repair=lambda points: points / points.sum(axis=1, keepdims=True),
    )
    assert found.x == pytest.approx([0.2, 0.3, 0.5], abs=1e-3)


def test_a_given_start_is_never_lost():
    assert genetic_search(lambda points: points[:, 0] == 0.123, [0], [1], start=np.array([[0.123]])).x == [0.123]


def test_points_without_a_value_lose():
    found = genetic_search(lambda points: np.where(points[:, 0] > 0.5, np.nan, points[:, 0]), [0], [1])
    assert found.value == pytest.approx(0.5, abs=1e-3)
    with pytest.raises(InputError, match="no point"):
        genetic_search(lambda points: points[:, 0] * np.nan, [0], [1])


@pytest.mark.parametrize(
    "wrong", [{"low": [2]}, {"high": [np.inf]}, {"mutation": 2}, {"population": 1}, {"restarts": 0}]
)
def test_bad_settings_are_refused(wrong):
    with pytest.raises(InputError, match=", not "):
        genetic_search(rastrigin, **{"low": [0], "high": [1], **wrong})
