"""The app's folder. Each study or fermenter is a subfolder of the same plain files that the command line uses."""

import re
import shutil
from collections.abc import Callable, Mapping
from pathlib import Path, PureWindowsPath

from fermpilot.errors import InputError
from fermpilot.tables.files import unused_path
from fermpilot.tables.outputs import EARLIER, save_as_new

_LONGEST_NAME = 60


class Workspace:
    def __init__(self, folder: Path) -> None:
        self.folder = folder.resolve()

    @property
    def deleted(self) -> "Workspace":
        return Workspace(self.folder / EARLIER)

    def names(self, area: str) -> list[str]:
        """The newest first."""
        folders = [path for path in (self.folder / area).glob("[!.]*") if path.is_dir() and self._holds(path)]
        return [path.name for path in sorted(folders, key=lambda path: -path.stat().st_mtime)]

    def open(self, area: str, name: str) -> Path:
        """A name from a page is only ever compared with the names that are there, and never followed as a path."""
        if name not in self.names(area):
            raise InputError(f"There is no {name!r} in {self.folder / area}.")
        return self.folder / area / name

    def create(self, area: str, wanted_name: str, fill: Callable[[Path], object]) -> str:
        """A new folder, which appears only once `fill` has succeeded."""
        name = safe_name(wanted_name).replace(".", "-")
        draft = unused_path(self.folder / area / f".{name}")
        try:
            draft.mkdir(parents=True)
            fill(draft)
            return draft.rename(unused_path(draft.with_name(name))).name
        except OSError as error:
            raise InputError(f"Can't write in {draft.parent}: {error.strerror}.") from None
        finally:
            shutil.rmtree(draft, ignore_errors=True)

    def move(self, area: str, name: str, to: "Workspace") -> Path:
        try:
            (to.folder / area).mkdir(parents=True, exist_ok=True)
            return self.open(area, name).rename(unused_path(to.folder / area / name))
        except OSError as error:
            raise InputError(f"Can't move {name}: {error.strerror}. Is one of its files open?") from None

    def find(self, pattern: str) -> dict[str, Path]:
        """Files at any depth, by their path within the folder, the newest first."""
        paths = [path for path in self.folder.rglob(pattern) if path.is_file() and self._holds(path)]
        paths.sort(key=lambda path: -path.stat().st_mtime)
        return {path.relative_to(self.folder).as_posix(): path for path in paths}

    def _holds(self, path: Path) -> bool:
        return path.resolve().is_relative_to(self.folder)


def safe_name(name: str) -> str:
    """A file name that means the same on every system, and leads nowhere else."""
    name = re.sub(r"[^\w.-]+", "-", PureWindowsPath(name).name)[-_LONGEST_NAME:].strip(".-") or "unnamed"
    return f"_{name}" if re.fullmatch(r"(?i)(con|prn|aux|nul|com\d|lpt\d)(\..*)?", name) else name


def keep_upload(folder: Path, name: str, content: bytes) -> Path:
    """The user's file, byte for byte."""
    return save_as_new(folder / "uploads" / safe_name(name), content)


def keep_exports(folder: Path, files: Mapping[str, bytes]) -> Path:
    """A new folder with the user's files, in their own subfolders."""
    kept = unused_path(folder / "uploads" / "exports")
    for path, held in files.items():
        save_as_new(kept.joinpath(*map(safe_name, path.split("/"))), held)
    return kept
