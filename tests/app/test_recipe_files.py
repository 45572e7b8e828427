"""What the recipe pages do to a study's files, without a browser."""

import shutil
from pathlib import Path

import numpy as np
import pytest

import fermpilot as fp
from fermpilot.app.cells import write_cells
from fermpilot.app.jobs import changed, recorded
from fermpilot.app.recipe.folder import StudyFolder
from fermpilot.app.recipe.form import load_entries, note_renaming, rules_following, save_entries, study_of
from fermpilot.app.recipe.planning import first_plan, next_plan
from fermpilot.app.recipe.roles import set_role
from fermpilot.app.saved import update_json
from fermpilot.recipe.files.upkeep import check_sheet, lost_results, new_run
from fermpilot.recipe.runs.table import read_recipes
from fermpilot.tables.editing import typed_cells

PLATES = Path(__file__).parents[1] / "recipe" / "cases" / "plates.toml"
STUDY = """
flask_volume_mL = 50
control = { glucose = 20, source = "urea" }
limits = [{ weights = { glucose = 1 }, high = 35 }]
responses = { titer = { unit = "g/L", high = 900 } }
[factors]
glucose = { low = 10, high = 40, unit = "g/L", stock = 400 }
source = { categories = ["urea", "peptone"] }
"""
RUNS = """run,round,Kolben,glucose (g/L),source,pipette glucose stock (mL),titer (g/L),titer_sd,pH,who
1,1,K7,10,urea,1.25,5,1,6.1,Ana
2,1,K8,20,peptone,2.5,7,1,6.7,Bo
3,2,K9,32,urea,4,,,,
"""
VOLUMES = "pipette glucose stock"


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "study.toml").write_text(STUDY)
    (tmp_path / "runs.csv").write_text(RUNS)
    return StudyFolder(tmp_path)


def edit(folder, part, **values):
    entries = load_entries(folder)
    row = entries[part][0] if part else entries
    with rules_following(entries):
        if "name" in values:
            note_renaming(entries, row["name"], values["name"])
        row.update(values)
    save_entries(folder, entries)
    return fp.read_table(folder.runs)


def type_in(folder, row, column, text):
    cells = typed_cells(folder.runs)
    cells.loc[row, column] = text
    write_cells(folder.runs, cells)
    folder.keep_in_step()


def test_volumes_follow_in_waiting_runs_and_stay_in_finished_ones(folder):
    assert edit(folder, "factors", stock=200)[VOLUMES].tolist() == [1.25, 2.5, 50 * 32 / 200]
    assert changed(recorded(folder.runs), folder.plan_inputs()) == []
    type_in(folder, 2, "glucose (g/L)", "12")
    assert fp.read_table(folder.runs)[VOLUMES][2] == 3
    assert np.isnan(edit(folder, "factors", stock=None)[VOLUMES][2])


@pytest.mark.parametrize(("text", "problem"), [("999", "doesn't fit the flask"), ("3o", "row 4, column glucose")])
def test_a_volume_that_cannot_be_worked_out_is_blank_and_explained(folder, text, problem):
    type_in(folder, 2, "glucose (g/L)", text)
    assert typed_cells(folder.runs)[f"{VOLUMES} (mL)"].tolist() == ["1.25", "2.5", ""]
    with pytest.raises(fp.InputError, match=problem):
        check_sheet(folder.read_study(), folder.runs)


def test_microlitres_never_stand_under_millilitres(folder):
    table = edit(folder, "", flask_volume_mL=None, plate={"wells": 24, "volume_uL": 1000})
    assert (table[VOLUMES][2], table.attrs["units"][VOLUMES]) == (80, "µL")
    assert table[f"{VOLUMES}, earlier"].tolist()[:2] == [1.25, 2.5]


def test_names_take_their_columns_and_rules_along_even_past_a_refused_name(folder):
    with pytest.raises(fp.InputError, match="its own meaning"):
        edit(folder, "responses", name="run")
    table = edit(folder, "responses", name="yield", unit="mg/L")
    assert (table["yield"][1], table["yield_sd"][1], table["run"][1]) == (7, 1, 2)
    assert table.attrs["units"]["yield"] == "mg/L"
    assert edit(folder, "factors", name="sugar")["pipette sugar stock"].tolist() == [1.25, 2.5, 4]
    study = folder.read_study()
    assert (study.control["sugar"], study.limits[0].weights) == (20, {"sugar": 1})


def test_what_another_program_saves_during_an_edit_is_kept(folder, monkeypatch):
    edit(folder, "factors", stock=200)
    monkeypatch.setattr(StudyFolder, "write_sheet", lambda *_: folder.study.write_text(STUDY + "# by hand"))
    edit(folder, "factors", stock=100)
    assert folder.read_study().factors[0].stock == 100
    assert any("# by hand" in copy.read_text() for copy in (folder.path / "earlier").iterdir())


def test_a_role_changes_only_its_own_entry(folder):
    before = folder.read_study()
    set_role(folder, "titer", "minimise")
    set_role(folder, "pH", "maximise")
    set_role(folder, "source", "ignore")
    set_role(folder, "who", "block")
    set_role(folder, "Kolben", "run")
    study = folder.read_study()
    assert (study.factors, study.limits, study.control) == (before.factors[:1], before.limits, {"glucose": 20})
    assert [(each.name, each.goal, each.high) for each in study.responses] == [
        ("titer", "min", 900),
        ("pH", "max", None),
    ]
    assert study.blocks == ("who",)
    assert new_run(study, typed_cells(folder.runs)) == {"run": "K10", "round": "2"}


@pytest.mark.parametrize(("column", "role"), [("who", "factor"), ("titer", "ignore")])
def test_a_refused_role_changes_nothing(folder, column, role):
    with pytest.raises(fp.InputError, match=column):
        set_role(folder, column, role)
    assert (folder.study.read_text(), folder.draft.exists()) == (STUDY, False)


@pytest.mark.parametrize(
    ("old", "new", "lost"), [(",4,,", ",4,9,", 0), (",7,1", ",8,1", 1), (",10,urea", ",11,urea", 1)]
)
def test_the_results_that_a_dropped_table_would_lose_are_counted(folder, old, new, lost):
    study, table = folder.read_study(), folder.read_upload("new.csv", RUNS.replace(old, new).encode())
    assert lost_results(study, read_recipes(study, folder.runs), table[::-1]) == lost


def test_every_entry_of_a_study_survives_the_form(folder):
    profile = "\n[factors.feed]\nrising = true\nmax_total = 900\nknots = { 0 = 10, '7.5' = [10, 30] }\n"
    folder.study.write_text(PLATES.read_text().replace("[fixed]", "pH = { held = 7 }\n[fixed]") + profile)
    assert study_of(load_entries(folder)) == folder.read_study()


def test_a_design_on_plates_is_completed_on_a_new_plate(tmp_path):
    folder = StudyFolder(tmp_path)
    shutil.copy(PLATES, folder.study)
    update_json(folder.options, {"runs": "8", "next": "design", "added": "12", "terms": "linear"})
    folder.add_round(first_plan(folder).rows)
    folder.add_round(next_plan(folder).rows)
    made = folder.runs.read_bytes()
    folder.keep_in_step()
    assert folder.runs.read_bytes() == made
    assert fp.read_table(folder.runs)["plate"].tolist() == [1] * 8 + [2] * 12
    folder.discard_open_round()
    assert len(fp.read_table(folder.runs)) == 8
