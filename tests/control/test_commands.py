"""`advise`, `simulate` and the lysozyme paper, as a user meets them."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import fermpilot as fp
from fermpilot.control.advice import advise
from fermpilot.papers.lysozyme import reproduce
from fermpilot.simulation.plants import LYSOZYME
from fermpilot.tables.schedule import write_schedules

SETPOINT = ("--setpoint", ",".join(f"{hour}:{value}" for hour, value in LYSOZYME.control.setpoint.points.items()))


@pytest.fixture
def so_far(healthy):
    table = healthy.table()[["time_h", "feed", "biomass"]].head(41)
    return table.assign(feed=table.feed.where(table.time_h < 40))


@pytest.fixture
def folder(cli, model, so_far):
    model.save("model.json")
    so_far.to_csv("run.csv", index=False)


def test_advice_is_the_controllers_move_and_a_plan_until_the_next_assay(cli, folder, healthy):
    limits = ("--feed-limits", 10, 55, "--max-move", 10)
    advice = cli("advise", "model.json", "run.csv", *SETPOINT, *limits, "--next-assay", 56, "--json").json
    plan = pd.DataFrame(advice["plan"])
    assert 0.85 * healthy.feeds[40] < advice["feed"] <= healthy.feeds[40]  # more careful before a long gap
    assert advice["biomass"]["low"] < healthy.biomass[40] < advice["biomass"]["high"]
    assert advice["steady_feed"] == pytest.approx(plan.feed[:-1].mean())
    assert plan.time_h.tolist() == list(range(40, 57))
    assert plan.biomass.tolist() == pytest.approx(plan.setpoint.tolist(), rel=0.05)
    assert (plan.biomass_high - plan.biomass_low).is_monotonic_increasing
    assert (advice["alarms"], advice["notes"]) == ([], [])
    assert "Feed advice" in Path(advice["report"]).read_text(encoding="utf-8")


def test_advice_queries_a_dilution_mistake_until_it_is_trusted(cli, folder, so_far):
    so_far.loc[40, "biomass"] /= 2
    so_far.to_csv("run.csv", index=False)
    assert "CHECK: The assay at 40 h is not used" in cli("advise", "model.json", "run.csv", *SETPOINT).out
    trusted = cli("advise", "model.json", "run.csv", *SETPOINT, "--trust", 40, "--json").json
    assert trusted["set_aside"] == []
    assert trusted["biomass"]["value"] == pytest.approx(so_far.biomass[40], rel=0.05)


def test_advice_uses_nothing_after_the_present(model, so_far):
    early = advise(model, so_far.head(31), LYSOZYME.control.setpoint)
    assert advise(model, so_far, LYSOZYME.control.setpoint, now_h=30).plan.equals(early.plan)


def test_before_the_set_point_starts_the_feed_stays(model):
    advice = advise(model, pd.DataFrame({"time_h": [0, 2], "feed": 0, "biomass": [3, 4.7]}), {4: 9}, next_assay_h=5)
    assert advice.plan.feed[:2].tolist() == [0, 0]
    assert advice.plan.feed[2] >= 10


@pytest.mark.parametrize("reference", [None, {0: 15, 7: 90}])
@pytest.mark.parametrize("starts_h", [0, 8, 30])
@pytest.mark.parametrize("feeds", [(15, 150), (15, 1.5), (150, 15)])
def test_advice_keeps_to_the_limits_and_queries_a_typed_feed_beyond_them(model, feeds, starts_h, reference):
    table = pd.DataFrame({"time_h": [0, 4], "feed": feeds, "biomass": [3, 7]})
    limits = {"feed_limits": (10, 55), "max_move": 10}
    advice = advise(model, table, {starts_h: 14}, reference=reference, next_assay_h=12, **limits)
    assert advice.plan.feed.between(10, 55).all() and 10 <= advice.steady_feed <= 55
    assert advice.plan.feed.diff().abs().max() <= 10 + 1e-9
    assert (advice.alarms[0].code, advice.alarms[0].severity) == ("feed", "check")
    assert f"The feed of {(set(feeds) - {15}).pop()} at" in advice.alarms[0]


def test_a_mistyped_feed_is_not_held_at_the_highest(model):
    table = pd.DataFrame({"time_h": [0, 4], "feed": [15, 150], "biomass": [3, 7]})
    assert advise(model, table, {12: 14}, feed_limits=(10, 55)).feed == pytest.approx(15, abs=5)


def test_new_advice_keeps_the_earlier_report(cli, folder):
    first = Path(cli("advise", "model.json", "run.csv", *SETPOINT, "--json").json["report"]).read_bytes()
    cli("advise", "model.json", "run.csv", *SETPOINT, "--now", 30)
    assert Path("fermpilot-results/earlier/advice.html").read_bytes() == first


def test_advice_reads_a_substrate_column_that_the_model_lacks(model, so_far):
    table = so_far.assign(substrate=so_far.time_h.map({30: 0.2, 40: 9.0}))
    assert advise(model, table, {0: 40}).feed <= so_far.feed[39]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (("advise", "model.json", "run.csv"), "--setpoint"),
        (("advise", "model.json", "run.csv", "--setpoint", "20"), "hour:value pairs"),
        (("advise", "model.json", "run.csv", *SETPOINT, "--next-assay", 4), "after the present"),
        (("advise", "model.json", "run.csv", *SETPOINT, "--batch", "B9"), "no batch 'B9'"),
        (("advise", "model.json", "run.csv", *SETPOINT, "--trust", 3.5), "no assay at 3.5 h to trust"),
        (("advise", "model.json", "run.csv", *SETPOINT, "--now", "nan"), "present time must be a finite number"),
        (("simulate", "yeast"), "'yeast' is neither a model file nor a simulated plant"),
        (("simulate", "--assay-every", 1.5), "1.5 h between assays must be a whole number of intervals"),
        (("simulate", "--feed-limits", 9, 3), "must be under the highest"),
        (("simulate", "--hours", 1e9), "intervals"),
        (("simulate", "--hours", 14), "the run ends at 14 h"),
        (("simulate", "model.json", "--interval", 0), "(interval_h) must be above 0"),
        (("simulate", "model.json", "--law", "published"), "NARX"),
    ],
)
def test_bad_requests_are_refused(cli, folder, arguments, message):
    result = cli(*arguments)
    assert result.code == 2
    assert message in result.err


def test_simulate_rehearses_a_schedule_on_the_users_model(cli, folder):
    write_schedules("plan.csv", biomass=LYSOZYME.control.setpoint, feed=LYSOZYME.control.reference)
    first, second = (cli("simulate", "model.json", "--schedule", "plan.csv", "--json").json for _ in range(2))
    table = fp.read_table(first["table"])
    assert first == second
    assert first["rmse"] < 0.5 * first["recipe_rmse"]
    assert table.setpoint[22] == 20
    assert "simulated" in first["notes"][0]


def test_simulate_follows_a_schedule_of_feed_alone(cli, folder):
    write_schedules("plan.csv", feed={0: 12, 72: 30})
    result = cli("simulate", "model.json", "--schedule", "plan.csv", "--json").json
    assert result["rmse"] is None
    assert fp.read_table(result["table"]).feed[36] == pytest.approx(21)


def test_simulate_runs_the_published_law(cli):
    result = cli("simulate", "penicillin", "--law", "published")
    table = fp.read_table("fermpilot-results/simulation.csv")
    assert "published law" in result.out
    assert table.feed.between(0, 50).all()
    assert np.abs(table.simulated_true_biomass - table.setpoint).mean() < 2


def test_the_paper_is_recomputed():
    reproduction = reproduce()
    values = {value.name: value.recomputed for value in reproduction.values}
    feeds = [values[f"Feed toward 20 g/L, u{k}"] for k in (1, 2, 3)]
    assert feeds == pytest.approx([19.160829, 21.682870, 23.101716], abs=1e-6)
    assert [values[f"Steady feed for {x} g/L"] for x in (20, 35)] == pytest.approx([25.092711, 52.618286], abs=1e-6)
    assert values["PSO-LS-SVM RMSE, simulated tenth batch"] < values["Untuned LS-SVM RMSE, simulated tenth batch"]
    assert values["fermpilot's controller: % within ±0.5 g/L, simulated"] > 95
    assert "Figure 5" in reproduction.report.html()
