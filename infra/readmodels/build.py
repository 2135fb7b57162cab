"""A build: one copy of one version of a read model, with its tables and its checkpoint."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Sequence
from contextlib import AbstractContextManager, suppress
from enum import StrEnum
from typing import Any, NamedTuple, TypeVar

from sqlalchemy import Column, Connection, Index, MetaData, Table
from sqlalchemy.dialects import postgresql, sqlite
from sqlalchemy.schema import CreateIndex, CreateTable

from infra.database.base import Database, StoreDamaged, StoreUnavailable
from infra.readmodels.checkpoint import CHECKPOINT, Checkpoint
from infra.readmodels.declaration import Declaration, Redeclared
from infra.readmodels.projection import TEXT, Projection
from infra.readmodels.query import Query
from infra.readmodels.word_index import WordIndex, is_searched
from infra.runtime.concurrency import Executor

T = TypeVar("T")
Upsert = postgresql.Insert | sqlite.Insert


class State(StrEnum):
    BUILDING = "building"
    LIVE = "live"
    RETIRED = "retired"


class Entry(NamedTuple):
    """A build's row in the catalog."""

    number: int
    name: str
    version: int
    state: State

    @property
    def label(self) -> str:
        return f"{self.name}_v{self.version}_{self.number}"


_READ_CHECKPOINT = CHECKPOINT.select()
_DECLARATION = Table("declaration", MetaData(), Column("json", TEXT, nullable=False))


