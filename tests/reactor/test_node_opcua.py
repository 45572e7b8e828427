"""The real client against another maker's server, node-opcua, on loopback."""

import asyncio
import os
import shutil
import subprocess
from contextlib import contextmanager
from datetime import UTC, datetime
from pathlib import Path

import pytest

from fermpilot.reactor.check import check_before_start
from fermpilot.reactor.config.reading import read_run
from fermpilot.reactor.devices.certificates import make_certificate
from fermpilot.reactor.devices.opcua import OpcUaDevice
from fermpilot.reactor.journal.records import Poll
from fermpilot.reactor.journal.store import Journal
from fermpilot.reactor.loop import LiveLoop
from tests.reactor.conftest import PATIENCE_S

SERVER = Path(__file__).with_name("node-opcua")


def tag(name):
    return f"nsu=urn:bench:plc;s={name}"


@contextmanager
def serving(folder, *kinds):
    """The process, and the address of each kind of server."""
    command = ["node", SERVER / "server.js", folder, *kinds]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as process:
        ready = next(line for line in process.stdout if line.startswith("ready "))
        yield process, *(f"opc.tcp://127.0.0.1:{port}" for port in ready.split()[1:])


def identity(folder, name):
    files = {"certificate": folder / f"{name}.pem", "private_key": folder / f"{name}-key.pem"}
    make_certificate(*files.values())
    return {key: str(path) for key, path in files.items()}


@pytest.fixture(scope="module")
def servers(tmp_path_factory):
    """The [server] section for each way in. One process serves all tests, since it takes seconds to start."""
    if not (shutil.which("node") and (SERVER / "node_modules").is_dir()):
        give_up = pytest.fail if os.environ.get("CI") else pytest.skip
        give_up("It needs Node.js, and `npm ci --prefix tests/reactor/node-opcua`.")
    folder = tmp_path_factory.mktemp("node-opcua")
    trusted = identity(folder, "client") | {"server_certificate": str(folder / "pki/own/certs/certificate.pem")}
    (folder / "pki/trusted/certs").mkdir(parents=True)
    shutil.copy(trusted["certificate"], folder / "pki/trusted/certs")
    with serving(folder / "pki", "small", "secure") as (_, small, secure):
        login = {"user": "lab", "password_env": "FERMENTER_PASSWORD"}
        yield {
            "plain": {"url": small},
            "signed": {"url": small, **trusted, **login, "allow_unencrypted": True},
            "encrypted": {"url": secure, **trusted, **login},
        }


@pytest.fixture
def connect(rig, servers, monkeypatch):
    """Wire the rig to a server, just after the inoculation. Returns the problems of the check before the start."""
    monkeypatch.setenv("FERMENTER_PASSWORD", "lab-secret")

    def connect(changes, link="encrypted"):
        wiring = {
            "twin": None,
            "assays": None,
            "server": {"timeout_s": PATIENCE_S, "poll_s": 0.05, **servers[link]},
            "pump.setpoint": tag("Pump.SP"),
            "pump.actual": tag("Pump.PV"),
            "pump.mode": tag("Pump.Mode"),
            "pump.remote": 2,
            "tags.heartbeat": tag("Heartbeat"),
            "tags.alarm": tag("Alarm"),
            "signals.oxygen.tag": tag("DO.PV"),
        }
        run = read_run(rig.edit(wiring | changes).path)
        rig.device = OpcUaDevice(run.settings.server.model_copy(update={"timeout_s": PATIENCE_S}), datetime.now(UTC))
        return "\n".join(rig.wait(check_before_start(run, rig.device)).problems)

    return connect


def feed(rig):
    (actual,) = rig.wait(rig.device.read([tag("Pump.PV")]))
    return actual.value * rig.vessel.feed_per_percent


def feeds_of_a_short_run(rig):
    """What the pump really runs at after two polls, and after the exit."""
    rig.start()
    for _ in range(2):
        rig.wait(rig.loop.cycle())
    running = feed(rig)
    assert rig.wait(rig.loop.leave("on request")) == ""
    return pytest.approx((running, feed(rig)), abs=0.01)


