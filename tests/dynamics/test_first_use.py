"""Other units, edited files, and a model saved by the first release."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import fermpilot as fp
from benchmarks.lab_plant import lab_batches
from fermpilot.control.advice import advise

VERSION_1 = Path(__file__).with_name("version-1.json")
BATCH = pd.DataFrame({"time_h": [0, 4, 8, 12], "feed": 15.0, "biomass": [3.0, 5.8, 11.0, 14.0]})


@pytest.fixture(scope="module")
def saved():
    return fp.load_model(VERSION_1)


def test_a_model_of_version_1_forecasts_as_it_did(saved):
    assert saved.forecast(BATCH, [20]).iloc[0].tolist() == pytest.approx([20.0, 14.2834, 13.2732, 15.2936], rel=0.01)


@pytest.mark.parametrize(
    ("name", "recorded", "then"),
    [
        (
            "signal",
            {"log_every_min": 30},
            [[29.026, 26.373, 31.678], [34.095, 29.863, 38.326], [30.246, 24.613, 35.879]],
        ),
        (
            "inputs",
            {"log_every_min": 60, "assay_error": 0.01, "further_inputs": True},
            [[29.427, 27.039, 31.815], [33.311, 28.28, 38.343], [32.004, 25.043, 38.965]],
        ),
    ],
)
def test_so_do_those_with_a_correction_a_probe_conditions_substrate_and_volume(name, recorded, then, tmp_path):
    """The files and the figures are those of commit 2e5e21a, with fewer left-out rows and alternatives."""
    model, batch = fp.load_model(VERSION_1.with_stem(f"version-1-{name}")), lab_batches(1, 50, **recorded)
    batch.loc[batch.time_h > 26, list(model.columns.measured)] = None
    for each in (model, fp.load_model(model.save(tmp_path / "model.json"))):
        assert each.forecast(batch, [27, 34, 48]).iloc[:, 1:4].to_numpy() == pytest.approx(np.array(then), rel=0.01)
    assert "left-out" in model.report(tmp_path / "model.html").read_text(encoding="utf-8")


@pytest.mark.parametrize(("column", "factor"), [("feed", 1000), ("biomass", 1000), ("biomass", 0.001)])
def test_a_batch_in_another_unit_is_refused(saved, column, factor):
    batch = BATCH.assign(**{column: factor * BATCH[column]})
    with pytest.raises(fp.InputError, match=f"usual {column} .* Check its unit"):
        saved.forecast(batch, [20])
    with pytest.raises(fp.InputError, match="Check its unit"):
        advise(saved, batch, {0: 20})


def test_one_wild_assay_is_no_other_unit(saved):
    assert advise(saved, BATCH.assign(biomass=[3.0, 5.8, 11.0, 14000]), {0: 20}).set_aside == (12,)


def test_feed_limits_in_another_unit_are_refused(saved):
    with pytest.raises(fp.InputError, match=r"lowest feed is 1e\+04"):
        fp.Controller(saved, {0: 20}, (10_000, 55_000), 10_000, 1)


def test_the_controller_takes_what_pandas_gives(saved):
    plain, other = (fp.Controller(saved, points, (10, 55), 10, 1) for points in ({12: 14}, pd.Series({12: 14})))
    other.observe(8, pd.NA)
    assert other.step(12) == plain.step(12)


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
def test_a_model_edited_into_nonsense_gives_no_forecast(tmp_path):
    data = json.loads(VERSION_1.read_text(encoding="utf-8"))
    data["fitted"]["parameters"]["yield_spread"] = 1e300
    (path := tmp_path / "model.json").write_text(json.dumps(data), encoding="utf-8")
    with pytest.raises(fp.InputError, match="no finite forecast"):
        fp.load_model(path).forecast(BATCH, [20])
