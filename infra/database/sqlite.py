"""One SQLite file in WAL mode."""

import sqlite3
from pathlib import Path
from typing import Any, cast

from sqlalchemy import QueuePool, create_engine

from infra.database.base import WAIT_SECONDS, Database, StoreDamaged, StoreFull, StoreUnavailable

_PASSING = {
    sqlite3.SQLITE_BUSY,
    sqlite3.SQLITE_CANTOPEN,
    sqlite3.SQLITE_IOERR,
    sqlite3.SQLITE_LOCKED,
    sqlite3.SQLITE_NOMEM,
    sqlite3.SQLITE_PERM,
    sqlite3.SQLITE_PROTOCOL,
    sqlite3.SQLITE_READONLY,
}


class SqliteDatabase(Database):
    BEGIN_SNAPSHOT = "BEGIN"
    BEGIN_WRITE = "BEGIN IMMEDIATE"
    NOW_MILLISECONDS = "CAST((julianday('now') - 2440587.5) * 86400000 AS INTEGER)"

    def __init__(self, path: Path | None, *, connections: int, durable: bool) -> None:
        """The file must exist, so that a deleted one is never silently made again.

        With no path, each connection has a nameless file that vanishes with it.
        """
        self._path = path

        def connect() -> sqlite3.Connection:
            connection = sqlite3.connect(
                f"{path.absolute().as_uri()}?mode=rw" if path else "",
                uri=True,
                timeout=WAIT_SECONDS,
                isolation_level=None,
                check_same_thread=False,
            )
            connection.execute(f"PRAGMA synchronous = {'FULL' if durable else 'NORMAL'}")
            connection.execute(f"PRAGMA fullfsync = {int(durable)}")
            connection.execute(f"PRAGMA secure_delete = {int(durable)}")
            # A store has two dozen connections and ten files, so each is kept small.
            connection.execute("PRAGMA cache_size = -4096")
            connection.execute(f"PRAGMA wal_autocheckpoint = {4096 if durable else 1024}")
            connection.execute(f"PRAGMA journal_size_limit = {(20 if durable else 5) * 2**20}")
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
        self.rows("PRAGMA journal_mode = WAL")

    def rows_despite_damage(self, sql: str, *parameters: object) -> list[Any]:
        """Slower than `rows`. Text that is not UTF-8 comes as bytes, and spoils no other row."""
        with self.connect() as connection:
            driver = cast(sqlite3.Connection, connection.connection.driver_connection)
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
        # A read model has no tables until its first leader has made them.
        passing = code in _PASSING or (code and str(error).startswith("no such table"))
        return StoreUnavailable(cause) if passing else None


def _text_or_bytes(stored: bytes) -> str | bytes:
    try:
        return stored.decode()
    except UnicodeDecodeError:
        return stored