@pytest.mark.parametrize("link", ["plain", "signed", "encrypted"])
def test_a_run_feeds_and_stops_over_each_kind_of_link(rig, connect, link):
    assert connect({}, link) == ""
    assert feeds_of_a_short_run(rig) == (15, 0) and set(rig.raised) == {"stopped"}


def test_a_server_that_only_signs_is_an_explicit_choice(connect):
    assert "allow_unencrypted = true" in connect({"server.allow_unencrypted": None}, "signed")


def test_a_certificate_that_is_not_trusted_yet_gets_the_advice(rig, connect):
    stranger = {f"server.{key}": path for key, path in identity(rig.folder, "stranger").items()}
    assert "trust list" in connect(stranger)


def test_a_wrong_password_is_not_blamed_on_the_certificate(connect, monkeypatch):
    monkeypatch.setenv("FERMENTER_PASSWORD", "another")
    assert "refused the user or the password" in connect({})


def test_more_tags_than_the_server_reads_at_once_keep_their_order(rig, connect):
    assert connect({}, "plain") == ""
    readings = rig.wait(rig.device.read([tag("Pump.Mode"), tag("DO.Frozen"), tag("Missing")] * 7))
    assert [reading.value for reading in readings] == [2, 40, None] * 7


@pytest.mark.parametrize("name", ["Pump.SPNumber", "Pump.SPAny"])
def test_a_tag_of_an_open_type_is_written_in_that_of_its_value(rig, connect, name):
    assert connect({"pump.setpoint": tag(name)}) == ""
    assert feeds_of_a_short_run(rig) == (15, 0) and set(rig.raised) == {"stopped"}


def test_a_tag_of_an_open_type_that_holds_whole_numbers(rig, connect):
    assert "whole numbers only" in connect({"pump.setpoint": tag("Pump.SPInteger")})
    rig.edit({"pump.step": 1})
    assert feeds_of_a_short_run(rig) == (22 * rig.vessel.feed_per_percent, 0)


@pytest.mark.parametrize("name", ["DO.Skewed", "DO.ClockUnset", "DO.NoStamp", "DO.SteadyNoStamp"])
def test_a_wrong_or_missing_time_stamp_does_not_stop_the_run(rig, connect, name):
    assert connect({"signals.oxygen.tag": tag(name)}) == ""
    assert feeds_of_a_short_run(rig) == (15, 0)
    assert not any(poll.problems for poll in rig.journal.records(Poll))


def test_an_old_value_that_does_not_change_is_still_refused(connect):
    problems = connect({"signals.oxygen.tag": tag("DO.Frozen"), "server.timeout_s": 0.3}, "plain")
    assert "has read exactly 40 for over 2 h" in problems and "5.0 h behind" in problems


@pytest.mark.parametrize(
    ("name", "guard"), [("DO.Under", {"below": 20}), ("DO.FarUnder", {"below": 20}), ("DO.Over", {"above": 90})]
)
def test_an_off_scale_probe_trips_its_guard(rig, connect, name, guard):
    assert connect({"signals.oxygen.tag": tag(name), "guards": [{"signal": "oxygen", **guard}]}) == ""
    assert feeds_of_a_short_run(rig) == (10, 0) and any(alarm.startswith("guard oxygen") for alarm in rig.raised)


@pytest.mark.parametrize(("name", "status"), [("DO.Over", "UnitsExceeded"), ("DO.Uncertain", "SensorNotAccurate")])
def test_no_other_uncertain_value_is_used(connect, name, status):
    assert status in connect({"signals.oxygen.tag": tag(name)})


def test_a_write_that_shows_after_several_polls_is_waited_for(rig, connect):
    assert connect({"pump.setpoint": tag("Pump.SPLate")}) == ""
    run, stop = read_run(rig.path), asyncio.Event()

    def stop_once_feeding(record):
        if record.kind == "reading" and record.values["pump.actual"] > 0:
            stop.set()

    with Journal(run.settings.journal, "own") as journal:
        loop = LiveLoop(run, rig.device, journal, show=stop_once_feeding)
        assert rig.wait(asyncio.wait_for(loop.run_until(stop), PATIENCE_S)) == ""
    assert feed(rig) == 0 and set(rig.raised) == {"stopped"}
