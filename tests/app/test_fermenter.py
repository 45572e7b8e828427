import shutil
from pathlib import Path

import pandas as pd
import pytest
from playwright.sync_api import expect

import fermpilot as fp
from fermpilot.app import changes, jobs
from fermpilot.app.fermenter import entries, setpoint
from fermpilot.app.fermenter.folder import FermenterFolder
from fermpilot.app.fermenter.mapping import chosen_map
from fermpilot.app.fermenter.model import learn, migrate, model_inputs
from fermpilot.app.fermenter.parts import column_arguments
from fermpilot.app.fermenter.settings import control_arguments
from fermpilot.control.advice import advise
from fermpilot.tables.editing import typed_cells
from fermpilot.tables.importing.starter.draft import starter_map
from tests.app.driving import choose, drag_in, fact, go, press, type_into, visit

RELEASED = Path(__file__).parent / "version-1" / "fermenter" / "lysozyme"


@pytest.fixture
def folder(tmp_path):
    return FermenterFolder(shutil.copytree(RELEASED, tmp_path / "lysozyme"))


def test_a_folder_of_the_first_release_keeps_all_that_it_held(folder):
    setpoint.follow_model(folder)
    entries.migrate_trust(folder)
    given = control_arguments(folder)
    assert (given["feed_limits"], given["max_move"], setpoint.read_target(folder).biomass(72)) == ((10, 55), 5.5, 35.7)
    assert entries.trusted(folder) == [(12, ["13.02"])]
    assert typed_cells(folder.running).equals(typed_cells(RELEASED / "running.csv"))


def test_a_dropped_run_is_added_and_only_its_namesake_is_replaced(folder):
    before = fp.read_table(folder.batches)
    migrate(folder)
    folder.add(folder.receive({"B5.csv": b"Time (h);Biomass;feed;glucose (g/L)\n0;2,5;1;<0,2\n4;3;1;5\n"}))
    folder.add(folder.receive({"again.csv": b"batch,time_h,feed,biomass\nB1,0,1,9\n"}))
    after = fp.read_table(folder.batches)
    assert after.groupby("batch").biomass.count().to_dict() == {"B1": 1, "B2": 19, "B3": 19, "B4": 19, "B5": 2}
    assert after.query("batch == 'B2'").feed.tolist() == before.query("batch == 'B2'").feed.tolist()
    assert after.glucose_below.sum() == 1
    assert jobs.changed(jobs.recorded(folder.model), model_inputs(folder)) == ["the batches"]
    with pytest.raises(fp.InputError, match="gives 'glucose' in 'mM'"):
        folder.add(folder.receive({"B6.csv": b"time_h,glucose (mM)\n0,5\n"}))
    with pytest.raises(fp.InputError, match=r"typo\.csv, row 3"):
        folder.receive({"typo.csv": b"time_h,biomass\n0,5\n1,5x\n2,6\n"})


def test_the_tables_follow_a_model_of_other_columns_and_come_back_with_undo(folder):
    table = fp.read_table(folder.batches)
    table.assign(OD=table.biomass * 2.5, glucose=(20 - table.biomass).clip(0)).to_csv(folder.batches, index=False)
    folder.remember(output="OD")
    learn(folder, None)
    assert setpoint.read_target(folder).biomass(72) > 60
    assert {"OD", "glucose", "biomass"} < set(typed_cells(folder.running).columns)
    changes.undo(folder.path)
    assert setpoint.read_target(folder).biomass(72) == 35.7


def test_a_plain_tables_columns_get_their_likely_parts_but_never_two(tmp_path):
    folder = FermenterFolder(tmp_path)
    rows = "".join(f"{name},{hour},{1 + hour},{hour},{2 * hour},{9 - hour}\n" for name in "AB" for hour in range(3))
    folder.batches.write_text(f"batch,time_h,CDW (g/L),sucrose feed (mL/h),inducer (mL/h),sucrose (g/L)\n{rows}")
    parts = column_arguments(folder)
    assert (parts["output"], parts["substrate"], parts["inputs"]) == ("CDW", "sucrose", ["sucrose feed", "inducer"])
    folder.remember(feed="inducer")
    assert column_arguments(folder)["inputs"] == ["inducer"]


def test_each_quantity_keeps_its_own_set_point(folder):
    folder.remember(target="growth_rate")
    setpoint.follow_model(folder)
    typed_cells(folder.schedule).assign(growth_rate="0.03").to_csv(folder.schedule, index=False)
    assert setpoint.read_target(folder).biomass(72) == 0.03
    folder.remember(target="biomass")
    assert setpoint.read_target(folder).biomass(72) == 35.7


