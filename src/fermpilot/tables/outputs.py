"""The one policy for outputs: the documented name holds the newest result, and what it replaces is kept."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from pathlib import Path

from fermpilot.tables.files import PathLike, as_path, unused_path, write_atomically

EARLIER = "earlier"

_kept: ContextVar[dict[Path, Path]] = ContextVar("kept")


def save(path: PathLike, content: str | bytes) -> Path:
    """Write `path`. Anything else that it held goes to earlier/ beside it first."""
    path, content = as_path(path), content.encode() if isinstance(content, str) else content
    if path.is_file() and path.read_bytes() == content:
        return path
    keep_earlier(path)
    return write_atomically(path, content)


def keep_earlier(path: Path) -> None:
    """Copy a file that is about to be replaced or deleted."""
    if path.is_file():
        _kept.get({})[path] = write_atomically(unused_path(path.parent / EARLIER / path.name), path.read_bytes())


@contextmanager
def kept_files() -> Iterator[dict[Path, Path]]:
    """Where each file that is replaced within the block is kept, so that the user can be told."""
    token = _kept.set({})
    try:
        yield _kept.get()
    finally:
        _kept.reset(token)
