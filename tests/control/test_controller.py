from dataclasses import replace
from statistics import mode

import daqp
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import fermpilot as fp
from benchmarks.control_cases import CASES, pi_runs, pooled_rmse
from fermpilot.simulation.closed_loop import closed_loop
from fermpilot.simulation.plant import Sampling
from fermpilot.simulation.plants import LYSOZYME
from fermpilot.tables.schedule import Schedule


@pytest.mark.parametrize("case", [CASES["lysozyme-dense"], CASES["lysozyme-sparse"]])
def test_tracks_better_than_a_tuned_pi_and_raises_no_alarm(build, case):
    runs = [closed_loop(LYSOZYME, build(), seed, case.sampling) for seed in range(4)]
    assert pooled_rmse(runs) < 0.8 * pooled_rmse(pi_runs(case, range(4)))
    assert not any(move.alarms for run in runs for move in run.moves)


def test_assays_far_noisier_than_in_training_are_not_chased(build):
    runs = [closed_loop(LYSOZYME, build(), seed, Sampling(relative_sd=0.03)) for seed in range(4)]
    assert np.sqrt(np.mean([run.rmse**2 for run in runs])) < 0.55  # one assay is off by 0.8


def test_estimates_and_forecasts_hold_the_truth(healthy, told):
    truth = healthy.biomass[12:-1]
    assert np.mean([m.estimate.low <= x <= m.estimate.high for m, x in zip(healthy.moves, truth, strict=True)]) > 0.85
    controller = told(40)
    move = controller.step(40)
    low, high = controller.outlook(move)
    assert np.all((low < move.forecast) & (move.forecast < high))
    assert high[-1] - low[-1] > high[0] - low[0]
    assert move.plan[0] == move.feed


def test_the_feed_rises_before_a_step_in_the_set_point(told):
    level, step = (told(28, setpoint=setpoint).step(28) for setpoint in ({0: 20}, {31: 20, 32: 24}))
    assert step.setpoint == level.setpoint
    assert step.feed > level.feed + 3


def test_other_units_give_the_same_feeds(batches, healthy):
    model = fp.identify(batches.assign(biomass=batches.biomass * 1e7, feed=batches.feed * 1e-4))
    controller = fp.Controller(
        model, {h: x * 1e7 for h, x in LYSOZYME.control.setpoint.points.items()}, (1e-3, 55e-4), 1e-3, 1
    )
    feeds = []
    for k, feed in enumerate(healthy.feeds):
        controller.observe(k, healthy.assays[k] * 1e7)
        if k >= 12:
            feeds.append(controller.step(k).feed * 1e4)
        controller.applied(k, feed * 1e-4)
    assert feeds == pytest.approx(healthy.feeds[12:], abs=0.5)


@settings(max_examples=15)
@given(st.permutations(range(40)))
def test_the_order_of_arrival_makes_no_difference(build, told, healthy, order):
    controller = build()
    for event in order:
        hour, is_assay = divmod(event, 2)
        (controller.observe if is_assay else controller.applied)(hour, (healthy.feeds, healthy.assays)[is_assay][hour])
        controller.estimate(event / 2)
    assert controller.step(20) == told(20).step(20)


def test_a_step_repeated_does_not_move_twice(told, healthy):
    controller = told(20, setpoint={0: 40})
    assert [controller.step(20).feed for _ in range(2)] == pytest.approx([healthy.feeds[19] + 10] * 2)


def test_an_assay_from_the_future_is_not_used_yet(told):
    controller = told(20)
    controller.observe(21, 19.0)
    assert controller.step(20) == told(20).step(20)


@pytest.mark.parametrize(("target", "feed", "limit"), [(500, 55, "maximum feed"), (1, 10, "minimum feed")])
def test_a_set_point_out_of_reach_names_the_limit(build, target, feed, limit):
    moves = closed_loop(LYSOZYME, build(setpoint={0: target}), seed=1).moves
    assert (moves[20].feed, moves[20].limit) == (pytest.approx(feed), limit)
    assert limit in moves[20].reason


def test_control_recovers_from_starving_and_from_sated_cells(build):
    setpoint = {6: 500, 12: 500, 12.1: 1, 20: 1, 20.1: 35}
    run = closed_loop(
        replace(LYSOZYME, hours=44).with_control(control_start_h=6),
        build(setpoint=setpoint, feed_limits=(0, 300), max_move=100),
        1,
    )
    assert run.feeds[14:18].max() == 0
    assert run.biomass[-10:] == pytest.approx(35, abs=0.7)


def test_no_more_is_fed_than_the_cells_can_use(build):
    plant = replace(LYSOZYME, hours=20).with_control(control_start_h=6)
    run = closed_loop(plant, build(setpoint={0: 500}, feed_limits=(0, 2000), max_move=500), seed=1)
    assert run.states[:, 1].max() < 30  # at the limit of 2000, an hour's feed is 150 g/L
    assert mode(move.limit for move in run.moves) in ("substrate", "untried")


@pytest.mark.parametrize("failure", [(np.zeros(9), 0, -1, {}), (np.full(9, np.nan), 0, 1, {})])
def test_a_failed_solve_holds_the_feed_and_the_next_recovers(told, healthy, monkeypatch, failure):
    controller = told(30)
    with monkeypatch.context() as patch:
        patch.setattr(daqp, "solve", lambda *_, **__: failure)
        move = controller.step(30)
    assert (move.feed, [alarm.code for alarm in move.alarms]) == (healthy.feeds[29], ["solver"])
    move = controller.step(31)
    assert not move.alarms
    assert move.feed > healthy.feeds[29] + 3


