"""The rules between the controller and the pump, on a simulated vessel in the same process."""

import math
import os
from concurrent import futures
from dataclasses import replace
from datetime import timedelta
from unittest import mock

import numpy as np
import pytest

import fermpilot as fp
from benchmarks import soak
from fermpilot.reactor.config.reading import read_run
from fermpilot.reactor.devices.base import DeviceError, Reading
from fermpilot.reactor.entries import acknowledge
from fermpilot.reactor.journal.records import Notification
from fermpilot.reactor.notifier import notify
from fermpilot.reactor.safety.pump import Pump
from fermpilot.reactor.safety.validation import SignalValidator
from fermpilot.reactor.twin.vessel import ALARM, ASSAY, HEARTBEAT, MODE, SETPOINT
from fermpilot.simulation.plants import LYSOZYME
from fermpilot.tables.schedule import write_schedules


def test_a_whole_batch_follows_its_set_point_and_leaves_the_exit_feed(rig):
    feeds, errors = rig.edit({"feed.at_exit": 12}).start().until(20), []
    for hour in range(21, 73):
        feeds += rig.until(hour)
        errors.append(rig.error)
    assert np.sqrt(np.mean(np.square(errors))) < 0.3
    assert 10 <= min(feeds) <= max(feeds) <= 55 and np.abs(np.diff(feeds)).max() <= 10.001
    assert not rig.loop.supervisor.finished
    assert rig.poll().setpoint == 12 and rig.loop.supervisor.finished
    assert rig.raised == {}
    assert rig.history.state.pump.total == pytest.approx(rig.vessel.total - 12 * 0.25)


def test_it_only_advises_until_writing_is_turned_on(rig):
    rig.edit({"write": None}).vessel.set(SETPOINT, 30.0)
    rig.start().until(15)
    assert (rig.vessel.tags[SETPOINT], rig.vessel.tags[HEARTBEAT]) == (30, 0)
    assert rig.history.status == "advising" and "advice" in rig.history.state.decision.data
    rig.kill().edit({"write": True}).start().poll()
    assert rig.vessel.tags[SETPOINT] != 30 and abs(rig.setpoint - 30 * rig.vessel.feed_per_percent) <= 10.001


def test_the_minimum_feed_applies_only_once_feeding_has_started(rig):
    rig.edit({"batch.feed_start_h": 5, "feed.fallback": {"0": 0, "5": 2, "10": 30}}).vessel.set(SETPOINT, 40.0)
    assert set(rig.start().until(5)) == {0}
    assert set(rig.until(6)) == {10}


def test_the_pump_is_left_alone_before_the_inoculation(rig):
    rig.edit({"twin": None}).clock_error_s = -3600
    rig.vessel.set(SETPOINT, 100.0)  # priming the line
    assert set(rig.start().until(1)) == {68.75}
    assert rig.poll(2).setpoint <= 55 and rig.history.state.pump.total < 20


@pytest.mark.parametrize("feed", [math.nan, math.inf, -5.0, 1e9, ZeroDivisionError()], ids=str)
def test_whatever_the_controller_does_the_feed_stays_finite_and_within_its_limits(rig, feed):
    rig.start().until(14)
    controller = rig.loop.supervisor.adapter.controller
    step = controller.step

    def broken(time_h):
        if isinstance(feed, Exception):
            raise feed
        return replace(step(time_h), feed=feed)

    controller.step = broken
    feeds = [rig.setpoint, *rig.until(20)]
    assert 10 <= min(feeds) <= max(feeds) <= 55 and np.abs(np.diff(feeds)).max() <= 10.001
    if feed not in (-5.0, 1e9):
        assert "controller" in rig.active and feeds[-1] == pytest.approx(rig.loop.run.fallback(19), abs=1e-3)
    controller.step = step
    assert "controller" not in rig.poll().active


def test_feeding_stops_at_the_total_cap_and_stays_stopped_after_a_restart(rig):
    rig.edit({"feed.max_total": 400, "feed.at_exit": 12}).start().until(30)
    assert 350 < rig.vessel.total <= 400 and "total" in rig.active
    assert set(rig.kill().start().until(33)) == {0}
    assert rig.wait(rig.loop.leave("on request")) == "" and rig.setpoint == 0


