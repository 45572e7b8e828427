"""Gathering tables that are alike into one [[file]] entry, and finding which runs each table is of."""

import os
import re
from collections.abc import Collection
from dataclasses import dataclass, field
from itertools import pairwise
from pathlib import Path

from fermpilot._wording import listed
from fermpilot.notes import Note
from fermpilot.tables.importing.exports import full_label, label_key
from fermpilot.tables.importing.patterns import BATCH, Pattern
from fermpilot.tables.importing.starter.paths import path_pattern, possible_names
from fermpilot.tables.importing.starter.survey import Survey
from fermpilot.tables.importing.starter.text import Entry
from fermpilot.tables.importing.starter.wide import known_names


@dataclass
class Group:
    """`names` has what each table's path and section call its run, if anything. `place` is how the map finds them."""

    tables: list[Survey]
    names: list[str] = field(default_factory=list)
    place: Entry = field(default_factory=dict)

    def labels(self) -> list[tuple[str, Survey, str]]:
        """Each run as these files call it, with its table and its vessel there."""
        return [
            (full_label(name, vessel), table, vessel)
            for table, name in zip(self.tables, self.names, strict=True)
            for vessel in table.vessels or [""]
        ]

    def signals(self) -> Entry:
        """Those of any of the tables, but for readings that never vary."""
        signals, ranges = Entry(), dict[str, set[float]]()
        for table in self.tables:
            signals = signals | table.signals | signals
            for column, extremes in table.ranges.items():
                ranges.setdefault(column, set()).update(extremes)
        fixed = [{"column": column} for column, extremes in ranges.items() if len(extremes) == 1]
        return {name: entry for name, entry in signals.items() if entry not in fixed or "feed" in name.casefold()}

    @property
    def is_useful(self) -> bool:
        return (
            bool(self.signals()) or self.tables[0].states_starts or self.tables[0].settings.keys() >= {"sample", "time"}
        )


def relative(path: Path, folder: Path) -> str:
    path, folder = path.resolve(), folder.resolve()
    return (Path(os.path.relpath(path, folder)) if path.anchor == folder.anchor else path).as_posix()


def gather(
    tables: list[Survey], known: set[str], folder: Path, others: Collection[Path]
) -> tuple[list[Group], list[Note]]:
    """`known` holds the `label_key` of the runs named so far. `others` are files with an entry of another kind."""
    groups: list[Group] = []
    for table in tables:
        if group := next((group for group in groups if _alike(group.tables[0], table)), None):
            group.tables.append(table)
        else:
            groups.append(Group([table]))
    groups = [part for group in groups for part in _by_file_name(group)]
    idle, groups = [group for group in groups if not group.is_useful], [group for group in groups if group.is_useful]
    paths = [list(dict.fromkeys(relative(table.path, folder) for table in group.tables)) for group in groups]
    ways = [possible_names(found, known) if len(found) > 1 else [] for found in paths]
    alone = {relative(path, folder) for path in others} | {found[0] for found in paths if len(found) == 1}
    text = "Left out of the map: {} has no numbers that vary."
    notes = [Note("no-signals", text.format(table.source), "caution") for group in idle for table in group.tables]
    placed = []
    for group, found, own in zip(groups, paths, ways, strict=True):
        elsewhere = known.union(*(map(label_key, names) for way in ways if way is not own for names in way))
        names = max(own, key=lambda names: len(elsewhere.intersection(map(label_key, names))), default=[])
        if len(found) > 1 and not known.intersection(map(label_key, names)) and _are_instalments(group.tables):
            names = []
            if not group.tables[0].vessels and not group.tables[0].samples:
                text = f"{listed(table.source for table in group.tables)} follow on in time, and were taken as one run."
                notes.append(Note("one-run-in-parts", text, "check"))
        placed += _placed(group, found, names, folder, alone)
    named = known.union(*({label_key(label) for label, _, _ in group.labels()} for group in placed)) - {""}
    # Folders such as run1 and run2 name runs, even where their files have nothing in common.
    folders = {table.path.resolve().parent.name for table in tables}
    if not named and len(folders) > 1 and len({re.sub(r"\d+", "", name) for name in folders}) == 1:
        named = set(map(label_key, folders))
    for group in placed:
        _name_by_path(group, named)
    return placed, notes


