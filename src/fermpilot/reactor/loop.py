"""The live loop: read, decide, store, and only then write."""

import asyncio
from collections.abc import Callable
from contextlib import suppress

from fermpilot import __version__
from fermpilot.errors import InputError
from fermpilot.reactor.clock import RunClock
from fermpilot.reactor.config.run import LiveRun
from fermpilot.reactor.devices.base import Device, DeviceError, Reading
from fermpilot.reactor.history import recorded_run
from fermpilot.reactor.journal.store import Journal, JournalError, Record
from fermpilot.reactor.notifier import Notifier
from fermpilot.reactor.safety.supervisor import Supervisor
from fermpilot.reactor.writer import TagWriter
from fermpilot.tables.units import same_unit

_EXIT_TRIES = 3


async def read_tags(run: LiveRun, device: Device) -> dict[str, Reading]:
    tags = run.settings.tag_map
    return dict(zip(tags, await device.read(list(tags.values())), strict=True))


def refuse_other_batch(run: LiveRun, journal: Journal, new_model: bool = False) -> None:
    """`new_model` is the user's word that the batch may go on with another model."""
    if (before := recorded_run(journal)) is None:
        return
    old, new = before.settings, run.settings
    if old.batch.inoculated != new.batch.inoculated or (old.twin is None) != (new.twin is None):
        raise InputError(
            f"{journal.path} belongs to the {'simulated ' if old.twin else ''}batch inoculated at "
            f"{old.batch.inoculated:%Y-%m-%d %H:%M %z}. Another batch needs another journal: "
            "copy the run file to another name, or change its key journal."
        )
    # The records are bare numbers, which would be misread in other units.
    units = [("feed", before.feed_unit, run.feed_unit), ("biomass", before.biomass_unit, run.biomass_unit)]
    if old.pump.actual != new.pump.actual:
        units.append(("pump", old.pump.unit, new.pump.unit))
    for name, was, now in units:
        if not same_unit(was, now):
            raise InputError(f"{journal.path} has the {name} in {was}, which can't change to {now} within a batch.")
    if not (new_model or run.has_model_of(before)):
        raise InputError(
            f"{new.model} is not the model with which the run in {journal.path} was last started. Put that one back "
            "(a replaced model is kept in the folder earlier), or repeat the command with --new-model."
        )


class LiveLoop:
    """Making one replays the journal. `show` is called with each new record."""

    def __init__(
        self,
        run: LiveRun,
        device: Device,
        journal: Journal,
        clock: RunClock | None = None,
        show: Callable[[Record], object] = lambda record: None,
        new_model: bool = False,
    ) -> None:
        refuse_other_batch(run, journal, new_model)
        self.run, self.device, self.journal, self._show = run, device, journal, show
        self.supervisor, self._seen = Supervisor(run), 0
        for record in journal.records():
            self.supervisor.replay(record)
            self._seen = record.id
        self.notifier = Notifier(run)
        self.clock = clock or RunClock(run.settings.batch.inoculated, journal.last("start", "reading"))
        self._writer = TagWriter(self.supervisor, self.clock)
        before = recorded_run(journal)
        changed = before is None or before.to_dict() != run.to_dict()
        start: dict[str, object] = {"fermpilot": __version__, **({"run": run.to_dict()} if changed else {})}
        if before is not None and not run.has_model_of(before):
            start["new_model"] = True
        self.supervisor.note("start", start, self._hours({}))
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
            for record in self.journal.records("assay", "retraction", "acknowledgement", after=self._seen):
                self._seen = record.id
                if record.data.get("source") != "tag":
                    self.supervisor.absorb(record)
                    self._show(record)

    def _save(self, problem: str = "") -> str:
        """Records that can't be stored wait in memory. After a `problem`, the disk is not tried again in this cycle."""
        supervisor = self.supervisor
        self._stamp()
        if supervisor.unsaved and not problem:
            try:
                self.journal.append(supervisor.unsaved)
                supervisor.saved()
            except JournalError as error:
                problem = str(error)
                supervisor.fault("journal", f"{problem} The feed is held, and the records wait in memory.")
        return problem

    def _stamp(self) -> None:
        for record in self.supervisor.unsaved:
            if not record.clock:
                record.clock = self.clock.wall()
                self._show(record)

    def _notify(self) -> None:
        supervisor = self.supervisor
        self._note_notifications()
        self.notifier.send(supervisor.time_h, list(supervisor.state.alarms.standing.values()))

    def _note_notifications(self) -> None:
        for name, error in self.notifier.outcomes(self.supervisor.time_h).items():
            self.supervisor.note("notification", {"name": name, "error": error})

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
            tries, due_h = 1, self.clock.hours() + self.run.settings.server.timeout_s / 3600
            while not supervisor.finished:
                on_its_way = self._writer.awaits_setpoint and self.clock.hours() < due_h
                if tries >= _EXIT_TRIES and not on_its_way:
                    break
                await asyncio.sleep(min(self.run.settings.server.poll_s, 1))
                await self.cycle()
                tries += 1
        finally:
            problem = "" if supervisor.finished else "The exit feed could not be set. Set the pump by hand."
            supervisor.fault("exit", problem)
            supervisor.watch()
            self._notify()
            await asyncio.to_thread(self.notifier.finish)
            self._note_notifications()
            supervisor.note("stop", {"complete": not early and not problem})
            if self._save():
                problem = f"{problem} The last {len(supervisor.unsaved)} records could not be stored.".strip()
        return problem
