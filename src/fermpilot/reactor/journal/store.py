"""The durable record of a live batch: an append-only SQLite file that other processes may read and add to."""

import json
import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path, PurePath
from typing import Any, Literal, Self

from fermpilot.errors import InputError
from fermpilot.reactor.locks import is_locked, sqlite_uri, take_lock
from fermpilot.tables.files import PathLike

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


@dataclass
class Record:
    kind: str
    time_h: float
    data: dict[str, Any]
    clock: float = 0.0  # seconds since 1970, by this computer
    id: int = 0  # given once it is stored


class Journal:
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

    def records(self, *kinds: str, after: int = 0) -> Iterator[Record]:
        """In the order stored: those of the given kinds, or all."""
        return self._select(kinds, after, "id")

    def last(self, *kinds: str) -> Record | None:
        return next(self._select(kinds, 0, "id DESC LIMIT 1"), None)

    def _select(self, kinds: Sequence[str], after: int, order: str) -> Iterator[Record]:
        among = f"AND kind IN ({', '.join('?' * len(kinds))})" if kinds else ""
        query = f"SELECT kind, time_h, data, clock, id FROM records WHERE id > ? {among} ORDER BY {order}"
        with self._reporting("read"):
            for kind, time_h, data, clock, number in self.database.execute(query, (after, *kinds)):
                yield Record(kind, time_h, json.loads(data), clock, number)

    @contextmanager
    def _reporting(self, action: str) -> Iterator[None]:
        try:
            yield
        except (sqlite3.Error, json.JSONDecodeError) as error:
            raise JournalError(f"The journal {self.path} can't be {action}: {error}.") from None

    def close(self) -> None:
        if self._logging_ahead:
            # One plain file again, which can be copied, and read from a read-only folder. A reader may prevent it.
            with suppress(sqlite3.Error):
                self.database.executescript("PRAGMA busy_timeout = 200; PRAGMA journal_mode = DELETE")
        for connection in (getattr(self, "database", None), self._lock):
            if connection is not None:
                connection.close()

    def __enter__(self) -> Self:
        return self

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
