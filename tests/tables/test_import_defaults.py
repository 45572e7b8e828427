"""Vessels, clocks and rates are told from the data, and the import stops where the evidence is split."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import fermpilot as fp
from fermpilot.tables.importing.join import import_batches

MINUTES = np.arange(1441)
BOTTLE = (500 - MINUTES / 30).round(1)


@pytest.fixture
def follow(tmp_path):
    def run(log, signals, time="time_h", top="", batch="", extra=""):
        text = log if isinstance(log, str) else pd.DataFrame(log).to_csv(index=False)
        (tmp_path / "log.csv").write_text(text, encoding="utf-8")
        plan = f"{top}\n[[batch]]\nname = 'A'\n{batch}\n[[batch.file]]\npath = 'log.csv'\ntime = {time!r}\n{extra}\n"
        (tmp_path / "map.toml").write_text(f"{plan}[batch.file.signals]\n{signals}\n", encoding="utf-8")
        return import_batches(tmp_path / "map.toml")

    return run


@pytest.fixture
def through_starter(cli):
    def run(files):
        for name, text in files.items():
            Path(name).parent.mkdir(exist_ok=True)
            Path(name).write_text(text, encoding="utf-8")
        result = cli("import", cli("import", *files, "--json").json["map"], "--json")
        assert result.code == 0, result.err
        return fp.read_table(result.json["batches"], ["batch"])

    return run


def long_form(header, labels, lag=0.0, by_time=True):
    rows = [
        (label, hour + lag * n, (n + 1) ** 2 * (1 + hour)) for n, label in enumerate(labels) for hour in (0, 4, 8, 12)
    ]
    rows = sorted(rows, key=lambda row: row[1]) if by_time else rows
    return f"{header},Time [h],OD\n" + "".join(f"{label},{hour},{od}\n" for label, hour, od in rows)


def fed(result):
    feed = result.batches.dropna(subset="feed")
    return np.diff([*feed.time_h, 24]) @ feed.feed.to_numpy()


def weighed(follow, bottle, extra=""):
    signal = f"feed = {{ column = 'Bottle', running_total = true, scale = -1 {extra} }}"
    return follow({"time_h": MINUTES / 60, "Bottle (g)": bottle}, signal)


@pytest.mark.parametrize("form", ["3/28/2024 {0}:00:00 PM +01:00", "2024-03-28 1{1}:00:00 UTC+01:00"])
def test_an_offset_in_a_timestamp_counts_once(follow, form):
    log = {"Time": [form.format(hour, hour + 2) for hour in (2, 4, 6)], "OD": [1.5, 2.4, 3.9]}
    result = follow(log, "od = 'OD'", "Time", "time_zone = 'Europe/Berlin'", "inoculated = 2024-03-28 08:00:00")
    assert result.batches.time_h.tolist() == [6, 8, 10]


@pytest.mark.parametrize(
    "text",
    [
        long_form("Plate well", ["A01", "A02", "A03"]),
        long_form("Reactor/Flask Number,Strain Batch", ["V1,s1", "V2,s1", "V3,s2"], 0.02, by_time=False),
        long_form("Plate,Well", ["1,A1", "1,A2", "2,A1"]),
        long_form("Ansatz", ["x", "y", "z"]),
        long_form("Ansatz", ["x", "y", "z"], 0.02),
        long_form("Ansatz,Medium", ["x,LB", "y,LB", "z,TB"], 0.02, by_time=False),
    ],
    ids=["wells", "reactors", "two columns", "shared times", "taking turns", "clock restarts"],
)
def test_each_vessel_is_a_batch(through_starter, follow, text):
    assert through_starter({"log.csv": text}).groupby("batch").OD.max().tolist() == [13, 52, 117]
    with pytest.raises(fp.InputError, match=r"mixes rows.*only = .*batch = false"):
        follow(text, "od = 'OD'", "Time")
    assert len(follow(text, "od = 'OD'", "Time", extra="batch = false").batches) == 12


@pytest.mark.parametrize(
    "text",
    [
        long_form("Replicate", "abc"),
        "Batch phase,Time [h],OD\nbatch,0,1\nbatch,1,2\nfed,2,3\nfed,3,4\n",
        "Who,Time [h],OD\nAB,0,1\nCD,1,2\nAB,2,4\nCD,3,8\nAB,4,9\nCD,5,9.5\n",
        "Flask,Time [h],OD\n1,0,1\n1,0,1.1\n2,5,3\n2,5,3.2\n3,9,7\n3,9,7.1\n",
    ],
    ids=["replicates", "phases", "people", "a flask for each sample"],
)
def test_other_labels_split_nothing(through_starter, text):
    assert through_starter({"log.csv": text}).batch.nunique() == 1


def test_each_folder_is_a_batch(through_starter):
    files = {f"run{day}/log.csv": f"Date,Pump\n2025-05-{day} 10:00,1\n2025-05-{day} 11:00,2\n" for day in (16, 20, 24)}
    batches = through_starter(files).groupby("batch").time_h.agg(list).to_dict()
    assert batches == {"run16": [0, 1], "run20": [0, 1], "run24": [0, 1]}


def test_elapsed_time_beats_a_date_with_no_time_of_day(through_starter, follow):
    text = "Time (min),Date,Rate\n" + "".join(f"{360 * n},2025-05-{13 + n // 4},{n}\n" for n in range(12))
    assert through_starter({"log.csv": text}).time_h.tolist() == list(range(0, 72, 6))
    with pytest.raises(fp.InputError, match=r"no time of day.*time = 'Time'"):
        follow(text, "x = 'Rate'", "Date", batch="inoculated = 2025-05-13 00:00:00")


@pytest.mark.parametrize(
    ("first", "changes", "named"),
    [
        (600, [-300] * 3, "from 10.00 to 10.03 h"),
        (600, [40], "at 10.00 h"),
        (600, [-90, -470, -470, -200, 25], "from 10.00 to 10.07 h"),
        (1430, [-450] * 11, "from 23.83 to 24.00 h"),
    ],
    ids=["lifted", "bumped", "handled", "taken away"],
)
def test_an_excursion_of_the_balance_is_no_feed(follow, first, changes, named):
    bottle = BOTTLE.copy()
    bottle[first : first + len(changes)] += changes
    result = weighed(follow, bottle)
    assert fed(result) == pytest.approx(48, abs=0.2)
    assert [(note.code, named in note) for note in result.notes] == [("total-excursion", True)]


@pytest.mark.parametrize("change", [700, -200])
def test_a_bottle_comes_back_refilled_or_swapped(follow, change):
    bottle = np.select([MINUTES < 600, MINUTES < 605], [BOTTLE, 0], BOTTLE + change)
    assert fed(weighed(follow, bottle)) == pytest.approx(48, abs=0.3)


@pytest.mark.parametrize("seed", range(5))
def test_excursions_of_any_size_on_a_noisy_balance(follow, seed):
    rng = np.random.default_rng(seed)
    bottle = 500 - 48 * (MINUTES / 1440) ** 2 + rng.normal(0, 0.05, len(MINUTES))
    for first in rng.choice(np.arange(100, 1400, 100), 4, replace=False):
        bottle[first : first + rng.integers(1, 30)] += rng.choice([-1, 1]) * 10 ** rng.uniform(0.7, 3.5)
    assert fed(weighed(follow, bottle.round(2))) == pytest.approx(48, abs=0.4)


def test_a_shot_from_the_bottle_counts_and_a_long_absence_is_asked_about(follow):
    shot = weighed(follow, BOTTLE - 20 * (MINUTES > 600))
    assert (fed(shot), shot.notes[0].code) == (pytest.approx(68, abs=0.2), "total-surge")
    away = BOTTLE - 300 * ((MINUTES > 600) & (MINUTES < 780))
    with pytest.raises(fp.InputError, match="excursion_h = 3"):
        weighed(follow, away)
    assert fed(weighed(follow, away, ", excursion_h = 3")) == pytest.approx(48, abs=0.2)


@pytest.mark.parametrize("time", ["Age", "PDatTime"])
def test_mfcs_units_in_brackets(follow, time):
    log = "PDatTime;Age;Pump;Total\n;;Value;Value\n;(h);(%);(ml)\n"
    log += "".join(f"13.05.2025 {8 + hour:02}:00:00;{hour};2;{25 * hour}\n" for hour in range(11))
    signal = "feed = { column = 'Pump', scale = 3, unit = 'mL/h' }"
    result = follow(log, signal, time, batch="inoculated = 2025-05-13 08:00:00")
    assert result.batches.time_h.tolist() == list(range(11))
    assert "adds up to 60, but the running total Total counts 250" in result.notes[0]


def test_a_rate_is_checked_against_a_total_in_other_units(follow):
    log = {"time_h": range(5), "Rate (mL/min)": [1] * 5, "Total (L)": np.arange(5) * 0.06}
    assert follow(log, "feed = 'Rate'").notes == []
    assert "adds up to 0.48" in follow(log, "feed = { column = 'Rate', scale = 2, unit = 'mL/min' }").notes[0]


@pytest.mark.parametrize(
    ("signal", "message"),
    [
        ("'Fed'", "feed is a rate, but this holds mL"),
        ("'Pump total'", "holds a running total"),
        ("{ column = 'Bottle', running_total = true }", "negative scale"),
        ("{ column = 'Rate', running_total = true }", "a rate. Remove running_total"),
    ],
)
def test_what_is_no_rate_is_not_taken_for_one(follow, signal, message):
    rising = [0, 5, 12, 20]
    log = {"time_h": range(4), "Fed (mL)": rising, "Pump total": rising, "Bottle": rising[::-1], "Rate (g/h)": rising}
    with pytest.raises(fp.InputError, match=message):
        follow(log, f"feed = {signal}")


def test_units_of_two_files_are_compared_by_meaning(follow):
    def both(first, second):
        signals = f"x = {{ column = 'x', unit = '{first}' }}\n[[batch.file]]\npath = 'log.csv'\ntime = 'time_h'\n"
        return follow("time_h,x\n0,1\n1,2\n", signals + f"signals.x = {{ column = 'x', unit = '{second}' }}")

    assert both("µg/L", "ug/L").units == {"x": "µg/L"}
    with pytest.raises(fp.InputError, match="MU/mL"):
        both("mU/mL", "MU/mL")


def test_a_second_import_keeps_what_a_person_edited(cli, through_starter):
    files = {"log.csv": "time_h,OD\n0,1\n1,2\n"}
    through_starter(files)
    for name in ("batches.csv", "import.toml"):
        Path("fermpilot-results", name).write_text("edited")
    assert through_starter(files).OD.tolist() == [1, 2]
    for name in ("batches.csv", "import.toml"):
        assert Path("fermpilot-results/earlier", name).read_text() == "edited"


def test_pulsed_dosing_needs_no_note_unless_a_pulse_stands_out(follow):
    bottle = (500 - 8 * (MINUTES // 180) + np.random.default_rng(0).normal(0, 0.02, len(MINUTES))).round(2)
    assert weighed(follow, bottle).notes == []
    assert [note.code for note in weighed(follow, bottle - 60 * (MINUTES > 600)).notes] == ["total-surge"]
