"""Gathering tables that are alike into one [[file]] entry, and finding which runs each table is of."""

import re
from collections import defaultdict
from collections.abc import Collection
from dataclasses import dataclass, field
from functools import cached_property
from itertools import pairwise
from pathlib import Path

from fermpilot._wording import listed
from fermpilot.notes import Note
from fermpilot.tables.columns import name_key
from fermpilot.tables.importing.exports import full_label, label_key
from fermpilot.tables.importing.patterns import BATCH, Pattern
from fermpilot.tables.importing.starter.paths import path_pattern, possible_names
from fermpilot.tables.importing.starter.survey import Survey
from fermpilot.tables.importing.starter.text import Entry, toml_value
from fermpilot.tables.importing.starter.vessels import known_names


@dataclass
class Group:
    """`names` has what each table's path and section call its run, if anything. `place` is how the map finds them."""

    tables: list[Survey]
    names: list[str] = field(default_factory=list)
    place: Entry = field(default_factory=dict)

    @property
    def paths(self) -> list[str]:
        return list(dict.fromkeys(table.place["path"] for table in self.tables))

    def labels(self) -> list[tuple[str, Survey, str]]:
        """Each run as these files call it, with its table and its vessel there."""
        return [
            (full_label(name, vessel), table, vessel)
            for table, name in zip(self.tables, self.names, strict=True)
            for vessel in table.vessels or [""]
        ]

    @cached_property
    def signals(self) -> Entry:
        """Those of any of the tables, but for readings that never vary."""
        signals, spelt, extremes = Entry(), dict[str, str](), dict[str, set[float]]()
        for table in self.tables:
            for name, signal in table.signals.items():
                # A total that stands still in one run shows what it is in another.
                name = spelt.setdefault(name_key(name), name)
                if name not in signals or (isinstance(signal, dict) and "running_total" in signal):
                    signals[name] = signal
            for column, values in table.extremes.items():
                extremes.setdefault(column, set()).update(values)
        fixed = [{"column": column} for column, values in extremes.items() if len(values) == 1]
        return {name: signal for name, signal in signals.items() if signal not in fixed or "feed" in name.casefold()}

    @property
    def is_sample_log(self) -> bool:
        return self.tables[0].settings.keys() >= {"sample", "time"}


def gather(tables: list[Survey], known: set[str], folder: Path, taken: set[str]) -> tuple[list[Group], list[Note]]:
    """`known` holds the `label_key` of the runs named so far. `taken` are paths with an entry of another kind."""
    groups, notes = [], []
    for group in _alike_groups(tables):
        if group.signals or group.is_sample_log or group.tables[0].states_starts:
            groups.append(group)
        else:
            sources = listed(table.source for table in group.tables)
            notes.append(Note("no-signals", f"Left out of the map, since no numbers vary: {sources}.", "caution"))
    taken = taken | {group.paths[0] for group in groups if len(group.paths) == 1}
    ways = [_namings(group, known) for group in groups]
    placed = []
    for group, own in zip(groups, ways, strict=True):
        # The best names are those of runs that are known, then none at all, then those that other paths have too.
        elsewhere = {label_key(name) for way in ways if way is not own for names in way for name in names}
        keys = [set(map(label_key, names)) for names in own]
        scores = [(len(each & known), each == {""}, len(each & elsewhere)) for each in keys]
        names = own[scores.index(max(scores))]
        if len(set(names)) < len(names) and not group.tables[0].vessels and not group.tables[0].samples:
            parts = {Path(path).name for path, name in zip(group.paths, names, strict=True) if names.count(name) > 1}
            text = f"{listed(sorted(parts))} follow on in time, and were taken as parts of one run."
            notes.append(Note("one-run-in-parts", text, "check"))
        placed += _placed(group, names, folder, taken)
    _name_lone_files(placed, known)
    return placed, notes


def _alike_groups(tables: list[Survey]) -> list[Group]:
    groups: list[Group] = []
    for table in tables:
        if group := next((group for group in groups if _are_alike(group.tables[0], table)), None):
            group.tables.append(table)
        else:
            groups.append(Group([table]))
    return groups


