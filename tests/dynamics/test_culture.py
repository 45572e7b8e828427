"""Product, by-products, and inputs as labs have them, on simulated cultures whose equations are not the model's."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import fermpilot as fp
from benchmarks.cultures import CULTURES
from fermpilot.dynamics.notes import scores_by_signal
from fermpilot.dynamics.validation.ridge import _ridge
from fermpilot.report.dynamics import model_report

CASES = Path(__file__).with_name("cases")
ASSAYS = ["biomass", "substrate", "product", "byproduct"]


def from_the_start(model, batch):
    assayed = batch.dropna(subset="biomass").iloc[1:]
    known = batch.assign(**{name: batch[name].where(batch.time_h == 0) for name in [*ASSAYS, "volume"]})
    return model.forecast(known, assayed.time_h), assayed.reset_index()


def codes(model):
    return [note.code for note in model.notes]


@pytest.fixture(scope="module")
def whole(induced, induced_batches):
    return fp.identify(induced_batches, **induced.arguments)


def test_every_assay_of_a_new_run_is_forecast_from_its_start(whole, induced):
    pairs = [from_the_start(whole, batch) for _, batch in induced.batches(4, 2).groupby("batch")]
    forecast, measured = (pd.concat(part, ignore_index=True) for part in zip(*pairs, strict=True))
    assert list(forecast) == ["time_h", *(name + end for name in ASSAYS for end in ("", "_low", "_high"))]
    for name, share in (("biomass", 0.2), ("product", 0.7)):  # five runs tell little of the temperature's effect
        assert np.sqrt(np.mean((forecast[name] - measured[name]) ** 2)) < share * measured[name].std()
        assert measured[name].between(forecast[f"{name}_low"], forecast[f"{name}_high"]).mean() > 0.85


def test_no_product_is_made_without_induction(whole, induced_batches):
    batch = induced_batches[induced_batches.batch == "R1"]
    made, uninduced = (from_the_start(whole, each)[0]["product"].iloc[-1] for each in (batch, batch.assign(induced=0)))
    assert uninduced < 0.25 * made


def test_overfeeding_makes_the_byproduct_and_the_members_differ_most_far_from_the_data(whole, induced_batches):
    batch = induced_batches[induced_batches.batch == "R1"]
    usual, flooded = (from_the_start(whole, batch.assign(feed=share * batch.feed))[0].iloc[-1] for share in (1, 5))
    assert flooded.byproduct > 5 * usual.byproduct
    widths = [(end.biomass_high - end.biomass_low) / end.biomass for end in (usual, flooded)]
    assert widths[1] > 1.5 * widths[0]


def test_the_report_has_every_signal_a_ridge_and_the_curves(whole):
    titles = [section.title for section in model_report(whole).sections]
    assert titles[2:] == ["What it has learned", *(f"Left-out batches: {name}" for name in ASSAYS)]
    errors = scores_by_signal(whole).set_index(["signal", "span"])
    assert len(errors) == 8
    assert errors.rmse["biomass", "ahead"] < errors.rmse_ridge["biomass", "ahead"]


def test_the_ridge_is_scikit_learns():
    from sklearn.linear_model import RidgeCV

    rng = np.random.default_rng(0)
    X, new = rng.normal(size=(30, 12)), rng.normal(size=(5, 12))
    y = X[:, 0] + rng.normal(size=30)
    assert _ridge(X, y, new) == pytest.approx(RidgeCV(np.logspace(-1, 3, 9)).fit(X, y).predict(new))


def test_strains_are_told_apart_from_harvest_titers_alone_and_a_new_one_is_less_sure():
    table = CULTURES["fungus"].batches(8, 3)
    table["product"] = table["product"].where(table.time_h == 168)
    model = fp.identify(table, **CULTURES["fungus"].arguments)
    batch = table[table.batch == "R1"]
    ends = {strain: from_the_start(model, batch.assign(strain=strain))[0].iloc[-1] for strain in ("b", "C", "new")}
    assert ends["b"]["product"] > 1.5 * ends["C"]["product"]
    assert ends["new"].product_low < ends["C"]["product"] < ends["b"]["product"] < 1.2 * ends["new"].product_high


def test_runs_from_induction_with_samples_withdrawn_start_where_they_were_measured():
    culture = CULTURES["bacterium from induction"]
    model = fp.identify(culture.batches(4, 4), **culture.arguments)
    litres = model.structure.parameters["scale"][:, model.measured.index("volume")]
    assert np.mean(model.structure.parameters["withdrawal"][:, 2] * litres) == pytest.approx(0.001, rel=0.35)
    for _, batch in culture.batches(3, 5).groupby("batch"):
        forecast, measured = from_the_start(model, batch)
        assert forecast.biomass[0] == pytest.approx(measured.biomass[0], rel=0.2)


def test_a_bolus_is_an_amount_that_comes_after_its_rows_assay(cli):
    model = fp.load_model(cli("identify", CASES / "bolus.csv", "--bolus", "feed", "--json").json["model"])
    today = pd.DataFrame({"time_h": [0, 24, 48, 72], "biomass": [0.5, 0.9, 1.6, 2.9], "feed": np.nan})
    none, some = (model.forecast(today.assign(feed=[np.nan] * 3 + [amount]), [72, 120]).biomass for amount in (0, 8))
    assert some[0] == none[0]
    assert some[1] > none[1] + 0.5


def test_right_assays_at_a_sharp_turn_stay_in_the_error_and_the_miss_is_named():
    model = fp.identify(table := fp.read_table(CASES / "sharp-turn.csv"))
    assert "model_misses" in codes(model)
    assert "suspect_assay" not in codes(model)
    assert (model.left_out.span == "whole").sum() == table.biomass.count() - table.batch.nunique()


def test_assays_without_noise_give_a_model_and_varied_feeds_need_no_further_run():
    culture = CULTURES["precise animal cells"]
    table = culture.__class__(**vars(culture) | {"error": 0, "spread": (0,) * 4}).batches(5, 6, variety=1.2)
    model = fp.identify(table, substrate="substrate")
    errors = scores_by_signal(model).iloc[0]
    assert errors.rmse < 0.2 * errors.rmse_last_assay_held
    assert not model.feed_effect.needs_trial
