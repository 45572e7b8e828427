"""Small files with the quirks of real exports."""

import numpy as np
import pandas as pd
import pytest

import fermpilot as fp
from fermpilot.tables.importing.join import import_batches
from fermpilot.tables.importing.totals import rate_of_total
from fermpilot.tables.reading.clock import parse_times

MFCS = """BatchId;PDatTime;;ProcessTime;SUBS_A2;SUBS_A2;SUBST_A2;TEMP_2
;;;Value;Setpoint;Value;Value;Value
;Fstart;03.04.2024 08:00;hours;%;%;ml;°C
;;F- Time [h];;;;;
R1;03.04.2024 08:00;0;0,5;2;0;0;37
R1;03.04.2024 20:00;12;12,5;2;2;0;37,1
R1;04.04.2024 08:00;24;24,5;4;4;120;37
R1;04.04.2024 20:00;36;36,5;4;0;360;36,9
;;;;;;;
;04.04.2024 10:03;-4,732,638
"""
ASSAYS = "ts;OD 600;dilution\n03.04.2024 08:30;0.5;1\n04.04.2024 08:00;0.4;100\n"
OFF_GAS = """Task
Date;Time [min];Concentration [Vol.%];Pressure [Bar]
03.04.2024 07:00:00;  0.00;  0.04;;1.004
04.04.2024 07:00:00;1440.00;  2.5;;1.001
"""
MAP = """day_first = true
[[batch]]
name = "R1"
inoculated = 2024-04-03 08:00:00
[[batch.file]]
path = "online.csv"
time = "PDatTime"
signals.feed = { column = "SUBS_A2 Value", scale = 3, unit = "mL/h" }
[[batch.file]]
path = "assays.csv"
time = "ts"
signals.biomass = { column = "od 600", multiplied_by = "dilution", scale = 0.4, unit = "g/L" }
[[batch.file]]
path = "gas.dat"
time = "Date"
signals = { co2 = "Concentration", pressure = "Pressure" }
"""
DASGIP = """"[Info]"
"Product";"Version"
"FngArchiv";"4.0.1"

"[TrackData1]"
"Timestamp";"Duration";"Unit 1.Inoculation Time []";"Unit 1.T1.PV [°C]"
2024-07-26 11:00:00; 0;1899-12-30 00:00:00; 36
2024-07-26 17:00:00; .25;1899-12-30 04:00:00;""
2024-07-26 23:00:00; .5;1899-12-30 10:00:00; 37.5

"[TrackData2]"
"Timestamp";"Duration";"Unit 2.Inoculation Time []";"Unit 2.T2.PV [°C]"
2024-07-26 11:00:00; 0;1899-12-30 00:00:00; 30
2024-07-26 23:00:00; .5;1899-12-30 09:00:00; 31

"[Events]"
"No";"Description"
"""
INFORS = """1.115.897;de-DE;;
Date Local Time;Batch Time (since inoc.), sec;pH, -;Phase
14.02.2024 15:00;0,5;-1;Preparation
14.02.2024 16:00;1,5;6,8;Batch
14.02.2024 18:00;3,5;6,7;Batch
"""
AMBR = '"Time","Bioreactor 3 - DO","Bioreactor 3 - Events"\n-0.5,NaN,\n0,99,"Sample 2 mL"\n1.5,80,\n'
LONG_FORM = """timestamp,pioreactor_unit,od_reading
2024-02-12T11:00:00.5Z,P01,0.1
2024-02-12T11:30:00.5Z,P02,0.7
2024-02-12T12:00:00.5Z,P01,0.2
2024-02-12T13:30:00.5Z,P02,0.9
"""


@pytest.fixture
def imported(tmp_path):
    def run(plan=MAP, **files):
        for name, text in {"online.csv": MFCS, "assays.csv": ASSAYS, "gas.dat": OFF_GAS}.items():
            (tmp_path / name).write_text(text, encoding="utf-8")
        for name, text in files.items():
            (tmp_path / f"{name}.csv").write_text(text, encoding="utf-8")
        (tmp_path / "map.toml").write_text(plan, encoding="utf-8")
        return import_batches(tmp_path / "map.toml")

    return run


def one_file(time, extra="", top="", inoculated="2024-02-14 15:00:00"):
    return (
        f'{top}\n[[batch]]\nname = "a"\ninoculated = {inoculated}\n'
        f'[[batch.file]]\npath = "log.csv"\ntime = "{time}"\n{extra}\n'
    )


def readings(table, signal):
    return dict(table[["time_h", signal]].dropna().to_numpy().tolist())


def test_three_files_with_their_own_clocks_make_one_batch(imported):
    result = imported()
    assert readings(result.batches, "feed") == {0: 0, 12: 6, 24: 12, 36: 0}
    assert readings(result.batches, "biomass") == {0.5: 0.2, 24: 16}
    assert readings(result.batches, "pressure") == {-1: 1.004, 23: 1.001}
    assert result.units == {"feed": "mL/h", "biomass": "g/L", "co2": "Vol.%", "pressure": "Bar"}


def test_a_total_that_disagrees_with_the_rate_is_flagged(imported):
    (note,) = imported().notes
    assert "adds up to 216" in note
    assert "SUBST_A2 counts 360" in note
    assert imported(MAP.replace("scale = 3", "scale = 5")).notes == []


