from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import fermpilot as fp
from fermpilot.dynamics.batches.batch import Series
from fermpilot.dynamics.batches.columns import Columns
from fermpilot.dynamics.batches.roles import assign_columns
from fermpilot.dynamics.batches.table import read_batches
from fermpilot.dynamics.batches.timeline import lay_out
from fermpilot.dynamics.batches.usable import checked_training
from fermpilot.tables.reading.reader import as_table

NAN = np.nan
CASES = Path(__file__).with_name("cases")


def table(**changes):
    columns = {
        "batch": ["A"] * 3 + ["B"] * 3,
        "time_h": [0, 1.3, 4] * 2,
        "feed": [1.0, NAN, 3, NAN, 2, NAN],
        "biomass": [1.0, 2, 4, 1, 3, 5],
    }
    return pd.DataFrame(columns | changes)


@given(st.lists(st.tuples(st.integers(1, 30), st.floats(0, 100)), min_size=1, max_size=20), st.integers(1, 40))
def test_a_steps_input_is_the_mean_of_every_minute(changes, step):
    minutes, values = map(np.array, zip(*changes, strict=True))
    each_minute = np.append(np.repeat(values, minutes), np.full(600, values[-1]))[: 10 * step]
    series = Series((np.cumsum(minutes) - minutes) / 60, values)
    assert series.means(np.arange(11) * step / 60) == pytest.approx(each_minute.reshape(10, -1).mean(axis=1), abs=1e-8)


def test_a_feed_holds_within_its_batch_and_never_into_the_next():
    first, second = read_batches(table(), Columns())
    edges = np.array([0, 1.3, 4, 5])
    assert first.mean_inputs(edges)[:, 0] == pytest.approx([1, 1, 3])
    assert second.mean_inputs(edges)[:, 0] == pytest.approx([0, 2, 2])


def test_assays_keep_their_times_and_replicates_each_count():
    batch = read_batches(table(batch="A", time_h=[4, 1.3, 1.3, 0, -2, 2.7]), Columns())[0]
    timeline = lay_out(batch, ["biomass"], 0.0, 4.0, 1.0)
    rows = ~np.isnan(timeline.readings[:, 0])
    assert timeline.times[rows].tolist() == [0, 1.3, 1.3, 2.7, 4]
    assert timeline.readings[rows, 0].tolist() == [1, 2, 4, 5, 1]


def test_a_log_of_every_minute_adds_few_steps_and_loses_its_spikes():
    times = np.arange(601) / 60
    log = pd.DataFrame({"time_h": times, "feed": 1.0, "biomass": NAN, "probe": np.where(times == 5.5, 99, times)})
    timeline = lay_out(read_batches(log, Columns(signals=("probe",)))[0], ["biomass", "probe"], 0.0, 10.0, 1.0)
    read = ~np.isnan(timeline.readings[:, 1])
    assert len(timeline.times) <= 21
    assert timeline.readings[read, 1] == pytest.approx(timeline.times[read], abs=0.03)


def test_excluded_rows_lose_their_readings_and_keep_their_inputs():
    first, _ = read_batches(table(exclude=["", "no", "x", "", "", ""]), Columns())
    assert first.assays.values.tolist() == [1, 2]
    assert first.inputs[0].values.tolist() == [1, 3]


def parts(more, **arguments):
    return assign_columns(as_table(table(**more)), "biomass", ["feed", *more], **arguments)


@pytest.mark.parametrize(
    ("name", "values", "is_condition"),
    [
        ("temp", [30, 31, 37], True),
        ("feed_temperature", [20, 21, 22], True),
        ("x (rpm)", [200, 600, 900], True),
        ("redox", [-20, 5, 40], True),
        ("glycerol", [0, 0, 5], False),
        ("salt_feed", [4, 4, 5], False),
        ("methanol (g/h)", [3, 3, 3], False),
    ],
)
def test_a_further_input_is_a_rate_unless_its_name_or_unit_says_otherwise(name, values, is_condition):
    assert len(parts({name: values * 2}).conditions) == is_condition


@pytest.mark.parametrize(("name", "values"), [("IPTG", [0, 0, 1]), ("methanol", [3, 3, 3])])
def test_an_input_that_could_be_either_gets_a_question_until_it_is_declared(name, values):
    with pytest.raises(fp.InputError, match=f"'{name}' could be a feed's rate, or a condition.*--condition"):
        parts({name: values * 2})
    assert parts({name: values * 2}, conditions=[]).feeds == ("feed", name)
    assert assign_columns(table(**{name: values * 2}), "biomass", ["feed"], conditions=[name]).feeds == ("feed",)


@pytest.mark.parametrize("name", ["feed (mL)", "feed_g", "feed total", "feed"])
def test_a_running_total_is_no_rate(name):
    totals = pd.read_csv(CASES / "running-total.csv").rename(columns={"feed (mL)": name})
    with pytest.raises(fp.InputError, match="running total"):
        fp.identify(totals, inputs=[name])


