"""Bad assays, bad pumps and sick cultures."""

from dataclasses import replace

import numpy as np
import pytest

from fermpilot.simulation.closed_loop import closed_loop
from fermpilot.simulation.plants import LYSOZYME


def codes(move):
    return {alarm.code for alarm in move.alarms}


@pytest.mark.parametrize(("factor", "query"), [(5, "typo"), (2, "dilution"), (0.5, "dilution"), (0, "typo")])
def test_one_wild_assay_is_queried_and_not_acted_on(told, healthy, factor, query):
    controller = told(40)
    receipt = controller.observe(40, factor * healthy.assays[40])
    move = controller.step(40)
    assert not receipt.accepted
    assert query in receipt.reason
    without = told(40).step(40).feed
    assert without > healthy.feeds[39]
    if factor > 1:
        assert (move.feed, move.set_aside, codes(move)) == (pytest.approx(without, rel=0.01), (40,), {"assay"})
    else:
        assert (move.feed, move.limit, codes(move)) == (healthy.feeds[39], "doubt", {"assay", "doubt"})
    assert controller.observe(41, healthy.assays[41]).accepted
    assert not controller.step(41).alarms


def test_a_batch_phase_that_ends_higher_than_usual_is_believed(build):
    controller = build()
    controller.applied(0, 15)
    for hour, assay in {0: 3.0, 4: 5.8, 8: 11.5}.items():
        controller.observe(hour, assay)
    high = 1.25 * controller.estimate(12).value
    assert controller.observe(12, high).accepted
    assert controller.estimate(12).value == pytest.approx(high, rel=0.05)


def test_a_copied_assay_is_queried(told, healthy):
    assert "copied" in told(40).observe(40, healthy.assays[39]).reason


def test_round_assays_may_repeat_on_a_plateau(told, healthy):
    controller, level = told(28), round(healthy.biomass[28], 1)
    assert all(controller.observe(hour, level).accepted for hour in (28, 28.25, 28.5))


@pytest.mark.parametrize("factor", [0.6, 1.5, 5])
def test_a_lasting_shift_is_followed(told, healthy, factor):
    controller = told(40)
    receipts = [controller.observe(hour, factor * healthy.assays[hour]) for hour in (40, 41, 42)]
    assert [receipt.accepted for receipt in receipts] == [False, True, True]
    assert controller.estimate(42).value == pytest.approx(factor * healthy.biomass[42], rel=0.05)
    assert controller.step(42).set_aside == ()


def test_an_assay_can_be_confirmed_or_retracted(told, healthy):
    controller = told(40)
    controller.observe(40, 2 * healthy.assays[40], substrate=90)
    controller.confirm(40)
    assert controller.estimate(40).value == pytest.approx(2 * healthy.biomass[40], rel=0.05)
    controller.retract(40)
    assert controller.step(40) == told(40).step(40)


def test_a_pump_that_is_switched_off_raises_an_alarm_and_the_filter_knows(told):
    on, off = told(40), told(40)
    for controller in (on, off):
        controller.step(40)
    off.applied(40, 0)
    stopped, running = off.step(43), on.step(43)
    assert (codes(stopped), codes(running)) == ({"pump"}, set())
    assert stopped.estimate.value < running.estimate.value - 2


def test_a_cap_between_steps_is_no_pump_fault(told):
    (controller := told(40)).step(40)
    controller.cap(5)
    controller.applied(40.1, 5)
    controller.cap(None)
    assert not controller.step(41).alarms


def faulty_run(controller, fault, from_h, until_h=72, every=1):
    """`fault` may change the vessel, and returns what is really fed. The controller is not told."""
    rng = np.random.default_rng(5)
    vessel, moves, biomass = LYSOZYME.inoculate(rng), [], []
    controller.applied(0, 15)
    vessel.advance(15, 12)
    for hour in range(12, 72):
        if hour % every == 0:
            controller.observe(hour, vessel.state[0] + 0.1 * rng.normal())
        moves.append(controller.step(hour))
        biomass.append(vessel.state[0])
        vessel.advance(fault(vessel, moves[-1].feed) if from_h <= hour < until_h else moves[-1].feed, 1)
    return moves, biomass


def stuck(vessel, feed):
    return 18


def blocked(vessel, feed):
    return 0


def stalled(vessel, feed):
    vessel.parameters = [0.02, *vessel.parameters[1:]]
    return feed


@pytest.mark.parametrize("every", [1, 4])
@pytest.mark.parametrize("fault", [stuck, blocked, stalled])
def test_growth_that_does_not_follow_the_feed_raises_an_alarm_and_no_runaway(build, fault, every):
    moves, _ = faulty_run(build(), fault, from_h=30, every=every)
    alarmed = [move.time_h for move in moves if codes(move) & {"no_response", "substrate"}]
    assert 30 < alarmed[0] <= 36 + 2 * every
    # A slow culture may in the end use all of the reduced feed, which is then raised warily.
    assert alarmed[-1] >= (64 if fault is stalled else 71)
    feeds = {move.time_h: move.feed for move in moves}
    assert max(feeds.values()) <= 50.5
    assert feeds[alarmed[-1]] <= feeds[alarmed[0] - 1]


