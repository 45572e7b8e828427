"""Names with blanks in them, by which one entry of a map serves many runs."""

import glob
import re
from collections.abc import Iterable
from pathlib import Path

BATCH = "{batch}"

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
        paths = filter(is_users_file, root.glob(re.sub(r"\*+", "*", "".join(parts))))
        names = [head + slash + path.relative_to(root).as_posix() for path in paths]
        return self.among(sorted(names, key=natural_order))


def marked(text: str, name: str, count: int = 1) -> str:
    """With {batch} where `name` stands as a word or a number of its own. A `count` of 0 is for everywhere."""
    edge = r"\d" if name.isdigit() else r"[^\W_]"
    return re.sub(rf"(?<!{edge}){re.escape(name)}(?!{edge})", BATCH, text, count=count)


def is_users_file(path: Path) -> bool:
    """Not a hidden file, nor the lock that Excel puts beside an open workbook."""
    return path.is_file() and not path.name.startswith((".", "~$"))


def natural_order(name: object) -> str:
    """A key by which run2 comes before run10."""
    return re.sub(r"\d+", lambda number: number[0].zfill(12), str(name).casefold())
