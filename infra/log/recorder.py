"""The log's table: everything that reads it, and the few operations that write it."""

from abc import abstractmethod
from collections.abc import Collection, Iterator, Sequence
from contextlib import AbstractContextManager, suppress
from itertools import groupby
from operator import attrgetter
from typing import Any, ClassVar, Literal, NoReturn, cast
from uuid import UUID

import orjson
from eventsourcing.application import project_aggregate
from eventsourcing.persistence import ApplicationRecorder, EventStore, ProgrammingError, StoredEvent
from sqlalchemy import Connection

from infra.database.base import Database
from infra.log.codec import RowMapper, StoredRow, UnknownEvent, decode
from infra.log.model import A
from infra.log.row import COLUMNS, DAMAGE, MAX_POSITION, Row
from infra.log.snapshots import SNAPSHOT_EVENTS, Snapshots
from infra.runtime.concurrency import Executor

Versions = Collection[tuple[str, int]]
"""Pairs of an aggregate's key and a version. Version 0 means that it does not exist yet."""

TailPositions = tuple[int, int]
"""Two positions of this process's tail: when the batch's earliest command began, and now."""

HEAD = "SELECT coalesce(max(position), 0) FROM events"
# The subquery hides the limit from PostgreSQL's planner, which then reads in index order. Otherwise
# it may underestimate how many rows match, and sort them all.
BY_INDEX = "ORDER BY position LIMIT (SELECT CAST(? AS bigint))"


class StaleVersions(Exception):
    """Nothing was appended, because these aggregates have moved past these versions."""

    def __init__(self, versions: set[tuple[str, int]]) -> None:
        self.versions = versions


class LogReplaced(Exception):
    """Nothing was appended, because the log has been restored or moved since the commands ran."""


