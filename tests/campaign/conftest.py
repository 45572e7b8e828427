import pytest

from fermpilot.simulation.setup import prepare


@pytest.fixture(scope="session")
def setup():
    """The simulated lysozyme plant, and a model identified from nine of its batches."""
    return prepare("lysozyme", seed=30)


@pytest.fixture(scope="session")
def model(setup):
    return setup.model


@pytest.fixture(scope="session")
def model_file(model, tmp_path_factory):
    return model.save(tmp_path_factory.mktemp("model") / "model.json")
