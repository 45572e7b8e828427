import json
import re
import subprocess
import sys
from importlib.resources import files
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import fermpilot as fp

ITURIN = Path(str(files("fermpilot.data"))) / "iturin"
RUNS = ITURIN / "design_runs.csv"
STUDY = """
flask_volume_mL = 50
control = { a = 1, b = 9 }
responses = { y = { unit = "g/L" } }
limits = [{ weights = { a = 1, b = 1 }, high = 12 }]
[factors]
a = { low = 0, high = 10, step = 0.1, unit = "g/L", stock = 100 }
b = { low = 0, high = 10, step = 0.1, unit = "g/L", stock = 200 }
"""


def fill_in(path, shift=0):
    """Simulated results for the rows that have none, typed into the sheet itself."""
    sheet = pd.read_excel(path)
    truth = 100 - (sheet["a (g/L)"] - 6) ** 2 - (sheet["b (g/L)"] - 4) ** 2
    results = truth + shift + np.random.default_rng(len(sheet)).normal(0, 0.5, len(sheet))
    sheet["y (g/L)"] = sheet["y (g/L)"].fillna(results.round(2))
    sheet.to_excel(path, index=False)


def test_a_study_from_the_first_sheet_to_the_confirmed_recipe(cli):
    Path("study.toml").write_text(STUDY)
    sheet = cli("design", "study.toml", "--runs", 11, "--format", "xlsx", "--json").json["sheet"]
    fill_in(sheet)
    guessed = cli("optimize", sheet, "--json", "--guess", "-o", "guessed").json
    assert list(guessed["best"]) == ["a", "b", "y", "y_low", "y_high"]
    assert guessed["note_details"][-1]["code"] == "no-volumes"

    sheet = cli("optimize", sheet, "--study", "study.toml", "--next", 3, "--json").json["sheet"]
    rows = pd.read_excel(sheet)
    assert rows["run"].tolist() == list(range(1, 16))
    assert (rows["a (g/L)"] + rows["b (g/L)"] <= 12 + 1e-9).all()
    assert rows["pipette a stock (mL)"].to_numpy() == pytest.approx(rows["a (g/L)"] / 2)
    fill_in(sheet, shift=20)

    sheet = cli("optimize", sheet, "--study", "study.toml", "--confirm", 3, "--json").json["sheet"]
    fill_in(sheet, shift=-10)
    final = cli("optimize", sheet, "--study", "study.toml", "--next", 0, "--json").json
    assert (final["runs"], final["next"], final["sheet"]) == (21, [], None)
    assert (final["best"]["a"], final["best"]["b"]) == pytest.approx((6, 4), abs=0.6)
    assert float(re.match(r"Confirmed.*control: a difference of (\S+)", final["notes"][0])[1]) == pytest.approx(
        50, abs=2
    )


@pytest.mark.parametrize("option", [("--next", 101), ("--confirm", 1)])
def test_a_plan_past_the_limits_is_refused_before_the_runs_are_read(cli, option):
    assert "must be a whole number" in cli("optimize", "missing.csv", *option).err


def test_the_papers_quadratic_optimum_is_printed(cli):
    out = cli("optimize", ITURIN / "design_runs_as_typed.csv", "--model", "quadratic").out
    for text in ["13500 U/mL", "gives 13487.06", "132.96 mg/L", "291.67 mg/L", "146.07 mg/L", "--response", "--study"]:
        assert text in out
    assert re.search(r"Asn +factor +50 to 185 mg/L", out)


def test_a_rerun_changes_nothing_and_edited_files_are_kept(cli):
    first = cli("optimize", RUNS, "--json", "--next", 2)
    saved = {path: path.read_bytes() for path in Path("fermpilot-results").iterdir()}
    assert (first.json["runs"], len(first.json["next"])) == (10, 2)
    assert cli("optimize", RUNS, "--json", "--next", 2).out == first.out
    assert {path: path.read_bytes() for path in Path("fermpilot-results").iterdir()} == saved

    with_study = cli("optimize", RUNS, "--json", "--next", 2, "--study", first.json["study"]).json
    assert with_study["best"] == first.json["best"]
    for name in ("sheet", "study"):
        Path(first.json[name]).write_text("edited")
    again = cli("optimize", RUNS, "--json", "--next", 2).json
    for name in ("sheet", "study"):
        assert Path("fermpilot-results", "earlier", Path(first.json[name]).name).read_text() == "edited"
        assert again[name] == first.json[name]
        assert Path(again[name]).read_bytes() == saved[Path(first.json[name])]


def test_a_neighbouring_study_is_used_if_its_factors_match(cli):
    Path("lab").mkdir()
    Path("lab/study.toml").write_text(STUDY)
    table = pd.DataFrame([(a, b, a + b + 0.1 * (a % 2)) for a in (0, 3, 8) for b in (0, 4, 8)], columns=list("aby"))
    table.to_csv("lab/runs.csv", index=False)
    result = cli("optimize", "lab/runs.csv", "--json", "--next", 0).json
    assert result["best"]["a"] + result["best"]["b"] == pytest.approx(12)
    assert Path(result["study_used"]) == Path("lab/study.toml")
    table.rename(columns={"b": "c"}).to_csv("lab/other.csv", index=False)
    result = cli("optimize", "lab/other.csv", "--json", "--next", 0).json
    assert result["note_details"][0]["code"] == "study-not-used"
    assert {each["column"]: each["role"] for each in result["roles"]} == {"a": "factor", "c": "factor", "y": "maximise"}


