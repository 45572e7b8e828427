"""One controller to a pump, whichever run file and journal each may have."""

import asyncio
import hashlib
import tempfile
from contextlib import AbstractContextManager, closing, nullcontext, suppress
from pathlib import Path
from urllib.parse import urlsplit

from fermpilot.errors import InputError
from fermpilot.reactor.config.run_file import RunFile
from fermpilot.reactor.devices.base import Device, DeviceError
from fermpilot.reactor.locks import take_lock

_LISTEN_POLLS = 1.5
_LISTEN_S = (0.5, 30.0)  # at least, and at most


def pump_lock(settings: RunFile) -> AbstractContextManager[object]:
    """Refuses a second controller of this user on this computer, even while the link is down."""
    if not settings.write:
        return nullcontext()
    server, address = settings.server, urlsplit(settings.server.url)
    pump = ("localhost" if server.on_loopback else address.hostname, address.port, settings.pump.setpoint)
    name = hashlib.sha256(repr((Path.home(), pump)).encode()).hexdigest()[:16]
    path = Path(tempfile.gettempdir(), f"fermpilot-pump-{name}.lock")
    return closing(take_lock(path, f"the pump {settings.pump.setpoint} at {server.url}"))


async def refuse_other_heartbeat(settings: RunFile, device: Device) -> None:
    """Finds one that the lock can't: on another computer, of another user, or with the address spelled otherwise."""
    if not (settings.write and (tag := settings.tags.heartbeat)):
        return
    shortest_s, longest_s = _LISTEN_S
    pause_s = min(max(_LISTEN_POLLS * settings.server.poll_s, shortest_s), longest_s) / 3
    beats = set()
    with suppress(DeviceError):  # a run resumes even if the link is down
        for wait_s in (0, pause_s, pause_s, pause_s):  # a true-or-false heartbeat is back after two polls
            await asyncio.sleep(wait_s)
            (beat,) = await device.read([tag])
            beats.add(beat.value)
    if len(beats - {None}) > 1:
        raise InputError(
            f"Another controller is running on {settings.server.url}: the heartbeat {tag} is changing. "
            "Stop that one first."
        )
