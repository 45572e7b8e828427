"""What the live loop needs of a fermenter. Another protocol than OPC UA implements `Device`."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

Value = float | bool | str


class DeviceError(Exception):
    """The fermenter did not answer, or refused. The message says why, and the next call tries afresh."""


@dataclass(frozen=True)
class Reading:
    value: Value | None = None
    problem: str = ""  # why the fermenter itself does not vouch for the value
    age_h: float = 0.0  # since the value was measured, where the fermenter says so
    off_scale: bool = False  # the problem is only that the value lies beyond what the sensor can measure


@dataclass(frozen=True)
class Access:
    writable: bool
    whole_numbers: bool = False


class Device(Protocol):
    async def read(self, tags: Sequence[str]) -> list[Reading]: ...

    async def write(self, tag: str, value: float) -> None:
        """Set an absolute value. A true-or-false tag is true for odd numbers."""

    async def access(self, tag: str) -> Access: ...

    async def aclose(self) -> None: ...
