import pickle

import numpy as np
import pytest

import fermpilot as fp
from fermpilot.dynamics.filtering.update import update
from fermpilot.simulation.plants import LYSOZYME

FEEDS = LYSOZYME.along(LYSOZYME.control.reference)


@pytest.fixture
def running(either, new_batch):
    known, timeline = either.start(), either.timeline(either.read(new_batch), 30)
    for row in known.follow(timeline):
        known.take(timeline.readings[row])
    return known


def test_an_ordinary_reading_gets_the_textbook_update():
    root, gradient = np.random.default_rng(0).normal(size=(4, 4)), np.array([1.0, 0, 0.5, 0])
    means, covariances = np.zeros((1, 4)), (root @ root.T)[None]
    gain = covariances[0] @ gradient / (gradient @ covariances[0] @ gradient + 0.3)
    expected = (np.eye(4) - np.outer(gain, gradient)) @ covariances[0]
    update(
        means, covariances, np.full(4, -np.inf), gradient[None], 0, np.zeros(1), np.full(1, 0.3), 0.4, 0.0, 0.0, True
    )
    assert means[0] == pytest.approx(0.4 * gain)
    assert covariances[0] == pytest.approx(expected)


def test_polling_each_minute_gives_the_same_estimate_as_each_hour(running):
    polled = running.copy()
    for minute in range(1, 181):
        polled.advance(30 + minute / 60, [30.0])
    assert running.time_h == 30
    running.advance(33, [30.0])
    assert polled.biomass == pytest.approx(running.biomass, rel=0.002)
    assert polled.estimate("biomass")[1] == pytest.approx(running.estimate("biomass")[1], rel=0.1)


@pytest.mark.parametrize("factor", [0.5, 2, 10, 1e6])
def test_a_lone_wild_reading_is_ignored(running, factor):
    before = running.biomass
    assert running.update("biomass", factor * before).slip > 0.99
    assert running.biomass == pytest.approx(before, rel=0.002)
    assert running.update("biomass", before).slip < 0.01


def test_a_shift_that_is_repeated_or_trusted_is_followed(running):
    before, trusting = running.biomass, running.copy()
    for _ in range(2):
        running.update("biomass", 0.7 * before)
    trusting.update("biomass", 0.7 * before, trusted=True)
    assert [running.biomass, trusting.biomass] == pytest.approx([0.7 * before] * 2, rel=0.02)


def test_a_small_miss_of_four_sds_is_the_models_and_is_followed(running):
    expected, sd = running.expected("biomass")
    assert running.update("biomass", expected + 4 * sd).slip < 0.5
    assert running.biomass > expected + sd


def test_the_filter_learns_how_this_batch_differs(model):
    parameters, state = LYSOZYME.draw(np.random.default_rng(0), spread=0)
    parameters[list(LYSOZYME.parameters).index("growth_yield")] *= 1.12
    truth, known = LYSOZYME.run(FEEDS, parameters, state)[:, 0], model.start()
    for hour in range(1, 41):
        known.advance(hour, FEEDS[hour - 1 : hour])
        known.update("biomass", truth[hour])
    unlearned = known.copy()
    unlearned.means[:, model.structure.place("death") :] = 0
    for each in (known, unlearned):
        each.advance_through(np.arange(40.0, 51), FEEDS[40:50, None])
    assert abs(known.biomass - truth[50]) < abs(unlearned.biomass - truth[50]) / 3


def test_plausible_batches_spread_as_the_real_ones_do(model):
    rng, drawn = np.random.default_rng(0), []
    for _ in range(40):
        batch = pickle.loads(pickle.dumps(model)).draw(rng) if not drawn else model.draw(rng)
        for hour in range(50):
            batch.advance(hour + 1, FEEDS[hour : hour + 1])
        drawn.append(batch.biomass)
    real = [LYSOZYME.run(FEEDS[:51], *LYSOZYME.draw(rng))[-1, 0] for _ in range(25)]
    assert np.mean(drawn) == pytest.approx(np.mean(real), rel=0.06)
    assert 0.5 < np.std(drawn) / np.std(real) < 2


def test_the_filter_refuses_what_would_spoil_it(running):
    for spoil in (
        lambda: running.update("biomass", np.nan),
        lambda: running.update("colour", 1.0),
        lambda: running.advance(31, [np.nan]),
        lambda: running.advance(1e12, [1.0]),
        lambda: running.advance(31, [1.0, 2.0]),
    ):
        with pytest.raises(fp.InputError):
            spoil()
    assert np.isfinite(running.means).all()