def test_a_frozen_actual_value_cannot_hide_feed_from_the_cap(rig):
    pump = Pump(read_run(rig.edit({"feed.max_total": 400, "pump.calibration": 1}).path).settings)
    for time_h in np.arange(0, 10, 0.1):
        pump.absorb(time_h, {"pump.setpoint": 40.0, "pump.actual": 0.0, "pump.mode": "Remote"})
    assert pump.cap_reached and pump.total == 0


def test_a_guard_acts_at_the_next_poll_and_the_feed_climbs_back_in_steps(rig):
    rig.start().until(44.25)
    assert rig.setpoint > 35
    rig.vessel.set_fault("low-oxygen")
    assert rig.until(46)[1:] == [10] * 6  # the first poll is before the oxygen has fallen
    rig.vessel.set_fault("low-oxygen", False)
    assert sorted(set(rig.until(49))) == [10, 20, 30]


def test_a_holding_guard_only_stops_raises(rig):
    rig.edit({"guards": [{"signal": "oxygen", "below": 20, "cap": "hold"}]}).start().until(36.25)
    rig.vessel.set_fault("low-oxygen")
    held = rig.setpoint
    assert held > 15 and max(rig.until(42)) == held == pytest.approx(rig.setpoint, rel=0.1)


def test_a_tripped_guard_stays_tripped_when_its_probe_fails(rig):
    rig.start().vessel.set_fault("low-oxygen")
    rig.until(2)
    rig.vessel.faults = {"bad-status"}
    assert set(rig.until(5)) == {10}


def test_a_takeover_is_respected_and_the_hand_back_is_bumpless(rig):
    rig.start().until(40)
    rig.vessel.set_fault("takeover")
    rig.vessel.set(SETPOINT, 16.0)
    assert set(rig.until(43.5)) == {11} and "operator" in rig.active
    assert set(rig.kill().start().until(44.5)) == {11} and rig.history.status == "left to the operator"
    rig.vessel.set_fault("takeover", False)
    assert rig.poll().setpoint == 21 and "operator" not in rig.active


@pytest.mark.parametrize("hand_back", ["mode", "acknowledgement"])
def test_a_set_point_typed_over_ours_is_a_takeover_too(rig, hand_back):
    rig.start().until(40.5)
    rig.vessel.set(SETPOINT, 16.0)
    assert set(rig.until(42)) == {11}
    assert acknowledge(rig.journal.path) == []
    assert set(rig.kill().start().until(43)) == {11}
    if hand_back == "mode":
        rig.vessel.set(MODE, "Manual")
        rig.poll().vessel.set(MODE, "Remote")
    else:
        acknowledge(rig.journal.path, ["override"])
    assert rig.poll().setpoint == 21


@pytest.mark.parametrize("gap", ["outage", "kill"])
def test_a_set_point_typed_while_the_pump_was_out_of_sight_is_a_takeover(rig, gap):
    rig.start().until(1)
    with rig.outage():
        (rig.kill() if gap == "kill" else rig).poll().vessel.set(SETPOINT, 16.0)
    assert set((rig.start() if gap == "kill" else rig).until(3)) == {11} and rig.active == {"override"}


def test_a_kill_between_a_write_and_its_record_is_no_takeover(rig):
    rig.edit({"feed.fallback": {"0": 15, "2": 25}}).start().until(1)
    rig.loop.supervisor.wrote = mock.Mock(side_effect=soak.Killed)
    with pytest.raises(soak.Killed):
        rig.poll()
    assert rig.setpoint == 20 and rig.kill().start().until(3)[-1] == 25 and rig.raised == {}


def test_after_a_stop_it_goes_on_from_a_feed_that_was_set_by_hand(rig):
    rig.start().until(1)
    rig.wait(rig.loop.leave("on request"))
    rig.kill().vessel.set(SETPOINT, 64.0)
    assert rig.poll().start().poll().setpoint == 44 - 10 and set(rig.raised) == {"stopped"}


def test_a_new_calibration_is_no_takeover(rig):
    rig.start().poll().kill().edit({"pump.calibration": 0.75}).start().poll()
    assert rig.vessel.tags[SETPOINT] == pytest.approx(20) and rig.raised == {}


def test_a_cap_that_is_passed_out_of_reach_is_foretold_and_raises_an_alarm(rig):
    rig.edit({"feed.max_total": 75, "twin": None}).start().until(1)
    with rig.outage():
        rig.until(5)
        assert "passes the cap on total feed in 3.5 h" in rig.raised["link"] and rig.active == {"link"}
        rig.until(6)
    assert "75 × 10 mL, is passed" in rig.raised["overfeed"]
    assert rig.poll(2).setpoint == 0 and rig.active == {"total", "override"}  # the watchdog has stopped it


