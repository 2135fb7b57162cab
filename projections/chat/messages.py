"""The messages read model: the current state of each thread's messages, and their reactions."""

from collections.abc import Iterator
from functools import partial
from typing import Any

from sqlalchemy import Column, Index, Table, Text, func, select
from typing_extensions import TypedDict

from commands.chat.message import MessageDeleted, MessageEdited, MessageErased, MessagePosted
from commands.chat.reactions import Reacted
from infra.log.row import MAX_POSITION
from infra.readmodels.erasable import erasable_column
from infra.readmodels.listing import Listing
from infra.readmodels.pager import Page, Pager
from infra.readmodels.projection import (
    NUMBER,
    TEXT,
    Change,
    Count,
    Delete,
    Insert,
    Projection,
    Update,
)
from infra.readmodels.query import Parameter, Query, Statement, among

messages = Projection("messages", version=2, personal=True)

MESSAGES = Table(
    "messages",
    messages.tables,
    Column("id", TEXT, primary_key=True),
    Column("position", NUMBER, nullable=False),
    Column("thread_id", TEXT, nullable=False),
    Column("channel_id", TEXT, nullable=False),
    Column("user_id", TEXT, nullable=False),
    Column("run_id", TEXT),
    erasable_column("content"),
    # The root message's id for a reply, and otherwise the thread's id.
    Column("parent_id", TEXT, nullable=False),
    Column("root_message_id", TEXT),
    Column("attachment_ids", TEXT, nullable=False),
    erasable_column("client_message_id"),
    Column("created_at", TEXT, nullable=False),
    Column("edited_at", TEXT),
    Column("deleted_at", TEXT),
    # The organization's id until the message is erased. Retention finds what is left by this.
    Column("stored_by", TEXT),
    Index("messages_by_age", "stored_by", "created_at", "position"),
    Index("messages_by_parent", "parent_id", "position"),
    Index("messages_by_sender", "parent_id", "user_id", "position"),
)
TOTALS = Table(
    "totals",
    messages.tables,
    Column("parent_id", TEXT, primary_key=True),
    Column("count", NUMBER, nullable=False),
    Column("latest_id", TEXT),
)
REACTIONS = Table(
    "reactions",
    messages.tables,
    *(Column(name, TEXT, primary_key=True) for name in ("message_id", "emoji", "user_id")),
    Column("position", NUMBER, nullable=False),
)


@messages.on(MessagePosted)
def _posted(event: MessagePosted) -> Iterator[Change]:
    row = {
        "id": event.id,
        "position": event.position,
        "thread_id": event.thread_id,
        "channel_id": event.channel_id,
        "user_id": event.user_id,
        "run_id": event.run_id,
        "content": event.content,
        "parent_id": event.root_message_id or event.thread_id,
        "root_message_id": event.root_message_id,
        "attachment_ids": " ".join(event.attachment_ids),
        "client_message_id": event.client_message_id,
        "created_at": event.original_at or event.at,
        "edited_at": None,
        "deleted_at": None,
        "stored_by": event.organization,
    }
    yield Insert(MESSAGES, row)
    yield Count(TOTALS, event.thread_id, 0 if event.root_message_id else 1, {"latest_id": event.id})
    if event.root_message_id:
        yield Count(TOTALS, event.root_message_id)


@messages.on(MessageEdited)
def _edited(event: MessageEdited) -> Iterator[Change]:
    yield Update(MESSAGES, event.id, {"content": event.content, "edited_at": event.at})


@messages.on(MessageDeleted)
def _deleted(event: MessageDeleted) -> Iterator[Change]:
    yield Update(MESSAGES, event.id, {"content": None, "deleted_at": event.at})


@messages.on(MessageErased)
def _erased(event: MessageErased) -> Iterator[Change]:
    yield Update(MESSAGES, event.id, {"client_message_id": None, "stored_by": None})


@messages.on(Reacted)
def _reacted(event: Reacted) -> Iterator[Change]:
    key = {"message_id": event.message_id, "emoji": event.emoji, "user_id": event.user_id}
    if event.added:
        yield Insert(REACTIONS, {**key, "position": event.position})
    else:
        yield Delete(REACTIONS, tuple(key.values()))


