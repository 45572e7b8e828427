"""Cutting the files that one entry of a map names into a part for each vessel."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import lru_cache
from pathlib import Path

import numpy as np

from fermpilot._wording import listed
from fermpilot.errors import InputError
from fermpilot.tables.importing.exports import Export, full_label, label_key
from fermpilot.tables.importing.layouts import choose_section, read_exports
from fermpilot.tables.importing.map import FileMap, ImportMap, RunsMap, SignalMap
from fermpilot.tables.importing.patterns import BATCH, Pattern


@dataclass(frozen=True)
class FilePart:
    """`label` is what the file calls the vessel, and is "" if it names none."""

    label: str
    export: Export
    file: FileMap
    signals: dict[str, SignalMap]

    def named(self, label: str) -> "FilePart":
        return replace(self, label=full_label(self.label, label))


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
        for part in self._tables(file):
            if file.only:
                part = replace(part, export=part.export.take(part.export.require_rows(file.only)))
            for rows in _by_rows(part):
                yield from _by_columns(rows)

    def _tables(self, file: FileMap) -> Iterator[FilePart]:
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
                    yield FilePart(label, choose_section(exports, file.section), file, file.signals)
            except InputError as error:
                raise InputError(f"{label}: {error}" if label else str(error)) from None
            for section, name in fitting.items():
                if (path, section) not in self._own_entry and label_key(section) not in self._skipped:
                    yield FilePart(label, tables[section], file, file.signals).named(name)


def _by_rows(part: FilePart) -> Iterator[FilePart]:
    export, file = part.export, part.file
    if not file.batch:
        yield part
        return
    columns = [export.column(name) for name in file.batch]
    blanks = blank_rows(export, file)
    if file.written_as:
        written = export.labels(columns[0])
        names = Pattern(file.written_as).among(set(written))
        export, columns[0] = export.with_column(BATCH, [names.get(label, "") for label in written]), BATCH
    for label, rows in export.split(columns):
        readings = ~rows.cells.index.isin(blanks)
        if label and readings.any():
            yield replace(part, export=rows).named(label)
        elif (stray := readings & _has_content(rows, file)).any():
            raise InputError(f"{rows.place(file.batch[0], int(stray.argmax()))}: the row names no batch.")


def blank_rows(export: Export, file: FileMap) -> list[int]:
    """The rows that are blanks, and not samples, by their index."""
    wanted = [signal.blank for signal in file.signals.values() if isinstance(signal.blank, dict)]
    return [row for labels in wanted for row in export.cells.index[export.rows_with(labels)]]


def _has_content(export: Export, file: FileMap) -> np.ndarray:
    names = file.time or (file.sample or "",)
    return np.any([export.labels(export.column(name)) != "" for name in names], axis=0)


def _by_columns(part: FilePart) -> Iterator[FilePart]:
    """With {batch} in the name of a column, each column that fits is another vessel's."""
    wide = {name: signal for name, signal in part.signals.items() if any(BATCH in column for column in signal.column)}
    if not wide:
        yield part
        return
    shared = {name: signal for name, signal in part.signals.items() if name not in wide}
    taken = {part.export.column(name) for name in named_columns(part.file) if BATCH not in name}
    free = [column for column in part.export.cells.columns if column not in taken]
    vessels: dict[str, dict[str, SignalMap]] = {}
    # "{batch} pH" takes its columns before "{batch}" can.
    for name, signal in sorted(wide.items(), key=lambda item: -len(item[1].column[0])):
        if not (fitting := Pattern(signal.column[0]).among(free)):
            raise InputError(f"{part.export.source} has no column like {signal.column[0]!r}. It has {listed(free)}.")
        if signal.column[0] != BATCH and any(other.column[0] == BATCH for other in wide.values()):
            free = [column for column in free if column not in fitting]
        for label in fitting.values():
            columns = {
                key: tuple(column.replace(BATCH, label) for column in value)
                for key in ("column", "multiplied_by", "blank")
                if isinstance(value := getattr(signal, key), tuple)
            }
            vessels.setdefault(label, {})[name] = signal.model_copy(update=columns)
    for label, signals in vessels.items():
        yield replace(part, signals=signals | shared).named(label)


def named_columns(file: FileMap) -> list[str]:
    """The columns to which the entry gives a job."""
    names = [*file.time, *(file.batch or ()), *file.only, *filter(None, [file.sample])]
    for signal in file.signals.values():
        names += [*signal.column, *signal.multiplied_by, *signal.only]
        names += [] if isinstance(signal.blank, float) else signal.blank
    return names
