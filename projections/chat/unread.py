"""Unread counts, as part of the channels read model. Each is a sum of counters, with no scan.

    unread = undeleted messages - own messages - others' messages up to the marker

A person's marker in a thread is at the last message that they read, or at the position where they
joined the channel, whichever is later. For a public channel, joining the organization counts too.
Imported messages are in none of the counters.
"""

from collections.abc import Iterator
from typing import Any

from sqlalchemy import (
    Column,
    ColumnElement,
    Executable,
    ScalarSelect,
    Table,
    bindparam,
    case,
    exists,
    func,
    literal,
    select,
)

from commands.chat.channel import ChannelMemberAdded, Visibility
from commands.chat.marker import ThreadRead
from commands.chat.message import MessageDeleted, MessagePosted
from commands.identity.membership import UserCreated, UserErased
from infra.readmodels.listing import Listing
from infra.readmodels.projection import (
    NUMBER,
    TEXT,
    AfterBatch,
    Change,
    Count,
    Delete,
    Insert,
    Projection,
)
from infra.readmodels.query import Parameter

# These are the stages of the statements that run after each batch, in order. The messages up to a
# marker are counted last, once every marker has moved.
_UNCOUNT, _ADD_MARKERS, _MOVE_MARKERS, _RECOUNT = range(4)

# These parameters must not be named like columns, or an UPDATE would treat them as new values.
_USER, _AT = bindparam("user", type_=TEXT), bindparam("at", type_=NUMBER)
_CHANNEL, _THREAD = bindparam("channel", type_=TEXT), bindparam("thread", type_=TEXT)
_ORGANIZATION = bindparam("tenant", type_=TEXT)


