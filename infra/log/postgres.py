"""The log on PostgreSQL."""

import asyncio
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from sqlalchemy import Connection

from infra.database.postgres import PostgresDatabase, copy_rows
from infra.log.recorder import (
    HEAD,
    LogReplaced,
    Recorder,
    StaleVersions,
    TailPositions,
    Versions,
    as_json,
)
from infra.log.row import COLUMNS, Row
from infra.runtime.concurrency import start_optional

_TYPES = ("int8", "text", "bool", "text", "int8", "text", "int4", *["text"] * 7)


class PostgresRecorder(Recorder):
    AT = f"""
        SELECT {COLUMNS} FROM events
        WHERE position = ANY (ARRAY(SELECT json_array_elements_text($1::text::json)::bigint))
    """
    FIRST_AND_LAST_TWO = """
        SELECT found.* FROM json_each_text(?::json), LATERAL (
            SELECT * FROM events WHERE aggregate = key AND version = 1 AND value = '0'
            UNION ALL (
                SELECT * FROM events WHERE aggregate = key AND version > greatest(1, value::bigint)
                ORDER BY version DESC LIMIT 2
            )
        ) AS found
    """

    def __init__(self, database: PostgresDatabase) -> None:
        super().__init__(database)
        # Only commits, the barrier and health checks use these connections, so no other query can
        # hold them up.
        self.reserved = PostgresDatabase(database.url, connections=2)

    def append(self, rows: Sequence[Row], expected: Versions, seen: TailPositions = (0, 0)) -> int:
        # One statement locks, inserts and commits, so a frozen process cannot hold the lock.
        with self.reserved.connect() as connection:
            ((head, stale, replaced),) = self.reserved.fetch(
                connection,
                "SELECT * FROM append_events(?::jsonb, ?::jsonb, ?::bigint, ?::bigint)",
                [as_json(rows), as_json(expected), *seen],
            )
        if replaced:
            raise LogReplaced
        if stale:
            raise StaleVersions({(aggregate, version) for aggregate, version in stale})
        return int(head)

    @contextmanager
    def ordering_lock(self) -> Iterator[Connection]:
        with self.database.transaction() as connection:
            connection.exec_driver_sql(
                "SET LOCAL idle_in_transaction_session_timeout = '10s';"
                " SELECT pg_advisory_xact_lock('events'::regclass::integer, 0)"
            )
            yield connection

    def insert_verbatim(self, connection: Connection, rows: Sequence[Row]) -> None:
        copy_rows(connection, "events", _TYPES, rows)

    def has_moved(self, connection: Connection) -> bool:
        return bool(self.database.fetch(connection, "SELECT log_has_moved()", ())[0][0])

    def record_database_identity(self, connection: Connection) -> None:
        connection.exec_driver_sql("UPDATE log_home SET identity = database_identity()")

    async def current_head(self) -> int:
        # If this is cancelled, the driver would first wait for a frozen server to confirm that.
        reading = start_optional(self.reserved.query(HEAD, ()))
        return int((await asyncio.shield(reading))[0][0])

    def close(self) -> None:
        self.reserved.close()
        super().close()
