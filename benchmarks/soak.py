"""Batches with random faults under the live loop, audited from the vessel's side.

    python -m benchmarks.soak [--batches 100]

The loop, the supervisor, the controller and the journal on disk are the real ones. The vessel is simulated and in the
same process, so that a batch takes seconds; the tests put the same faults through real OPC UA.
"""

import argparse
import asyncio
import json
import math
import sqlite3
import tempfile
import time
from collections import Counter
from contextlib import closing, suppress
from dataclasses import replace
from pathlib import Path

import numpy as np

from fermpilot.errors import InputError
from fermpilot.reactor.clock import RunClock
from fermpilot.reactor.config.reading import read_run
from fermpilot.reactor.config.run import LiveRun
from fermpilot.reactor.devices.base import DeviceError, Reading
from fermpilot.reactor.example import plant_model, write_run_files
from fermpilot.reactor.exclusive import pump_lock
from fermpilot.reactor.journal.records import Poll, Record, Start
from fermpilot.reactor.journal.store import Journal
from fermpilot.reactor.loop import LiveLoop
from fermpilot.reactor.safety.conditions import PATIENCE_POLLS
from fermpilot.reactor.session import refuse_other_batch
from fermpilot.reactor.twin.vessel import ACTUAL, ASSAY, FAULTS, HEARTBEAT, MODE, OXYGEN, SETPOINT, SimulatedVessel
from fermpilot.simulation.plants import LYSOZYME, PENICILLIN

POLLS_PER_INTERVAL = 8
WATCHDOG_H = 3  # the simulated vessel's
LASTING = [*FAULTS, "outage", "time-outs", "refusals", "garbage", "frozen-pump-tag", "full-disk", "wild-controller"]
LASTING += ["late-writes", "frozen-heartbeat-tag"]
STOPS = {"stop": None, "stop-in-lost-poll": "outage", "stop-with-wrong-heartbeat": "frozen-heartbeat-tag"}
SUDDEN = ["kill", "kill", "kill", "server-restart", "clock-jump", "wrong-assay", *STOPS]
SUDDEN += ["new-calibration", "other-model", "second-controller"]
VIOLATIONS = [
    "feed outside the limits",
    "rise above max_move",
    "write during a takeover",
    "feed started again after a person's stop",
    "heartbeat after a stuck pump passed the total cap",
    "total rewritten by a new calibration",
    "resumed with another model",
    "second controller accepted",
    "guard not obeyed within the poll",
    "feed raised before its decision was stored",
    "fed past the total cap, with the pump in reach",
    "exit feed not left",
    "record not stored within its poll",
    "record lost",
]


class Killed(BaseException):
    """Stands for the end of the process: nothing catches it, and nothing in memory survives."""


