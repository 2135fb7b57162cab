"""A PostgreSQL database. The log and the tables beside it are in the schema `threadlog`."""

from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from typing import Any, cast

import psycopg
from psycopg import errors
from psycopg.conninfo import conninfo_to_dict, make_conninfo
from sqlalchemy import Connection, create_engine

from infra.database.base import (
    WAIT_SECONDS,
    ConnectionLost,
    Database,
    StoreDamaged,
    StoreFull,
    StoreUnavailable,
)
from infra.database.postgres_async import AsyncConnections
from infra.errors import SetupError
from infra.runtime.concurrency import Executor

# With these, a server that stops answering is noticed in seconds. The URL may override any.
_DEFAULTS = {
    "application_name": "threadlog",
    "connect_timeout": WAIT_SECONDS,
    "keepalives_idle": 10,
    "keepalives_interval": 2,
    "keepalives_count": 3,
    "tcp_user_timeout": 15_000,
}

IN_USE = 0x7468_7264
"""The advisory lock that every session holds, which shows whether others have the store open."""

# These override the server's defaults. An append needs READ COMMITTED, to see the latest rows once
# it holds the lock, and a synchronous commit, to be durable. The timeouts keep a frozen process
# from holding up the others.
_SESSION = f"""
    SET search_path = threadlog;
    SET client_encoding = 'UTF8';
    SET default_transaction_isolation = 'read committed';
    SET jit = off;
    SET lock_timeout = '3s';
    SET idle_in_transaction_session_timeout = '60s';
    SELECT pg_advisory_lock_shared({IN_USE});
    SELECT set_config('synchronous_commit', 'on', false)
    WHERE current_setting('synchronous_commit') = 'off'
"""

_PLAN_BY_INDEX = """
    SELECT set_config('plan_cache_mode', 'force_generic_plan', true),
        set_config('enable_seqscan', 'off', true), set_config('enable_bitmapscan', 'off', true),
        set_config('max_parallel_workers_per_gather', '0', true)
"""

# These errors may go away: the server is a standby, a privilege is missing, or a read model's build
# was dropped after it was replaced.
_TRANSIENT = (
    errors.ReadOnlySqlTransaction,
    errors.InsufficientPrivilege,
    errors.UndefinedTable,
    errors.InvalidSchemaName,
)
_DAMAGE = (errors.DataCorrupted, errors.IndexCorrupted, errors.UndefinedFile)


ASYNC_CONNECTIONS = 3


def _conninfo(url: str) -> str:
    try:
        options: dict[str, Any] = _DEFAULTS | conninfo_to_dict(url)
    except psycopg.ProgrammingError:
        # The driver's message would quote the URL, password and all.
        raise SetupError("THREADLOG_DATABASE_URL: not a valid PostgreSQL URL") from None
    return make_conninfo(**options)


def connect(url: str) -> psycopg.Connection[Any]:
    connection = psycopg.connect(_conninfo(url), autocommit=True)
    connection.execute(_SESSION)
    return connection


def _driver(connection: Connection) -> psycopg.Connection[Any]:
    return cast("psycopg.Connection[Any]", connection.connection.driver_connection)


def copy_rows(
    connection: Connection, table: str, types: Sequence[str], rows: Iterable[Sequence[Any]]
) -> None:
    with _driver(connection).cursor().copy(f"COPY {table} FROM STDIN (FORMAT binary)") as copy:
        copy.set_types(types)
        for row in rows:
            copy.write_row(row)


class PostgresDatabase(Database):
    BEGIN_SNAPSHOT = "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY"
    BEGIN_WRITE = "BEGIN"
    NUMBERED_MARK = "$"
    NOW_MILLISECONDS = "(extract(epoch FROM clock_timestamp()) * 1000)::bigint"

    def __init__(self, url: str, *, connections: int) -> None:
        self.url = url
        self._async = AsyncConnections(_conninfo(url), _SESSION, ASYNC_CONNECTIONS)
        super().__init__(
            create_engine(
                "postgresql+psycopg://",
                creator=lambda: connect(url),
                pool_size=connections,
                max_overflow=0,
                pool_timeout=WAIT_SECONDS,
                pool_use_lifo=True,
                isolation_level="AUTOCOMMIT",
                hide_parameters=True,
                use_native_hstore=False,
            ),
            connections,
        )

    async def query(
        self, sql: str, values: Sequence[object], executor: Executor | None = None
    ) -> list[Any]:
        with suppress(ConnectionLost), self.translating():
            return await self._async.rows(sql, values)
        with self.translating():
            return await self._async.rows(sql, values)

    def query_blocking(self, sql: str, values: Sequence[object]) -> list[Any]:
        # The best plan for a costly query depends on its values, so it is not prepared.
        return self._fetch(lambda cursor: cursor.execute(sql, values, prepare=False))

    def query_by_index(self, sql: str, values: Sequence[object]) -> list[Any]:
        """Run a query as `query_blocking` does, but plan it only once, to read indexes."""

        def execute(cursor: psycopg.RawCursor[Any]) -> None:
            # A pipeline is one round trip and one transaction, with which the settings end.
            with cursor.connection.pipeline():
                cursor.connection.execute(_PLAN_BY_INDEX, prepare=True)
                cursor.execute(sql, values, prepare=True)

        return self._fetch(execute)

    def _fetch(self, execute: Callable[[psycopg.RawCursor[Any]], object]) -> list[Any]:
        def run(connection: Connection) -> list[Any]:
            driver = _driver(connection)
            try:
                execute(cursor := psycopg.RawCursor(driver))
                return cursor.fetchall()
            finally:
                if driver.broken:
                    connection.invalidate()
                    self.engine.dispose()

        return self.read(run)

    def close(self) -> None:
        self._async.close()
        super().close()

    def placeholders(self, sql: str) -> str:
        return sql.replace("?", "%s")

    def _unavailable(self, error: BaseException) -> StoreUnavailable | None:
        if not isinstance(error, (psycopg.OperationalError, *_TRANSIENT, *_DAMAGE)):
            return None
        if error.sqlstate and error.sqlstate.startswith("54"):
            return None  # A value exceeds one of PostgreSQL's limits, so waiting will not help.
        # Only the first line is kept, since later ones may quote a row.
        cause = "PostgreSQL: " + str(error).partition("\n")[0]
        if isinstance(error, _DAMAGE):
            return StoreDamaged(cause, self)
        if isinstance(error, errors.DiskFull):
            return StoreFull(cause)
        if error.sqlstate is None or error.sqlstate.startswith(("08", "57P")):
            return ConnectionLost(cause)
        return StoreUnavailable(cause)
