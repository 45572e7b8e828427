"""`fermpilot control` from the check to the exit."""

import asyncio
import signal
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import aclosing, contextmanager
from datetime import timedelta

from fermpilot.errors import InputError, require_extra
from fermpilot.reactor.check import Check, check_before_start
from fermpilot.reactor.config.run import Run
from fermpilot.reactor.devices.base import Device
from fermpilot.reactor.history import recorded_run
from fermpilot.reactor.journal.store import Journal, Record
from fermpilot.reactor.loop import LiveLoop, refuse_other_batch

_STOP_SIGNALS = [getattr(signal, name) for name in ("SIGINT", "SIGTERM", "SIGHUP", "SIGBREAK") if hasattr(signal, name)]


def _device(run: Run) -> Device:
    require_extra("opcua", "asyncua")
    from fermpilot.reactor.devices.opcua import OpcUaDevice

    batch = run.settings.batch
    return OpcUaDevice(run.settings.server, batch.inoculated + timedelta(hours=batch.end_h))


async def check(run: Run) -> Check:
    """The check alone. It may run beside a controller."""
    resuming = False
    if run.settings.journal.exists():
        with Journal(run.settings.journal) as journal:
            refuse_other_batch(run, journal)
            resuming = journal.last("reading") is not None
    async with aclosing(_device(run)) as device:
        return await check_before_start(run, device, resuming)


async def control(run: Run, show_check: Callable[[Check], object], show: Callable[[Record], object]) -> str:
    """Start or resume the run, and see it to its end. Returns what could not be done at the exit, or ""."""
    device = _device(run)
    with Journal(run.settings.journal, "own") as journal, ThreadPoolExecutor(max_workers=1) as printer:
        refuse_other_batch(run, journal)
        last, before = journal.last("reading", "stop"), recorded_run(journal)
        if last and last.data.get("complete") and last.time_h >= run.settings.batch.end_h:
            raise InputError(f"The run in {journal.path} is complete. To go on with it, raise batch.end_h.")
        async with aclosing(device):
            result = await check_before_start(run, device, resuming=last is not None)
            if before is not None and _wiring(before) == _wiring(run):
                # A run that has passed its check must get back to its guards, even if a sensor or the link is down.
                result = Check(
                    result.tags, result.notes + [f"{each} It resumes all the same." for each in result.problems]
                )
            show_check(result)
            result.refuse_problems()
            # A terminal that is paused or closed must not hold up the loop.
            loop = LiveLoop(run, device, journal, show=lambda record: printer.submit(show, record))
            with stop_requests() as stop:
                return await loop.run_until(stop)


def _wiring(run: Run) -> object:
    settings = run.settings
    return settings.write, settings.server, settings.pump, settings.tag_map


@contextmanager
def stop_requests() -> Iterator[asyncio.Event]:
    """An event that Ctrl+C, a shutdown or a closed terminal sets."""
    stop, loop = asyncio.Event(), asyncio.get_running_loop()
    numbers = _STOP_SIGNALS if threading.current_thread() is threading.main_thread() else []
    # Under nohup a hang-up is ignored, and must stay so.
    numbers = [number for number in numbers if signal.getsignal(number) != signal.SIG_IGN]
    before = {number: signal.signal(number, lambda *_: loop.call_soon_threadsafe(stop.set)) for number in numbers}
    try:
        yield stop
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)