def test_damaged_elapsed_time_is_reported_and_the_timestamps_serve(imported):
    result = imported(online=MFCS.replace("24,5", "2,450,000").replace("36,5", "3,650,000"))
    assert any("ProcessTime" in note and "timestamps" in note for note in result.notes)
    assert list(readings(result.batches, "feed")) == [0, 12, 24, 36]


def test_dates_that_could_go_either_way_are_never_guessed(imported):
    with pytest.raises(fp.InputError, match=r"assays.csv, row 2.*3 April 2024.*04 March 2024"):
        imported(MAP.replace("day_first = true", ""))
    with pytest.raises(fp.InputError, match="order of day and month"):
        imported(MAP.replace("day_first = true", "day_first = false").replace("04-03", "06-03"))


def test_hours_headed_as_seconds(imported):
    with pytest.raises(fp.InputError, match="said to be in seconds, but by the timestamps it holds hours"):
        imported(one_file("Batch Time (since inoc.)", 'signals.pH = "pH"'), log=INFORS)
    result = imported(one_file("Batch Time (since inoc.)", 'time_unit = "h"\nsignals.pH = "pH"'), log=INFORS)
    assert readings(result.batches, "pH") == {1.5: 6.8, 3.5: 6.7}


def test_summer_time_needs_the_zone(imported):
    log = "stamp,time_h,x\n2024-03-31 00:00,0,1\n2024-03-31 01:00,1,2\n2024-03-31 04:00,3,3\n"
    start = "2024-03-31 00:00:00"
    with pytest.raises(fp.InputError, match="summer time"):
        imported(one_file("stamp", 'signals.x = "x"', inoculated=start), log=log)
    result = imported(one_file("stamp", 'signals.x = "x"', 'time_zone = "Europe/Berlin"', start), log=log)
    assert readings(result.batches, "x") == {0: 1, 1: 2, 3: 3}


def test_interleaved_vessels_and_utc_are_not_mixed_up_silently(imported):
    signals, start = 'signals.od = "od_reading"', "2024-02-12 12:00:00.5"
    with pytest.raises(fp.InputError, match="mixes rows with pioreactor_unit"):
        imported(one_file("timestamp", signals), log=LONG_FORM)
    signals += '\nonly.pioreactor_unit = "P02"'
    with pytest.raises(fp.InputError, match="time zone"):
        imported(one_file("timestamp", signals, inoculated=start), log=LONG_FORM)
    result = imported(one_file("timestamp", signals, 'time_zone = "Europe/Paris"', start), log=LONG_FORM)
    assert readings(result.batches, "od") == {0.5: 0.7, 2.5: 0.9}


def test_a_wrong_column_gets_a_suggestion(imported):
    with pytest.raises(fp.InputError, match=r"no column 'SUBS_A2'.*'SUBS_A2 Value'"):
        imported(MAP.replace("SUBS_A2 Value", "SUBS_A2"))


def test_the_starter_map_says_why_it_left_a_column_out(cli, tmp_path):
    (tmp_path / "log.csv").write_text("time_h,pH,OD\n0,7,1\n1,6.9,#DIV/0!\n2,6.8,3\n")
    (note,) = cli("import", "log.csv", "--json").json["notes"]
    assert "log.csv, row 3, column OD" in note


def test_a_rate_from_a_total_integrates_back_to_it_across_a_reset():
    hours = np.arange(601) / 60
    total = np.floor(hours**2) - np.where(hours > 8, 64, 0)
    found = rate_of_total(hours, total)
    rate, resets = found.rate, found.resets
    held = pd.Series(rate).ffill().to_numpy()
    assert np.sum(held[:480] * np.diff(hours[:481])) == pytest.approx(64)
    assert np.sum(held[481:600] * np.diff(hours[481:])) == pytest.approx(36)
    assert resets == [481 / 60]
    assert np.nanmax(rate) < 25


@pytest.mark.parametrize(
    ("text", "signal", "expected"),
    [
        (MFCS, "TEMP_2", {"export": {0: 37, 12: 37.1, 24: 37, 36: 36.9}}),
        (DASGIP, "T_PV", {"TrackData1": {-2: 36, 10: 37.5}, "TrackData2": {-3: 30, 9: 31}}),
        (INFORS, "pH", {"export": {1.5: 6.8, 3.5: 6.7}}),
        (AMBR, "DO", {"export": {0: 99, 1.5: 80}}),
        (LONG_FORM, "od_reading", {"P01": {0: 0.1, 1: 0.2}, "P02": {0: 0.7, 2: 0.9}}),
    ],
    ids=["mfcs", "dasgip", "infors", "ambr", "pioreactor"],
)
def test_the_starter_map_imports_as_it_is(cli, tmp_path, text, signal, expected):
    (tmp_path / "export.csv").write_bytes(text.replace(".5Z", "Z").replace("\n", "\r\n").encode("cp1252"))
    starter = cli("import", "export.csv", "--json").json["map"]
    result = cli("import", starter, "--json").json
    batches = fp.read_table(result["batches"])
    assert {name: readings(batch, signal) for name, batch in batches.groupby("batch")} == expected


@pytest.mark.parametrize(
    "stamp",
    [
        "2024-03-28 14:05",
        "2024/3/28 14:05:00",
        "28.03.24 14:05",
        "3/28/2024 2:05 PM",
        "28-Mar-2024 14:05",
        "28/03/2024, 14:05",
    ],
)
def test_spellings_of_a_timestamp(stamp):
    assert parse_times(pd.DataFrame({"at": [stamp]}), "at")[0] == pd.Timestamp("2024-03-28 14:05")
