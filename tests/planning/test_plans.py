"""Plans are run on the true equations, which the planner never sees."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import fermpilot as fp
from benchmarks.cultures import CULTURES
from fermpilot.planning.scenarios import Scenarios
from fermpilot.simulation.harvests import run_batch, usual_schedule
from fermpilot.simulation.plants import LYSOZYME


def true_states(schedule, seeds=range(8)):
    """As (batches, hours, [biomass, substrate, titer, volume])."""
    feeds = schedule.set_index("time_h").feed.reindex(LYSOZYME.times, method="ffill").to_numpy()
    return np.array([LYSOZYME.run(feeds, *LYSOZYME.draw(np.random.default_rng(seed))) for seed in seeds])


def true_amount(schedule):
    return true_states(schedule)[:, -1, 2:].prod(axis=1).mean()


def total(schedule):
    return schedule.feed[:-1] @ np.diff(schedule.time_h)


def codes(plan):
    return {note.code for note in plan.notes}


def test_the_plan_beats_the_usual_feed_and_its_interval_holds(plan):
    best = plan.best()
    assert plan.supported
    assert best.time_h.tolist() == list(range(0, 73, 2))
    assert true_amount(best) > 1.25 * true_amount(usual_schedule())
    assert plan.harvest.low < true_amount(best) < plan.harvest.high
    assert best.titer_low.iloc[-1] < true_states(best)[:, -1, 2].mean() < best.titer_high.iloc[-1]


def test_the_breakpoints_give_the_schedule(plan):
    best, corners = plan.best(), plan.breakpoints()
    assert len(corners) <= 10
    assert np.interp(best.time_h, corners.time_h, corners.feed) == pytest.approx(best.feed, rel=2e-3)


def test_a_simple_feed_follows_from_its_parameters(plan):
    for row in plan.simple_feeds().itertuples():
        schedule = plan.simple[row.shape].schedule()[:-1]
        t = schedule.time_h - row.start_h
        law = row.first * np.exp(row.exponent * t) if row.shape == "exponential" else row.first + row.slope * t
        assert schedule.feed.tolist() == pytest.approx(law.where(t >= 0, 0).tolist(), rel=2e-3)
        assert -0.03 < row.gives_up < 0.3


def test_suggestions_differ_and_repeat(plan, planned):
    first, second, third = (each.feed for each in plan.suggest(3))
    assert min(np.abs(a - b).mean() for a, b in [(first, second), (first, third), (second, third)]) > 3
    pd.testing.assert_frame_equal(planned().suggest(1)[0], plan.suggest(2)[0])
    assert plan.suggest(0) == []


def test_every_schedule_keeps_to_the_pump_and_the_bottle(planned):
    plan = planned(feed_limits=(12, 38), max_move=1.5, max_total=1900)
    for schedule in (plan.best(), *plan.suggest(2), plan.simple["exponential"].schedule()):
        assert schedule.feed.between(12, 38).all()
        assert schedule.feed.diff().abs().max() <= 1.5 + 1e-9
        assert total(schedule) <= 1900
    assert total(plan.best()) > 1850


def test_a_small_vessel_is_filled_but_not_overfilled(planned):
    volumes = true_states(planned(max_volume=75).best(), range(20))[:, -1, 3]
    assert np.mean(volumes <= 75) >= 0.85
    assert volumes.mean() > 70


def test_a_ceiling_holds_and_a_likelier_one_costs_more(planned, plan):
    even, sure = (planned(limits={"biomass": 30}, probability=each) for each in (0.5, 0.95))
    assert np.mean(true_states(sure.best())[..., 0].max(axis=1) <= 30) >= 0.85
    assert sure.harvest.value < even.harvest.value < plan.harvest.value


def test_a_ceiling_that_no_feed_can_keep_is_said_to_be_so(planned):
    assert "ceiling_late" in codes(late := planned(limits={"substrate": 8}))
    assert true_states(late.best())[:, 24:, 1].max() < 8
    assert "ceiling_missed" in codes(planned(feed_limits=(40, 100), max_volume=60))


def test_the_aims_differ_as_they_should(planned):
    amount, rate, frugal = (planned(hours=(40, 84), maximize=aim) for aim in ("amount", "productivity", "yield"))
    assert 40 <= rate.harvest_h <= amount.harvest_h <= 84
    assert rate.harvest.value * rate.harvest_h == pytest.approx(rate.best().eval("titer * volume").iloc[-1], rel=0.03)
    assert total(frugal.best()) < total(amount.best())
    last, fed = frugal.best().iloc[-1], 55 * 15 + 5 * total(frugal.best())
    assert frugal.harvest.value == pytest.approx(last.titer * last.volume / fed, rel=0.25)


@pytest.mark.parametrize("has_future_rows", [False, True])
def test_a_running_batch_keeps_its_past_and_narrows_the_forecast(planned, plan, has_future_rows):
    table = run_batch(usual_schedule().assign(feed=25.0), "now", 5)
    table.loc[table.time_h > 48, ["biomass", "substrate", "titer", "volume"]] = np.nan
    rest = planned(batch=table if has_future_rows else table[table.time_h <= 48], max_move=6)
    best = rest.best().set_index("time_h")
    assert (best.feed.loc[:46] == 25).all()
    assert 25 < best.feed[48] <= 31
    assert best.biomass[48] == pytest.approx(table.biomass[48], rel=0.1)
    assert rest.harvest.high - rest.harvest.low < plan.harvest.high - plan.harvest.low


def test_batches_on_one_feed_support_no_plan_and_get_trials_that_vary_it():
    batches = pd.concat(run_batch(usual_schedule(), f"B{seed}", seed) for seed in range(3))
    plan = fp.optimize_feed(fp.identify(batches, product="titer", volume="volume"), feed_limits=(0, 100))
    assert not plan.supported
    assert (plan.notes[0].code, plan.notes[0].severity) == ("unsupported", "check")
    assert all(
        np.abs(np.log(each.feed.clip(1) / np.interp(each.time_h, *usual_schedule().T.values))).mean() > 0.15
        for each in plan.suggest(2)
    )


def test_no_feed_starts_long_before_any_batch_was_fed(induced):
    plan = fp.optimize_feed(induced, 48, feed_limits=(0, 50), interval_h=0.5)
    for schedule in (plan.best(), *plan.suggest(2)):
        assert 8 - 0.15 * 48 <= schedule.query("feed > 0").time_h.min() <= 20


def test_a_plan_far_beyond_the_batches_may_gain_nothing(planned, plan):
    far = planned(feed_limits=(80, 100), max_volume=200, hours=40, maximize="titer", product="biomass")
    assert far.gain.value > 0.1
    assert far.gain.low <= -0.05 + 1e-9


def test_a_switch_is_timed_and_a_temperature_is_shifted(induced):
    conditions = {"induced": (0, 1), "temp": (10, 45)}
    best = fp.optimize_feed(induced, 48, feed_limits=(0, 50), interval_h=1, conditions=conditions).best()
    assert best.induced.drop_duplicates().tolist() == [0, 1]
    assert best.temp.iloc[0] == 37
    assert induced.summary.input_ranges["temp"][0] - 1.5 <= best.temp.iloc[-1] < 37
    assert best.temp.nunique() == 2


def test_a_fixed_condition_holds_and_the_others_run_as_usual(induced):
    plan = fp.optimize_feed(induced, 48, feed_limits=(0, 50), interval_h=1, conditions={"Temp": 33})
    assert set(plan.best().temp) == {33}
    assert 20 <= plan.best().query("induced == 1").time_h.min() <= 29
    assert "no_volume" in codes(plan)


def test_a_running_batch_is_induced_once(induced):
    table, options = CULTURES["induced bacterium"].batches(1, 9), {"feed_limits": (0, 50), "interval_h": 1}
    late = fp.optimize_feed(induced, 48, batch=table[table.time_h <= 30].assign(induced=0, temp=37), **options)
    assert late.best().query("induced == 1").time_h.min() == 30
    done = fp.optimize_feed(induced, 48, batch=table[table.time_h <= 30], conditions={"induced": (0, 1)}, **options)
    assert set(done.best().query("time_h >= 29").induced) == {1}


def test_boluses_and_categories():
    culture = replace(CULTURES["fungus"], boluses=["feed"], assay_h=24, hours=192)
    model = fp.identify(culture.batches(5, 1), inputs=[], boluses=["feed"], conditions=["strain"], product="product")
    strains = list(model.columns.categories["strain"])
    plan = fp.optimize_feed(model, 192, feed_limits=(0, 1500), conditions={"strain": strains}, max_total=4000)
    best = plan.best()
    assert (best.time_h.tolist(), best.feed.iloc[-1]) == (list(range(0, 193, 24)), 0)
    assert 2000 < best.feed.sum() <= 4000
    assert set(best.strain) == {"B"}, "which makes the most"
    forecast = model.forecast(best[["time_h", "feed", "strain"]], [192]).iloc[0]
    assert best["product"].iloc[-1] == pytest.approx(forecast["product"], rel=0.15)


def test_slight_changes_agree_with_separate_runs(induced):
    scenarios, times = Scenarios(induced.start(), 1, np.random.default_rng(0)), np.linspace(0, 48, 49)
    inputs = induced.summary.typical_inputs(times[:-1]) + np.array([1, 0, 0])
    variants = inputs + 1e-4 * np.array([[[0, 0, 0]], [[1, 0, 0]], [[0, 0, 1]]])
    together = scenarios.run(["product", None], np.tile(times, (3, 1)), variants)[:, :, -1]
    apart = np.array([scenarios.run(["product", None], times[None], each[None])[0, :, -1] for each in variants])
    assert together[1:] - together[0] == pytest.approx(apart[1:] - apart[0], rel=0.02, abs=1e-8)
