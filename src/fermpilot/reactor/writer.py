"""Writes to the vessel's tags. A server may show a write late (OPC 10000-4, 5.10.4), so each has until the time-out."""

import math
from contextlib import suppress

from fermpilot.reactor.clock import RunClock
from fermpilot.reactor.devices.base import Device, DeviceError, Reading, Value
from fermpilot.reactor.safety.supervisor import Supervisor

_SETPOINT, _HEARTBEAT, _ALARM = "pump.setpoint", "tags.heartbeat", "tags.alarm"
_HEARTBEATS = 100  # so that the count fits a tag of any type


class TagWriter:
    """It never waits: later polls show whether a write has arrived, and the guards go on meanwhile."""

    def __init__(self, supervisor: Supervisor, clock: RunClock) -> None:
        self._supervisor, self._clock = supervisor, clock
        self._settings, self._pump = supervisor.settings, supervisor.state.pump
        self._sent: dict[str, float] = {}  # the last value that the server accepted
        self._due_h: dict[str, float] = {}  # for those that have not shown yet
        self._beat = 0

    @property
    def awaits_setpoint(self) -> bool:
        return _SETPOINT in self._due_h

    async def act(self, device: Device, readings: dict[str, Reading]) -> None:
        supervisor, tags = self._supervisor, self._settings.tags
        for key in (_SETPOINT, _HEARTBEAT, _ALARM):
            if key in self._sent:
                self._follow_up(key, readings[key].value)
        if (feed := supervisor.order()) is not None:
            await self._set(device, _SETPOINT, self._pump.to_tag(feed), readings, feed=feed)
        if tags.alarm:
            await self._set(device, _ALARM, int(bool(supervisor.state.alarms.standing)), readings)
        if tags.heartbeat and not supervisor.needs_watchdog and _HEARTBEAT not in self._due_h:
            self._beat = (self._beat + 1) % _HEARTBEATS
            await self._set(device, _HEARTBEAT, self._beat, readings)

    def _shows(self, key: str, shown: Value | None) -> bool:
        sent = self._sent[key]
        if isinstance(shown, bool):
            return shown == sent % 2
        if key == _SETPOINT and isinstance(shown, float):
            return self._pump.same_setpoint(shown, sent)
        return shown == sent

    def _follow_up(self, key: str, shown: Value | None) -> None:
        if self._shows(key, shown):
            self._due_h.pop(key, None)
            self._supervisor.write_arrived(key, self._sent[key])
        elif key in self._due_h and self._clock.hours() >= self._due_h[key]:
            del self._due_h[key]
            sent = self._sent.pop(key)
            self._supervisor.wrote(key, sent, f"it reads back as {shown}, not {sent:g}")

    async def _set(
        self, device: Device, key: str, value: float, readings: dict[str, Reading], **details: float | None
    ) -> None:
        if self._sent.get(key) == value and (key in self._due_h or self._shows(key, readings[key].value)):
            return
        tag, shown = self._settings.tag_map[key], None
        self._sent.pop(key, None)
        self._due_h.pop(key, None)
        try:
            await device.write(tag, value)
        except DeviceError as failure:
            self._supervisor.wrote(key, value, str(failure), **details)
            return
        self._sent[key], self._due_h[key] = value, self._clock.hours() + self._settings.server.timeout_s / 3600
        if key == _SETPOINT:
            with suppress(DeviceError):
                (back,) = await device.read([tag])
                shown = back.value if isinstance(back.value, float) and math.isfinite(back.value) else None
            details["shown"] = shown
        self._supervisor.wrote(key, value, "", **details)
        self._follow_up(key, shown)
