"""Made-up lab folders of several kinds, from the starter map to the batches table."""

import datetime
from pathlib import Path

import openpyxl
import pandas as pd
import pytest

import fermpilot as fp
from fermpilot.tables.importing.join import import_batches
from fermpilot.tables.importing.roles import roles_of
from fermpilot.tables.importing.starter.draft import starter_map
from fermpilot.tables.reading.reader import as_table

RUNS = range(1, 6)
WELLS = [f"{row}{column:02}" for row in "ABCD" for column in range(1, 9)]


def lines(header, rows):
    return "\n".join([header, *rows, ""])


def at(run, hours):
    """Run 1 starts on 1 March at 09:00, and each later one a week on."""
    return datetime.datetime(2025, 3, 1, 9) + datetime.timedelta(weeks=run - 1, hours=hours)


def five_runs():
    logs = {
        f"R{run}/export_{at(run, 0):%Y%m%d}.csv": lines(
            "Timestamp;Feed pump [%];pH", (f"{at(run, h):%d.%m.%Y %H:%M};{max(h, 0)};7,{h % 3}" for h in range(-2, 25))
        )
        for run in RUNS
    }
    return logs | {
        "runs.csv": lines(
            "Run,Strain,Inoculated,Pump calibration (mL/h per %),Feed glucose (g/L),Start volume (L)",
            (f"R{run},{'WT' if run < 3 else 'KO'},{at(run, 0)},{run / 2},500,1.{run}" for run in RUNS),
        ),
        "samples.csv": lines(
            "Run,Sample,Time,Sample volume (mL)",
            (f"R{run},S{n},{at(run, 8 * n)},5" for run in RUNS for n in (1, 2, 3)),
        ),
        "od.csv": lines(
            "Run,Sample,OD 1,OD 2,Blank,Dilution",
            (f"R{run},S{n},0.{run}4,0.{run}6,0.04,1:{10 * n}" for run in RUNS for n in (1, 2, 3)),
        ),
        "events.csv": lines(
            "Run,Time,Event,Amount,Unit",
            [f"R2,{at(2, 10)},Bolus,20,mL", f"R2,{at(2, 12)},IPTG induction,,", f"R4,{at(4, 6)},bolus,0.03,L"],
        ),
    }


@pytest.fixture
def lab(tmp_path):
    class Lab:
        def write(self, files):
            for name, content in files.items():
                path = tmp_path / "lab" / name
                path.parent.mkdir(parents=True, exist_ok=True)
                if isinstance(content, str):
                    path.write_text(content, encoding="utf-8")
                    continue
                book = openpyxl.Workbook()
                book.remove(book.active)
                for title, rows in content.items():
                    sheet = book.create_sheet(title)
                    for row in rows:
                        sheet.append(row)
                book.save(path)

        def starter(self, files):
            self.write(files)
            starter = starter_map([tmp_path / "lab"], tmp_path / "lab")
            print(starter.text, starter.notes)
            return starter

        def follow(self, text, files=()):
            self.write({"import.toml": text, **dict(files)})
            return import_batches(tmp_path / "lab" / "import.toml")

        def imported(self, files):
            return self.follow(self.starter(files).text)

    return Lab()


def readings(result, batch, signal):
    rows = result.batches.query("batch == @batch")[["time_h", signal]].dropna()
    return [(hour, round(value, 6)) for hour, value in rows.to_numpy().tolist()]


def settings_lines(text):
    return sum(bool(line) and not line.startswith("#") for line in text.splitlines())


def test_a_folder_for_each_run_with_a_run_sheet_a_sample_log_and_events(lab):
    starter = lab.starter(five_runs())
    assert (starter.batches, starter.questions) == (["R1", "R2", "R3", "R4", "R5"], {})
    result = lab.follow(starter.text)
    assert result.notes == []
    assert readings(result, "R4", "feed")[-2:] == [(23, 46), (24, 48)]
    assert readings(result, "R3", "OD") == [(8, 3), (8, 3.2), (16, 6), (16, 6.4), (24, 9), (24, 9.6)]
    assert readings(result, "R1", "withdrawn") == [(8, 5), (16, 5), (24, 5)]
    assert [readings(result, run, "Bolus") for run in ("R1", "R2", "R4")] == [[], [(10, 20)], [(6, 30)]]
    assert [readings(result, run, "induced") for run in ("R1", "R2")] == [[(0, 0)], [(0, 0), (12, 1)]]
    assert readings(result, "R5", "volume") == [(0, 1.5)]
    assert result.batches.groupby("batch").strain.agg(set).tolist() == [{"WT"}] * 2 + [{"KO"}] * 3
    assert (result.units["feed"], result.units["Bolus"], result.units["volume"]) == ("mL/h", "mL", "L")