def _alike(one: Survey, other: Survey) -> bool:
    names, other_names = set(one.signals), set(other.signals)
    # A run's list of events has only the kinds that happened in it.
    columns, other_columns = ([row["column"] for row in table.columns] for table in (one, other))
    is_same_table = columns == other_columns and not one.vessels
    return one.settings == other.settings and (
        is_same_table or 2 * len(names & other_names) >= len(names | other_names)
    )


def _by_file_name(group: Group) -> list[Group]:
    """Where each run's folder has several files of one layout, such as od.csv and glucose.csv, each is a signal."""
    files = {table.path for table in group.tables}
    names = sorted({path.name for path in files})
    if len(names) == 1 or len(files) < 2 * len(names):
        return [group]
    return [Group([table for table in group.tables if table.path.name == name]) for name in names]


def _are_instalments(tables: list[Survey]) -> bool:
    """Whether the files need no names of their own: each has other vessels or samples, or takes up after the last."""
    for labels in ([table.vessels for table in tables], [table.samples for table in tables if not table.span]):
        if labels and all(labels) and sum(map(len, labels)) == len(set().union(*labels)):
            return True
    spans = sorted(table.span for table in tables if table.span)
    if len(spans) < len(tables) or len({table.path.parent for table in tables}) > 1:
        return False
    step = max(step for _, _, step in spans) if tables[0].starts else float("inf")
    return all(0 <= later[0] - earlier[1] <= 1.5 * step and later[0] > earlier[0] for earlier, later in pairwise(spans))


def _placed(group: Group, paths: list[str], names: list[str], folder: Path, alone: set[str]) -> list[Group]:
    """One entry if a pattern finds just these files under these names, and otherwise one for each table."""
    name_of = dict(zip(paths, names or [""] * len(paths), strict=True))
    sections = {table.section for table in group.tables}
    by_section = len(group.tables) > len(paths)
    pattern = paths[0] if len(paths) == 1 else path_pattern(paths, names)
    found = Pattern(pattern).files(folder) if pattern else {}
    group.names = [
        f"{name_of[relative(table.path, folder)]} {table.section if by_section else ''}".strip()
        for table in group.tables
    ]
    section = _section_pattern(group) if by_section else sections.pop()
    strays = [name for path, name in found.items() if path not in name_of and (section or path not in alone)]
    fits = name_of.items() <= found.items() and all(name and name not in names for name in strays)
    if fits and (by_section or not sections):
        group.tables[0].skip += strays
        group.place = {"path": pattern} | ({"section": section} if section else {})
        return [group]
    return [
        Group([table], [name], place_of(table.path, table.section, folder) | ({"belongs_to": name} if name else {}))
        for table, name in zip(group.tables, group.names, strict=True)
    ]


def _section_pattern(group: Group) -> str:
    """Sheets that hold the same vessels one after another, or other vessels each, need no names."""
    if len({table.path for table in group.tables}) == 1 and _are_instalments(group.tables):
        group.names = [""] * len(group.tables)
        return "*"
    return BATCH


def place_of(path: Path, section: str | None, folder: Path) -> Entry:
    return {"path": relative(path, folder)} | ({"section": section} if section else {})


def _name_by_path(group: Group, named: set[str]) -> None:
    """A lone file may bear the name of a run that others have, as run3/offgas.csv does."""
    table, *others = group.tables
    if not others and not group.names[0] and not table.vessels:
        texts = [table.section or "", table.path.stem, table.path.resolve().parent.name]
        if name := next((found[-1] for text in texts if (found := list(known_names(text, named)))), None):
            group.names, group.place["belongs_to"] = [name], name
