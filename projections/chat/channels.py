"""The channels read model: each organization's channels, with members, threads and alerts."""

from collections.abc import Iterator
from typing import Any

from sqlalchemy import (
    Boolean,
    Column,
    ColumnElement,
    Index,
    Table,
    select,
)

from commands.access.decision import Visible
from commands.chat.channel import (
    ChannelArchived,
    ChannelCreated,
    ChannelMemberAdded,
    ChannelMemberRemoved,
    ChannelRenamed,
    ChannelUnarchived,
    Visibility,
)
from commands.chat.thread import ThreadCreated
from commands.identity.membership import UserDeactivated, UserReactivated
from infra.readmodels.listing import Listing
from infra.readmodels.pager import Page, Pager
from infra.readmodels.projection import NUMBER, TEXT, Change, Delete, Insert, Projection, Update
from infra.readmodels.query import AnySelect, Parameter, Query, Statement, among
from projections.chat.alerts import Alerts
from projections.chat.unread import Activity
from projections.members import Members
from projections.searching import Search, Searchable, sort_key

channels = Projection("channels", version=2, personal=True)

_FILTERED_BY = ("archived", "visibility", "id")
CHANNELS = Table(
    "channels",
    channels.tables,
    Column("id", TEXT, primary_key=True),
    Column("position", NUMBER, nullable=False),
    Column("organization", TEXT, nullable=False),
    Column("team_id", TEXT, nullable=False),
    Column("visibility", TEXT, nullable=False),
    Column("folded_label", TEXT, nullable=False),
    Column("archived", Boolean, nullable=False),
    Column("direct", Boolean, nullable=False),
    # With these last columns, a page and the list's total are read from an index alone.
    Index("channels_by_label", "organization", "folded_label", "position", *_FILTERED_BY),
    Index("channels_by_age", "organization", "position", *_FILTERED_BY),
)
MEMBERS = Members(channels)
THREADS = Table(
    "threads",
    channels.tables,
    Column("channel_id", TEXT, primary_key=True),
    Column("position", NUMBER, primary_key=True),
    Column("id", TEXT, nullable=False),
)
DEACTIVATED = Table(
    "deactivated",
    channels.tables,
    Column("organization", TEXT, primary_key=True),
    Column("user_id", TEXT, primary_key=True),
)
ACTIVITY = Activity(channels, CHANNELS, THREADS)


@channels.on(ChannelCreated)
def _created(event: ChannelCreated) -> Iterator[Change]:
    row = {
        "id": event.id,
        "position": event.position,
        "organization": event.organization,
        "team_id": event.team_id,
        "visibility": event.visibility,
        "folded_label": sort_key(event.label),
        "archived": False,
        "direct": bool(event.between),
    }
    yield Insert(CHANNELS, row)


channels.on(ChannelMemberAdded)(lambda event: MEMBERS.added(event.channel_id, event.user_id, event))
channels.on(ChannelMemberRemoved)(lambda event: MEMBERS.removed(event.channel_id, event.user_id))


channels.on(ChannelRenamed)(lambda e: [Update(CHANNELS, e.id, {"folded_label": sort_key(e.label)})])
channels.on(ChannelArchived)(lambda e: [Update(CHANNELS, e.id, {"archived": True})])
channels.on(ChannelUnarchived)(lambda e: [Update(CHANNELS, e.id, {"archived": False})])
channels.on(UserDeactivated)(
    lambda e: [Insert(DEACTIVATED, {"organization": e.organization, "user_id": e.user_id})]
)
channels.on(UserReactivated)(lambda e: [Delete(DEACTIVATED, (e.organization, e.user_id))])


@channels.on(ThreadCreated)
def _thread_created(event: ThreadCreated) -> Iterator[Change]:
    yield Insert(
        THREADS, {"channel_id": event.channel_id, "position": event.position, "id": event.id}
    )


def within(table: Table) -> ColumnElement[bool]:
    """Return a condition that limits any read model's table of channels to the visible ones.

    Its parameters are the fields of `Visible`.
    """
    open_to_them = (table.c.visibility == Visibility.PUBLIC.value) | among(table.c.id, "channels")
    return (table.c.organization == Parameter("organization")) & open_to_them


ALERTS = Alerts(channels, CHANNELS, within(CHANNELS))


def _searchable(query: AnySelect) -> Searchable:
    return Searchable(
        query.add_columns(CHANNELS.c.position, CHANNELS.c.folded_label),
        CHANNELS.c.position,
        {"label": CHANNELS.c.folded_label},
        filters=[
            CHANNELS.c.team_id == Parameter("team_id"),
            CHANNELS.c.archived == Parameter("archived"),
            among(CHANNELS.c.id, "joined"),
        ],
        also=[among(CHANNELS.c.id, "direct_matches")],
    )


_DEACTIVATED = select(DEACTIVATED.c.user_id).where(
    DEACTIVATED.c.organization == Parameter("organization")
)
_ORPHANED = _searchable(
    select(CHANNELS.c.id).where(
        CHANNELS.c.organization == Parameter("organization"),
        CHANNELS.c.visibility == Visibility.PRIVATE.value,
        ~CHANNELS.c.direct,
        ~MEMBERS.has_any_but(CHANNELS.c.id, _DEACTIVATED),
    )
)
_WITH_ACTIVITY = select(
    CHANNELS.c.id,
    *ACTIVITY.columns(CHANNELS.c.id, Parameter("user_id")),
    *ALERTS.columns(CHANNELS.c.id, Parameter("user_id")),
)
_VISIBLE = _searchable(_WITH_ACTIVITY.where(within(CHANNELS)))
_UNREAD = ACTIVITY.listing()
_ONE = Statement(_WITH_ACTIVITY.where(CHANNELS.c.id == Parameter("channel_id")))
_THREADS = Listing(
    select(THREADS.c.id, THREADS.c.position).where(THREADS.c.channel_id == Parameter("channel_id")),
    [THREADS.c.position],
    total="count",
)


def list_channels(
    pager: Pager,
    scope: Visible,
    user_id: str,
    search: Search,
    team_id: str | None,
    include_archived: bool,
    joined: bool,
    orphaned: bool,
    direct_matches: list[str],
) -> Query[Page]:
    """Page through the visible channels, with their unread counts and last message times.

    With `orphaned`, list instead the private channels that have no active member, without those two
    columns. `direct_matches` has the ids of the direct channels that match the search. The caller
    finds them, because a direct channel's row has no label.
    """
    return (_ORPHANED if orphaned else _VISIBLE).page(
        pager,
        search,
        **scope._asdict(),
        user_id=user_id,
        team_id=team_id,
        archived=None if include_archived else False,
        joined=scope.channels if joined else None,
        direct_matches=direct_matches,
    )


def find_channel(channel_id: str, user_id: str) -> Query[Any]:
    return _ONE.first(channel_id=channel_id, user_id=user_id)


def list_threads(pager: Pager, channel_id: str) -> Query[Page]:
    return pager.page(_THREADS, channel_id=channel_id)


def list_unread(pager: Pager, user_id: str, channel_id: str, thread_id: str) -> Query[Page]:
    return pager.page(_UNREAD, user_id=user_id, channel_id=channel_id, thread_id=thread_id)
