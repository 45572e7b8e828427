"""The live loop: read, decide, store, and only then write."""

import asyncio
import itertools
from collections.abc import Callable
from contextlib import suppress

from fermpilot._version import __version__
from fermpilot.reactor.clock import RunClock
from fermpilot.reactor.config.run import LiveRun
from fermpilot.reactor.devices.base import Device, DeviceError, Reading
from fermpilot.reactor.history import recorded_run
from fermpilot.reactor.journal.records import (
    Acknowledgement,
    Assay,
    Notification,
    Poll,
    Record,
    Retraction,
    Start,
    Stop,
)
from fermpilot.reactor.journal.store import Journal, JournalError
from fermpilot.reactor.notifier import Notifier
from fermpilot.reactor.safety.supervisor import Supervisor
from fermpilot.reactor.writer import TagWriter

_EXIT_TRIES = 3


async def read_tags(run: LiveRun, device: Device) -> dict[str, Reading]:
    tags = run.settings.tag_map
    return dict(zip(tags, await device.read(list(tags.values())), strict=True))


class LiveLoop:
    """Making one replays the journal. `show` is called with each new record."""

    def __init__(
        self,
        run: LiveRun,
        device: Device,
        journal: Journal,
        clock: RunClock | None = None,
        show: Callable[[Record], object] = lambda record: None,
    ) -> None:
        self.run, self.device, self.journal, self._show = run, device, journal, show
        self.supervisor, self._seen = Supervisor(run), 0
        for record in journal.records(Record):
            self.supervisor.replay(record)
            self._seen = record.id
        self.notifier = Notifier(run)
        self.clock = clock or RunClock(run.settings.batch.inoculated, journal.last(Start, Poll))
        self._writer = TagWriter(self.supervisor, self.clock)
        before = recorded_run(journal)
        start = Start(fermpilot=__version__)
        if before is None or before.to_dict() != run.to_dict():
            start.run = run.to_dict()
        if before is not None and not run.has_model_of(before):
            start.new_model = True
        self.supervisor.note(start, self._hours({}))
        if problem := self._save():
            raise JournalError(problem)

    def _hours(self, readings: dict[str, Reading]) -> float:
        if not self.run.simulated:
            return self.clock.hours()
        hours = readings.get("twin.clock", Reading()).value
        return max(self.supervisor.time_h, hours if isinstance(hours, float) else 0.0)

    async def cycle(self) -> None:
        supervisor = self.supervisor
        try:
            readings, link_problem = await read_tags(self.run, self.device), ""
        except DeviceError as error:
            readings, link_problem = {}, str(error)
        self._take_entries()
        jump_s = self.clock.jump_s()
        jump = f"This computer's clock jumped by {jump_s / 60:+.0f} min. The run keeps its own count of the hours."
        supervisor.fault("clock", jump if jump_s else "")
        disk_problem = self._save()
        supervisor.poll(self._hours(readings), readings, link_problem)
        self._save(disk_problem)
        if self.run.settings.write and not link_problem:
            await self._writer.act(self.device, readings)
        self._notify()
        self._save(disk_problem)

    def _take_entries(self) -> None:
        """Assays, retractions and acknowledgements that other processes have added."""
        with suppress(JournalError):  # the failing disk has its alarm, and they will be there later
            for record in self.journal.records(Assay, Retraction, Acknowledgement, after=self._seen):
                self._seen = record.id
                if not (isinstance(record, Assay) and record.source == "tag"):
                    self.supervisor.absorb(record)
                    self._show(record)

    def _save(self, problem: str = "") -> str:
        """Records that can't be stored wait in memory. After a `problem`, the disk is not tried again in this cycle."""
        supervisor = self.supervisor
        for record in supervisor.unsaved:
            if not record.clock:
                record.clock = self.clock.wall()
                self._show(record)
        if supervisor.unsaved and not problem:
            try:
                self.journal.append(supervisor.unsaved)
                supervisor.saved()
            except JournalError as error:
                problem = str(error)
                supervisor.fault("journal", f"{problem} The feed is held, and the records wait in memory.")
        return problem

    def _notify(self) -> None:
        self._note_notifications()
        self.notifier.send(self.supervisor.time_h, self.supervisor.state.alarms.standing.values())

    def _note_notifications(self) -> None:
        for name, error in self.notifier.outcomes(self.supervisor.time_h).items():
            self.supervisor.note(Notification(name=name, error=error))

    async def run_until(self, stop: asyncio.Event) -> str:
        """Poll until the run ends or `stop` is set. Returns what could not be done at the exit, or ""."""
        cause = "by an error"
        try:
            while not stop.is_set():
                await self.cycle()
                if self.supervisor.finished:
                    break
                with suppress(TimeoutError):
                    await asyncio.wait_for(stop.wait(), self.run.settings.server.poll_s)
            cause = "on request"
        finally:
            problem = await self.leave(cause)
        return problem

    async def leave(self, cause: str) -> str:
        """Leave the exit feed, and close the journal's account."""
        supervisor, early = self.supervisor, self.supervisor.time_h < self.run.settings.batch.end_h
        supervisor.stopping = True
        if early:
            supervisor.fault("stopped", f"The controller was stopped {cause}, before the end of the run.")
        try:
            if early or not supervisor.finished:
                await self.cycle()
            due_h = self.clock.hours() + self.run.settings.server.timeout_s / 3600
            for tries in itertools.count(1):
                on_its_way = self._writer.awaits_setpoint and self.clock.hours() < due_h
                if supervisor.finished or (tries >= _EXIT_TRIES and not on_its_way):
                    break
                await asyncio.sleep(min(self.run.settings.server.poll_s, 1))
                await self.cycle()
        finally:
            problem = "" if supervisor.finished else "The exit feed could not be set. Set the pump by hand."
            supervisor.fault("exit", problem)
            supervisor.watch()
            self._notify()
            await asyncio.to_thread(self.notifier.finish)
            self._note_notifications()
            supervisor.note(Stop(complete=not early and not problem))
            if self._save():
                problem = f"{problem} The last {len(supervisor.unsaved)} records could not be stored.".strip()
        return problem