def test_an_unclear_role_stops_the_command_until_an_option_settles_it(cli):
    table = pd.DataFrame([(a, day, a + day**2) for a in (1, 2, 4) for day in (3, 5, 7)], columns=["a", "day", "y"])
    table.to_csv("runs.csv", index=False)
    stopped = cli("optimize", "runs.csv")
    assert stopped.code == 2 and '--factor "day"' in stopped.err and '--block "day"' in stopped.err
    assert cli("optimize", "runs.csv", "--factor", "day", "--json", "--next", 0).json["best"]["day"] == 7
    assert cli("predict", "runs.csv", "runs.csv", "--block", "day", "--json").json["roles"][1]["role"] == "block"


def test_an_input_named_like_the_report_is_kept(cli):
    Path("report.html").write_bytes(RUNS.read_bytes())
    assert cli("optimize", "report.html", "-o", ".").code == 2
    assert Path("report.html").read_bytes() == RUNS.read_bytes()


def test_minimising_and_feeding_the_output_back(cli):
    table = pd.DataFrame({"x": np.arange(0, 11.0), "waste": 50 - 3 * np.arange(11) + np.resize([0.2, -0.2], 11)})
    table.to_csv("runs.csv", index=False)
    result = cli("optimize", "runs.csv", "--minimise", "--json").json
    assert result["best"]["x"] == 10
    pd.DataFrame([result["best"]]).to_csv("best.csv", index=False)
    predicted = cli("predict", "runs.csv", "best.csv", "--json").json["predictions"][0]
    assert predicted["waste"] == pytest.approx(result["best"]["waste"], rel=0.02)
    assert "note" not in predicted


def test_predict_scores_the_papers_test_runs(cli):
    result = cli("predict", RUNS, ITURIN / "test_runs.csv", "--model", "quadratic", "--json").json
    assert result["scores"][0]["rmse"] == pytest.approx(591.23, abs=0.01)
    assert result["predictions"][9]["note"] == "extrapolation: Pro was only run from 50 to 185"
    assert len(fp.read_table(result["file"])) == 15


def test_design_from_factors_gives_a_sheet_and_a_study_file(cli):
    factors = ["-f", "glucose (g/L)=0:10", "-f", "salt=0:100:0.1"]
    result = cli("design", *factors, "--response", "titer", "--kind", "central-composite", "--levels", 5, "--json").json
    sheet = pd.read_csv(result["sheet"], dtype=str)
    assert list(sheet) == ["run", "round", "glucose (g/L)", "salt", "titer", "note"]
    assert sheet["glucose (g/L)"].astype(float).between(0, 10).all()
    assert sheet["salt"].str.fullmatch(r"\d+(\.\d)?").all()
    assert "no results yet" in cli("optimize", result["sheet"], "--guess").err
    assert cli("design", "--study", result["study"], "--runs", 8, "--replicates", 2).out.count("replicate") == 4


def test_more_runs_than_recipes_are_labelled_as_replicates(cli):
    made = cli("design", "-f", "a=1:4:1", "-f", "b=1:4:1", "--runs", 20, "--json").json
    sheet = pd.read_csv(made["sheet"])
    assert (sheet["note"] == "replicate").equals(sheet.duplicated(["a", "b"]))
    sheet.assign(result=sheet["a"] + sheet["b"] + np.resize([0.1, -0.1], 20)).to_csv("runs.csv", index=False)
    result = cli("optimize", "runs.csv", "--study", made["study"], "--next", 2, "--json").json
    assert pd.read_csv(result["sheet"])["note"].iloc[20:22].tolist() == ["replicate"] * 2


def test_a_mixture_holds_in_everything_printed_without_a_study_file(cli):
    parts = pd.DataFrame(np.random.default_rng(0).multinomial(100, [0.25] * 4, 14), columns=list("pqrs"))
    parts.assign(y=parts["p"] - (parts["q"] - 25) ** 2 / 10).to_csv("runs.csv", index=False)
    result = cli("optimize", "runs.csv", "--json").json
    for table in (pd.DataFrame([result["best"], *result["next"]]), pd.read_csv(result["sheet"])):
        assert table[list("pqrs")].sum(axis=1).tolist() == pytest.approx([100] * len(table), abs=1e-9)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["design"], "--factor"),
        (["design", "-f", "a=9:1"], "must be below"),
        (["optimize", "absent.csv"], "absent.csv"),
        (["optimize", RUNS, "--response", "yield"], "'yield'"),
        (["optimize", RUNS, "--next", -1], "not -1"),
        (["optimize", RUNS, "--model", "forest"], "forest"),
    ],
)
def test_bad_input_exits_with_2_and_writes_nothing(cli, arguments, message):
    result = cli(*arguments, "--json")
    assert (result.code, result.out) == (2, "")
    assert message in result.err
    assert not Path("fermpilot-results").exists()


def test_optimize_leaves_the_heavy_libraries_unloaded(tmp_path):
    script = (
        "import json, sys\nfrom fermpilot.cli.main import main\n"
        "try: main(sys.argv[1:])\nfinally: print(json.dumps(list(sys.modules)))"
    )
    done = subprocess.run(
        [sys.executable, "-c", script, "optimize", RUNS], cwd=tmp_path, capture_output=True, check=True
    )
    loaded = set(json.loads(done.stdout.splitlines()[-1]))
    assert "fermpilot.report.recipe.page" in loaded
    assert not loaded & {"numba", "scipy.stats", "scipy.optimize", "plotly", "sklearn", "openpyxl"}
