import itertools

import numpy as np
import pydoe
import pytest
import statsmodels.api as sm

from fermpilot.models.effects import effects_table
from fermpilot.models.samples import Samples
from fermpilot.models.screening import EFFECT_SIZES, TermPrior, chances_active

NAMES = list("ABCDEFGHIJK")


def effects(x, y, **options):
    return effects_table(Samples.of(x, y, **options), NAMES, range(x.shape[1])).set_index("term")


def noise(count, seed=0):
    return np.random.default_rng(seed).standard_normal(count)


def test_the_chances_are_those_of_every_set_of_terms_written_out():
    rng = np.random.default_rng(0)
    x = rng.standard_normal((9, 5))
    y = x[:, 0] + 0.5 * x[:, 1] + noise(9, 1)
    together = np.triu(rng.normal(size=(5, 5)), 1)
    prior = TermPrior(rng.normal(-1, 1, 5), together + together.T, 0.0)
    sets, weights = np.array(list(itertools.product([0, 1], repeat=5))), np.zeros(32)
    for (row, active), (size, chance) in itertools.product(enumerate(sets), EFFECT_SIZES.items()):
        covariance = np.eye(9) + size**2 * (x * active) @ x.T
        likelihood = np.linalg.det(covariance) ** -0.5 * (y @ np.linalg.solve(covariance, y)) ** -4.5
        weights[row] += chance * likelihood * np.exp(prior.alone @ active + active @ together @ active)
    assert chances_active(x, y, y @ y, 9, prior) == pytest.approx(weights @ sets / weights.sum())


def test_effects_and_intervals_are_those_of_least_squares_on_the_active_terms():
    x, blocks = pydoe.ff2n(4)[1:], np.arange(15) % 3
    y = 5 * x[:, 0] - 3 * x[:, 1] + 2 * x[:, 0] * x[:, 1] + 10 * blocks + 0.3 * noise(15)
    found = effects(x, y, blocks=blocks).query("active")
    assert found.index.tolist() == ["A", "B", "A×B"]
    reference = sm.OLS(y, np.c_[x[:, :2], x[:, 0] * x[:, 1], np.eye(3)[blocks]]).fit()
    assert found[["effect_low", "effect_high"]].to_numpy() == pytest.approx(2 * reference.conf_int()[:3])


def test_replicates_count_the_same_as_rows_or_as_mean_and_sd():
    x = pydoe.ff2n(3)
    y = 2 * x[:, :1] + noise(24).reshape(8, 3)
    rows = effects(np.repeat(x, 3, axis=0), y.ravel())
    means = effects(x, y.mean(axis=1), sample_weight=[3] * 8, replicate_sd=y.std(axis=1, ddof=1))
    for column in ("effect", "effect_low", "chance"):
        assert means[column].to_numpy() == pytest.approx(rows[column].to_numpy())


def test_an_alias_goes_by_the_interaction_whose_factors_are_active():
    x = pydoe.fracfact("a b c abc")
    found = effects(x, 6 * x[:, 2] + 5 * x[:, 3] + 4 * x[:, 2] * x[:, 3] + 0.2 * noise(8))
    assert found.query("active")["aliases"].to_dict() == {"C": "", "D": "", "C×D": "A×B"}


def test_an_interaction_in_a_plackett_burman_design_is_not_taken_for_slopes():
    x = pydoe.pbdesign(11)[:, :8]
    found = effects(x, 3 * x[:, 0] + 2.5 * x[:, 4] + 3 * x[:, 0] * x[:, 4] + 0.5 * noise(12))
    assert set(found.query("active").index) == {"A", "E", "A×E"}
    assert found.loc["A×E", "aliases"].startswith("partly B, C, D")


def test_centre_points_give_one_curvature():
    x = np.vstack([pydoe.pbdesign(7), np.zeros((3, 7))])
    y = 4 * x[:, 0] + 6 * (x[:, 0] == 0) + 0.3 * noise(11)
    found = effects(x, y).loc["Curvature"]
    assert found["active"] and found["effect"] == pytest.approx(y[8:].mean() - y[:8].mean())


def test_fewer_runs_than_factors_and_results_with_no_noise():
    x = np.random.default_rng(0).choice([-1.0, 1], (9, 11))
    assert effects(x, 3 * x[:, 2]).query("active")["effect"].to_dict() == {"C": pytest.approx(6)}
    assert not effects(x, np.full(9, 7.0))["active"].any()
