import itertools

import numpy as np
import pytest
from scipy import stats
from sklearn.gaussian_process.kernels import Matern

from fermpilot.models import GaussianProcess
from fermpilot.models.gp.data import FactorCoding, PooledRuns
from fermpilot.models.gp.posterior import MixturePosterior, log_likelihood
from fermpilot.models.gp.prior import LEVEL_VARIANCE, Particles, draws_needed
from fermpilot.models.gp.smc import temper
from fermpilot.models.samples import Samples

RNG = np.random.default_rng(0)
X = RNG.random((12, 3))
Y = np.exp(X @ [2, 1, 0]) + 0.1 * RNG.standard_normal(12)
DATA = PooledRuns(Samples.of(X, Y), FactorCoding(np.array([[0.0, 1]] * 3), (), ()))
PARTICLES = Particles(RNG.standard_normal((12, draws_needed(DATA))), DATA, 1)


def textbook(index, coded):
    """One particle's prior mean and covariance, term by term."""
    e = PARTICLES
    v, q = e.features(coded)[:, index]
    pairs = np.column_stack([v[:, i] * v[:, j] for i, j in itertools.combinations(range(3), 2)])
    terms = np.hstack([e.linear[index] * v, e.squares[index] * q, e.pairs[index] * pairs])
    residual = e.residual[index] ** 2 * Matern(e.length[index, 0], nu=2.5)(v)
    return e.dome[index] * q @ DATA.curvature_shown, LEVEL_VARIANCE + terms @ terms.T + residual


def noise(index):
    return np.diag(PARTICLES.flask_sd(PARTICLES.latent)[index] ** 2 + PARTICLES.nugget[index] ** 2)


def test_tempering_finds_a_known_posterior_and_its_evidence():
    seen, sd = np.array([1.5, -1.0, 0.3]), np.array([0.1, 0.5, 2.0])
    z, evidence = temper(lambda z: stats.norm.logpdf(seen, z, sd).sum(axis=1), 3, 1000, 8, np.random.default_rng(0))
    assert z.mean(axis=0) == pytest.approx(seen / (1 + sd**2), abs=0.08)
    assert z.std(axis=0) == pytest.approx(sd / np.hypot(1, sd), rel=0.1)
    assert evidence == pytest.approx(stats.norm.logpdf(seen, 0, np.hypot(1, sd)).sum(), abs=0.3)


def test_the_likelihood_is_the_normal_density_with_the_warps_jacobian():
    jacobian = np.log((PARTICLES.warp(DATA.t + 1e-6) - PARTICLES.warp(DATA.t - 1e-6)) / 2e-6).sum(axis=1)
    for index, found in enumerate(log_likelihood(PARTICLES)):
        mean, covariance = textbook(index, DATA.coded)
        expected = stats.multivariate_normal.logpdf(PARTICLES.latent[index], mean, covariance + noise(index))
        assert found - 6 * np.log(2 * np.pi) == pytest.approx(expected + jacobian[index], rel=1e-4)
    assert PARTICLES.unwarp(PARTICLES.latent) == pytest.approx(np.tile(DATA.t, (12, 1)))


def test_predictions_are_the_conditional_normal():
    new = np.array([[0.2, 0.9, 0.5], [1.2, 0.5, 0.1]])
    latent = []
    for index in range(12):
        mean, covariance = textbook(index, np.vstack([DATA.coded, DATA.coding(new)]))
        gain = np.linalg.solve(covariance[:12, :12] + noise(index), covariance[:12, 12:]).T
        variance = np.diag(covariance[12:, 12:] - gain @ covariance[:12, 12:])
        latent.append([mean[12:] + gain @ (PARTICLES.latent[index] - mean[:12]), np.sqrt(variance)])
    mean, sd = np.swapaxes(latent, 0, 1)
    posterior = MixturePosterior(PARTICLES, 0)
    assert posterior.mean(new) == pytest.approx(DATA.raw(PARTICLES.unwarp(mean)).mean(axis=0), rel=1e-5)
    draws = DATA.raw(PARTICLES.unwarp(mean + sd * np.random.default_rng(0).standard_normal((2000, 12, 2))))
    for end, share in zip(posterior.interval(new, with_noise=False), [0.025, 0.975], strict=True):
        assert (draws < end).mean(axis=(0, 1)) == pytest.approx([share] * 2, abs=0.01)


def test_fantasising_a_run_removes_the_doubt_there_and_keeps_the_mean_on_average():
    posterior, x, rng = GaussianProcess().fit(X, Y).posterior_, np.array([0.9, 0.1, 0.9]), np.random.default_rng(0)
    mean, sd = posterior.moments(x[None])[..., 0]
    after = np.array([posterior.fantasise(x, rng).moments(x[None])[..., 0] for _ in range(20)])
    assert after[:, 1].mean() < 0.3 * sd.mean()
    moves = (after[:, 0] - mean) / sd
    assert moves.mean() == pytest.approx(0, abs=0.1) and moves.std() == pytest.approx(1, abs=0.15)


def test_a_plain_quadratic_is_recognised_and_extrapolated():
    def truth(x):
        return 3 + x[:, 0] - 2 * x[:, 0] * x[:, 1] + x[:, 1] ** 2

    rng = np.random.default_rng(1)
    x, far = rng.uniform(-1, 1, (20, 2)), np.array([[1.5, -1.5]])
    model = GaussianProcess().fit(x, truth(x) + 0.02 * rng.standard_normal(20))
    assert model.predict(far) == pytest.approx(truth(far), abs=0.3)


def test_intervals_hold_when_the_noise_grows_with_the_value():
    rng, held, ratios = np.random.default_rng(2), [], []
    for _ in range(4):
        x = rng.random((330, 2))
        truth = 2 + 20 * x[:, 0] * np.sin(2.5 * x[:, 1])
        y = truth * (1 + 0.08 * rng.standard_normal(330))
        low, high = GaussianProcess().fit(x[:30], y[:30]).interval(x[30:], "run")
        held.append(np.mean((low < y[30:]) & (y[30:] < high)))
        ratios.append(np.mean((high - low)[truth[30:] > 12]) / np.mean((high - low)[truth[30:] < 5]))
    assert 0.9 < np.mean(held) < 0.99 and np.mean(ratios) > 1.5


def test_counts_over_six_decades_are_predicted_by_ratio():
    x = np.random.default_rng(3).random((16, 2))
    model = GaussianProcess().fit(x, 10 ** (3 + 6 * x[:, 0] + 0.05 * np.random.default_rng(4).standard_normal(16)))
    assert np.log10(model.predict([[0.2, 0.5], [0.8, 0.5]])) == pytest.approx([4.2, 7.8], abs=0.1)


def test_the_answer_does_not_depend_on_units():
    one, other = GaussianProcess().fit(X, Y), GaussianProcess().fit(X * 1e-6 + 1e-3, Y * 1e9)
    assert other.predict(X * 1e-6 + 1e-3) == pytest.approx(one.predict(X) * 1e9, rel=1e-4)
