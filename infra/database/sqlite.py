"""One SQLite file in WAL mode."""

import sqlite3
import sys
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from pathlib import Path
from resource import RUSAGE_SELF, getrusage
from typing import IO, Any, cast

from sqlalchemy import Connection, PoolProxiedConnection, QueuePool, create_engine

from infra.database.base import (
    WAIT_SECONDS,
    Database,
    OutcomeUnknown,
    StoreDamaged,
    StoreFull,
    StoreUnavailable,
)
from infra.database.open_files import OpenFiles
from infra.errors import SetupError
from infra.runtime.concurrency import Executor
from infra.runtime.files import partial_file

_TRANSIENT = {
    sqlite3.SQLITE_BUSY,
    sqlite3.SQLITE_CANTOPEN,
    sqlite3.SQLITE_IOERR,
    sqlite3.SQLITE_LOCKED,
    sqlite3.SQLITE_NOMEM,
    sqlite3.SQLITE_PERM,
    sqlite3.SQLITE_PROTOCOL,
    sqlite3.SQLITE_READONLY,
}
_NOT_TEXT = ("Could not decode to UTF-8", "JSON cannot hold BLOB")

LOOP_SECONDS = 0.002
"""How long a query may hold the event loop before it is stopped, and run on a thread."""
LOOP_CHECK_STEPS = 250
"""The clock is checked after this many steps of SQLite's virtual machine, which is a few rows."""
DISK_WAIT_SECONDS = 0.0002
"""A query that spent this long off the processor may have waited for the disk."""
STALL_SECONDS = 0.02
"""A query that took this long is slow even if it read no disk, as on a network file system."""
OFF_LOOP_FACTOR = 20
"""After a slow query, the file is read on threads for this many times as long as that took."""


def require_recent_sqlite() -> None:
    """Raise `SetupError` if SQLite is older than 3.35, which added the `RETURNING` clause."""
    if sqlite3.sqlite_version_info < (3, 35):
        raise SetupError(
            f"this Python has SQLite {sqlite3.sqlite_version}, and an embedded store needs 3.35 or"
            " later; upgrade the system's SQLite library, or use a Python that has a newer one"
        )


