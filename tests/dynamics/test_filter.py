import pickle
from dataclasses import replace

import numpy as np
import pytest
from fermpilot.dynamics.balance_fit import Estimate
from fermpilot.dynamics.balance_layout import FEED, PARAMETERS, POOL
from fermpilot.dynamics.balance_step import correction, step
from fermpilot.dynamics.kalman import correct, scatter
from scipy.integrate import solve_ivp

import fermpilot as fp
from fermpilot.dynamics.batches.table import read_batches
from fermpilot.dynamics.batches.training import Training
from fermpilot.dynamics.validation.left_out import left_out_forecasts
from fermpilot.simulation.plants import LYSOZYME

PLAN = np.linspace(20, 40, 8)[:, None]


def changed(balance, **values):
    vector = balance.vector.copy()
    for name, value in values.items():
        vector.view(PARAMETERS)[name] = value
    return replace(balance, vector=vector)


@pytest.fixture
def corrected(model):
    """A balance with a made-up correction, learned on 0 to 50 h."""
    high, width = np.zeros((2, PARAMETERS["feature_high"].shape[0]))
    high[0], width[0] = 50, 0.03
    settings = {"correction_bias": 0.01, "centre_count": 1, "centres": 15, "weights": 0.02}
    return changed(model.structure, **settings, feature_low=0, feature_high=high, inverse_width=width)


@pytest.fixture
def running(either, new_batch):
    return either.replay(new_batch[new_batch.time_h <= 30])


@pytest.mark.parametrize("feed", [0.0, 15.0, 80.0])
def test_the_steps_solve_the_stated_equations(model, feed):
    balance = changed(model.structure, centre_count=0, overflow=0.01, lag_h=1.5, saturation=0.02)
    p = balance.parameters

    def rates(time_h, state):
        mass, pool, volume, work = state
        x, s = mass / volume, max(pool / volume, 0)
        mu = p["growth_rate"] / (1 + (x / p["crowding"]) ** 2) / (1 + s / p["inhibition"]) / (1 + (1.5 / time_h) ** 2)
        uptake, upkeep = (mu + p["maintenance"]) * mass * s / (0.02 * x + s), p["maintenance"] * mass
        lost = (p["decay"] + p["ageing"] * work / volume) * mass
        supply = p["supply"][0] * feed
        return max(uptake - upkeep, 0) - lost, supply - uptake - 0.01 * x * pool, p["dilution"][0] * feed, mass

    exact = solve_ivp(rates, (1e-6, 40), [p["inoculum"], p["first_pool"], 1, 0], "LSODA", rtol=1e-7).y[:, -1]
    mean, covariance, _ = balance.start()
    balance.propagate(mean, covariance, 0.0, 40.0, np.array([feed]))
    assert mean[0] == pytest.approx(exact[0] / exact[2], rel=0.015)


@pytest.mark.parametrize(("biomass", "pool"), [(5, 8), (20, 0.01), (33, 1)])
def test_the_jacobian_matches_differences(corrected, biomass, pool):
    point = np.array([biomass, pool, 1.1, 0.02, -0.03, 0.001, 25.0])

    def stepped(point):
        state, jacobian = np.append(point[:FEED], [300.0, 20.0]), np.empty((2, FEED + 1))
        step(corrected.parameters, state, 20.0, 0.5, point[FEED:].copy(), jacobian)
        return state[: POOL + 1], jacobian

    differences = [(stepped(point + nudge)[0] - stepped(point - nudge)[0]) / 2e-6 for nudge in 1e-6 * np.eye(FEED + 1)]
    assert stepped(point)[1] == pytest.approx(np.transpose(differences), rel=1e-4, abs=1e-7)


def test_the_correction_fades_outside_its_data(corrected):
    assert correction(corrected.parameters, 15.0, np.zeros(1)) == pytest.approx(0.03)
    assert correction(corrected.parameters, 85.0, np.zeros(1)) < 1e-6


def test_an_ordinary_reading_gets_the_textbook_update():
    root, gradient = np.random.default_rng(0).normal(size=(4, 4)), np.array([1.0, 0, 0.5, 0])
    mean, covariance = np.zeros(4), root @ root.T
    gain = covariance @ gradient / (gradient @ covariance @ gradient + 0.3)
    expected = (np.eye(4) - np.outer(gain, gradient)) @ covariance
    correct(mean, covariance, np.full(4, -np.inf), gradient, 0, 0.4, 0.3, 0.0, False)
    assert mean == pytest.approx(0.4 * gain)
    assert covariance == pytest.approx(expected)


def test_draws_have_the_covariance_asked_for_even_if_singular():
    rng, root = np.random.default_rng(0), np.array([[1.0, 0], [0, 0], [2, 0], [1, 1]])
    draws = np.zeros((4000, 4))
    for draw in draws:
        scatter(draw, root @ root.T, np.full(4, -np.inf), rng.normal(size=4))
    assert np.cov(draws.T) == pytest.approx(root @ root.T, abs=0.2)


