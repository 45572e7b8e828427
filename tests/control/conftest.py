from dataclasses import replace

import pytest

import fermpilot as fp
from fermpilot.simulation.plants import LYSOZYME


@pytest.fixture(scope="session")
def batches():
    return LYSOZYME.batches(6, seed=20, assay_every=3)


@pytest.fixture(scope="session")
def model(batches):
    return fp.identify(batches)


@pytest.fixture(scope="session")
def unproven(model):
    return replace(model, feed_effect=model.feed_effect.model_copy(update={"gain": 0.0}))


@pytest.fixture(scope="session")
def build(model):
    """Makes a controller for the lysozyme plant."""

    def controller(**changes):
        settings = {"model": model, "setpoint": LYSOZYME.control.setpoint, "feed_limits": (10, 55), "max_move": 10}
        return fp.Controller(**settings | {"interval_h": 1} | changes)

    return controller


@pytest.fixture(scope="session")
def healthy(build):
    """A controlled batch with hourly assays."""
    from fermpilot.simulation.closed_loop import closed_loop

    return closed_loop(LYSOZYME, build(), seed=7)


@pytest.fixture(scope="session")
def told(build, healthy):
    """Makes a controller that knows the healthy batch's feeds and assays before an hour."""

    def controller(hour, **changes):
        fresh = build(**changes)
        for k in range(hour):
            fresh.observe(k, healthy.assays[k])
            fresh.applied(k, healthy.feeds[k])
        return fresh

    return controller
