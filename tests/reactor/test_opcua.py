"""The real client against the twin, over OPC UA on loopback."""

import asyncio
import socket
import sys
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from types import SimpleNamespace

import numpy as np
import pytest
from asyncua import ua
from asyncua.common.callback import CallbackType
from asyncua.crypto.permission_rules import User, UserRole
from asyncua.crypto.security_policies import SecurityPolicyNone
from cryptography import x509

from fermpilot.errors import InputError
from fermpilot.reactor import session
from fermpilot.reactor.check import check_before_start
from fermpilot.reactor.config.reading import read_run
from fermpilot.reactor.config.run_file import Server
from fermpilot.reactor.devices.base import DeviceError
from fermpilot.reactor.devices.certificates import application_uri, make_certificate
from fermpilot.reactor.devices.opcua import OpcUaDevice
from fermpilot.reactor.journal.records import Poll, Record
from fermpilot.reactor.journal.store import Journal
from fermpilot.reactor.twin.server import TwinServer
from fermpilot.reactor.twin.vessel import ACTUAL, ALARM, HEARTBEAT, OXYGEN, SETPOINT, SimulatedVessel
from fermpilot.simulation.plants import LYSOZYME
from tests.reactor.conftest import PATIENCE_S

PASSWORD = "correct-horse-battery"


def device_for(url, **settings):
    return OpcUaDevice(Server(url=url, **{"timeout_s": PATIENCE_S} | settings), datetime.now(UTC))


@pytest.fixture
def linked(rig, twin):
    """It gets to 40 h in the same process, which is quicker, and goes on over OPC UA."""
    twin.vessel = rig.vessel
    rig.edit({"server.url": twin.url, "twin": None}).start().until(40.25)
    rig.device = device_for(twin.url)
    return rig.kill().start().poll()


def test_floats_counters_and_flags_are_written_in_the_nodes_own_types(linked):
    beat = linked.vessel.tags[HEARTBEAT]
    assert len(set(linked.until(44))) > 2 and abs(linked.error) < 0.5
    assert linked.raised == {} and linked.vessel.tags[HEARTBEAT] == beat + 14
    linked.vessel.set_fault("takeover")
    assert linked.poll().vessel.tags[ALARM] is True


@pytest.mark.parametrize("stalled", [CallbackType.PreRead, CallbackType.PreWrite], ids=["read", "write"])
def test_a_stalled_server_times_out_and_is_reached_again(runner, twin, stalled):
    device, released, callbacks = device_for(twin.url), asyncio.Event(), twin.server.iserver.callback_service

    async def stall(event, _):
        if event.is_external:
            await released.wait()

    async def poll():
        await device.read([ALARM])
        await device.write(ALARM, 0)

    runner.run(poll())
    device._client.uaclient.protocol.timeout = 0.1  # only for this connection, so that the next has all its time
    callbacks.addListener(stalled, stall, priority=-1)
    try:
        with pytest.raises(DeviceError, match="did not answer"):
            runner.run(poll())
    finally:
        callbacks.removeListener(stalled, stall)
        released.set()
    runner.run(poll())
    runner.run(device.aclose())


@pytest.mark.parametrize(("fault", "cause"), [("bad-status", "BadSensorFailure"), ("frozen", "has read exactly")])
def test_bad_status_and_frozen_value(linked, fault, cause):
    linked.vessel.set_fault(fault)
    linked.until(43.5)
    assert cause in linked.raised["signals.oxygen"]
    # With its guard blind, the feed goes no higher than it is or than the schedule that the user trusts.
    highest = max(linked.setpoint, linked.loop.run.fallback(48))
    assert max(linked.until(48)) <= highest + 1e-3
    linked.vessel.set_fault(fault, False)
    assert linked.until(50)[-1] > highest and linked.active == set()


