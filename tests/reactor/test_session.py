"""A run from its start to its exit: what may start, slow servers, and the ways in which it is ended."""

import asyncio
import ctypes
import json
import os
import shutil
import signal
import sqlite3
import subprocess
import sys
from contextlib import closing
from dataclasses import replace
from pathlib import Path, PureWindowsPath
from types import SimpleNamespace

import numpy as np
import pytest

import fermpilot as fp
from fermpilot.reactor import session, stopping
from fermpilot.reactor.config.reading import read_run
from fermpilot.reactor.journal.narration import narrate
from fermpilot.reactor.journal.records import Record, Start, Stop
from fermpilot.reactor.journal.store import Journal, refuse_share
from fermpilot.reactor.locks import sqlite_uri
from fermpilot.reactor.twin.server import TwinServer
from fermpilot.reactor.twin.vessel import CLOCK, HEARTBEAT, SETPOINT, SimulatedVessel
from fermpilot.simulation.plants import LYSOZYME
from tests.reactor.conftest import PATIENCE_S


@pytest.fixture
def direct(rig, monkeypatch):
    """Sessions reach the simulated vessel with no server between."""
    monkeypatch.setattr(session, "_device", lambda run: rig.vessel)
    return rig.edit({"server.poll_s": 0.02})


def control(path, **options):
    return session.control(read_run(path), lambda check: None, lambda record: None, **options)


async def until(condition):
    async with asyncio.timeout(PATIENCE_S):
        while not condition():
            await asyncio.sleep(0.01)


@pytest.mark.parametrize(
    ("old", "new", "refusal"),
    [("127.0.0.1", "localhost", "running on the pump"), (":4840", ":4841", "heartbeat .* is changing")],
    ids=["the same address", "another way to the vessel"],
)
def test_a_copy_of_the_run_file_is_refused_beside_the_first(direct, tmp_path_factory, old, new, refusal):
    folder = tmp_path_factory.mktemp("copy")
    shutil.copy(direct.folder / "model.json", folder)
    (folder / "copy.toml").write_text(direct.path.read_text(encoding="utf-8").replace(old, new), encoding="utf-8")

    async def both():
        first = asyncio.create_task(control(direct.path))
        await until(lambda: direct.setpoint)
        try:
            with pytest.raises(fp.InputError, match=refusal):
                await asyncio.wait_for(control(folder / "copy.toml"), PATIENCE_S)
            assert direct.setpoint == 15
        finally:
            direct.vessel.tags[CLOCK] = 72.0
            assert await first == ""
        with pytest.raises(fp.InputError, match="ended"):  # no longer for want of the pump
            await control(folder / "copy.toml")

    direct.wait(both())
    assert "override" not in direct.raised


def test_another_model_needs_the_users_word(direct, model, cli):
    direct.start().until(2)
    saved = direct.kill().folder / "model.json"
    saved.write_text(json.dumps(json.loads(saved.read_bytes()) | {"made_by": "another"}, indent=3), encoding="utf-8")
    direct.start().poll().kill()
    replace(model, inflation={"biomass": 3.0}).save(saved)
    direct.vessel.tags[CLOCK] = 72.0  # so that a run that starts also ends
    for command in ("run", "check"):
        assert "--new-model" in cli("control", command, direct.path).err
    assert cli("control", direct.path, "--new-model").code == 0
    history = direct.history
    assert narrate(history.run, history.of_kind(Start)[-1]) == "Started with another model."
    direct.start()  # it is the journal's model now


def test_a_journal_of_version_1_knows_its_model(tmp_path, model):
    path = shutil.copy(Path(__file__).with_name("version-1.journal"), tmp_path)
    with Journal(path) as journal:
        stored = session.recorded_run(journal)
        session.refuse_other_batch(replace(stored, model=fp.load_model(stored.model.save(tmp_path / "m"))), journal)
        with pytest.raises(fp.InputError, match="--new-model"):
            session.refuse_other_batch(replace(stored, model=replace(stored.model, structure=model.structure)), journal)


