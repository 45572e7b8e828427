"""The one policy for outputs: the documented name holds the newest result, and what it replaces is kept."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from pathlib import Path
from typing import TypeVar

from fermpilot.errors import InputError
from fermpilot.tables.files import FileInUse, PathLike, as_path, files_read, numbered_paths, write_atomically

EARLIER = "earlier"

Log = TypeVar("Log")

_kept: ContextVar[dict[Path, Path]] = ContextVar("kept")
_diverted: ContextVar[list[str]] = ContextVar("diverted")


def save(path: PathLike, content: str | bytes) -> Path:
    """Write `path`, and return where the content is. Anything else that it held goes to earlier/ beside it first."""
    path, content = as_path(path), content.encode() if isinstance(content, str) else content
    try:
        held = _content(path)
        if held == content:
            return path
        if held is not None and any(source.exists() and path.samefile(source) for source in files_read.get(())):
            return _divert(path, content, f"{path} is one of the inputs, and stays as it is.")
        copy = None if held is None else save_as_new(path.parent / EARLIER / path.name, held)
        write_atomically(path, content)
    except FileInUse as error:
        return _divert(path, content, str(error))
    if copy:
        _kept.get({})[path] = copy
    return path


def save_as_new(path: PathLike, content: str | bytes) -> Path:
    """Replace nothing: write `path`, or name-2.ext and so on. Content that is there already isn't saved twice."""
    content = content.encode() if isinstance(content, str) else content
    for candidate in numbered_paths(as_path(path)):
        if not candidate.exists():
            return write_atomically(candidate, content)
        if candidate.stat().st_size == len(content) and _content(candidate) == content:
            break
    return candidate


def retire(path: Path) -> None:
    """Move to earlier/ a file that no longer belongs with its neighbours."""
    if (held := _content(path)) is not None:
        copy = save_as_new(path.parent / EARLIER / path.name, held)
        try:
            path.unlink()
        except PermissionError:
            raise FileInUse(path) from None
        _kept.get({})[path] = copy


@contextmanager
def kept_files() -> Iterator[dict[Path, Path]]:
    """Where each file that is replaced within the block is kept, so that the user can be told."""
    with _recording(_kept, {}) as kept:
        yield kept


def kept_text(path: Path, copy: Path) -> str:
    return f"The earlier {path.name} is kept as {copy}"


@contextmanager
def diverted_files() -> Iterator[list[str]]:
    """For a command: a result that would replace a file that the block has read, or one in use, takes a spare name.

    Yields the sentences that say so. Outside the block the result is kept likewise, but the sentence is an error.
    """
    with _recording(files_read, set()), _recording(_diverted, []) as sentences:
        yield sentences


def _divert(path: Path, content: bytes, cause: str) -> Path:
    spare = save_as_new(path.with_stem(f"{path.stem}-new"), content)
    sentence = f"{cause} The new result is in {spare}"
    if (sentences := _diverted.get(None)) is None:
        raise InputError(sentence)
    sentences.append(sentence)
    return spare


def _content(path: Path) -> bytes | None:
    try:
        return path.read_bytes() if path.is_file() else None
    except PermissionError:
        raise FileInUse(path) from None
    except OSError as error:
        raise InputError(f"Can't write {path}: {error.strerror}.") from None


@contextmanager
def _recording(variable: ContextVar[Log], log: Log) -> Iterator[Log]:
    token = variable.set(log)
    try:
        yield log
    finally:
        variable.reset(token)