def test_a_listed_bolus_needs_its_amount(lab):
    files = five_runs()
    files["events.csv"] = files["events.csv"].replace("0.03", "")
    with pytest.raises(fp.InputError, match=r"events.csv, row 4, column Amount: the event has no amount"):
        lab.imported(files)


def test_five_runs_with_logs_assays_and_a_sheet_take_a_short_map(lab):
    files = {name: text for name, text in five_runs().items() if name not in ("samples.csv", "events.csv")}
    files["od.csv"] = lines("Run,Time,OD", (f"R{run},{at(run, h)},{h}" for run in RUNS for h in (1, 9)))
    starter = lab.starter(files)
    assert settings_lines(starter.text) == 18
    assert readings(lab.follow(starter.text), "R5", "OD") == [(1, 1), (9, 9)]


def test_a_column_for_each_of_32_wells(lab):
    plate = lines(
        ",".join(["Time,Temperature (°C),Blank", *WELLS]),
        (",".join([f"{h}:30:00,30.{h},0.1", *(f"{0.1 + n * (h + 1):.1f}" for n in range(32))]) for h in range(4)),
    )
    layout = lines("Well,Strain", (f"{well[0]}{int(well[1:])},s{well[0]}" for well in WELLS))
    starter = lab.starter({"OD600.csv": plate, "layout.csv": layout})
    result = lab.follow(starter.text)
    assert settings_lines(starter.text) <= 10
    assert result.batches.batch.nunique() == 32
    assert readings(result, "B2", "OD600") == [(0.5, 9), (1.5, 18), (2.5, 27), (3.5, 36)]
    assert set(result.batches.query("batch == 'D8'").strain) == {"sD"}
    assert readings(result, "D8", "Temperature")[-1] == (3.5, 30.3)


def test_one_workbook_with_a_sheet_for_each_run(lab):
    runs = [("Batch", "Inoculation date", "Inoculation time", "Induction (h)", "Medium")]
    runs += [(f"F{run}", at(run, 0).date(), at(run, 0).time(), 6 if run > 1 else None, "M9") for run in (1, 2)]
    sheets = {
        f"F{run}": [("Date", "Time", "CDW (g/L)", "Glucose shot (mL)")]
        + [(at(run, h).date(), at(run, h).time(), run + h, 4 * (h == 8)) for h in (0, 8, 23)]
        for run in (1, 2)
    }
    result = lab.imported({"all.xlsx": {"Runs": runs} | sheets})
    assert readings(result, "F2", "CDW") == [(0, 2), (8, 10), (23, 25)]
    assert readings(result, "F1", "Glucose_shot") == [(8, 4)]
    assert [readings(result, run, "induced") for run in ("F1", "F2")] == [[(0, 0)], [(0, 0), (6, 1)]]


def test_files_named_by_vessel_and_assays_by_sample_alone(lab):
    files = {
        f"logs/2025_V{run}_online.csv": lines("EFT (h),Feed total (mL)", (f"{h},{run * h}" for h in range(12)))
        for run in (1, 2)
    }
    files["sheet.csv"] = "Run,Reactor,Strain\nE17,V2,a\nE18,V1,b\n"
    files["log.csv"] = "Sample ID,Run,Time (h)\n101,E17,2\n102,E18,2\n103,E17,9\n104,E18,10\n"
    files["hplc.csv"] = lines(
        "Sample ID,Analyte,Value,Unit",
        [
            f"{n},{name},{n - 100 + more},g/L"
            for n in (101, 102, 103, 104, 900)
            for name, more in (("Glc", 0), ("Ac", 10))
        ],
    )
    result = lab.imported(files)
    assert readings(result, "E17", "feed")[0] == (0, 2)
    assert readings(result, "E18", "Ac") == [(2, 12), (10, 14)]
    assert result.units["Glc"] == "g/L"
    assert [(note.code, "'900'" in note) for note in result.notes] == [("unlogged-samples", True)]