def test_writing_needs_a_heartbeat_unless_the_run_file_opts_out(rig):
    with pytest.raises(fp.InputError, match="allow_no_heartbeat"):
        read_run(rig.edit({"tags.heartbeat": None}).path)
    assert rig.edit({"tags.allow_no_heartbeat": True}).start().poll().setpoint == 15
    with pytest.raises(fp.InputError, match="which the watchdog watches"):
        read_run(rig.edit({"pump.resume_after_watchdog_s": 300}).path)


def test_a_units_spelling_is_no_change_of_unit(rig):
    rig.edit({"write": False, "pump.calibration": None, "pump.calibrated": None, "pump.unit": "10 ml/h"})
    saved = rig.start().poll().kill().folder / "model.json"
    saved.write_text(saved.read_text(encoding="utf-8").replace('"g/L"', '"g/l"'), encoding="utf-8")
    with Journal(rig.journal.path) as journal:
        session.refuse_other_batch(read_run(rig.path), journal, new_model=True)
    with pytest.raises(fp.InputError, match="calibration"):
        read_run(rig.edit({"pump.unit": "1.0 mL/h"}).path)


def test_a_twin_that_is_restarted_raises_an_alarm(rig):
    rig.start().until(5)
    rig.vessel = rig.device = rig.loop.device = SimulatedVessel(LYSOZYME)
    assert "gone back to 0.0 h" in rig.poll().raised["twin"]


@pytest.mark.parametrize(("lag_s", "timeout_s"), [(0.15, PATIENCE_S), (1000, 0.05)], ids=["late", "never"])
def test_a_write_has_until_the_time_out_to_show(direct, monkeypatch, lag_s, timeout_s):
    vessel, written = direct.vessel, []

    async def later(tag, value):
        written.append((tag, value))
        asyncio.get_running_loop().call_later(lag_s, vessel.set, tag, float(value))

    async def run():
        stop = asyncio.Event()
        running = asyncio.create_task(direct.loop.run_until(stop))
        await until(lambda: vessel.tags[HEARTBEAT] >= 2 or len(written) > 12)
        stop.set()
        return await running

    monkeypatch.setattr(vessel, "write", later)
    direct.edit({"feed.at_exit": 12, "server.timeout_s": timeout_s}).start()
    problem = direct.wait(run())
    if lag_s < timeout_s:
        assert (problem, list(direct.raised), direct.setpoint) == ("", ["stopped"], 12)
        assert [tag for tag, _ in written].count(SETPOINT) == 2
    else:
        assert "by hand" in problem and "reads back as 0" in direct.raised["write pump.setpoint"]


def test_closing_a_windows_console_waits_for_the_exit_feed(direct, monkeypatch):
    handlers, stored, append = [], [], Journal.append

    def store(journal, records):
        append(journal, records)
        stored.extend(records)

    def set_handler(handler, add):
        (handlers.append if add else handlers.remove)(handler)

    windows = SimpleNamespace(kernel32=SimpleNamespace(SetConsoleCtrlHandler=set_handler))
    monkeypatch.setattr(Journal, "append", store)
    monkeypatch.setattr(stopping, "sys", SimpleNamespace(platform="win32"))
    monkeypatch.setattr(ctypes, "windll", windows, raising=False)
    monkeypatch.setattr(ctypes, "WINFUNCTYPE", ctypes.CFUNCTYPE, raising=False)

    async def close_console():
        running = asyncio.create_task(control(direct.path))
        await until(lambda: direct.setpoint)
        assert not handlers[0](0)  # Ctrl+C is left to Python
        at_return = await asyncio.to_thread(lambda: (handlers[0](2), direct.setpoint, type(stored[-1])))
        return await running, *at_return

    assert direct.wait(close_console()) == ("", 1, 0, Stop) and handlers == []


def test_a_journal_on_a_share_can_be_read_but_not_run():
    share, local = PureWindowsPath(r"\\lab\runs\a b.journal"), PureWindowsPath(r"C:\runs\a.journal")
    assert sqlite_uri(share, "ro") == "file:////lab/runs/a%20b.journal?mode=ro"
    assert sqlite_uri(local, "ro") == "file:///C:/runs/a.journal?mode=ro"
    refuse_share(local)
    with pytest.raises(fp.InputError, match="network share"):
        refuse_share(share)