def _are_alike(one: Survey, other: Survey) -> bool:
    signals, others = (set(map(name_key, table.signals)) for table in (one, other))
    # A run's list of events has only the kinds that happened in it.
    are_events = all(any(row["holds"] == "event" for row in table.columns) for table in (one, other))
    is_read_alike = name_key(toml_value(one.settings)) == name_key(toml_value(other.settings))
    return is_read_alike and (are_events or 2 * len(signals & others) >= len(signals | others))


def _namings(group: Group, known: set[str]) -> list[list[str]]:
    """Each way to name the group's paths in which only instalments share a name."""
    paths, valid = group.paths, []
    for names in [[""] * len(paths), *possible_names(paths, known)]:
        name_of, sharing = dict(zip(paths, names, strict=True)), defaultdict(list)
        for table in group.tables:
            sharing[name_of[table.place["path"]]].append(table)
        if all(len({table.file for table in tables}) == 1 or _are_instalments(tables) for tables in sharing.values()):
            valid.append(names)
    return valid or [paths]


def _are_instalments(tables: list[Survey]) -> bool:
    """Whether the tables need no names of their own: each has other vessels or samples, or takes up after the last."""
    for labels in ([table.vessels for table in tables], [table.samples for table in tables if not table.span]):
        if labels and all(labels) and sum(map(len, labels)) == len(set().union(*labels)):
            return True
    spans = sorted(table.span for table in tables if table.span)
    if len(spans) < len(tables) or len({table.file.parent for table in tables}) > 1:
        return False
    step = max(step for _, _, step in spans) if tables[0].starts else float("inf")
    return all(0 <= later[0] - earlier[1] <= 1.5 * step and later[0] > earlier[0] for earlier, later in pairwise(spans))


def _placed(group: Group, names: list[str], folder: Path, taken: Collection[str]) -> list[Group]:
    """One entry if a pattern finds just these files under these names, and otherwise one for each table."""
    paths, tables = group.paths, group.tables
    name_of = dict(zip(paths, names, strict=True))
    group.names = [name_of[table.place["path"]] for table in tables]
    sections = {table.place.get("section") for table in tables}
    if len(tables) > len(paths) and len(paths) == 1 and _are_instalments(tables):
        sections = {"*"}
    elif len(tables) > len(paths):
        sections = {BATCH}
        group.names = [full_label(name_of[table.place["path"]], table.place.get("section", "")) for table in tables]
    section, pattern = sections.pop(), path_pattern(paths, names)
    found = Pattern(pattern).files(folder) if pattern else {}
    strays = [name for path, name in found.items() if path not in name_of and (section or path not in taken)]
    if not sections and name_of.items() <= found.items() and all(name and name not in names for name in strays):
        tables[0].skip += strays
        group.place = {"path": pattern} | ({"section": section} if section else {})
        return [group]
    return [
        Group([table], [name], table.place | ({"belongs_to": name} if name else {}))
        for table, name in zip(tables, group.names, strict=True)
    ]


def _name_lone_files(groups: list[Group], known: set[str]) -> None:
    """A lone file may bear the name of a run that others have, as run3/offgas.csv does."""
    named = known.union(label_key(label) for group in groups for label, _, _ in group.labels()) - {""}
    # Folders such as run1 and run2 name runs, even where their files have nothing in common.
    folders = {table.file.parent.name for group in groups for table in group.tables}
    if not named and len(folders) > 1 and len({re.sub(r"\d+", "", name) for name in folders}) == 1:
        named = set(map(label_key, folders))
    for group in groups:
        table, *others = group.tables
        if not others and not group.names[0] and not table.vessels:
            texts = [table.place.get("section", ""), table.file.stem, table.file.parent.name]
            if name := next((found[-1] for text in texts if (found := list(known_names(text, named)))), None):
                group.names, group.place["belongs_to"] = [name], name
