"""Reading a user's file within the size limit, and writing one without ever leaving half of it."""

import os
import uuid
from collections.abc import Iterator
from contextvars import ContextVar
from itertools import count
from pathlib import Path

from fermpilot.errors import InputError

PathLike = str | os.PathLike[str]

MAX_FILE_MB = 100

# While it is set, it gathers the inputs, which no output may replace.
files_read: ContextVar[set[Path]] = ContextVar("files_read")


class FileInUse(InputError):
    def __init__(self, path: Path) -> None:
        super().__init__(f"{path} can't be changed: it is open in another program, such as Excel, or is protected.")


def as_path(path: object) -> Path:
    if not isinstance(path, str | os.PathLike):
        raise InputError(f"Expected a file's path, not {path!r:.60}.")
    return Path(path)


def read_bytes(path: PathLike, limit_mb: float = MAX_FILE_MB) -> bytes:
    limit = int(limit_mb * 1e6)
    if as_path(path).is_dir():
        raise InputError(f"{path} is a folder. Name a file.")
    try:
        with Path(path).open("rb") as file:
            # The size is asked first so that a huge file is refused unread; a pipe has none.
            data = b"" if (too_large := os.fstat(file.fileno()).st_size > limit) else file.read(limit + 1)
    except PermissionError:
        raise InputError(f"Can't read {path}: it is open in another program, or is protected.") from None
    except OSError as error:
        raise InputError(f"Can't read {path}: {error.strerror}.") from None
    if too_large or len(data) > limit:
        raise InputError(f"{path} is larger than the limit of {limit_mb:g} MB.")
    files_read.get(set()).add(Path(path).absolute())
    return data


def decode(data: bytes, source: str) -> str:
    from charset_normalizer import from_bytes

    # Unlimited, it reads a lone µ or ° as Big5. A table of numbers looks like noise to it, hence the threshold.
    matches = from_bytes(data, cp_isolation=["utf_8", "utf_16", "cp1252"], threshold=10, preemptive_behaviour=False)
    match = max(matches, key=lambda match: match.encoding != "cp1252", default=None)
    if match is None or "\0" in (text := str(match)):
        raise InputError(f"{source} is not text in UTF-8, UTF-16 or Windows-1252. Save it as CSV UTF-8 or as xlsx.")
    return text


def read_text(path: PathLike, limit_mb: float = MAX_FILE_MB) -> str:
    return decode(read_bytes(path, limit_mb), Path(path).name)


def write_atomically(path: PathLike, content: str | bytes) -> Path:
    """Write beside `path`, then rename, so that a reader or a crash sees the old file or the new one."""
    path = as_path(path)
    draft = path.parent / f".{uuid.uuid4().hex}.tmp"
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            with draft.open("xb") as file:
                file.write(content.encode() if isinstance(content, str) else content)
                file.flush()
                os.fsync(file.fileno())
            _replace(draft, path)
        finally:
            draft.unlink(missing_ok=True)
    except OSError as error:
        raise InputError(f"Can't write {path}: {error.strerror}.") from None
    return path


def _replace(draft: Path, path: Path) -> None:
    try:
        draft.replace(path)
    except PermissionError:  # The folder took the draft, so it is the file that refuses.
        raise FileInUse(path) from None


def refuse_overwrite(destination: PathLike, *inputs: PathLike | None) -> None:
    if as_path(destination).exists():
        for source in inputs:
            if source is not None and Path(source).exists() and Path(destination).samefile(source):
                raise InputError(
                    f"{destination} is one of the inputs, and would be overwritten. Choose another output."
                )


def unused_path(path: PathLike) -> Path:
    """`path`, or name-2.ext, name-3.ext and so on: for a file that the user may since have filled in."""
    return next(candidate for candidate in numbered_paths(Path(path)) if not candidate.exists())


def numbered_paths(path: Path) -> Iterator[Path]:
    yield path
    for number in count(2):
        yield path.with_stem(f"{path.stem}-{number}")