def test_at_the_cap_it_does_not_claim_to_stop_a_pump_that_an_operator_has(rig):
    rig.edit({"feed.max_total": 75}).start().poll().vessel.set_fault("takeover")
    rig.until(7)
    assert "by hand" in rig.raised["total"] and "still runs" in rig.raised["overfeed"]


def test_one_wild_reading_of_the_set_point_does_not_use_up_the_cap(rig):
    before = rig.start().poll().vessel.tags[SETPOINT]
    rig.vessel.set(SETPOINT, 32767.0)
    rig.wait(rig.loop.cycle())
    rig.vessel.set(SETPOINT, before)
    rig.vessel.advance(0.25)
    assert set(rig.until(2)) == {15} and rig.raised == {}


def test_a_long_gap_after_the_first_poll_does_not_use_up_the_cap(rig):
    rig.edit({"feed.max_total": 600, "pump.resume_after_watchdog_s": 3 * 3600}).start().poll().kill().until(6)
    assert rig.start().poll().setpoint > 0 and "total" not in rig.raised


def test_an_old_assay_that_a_restarted_server_shows_again_is_not_a_new_one(rig):
    rig.edit({"assays.drawn": None}).start().until(1.5)
    old, rig.vessel.tags[ASSAY] = rig.vessel.tags[ASSAY], 0.0
    rig.poll().vessel.set(ASSAY, old)
    assert rig.poll().history.assays()["biomass"].tolist() == [old]


def test_stopping_does_not_take_the_pump_from_an_operator(rig):
    rig.start().until(2)
    rig.vessel.set_fault("takeover")
    assert rig.wait(rig.loop.leave("on request")) == "" and rig.setpoint == 15


def test_a_pump_switched_off_raises_an_alarm_and_the_filter_gets_the_actual_feed(rig):
    rig.start().until(40.5)
    before = rig.setpoint
    rig.vessel.faults = {"pump-off", "no-assays"}
    assert max(rig.until(48.25)) <= before and "is off" in rig.raised["pump"]
    # Had it believed the pump's set point, the estimate would still be on course.
    estimate = rig.history.state.decision.estimate["biomass"]
    assert rig.error < -5 and estimate == pytest.approx(rig.vessel.culture.state[0], abs=-rig.error / 2)


@pytest.mark.parametrize(("fault", "alarm"), [("pump-stuck", "pump"), ("line-blocked", "no_response")])
def test_a_feed_that_does_not_arrive_is_not_driven_to_its_maximum(rig, fault, alarm):
    rig.start().until(26)
    rig.vessel.set_fault(fault)
    assert max(rig.until(50)) < 50 and alarm in rig.active
    assert rig.wait(rig.loop.leave("on request")) == "" and alarm in rig.active


def test_it_runs_on_the_model_through_a_night_and_then_on_the_fallback(rig):
    rig.start().until(20)
    rig.vessel.set_fault("no-assays")
    rig.until(43)
    # With no assay for 23 h it keeps near the reference feed, which overshoots here.
    assert rig.active == set() and 0 < rig.error < 4
    assert rig.until(48.25)[-1] == pytest.approx(rig.loop.run.fallback(48), abs=1e-3) and rig.active == {"blind"}
    rig.vessel.set_fault("no-assays", False)
    rig.until(51)
    assert rig.history.state.decision.phase == "control" and "blind" not in rig.active


def test_alarms_latch_set_the_tag_and_notify_once(rig):
    rig.notify_to_file().start().until(1)
    for present in (True, False, True, False):
        rig.vessel.set_fault("low-oxygen", present)
        rig.poll()
    rig.poll()
    assert rig.active == set() and rig.vessel.tags[ALARM] is True
    rig.loop.notifier.finish()
    assert rig.poll().kill().start().poll().vessel.tags[ALARM] is True
    assert acknowledge(rig.journal.path) == ["guard oxygen below 20"]
    assert rig.poll().vessel.tags[ALARM] is False
    rig.loop.notifier.finish()
    assert rig.messages.count("has tripped") == 1


