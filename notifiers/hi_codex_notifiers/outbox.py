"""One SQLite file that holds what any of the user's processes has yet to deliver.

An entry belongs to the process that posted or adopted it for as long as that process holds the
lock on its owner file. The system frees the lock however the process ends.
"""

import contextlib
import os
import threading
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Literal, NamedTuple, TypeVar

import msgspec

from hi_codex_notifiers.notification import Notification

if TYPE_CHECKING:
    from sqlite3 import Connection

T = TypeVar("T")
Result = Literal["delivered", "retried", "failed", "expired", "replaced"]

FORMAT = 1
MAX_AGE_SECONDS = 7 * 86400
MAX_ENTRIES = 5000
MAX_BYTES = 32 * 2**20
BUSY_SECONDS = 3.0
_PRUNE_EVERY = 50

# A settled entry loses its body and keeps its id, so that posting it again sends nothing.
_SCHEMA = (
    """CREATE TABLE entries (
        position INTEGER PRIMARY KEY, destination TEXT, id TEXT, channel TEXT, posted REAL,
        owner TEXT, body BLOB, UNIQUE (destination, id))""",
    "CREATE TABLE counts (channel TEXT, result TEXT, total INTEGER, PRIMARY KEY (channel, result))",
    f"PRAGMA user_version = {FORMAT}",
)
_PRUNE = """
    DELETE FROM entries WHERE posted < ? OR position IN (
        SELECT position FROM (
            SELECT position, count(*) OVER newer AS entries, sum(length(body)) OVER newer AS bytes
            FROM entries WINDOW newer AS (PARTITION BY body IS NULL ORDER BY position DESC))
        WHERE entries > ? OR bytes > ?)
    RETURNING channel, body IS NOT NULL"""
_COUNT = "INSERT INTO counts VALUES (?, ?, 1) ON CONFLICT DO UPDATE SET total = total + 1"


class OutboxEntry(NamedTuple):
    notification: Notification
    posted: float
    stored: bool


class Statistics(NamedTuple):
    depth: int
    deliveries: dict[tuple[str, str], int]  # by channel and result


class _NewerFormatError(Exception):
    pass