def test_refused_write(linked, twin):
    linked.wait(twin.nodes[SETPOINT].set_read_only())
    try:
        before = linked.setpoint
        assert set(linked.until(42)) == {before}
        beat = linked.vessel.tags[HEARTBEAT]
        assert linked.poll().vessel.tags[HEARTBEAT] == beat  # so that the vessel's watchdog takes over
        assert "Bad" in linked.raised["write pump.setpoint"]
        assert "by hand" in linked.wait(linked.loop.leave("on request"))
    finally:
        linked.wait(twin.nodes[SETPOINT].set_writable())
    assert 0 < abs(linked.kill().start().poll().setpoint - before) <= 10.001


def test_a_write_that_is_accepted_but_not_applied_is_caught_by_reading_back(linked, monkeypatch):
    set_tag = linked.vessel.set
    monkeypatch.setattr(linked.vessel, "set", lambda tag, value: set_tag(tag, 33.0 if tag == SETPOINT else value))
    linked.until(42)
    assert "reads back as 33" in linked.raised["write pump.setpoint"] and "override" not in linked.raised


def test_a_disk_that_cannot_be_written(linked):
    database, before = linked.journal.database, linked.setpoint
    database.execute("PRAGMA max_page_count = 1")  # SQLite takes it as the present size, and reports a full disk
    linked.loop.supervisor.note(Poll(error="x" * 9000))
    assert set(linked.until(43)) == {before} and "journal" in linked.active and linked.vessel.tags[ALARM] is True
    linked.vessel.set_fault("low-oxygen")
    assert linked.until(44)[-1] == 10  # the guards go on
    database.execute("PRAGMA max_page_count = 1000000")
    linked.poll()
    polls = {round(record.time_h, 6) for record in linked.journal.records(Poll)}
    assert polls == set(np.arange(0, 44.25, 0.25)) and "disk is full" in linked.raised["journal"]


@pytest.mark.parametrize("jump_h", [-5, 48])
def test_a_jump_of_the_clock(linked, jump_h):
    linked.clock_error_s = 3600 * jump_h
    assert min(linked.until(42)) > 30 and f"{60 * jump_h:+} min" in linked.raised["clock"]
    assert linked.kill().start().poll().history.last_poll.time_h == pytest.approx(42)


def test_the_check_shows_the_feed_in_both_units_writes_nothing_and_tries_the_message(rig, twin):
    twin.vessel = rig.vessel
    rig.vessel.set(SETPOINT, 40.0)
    before = dict(rig.vessel.tags)
    rig.notify_to_file().edit({"server.url": twin.url, "pump.setpoint": "nsu=urn:fermpilot:twin;s=Pump.Setpoint"})
    check = rig.wait(session.check(read_run(rig.path)))
    assert check.problems == [] and check.tags[0]["reading"] == "27.5 × 10 mL/h = 40 %"
    assert rig.vessel.tags == before and "a test" in rig.messages and not (rig.folder / "run.journal").exists()


@pytest.mark.parametrize(
    ("changes", "problem"),
    [
        ({"signals.oxygen.tag": "ns=2;s=Oxigen"}, r"signals.oxygen \(ns=2;s=Oxigen\).*BadNodeIdUnknown"),
        ({"signals.oxygen.tag": "Oxygen"}, "'Oxygen' is not an OPC UA node id"),
        ({"signals.oxygen.range": [0, 50]}, "outside its range"),
        ({"pump.setpoint": ACTUAL, "pump.actual": SETPOINT}, "pump.setpoint .* is read-only"),
        ({"pump.setpoint": HEARTBEAT, "tags.heartbeat": None, "tags.allow_no_heartbeat": True}, "whole numbers only"),
        ({"pump.actual": ALARM, "tags.alarm": None}, "a switch and not a rate"),
        ({"pump.remote": 2}, "can never equal"),
        ({"notify": [sys.executable, "-I", "-S", "-c", "raise SystemExit(3)"]}, "ended with code 3"),
        ({"twin": None, "batch.inoculated": datetime.now() - timedelta(days=30)}, "ended .* h ago"),
    ],
)
def test_the_check_names_what_is_wrong_and_the_run_does_not_start(rig, twin, changes, problem):
    twin.vessel = rig.vessel
    run = read_run(rig.edit({"server.url": twin.url, **changes}).path)
    with pytest.raises(InputError, match=problem):
        rig.wait(session.control(run, print, print))
    with Journal(run.settings.journal) as journal:
        assert rig.setpoint == 0 and journal.last(Record) is None


