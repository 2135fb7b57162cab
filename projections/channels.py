"""The channels of each organization, who is in them, and how active they are."""

from collections.abc import Iterator
from typing import Any, Literal

from sqlalchemy import Column, Connection, Index, Select, Table, func, or_, select

from commands.access.decision import Visible
from commands.chat.channel import (
    ChannelCreated,
    ChannelMemberAdded,
    ChannelMemberRemoved,
    Visibility,
)
from commands.chat.message import MessageDeleted, MessagePosted
from infra.readmodels.pager import MAX_SORT_KEY, Page, Pager
from infra.readmodels.projection import NUMBER, TEXT, Change, Count, Delete, Insert, Projection
from infra.text import folded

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
MEMBERS = Table(
    "members",
    channels.tables,
    Column("channel_id", TEXT, primary_key=True),
    Column("user_id", TEXT, primary_key=True),
    Column("position", NUMBER, nullable=False),
    Column("joined_at", TEXT, nullable=False),
    Index("members_by_age", "channel_id", "position"),
)
MEMBER_TOTALS = Table(
    "member_totals",
    channels.tables,
    Column("channel_id", TEXT, primary_key=True),
    Column("count", NUMBER, nullable=False),
)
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
        "folded_label": folded(event.label or "")[:MAX_SORT_KEY],
    }
    yield Insert(CHANNELS, row)


@channels.on(ChannelMemberAdded)
def _member_added(event: ChannelMemberAdded) -> Iterator[Change]:
    seat = {"channel_id": event.channel_id, "user_id": event.user_id}
    yield Insert(MEMBERS, {**seat, "position": event.position, "joined_at": event.at})
    yield Count(MEMBER_TOTALS, event.channel_id)


@channels.on(ChannelMemberRemoved)
def _member_removed(event: ChannelMemberRemoved) -> Iterator[Change]:
    yield Delete(MEMBERS, (event.channel_id, event.user_id))
    yield Count(MEMBER_TOTALS, event.channel_id, -1)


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
    *,
    team_id: str | None,
    search: str | None,
    sort: Literal["label", "createdAt"],
    descending: bool,
) -> Page:
    conditions = [
        CHANNELS.c.organization == scope.organization,
        or_(CHANNELS.c.visibility == Visibility.PUBLIC.value, CHANNELS.c.id.in_(scope.channels)),
    ]
    if team_id:
        conditions.append(CHANNELS.c.team_id == team_id)
    if search:
        conditions.append(CHANNELS.c.folded_label.contains(folded(search), autoescape=True))
    order = [CHANNELS.c.folded_label] if sort == "label" else []
    return pager.page(
        connection,
        _with_activity(user_id).where(*conditions),
        [*order, CHANNELS.c.position],
        descending=descending,
        total=connection.scalar(select(func.count()).select_from(CHANNELS).where(*conditions)),
    )


def find_channel(connection: Connection, channel_id: str, user_id: str) -> Any:
    return connection.execute(_with_activity(user_id).where(CHANNELS.c.id == channel_id)).first()


def list_members(connection: Connection, pager: Pager, channel_id: str) -> Page:
    counted = select(MEMBER_TOTALS.c["count"]).where(MEMBER_TOTALS.c.channel_id == channel_id)
    query = select(MEMBERS).where(MEMBERS.c.channel_id == channel_id)
    return pager.page(
        connection, query, [MEMBERS.c.position], total=connection.scalar(counted) or 0
    )


def _with_activity(user_id: str) -> Select[*tuple[Any, ...]]:
    unread = func.coalesce(ACTIVITY.c["count"], 0) - func.coalesce(AUTHORED.c["count"], 0)
    own = (AUTHORED.c.channel_id == CHANNELS.c.id) & (AUTHORED.c.user_id == user_id)
    return (
        select(CHANNELS, ACTIVITY.c.last_message_at, unread.label("unread_count"))
        .outerjoin(ACTIVITY, ACTIVITY.c.channel_id == CHANNELS.c.id)
        .outerjoin(AUTHORED, own)
    )
