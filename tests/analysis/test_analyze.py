"""Rates, yields and departures of simulated batches whose true values are known."""

import numpy as np
import openpyxl
import pandas as pd
import pytest

import fermpilot as fp
from benchmarks.analysis import sampled_batch
from fermpilot.analysis.bands import Curve, band_of, departure
from fermpilot.analysis.records import analysed_columns
from fermpilot.dynamics.batches.batch import Series

HOURS = np.arange(0, 48.1, 0.5)
UNITS = {"feed": "mL/h", "withdrawn": "mL", "volume": "L", "biomass": "g/L", "substrate": "g/L", "product": "mg/L"}


def grown(growth, name="A", noise=0.02, seed=0, **more):
    """A batch with any growth rate at all, which a feed of 20 mL/h dilutes to half."""
    volume, is_assayed = 1 + 0.02 * HOURS, HOURS % 3 == 0
    biomass = np.exp(np.append(0, np.cumsum(np.broadcast_to(growth, HOURS.shape)[:-1]) / 2)) / volume
    biomass *= 1 + noise * np.random.default_rng(seed).normal(size=len(HOURS))
    read = {"biomass": np.where(is_assayed, biomass, np.nan), "volume": np.where(is_assayed, volume, np.nan)}
    return pd.DataFrame({"batch": name, "time_h": HOURS, "feed": 20.0, **read, **more})


def at(result, batch, hours, name="growth_rate"):
    return result.rates[result.rates.batch == batch].set_index("time_h").loc[hours, name].to_numpy()


def codes(result):
    return [note.code for note in result.notes]


@pytest.fixture(scope="module")
def campaign():
    tables = [grown(0.08, f"G{i}", seed=i, strain="AB"[i % 2], oxygen=50.0 + i / 9) for i in range(4)]
    tables[0].loc[HOURS == 21, "biomass"] *= 10
    crash = np.where(HOURS < 27, 0.08, -0.1)
    tables.append(grown(crash, "<crash>", seed=5, strain="A", oxygen=np.where(HOURS < 24, 50.0, 5.0)))
    running = grown(0.08, seed=6, strain="A").drop(columns="batch")[:30]
    return fp.analyze(pd.concat(tables, ignore_index=True), good=["G0", "g1", "G2", "G3"], running=running)


@pytest.mark.parametrize("boluses", [False, True])
def test_yields_and_rates_with_a_third_of_the_broth_sampled_away(boluses):
    table = sampled_batch(boluses=boluses)
    table.attrs["units"] = UNITS | ({"feed": "mL"} if boluses else {})
    result = fp.analyze(table, boluses=["feed"] * boluses, withdrawn="withdrawn", feed_concentration=400)
    (row,) = result.summary.to_dict("records")
    assert [row["biomass_yield"], row["product_yield"]] == pytest.approx([0.45, 0.12], rel=0.01)
    assert row["max_growth_rate"] == pytest.approx(0.248, rel=0.04)
    assert (row["max_titer"], row["max_titer_h"]) == (table["product"].max(), 36)
    assert row["total_feed"] == pytest.approx(table.feed[:-1].sum() * (1 if boluses else 0.5))
    assert result.phases[["phase", "start_h"]].to_numpy().tolist() == [["batch", 0], ["feed", 9]]
    found = [at(result, "1", [6], name)[0] for name in ("growth_rate", "uptake_rate", "production_rate")]
    assert found == pytest.approx(0.247 * np.array([1, 1 / 0.45, 0.12 / 0.45]), rel=0.08)
    assert (result.units["product_yield"], result.units["uptake_rate"], codes(result)) == ("mg/g", "g/g/h", [])


def test_overfeeding_and_lost_product_are_named_and_dilution_is_no_loss():
    fed, overfed = sampled_batch(), sampled_batch(feed_ml_h=14, max_growth=0.14)
    decayed = fed.assign(product=fed["product"] * np.exp(-0.2 * np.maximum(fed.time_h - 24, 0)))
    # It makes nothing after 18 h, so its titer falls only by dilution.
    dilution = (overfed.feed / 2000 / overfed.volume.interpolate())[36:].cumsum().reindex(fed.index)
    overfed["product"] = overfed["product"].mask(dilution.notna() & overfed.volume.notna(), 1.286 * np.exp(-dilution))
    table = pd.concat({"fed": fed, "overfed": overfed, "decayed": decayed}, names=["batch"]).reset_index(level=0)
    result = fp.analyze(table, withdrawn="withdrawn", feed_concentration=400)
    summary = result.summary.set_index("batch")
    assert summary.index[summary.feed_piled_up > 0.15].tolist() == ["overfed"]
    assert summary.index[summary.product_lost > 0.1].tolist() == ["decayed"]
    assert codes(result) == ["overfed", "product_lost", "no_band"]


def test_the_rate_follows_the_assays_where_no_kinetics_would():
    result = fp.analyze(grown(np.select([HOURS < 12, HOURS < 24, HOURS < 36], [0.2, 0, 0.12], -0.06)))
    assert at(result, "A", [6, 18, 30, 42]) == pytest.approx([0.2, 0, 0.12, -0.06], abs=0.03)
    assert result.rates.uptake_rate.isna().all()