def test_the_check_refuses_a_disk_that_the_journal_would_fill(rig, monkeypatch):
    monkeypatch.setattr("shutil.disk_usage", lambda folder: SimpleNamespace(free=20e6))
    check = rig.wait(check_before_start(read_run(rig.edit({"journal": "new/run.journal"}).path), rig.vessel))
    assert len(check.problems) == 1 and "has 20 MB free" in check.problems[0]


def test_the_twin_waits_for_a_controller_and_a_whole_run_completes(rig, twin):
    twin.vessel, twin._polled, twin._clock_reads, shown = rig.vessel, asyncio.Event(), [], []
    run = read_run(rig.edit({"server.url": twin.url, "server.poll_s": 0.01}).path)

    async def both():
        growing = asyncio.create_task(twin.grow(72 * 3600 / 0.5, {"bad-status": 30}, shown.append))
        problem = await session.control(run, print, shown.append)
        await growing
        return problem

    assert rig.wait(both()) == "" and rig.history.status == "complete" and rig.setpoint == 0
    assert rig.vessel.time_h == 72 and rig.vessel.is_bad(OXYGEN) and len(shown) > 3
    with pytest.raises(InputError, match="is complete"):
        rig.wait(session.control(run, print, print))


def test_a_port_in_use_is_refused_plainly(runner, twin):
    runner.run(twin.server.stop())
    try:
        with socket.create_server(("127.0.0.1", 0)) as taken, pytest.raises(InputError, match="Choose another port"):
            runner.run(twin.listen(taken.getsockname()[1]))
    finally:
        runner.run(twin.listen())


class OneUser:
    def get_user(self, iserver, username=None, password=None, certificate=None):
        return User(role=UserRole.User) if (username, password) == ("lab", PASSWORD) else None


@pytest.fixture(scope="module")
def secure(runner, tmp_path_factory):
    """A twin that takes only encrypted links with a password, and the settings that fit it."""
    folder, twin = tmp_path_factory.mktemp("certificates"), TwinServer(SimulatedVessel(LYSOZYME))
    make_certificate(folder / "server.der", folder / "server-key.pem")
    make_certificate(folder / "client.pem", folder / "client-key.pem")
    runner.run(twin.build())
    runner.run(twin.server.load_certificate(folder / "server.der"))
    runner.run(twin.server.load_private_key(folder / "server-key.pem"))
    twin.server.set_security_policy([ua.SecurityPolicyType.Basic256Sha256_SignAndEncrypt])
    twin.server.iserver.set_user_manager(OneUser())
    runner.run(twin.listen())
    files = {"certificate": "client.pem", "private_key": "client-key.pem", "server_certificate": "server.der"}
    settings = {key: str(folder / name) for key, name in files.items()}
    yield twin, settings | {"url": twin.url, "user": "lab", "password_env": "FERMENTER_PASSWORD"}
    runner.run(twin.server.stop())


def test_an_encrypted_pinned_link_works_and_its_password_goes_nowhere_else(rig, secure, monkeypatch, caplog):
    twin, settings = secure
    twin.vessel = rig.vessel
    monkeypatch.setenv("FERMENTER_PASSWORD", PASSWORD)
    script = "import os; open('messages.txt', 'w').write(ascii(dict(os.environ)))"
    rig.edit({"server": settings, "notify": [sys.executable, "-I", "-S", "-c", script, "a-token"]})
    rig.device = device_for(**settings)
    with caplog.at_level("DEBUG"):
        assert rig.start().poll().setpoint == 15
        rig.wait(rig.loop.leave("on request"))
    stored = "".join(rig.journal.database.iterdump())  # in the file, a word may be split between two pages
    assert "FERMPILOT_MESSAGE" in rig.messages and "FERMENTER_PASSWORD" in stored
    assert PASSWORD not in stored + caplog.text + rig.messages and "a-token" not in stored