def test_a_dropped_plan_is_followed_beyond_the_past_batches_feeds(folder):
    plan = b"time_h,feed,biomass,biomass_low,biomass_high\n0,1,3,2,4\n6,50,5,4,6\n12,2,9,8,10\n"
    setpoint.use_schedule(folder, folder.read_upload("plan.csv", plan))
    folder.running.write_text("time_h,feed,biomass\n0,1,3\n")
    folder.remember(lowest="", highest="", max_move="", interval_h="")
    advice = advise(folder.read_model(), folder.running, next_assay_h=12, **control_arguments(folder))
    assert advice.plan.feed.tolist() == pytest.approx([1, 50, 2])


def test_an_entry_keeps_the_batchs_name_the_later_times_and_no_trust_in_another_value(folder):
    fp.read_table(folder.running).assign(batch="B9").to_csv(folder.running, index=False)
    entries.migrate_trust(folder)
    folder.remember(now_h="31", next_assay_h="28")
    entries.add_entry(folder, 28, {"biomass": "20"}, [])
    assert folder.typed(*entries.TIMES) == {"now_h": "31"}
    entries.add_entry(folder, 28, {"biomass": "21"}, [])
    assert entries.held_at(folder, 28, "biomass") == ["20", "21"] and entries.trusted(folder)
    entries.add_entry(folder, 12, {"biomass": "130"}, ["biomass"])
    assert entries.held_at(folder, 12, "biomass") == ["130"] and entries.held_at(folder, 12, "feed") == ["15.0"]
    assert entries.trusted(folder) == [] and set(fp.read_table(folder.running).batch) == {"B9"}


def test_a_question_of_the_starter_map_must_be_answered(tmp_path):
    (tmp_path / "log.csv").write_text("Time,Feed (g),OD\n" + "".join(f"{n},{n // 2},{n + 1}\n" for n in range(9)))
    starter = starter_map([tmp_path], tmp_path)
    with pytest.raises(fp.InputError, match="needs an answer first: In what unit"):
        chosen_map(starter, {}, "exports")
    chosen = {"exports file[1].time_unit": '"min"', "OD is": "biomass", "OD times": "0,4", "Feed is": "(leave out)"}
    (entry,) = chosen_map(starter, chosen, "exports")["file"]
    assert entry["time_unit"] == "min" and entry["signals"] == {"biomass": {"column": "OD", "scale": [0.4]}}


def test_a_dragged_folder_of_exports_is_mapped_by_clicking(app, page, tmp_path):
    for run in (1, 2, 3):
        (tmp_path / "lab" / f"run {run}").mkdir(parents=True)
        rows = "".join(f"2{run}.03.2025 {hour:02}:00;{hour},5\n" for hour in range(9))
        (tmp_path / "lab" / f"run {run}" / "log.csv").write_text(f"Timestamp;OD600\n{rows}")
    visit(page, app.at("fermenter"))
    drag_in(page, page.locator(".target"), tmp_path / "lab")
    choose(page, "Is the", "biomass")
    page.get_by_label("Multiply by").fill("2")
    press(page, "Read the files")
    go(page, "Add these batches")
    table = fp.read_table(app.folder / "fermenter" / "lab" / "batches.csv")
    pd.testing.assert_series_equal(table.biomass, 2.0 * table.time_h + 1, check_names=False)
    assert table.batch.nunique() == 3


def test_advice_follows_each_entry_and_a_rehearsal_outlives_a_reload(app, page):
    folder = FermenterFolder(shutil.copytree(RELEASED, app.folder / "fermenter" / "released"))
    visit(page, f"{app.at('fermenter')}&name=released&tab=running")
    expect(fact(page, "Biomass at 13 h")).to_be_visible()
    expect(page.get_by_text("13.02, is used on your word")).to_be_visible()
    for hour, assay in (("16", "150"), ("16", "15,0")):
        page.get_by_label("Hour", exact=True).fill(hour)
        page.get_by_label("biomass", exact=True).fill(assay)
        page.keyboard.press("Enter")
        expect(page.get_by_text("150, is queried")).to_be_visible()
    press(page, "A correction")
    expect(page.get_by_text("is queried")).to_have_count(0)
    assert entries.held_at(folder, 16, "biomass") == ["15.0"]

    go(page, "5. Rehearse", "link")
    page.get_by_label("Batches", exact=True).fill("1")
    press(page, "Rehearse")
    expect(fact(page, "Final biomass")).to_be_visible()
    type_into(page, 8, 1, "30")
    expect(page.locator(".old:visible")).to_contain_text("the set point changed")
    go(page, "Undo: edit row 10 of schedule.csv")
    expect(fact(page, "Final biomass")).to_be_visible()
    expect(page.locator(".old:visible, .faded")).to_have_count(0)