def test_the_run_within_the_samples_name_and_rows_of_blanks(lab):
    rows = [f"run_{run}-S{n},{4 * n},0.{run}{n},10" for run in (1, 2) for n in (1, 2, 3)]
    result = lab.imported({"od.csv": lines("Sample,Time (h),OD600,Dilution", ["Blank,,0.01,", *rows])})
    assert readings(result, "run_2", "OD600") == [(4, 2), (8, 2.1), (12, 2.2)]


def test_reactors_of_the_same_name_in_two_folders_are_different_runs(lab):
    log = lines("Time (h),R1 DO,R2 DO,R1 pH,R2 pH", (f"{h},{h},{2 * h},7.{h},6.{h}" for h in range(3)))
    result = lab.imported({"week1/log.csv": log, "week2/log.csv": log})
    assert result.batches.batch.unique().tolist() == ["week1 R1", "week1 R2", "week2 R1", "week2 R2"]
    assert readings(result, "week2 R2", "DO")[-1] == (2, 4)


def test_numbered_files_of_two_kinds_pair_up(lab):
    files = {f"log{run}.csv": f"t (h),pH\n0,7\n5,6.{run}\n" for run in (1, 2, 10)}
    files |= {f"assay{run}.csv": f"t (h),OD\n0,1\n5,{run + 1}\n" for run in (1, 2)}
    result = lab.imported(files)
    assert result.batches.batch.unique().tolist() == ["1", "2", "10"]
    assert result.notes == ["10: no values of OD were found."]


def test_a_log_saved_day_by_day_is_one_run(lab):
    files = {f"day{day}.csv": lines("Time,pH", (f"{at(1, 24 * day + h)},7.{h}" for h in range(24))) for day in range(3)}
    result = lab.imported(files)
    assert (result.batches.batch.nunique(), result.batches.time_h.tolist()) == (1, list(range(72)))


def test_strain_and_induction_in_the_readings_own_table(lab):
    rows = (f"{run},{h},{h + 1},{'yes' if h > 1 else 'no'},s{run}" for run in "AB" for h in range(3))
    result = lab.imported({"a.csv": lines("Batch,Time (h),OD,Induced,Strain", rows)})
    assert result.batches.strain.tolist() == ["sA"] * 3 + ["sB"] * 3
    assert readings(result, "B", "induced") == [(0, 0), (2, 1)]


def test_a_shift_starts_from_the_level_that_the_user_gives(lab):
    rows = ["R1,0,Feed rate,2,mL/h", "R2,0,Feed rate,3,mL/h", "R2,4,Cooling,25,°C"]
    starter = lab.starter({"e.csv": lines("Reactor,Time (h),Event,Value,Unit", rows)})
    result = lab.follow(starter.answered({"file[1].signals.Cooling.before": 37}).text)
    assert [readings(result, run, "Cooling") for run in ("R1", "R2")] == [[(0, 37)], [(0, 37), (4, 25)]]
    assert (readings(result, "R2", "feed"), result.units["feed"]) == ([(0, 3)], "mL/h")


@pytest.mark.parametrize("in_workbook", [False, True])
def test_a_pattern_passes_over_a_table_that_is_of_no_run(lab, in_workbook):
    tables = {name: [("t (h)", "OD"), (0, 1), (5, 2)] for name in ("F1", "F2")}
    tables["Prices"] = [("Item", "Euro"), ("glucose", 3), ("peptone", 9)]
    files = {f"{name}.csv": "\n".join(f"{a},{b}" for a, b in rows) for name, rows in tables.items()}
    starter = lab.starter({"all.xlsx": tables} if in_workbook else files)
    assert [note.code for note in starter.notes] == ["no-clock"]
    assert lab.follow(starter.text).batches.batch.unique().tolist() == ["F1", "F2"]


