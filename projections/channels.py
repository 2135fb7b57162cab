"""The channels of each organization, who is in them, and how active they are."""

from collections.abc import Iterator
from typing import Any

from sqlalchemy import Column, Connection, Index, Select, Table, func, or_, select

from commands.access.decision import Visible
from commands.chat.channel import (
    ChannelCreated,
    ChannelMemberAdded,
    ChannelMemberRemoved,
    Visibility,
)
from commands.chat.message import MessageDeleted, MessagePosted
from infra.readmodels.pager import Page, Pager
from infra.readmodels.projection import NUMBER, TEXT, Change, Count, Insert, Projection
from projections.searching import Search, sort_key
from projections.seats import Seats

channels = Projection("channels", version=1)

CHANNELS = Table(
    "channels",
    channels.tables,
    Column("id", TEXT, primary_key=True),
    Column("position", NUMBER, nullable=False),
    Column("organization", TEXT, nullable=False),
    Column("team_id", TEXT, nullable=False),
    Column("visibility", TEXT, nullable=False),
    Column("folded_label", TEXT, nullable=False),
    Index("channels_by_label", "organization", "folded_label", "position"),
    Index("channels_by_age", "organization", "position"),
)
MEMBERS = Seats(channels)
# Standing messages: in all, and by each author. The difference is what someone has to read.
ACTIVITY = Table(
    "activity",
    channels.tables,
    Column("channel_id", TEXT, primary_key=True),
    Column("count", NUMBER, nullable=False),
    Column("last_message_at", TEXT),
)
AUTHORED = Table(
    "authored",
    channels.tables,
    Column("channel_id", TEXT, primary_key=True),
    Column("user_id", TEXT, primary_key=True),
    Column("count", NUMBER, nullable=False),
)


@channels.on(ChannelCreated)
def _created(event: ChannelCreated) -> Iterator[Change]:
    row = {
        "id": event.id,
        "position": event.position,
        "organization": event.organization,
        "team_id": event.team_id,
        "visibility": event.visibility,
        "folded_label": sort_key(event.label),
    }
    yield Insert(CHANNELS, row)


channels.on(ChannelMemberAdded)(lambda event: MEMBERS.taken(event.channel_id, event.user_id, event))
channels.on(ChannelMemberRemoved)(lambda event: MEMBERS.left(event.channel_id, event.user_id))


@channels.on(MessagePosted)
def _posted(event: MessagePosted) -> Iterator[Change]:
    yield Count(ACTIVITY, event.channel_id, values={"last_message_at": event.at})
    yield Count(AUTHORED, (event.channel_id, event.user_id))


@channels.on(MessageDeleted)
def _deleted(event: MessageDeleted) -> Iterator[Change]:
    yield Count(ACTIVITY, event.channel_id, -1)
    yield Count(AUTHORED, (event.channel_id, event.user_id), -1)


def list_channels(
    connection: Connection,
    pager: Pager,
    scope: Visible,
    user_id: str,
    search: Search,
    team_id: str | None,
) -> Page:
    conditions = [
        CHANNELS.c.organization == scope.organization,
        or_(CHANNELS.c.visibility == Visibility.PUBLIC.value, CHANNELS.c.id.in_(scope.channels)),
    ]
    if team_id:
        conditions.append(CHANNELS.c.team_id == team_id)
    query = _with_activity(user_id).where(*conditions)
    return search.page(connection, pager, query, CHANNELS.c.position, label=CHANNELS.c.folded_label)


def find_channel(connection: Connection, channel_id: str, user_id: str) -> Any:
    return connection.execute(_with_activity(user_id).where(CHANNELS.c.id == channel_id)).first()


def _with_activity(user_id: str) -> Select[*tuple[Any, ...]]:
    unread = func.coalesce(ACTIVITY.c["count"], 0) - func.coalesce(AUTHORED.c["count"], 0)
    own = (AUTHORED.c.channel_id == CHANNELS.c.id) & (AUTHORED.c.user_id == user_id)
    return (
        select(CHANNELS, ACTIVITY.c.last_message_at, unread.label("unread_count"))
        .outerjoin(ACTIVITY, ACTIVITY.c.channel_id == CHANNELS.c.id)
        .outerjoin(AUTHORED, own)
    )
