"""Undo. A change remembers what a folder's files held before it; what it replaces whole is also in earlier/."""

import re
import threading
from collections import defaultdict, deque
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from fermpilot.app.saved import content
from fermpilot.errors import InputError
from fermpilot.tables.outputs import EARLIER, retire, save

_MOST_STEPS = 100


@dataclass(frozen=True)
class _Step:
    what: str
    before: dict[Path, bytes | None]
    after: dict[Path, bytes | None]


_steps: defaultdict[Path, deque[_Step]] = defaultdict(lambda: deque(maxlen=_MOST_STEPS))
_one_at_a_time = threading.RLock()


@contextmanager
def change(folder: Path, what: str, typing: bool = False) -> Iterator[None]:
    """What the block writes in `folder` is one step to undo. With `typing`, it joins a last step of the same name."""
    with _one_at_a_time:
        before = _files(folder)
        try:
            yield
        finally:
            after, steps = _files(folder), _steps[folder]
            if paths := [path for path in before | after if before.get(path) != after.get(path)]:
                last = steps.pop() if typing and last_change(folder) == what else _Step(what, {}, {})
                was, now = ({path: files.get(path) for path in paths} for files in (before, after))
                steps.append(_Step(what, was | last.before, last.after | now))


def last_change(folder: Path) -> str:
    return _steps[folder][-1].what if _steps[folder] else ""


def undo(folder: Path) -> None:
    with _one_at_a_time:
        if not _steps[folder]:
            raise InputError("There is nothing to undo.")
        step = _steps[folder].pop()
        if changed := [path for path, held in step.after.items() if content(path) != held]:
            raise InputError(f"That can't be undone, because another program has since changed {changed[0].name}.")
        for path, held in step.before.items():
            if held is None:
                retire(path)
            else:
                save(path, held)


def earlier_versions(folder: Path) -> dict[Path, Path]:
    """Each kept copy, the newest first, with the file that it is a copy of."""
    copies = sorted((path for path in (folder / EARLIER).glob("*") if _is_work(path)), key=lambda p: -p.stat().st_mtime)
    return {copy: folder / (re.sub(r"-\d+$", "", copy.stem) + copy.suffix) for copy in copies}


def restore(copy: Path, path: Path) -> None:
    with change(path.parent, f"restore {path.name}"):
        save(path, copy.read_bytes())


def _files(folder: Path) -> dict[Path, bytes | None]:
    return {path: content(path) for path in folder.glob("*") if _is_work(path)}


def _is_work(path: Path) -> bool:
    """The first release saved its reports here, and they can be made again."""
    return path.is_file() and not path.name.startswith(".") and path.suffix != ".html"
