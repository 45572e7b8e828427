"""numba, with a cache that follows edits, wherever one can be written."""

import hashlib
import re
import sys
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any, TypeVar, cast

from numba import njit

Function = TypeVar("Function", bound=Callable[..., Any])


def compiled(function: Function, fastmath: bool = False) -> Function:
    """Compile on first call. Division by zero gives inf or NaN, as in NumPy.

    numba watches only the kernel's own file, and names the cache after the function. So the name is made to change
    with any file of the package that the kernel's module imports.
    """
    function.__qualname__ += f"_{_digest(function.__module__)}"
    try:
        return cast(Function, njit(cache=True, error_model="numpy", fastmath=fastmath)(function))
    except RuntimeError:  # neither the install nor the user's cache folder is writable
        return cast(Function, njit(error_model="numpy", fastmath=fastmath)(function))


def inlined(function: Function) -> Function:
    """For what only kernels call: it is compiled into them, and needs no wrapper or cache of its own."""
    return cast(Function, njit(error_model="numpy", forceinline=True, no_cpython_wrapper=True)(function))


@cache
def _digest(module: str) -> str:
    source, package = Path(sys.modules[module].__file__ or "").read_bytes(), module.partition(".")[0]
    imports = re.findall(rf"(?m)^from ({package}[\w.]*) import (\w*)", source.decode())
    names = sorted({name for parent, child in imports for name in (parent, f"{parent}.{child}") if name in sys.modules})
    return hashlib.sha256(source + "".join(map(_digest, names)).encode()).hexdigest()[:8]