def test_columns_that_run_alike_are_pointed_out(lab):
    starter = lab.starter({"a.csv": "Time (h),WT,mutA,mutB\n0,0.1,0.1,0.1\n4,1,2,3\n8,3,5,6\n"})
    assert [note.code for note in starter.notes] == ["columns-alike"]


def test_amounts_and_the_inoculation_in_a_diary(lab):
    diary = [f"{at(1, 1)},Inoculated", f"{at(1, 3)},Sample 2 mL to freezer 4", f"{at(1, 5)},Added 0.5 L glucose"]
    log = lines("Time,DO", (f"{at(1, h)},{h}" for h in range(7)))
    result = lab.imported({"diary.csv": lines("Time,Action", diary), "log.csv": log})
    assert (readings(result, "lab", "withdrawn"), readings(result, "lab", "Added")) == ([(2, 2)], [(4, 0.5)])


@pytest.mark.parametrize(
    ("files", "code", "answer", "batch", "signal", "expected"),
    [
        ({"a.csv": "t (h),Nr,OD\n0,1,1.1\n0,2,2.1\n5,1,3.1\n5,2,4.1\n"}, "which-vessel", "Nr", "2", "OD", (5, 4.1)),
        ({"a.csv": "Time,OD\n0,1\n90,2\n"}, "time-unit", "min", "a", "OD", (1.5, 2)),
        ({"a.csv": "Age (h),Run time (h),OD\n0,4,1\n2,6,2\n"}, "which-clock", "Age", "a", "OD", (2, 2)),
        ({"a.csv": "Time,OD\n03.04.2024 08:00,1\n03.05.2024 08:00,2\n"}, "day-first", False, "a", "OD", (24, 2)),
        ({"a.csv": "t (h),OD1,OD2\n0,1,2\n5,2,9\n"}, "vessels-or-replicates", "OD{batch}", "2", "OD", (5, 9)),
        ({"a.csv": "t (h),Glc,Dilution\n0,1,1\n5,2,9\n"}, "corrected-already", "Dilution", "a", "Glc", (5, 18)),
        ({"a.csv": "t (h),Feed (mL)\n0,1\n5,2\n7,4\n"}, "total-or-bolus", 1, "a", "Feed", (7, 4)),
        (
            {"a.csv": "t (h),R1,R2\n0,1,2\n5,2,9\n", "gas.csv": "t (h),CO2\n0,1\n5,2\n"},
            *("which-run", "R2", "R2", "CO2", (5, 2)),
        ),
        (
            {"a.csv": "Run,t (h),Pump A (%),Pump B (%)\nA,0,1,2\nA,1,2,3\nB,0,1,2\nB,1,2,3\n"}
            | {"runs.csv": "Run,Calibration (g/h/%)\nA,2\nB,3\n"},
            *("which-pump", "Pump B", "B", "feed", (1, 9)),
        ),
        (
            {"a.csv": "t (h),R1,R2\n0,1,2\n5,2,9\n", "runs.csv": "Run,Inoculated at (h)\nR1,1\nR2,3\n"},
            *("clock-at-inoculation", "Inoculated at", "R2", "a", (2, 9)),
        ),
    ],
    ids=lambda value: value if isinstance(value, str) and "-" in value else "",
)
def test_a_doubt_is_a_question_that_stops_the_import_until_answered(lab, files, code, answer, batch, signal, expected):
    starter = lab.starter(files)
    ((place, question),) = starter.questions.items()
    answer = question.choices[answer] if type(answer) is int else answer
    assert (question.code, answer in question.choices) == (code, True)
    with pytest.raises(fp.InputError, match="needs an answer"):
        lab.follow(starter.text)
    assert readings(lab.follow(starter.answered({place: answer}).text), batch, signal)[-1] == expected


