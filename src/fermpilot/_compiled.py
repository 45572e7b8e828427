"""numba, with its cache wherever one can be written."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

from numba import njit

Function = TypeVar("Function", bound=Callable[..., Any])


def compiled(function: Function, fastmath: bool = False) -> Function:
    """Compile on first call. Division by zero gives inf or NaN, as in NumPy."""
    try:
        return cast(Function, njit(cache=True, error_model="numpy", fastmath=fastmath)(function))
    except RuntimeError:  # neither the install nor the user's cache folder is writable
        return cast(Function, njit(error_model="numpy", fastmath=fastmath)(function))
