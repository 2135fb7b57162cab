"""Unread counts, as part of the channels read model. Reading one sums counters, and scans nothing.

What someone has to read in a thread is what stands there, less their own, less what their marker
has passed.
"""

from collections.abc import Iterator
from typing import Any

from sqlalchemy import Column, ColumnElement, ScalarSelect, Table, bindparam, func, select

from commands.chat.marker import ThreadRead
from commands.chat.message import MessageDeleted, MessagePosted
from commands.identity.membership import UserErased
from infra.readmodels.projection import (
    NUMBER,
    TEXT,
    Change,
    Count,
    Delete,
    Insert,
    Projection,
    Then,
)


class Activity:
    def __init__(self, projection: Projection, channels: Table) -> None:
        def counter(name: str, keys: tuple[str, ...], *more: Column[Any]) -> Table:
            key = (Column(column, TEXT, primary_key=True) for column in keys)
            return Table(
                name, projection.tables, *key, Column("count", NUMBER, nullable=False), *more
            )

        in_thread, by_person = ("channel_id", "thread_id"), ("channel_id", "user_id", "thread_id")
        self._posted = counter("activity", in_thread, Column("last_message_at", TEXT))
        self._authored = counter("authored", by_person)
        self._passed = counter("markers", by_person, Column("upto", NUMBER))
        self._standing = Table(
            "standing",
            projection.tables,
            Column("thread_id", TEXT, primary_key=True),
            Column("position", NUMBER, primary_key=True),
            Column("user_id", TEXT, nullable=False),
            sqlite_with_rowid=False,
        )
        self._uncount, self._recount = self._uncounting(), self._recounting()
        projection.on(MessagePosted)(self._on_posted)
        projection.on(MessageDeleted)(self._on_deleted)
        projection.on(ThreadRead)(self._on_read)
        theirs = select(channels.c.id).where(channels.c.organization == bindparam("organization"))
        markers = self._passed.c
        forget = self._passed.delete().where(
            markers.user_id == bindparam("user"), markers.channel_id.in_(theirs)
        )
        projection.on(UserErased)(
            lambda e: [Then(3, forget, {"user": e.user_id, "organization": e.organization})]
        )

    def columns(self, channel_id: Column[str], user_id: str) -> list[ColumnElement[Any]]:
        posted = self._posted
        last = select(func.max(posted.c.last_message_at)).where(posted.c.channel_id == channel_id)
        unread = (
            _sum(posted, channel_id=channel_id)
            - _sum(self._authored, channel_id=channel_id, user_id=user_id)
            - _sum(self._passed, channel_id=channel_id, user_id=user_id)
        )
        return [last.scalar_subquery().label("last_message_at"), unread.label("unread_count")]

    def _on_posted(self, event: MessagePosted) -> Iterator[Change]:
        channel, thread, author = event.channel_id, event.thread_id, event.user_id
        yield Count(self._posted, (channel, thread), values={"last_message_at": event.at})
        yield Count(self._authored, (channel, author, thread))
        yield Insert(
            self._standing, {"thread_id": thread, "position": event.position, "user_id": author}
        )

    def _on_deleted(self, event: MessageDeleted) -> Iterator[Change]:
        channel, thread, author = event.channel_id, event.thread_id, event.user_id
        yield Count(self._posted, (channel, thread), -1)
        yield Count(self._authored, (channel, author, thread), -1)
        yield Delete(self._standing, (thread, event.posted_position))
        values = {"channel": channel, "thread": thread, "user": author, "at": event.posted_position}
        yield Then(1, self._uncount, values)

    def _on_read(self, event: ThreadRead) -> Iterator[Change]:
        channel, thread, reader = event.channel_id, event.thread_id, event.user_id
        yield Count(self._passed, (channel, reader, thread), 0, {"upto": event.upto})
        yield Then(2, self._recount, {"channel": channel, "thread": thread, "user": reader})

    def _uncounting(self) -> Any:
        markers = self._passed.c
        had_passed_it = (
            *(markers.channel_id == bindparam("channel"), markers.thread_id == bindparam("thread")),
            *(markers.user_id != bindparam("user"), markers.upto >= bindparam("at")),
        )
        return self._passed.update().where(*had_passed_it).values(count=markers["count"] - 1)

    def _recounting(self) -> Any:
        """From the end, since few messages follow a marker that has just moved."""
        markers, standing = self._passed.c, self._standing.c
        thread: Any = {"channel_id": bindparam("channel"), "thread_id": bindparam("thread")}
        own = thread | {"user_id": bindparam("user")}
        later = select(func.count()).where(
            standing.thread_id == markers.thread_id,
            standing.position > markers.upto,
            standing.user_id != markers.user_id,
        )
        count = _sum(self._posted, **thread) - _sum(self._authored, **own) - later.scalar_subquery()
        return self._passed.update().filter_by(**own).values(count=count)


def _sum(table: Table, **equal: Any) -> ScalarSelect[int]:
    total = func.coalesce(func.sum(table.c["count"]), 0).cast(NUMBER)
    return (
        select(total)
        .where(*(table.c[name] == value for name, value in equal.items()))
        .scalar_subquery()
    )
