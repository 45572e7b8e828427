"""The durable record of a live batch: an append-only SQLite file that other processes may read and add to."""

import json
import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, suppress
from pathlib import Path, PurePath
from typing import Any, Literal, TypeVar

from fermpilot.errors import InputError
from fermpilot.reactor.journal.records import KINDS, Record
from fermpilot.reactor.locks import is_locked, sqlite_uri, take_lock
from fermpilot.tables.files import PathLike

Kind = TypeVar("Kind", bound=Record)

VERSION = 1
_APPLICATION_ID = int.from_bytes(b"FERM")
_SCHEMA = f"""
BEGIN IMMEDIATE;
CREATE TABLE records (
    id INTEGER PRIMARY KEY, clock REAL NOT NULL, time_h REAL NOT NULL, kind TEXT NOT NULL, data TEXT NOT NULL
);
CREATE INDEX records_by_kind ON records (kind, id);
PRAGMA application_id = {_APPLICATION_ID};
PRAGMA user_version = {VERSION};
COMMIT;
"""


class JournalError(InputError):
    """The journal can't be read or written."""


class Journal(AbstractContextManager["Journal"]):
    """Opened to "read", to "add" entries beside a running controller, or to "own" it as that controller."""

    def __init__(self, path: PathLike, mode: Literal["read", "add", "own"] = "read") -> None:
        self.path = Path(path).resolve()
        if mode != "own" and not self.path.is_file():
            raise JournalError(f"There is no journal at {path}. It is made when fermpilot control starts.")
        if mode != "read":
            refuse_share(self.path)
        self._logging_ahead = False
        self._lock = take_lock(_lock_path(self.path), str(self.path)) if mode == "own" else None
        try:
            with self._reporting("opened"):
                access = {"read": "ro", "add": "rw", "own": "rwc"}[mode]
                self.database = sqlite3.connect(sqlite_uri(self.path, access), uri=True, timeout=5)
                self._prepare(own=mode == "own")
        except JournalError:
            self.close()
            raise

    def _prepare(self, own: bool) -> None:
        def ask(question: str) -> Any:
            return self.database.execute(question).fetchone()[0]

        if own and ask("SELECT count(*) FROM sqlite_master") == 0:
            self.database.executescript(_SCHEMA)
        if ask("PRAGMA application_id") != _APPLICATION_ID:
            raise JournalError(f"{self.path} is not a fermpilot journal.")
        if (version := ask("PRAGMA user_version")) != VERSION:
            raise JournalError(f"{self.path} is a journal of version {version}, and this fermpilot reads {VERSION}.")
        if own:
            # With a write-ahead log, no reader can hold up the controller.
            self.database.execute("PRAGMA journal_mode = WAL")
            self._logging_ahead = True
        self.database.executescript("PRAGMA synchronous = FULL; PRAGMA fullfsync = ON; PRAGMA trusted_schema = OFF")

    def append(self, records: Sequence[Record]) -> None:
        """All of them reach the disk before this returns, or none does."""
        rows = [(each.clock, each.time_h, each.kind, json.dumps(each.data, allow_nan=False)) for each in records]
        with self._reporting("written"), self.database:
            insert = "INSERT INTO records (clock, time_h, kind, data) VALUES (?, ?, ?, ?)"
            ids = [self.database.execute(insert, row).lastrowid for row in rows]
        for record, number in zip(records, ids, strict=True):
            record.id = number or 0

    def records(self, *kinds: type[Kind], after: int = 0, order: Literal["ASC", "DESC"] = "ASC") -> Iterator[Kind]:
        """Those of the given kinds, in the order stored. `Record` stands for all."""
        classes = {name: each for name, each in KINDS.items() if issubclass(each, kinds)}
        # Without a filter, SQLite need not sort.
        among = f"AND kind IN ({', '.join(map(repr, classes))})" if classes != KINDS else ""
        query = f"SELECT kind, time_h, data, clock, id FROM records WHERE id > ? {among} ORDER BY id {order}"
        with self._reporting("read"):
            for kind, time_h, data, clock, number in self.database.execute(query, (after,)):
                yield classes[kind](time_h=time_h, clock=clock, id=number, **json.loads(data))

    def last(self, *kinds: type[Kind]) -> Kind | None:
        return next(self.records(*kinds, order="DESC"), None)

    @contextmanager
    def _reporting(self, action: str) -> Iterator[None]:
        try:
            yield
        except (sqlite3.Error, ValueError, KeyError) as error:
            raise JournalError(f"The journal {self.path} can't be {action}: {error}.") from None

    def close(self) -> None:
        if self._logging_ahead:
            # One plain file again, which can be copied, and read from a read-only folder. A reader may prevent it.
            with suppress(sqlite3.Error):
                self.database.executescript("PRAGMA busy_timeout = 200; PRAGMA journal_mode = DELETE")
        for connection in (getattr(self, "database", None), self._lock):
            if connection is not None:
                connection.close()

    def __exit__(self, *_: object) -> None:
        self.close()


def _lock_path(journal: Path) -> Path:
    return journal.with_name(f"{journal.name}.lock")


def has_controller(journal: PathLike) -> bool:
    """Whether a controller owns this journal at present."""
    return is_locked(_lock_path(Path(journal).resolve()))


def refuse_share(journal: PurePath) -> None:
    """Resolving a path turns a mapped drive into its share."""
    if journal.drive.startswith("\\\\"):
        raise JournalError(
            f"{journal} is on a network share, where records could be lost, so it can only be read. "
            "Keep the journal on a disk of this computer: move it there, and name it as journal in the run file."
        )
