import socket
from datetime import date, timedelta
from pathlib import Path

import pytest

from fermpilot.errors import InputError
from fermpilot.reactor.config.reading import read_run
from fermpilot.tables.schedule import write_schedules

# An address reserved for documentation. It is only ever read from a run file.
ELSEWHERE = "opc.tcp://192.0.2.1:4840"
ENCRYPTED = {"server.certificate": "a.der", "server.private_key": "a.pem"}


@pytest.fixture(autouse=True)
def no_connections(rig, monkeypatch):
    def fail(*arguments):
        pytest.fail(f"It tried to reach {arguments}")

    for name in ("connect", "connect_ex"):
        monkeypatch.setattr(socket.socket, name, fail)
    monkeypatch.setattr(socket, "getaddrinfo", fail)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"feed.limits": None}, "'feed.limits' is missing"),
        ({"feed.max_total": None}, "needs feed.max_total"),
        ({"feed.fallback": None}, "needs feed.fallback"),
        ({"feed.at_exit": None}, "needs feed.at_exit"),
        ({"pump.mode": None, "pump.remote": None}, "needs pump.mode"),
        ({"pump.calibration": None, "pump.calibrated": None, "pump.unit": "10 mL/h"}, "needs pump.calibration"),
        (
            {"pump.calibration": None, "pump.calibrated": None, "write": False},
            "pump is in % and the model's feed is in",
        ),
        ({"pump.calibrated": date.today() - timedelta(days=30)}, "Calibrate the pump for this run"),
        ({"pump.calibration": 0.1}, "550 %, more than the pump can give"),
        ({"pump.actual": "ns=2;s=Pump.Setpoint"}, "must be separate tags"),
        ({"pump.step": 90}, "leaves no room"),
        ({"feed.limits": [55, 10]}, r"\[55, 10\] must rise"),
        ({"feed.limits": [10, float("inf")]}, "finite"),
        ({"feed.max_move": True}, "feed.max_move is True"),
        ({"feed.at_exit": 5}, "0 or within the limits"),
        ({"feed.fallback": {"0": 99}}, "99 at 0 h, above the limit"),
        ({"write": "yes"}, "write is 'yes'"),
        ({"wirte": True}, "unknown key 'wirte'"),
        ({"batch.inoculated": date.today()}, "not a date with a time"),
        ({"batch.end_h": 5}, "must come in that order"),
        ({"control.setpoint": None}, "control.setpoint is missing"),
        ({"control.setpoint": "absent.csv"}, "Can't read .*absent.csv"),
        ({"control": 3}, "control is 3"),
        ({"model": None}, "name the model"),
        ({"notify": "mail lab; rm x"}, "no shell"),
        ({"guards": [{"signal": "pH", "below": 5}]}, r"\[signals.pH\]"),
        ({"guards": [{"signal": "oxygen", "above": 100}]}, "always or never"),
        ({"guards": [{"signal": "oxygen", "below": 20, "cap": 0}]}, "outside the feed limits"),
        ({"server.url": "http://127.0.0.1:4840"}, "is not an address"),
        ({"server.url": ELSEWHERE}, "must be encrypted"),
        ({"server.url": "opc.tcp://localhost.invalid:4840"}, "must be encrypted"),
        ({"server.url": ELSEWHERE, **ENCRYPTED}, "Pin it"),
        ({"server.url": ELSEWHERE, "server.allow_unencrypted": True}, "simulated fermenter on this computer"),
        ({"server.user": "lab", "server.password_env": "PASSWORD"}, "plain text"),
    ],
)
def test_a_wrong_run_file_is_refused_before_any_connection(rig, changes, message):
    with pytest.raises(InputError, match=message):
        read_run(rig.edit(changes).path)


@pytest.mark.parametrize(
    "changes",
    [
        {"server.allow_unencrypted": True},
        {**ENCRYPTED, "server.allow_unpinned_server": True},
        {**ENCRYPTED, "server.server_certificate": "b.der"},
    ],
)
def test_beyond_loopback_it_takes_a_pinned_link_or_an_opt_out_by_name(rig, changes):
    assert not read_run(rig.edit({"twin": None, "server.url": ELSEWHERE, **changes}).path).settings.server.on_loopback


@pytest.mark.parametrize("changes", [{"server.password": "hunter2"}, {"server.url": "opc.tcp://a:hunter2@127.0.0.1:1"}])
def test_a_password_in_the_run_file_is_refused_and_not_repeated(rig, cli, changes):
    result = cli("control", rig.edit(changes).path)
    assert result.code == 2 and "password" in result.err and "hunter2" not in result.out + result.err


def test_schedules_stand_inline_or_in_a_file(rig):
    text = rig.path.read_text(encoding="utf-8").replace("{12 = 14.5,", '{11.5 = 14, "12.25" = 14.5,')
    rig.path.write_text(text, encoding="utf-16")
    assert list(read_run(rig.path).control.setpoint.points)[:3] == [11.5, 12.25, 22]
    rig.path.write_text(text, encoding="utf-8")
    write_schedules(rig.folder / "plan.csv", biomass={12: 15, 72: 30}, feed={0: 11, 72: 44})
    run = read_run(rig.edit({"control.setpoint": "plan.csv", "feed.fallback": None}).path)
    assert (run.control.setpoint.points, run.fallback.points) == ({12: 15, 72: 30}, {0: 11, 72: 44})
    write_schedules(rig.folder / "plan.csv", feed={0: 11}, units={"feed": "L/h"})
    with pytest.raises(InputError, match="L/h"):
        read_run(rig.path)


@pytest.mark.parametrize(
    ("changes", "start_h"),
    [
        ({}, 12),
        ({"batch.control_start_h": 0}, 0),
        ({"batch.feed_start_h": 20}, 20),
        ({"control.setpoint": {"72": 35}}, 0),
    ],
)
def test_control_starts_with_the_set_point_as_in_a_rehearsal(rig, changes, start_h):
    assert read_run(rig.edit({"batch.control_start_h": None} | changes).path).control.control_start_h == start_h


def test_the_documented_run_file_is_valid(rig):
    page = (Path(__file__).parents[2] / "docs" / "formats" / "run-file.md").read_text(encoding="utf-8")
    rig.path.write_text(page.split("```toml\n")[1].split("```")[0], encoding="utf-8")
    assert len(read_run(rig.path).settings.guards) == 3


def test_a_journal_is_not_resumed_for_another_batch(rig):
    inoculated = read_run(rig.start().poll().kill().path).settings.batch.inoculated
    with pytest.raises(InputError, match="belongs to the simulated batch"):
        rig.edit({"batch.inoculated": inoculated + timedelta(days=4)}).start()


def test_a_journal_is_not_resumed_in_other_units(rig):
    rig.start().poll().kill()
    with pytest.raises(InputError, match="pump in %, which can't change to rpm"):
        rig.edit({"pump.actual": "ns=2;s=Pump.Speed", "pump.unit": "rpm"}).start()
    saved = rig.kill().folder / "model.json"
    saved.write_text(saved.read_text(encoding="utf-8").replace('"g/L"', '"OD"'), encoding="utf-8")
    with pytest.raises(InputError, match="biomass in g/L, which can't change to OD"):
        rig.start()
