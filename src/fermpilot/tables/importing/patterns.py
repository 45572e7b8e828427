"""Names with blanks in them, by which one entry of a map serves many runs."""

import glob
import re
from collections.abc import Iterable
from itertools import islice
from pathlib import Path

from fermpilot.errors import InputError

BATCH = "{batch}"
MOST_FILES = 5000

_WILDCARD = re.compile(r"(\{batch\}|\{n\}|\*)")


class Pattern:
    """{batch} stands for a batch's name, {n} for a number, and * for anything."""

    def __init__(self, text: str) -> None:
        self._parts = _WILDCARD.split(text)
        self.is_literal = len(self._parts) == 1
        wildcards = {"*": ".*", "{n}": r"\d+", BATCH: "(?P=batch)"}
        expression = "".join(wildcards.get(part) or re.escape(part) for part in self._parts)
        self._expression = re.compile(expression.replace("(?P=batch)", "(?P<batch>.+?)", 1), re.IGNORECASE)

    def among(self, names: Iterable[str]) -> dict[str, str]:
        """The names that fit, each with what stands for {batch} in it."""
        fitting = filter(None, map(self._expression.fullmatch, names))
        return {match[0]: match.groupdict().get("batch", "") for match in fitting}

    def files(self, folder: Path) -> dict[str, str]:
        """The same for paths, which start from `folder`."""
        if self.is_literal:
            return {self._parts[0]: ""}
        head, slash, start = self._parts[0].rpartition("/")
        parts = ["*" if _WILDCARD.fullmatch(part) else glob.escape(part) for part in (start, *self._parts[1:])]
        # Resolved first, since a map's folder may not exist yet, and ".." then leads nowhere.
        root = (folder / (head + slash)).resolve()
        paths = users_files(root.glob(re.sub(r"\*+", "*", "".join(parts))), root)
        names = [head + slash + path.relative_to(root).as_posix() for path in paths]
        return self.among(names)


def marked(text: str, name: str, count: int = 1) -> str:
    """With {batch} where `name` stands as a word or a number of its own. A `count` of 0 is for everywhere."""
    edge = r"\d" if name.isdigit() else r"[^\W_]"
    return re.sub(rf"(?<!{edge}){re.escape(name)}(?!{edge})", BATCH, text, count=count)


def users_files(paths: Iterable[Path], folder: Path) -> list[Path]:
    """In order, and without hidden files and the lock that Excel puts beside an open workbook."""
    files = (path for path in paths if path.is_file() and not path.name.startswith((".", "~$")))
    if len(found := list(islice(files, MOST_FILES + 1))) > MOST_FILES:
        raise InputError(f"{folder} holds more than the limit of {MOST_FILES:,} files. Name a folder within it.")
    return sorted(found, key=natural_order)


def natural_order(name: object) -> str:
    """A key by which run2 comes before run10."""
    return re.sub(r"\d+", lambda number: number[0].zfill(12), str(name).casefold())
