import tracemalloc
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from statsmodels.stats.proportion import proportion_confint

import fermpilot as fp
from fermpilot.report.rehearsal import rehearsal_report
from fermpilot.simulation.closed_loop import SimulatedBatch
from fermpilot.simulation.plants import LYSOZYME
from fermpilot.simulation.rehearsal import rehearse
from fermpilot.simulation.setup import prepare
from fermpilot.simulation.tally import LEVELS, Digest, digest, tally


@pytest.fixture(scope="module")
def rehearsal(setup):
    return rehearse(setup, 30, [8], tolerance=0.5, workers=1)


def normal_digests(count, width=3):
    rng = np.random.default_rng(0)
    for _ in range(count):
        values = rng.normal(size=width)
        yield Digest({"x": values}, values > 1, frozenset(["left"] if values[0] > 1 else []))


def test_the_band_holds_about_90_percent_of_the_true_plants_samples(setup, rehearsal):
    bands = rehearsal.bands().query("time_h >= 12")
    true = np.array([setup.run(seed).biomass[bands.index] for seed in range(12)])
    share = ((true >= bands.biomass_low.to_numpy()) & (true <= bands.biomass_high.to_numpy())).mean()
    assert 0.8 < share < 0.98
    assert rehearsal.held["biomass"] == pytest.approx(share, abs=0.07)


def test_fewer_assays_track_worse(rehearsal):
    table = rehearsal.by_interval()
    assert table.assay_every_h.tolist() == [1, 8]
    assert table.assays.tolist() == [73, 10]
    assert table.rmse[1] > 1.3 * table.rmse[0]
    assert table.chance_of_leaving[1] > table.chance_of_leaving[0]


def test_the_page_says_that_it_is_simulated(rehearsal):
    page = rehearsal_report(rehearsal)
    assert "30 simulated batches" in page.title
    assert [section.title for section in page.sections][:2] == ["With assays every 1 h", "How often to sample"]


@pytest.mark.parametrize(
    ("left", "advice"),
    [
        ((0, 0), "every 8 h, at least 9 batches in 10"),
        ((0, 20), "every 1 h, at least 9 batches in 10"),
        ((4, 0), "more than 50 batches to be sure"),
        ((30, 0), "The best 95% stayed within"),
    ],
)
def test_an_interval_is_advised_only_if_it_and_the_shorter_ones_surely_pass(rehearsal, left, advice):
    tallies = {
        hours: replace(found, batches=50, counts=type(found.counts)(left=count))
        for (hours, found), count in zip(rehearsal.tallies.items(), left, strict=True)
    }
    assert advice in replace(rehearsal, tallies=tallies).notes[0]


def test_any_number_of_workers_gives_the_same_result(model):
    short = prepare(model, hours=24)
    one, two = (rehearse(short, 20, [], workers=workers) for workers in (1, 2))
    pd.testing.assert_frame_equal(one.bands(), two.bands(), check_exact=True)
    assert one.summary == two.summary
    assert rehearse(short, 20, [], seed=1, workers=1).summary != one.summary


def test_a_set_point_out_of_reach_is_not_blamed_on_the_assays(model):
    found = rehearse(prepare(model, setpoint={4: 60, 20: 60}, hours=20, feed_limits=(10, 30)), 20, [], workers=1)
    assert found.summary["chance_of_leaving"] == found.main.chance("maximum feed") == 1
    assert [note.code for note in found.notes[:3]] == ["out_of_reach", "assay_interval", "off_course"]
    assert "below" in found.notes[2] and found.tolerance < 0.05 * 60


def test_a_batchs_events_are_counted_only_under_control():
    times, setpoint = LYSOZYME.times, LYSOZYME.setpoints

    def events(error_at=0, feed_at=0, feed=55.0):
        states, feeds = (setpoint + 0.6 * (times == error_at))[:, None], np.where(times[:-1] == feed_at, feed, 50.0)
        return digest(
            SimulatedBatch(LYSOZYME, states, feeds, states[:, 0], (), {"biomass": states[:, 0]}), 0.5, 16
        ).events

    assert events(error_at=15, feed_at=11) == set()
    assert events(error_at=16) == {"left"}
    assert events(feed_at=12) == {"limit", "maximum feed"}
    assert events(feed_at=30, feed=40.0) == {"limit", "largest move"}


@pytest.mark.parametrize(("count", "slack"), [(500, 1e-12), (5001, 0.03)])
def test_tallies_agree_with_keeping_every_batch(count, slack):
    found, values = tally(normal_digests(count), count), np.array([d.values["x"] for d in normal_digests(count)])
    assert found.quantiles["x"] == pytest.approx(np.quantile(values, LEVELS, axis=0, method="weibull"), abs=slack)
    assert found.outside == pytest.approx((values > 1).mean(axis=0))
    assert found.chance_interval("left") == pytest.approx(
        proportion_confint((values[:, 0] > 1).sum(), count, method="wilson")
    )


def test_a_tallys_memory_does_not_grow():
    def peak(count):
        tracemalloc.start()
        tally(normal_digests(count, 200), count)
        most = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return most

    assert peak(5000) < 1.2 * peak(1000)


@pytest.mark.parametrize(
    ("options", "quoted"),
    [
        ({"batches": 5}, "not 5"),
        ({"batches": 10**9}, "1000000000"),
        ({"tolerance": float("nan")}, "nan"),
        ({"tolerance": 0}, "not 0"),
        ({"assay_intervals_h": [1.5]}, "1.5 h"),
        ({"assay_intervals_h": 4}, "not 4"),
        ({"assay_intervals_h": [-2]}, "-2"),
        ({"assay_intervals_h": range(1, 10**9)}, "at most 12"),
        ({"workers": 2, "cluster": "x"}, "either"),
    ],
)
def test_bad_choices_are_refused(setup, options, quoted):
    with pytest.raises(fp.InputError, match=quoted):
        rehearse(setup, **options)


def test_the_command_writes_the_bands_that_it_reports(cli, model_file):
    result = cli("simulate", model_file, "--batches", 20, "--hours", 24, "--compare-assays", "3", "--json")
    assert result.json["simulated"] and result.json["batches"] == 20
    assert [row["assay_every_h"] for row in result.json["by_interval"]] == [1, 3]
    bands = fp.read_table(result.json["table"])
    assert (bands.biomass_low <= bands.biomass_median).all() and (bands.biomass_median <= bands.biomass_high).all()
    assert cli("simulate", model_file, "--tolerance", 1).code == 2


def test_a_feed_schedule_alone_has_no_tolerance(cli, model_file, tmp_path):
    (tmp_path / "feed.csv").write_text("time_h,feed\n0,20\n24,30\n", encoding="utf-8")
    result = cli("simulate", model_file, "--batches", 20, "--hours", 24, "--schedule", "feed.csv")
    assert "Final biomass" in result.out and "tolerance" not in result.out
