"""Former home of `tables.schedule`, until its importers have moved."""

from fermpilot._numbers import non_negative
from fermpilot._numbers import positive as above_zero
from fermpilot.tables.schedule import Schedule, Schedules, read_schedules, write_schedules

__all__ = ["Schedule", "Schedules", "amount", "read_schedules", "write_schedules"]


def amount(value: object, name: str, *, positive: bool = False) -> float:
    return above_zero(value, name) if positive else non_negative(value, name)
