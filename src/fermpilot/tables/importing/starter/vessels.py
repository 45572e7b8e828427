"""Which vessel each row or each column of a table is of. `known` holds the `label_key` of runs named elsewhere."""

import re
from collections.abc import Collection, Iterator, Sequence

import numpy as np
import pandas as pd

from fermpilot._wording import listed
from fermpilot.tables.importing import names
from fermpilot.tables.importing.exports import Export, label_key
from fermpilot.tables.importing.patterns import BATCH, marked
from fermpilot.tables.importing.readings import unit_column
from fermpilot.tables.importing.starter.text import Entry, Question, one_or_list
from fermpilot.tables.importing.vessels import are_series, vessel_columns, vessel_labels

_RUN_AND_SAMPLE = re.compile(r".+([-_ ][A-Za-z]*)\d+")
_AFTER_A_WORD = re.compile(rf"{names.VESSEL_WORD}(\d+|[A-Z]\b)")
_LETTER_AND_NUMBER = re.compile(r"(?<![^\W_])([A-Za-z]\d{1,2})(?![^\W_])")
# Fewer names such as T1 and T2 are as likely to be probes as wells.
_FEWEST_WELLS = 6

Vessel = tuple[str, str]  # the column's name as a pattern, and the vessel's label


def by_rows(
    export: Export, hours: np.ndarray, roles: dict[str, str], known: Collection[str]
) -> tuple[list[str], Entry]:
    """The columns that name each row's vessel, and the settings that say so or ask. `roles` has the other jobs."""
    with_role = {role: column for column, role in roles.items()}
    free = [column for column in export.columns if roles.get(column, "sample") == "sample"]
    variables = [column for column in roles if roles[column] == "variable"]
    columns = vessel_columns(export, hours, set(export.columns) - set(free), variables)
    told = [column for column in free if _holds_known(export, column, known)]
    if told and not set(told) & set(columns):
        columns = told[:1]
    elif not columns and "event" in with_role:  # A list of events may have just one row for a run.
        named = (column for column in filter(names.vessel, free) if column != unit_column(export))
        columns = [column for column in named if len(export.rows_by_label(column)) > 1][:1]
    if columns:
        is_measured = any(export.is_numeric(column) and not names.vessel(column) for column in columns)
        # The lots of a feed, or the phases of one run, each take up where the last left off.
        gaps = _gaps(vessel_labels(export, columns), hours)
        is_doubtful = is_measured or (not told and len(gaps) > 0 and ((gaps > 0) & (gaps <= 1.01)).all())
        return columns, {"batch": _batch(export, columns, is_doubtful and "time" in with_role)}
    if {"sample", "time"} <= with_role.keys() and (form := _run_in_sample(export, sample := with_role["sample"])):
        labels = vessel_labels(export, [sample], form)
        if len(runs := set(labels) - {""}) > 1 and are_series(labels, hours):
            is_doubtful = (_gaps(labels, hours) > 0).all() and not any(label_key(run) in known for run in runs)
            return [sample], {"batch": _batch(export, [sample], is_doubtful), "written_as": form}
    return [], {}


def _batch(export: Export, columns: list[str], is_doubtful: object) -> object:
    if not is_doubtful:
        return one_or_list(columns)
    text = f"Which column of {export.source} names the vessel? It may be {listed(columns)}, or none."
    return Question("which-vessel", text, (*columns, *([columns] if len(columns) > 1 else []), False))


def _gaps(labels: np.ndarray, hours: np.ndarray) -> np.ndarray:
    """From the end of each label's rows to the start of the next, in units of the longest step within one."""
    series = pd.Series(hours)[labels != ""].groupby(labels[labels != ""])
    spans = series.agg(["min", "max"]).sort_values("min").to_numpy()
    return np.asarray((spans[1:, 0] - spans[:-1, 1]) / (series.diff().abs().max() or np.nan))


def _holds_known(export: Export, column: str, known: Collection[str]) -> bool:
    if not known or (export.is_numeric(column) and not names.vessel(column)):
        return False
    labels = set(export.rows_by_label(column)) - {""}
    return 2 * sum(label in known for label in labels) > len(labels)


def _run_in_sample(export: Export, sample: str) -> str | None:
    """As "{batch}_S{n}" for samples such as R1_S4."""
    matches = (_RUN_AND_SAMPLE.fullmatch(label) for label in export.labels(sample) if label and not names.blank(label))
    forms = {match and f"{BATCH}{match[1]}{{n}}" for match in matches}
    return forms.pop() if len(forms) == 1 else None


def by_columns(columns: Sequence[str], known: Collection[str]) -> dict[str, Vessel]:
    """Empty unless the columns are of two vessels or more."""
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
    """As "Unit {n}.T{n}.PV" for "Unit 1.T1.PV", so that one entry serves each vessel's table."""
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
