"""A plan's table, as it is, in a run file."""

import numpy as np
import pytest

import fermpilot as fp
from fermpilot.reactor.check import check_before_start
from fermpilot.reactor.config.reading import read_run
from fermpilot.reactor.journal.narration import narrate
from fermpilot.reactor.journal.records import Decision
from fermpilot.report.journal import headline, journal_report
from fermpilot.simulation.plants import LYSOZYME
from tests.reactor.conftest import UNITS

PLAN = """time_h,feed,inducer (mL/h),salts (mL),strain,biomass,biomass_low,biomass_high
0,0,0,0,B,3,2,4
1.5,15,0,0,B,3,2,4
3,20,2,5,B,4,3,5
4.5,25,2,0,B,5,4,6
6,25,3,7,B,6,5,7
7.5,25,3,0,B,7,6,8
"""


@pytest.fixture(scope="module")
def model():
    table = LYSOZYME.batches(4, seed=0, assay_every=6).rename(columns=UNITS)
    number = table.batch.factorize()[0]
    table["inducer (mL/h)"] = np.where(table.time_h < 20, 0, 1 + number)
    table["salts (mL)"] = np.where(table.time_h == 30, 4 + number, np.nan)
    table["strain"] = np.where(number % 2, "A", "B")
    return fp.identify(table, inputs=["feed", "inducer"], boluses=["salts"], conditions=["strain"])


@pytest.fixture
def planned(rig):
    (rig.folder / "plan.csv").write_text(PLAN)
    times = dict.fromkeys(["batch.feed_start_h", "batch.control_start_h", "batch.end_h"])
    return rig.edit(times | {"control": {"setpoint": "plan.csv"}, "feed.fallback": None, "assays": None})


def test_the_first_feed_is_set_on_the_plans_own_steps_until_its_harvest(planned):
    assert planned.start().until(7.75) == [0] * 6 + [15] * 6 + [20] * 6 + [25] * 12 + [0]
    assert planned.raised == {}


def test_the_model_the_operator_and_the_export_get_the_other_inputs(planned, model):
    planned.start().until(4.25)
    told = planned.loop.supervisor.adapter.controller.other_inputs(np.array([4.5, 5.25, 6]))
    assert (told["inducer"].tolist(), told["salts"].tolist()) == ([2, 2, 3], [0, 0, 7])

    (planned.folder / "plan.csv").unlink()  # the journal has it all
    history = planned.history
    facts = {label: rest for label, *rest in headline(history)}
    assert facts["inducer, by hand"] == ["2 mL/h", "since 3 h; next 3 mL/h at 6 h"]
    assert facts["salts, by hand"] == ["5 mL", "at 3 h; next 7 mL at 6 h"]
    said = [narrate(history.run, each) for each in history.of_kind(Decision)]
    assert sum("By hand: inducer 2 mL/h at 3 h and salts 5 mL at 3 h." in line for line in said) == 1
    assert "as scheduled, not as measured" in journal_report(history).html()

    totals = 4 * model.read(history.batches()).mean_inputs(np.array([0.0, 4.0]))[0]
    assert dict(zip(model.columns.inputs, totals, strict=True)) == pytest.approx(
        {"feed": 15 * 1.5 + 20, "inducer": 2, "salts": 5, "strain": 4 * model.columns.code("strain", "B")}
    )


def test_the_run_files_own_keys_outrank_the_plan(planned):
    changes = {"batch.conditions": {"strain": "A"}, "batch.end_h": 6, "control.others": {"inducer": {"2.5": 1}}}
    history = planned.edit(changes).start().poll().history
    assert history.run.settings.batch.end_h == 6 and history.batches()["strain"].dropna().tolist() == ["A"]
    assert history.run.by_hand == {"inducer": {2.5: 1}, "salts": {3: 5, 6: 7}}


@pytest.mark.parametrize(("max_move", "is_bent"), [(5, False), (4, True)])
def test_the_check_says_what_is_left_to_a_person_and_where_the_plan_is_bent(planned, max_move, is_bent):
    run = read_run(planned.edit({"feed.max_move": max_move}).path)
    notes = " ".join(planned.wait(check_before_start(run, planned.vessel)).notes)
    assert "never sets inducer, salts and strain" in notes and ("first at 3 h" in notes) == is_bent


@pytest.mark.parametrize(("strain", "is_new"), [("a", False), ("A.", True)])
def test_the_check_names_a_category_that_the_model_never_saw(planned, strain, is_new):
    run = read_run(planned.edit({"batch.conditions": {"strain": strain}}).path)
    notes = " ".join(planned.wait(check_before_start(run, planned.vessel)).notes)
    assert ("knows nothing of the strain" in notes) == is_new