BY_HAND = """
[runs]
path = "runs.csv"
name = "Run"
inoculated = "Inoculated"
[[file]]
path = "{batch}/export_*.csv"
time = "Timestamp"
signals.feed = { column = "Feed pump", scale = ["Pump calibration", "Feed glucose", 0.001], unit = "g/h" }
[[file]]
path = "samples.csv"
batch = "Run"
sample = "Sample"
time = "Time"
[[file]]
path = "od.csv"
batch = "Run"
sample = "Sample"
signals.biomass = { column = "OD 1", blank = 0.04, multiplied_by = "Dilution", scale = 0.5, unit = "g/L" }
"""


def test_a_scale_multiplies_columns_of_the_run_sheet(lab):
    result = lab.follow("day_first = true" + BY_HAND, five_runs())
    assert readings(result, "R4", "feed")[-1] == (24, 24)
    assert readings(result, "R4", "biomass")[0] == (8, 2)


@pytest.mark.parametrize(
    ("file", "old", "new", "message"),
    [
        ("runs.csv", ",1.5,500", ",,500", r"R3: runs.csv, row 4, column Pump calibration.*blank"),
        ("runs.csv", "R2,", "R1,", r"runs.csv, row 3, column Run.*above too"),
        ("runs.csv", "03-08 09:00:00", "03-08", r"runs.csv, row 3.*time of day"),
        ("samples.csv", "R1,S2", "R1,S1", r"samples.csv, row 3, column Sample.*another time"),
        ("od.csv", "R1,S2", ",S2", r"od.csv, row 3, column Run: the row names no batch"),
        ("od.csv", "1:20", "", r"od.csv, row 3, column Dilution.*blank"),
        ("import.toml", 'batch = "Run"\nsample = "Sample"\nsig', 'sample = "Sample"\nsig', "mixes rows with Run"),
        (
            "import.toml",
            'batch = "Run"\nsample = "Sample"\nsig',
            'only.Run = "R1"\nsample = "Sample"\nsig',
            "each have a",
        ),
        ("import.toml", "export_", "log_", "No file fits"),
        ("import.toml", '"OD 1"', '"OD 3"', "no column 'OD 3'"),
    ],
)
def test_a_slip_is_named_where_it_stands(lab, file, old, new, message):
    files = five_runs() | {"import.toml": "day_first = true" + BY_HAND}
    files[file] = files[file].replace(old, new, 1)
    with pytest.raises(fp.InputError, match=message):
        lab.follow(files["import.toml"], files)


def test_runs_that_only_one_side_knows_are_named(lab):
    files = five_runs()
    files["runs.csv"] = files["runs.csv"].replace("R5", "R6")
    notes = lab.follow("day_first = true" + BY_HAND, files).notes
    assert [(note[:2], note.code) for note in notes] == [("R6", "no-readings"), ("R5", "unlisted-run")]
    assert lab.follow("day_first = true\nskip = ['R5', 'R6']" + BY_HAND).notes == []


def test_the_command_takes_a_folder_and_passes_over_its_own_results(cli, lab):
    lab.write(five_runs() | {"notes.txt": "Nothing unusual.", "~$runs.xlsx": "lock"})
    first = cli("import", "lab", "-o", "lab/out", "--json").json
    table = fp.read_table(cli("import", first["map"], "-o", "lab/out", "--json").json["batches"])
    assert pd.unique(table.strain).tolist() == ["WT", "KO"]
    assert cli("import", "lab", "-o", "lab/out", "--json").json == first
    assert "WT" in Path("lab/out/import.html").read_text(encoding="utf-8")


def test_the_import_prints_commands_that_run_with_each_columns_part(cli, lab):
    header = "Time (h),OD600,Glc (g/L),Lysine (g/L),Feed added (mL),Sample (mL),Induced"
    rows = [f"{h},{1 + h},{10 - h / 2},{h / 9},{5 * (h == 8)},2,{'yes' if h > 9 else 'no'}" for h in range(0, 17, 4)]
    sheet = lines(
        "Flask,Strain,Working volume (mL),Feed glucose (g/L)", ["F1,WT,50,400", "F2,WT,50,400", "F3,KO,50,400"]
    )
    lab.write({f"F{n}.csv": lines(header, rows) for n in (1, 2, 3)} | {"runs.csv": sheet})
    result = cli("import", cli("import", "lab", "--json").json["map"], "--json").json
    assert result["roles"] == {
        "output": "OD600", "inputs": [], "boluses": ["Feed_added"], "conditions": ["induced", "strain"],
        "withdrawn": "withdrawn", "substrate": "Glc", "product": "Lysine", "byproducts": [], "volume": "volume",
        "feed_concentration": "Feed_glucose",
    }  # fmt: skip
    assert result["next"]["analyze"] == result["next"]["identify"].replace("identify", "analyze") + (
        " --feed-concentration Feed_glucose"
    )
    summary = cli(*result["next"]["analyze"].split()[1:], "--json").json["summary"]
    assert [(row["strain"], row["total_Feed_added"]) for row in summary] == [("WT", 5), ("WT", 5), ("KO", 5)]