def test_amounts_are_refused_as_rates_and_rising_rates_are_not():
    with pytest.raises(fp.InputError, match=r"in mL, which is an amount.*--bolus"):
        fp.identify(CASES / "bolus.csv")
    hours = np.arange(20.0)
    for name, feed in (("feed", (hours > 4) * np.exp(0.2 * hours)), ("feed (mL/h)", hours), ("total_g_h", hours)):
        rising = as_table(pd.DataFrame({"time_h": hours, name: feed, "biomass": 1 + hours}))
        columns = assign_columns(rising, "biomass", [name])
        summary = checked_training(read_batches(rising, columns), columns, "").summary
        assert summary.feed_range[1] == pytest.approx(feed[-2])


@pytest.mark.parametrize("part", ["boluses", "withdrawn"])
def test_a_rate_is_no_amount(part):
    with pytest.raises(fp.InputError, match="in mL/h, which is a rate"):
        fp.identify(table(**{"out (mL/h)": 2.0}), **{part: "out"})


@pytest.mark.parametrize(
    ("name", "unit"),
    [("feed_rate_mL_h", "mL/h"), ("Feed mL per min", "mL/min"), ("SHOT_ML", "ML"), ("feed_2", ""), ("g", "")],
)
def test_a_name_may_end_in_its_unit(name, unit):
    assert Columns().stated_unit(name) == unit


def test_the_interval_of_boluses_is_their_own_and_not_the_assays():
    rows = [{"time_h": h, "biomass": 1 + h, "feed": 5 * (h in (48, 71, 96, 119, 168))} for h in range(200)]
    columns = Columns(boluses=("feed",))
    summary = checked_training(read_batches(pd.DataFrame(rows), columns), columns, "").summary
    assert (summary.bolus_interval_h, summary.largest_bolus) == (24, pytest.approx(5))


@given(st.lists(st.tuples(st.floats(0, 50), st.floats(0.01, 100)), max_size=8))
def test_boluses_deliver_their_amounts(shots):
    times, amounts = np.reshape(shots, (-1, 2)).T
    assert 64 * Series.of_amounts(times, amounts).means(np.array([0.0, 64]))[0] == pytest.approx(amounts.sum())


def test_two_vessels_are_two_batches_or_are_refused():
    both = pd.read_csv(CASES / "two-fermenters.csv")
    assert [batch.name for batch in read_batches(both, Columns())] == ["B1", "B2"]
    assert [batch.name for batch in read_batches(both.assign(batch="May"), Columns())] == ["May B1", "May B2"]
    with pytest.raises(fp.InputError, match=r"another value for the same time.*two vessels"):
        read_batches(both.rename(columns={"Fermenter": "Kessel"}), Columns())


def test_a_step_logged_as_two_corners_and_named_samples_are_one_batch():
    log = pd.DataFrame({"time_h": [0, 2, 2, 4], "feed": [1, 1, 3, 3], "biomass": 1.0, "sample": list("abcd")})
    [batch] = read_batches(log, Columns())
    assert batch.mean_inputs(np.array([0, 2, 4]))[:, 0].tolist() == [1, 3]


@pytest.mark.parametrize(
    ("changes", "arguments", "message"),
    [
        ({"biomass": [1, 2, -999, 1, 3, 5]}, {}, "row 3, column biomass: -999 is negative"),
        ({"biomass": [1, 2, np.inf, 1, 3, 5]}, {}, "row 3, column biomass"),
        ({"biomass": [1, 2, "4..1", 1, 3, 5]}, {}, "'4..1'"),
        ({"biomass": 2.0}, {}, "Nothing grows"),
        ({"feed": [1, 1, 1, NAN, NAN, NAN]}, {}, "batch 'B' has no value of 'feed'"),
        ({"time_h": [0, NAN, 4] * 2}, {}, "row 2, column time_h is blank"),
        ({"time_h": [0, 3600, 72000] * 2}, {}, "72000 is beyond"),
        ({"batch": ["A", None, "A", "B", "B", "B"]}, {}, "row 2, column batch is blank"),
        ({"batch": "A"}, {}, "at least two batches"),
        ({"glucose": NAN}, {"substrate": "glucose"}, "'glucose' has no values"),
        ({"titer": [0.1, NAN, 0] * 2}, {"product": "titer"}, "no value above 0 after the start"),
        ({}, {"output": "od"}, "no column 'od'"),
        ({}, {"inputs": []}, "1 to 12 inputs"),
        ({}, {"inputs": 3}, "not 3"),
        ({}, {"signals": ["Feed"]}, "two parts"),
        ({}, {"structure": "magic"}, "'magic'"),
        ({}, {"seed": -1}, "not -1"),
    ],
)
def test_bad_input_is_named(changes, arguments, message):
    with pytest.raises(fp.InputError, match=message):
        fp.identify(table(**changes), **arguments)