def test_an_alarm_that_comes_back_hours_later_is_sent_again(rig):
    rig.notify_to_file().start()
    for hour in (1, 6):
        rig.until(hour)
        rig.vessel.set_fault("takeover")
        rig.poll().loop.notifier.finish()
        rig.vessel.set_fault("takeover", False)
        rig.poll().kill().start()
    assert rig.messages.count("left to the operator") == 2


def test_a_cause_that_comes_back_and_stays_is_sent_again_until_it_is_acknowledged(rig, monkeypatch):
    monkeypatch.setattr("fermpilot.reactor.notifier.notify", sent := mock.Mock(return_value=""))
    rig.edit({"notify": ["pager"]}).start()
    for present, hour, count in ((True, 0.25, 1), (False, 1, 1), (True, 2, 1), (True, 3, 2), (None, 6, 2)):
        if present is None:
            acknowledge(rig.journal.path)
        rig.vessel.set_fault("takeover", present is not False)
        while rig.vessel.time_h < hour:
            futures.wait(rig.poll().loop.notifier._sending.values())
        assert sent.call_count == count


@pytest.mark.skipif(os.name != "posix", reason="It is a shell script.")
def test_a_notify_script_beside_the_run_file_is_found(rig):
    (rig.folder / "page").write_text("#!/bin/sh\ncat > messages.txt\n", encoding="utf-8")
    (rig.folder / "page").chmod(0o700)
    assert notify(read_run(rig.edit({"notify": ["page"]}).path), "hello") == "" and "hello" in rig.messages


def test_a_gateway_that_shows_writes_late_raises_no_alarm(rig, monkeypatch):
    waiting, write = [], rig.vessel.write

    async def later(tag, value):
        waiting.append((tag, value))

    monkeypatch.setattr(rig.vessel, "write", later)
    rig.start()
    while rig.vessel.time_h < 20:
        rig.wait(rig.loop.cycle())
        while waiting:
            rig.wait(write(*waiting.pop(0)))
        rig.vessel.advance(0.25)
    assert rig.raised == {} and abs(rig.error) < 0.5


def test_a_write_that_timed_out_may_land_later(rig):
    waiting = []

    async def stalled(tag, value):
        waiting.append((tag, float(value)))
        raise DeviceError("the server did not answer")

    before = rig.start().until(41)[-1]
    with mock.patch.object(rig.vessel, "write", stalled):
        assert rig.poll(3).setpoint == before and "did not answer" in rig.raised["write pump.setpoint"]
    for tag, value in waiting:
        rig.vessel.set(tag, value)
    assert rig.poll(3).setpoint == pytest.approx(rig.history.state.decision.feed, abs=1e-3)
    assert rig.active == set() and "override" not in rig.raised


def test_a_message_that_failed_is_sent_again(rig):
    rig.edit({"notify": [str(rig.folder / "missing")]}).start().vessel.set_fault("takeover")
    rig.poll().loop.notifier.finish()
    assert "can't be run" in rig.poll().history.of_kind(Notification)[0].error
    rig.kill().notify_to_file().start().poll().loop.notifier.finish()
    assert "left to the operator" in rig.messages


def test_a_resumed_run_makes_the_decisions_of_an_unbroken_one(rig, tmp_path_factory, model, runner):
    unbroken = type(rig)(tmp_path_factory.mktemp("unbroken"), model, runner)
    expected = unbroken.start().until(26)
    unbroken.kill()
    feeds = rig.start().until(3.5)
    for hour in (12, 12.25, 17.75, 21, 26):
        feeds += rig.kill().start().until(hour)
    assert feeds == expected


def test_a_short_stop_returns_to_the_feed_that_it_left(rig):
    rig.start().until(44.25)
    before = rig.setpoint
    rig.wait(rig.loop.leave("on request"))
    assert rig.setpoint == 0 and rig.kill().history.status == "stopped"
    assert abs(rig.poll().start().poll().setpoint - before) <= 10


def test_new_limits_hold_from_the_first_poll_after_a_restart(rig):
    rig.start().until(44.5)
    assert rig.kill().edit({"feed.limits": [10, 20], "feed.fallback": {"0": 15}}).start().poll().setpoint == 20


def test_a_late_start_counts_the_feed_that_it_did_not_see(rig):
    rig.vessel.set(SETPOINT, 15 / rig.vessel.feed_per_percent)
    rig.until(10)
    assert rig.start().poll().history.state.pump.total == pytest.approx(150)