@pytest.mark.parametrize("mark", [".", ","])
def test_a_spreadsheets_serial_dates_are_timestamps(lab, mark):
    log = lines("Date;pH", ["45355.5;7", "45355.75;6", "45356.5;5"]).replace(".", mark)
    result = lab.imported(
        {"R1/log.csv": log, "R2/log.csv": log, "runs.csv": "Run,Inoculated\nR1,45355.25\nR2,45355.5\n"}
    )
    assert readings(result, "R1", "pH") == [(6, 7), (12, 6), (30, 5)]


def test_a_count_stays_elapsed_time_where_the_map_gives_its_zero(lab):
    plan = "[[file]]\npath = 'log.csv'\ntime = 'Date'\ntime_unit = 'd'\ninoculated_at = 45355\nsignals.pH = 'pH'"
    assert lab.follow(plan, {"log.csv": "Date,pH\n45355.5,7\n45356,6\n"}).batches.time_h.tolist() == [12, 24]


def test_the_roles_in_a_table_that_no_import_made():
    columns = {"CDW (g/L)": [1, 2], "sucrose feed": [0, 3], "sucrose (g/L)": [9, 1], "sample (mL)": [2, 2]}
    roles = roles_of(as_table(pd.DataFrame({"batch": "A", "time_h": [0, 5], **columns})))
    named = {role: name for role, name in roles.items() if name}
    assert named == {"inputs": ["sucrose feed"], "output": "CDW", "substrate": "sucrose", "withdrawn": "sample"}


def od_log(*hours, header="Time (h),OD"):
    return lines(header, (f"{hour},{hour + 1}" for hour in hours))


FLASKS = [f"{strain},{medium},{flask}" for strain in ("WT", "KO") for medium in ("LB", "M9") for flask in (1, 2)]


@pytest.mark.parametrize(
    ("files", "signal", "expected"),
    [
        (
            {
                "a.csv": lines(
                    "Strain,Medium,Flask,t (h),OD", (f"{each},{h},{h + 1}" for each in FLASKS for h in (0, 4))
                )
            },
            *("OD", {each.replace(",", " "): [0, 4] for each in FLASKS}),
        ),
        (
            {"a.csv": lines("Run,Time,OD", (f"{f'F{n}' * (h == 0)},{at(n, h)},{h}" for n in (1, 2) for h in (0, 4)))},
            *("OD", {"F1": [0, 4], "F2": [0, 4]}),
        ),
        ({"a.csv": ",R1,,R2\nt (h),OD,pH,OD,pH\n0,1,7,2,7\n4,2,6,3,5\n"}, "pH", {"R1": [0, 4], "R2": [0, 4]}),
        ({"a.csv": od_log(0, 4), "b.csv": od_log(0, 60, header="time (min),od")}, "OD", {"a": [0, 4], "b": [0, 1]}),
        (
            {f"R{n}/day{day}.csv": od_log(24 * day, 24 * day + 9) for n in (1, 2) for day in (0, 1)},
            *("OD", {"R1": [0, 9, 24, 33], "R2": [0, 9, 24, 33]}),
        ),
        (
            {f"week{week}/R{n}.csv": od_log(0, n) for week in (1, 2) for n in (1, 2)},
            *("OD", {f"week{week} R{n}": [0, n] for week in (1, 2) for n in (1, 2)}),
        ),
        (
            {f"R{n}/{name}.csv": od_log(0, n, header="t (h),Value") for n in (1, 2) for name in ("od", "glucose")},
            *("glucose", {"R1": [0, 1], "R2": [0, 2]}),
        ),
        ({"a.csv": "timestamp,OD\n1746000000,1\n1746007200,2\n"}, "OD", {"a": [0, 2]}),
        (
            {"log.csv": "Sample,t (h)\nF1-1,0\nF2-1,0\nF1-2,4\nF2-2,5\n", "hplc.csv": "Sample,Glc\nF1-2,9\nF2-2,8\n"},
            *("Glc", {"F1": [4], "F2": [5]}),
        ),
        (
            {"a.csv": "t (h),Glycerol feed total (g),Methanol feed total (g)\n0,0,0\n1,2,1\n2,4,3\n"},
            *("Methanol_feed", {"a": [0, 1]}),
        ),
    ],
    ids=[
        *("flasks numbered within each condition", "a name in each run's first row", "two rows of headings"),
        *("headers that drift", "each run saved day by day", "a reactor's file in each week", "a file for each signal"),
        *("Unix time", "the run within a logged sample", "two feeds' totals"),
    ],
)
def test_the_starter_finds_each_run_and_its_times(lab, files, signal, expected):
    rows = lab.imported(files).batches.dropna(subset=signal)
    assert rows.groupby("batch").time_h.agg(list).to_dict() == expected