@pytest.mark.parametrize(
    ("changes", "password", "cause"),
    [
        ({"server_certificate": "certificate"}, PASSWORD, "is not the one pinned"),
        ({}, "another", "refused the user or the password"),
        (dict.fromkeys(["certificate", "private_key", "server_certificate", "user", "password_env"]), "", "encrypted"),
    ],
)
def test_a_link_that_fails_names_its_cause(runner, secure, monkeypatch, changes, password, cause):
    _, settings = secure
    monkeypatch.setenv("FERMENTER_PASSWORD", password)
    device = device_for(**settings | {key: settings.get(other) for key, other in changes.items()})
    with pytest.raises(DeviceError, match=cause):
        runner.run(device.read([SETPOINT]))


def test_an_encrypted_link_never_falls_back_to_a_plain_one(runner, secure, twin, monkeypatch):
    monkeypatch.setenv("FERMENTER_PASSWORD", PASSWORD)
    with pytest.raises(DeviceError, match="offers no encryption"):
        runner.run(device_for(**secure[1] | {"url": twin.url}).read([SETPOINT]))


def test_credentials_that_cannot_work_are_refused_before_connecting(secure, monkeypatch):
    settings = secure[1]
    monkeypatch.delenv("FERMENTER_PASSWORD", raising=False)
    with pytest.raises(InputError, match="password_env names is not set"):
        device_for(**settings)
    monkeypatch.setenv("FERMENTER_PASSWORD", PASSWORD)
    with pytest.raises(InputError, match="key of another certificate"):
        device_for(**settings | {"certificate": settings["server_certificate"]})
    with pytest.raises(InputError, match="not a certificate"):
        device_for(**settings | {"certificate": settings["private_key"]})
    with pytest.raises(InputError, match="not to the end of the run"):
        OpcUaDevice(Server(**settings), datetime.now(UTC) + timedelta(days=4000))


def test_signing_never_gives_the_password_away_unasked(runner, secure, monkeypatch):
    monkeypatch.setenv("FERMENTER_PASSWORD", PASSWORD)
    (endpoint,) = runner.run(secure[0].server.get_endpoints())
    token = ua.UserTokenPolicy(TokenType=ua.UserTokenType.UserName, SecurityPolicyUri=SecurityPolicyNone.URI)
    signing = replace(endpoint, SecurityMode=ua.MessageSecurityMode.Sign, UserIdentityTokens=[token])
    monkeypatch.setattr(secure[0].server.iserver, "endpoints", [signing])
    with pytest.raises(DeviceError, match="allow_plain_text_password"):
        runner.run(device_for(**secure[1], allow_unencrypted=True).read([SETPOINT]))


@pytest.mark.parametrize(
    ("host", "uri"),
    [
        ("LAB_PC.example", "urn:LAB_PC.example:fermpilot"),
        ("Labor-Müller.local", f"urn:{'Labor-Müller.local'.encode('idna').decode()}:fermpilot"),
        ("Lab 2", "urn:Lab%202:fermpilot"),
        ("PC-מעבדה", "urn:xn--pc--"),
    ],
)
def test_any_computer_gets_a_certificate(cli, tmp_path, monkeypatch, host, uri):
    monkeypatch.setattr(socket, "gethostname", lambda: host)
    assert cli("control", "certificate", "keys").code == 0
    assert application_uri(x509.load_der_x509_certificate((tmp_path / "keys/fermpilot.der").read_bytes())).startswith(
        uri
    )


def test_the_certificate_is_no_authority_and_suits_a_server_whose_clock_is_a_day_behind(tmp_path):
    certificate = make_certificate(tmp_path / "own.der", tmp_path / "key.pem")
    certificate.verify_directly_issued_by(certificate)
    assert certificate.extensions.get_extension_for_class(x509.BasicConstraints).value.ca is False
    assert certificate.not_valid_before_utc < datetime.now(UTC) - timedelta(days=1)