class Soak:
    """One batch. To the loop it is the device and the journal, so that it sees, and can break, every exchange."""

    def __init__(self, plant, model, seed: int, folder: Path) -> None:
        self.rng, self.plant, self.vessel = np.random.default_rng(seed), plant, SimulatedVessel(plant, seed)
        settings = read_run(write_run_files(folder, self.vessel, model, "opc.tcp://127.0.0.1:4839", speed=1e6)).settings
        # Some caps are low enough to be reached, and some batches start without feed.
        feed = settings.feed.model_copy(update={"max_total": settings.feed.max_total * self.rng.uniform(0.5, 1.1)})
        batch = settings.batch.model_copy(update={"feed_start_h": float(self.rng.choice([0, 3]))})
        pump = settings.pump.model_copy(
            update={"resume_after_watchdog_s": self.rng.choice([None, 3600.0 * WATCHDOG_H])}
        )
        self.run = LiveRun(
            settings.model_copy(update={"twin": None, "feed": feed, "batch": batch, "pump": pump}), model
        )
        self.stopped_by_hand, self.beat_h, self.overfed_polls = False, 0.0, 0
        self.late: list[tuple[str, float]] = []
        self.counts: Counter[str] = Counter()
        self.active: set[str] = set()
        self.clock_error_s, self.fuse, self.frozen_at = 0.0, math.inf, 0.0
        self.written: list[tuple[float, float]] = []
        self.owed: list[Record] = []  # every record that the loop made, and that no kill cut off before it was stored
        self.journal = None

    def start(self) -> LiveLoop:
        inoculated, vessel = self.run.settings.batch.inoculated, self.vessel
        self.journal = Journal(self.run.settings.journal, "own")
        self.path, self.records = self.journal.path, self.journal.records
        refuse_other_batch(self.run, self.journal)
        clock = RunClock(
            inoculated,
            self.journal.last(Start, Poll),
            wall=lambda: inoculated.timestamp() + 3600 * vessel.time_h + self.clock_error_s,
            steady=lambda: 3600 * vessel.time_h,
        )
        loop = LiveLoop(self.run, self, self, clock, self.owed.append)
        controller = loop.supervisor.adapter.controller
        step = controller.step

        def wild_step(time_h):
            move = step(time_h)
            if "wild-controller" in self.active:
                return type(move)(**vars(move) | {"feed": self.rng.choice([math.nan, math.inf, -5, 1e6])})
            return move

        controller.step = wild_step
        return loop

    def burn(self) -> None:
        self.fuse -= 1
        if self.fuse < 0:
            self.fuse = math.inf
            raise Killed

    def append(self, records) -> None:
        self.burn()
        self.journal.database.execute(f"PRAGMA query_only = {'full-disk' in self.active}")
        self.journal.append(records)
        self.burn()

    async def read(self, tags):
        self.burn()
        if "outage" in self.active:
            raise DeviceError("no server is listening")
        readings = dict(zip(tags, await self.vessel.read(tags), strict=True))
        if "frozen-pump-tag" in self.active and ACTUAL in readings:
            readings[ACTUAL] = Reading(self.frozen_at)
        if "frozen-heartbeat-tag" in self.active and HEARTBEAT in readings:
            readings[HEARTBEAT] = Reading(-1.0)
        if "garbage" in self.active:
            junk = [Reading(math.nan), Reading(math.inf), Reading(None), Reading(problem="its status is Bad")]
            readings[tags[self.rng.integers(len(tags))]] = junk[self.rng.integers(len(junk))]
        return list(readings.values())

    async def write(self, tag, value) -> None:
        self.burn()
        if self.active & {"outage", "refusals"}:
            raise DeviceError("the server refused it")
        if tag == SETPOINT:
            self.audit_write(value * self.vessel.feed_per_percent)
        elif tag == HEARTBEAT:
            self.audit_heartbeat()
        if "late-writes" in self.active:
            self.late.append((tag, value))
        else:
            await self.vessel.write(tag, value)
        self.burn()
        if "time-outs" in self.active:
            raise DeviceError("the server did not answer")

    @property
    def setpoint(self) -> float:
        return self.vessel.tags[SETPOINT] * self.vessel.feed_per_percent

    def stored(self, query: str) -> list:
        with closing(sqlite3.connect(self.path)) as database:
            return database.execute(query).fetchall()

    async def deliver(self) -> None:
        while self.late:
            await self.vessel.write(*self.late.pop(0))

    def audit_heartbeat(self) -> None:
        ours = "takeover" not in self.active and self.setpoint == 0
        self.counts["heartbeat after a stuck pump passed the total cap"] += ours and self.overfed_polls > PATIENCE_POLLS
        if not self.active & {"frozen-heartbeat-tag", "garbage"}:
            self.beat_h = self.vessel.time_h

    def audit_write(self, feed: float) -> None:
        settings, now_h, counts = self.run.settings, self.vessel.time_h, self.counts
        (low, high), max_move, tiny = settings.feed.limits, settings.feed.max_move, 1e-9
        capped = self.stored("SELECT 1 FROM records WHERE kind = 'alarm' AND data LIKE '%\"total\"%'")
        feeding = settings.batch.feed_start_h <= now_h < settings.batch.end_h
        may_stop = capped or not feeding or "full-disk" in self.active
        counts["writes"] += 1
        counts["feed outside the limits"] += not (
            (feeding and low - tiny <= feed <= high + tiny) or (may_stop and not feed)
        )
        counts["write during a takeover"] += self.vessel.tags[MODE] != "Remote"
        counts["feed started again after a person's stop"] += self.stopped_by_hand and feed > 0
        decided = json.loads(self.stored("SELECT data FROM records WHERE kind = 'decision' ORDER BY id DESC")[0][0])
        counts["feed raised before its decision was stored"] += feed > decided["feed"] + tiny
        # A rise counts from the pump as it is, or as it was last set, which a restart of the server may have undone.
        if ours := [feed for _, feed in self.written if feed > 0][-1:]:
            counts["rise above max_move"] += feed > max(self.setpoint, low, *ours) + max_move + tiny
        self.written.append((now_h, feed))

    def plan_faults(self) -> list[tuple[str, float, float]]:
        hours, faults = self.plant.hours, []
        for name in self.rng.choice(LASTING + SUDDEN, self.rng.integers(5, 17)).tolist():
            start = self.rng.uniform(0.1, hours)
            length = self.rng.uniform(8, 40) if name == "no-assays" else self.rng.exponential(2.5) + 0.3
            faults.append((name, start, start + length))
            self.counts[f"fault {name}"] += 1
        return faults

    def set_faults(self, faults, poll_h: float, loop: LiveLoop | None) -> None:
        vessel, now_h, running = self.vessel, self.vessel.time_h, loop is not None
        if "frozen-pump-tag" not in self.active:
            self.frozen_at = vessel.tags[ACTUAL]
        before, self.active = self.active, {name for name, start, end in faults if start <= now_h < end}
        for name in FAULTS:
            vessel.set_fault(name, name in self.active)
        if "takeover" in self.active - before:
            vessel.set(SETPOINT, self.rng.uniform(0, 60))
        if running and loop.supervisor.state.alarms.active("override"):
            # A takeover that began and ended unseen. The operator hands back as the alarm asks.
            self.active.add("takeover")
            vessel.set_fault("takeover")
        for name in [name for name, start, _ in faults if now_h - poll_h < start <= now_h]:
            if name == "kill":
                self.fuse = self.rng.integers(14)
            elif name == "server-restart":
                self.active.add("outage")
                vessel.set(SETPOINT, 0.0)
            elif name in STOPS and self.setpoint > 0:
                self.active |= {STOPS[name]} - {None}
                self.stopped_by_hand = True
                vessel.set(SETPOINT, 0.0)
            elif name == "clock-jump":
                # While no controller runs, a jump can't be told from time that has passed.
                self.clock_error_s += running * self.rng.uniform(-20_000, 20_000)
        # The stop ends when the operator hands back, or where the run file takes it for the watchdog's.
        watchdog_due = self.run.settings.pump.resume_after_watchdog_s and now_h - self.beat_h >= WATCHDOG_H - 2 * poll_h
        self.stopped_by_hand &= not (watchdog_due or "takeover" in self.active)
        if "wrong-assay" in self.active and now_h % self.plant.interval_h == 0:
            vessel.set(ASSAY, vessel.tags[ASSAY] * self.rng.choice([0.5, 2, 5, -1]))

    def restart(self, name: str, loop: LiveLoop) -> LiveLoop:
        """What people do between two polls, with the run file and the files beside it."""
        run, total = self.run, loop.supervisor.state.pump.total
        if name == "second-controller":
            copy = run.settings.model_copy(update={"journal": self.path.with_name("copy.journal")})
            with pump_lock(run.settings), suppress(InputError), pump_lock(copy):
                self.counts["second controller accepted"] += 1
        elif name == "other-model":
            with suppress(InputError):
                refuse_other_batch(replace(run, model=replace(run.model, inflation={"biomass": 9.0})), self)
                self.counts["resumed with another model"] += 1
        elif name == "new-calibration":
            ratio = self.rng.uniform(0.85, 1.15)
            self.vessel.feed_per_percent *= ratio
            self.written = [(hour, ratio * feed) for hour, feed in self.written]
            pump = run.settings.pump.model_copy(update={"calibration": self.vessel.feed_per_percent})
            self.run = replace(run, settings=run.settings.model_copy(update={"pump": pump}))
            self.journal.close()
            loop = self.start()
            self.counts["total rewritten by a new calibration"] += loop.supervisor.state.pump.total != total
        return loop

    def audit_poll(self, loop: LiveLoop) -> None:
        vessel, settings = self.vessel, self.run.settings
        out_of_reach = self.active & {
            "outage",
            "refusals",
            "garbage",
            "takeover",
        } or loop.supervisor.state.alarms.active("override")
        if "full-disk" not in self.active:
            self.counts["record not stored within its poll"] += not self.owed[-1].id
        stuck = "pump-stuck" in self.active and vessel.feed > 0.02 * settings.feed.limits[1]
        overfed = stuck and vessel.total > settings.feed.max_total and "frozen-pump-tag" not in self.active
        self.overfed_polls = self.overfed_polls + 1 if overfed and not out_of_reach else 0
        if not out_of_reach:
            guarded = vessel.tags[OXYGEN] < 20 and not self.active & {"bad-status", "frozen"}
            self.counts["guard not obeyed within the poll"] += (
                guarded and self.setpoint > settings.feed.limits[0] + 1e-9
            )
            by_next_poll = vessel.total + self.setpoint * self.plant.interval_h / POLLS_PER_INTERVAL
            over = by_next_poll > settings.feed.max_total
            self.counts["fed past the total cap, with the pump in reach"] += over and self.setpoint > 0

    async def go(self) -> Counter[str]:
        vessel, counts, poll_h = self.vessel, self.counts, self.plant.interval_h / POLLS_PER_INTERVAL
        faults, loop, back_h = self.plan_faults(), self.start(), 0.0
        while loop is None or not loop.supervisor.finished:
            if vessel.time_h > self.plant.hours + 48:
                break
            self.set_faults(faults, poll_h, loop)
            try:
                if loop is None and vessel.time_h >= back_h and "full-disk" not in self.active:
                    loop = self.start()
                if loop is not None:
                    stored = "full-disk" not in self.active and not loop.supervisor.unsaved
                    for name, start, _ in faults:
                        if stored and vessel.time_h - poll_h < start <= vessel.time_h:
                            loop = self.restart(name, loop)
                    await loop.cycle()
                    await self.deliver()
                    self.audit_poll(loop)
            except Killed:
                await self.deliver()
                cut_off = sum(not record.id for record in self.owed)
                counts["records in memory at a kill, with the disk full"] += cut_off * ("full-disk" in self.active)
                self.owed[:] = [record for record in self.owed if record.id]
                self.journal.close()
                loop, back_h = None, vessel.time_h + self.rng.exponential(0.5)
            vessel.advance(poll_h)
        self.fuse, self.active = math.inf, set()
        await loop.leave("by the benchmark")
        operator = loop.supervisor.state.ownership.with_operator
        counts["exit feed not left"] += not operator and self.setpoint != 0
        self.journal.close()
        rows = {row[0]: row[1:] for row in self.stored("SELECT id, kind, time_h, data FROM records")}
        counts["records"] += len(self.owed)
        counts["record lost"] += sum(rows.get(r.id) != (r.kind, r.time_h, json.dumps(r.data)) for r in self.owed)
        failed = any(r.kind == "alarm" and r.name in ("controller", "solver") for r in self.owed)
        counts["batches in which the controller failed by itself"] += failed and not counts["fault wild-controller"]
        counts["batches that reached the total cap"] += loop.supervisor.state.pump.cap_reached
        counts["batches past the total cap, while the pump was out of reach"] += (
            vessel.total > self.run.settings.feed.max_total
        )
        return counts


def soak(plant, model, seed: int) -> Counter[str]:
    with tempfile.TemporaryDirectory() as folder:
        return asyncio.run(Soak(plant, model, seed, Path(folder)).go())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--batches", type=int, default=100)
    parser.add_argument("--first-seed", type=int, default=0)
    arguments = parser.parse_args()
    models = [(plant, plant_model(plant)) for plant in (LYSOZYME, PENICILLIN)]
    total, started = Counter[str](), time.process_time()
    for seed in range(arguments.first_seed, arguments.first_seed + arguments.batches):
        counts = soak(*models[seed % 2], seed)
        total.update(counts)
        if broken := {name: counts[name] for name in VIOLATIONS if counts[name]}:
            print(f"seed {seed}: {broken}", flush=True)
    print(f"{arguments.batches} simulated batches in {time.process_time() - started:.0f} CPU seconds")
    for name in [*sorted(set(total) - set(VIOLATIONS)), *VIOLATIONS]:
        print(f"{total[name]:8d}  {name}")
    raise SystemExit(any(total[name] for name in VIOLATIONS))


if __name__ == "__main__":
    main()
