import pytest

import fermpilot as fp
from benchmarks.cultures import CULTURES
from fermpilot.simulation.plants import LYSOZYME


@pytest.fixture(scope="session")
def batches():
    return LYSOZYME.batches(5, 30, assay_every=4)


@pytest.fixture(scope="session")
def model(batches):
    return fp.identify(batches)


@pytest.fixture(scope="session")
def narx_model():
    return fp.identify(LYSOZYME.batches(4, 30), structure="narx")


@pytest.fixture(params=["model", "narx_model"])
def either(request):
    return request.getfixturevalue(request.param)


@pytest.fixture(scope="session")
def new_batch():
    return LYSOZYME.batches(1, 31)


@pytest.fixture(scope="session")
def induced():
    return CULTURES["induced bacterium"]


@pytest.fixture(scope="session")
def induced_batches(induced):
    return induced.batches(5, 1)