def test_a_feed_profile_from_a_campaign_is_followed_without_assays(rig):
    write_schedules(rig.folder / "plan.csv", feed={0: 12, 30: 42})
    changes = {"control.setpoint": "plan.csv", "feed.fallback": None, "batch.control_start_h": None, "assays": None}
    rig.edit(changes).start().until(12)  # it is not raised while the first sugar lasts
    assert rig.until(30.25)[::4] == pytest.approx(list(range(24, 43)))
    assert "blind" not in rig.raised


def test_a_pump_with_coarse_steps_is_never_rounded_past_a_limit(rig):
    pump = Pump(read_run(rig.edit({"pump.step": 4, "pump.calibration": 1.0}).path).settings)
    assert [pump.settable(feed) for feed in (0, 10, 21, 54.9, 1e9)] == [12, 12, 20, 52, 52]
    assert pump.settable(40, ceiling=23) == 20


@pytest.mark.parametrize(
    ("reading", "problem"),
    [
        (Reading(math.nan), "not a number"),
        (Reading("n/a"), "not a number"),
        (Reading(None), "not a number"),
        (Reading(-999.0), "outside its range"),
        (Reading(50.0, age_h=20_000), "has read exactly"),
        (Reading(50.0, problem="its status is Uncertain"), "Uncertain"),
        (Reading(100.0, age_h=20_000), None),  # saturated
        (Reading(-0.5), None),
    ],
)
def test_bad_stale_and_implausible_readings_are_not_used(rig, reading, problem):
    screen = SignalValidator(read_run(rig.path).settings)
    data = screen.judge(1.0, {"signals.oxygen": reading})
    assert bool(screen.absorb(1.0, data)) == (problem is None)
    assert problem is None or problem in data.problems["signals.oxygen"]


def test_the_hours_go_on_across_a_restart_with_the_clock_set_back(rig):
    rig.edit({"twin": None}).start().until(5)
    rig.kill().clock_error_s = -timedelta(days=400).total_seconds()
    assert rig.start().poll().history.last_poll.time_h == pytest.approx(4.75) and "clock" in rig.raised


def test_random_faults_break_no_rule(model):
    counts = soak.soak(LYSOZYME, model, 5000)
    assert counts["writes"] > 10 and [name for name in soak.VIOLATIONS if counts[name]] == []


def test_the_soak_notices_a_loop_without_limits(model, monkeypatch):
    monkeypatch.setattr(Pump, "settable", lambda self, feed, ceiling=0: 1.5 * feed)
    assert soak.soak(LYSOZYME, model, 5000)["feed outside the limits"] > 0


def test_an_online_substrate_that_is_too_high_stops_raises(rig):
    sensor = "ns=2;s=Glucose"
    rig.edit(
        {"signals.substrate": {"tag": sensor, "range": [-1, 50], "frozen_h": "never"}, "control.substrate_limit": 5}
    )
    rig.vessel.set(sensor, -0.1)
    rig.start().until(36.25)
    before = rig.setpoint
    rig.vessel.set(sensor, 9.0)
    assert max(rig.until(42)) <= before and set(rig.raised) == {"substrate"}


def test_a_models_other_inputs_come_from_their_tags_or_the_run_file(rig):
    batches = LYSOZYME.batches(3, seed=0, assay_every=6)
    batches["oxygen"] = 90 - batches["feed"]
    batches["strain"] = batches["batch"].map({"B1": "A", "B2": "B", "B3": "A"})
    fp.identify(batches, inputs=["feed", "oxygen"], conditions=["strain"]).save(rig.folder / "model.json")
    with pytest.raises(fp.InputError, match="has the category 'strain'"):
        read_run(rig.path)
    rig.edit(
        {"batch.conditions": {"strain": "b"}, "control.controlled": "growth_rate", "control.setpoint": {"12": 0.04}}
    )
    rig.start()
    told, controller = [], rig.loop.supervisor.adapter.controller
    applied = controller.applied
    controller.applied = lambda *given, **others: told.append(others) or applied(*given, **others)
    rig.until(14)
    assert told.count({}) < len(told) and 70 < [each for each in told if each][5]["oxygen"] < 80
    assert "controller" not in rig.raised
    assert controller.other_inputs(np.array([14.0]))["strain"] == [1]
    assert "The growth rate is" in rig.loop.supervisor.state.decision.reason
    with pytest.raises(fp.InputError, match=r"has the input 'oxygen'"):
        read_run(rig.edit({"signals": None, "guards": None}).path)
