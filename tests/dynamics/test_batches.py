import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import fermpilot as fp
from fermpilot.dynamics.batches import find_feeds
from fermpilot.dynamics.batches.batch import Series
from fermpilot.dynamics.batches.columns import Columns
from fermpilot.dynamics.batches.table import read_batches
from fermpilot.dynamics.batches.timeline import lay_out

NAN = np.nan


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
    rows = timeline.assay_rows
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


def test_feeds_are_told_from_conditions():
    more = table(temp=[30.0, 31, 37] * 2, glycerol=[0.0, 0, 5] * 2, salt_feed=[4.0, 4, 5] * 2)
    assert find_feeds(more, Columns(inputs=("feed", "temp", "glycerol", "salt_feed"))) == (True, False, True, True)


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
        ({}, {"output": "od"}, "no column 'od'"),
        ({}, {"inputs": []}, "1 to 6 inputs"),
        ({}, {"inputs": 3}, "not 3"),
        ({}, {"signals": ["Feed"]}, "two parts"),
        ({}, {"structure": "magic"}, "'magic'"),
        ({}, {"seed": -1}, "not -1"),
    ],
)
def test_bad_input_is_named(changes, arguments, message):
    with pytest.raises(fp.InputError, match=message):
        fp.identify(table(**changes), **arguments)