@pytest.mark.parametrize("sugar", [9, 12, 18])
def test_an_unusual_end_of_the_batch_phase_is_no_stall(build, sugar):
    plant = replace(LYSOZYME, start=((3, 0), (sugar, 0), (0, 0), (55, 0)), hours=30)
    moves = closed_loop(plant, build(), seed=1).moves
    assert not any("no_response" in codes(move) for move in moves)


def test_control_resumes_when_the_line_is_cleared(build):
    moves, biomass = faulty_run(build(), blocked, from_h=24, until_h=28)
    assert any("no_response" in codes(move) for move in moves)
    assert not moves[-1].alarms
    assert biomass[-1] == pytest.approx(35, abs=0.5)


@pytest.mark.parametrize(
    ("assays", "limit", "held"),
    [
        ({0: 25, 20: 6.3, 24: 8.2, 29: 11}, None, True),  # piling up
        ({0: 25, 27: 20, 29: 19.8}, None, True),  # left unused
        ({0: 25, 27: 12, 29: 6}, None, False),  # being used
        ({0: 25, 20: 0.02, 29: 0.3}, None, False),  # traces
        ({29: 3}, 2, True),
        ({20: 0.1, 29: 1.5}, 2, False),
        ({2: 3}, 2, False),  # long ago
    ],
)
def test_assayed_substrate_stops_raises(told, healthy, assays, limit, held):
    controller = told(30, substrate_limit=limit)
    for hour, value in assays.items():
        controller.observe(hour, substrate=value)
    move = controller.step(30)
    assert (max(move.plan) <= healthy.feeds[29], move.limit == "substrate", "substrate" in codes(move)) == (held,) * 3


def test_falling_biomass_with_rising_substrate_gets_no_more_feed(told, healthy):
    controller, feed = told(40), healthy.feeds[39]
    controller.observe(39, substrate=0.3)
    for k, hour in enumerate(range(40, 52), start=1):
        controller.observe(hour, healthy.biomass[39] - 0.1 * k, substrate=2.0 * k)
        assert controller.step(hour).feed <= feed


def level_run(controller, healthy, tell, rise=0.0):
    """Assays that ignore the feed, from 40 h on, under a set point that is out of reach."""
    feed, raised = healthy.feeds[39], []
    for k, hour in enumerate(range(40, 52)):
        controller.observe(hour, healthy.biomass[39] + rise * k + 0.03 * (-1) ** k)
        move = controller.step(hour)
        raised.append(move.feed > feed + 1e-9)
        if tell:
            controller.applied(hour, feed)
        else:
            feed = move.feed
    return raised


@pytest.mark.parametrize("tell", [True, False])
def test_level_biomass_under_steady_feed_gets_no_more(told, healthy, unproven, tell):
    feed = healthy.feeds[39]
    controller = told(40, model=unproven, setpoint={0: 60}, reference={0: 0, 38: feed, 52: 1.2 * feed})
    assert not any(level_run(controller, healthy, tell, rise=-0.02)[3:])


def test_a_plateau_that_is_no_stall_stops_an_unproven_models_raise(told, healthy, unproven):
    feed = healthy.feeds[23:28].mean()  # holds the biomass level, as the model expects
    controller = told(24, model=unproven, setpoint={0: 60}, reference={0: feed})
    for hour in range(24, 35):
        controller.applied(hour, feed)
        controller.observe(hour, healthy.biomass[24] - 0.01 * (hour - 24))
    move = controller.step(35)
    assert (move.feed, move.limit, codes(move)) == (feed, "no growth", {"no_growth"})


@pytest.mark.parametrize(("feed", "held"), [(14, False), (50, True)])
def test_level_assays_pass_for_hunger_only_if_past_batches_bore_more_feed(told, healthy, feed, held):
    controller = told(24, setpoint={0: 60})
    for hour in range(24, 35):
        controller.applied(hour, feed)
        controller.observe(hour, healthy.biomass[24] + 0.03 * (-1) ** hour)
    assert ("no_growth" in codes(controller.step(35))) == held


def test_falling_biomass_gets_no_more_whatever_the_model_expects(told, healthy):
    controller = told(40, setpoint={0: 60})
    for hour in range(40, 60):
        controller.observe(hour, healthy.biomass[39] - 0.05 * (hour - 39))
        controller.applied(hour, 45)
    move = controller.step(60)
    assert max(move.plan) <= 45
    assert "no_growth" in codes(move)


def test_growing_biomass_is_still_trimmed_up(told, healthy, unproven):
    controller = told(40, model=unproven, setpoint={0: 60}, reference={0: healthy.feeds[39]})
    assert all(level_run(controller, healthy, tell=True, rise=0.5))


def test_a_plateau_that_the_model_expects_does_not_stop_a_raise(told, healthy):
    assert told(29, setpoint={0: 30}).step(29).feed == pytest.approx(healthy.feeds[28] + 10)


def test_the_mediums_own_substrate_is_topped_up_before_it_runs_out(build):
    run = closed_loop(
        replace(LYSOZYME, hours=16).with_control(control_start_h=2), build(setpoint={2: 5, 12: 26, 16: 36}), seed=1
    )
    assert run.feeds[6] > 30
    assert run.states[2:, 1].max() < 1.2 * run.states[0, 1]


def test_estimated_substrate_stops_raises(build):
    controller = build(setpoint={0: 60}, feed_limits=(0, 300), max_move=50)
    controller.applied(0, 150)
    move = controller.step(4)
    assert move.feed < 150
    assert (move.limit, codes(move)) == ("substrate", {"substrate"})