class Outbox:
    """The outbox. It opens on first use, on any thread, and keeps a fault in `trouble`."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.trouble: str | None = None
        self.expired = 0
        self._owners = path.with_name(f"{path.name}-owners")
        self._owner = os.urandom(8).hex()
        self._mutex = threading.Lock()
        self._database: Connection | None = None
        self._owner_lock: Connection | None = None
        self._added = 0

    def adopt(self, destination: str) -> list[OutboxEntry]:
        """Take over what ended processes left for `destination`, oldest first."""

        def work(database: "Connection") -> list[OutboxEntry]:
            self._prune(database)
            self._become_owner()
            rows = database.execute(
                "SELECT position, owner, posted, body FROM entries"
                " WHERE destination = ? AND body IS NOT NULL ORDER BY position",
                (destination,),
            ).fetchall()
            ended = {owner for owner in {row[1] for row in rows} if not self._owner_is_alive(owner)}
            entries = []
            for position, owner, posted, body in rows:
                if owner in ended:
                    claim = "UPDATE entries SET owner = ? WHERE position = ?"
                    database.execute(claim, (self._owner, position))
                    notification = msgspec.json.decode(body, type=Notification)
                    entries.append(OutboxEntry(notification, posted, stored=True))
            return entries

        return self._transact(work) or []

    def add(self, destination: str, channel: str, notification: Notification) -> bool | None:
        """Store a notice. Return True, False if its id is known, or None after a fault."""

        def work(database: "Connection") -> bool:
            self._become_owner()
            self._added += 1
            if self._added % _PRUNE_EVERY == 0:
                self._prune(database)
            body = msgspec.json.encode(notification)
            row = (destination, notification.id, channel, time.time(), self._owner, body)
            insert = "INSERT OR IGNORE INTO entries VALUES (NULL, ?, ?, ?, ?, ?, ?)"
            return database.execute(insert, row).rowcount == 1

        return self._transact(work)

    def record(self, destination: str | None, channel: str, id: str, result: Result) -> None:
        """Count an attempt, and settle the entry unless it will be tried again."""

        def work(database: "Connection") -> None:
            database.execute(_COUNT, (channel, result))
            if result != "retried":
                settle = "UPDATE entries SET body = NULL WHERE destination = ? AND id = ?"
                database.execute(settle, (destination, id))

        self._transact(work)

    def statistics(self) -> Statistics:
        def work(database: "Connection") -> Statistics:
            (depth,) = database.execute("SELECT count(body) FROM entries").fetchone()
            counts = database.execute("SELECT channel, result, total FROM counts")
            return Statistics(depth, {(name, result): total for name, result, total in counts})

        return (self._transact(work) if self.path.exists() else None) or Statistics(0, {})

    def close(self) -> None:
        """Close the outbox, and leave this process's undelivered entries to the next process."""
        with self._mutex:
            if self._database:
                self._database.close()
            if self._owner_lock:
                self._owner_lock.close()
                with contextlib.suppress(OSError):
                    (self._owners / self._owner).unlink()
            self._database = self._owner_lock = None

    def _transact(self, work: Callable[["Connection"], T]) -> T | None:
        import sqlite3

        with self._mutex:
            try:
                self._database = self._database or self._open()
                with self._writing(self._database):
                    return work(self._database)
            except _NewerFormatError as error:
                self.trouble = str(error)
            except (sqlite3.OperationalError, OSError) as error:
                self.trouble = (
                    f"Cannot write {self.path} ({getattr(error, 'strerror', error)}). "
                    "Check its permissions and the free space."
                )
            except (sqlite3.Error, msgspec.DecodeError) as error:
                self.trouble = f"{self.path} is damaged ({error}). Delete it."
            return None

    @contextlib.contextmanager
    def _writing(self, database: "Connection") -> Iterator[None]:
        database.execute(f"PRAGMA busy_timeout = {self._busy_timeout() * 1000:.0f}")
        with database:
            database.execute("BEGIN IMMEDIATE")
            yield

    def _busy_timeout(self) -> float:
        """Return how long to wait for the file's lock. A suspended holder delays us only once."""
        return 0.05 if self.trouble else BUSY_SECONDS

    def _open(self) -> "Connection":
        self.path.parent.mkdir(0o700, parents=True, exist_ok=True)
        database = _connect(self.path, self._busy_timeout())
        try:
            if (found := _format_of(database)) > FORMAT:
                raise _NewerFormatError(
                    f"{self.path} has format {found}, and this hi-codex reads up to format "
                    f"{FORMAT}. Upgrade hi-codex; the file is untouched."
                )
            database.execute("PRAGMA synchronous = NORMAL")
            _write_ahead(database, self._busy_timeout())
            with self._writing(database):
                for statement in () if _format_of(database) else _SCHEMA:
                    database.execute(statement)
        except BaseException:
            database.close()
            raise
        return database

    def _prune(self, database: "Connection") -> None:
        limits = (time.time() - MAX_AGE_SECONDS, MAX_ENTRIES, MAX_BYTES)
        for channel, undelivered in database.execute(_PRUNE, limits).fetchall():
            if undelivered:
                database.execute(_COUNT, (channel, "expired"))
                self.expired += 1

    def _become_owner(self) -> None:
        """Lock our owner file. Call this in a transaction, so nobody sees it unlocked."""
        if self._owner_lock:
            return
        self._owners.mkdir(0o700, exist_ok=True)
        for file in self._owners.iterdir():
            if not self._owner_is_alive(file.name):
                file.unlink(missing_ok=True)
        lock = _connect(self._owners / self._owner, 0)
        lock.execute("PRAGMA journal_mode = OFF")
        lock.execute("BEGIN EXCLUSIVE")
        self._owner_lock = lock

    def _owner_is_alive(self, owner: str) -> bool:
        import sqlite3

        address = f"{(self._owners / owner).absolute().as_uri()}?mode=ro"
        try:
            with contextlib.closing(sqlite3.connect(address, timeout=0, uri=True)) as probe:
                _format_of(probe)
        except sqlite3.Error as error:
            return error.sqlite_errorcode == sqlite3.SQLITE_BUSY
        return False


def _connect(path: Path, patience: float) -> "Connection":
    import sqlite3

    # Only a new file is opened here: closing a descriptor drops the process's locks on its file.
    with contextlib.suppress(FileExistsError):
        path.touch(0o600, exist_ok=False)
    return sqlite3.connect(path, timeout=patience, isolation_level=None, check_same_thread=False)


def _format_of(database: "Connection") -> int:
    return int(database.execute("PRAGMA user_version").fetchone()[0])


def _write_ahead(database: "Connection", patience: float) -> None:
    """Turn on WAL mode, whose commits need no fsync. SQLite ignores its busy timeout for this."""
    import sqlite3

    deadline = time.monotonic() + patience
    while True:
        try:
            database.execute("PRAGMA journal_mode = WAL")
            return
        except sqlite3.OperationalError as error:
            if error.sqlite_errorcode != sqlite3.SQLITE_BUSY or time.monotonic() > deadline:
                raise
            time.sleep(0.01)