class SqliteDatabase(Database):
    BEGIN_SNAPSHOT = "BEGIN"
    BEGIN_WRITE = "BEGIN IMMEDIATE"
    NUMBERED_MARK = "?"
    NOW_MILLISECONDS = "CAST((julianday('now') - 2440587.5) * 86400000 AS INTEGER)"

    def __init__(
        self, path: Path | None, *, connections: int, durable: bool, files: OpenFiles | None = None
    ) -> None:
        """Set up a pool of connections to the file at `path`.

        Only `create` makes the file, so a deleted one is never silently made again. With no path,
        each connection has its own temporary file, which is deleted when it closes. Several pools
        of one file should be given the same `files`.
        """
        self._path, self._durable = path, durable
        self._off_loop_until, self._blocks_read = 0.0, 0
        self._files = files or (OpenFiles(path) if path else None)

        def connect() -> sqlite3.Connection:
            self.check_files()
            connection = sqlite3.connect(
                f"{path.absolute().as_uri()}?mode=rw" if path else "",
                uri=True,
                timeout=WAIT_SECONDS,
                isolation_level=None,
                check_same_thread=False,
            )
            connection.execute(f"PRAGMA synchronous = {'FULL' if durable else 'NORMAL'}")
            connection.execute(f"PRAGMA fullfsync = {int(durable)}")
            connection.execute("PRAGMA secure_delete = 1")
            # A store has many connections and files, so each cache and WAL is kept small.
            connection.execute("PRAGMA cache_size = -4096")
            connection.execute(f"PRAGMA wal_autocheckpoint = {4096 if durable else 1024}")
            connection.execute(f"PRAGMA journal_size_limit = {(20 if durable else 5) * 2**20}")
            self._remember_files(connection)
            return connection

        super().__init__(
            create_engine(
                "sqlite://",
                creator=connect,
                poolclass=QueuePool,
                pool_size=connections,
                max_overflow=0,
                pool_timeout=WAIT_SECONDS,
                pool_use_lifo=True,
                isolation_level="AUTOCOMMIT",
                hide_parameters=True,
            ),
            connections,
        )

    def create(self) -> None:
        # Closing any descriptor of a file drops this process's locks on it, so never reopen one.
        if self._path and not self._path.exists():
            self._path.touch(mode=0o600)
        with self.connect() as connection:
            self.fetch(connection, "PRAGMA journal_mode = WAL", ())
            self._remember_files(_driver(connection))

    @contextmanager
    def connect(self) -> Iterator[Connection]:
        self._check_files_if_due()
        with super().connect() as connection:
            driver = _driver(connection)
            changes = driver.total_changes
            yield connection
            has_written = driver.total_changes != changes
        if has_written and self._durable:
            # Only a check after the commit shows that the next process will find the write.
            try:
                self.check_files()
            except StoreUnavailable as unavailable:
                raise OutcomeUnknown(unavailable.cause) from unavailable

    async def query(self, sql: str, values: Sequence[object], executor: Executor) -> list[Any]:
        """Run the query on the event loop, since most take less time than handing over to a thread.

        One that has many rows to read, or that waits for the disk, is stopped and run on a thread.
        """
        has_idle_connection = cast(QueuePool, self.engine.pool).checkedin() > 0
        is_allowed = has_idle_connection and time.monotonic() >= self._off_loop_until
        if is_allowed and self._connection_slots.acquire_if_free():
            try:
                return self._query_briefly(sql, values)
            except sqlite3.Error:
                pass  # If it was not just interrupted, the thread meets the error and reports it.
            finally:
                self._connection_slots.release()
        return await executor.run(self.query_blocking, sql, values)

    def query_blocking(self, sql: str, values: Sequence[object]) -> list[Any]:
        return self.read(lambda connection: _driver(connection).execute(sql, values).fetchall())

    def _query_briefly(self, sql: str, values: Sequence[object]) -> list[Any]:
        self._check_files_if_due()
        worked_before, pooled = time.thread_time(), self.engine.raw_connection()
        began = time.monotonic()
        driver, deadline = cast(sqlite3.Connection, pooled.driver_connection), began + LOOP_SECONDS
        driver.set_progress_handler(lambda: time.monotonic() > deadline, LOOP_CHECK_STEPS)
        try:
            return driver.execute(sql, values).fetchall()
        finally:
            took, worked = time.monotonic() - began, time.thread_time() - worked_before
            was_cold = took - worked > DISK_WAIT_SECONDS and self._has_read_disk()
            if was_cold or worked > LOOP_SECONDS or took > STALL_SECONDS:
                self._off_loop_until = began + took * OFF_LOOP_FACTOR
            driver.set_progress_handler(None, 0)
            pooled.close()

    def _has_read_disk(self) -> bool:
        """Return whether the process has read from a disk since the last call.

        If it has not, a query that waited was only preempted, which a thread would not avoid.
        """
        before, self._blocks_read = self._blocks_read, getrusage(RUSAGE_SELF).ru_inblock
        return self._blocks_read > before

    def truncate_wal(self) -> bool:
        """Empty the WAL, which holds old versions of pages. Return False if it is still in use."""
        with self.connect() as connection:
            # Truncating holds up writers while it waits for readers, so it may not wait long.
            connection.exec_driver_sql("PRAGMA busy_timeout = 50")
            try:
                self.fetch(connection, "PRAGMA wal_checkpoint(PASSIVE)", ())
                ((busy, _, _),) = self.fetch(connection, "PRAGMA wal_checkpoint(TRUNCATE)", ())
            finally:
                connection.exec_driver_sql(f"PRAGMA busy_timeout = {WAIT_SECONDS * 1000}")
        return not busy

    def check_files(self) -> None:
        try:
            fault = self._files and self._files.fault()
        except OSError as error:
            raise StoreUnavailable(f"{self._path}: {error.strerror}") from error
        if fault:
            raise StoreDamaged(fault, self)

    def close(self) -> None:
        if self._files:
            # This comes first, since the last connection to close deletes the WAL.
            self._files.forget()
        super().close()

    def _check_files_if_due(self) -> None:
        if self._files and self._files.is_check_due():
            self.check_files()

    def _remember_files(self, connection: sqlite3.Connection) -> None:
        if self._files:
            connection.execute("PRAGMA schema_version").fetchall()
            self._files.remember()

    @contextmanager
    def temporary_copy(self, directory: Path) -> Iterator[IO[bytes]]:
        """Yield a consistent copy of the database, in a file that is removed even after a kill."""
        with partial_file(directory / "threadlog") as (file, path):
            target = sqlite3.connect(path.absolute())
            target.executescript("PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF")
            # An unlinked file is not left behind even by a power cut. Apple's SQLite refuses to use
            # one, so this is done only on Linux.
            if sys.platform == "linux":
                path.unlink()
            with closing(target), self.connect() as connection:
                connection.exec_driver_sql(self.BEGIN_SNAPSHOT)
                # SQLite copies pages without checking them, and a backup of a damaged log must not
                # look like a good one.
                if self.fetch(connection, "PRAGMA quick_check(1)", ()) != [("ok",)]:
                    raise StoreDamaged(f"{self._path}: database disk image is malformed", self)
                try:
                    _driver(connection).backup(target)
                except sqlite3.OperationalError as error:
                    cause = f"cannot copy {self._path} to {directory}: {error}"
                    raise StoreUnavailable(cause) from error
            yield file

    def rows_despite_damage(self, sql: str, *parameters: object) -> list[Any]:
        """Run a query as `rows` does, but return text that is not valid UTF-8 as bytes.

        This is slower, but one damaged value does not fail the whole query.
        """
        with self.connect() as connection:
            driver = _driver(connection)
            driver.text_factory = _text_or_bytes
            try:
                return self.fetch(connection, sql, parameters)
            finally:
                driver.text_factory = str

    def _unavailable(self, error: BaseException) -> StoreUnavailable | None:
        code = getattr(error, "sqlite_errorcode", 0) & 0xFF
        cause = f"{self._path or 'a temporary file'}: {error}"
        if code == sqlite3.SQLITE_FULL:
            return StoreFull(cause)
        if code in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB):
            return StoreDamaged(cause, self)
        # The log is the only durable database. Its recorder handles this error itself, to show an
        # auditor which row is damaged.
        if not self._durable and str(error).startswith(_NOT_TEXT):
            return StoreDamaged(f"{self._path}: a value is not UTF-8", self)
        # A read model has no tables until its first leader has made them.
        is_transient = code in _TRANSIENT or (code and str(error).startswith("no such table"))
        return StoreUnavailable(cause) if is_transient else None


