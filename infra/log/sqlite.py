"""The log on SQLite."""

import sqlite3
from collections.abc import Sequence
from contextlib import AbstractContextManager, suppress
from pathlib import Path

from sqlalchemy import Connection

from infra.database.base import StoreUnavailable
from infra.database.open_files import OpenFiles
from infra.database.signals import APPENDED, Signals
from infra.database.sqlite import HeldSqliteDatabase, SqliteDatabase
from infra.log.recorder import HEAD, Recorder, StaleVersions, TailPositions, Versions, as_json
from infra.log.row import COLUMNS, Row
from infra.runtime.concurrency import Executor
from infra.runtime.diagnostics import logger

_INSERT = f"INSERT INTO events VALUES ({', '.join('?' * len(Row._fields))})"
_PAIRS = """
    WITH pairs (key, known) AS (
        SELECT json_extract(value, '$[0]'), json_extract(value, '$[1]') FROM json_each(?)
    )
"""
_STALE = "SELECT key, known FROM pairs CROSS JOIN events ON aggregate = key AND version = known + 1"
_FROM_JSON = ", ".join(f"json_extract(value, '$[{n}]')" for n in range(1, len(Row._fields)))
# One statement locks, checks, inserts and commits, because each statement releases the GIL and must
# wait to get it back. A row with a NULL position takes the one after the head.
_APPEND = f"""
    INSERT INTO events {_PAIRS}
    SELECT NULL, {_FROM_JSON} FROM json_each(?) WHERE NOT EXISTS ({_STALE})
"""
_REPLACE_PRIVATE = """
    UPDATE events SET private = json_extract(value, '$[2]') FROM json_each(?)
    WHERE position = json_extract(value, '$[0]') AND private = json_extract(value, '$[1]')
"""


class SqliteRecorder(Recorder):
    AT = f"SELECT {COLUMNS} FROM events WHERE position IN (SELECT value FROM json_each(?1))"
    # Most aggregates have no event but the known one, and the first seek rules those out.
    FIRST_AND_LAST_TWO = """
        SELECT events.* FROM json_each(?) CROSS JOIN events AS next CROSS JOIN events
        WHERE next.aggregate = key AND next.version = value + 1 AND events.aggregate = key
        AND events.version > value AND events.version IN (
            SELECT 1 UNION ALL SELECT * FROM (
                SELECT version FROM events AS own WHERE own.aggregate = key
                ORDER BY version DESC LIMIT 2
            )
        )
    """
    database: SqliteDatabase

    def __init__(self, path: Path, signals: Signals) -> None:
        self.files = OpenFiles(path, self._on_lost_file)
        self._reported_fault: str | None = None
        # There are four connections in all. Readers cannot take the writer's or the reserved one.
        super().__init__(SqliteDatabase(path, connections=2, durable=True, files=self.files))
        self._writer = SqliteDatabase(path, connections=1, durable=True, files=self.files)
        self.reserved = HeldSqliteDatabase(self.files)
        """The connection that is reserved for the read barrier and for health checks."""
        self._signals = signals

    def append(self, rows: Sequence[Row], expected: Versions, seen: TailPositions = (0, 0)) -> int:
        # `seen` needs no check: an embedded store is only restored while no process has it open.
        versions = as_json(expected)
        with self._writer.connect() as connection:
            appended = connection.exec_driver_sql(_APPEND, (versions, as_json(rows)))
            if not appended.rowcount:
                raise StaleVersions(
                    set(self._writer.fetch(connection, _PAIRS + _STALE, [versions]))
                )
        self._signals.send(APPENDED, appended.lastrowid)
        return appended.lastrowid - len(rows)

    def ordering_lock(self) -> AbstractContextManager[Connection]:
        return self._writer.transaction()

    def insert_verbatim(self, connection: Connection, rows: Sequence[Row]) -> None:
        connection.exec_driver_sql(_INSERT, list(rows))

    async def current_head(self) -> int:
        # The newest page is in memory and WAL readers never wait, so a thread would only add cost.
        return int(self.reserved.rows(HEAD)[0][0])

    def replace_private(self, changes: Sequence[tuple[Row, str]]) -> list[int]:
        # This is one statement, since posts wait for the lock while this thread waits for the GIL.
        padded = {row.position: self._padded(row, private) for row, private in changes}
        triples = as_json([(row.position, row.private, padded[row.position]) for row, _ in changes])
        with self.database.connect() as connection:
            if connection.exec_driver_sql(_REPLACE_PRIVATE, (triples,)).rowcount == len(changes):
                return []
        return [row.position for row in self.at(padded) if row.private != padded[row.position]]

    def purge_old_pages(self) -> bool:
        return self.database.truncate_wal()

    def _on_lost_file(self, fault: str) -> None:
        if fault != self._reported_fault:
            self._reported_fault = fault
            logger.error("the log is not where it was opened, so requests are refused", cause=fault)
        # If only the WAL has gone, our descriptor has the last copy of acknowledged writes.
        if not self.files.fault_of_database():
            with suppress(StoreUnavailable):
                self.reserved.checkpoint()

    async def page_at(self, positions: Sequence[int], executor: Executor) -> list[Row]:
        try:
            return await super().page_at(positions, executor)
        except sqlite3.OperationalError:
            # A damaged row has text that is not UTF-8, and an auditor must be told which it is.
            return sorted(await executor.run(self.at, positions))

    def _select_despite_damage(self, where: str, *parameters: object) -> list[Row]:
        try:
            return self._select(where, *parameters)
        except sqlite3.OperationalError:
            sql = f"SELECT {COLUMNS} FROM events WHERE {where}"
            return list(map(Row._make, self.database.rows_despite_damage(sql, *parameters)))

    def _padded(self, row: Row, private: str) -> str:
        """Pad the new value to the old one's length.

        A shorter row would make SQLite move its neighbours, and leave copies of them behind.
        """
        return private + " " * (len(row.private.encode()) - len(private.encode()))

    def close(self) -> None:
        for database in (self.reserved, self._writer, self.database):
            database.close()
