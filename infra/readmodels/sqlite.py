"""A build as an SQLite file of its own, so that it never waits for the log's writer."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, closing, contextmanager, suppress
from itertools import chain
from pathlib import Path
from typing import Any, TypeVar

from sqlalchemy import Connection, Index, Table
from sqlalchemy.dialects import sqlite

from infra.database.base import StoreDamaged, StoreUnavailable
from infra.database.sqlite import SqliteDatabase
from infra.readmodels.build import Build, Entry, State
from infra.readmodels.erasable import erases_in_place, stored_table, values_tables, view_statements
from infra.readmodels.projection import Projection
from infra.readmodels.query import Query
from infra.readmodels.sqlite_words import (
    LIST_PARTITIONS,
    PARTITIONS,
    Partitions,
    SqliteWordIndex,
    for_partitions,
    names_partitions,
)
from infra.readmodels.word_index import is_searched
from infra.runtime.locks import file_lock

T = TypeVar("T")

STATEMENT_ROWS = (256, 16, 1)
"""How many rows one INSERT may have. There are few sizes, so that each stays compiled."""


class _OnSqlite(Build):
    database: SqliteDatabase
    _partitions: Partitions = ()

    def insert_many(self, connection: Connection, table: Table, rows: Sequence[Any]) -> None:
        # Each statement releases the GIL and must wait to get it back, so one inserts many rows.
        # OR FAIL spares SQLite a journal for it, and a failure ends the transaction anyway.
        insert = f'INSERT OR FAIL INTO "{table.name}" VALUES '
        marks, done = f"({', '.join('?' * len(table.columns))})", 0
        for size in STATEMENT_ROWS:
            starts = range(done, len(rows) - size + 1, size)
            if groups := [tuple(chain.from_iterable(rows[at : at + size])) for at in starts]:
                connection.exec_driver_sql(insert + ", ".join([marks] * size), groups)
                done += len(groups) * size

    def word_index(self, connection: Connection, table: Table) -> SqliteWordIndex:
        return SqliteWordIndex(connection, table)

    def read_blocking(self, query: Query[T]) -> tuple[T, int]:
        sql, values = self._bound(query)
        if not names_partitions(sql):
            return super().read_blocking(query)
        while True:
            if partitions := self._partitions:
                found = self.database.query_blocking(for_partitions(sql, partitions), values)
                if not found or found[0][-1] == len(partitions):
                    return self._result(query, [row[:-1] for row in found])
            self._partitions = tuple(self.database.rows(LIST_PARTITIONS))
            if not self._partitions:
                raise StoreDamaged(f"{self.entry.label} has lost its index", self.database)

    @staticmethod
    def upsert(table: Table) -> sqlite.Insert:
        return sqlite.insert(table)

    def close(self) -> None:
        self.database.close()

    def scoped(self, connection: Connection) -> Connection:
        return connection

    def _table_names(self, connection: Connection) -> set[str]:
        sql = "SELECT name FROM sqlite_schema WHERE type IN ('table', 'view')"
        return {name for (name,) in self.database.fetch(connection, sql, ())}

    def _create_schema(self, connection: Connection) -> None:
        """Do nothing, since the build's file already exists."""

    def _create_table(self, connection: Connection, table: Table) -> None:
        super()._create_table(connection, stored_table(table))
        for statement in view_statements(table):
            connection.exec_driver_sql(statement)

    def _indexes_of(self, table: Table) -> Iterable[Index]:
        return stored_table(table).indexes

    def _parts_of(self, table: Table) -> Iterable[str]:
        index = [PARTITIONS] if is_searched(table) else []
        return [stored_table(table).name, *values_tables(table).values(), *index]


class ScratchBuild(_OnSqlite):
    """A temporary build in an unnamed file, which is gone however the process ends."""

    def __init__(self, projection: Projection) -> None:
        entry = Entry(0, projection.name, projection.version, State.RETIRED)
        super().__init__(entry, SqliteDatabase(None, connections=1, durable=False))

    def lead(self) -> AbstractContextManager[Connection]:
        return self.database.connect()

    def exists(self) -> bool:
        return True

    def _remove(self) -> None:
        self.close()


class SqliteBuild(_OnSqlite):
    def __init__(self, entry: Entry, directory: Path) -> None:
        self._path = directory / f"{entry.label}.db"
        # Commits need not be durable, since whatever a power cut loses is folded again from the
        # log.
        super().__init__(entry, SqliteDatabase(self._path, connections=2, durable=False))

    @contextmanager
    def lead(self) -> Iterator[Connection | None]:
        self._path.parent.mkdir(mode=0o700, exist_ok=True)
        with file_lock(self._path.with_suffix(".lock")) as held:
            if not held:
                yield None
                return
            self.database.create()
            with self.database.connect() as connection:
                yield connection

    def use_one_connection(self) -> None:
        self.database = SqliteDatabase(self._path, connections=1, durable=False)

    def can_purge(self, projection: Projection) -> bool:
        return self.entry.version == projection.version and erases_in_place(projection)

    def purge(self, projection: Projection, positions: Sequence[int] | None) -> bool:
        with self.database.connect() as connection:
            for table in filter(is_searched, projection.tables.tables.values()):
                index = self.word_index(connection, table)
                for first in index.stale_partitions(positions):
                    with self.database.transaction(connection):
                        index.refill(first)
        return self.database.truncate_wal()

    def exists(self) -> bool:
        return self._path.exists()

    def _remove(self) -> None:
        self.close()
        for suffix in (".db", ".db-wal", ".db-shm", ".lock"):
            self._path.with_suffix(suffix).unlink(missing_ok=True)


def furthest_checkpoint(directory: Path) -> int:
    """Return the highest checkpoint in any build's file, even one that is not in the catalog."""
    positions = [0]
    for path in directory.glob("*.db"):
        database = SqliteDatabase(path, connections=1, durable=False)
        with closing(database), suppress(StoreUnavailable):
            positions += [at for (at,) in database.rows("SELECT position FROM checkpoint")]
    return max(positions)