def test_a_chemostat_grows_at_its_dilution_rate_and_its_total_is_in_millilitres():
    steady = {"feed (mL/min)": 2.5, "volume (L)": 1.0, "biomass (g/L)": 5 + 0.05 * np.cos(np.arange(21) * 2)}
    result = fp.analyze(pd.DataFrame({"time_h": np.arange(0, 101, 5), **steady}))
    assert result.rates.growth_rate.median() == pytest.approx(0.15, rel=0.03)
    assert (result.summary.total_feed[0], result.units["total_feed"]) == (pytest.approx(15_000), "mL")


def test_an_empty_well_has_no_growth_rate():
    hours, rng = np.arange(9.0), np.random.default_rng(0)
    wells = {f"W{n}": 0.05 * np.exp(0.4 * hours) * bool(n) + 0.003 * rng.normal(size=9) for n in range(4)}
    table = pd.DataFrame(wells).assign(time_h=hours).melt("time_h", var_name="batch", value_name="biomass")
    assert fp.analyze(table).summary.max_growth_rate.tolist() == pytest.approx(
        [np.nan, 0.4, 0.4, 0.4], 0.15, nan_ok=True
    )


@pytest.mark.parametrize(("strains", "conditions"), [(24, ("strain",)), (25, ())])
def test_more_strains_than_a_model_takes_are_not_grouped(strains, conditions):
    table = pd.DataFrame({"time_h": 0.0, "biomass": 1.0, "strain": [f"s{n}" for n in range(strains)]})
    parts = dict.fromkeys(("boluses", "conditions", "substrate", "product", "volume"))
    assert analysed_columns(table, "biomass", None, None, **parts).conditions == conditions


def test_intervals_hold_the_true_rate_and_a_slip_does_not_move_it(campaign):
    rates = campaign.rates[campaign.rates.batch.str.startswith("G") & (campaign.rates.time_h > 2)]
    # The substrate, which nobody assays, may run out just before the last assay.
    assert rates.growth_rate[rates.time_h < 47].to_numpy() == pytest.approx(0.08, abs=0.015)
    assert ((rates.growth_rate_low < 0.08) & (rates.growth_rate_high > 0.08)).mean() > 0.88
    assert (rates.growth_rate_high - rates.growth_rate_low).median() < 0.03
    assert "G0's biomass at 21 h" in campaign.notes[codes(campaign).index("slips")]


def test_the_batch_that_departs_is_named_with_its_time_and_signal(campaign):
    found = campaign.departures[["batch", "signal", "side", "from_h"]].to_numpy().tolist()
    assert found == [["<crash>", "oxygen", "below", 24], ["<crash>", "biomass", "below", 30]]
    assert at(campaign, "<crash>", [36, 42]) == pytest.approx(-0.1, abs=0.03)
    assert campaign.notes[0].code == "running_inside"
    assert campaign.groups[["strain", "batches"]].to_numpy().tolist() == [["A", 3], ["B", 2]]


def test_the_workbook_and_the_report(campaign, tmp_path):
    book = openpyxl.load_workbook(campaign.save(tmp_path / "analysis.xlsx"))
    assert book.sheetnames == ["summary", "phases", "groups", "departures", "rates", "notes"]
    assert [cell.value for cell in book["rates"][1]][:3] == ["batch", "time_h", "growth_rate (1/h)"]
    page = campaign.report(tmp_path / "analysis.html").read_text(encoding="utf-8")
    assert "&lt;crash&gt; departs from the good batches at 30 h" in page
    assert "<crash>" not in page


@pytest.mark.parametrize("named", [True, False])
def test_a_band_seldom_flags_a_batch_like_its_own(named):
    rng, times, flagged = np.random.default_rng(0), np.linspace(0, 40, 14), 0

    def curve(shift=0.0):
        course = times * np.exp(shift + 0.1 * rng.normal())
        return Curve(Series(times, course + 0.5 * rng.normal(size=14)), Series(times, course))

    for _ in range(100):
        band = band_of([curve() for _ in range(6)], named, lambda values: np.full_like(values, 0.5))
        flagged += departure(curve().readings, band) is not None
        assert departure(curve(1.0).readings, band)["side"] == "above"
    assert flagged <= 8


def test_the_command_takes_a_plain_batch_culture_and_a_running_one_with_no_assay(cli, tmp_path):
    (tmp_path / "flask.csv").write_text("time_h;OD\n" + "".join(f"{h};{0.1 * 1.5**h}\n" for h in range(8)))
    (tmp_path / "now.csv").write_text("time_h,OD\n0,0.1\n")
    result = cli("analyze", "flask.csv", "--biomass", "OD", "--running", "now.csv", "--json").json
    assert result["summary"][0]["max_growth_rate"] == pytest.approx(np.log(1.5), rel=0.05)
    assert [note["code"] for note in result["note_details"]] == ["no_band", "no_feed", "short_batch"]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"good": ["A", "Z"]}, "no batch 'Z'"),
        ({"good": "A"}, "2 or more good"),
        ({"by": "biomass"}, "another part"),
        ({"feed_concentration": {"volume": 5}}, "the feeds are 'feed'"),
        ({"feed_concentration": -1}, "0 or more"),
        ({"signals": ["pH"]}, "no column 'pH'"),
    ],
)
def test_a_wrong_argument_is_named(arguments, message):
    with pytest.raises(fp.InputError, match=message):
        fp.analyze(grown(0.1), **arguments)
