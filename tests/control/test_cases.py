"""Cultures that overfeeding harms, other set points than the biomass, boluses and categories."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

import fermpilot as fp
from benchmarks.control_cultures import KINDS
from benchmarks.overflow import ASSAYS, ECOLI, controller_for, growth_rate_error
from fermpilot.control.advice import advise
from fermpilot.control.schedules import read_schedules
from fermpilot.report.control import advice_facts, advice_report
from fermpilot.simulation.plants import LYSOZYME
from fermpilot.simulation.setup import prepare
from fermpilot.simulation.simulate import simulate

CASES = Path(__file__).with_name("cases")


@pytest.fixture(scope="module")
def ecoli():
    model = fp.identify(ECOLI.batches(4, seed=20), substrate="glucose", byproducts=["byproduct"])
    return replace(
        model, feed_effect=model.feed_effect.model_copy(update={"gain": 99.0, "response_sd": 0.0, "error_cut": 0.5})
    )


def codes(move):
    return {alarm.code for alarm in move.alarms}


@pytest.mark.parametrize("assays", [ASSAYS, ASSAYS[:1]])
def test_a_set_point_beyond_reach_is_named_and_costs_no_batch(ecoli, assays):
    setpoint = 1.6 * ECOLI.nominal(1)
    assert "out of reach" in controller_for(ECOLI, ecoli, setpoint).reach(ECOLI.feed_start_h)
    assert controller_for(ECOLI, ecoli, setpoint / 1.6).reach(ECOLI.feed_start_h) is None
    assert ECOLI.score(lambda: controller_for(ECOLI, ecoli, setpoint), setpoint, [700, 701], assays)[:, 1].min() > 0.9


def test_the_feed_is_bolder_before_an_assay_than_before_a_night(ecoli):
    def plan(next_assay_h):
        controller = controller_for(ECOLI, ecoli, 1.6 * ECOLI.nominal(1))
        return np.mean([controller.step(hour, next_assay_h and hour + next_assay_h).feed for hour in (8, 8.5, 9)])

    assert plan(0.5) > 1.05 * plan(14)


def test_a_low_morning_assay_gets_no_raise(ecoli):
    controller = controller_for(ECOLI, ecoli, 1.3 * ECOLI.nominal(1))
    for hour in (0, 4, 8, 12):
        controller.observe(hour, ECOLI.nominal(1)[2 * hour])
    controller.applied(23.5, before := ECOLI.feed(23.5))
    controller.observe(24, 0.38 * controller.estimate(24).value)
    move = controller.step(24)
    assert move.feed <= before
    assert codes(move) & {"doubt", "no_response"}


def test_an_assay_in_doubt_at_dusk_does_not_starve_the_night(ecoli):
    controller = controller_for(ECOLI, ecoli, ECOLI.nominal(1))
    for hour in (0, 4, 8):
        controller.observe(hour, ECOLI.nominal(1)[2 * hour])
    controller.observe(12, ECOLI.nominal(1)[24] / 10)
    moves = [controller.step(hour) for hour in np.arange(12, 24, 0.5)]
    assert all("doubt" in codes(move) and move.feed <= ECOLI.feed(move.time_h) + 1e-9 for move in moves)
    assert moves[4].feed <= moves[0].feed
    assert moves[-1].feed > 0.9 * ECOLI.feed(23.5)


def test_a_biased_model_keeps_a_batch_on_the_feed_that_gives_its_set_point(model):
    plant, reference = LYSOZYME, LYSOZYME.control.reference
    nominal = plant.run(plant.along(reference), *plant.draw(np.random.default_rng(0), spread=0))[:, 0]
    controller = fp.Controller(model, dict(enumerate(nominal)), (0, 60), 10, 1, reference=reference)
    assert model.start().predict(plant.along(reference)[:28, None], 1).biomass[-1] > 1.02 * nominal[28]
    feeds = [controller.step(hour, hour + 16).feed for hour in range(12, 28)]
    assert sum(feeds) == pytest.approx(reference(np.arange(12, 28)).sum(), rel=0.02)


def test_a_by_product_that_stays_high_without_substrate_cuts_the_feed(ecoli):
    controller, level = controller_for(ECOLI, ecoli, 2 * ECOLI.nominal(1)), ecoli.summary.reading_ranges["byproduct"][1]
    controller.applied(9, before := ECOLI.feed(9))
    for hour in (10, 11):
        controller.observe(hour, glucose=0, byproduct=0.6 * level)
    move = controller.step(11)
    assert (move.feed <= 0.8 * before, move.limit, "overflow" in codes(move)) == (True, "overflow", True)
    for hour in (11.5, 12, 12.5):
        controller.applied(hour - 0.5, 0.8 * before)
        controller.observe(hour, glucose=0, byproduct=0.6 * level)
    holds = controller._holds.at(12.5, controller._log.hypotheses(12.5), 0.8 * before, behind=1)
    assert [hold.ceiling for hold in holds if hold.limit == "overflow"] == pytest.approx([0.8 * before])


def test_a_growth_rate_is_held_to_within_a_tenth(ecoli):
    assert max(growth_rate_error(ECOLI, ecoli, 0.09, seed) for seed in (700, 701)) < 0.009


def test_a_substrate_level_is_held_and_a_ceiling_is_kept(ecoli):
    task = {"controlled": "glucose", "setpoint": {8: 0.5}, "hours": 16, "assay_every_h": 0.5, "feed_limits": (0, 300)}
    free, limited = (simulate(prepare(ecoli, **task, limits=limits)) for limits in ({}, {"byproduct": 0.05}))
    assert free.summary["rmse"] < free.summary["recipe_rmse"]
    assert limited.summary["total_feed"] < 0.95 * free.summary["total_feed"]
    assert "simulated_true_glucose" in free.table()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"controlled": "titer"}, "not 'titer'"),
        ({"controlled": "growth_rate"}, "per hour"),
        ({"limits": {"acetate": 2}}, "not on 'acetate'"),
        ({"limits": {"biomass": -1}}, "above 0"),
        ({"limits": 2}, "each name a ceiling"),
    ],
)
def test_what_the_model_lacks_is_refused(build, options, message):
    with pytest.raises(fp.InputError, match=message):
        build(**options)


def test_the_slopes_are_the_forecasts_derivatives_by_the_feeds(ecoli):
    controller, structure = controller_for(ECOLI, ecoli, ECOLI.nominal(1)), ecoli.structure
    horizon, feeds = controller.course.horizon(np.array([0, 6, 7, 9.0]), (None,)), np.array([1.0, 10, 20])
    outputs, means = np.stack([structure.weights_of(name) for name in ("biomass", "unused")], 1), ecoli.start().means
    values, slopes = structure.rollout(means, horizon, feeds, outputs, True)
    nudged = np.stack([structure.rollout(means, horizon, feeds + 1e-4 * each, outputs)[0] for each in np.eye(3)], -1)
    assert slopes == pytest.approx((nudged - values[..., None]) / 1e-4, rel=0.02, abs=1e-4)


def test_a_model_of_format_1_still_controls():
    model = fp.load_model(Path(__file__).parents[1] / "dynamics" / "version-1.json")
    run = simulate(prepare(model))
    assert run.summary["rmse"] < 0.7 * run.summary["recipe_rmse"]


def test_a_starved_culture_whose_glucose_reads_nothing_gets_its_schedule():
    model, wanted = fp.identify(CASES / "starved-batches.csv"), read_schedules(CASES / "starved-schedule.csv")
    limits = {"feed_limits": (0, 400), "max_move": 40, "interval_h": 0.5}
    plan = advise(model, CASES / "starved-today.csv", wanted.biomass, reference=wanted.feed, **limits).plan
    assert plan.feed[0] == pytest.approx(87.53 + 40)
    assert plan.feed[3] == pytest.approx(220, rel=0.2)


def test_a_declining_culture_gets_no_raise_and_a_check():
    model = fp.identify(CASES / "declining-batches.csv")
    advice = advise(model, CASES / "declining-today.csv", {0: 4, 48: 62, 72: 65})
    assert advice.plan.feed.max() <= 2.9333
    assert "no_growth" in codes(advice)


def test_a_bolus_is_advised_as_an_amount_to_add_today():
    model = fp.identify(CASES / "bolus.csv", inputs=[], boluses=["feed"])
    little, much = (advise(model, CASES / "bolus-today.csv", {96: 4.8, 120: x, 240: 2 * x}) for x in (4.6, 6.5))
    assert little.feed + 3 < much.feed <= 16
    assert much.plan.biomass[1] == pytest.approx(6.5, rel=0.15)
    assert advice_facts(much)[1][:2] == ("Add today", f"{much.feed:.3g} mL")
    assert simulate(prepare(model)).summary["total_feed"] == pytest.approx(30, rel=0.5)


def test_a_category_is_named_and_other_feeds_stand_beside_the_advice():
    strains = {"conditions": lambda times, rng: {"strain": rng.choice(["A", "B"])}}
    culture = replace(KINDS["fungus"], feeds=KINDS["fungus"].feeds | {"oil": (100, {60: 5, 168: 5})}, **strains)
    table = culture.batches(3, seed=3)
    model = fp.identify(table, inputs=["feed", "oil"], conditions=["strain"])
    advice = advise(model, table.query("batch == 'R1' and time_h < 55"), {0: 1, 168: 40}, next_assay_h=70)
    assert advice.plan.oil.iloc[[0, -1]].tolist() == pytest.approx([0, 5], abs=2)
    assert "Beside it, oil" in advice_report(advice).html()
    estimates = []
    for strain in ("A", " a", "B"):
        (controller := fp.Controller(model, {0: 20}, (0, 60), 10, 2)).applied(0, strain=strain)
        estimates.append(controller.estimate(20))
    assert estimates[0] == estimates[1] != estimates[2]
