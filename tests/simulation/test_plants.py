from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest

from fermpilot import InputError
from fermpilot.simulation.closed_loop import closed_loop
from fermpilot.simulation.plant import Sampling
from fermpilot.simulation.plants import LYSOZYME, PENICILLIN, bundled_plant


@pytest.mark.parametrize(("plant", "last_assay"), [(LYSOZYME, 37.801847), (PENICILLIN, 38.240400)])
def test_a_seed_always_gives_the_same_batch(plant, last_assay):
    table = plant.batches(1, seed=0)
    assert table.biomass.iloc[-1] == pytest.approx(last_assay, abs=1e-4)
    assert table.feed.between(*plant.control.feed_limits).all()
    assert table.feed.diff().abs().max() <= plant.control.max_move + 1e-9


def test_the_length_of_a_step_does_not_change_the_batch():
    coarse, fine = (LYSOZYME.inoculate(np.random.default_rng(0)) for _ in range(2))
    coarse.advance(20, 10)
    for _ in range(40):
        fine.advance(20, 0.25)
    assert fine.state == pytest.approx(coarse.state, rel=1e-5)


class Listener:
    def __init__(self):
        self.drawn, self.known_at = [], {}

    def observe(self, time_h, biomass):
        self.drawn.append(time_h)

    def applied(self, time_h, feed):
        assert time_h < LYSOZYME.control.control_start_h

    def step(self, time_h):
        self.known_at[time_h] = self.drawn[-1]
        return SimpleNamespace(feed=20.0)


def test_a_labs_day_has_late_results_and_no_assays_at_night():
    run = closed_loop(LYSOZYME, listener := Listener(), 0, Sampling(every=4, delay=1, night_h=16, relative_sd=0.1))
    assert listener.drawn == [0, 4, 8, 24, 28, 32, 48, 52, 56]
    assert (listener.known_at[24], listener.known_at[25]) == (8, 24)
    assert 0.03 < np.nanstd(run.assays / run.biomass) < 0.2
    assert run.feeds.tolist() == [15] * 12 + [20] * 60
    assert run.mean_move == pytest.approx(5 / 60)


@pytest.mark.parametrize(
    "build",
    [
        lambda: bundled_plant("yeast"),
        lambda: Sampling(every=0),
        lambda: Sampling(night_h=24),
        lambda: Sampling(relative_sd=5),
        lambda: LYSOZYME.with_control(interval_h=1e-6),
        lambda: replace(LYSOZYME, hours=np.nan),
        lambda: LYSOZYME.with_control(control_start_h=80),
    ],
)
def test_impossible_runs_are_refused(build):
    with pytest.raises(InputError):
        build()
