import numpy as np
import pandas as pd
import pytest

from fermpilot import Factor, Limit, Response, Study
from fermpilot.data import ITURIN
from fermpilot.recipe.sensitivity import perturb, sensitivities
from fermpilot.recipe.space.feasible import Space


def test_s_and_slopes_of_a_known_surface():
    space = Space([Factor("a", 0, 8), Factor("b", -2, 2), Factor("idle", 0, 1)])
    points = np.linspace(space.low, space.high, 9)
    table = perturb(lambda x: 100 + 3 * x[:, 0] + x[:, 1] ** 2, space, points, seed=0).table
    a, b, _ = points.std(axis=0, ddof=1)
    # For ε uniform on ±σ, the mean of ε² is σ²/3 and that of ε⁴ is σ⁴/5.
    assert table.S.tolist() == pytest.approx([3 * a / np.sqrt(3), b**2 / np.sqrt(5), 0], rel=0.03)
    assert table.centre_slope.tolist() == pytest.approx([6, 1, 0])
    assert table.edge_slope.tolist() == pytest.approx([6, 3, 0])


def test_log_scales_categories_and_mixtures_are_respected():
    factors = [Factor("dose", 1e-2, 1e2, log=True), Factor("kind", categories=["x", "y"])]
    space = Space([*factors, Factor("p", 0, 100), Factor("q", 0, 100)], [Limit({"p": 1, "q": 1}, 100, 100)])

    def predict(x):
        assert set(x[:, 1]) == {1}
        assert x[:, 2] + x[:, 3] == pytest.approx(100)
        return np.log10(x[:, 0])

    points = np.array([[0.01, 0, 20, 80], [1, 1, 50, 50], [100, 1, 70, 30]])
    table = perturb(predict, space, points, seed=0).table
    assert table.factor.tolist() == ["dose", "p", "q"]
    assert table.iloc[0, 1:].tolist() == pytest.approx([2, 2 / np.sqrt(3), 1, 1], rel=0.02)


def test_the_iturin_quadratic_gives_the_papers_amplitudes_and_leading_factor():
    study = Study([Factor("Asn", 50, 185), Factor("Glu", 200, 380), Factor("Pro", 50, 185)], [Response("titer")])
    found = sensitivities(study.fit(pd.read_csv(ITURIN / "design_runs.csv"), "quadratic"))
    assert found.table.amplitude.tolist() == pytest.approx([45.41, 60.55, 45.41], abs=0.01)
    assert found.table.S.idxmax() == 0
    assert found.profiles.value[:5].tolist() == [50, 83.75, 117.5, 151.25, 185]
    assert len(found.perturbations) == 3 * 30
