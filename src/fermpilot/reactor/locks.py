"""Locks between processes. A transaction on an empty database works on every system, and ends with its process."""

import sqlite3
from contextlib import closing
from pathlib import Path, PurePath

from fermpilot.errors import InputError


def sqlite_uri(path: PurePath, mode: str) -> str:
    """SQLite takes no host in a URI, so that of a Windows share goes into the path."""
    location = path.as_uri().removeprefix("file:")
    return f"file:{'' if location.startswith('///') else '//'}{location}?mode={mode}"


def take_lock(path: Path, subject: str) -> sqlite3.Connection:
    """Close the result to let go."""
    lock = None
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        lock = sqlite3.connect(path, timeout=0.5)
        lock.executescript("PRAGMA journal_mode = OFF; BEGIN EXCLUSIVE")
    except (OSError, sqlite3.Error) as error:
        if lock is not None:
            lock.close()
        if _is_busy(error):
            raise InputError(f"Another controller is running on {subject}. Stop that one first.") from None
        raise InputError(f"The lock {path} can't be written: {error}.") from None
    return lock


def is_locked(path: Path) -> bool:
    try:
        with closing(sqlite3.connect(sqlite_uri(path, "ro"), uri=True, timeout=0)) as probe:
            probe.execute("PRAGMA schema_version")
    except sqlite3.Error as error:
        return _is_busy(error)
    return False


def _is_busy(error: Exception) -> bool:
    return getattr(error, "sqlite_errorcode", None) == sqlite3.SQLITE_BUSY
