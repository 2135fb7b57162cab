"""Who follows each conversation, as part of the messages read model.

A conversation is a root message with its replies. The root's author gets a row only once it has a
reply, so an ordinary post costs nothing here.
"""

from collections.abc import Iterator
from typing import Any

from sqlalchemy import (
    Boolean,
    Column,
    Index,
    Table,
    Text,
    bindparam,
    exists,
    func,
    literal,
    select,
    true,
)

from commands.access.decision import Visible
from commands.chat.channel import ChannelCreated
from commands.chat.message import MessageDeleted, MessagePosted
from commands.chat.preferences import FollowChanged
from infra.readmodels.listing import Listing
from infra.readmodels.pager import Page, Pager
from infra.readmodels.projection import NUMBER, TEXT, AfterBatch, Change, Count, Delete, Insert
from infra.readmodels.query import Parameter, Query, Statement
from projections.chat.channels import within
from projections.chat.messages import MESSAGES, TOTALS, messages

FOLLOWS = Table(
    "follows",
    messages.tables,
    Column("root_id", TEXT, primary_key=True),
    Column("user_id", TEXT, primary_key=True),
    Column("count", NUMBER, nullable=False),
    Column("following", Boolean, nullable=False),
    Column("channel_id", TEXT, nullable=False),
    # These are the positions of the first and the last time that the person replied or followed.
    Column("least", NUMBER),
    Column("greatest", NUMBER),
    Column("active_position", NUMBER),
    Index("follows_by_activity", "user_id", "following", "active_position"),
)
CONVERSATIONS = Table(
    "conversations",
    messages.tables,
    Column("root_id", TEXT, primary_key=True),
    Column("count", NUMBER, nullable=False),
    Column("last_position", NUMBER, nullable=False),
    Column("last_reply_at", TEXT, nullable=False),
)
# A reply that was imported is never unread, and neither is one that was deleted.
LIVE_REPLIES = Table(
    "live_replies",
    messages.tables,
    Column("root_id", TEXT, primary_key=True),
    Column("position", NUMBER, primary_key=True),
    sqlite_with_rowid=False,
)
CHANNELS = Table(
    "channels",
    messages.tables,
    Column("id", TEXT, primary_key=True),
    Column("organization", TEXT, nullable=False),
    Column("visibility", TEXT, nullable=False),
)

_ROOT, _IS_ROOT = bindparam("root", type_=TEXT), MESSAGES.c.id == bindparam("root", type_=TEXT)
_HAS_ROW = exists().where(FOLLOWS.c.root_id == _ROOT, FOLLOWS.c.user_id == MESSAGES.c.user_id)
_ADD_AUTHOR = FOLLOWS.insert().from_select(
    ["root_id", "user_id", "count", "following", "channel_id"],
    select(MESSAGES.c.id, MESSAGES.c.user_id, literal(0), true(), MESSAGES.c.channel_id).where(
        _IS_ROOT, MESSAGES.c.run_id.is_(None), ~_HAS_ROW
    ),
)
_LAST_REPLY = select(CONVERSATIONS.c.last_position).where(CONVERSATIONS.c.root_id == _ROOT)
_POSTED = select(MESSAGES.c.position).where(_IS_ROOT)
_NOTE_ACTIVITY = (
    FOLLOWS.update()
    .where(FOLLOWS.c.root_id == _ROOT)
    .values(active_position=func.coalesce(_LAST_REPLY.scalar_subquery(), _POSTED.scalar_subquery()))
)


@messages.on(ChannelCreated)
def _channel_created(event: ChannelCreated) -> Iterator[Change]:
    row = {"id": event.id, "organization": event.organization, "visibility": event.visibility}
    yield Insert(CHANNELS, row)


@messages.on(MessagePosted)
def _replied(event: MessagePosted) -> Iterator[Change]:
    if root := event.root_message_id:
        last = {"last_position": event.position, "last_reply_at": event.original_at or event.at}
        yield Count(CONVERSATIONS, root, 0, last)
        if not event.original_at:
            yield Insert(LIVE_REPLIES, {"root_id": root, "position": event.position})
        if not event.run_id:
            yield _following(event, root, following=True)
        yield AfterBatch(1, _ADD_AUTHOR, {"root": root})
        yield AfterBatch(2, _NOTE_ACTIVITY, {"root": root})


@messages.on(MessageDeleted)
def _deleted(event: MessageDeleted) -> Iterator[Change]:
    if event.root_message_id:
        yield Delete(LIVE_REPLIES, (event.root_message_id, event.posted_position))


@messages.on(FollowChanged)
def _changed(event: FollowChanged) -> Iterator[Change]:
    yield _following(event, event.root_message_id, event.following)
    yield AfterBatch(2, _NOTE_ACTIVITY, {"root": event.root_message_id})


def _following(event: MessagePosted | FollowChanged, root: str, following: bool) -> Change:
    values = {"following": following, "channel_id": event.channel_id}
    return Count(FOLLOWS, (root, event.user_id), 0, values, event.position if following else None)


_OF_ROOT = FOLLOWS.c.root_id == Parameter("root_id")
_FOLLOWERS = Statement(
    select(FOLLOWS.c.user_id).where(
        _OF_ROOT,
        FOLLOWS.c.following,
        (FOLLOWS.c.least < Parameter("before")) | (FOLLOWS.c.user_id == Parameter("author_id")),
    )
)
_STATE = Statement(
    select(FOLLOWS.c.following).where(_OF_ROOT, FOLLOWS.c.user_id == Parameter("user_id"))
)
# A person's own replies are all at or before `greatest`.
_NEWER = select(func.aggregate_strings(LIVE_REPLIES.c.position.cast(Text), " ")).where(
    LIVE_REPLIES.c.root_id == FOLLOWS.c.root_id,
    LIVE_REPLIES.c.position > func.coalesce(FOLLOWS.c.greatest, 0),
)
_FOLLOWED = Listing(
    select(
        FOLLOWS.c.root_id.label("id"),
        FOLLOWS.c.active_position,
        select(TOTALS.c["count"])
        .where(TOTALS.c.parent_id == FOLLOWS.c.root_id)
        .scalar_subquery()
        .label("replies"),
        select(CONVERSATIONS.c.last_reply_at)
        .where(CONVERSATIONS.c.root_id == FOLLOWS.c.root_id)
        .scalar_subquery()
        .label("last_reply_at"),
        _NEWER.scalar_subquery().label("newer"),
    ).where(
        FOLLOWS.c.user_id == Parameter("user_id"),
        FOLLOWS.c.following == true(),
        exists().where(CHANNELS.c.id == FOLLOWS.c.channel_id, within(CHANNELS)),
    ),
    [FOLLOWS.c.active_position],
)


def followers_of(root_id: str, author_id: str, before: int) -> Query[list[str]]:
    """Find those who follow a conversation, and had begun to before a position."""
    return _FOLLOWERS.scalars(root_id=root_id, author_id=author_id, before=before)


def is_listed_as(root_id: str, user_id: str, following: bool) -> Query[bool]:
    found = _STATE.first(root_id=root_id, user_id=user_id)
    return found.then(lambda row: row is not None and bool(row.following) == following)


def list_followed(pager: Pager, scope: Visible, user_id: str) -> Query[Page]:
    return pager.page(_FOLLOWED, descending=True, user_id=user_id, **scope._asdict())


def unread_replies(row: Any, read_upto: int) -> int:
    """Count a listed conversation's replies that come after the person's marker in its thread."""
    return sum(int(position) > read_upto for position in (row.newer or "").split())