class Recorder(ApplicationRecorder):
    """The base class for access to the `events` table. Its plain methods block."""

    AT: ClassVar[str]
    FIRST_AND_LAST_TWO: ClassVar[str]
    snapshots: Snapshots

    def __init__(self, database: Database) -> None:
        self.database = database

    def open_snapshots(self, key: bytes) -> None:
        """Give it the key ring's key for snapshots. This must come before any `load`."""
        self.snapshots = Snapshots(self.database, EventStore(RowMapper(), self), key)

    @abstractmethod
    def append(self, rows: Sequence[Row], expected: Versions, seen: TailPositions = (0, 0)) -> int:
        """Check the expected versions and append the rows durably, under the ordering lock.

        Return the head from before the append. The rows take the positions that directly follow it.
        Raise `StaleVersions` or `LogReplaced` if nothing was appended.
        """

    @abstractmethod
    async def current_head(self) -> int:
        """Return the log's last position, as `head` does, to a caller on the event loop."""

    @abstractmethod
    def ordering_lock(self) -> AbstractContextManager[Connection]:
        """Open a transaction during which no one else can append. Fences and imports use it."""

    @abstractmethod
    def insert_verbatim(self, connection: Connection, rows: Sequence[Row]) -> None:
        """Insert rows at the positions that they name. The caller must hold the ordering lock."""

    def has_moved(self, connection: Connection) -> bool:
        """Return whether the log is in a different database from the one that `adopt` recorded."""
        return False

    def record_database_identity(self, connection: Connection) -> None:
        """Record this database as the one that holds the log, for `has_moved` to compare with."""

    def load(self, kind: type[A], id: str) -> A | None:
        key = f"{kind.KIND}:{id}"
        if kind.LAST_EVENT_SUFFICES:
            stored = self.select_events(key, desc=True, limit=1)
        else:
            # Most aggregates are too short to have a snapshot, and take only this one query.
            stored = self.select_events(key, limit=SNAPSHOT_EVENTS)
            if len(stored) == SNAPSHOT_EVENTS:
                return self.snapshots.load(kind, key)
        return cast("A | None", project_aggregate(None, (decode(one.row) for one in stored)))

    def load_short(self, kind: type[A], ids: Collection[str]) -> dict[str, A]:
        """Load, in one query, those of these aggregates that are sound and need no snapshot."""
        keys, found = {f"{kind.KIND}:{id}": id for id in ids}, {}
        listed = f"aggregate IN ({', '.join('?' * len(keys))})"
        rows = self._select(
            f"{listed} AND version <= ? ORDER BY aggregate, version", *keys, SNAPSHOT_EVENTS
        )
        for key, group in groupby(rows, attrgetter("aggregate")):
            if len(its := list(group)) < SNAPSHOT_EVENTS:
                with suppress(*DAMAGE, UnknownEvent):
                    found[keys[key]] = cast(A, project_aggregate(None, map(decode, its)))
        return found

    def head(self) -> int:
        """Return the log's last position, or 0 if it is empty."""
        return int(self.database.rows(HEAD)[0][0])

    def batch_end(self, after: int, size: int) -> int:
        """Return the first position from `after + size` on that ends a command, else the head."""
        sql = (
            "SELECT coalesce((SELECT position FROM events WHERE position >= ? AND ends_command"
            f" ORDER BY position LIMIT 1), ({HEAD}))"
        )
        return int(self.database.rows(sql, after + size)[0][0])

    def between(
        self, after: int, upto: int, names: Collection[str] = (), limit: int = MAX_POSITION
    ) -> list[Row]:
        return self._select(
            f"position > ? AND position <= ?{_named(names)} ORDER BY position LIMIT ?",
            *(after, upto, *names, limit),
        )

    def batches(self, after: int, upto: int) -> Iterator[list[Row]]:
        while rows := self.between(after, upto, limit=1000):
            yield rows
            after = rows[-1].position

    def in_organization(
        self, organization: str, names: Collection[str], after: int, upto: int, limit: int
    ) -> list[Row]:
        return self._select(
            f"position > ? AND position <= ? AND organization = ?{_named(names)}"
            " ORDER BY position LIMIT ?",
            *(after, upto, organization, *names, limit),
        )

    def all_of(self, organization: str, upto: int) -> Iterator[Row]:
        """Yield all of an organization's rows up to a position, including damaged ones."""
        after, where = (
            0,
            "position > ? AND position <= ? AND organization = ? ORDER BY position LIMIT 1000",
        )
        while rows := self._select_despite_damage(where, after, upto, organization):
            yield from rows
            after = rows[-1].position

    def first_hidden_position(self, organization: str, excepted: Collection[str]) -> int | None:
        """Return the first position of a row that is hidden from an organization's audit, or None.

        Such a row has a position below 1, or belongs to one of the organization's aggregates but
        names another organization. Events with a name in `excepted` may do the latter.
        """
        (found,) = self.database.rows(
            "SELECT min(position) FROM events WHERE position < 1 OR organization != ?"
            f" AND name NOT IN ({_marks(excepted)}) AND (aggregate LIKE ? OR EXISTS ("
            "SELECT 1 FROM events AS first WHERE first.aggregate = events.aggregate"
            " AND first.version = 1 AND first.organization = ?))",
            *(organization, *excepted, f"%:{organization}", organization),
        )[0]
        return cast("int | None", found)

    def involving(
        self, column: Literal["actor", "subject"], id: str, after: int, limit: int
    ) -> list[Row]:
        return self._select(f"{column} = ? AND position > ? {BY_INDEX}", id, after, limit)

    def positions_involving(
        self, column: Literal["actor", "subject"], id: str, after: int, upto: int, limit: int
    ) -> list[int]:
        where = f"{column} = ? AND position > ? AND position <= ? {BY_INDEX}"
        sql = f"SELECT position FROM events WHERE {where}"
        return [position for (position,) in self.database.rows(sql, id, after, upto, limit)]

    def existing(self, aggregates: Collection[str]) -> set[str]:
        """Return those of these aggregates' keys that have an event, without loading them."""
        sql = (
            "SELECT aggregate FROM events WHERE version = 1"
            f" AND aggregate IN ({_marks(aggregates)})"
        )
        return {key for (key,) in self.database.rows(sql, *aggregates)} if aggregates else set()

    def of_aggregates(self, aggregates: Sequence[str]) -> Iterator[Row]:
        """Yield every row of these aggregates, in no order."""
        for start in range(0, len(aggregates), 1000):
            some = aggregates[start : start + 1000]
            yield from self._select(f"aggregate IN ({_marks(some)})", *some)

    def last_in(
        self,
        column: Literal["audience", "thread"],
        value: str,
        name: str,
        after: int,
        *,
        field: tuple[str, str | None] | None = None,
        without_subject: bool = False,
    ) -> Row | None:
        """Return the last event of a name in an audience or a thread, if there is one past `after`.

        With `field`, a plain field of that name must hold that id, or None.
        """
        text = orjson.dumps(dict([field])).decode()[1:-1] if field else ""
        found = self._select(
            f"{column} = ? AND position > ? AND name = ? AND body LIKE ?"
            f"{' AND subject IS NULL' if without_subject else ''} ORDER BY position DESC LIMIT 1",
            *(value, after, name, f"%{text}%"),
        )
        return found[0] if found else None

    def audiences_of(self, aggregate: str) -> list[str]:
        found = self.database.rows(
            "SELECT DISTINCT audience FROM events WHERE aggregate = ?", aggregate
        )
        return [audience for (audience,) in found]

    def replace_private(self, changes: Sequence[tuple[Row, str]]) -> list[int]:
        """Replace each row's `private` column, which is the only change ever made to a row.

        A trigger erases the snapshots of the rows' aggregates in the same commit.
        Return the positions of the rows that were skipped because someone else changed them first.
        """
        sql = "UPDATE events SET private = ? WHERE position = ? AND private = ? RETURNING 1"
        with self.database.transaction() as connection:
            return [
                row.position
                for row, private in sorted(changes)
                if not self.database.fetch(
                    connection, sql, (self._padded(row, private), row.position, row.private)
                )
            ]

    def purge_old_pages(self) -> bool:
        """Remove old copies of replaced values from the log's files.

        Return False if that cannot be done yet, in which case the caller should try again.
        """
        return True

    def _padded(self, row: Row, private: str) -> str:
        """Return the text to store as the row's new `private` column. SQLite's recorder pads it."""
        return private

    def at(self, positions: Collection[int]) -> list[Row]:
        where = f"position IN ({_marks(positions)})"
        return self._select_despite_damage(where, *positions) if positions else []

    async def page_at(self, positions: Sequence[int], executor: Executor) -> list[Row]:
        """Return a page of rows as `at` does, but in log order, to a caller on the event loop."""
        found = await self.database.query(self.AT, [orjson.dumps(positions).decode()], executor)
        return sorted(map(Row._make, found))

    async def first_of_aggregate_at(
        self, position: int, limit: int, executor: Executor
    ) -> list[Row]:
        """Return the first rows of the aggregate that has an event at this position."""
        mark = self.database.NUMBERED_MARK
        sql = (
            f"SELECT {COLUMNS} FROM events WHERE aggregate ="
            f" (SELECT aggregate FROM events WHERE position = {mark}1)"
            f" ORDER BY version LIMIT {mark}2"
        )
        return list(map(Row._make, await self.database.query(sql, [position, limit], executor)))

    def first_and_last_two(self, known: Versions) -> list[Row]:
        """Return the first event and the last two events of each aggregate, in log order.

        Events up to the version given in `known` are left out.
        """
        found = self.database.rows(self.FIRST_AND_LAST_TWO, orjson.dumps(dict(known)).decode())
        return sorted(map(Row._make, found))

    def position_of(self, row: Row) -> int | None:
        """Return the position at which an earlier attempt appended this row, or else None."""
        found = self._select("aggregate = ? AND version = ?", row.aggregate, row.version)
        return found[0].position if found and found[0].command_id == row.command_id else None

    def close(self) -> None:
        self.database.close()

    def _select(self, where: str, *parameters: object) -> list[Row]:
        found = self.database.rows(f"SELECT {COLUMNS} FROM events WHERE {where}", *parameters)
        return [tuple.__new__(Row, values) for values in found]

    def _select_despite_damage(self, where: str, *parameters: object) -> list[Row]:
        """Select rows even if they are damaged, since an auditor must be told which those are."""
        return self._select(where, *parameters)

    # The rest is `eventsourcing`'s interface, which its repository reads through.

    def select_events(
        self,
        originator_id: UUID | str,
        *,
        gt: int | None = None,
        lte: int | None = None,
        desc: bool = False,
        limit: int | None = None,
    ) -> list[StoredRow]:
        rows = self._select(
            "aggregate = ? AND version > ? AND version <= ?"
            f" ORDER BY version {'DESC' if desc else 'ASC'} LIMIT ?",
            *(originator_id, gt or 0, MAX_POSITION if lte is None else lte, limit or MAX_POSITION),
        )
        return [StoredRow.of(row) for row in rows]

    def select_notifications(
        self,
        start: int | None,
        limit: int,
        stop: int | None = None,
        topics: Sequence[str] = (),
        *,
        inclusive_of_start: bool = True,
    ) -> list[StoredRow]:
        after = (start or 0) - inclusive_of_start
        upto = MAX_POSITION if stop is None else stop
        return [StoredRow.of(row) for row in self.between(after, upto, topics, limit)]

    def max_notification_id(self) -> int | None:
        return self.head() or None

    def insert_events(self, stored_events: Sequence[StoredEvent], **kwargs: Any) -> NoReturn:
        raise ProgrammingError(
            "Write through Log.execute, which adds metadata and checks versions."
        )

    def subscribe(self, gt: int | None = None, topics: Sequence[str] = ()) -> NoReturn:
        raise ProgrammingError("Listen to the process's one Tail.")


def as_json(values: Collection[tuple[Any, ...]]) -> str:
    return orjson.dumps([tuple(value) for value in values]).decode()


def _named(names: Collection[str]) -> str:
    """Return a condition that an event has one of these names, if any are given."""
    return f" AND name IN ({_marks(names)})" if names else ""


def _marks(values: Collection[object]) -> str:
    return ", ".join("?" * len(values))
