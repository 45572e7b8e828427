"""A plan or a schedule goes as it is into a simulation and into advice, with all of its inputs."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import fermpilot as fp
from benchmarks.cultures import CULTURES
from fermpilot.control.advice import advise
from fermpilot.control.schedules import read_schedules
from fermpilot.report.control import advice_facts, advice_report, simulation_report
from fermpilot.report.rehearsal import rehearsal_report
from fermpilot.simulation.reachable import reachable
from fermpilot.simulation.rehearsal import rehearse
from fermpilot.simulation.setup import prepare
from fermpilot.simulation.simulate import simulate

CASES = Path(__file__).with_name("cases")
SHOTS = pd.DataFrame({"time_h": [96, 144.5, 192], "feed": [4, 6, 3]})


@pytest.fixture(scope="module")
def table():
    table = replace(CULTURES["methylotroph"], sample_ml=40).batches(3, seed=5)
    table.attrs["units"] = {"feed": "mL/h", "glycerol": "mL/h", "volume": "L", "sample_ml": "mL"}
    return table


@pytest.fixture(scope="module")
def two_feeds(table):
    parts = {"conditions": ["ph"], "withdrawn": "sample_ml", "volume": "volume", "product": "product"}
    return fp.identify(table, inputs=["feed", "glycerol"], **parts)


@pytest.fixture(scope="module")
def plan(two_feeds):
    feeds = {"feed": (45, 60), "glycerol": (10, 20)}  # unlike any batch's
    return fp.optimize_feed(two_feeds, 60, feed_limits=feeds, interval_h=5, conditions={"ph": 6}).best()


@pytest.fixture(scope="module")
def dosed():
    return fp.identify(CASES / "bolus.csv", inputs=[], boluses=["feed"])


def test_a_simulated_batch_gets_every_input_of_its_plan(two_feeds, plan):
    simulation = simulate(prepare(two_feeds, schedule=plan))
    run, rows = simulation.open_loop, plan.iloc[:-1]
    assert run.table()[["time_h", "feed", "glycerol", "ph"]].to_numpy() == pytest.approx(
        plan[["time_h", "feed", "glycerol", "ph"]].to_numpy()
    )
    added = (5 * (rows.feed + rows.glycerol) - rows.sample_ml).sum() / 1000
    assert run.true["volume"][-1] - run.true["volume"][0] == pytest.approx(added, rel=0.03)
    assert "schedule_bent" not in [note.code for note in simulation.notes]
    assert "Final product" in simulation_report(simulation).html()


def test_a_plan_that_lost_a_column_is_still_no_set_point(two_feeds, plan):
    assert read_schedules(plan.drop(columns="biomass_high"), two_feeds.columns).biomass is None


def test_limits_that_bend_a_plan_are_named(two_feeds, plan):
    assert "schedule_bent" in [note.code for note in prepare(two_feeds, schedule=plan, feed_limits=(0, 30)).notes]


def test_a_rehearsal_counts_the_batches_that_pass_a_ceiling(two_feeds, plan):
    setup = prepare(two_feeds, schedule=plan, limits={"biomass": 1, "product": 1e6})
    rehearsal = rehearse(setup, 20, workers=1)
    assert (rehearsal.summary["chance_over_biomass"], rehearsal.summary["chance_over_product"]) == (1, 0)
    assert rehearsal.bands().volume_median.iloc[-1] == pytest.approx(plan.volume.iloc[-1], rel=0.03)
    assert "Pass 1 of biomass" in rehearsal_report(rehearsal).html()


def test_advice_keeps_to_a_plans_rows_and_gives_its_other_inputs(two_feeds, plan):
    so_far = plan.query("time_h <= 10")[["time_h", *two_feeds.columns.inputs, "biomass"]].assign(glycerol=0)
    advice, rows = advise(two_feeds, so_far, schedule=plan, now_h=17, next_assay_h=25), plan.set_index("time_h")
    assert advice.plan.time_h.tolist() == [17, 20, 25]
    assert advice.plan.glycerol.tolist() == rows.glycerol[[15, 20, 25]].tolist()
    assert "feed" not in [alarm.code for alarm in advice.alarms]
    assert ("Beside it, ph", "6", "as scheduled") in advice_facts(advice)
    assert "glycerol (mL/h)" in advice_report(advice).html()


def test_the_controller_takes_another_feeds_schedule_as_if_it_were_told(two_feeds):
    scheduled, told, usual = (
        fp.Controller(two_feeds, {0: 5}, (0, 50), 10, 2, others=others) for others in ({"glycerol": {0: 9}}, {}, {})
    )
    told.applied(0, glycerol=9)
    assert scheduled.estimate(34).value == pytest.approx(told.estimate(34).value)
    assert scheduled.estimate(34).value != pytest.approx(usual.estimate(34).value)


def test_hours_without_assays_before_control_starts_put_no_set_point_out_of_reach(model):
    wanted = {12: 0.04, 40: 0.015}
    assert not prepare(model, controlled="growth_rate", setpoint=wanted, feed_limits=(10, 55)).out_of_reach


def test_a_further_feed_runs_in_straight_lines_and_a_condition_holds(two_feeds):
    schedule = pd.DataFrame({"time_h": [0, 40], "feed": 5, "glycerol": [0, 20], "ph": [6, -1]})
    others = read_schedules(schedule, two_feeds.columns).others
    assert others["ph"] == {0: 6, 40: -1}
    assert np.diff(list(others["glycerol"])) @ list(others["glycerol"].values())[:-1] == pytest.approx(400)


@pytest.mark.parametrize("others", [{"temp": {0: 1}}, {"glycerol": {0: -1}}, {"ph": {}}, {"ph": {0: "low"}}, [5]])
def test_other_inputs_that_the_model_cannot_take_are_refused(two_feeds, others):
    with pytest.raises(fp.InputError):
        fp.Controller(two_feeds, {0: 5}, (0, 50), 10, 2, others=others)


@pytest.mark.parametrize("interval_h", [8, 24])
def test_a_schedules_boluses_are_each_given_once(dosed, interval_h):
    run = simulate(prepare(dosed, schedule=SHOTS, interval_h=interval_h, control_start_h=0)).open_loop
    assert run.table().query("feed > 0")[["time_h", "feed"]].to_numpy().tolist() == [[96, 4], [144, 6], [192, 3]]


def test_a_set_points_reach_takes_a_bolus_as_an_amount_and_no_rate(dosed):
    study = fp.Study([fp.Profile("biomass", {96: 4.8, 120: (1, 50)})], [fp.Response("titer")])
    reached = reachable(study, dosed, feed_limits=(0, 2)).study.design(6)["biomass@120h"].max()
    fed = advise(dosed, CASES / "bolus-today.csv", reference={96: 2}).plan
    assert fed.biomass[1] < reached < 1.1 * fed.biomass_high[1]


@pytest.mark.parametrize(("given", "advised"), [(0, 6), (2, 4), (6, 0)])
def test_a_bolus_that_was_given_today_is_not_advised_again(dosed, given, advised):
    so_far = pd.DataFrame({"time_h": [0, 96, 142], "feed": [0, 4, given], "biomass": np.nan})
    assert advise(dosed, so_far, schedule=SHOTS, now_h=143).feed == advised