def test_the_fit_scores_the_same_forecasts_as_the_filter_makes(model, batches):
    training = Training(read_batches(batches, model.columns), model.columns, model.summary)
    made = left_out_forecasts(training, [model.structure] * 5).query("not is_next")
    scored = Estimate(training, model.measured, model.structure.vector, [], np.empty(0)).posterior().forecasts
    means, variances = scored(model.structure.vector)[:, model.summary.assays :][:, : len(made)]
    assert means == pytest.approx(made.forecast.to_numpy())
    assert variances == pytest.approx(made.sd.to_numpy() ** 2)


def test_the_gain_is_the_trajectorys_derivative_by_the_feed(running):
    predicted = running.predict(PLAN, 1.0)
    nudged = [running.predict(PLAN + 1e-4 * nudge[:, None], 1.0).biomass for nudge in np.eye(len(PLAN))]
    assert predicted.gain == pytest.approx((np.array(nudged) - predicted.biomass).T / 1e-4, rel=0.01, abs=1e-6)
    assert predicted.biomass == pytest.approx(running.outlook(PLAN, 1.0)[0])


def test_polling_each_minute_gives_the_same_estimate_as_each_hour(running):
    polled = running.copy()
    for minute in range(1, 181):
        polled.advance(30 + minute / 60, [30.0])
    assert running.time_h == 30
    running.advance(33, [30.0])
    assert polled.biomass == pytest.approx(running.biomass, rel=0.002)
    assert polled.biomass_sd == pytest.approx(running.biomass_sd, rel=0.1)


def test_a_lone_wild_reading_is_ignored_and_a_lasting_shift_is_followed(running):
    before, trusting = running.biomass, running.copy()
    error, sd = running.update("biomass", 5 * before)
    assert error > 50 * sd
    assert running.biomass == pytest.approx(before, abs=0.01)
    running.update("biomass", before)
    for _ in range(2):
        running.update("biomass", 0.7 * before)
    trusting.update("biomass", 0.7 * before, trusted=True)
    assert [running.biomass, trusting.biomass] == pytest.approx([0.7 * before] * 2, rel=0.02)


def test_feed_beyond_the_cells_appetite_piles_up_and_stops_counting(model, new_batch):
    running = model.replay(new_batch[new_batch.time_h <= 30])
    modest, flood = running.predict(PLAN, 1.0), running.predict(np.full((3, 1), 4 * running.usable_feed), 1.0)
    assert modest.excess_h.max() < 0.5 < 2 < flood.excess_h[-1]
    assert flood.gain[-1, -1] < 0.05 * modest.gain[-1, -1]


def test_the_filter_learns_how_this_batch_differs(model):
    parameters, state = LYSOZYME.draw(np.random.default_rng(0), spread=0)
    parameters[list(LYSOZYME.parameters).index("growth_yield")] *= 1.12
    feeds = LYSOZYME.along(LYSOZYME.recipe)
    truth, known = LYSOZYME.run(feeds, parameters, state)[:, 0], model.start()
    for hour in range(1, 41):
        known.advance(hour, feeds[hour - 1 : hour])
        known.update("biomass", truth[hour])
    unlearned = known.copy()
    unlearned.mean[3:6] = 0
    errors = [abs(each.predict(feeds[40:50, None], 1.0).biomass[-1] - truth[50]) for each in (known, unlearned)]
    assert errors[0] < errors[1] / 3


def test_plausible_batches_spread_as_the_real_ones_do(model):
    rng, feeds, drawn = np.random.default_rng(0), LYSOZYME.along(LYSOZYME.recipe), []
    for _ in range(60):
        batch = pickle.loads(pickle.dumps(model)).draw(rng) if not drawn else model.draw(rng)
        for hour in range(50):
            batch.advance(hour + 1, feeds[hour : hour + 1])
        drawn.append(batch.biomass)
    real = [LYSOZYME.run(feeds[:51], *LYSOZYME.draw(rng))[-1, 0] for _ in range(25)]
    assert np.mean(drawn) == pytest.approx(np.mean(real), rel=0.06)
    assert 0.5 < np.std(drawn) / np.std(real) < 2


def test_the_filter_refuses_what_would_spoil_it(running):
    for spoil in (
        lambda: running.update("biomass", np.nan),
        lambda: running.update("colour", 1.0),
        lambda: running.advance(31, [np.nan]),
        lambda: running.advance(1e12, [1.0]),
        lambda: running.advance(31, [1.0, 2.0]),
        lambda: running.predict(np.ones(3), 1.0),
    ):
        with pytest.raises(fp.InputError):
            spoil()
    assert np.isfinite(running.mean).all()