def test_a_scale_applies_after_the_runs_are_brought_to_one_unit(lab):
    plan = "[[file]]\npath = '{batch}.csv'\ntime = 't'\nsignals.x = { column = 'Glc', scale = 5, unit = 'mM' }"
    result = lab.follow(plan, {"a.csv": "t (h),Glc (g/L)\n0,2\n", "b.csv": "t (h),Glc (mg/L)\n0,3000\n"})
    assert result.batches.x.tolist() == [10, 15]


def test_a_last_event_with_no_amount_is_no_footnote(lab):
    diary = lines("Time,Event,Amount (mL)", [f"{at(1, 0)},Bolus,5", f"{at(1, 2)},Bolus,6", f"{at(1, 3)},Induction,"])
    assert readings(lab.imported({"a.csv": diary}), "a", "induced") == [(0, 0), (3, 1)]


def test_assays_are_not_imported_without_a_dilution_that_is_mistyped(lab):
    with pytest.raises(fp.InputError, match="row 3, column Dilution"):
        lab.starter({"a.csv": "t (h),OD,Dilution\n0,0.3,1\n5,0.4,1O\n9,0.5,50\n"})


def test_each_withdrawal_is_kept_and_a_corrected_od_is_not_multiplied_again(lab):
    header = "t (h),OD raw,Dilution,OD corrected,Sample (mL),Harvest (mL)"
    table = lab.imported({"a.csv": lines(header, ["0,0.1,1,0.1,2,0", "5,0.3,10,3,2,40"])}).batches
    assert table.iloc[-1, 2:].to_dict() == {"OD_raw": 3, "OD_corrected": 3, "withdrawn": 2, "Harvest": 40}


def test_a_run_that_starts_the_day_after_another_is_no_part_of_it(lab):
    files = {f"F{n}.csv": lines("Time,OD", (f"{at(1, 48 * n + h)},{h}" for h in (0, 4, 8, 24, 28))) for n in (1, 2)}
    assert lab.starter(files).batches == ["F1", "F2"]


def test_too_many_runs_are_refused(lab):
    with pytest.raises(fp.InputError, match="limit of 5,000 runs"):
        lab.starter({"a.csv": lines("Batch,t (h),OD", (f"B{n},0,{n}" for n in range(5001)))})


def test_runs_below_each_other_with_no_name_are_pointed_out(lab):
    assert [note.code for note in lab.imported({"a.csv": od_log(0, 4, 8, 0, 4, 8)}).notes] == ["clock-restarts"]


def test_seconds_that_look_like_serial_dates_stay_seconds(lab):
    starter = lab.starter({"log.csv": lines("Time,pH", ["40000,7", "43600,6", "47200,5"])})
    assert [question.code for question in starter.questions.values()] == ["time-unit"]
