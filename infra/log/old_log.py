"""Reading the rows that a restore lost from the store that it replaced, without writing to that."""

import shutil
import sqlite3
from bisect import bisect_left
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

from infra.database.base import StoreUnavailable
from infra.errors import SetupError
from infra.log.recorder import HEAD, Recorder
from infra.log.row import COLUMNS, Row

PAGE_ROWS = 1000

Query = Callable[[str, Sequence[object]], list[Any]]


class Lost(NamedTuple):
    shared_upto: int
    """The source and the restored log have the same events up to this position."""
    rows: Iterator[Row]
    """The source's later rows, in order."""


def count_shared(recorder: Recorder, rows: Sequence[Row]) -> int:
    """Return how many of another log's rows, given in order, come before the two logs part."""
    ours = {row.position: row.command_id for row in recorder.at([row.position for row in rows])}
    parted = (n for n, row in enumerate(rows) if ours.get(row.position) != row.command_id)
    return next(parted, len(rows))


@contextmanager
def lost_from_file(recorder: Recorder, path: Path) -> Iterator[Lost]:
    try:
        with ExitStack() as stack:
            if not _beside(path, "wal").exists():
                # Even a read-only connection would otherwise create a WAL and its index.
                options = "immutable=1"
            elif _beside(path, "shm").exists():
                options = "readonly_shm=1"
            else:
                # The last commits are in the WAL, which SQLite reads only by making that index.
                scratch = Path(stack.enter_context(TemporaryDirectory()))
                shutil.copy(_beside(path, "wal"), scratch)
                path, options = Path(shutil.copy(path, scratch)), ""
            connection = sqlite3.connect(f"{path.absolute().as_uri()}?mode=ro&{options}", uri=True)
            stack.enter_context(closing(connection))
            yield _lost(recorder, lambda sql, values: connection.execute(sql, values).fetchall())
    except sqlite3.Error as error:
        raise SetupError(f"the source's log cannot be read: {error}") from None


@contextmanager
def lost_from_database(recorder: Recorder, url: str) -> Iterator[Lost]:
    from infra.database.postgres import PostgresDatabase  # An embedded store needs no driver.

    try:
        database = PostgresDatabase(url, connections=1)
    except SetupError:
        raise SetupError("the source is not a valid PostgreSQL URL") from None

    def query(sql: str, values: Sequence[object]) -> list[Any]:
        try:
            return database.snapshot(lambda connection: database.fetch(connection, sql, values))
        except StoreUnavailable as error:
            cause = str(error).partition("\n")[0]
            raise SetupError(f"the source's log cannot be read: {cause}") from None

    with closing(database):
        yield _lost(recorder, query)


def _beside(path: Path, suffix: str) -> Path:
    return path.with_name(f"{path.name}-{suffix}")


def _lost(recorder: Recorder, query: Query) -> Lost:
    def page(after: int, limit: int) -> list[Row]:
        sql = f"SELECT {COLUMNS} FROM events WHERE position > ? ORDER BY position LIMIT ?"
        return list(map(Row._make, query(sql, [after, limit])))

    def rows(after: int) -> Iterator[Row]:
        while found := page(after, PAGE_ROWS):
            yield from found
            after = found[-1].position

    # Logs that have parted never meet again, so a binary search finds where they did.
    ((head,),) = query(HEAD, [])
    shared_upto = bisect_left(
        range(head), True, key=lambda after: not count_shared(recorder, page(after, 1))
    )
    if not shared_upto:
        raise SetupError("the source is not of this store: their logs begin with different events")
    return Lost(shared_upto, rows(shared_upto))
