import asyncio
import sys
import tomllib
from contextlib import contextmanager
from unittest import mock

import pytest
import tomli_w

from fermpilot.dynamics.identification import identify
from fermpilot.reactor.clock import RunClock
from fermpilot.reactor.config.reading import read_run
from fermpilot.reactor.devices.base import DeviceError
from fermpilot.reactor.example import write_run_files
from fermpilot.reactor.history import read_history
from fermpilot.reactor.journal.records import Poll, Raised, Start
from fermpilot.reactor.journal.store import Journal
from fermpilot.reactor.loop import LiveLoop
from fermpilot.reactor.session import refuse_other_batch
from fermpilot.reactor.twin.server import TwinServer
from fermpilot.reactor.twin.vessel import SETPOINT, SimulatedVessel
from fermpilot.simulation.plants import LYSOZYME

POLL_H = 0.25
PATIENCE_S = 120  # for what must succeed, however busy the machine is
UNITS = {"feed": "feed (10 mL/h)", "biomass": "biomass (g/L)"}


class Rig:
    """A simulated vessel and the real loop, stepped in turn, so that no test depends on the machine's speed."""

    def __init__(self, folder, model, runner):
        self.folder, self.wait = folder, runner.run
        self.vessel = self.device = SimulatedVessel(LYSOZYME, seed=3)
        self.path = write_run_files(folder, self.vessel, model, "opc.tcp://127.0.0.1:4840", speed=1e6)
        self.path.write_text(self.path.read_text().replace("poll_s =", f"timeout_s = {PATIENCE_S}\npoll_s ="))
        self.journal = self.loop = None
        self.clock_error_s = 0.0
        self.setpoints = []  # after each poll

    def edit(self, changes):
        """Change the run file. Keys are dotted, and None removes one."""
        data = tomllib.loads(self.path.read_text(encoding="utf-8"))
        for dotted, value in changes.items():
            *sections, key = dotted.split(".")
            table = data
            for section in sections:
                table = table.setdefault(section, {})
            table.pop(key, None)
            table.update({} if value is None else {key: value})
        self.path.write_text(tomli_w.dumps(data), "utf-8")
        return self

    def notify_to_file(self):
        script = "import sys; open('messages.txt', 'ab').write(sys.stdin.buffer.read())"
        return self.edit({"notify": [sys.executable, "-I", "-S", "-c", script]})

    @property
    def messages(self):
        return (self.folder / "messages.txt").read_text(encoding="utf-8")

    def start(self):
        """After `kill`, this resumes."""
        run = read_run(self.path)
        inoculated = run.settings.batch.inoculated
        self.journal = Journal(run.settings.journal, "own")
        refuse_other_batch(run, self.journal)
        clock = RunClock(
            inoculated,
            self.journal.last(Start, Poll),
            wall=lambda: inoculated.timestamp() + 3600 * self.vessel.time_h + self.clock_error_s,
            steady=lambda: 3600 * self.vessel.time_h,
        )
        self.loop = LiveLoop(run, self.device, self.journal, None if run.simulated else clock)
        return self

    def kill(self):
        if self.journal is not None:
            self.journal.close()
        self.loop = None
        return self

    @contextmanager
    def outage(self):
        async def no_answer(tags):
            raise DeviceError("no answer")

        with mock.patch.object(self.vessel, "read", no_answer):
            yield

    def poll(self, times=1):
        for _ in range(times):
            if self.loop is not None:
                self.wait(self.loop.cycle())
            self.setpoints.append(self.setpoint)
            self.vessel.advance(POLL_H)
        return self

    def until(self, hour):
        """Poll at every time before `hour`. Returns the set points that those polls left."""
        first = len(self.setpoints)
        self.poll(round((hour - self.vessel.time_h) / POLL_H))
        return self.setpoints[first:]

    @property
    def setpoint(self):
        return round(self.vessel.tags[SETPOINT] * self.vessel.feed_per_percent, 4)

    @property
    def history(self):
        return read_history(self.folder / "run.journal")

    @property
    def raised(self):
        return {alarm.name: alarm.message for alarm in self.history.of_kind(Raised)}

    @property
    def active(self):
        return {name for name, alarm in self.loop.supervisor.state.alarms.standing.items() if alarm.active}

    @property
    def error(self):
        """Of the true biomass from its set point."""
        return self.vessel.culture.state[0] - self.loop.run.control.setpoint(self.vessel.time_h)


@pytest.fixture(scope="session")
def model():
    return identify(LYSOZYME.batches(5, seed=0).rename(columns=UNITS))


@pytest.fixture(scope="module")
def runner():
    with asyncio.Runner() as runner:
        yield runner


@pytest.fixture(scope="module")
def twin(runner):
    twin = TwinServer(SimulatedVessel(LYSOZYME))
    runner.run(twin.build())
    runner.run(twin.listen())
    yield twin
    runner.run(twin.server.stop())


@pytest.fixture
def rig(tmp_path, model, runner, monkeypatch):
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))  # or parallel tests would share a pump's lock
    rig = Rig(tmp_path, model, runner)
    yield rig
    rig.kill()
    runner.run(rig.device.aclose())
