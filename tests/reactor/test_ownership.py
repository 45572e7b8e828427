"""Who has the pump: a change that may be a person's is theirs, and the watchdog acts where the loop can't."""

import json
import sqlite3
from contextlib import closing

import pytest

from fermpilot.reactor.devices.base import DeviceError, Reading
from fermpilot.reactor.entries import acknowledge
from fermpilot.reactor.twin.vessel import HEARTBEAT, MODE, SETPOINT
from fermpilot.report.journal import remarks

OPT_IN = {"pump.resume_after_watchdog_s": 3 * 3600}  # the simulated vessel's time


def misread(rig, monkeypatch, tag, reading):
    read = rig.vessel.read

    async def wrongly(tags):
        return [reading if each == tag else value for each, value in zip(tags, await read(tags), strict=True)]

    monkeypatch.setattr(rig.vessel, "read", wrongly)


def lose_answers_to_writes(rig, monkeypatch):
    write = rig.vessel.write

    async def unanswered(tag, value):
        await write(tag, value)
        raise DeviceError("no answer")

    monkeypatch.setattr(rig.vessel, "write", unanswered)


@pytest.mark.parametrize("settings", [{}, OPT_IN], ids=["default", "opted in"])
@pytest.mark.parametrize("doubt", ["lost poll", "heartbeat", "time-outs", "unreadable", "kill", "new settings", "stop"])
def test_a_stop_that_may_be_a_persons_holds_until_it_is_acknowledged(rig, monkeypatch, settings, doubt):
    rig.edit({"feed.at_exit": 12, "feed.fallback": {"0": 15, "4": 25}, **settings}).start().until(1.75)
    if doubt == "lost poll":
        with rig.outage():
            rig.poll()
    elif doubt == "heartbeat":
        misread(rig, monkeypatch, HEARTBEAT, Reading(77.0))
        rig.poll(3)
    elif doubt == "time-outs":
        lose_answers_to_writes(rig, monkeypatch)
        rig.poll(3)
    elif doubt == "unreadable":
        misread(rig, monkeypatch, SETPOINT, Reading(problem="its status is Bad"))
    else:
        if doubt == "stop":
            rig.wait(rig.loop.leave("on request"))
        rig.kill().edit({"feed.max_move": 9} if doubt == "new settings" else {}).start()
    rig.vessel.set(SETPOINT, 0.0)
    assert set(rig.until(4)) == {0}
    monkeypatch.undo()
    assert set(rig.until(5) + rig.kill().start().until(6)) == {0} and "override" in rig.active
    assert "override" not in acknowledge(rig.journal.path) and rig.poll().setpoint == 0
    acknowledge(rig.journal.path, ["override"])
    assert rig.poll().setpoint >= 10 and "override" not in rig.active


def test_a_first_feed_that_was_stopped_unseen_holds(rig, monkeypatch):
    lose_answers_to_writes(rig, monkeypatch)
    assert rig.start().poll().setpoint == 15
    with rig.outage():
        rig.poll().vessel.set(SETPOINT, 0.0)
    assert set(rig.until(2)) == {0}


@pytest.mark.parametrize("hand_back", ["mode", "acknowledgement"])
def test_a_stop_straight_after_a_hand_back_holds_too(rig, hand_back):
    rig.start().until(1)
    rig.vessel.set(SETPOINT, 30.0)
    rig.vessel.set(MODE, "Manual" if hand_back == "mode" else "Remote")
    rig.poll().vessel.set(MODE, "Remote")
    acknowledge(rig.journal.path, ["override"] if hand_back == "acknowledgement" else [])
    rig.vessel.set(SETPOINT, 0.0)
    assert set(rig.until(3)) == {0} and not rig.history.state.alarms.standing["override"].acknowledged


