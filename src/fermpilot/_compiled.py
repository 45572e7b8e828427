"""numba, with a cache that follows edits, wherever one can be written."""

import hashlib
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any, TypeVar, cast

from numba import njit

Function = TypeVar("Function", bound=Callable[..., Any])


def compiled(function: Function, fastmath: bool = False) -> Function:
    """Compile on first call. Division by zero gives inf or NaN, as in NumPy.

    Keep all that a kernel calls in its own folder. numba watches only the kernel's file, and names the cache after
    the function, so the name is made to change with any file of that folder.
    """
    function.__qualname__ += f"_{_digest(Path(function.__code__.co_filename).parent)}"
    try:
        return cast(Function, njit(cache=True, error_model="numpy", fastmath=fastmath)(function))
    except RuntimeError:  # neither the install nor the user's cache folder is writable
        return cast(Function, njit(error_model="numpy", fastmath=fastmath)(function))


@cache
def _digest(folder: Path) -> str:
    return hashlib.sha256(b"".join(path.read_bytes() for path in sorted(folder.glob("*.py")))).hexdigest()[:8]
