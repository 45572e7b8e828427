"""The live loop: read, decide, store, and only then write."""

import asyncio
from collections.abc import Callable
from contextlib import suppress

from fermpilot import __version__
from fermpilot.errors import InputError
from fermpilot.reactor.clock import RunClock
from fermpilot.reactor.config.run import Run
from fermpilot.reactor.devices.base import Device, DeviceError, Reading
from fermpilot.reactor.history import recorded_run
from fermpilot.reactor.journal.store import Journal, JournalError, Record
from fermpilot.reactor.notifier import Notifier
from fermpilot.reactor.safety.supervisor import Supervisor

_EXIT_TRIES = 3
_HEARTBEATS = 100  # so that the count fits a tag of any type


async def read_tags(run: Run, device: Device) -> dict[str, Reading]:
    tags = run.settings.tag_map
    return dict(zip(tags, await device.read(list(tags.values())), strict=True))


def refuse_other_batch(run: Run, journal: Journal) -> None:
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
        if was and now and was != now:
            raise InputError(f"{journal.path} has the {name} in {was}, which can't change to {now} within a batch.")


class LiveLoop:
    """Making one replays the journal. `show` is called with each new record."""

    def __init__(
        self,
        run: Run,
        device: Device,
        journal: Journal,
        clock: RunClock | None = None,
        show: Callable[[Record], object] = lambda record: None,
    ) -> None:
        refuse_other_batch(run, journal)
        self.run, self.device, self.journal, self._show = run, device, journal, show
        self.supervisor, self._seen = Supervisor(run), 0
        for record in journal.records():
            self.supervisor.replay(record)
            self._seen = record.id
        self.notifier = Notifier(run)
        self.clock = clock or RunClock(run.settings.batch.inoculated, journal.last("start", "reading"))
        self._polls = 0
        self._beat_sent: int | None = None
        before = recorded_run(journal)
        changed = before is None or before.to_dict() != run.to_dict()
        start = {"fermpilot": __version__, **({"run": run.to_dict()} if changed else {})}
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
            await self._act(readings)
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

    async def _act(self, readings: dict[str, Reading]) -> None:
        supervisor, tags = self.supervisor, self.run.settings.tags
        pump = supervisor.state.pump
        if (feed := supervisor.order()) is not None:
            await self._write(
                "pump.setpoint", pump.to_tag(feed), lambda back: pump.same(pump.to_feed(back), feed), feed
            )
        ringing = bool(supervisor.state.alarms.standing)
        if tags.alarm and readings["tags.alarm"].value != ringing:
            await self._write("tags.alarm", int(ringing), lambda back: back == ringing)
        elif tags.alarm:
            supervisor.fault("write tags.alarm", "")
        # If the feed can't be set, the guards are powerless, and the vessel's own watchdog should take over.
        if tags.heartbeat and not supervisor.state.alarms.active("write pump.setpoint"):
            await self._beat(tags.heartbeat, readings["tags.heartbeat"].value)
        else:
            self._beat_sent = None

    async def _beat(self, tag: str, shown: object) -> None:
        """The next poll reads it back, since a gateway may take a second to show what was written."""
        sent, error = self._beat_sent, ""
        if sent is not None and shown != (sent % 2 if isinstance(shown, bool) else sent):
            error = f"it reads back as {shown}, not {sent}"
        self._polls += 1
        self._beat_sent = beat = self._polls % _HEARTBEATS
        try:
            await self.device.write(tag, beat)
        except DeviceError as failure:
            self._beat_sent, error = None, str(failure)
        self.supervisor.wrote("tags.heartbeat", beat, error)

    async def _write(self, key: str, value: float, agrees: Callable[[float], bool], feed: float | None = None) -> None:
        tag, error = self.run.settings.tag_map[key], ""
        try:
            await self.device.write(tag, value)
            (back,) = await self.device.read([tag])
            if back.problem or not isinstance(back.value, float | bool):
                error = f"it can't be read back ({back.problem or back.value})"
            elif not agrees(back.value):
                error = f"it reads back as {back.value:g}, not {value:g}"
        except DeviceError as failure:
            error = str(failure)
        self.supervisor.wrote(key, value, error, **({} if feed is None else {"feed": feed}))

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
            for _ in range(_EXIT_TRIES):
                if early or not supervisor.finished:
                    await self.cycle()
                if supervisor.finished:
                    break
                await asyncio.sleep(min(self.run.settings.server.poll_s, 2))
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