def test_an_exit_feed_that_was_never_set_does_not_excuse_a_later_stop(rig, monkeypatch):
    async def refuse(tag, value):
        raise DeviceError("refused")

    rig.start().until(1)
    monkeypatch.setattr(rig.vessel, "write", refuse)
    assert "by hand" in rig.wait(rig.loop.leave("on request"))
    monkeypatch.undo()
    rig.kill().start().poll(2).vessel.set(SETPOINT, 0.0)
    assert set(rig.until(3)) == {0}


@pytest.mark.parametrize(
    ("settings", "found", "alarm"),
    [
        ({}, 0.0, "override"),
        (OPT_IN, 0.0, "reset"),
        (OPT_IN | {"pump.watchdog_setpoint": 16}, 16.0, "reset"),
        (OPT_IN | {"pump.watchdog_setpoint": 16}, 0.0, "override"),
    ],
)
def test_feeding_goes_on_after_the_watchdog_only_if_the_run_file_opts_in(rig, settings, found, alarm):
    rig.edit(settings).start().until(2)
    rig.kill().until(5.5)
    assert rig.setpoint == 0
    rig.vessel.set(SETPOINT, found)
    assert rig.poll().start().until(8)[-1] == (15 if alarm == "reset" else 0) and set(rig.raised) == {alarm}
    assert any("changed unseen between 1.8 and 5.8 h" in remark for remark in remarks(rig.history))


def test_opting_in_later_does_not_undo_a_hold(rig):
    rig.start().until(2)
    rig.kill().until(6)
    rig.start().poll().kill().edit(OPT_IN)
    assert set(rig.start().until(8)) == {0}


def test_a_stop_long_after_the_watchdog_was_due_is_a_persons(rig, monkeypatch):
    rig.edit(OPT_IN).start().poll()
    misread(rig, monkeypatch, HEARTBEAT, Reading(77.0))
    rig.until(6)
    rig.vessel.set(SETPOINT, 0.0)
    assert set(rig.until(8)) == {0}


def test_a_journal_in_which_an_earlier_release_went_on_after_a_stop_resumes_in_control(rig):
    rig.edit(OPT_IN).start().until(2)
    rig.kill().until(6)
    rig.start().until(8)
    with closing(sqlite3.connect(rig.kill().journal.path)) as database, database:
        for number, text in database.execute("SELECT id, data FROM records").fetchall():
            data = json.loads(text)
            data.pop("shown", None)
            if "run" in data:
                del data["run"]["settings"]["pump"]["resume_after_watchdog_s"]
            database.execute("UPDATE records SET data = ? WHERE id = ?", (json.dumps(data), number))
    assert rig.start().poll().history.status == "controlling" and rig.active == set()


@pytest.mark.parametrize("cause", ["total cap", "guard"])
def test_the_heartbeat_stops_when_a_stuck_pump_cannot_be_cut(rig, cause):
    rig.edit({"feed.max_total": 75} if cause == "total cap" else {}).start().until(1)
    rig.vessel.faults = {"pump-stuck"} if cause == "total cap" else {"pump-stuck", "low-oxygen"}
    rig.until(6 if cause == "total cap" else 2)
    beat = rig.vessel.tags[HEARTBEAT]
    assert rig.poll(4).vessel.tags[HEARTBEAT] == beat
    rig.vessel.faults = set()
    rig.poll(2)
    acknowledge(rig.journal.path)
    assert rig.poll().vessel.tags[HEARTBEAT] != beat


def test_a_new_calibration_counts_from_then_on(rig):
    rig.edit({"feed.max_total": 230}).start().until(8)
    fed = rig.history.state.pump.total
    rig.vessel.feed_per_percent *= 2
    rig.kill().edit({"pump.calibration": rig.vessel.feed_per_percent}).start()
    assert rig.loop.supervisor.state.pump.total == fed == pytest.approx(15 * 7.75)
    assert rig.until(11)[-1] == 15 and rig.raised == {}
    assert rig.history.batches().query("time_h < 7")["feed"].max() == pytest.approx(15)
