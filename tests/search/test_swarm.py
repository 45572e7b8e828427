import numpy as np
import pytest

from fermpilot import InputError
from fermpilot.search.swarm import minimise


def rastrigin(x):
    x = x - [1.3, -0.4]
    return (10 + x**2 - 10 * np.cos(2 * np.pi * x)).sum(axis=1)


@pytest.mark.parametrize("seed", range(5))
def test_finds_the_lowest_of_many_minima(seed):
    best = minimise(rastrigin, [-5, -5], [5, 5], seed=seed)
    assert best.position == pytest.approx([1.3, -0.4], abs=1e-3)
    assert best.cost == rastrigin(best.position[None])[0]
    assert np.all(np.diff(best.history) <= 0)


def test_particles_keep_to_the_box_and_the_speed_limit():
    seen = []
    best = minimise(lambda x: seen.append(x) or x.sum(axis=1), [0, 10], [1, 30])
    assert np.shape(seen) == (150, 20, 2)
    assert np.all((np.array(seen) >= [0, 10]) & (np.array(seen) <= [1, 30]))
    assert np.all(np.abs(np.diff(seen, axis=0)) <= np.array([0.2, 4]) + 1e-12)
    assert best.position.tolist() == [0, 10]


def test_nan_is_never_the_best():
    best = minimise(lambda x: np.where(x[:, 0] < 0.5, np.nan, x[:, 0]), [0], [1])
    assert best.cost == pytest.approx(0.5, abs=1e-4)


def test_the_seed_fixes_the_search():
    first, second = (minimise(rastrigin, [-5, -5], [5, 5], seed=3, iterations=5) for _ in range(2))
    assert first.history.tolist() == second.history.tolist()


@pytest.mark.parametrize(("low", "high"), [([1], [0]), ([0], [np.inf]), ([np.nan], [1]), ([0, 0], [1])])
def test_bad_ranges_are_refused(low, high):
    with pytest.raises(InputError, match="ranges"):
        minimise(rastrigin, low, high)
