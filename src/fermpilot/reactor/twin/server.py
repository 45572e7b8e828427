"""A simulated fermenter served over OPC UA, on this computer only."""

import asyncio
import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from datetime import UTC
from typing import Any

from asyncua import Node, Server, ua
from asyncua.common.callback import CallbackType

from fermpilot.errors import InputError
from fermpilot.reactor.devices.opcua import silence_library
from fermpilot.reactor.twin.vessel import ALARM, CLOCK, DRAWN, HEARTBEAT, MODE, WRITABLE, SimulatedVessel

# As on a PLC, most are single precision.
_TYPES = {
    MODE: ua.VariantType.String,
    ALARM: ua.VariantType.Boolean,
    HEARTBEAT: ua.VariantType.Int16,
    CLOCK: ua.VariantType.Double,
    DRAWN: ua.VariantType.Double,
}
_TICK_S = 0.02
_STEPS_PER_INTERVAL = 20
# A check reads the clock once, and must not start the batch.
_READS_TO_START = 3
_READS_WITHIN_S = 5


class TwinServer:
    def __init__(self, vessel: SimulatedVessel, server: Server | None = None) -> None:
        silence_library()
        self.vessel, self.server = vessel, server or Server()
        self.nodes: dict[str, Node] = {}
        self.url = ""
        self._clock_reads: list[float] = []
        self._polled = asyncio.Event()

    async def build(self) -> None:
        server = self.server
        await server.init()
        server.set_server_name("fermpilot twin (simulated)")
        server.set_security_policy([ua.SecurityPolicyType.NoSecurity])
        namespace = await server.register_namespace("urn:fermpilot:twin")
        folder = await server.nodes.objects.add_folder(namespace, "Simulated fermenter")
        for tag in self.vessel.tags:
            node_id = ua.NodeId.from_string(tag)
            name = ua.QualifiedName(str(node_id.Identifier), namespace)
            self.nodes[tag] = await folder.add_variable(node_id, name, self._variant(tag))
            await self.nodes[tag].set_writable(tag in WRITABLE)
        server.subscribe_server_callback(CallbackType.PreRead, self._before_read)
        server.subscribe_server_callback(CallbackType.PostWrite, self._after_write)

    async def listen(self, port: int = 0) -> None:
        """Port 0 is any free one."""
        self.server.set_endpoint(f"opc.tcp://127.0.0.1:{port}")
        try:
            await self.server.start()
        except OSError as error:
            raise InputError(f"Can't serve on port {port}: {error.strerror}. Choose another port.") from None
        assert self.server.bserver is not None
        self.url = f"opc.tcp://127.0.0.1:{self.server.bserver.port}"

    def _variant(self, tag: str) -> ua.Variant:
        value = self.vessel.tags[tag]
        return ua.Variant(int(value) if tag == HEARTBEAT else value, _TYPES.get(tag, ua.VariantType.Float))

    async def publish(self) -> None:
        for tag, node in self.nodes.items():
            status = ua.StatusCode("BadSensorFailure" if self.vessel.is_bad(tag) else "Good")
            value = ua.DataValue(self._variant(tag), status, ua.DateTime.now(UTC))
            await self.server.write_attribute_value(node.nodeid, value)

    async def _before_read(self, event: Any, _: object) -> None:
        if event.is_external:
            await self.publish()
            if any(item.NodeId == self.nodes[CLOCK].nodeid for item in event.request_params.NodesToRead):
                now = time.monotonic()
                self._clock_reads = [*(then for then in self._clock_reads if now - then < _READS_WITHIN_S), now]
                if len(self._clock_reads) >= _READS_TO_START:
                    self._polled.set()

    def _after_write(self, event: Any, _: object) -> None:
        for item, status in zip(event.request_params.NodesToWrite, event.response_params, strict=True):
            if event.is_external and status.is_good() and (tag := item.NodeId.to_string()) in WRITABLE:
                self.vessel.set(tag, item.Value.Value.Value)

    async def grow(self, speed: float, faults: Mapping[str, float], show: Callable[[str], object]) -> None:
        """Wait for a controller, then run the batch at `speed` times real time. `faults` gives the hour of each."""
        vessel, waiting = self.vessel, dict(faults)
        await self._polled.wait()
        show("A controller is polling: the simulated batch is inoculated.")
        started, longest_h = time.monotonic(), vessel.plant.interval_h / _STEPS_PER_INTERVAL
        while vessel.time_h < vessel.plant.hours:
            await asyncio.sleep(_TICK_S)
            due_h = min((time.monotonic() - started) * speed / 3600, vessel.plant.hours)
            while (behind_h := due_h - vessel.time_h) > 1e-9:
                for name in [name for name, hour in waiting.items() if hour <= vessel.time_h]:
                    vessel.set_fault(name)
                    show(f"{waiting.pop(name):g} h: the fault {name} begins.")
                vessel.advance(min(behind_h, longest_h))
            await self.publish()
        show(
            f"The simulated batch has ended with {vessel.culture.state[0]:.1f} {vessel.plant.biomass_unit} of biomass."
        )

    async def serve(
        self, stop: asyncio.Event, speed: float, faults: Mapping[str, float], show: Callable[[str], object]
    ) -> None:
        growing = asyncio.create_task(self.grow(speed, faults, show))
        try:
            await stop.wait()
        finally:
            growing.cancel()
            with suppress(asyncio.CancelledError):
                await growing
            await self.server.stop()