class Activity:
    """The tables, folds and query columns for channels' unread counts and last message times."""

    def __init__(self, projection: Projection, channels: Table, threads: Table) -> None:
        def counter(name: str, keys: tuple[str, ...], *more: Column[Any]) -> Table:
            key = (Column(column, TEXT, primary_key=True) for column in keys)
            count = Column("count", NUMBER, nullable=False)
            return Table(name, projection.tables, *key, count, *more, sqlite_with_rowid=False)

        in_thread, by_person = ("channel_id", "thread_id"), ("channel_id", "user_id", "thread_id")
        self._threads = threads
        self._posted = counter(
            "activity", in_thread, Column("least", TEXT), Column("greatest", TEXT)
        )
        self._authored = counter("authored", by_person)
        self._markers = counter(
            "markers", by_person, Column("read_upto", NUMBER), Column("joined_at", NUMBER)
        )
        self._undeleted = Table(
            "undeleted",
            projection.tables,
            Column("thread_id", TEXT, primary_key=True),
            Column("position", NUMBER, primary_key=True),
            Column("user_id", TEXT, nullable=False),
            sqlite_with_rowid=False,
        )
        # A deletion's event does not say whether the message was imported, so this table does.
        self._imported = Table(
            "imported",
            projection.tables,
            Column("thread_id", TEXT, primary_key=True),
            Column("position", NUMBER, primary_key=True),
            sqlite_with_rowid=False,
        )

        markers, imported = self._markers.c, self._imported.c
        was_imported = exists().where(imported.thread_id == _THREAD, imported.position == _AT)
        read, joined = func.coalesce(markers.read_upto, 0), func.coalesce(markers.joined_at, 0)
        self._marker_position = case((read > joined, read), else_=joined)
        in_this_thread = (markers.channel_id == _CHANNEL, markers.thread_id == _THREAD)
        uncount = (
            self._markers.update()
            .where(*in_this_thread, markers.user_id != _USER, self._marker_position >= _AT)
            .where(~was_imported)
            .values(count=markers["count"] - 1)
        )

        def put_back(table: Table, *which: ColumnElement[bool]) -> Executable:
            its = (table.c.channel_id == _CHANNEL, table.c.thread_id == _THREAD, *which)
            return table.update().where(*its, was_imported).values(count=table.c["count"] + 1)

        self._after_deletion = (
            uncount,
            put_back(self._posted),
            put_back(self._authored, self._authored.c.user_id == _USER),
        )
        self._recount = self._recounting(*in_this_thread)

        all_channels = select(channels.c.id).where(channels.c.organization == _ORGANIZATION)
        public = all_channels.where(channels.c.visibility == Visibility.PUBLIC.value)
        self._join_channel = self._joining([_CHANNEL])
        self._join_organization = self._joining(public)
        theirs = markers.channel_id.in_(all_channels)
        forget = self._markers.update().where(markers.user_id == _USER, theirs)
        self._forget = {
            _MOVE_MARKERS: forget.values(read_upto=None),
            _RECOUNT: self._recounting(theirs),
        }

        projection.on(MessagePosted)(self._on_posted)
        projection.on(MessageDeleted)(self._on_deleted)
        projection.on(ThreadRead)(self._on_read)
        projection.on(ChannelMemberAdded)(self._on_joined_channel)
        projection.on(UserCreated)(self._on_joined_organization)
        projection.on(UserErased)(self._on_erased)

    def columns(
        self, channel_id: Column[str], user_id: ColumnElement[str]
    ) -> list[ColumnElement[Any]]:
        posted = self._posted
        last = select(func.max(posted.c.greatest)).where(posted.c.channel_id == channel_id)
        unread = (
            _sum(posted, channel_id=channel_id)
            - _sum(self._authored, channel_id=channel_id, user_id=user_id)
            - _sum(self._markers, channel_id=channel_id, user_id=user_id)
        )
        return [last.scalar_subquery().label("last_message_at"), unread.label("unread_count")]

    def listing(self) -> Listing:
        """Return the list of the positions of one person's unread messages in one thread."""
        markers, undeleted = self._markers.c, self._undeleted.c
        reader, thread = Parameter("user_id"), Parameter("thread_id")
        marker = select(self._marker_position).where(
            markers.channel_id == Parameter("channel_id"),
            markers.user_id == reader,
            markers.thread_id == thread,
        )
        unread = select(undeleted.position).where(
            undeleted.thread_id == thread,
            undeleted.position > func.coalesce(marker.scalar_subquery(), 0),
            undeleted.user_id != reader,
        )
        return Listing(unread, [undeleted.position])

    def _on_posted(self, event: MessagePosted) -> Iterator[Change]:
        channel, thread, author = event.channel_id, event.thread_id, event.user_id
        if event.original_at:
            yield Count(self._posted, (channel, thread), 0, spanning=event.original_at)
            yield Insert(self._imported, {"thread_id": thread, "position": event.position})
            return
        yield Count(self._posted, (channel, thread), spanning=event.at)
        yield Count(self._authored, (channel, author, thread))
        yield Insert(
            self._undeleted, {"thread_id": thread, "position": event.position, "user_id": author}
        )

    def _on_deleted(self, event: MessageDeleted) -> Iterator[Change]:
        channel, thread, author = event.channel_id, event.thread_id, event.user_id
        yield Count(self._posted, (channel, thread), -1)
        yield Count(self._authored, (channel, author, thread), -1)
        yield Delete(self._undeleted, (thread, event.posted_position))
        values = {"channel": channel, "thread": thread, "user": author, "at": event.posted_position}
        for statement in self._after_deletion:
            yield AfterBatch(_UNCOUNT, statement, values)

    def _on_read(self, event: ThreadRead) -> Iterator[Change]:
        channel, thread, reader = event.channel_id, event.thread_id, event.user_id
        yield Count(self._markers, (channel, reader, thread), 0, {"read_upto": event.upto})
        yield AfterBatch(
            _RECOUNT, self._recount, {"channel": channel, "thread": thread, "user": reader}
        )

    def _on_joined_channel(self, event: ChannelMemberAdded) -> list[Change]:
        values = {"channel": event.channel_id, "user": event.user_id, "at": event.position}
        return [] if event.founding else _then(self._join_channel, values)

    def _on_joined_organization(self, event: UserCreated) -> list[Change]:
        values = {"tenant": event.organization, "user": event.user_id, "at": event.position}
        return _then(self._join_organization, values)

    def _on_erased(self, event: UserErased) -> list[Change]:
        return _then(self._forget, {"tenant": event.organization, "user": event.user_id})

    def _joining(self, channel_ids: Any) -> dict[int, Executable]:
        """Return statements that move a person's markers up to the position where they joined.

        They apply to each thread of these channels that existed at that position.
        """
        markers, threads = self._markers.c, self._threads.c
        older = (threads.channel_id.in_(channel_ids), threads.position < _AT)
        has_marker = exists().where(
            markers.channel_id == threads.channel_id,
            markers.user_id == _USER,
            markers.thread_id == threads.id,
        )
        missing = select(threads.channel_id, _USER, threads.id, literal(0))
        theirs = markers.channel_id.in_(channel_ids)
        return {
            _ADD_MARKERS: self._markers.insert().from_select(
                ["channel_id", "user_id", "thread_id", "count"], missing.where(*older, ~has_marker)
            ),
            _MOVE_MARKERS: self._markers.update()
            .where(theirs, markers.user_id == _USER, func.coalesce(markers.joined_at, 0) < _AT)
            .where(markers.thread_id.in_(select(threads.id).where(*older)))
            .values(joined_at=_AT),
            _RECOUNT: self._recounting(theirs),
        }

    def _recounting(self, *which: ColumnElement[bool]) -> Executable:
        """Return a statement that recounts how many of others' messages each marker has passed.

        It subtracts the messages after the marker from the total, because few messages follow a
        marker that has just moved.
        """
        markers, undeleted = self._markers.c, self._undeleted.c
        thread = {"channel_id": markers.channel_id, "thread_id": markers.thread_id}
        later = select(func.count()).where(
            undeleted.thread_id == markers.thread_id,
            undeleted.position > self._marker_position,
            undeleted.user_id != markers.user_id,
        )
        others = _sum(self._posted, **thread) - _sum(self._authored, **thread, user_id=_USER)
        counted = others - later.scalar_subquery()
        return self._markers.update().where(markers.user_id == _USER, *which).values(count=counted)


def _then(statements: dict[int, Executable], values: dict[str, Any]) -> list[Change]:
    return [AfterBatch(stage, statement, values) for stage, statement in statements.items()]


def _sum(table: Table, **equal: Any) -> ScalarSelect[int]:
    total = func.coalesce(func.sum(table.c["count"]), 0).cast(NUMBER)
    return (
        select(total)
        .where(*(table.c[name] == value for name, value in equal.items()))
        .scalar_subquery()
    )
