"""The interface that SQLite and PostgreSQL share, and the errors that it raises.

Connections are in autocommit mode, so each transaction is begun explicitly.
"""

import logging
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from copy import copy
from typing import Any, ClassVar, Self, TypeVar

from sqlalchemy import Connection, Engine, exc

from infra.errors import Unavailable
from infra.runtime.concurrency import Executor, FairSemaphore

T = TypeVar("T")

WAIT_SECONDS = 5
"""How long an operation waits for a connection, or for a lock."""


class StoreUnavailable(Unavailable):
    """The database cannot be used now. `cause` may name hosts or files, so it is for operators."""

    code = "STORE_UNAVAILABLE"
    MESSAGE = "The store is not available. Try again shortly."

    def __init__(self, cause: str) -> None:
        super().__init__(self.MESSAGE)
        self.cause = cause

    def __str__(self) -> str:
        return self.cause


class ConnectionLost(StoreUnavailable):
    """The connection broke. A write that ends this way may still have been committed."""


class OutcomeUnknown(StoreUnavailable):
    code = "OUTCOME_UNKNOWN"
    MESSAGE = (
        "The store went away during this write, which may or may not have been made."
        " A retry with the same Idempotency-Key is safe."
    )


class StoreFull(StoreUnavailable):
    code = "STORE_FULL"
    MESSAGE = "The store's disk is full, so nothing was written."


class StoreDamaged(StoreUnavailable):
    """Stored data is corrupt or missing, so waiting is unlikely to help."""

    def __init__(self, cause: str, database: "Database") -> None:
        super().__init__(cause)
        self.database = database


# The pool logs an error when it cannot reset or close a lost connection, which it then discards.
# That is only an outage, which whoever used the connection reports.
logging.getLogger("sqlalchemy.pool").setLevel(logging.CRITICAL)


class Database(ABC):
    """A bounded pool of connections to one database."""

    BEGIN_SNAPSHOT: ClassVar[str]
    BEGIN_WRITE: ClassVar[str]
    NOW_MILLISECONDS: ClassVar[str]
    NUMBERED_MARK: ClassVar[str]
    """What comes before the number of a placeholder in the SQL for `query`."""

    def __init__(self, engine: Engine, connections: int) -> None:
        self.engine, self._connection_slots = engine, FairSemaphore(connections)

    def alias(self) -> Self:
        """Return another object that uses the same pool.

        `StoreDamaged.database` then shows which of the pool's users ran into the damage.
        """
        return copy(self)

    def check_files(self) -> None:  # noqa: B027
        """Raise `StoreDamaged` if an open database file has been deleted, moved or replaced."""

    @contextmanager
    def translating(self) -> Iterator[None]:
        """Convert the driver's errors to `StoreUnavailable` if they mean an outage or damage."""
        try:
            yield
        except exc.TimeoutError as error:
            raise StoreUnavailable("no connection became free in time") from error
        except Exception as error:
            cause = error.orig if isinstance(error, exc.DBAPIError) else error
            if cause is not None and (unavailable := self._unavailable(cause)):
                raise unavailable from error
            raise

    @contextmanager
    def connect(self) -> Iterator[Connection]:
        if not self._connection_slots.acquire(WAIT_SECONDS):
            raise StoreUnavailable("no connection became free in time")
        try:
            with self.translating(), self.engine.connect() as connection:
                yield connection
        finally:
            self._connection_slots.release()

    @contextmanager
    def transaction(self, connection: Connection | None = None) -> Iterator[Connection]:
        """Run the block in a write transaction, on the given connection or else a pooled one."""
        if connection is None:
            with self.connect() as pooled, self.transaction(pooled):
                yield pooled
            return
        with self.translating():
            try:
                connection.exec_driver_sql(self.BEGIN_WRITE)
                yield connection
                connection.commit()
            finally:
                connection.rollback()

    def read(self, query: Callable[[Connection], T]) -> T:
        """Run the query on a pooled connection, and once more if that connection was lost."""
        try:
            with self.connect() as connection:
                return query(connection)
        except ConnectionLost:
            # The pool has now dropped all its connections from before the loss.
            with self.connect() as connection:
                return query(connection)

    def snapshot(self, query: Callable[[Connection], T]) -> T:
        """Run the query in a read transaction, so that all its statements see the same data."""

        def in_snapshot(connection: Connection) -> T:
            connection.exec_driver_sql(self.BEGIN_SNAPSHOT)
            return query(connection)

        return self.read(in_snapshot)

    def rows(self, sql: str, *parameters: object) -> list[Any]:
        """Run one statement, and return the driver's own tuples, which are cheap to fetch."""
        return self.read(lambda connection: self.fetch(connection, sql, parameters))

    def fetch(self, connection: Connection, sql: str, parameters: Sequence[object]) -> list[Any]:
        with connection.exec_driver_sql(self.placeholders(sql), tuple(parameters)) as result:
            return list(result.cursor.fetchall())

    @abstractmethod
    async def query(self, sql: str, values: Sequence[object], executor: Executor) -> list[Any]:
        """Run a short query for a caller on the event loop, if possible without a thread."""

    @abstractmethod
    def query_blocking(self, sql: str, values: Sequence[object]) -> list[Any]:
        """Run the same kind of SQL as `query` does, on the calling thread."""

    def placeholders(self, sql: str) -> str:
        """Return the SQL with each `?` replaced by the driver's own placeholder."""
        return sql

    def close(self) -> None:
        self.engine.dispose()

    @abstractmethod
    def _unavailable(self, error: BaseException) -> StoreUnavailable | None:
        """Return the error to raise in place of a driver's error, or None to leave it as it is."""