class HeldSqliteDatabase(SqliteDatabase):
    """A single connection that stays open, for queries short enough to run on the event loop."""

    def __init__(self, files: OpenFiles) -> None:
        super().__init__(files.path, connections=1, durable=True, files=files)
        self._held: PoolProxiedConnection | None = None
        # A statement under way on another thread would pin this one to its older snapshot.
        self._in_use = threading.RLock()

    def rows(self, sql: str, *parameters: object) -> list[Any]:
        self._check_files_if_due()
        with self.translating(), self._in_use:
            self._held = self._held or self.engine.raw_connection()
            cursor = self._held.cursor()
            cursor.execute(sql, parameters)
            return list(cursor.fetchall())

    def checkpoint(self) -> None:
        """Copy the WAL into the database through the open files, even if one has been deleted."""
        if self._held:
            with self.translating(), self._in_use:
                cursor = self._held.cursor()
                cursor.execute("PRAGMA wal_checkpoint(PASSIVE)")
                cursor.fetchall()

    def close(self) -> None:
        with self._in_use:
            if self._held:
                self._held.close()
                self._held = None
        super().close()


def _driver(connection: Connection) -> sqlite3.Connection:
    return cast(sqlite3.Connection, connection.connection.driver_connection)


def _text_or_bytes(stored: bytes) -> str | bytes:
    try:
        return stored.decode()
    except UnicodeDecodeError:
        return stored