_PARENT = Parameter("parent_id")
_REPLIES = select(TOTALS.c["count"]).where(TOTALS.c.parent_id == MESSAGES.c.id)
# No emoji or id has a space in it, so a message's reactions can be sent as one text.
_REACTION = REACTIONS.c.position.cast(Text) + " " + REACTIONS.c.emoji + " " + REACTIONS.c.user_id
_REACTIONS = select(func.aggregate_strings(_REACTION, " ")).where(
    REACTIONS.c.message_id == MESSAGES.c.id
)
_SHOWN = [column for column in MESSAGES.c if column.name not in ("parent_id", "stored_by")]
_LIST = Listing(
    select(
        *_SHOWN,
        _REPLIES.scalar_subquery().label("replies"),
        _REACTIONS.scalar_subquery().label("reactions"),
    ).where(MESSAGES.c.parent_id == _PARENT),
    [MESSAGES.c.position],
    filters=[MESSAGES.c.user_id == Parameter("sender_id")],
    total=select(TOTALS.c["count"]).where(TOTALS.c.parent_id == _PARENT),
)
_REACTIONS_TO = Statement(
    select(REACTIONS).where(among(REACTIONS.c.message_id, "ids")).order_by(REACTIONS.c.position),
    is_costly=True,
)
_LATEST_IDS = Statement(
    select(MESSAGES.c.id)
    .where(MESSAGES.c.parent_id == _PARENT, MESSAGES.c.position <= Parameter("upto"))
    .where(MESSAGES.c.deleted_at.is_(None))
    .order_by(MESSAGES.c.position.desc())
    .limit(Parameter("limit"))
)
_BY_ID = Statement(
    select(*_SHOWN).where(among(MESSAGES.c.id, "ids"), MESSAGES.c.deleted_at.is_(None))
)
_LATEST = Statement(select(TOTALS.c.latest_id).where(TOTALS.c.parent_id == _PARENT))


def list_messages(
    pager: Pager,
    parent_id: str,
    *,
    sender_id: str | None = None,
    newest_first: bool = True,
    around: int | None = None,
) -> Query[Page]:
    """Page through a thread's top-level messages, or through the replies to one message.

    A deleted message stays in the list, and counts towards the total. `around` is the position at
    which the message in the middle of the page was posted.
    """
    page = pager.page if around is None else partial(pager.page_around, key=[around])
    return page(_LIST, descending=newest_first, parent_id=parent_id, sender_id=sender_id)


def undeleted(ids: list[str]) -> Query[list[Any]]:
    """Find the messages with these ids, in the same order, except those that have been deleted."""

    def in_order(rows: list[Any]) -> list[Any]:
        by_id = {row.id: row for row in rows}
        return [by_id[id] for id in ids if id in by_id]

    return _BY_ID.rows(ids=ids).then(in_order)


def latest_ids(parent_id: str, upto: int | None, limit: int) -> Query[list[str]]:
    """Find the ids of the last `limit` undeleted messages under a parent, oldest first."""
    upto = MAX_POSITION if upto is None else upto
    found = _LATEST_IDS.scalars(parent_id=parent_id, upto=upto, limit=limit)
    return found.then(lambda ids: ids[::-1])


def latest_in(thread_id: str) -> Query[str | None]:
    """Find the id of a thread's latest message, which may be a reply, or None if it has none."""
    return _LATEST.first(parent_id=thread_id).then(lambda row: row and row.latest_id)


class ReactionView(TypedDict):
    emoji: str
    count: int
    userIds: list[str]


def reactions_of(row: Any) -> list[ReactionView]:
    """Return a listed message's reactions, in the order that the emojis were first used."""
    if row.deleted_at or not row.reactions:
        return []
    words = row.reactions.split(" ")
    users_by_emoji: dict[str, list[str]] = {}
    for _, emoji, user in sorted(zip(map(int, words[::3]), words[1::3], words[2::3], strict=True)):
        users_by_emoji.setdefault(emoji, []).append(user)
    return [
        ReactionView(emoji=emoji, count=len(users), userIds=users)
        for emoji, users in users_by_emoji.items()
    ]


def reactions_to(message_ids: list[str]) -> Query[list[Any]]:
    """Each row has a `message_id`, an `emoji`, a `user_id` and the `position` of its event."""
    return _REACTIONS_TO.rows(ids=message_ids)
