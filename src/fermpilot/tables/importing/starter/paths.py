"""One pattern for the paths of many runs' files."""

import re
from collections.abc import Collection, Sequence
from itertools import takewhile
from pathlib import PurePosixPath

from fermpilot.tables.importing.patterns import BATCH, marked
from fermpilot.tables.importing.starter.vessels import known_names

_WORD = r"[^\W_]+"


def possible_names(paths: Sequence[str], known: Collection[str]) -> list[list[str]]:
    """Ways to take a name from each path, the likeliest first."""
    stems = [PurePosixPath(path).with_suffix("") for path in _without_common_folder(paths)]
    told = [["", *known_names(str(stem), known)][-1] for stem in stems]
    folders = zip(*(stem.parts[:-1] for stem in stems), strict=False)
    split = [re.findall(_WORD, str(stem)) for stem in stems]
    words = zip(*split, strict=True) if len(set(map(len, split))) == 1 else []
    digits = zip(*(re.findall(r"\d+", str(stem)) for stem in stems), strict=False)
    whole = [stem.name for stem in stems], [" ".join(stem.parts) for stem in stems]
    # A name has a letter in it, unlike a date.
    ways = (told, *folders, *sorted(words, key=lambda way: "".join(way).isdigit()), *whole, *digits)
    return [list(way) for way in ways if all(way) and len(set(way)) > 1]


def path_pattern(paths: Sequence[str], names: Sequence[str]) -> str | None:
    """{batch} stands where each path has its name, and * where the paths differ otherwise."""
    tails = _without_common_folder(paths)
    head = paths[0].removesuffix(tails[0])
    if any(names):
        tails = [marked(tail, name, name.isdigit()) for tail, name in zip(tails, names, strict=True)]
    pieces = [re.split(rf"(/|{re.escape(BATCH)})", tail) for tail in tails]
    if len({tuple(parts[1::2]) for parts in pieces}) > 1:
        return None
    return head + "".join(map(_generalised, zip(*pieces, strict=True)))


def _without_common_folder(paths: Sequence[str]) -> list[str]:
    common = _common_start(paths)
    return [path[common.rfind("/") + 1 :] for path in paths]


def _common_start(texts: Sequence[str]) -> str:
    shared = takewhile(lambda letters: len(set(letters)) == 1, zip(*texts, strict=False))
    return "".join(letters[0] for letters in shared)


def _generalised(texts: Sequence[str]) -> str:
    if len(set(texts)) == 1:
        return texts[0]
    start = _common_start(texts)
    end = _common_start([text[len(start) :][::-1] for text in texts])[::-1]
    return re.sub(r"[\d.-]*\d[\d.-]*$", "", start) + "*" + end.lstrip("0123456789")
