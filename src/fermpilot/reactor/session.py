"""`fermpilot control` from the check to the exit."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import aclosing
from datetime import timedelta
from urllib.parse import urlsplit

from fermpilot.errors import InputError, require_extra
from fermpilot.reactor.check import Check, check_before_start
from fermpilot.reactor.config.run import LiveRun
from fermpilot.reactor.devices.base import Device
from fermpilot.reactor.exclusive import pump_lock, refuse_other_heartbeat
from fermpilot.reactor.history import recorded_run
from fermpilot.reactor.journal.records import Poll, Record, Stop
from fermpilot.reactor.journal.store import Journal, refuse_share
from fermpilot.reactor.loop import LiveLoop
from fermpilot.reactor.stopping import stop_requests
from fermpilot.tables.units import same_unit


def _opc_ua(run: LiveRun) -> Device:
    require_extra("opcua", "asyncua")
    from fermpilot.reactor.devices.opcua import OpcUaDevice

    batch = run.settings.batch
    return OpcUaDevice(run.settings.server, batch.inoculated + timedelta(hours=batch.end_h))


_DEVICES = {"opc.tcp": _opc_ua}  # by the scheme of server.url


def _device(run: LiveRun) -> Device:
    return _DEVICES[urlsplit(run.settings.server.url).scheme](run)


async def check(run: LiveRun, new_model: bool = False) -> Check:
    """The check alone. It may run beside a controller."""
    refuse_share(run.settings.journal.resolve())
    resuming = False
    if run.settings.journal.exists():
        with Journal(run.settings.journal) as journal:
            refuse_other_batch(run, journal, new_model)
            resuming = journal.last(Poll) is not None
    async with aclosing(_device(run)) as device:
        return await check_before_start(run, device, resuming)


async def control(
    run: LiveRun, show_check: Callable[[Check], object], show: Callable[[Record], object], new_model: bool = False
) -> str:
    """Start or resume the run, and see it to its end. Returns what could not be done at the exit, or ""."""
    device = _device(run)
    with pump_lock(run.settings), Journal(run.settings.journal, "own") as journal, ThreadPoolExecutor(1) as printer:
        refuse_other_batch(run, journal, new_model)
        last, before = journal.last(Poll, Stop), recorded_run(journal)
        if isinstance(last, Stop) and last.complete and last.time_h >= run.settings.batch.end_h:
            raise InputError(f"The run in {journal.path} is complete. To go on with it, raise batch.end_h.")
        async with aclosing(device):
            result = await check_before_start(run, device, resuming=last is not None)
            if before is not None and _wiring(before) == _wiring(run):
                # A run that has passed its check must get back to its guards, even if a sensor or the link is down.
                result.notes += [f"{each} It resumes all the same." for each in result.problems]
                result.problems = []
            show_check(result)
            result.refuse_problems()
            await refuse_other_heartbeat(run.settings, device)
            # A terminal that is paused or closed must not hold up the loop.
            loop = LiveLoop(run, device, journal, show=lambda record: printer.submit(show, record))
            with stop_requests() as stop:
                return await loop.run_until(stop)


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


def _wiring(run: LiveRun) -> object:
    settings = run.settings
    return settings.write, settings.server, settings.pump, settings.tag_map