class Build(ABC):
    def __init__(self, entry: Entry, database: Database) -> None:
        self.entry = entry
        self.database = database

    @abstractmethod
    def lead(self) -> AbstractContextManager[Connection | None]:
        """Try to become the build's only writer, its leader.

        Yield the connection to write with, or None if the build already has a leader.
        """

    @abstractmethod
    def insert_many(self, connection: Connection, table: Table, rows: Sequence[Any]) -> None: ...

    @staticmethod
    @abstractmethod
    def upsert(table: Table) -> Upsert: ...

    @abstractmethod
    def close(self) -> None: ...

    @abstractmethod
    def scoped(self, connection: Connection) -> Connection:
        """Return the connection, set up so that table names refer to this build's tables."""

    @abstractmethod
    def exists(self) -> bool:
        """Return whether the build's file or schema exists, without reading its contents."""

    @abstractmethod
    def _table_names(self, connection: Connection) -> set[str]: ...

    @abstractmethod
    def _create_schema(self, connection: Connection) -> None:
        """Create whatever must exist before the build's tables can be created."""

    @abstractmethod
    def word_index(self, connection: Connection, table: Table) -> WordIndex: ...

    @abstractmethod
    def _parts_of(self, table: Table) -> Iterable[str]:
        """Return the names of the other tables that the engine keeps for this one."""

    @abstractmethod
    def _remove(self) -> None: ...

    def _create_table(self, connection: Connection, table: Table) -> None:
        connection.execute(CreateTable(table))

    def _indexes_of(self, table: Table) -> Iterable[Index]:
        return table.indexes

    def can_purge(self, projection: Projection) -> bool:
        """Return whether `purge` is enough for an erasure. If not, the build must be replaced."""
        return True

    def purge(self, projection: Projection, positions: Sequence[int] | None) -> bool:
        """Remove what the build's files still hold of rows that were changed or deleted.

        Only the rows from these positions matter, or with None all do. Return False if it cannot be
        done yet. The caller need not be the build's leader.
        """
        return True

    def delete_rows(self) -> bool:
        """Empty a retired build whose drop others can delay. Return whether that was done."""
        return False

    def use_one_connection(self) -> None:  # noqa: B027
        """Hold at most one connection, where a build has its own. Call this before any query."""

    def update_views(self, connection: Connection) -> None:  # noqa: B027
        """Point the views of an installed read model at its newest live build, if there are views.

        Call this in the transaction that changes which build that is.
        """

    def remove_views(self) -> bool:
        """Remove the read model's views with their grants. Return whether it had any."""
        return False

    def declaration(self) -> Declaration | None:
        """Return the stored declaration, or None if this is ours or does not have tables yet."""
        if not self.exists():
            return None
        return self.snapshot(self._read_declaration)

    def _read_declaration(self, connection: Connection) -> Declaration | None:
        with self.database.translating():
            if _DECLARATION.name not in self._table_names(connection):
                return None
            stored = connection.scalar(_DECLARATION.select())
        if stored is None:
            raise StoreDamaged(f"{self.entry.label} has lost its declaration", self.database)
        return Declaration.decode(stored)

    def create_tables(self, connection: Connection, projection: Projection) -> None:
        """Create a new build's tables, or check those of an existing build.

        Indexes are left to `create_indexes`, since they are much cheaper to build once the rows are
        in.
        """
        with self.database.transaction(connection):
            # A table that was lost must not be made again, empty, under the old checkpoint.
            if self.entry.state is State.LIVE or self._table_names(connection):
                self.check(connection, projection)
                return
            self._create_schema(connection)
            for table in (CHECKPOINT, *projection.tables.tables.values()):
                self._create_table(connection, table)
                if is_searched(table):
                    self.word_index(connection, table).create()
            connection.execute(CHECKPOINT.insert().values(Checkpoint()._asdict()))
            if projection.declaration:
                self._create_table(connection, _DECLARATION)
                connection.execute(_DECLARATION.insert(), {"json": projection.declaration.encode()})

    def check(self, connection: Connection, projection: Projection) -> None:
        """Raise `StoreDamaged` if a file or a table of the build has gone.

        Raise `Redeclared` if an installed read model no longer declares what was built.
        """
        self.database.check_files()
        tables = set(projection.tables.tables)
        if projection.declaration:
            if self._read_declaration(connection) not in (None, projection.declaration):
                raise Redeclared(projection.name, projection.version)
            tables.add(_DECLARATION.name)
        parts = (
            name for table in projection.tables.tables.values() for name in self._parts_of(table)
        )
        with self.database.translating():
            missing = {CHECKPOINT.name, *tables, *parts} - self._table_names(connection)
        if missing:
            cause = f"{self.entry.label} has lost its tables: {', '.join(sorted(missing))}"
            raise StoreDamaged(cause, self.database)
        self.read_checkpoint(connection)

    def read_checkpoint(self, connection: Connection) -> Checkpoint:
        with self.database.translating():
            found = connection.execute(_READ_CHECKPOINT).first()
        if found is None:
            raise self._lost_checkpoint()
        return Checkpoint(*found)

    def create_indexes(self, connection: Connection, projection: Projection) -> None:
        for table in projection.tables.tables.values():
            for index in self._indexes_of(table):
                with self.database.transaction(connection):
                    connection.execute(CreateIndex(index, if_not_exists=True))

    async def read(self, query: Query[T], executor: Executor) -> tuple[T, int]:
        """Return a query's result, and the position that it reflects.

        `executor` has the threads for a costly query, and for any that cannot run without blocking.
        """
        if query.statement.is_costly:
            return await executor.run(self.read_blocking, query)
        return self._result(query, await self.database.query(*self._bound(query), executor))

    def read_blocking(self, query: Query[T]) -> tuple[T, int]:
        return self._result(query, self.database.query_blocking(*self._bound(query)))

    def _bound(self, query: Query[Any]) -> tuple[str, Sequence[object]]:
        return query.bound(self.database.engine.name)

    def _result(self, query: Query[T], found: list[Any]) -> tuple[T, int]:
        if not found:
            raise self._lost_checkpoint()
        position, is_retired, *columns = found[0]
        if is_retired:
            raise StoreUnavailable("the build is retired")
        return query.result(*query.statement.decode(columns)), position

    def _lost_checkpoint(self) -> StoreDamaged:
        return StoreDamaged(f"{self.entry.label} has lost its checkpoint", self.database)

    def snapshot(self, query: Callable[[Connection], T]) -> T:
        return self.database.snapshot(lambda connection: query(self.scoped(connection)))

    def checkpoint(self) -> Checkpoint:
        return self.database.read(lambda connection: self.read_checkpoint(self.scoped(connection)))

    def mark(self, **values: Any) -> None:
        """Update the checkpoint's columns. The caller need not be the build's leader."""
        with self.database.transaction() as connection:
            self.scoped(connection).execute(CHECKPOINT.update().values(values))

    def drop(self) -> None:
        # A reader that still has the tables open learns from this to look for their successor.
        with suppress(StoreUnavailable):
            self.mark(retired=True)
        self._remove()
