"""What the saved files hold now. Pages ask several times a second, so the answers are cached."""

import hashlib
import json
import time
from collections.abc import Callable, Mapping
from functools import lru_cache
from pathlib import Path
from typing import Any, TypeVar, cast

from fermpilot.errors import InputError
from fermpilot.tables.files import write_atomically

Value = TypeVar("Value")

_STAMP_RESOLUTION_S = 2  # FAT's, which is the coarsest


def content(path: Path) -> bytes | None:
    return _held(path)[0]


def version(*paths: Path) -> tuple[str, ...]:
    """A digest of each file's content, so that undoing a change brings back the earlier version."""
    return tuple(_held(path)[1] for path in paths)


def digest(held: bytes) -> str:
    return hashlib.sha256(held).hexdigest()[:16]


def _held(path: Path) -> tuple[bytes | None, str]:
    """A file is read again unless its time stamp proves that it is the same."""
    try:
        state = path.stat()
        read = _read if abs(time.time() - state.st_mtime) < _STAMP_RESOLUTION_S else _read_once
        return read(path, (state.st_ino, state.st_mtime_ns, state.st_size))
    except FileNotFoundError:
        return None, digest(b"")


def _read(path: Path, _state: object) -> tuple[bytes, str]:
    held = path.read_bytes()
    return held, digest(held)


_read_once = lru_cache(maxsize=64)(_read)


def cached(read: Callable[[Path], Value], path: Path) -> Value:
    """What `read` gives, which callers share and must not change."""
    return cast(Value, _cached(read, path, version(path)))


@lru_cache(maxsize=8)
def _cached(read: Callable[[Path], object], path: Path, _version: object) -> object:
    return read(path)


def read_json(path: Path) -> dict[str, Any]:
    try:
        return dict(json.loads(content(path) or "{}"))
    except (ValueError, TypeError):
        raise InputError(f"{path} is damaged. Restore an earlier version, or delete it.") from None


def update_json(path: Path, values: Mapping[str, object]) -> None:
    """Only these keys, so that two tabs don't undo each other's."""
    write_atomically(path, json.dumps(read_json(path) | dict(values), indent=1))