@pytest.mark.skipif(os.name != "posix", reason="Only there is //tmp the same as /tmp.")
def test_sqlite_takes_the_uri_of_a_share(tmp_path):
    Journal(tmp_path / "j", "own").close()
    with closing(sqlite3.connect(sqlite_uri(PureWindowsPath(f"/{tmp_path}/j"), "ro"), uri=True)) as database:
        assert database.execute("SELECT count(*) FROM records").fetchone() == (0,)


def test_the_export_holds_the_newest_and_keeps_the_earlier(rig, cli):
    for hour in (2, 4):
        rig.kill().start().until(hour)
        result = cli("control", "export", rig.path, "-o", "out")
    last_h = [fp.read_table(rig.folder / "out" / each / "run-batch.csv")["time_h"].max() for each in ("earlier", "")]
    assert last_h == [1.75, 3.75] and "earlier" in result.err


def test_each_twin_writes_a_run_that_passes_the_check_and_loses_nothing(cli, model, monkeypatch, tmp_path):
    folder, runs, checks = tmp_path / "fermpilot-results" / "twin", [], []

    async def check_once(self, *_):
        runs.append(read_run(folder / "run.toml"))
        checks.append(await session.check(runs[-1]))
        Journal(runs[-1].settings.journal, "own").close()
        await self.server.stop()

    monkeypatch.setattr("fermpilot.reactor.example.plant_model", lambda *_: model)
    monkeypatch.setattr(TwinServer, "serve", check_once)
    assert "fermpilot control " in cli("twin").out and (folder / "simulated-batches.csv").exists()
    assert "opc.tcp://127.0.0.1:" in cli("twin").out and [check.problems for check in checks] == [[], []]
    assert [run.settings.journal.name for run in runs] == ["run.journal", "run-2.journal"]
    assert runs[0].settings.server.url in (folder / "earlier" / "run.toml").read_text(encoding="utf-8")


def test_a_restart_of_the_server_that_stops_the_pump_is_left_to_a_person(rig, twin):
    twin.vessel, port = rig.vessel, int(twin.url.rpartition(":")[2])
    rig.device = session._device(read_run(rig.edit({"server.url": twin.url, "twin": None}).path))
    rig.start().until(1)
    rig.wait(twin.server.stop())
    rig.poll(3).vessel.set(SETPOINT, 0.0)
    rig.wait(twin.listen(port))
    assert "no server is listening" in rig.raised["link"]
    assert rig.poll(2).setpoint == 0 and rig.active == {"override"}


def test_the_process_killed(rig, twin):
    twin.vessel, journal = rig.vessel, rig.folder / "run.journal"
    rig.notify_to_file().edit({"server.url": twin.url, "server.poll_s": 0.01})
    rig.start().until(38)
    rig.kill()
    feeds, kept, log = [], [], rig.folder / "log.txt"

    def records():
        with Journal(journal) as stored:
            return list(stored.records(Record))

    def polls_until(hour, process):
        while rig.vessel.time_h < hour:
            beat = rig.vessel.tags[HEARTBEAT]
            rig.wait(until(lambda beat=beat: process.poll() is not None or rig.vessel.tags[HEARTBEAT] != beat))
            assert process.poll() is None, log.read_text(encoding="utf-8")
            feeds.append(rig.poll().setpoint)

    for hour in (41.25, 45):
        with log.open("ab") as output:
            command = [sys.executable, "-c", "from fermpilot.cli.main import main; main()", "control", rig.path]
            process = subprocess.Popen(
                command, stdout=output, stderr=output, env=os.environ | {"PYTHONIOENCODING": "utf-8"}
            )
        try:
            polls_until(hour, process)
            with pytest.raises(fp.InputError, match="Another controller"):
                Journal(journal, "own")
            assert records()[: len(kept)] == kept
            kept = records()
            if hour == 45 and os.name == "posix":
                process.send_signal(signal.SIGTERM)
                rig.wait(until(lambda process=process: process.poll() is not None))
                assert (process.returncode, rig.setpoint, rig.history.status) == (0, 0, "stopped")
                assert "stopped on request" in rig.messages
        finally:
            process.kill()
            process.wait()
        assert hour == 45 or (rig.history.status == "interrupted" and rig.history.last.id >= len(kept))
    assert min(feeds) > 25 and np.abs(np.diff(feeds)).max() <= 10.001
    assert "Resumed from the journal" in log.read_text(encoding="utf-8")