def test_a_solver_that_oversteps_is_clipped(told, healthy, monkeypatch):
    monkeypatch.setattr(daqp, "solve", lambda _, slope, *__, **___: (np.full(len(slope), 1e9), 0, 1, {}))
    assert told(30).step(30).feed <= healthy.feeds[29] + 10


values = st.one_of(st.none(), st.floats(0, 60), st.floats(0, 1e7))


@given(st.lists(st.tuples(st.floats(0, 9), values, values), min_size=1, max_size=12), st.floats(0, 1e3), st.booleans())
def test_any_readings_give_a_feed_within_the_limits(build, model, unproven, events, target, proven):
    controller, now, feed = build(model=model if proven else unproven, setpoint={0: target}), 0.0, 20.0
    for wait, assay, actual in events:
        now += wait
        controller.observe(now - wait / 2, assay)
        controller.applied(now, feed := feed if actual is None else actual)
        move = controller.step(now)
        assert all(10 <= planned <= 55 for planned in move.plan)
        assert abs(move.feed - np.clip(feed, 10, 55)) <= 10 + 1e-9
        assert np.isfinite([move.estimate.high, *move.forecast]).all()
        feed = move.feed


def test_the_shortest_span_changes_nothing(build):
    assert build().estimate(5e-324) == build().estimate(0)


def test_a_cap_beats_the_other_limits_until_it_is_lifted(told):
    controller = told(45)
    controller.cap(4, "dissolved oxygen is low")
    move = controller.step(45)
    assert (move.feed, move.limit) == (4, "cap")
    assert "dissolved oxygen is low" in move.reason
    controller.cap(None)
    assert controller.step(46).feed == pytest.approx(20)


@pytest.mark.parametrize(("target", "share"), [(100, 1.2), (1, 0.8)])
@pytest.mark.parametrize("reference", [LYSOZYME.control.reference, None])
def test_an_unproven_model_only_trims_the_reference(build, unproven, target, share, reference):
    controller = build(model=unproven, setpoint={0: target}, reference=reference)
    run = closed_loop(LYSOZYME, controller, seed=2)
    hours = run.times[12:-1]
    usual = Schedule(reference)(hours) if reference else unproven.summary.typical_inputs(hours)[:, 0]
    assert np.abs(run.feeds[12:] / usual - 1).max() <= 0.2 + 1e-9
    assert (run.moves[20].feed, run.moves[20].limit) == (pytest.approx(share * usual[20]), "reference")


def test_without_a_set_point_the_reference_is_followed_within_the_limits(build):
    run = closed_loop(LYSOZYME, build(setpoint=None, reference={29: 20, 30: 70}), seed=2)
    assert run.feeds[29:35].tolist() == [20, 30, 40, 50, 55, 55]


def test_short_intervals_need_no_tuning(build):
    plant = replace(LYSOZYME, hours=36).with_control(interval_h=0.125, max_move=2)
    assert closed_loop(plant, build(interval_h=0.125, max_move=2), 3, Sampling(every=8)).rmse < 0.2


def test_the_narx_structure_controls_too(build):
    narx = fp.identify(LYSOZYME.batches(9, seed=20), structure="narx")
    assert closed_loop(LYSOZYME, build(model=narx), 7).rmse < 0.5 * closed_loop(LYSOZYME, None, 7).rmse


@pytest.mark.parametrize(
    ("changes", "quoted"),
    [
        ({"model": "model.json"}, "model.json"),
        ({"setpoint": None}, "set point"),
        ({"setpoint": {12: np.nan}}, "nan"),
        ({"feed_limits": (55, 10)}, "55, must be under the highest"),
        ({"feed_limits": (-1, 10)}, "0 or more, not -1"),
        ({"feed_limits": (0, np.inf)}, "inf"),
        ({"feed_limits": 55}, "the lowest and the highest feed, not 55"),
        ({"max_move": 0}, "max_move"),
        ({"interval_h": 3600}, "3600, longer than a batch"),
        ({"horizon": 2.5}, "horizon must be a whole number"),
        ({"move_weight": -1}, "move_weight must be above 0"),
    ],
)
def test_bad_settings_are_refused(build, changes, quoted):
    with pytest.raises(fp.InputError, match=quoted):
        build(**changes)


@pytest.mark.parametrize(
    "call",
    [
        lambda c: c.observe(np.nan, 20),
        lambda c: c.observe(1.7e9, 20),
        lambda c: c.observe(20, -10),
        lambda c: c.observe(20, np.inf),
        lambda c: c.observe(20, 1e300),
        lambda c: c.observe(20, "20"),
        lambda c: c.observe(20, 19, colour=3),
        lambda c: c.observe(20, 19, substrate=-np.inf),
        lambda c: c.applied(19, -5),
        lambda c: c.applied(19, 30, temperature=30),
        lambda c: c.retract(19.5),
        lambda c: c.cap(np.nan),
    ],
)
def test_a_refused_call_changes_nothing(told, call):
    controller = told(20)
    with pytest.raises(fp.InputError):
        call(controller)
    assert controller.step(20) == told(20).step(20)


def test_noise_just_under_zero_counts_as_zero(build):
    noisy, exact = build(), build()
    for controller, reading in ((noisy, -0.05), (exact, 0)):
        controller.applied(0, reading)
        controller.observe(0, reading, substrate=15)
        controller.observe(9, substrate=reading)
    assert noisy.step(9) == exact.step(9)


def test_time_does_not_run_backwards(told):
    (controller := told(20)).step(20)
    with pytest.raises(fp.InputError, match="19 h can't follow the one at 20 h"):
        controller.step(19)
