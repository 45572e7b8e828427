import pytest

import fermpilot as fp
from benchmarks.cultures import CULTURES
from fermpilot.simulation.harvests import past_batches


@pytest.fixture(scope="session")
def model():
    return fp.identify(past_batches(5, 7), substrate="substrate", volume="volume", product="titer")


@pytest.fixture(scope="session")
def planned(model):
    def plan(**options):
        usual = {"hours": 72, "feed_limits": {"feed": (0, 100)}, "interval_h": 2, "max_volume": 100}
        return fp.optimize_feed(model, **usual | options)

    return plan


@pytest.fixture(scope="session")
def plan(planned):
    return planned()


@pytest.fixture(scope="session")
def induced():
    culture = CULTURES["induced bacterium"]
    return fp.identify(culture.batches(4, 3), conditions=["induced", "temp"], product="product")
