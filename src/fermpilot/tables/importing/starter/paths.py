"""One pattern for the paths of many runs' files."""

import re
from collections.abc import Collection, Sequence
from itertools import takewhile
from pathlib import PurePosixPath

from fermpilot.tables.importing.patterns import BATCH, marked
from fermpilot.tables.importing.starter.wide import known_names

_WORD = r"[^\W_]+"


def possible_names(paths: Sequence[str], known: Collection[str]) -> list[list[str]]:
    """Ways to take a different name from each path, the likeliest first."""
    stems = [str(PurePosixPath(path).with_suffix("")) for path in _without_common_folder(paths)]
    folders = [list(names) for names in zip(*(PurePosixPath(stem).parts[:-1] for stem in stems), strict=False)]
    words = [list(names) for names in zip(*(re.findall(_WORD, stem) for stem in stems), strict=False)]
    digits = [list(names) for names in zip(*(re.findall(r"\d+", stem) for stem in stems), strict=False)]
    told = [[["", *known_names(stem, known)][-1] for stem in stems]]
    if len({len(re.findall(_WORD, stem)) for stem in stems}) > 1:
        words = [names for names in words if not any(map(str.isalpha, names))]
    # A name has a letter in it, unlike a date.
    words.sort(key=lambda names: all(name.isdigit() for name in names))
    whole = [[PurePosixPath(stem).name for stem in stems]]
    ways = [*told, *folders, *words, *whole, *digits]
    return [names for names in ways if all(names) and len(set(names)) == len(names)]


def path_pattern(paths: Sequence[str], names: Sequence[str] = ()) -> str | None:
    """{batch} stands where each path has its name, and * where the paths differ otherwise."""
    tails = _without_common_folder(paths)
    head = paths[0].removesuffix(tails[0])
    if names:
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
