from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import fermpilot as fp
from fermpilot.control.schedules import read_schedules
from fermpilot.reactor.config.reading import read_run
from fermpilot.recipe.files.schedules import write_schedules_of
from fermpilot.recipe.outcome import analyse
from fermpilot.recipe.study_file import read_study
from fermpilot.report.campaign import example_campaign_report
from fermpilot.report.recipe.profiles import profile_section
from fermpilot.simulation.campaign import LYSOZYME_KNOTS, Fermenter
from fermpilot.simulation.plants import LYSOZYME
from fermpilot.simulation.reachable import _lines_under, reachable

TYPICAL = replace(
    LYSOZYME,
    parameters={name: (value, 0) for name, (value, _) in LYSOZYME.parameters.items()},
    start=tuple((value, 0) for value, _ in LYSOZYME.start),
)
STUDY = """
[factors.biomass]
unit = "g/L"
step = 0.5
rising = true
knots = { 12 = [12, 28], 36 = [18, 50] }

[factors.temperature]
low = 25
high = 32

[responses.enzyme]
"""
RUN_FILE = """
model = '{model}'
[batch]
inoculated = 2027-03-14T08:00:00
feed_start_h = 0
end_h = 72
[control]
setpoint = '{schedule}'
[feed]
limits = [10, 55]
max_move = 10
[server]
url = "opc.tcp://127.0.0.1:4840"
[pump]
actual = "ns=2;s=Feed"
unit = "10 mL/h"
calibration = 1
calibrated = 2027-03-14
"""


def study_of(*factors):
    return fp.Study(list(factors), [fp.Response("enzyme")])


def corners(study, count):
    """Recipes on the edge of the allowed ones."""
    unit = np.random.default_rng(0).integers(2, size=(count, len(study.space.names))).astype(float)
    return study.space.to_frame(study.space.from_unit(unit))


def misses(model, study, recipes):
    runs = [Fermenter(TYPICAL, model).run(study, recipe, 0) for _, recipe in recipes.iterrows()]
    return np.array([np.abs(run.biomass - run.plant.setpoints)[[12, 24, 42, 72]].max() for run in runs])


def test_the_true_plant_reaches_the_allowed_set_points_and_not_the_others(model):
    wide = study_of(fp.Profile("biomass", LYSOZYME_KNOTS))
    study = reachable(wide, model, (10, 55), 10, 1).study
    assert misses(model, study, corners(study, 8)).max() < 2.5
    assert misses(model, wide, corners(wide, 4)).max() > 5
    # The limits must not give away much that is in reach: compare with the plant at full speed.
    fastest = Fermenter(TYPICAL, model).run(wide, pd.Series(wide.space.high, wide.space.names), 0).biomass
    assert study.space.from_unit(np.ones((1, 4)))[0, :2] == pytest.approx(fastest[[12, 24]], abs=1.5)


def test_a_cap_on_total_feed_limits_the_set_points(model):
    wide = study_of(fp.Profile("biomass", LYSOZYME_KNOTS, rising=True))
    study = reachable(wide, model, (10, 55), 10, 1, max_total_feed=2400).study
    recipes = pd.concat([corners(study, 4), study.space.to_frame(study.space.from_unit(np.ones((1, 4))))])
    totals = [Fermenter(TYPICAL, model).run(study, recipe, 0).feeds.sum() for _, recipe in recipes.iterrows()]
    assert 2150 < max(totals) < 1.03 * 2400


def test_a_feed_profile_keeps_to_the_pump_and_the_cap(model):
    profile = fp.Profile("feed", {0: (0, 80), 2: (0, 80), 48: (0, 80)})
    study = reachable(study_of(profile), model, (10, 55), 5, 1, max_total_feed=2000).study
    for _, recipe in corners(study, 20).iterrows():
        feed = np.interp(LYSOZYME.times, *zip(*profile.schedule(recipe).items(), strict=True))
        assert feed.min() >= 10 and feed.max() <= 55 and np.abs(np.diff(feed)).max() <= 5 + 1e-6
        assert np.trapezoid(feed) <= 2000 + 1e-6


@given(st.lists(st.tuples(st.integers(0, 400), st.integers(-400, 400)), min_size=3, max_size=30))
def test_the_bounding_lines_never_lie_above_a_point(pairs):
    x, y = np.array(pairs).T / 10
    assert (np.min([slope * x + bound for slope, bound in _lines_under(x, y, 0.5)], axis=0) <= y + 1e-9).all()


@pytest.mark.parametrize(
    ("profile", "options", "message"),
    [
        (fp.Profile("biomass", {2: 3, 8: (40, 50)}), {}, "biomass@8h is out of reach at 40 to 50"),
        (fp.Profile("biomass", {2: 3, 12: (12, 14), 14: 35}), {}, "biomass@14h is out of reach at 35"),
        (fp.Profile("biomass", {0: (2, 4), 12: (12, 20)}), {}, "no hold on biomass@0h"),
        (fp.Profile("biomass", {12: (12, 20)}, unit="OD"), {}, "in OD, but the model"),
        (fp.Profile("biomass", {9000: (12, 20)}), {}, "far beyond"),
        (fp.Profile("biomass", {12: (12, 20)}), {"max_total_feed": 100}, "total feed of at least"),
        (fp.Profile("biomass", {12: (12, 20)}), {"feed_limits": (55, 10)}, "must be under"),
        (fp.Profile("feed", {12: (70, 90)}), {}, "outside the feed limits"),
        (fp.Profile("pH", {12: (5, 7)}), {}, "the study has"),
    ],
)
def test_what_cannot_be_planned_is_refused(model, profile, options, message):
    with pytest.raises(fp.InputError, match=message):
        reachable(study_of(profile), model, **options)


