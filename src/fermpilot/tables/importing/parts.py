"""Cutting the files that one entry of a map names into a part for each vessel."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import lru_cache
from pathlib import Path

import numpy as np
import pandas as pd

from fermpilot._wording import listed
from fermpilot.errors import InputError
from fermpilot.tables.importing import clocks
from fermpilot.tables.importing.exports import Export, NotInFile, full_label, label_key
from fermpilot.tables.importing.layouts import choose_section, read_exports
from fermpilot.tables.importing.map import EVERY_BATCH, FileMap, ImportMap, RunsMap, SignalMap
from fermpilot.tables.importing.patterns import BATCH, Pattern
from fermpilot.tables.importing.vessels import vessel_columns, vessel_labels


@dataclass(frozen=True)
class FilePart:
    """`label` is what the file calls the vessel, and is "" if it names none."""

    label: str
    export: Export
    file: FileMap
    signals: dict[str, SignalMap]

    def named(self, label: str) -> "FilePart":
        return replace(self, label=full_label(self.label, label))

    @property
    def samples(self) -> np.ndarray:
        return self.export.labels(self.export.column(self.file.sample or ""))

    @property
    def is_blank(self) -> np.ndarray:
        """Whether each row is an assay's blank, and no sample."""
        wanted = [signal.blank for signal in self.signals.values() if isinstance(signal.blank, dict)]
        blanks = [row for labels in wanted for row in self.export.rows_with(labels)]
        return np.isin(np.arange(len(self.export.rows)), blanks)


class Files:
    def __init__(self, plan: ImportMap, folder: Path) -> None:
        self._folder = folder
        named: list[FileMap | RunsMap] = [*plan.file, *(file for batch in plan.batch for file in batch.file)]
        named += [plan.runs] if plan.runs else []
        self._skipped = set(map(label_key, plan.skip))
        self._own_entry = {(Path(entry.path).as_posix(), entry.section) for entry in named}
        # One file often holds several batches in a row.
        self._read = lru_cache(maxsize=4)(lambda path: read_exports(folder / path))

    def parts(self, file: FileMap) -> Iterator[FilePart]:
        owner = "" if file.belongs_to in (None, EVERY_BATCH) else str(file.belongs_to)
        for label, export in self._tables(file):
            export = export.take(export.require_rows(file.only)) if file.only else export
            for part in _by_rows(FilePart(full_label(owner, label), export, file, file.signals)):
                yield from _by_columns(part)

    def _tables(self, file: FileMap) -> Iterator[tuple[str, Export]]:
        """A pattern passes over the files and sheets that have an entry of their own."""
        paths, sections = Pattern(Path(file.path).as_posix()), Pattern(file.section or "")
        taken = {path for path, section in self._own_entry if section is None or file.section is None}
        found = {
            path: label
            for path, label in paths.files(self._folder).items()
            if paths.is_literal or not (path in taken or label_key(label) in self._skipped)
        }
        if not found:
            raise InputError(
                f"No file fits {file.path!r}. Paths start from the map's folder, {self._folder.resolve()}."
            )
        for path, label in found.items():
            try:
                exports = self._read(path)
                tables = {export.section or "": export for export in exports}
                fitting = {} if sections.is_literal else sections.among(tables)
                if not fitting:
                    yield label, choose_section(exports, file.section)
            except InputError as error:
                raise InputError(f"{label}: {error}" if label else str(error)) from None
            for section, name in fitting.items():
                if (path, section) not in self._own_entry and label_key(section) not in self._skipped:
                    yield full_label(label, name), tables[section]


def _by_rows(part: FilePart) -> Iterator[FilePart]:
    export, file = part.export, part.file
    if file.batch is None and (file.time or not pd.Index(part.samples).is_unique):
        _refuse_mixed(part)
    if not file.batch:
        yield part
        return
    labels = vessel_labels(export, file.batch, file.written_as)
    has_content = export.joined_labels(file.time[:1] or [str(file.sample)]) != ""
    if (stray := (labels == "") & has_content & ~part.is_blank).any():
        raise InputError(f"{export.place(file.batch[0], int(stray.argmax()))}: the row names no batch.")
    for label, rows in export.split(labels).items():
        if label and not (own := replace(part, export=rows)).is_blank.all():
            yield own.named(label)


def _refuse_mixed(part: FilePart) -> None:
    export, file = part.export, part.file
    hours = clocks.rough_hours(export, export.clock(file.time)) if file.time else pd.factorize(part.samples)[0]
    selectors = _present(export, (name for signal in file.signals.values() for name in signal.only))
    if columns := vessel_columns(export, hours, _present(export, _named_columns(file)), selectors):
        column, values = columns[0], sorted(set(export.labels(columns[0])) - {""})
        raise InputError(
            f"{export.source} mixes rows with {column} = {listed(values)}. Set batch = {columns} for a batch of each, "
            f"or take one, as in only = {{ {column!r} = {values[0]!r} }}. If all are of one vessel, set batch = false."
        )


def _by_columns(part: FilePart) -> Iterator[FilePart]:
    """With {batch} in the name of a column, each column that fits is another vessel's."""
    wide = {name: signal for name, signal in part.signals.items() if any(BATCH in column for column in signal.column)}
    if not wide:
        yield part
        return
    shared = {name: signal for name, signal in part.signals.items() if name not in wide}
    taken = _present(part.export, _named_columns(part.file))
    free = [column for column in part.export.columns if column not in taken]
    # A bare "{batch}" fits any column, so it gets only those that no "{batch} pH" fits.
    patterns = [signal.column[0] for signal in wide.values() if signal.column[0] != BATCH]
    left = [column for column in free if not any(Pattern(pattern).among([column]) for pattern in patterns)]
    vessels: dict[str, dict[str, SignalMap]] = {}
    for name, signal in wide.items():
        if not (fitting := Pattern(signal.column[0]).among(left if signal.column[0] == BATCH else free)):
            raise InputError(f"{part.export.source} has no column like {signal.column[0]!r}. It has {listed(free)}.")
        for label in fitting.values():
            columns = {
                key: tuple(column.replace(BATCH, label) for column in value)
                for key in ("column", "multiplied_by", "blank")
                if isinstance(value := getattr(signal, key), tuple)
            }
            vessels.setdefault(label, {})[name] = signal.model_copy(update=columns)
    for label, signals in vessels.items():
        yield replace(part, signals=signals | shared).named(label)


def _named_columns(file: FileMap) -> list[str]:
    """Those to which the entry gives a job."""
    names = [*file.time, *(file.batch or ()), *file.only, *filter(None, [file.sample])]
    for signal in file.signals.values():
        names += [*signal.column, *signal.multiplied_by, *signal.only]
        names += [] if isinstance(signal.blank, float) else signal.blank
    return names


def _present(export: Export, names: Iterable[str]) -> list[str]:
    found = []
    for name in dict.fromkeys(names):
        with suppress(NotInFile):
            found.append(export.column(name))
    return found
