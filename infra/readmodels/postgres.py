"""A build as a PostgreSQL schema of its own."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing, contextmanager
from typing import Any, TypeVar

from sqlalchemy import Column, Connection, Table
from sqlalchemy.dialects import postgresql

from infra.database.postgres import PostgresDatabase, copy_rows
from infra.readmodels.build import Build, Entry, State
from infra.readmodels.postgres_views import StableViews, drop_replaced_views
from infra.readmodels.postgres_words import PostgresWordIndex, index_tables
from infra.readmodels.projection import TEXT, Projection
from infra.readmodels.query import SCHEMA, Query
from infra.readmodels.word_index import is_searched

T = TypeVar("T")

LEADER_SILENCE_SECONDS = 5
ASSUMED_DISTINCT = 200

# A leader holds a session-level lock, and writes through that same session. Ending a silent
# leader's session therefore both frees the lock and refuses that leader's later writes. The query
# returns a row if anyone holds the lock.
_TERMINATE_SILENT_LEADER = f"""
    SELECT CASE
        WHEN wait_event_type = 'Client'
            AND state_change < clock_timestamp() - interval '{LEADER_SILENCE_SECONDS} seconds'
        THEN pg_terminate_backend(pid)
    END
    FROM pg_locks JOIN pg_stat_activity USING (pid)
    WHERE locktype = 'advisory' AND granted AND datname = current_database()
        AND classid = 'builds'::regclass AND objid = ?::integer::oid AND objsubid = 2
"""
_TYPES = {str: "text", int: "int8", bool: "bool"}
_LIVE_BUILDS = (
    "SELECT number, version FROM builds WHERE name = ? AND state = 'live' ORDER BY 2 DESC"
)
_TRY_LOCK = "SELECT pg_try_advisory_lock('builds'::regclass::integer, ?::integer)"


class PostgresBuild(Build):
    database: PostgresDatabase

    def __init__(self, entry: Entry, database: PostgresDatabase) -> None:
        # The log is in the same database, and its damage must not be taken for the build's.
        super().__init__(entry, database.alias())
        self._schema = f"threadlog_{entry.label}"

    @contextmanager
    def lead(self) -> Iterator[Connection | None]:
        if self.database.rows(_TERMINATE_SILENT_LEADER, self.entry.number):
            yield None
            return
        own = PostgresDatabase(self.database.url, connections=1)
        with closing(own), own.connect() as connection:
            # Commits need not be durable, since whatever a crash loses is folded again from the
            # log.
            connection.exec_driver_sql(
                "SET synchronous_commit = off; SET maintenance_work_mem = '256MB'"
            )
            # A plan that is made while a table is small is kept as it grows, until an ANALYZE.
            connection.exec_driver_sql("SET enable_seqscan = off")
            ((held,),) = own.fetch(connection, _TRY_LOCK, [self.entry.number])
            yield self.scoped(connection) if held else None

    def insert_many(self, connection: Connection, table: Table, rows: Sequence[Any]) -> None:
        types = [_TYPES[column.type.python_type] for column in table.columns]
        copy_rows(connection, f'"{self._schema}"."{table.name}"', types, rows)

    def create_indexes(self, connection: Connection, projection: Projection) -> None:
        super().create_indexes(connection, projection)
        if self.entry.state is State.BUILDING:
            # Without statistics, the first reads would be planned as if the tables were empty.
            with self.database.translating():
                for table in projection.tables.tables.values():
                    self._analyze(connection, table)

    def _analyze(self, connection: Connection, table: Table) -> None:
        name = f'"{self._schema}"."{table.name}"'
        # A list's plan serves every value of a filter. If a column had few distinct values, the
        # planner would pass over its index, and a page for a rare one would read the whole table.
        for column in {c for index in table.indexes for c in index.columns if c.type is TEXT} - {
            *table.primary_key
        }:
            connection.exec_driver_sql(
                f'ALTER TABLE {name} ALTER "{column.name}" SET (n_distinct = {ASSUMED_DISTINCT})'
            )
        # An expression has no such setting, but with no statistics the planner assumes the same.
        for index in table.indexes:
            if not isinstance(index.expressions[0], Column):
                connection.exec_driver_sql(
                    f'ALTER INDEX "{self._schema}"."{index.name}" ALTER 1 SET STATISTICS 0'
                )
        connection.exec_driver_sql(f"ANALYZE {name}")

    @staticmethod
    def upsert(table: Table) -> postgresql.Insert:
        return postgresql.insert(table)

    def drop(self) -> None:
        self.database.rows(_TERMINATE_SILENT_LEADER, self.entry.number)
        with self.database.transaction() as connection:
            self.update_views(connection)
        drop_replaced_views(self.database)
        super().drop()

    def delete_rows(self) -> bool:
        # Whoever has read a view in an open transaction keeps the tables from being dropped, but
        # not from being emptied. Leading shows that the last leader will write no more.
        declaration = self.declaration()
        with self.lead() as connection:
            if connection is None or declaration is None:
                return False
            with self.database.transaction(connection):
                for table in declaration.tables:
                    connection.exec_driver_sql(f'DELETE FROM "{self._schema}"."{table}"')
        return True

    def update_views(self, connection: Connection) -> None:
        name = self.entry.name
        views = StableViews(self.database, connection, name)
        for number, version in self.database.fetch(connection, _LIVE_BUILDS, [name]):
            newest = PostgresBuild(Entry(number, name, version, State.LIVE), self.database)
            if views.shown == newest._schema:
                return
            if declaration := newest._read_declaration(newest.scoped(connection)):
                views.show(newest._schema, declaration)
                return
        if views.shown:
            views.show_nothing()

    def remove_views(self) -> bool:
        with self.database.transaction() as connection:
            had_views = StableViews(self.database, connection, self.entry.name).remove()
        drop_replaced_views(self.database)
        return had_views

    def close(self) -> None:
        """Do nothing, since the connection pool belongs to the store."""

    def scoped(self, connection: Connection) -> Connection:
        return connection.execution_options(schema_translate_map={None: self._schema})

    def _bound(self, query: Query[Any]) -> tuple[str, Sequence[object]]:
        sql, values = super()._bound(query)
        return sql.replace(f"{SCHEMA}.", f'"{self._schema}".'), values

    def read_blocking(self, query: Query[T]) -> tuple[T, int]:
        if not query.statement.needs_indexes:
            return super().read_blocking(query)
        return self._result(query, self.database.query_by_index(*self._bound(query)))

    def exists(self) -> bool:
        return bool(self.database.read(self._table_names))

    def _table_names(self, connection: Connection) -> set[str]:
        sql = "SELECT tablename FROM pg_tables WHERE schemaname = ?::name"
        return {name for (name,) in self.database.fetch(connection, sql, [self._schema])}

    def _create_schema(self, connection: Connection) -> None:
        connection.exec_driver_sql(f'CREATE SCHEMA IF NOT EXISTS "{self._schema}"')

    def word_index(self, connection: Connection, table: Table) -> PostgresWordIndex:
        return PostgresWordIndex(connection, table, self._schema)

    def _parts_of(self, table: Table) -> Iterable[str]:
        return index_tables(table) if is_searched(table) else ()

    def _remove(self) -> None:
        with self.database.transaction() as connection:
            connection.exec_driver_sql("SET LOCAL lock_timeout = '500ms'")
            connection.exec_driver_sql(f'DROP SCHEMA IF EXISTS "{self._schema}" CASCADE')