def test_a_round_trip_by_the_commands(cli, model_file, tmp_path):
    Path("study.toml").write_text(STUDY, encoding="utf-8")
    assert "--biomass-model" in cli("design", "study.toml", "--runs", 6, "-o", "bare", "--json").json["notes"][0]
    first = cli("design", "study.toml", "--runs", 6, "--biomass-model", model_file, "--feed-limits", 10, 40, "--json")
    sheet, study = pd.read_csv(first.json["sheet"]), read_study(first.json["study"])
    sheet["enzyme"] = 10 * sheet["biomass@36h (g/L)"] + sheet["run"] % 2
    sheet.to_csv("runs.csv", index=False)
    second = cli("optimize", "runs.csv", "--study", first.json["study"], "--next", 2, "--json").json
    assert max(row["biomass@36h"] for row in [second["best"], *second["next"]]) < 40
    assert not any("--biomass-model" in note for note in second["notes"])
    assert any(
        "profile's knots" in note
        for note in cli("optimize", "runs.csv", "--guess", "-o", "bare", "--json").json["notes"]
    )

    folder, wanted = Path(second["schedules"]), study.profiles[0].schedule(second["next"][0])
    assert sorted(path.stem for path in folder.iterdir()) == ["best", "run-7", "run-8", "run-9"]
    schedule = folder / "run-7.csv"
    assert read_schedules(schedule).biomass.points == wanted and list(wanted) == [0, 12, 36]

    simulated = fp.read_table(cli("simulate", model_file, "--schedule", schedule, "--json").json["table"])
    assert simulated.set_index("time_h").setpoint[36] == wanted[36]
    simulated.query("time_h <= 20")[["time_h", "feed", "biomass"]].to_csv("batch.csv", index=False)
    advice = cli("advise", model_file, "batch.csv", "--schedule", schedule, "--json").json
    assert advice["feed"] == pytest.approx(simulated.set_index("time_h").feed[20], rel=0.25)
    Path("run.toml").write_text(RUN_FILE.format(model=model_file, schedule=schedule), encoding="utf-8")
    assert read_run("run.toml").control.setpoint.points == wanted


def test_schedules_of_another_plan_are_kept_apart(tmp_path):
    study = study_of(fp.Profile("biomass", {2: 3, 12: (12, 20)}), fp.Profile("feed", {0: (10, 20), 30: 40}))
    plan = pd.DataFrame({"run": ["../A 1"], "biomass@12h": [15.0], "feed@0h": [12.0]})
    folder = write_schedules_of(study, plan, tmp_path / "plan")
    assert write_schedules_of(study, plan, folder) == folder
    assert write_schedules_of(study, plan.assign(**{"feed@0h": 13.0}), folder) == folder
    schedules = read_schedules(folder / "earlier" / "run-A-1.csv")
    assert (schedules.biomass.points, schedules.feed.points) == ({2: 3, 12: 15}, {0: 12, 30: 40})


def test_the_drawing_has_each_run_coloured_by_its_result_and_the_recommendation():
    profile = fp.Profile("feed", {0: 10, 24: (10, 50)})
    runs = pd.DataFrame({"feed@24h": [10, 20, 30, 40, 50], "enzyme": [1.0, 4, 5, 4.2, 2]})
    fit = study_of(profile).fit(runs)
    *tried, best, bar = profile_section(analyse(fit, next_runs=0)).blocks[0].figure["data"]
    assert [trace["y"] for trace in tried] == [[10, 10], [10, 50], [10, 20], [10, 40], [10, 30]]
    scale = bar["marker"]["colorscale"]
    assert (tried[0]["line"]["color"], tried[-1]["line"]["color"]) == (scale[0][1], scale[-1][1])
    assert best["y"] == pytest.approx(list(profile.schedule(fit.best()).values()))


def test_the_example_campaign_beats_the_standard_recipe(model):
    report = example_campaign_report(model, seed=30)
    (_, found, _), (_, standard, _), _ = report.sections[0].blocks[0].items
    assert float(found) > 1.35 * float(standard)
    assert "simulated" in report.title


def test_a_limit_of_reach_is_not_offered_for_editing():
    study = study_of(fp.Profile("biomass", {2: 3, 12: (12, 28)})).limited(fp.Limit({"biomass@12h": 1}, high=20))
    notes = " ".join(study.fit(pd.DataFrame({"biomass@12h": [12, 14, 16, 18, 20], "enzyme": [1, 2, 3.1, 4, 5]})).notes)
    assert "wider feed limits" in notes and "easing that limit" not in notes


def test_close_knots_leave_room_and_a_wrong_start_is_queried(model):
    found = reachable(study_of(fp.Profile("biomass", {2: 30, 12: (12, 28), 12.01: (12, 28)})), model)
    assert np.abs(np.diff(corners(found.study, 4))).max() < 1
    assert any("starts at 30" in note for note in found.notes)
