"""A build as an SQLite file of its own, so that it never waits for the log's writer."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from sqlalchemy import Connection, Table
from sqlalchemy.dialects import sqlite

from infra.database.sqlite import SqliteDatabase
from infra.locks import file_lock
from infra.readmodels.build import Build, Entry


class SqliteBuild(Build):
    database: SqliteDatabase

    def __init__(self, entry: Entry, directory: Path) -> None:
        self._path = directory / f"{entry.label}.db"
        # What a power cut takes from a read model is simply folded again.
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

    def insert_many(self, connection: Connection, table: Table, rows: Sequence[Any]) -> None:
        marks = ", ".join("?" * len(table.columns))
        connection.exec_driver_sql(f'INSERT INTO "{table.name}" VALUES ({marks})', list(rows))

    def upsert(self, table: Table) -> sqlite.Insert:
        return sqlite.insert(table)

    def close(self) -> None:
        self.database.close()

    def scoped(self, connection: Connection) -> Connection:
        return connection

    def _make_room(self, connection: Connection) -> None:
        """The file is there already."""

    def _remove(self) -> None:
        self.close()
        for suffix in (".db", ".db-wal", ".db-shm", ".lock"):
            self._path.with_suffix(suffix).unlink(missing_ok=True)
