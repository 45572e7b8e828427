"""Checks on the numbers that users give, and the one quantile behind every interval."""

from numbers import Real

from fermpilot.errors import InputError

LARGEST_NUMBER = 1e30
Z_95 = 1.959964


def finite(value: object, what: str) -> float:
    """`value` as a float, or an InputError that calls it `what`."""
    if value is None:
        raise InputError(f"{what} is missing.")
    if isinstance(value, bool) or not isinstance(value, (float, Real)):
        raise InputError(f"{what} must be a number, not {value!r}.")
    if not abs(value if isinstance(value, int) else float(value)) <= LARGEST_NUMBER:
        raise InputError(f"{what} must be a finite number between -1e30 and 1e30, not {value!r}.")
    return float(value)


def positive(value: object, what: str) -> float:
    number = finite(value, what)
    if number <= 0:
        raise InputError(f"{what} must be above 0, not {value!r}.")
    return number


def non_negative(value: object, what: str) -> float:
    number = finite(value, what)
    if number < 0:
        raise InputError(f"{what} must be 0 or more, not {value!r}.")
    return number


def whole(value: object, what: str, low: int, high: int) -> int:
    number = finite(value, what)
    if not number.is_integer() or not low <= number <= high:
        raise InputError(f"{what} must be a whole number from {low} to {high}, not {value!r}.")
    return int(number)
