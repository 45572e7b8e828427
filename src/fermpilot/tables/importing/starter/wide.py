"""Tables with a column for each vessel."""

import re
from collections.abc import Collection, Iterator, Sequence

from fermpilot.tables.importing.exports import label_key
from fermpilot.tables.importing.patterns import BATCH, marked

_AFTER_A_WORD = re.compile(r"(?i:rea[ck]tor|vessel|ferment[eo]r|unit|flask|well|run|batch|tank)[ _#]?(\d+|[A-Z]\b)")
_LETTER_AND_NUMBER = re.compile(r"(?<![^\W_])([A-Za-z]\d{1,2})(?![^\W_])")
# Fewer names such as T1 and T2 are as likely to be probes as wells.
_FEWEST_WELLS = 6

Vessel = tuple[str, str]  # the column's name as a pattern, and the vessel's label


def vessels_of_columns(columns: Sequence[str], known: Collection[str]) -> dict[str, Vessel]:
    """Empty unless the columns are of two vessels or more. `known` holds the `label_key` of runs named elsewhere."""
    named = {column: (_marked(column, name), name) for column in columns for name in known_names(column, known)}
    worded, coded = (
        {column: (_marked(column, match[1]), match[1]) for column in columns if (match := form.search(column))}
        for form in (_AFTER_A_WORD, _LETTER_AND_NUMBER)
    )
    codes = {label for _, label in coded.values()}
    is_plate = len(codes) >= _FEWEST_WELLS or all(code[0] in "RVrv" for code in codes)
    if _repeat(named):
        return {column: vessel for column, vessel in coded.items() if vessel[0] in dict(named.values())} | named
    if worded:
        return worded if _repeat(worded) else {}
    return coded if _repeat(coded) and is_plate and 2 * len(coded) > len(columns) else {}


def without_vessel(column: str) -> str:
    """ "Unit {n}.T{n}.PV" for "Unit 1.T1.PV", so that one entry serves each vessel's table."""
    match = re.match(r"(?:Unit|Bioreactor) (\d+)(?:\.| - )", column)
    return _marked(column, match[1]).replace(BATCH, "{n}") if match else column


def known_names(text: str, known: Collection[str]) -> Iterator[str]:
    """The runs of words in `text` that are known names, the longest last. A bare number counts only as all of it."""
    words = list(re.finditer(r"[^\W_]+", text))
    spans = [text[first.start() : last.end()] for place, first in enumerate(words) for last in words[place : place + 4]]
    return (
        span for span in sorted(spans, key=len) if label_key(span) in known and (span == text or not span.isdigit())
    )


def _marked(column: str, label: str) -> str:
    pattern = marked(column, label)
    # DASGIP repeats the vessel's number at the end of each tag.
    return re.sub(rf"{re.escape(label)}(?=\.|$)", BATCH, pattern) if re.match(r"Unit \d+\.", column) else pattern


def _repeat(vessels: dict[str, Vessel]) -> bool:
    return len({pattern for pattern, _ in vessels.values()}) < len(vessels)
